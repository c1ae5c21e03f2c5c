//! The tables of a plan, made quickly enough for a plan that compiles nothing.

use fftsmith_optimizer::number::root_of_unity;
use num_complex::Complex64;

/// All roots of unity of one order, from two tables of about its square root.
pub(super) struct Roots {
    order: usize,
    shift: u32,
    coarse: Vec<Complex64>,
    /// Each less 1. These are small, so that their rounding errors hardly reach the product.
    fine: Vec<Complex64>,
}

impl Roots {
    pub(super) fn new(order: usize) -> Self {
        let shift = if order < 1024 { 0 } else { order.ilog2() / 2 - 1 };
        let root = |k: usize| root_of_unity(k as u64, order as u64);
        let less_one = |z: Complex64| Complex64::new(-z.im * z.im / (1.0 + z.re), z.im);
        let coarse = (0..order).step_by(1 << shift).map(root).collect();
        Self { order, shift, coarse, fine: (0..1 << shift).map(root).map(less_one).collect() }
    }

    /// `exp(-2πi·k/order)`, for `k` below the order.
    pub(super) fn at(&self, k: usize) -> Complex64 {
        let coarse = self.coarse[k >> self.shift];
        coarse + coarse * self.fine[k & (self.fine.len() - 1)]
    }

    /// For each of `rows` rows `j`, the roots `j·k·step` for `k` below `count`.
    pub(super) fn grid(&self, [rows, count]: [usize; 2], step: usize) -> Vec<Complex64> {
        let row = |j: usize| (0..count).map(move |k| self.at(j * k * step % self.order));
        (0..rows).flat_map(row).collect()
    }
}

/// `exp(-πi·j²/n)` for `j` below `n`.
pub(super) fn chirp(n: usize) -> Vec<Complex64> {
    let (roots, mut square) = (Roots::new(2 * n), 0);
    let entry = |j: usize| {
        let root = roots.at(square);
        square += 2 * j + 1;
        square -= if square >= 2 * n { 2 * n } else { 0 };
        root
    };
    (0..n).map(entry).collect()
}

/// `-i·exp(-2πi·k/n)` for `k` up to `n / 2`. The real part is 0 at both ends, and negative between.
pub(super) fn tangles(n: usize) -> Vec<Complex64> {
    let roots = Roots::new(n);
    let turned = (0..n / 2).map(|k| roots.at(k)).map(|root| Complex64::new(root.im, -root.re));
    turned.chain([Complex64::I]).collect()
}

/// How often the real and the imaginary part of each point of half a spectrum count in the whole.
pub(super) fn multiplicities(n: usize) -> Vec<Complex64> {
    let count = |k| if k == 0 || 2 * k == n { Complex64::ONE } else { Complex64::new(2.0, 2.0) };
    (0..=n / 2).map(count).collect()
}

/// The values for the transform in this direction, from those for the forward one.
pub(super) fn directed(mut values: Vec<Complex64>, inverse: bool) -> Vec<Complex64> {
    if inverse {
        values.iter_mut().for_each(|value| *value = value.conj());
    }
    values
}

#[cfg(test)]
mod tests {
    use fftsmith_optimizer::Table;

    use super::*;

    #[test]
    fn quick_chirps_are_within_an_ulp_of_exact_ones() {
        for n in [1, 2, 511, 512, 4099, 65_537] {
            let errors = chirp(n).into_iter().zip(Table::Chirp(n).values()).map(|(a, b)| a - b);
            assert!(errors.map(Complex64::norm).all(|error| error <= f64::EPSILON), "{n}");
        }
    }
}
