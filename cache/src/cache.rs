//! The lookup: memory, then the directory, then the computation.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Key;
use crate::entry::{Entry, Fault};

/// Values of one kind, kept for as long as the cache lives.
pub struct Cache<T> {
    kind: &'static str,
    slots: Mutex<BTreeMap<Key, Arc<Mutex<Slot<T>>>>>,
}

/// What is known of one key. Its lock is held while the value is made.
struct Slot<T> {
    value: Option<Arc<T>>,
    /// The directories that have the value, or have refused it.
    directories: Vec<PathBuf>,
}

impl<T: Serialize + DeserializeOwned> Cache<T> {
    /// An empty cache, whose files have the extension `kind`.
    pub const fn new(kind: &'static str) -> Self {
        Self { kind, slots: Mutex::new(BTreeMap::new()) }
    }

    /// The value of `key`: from memory, from `directory`, or from `make`. It is then in both.
    ///
    /// Threads that want one key wait for the first of them, so `make` must not wait for a thread
    /// that may ask for the same key. Errors are not kept.
    pub fn get_or_make<E>(
        &self,
        key: Key,
        directory: Option<&Path>,
        make: impl FnOnce() -> Result<T, E>,
    ) -> Result<Arc<T>, E> {
        let empty = || Arc::new(Mutex::new(Slot { value: None, directories: Vec::new() }));
        let slot = Arc::clone(lock(&self.slots).entry(key).or_insert_with(empty));
        let mut slot = lock(&slot);
        let entry = directory
            .filter(|directory| !slot.directories.iter().any(|known| known == directory))
            .map(|directory| Entry { directory, kind: self.kind, key });

        let stored = entry.as_ref().and_then(|entry| {
            entry.read().inspect_err(|fault| report(entry, "use", fault)).ok().flatten()
        });
        let is_stored = stored.is_some();
        let value = match slot.value.clone().or(stored.map(Arc::new)) {
            Some(value) => value,
            None => {
                tracing::debug!("the cache has no {} {key}", self.kind);
                Arc::new(make()?)
            }
        };
        slot.value = Some(Arc::clone(&value));

        if let Some(entry) = entry {
            if !is_stored && let Err(fault) = entry.write(&*value) {
                report(&entry, "write", &fault);
            }
            slot.directories.push(entry.directory.to_owned());
        }
        Ok(value)
    }
}

/// Warns of a directory's first fault only: a read-only one has a fault for every kernel.
fn report(entry: &Entry, action: &str, fault: &Fault) {
    static WARNED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let message = format!("cannot {action} the cache file {}: {fault}", entry.path().display());
    if lock(&WARNED).insert(entry.directory.to_owned()) {
        tracing::warn!("{message}; going on without it");
    } else {
        tracing::debug!("{message}");
    }
}

/// A panic in `make` leaves its slot empty, which is a valid state.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::{fs, thread};

    use super::*;

    /// Asks for the key of 1, offering `fresh` on a miss.
    fn get(cache: &Cache<u32>, directory: Option<&Path>, fresh: u32) -> u32 {
        *cache.get_or_make(Key::of(&1), directory, || Ok::<_, ()>(fresh)).unwrap()
    }

    fn new() -> Cache<u32> {
        Cache::new("number")
    }

    #[test]
    fn threads_that_want_one_key_compute_it_once() {
        let (cache, calls, start) = (new(), AtomicU32::new(0), Barrier::new(8));
        let make = || {
            thread::yield_now();
            Ok::<_, ()>(calls.fetch_add(1, Ordering::Relaxed))
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    for key in 0..100 {
                        start.wait();
                        cache.get_or_make(Key::of(&key), None, make).unwrap();
                    }
                });
            }
        });
        assert_eq!(calls.into_inner(), 100);
    }

    #[test]
    fn one_key_does_not_block_another() {
        let cache = new();
        let outer = cache.get_or_make(Key::of(&2), None, || Ok::<_, ()>(get(&cache, None, 7) + 1));
        assert_eq!(*outer.unwrap(), 8);
    }

    #[test]
    fn errors_and_panics_are_not_kept() {
        let (cache, key) = (new(), Key::of(&1));
        assert_eq!(cache.get_or_make(key, None, || Err("no")), Err("no"));
        let panics = || cache.get_or_make::<()>(key, None, || panic!("on purpose"));
        assert!(std::panic::catch_unwind(panics).is_err());
        assert_eq!(get(&cache, None, 7), 7);
    }

    #[test]
    fn a_value_from_memory_reaches_a_directory_that_is_named_later() {
        let (cache, directory) = (new(), tempfile::tempdir().unwrap());
        assert_eq!(get(&cache, None, 7), 7);
        assert_eq!(get(&cache, Some(directory.path()), 8), 7);
        assert_eq!(get(&new(), Some(directory.path()), 9), 7);
    }

    #[test]
    fn a_damaged_entry_is_replaced() {
        let directory = tempfile::tempdir().unwrap();
        let directory = directory.path();
        get(&new(), Some(directory), 7);
        fs::write(Entry { directory, kind: "number", key: Key::of(&1) }.path(), "junk").unwrap();
        assert_eq!(get(&new(), Some(directory), 8), 8);
        assert_eq!(get(&new(), Some(directory), 9), 8);
    }

    #[test]
    fn an_unusable_directory_leaves_the_memory() {
        let (cache, file) = (new(), tempfile::NamedTempFile::new().unwrap());
        assert_eq!(get(&cache, Some(file.path()), 7), 7);
        assert_eq!(get(&cache, Some(file.path()), 8), 7);
    }
}
