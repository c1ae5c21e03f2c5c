//! The optimizer and the code generator together, on the kernel IR's interpreter.

mod harness;
mod sweep;
mod targets;
