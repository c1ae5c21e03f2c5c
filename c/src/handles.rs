//! The objects that C refers to. A handle is a number that is given out once, so a stale one is
//! always noticed, and an object lives until the calls that are using it return.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use fftsmith_runtime::fork::lock;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::arguments::Out;
use crate::status::{FFTSMITH_BAD_HANDLE, Failure, Outcome};

pub trait Object: Any + Send + Sync {
    /// What messages call it.
    const KIND: &'static str;
}

struct Registry {
    latest: usize,
    objects: FxHashMap<usize, Arc<dyn Any + Send + Sync>>,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { latest: 0, objects: FxHashMap::with_hasher(FxBuildHasher) });

#[repr(transparent)]
pub struct Handle<T>(usize, PhantomData<T>);

impl<T: Object> Handle<T> {
    pub fn get(&self) -> Outcome<Arc<T>> {
        let object = lock(&REGISTRY).objects.get(&self.0).cloned();
        object.and_then(|it| it.downcast().ok()).ok_or_else(|| {
            let fault =
                if self.0 == 0 { "is null" } else { "has been destroyed, or never was one" };
            Failure { status: FFTSMITH_BAD_HANDLE, message: format!("the {} {fault}", T::KIND) }
        })
    }

    /// The object, unless the handle is null.
    pub fn optional(&self) -> Outcome<Option<Arc<T>>> {
        (self.0 != 0).then(|| self.get()).transpose()
    }

    pub fn destroy(&self) -> Outcome {
        // It is dropped after the lock, since that may wait for a GPU.
        let _object = self.get()?;
        lock(&REGISTRY).objects.remove(&self.0);
        Ok(())
    }
}

impl<T: Object> Out<Handle<T>> {
    pub fn clear(&self) -> Outcome {
        self.set(T::KIND, Handle(0, PhantomData))
    }

    /// Gives out a new object, or null if making it fails.
    pub fn create(&self, make: impl FnOnce() -> Outcome<T>) -> Outcome {
        self.clear()?;
        let object = Arc::new(make()?);
        let mut registry = lock(&REGISTRY);
        registry.latest += 16;
        let number = registry.latest;
        registry.objects.insert(number, object);
        self.set(T::KIND, Handle(number, PhantomData))
    }
}
