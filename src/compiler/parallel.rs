//! Compiling several kernels at once.

use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// What a main thread has. LLVM recurses deeply on large kernels.
pub(crate) const STACK_BYTES: usize = 8 << 20;

/// Applies `work` to every item, and gives the results in order or the first item's error.
///
/// This does not use rayon. The caller holds a cache slot, and a rayon thread that waits runs
/// other jobs meanwhile, one of which may ask for that slot.
pub(crate) fn map<T: Sync, R: Send + Sync, E: Send + Sync>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, E> + Sync,
) -> Result<Vec<R>, E> {
    let results: Vec<OnceLock<_>> = items.iter().map(|_| OnceLock::new()).collect();
    let next = AtomicUsize::new(0);
    let worker = || {
        loop {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            results[index].get_or_init(|| work(item));
        }
    };
    // Counting the cores reads several files.
    if let [item] = items {
        return Ok(vec![work(item)?]);
    }
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(items.len());
    thread::scope(|scope| {
        for _ in 1..threads {
            // If the system refuses a thread, the others do its share.
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker);
        }
        worker();
    });
    results.into_iter().filter_map(OnceLock::into_inner).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_and_errors_keep_their_order() {
        let items: Vec<u32> = (0..1000).collect();
        assert_eq!(map(&items, |&n| Ok::<_, ()>(n)).unwrap(), items);
        assert_eq!(map(&items, |&n| if n % 7 == 6 { Err(n) } else { Ok(n) }), Err(6));
    }
}
