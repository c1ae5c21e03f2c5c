//! Finds the runs of kernels that can hand their results on through a cache.
//!
//! Passes over a large batch each stream all of it through memory. But where the data falls into
//! slabs, such as the transforms of the batch or the planes of a volume, and each slab of one pass
//! needs only the same slab of the pass before, the passes can follow each other closely within one
//! launch. Then a slab is still in the cache when it is wanted again.

use std::ops::Range;

use fftsmith_dsl::DType;
use fftsmith_ir::Operand;

use crate::Aliasing;
use crate::index::Index;
use crate::machine::Machine;
use crate::memory::Memory;
use crate::schedule::{Action, Buffer, Kernel, Step};
use crate::term::Generator;

/// The most kernels of a relay. The cache's own bandwidth leaves little to gain from more.
const MOST_LEGS: usize = 3;

/// The least share of the kernels' time that writing and reading what they hand on must take.
const LEAST_SHARE: f64 = 0.15;

/// A kernel whose transforms' lengths multiply to more than this is slow to finish with a slab, so
/// that it has only half the room.
const DEEP: usize = 1 << 16;

/// Neighbouring kernels that keep to the same slabs of all memory that they hand to each other.
#[derive(Clone, Debug)]
pub struct Relay {
    /// Their positions in the schedule.
    pub kernels: Range<usize>,
    /// One for each of them.
    pub legs: Vec<Leg>,
    /// The number of slabs.
    pub slabs: Index,
    /// With fewer than this many, the cache holds the data between separate launches too.
    pub fewest_slabs: usize,
}

/// A kernel's part in a relay.
#[derive(Clone, Debug)]
pub struct Leg {
    /// How many of the grid's first axes say which slab a row is in. The others have fixed extents.
    pub axes: usize,
    /// Its buffers whose memory some kernel of the relay writes.
    pub mutable: Vec<Buffer>,
    /// The caller's arrays of which it touches each part for the last time. Evicting the workspace
    /// early would gain nothing, since it is written to memory either way.
    pub streamed: Vec<Buffer>,
}

/// A load or a store.
struct Access<'a> {
    buffer: &'a Buffer,
    offset: &'a Index,
    size: usize,
    writes: bool,
}

fn accesses(kernel: &Kernel) -> Vec<Access<'_>> {
    let mut all = Vec::new();
    for stage in &kernel.stages {
        all.extend(stage.steps.iter().filter_map(|(step, dtype)| match step {
            Step::Load(buffer, offset) => {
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
    fn slab_bytes(&self, kernel: &Kernel, axes: usize) -> Option<usize> {
        let (position, extents): (Vec<Index>, Vec<Index>) = (kernel.grid[..axes].iter())
            .map(|(variable, extent)| (Index::variable(*variable, extent), extent.clone()))
            .unzip();
        Some(self.offset.pitch_of(&Index::flatten(&position, &extents))? * self.size)
    }
}

/// The bytes of a kernel's tables, which need room in the cache too.
fn table_bytes(kernel: &Kernel) -> usize {
    let bytes = |(step, dtype): &(Step, DType)| match step {
        Step::Generate(Generator::Entry(table), _) => table.entries() * dtype.size(),
        _ => 0,
    };
    kernel.stages.iter().flat_map(|stage| &stage.steps).map(bytes).sum()
}

/// The product of the lengths of a kernel's transforms.
fn depth(kernel: &Kernel) -> usize {
    kernel.stages.iter().fold(1, |all, stage| match stage.action {
        Action::Transform { axis, .. } => stage.shape[axis].saturating_mul(all),
        _ => all,
    })
}

/// The number of slabs that the first `axes` of a grid give, if the rest has a fixed size.
fn slabs(kernel: &Kernel, axes: usize) -> Option<Index> {
    let (outer, inner) = kernel.grid.split_at(axes);
    let fixed = inner.iter().all(|axis| axis.1.as_const().is_some());
    fixed.then(|| outer.iter().map(|axis| &axis.1).product())
}

struct Finder<'a> {
    kernels: &'a [Kernel],
    accesses: Vec<Vec<Access<'a>>>,
    memory: &'a Memory,
    machine: &'a Machine,
}

impl Finder<'_> {
    fn overlap(&self, a: &Buffer, b: &Buffer) -> bool {
        let is_first =
            |it: &Buffer| matches!(it, Buffer::Operand(Operand::Input(0) | Operand::Output(0)));
        a == b || self.memory.layout.aliasing != Aliasing::Separate && is_first(a) && is_first(b)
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
                    let aligned =
                        a.buffer == b.buffer || self.memory.layout.aliasing == Aliasing::InPlace;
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
        let (first, room) =
            (&self.kernels[kernels.start], self.machine.target.relay_bytes as usize);
        let deep = self.kernels[kernels.clone()].iter().any(|it| depth(it) > DEEP);
        let time: f64 = self.memory.jobs[kernels.clone()].iter().map(|it| it.estimate.time).sum();
        (1..=first.grid.len()).rev().find_map(|own| {
            let count = slabs(first, own)?;
            let axes_of = |kernel: &Kernel| {
                (1..=kernel.grid.len()).find(|&axes| slabs(kernel, axes).as_ref() == Some(&count))
            };
            let axes: Vec<usize> =
                self.kernels[kernels.clone()].iter().map(axes_of).collect::<Option<_>>()?;
            let bytes = self.handed_on(kernels.clone(), &axes)?;
            let tables = self.kernels[kernels.clone()].iter().map(table_bytes).sum::<usize>();
            (bytes + tables <= room >> u32::from(deep)).then_some(())?;
            let fewest_slabs = (2 * room * (kernels.len() - 1)).div_ceil(bytes).max(3);
            (count.bounds().1 >= fewest_slabs as i64).then_some(())?;
            let spared = 2.0 * self.machine.estimate(&count) * bytes as f64;
            (spared >= LEAST_SHARE * time).then_some(())?;
            // The fuller the cache, the more of it is evicted too early.
            let gain = spared * (1.0 - 0.5 * bytes as f64 / room as f64);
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
            mutable: buffers(&|it| self.touches(all.clone(), it.buffer).any(|other| other.writes)),
            streamed: buffers(&|it| {
                matches!(it.buffer, Buffer::Operand(_))
                    && it.offset.variables() & slab == slab
                    && self.touches(kernel + 1..all.end, it.buffer).all(|later| later.writes)
            }),
        }
    }
}

/// The relays that together keep the most bytes from memory.
pub(crate) fn relays(kernels: &[Kernel], memory: &Memory, machine: &Machine) -> Vec<Relay> {
    if machine.target.relay_bytes == 0 {
        return Vec::new();
    }
    let finder =
        Finder { kernels, accesses: kernels.iter().map(accesses).collect(), memory, machine };
    // For the first few kernels: the greatest gain, and the relay that ends with them if one does.
    let mut best: Vec<(f64, Option<Relay>)> = vec![(0.0, None)];
    for end in 1..=kernels.len() {
        let runs = (end.saturating_sub(MOST_LEGS)..end - 1).filter_map(|start| {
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
