//! Internal to fftsmith: PTX for NVIDIA GPUs.
