//! Choosing the addresses of device memory.
//!
//! They fit in 47 bits like real ones, and lie below where Linux puts a process's own heap and
//! mappings. They are far apart and reused late, so that a stale or wild pointer hits nothing.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

const PAGE: u64 = 4096;

/// A block of more than a page starts one page before a window, so that it crosses a multiple of
/// 4 GiB, which shows a lost carry. The window before it is its own too, and stays empty.
const WINDOW: u64 = 1 << 32;
const FIRST_WINDOW: u64 = 1 << 44;
const WINDOWS: usize = 1 << 14;

/// For smaller blocks, and for the rest once the windows are taken. None of it is reused.
const PACKED: Range<u64> = 1 << 40..FIRST_WINDOW;
const GAP: u64 = 4 * PAGE;

struct Map {
    is_taken: [bool; WINDOWS],
    next_window: usize,
    next_packed: u64,
}

fn map() -> MutexGuard<'static, Map> {
    static MAP: Mutex<Map> =
        Mutex::new(Map { is_taken: [false; _], next_window: 0, next_packed: PACKED.start });
    MAP.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A range of addresses, which dropping gives back.
pub struct Reservation {
    pub address: u64,
    windows: Range<usize>,
}

impl Reservation {
    pub fn new(bytes: usize) -> Option<Self> {
        let (mut map, bytes) = (map(), bytes as u64);
        let count = 1 + bytes.div_ceil(WINDOW) as usize;
        let firsts = (map.next_window..WINDOWS).chain(0..map.next_window);
        let is_free =
            |it: &Range<usize>| map.is_taken.get(it.clone()).is_some_and(|it| !it.contains(&true));
        if bytes > PAGE
            && let Some(windows) = firsts.map(|first| first..first + count).find(is_free)
        {
            map.is_taken[windows.clone()].fill(true);
            map.next_window = windows.end;
            let address = FIRST_WINDOW + (windows.start as u64 + 1) * WINDOW - PAGE;
            return Some(Self { address, windows });
        }
        let address = map.next_packed;
        let end = address + bytes.next_multiple_of(PAGE) + GAP;
        map.next_packed = Some(end).filter(|end| PACKED.contains(end))?;
        Some(Self { address, windows: 0..0 })
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        map().is_taken[self.windows.clone()].fill(false);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_blocks_is_apart_and_within_47_bits() {
        let reserve = || Reservation::new(5000).unwrap();
        assert!((0..3 * WINDOWS).all(|_| reserve().address % WINDOW == WINDOW - PAGE));
        let mut live: Vec<_> = (0..WINDOWS / 2 + 100).map(|_| reserve()).collect();
        live.sort_by_key(|it| it.address);
        assert!(live.windows(2).all(|pair| pair[0].address + 5000 + GAP <= pair[1].address));
        assert!(live[live.len() - 1].address < 1 << 47);
    }
}
