//! An operation of the canonical form as a call again, for arguments and a result of other shapes.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Op, Reduction, TransformKind};
use fftsmith_dsl::tracing::{Named, Operation, Setting, Settings};

use crate::terms::{integer, integers, length, lengths};
use crate::values::number;

fn named(word: &str) -> Operation {
    Operation::from_word(word).expect("the operation exists")
}

/// Python's slice for `count` indices.
fn slice(axis: usize, start: i64, step: i64, count: usize) -> Settings {
    let (start, step) = if count == 0 { (0, 1) } else { (start, step) };
    let stop = start + step * count as i64;
    let mut settings = vec![
        ("axis", integer(axis)),
        ("start", length(start as usize)),
        ("step", Setting::Integer(step)),
    ];
    settings.extend((stop >= 0).then(|| ("stop", length(stop as usize))));
    settings
}

fn transform(kind: TransformKind, axes: &[usize], shape: &[usize]) -> (Operation, Settings) {
    use TransformKind::{Dct, Dst, Idct, Idst, Irfft};
    let typed = |kind, number: u8| (kind, Some(("type", integer(number.into()))));
    let (kind, option) = match kind {
        Irfft => (kind, Some(("n", length(shape[axes[axes.len() - 1]])))),
        Dct(number) => typed(Dct(2), number),
        Idct(number) => typed(Idct(2), number),
        Dst(number) => typed(Dst(2), number),
        Idst(number) => typed(Idst(2), number),
        _ => (kind, None),
    };
    (Operation::Transform(kind), [("axes", integers(axes))].into_iter().chain(option).collect())
}

pub(crate) fn reduction(kind: Reduction, axes: &[usize], keepdims: bool) -> (Operation, Settings) {
    let axes = match kind {
        Reduction::ArgMax | Reduction::ArgMin => ("axis", integer(axes[0])),
        _ => ("axes", integers(axes)),
    };
    (Operation::Reduce(kind), vec![axes, ("keepdims", Setting::Flag(keepdims))])
}

/// The call for anything but an input, a literal and a shift, given the shapes of its arguments.
pub(crate) fn restate(
    op: &Op,
    args: &[Vec<usize>],
    dtype: DType,
    shape: &[usize],
) -> (Operation, Settings) {
    let typed = ("dtype", Setting::DType(dtype));
    let size = |size| length(number(size) as usize);
    match *op {
        Op::Input(_) | Op::Literal(_) | Op::FftShift { .. } => unreachable!("{op:?} is no call"),
        Op::Transform { kind, ref axes, norm } => {
            let (operation, mut settings) = transform(kind, axes, shape);
            settings.push(("norm", Setting::Word(norm.word())));
            (operation, settings)
        }
        Op::Unary(op) => (Operation::Unary(op), Vec::new()),
        Op::Binary(op) => (Operation::Binary(op), Vec::new()),
        Op::Select => (Operation::Select, Vec::new()),
        Op::Cast => (Operation::Cast, vec![typed]),
        Op::Extent(ref n) => {
            (Operation::Extent, vec![("n", Setting::Length(number(n).into())), typed])
        }
        Op::Arange => (Operation::Arange, vec![("n", length(shape[0])), typed]),
        Op::FftFreq { d } => {
            (Operation::FftFreq, vec![("n", length(shape[0])), ("d", Setting::Real(d)), typed])
        }
        Op::RfftFreq { ref n, d } => {
            (Operation::RfftFreq, vec![("n", size(n)), ("d", Setting::Real(d)), typed])
        }
        Op::Window { kind, periodic } => {
            let (kind, periodic) = (Setting::Word(kind.word()), Setting::Flag(periodic));
            (
                Operation::Window,
                vec![("kind", kind), ("n", length(shape[0])), ("periodic", periodic), typed],
            )
        }
        Op::Const(ref values) => {
            (Operation::Const, vec![("values", Setting::Values(values.clone())), typed])
        }
        Op::Pad { axis, ref before, mode } => {
            let after = length(shape[axis] - args[0][axis] - number(before) as usize);
            (
                Operation::Pad,
                vec![
                    ("axis", integer(axis)),
                    ("before", size(before)),
                    ("after", after),
                    ("mode", Setting::Word(mode.word())),
                ],
            )
        }
        Op::Slice { axis, ref start, step } => {
            (Operation::Slice, slice(axis, number(start), step, shape[axis]))
        }
        Op::SetSlice { axis, ref start, step } => {
            (Operation::SetSlice, slice(axis, number(start), step, args[1][axis]))
        }
        Op::Roll { axis, ref shift } => (
            Operation::Roll,
            vec![("axis", integer(axis)), ("shift", Setting::Length(number(shift).into()))],
        ),
        Op::Transpose(ref order) => (Operation::Transpose, vec![("axes", integers(order))]),
        Op::Reshape => (Operation::Reshape, vec![("shape", lengths(shape))]),
        Op::Broadcast => (Operation::BroadcastTo, vec![("shape", lengths(shape))]),
        Op::Frames { axis, ref hop } => (
            Operation::Frames,
            vec![("axis", integer(axis)), ("length", length(shape[axis + 1])), ("hop", size(hop))],
        ),
        Op::OverlapAdd { axis, ref hop } => (
            Operation::OverlapAdd,
            vec![("axis", integer(axis)), ("n", length(shape[axis])), ("hop", size(hop))],
        ),
        Op::Reduce { kind, ref axes, keepdims } => reduction(kind, axes, keepdims),
        Op::Concatenate(axis) => (Operation::Concatenate, vec![("axis", integer(axis))]),
        Op::Cumsum(axis) => (Operation::Cumsum, vec![("axis", integer(axis))]),
        Op::Take(axis) => (named("take_along_axis"), vec![("axis", integer(axis))]),
        Op::Scatter { axis, adds } => (
            named(if adds { "add_along_axis" } else { "put_along_axis" }),
            vec![("axis", integer(axis))],
        ),
        Op::Dot => {
            let kept = &"abcdefgh"[..shape.len()];
            (
                Operation::Einsum,
                vec![("subscripts", Setting::Text(format!("{kept}z,{kept}z->{kept}")))],
            )
        }
    }
}
