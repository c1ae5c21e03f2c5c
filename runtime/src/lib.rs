//! HIP, CUDA and the CPU behind one driver interface. Internal to `fftsmith`: it has no stable API.
//!
//! A [`Device`] holds [`Memory`], runs work in order on each [`Stream`], and turns a compiled
//! program into a [`Loaded`] one that can be launched. Nothing here compiles. The vendors'
//! libraries are loaded at run time, so one binary starts on any machine.
//!
//! Memory remembers which streams still use it. Reading, writing or freeing it waits for them, and
//! [`Stream::submit`] orders one stream after another, so a leak is the worst that a skipped
//! destructor can cause.

mod api;
mod brief;
mod cpu;
mod cuda;
mod device;
mod discovery;
mod driver;
mod error;
mod exit;
pub mod fork;
mod gpu;
#[cfg(test)]
mod headers;
mod hip;
pub mod interrupt;
mod memory;
mod pinned;
mod program;
mod residents;
mod stream;
mod team;
mod uses;
mod workers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use crate::pinned::{Pinned, Route};
pub use crate::program::{Call, Loaded, Resident};
pub use brief::Brief;
pub use device::Device;
pub use discovery::Search;
pub use error::Error;
pub use memory::Memory;
pub use stream::{Event, Stream};
pub use team::thread_count;
pub use uses::Access;

/// Locks a mutex whose contents a panic cannot leave inconsistent. Outside a [`fork::Section`], use
/// [`fork::lock`] for one that a forked child may want.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
