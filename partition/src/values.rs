//! A graph as the search sees it: fixed shapes, and every transform and shift along a single axis.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Dag, Op, Size, TransformKind};

use crate::chains::{self, Step};

/// The most elements of a constant that each rank may work out whole.
pub(crate) const SMALL: usize = 1 << 16;

/// From this size on, an array is never to be whole on every rank.
const LARGE_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub(crate) enum Work {
    Plain(Op),
    /// Steps along single axes, in any order that their prerequisites allow.
    Chain(Vec<Step>),
}

#[derive(Clone)]
pub(crate) struct Value {
    pub(crate) name: String,
    pub(crate) work: Work,
    pub(crate) args: Vec<usize>,
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    /// Whether it depends on no input, and any rank can work out any part of it cheaply.
    pub(crate) is_generated: bool,
}

/// Each value comes after its arguments, and the inputs come first.
pub(crate) struct Values {
    pub(crate) list: Vec<Value>,
    pub(crate) inputs: usize,
    pub(crate) outputs: Vec<usize>,
    /// The most elements, and the most axes longer than 1, of any input or output.
    largest: [usize; 2],
}

pub(crate) fn number(size: &Size) -> i64 {
    size.as_const().expect("the graph has no named extents")
}

pub(crate) fn elements(shape: &[usize]) -> usize {
    shape.iter().product()
}

fn long_axes(shape: &[usize]) -> usize {
    shape.iter().filter(|&&it| it > 1).count()
}

/// Whether each element of a result takes many elements to compute.
pub(crate) fn is_costly(op: &Op) -> bool {
    use Op::{Cumsum, Dot, OverlapAdd, Reduce, Scatter, Transform};
    matches!(
        op,
        Transform { .. } | Reduce { .. } | Dot | Cumsum(_) | Scatter { .. } | OverlapAdd { .. }
    )
}

/// The type of the result of a transform.
pub(crate) fn transformed(kind: TransformKind, dtype: DType) -> DType {
    use TransformKind::{Fft, Ifft, Rfft};
    match (matches!(kind, Fft | Ifft | Rfft), matches!(dtype, DType::Float32 | DType::Complex64)) {
        (true, true) => DType::Complex64,
        (true, false) => DType::Complex128,
        (false, true) => DType::Float32,
        (false, false) => DType::Float64,
    }
}

impl Values {
    pub(crate) fn of(dag: &Dag, ranks: usize) -> Self {
        let shape_of = |node: usize| {
            Vec::from_iter(dag.nodes[node].shape.iter().map(|it| number(it) as usize))
        };
        let ports = Vec::from_iter(dag.inputs.iter().chain(&dag.outputs).map(|&it| shape_of(it)));
        let largest =
            [elements, long_axes].map(|size| ports.iter().map(|it| size(it)).max().unwrap_or(0));
        let mut values =
            Self { list: Vec::new(), inputs: dag.inputs.len(), outputs: Vec::new(), largest };
        let mut numbers = Vec::<usize>::with_capacity(dag.nodes.len());
        for (index, node) in dag.nodes.iter().enumerate() {
            let (name, shape) = (node.name.as_str(), shape_of(index));
            let args = Vec::from_iter(node.args.iter().map(|&it| numbers[it]));
            numbers.push(match node.op {
                Op::Transform { kind, ref axes, norm } => {
                    let halved = axes[axes.len() - 1];
                    let (rest, order) = match kind {
                        TransformKind::Rfft => {
                            (TransformKind::Fft, Vec::from_iter(axes.iter().rev()))
                        }
                        TransformKind::Irfft => (TransformKind::Ifft, axes.iter().collect()),
                        _ => (kind, axes.iter().rev().collect()),
                    };
                    order.into_iter().fold(args[0], |x, &axis| {
                        let kind = if axis == halved { kind } else { rest };
                        values.transform(name, x, (kind, norm), axis, shape[axis], ranks)
                    })
                }
                Op::FftShift { ref axes, inverse } => axes.iter().fold(args[0], |x, &axis| {
                    let half = (shape[axis] / 2) as i64;
                    let shift = Size::from(if inverse { -half } else { half });
                    values.push(name, Op::Roll { axis, shift }, vec![x], node.dtype, shape.clone())
                }),
                ref op => values.push(name, op.clone(), args, node.dtype, shape),
            });
        }
        values.outputs = dag.outputs.iter().map(|&it| numbers[it]).collect();
        chains::form(&mut values);
        values
    }

    pub(crate) fn push(
        &mut self,
        name: &str,
        op: Op,
        args: Vec<usize>,
        dtype: DType,
        shape: Vec<usize>,
    ) -> usize {
        let arguments = || args.iter().map(|&it| &self.list[it]);
        let is_small =
            arguments().map(|it| &it.shape).chain([&shape]).all(|it| elements(it) <= SMALL);
        let is_generated = !matches!(op, Op::Input(_))
            && arguments().all(|it| it.is_generated)
            && (is_small || !is_costly(&op));
        self.list.push(Value {
            name: name.into(),
            work: Work::Plain(op),
            args,
            dtype,
            shape,
            is_generated,
        });
        self.list.len() - 1
    }

    /// Whether ranks should not hold copies of an array, as they may of a filter's taps.
    pub(crate) fn is_large(&self, shape: &[usize], dtype: DType) -> bool {
        let (count, [most, axes]) = (elements(shape), self.largest);
        count > 1
            && (long_axes(shape) >= axes
                || count * dtype.size() >= LARGE_BYTES
                || count >= (most / 8).max(SMALL / 2))
    }

    /// Whether holding all of an array on each rank would defeat the purpose of having several.
    pub(crate) fn must_be_split(&self, shape: &[usize], dtype: DType) -> bool {
        elements(shape) * dtype.size() >= LARGE_BYTES && elements(shape) >= self.largest[0] / 8
    }

    /// How many values and outputs use each value that the outputs need.
    pub(crate) fn uses(&self) -> Vec<usize> {
        let mut uses = vec![0; self.list.len()];
        self.outputs.iter().for_each(|&it| uses[it] += 1);
        for (index, value) in self.list.iter().enumerate().rev() {
            if uses[index] > 0 {
                value.args.iter().for_each(|&it| uses[it] += 1);
            }
        }
        uses
    }
}
