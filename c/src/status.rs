//! Errors. Every function that does not give text returns a status, and leaves a message if it fails.

use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::panic::{self, AssertUnwindSafe};

use fftsmith::{CompileError, Error, GraphError, PackError};

use crate::arguments::Text;

pub type Status = c_int;

/// The call did what was asked.
pub const FFTSMITH_OK: c_int = 0;
/// A handle is null, has been destroyed, or is of another kind.
pub const FFTSMITH_BAD_HANDLE: c_int = 1;
/// An argument, a graph, a layout or a file is not valid.
pub const FFTSMITH_BAD_INPUT: c_int = 2;
/// The device or its library is missing, or cannot be used.
pub const FFTSMITH_UNAVAILABLE: c_int = 3;
/// The device or the host is out of memory. Everything stays usable.
pub const FFTSMITH_OUT_OF_MEMORY: c_int = 4;
/// The device, the compiler or the system failed.
pub const FFTSMITH_FAILED: c_int = 5;
/// An array or a workspace does not start at a multiple of what it must.
pub const FFTSMITH_MISALIGNED: c_int = 6;
/// fftsmith has a bug.
pub const FFTSMITH_INTERNAL_ERROR: c_int = 7;

pub struct Failure {
    pub status: Status,
    pub message: String,
}

pub type Outcome<T = ()> = Result<T, Failure>;

pub fn bad_input(message: impl ToString) -> Failure {
    Failure { status: FFTSMITH_BAD_INPUT, message: message.to_string() }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Unavailable(_) | Error::Reset(_) => FFTSMITH_UNAVAILABLE,
            Error::OutOfMemory(_) => FFTSMITH_OUT_OF_MEMORY,
            Error::Misaligned { .. } => FFTSMITH_MISALIGNED,
            _ if error.is_bad_input() => FFTSMITH_BAD_INPUT,
            _ => FFTSMITH_FAILED,
        };
        let message = match error {
            Error::Unbound { extent, .. } => {
                format!("the extent `{extent}` has no value; give it with fftsmith_layouts_extent")
            }
            error => error.to_string(),
        };
        Self { status, message }
    }
}

macro_rules! failures {
    ($($type:ty),*) => {$(
        impl From<$type> for Failure {
            fn from(error: $type) -> Self {
                Error::from(error).into()
            }
        }
    )*};
}
failures!(CompileError, GraphError, PackError);

thread_local!(static MESSAGE: RefCell<CString> = RefCell::default());

/// Text for C, with any NUL written out.
pub fn terminated(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

/// Runs the body of an exported function.
pub fn guard(body: impl FnOnce() -> Outcome) -> Status {
    let outcome = panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Failure {
            status: FFTSMITH_INTERNAL_ERROR,
            message: format!("a bug in fftsmith: {text}"),
        })
    });
    let Err(Failure { status, message }) = outcome else { return FFTSMITH_OK };
    // The thread may be ending, and then has nowhere to keep it.
    let _ = MESSAGE.try_with(|it| it.replace(terminated(&message)));
    status
}

/// Why this thread's latest failed call failed. The text lasts until its next failure.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_error_message() -> *const c_char {
    MESSAGE.try_with(|it| it.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Fails as the functions here do, unless an array is long enough. It is for languages whose arrays
/// know their lengths, such as Fortran.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_check_length(name: Text, length: c_int, needed: c_int) -> Status {
    guard(|| match length < needed {
        true => Err(bad_input(format!(
            "`{}` needs {needed} entries, and has {length}",
            name.get("name")?
        ))),
        false => Ok(()),
    })
}

/// The library's version, such as "0.1.0".
#[unsafe(no_mangle)]
extern "C" fn fftsmith_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
