//! What surrounds each call into a vendor's library, which the application may be using too.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering;

use super::Gpu;
use crate::api::{self, call};
use crate::{Error, exit};

thread_local! {
    /// The address of the GPU that an enclosing call has made current. It has no destructor, so
    /// it works in those of other thread-locals.
    static ENTERED: Cell<usize> = const { Cell::new(0) };
}

/// Puts back an earlier value of [`ENTERED`].
struct Restore(usize);

impl Drop for Restore {
    fn drop(&mut self) {
        ENTERED.set(self.0);
    }
}

impl Gpu {
    /// Runs `work` with this GPU current, and leaves the thread as the application had it.
    pub(super) fn current<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        let this = ptr::from_ref(self).addr();
        if ENTERED.get() == this {
            return work();
        }
        self.unchecked(|| {
            self.check_witness()?;
            let _outer = Restore(ENTERED.replace(this));
            work()
        })
    }

    /// The same for work that uses none of our handles, so that a reset does it no harm.
    pub(super) fn unchecked<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        if exit::has_begun() {
            return Err(Error::Exiting);
        }
        if self.was_reset.load(Ordering::Relaxed) {
            return Err(self.reset());
        }
        match self.vendor.enter(self.context).map_err(|error| self.explain(error))? {
            None => work(),
            Some(previous) => {
                let result = work();
                self.vendor.leave(previous).and(result)
            }
        }
    }

    /// The same for work that allocates, frees or waits. In a thread's usual mode, such a call
    /// would fail and ruin any graph that the application is capturing on some other stream.
    pub(super) fn relaxed<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.current(|| {
            let mut mode = api::CAPTURE_RELAXED;
            // SAFETY: the function swaps one integer.
            let mut swap = || unsafe { call!(self.vendor, self.api.swap_capture_mode, &mut mode) };
            swap()?;
            let result = work();
            swap().and(result)
        })
    }

    /// Runs the body of a destructor, unless its handles are gone or about to be.
    pub(super) fn release(&self, work: impl FnOnce() -> Result<(), Error>) {
        // A failure means that the GPU is lost, which has released everything. Logging it is not
        // safe in a thread-local destructor.
        exit::unless_exiting(|| drop(self.relaxed(work)));
    }

    /// A reset frees every allocation and stream, and using their handles afterwards may crash.
    /// No library announces it, but the allocation that we never free then loses its number.
    fn check_witness(&self) -> Result<(), Error> {
        let Some(&(address, number)) = self.witness.get() else { return Ok(()) };
        match self.allocation_number(address) {
            Ok(found) if found == number => Ok(()),
            Ok(_) => Err(self.reset()),
            Err(error) => Err(self.explain(error)),
        }
    }

    fn explain(&self, error: Error) -> Error {
        match error {
            Error::Call { code: api::INVALID_CONTEXT | api::CONTEXT_DESTROYED, .. } => self.reset(),
            error => error,
        }
    }

    fn reset(&self) -> Error {
        self.was_reset.store(true, Ordering::Relaxed);
        Error::Reset { device: self.name.clone() }
    }
}
