//! What the optimizer derives from a target, and what it assumes of named extents.

use fftsmith_ir::{Feature, Target};

use crate::call_class::CallClass;
use crate::choices::{Choices, Knob};
use crate::index::{Index, Kind};
use crate::layout_class::Pair;
use crate::number::prime_factors;
use crate::term::Shape;
use crate::work::LARGEST_PRIME_RADIX;

/// The workspace that is fine, over the largest input or output.
pub(crate) const WORKSPACE_LIMIT: f64 = 1.1;

/// A kernel whose transforms' lengths multiply to more than this is slow to finish with a slab, so
/// that a relay has only half the room.
const DEEP: usize = 1 << 16;

/// Named extents are taken to be large enough to give an input this many elements.
const NOMINAL_ELEMENTS: i64 = 1 << 25;

/// An input's first axis is taken to stay below this if another of its axes may be long too.
const NOMINAL_BATCH: i64 = 32;

/// The most bytes of values that one workgroup can hold.
pub fn capacity(target: &Target) -> usize {
    if target.is_cpu() {
        return (target.costs[Feature::TileShared] * f64::from(target.unit_shared_bytes)) as usize;
    }
    let in_registers =
        target.costs[Feature::TileRegisters] * 4.0 * f64::from(target.unit_registers);
    let in_shared = target.costs[Feature::TileShared] * f64::from(target.shared_bytes);
    in_registers.min(in_shared) as usize
}

/// Whether codelets can transform this length.
pub(crate) fn is_smooth(n: usize) -> bool {
    prime_factors(n).iter().all(|&prime| prime <= LARGEST_PRIME_RADIX)
}

/// Whether an atom is an extent whose class leaves it little room.
fn is_limited(leaf: &Kind) -> bool {
    matches!(leaf, Kind::Extent(_, class) if class.typical().is_some())
}

pub(crate) struct Machine {
    pub target: Target,
    /// The most bytes of values that one workgroup can hold.
    pub capacity: usize,
    /// The adjacent bytes that tiles aim for, and the compute units that kernels should fill.
    pub run_bytes: usize,
    pub units: usize,
    /// The bytes that a relay can hand on, or 0 if there are to be none.
    pub relay_bytes: usize,
    /// The bytes at the start of the workspace that hold no temporary.
    pub reserved_bytes: usize,
    pub pairs: Vec<Pair>,
    pub call: CallClass,
    pub choices: Choices,
    /// The value that costs assume for a named extent, and those that they take to be short.
    nominal: i64,
    batches: Vec<Index>,
}

impl Machine {
    /// For a plan whose inputs have these shapes.
    pub fn new(target: &Target, inputs: &[Shape], call: CallClass, choices: &Choices) -> Self {
        let capacity = capacity(target);
        let relays = choices.get(Knob::Relays).unwrap_or(true);
        let can_grow = |extent: &Index| extent.terms().iter().any(|it| !is_limited(it.0.kind()));
        let is_inner =
            |extent: &Index| inputs.iter().any(|shape| shape.iter().skip(1).any(|it| it == extent));
        let batches = inputs.iter().filter(|shape| shape.iter().skip(1).any(can_grow));
        let batches = batches.map(|shape| shape[0].clone()).filter(|it| !is_inner(it)).collect();
        let mut machine = Self {
            target: target.clone(),
            capacity: choices.share(Knob::Tiles, capacity).min(capacity),
            run_bytes: choices.share(Knob::Runs, target.line_bytes as usize),
            units: choices.share(Knob::Parallelism, target.units as usize),
            relay_bytes: if relays { target.relay_bytes as usize } else { 0 },
            reserved_bytes: 0,
            pairs: Vec::from_iter(call.layout.aliasing.pair()),
            call,
            choices: choices.clone(),
            nominal: 4,
            batches,
        };
        let sizes: Vec<Index> = inputs.iter().map(|shape| shape.iter().product()).collect();
        let named = || sizes.iter().filter(|size| size.as_const().is_none());
        while named().count() > 0
            && named().all(|size| machine.estimate(size) < NOMINAL_ELEMENTS as f64)
            && machine.nominal < NOMINAL_ELEMENTS
        {
            machine.nominal *= 2;
        }
        machine
    }

    /// Whether placement may count on relays. Slabs are made of whole rows.
    pub fn expects_relays(&self) -> bool {
        self.relay_bytes > 0 && self.call.has_only_rows()
    }

    /// The bytes that a relay can hand on beside a kernel with transforms of these lengths.
    pub fn relay_room(&self, lengths: impl Iterator<Item = usize>) -> usize {
        self.relay_bytes >> u32::from(lengths.fold(1, usize::saturating_mul) > DEEP)
    }

    /// Whether a slab of so many bytes stays in the cache while each of its workgroups also reads a part of
    /// these `tables`. On an H200, relays of long convolutions past this were up to 40% slower than none.
    pub fn suits_tables(&self, slab: usize, tables: usize) -> bool {
        16 * tables <= self.relay_bytes || 8 * slab <= self.relay_bytes
    }

    /// The first step that is chosen for a transform of `n` points: a divisor, or 1 for no split.
    pub fn split(&self, n: usize) -> Option<usize> {
        self.choices.count(Knob::Split(n)).filter(|&first| first < n && n.is_multiple_of(first))
    }

    /// The padded length that is chosen for a transform of `n` points, unless a split is.
    pub fn padding(&self, n: usize) -> Option<usize> {
        let suits = |&it: &usize| (2 * n - 2..=4 * n).contains(&it) && is_smooth(it);
        self.choices.count(Knob::Padding(n)).filter(suits).filter(|_| !self.must_split(n))
    }

    /// Whether a transform of `n` points has no other way than its chosen split.
    pub fn must_split(&self, n: usize) -> bool {
        self.split(n).is_some_and(|first| first > 1)
    }

    /// The likely value of an extent.
    pub fn estimate(&self, extent: &Index) -> f64 {
        extent.estimate(&|leaf| self.nominal(leaf)).max(1) as f64
    }

    fn nominal(&self, leaf: &Kind) -> i64 {
        let is_batch =
            self.batches.iter().any(|it| it.terms().iter().any(|term| term.0.kind() == leaf));
        let nominal = if is_batch { self.nominal.min(NOMINAL_BATCH) } else { self.nominal };
        match leaf {
            Kind::Extent(_, class) => class.likely(nominal),
            _ => nominal,
        }
    }

    /// The value of an index a quarter of the way along all axes.
    pub fn at_a_quarter(&self, index: &Index) -> i64 {
        index.estimate(&|leaf| match leaf {
            Kind::Variable(_, extent) => self.estimate(extent) as i64 / 4,
            _ => self.nominal(leaf),
        })
    }

    /// The value of an index half way along all axes.
    pub fn at_the_middle(&self, index: &Index) -> i64 {
        index.estimate(&|leaf| match leaf {
            Kind::Variable(_, extent) => self.estimate(extent) as i64 / 2,
            _ => self.nominal(leaf),
        })
    }

    /// How far `index` moves when `variable` grows by one, at an unremarkable point.
    pub fn stride(&self, index: &Index, variable: usize) -> f64 {
        let at = |step: i64| {
            index.estimate(&|leaf| match leaf {
                Kind::Variable(number, extent) => {
                    let sixteenth = self.estimate(extent) as i64 / 16;
                    sixteenth + sixteenth % 2 + if *number == variable { step } else { 0 }
                }
                _ => self.nominal(leaf),
            })
        };
        // Two steps see through a wrap in one of them, and through indices that move in pairs.
        let (a, b, c) = (at(0), at(1), at(2));
        match (b.abs_diff(a), c.abs_diff(b)) {
            (0, step) | (step, 0) => step as f64,
            (first, second) => first.min(second) as f64,
        }
    }
}
