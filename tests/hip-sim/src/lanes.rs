//! Turns a function of one lane's values into a loop over a whole wave.

use half::f16;

/// One 32-bit word for each lane. A wave of 32 lanes uses the first half.
pub type Row = [u32; 64];
/// The low and the high words of a value.
pub type Rows = [Row; 2];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Unsigned,
    Signed,
    Float,
    /// One bit for each lane, kept in scalar registers.
    Mask,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Type {
    pub kind: Kind,
    pub bits: u32,
}

/// The operands of one operation, copied out of the registers with their modifiers applied.
#[repr(align(64))]
pub struct Frame {
    pub sources: [Rows; 4],
    pub result: Rows,
    /// A second result, of one bit.
    pub carry: Row,
    pub lanes: usize,
}

/// Which parts of the sources a result depends on, for following undefined values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    All,
    /// The low word depends on low words only.
    Upward,
    /// Each word depends on that word of the source.
    Copy,
    /// The third source chooses between the first two.
    Select,
}

/// The arithmetic of a vector instruction.
pub struct Operation {
    pub run: Box<dyn Fn(&mut Frame) + Send + Sync>,
    pub sources: Vec<Type>,
    pub result: Type,
    pub has_carry: bool,
    pub flow: Flow,
}

/// A type that a lane can hold.
pub trait Lane: Copy + Send + Sync + 'static {
    const TYPE: Type;
    fn from_raw(raw: u64) -> Self;
    fn raw(self) -> u64;
}

macro_rules! lanes {
    ($($ty:ty: $kind:ident $bits:literal, $from:expr, $to:expr;)*) => {$(
        impl Lane for $ty {
            const TYPE: Type = Type { kind: Kind::$kind, bits: $bits };

            #[inline(always)]
            fn from_raw(raw: u64) -> Self {
                $from(raw as _)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                $to(self) as u64
            }
        }
    )*};
}

lanes! {
    bool: Mask 1, |raw: u32| raw != 0, u32::from;
    u16: Unsigned 16, u16::to_le, u32::from;
    i16: Signed 16, u16::cast_signed, i16::cast_unsigned;
    u32: Unsigned 32, u32::to_le, u64::from;
    i32: Signed 32, u32::cast_signed, i32::cast_unsigned;
    u64: Unsigned 64, u64::to_le, u64::to_le;
    i64: Signed 64, u64::cast_signed, i64::cast_unsigned;
    f16: Float 16, f16::from_bits, f16::to_bits;
    f32: Float 32, f32::from_bits, f32::to_bits;
    f64: Float 64, f64::from_bits, f64::to_bits;
}

/// What an operation returns: a value, or a value and a carry.
pub trait Outcome: 'static {
    type Value: Lane;
    const HAS_CARRY: bool;
    fn split(self) -> (Self::Value, bool);
}

impl<T: Lane> Outcome for T {
    type Value = T;
    const HAS_CARRY: bool = false;

    #[inline(always)]
    fn split(self) -> (T, bool) {
        (self, false)
    }
}

impl<T: Lane> Outcome for (T, bool) {
    type Value = T;
    const HAS_CARRY: bool = true;

    #[inline(always)]
    fn split(self) -> (T, bool) {
        self
    }
}

impl Frame {
    pub fn new(lanes: usize) -> Self {
        Frame { sources: [[[0; 64]; 2]; 4], result: [[0; 64]; 2], carry: [0; 64], lanes }
    }

    /// Computes every lane, active or not, which lets the loop be vectorized.
    #[inline(always)]
    fn map<R: Outcome>(&mut self, f: impl Fn(&[Rows; 4], usize) -> R) {
        for lane in 0..if self.lanes == 32 { 32 } else { 64 } {
            let (value, carry) = f(&self.sources, lane).split();
            self.result[0][lane] = value.raw() as u32;
            if R::Value::TYPE.bits == 64 {
                self.result[1][lane] = (value.raw() >> 32) as u32;
            }
            if R::HAS_CARRY {
                self.carry[lane] = carry.into();
            }
        }
    }
}

#[inline(always)]
fn get<T: Lane>(rows: &Rows, lane: usize) -> T {
    T::from_raw(u64::from(rows[0][lane]) | u64::from(rows[1][lane]) << 32)
}

macro_rules! arities {
    ($($name:ident($($index:literal $ty:ident),*);)*) => {$(
        pub fn $name<$($ty: Lane,)* R: Outcome>(
            f: impl Fn($($ty),*) -> R + Send + Sync + 'static,
        ) -> Operation {
            Operation {
                run: Box::new(move |frame| frame.map(|s, lane| f($(get(&s[$index], lane)),*))),
                sources: vec![$($ty::TYPE),*],
                result: R::Value::TYPE,
                has_carry: R::HAS_CARRY,
                flow: Flow::All,
            }
        }
    )*};
}

arities! {
    unary(0 A);
    binary(0 A, 1 B);
    ternary(0 A, 1 B, 2 C);
    quaternary(0 A, 1 B, 2 C, 3 D);
}

/// Like [`ternary`], but compiled for the host's FMA instructions where it has them. Without
/// them, each lane would call the C library.
pub fn fused<F: Lane>(f: impl Fn(F, F, F) -> F + Copy + Send + Sync + 'static) -> Operation {
    let portable = ternary(f);
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn run<F: Lane>(frame: &mut Frame, f: impl Fn(F, F, F) -> F) {
            frame.map(|s, lane| f(get(&s[0], lane), get(&s[1], lane), get(&s[2], lane)));
        }
        // SAFETY: the host has both features.
        return Operation { run: Box::new(move |frame| unsafe { run(frame, f) }), ..portable };
    }
    portable
}

impl Operation {
    pub fn with(self, flow: Flow) -> Self {
        Operation { flow, ..self }
    }
}

/// The outcomes for which a comparison holds: less, equal, greater and unordered, from bit 0.
pub fn predicate(name: &str) -> Option<u32> {
    const NAMES: [&str; 16] = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq",
        "nlt", "tru",
    ];
    let name = match name {
        "ne" => "lg",
        "t" => "tru",
        _ => name,
    };
    NAMES.iter().position(|&candidate| candidate == name).map(|bits| bits as u32)
}

pub fn comparison<T: Lane + PartialOrd>(name: &str) -> Option<Operation> {
    let bits = predicate(name)?;
    Some(binary(move |a: T, b: T| {
        let order = u32::from(a < b) | u32::from(a == b) << 1 | u32::from(a > b) << 2;
        bits & if order == 0 { 8 } else { order } != 0
    }))
}

/// The family of minima, maxima and medians, given the first two.
pub fn ordering<T: Lane>(name: &str, min: fn(T, T) -> T, max: fn(T, T) -> T) -> Option<Operation> {
    let (first, second) = match name {
        "min" | "max" => return Some(binary(if name == "min" { min } else { max })),
        "med3" => return Some(ternary(move |a, b, c| max(min(a, b), min(max(a, b), c)))),
        "min3" => (min, min),
        "max3" => (max, max),
        "minmax" => (min, max),
        "maxmin" => (max, min),
        _ => return None,
    };
    Some(ternary(move |a, b, c| second(first(a, b), c)))
}

/// The lanes whose bits are set, from the lowest.
pub fn active(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A mask of the lowest `bits` bits, for 0 to 64.
pub fn low_bits(bits: u32) -> u64 {
    1u64.unbounded_shl(bits).wrapping_sub(1)
}

/// Extends the lowest `bits` bits by their sign, for 1 to 64.
pub fn sign_extend(value: u64, bits: u32) -> u64 {
    ((value << (64 - bits)) as i64 >> (64 - bits)) as u64
}
