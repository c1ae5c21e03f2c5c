//! Internal to fftsmith: from kernel IR to LLVM IR.
