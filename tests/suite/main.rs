//! The integration tests, in one binary because linking LLVM is slow.

mod command;
