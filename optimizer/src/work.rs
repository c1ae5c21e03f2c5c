//! The instructions of operations and codelets, as placement and planning both count them.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::Binary;
use fftsmith_ir::{Feature, Features};

use crate::number::prime_factors;
use crate::schedule::FormulaStep;
use crate::term::{Fold, Generator, Pointwise, arithmetic};

/// The largest codelet. Larger ones take too long to compile.
pub const LARGEST_RADIX: usize = 32;

/// The largest prime that gets a codelet. A thread holds all its points, and the work per point
/// grows with it.
pub const LARGEST_PRIME_RADIX: usize = 31;

/// The most points of a tile that one thread takes.
pub const MOST_THREAD_POINTS: usize = 4 * LARGEST_RADIX;

/// The floating-point operations of a root of unity, which is mostly a product of two others.
const ROOT: f64 = 8.0;

/// The same for adding a term to a loop's sum.
const COMPENSATED_SUM: f64 = 6.0;
/// The same for comparing two values with their positions.
const LEADER: f64 = 8.0;

/// The bits of a length that a pass takes on average: its radix is about 20.
const BITS_OF_A_PASS: f64 = 4.3;

/// How the codelet of some length is made of smaller ones.
pub enum Method {
    /// It has one point.
    Identity,
    /// By the symmetric sum.
    Prime,
    /// A power of two, from one half and two quarters.
    SplitRadix,
    /// By Good and Thomas's map, with this factor.
    Coprime(usize),
    /// By Cooley and Tukey's split, with this factor.
    Split(usize),
}

impl Method {
    /// The method for `n` points.
    pub fn of(n: usize) -> Self {
        let factors = prime_factors(n);
        let Some(&prime) = factors.first() else { return Self::Identity };
        match factors.iter().filter(|&&factor| factor == prime).product() {
            _ if prime == n => Self::Prime,
            power if power < n => Self::Coprime(power),
            _ if prime == 2 => Self::SplitRadix,
            _ => Self::Split(prime),
        }
    }
}

/// The real operations of the codelet of `n` points.
pub fn operations(n: usize) -> usize {
    match Method::of(n) {
        Method::Identity => 0,
        Method::SplitRadix => operations(n / 2) + 2 * operations(n / 4) + 4 * n - 4,
        Method::Coprime(a) => a * operations(n / a) + n / a * operations(a),
        Method::Split(a) => {
            a * operations(n / a) + n / a * operations(a) + 2 * (a - 1) * (n / a - 1)
        }
        Method::Prime if n == 2 => 4,
        Method::Prime => (n - 1) * (n + 3),
    }
}

/// Adds to features the work on some points of one type.
pub struct Tally<'a> {
    features: &'a mut Features,
    dtype: DType,
    points: f64,
}

impl<'a> Tally<'a> {
    /// For this many points of a type.
    pub fn new(features: &'a mut Features, dtype: DType, points: f64) -> Self {
        Self { features, dtype, points }
    }

    fn is_double(&self) -> bool {
        arithmetic(self.dtype, false) == DType::Float64
    }

    fn parts(&self) -> f64 {
        if self.dtype.is_complex() { 2.0 } else { 1.0 }
    }

    /// So many floating-point operations for each point.
    pub fn arithmetic(&mut self, count: f64) {
        let feature = if self.is_double() { Feature::Double } else { Feature::Single };
        self.features[feature] += count * self.points;
    }

    /// So much of a feature for each point, or twice as much in double precision.
    pub fn moves(&mut self, feature: Feature, count: f64) {
        self.features[feature] += count * self.points * if self.is_double() { 2.0 } else { 1.0 };
    }

    /// A way through shared memory.
    pub fn exchange(&mut self) {
        self.moves(Feature::Exchange, self.parts());
    }

    /// What lies between two passes of a transform.
    pub fn between_passes(&mut self) {
        self.exchange();
        self.moves(Feature::Twiddle, 1.0);
        self.arithmetic(4.0);
    }

    /// A transform whose radices are not chosen yet.
    pub(crate) fn transform(&mut self, n: usize) {
        for prime in prime_factors(n) {
            // Each factor has its share of a codelet that is a power of it.
            let (radix, levels) = match prime {
                2 => (16, 4),
                3 | 5 => (prime * prime, 2),
                _ => (prime, 1),
            };
            self.arithmetic(operations(radix) as f64 / (radix * levels) as f64);
        }
        let whole = n.max(1).ilog2();
        let bits = f64::from(whole) + n as f64 / (1_u64 << whole) as f64 - 1.0;
        let exchanges =
            if n <= LARGEST_RADIX { 0.0 } else { (bits / BITS_OF_A_PASS - 1.0).max(1.0) };
        Tally::new(self.features, self.dtype, self.points * exchanges).between_passes();
    }

    pub(crate) fn accumulation(&mut self, fold: Fold) {
        match fold {
            Fold::Sum => self.arithmetic(COMPENSATED_SUM * self.parts()),
            _ => self.pointwise(fold.operation()),
        }
    }

    pub(crate) fn generator(&mut self, generator: &Generator) {
        match generator {
            Generator::Entry(_) => self.moves(Feature::Access, 1.0),
            Generator::Root(_) | Generator::ReproducibleRoot { .. } => self.arithmetic(ROOT),
            Generator::Count | Generator::Natural => self.moves(Feature::Integer, 1.0),
        }
    }

    pub(crate) fn pointwise(&mut self, op: Pointwise) {
        let complex = self.dtype.is_complex();
        self.arithmetic(match op {
            Pointwise::Binary(op) | Pointwise::Fusable(op) => op.flops(complex),
            Pointwise::Unary(op) => op.flops(complex),
            Pointwise::Select | Pointwise::Cast(_) | Pointwise::Expect(_) => self.parts(),
            Pointwise::MultiplyAdd => Binary::Mul.flops(complex),
            Pointwise::OverReal => 2.0 * Binary::Div.flops(false),
            Pointwise::Leader => LEADER,
            Pointwise::Bits(_) => 0.0,
        });
    }

    /// A step of a formula, apart from any exchange that brings its operand.
    pub fn step(&mut self, step: &FormulaStep) {
        match step {
            FormulaStep::Load(..) => self.moves(Feature::Access, 1.0),
            FormulaStep::Gather(_, inner) => self.step(inner),
            FormulaStep::Generate(generator, _) => self.generator(generator),
            FormulaStep::Pointwise(op, _) => self.pointwise(*op),
            FormulaStep::Scalar(_) | FormulaStep::Literal(_) | FormulaStep::Recall(..) => {}
        }
    }
}
