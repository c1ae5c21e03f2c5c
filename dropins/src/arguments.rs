//! The pointers that callers pass. Rust never makes one of these, so each is null, or as valid
//! during the call as the original library demands.

use crate::fault::{Cause, Outcome, require};

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn check(&self) -> Outcome {
        require(!self.is_null(), Cause::Value, "the pointer for a result is null")
    }

    pub fn set(&self, value: T) -> Outcome {
        // SAFETY: the caller of the entry point vouches for the place.
        self.check().map(|()| unsafe { self.0.write(value) })
    }
}

/// An array whose length the other arguments give.
#[repr(transparent)]
pub struct List<T>(*const T);

impl<T: Copy> List<T> {
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// The elements, unless it is null.
    ///
    /// # Safety
    ///
    /// The original reads as many.
    pub unsafe fn get(&self, length: usize) -> Option<&[T]> {
        // SAFETY: the caller of the entry point vouches for the array.
        (!self.is_null()).then(|| unsafe { std::slice::from_raw_parts(self.0, length) })
    }
}
