//! A HIP runtime that executes AMD machine code on the CPU, for tests.
