//! Calls into the peers' libraries.

/// Calls a function of a `Library` that returns 0 for success. Each argument states its C type.
macro_rules! call {
    ($library:expr, $name:expr, $($value:expr => $type:ty),*) => {
        match $library.get::<unsafe extern "C" fn($($type),*) -> std::ffi::c_int>($name) {
            Ok(function) => match function($($value),*) {
                0 => crate::Outcome::Ok(()),
                status => Err(format!("{} failed with status {status}", $name).into()),
            },
            Err(error) => Err(error.into()),
        }
    };
}

pub(crate) use call;
