//! The cheapest radices for a CPU, by dynamic programming over the length's divisors.

use fftsmith_ir::{Feature, Features, Target};
use fftsmith_optimizer::number::divisors;
use fftsmith_optimizer::{LARGEST_RADIX, operations};

use super::counting::Counter;

/// The bytes of scratch that stay in the first-level cache beside the data that streams through it.
pub(super) const FIRST_LEVEL_BYTES: usize = 24 << 10;
/// The registers that a codelet needs beside its points.
const SPARE_REGISTERS: usize = 2;

/// The vector registers of a core.
pub(super) fn registers(target: &Target) -> usize {
    (4 * target.thread_registers / target.vector_bytes) as usize
}

/// Counts the passes of the transforms of one length.
pub(super) struct Passes<'a> {
    counter: &'a Counter<'a>,
    target: &'a Target,
    /// For each divisor in order, the cheapest radices that multiply to it.
    cheapest: Vec<(usize, Vec<usize>)>,
}

impl<'a> Passes<'a> {
    pub fn new(counter: &'a Counter<'a>, target: &'a Target, n: usize) -> Self {
        let (mut passes, lengths) = (Self { counter, target, cheapest: Vec::new() }, divisors(n));
        let price = |&radix: &usize| {
            let mut features = Features::default();
            passes.pass(radix, true, &mut features, 1.0);
            counter.add(&mut features, Feature::Exchange, 2.0);
            (radix, features.instructions(&target.costs))
        };
        let prices =
            Vec::from_iter(lengths[1..].iter().filter(|&&it| it <= LARGEST_RADIX).map(price));
        let mut best: Vec<(f64, Vec<usize>)> = vec![(0.0, Vec::new())];
        for &length in &lengths[1..] {
            let options = prices.iter().filter(|it| length % it.0 == 0).map(|&(radix, price)| {
                let (before, radices) = &best[lengths.partition_point(|&it| it < length / radix)];
                (before + price, [&radices[..], &[radix]].concat())
            });
            let (price, mut radices) =
                options.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or((f64::INFINITY, vec![length]));
            // The first pass has no twiddles.
            radices.sort_unstable_by(|a, b| b.cmp(a));
            best.push((price, radices));
        }
        passes.cheapest = lengths.into_iter().zip(best.into_iter().map(|it| it.1)).collect();
        passes
    }

    /// The radices of the whole length.
    pub fn whole(&self) -> Vec<usize> {
        self.cheapest[self.cheapest.len() - 1].1.clone()
    }

    /// For each way of splitting the length in two, the radices of both parts, and how many the first has.
    pub fn splits(&self) -> impl Iterator<Item = (Vec<usize>, usize)> {
        let pairs = self
            .cheapest
            .iter()
            .zip(self.cheapest.iter().rev())
            .filter(|(a, b)| a.0 > 1 && b.0 > 1);
        pairs.map(|(a, b)| ([&a.1[..], &b.1].concat(), a.1.len()))
    }

    /// Adds the codelets of a pass over so many vectors.
    fn pass(&self, radix: usize, has_twiddles: bool, features: &mut Features, vectors: f64) {
        let mut add = |feature, count: usize| {
            self.counter.add(features, feature, vectors * count as f64 / radix as f64)
        };
        let twiddles = if has_twiddles { radix - 1 } else { 0 };
        add(Feature::Single, operations(radix) + 4 * twiddles);
        add(Feature::Twiddle, twiddles);
        add(Feature::Butterfly, 1);
        add(
            Feature::CodeletSpill,
            (2 * radix + SPARE_REGISTERS).saturating_sub(registers(self.target)),
        );
    }

    /// Adds the way of so many vectors through an array that holds `held` of them.
    pub fn exchange(&self, features: &mut Features, vectors: f64, held: usize) {
        self.counter.add(features, Feature::Exchange, 2.0 * vectors);
        if 2 * held * self.counter.lanes * self.counter.widest.size() > FIRST_LEVEL_BYTES {
            self.counter.add(features, Feature::SecondLevel, 2.0 * vectors);
        }
    }

    /// Adds the passes over so many `lines`, of which `beside` are in the scratch at once.
    pub fn lines(
        &self,
        radices: &[usize],
        has_twiddles: bool,
        [lines, beside]: [usize; 2],
        features: &mut Features,
    ) {
        let length: usize = radices.iter().product();
        for (number, &radix) in radices.iter().enumerate() {
            self.pass(radix, has_twiddles || number > 0, features, (lines * length) as f64);
            if number > 0 {
                self.exchange(features, (lines * length) as f64, beside * length);
            }
        }
    }

    /// The instructions of one transform whose lanes lie along it.
    pub fn turned(&self, radices: &[usize], before_turn: usize) -> Features {
        let ((first, second), lanes) = (radices.split_at(before_turn), self.counter.lanes);
        let [n1, n2]: [usize; 2] = [first, second].map(|it| it.iter().product());
        let ([rows, columns], mut features) =
            ([n1, n2].map(|it| it.div_ceil(lanes)), Features::default());
        self.lines(first, false, [columns, 1], &mut features);
        self.lines(second, true, [rows, 1], &mut features);
        let vectors = (rows * columns * lanes) as f64;
        self.counter.add(&mut features, Feature::Shuffle, 2.0 * vectors * f64::from(lanes.ilog2()));
        self.exchange(&mut features, vectors, rows * n2);
        if first.len() > 1 {
            self.exchange(&mut features, vectors, n1);
        }
        // Where the lanes do not divide a line, its vectors straddle cache lines.
        let ragged =
            [(n2, columns * n1), (n1, rows * n2)].into_iter().filter(|it| it.0 % lanes != 0);
        ragged.for_each(|(_, vectors)| {
            self.counter.add(&mut features, Feature::Access, vectors as f64 / 2.0)
        });
        features
    }
}
