//! Internal to fftsmith: says what to install when LLVM is missing. Depend on `fftsmith` instead.
//!
//! The build script does all the work. It has a crate to itself because Cargo starts first what
//! most other work waits for, and stops at the first failure. As a build dependency of the back
//! end it comes before `llvm-sys`, which would fail with no word on versions or packages.
