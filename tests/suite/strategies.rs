//! Random transforms and layouts.

use fftsmith::{Layout, Norm};
use proptest::prelude::*;
use proptest::sample::select;

use crate::transform::{Kind, Transform};

pub const NORMS: [Norm; 3] = [Norm::Backward, Norm::Ortho, Norm::Forward];

/// The most elements of a random shape, but for one long axis.
const MOST_ELEMENTS: usize = 6000;

/// Tiny lengths, any up to a few hundred, and longer ones with small factors.
pub fn length() -> impl Strategy<Value = usize> {
    let factors = prop::collection::vec(select(&[2, 2, 2, 3, 3, 4, 5, 7, 11, 13][..]), 2..8);
    let grow = |n: usize, factor: usize| if n * factor <= 4096 { n * factor } else { n };
    prop_oneof![
        1..=16_usize,
        17..=300_usize,
        factors.prop_map(move |it| it.into_iter().fold(1, grow))
    ]
}

/// Any kind, the Fourier transforms as often as all the cosine and sine transforms.
pub fn kind() -> impl Strategy<Value = Kind> {
    let kinds = Kind::all();
    prop_oneof![select(kinds[..5].to_vec()), select(kinds[5..].to_vec())]
}

/// A shape of one to five axes.
pub fn shape() -> impl Strategy<Value = Vec<usize>> {
    let extent = prop_oneof![3 => 1..=9_usize, 2 => length()];
    prop::collection::vec(extent, 1..=5).prop_map(|mut shape| {
        // The second longest axis gives way, so that long ones stay.
        while shape.iter().product::<usize>() > MOST_ELEMENTS {
            let mut axes: Vec<_> = (0..shape.len()).collect();
            axes.sort_by_key(|&axis| shape[axis]);
            shape[axes[axes.len() - 2]] = shape[axes[axes.len() - 2]].div_ceil(2);
        }
        shape
    })
}

/// A shape with one axis that is too long for one pass on most targets.
pub fn long_shape() -> impl Strategy<Value = Vec<usize>> {
    let long = select(&[32_768_usize, 20_000, 19_683, 30_030, 10_007, 2 * 8191, 40_960][..]);
    (long, 1..=2_usize, any::<bool>()).prop_map(|(n, batch, last)| match last {
        true => vec![batch, n],
        false => vec![n, batch],
    })
}

fn order(rank: usize) -> impl Strategy<Value = Vec<usize>> {
    Just((0..rank).collect::<Vec<_>>()).prop_shuffle()
}

/// A transform along the longest axis and any others, in any order.
pub fn transform(
    kind: impl Strategy<Value = Kind>,
    shape: impl Strategy<Value = Vec<usize>>,
) -> impl Strategy<Value = Transform> {
    let shape = shape.prop_flat_map(|shape| (order(shape.len()), any::<u8>(), Just(shape)));
    (kind, shape, select(&NORMS[..]), any::<[bool; 2]>()).prop_map(
        |(kind, (mut axes, chosen, mut shape), norm, [double, named])| {
            let longest = (0..shape.len()).max_by_key(|&axis| shape[axis]);
            axes.retain(|&axis| Some(axis) == longest || chosen >> axis & 1 == 1);
            if matches!(kind, Kind::Dct(1) | Kind::Idct(1)) {
                axes.iter().for_each(|&axis| shape[axis] = shape[axis].max(2));
            }
            Transform { kind, shape, axes, norm, double, named }
        },
    )
}

/// How to lay out an array of any shape of one rank.
#[derive(Clone, Debug)]
pub struct Arrangement {
    /// The axes, from the slowest to the fastest.
    order: Vec<usize>,
    /// For each axis, the gap between its steps and the sign of its stride, which may be 0.
    axes: Vec<(usize, isize)>,
    offset: usize,
}

impl Arrangement {
    pub fn layout(&self, shape: &[usize]) -> Layout {
        let (mut strides, mut span, mut offset) = (vec![0; shape.len()], 1, self.offset);
        for &axis in self.order.iter().rev() {
            let (gap, sign) = self.axes[axis];
            strides[axis] = sign * (span + gap) as isize;
            let reach = strides[axis].unsigned_abs() * (shape[axis] - 1);
            offset += if sign < 0 { reach } else { 0 };
            span += reach;
        }
        Layout::strided(shape, &strides, offset).unwrap()
    }
}

/// Axes in any order and direction, with gaps and an offset, and if `repeats` with strides of 0.
pub fn arrangement(rank: usize, repeats: bool) -> impl Strategy<Value = Arrangement> {
    let sign = select(vec![1, 1, 1, 1, -1, -1, if repeats { 0 } else { 1 }]);
    let axes = prop::collection::vec((select(&[0, 0, 0, 1, 2, 5][..]), sign), rank);
    let order = prop_oneof![Just((0..rank).collect()), order(rank)];
    (order, axes, 0..6_usize).prop_map(|(order, axes, offset)| Arrangement { order, axes, offset })
}
