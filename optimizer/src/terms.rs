//! The e-graph of terms, and the words in which rules build them.

use std::sync::Arc;

use egg::{Analysis, DidMerge, EGraph, Id};
use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, Unary};
use num_complex::Complex64;

use crate::index::Index;
use crate::term::{
    Destination, Fold, Generator, Movement, Node, Op, Pointwise, Real, Shape, Tensor, View,
    arithmetic, identity,
};

/// A graph can compute one value in thousands of ways, and each of their users would meet them all.
const MOST_WAYS: usize = 24;

/// What is known of a class of equal values.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    pub tensor: Tensor,
    /// The node of the graph for whose sake it first came up.
    pub origin: usize,
    /// Whether pointwise operations must take it as it is, rounded, and not merge with how it is made.
    pub rounded: bool,
    /// Whether it has several users in the simplest term, so that no rule may go around it.
    pub shared: bool,
}

/// Gives each class its [`Facts`].
#[derive(Default)]
pub(crate) struct Typing {
    /// The origin of the classes that are made now.
    pub origin: usize,
}

impl Analysis<Node> for Typing {
    type Data = Facts;

    fn make(egraph: &mut EGraph<Node, Self>, node: &Node, _: Id) -> Facts {
        let args: Vec<&Tensor> = node.args.iter().map(|&arg| &egraph[arg].data.tensor).collect();
        Facts {
            tensor: node.op.result(&args),
            origin: egraph.analysis.origin,
            rounded: false,
            shared: false,
        }
    }

    fn merge(&mut self, kept: &mut Facts, other: Facts) -> DidMerge {
        debug_assert_eq!(kept.tensor, other.tensor, "a rule changed a value's shape or type");
        kept.origin = kept.origin.min(other.origin);
        kept.rounded |= other.rounded;
        kept.shared |= other.shared;
        DidMerge(false, false)
    }
}

/// Terms, and what is known to be equal among them.
#[derive(Default)]
pub(crate) struct Terms {
    /// The parts of reductions that stay in a CPU's lanes.
    pub in_lanes: Vec<Id>,
    pub egraph: EGraph<Node, Typing>,
    /// For each result of the rule that is running, the nodes below its own that it matched.
    pub premises: Vec<(Id, Node)>,
}

impl Terms {
    pub fn tensor(&self, x: Id) -> &Tensor {
        &self.egraph[x].data.tensor
    }

    pub fn is_shared(&self, x: Id) -> bool {
        self.egraph[x].data.shared
    }

    pub fn shape(&self, x: Id) -> Shape {
        self.tensor(x).shape.clone()
    }

    pub fn dtype(&self, x: Id) -> DType {
        self.tensor(x).dtype
    }

    pub fn extent(&self, x: Id, axis: usize) -> Index {
        self.tensor(x).shape[axis].clone()
    }

    /// The extent of a transformed axis, which is always a number.
    pub fn length(&self, x: Id, axis: usize) -> usize {
        self.extent(x, axis).as_usize().unwrap_or(0)
    }

    /// The number of points of a node that is a Fourier transform of one axis, real or complex.
    pub fn points_of(&self, node: &Node) -> Option<usize> {
        match node.op {
            Op::Dft { ref axes, .. } if axes.len() == 1 => Some(self.length(node.args[0], axes[0])),
            Op::Real(Real::Forward, axis) => Some(self.length(node.args[0], axis)),
            Op::Real(Real::Inverse(n), _) => Some(n),
            _ => None,
        }
    }

    /// The ways of computing `x` that rules look at.
    pub fn ways(&self, x: Id) -> &[Node] {
        let nodes = &self.egraph[x].nodes;
        &nodes[..nodes.len().min(MOST_WAYS)]
    }

    pub fn nodes(&self, x: Id) -> Vec<Node> {
        self.ways(x).to_vec()
    }

    pub fn add(&mut self, op: Op, args: &[Id]) -> Id {
        self.egraph.add(Node { op, args: args.to_vec() })
    }

    pub fn unary(&mut self, op: Unary, x: Id) -> Id {
        self.add(Op::Pointwise(Pointwise::Unary(op)), &[x])
    }

    pub fn binary(&mut self, op: Binary, a: Id, b: Id) -> Id {
        self.add(Op::Pointwise(Pointwise::Binary(op)), &[a, b])
    }

    pub fn fusable(&mut self, op: Binary, a: Id, b: Id) -> Id {
        self.add(Op::Pointwise(Pointwise::Fusable(op)), &[a, b])
    }

    /// The fold of some values, as a balanced tree.
    pub fn in_pairs(&mut self, fold: Fold, mut level: Vec<Id>) -> Id {
        while level.len() > 1 {
            let pair = |pair: &[Id]| {
                if pair.len() == 2 {
                    self.add(Op::Pointwise(fold.operation()), pair)
                } else {
                    pair[0]
                }
            };
            level = level.chunks(2).map(pair).collect();
        }
        level[0]
    }

    pub fn conj_if(&mut self, conjugate: bool, x: Id) -> Id {
        if conjugate { self.unary(Unary::Conj, x) } else { x }
    }

    /// `x` as a complex value.
    pub fn complex(&mut self, x: Id) -> Id {
        match self.dtype(x) {
            dtype if dtype.is_complex() => x,
            dtype => self.add(Op::Pointwise(Pointwise::Cast(arithmetic(dtype, true))), &[x]),
        }
    }

    /// A number of the precision of `like`, real if it can be.
    pub fn literal(&mut self, value: impl Into<Complex64>, like: Id) -> Id {
        let value = value.into();
        self.add(Op::Literal(value.into(), arithmetic(self.dtype(like), value.im != 0.0)), &[])
    }

    pub fn scale(&mut self, x: Id, factor: impl Into<Complex64>) -> Id {
        let factor = factor.into();
        if factor == Complex64::ONE {
            return x;
        }
        let factor = self.literal(factor, x);
        self.fusable(Binary::Mul, x, factor)
    }

    pub fn dft(&mut self, x: Id, axes: &[usize], inverse: bool) -> Id {
        let mut axes: Vec<usize> =
            axes.iter().copied().filter(|&it| self.length(x, it) > 1).collect();
        axes.sort_unstable();
        if axes.is_empty() { x } else { self.add(Op::Dft { axes, inverse }, &[x]) }
    }

    pub fn real_transform(&mut self, x: Id, kind: Real, axis: usize) -> Id {
        self.add(Op::Real(kind, axis), &[x])
    }

    pub fn moved(&mut self, x: Id, movement: Movement) -> Id {
        self.add(Op::Move(movement), &[x])
    }

    /// `x` with zeros after it, up to `extent`.
    pub fn padded(&mut self, x: Id, axis: usize, extent: impl Into<Index>) -> Id {
        self.moved(x, Movement::Pad { axis, before: 0.into(), extent: extent.into() })
    }

    pub fn sliced(&mut self, x: Id, axis: usize, start: usize, extent: usize) -> Id {
        self.moved(x, Movement::Slice { axis, start: start.into(), step: 1, extent: extent.into() })
    }

    /// A generator's value at `index`, which is given a position in `like`; it broadcasts along
    /// the axes that the index does not depend on.
    pub fn generate(
        &mut self,
        generator: Generator,
        dtype: DType,
        like: Id,
        index: impl Fn(&[Index]) -> Index,
    ) -> Id {
        let shape = self.shape(like);
        let index = index(&identity(&shape));
        let extent = |(axis, extent): (usize, &Index)| match index.variables() >> axis & 1 {
            0 => 1.into(),
            _ => extent.clone(),
        };
        let shape = shape.iter().enumerate().map(extent).collect();
        self.add(Op::Generate(generator, index, shape, dtype), &[])
    }

    /// `x` times a complex generator, or times its conjugate.
    pub fn modulate(
        &mut self,
        x: Id,
        generator: Generator,
        conjugate: bool,
        index: impl Fn(&[Index]) -> Index,
    ) -> Id {
        let factor = self.generate(generator, arithmetic(self.dtype(x), true), x, index);
        let factor = self.conj_if(conjugate, factor);
        self.fusable(Binary::Mul, x, factor)
    }

    /// `a` at the positions where `condition` is 0 or more, and `b`, which may broadcast, elsewhere.
    pub fn choose(&mut self, condition: impl Fn(&[Index]) -> Index, a: Id, b: Id) -> Id {
        let mask = self.generate(Generator::Natural, DType::Bool, a, condition);
        self.add(Op::Pointwise(Pointwise::Select), &[mask, a, b])
    }

    /// `x`, changed by `change` where `condition` is below 0.
    pub fn unless(
        &mut self,
        condition: impl Fn(&[Index]) -> Index,
        x: Id,
        change: impl FnOnce(&mut Self, Id) -> Id,
    ) -> Id {
        let changed = change(self, x);
        self.choose(condition, x, changed)
    }

    /// A view in which the `axes` of `x` become axes of these `extents`. `gather` maps the new
    /// indices to the old, and `scatter` the old to the new, as [`View`] says.
    pub fn reindex(
        &mut self,
        x: Id,
        axes: std::ops::Range<usize>,
        extents: &[Index],
        gather: impl Fn(&[Index]) -> Vec<Index>,
        scatter: impl Fn(&[Index]) -> Vec<Destination>,
    ) -> Id {
        let splice = |all: &[Index], at: std::ops::Range<usize>, part: &[Index]| {
            [&all[..at.start], part, &all[at.end..]].concat()
        };
        let old_shape = self.shape(x);
        let shape: Shape = splice(&old_shape, axes.clone(), extents).into();
        let (old, new) = (identity(&old_shape), identity(&shape));
        let new_axes = axes.start..axes.start + extents.len();
        let gather = splice(&new, new_axes.clone(), &gather(&new[new_axes])).into();
        let whole = |to: Destination| Destination { at: splice(&old, axes.clone(), &to.at), ..to };
        let scatter = scatter(&old[axes.clone()]).into_iter().map(whole).collect();
        if gather == old && shape == old_shape {
            return x;
        }
        self.add(Op::View(Arc::new(View { shape, gather, scatter })), &[x])
    }

    /// `y[i] = x[source(i)]` along one axis.
    pub fn gather(
        &mut self,
        x: Id,
        axis: usize,
        extent: impl Into<Index>,
        source: impl Fn(&Index) -> Index,
    ) -> Id {
        self.reindex(x, axis..axis + 1, &[extent.into()], |i| vec![source(&i[0])], |_| Vec::new())
    }

    /// The same for a permutation, whose inverse is `target`.
    pub fn permute(
        &mut self,
        x: Id,
        axis: usize,
        source: impl Fn(&Index) -> Index,
        target: impl Fn(&Index) -> Index,
    ) -> Id {
        let extent = self.extent(x, axis);
        let scatter = |i: &[Index]| vec![Destination::always(vec![target(&i[0])])];
        self.reindex(x, axis..axis + 1, &[extent], |i| vec![source(&i[0])], scatter)
    }

    /// The `axes` of `x`, in row-major order, as axes of these `extents`.
    pub fn reshape(&mut self, x: Id, axes: std::ops::Range<usize>, extents: &[Index]) -> Id {
        let old = self.shape(x)[axes.clone()].to_vec();
        self.reindex(
            x,
            axes,
            extents,
            |i| Index::flatten(i, extents).unflatten(&old),
            |i| vec![Destination::always(Index::flatten(i, &old).unflatten(extents))],
        )
    }

    /// Axis `i` of the result is axis `order[i]` of `x`.
    pub fn transpose(&mut self, x: Id, order: &[usize]) -> Id {
        let forward =
            |old: &[Index]| order.iter().map(|&axis| old[axis].clone()).collect::<Vec<_>>();
        let backward = |new: &[Index]| {
            let mut old = new.to_vec();
            order.iter().zip(new).for_each(|(&axis, index)| old[axis] = index.clone());
            old
        };
        let extents = forward(&self.shape(x));
        self.reindex(x, 0..order.len(), &extents, backward, |i| {
            vec![Destination::always(forward(i))]
        })
    }

    /// Exchanges `axis` with the next.
    pub fn swap(&mut self, x: Id, axis: usize) -> Id {
        let mut order: Vec<usize> = (0..self.shape(x).len()).collect();
        order.swap(axis, axis + 1);
        self.transpose(x, &order)
    }
}

impl Destination {
    pub fn always(at: Vec<Index>) -> Self {
        Self { at, guard: 0.into() }
    }
}
