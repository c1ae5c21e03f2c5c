//! Internal to fftsmith: targets, the kernel IR and programs.
