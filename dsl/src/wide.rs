//! Double-double numbers: unevaluated sums of two `f64`, good to about 31 digits.
//!
//! Sums and products rest on the error-free transformations of Knuth and Dekker. An infinity
//! becomes a NaN.

use std::ops::{Add, Div, Mul, Neg, Sub};

use num_complex::Complex;

/// A number of about 100 bits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Wide {
    /// The number to about the last place of an `f64`.
    pub high: f64,
    /// The rest.
    pub low: f64,
}

impl From<f64> for Wide {
    fn from(high: f64) -> Self {
        Self { high, low: 0.0 }
    }
}

impl Wide {
    const HALF_PI: Self = Self { high: std::f64::consts::FRAC_PI_2, low: 6.123233995736766e-17 };

    /// The exact sum.
    pub fn sum(a: f64, b: f64) -> Self {
        let high = a + b;
        let part = high - a;
        Self { high, low: (a - (high - part)) + (b - part) }
    }

    pub(crate) fn round(self) -> f64 {
        self.high + self.low
    }

    pub(crate) fn over(self, divisor: f64) -> Self {
        self / divisor.into()
    }

    pub(crate) fn sqrt(self) -> Self {
        let root = Self::from(self.high.sqrt());
        Self::sum(root.high, (self - root * root).round() / (2.0 * root.high))
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let sum = Self::sum(self.high, other.high);
        Self::sum(sum.high, sum.low + (self.low + other.low))
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Sub for Wide {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    /// The parts of the product may overlap by a few bits, which the next sum puts right.
    fn mul(self, other: Self) -> Self {
        let high = self.high * other.high;
        let error = self.high.mul_add(other.high, -high);
        Self { high, low: error + (self.high * other.low + self.low * other.high) }
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let first = self.high / other.high;
        Self::sum(first, (self - Self::from(first) * other).round() / other.high)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WideComplex {
    pub(crate) re: Wide,
    pub(crate) im: Wide,
}

impl From<Complex<f64>> for WideComplex {
    fn from(z: Complex<f64>) -> Self {
        Self { re: z.re.into(), im: z.im.into() }
    }
}

impl From<Wide> for WideComplex {
    fn from(re: Wide) -> Self {
        Self { re, im: Wide::default() }
    }
}

impl WideComplex {
    /// exp(−2πi·k/n). The angle is reduced to an eighth of a turn in integers, and so exactly.
    pub(crate) fn root(k: usize, n: usize) -> Self {
        let (k, n) = ((k % n) as i64, n as i64);
        let quarters = (8 * k + n) / (2 * n);
        let angle = (Wide::HALF_PI * ((4 * k - quarters * n) as f64).into()).over(n as f64);
        let series = |first: u32| {
            (0..14).rev().fold(Wide::from(1.0), |tail, term| {
                let order = first + 2 * term;
                Wide::from(1.0) - (tail * angle * angle).over((order * (order + 1)).into())
            })
        };
        let small = Self { re: series(1), im: -(series(2) * angle) };
        (0..quarters).fold(small, |z, _| Self { re: z.im, im: -z.re })
    }

    pub(crate) fn round(self) -> Complex<f64> {
        Complex::new(self.re.round(), self.im.round())
    }

    pub(crate) fn conj(self) -> Self {
        Self { re: self.re, im: -self.im }
    }

    pub(crate) fn scale(self, factor: Wide) -> Self {
        Self { re: self.re * factor, im: self.im * factor }
    }
}

impl Add for WideComplex {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for WideComplex {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for WideComplex {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let re = self.re * other.re - self.im * other.im;
        Self { re, im: self.re * other.im + self.im * other.re }
    }
}

/// The powers of exp(−2πi/n), as products from two tables of √n entries.
pub(crate) struct Roots {
    n: usize,
    fine: Vec<WideComplex>,
    coarse: Vec<WideComplex>,
}

impl Roots {
    pub(crate) fn new(n: usize) -> Self {
        let step = n.isqrt();
        let root = |k| WideComplex::root(k, n);
        Self {
            n,
            fine: (0..step).map(root).collect(),
            coarse: (0..n).step_by(step).map(root).collect(),
        }
    }

    pub(crate) fn power(&self, k: usize) -> WideComplex {
        let (k, step) = (k % self.n, self.fine.len());
        self.coarse[k / step] * self.fine[k % step]
    }
}
