//! A workgroup's shared memory: its races and its bank conflicts.
//!
//! A wave's LDS instructions take effect in order, and are numbered. At a barrier each wave
//! publishes the number up to which it has waited. Two accesses by different waves are ordered
//! exactly if the earlier one has been published, so a race is found whichever wave ran first.

use crate::lanes::{active, low_bits};
use crate::memory::{Cells, Word};
use crate::{Cause, Counters, Error, Space};

/// A workgroup has at most 32 waves.
const WAVE_BITS: u32 = 5;

/// A wave, and the number of one of its LDS instructions. The default is before all others.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Stamp(u32);

impl Stamp {
    pub fn new(wave: usize, number: u32) -> Self {
        Stamp(number << WAVE_BITS | wave as u32)
    }

    fn wave(self) -> usize {
        self.0 as usize % (1 << WAVE_BITS)
    }
}

/// The latest accesses to an address. Two readers suffice: a writer is at most one of them.
#[derive(Clone, Copy, Default)]
struct History {
    writer: Stamp,
    readers: [Stamp; 2],
}

pub struct Lds {
    cells: Cells,
    histories: Vec<History>,
    /// The logarithm of the bytes that share a history.
    grain: u32,
    published: [u32; 1 << WAVE_BITS],
}

impl Lds {
    /// Histories are kept by byte only for a kernel that accesses less than whole words.
    pub fn new(bytes: usize, by_byte: bool) -> Result<Self, Error> {
        let grain = if by_byte { 0 } else { 2 };
        let histories = vec![History::default(); bytes.div_ceil(1 << grain)];
        Ok(Lds { cells: Cells::new(bytes)?, histories, grain, published: Default::default() })
    }

    pub fn reset(&mut self) {
        self.cells.forget();
        self.histories.fill(History::default());
        self.published.fill(0);
    }

    pub fn publish(&mut self, wave: usize, number: u32) {
        self.published[wave] = number;
    }

    /// Checks and records one lane's access of up to four bytes. For a store, it gives the wave
    /// of any other store that may come before or after it.
    #[inline]
    fn access(
        &mut self,
        at: u64,
        bytes: usize,
        now: Stamp,
        store: bool,
    ) -> Result<Option<usize>, Cause> {
        if at + bytes as u64 > self.cells.len() as u64 {
            return Err(Cause::OutOfBounds { space: Space::Lds, address: at, bytes });
        }
        let unordered = |earlier: Stamp| {
            earlier.wave() != now.wave() && earlier.0 >> WAVE_BITS > self.published[earlier.wave()]
        };
        let race = |earlier: Stamp| Cause::LdsRace { address: at, other_wave: earlier.wave() };
        let mut rival = None;
        for index in at as usize >> self.grain..((at as usize + bytes - 1) >> self.grain) + 1 {
            let history = &mut self.histories[index];
            let contested = unordered(history.writer);
            if contested && !store {
                return Err(race(history.writer));
            }
            if contested || !store {
                // A store that changes nothing is like a load: it races with a later change.
                rival = contested.then_some(history.writer.wave()).or(rival);
                history.readers[usize::from(unordered(history.readers[0]))] = now;
            } else if let Some(&reader) = history.readers.iter().find(|&&r| unordered(r)) {
                return Err(race(reader));
            } else if std::mem::replace(&mut history.writer, now) == now {
                rival = Some(now.wave());
            }
        }
        Ok(rival)
    }

    #[inline]
    pub fn load(&mut self, at: u64, bytes: usize, now: Stamp) -> Result<Word, Cause> {
        self.access(at, bytes, now, false)?;
        Ok(self.cells.load(at as usize, bytes))
    }

    /// Lanes of one instruction, and waves that no barrier orders, may store to the same address
    /// only if they store the same value.
    #[inline]
    pub fn store(
        &mut self,
        at: u64,
        bytes: usize,
        mut word: Word,
        now: Stamp,
    ) -> Result<(), Cause> {
        if let Some(other_wave) = self.access(at, bytes, now, true)? {
            let other = self.cells.load(at as usize, bytes);
            word.undefined |= other.undefined;
            let compared = low_bits(8 * bytes as u32) as u32 & !word.undefined_bits();
            if (other.value ^ word.value) & compared != 0 {
                return Err(Cause::LdsRace { address: at, other_wave });
            }
        }
        self.cells.store(at as usize, bytes, word);
        Ok(())
    }
}

/// Counts the cycles of one access of `words` words by each lane.
///
/// Consecutive lanes are served together, as many as fill the banks once. A bank gives one word a
/// cycle, to any number of lanes. `banks` is a power of two, at most 64.
pub fn count_cycles(
    addresses: &[u64; 64],
    exec: u64,
    words: usize,
    banks: usize,
    counters: &mut Counters,
) {
    let together = banks / words.next_power_of_two();
    for first in (0..64).step_by(together) {
        let lanes = exec & low_bits(together as u32) << first;
        let (mut served, mut count) = ([0u32; 64], 0);
        let mut depths = [0u8; 64];
        let mut cycles = 0;
        for start in active(lanes).map(|lane| (addresses[lane] / 4) as u32) {
            for word in start..start + words as u32 {
                let depth = &mut depths[word as usize & (banks - 1)];
                if *depth == 0 || !served[..count].contains(&word) {
                    served[count] = word;
                    count += 1;
                    *depth += 1;
                    cycles = cycles.max(*depth);
                }
            }
        }
        counters.lds_cycles += u64::from(cycles);
        counters.lds_conflict_cycles += u64::from(cycles.saturating_sub(1));
    }
}
