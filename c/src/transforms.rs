//! Plain transforms, without a graph. As in FFTW, none is scaled unless it is given a factor.

use std::ffi::c_int;

use fftsmith::__private::{Addressed, sharing_plan, with_stack};
use fftsmith::{
    Builder, DType, Graph, Layouts, Length, Norm, SliceOptions, TransformOptions, Value,
};

use crate::arguments::{List, Out, count, extent};
use crate::devices::Device;
use crate::handles::Handle;
use crate::layouts::strided;
use crate::plans::Plan;
use crate::status::{Outcome, Status, bad_input, guard};

/// A kind: complex to complex, with the negative exponent.
pub const FFTSMITH_FORWARD: c_int = 0;
/// A kind: complex to complex, with the positive exponent.
pub const FFTSMITH_BACKWARD: c_int = 1;
/// A kind: real to complex. The last axis of n points has n / 2 + 1 results.
pub const FFTSMITH_REAL_FORWARD: c_int = 2;
/// A kind: from such a half spectrum to real values.
pub const FFTSMITH_REAL_BACKWARD: c_int = 3;
/// A kind: the cosine transform of type 1, FFTW's REDFT00. Add 1, 2 or 3 for the types 2 to 4.
pub const FFTSMITH_DCT: c_int = 4;
/// A kind: the sine transform of type 1, FFTW's RODFT00. Add 1, 2 or 3 for the types 2 to 4.
pub const FFTSMITH_DST: c_int = 8;

/// A precision: float.
pub const FFTSMITH_SINGLE: c_int = 0;
/// A precision: double.
pub const FFTSMITH_DOUBLE: c_int = 1;
/// A precision: IEEE half, computed in single.
pub const FFTSMITH_HALF: c_int = 2;
/// A precision: bfloat16, computed in single.
pub const FFTSMITH_BFLOAT16: c_int = 3;

/// A flag: the output has the input's address. Without strides, real rows are then padded to
/// 2 * (n / 2 + 1) values.
pub const FFTSMITH_IN_PLACE: c_int = 1;
/// A flag: the complex input is two arrays, of its real and of its imaginary parts.
pub const FFTSMITH_PLANAR_INPUT: c_int = 2;
/// A flag: so is the complex output.
pub const FFTSMITH_PLANAR_OUTPUT: c_int = 4;
/// A flag for programs that plan thousands of lengths. A 1D transform of at most 2^20 points in all,
/// whose length is over 64 and has a prime factor over 5, then runs on kernels that many lengths
/// share. It plans in about a millisecond, and does several times the arithmetic.
pub const FFTSMITH_SHARE_KERNELS: c_int = 8;

/// How the input or the output is stored.
#[derive(Clone, Copy, PartialEq)]
enum Storage {
    Real,
    Interleaved,
    Planar,
    /// Complex numbers of 16-bit parts, as a last axis of two.
    Pairs,
}

struct Transform {
    kind: c_int,
    /// The type of a real number in memory.
    stored: DType,
    lengths: Vec<usize>,
    batch: usize,
    scale: f64,
    in_place: bool,
    /// Of the input and the output.
    sides: [Storage; 2],
}

impl Storage {
    fn of(is_complex: bool, is_planar: bool, stored: DType) -> Outcome<Self> {
        Ok(match (is_complex, is_planar) {
            (false, true) => return Err(bad_input("a real array cannot be planar")),
            (false, false) => Self::Real,
            (true, true) => Self::Planar,
            (true, false) if stored.size() == 2 => Self::Pairs,
            (true, false) => Self::Interleaved,
        })
    }

    /// The names of its arrays, as the input and as the output.
    fn names(self, side: usize) -> &'static [&'static str] {
        match self {
            Self::Planar => &[["x_re", "x_im"], ["y_re", "y_im"]][side],
            _ => &[["x"], ["y"]][side],
        }
    }
}

impl Transform {
    /// The side that is half a spectrum.
    fn halved(&self) -> Option<usize> {
        [FFTSMITH_REAL_BACKWARD, FFTSMITH_REAL_FORWARD].iter().position(|&it| it == self.kind)
    }

    fn shape(&self, side: usize) -> Vec<usize> {
        let mut shape = [&[self.batch], &self.lengths[..]].concat();
        if self.halved() == Some(side) {
            shape[self.lengths.len()] = shape[self.lengths.len()] / 2 + 1;
        }
        shape
    }

    fn load<'b>(&self, builder: &'b Builder) -> Value<'b> {
        let is_double = self.stored == DType::Float64;
        let mut shape = Vec::from_iter(self.shape(0).into_iter().map(Length::from));
        if self.batch != 1 {
            shape[0] = "batch".into();
        }
        let widened =
            |x: Value<'b>| if self.stored.size() == 2 { x.cast(DType::Float32) } else { x };
        let input = |name| widened(builder.input(name, self.stored, shape.clone()));
        match self.sides[0] {
            Storage::Real => input("x"),
            Storage::Planar => builder.complex(input("x_re"), input("x_im")),
            Storage::Interleaved if is_double => builder.input("x", DType::Complex128, shape),
            Storage::Interleaved => builder.input("x", DType::Complex64, shape),
            Storage::Pairs => {
                let pairs =
                    widened(builder.input("x", self.stored, [&shape[..], &[2.into()]].concat()));
                let part = |at: usize| {
                    pairs.slice(SliceOptions::new().start(at).stop(at + 1)).reshape(shape.clone())
                };
                builder.complex(part(0), part(1))
            }
        }
    }

    fn graph(&self) -> Outcome<Graph> {
        let builder = Builder::new("transform");
        let (x, rank) = (self.load(&builder), self.lengths.len());
        let with = TransformOptions::new().axes(1..=rank as i64);
        let y = match self.kind {
            FFTSMITH_FORWARD => x.fft_with(with),
            FFTSMITH_BACKWARD => x.ifft_with(with.norm(Norm::Forward)),
            FFTSMITH_REAL_FORWARD => x.rfft_with(with),
            FFTSMITH_REAL_BACKWARD => {
                x.irfft_with(with.norm(Norm::Forward).n(self.lengths[rank - 1]))
            }
            ..FFTSMITH_DST => x.dct_with(with.dct_type((self.kind - FFTSMITH_DCT + 1) as u8)),
            _ => x.dst_with(with.dct_type((self.kind - FFTSMITH_DST + 1) as u8)),
        };
        let y = if self.scale == 1.0 { y } else { y * self.scale };
        let parts = match self.sides[1] {
            Storage::Real | Storage::Interleaved => vec![y],
            Storage::Planar => vec![y.real(), y.imag()],
            Storage::Pairs => vec![builder.stack([y.real(), y.imag()], -1)],
        };
        let narrowed = parts
            .into_iter()
            .map(|it| if self.stored.size() == 2 { it.cast(self.stored) } else { it });
        let graph = builder.build(self.sides[1].names(1).iter().copied().zip(narrowed))?;
        Ok(match self.in_place && self.sides.contains(&Storage::Planar) {
            true => graph.with_update("x_re", "y_re")?.with_update("x_im", "y_im")?,
            false => graph,
        })
    }

    fn dense_strides(&self, side: usize) -> Vec<i64> {
        let mut shape = self.shape(side);
        if self.in_place && self.halved() == Some(1 - side) {
            shape[self.lengths.len()] = 2 * (shape[self.lengths.len()] / 2 + 1);
        }
        let after = |axis: usize| {
            shape[axis + 1..].iter().fold(1, |it: i64, &n| it.saturating_mul(n as i64))
        };
        (0..shape.len()).map(after).collect()
    }

    fn layouts(&self, given: [Option<&[i64]>; 2]) -> Outcome<Layouts> {
        let [input, output] = [0, 1].map(|side| {
            let mut shape = self.shape(side);
            let mut strides = given[side].map_or_else(|| self.dense_strides(side), Vec::from);
            if self.sides[side] == Storage::Pairs {
                strides.iter_mut().for_each(|it| *it = it.saturating_mul(2));
                shape.push(2);
                strides.push(1);
            }
            strided(&shape, &strides)
        });
        let (input, output) = (input?, output?);
        let inputs = self.sides[0].names(0).iter();
        let layouts = inputs.fold(Layouts::new(), |it, name| it.input(name, input.clone()));
        if self.in_place && self.sides.contains(&Storage::Planar) {
            let are_alike = self.sides[0] == self.sides[1] && input == output;
            let fault = "in place, planar arrays must be both the input and the output, with the same strides";
            return if are_alike { Ok(layouts) } else { Err(bad_input(fault)) };
        }
        let layouts =
            self.sides[1].names(1).iter().fold(layouts, |it, name| it.output(name, output.clone()));
        Ok(if self.in_place { layouts.in_place() } else { layouts })
    }
}

/// Plans `batch` transforms of `rank` axes, 1 to 6, whose results are multiplied by `scale`.
///
/// The lengths go from the slowest axis to the fastest. Each array of strides has rank + 1 entries,
/// in elements, the first of which leads from one transform to the next. Null means dense. With a batch
/// of 0, a call does nothing.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_transform(
    device: Handle<Device>,
    kind: c_int,
    precision: c_int,
    rank: c_int,
    lengths: List<i64>,
    batch: i64,
    input_strides: List<i64>,
    output_strides: List<i64>,
    scale: f64,
    flags: c_int,
    plan: Out<Handle<Plan>>,
) -> Status {
    guard(|| {
        plan.create(|| {
            let (device, rank) = (device.get()?.opened(), count("rank", rank, 6)?);
            // SAFETY: the header gives the arrays these lengths.
            let (lengths, strides) = unsafe {
                (
                    lengths.get("lengths", rank)?,
                    [input_strides.optional(rank + 1), output_strides.optional(rank + 1)],
                )
            };
            if rank == 0 || !scale.is_finite() {
                return Err(bad_input(format!(
                    "`rank` must be from 1 to 6 and `scale` finite, not {rank} and {scale}"
                )));
            }
            if lengths.iter().any(|&it| it < 1) {
                return Err(bad_input(format!(
                    "a transform needs lengths of at least 1, not {lengths:?}"
                )));
            }
            count("kind", kind, FFTSMITH_DST as usize + 3)?;
            count("flags", flags, 2 * FFTSMITH_SHARE_KERNELS as usize - 1)?;
            let stored = match precision {
                FFTSMITH_SINGLE => DType::Float32,
                FFTSMITH_DOUBLE => DType::Float64,
                FFTSMITH_HALF => DType::Float16,
                FFTSMITH_BFLOAT16 => DType::Bfloat16,
                _ => return Err(bad_input(format!("{precision} is no precision"))),
            };
            let side = |real, planar| {
                Storage::of(kind < FFTSMITH_DCT && kind != real, flags & planar != 0, stored)
            };
            let transform = Transform {
                kind,
                stored,
                lengths: lengths.iter().map(|&it| it as usize).collect(),
                batch: extent("batch", batch)?,
                scale,
                in_place: flags & FFTSMITH_IN_PLACE != 0,
                sides: [
                    side(FFTSMITH_REAL_FORWARD, FFTSMITH_PLANAR_INPUT)?,
                    side(FFTSMITH_REAL_BACKWARD, FFTSMITH_PLANAR_OUTPUT)?,
                ],
            };
            let (layouts, graph) = (transform.layouts(strides)?, transform.graph()?);
            let plan = match flags & FFTSMITH_SHARE_KERNELS {
                0 => fftsmith::Plan::new(&device, &graph)?,
                _ => sharing_plan(&device, &graph),
            };
            let call = with_stack(|| Addressed::new(plan, &[], &layouts))?;
            Ok(Plan { device, call })
        })
    })
}
