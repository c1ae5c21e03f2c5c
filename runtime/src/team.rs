//! The threads and the scratch memory among which a program's launches are shared on the CPU.

use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use std::{env, thread};

use memmap2::{MmapMut, MmapRaw};

use crate::fork::{self, Section, Taken, Turn};
use crate::{Error, interrupt, workers};

/// The instructions that a thread runs in some tens of microseconds, which is
/// about what waking it costs. A launch gets one thread for each such share.
pub(crate) const THREAD_SHARE: u64 = 1 << 17;

/// A thread takes one of this many pieces of its share of what is left. So a slow core does not
/// hold up the rest, and the last pieces are small enough for all to end together.
const PIECES: u64 = 4;

/// Where a launch can be interrupted, pieces start at one workgroup and grow until they take this.
const PIECE_TIME: Duration = Duration::from_millis(2);

const MOST_THREADS: usize = 1024;

/// Scratch serves as many callers at once as there are cores, and at least this many.
const FEWEST_CALLERS: usize = 16;

/// Runs a number of workgroups from a first one, with scratch that no other thread has.
pub(crate) type Groups<'a> = &'a (dyn Fn(u64, u64, *mut u8) + Sync);

pub(crate) struct Team {
    threads: usize,
    scratch: Arc<Scratch>,
}

/// Equal slots, whose pages take no memory until they are used.
struct Scratch {
    memory: MmapRaw,
    slot_bytes: usize,
    slots: Vec<Slot>,
}

#[derive(Default)]
#[repr(align(128))]
struct Slot(Turn);

/// Counting them reads several files.
fn cores() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    let _section = Section::brief();
    *CORES.get_or_init(|| thread::available_parallelism().map_or(1, NonZero::get))
}

/// The most threads of the CPU's work. Unless it is given, it is what rayon would take.
pub fn thread_count(given: Option<NonZero<usize>>) -> usize {
    let count = given.or_else(|| env::var("RAYON_NUM_THREADS").ok()?.parse().ok());
    count.map_or_else(cores, NonZero::get).min(MOST_THREADS)
}

impl Scratch {
    /// The latest if it is large enough, and otherwise a new one, which nobody has to wait for.
    fn shared(slots: usize, slot_bytes: usize) -> Result<Arc<Self>, Error> {
        static LATEST: Mutex<Option<Arc<Scratch>>> = Mutex::new(None);
        let mut latest = fork::lock(&LATEST);
        let (mut slots, mut slot_bytes) = (slots, slot_bytes.next_power_of_two().max(4096));
        if let Some(latest) = &*latest {
            if latest.slots.len() >= slots && latest.slot_bytes >= slot_bytes {
                return Ok(Arc::clone(latest));
            }
            (slots, slot_bytes) =
                (slots.max(latest.slots.len()), slot_bytes.max(latest.slot_bytes));
        }
        let bytes = slots * slot_bytes;
        let memory = MmapMut::map_anon(bytes);
        let memory = memory.map_err(|_| Error::OutOfMemory { device: "cpu".into(), bytes })?.into();
        let slots = (0..slots).map(|_| Slot::default()).collect();
        Ok(Arc::clone(latest.insert(Arc::new(Self { memory, slot_bytes, slots }))))
    }

    /// A free slot. A thread tries the same one first each time, which its cache still holds.
    fn find(&self, first: usize) -> Option<(usize, Taken<'_>)> {
        let mut numbers = (first..self.slots.len()).chain(0..first.min(self.slots.len()));
        numbers.find_map(|number| Some((number, self.slots[number].0.try_take()?)))
    }

    fn address(&self, slot: usize) -> *mut u8 {
        self.memory.as_mut_ptr().wrapping_add(slot * self.slot_bytes)
    }
}

impl Team {
    /// Starts the threads and maps the scratch.
    pub(crate) fn new(
        threads: Option<NonZero<usize>>,
        scratch_bytes: usize,
    ) -> Result<Self, Error> {
        let threads = thread_count(threads);
        let scratch = Scratch::shared(threads - 1 + cores().max(FEWEST_CALLERS), scratch_bytes)?;
        workers::start(threads - 1);
        Ok(Self { threads, scratch })
    }

    /// Runs `groups` workgroups, each of about `group_work` instructions.
    pub(crate) fn run(&self, groups: u64, group_work: u64, run: Groups<'_>) {
        let scratch = &*self.scratch;
        let (slot, _taken) = scratch.find(0).unwrap_or_else(|| (0, scratch.slots[0].0.take()));
        let shares = (groups.saturating_mul(group_work) / THREAD_SHARE).min(groups);
        let (threads, is_watched) = (shares.min(self.threads as u64), interrupt::is_watched());
        if threads < 2 && !is_watched {
            return run(0, groups, scratch.address(slot));
        }

        let (next, pieces) = (AtomicU64::new(0), if threads < 2 { 1 } else { threads * PIECES });
        let work = |slot| {
            let (mut most, mut began) = (if is_watched { 1 } else { groups }, None);
            loop {
                let piece = move |first: u64| (groups - first).div_ceil(pieces).min(most);
                let after = |first| (first < groups).then(|| first + piece(first));
                let Ok(first) = next.fetch_update(Ordering::Relaxed, Ordering::Relaxed, after)
                else {
                    return;
                };
                if is_watched {
                    let now = Instant::now();
                    if interrupt::is_requested(now) {
                        return next.store(groups, Ordering::Relaxed);
                    }
                    if began.replace(now).is_none_or(|before| now - before < PIECE_TIME) {
                        most = piece(first).saturating_mul(4);
                    }
                }
                run(first, piece(first), scratch.address(slot));
            }
        };
        if threads < 2 {
            return work(slot);
        }
        // The caller takes all that the others leave, so one that finds no scratch costs only time.
        let help = |number: usize| {
            if let Some((slot, _taken)) =
                scratch.find(scratch.slots.len().saturating_sub(number + 1))
            {
                work(slot);
            }
        };
        workers::with_help(threads as usize - 1, &help, || work(slot));
    }
}
