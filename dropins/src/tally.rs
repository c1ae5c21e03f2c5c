//! The counts that `fftsmith exec` reports. They lie in a file that all its processes map, so
//! they are right however a process ends.

use std::fs::File;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::MmapRaw;

pub const PLANS: usize = 0;
pub const CALLS: usize = 1;
pub const REFUSALS: usize = 2;

type Counts = [AtomicU64; 3];

static FILE: LazyLock<Option<MmapRaw>> = LazyLock::new(|| {
    let file = File::options().read(true).write(true).open(std::env::var_os("FFTSMITH_TALLY")?);
    MmapRaw::map_raw(&file.ok()?).ok().filter(|it| it.len() == size_of::<Counts>())
});

pub fn add(count: usize) {
    if let Some(file) = &*FILE {
        // SAFETY: the mapping has this size, starts a page, and is only used through atomics.
        let counts = unsafe { &*file.as_mut_ptr().cast::<Counts>() };
        counts[count].fetch_add(1, Ordering::Relaxed);
    }
}
