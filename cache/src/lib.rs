//! Values by key, in memory and as bytes in a directory. Internal to `fftsmith`: it has no stable
//! API.
//!
//! A [`Cache`] never fails: whatever is wrong with its directory costs a computation and one
//! warning through `tracing`.
//!
//! ```
//! use fftsmith_cache::{Cache, Key};
//!
//! static SQUARES: Cache<u64> = Cache::new("square");
//!
//! let key = Key::of(&12);
//! assert_eq!(*SQUARES.get_or_make(key, None, || Ok::<_, ()>(144))?, 144);
//! assert_eq!(*SQUARES.get_or_make(key, None, || Err(()))?, 144);
//! # Ok::<(), ()>(())
//! ```

mod cache;
mod entry;
mod key;

pub use cache::Cache;
pub use key::Key;
