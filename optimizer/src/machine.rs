//! What the optimizer derives from a target, and what it assumes of named extents.

use fftsmith_dsl::DType;
use fftsmith_ir::Target;

use crate::index::{Index, Kind};
use crate::number::prime_factors;
use crate::term::{Shape, Tensor, arithmetic};

/// The largest prime that gets a codelet. A thread holds all its points, and the work per point
/// grows with it.
pub const LARGEST_PRIME_RADIX: usize = 31;

/// Named extents are taken to be large enough to give an input this many elements.
const NOMINAL_ELEMENTS: i64 = 1 << 25;

/// An input's first axis is taken to stay below this if another of its axes has a name too.
const NOMINAL_BATCH: i64 = 32;

/// How many neighbouring transforms a thread computes at once.
pub fn lanes(target: &Target, dtype: DType) -> usize {
    (target.vector_bytes as usize / arithmetic(dtype, false).size()).max(1)
}

/// Whether codelets can transform this length.
pub(crate) fn is_smooth(n: usize) -> bool {
    prime_factors(n).iter().all(|&prime| prime <= LARGEST_PRIME_RADIX)
}

/// The instructions for each point of a transform on the chip, exchanges and twiddles included.
pub(crate) fn transform_work(n: usize) -> f64 {
    let work = |prime: usize| match prime {
        2 => 4.0,
        3 => 7.0,
        5 => 10.5,
        7 => 13.5,
        _ => prime as f64 + 8.0,
    };
    prime_factors(n).into_iter().map(work).sum()
}

pub(crate) struct Machine {
    pub target: Target,
    /// The most bytes of values that one workgroup can hold.
    pub capacity: usize,
    /// The outputs in which a long transform may keep its temporary.
    pub homes: Vec<Tensor>,
    /// The value that costs assume for a named extent, and those that they take to be short.
    nominal: i64,
    batches: Vec<Index>,
}

impl Machine {
    /// For a plan whose inputs have these shapes.
    pub fn new(target: &Target, inputs: &[Shape], homes: Vec<Tensor>) -> Self {
        let shared = target.shared_bytes as usize;
        // Where threads take turns, values rest in two halves of shared memory. Otherwise they
        // take up to five eighths of the registers, and cross shared memory one part at a time.
        let capacity = match target.wave_size {
            1 => shared / 2,
            _ => (5 * target.unit_registers as usize / 2).min(2 * shared),
        };
        let is_named = |extent: &Index| extent.as_const().is_none();
        let is_inner =
            |extent: &Index| inputs.iter().any(|shape| shape.iter().skip(1).any(|it| it == extent));
        let batches = inputs.iter().filter(|shape| shape.iter().skip(1).any(is_named));
        let batches = batches.map(|shape| shape[0].clone()).filter(|it| !is_inner(it)).collect();
        let mut machine = Self { target: target.clone(), capacity, homes, nominal: 4, batches };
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

    /// The likely value of an extent.
    pub fn estimate(&self, extent: &Index) -> f64 {
        extent.estimate(&|leaf| self.nominal(leaf)).max(1) as f64
    }

    fn nominal(&self, leaf: &Kind) -> i64 {
        let is_batch =
            self.batches.iter().any(|it| it.terms().iter().any(|term| term.0.kind() == leaf));
        if is_batch { self.nominal.min(NOMINAL_BATCH) } else { self.nominal }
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
