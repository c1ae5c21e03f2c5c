//! `hipError_t`.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Cause, Error};

macro_rules! statuses {
    ($($name:ident = $code:literal, $text:literal;)*) => {
        #[derive(Clone, Copy)]
        pub enum Status {
            $($name = $code,)*
        }

        /// A code's name and description, each ending in NUL.
        fn describe(code: i32) -> [&'static str; 2] {
            match code {
                0 => ["hipSuccess\0", "no error\0"],
                $($code => [concat!("hipError", stringify!($name), "\0"), concat!($text, "\0")],)*
                _ => ["hipErrorUnknown\0", "unknown error\0"],
            }
        }
    };
}

statuses! {
    InvalidValue = 1, "invalid argument";
    OutOfMemory = 2, "out of memory";
    InvalidConfiguration = 9, "invalid configuration argument";
    InvalidMemcpyDirection = 21, "invalid copy direction for memcpy";
    NoDevice = 100, "no ROCm-capable device is detected";
    InvalidDevice = 101, "invalid device ordinal";
    InvalidImage = 200, "device kernel image is invalid";
    NoBinaryForGpu = 209, "no kernel image is available for execution on the device";
    SharedObjectInitFailed = 303, "shared object initialization failed";
    InvalidHandle = 400, "invalid resource handle";
    NotFound = 500, "named symbol not found";
    IllegalAddress = 700, "an illegal memory access was encountered";
    LaunchFailure = 719, "unspecified launch failure";
    OperatingSystem = 304, "OS call failed or operation not supported on this OS";
    NotReady = 600, "the work has not ended yet";
    StreamCaptureUnsupported = 900, "the call is not allowed during a capture";
    StreamCaptureInvalidated = 901, "an earlier error has ruined the capture";
    StreamCaptureMerge = 902, "the call would merge two captures";
    StreamCaptureIsolation = 905, "a graph cannot wait for work outside it";
    StreamCaptureImplicit = 906, "the null stream cannot be used during a capture";
    CapturedEvent = 907, "the event was recorded during a capture";
    Unknown = 999, "unknown error";
}

impl From<Error> for Status {
    /// A code cannot carry the details, so they go to standard error.
    fn from(error: Error) -> Self {
        if !matches!(error, Error::OutOfMemory(_) | Error::UnknownKernel(_)) {
            eprintln!("hip-sim: {error}");
        }
        match error {
            Error::UnknownArch(_) => Status::NoDevice,
            Error::Disassembler(_) => Status::SharedObjectInitFailed,
            Error::InvalidImage(_) => Status::InvalidImage,
            Error::WrongArch { .. } => Status::NoBinaryForGpu,
            Error::UnknownKernel(_) => Status::NotFound,
            Error::OutOfMemory(_) => Status::OutOfMemory,
            Error::InvalidRange { .. } | Error::Unwritten(_) => Status::InvalidValue,
            Error::InvalidLaunch(_) => Status::InvalidConfiguration,
            Error::Fault(fault) => match fault.cause {
                Cause::OutOfBounds { .. } | Cause::ReadOnly(_) => Status::IllegalAddress,
                _ => Status::LaunchFailure,
            },
        }
    }
}

thread_local! {
    static LAST_ERROR: Cell<i32> = const { Cell::new(0) };
}

static MISUSES: AtomicU64 = AtomicU64::new(0);

/// How many calls have had an argument on which the real library might have crashed.
pub fn misuses() -> u64 {
    MISUSES.load(Relaxed)
}

/// Runs the body of a HIP function, and returns its code.
pub fn call(body: impl FnOnce() -> Result<(), Status>) -> i32 {
    let Err(status) = body() else { return 0 };
    if matches!(status, Status::InvalidHandle | Status::InvalidValue) {
        MISUSES.fetch_add(1, Relaxed);
    }
    if !matches!(status, Status::NotReady) {
        LAST_ERROR.set(status as i32);
    }
    status as i32
}

fn text(code: i32, which: usize) -> *const c_char {
    CStr::from_bytes_until_nul(describe(code)[which].as_bytes()).unwrap_or_default().as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetLastError() -> i32 {
    LAST_ERROR.take()
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorName(code: i32) -> *const c_char {
    text(code, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipGetErrorString(code: i32) -> *const c_char {
    text(code, 1)
}
