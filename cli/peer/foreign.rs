//! What the bindings of the peers' libraries share. The benchmarks use this file too.

use std::error::Error;
use std::path::PathBuf;

use libloading::Library;

pub type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// What a plain transform takes and gives: complex or real values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    C2c,
    R2c,
}

/// Calls a function of a `Library` that returns 0 for success. Each argument states its C type.
macro_rules! call {
    ($library:expr, $name:expr, $($value:expr => $type:ty),*) => {
        match $library.get::<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>($name) {
            Ok(function) => match function($($value),*) {
                0 => Ok::<_, Box<dyn std::error::Error + Send + Sync>>(()),
                status => Err(format!("{} failed with status {status}", $name).into()),
            },
            Err(_) => Err(format!("the library has no function {}", $name).into()),
        }
    };
}

pub(crate) use call;

/// The first of these files that loads.
pub fn load(name: &str, files: Vec<PathBuf>) -> Outcome<Library> {
    let mut reasons = Vec::new();
    for file in files {
        // SAFETY: the peers' initialisers ask nothing of the caller.
        match unsafe { Library::new(&file) } {
            // SAFETY: the symbol is only looked for.
            Ok(library) if unsafe { library.get::<*const u8>("fftsmith_version") }.is_ok() => {
                reasons.push(format!("{} is fftsmith's own", file.display()));
            }
            Ok(library) => return Ok(library),
            Err(error) => reasons.push(error.source().unwrap_or(&error).to_string()),
        }
    }
    Err(format!("{name} did not load: {}", reasons.join("; ")).into())
}
