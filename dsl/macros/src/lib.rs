//! Internal to fftsmith: the fft_kernel! macro.
