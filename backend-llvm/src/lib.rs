//! From kernel IR to LLVM IR, and through LLVM. Internal to `fftsmith`: it has no stable API.
//!
//! A back end implements [`Vendor`], and calls [`machine_code`] or [`listing`].

mod address;
mod emitter;
mod error;
mod host;
mod injection;
mod lowering;
mod operations;
mod pipeline;
mod relay;
mod setup;
mod streaming;
mod vendor;

pub use emitter::Emitter;
pub use error::Error;
pub use injection::{Fault, Refusal, assemble, compile_ir, line_of};
pub use pipeline::{Listing, listing, machine_code};
pub use setup::{Setup, version};
pub use vendor::{Machine, ScalarBase, Streamed, Vendor};
