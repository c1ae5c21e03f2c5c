//! The table of pointwise operations. The enums, the names in plan files and `fft_kernel!`, the
//! inference of types, the builder's methods, the evaluator and the cost model all follow from it.
//!
//! A row reads:
//!
//! ```text
//! /// What it is.
//! Variant, method name -> Gives { real [flops] |x| meaning; complex [flops] |z| meaning; }
//! ```
//!
//! - `method` makes `name` a method of the builder's `Value`. `special` leaves that to `value.rs` or
//!   `builder.rs`, as for the operators.
//! - `Gives` is the type of the result: see [`Gives`].
//! - The meaning is in `f64`, and a mask is 0 or 1. The `complex` line applies if any argument is
//!   complex. An operation without one takes only real arguments.
//! - An operation that takes integers ends with a line `integer |n| meaning;`, in `i64`. The result
//!   wraps to its type.
//! - `flops` is roughly how many floating-point operations a kernel spends on one element.

use num_complex::Complex;

use crate::dtype::DType;
use crate::integer::divide_integers;
use crate::scalar::{divide, divide_reals, exp, log, power, sqrt};

/// The floating-point operations in the expansions of a real quotient and an elementary function.
const DIVISION: u32 = 8;
const ELEMENTARY: u32 = 22;

/// Hands the table to the macro `$reader`.
macro_rules! table {
    ($reader:ident) => {
        $reader! {
            unary {
                /// The negative.
                Neg, special neg -> Same {
                    real [0] |x| -x;
                    complex [0] |z| -z;
                    integer |n| n.wrapping_neg();
                }
                /// The conjugate.
                Conj, method conj -> Same { real [0] |x| x; complex [0] |z| z.conj(); }
                /// The exponential.
                Exp, method exp -> Same {
                    real [ELEMENTARY] |x| x.exp();
                    complex [2 * ELEMENTARY] |z| exp(z);
                }
                /// The real part.
                Real, method real -> Real { real [0] |x| x; complex [0] |z| z.re; }
                /// The imaginary part.
                Imag, method imag -> Real { real [0] |_x| 0.0; complex [0] |z| z.im; }
                /// The magnitude.
                Abs, method abs -> Real {
                    real [ELEMENTARY] |x| x.abs();
                    complex [ELEMENTARY] |z| z.re.hypot(z.im);
                    integer |n| n.wrapping_abs();
                }
                /// The squared magnitude.
                Abs2, method abs2 -> Real {
                    real [2] |x| x * x;
                    complex [2] |z| z.re.mul_add(z.re, z.im * z.im);
                }
                /// The phase, from −π to π.
                Arg, method arg -> Real {
                    real [ELEMENTARY] |x| 0_f64.atan2(x);
                    complex [ELEMENTARY] |z| z.im.atan2(z.re);
                }
                /// The natural logarithm.
                Log, method log -> Same {
                    real [ELEMENTARY] |x| x.ln();
                    complex [3 * ELEMENTARY] |z| log(z);
                }
                /// The logarithm to base 10 of real values.
                Log10, method log10 -> Same { real [ELEMENTARY] |x| x.log10(); }
                /// The square root.
                Sqrt, method sqrt -> Same {
                    real [ELEMENTARY] |x| x.sqrt();
                    complex [2 * ELEMENTARY] |z| sqrt(z);
                }
                /// The sine of real values.
                Sin, method sin -> Same { real [ELEMENTARY] |x| x.sin(); }
                /// The cosine of real values.
                Cos, method cos -> Same { real [ELEMENTARY] |x| x.cos(); }
                /// The logarithm to base 2 of real values.
                Log2, method log2 -> Same { real [ELEMENTARY] |x| x.log2(); }
                /// `log(1 + x)` of real values, which is accurate near 0.
                Log1p, method log1p -> Same { real [2 * ELEMENTARY] |x| x.ln_1p(); }
                /// `exp(x) - 1` of real values, which is accurate near 0.
                Expm1, method expm1 -> Same { real [ELEMENTARY] |x| x.exp_m1(); }
                /// The hyperbolic tangent of real values.
                Tanh, method tanh -> Same { real [ELEMENTARY + DIVISION] |x| x.tanh(); }
                /// The error function of real values.
                Erf, method erf -> Same { real [2 * ELEMENTARY] |x| libm::erf(x); }
                /// The greatest whole number that is not above a real value.
                Floor, method floor -> Same { real [4] |x| x.floor(); }
                /// The least whole number that is not below a real value.
                Ceil, method ceil -> Same { real [4] |x| x.ceil(); }
                /// A real value without its fraction.
                Trunc, method trunc -> Same { real [4] |x| x.trunc(); }
                /// The whole number that is nearest to a real value; of two, the even one.
                Round, method round -> Same { real [1] |x| x.round_ties_even(); }
                /// −1, 0 or 1, as a real value is negative, 0 or positive. A NaN stays.
                Sign, method sign -> Same {
                    real [4] |x| if x == 0.0 { 0.0 } else { x.signum() };
                    integer |n| n.signum();
                }
            }
            binary {
                /// The sum.
                Add, special add -> Same {
                    real [1] |a, b| a + b;
                    complex [2] |a, b| a + b;
                    integer |a, b| a.wrapping_add(b);
                }
                /// The difference.
                Sub, special sub -> Same {
                    real [1] |a, b| a - b;
                    complex [2] |a, b| a - b;
                    integer |a, b| a.wrapping_sub(b);
                }
                /// The product.
                Mul, special mul -> Same {
                    real [1] |a, b| a * b;
                    complex [4] |a, b| a * b;
                    integer |a, b| a.wrapping_mul(b);
                }
                /// The quotient.
                Div, special div -> Same {
                    real [DIVISION] |a, b| a / b;
                    complex [6 * DIVISION] |a, b| divide(a, b);
                }
                /// A complex number from its parts.
                Complex, special complex -> Complex { real [0] |re, im| Complex::new(re, im); }
                /// The smaller of two real values, or NaN if either is.
                Min, method min -> Same {
                    real [1] |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { a.min(b) };
                    integer |a, b| a.min(b);
                }
                /// The larger of two real values, or NaN if either is.
                Max, method max -> Same {
                    real [1] |a, b| if a.is_nan() || b.is_nan() { f64::NAN } else { a.max(b) };
                    integer |a, b| a.max(b);
                }
                /// A mask of where the first real value is less than the second.
                Lt, method lt -> Mask {
                    real [1] |a, b| f64::from(a < b);
                    integer |a, b| (a < b).into();
                }
                /// The power. That of an integer needs a literal exponent.
                Pow, method pow -> Same {
                    real [4 * ELEMENTARY] |a, b| a.powf(b);
                    complex [6 * ELEMENTARY] |a, b| power(a, b);
                }
                /// The quotient, rounded down. That of an integer and 0 is 0.
                FloorDiv, method floor_divide -> Same {
                    real [2 * ELEMENTARY] |a, b| divide_reals(a, b).0;
                    integer |a, b| divide_integers(a, b).0;
                }
                /// What `floor_divide` leaves, which has the sign of the divisor: the operator `%`.
                Mod, method remainder -> Same {
                    real [ELEMENTARY] |a, b| divide_reals(a, b).1;
                    integer |a, b| divide_integers(a, b).1;
                }
                /// A mask of where the first real value is at most the second.
                Le, method le -> Mask {
                    real [1] |a, b| f64::from(a <= b);
                    integer |a, b| (a <= b).into();
                }
                /// A mask of where two values are equal.
                Eq, method eq -> Mask {
                    real [1] |a, b| f64::from(a == b);
                    complex [2] |a, b| f64::from(a == b);
                    integer |a, b| (a == b).into();
                }
            }
        }
    };
}

pub(crate) use table;

/// The type of a result. It has the precision of the arguments, unless it is a mask.
#[derive(Clone, Copy)]
enum Gives {
    /// Complex if any argument is.
    Same,
    Real,
    Complex,
    Mask,
}

impl Gives {
    fn of(self, widest: DType) -> DType {
        let precision = widest.precision().unwrap_or(widest);
        match self {
            Self::Same => widest,
            Self::Real => precision,
            Self::Complex => precision.complex_if(true),
            Self::Mask => DType::Bool,
        }
    }
}

/// Declares the enum of one half of the table.
macro_rules! operations {
    ($(#[$about:meta])* $enum:ident, $arity:literal, $(
        $(#[$doc:meta])* $variant:ident, $how:ident $name:ident -> $gives:ident {
            real [$real_flops:expr] |$($x:ident),+| $real:expr;
            $(complex [$complex_flops:expr] |$($z:ident),+| $complex:expr;)?
            $(integer |$($n:ident),+| $integer:expr;)?
        }
    )*) => {
        $(#[$about])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $enum {
            $($(#[$doc])* $variant,)*
        }

        impl $enum {
            /// The type of the result. `widest` is that of a complex argument if there is one, and
            /// otherwise that of the real ones.
            pub fn result(self, widest: DType) -> DType {
                match self {
                    $(Self::$variant => Gives::$gives.of(widest),)*
                }
            }

            /// Roughly how many floating-point operations it takes for one element. An operation
            /// that takes only real arguments ignores `complex`.
            pub fn flops(self, complex: bool) -> f64 {
                let counts = self.flop_counts();
                counts[if complex { counts.len() - 1 } else { 0 }].into()
            }

            pub(crate) fn takes_complex(self) -> bool {
                self.flop_counts().len() > 1
            }

            /// The count for real arguments, and then the one for complex ones if it takes them.
            fn flop_counts(self) -> &'static [u32] {
                match self {
                    $(Self::$variant => &[$real_flops $(, $complex_flops)?],)*
                }
            }

            /// Its value for integers, if it takes them.
            pub(crate) fn on_integers(self, args: [i64; $arity]) -> Option<i64> {
                match self {
                    $($(Self::$variant => {
                        let [$($n),+] = args;
                        Some($integer)
                    })?)*
                    _ => None,
                }
            }

            /// Its value. `complex` says whether any argument is of a complex type.
            pub(crate) fn apply(self, args: [Complex<f64>; $arity], complex: bool) -> Complex<f64> {
                match self {$(
                    $(Self::$variant if complex => {
                        let [$($z),+] = args;
                        Complex::from($complex)
                    })?
                    Self::$variant => {
                        let [$($x),+] = args.map(|arg| arg.re);
                        Complex::from($real)
                    }
                )*}
            }
        }
    };
}

macro_rules! enums {
    (unary { $($unary:tt)* } binary { $($binary:tt)* }) => {
        operations! {
            /// Functions of one element.
            Unary, 1, $($unary)*
        }
        operations! {
            /// Functions of two elements.
            Binary, 2, $($binary)*
        }
    };
}

table!(enums);
