//! Number theory for lengths.

use std::f64::consts::FRAC_PI_4;

use num_complex::Complex64;

/// The greatest common divisor.
pub fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// The prime factors of `n`, smallest first, each as often as it divides.
pub fn prime_factors(mut n: usize) -> Vec<usize> {
    let mut factors = Vec::new();
    let mut trial = 2;
    while trial * trial <= n {
        if n.is_multiple_of(trial) {
            factors.push(trial);
            n /= trial;
        } else {
            trial += 1 + trial % 2;
        }
    }
    factors.extend((n > 1).then_some(n));
    factors
}

/// The divisors of `n`, ascending.
pub fn divisors(n: usize) -> Vec<usize> {
    let mut all = vec![1];
    for prime in prime_factors(n) {
        all.extend(all.clone().into_iter().map(|divisor| divisor * prime));
        all.sort_unstable();
        all.dedup();
    }
    all
}

/// `base^exponent mod modulus`.
pub(crate) fn power_mod(base: u64, exponent: u64, modulus: u64) -> u64 {
    let times = |a: u64, b: u64| (u128::from(a) * u128::from(b) % u128::from(modulus)) as u64;
    (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power, bit| {
        times(times(power, power), if exponent >> bit & 1 == 1 { base } else { 1 })
    })
}

/// The least generator of the multiplicative group modulo a prime.
pub(crate) fn primitive_root(prime: u64) -> u64 {
    let factors = prime_factors(prime as usize - 1);
    let generates =
        |&g: &u64| factors.iter().all(|&q| power_mod(g, (prime - 1) / q as u64, prime) != 1);
    (2..prime).find(generates).unwrap_or(1)
}

/// `exp(-2πi·k/n)`, within a unit in the last place.
pub fn root_of_unity(k: u64, n: u64) -> Complex64 {
    /// What `FRAC_PI_4` lacks of π/4.
    const FRAC_PI_4_TAIL: f64 = 3.061_616_997_868_383e-17;
    // Whole quarter turns come off in integers, and the angle keeps its rounding error beside it.
    let (eighths, n) = (8 * i128::from(k % n), i128::from(n));
    let quarter = (eighths + n) / (2 * n);
    let (numerator, n) = ((eighths - 2 * n * quarter) as f64, n as f64);
    let fraction = numerator / n;
    let angle = fraction * FRAC_PI_4;
    let tail = fraction.mul_add(FRAC_PI_4, -angle)
        + fraction * FRAC_PI_4_TAIL
        + fraction.mul_add(-n, numerator) / n * FRAC_PI_4;
    let (sin, cos) = angle.sin_cos();
    let (sin, cos) = (sin + tail * cos, cos - tail * sin);
    match quarter % 4 {
        0 => Complex64::new(cos, -sin),
        1 => Complex64::new(-sin, -cos),
        2 => Complex64::new(-cos, sin),
        _ => Complex64::new(sin, cos),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn factors_and_generators() {
        assert_eq!(prime_factors(3_600_032), [2, 2, 2, 2, 2, 112_501]);
        assert_eq!(divisors(36), [1, 2, 3, 4, 6, 9, 12, 18, 36]);
        assert_eq!([7, 41, 1009].map(primitive_root), [3, 6, 11]);
    }

    #[test]
    fn roots_on_the_axes_and_at_sixty_degrees_are_exact() {
        assert_eq!(root_of_unity(3 << 40, 1 << 42), Complex64::new(0.0, 1.0));
        assert_eq!(root_of_unity(5, 10), Complex64::new(-1.0, 0.0));
        assert_eq!(root_of_unity(1, 6).re, 0.5);
        assert_eq!(root_of_unity(2, 3).re, -0.5);
    }
}
