//! The vector unit's floating-point arithmetic and conversions.

use std::ops::{Add, Div, Mul, Sub};

use half::{bf16, f16};

use crate::lanes::{
    Lane, Operation, binary, comparison, fused, low_bits, ordering, quaternary, ternary, unary,
};

trait Float:
    Lane
    + PartialOrd
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    /// The stored bits of the significand.
    const FRACTION: u32;
    const BIAS: i32;
    fn wide(self) -> f64;
    fn narrow(value: f64) -> Self;
    fn fma(self, b: Self, c: Self) -> Self;

    /// The biased exponent.
    fn exponent(self) -> i32 {
        (self.raw() >> Self::FRACTION) as i32 & (2 * Self::BIAS + 1)
    }

    fn is_tiny(self) -> bool {
        self.exponent() == 0
    }

    fn scale(self, power: i32) -> Self {
        Self::narrow(ldexp(self.wide(), power))
    }
}

macro_rules! floats {
    ($($ty:ty: $fraction:literal $bias:literal, $narrow:expr, $fma:expr;)*) => {$(
        impl Float for $ty {
            const FRACTION: u32 = $fraction;
            const BIAS: i32 = $bias;

            fn wide(self) -> f64 {
                self.into()
            }

            fn narrow(value: f64) -> Self {
                $narrow(value)
            }

            #[inline(always)]
            fn fma(self, b: Self, c: Self) -> Self {
                $fma(self, b, c)
            }
        }
    )*};
}

floats! {
    f16: 10 15, to_f16, |a: f16, b: f16, c: f16| to_f16(a.wide() * b.wide() + c.wide());
    f32: 23 127, |value| value as f32, f32::mul_add;
    f64: 52 1023, f64::from, f64::mul_add;
}

/// Goes through f32 with rounding to odd, so that the result is rounded only once.
fn to_f16(value: f64) -> f16 {
    let near = value as f32;
    let toward_zero = near.to_bits() - u32::from(near.wide().abs() > value.abs());
    f16::from_f32(f32::from_bits(toward_zero | u32::from(near.wide() != value)))
}

/// The fraction in [0.5, 1) and the power of two. Zero, infinity and NaN have the power 0.
fn frexp(value: f64) -> (f64, i32) {
    if value == 0.0 || !value.is_finite() {
        return (value, 0);
    }
    let (value, shift) = if value.is_tiny() { (value * power_of_two(64), 64) } else { (value, 0) };
    (f64::from_bits(value.to_bits() & !(0x7ff << 52) | 1022 << 52), value.exponent() - 1022 - shift)
}

fn power_of_two(power: i32) -> f64 {
    f64::from_bits(((power + 1023) as u64) << 52)
}

fn ldexp(value: f64, power: i32) -> f64 {
    let (fraction, own) = frexp(value);
    let total = own.saturating_add(power).clamp(-1100, 1100);
    // The first product is exact, so only the second rounds.
    fraction * power_of_two(total / 2) * power_of_two(total - total / 2)
}

/// The operation with this name, given without `v_` and the encoding's suffix.
pub fn lookup(name: &str) -> Option<Operation> {
    if let Some(types) = name.strip_prefix("cvt_") {
        return conversion(types);
    }
    match name.rsplit_once('_')? {
        ("pack_b32", "f16") => Some(binary(|a: f16, b: f16| (a.raw() | b.raw() << 16) as u32)),
        ("ldexp", "f16") => Some(binary(|a: f16, power: i16| a.scale(power.into()))),
        // Unlike a fused one, this rounds its product, and flushes denormals in every mode.
        ("mad" | "mac" | "madak" | "madmk", "f32") => {
            Some(ternary(|a: f32, b: f32, c: f32| flush(flush(flush(a) * flush(b)) + flush(c))))
        }
        (stem, "f16") => arithmetic::<f16>(stem),
        (stem, "f32") => arithmetic::<f32>(stem).or_else(|| division::<f32>(stem, 96, 64)),
        (stem, "f64") => arithmetic::<f64>(stem).or_else(|| division::<f64>(stem, 768, 128)),
        _ => None,
    }
}

fn arithmetic<F: Float>(stem: &str) -> Option<Operation> {
    let exact = |f: fn(f64) -> f64| unary(move |a: F| F::narrow(f(a.wide())));
    let approximate = |f: fn(f64) -> f64| unary(move |a: F| approximation(a, f));
    Some(match stem {
        "add" => binary(|a: F, b: F| a + b),
        "sub" => binary(|a: F, b: F| a - b),
        "subrev" => binary(|a: F, b: F| b - a),
        "mul" => binary(|a: F, b: F| a * b),
        "fma" | "fmac" | "fmaak" | "fmamk" => fused(F::fma),
        "floor" => exact(f64::floor),
        "ceil" => exact(f64::ceil),
        "trunc" => exact(f64::trunc),
        "rndne" => exact(f64::round_ties_even),
        "fract" => unary(|a: F| {
            let below_one = F::from_raw(F::narrow(1.0).raw() - 1);
            let fraction = a - F::narrow(a.wide().floor());
            if fraction > below_one { below_one } else { fraction }
        }),
        "rcp" | "rcp_iflag" => approximate(f64::recip),
        "rsq" => approximate(|a| a.sqrt().recip()),
        "sqrt" => approximate(f64::sqrt),
        "exp" => approximate(f64::exp2),
        "log" => approximate(f64::log2),
        "ldexp" => binary(F::scale),
        "frexp_mant" => exact(|a| frexp(a).0),
        "frexp_exp_i32" => unary(|a: F| frexp(a.wide()).1),
        "div_fixup" => ternary(div_fixup::<F>),
        "cmp_class" => binary(|a: F, classes: u32| classes >> class(a) & 1 == 1),
        "med3" => ternary(|a: F, b: F, c: F| {
            let any_nan = [a, b, c].iter().any(|value| value.wide().is_nan());
            if any_nan { min(min(a, b), c) } else { max(min(a, b), min(max(a, b), c)) }
        }),
        _ => match stem.strip_prefix("cmp_") {
            Some(predicate) => comparison::<F>(predicate)?,
            None => ordering::<F>(stem, min, max)?,
        },
    })
}

fn flush<F: Float>(a: F) -> F {
    if a.is_tiny() { F::narrow(0f64.copysign(a.wide())) } else { a }
}

/// The hardware's f32 approximations flush denormals, and its f64 ones are good to 2^29 units in
/// the last place. Both are imitated, so that code which omits the refinement shows it.
fn approximation<F: Float>(a: F, f: fn(f64) -> f64) -> F {
    match F::TYPE.bits {
        32 => flush(F::narrow(f(flush(a).wide()))),
        // From a rough start, Newton's iteration cannot round the reciprocal of a significand of
        // all ones correctly. Division is documented as exact, so this start is taken to be good.
        64 if !a.raw() & low_bits(F::FRACTION) == 0 => F::narrow(f(a.wide())),
        64 => F::from_raw(f(a.wide()).to_bits() & !low_bits(28)),
        _ => F::narrow(f(a.wide())),
    }
}

/// A NaN loses to a number, and -0 is less than +0.
fn extreme<F: Float>(a: F, b: F, wanted: std::cmp::Ordering) -> F {
    let (x, y) = (a.wide(), b.wide());
    if y.is_nan() || (!x.is_nan() && x.total_cmp(&y) == wanted) { a } else { b }
}

fn min<F: Float>(a: F, b: F) -> F {
    extreme(a, b, std::cmp::Ordering::Less)
}

fn max<F: Float>(a: F, b: F) -> F {
    extreme(a, b, std::cmp::Ordering::Greater)
}

/// Signalling NaN, quiet NaN, then from minus infinity (2) through the zeros to infinity (9).
fn class<F: Float>(a: F) -> u32 {
    let value = a.wide();
    let magnitude = match value {
        _ if value.is_nan() => return (a.raw() >> (F::FRACTION - 1) & 1) as u32,
        0.0 => 0,
        _ if a.is_tiny() => 1,
        _ if value.is_finite() => 2,
        _ => 3,
    };
    if value.is_sign_negative() { 5 - magnitude } else { 6 + magnitude }
}

/// The steps of IEEE division that keep Newton's iteration clear of denormals. A quotient whose
/// exponent is at least `huge`, or that is denormal, is computed `2^shift` times nearer to one.
fn division<F: Float>(stem: &str, huge: i32, shift: i32) -> Option<Operation> {
    let scale = move |value: F, denominator: F, numerator: F| {
        let only = |part: F, power| (if value == part { value.scale(power) } else { value }, true);
        let tiny_inverse = (F::narrow(1.0) / denominator).is_tiny();
        let tiny_quotient = (numerator / denominator).is_tiny();
        if numerator.wide() == 0.0 || denominator.wide() == 0.0 {
            (F::narrow(f64::NAN), false)
        } else if numerator.exponent() - denominator.exponent() >= huge {
            only(denominator, shift)
        } else if denominator.is_tiny() {
            (value.scale(shift), false)
        } else if tiny_inverse && tiny_quotient {
            only(denominator, -shift)
        } else if tiny_inverse {
            (value.scale(-shift), false)
        } else if tiny_quotient {
            only(numerator, shift)
        } else if numerator.exponent() <= F::FRACTION as i32 + 1 {
            (value.scale(shift), false)
        } else {
            (value, false)
        }
    };
    let unscale = move |a: F, b: F, c: F, scaled: bool| match a.fma(b, c) {
        sum if !scaled => sum,
        sum if c.exponent() > F::BIAS => sum.scale(shift),
        sum => {
            // The hardware rounds once. So where the sum lies midway between two denormals, the
            // part that it lost decides.
            let near = sum.scale(-shift);
            let (excess, lost) = ((sum - near.scale(shift)).wide(), a.fma(b, c - sum).wide());
            let step = F::from_raw(1).wide();
            let midway = excess.abs() == ldexp(step, shift - 1);
            let beyond = midway && lost != 0.0 && (lost > 0.0) == (excess > 0.0);
            if beyond { near + F::narrow(step.copysign(excess)) } else { near }
        }
    };
    match stem {
        "div_scale" => Some(ternary(scale)),
        "div_fmas" => Some(quaternary(unscale)),
        _ => None,
    }
}

fn div_fixup<F: Float>(quotient: F, denominator: F, numerator: F) -> F {
    let (q, d, n) = (quotient.wide(), denominator.wide(), numerator.wide());
    if d == 0.0 || n == 0.0 || !d.is_finite() || !n.is_finite() {
        return F::narrow(n / d);
    }
    let underflows = numerator.exponent() - denominator.exponent() < -F::BIAS - F::FRACTION as i32;
    let magnitude = match q {
        _ if underflows => 0.0,
        _ if q.is_finite() => q.abs(),
        _ => f64::INFINITY,
    };
    F::narrow(magnitude.copysign(n.signum() * d.signum()))
}

/// Conversions to integers truncate and saturate, and take NaN to zero, as Rust's casts do.
fn conversion(types: &str) -> Option<Operation> {
    Some(match types {
        "bf16_f32" => unary(|a: f32| bf16::from_f32(a).to_bits()),
        "f32_bf16" => unary(|a: u16| bf16::from_bits(a).to_f32()),
        "f32_i32" => unary(|a: i32| a as f32),
        "f32_u32" => unary(|a: u32| a as f32),
        "f32_f16" => unary(f16::to_f32),
        "f32_f64" => unary(f32::narrow),
        "f64_i32" => unary(|a: i32| f64::from(a)),
        "f64_u32" => unary(|a: u32| f64::from(a)),
        "f64_f32" => unary(f32::wide),
        "f16_f32" => unary(f16::from_f32),
        "f16_i16" => unary(|a: i16| f16::from_f32(a.into())),
        "f16_u16" => unary(|a: u16| f16::from_f32(a.into())),
        "i32_f32" => unary(|a: f32| a as i32),
        "u32_f32" => unary(|a: f32| a as u32),
        "i32_f64" => unary(|a: f64| a as i32),
        "u32_f64" => unary(|a: f64| a as u32),
        "i16_f16" => unary(|a: f16| a.to_f32() as i16),
        "u16_f16" => unary(|a: f16| a.to_f32() as u16),
        "i32_i16" => unary(|a: i16| i32::from(a)),
        "u32_u16" => unary(|a: u16| u32::from(a)),
        "flr_i32_f32" | "floor_i32_f32" => unary(|a: f32| a.floor() as i32),
        "rpi_i32_f32" | "nearest_i32_f32" => unary(|a: f32| (a + 0.5).floor() as i32),
        "pk_u16_u32" => binary(|a: u32, b: u32| a.min(0xffff) | b.min(0xffff) << 16),
        "pk_i16_i32" => binary(|a: i32, b: i32| {
            let [a, b] = [a, b].map(|value| value.clamp(-0x8000, 0x7fff));
            a & 0xffff | b << 16
        }),
        _ => {
            let byte: u32 = types.strip_prefix("f32_ubyte")?.parse().ok()?;
            unary(move |a: u32| (a >> (8 * byte) & 0xff) as f32)
        }
    })
}
