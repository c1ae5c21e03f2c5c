//! Finds the runs of kernels that can hand their results on through a cache.
//!
//! Passes over a large batch each stream all of it through memory. But where the data falls into
//! slabs, such as the transforms of the batch or the planes of a volume, and each slab of one pass
//! needs only the same slab of the pass before, the passes can follow each other closely within one
//! launch. Then a slab is still in the cache when it is wanted again.

mod spent;

use std::ops::Range;

use fftsmith_dsl::DType;
use fftsmith_ir::Feature;

use crate::choices::Knob;
use crate::index::Index;

use crate::machine::Machine;
use crate::memory::Memory;
use crate::schedule::{Action, Buffer, FormulaStep, Leg, Relay, ScheduledKernel};
use crate::term::Generator;

/// The most kernels of a relay. The cache's own bandwidth leaves little to gain from more.
const MOST_LEGS: usize = 3;

/// The least share of the kernels' time that writing and reading what they hand on must take.
const LEAST_SHARE: f64 = 0.15;

/// A load or a store.
struct Access<'a> {
    buffer: &'a Buffer,
    offset: &'a Index,
    size: usize,
    writes: bool,
}

fn accesses(kernel: &ScheduledKernel) -> Vec<Access<'_>> {
    let mut all = Vec::new();
    for stage in &kernel.stages {
        all.extend(stage.steps.iter().filter_map(|(step, dtype)| match step {
            FormulaStep::Gather(_, inner) if let FormulaStep::Load(buffer, offset) = &**inner => {
                Some(Access { buffer, offset, size: dtype.size(), writes: false })
            }
            FormulaStep::Load(buffer, offset) => {
                Some(Access { buffer, offset, size: dtype.size(), writes: false })
            }
            _ => None,
        }));
        if let Action::Store(stores) = &stage.action {
            all.extend(stores.iter().map(|it| Access {
                buffer: &it.buffer,
                offset: &it.offset,
                size: stage.steps[it.value].1.size(),
                writes: true,
            }));
        }
    }
    all
}

impl Access<'_> {
    /// The bytes of a slab, if the first `axes` of the grid pick one and it stays inside that.
    fn slab_bytes(&self, kernel: &ScheduledKernel, axes: usize) -> Option<usize> {
        Some(self.offset.pitch_of(&Index::slab(&kernel.grid, axes)?.1)? * self.size)
    }
}

/// The bytes of a kernel's tables, which need room in the cache too.
fn table_bytes(kernel: &ScheduledKernel) -> usize {
    let bytes = |(step, dtype): &(FormulaStep, DType)| match step {
        FormulaStep::Generate(Generator::Entry(table), _) => table.entries() * dtype.size(),
        _ => 0,
    };
    kernel.stages.iter().flat_map(|stage| &stage.steps).map(bytes).sum()
}

/// The number of slabs that the first `axes` of a grid give, if the rest has a fixed size.
fn slabs(kernel: &ScheduledKernel, axes: usize) -> Option<Index> {
    Index::slab(&kernel.grid, axes).map(|(count, _)| count)
}

struct Finder<'a> {
    kernels: &'a [ScheduledKernel],
    accesses: Vec<Vec<Access<'a>>>,
    memory: &'a Memory,
    machine: &'a Machine,
}

impl Finder<'_> {
    fn overlap(&self, a: &Buffer, b: &Buffer) -> bool {
        self.memory.overlap(a, b) || self.memory.overlap(b, a)
    }

    /// The accesses of these kernels to the memory of a buffer.
    fn touches(&self, kernels: Range<usize>, buffer: &Buffer) -> impl Iterator<Item = &Access<'_>> {
        self.accesses[kernels].iter().flatten().filter(|it| self.overlap(it.buffer, buffer))
    }

    /// The bytes of a slab that these kernels hand on, if no two touch each other's slabs.
    fn handed_on(&self, kernels: Range<usize>, axes: &[usize]) -> Option<usize> {
        let bytes = |kernel: usize, access: &Access| {
            access.slab_bytes(&self.kernels[kernel], axes[kernel - kernels.start])
        };
        let mut total = 0;
        for later in kernels.start + 1..kernels.end {
            let mut read: Vec<(&Buffer, usize)> = Vec::new();
            for (b, earlier) in self.accesses[later]
                .iter()
                .flat_map(|b| (kernels.start..later).map(move |it| (b, it)))
            {
                for a in
                    self.touches(earlier..earlier + 1, b.buffer).filter(|a| a.writes || b.writes)
                {
                    let pair = self
                        .memory
                        .pair_of(a.buffer, b.buffer)
                        .or(self.memory.pair_of(b.buffer, a.buffer));
                    let aligned = pair.is_none_or(|it| it.is_aligned);
                    let slab =
                        bytes(later, b).filter(|&it| aligned && bytes(earlier, a) == Some(it))?;
                    if !b.writes && !read.contains(&(b.buffer, slab)) {
                        read.push((b.buffer, slab));
                    }
                }
            }
            total += read.into_iter().map(|it| it.1).reduce(|a, b| a + b)?;
        }
        Some(total)
    }

    /// The relay of these kernels with the smallest slabs, and its gain.
    fn relay(&self, kernels: Range<usize>) -> Option<(Relay, f64)> {
        let (first, room) = (&self.kernels[kernels.start], self.machine.relay_bytes);
        let left = self.kernels[kernels.clone()]
            .iter()
            .map(|it| self.machine.relay_room(it.lengths()))
            .min()?;
        (!self.kernels[kernels.clone()].iter().any(ScheduledKernel::goes_by_data)).then_some(())?;
        let is_chosen = self.machine.choices.get(Knob::Relays) == Some(true);
        let time: f64 = self.memory.jobs[kernels.clone()].iter().map(|it| it.estimate.time).sum();
        (1..=first.grid.len()).rev().find_map(|own| {
            let count = slabs(first, own)?;
            let axes_of = |kernel: &ScheduledKernel| {
                (1..=kernel.grid.len()).find(|&axes| slabs(kernel, axes).as_ref() == Some(&count))
            };
            let axes: Vec<usize> =
                self.kernels[kernels.clone()].iter().map(axes_of).collect::<Option<_>>()?;
            let bytes = self.handed_on(kernels.clone(), &axes)?;
            let tables = self.kernels[kernels.clone()].iter().map(table_bytes).sum::<usize>();
            (bytes + tables <= left
                && self.machine.suits_tables(bytes / (kernels.len() - 1), tables))
            .then_some(())?;
            let fewest_slabs = (2 * room * (kernels.len() - 1)).div_ceil(bytes).max(3);
            (count.bounds().1 >= fewest_slabs as i64).then_some(())?;
            let spared = 2.0 * self.machine.estimate(&count) * bytes as f64;
            (is_chosen || spared >= LEAST_SHARE * time).then_some(())?;
            // The fuller the cache, the more of it is evicted too early.
            let costs = &self.machine.target.costs;
            let left =
                costs[Feature::Relayed] + costs[Feature::RelayedFull] * bytes as f64 / room as f64;
            let gain = spared * (costs[Feature::Streamed] - left);
            let legs = kernels.clone().zip(axes).map(|(it, axes)| self.leg(it, axes, &kernels));
            let (kernels, legs) = (kernels.clone(), legs.collect());
            Some((Relay { kernels, legs, slabs: count, fewest_slabs }, gain))
        })
    }

    fn leg(&self, kernel: usize, axes: usize, all: &Range<usize>) -> Leg {
        let slab: u64 = self.kernels[kernel].grid[..axes].iter().map(|axis| 1 << axis.0).sum();
        let buffers = |keep: &dyn Fn(&Access) -> bool| {
            self.accesses[kernel].iter().filter(|it| keep(it)).map(|it| it.buffer.clone()).collect()
        };
        Leg {
            axes,
            spent: spent::spent(&self.kernels[kernel], &self.accesses, (all.start, kernel)),
            mutable: buffers(&|it| self.touches(all.clone(), it.buffer).any(|other| other.writes)),
            streamed: buffers(&|it| {
                matches!(it.buffer, Buffer::Operand(_))
                    && it.offset.variables() & slab == slab
                    && self.touches(kernel + 1..all.end, it.buffer).all(|later| later.writes)
            }),
        }
    }
}

/// The relays that together keep the most bytes from memory. None takes a kernel from among
/// `independent` ones with the same transforms, which save as much by sharing a launch and their loads.
pub(crate) fn relays(
    kernels: &[ScheduledKernel],
    independent: &[Range<usize>],
    memory: &Memory,
    machine: &Machine,
) -> Vec<Relay> {
    if machine.relay_bytes == 0 {
        return Vec::new();
    }
    let finder =
        Finder { kernels, accesses: kernels.iter().map(accesses).collect(), memory, machine };
    let has_sibling = |kernel: usize| {
        let mut others =
            independent.iter().filter(|run| run.contains(&kernel)).flat_map(Range::clone);
        let loads =
            |it: usize| finder.accesses[it].iter().filter(|it| !it.writes).map(|it| it.buffer);
        others.any(|it| {
            it != kernel
                && kernels[it].lengths().next() == kernels[kernel].lengths().next()
                && loads(it).any(|buffer| loads(kernel).any(|own| own == buffer))
        })
    };
    // For the first few kernels: the greatest gain, and the relay that ends with them if one does.
    let mut best: Vec<(f64, Option<Relay>)> = vec![(0.0, None)];
    for end in 1..=kernels.len() {
        let runs = (end.saturating_sub(MOST_LEGS)..end - 1).filter_map(|start| {
            (!(start..end).any(has_sibling)).then_some(())?;
            let (relay, gain) = finder.relay(start..end)?;
            Some((best[start].0 + gain, Some(relay)))
        });
        best.push(runs.fold((best[end - 1].0, None), |a, b| if b.0 > a.0 { b } else { a }));
    }
    let mut relays = Vec::new();
    while let Some((_, last)) = best.pop() {
        if let Some(relay) = last {
            best.truncate(relay.kernels.start + 1);
            relays.push(relay);
        }
    }
    relays.reverse();
    relays
}
