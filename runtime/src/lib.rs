//! Internal to fftsmith: HIP, CUDA and the CPU behind one driver interface.
