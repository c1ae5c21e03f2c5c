//! Graphs over ranks agree with one device.

mod counts;
mod drawing;
mod failures;
mod launching;
mod on_devices;
mod simulated;
