//! The evaluator's Fourier transform, in double-double: X[k] = Σ x[j]·ω^(jk), ω = exp(−2πi/n).
//!
//! A length n = p·m with a small prime p splits as X[k + m·q] = Σ_r ω^(r·(k + m·q))·Y_r[k], where
//! Y_r is the transform of x[r], x[r + p], …. A length without one is a convolution, by Bluestein's
//! jk = (j² + k² − (k − j)²)/2.

use crate::wide::{Roots, Wide, WideComplex};

/// Beyond this a direct sum is slower than the convolution.
const LARGEST_RADIX: usize = 31;

pub(crate) struct Dft {
    /// All powers of ω.
    roots: Vec<WideComplex>,
    /// For the factor of the length that has no small prime.
    rough: Option<Box<Chirp>>,
}

impl Dft {
    pub(crate) fn new(n: usize) -> Self {
        let mut rough = n;
        while let Some(radix) = small_factor(rough) {
            rough /= radix;
        }
        let roots = Roots::new(n);
        let roots = (0..n).map(|k| roots.power(k)).collect();
        Self { roots, rough: (rough > 1).then(|| Box::new(Chirp::new(rough))) }
    }

    pub(crate) fn forward(&self, x: &[WideComplex]) -> Vec<WideComplex> {
        let mut y = vec![WideComplex::default(); self.roots.len()];
        self.split(x, 1, &mut y);
        y
    }

    /// The transform with ω conjugated, not scaled.
    pub(crate) fn backward(&self, x: &[WideComplex]) -> Vec<WideComplex> {
        let mut y = self.forward(x);
        y[1..].reverse();
        y
    }

    /// Transforms every `stride`-th point of `x` into `y`.
    fn split(&self, x: &[WideComplex], stride: usize, y: &mut [WideComplex]) {
        let Some(radix) = small_factor(y.len()) else {
            match &self.rough {
                Some(chirp) => chirp.transform(x.iter().step_by(stride), y),
                None => y[0] = x[0],
            }
            return;
        };
        let m = y.len() / radix;
        for (r, part) in y.chunks_mut(m).enumerate() {
            self.split(&x[r * stride..], stride * radix, part);
        }
        if radix == 2 {
            for k in 0..m {
                let (even, odd) = (y[k], y[k + m] * self.roots[k * stride]);
                (y[k], y[k + m]) = (even + odd, even - odd);
            }
            return;
        }
        let mut column = [WideComplex::default(); LARGEST_RADIX];
        for k in 0..m {
            (0..radix).for_each(|r| column[r] = y[k + m * r]);
            for out in (k..y.len()).step_by(m) {
                let term = |r: usize| column[r] * self.roots[r * out * stride % self.roots.len()];
                y[out] = (1..radix).fold(column[0], |sum, r| sum + term(r));
            }
        }
    }
}

fn small_factor(n: usize) -> Option<usize> {
    (2..=LARGEST_RADIX.min(n)).find(|&radix| n.is_multiple_of(radix))
}

struct Chirp {
    /// exp(−πi·j²/n).
    chirp: Vec<WideComplex>,
    /// The spectrum of the conjugate chirp, with the scale of the inverse transform.
    filter: Vec<WideComplex>,
    padded: Dft,
}

impl Chirp {
    fn new(n: usize) -> Self {
        let roots = Roots::new(2 * n);
        let square = |j: usize| ((j as u128).pow(2) % (2 * n as u128)) as usize;
        let chirp: Vec<_> = (0..n).map(|j| roots.power(square(j))).collect();
        let length = (2 * n - 1).next_power_of_two();
        let mut filter = vec![WideComplex::default(); length];
        for (j, z) in chirp.iter().enumerate() {
            filter[j] = z.conj().scale(Wide::from(1.0 / length as f64));
            filter[(length - j) % length] = filter[j];
        }
        let padded = Dft::new(length);
        Self { chirp, filter: padded.forward(&filter), padded }
    }

    fn transform<'a>(&self, x: impl Iterator<Item = &'a WideComplex>, y: &mut [WideComplex]) {
        let mut signal: Vec<_> = x.zip(&self.chirp).map(|(&x, &chirp)| x * chirp).collect();
        signal.resize(self.filter.len(), WideComplex::default());
        let mut spectrum = self.padded.forward(&signal);
        spectrum.iter_mut().zip(&self.filter).for_each(|(z, &filter)| *z = *z * filter);
        for ((y, z), &chirp) in y.iter_mut().zip(self.padded.backward(&spectrum)).zip(&self.chirp) {
            *y = z * chirp;
        }
    }
}
