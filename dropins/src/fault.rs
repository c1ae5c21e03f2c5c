//! Why a call fails, before a library gives that a code of its own.

use std::ffi::c_int;
use std::io::{self, Write};
use std::panic::{self, AssertUnwindSafe};

use crate::tally;

#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    /// The original has this code for just this mistake.
    Code(c_int),
    /// The handle is no plan, or none that is ready.
    Plan,
    Value,
    Type,
    /// fftsmith finds the transform or its arrays invalid.
    Refused,
    Misaligned,
    Memory,
    NoDevice,
    /// The original can do it.
    Unsupported,
    Failed,
}

pub struct Fault {
    pub cause: Cause,
    message: String,
}

pub type Outcome<T = ()> = Result<T, Fault>;

impl Fault {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into() }
    }
}

pub fn require(condition: bool, cause: Cause, message: &str) -> Outcome {
    if condition { Ok(()) } else { Err(Fault::new(cause, message)) }
}

pub fn unsupported(what: &str) -> Outcome {
    Err(Fault::new(Cause::Unsupported, format!("{what} are not supported")))
}

pub fn log(function: &str, message: &str) {
    // There is nobody to tell if this fails.
    let _ = writeln!(io::stderr(), "fftsmith: {function}: {message}");
}

/// Runs the body of an entry point. It logs a failure, unless the code alone says what is wrong.
pub fn guard(function: &str, code: fn(Cause) -> c_int, body: impl FnOnce() -> Outcome) -> c_int {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    let Err(fault) =
        outcome.unwrap_or_else(|_| Err(Fault::new(Cause::Failed, "a bug in fftsmith")))
    else {
        return 0;
    };
    let is_plain = matches!(fault.cause, Cause::Code(_) | Cause::Plan | Cause::Value | Cause::Type);
    if !is_plain
        || std::env::var_os("FFTSMITH_LOG").is_some_and(|it| it == "debug" || it == "trace")
    {
        log(function, &fault.message);
    }
    if fault.cause == Cause::Unsupported {
        tally::add(tally::REFUSALS);
    }
    code(fault.cause)
}
