//! The objects behind handles. A stale or foreign handle is an error, not a crash.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::fault::{Cause, Fault, Outcome};

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The latest handle that was given out, and the objects.
pub struct Registry<T>(Mutex<(usize, FxHashMap<usize, Arc<T>>)>);

impl<T> Registry<T> {
    pub const fn new() -> Self {
        Self(Mutex::new((0, FxHashMap::with_hasher(FxBuildHasher))))
    }

    /// A handle that is not 0 and fits in an `int`. One returns only after 2^31 others.
    pub fn add(&self, object: T) -> usize {
        let (latest, objects) = &mut *lock(&self.0);
        loop {
            *latest = *latest % i32::MAX as usize + 1;
            if !objects.contains_key(latest) {
                objects.insert(*latest, Arc::new(object));
                return *latest;
            }
        }
    }

    pub fn get(&self, handle: usize) -> Outcome<Arc<T>> {
        lock(&self.0).1.get(&handle).cloned().ok_or_else(unknown)
    }

    pub fn remove(&self, handle: usize) -> Outcome {
        // It is dropped after the lock, since that may wait for a GPU.
        let object = lock(&self.0).1.remove(&handle);
        object.map(drop).ok_or_else(unknown)
    }
}

fn unknown() -> Fault {
    Fault::new(Cause::Plan, "the handle is null, destroyed or unknown")
}
