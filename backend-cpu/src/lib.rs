//! Internal to fftsmith: machine code for the CPU.
