//! The pointers that C passes. Rust never makes one of these, so each is as the header demands:
//! null, or valid for the length of the call.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::status::{Failure, Outcome, bad_input};

fn null(name: &str) -> Failure {
    bad_input(format!("the argument `{name}` is null"))
}

/// A string that ends in a NUL.
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    /// Its bytes, of which null has none.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the caller of the exported function vouches for the string.
        if self.0.is_null() { &[] } else { unsafe { CStr::from_ptr(self.0) }.to_bytes() }
    }

    pub fn get(&self, name: &str) -> Outcome<&str> {
        if self.0.is_null() {
            return Err(null(name));
        }
        str::from_utf8(self.bytes())
            .map_err(|_| bad_input(format!("the argument `{name}` is not UTF-8")))
    }

    /// The text, unless it is null or empty.
    pub fn optional(&self, name: &str) -> Outcome<Option<&str>> {
        (!self.bytes().is_empty()).then(|| self.get(name)).transpose()
    }

    pub fn path(&self) -> &Path {
        OsStr::from_bytes(self.bytes()).as_ref()
    }
}

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn set(&self, name: &str, value: T) -> Outcome {
        if self.0.is_null() {
            return Err(null(name));
        }
        // SAFETY: the caller of the exported function vouches for the place.
        unsafe { self.0.write(value) };
        Ok(())
    }
}

/// Where an array of results goes.
#[repr(transparent)]
pub struct Room<T>(*mut T);

impl<T> Room<T> {
    /// # Safety
    ///
    /// The header says that it holds as many.
    pub unsafe fn fill(&self, name: &str, values: impl Iterator<Item = T>) -> Outcome {
        let place = |at| Out(if self.0.is_null() { self.0 } else { self.0.wrapping_add(at) });
        values.enumerate().try_for_each(|(at, value)| place(at).set(name, value))
    }
}

/// An array whose length another argument gives.
#[repr(transparent)]
pub struct List<T>(*const T);

impl<T> List<T> {
    /// # Safety
    ///
    /// The header says that it has this length.
    pub unsafe fn get(&self, name: &str, length: usize) -> Outcome<&[T]> {
        match length {
            0 => Ok(&[]),
            _ if self.0.is_null() => Err(null(name)),
            // SAFETY: the caller of the exported function vouches for the array.
            _ => Ok(unsafe { std::slice::from_raw_parts(self.0, length) }),
        }
    }

    /// The same, unless it is null.
    ///
    /// # Safety
    ///
    /// As for [`get`](Self::get).
    pub unsafe fn optional(&self, length: usize) -> Option<&[T]> {
        // SAFETY: the caller vouches for the length.
        (!self.0.is_null()).then(|| unsafe { self.get("", length) }.ok())?
    }
}

/// Memory to be read, or a vendor's handle.
pub type Source = *const c_void;
/// Memory to be written, or a vendor's handle.
pub type Address = *mut c_void;

/// The host's bytes at an address.
///
/// # Safety
///
/// They are readable for as long as the result is used.
pub unsafe fn bytes<'a>(name: &str, start: Source, length: usize) -> Outcome<&'a [u8]> {
    match length {
        0 => Ok(&[]),
        _ if start.is_null() => Err(null(name)),
        // SAFETY: the caller vouches for the range.
        _ => Ok(unsafe { std::slice::from_raw_parts(start.cast(), length) }),
    }
}

/// The same to write.
///
/// # Safety
///
/// They are the caller's alone for as long as the result is used.
pub unsafe fn bytes_mut<'a>(name: &str, start: Address, length: usize) -> Outcome<&'a mut [u8]> {
    match length {
        0 => Ok(&mut []),
        _ if start.is_null() => Err(null(name)),
        // SAFETY: the caller vouches for the range.
        _ => Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), length) }),
    }
}

/// A number of things, up to a limit.
pub fn count(name: &str, value: c_int, most: usize) -> Outcome<usize> {
    let count = usize::try_from(value).ok().filter(|&it| it <= most);
    count.ok_or_else(|| bad_input(format!("`{name}` must be from 0 to {most}, not {value}")))
}

/// An extent, which cannot be negative.
pub fn extent(name: &str, value: i64) -> Outcome<usize> {
    usize::try_from(value)
        .map_err(|_| bad_input(format!("`{name}` cannot be negative, as {value} is")))
}
