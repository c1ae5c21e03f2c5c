//! The entry points of rocFFT, hipFFT and cuFFT, over the C interface.
//!
//! [`transform`] is what all three plan and run. [`many`] is the kind of plan that cuFFT and hipFFT
//! share, whose direction and placement are known only when it runs. The modules that bear the
//! libraries' names check arguments and choose status codes as the originals do.

#![allow(non_snake_case)]

mod arguments;
mod cufft;
mod devices;
mod entry_points;
mod fault;
mod hipfft;
mod library;
mod many;
mod registry;
mod rocfft;
mod tally;
mod transform;
