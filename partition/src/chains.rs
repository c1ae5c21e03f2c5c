//! Runs of operations along single axes. Those along different axes mostly commute, so the search
//! can crop before an exchange and pad after it, and transform each axis while it is whole.

use std::ops::Range;

use fftsmith_dsl::model::{Op, TransformKind};
use fftsmith_dsl::{DType, PadMode};

use crate::values::{Value, Values, Work, number, transformed};

/// The search goes through the subsets of a chain's steps.
const MOST_STEPS: usize = 12;

/// A stretch of an axis of a result.
#[derive(Clone)]
pub(crate) enum Run {
    Zeros(usize),
    Copy(Range<usize>),
}

#[derive(Clone)]
pub(crate) struct Step {
    pub(crate) name: String,
    pub(crate) axis: usize,
    /// The extent of its result along the axis.
    pub(crate) extent: usize,
    /// The operation, unless only the runs describe it.
    pub(crate) op: Option<Op>,
    /// Its result, if it only copies stretches. It can then work on an axis that is split.
    pub(crate) runs: Option<Vec<Run>>,
    /// A bit for each step that must come before it.
    pub(crate) prerequisites: u32,
}

impl Step {
    pub(crate) fn transform(&self) -> Option<TransformKind> {
        if let Some(Op::Transform { kind, .. }) = self.op { Some(kind) } else { None }
    }

    fn commutes_with(&self, other: &Self) -> bool {
        use TransformKind::{Fft, Ifft, Irfft, Rfft};
        self.axis != other.axis
            && match self.transform().zip(other.transform()) {
                None | Some((Fft | Ifft, Fft | Ifft)) => true,
                Some((a, b)) => [a, b].iter().all(|it| !matches!(it, Fft | Ifft | Rfft | Irfft)),
            }
    }
}

/// The shape and the type of a chain's argument after the steps that have a bit in `done`.
pub(crate) fn after(steps: &[Step], done: u32, argument: &Value) -> (Vec<usize>, DType) {
    let (mut shape, mut dtype) = (argument.shape.clone(), argument.dtype);
    for (_, step) in steps.iter().enumerate().filter(|it| done >> it.0 & 1 == 1) {
        shape[step.axis] = step.extent;
        dtype = step.transform().map_or(dtype, |kind| transformed(kind, dtype));
    }
    (shape, dtype)
}

fn is_zero(values: &[Value], value: usize) -> bool {
    match &values[value].work {
        Work::Plain(Op::Literal(z)) => z.re.to_bits() == 0 && z.im.to_bits() == 0,
        Work::Plain(Op::Const(list)) => {
            list.iter().all(|z| z.re.to_bits() == 0 && z.im.to_bits() == 0)
        }
        Work::Plain(Op::Extent(size)) => number(size) == 0,
        Work::Plain(Op::Broadcast | Op::Reshape | Op::Cast) => {
            is_zero(values, values[value].args[0])
        }
        _ => false,
    }
}

/// Slices of one value and zeros, side by side, as when modes are dropped or added.
fn splice(values: &[Value], parts: &[usize], axis: usize) -> Option<(usize, Vec<Run>)> {
    let mut source = None;
    let run = |&part: &usize| match &values[part] {
        value if is_zero(values, part) => Some(Run::Zeros(value.shape[axis])),
        Value {
            work: Work::Plain(Op::Slice { axis: own, start, step: 1 }), args, shape, ..
        } if *own == axis && shape[axis] > 0 => {
            let start = number(start) as usize;
            (*source.get_or_insert(args[0]) == args[0])
                .then_some(Run::Copy(start..start + shape[axis]))
        }
        _ => None,
    };
    let runs = parts.iter().map(run).collect::<Option<_>>()?;
    Some((source?, runs))
}

/// A value as a step, with the step's argument.
fn step_of(values: &[Value], value: &Value) -> Option<(usize, Step)> {
    let (Work::Plain(op), false, Some(&x)) = (&value.work, value.is_generated, value.args.first())
    else {
        return None;
    };
    let step = |axis, op: Option<&Op>, runs| Step {
        name: value.name.clone(),
        axis,
        extent: value.shape[axis],
        op: op.cloned(),
        runs,
        prerequisites: 0,
    };
    let extents = |axis: usize| (values[x].shape[axis], value.shape[axis]);
    let (axis, runs) = match *op {
        _ if value.shape.contains(&0) => return None,
        Op::Concatenate(axis) => {
            return splice(values, &value.args, axis)
                .map(|(x, runs)| (x, step(axis, None, Some(runs))));
        }
        Op::Pad { axis, ref before, mode: PadMode::Zero } => {
            let (before, (from, to)) = (number(before) as usize, extents(axis));
            (
                axis,
                Some(vec![Run::Zeros(before), Run::Copy(0..from), Run::Zeros(to - from - before)]),
            )
        }
        Op::Slice { axis, ref start, step: 1 } => {
            let start = number(start) as usize;
            (axis, Some(vec![Run::Copy(start..start + value.shape[axis])]))
        }
        Op::Roll { axis, ref shift } => {
            let n = value.shape[axis];
            let first = (-number(shift)).rem_euclid(n as i64) as usize;
            (axis, Some(vec![Run::Copy(first..n), Run::Copy(0..first)]))
        }
        Op::Pad { axis, .. } | Op::Slice { axis, .. } => (axis, None),
        Op::Transform { ref axes, .. } => (axes[0], None),
        _ => return None,
    };
    Some((x, step(axis, Some(op), runs)))
}

/// Makes each such operation a chain, which takes in the one before it unless that has other uses.
pub(crate) fn form(values: &mut Values) {
    let steps = Vec::from_iter(values.list.iter().map(|it| step_of(&values.list, it)));
    for (value, step) in values.list.iter_mut().zip(steps) {
        if let Some((x, step)) = step {
            (value.work, value.args) = (Work::Chain(vec![step]), vec![x]);
        }
    }
    let uses = values.uses();
    for index in (0..values.list.len()).filter(|&it| uses[it] > 0) {
        let (earlier, [value, ..]) = values.list.split_at_mut(index) else { unreachable!() };
        if let Work::Chain(own) = &mut value.work
            && let Value { work: Work::Chain(steps), args, .. } = &earlier[value.args[0]]
            && uses[value.args[0]] == 1
            && steps.len() < MOST_STEPS
        {
            let blocking = steps.iter().enumerate().filter(|it| !it.1.commutes_with(&own[0]));
            own[0].prerequisites = blocking.map(|it| 1 << it.0).sum();
            (*own, value.args) = ([&steps[..], &own[..]].concat(), args.clone());
        }
    }
}
