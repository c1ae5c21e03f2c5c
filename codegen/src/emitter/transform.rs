//! A transform on the chip, in Stockham's order.
//!
//! After passes whose radices multiply to `l`, the axis of `n` points is two: element `(j, k)` is
//! frequency `k < l` of the subsequence that starts at `j < n/l`. A pass of radix `r` computes
//!
//! ```text
//! y(j, k + l·q) = Σ(p) w(r)^(pq) · w(l·r)^(pk) · x(j + p·n/(l·r), k)
//! ```
//!
//! The first pass reads, and the last writes, points that are `n/r` apart. With its radices in the
//! opposite order, a second transform starts on the very points at which the first one ends.

use std::collections::BTreeSet;

use fftsmith_dsl::DType;
use fftsmith_optimizer::{Fastest, Index, Stage};

use super::mapping::Point;
use super::state::{Emitter, Held};
use crate::arithmetic::{Arithmetic, Pair, Real, conj};
use crate::codelet::codelet;
use crate::error::CodegenError;
use crate::plan::{Passes, Points, Spread};
use crate::tables::Recipe;
use crate::writer::scalar;

/// A stage that transforms: its position, and the fields of its action.
#[derive(Clone, Copy)]
pub(super) struct Transform {
    pub number: usize,
    pub value: usize,
    pub axis: usize,
    pub inverse: bool,
}

/// One pass over a tile.
struct Pass {
    axis: usize,
    radix: usize,
    /// The product of the radices before it.
    done: usize,
    /// The tile with the axis as two: the `j` and `k` of the butterflies.
    shape: Vec<usize>,
    /// A thread's butterflies.
    butterflies: Vec<Point>,
}

impl Pass {
    /// The points of each butterfly, where `at` gives the indices that replace `j` and `k`.
    fn points(&self, at: impl Fn(&Index, &Index, usize) -> Vec<Index>) -> Vec<Vec<Point>> {
        let point = |butterfly: &Point, number: usize| {
            let (before, rest) = butterfly.at.split_at(self.axis);
            butterfly.with([before, &at(&rest[0], &rest[1], number), &rest[2..]].concat())
        };
        self.butterflies
            .iter()
            .map(|it| (0..self.radix).map(|number| point(it, number)).collect())
            .collect()
    }

    fn inputs(&self) -> Vec<Vec<Point>> {
        let parts = 1 + usize::from(self.done > 1);
        self.points(|j, k, p| [j + p * self.shape[self.axis], k.clone()][..parts].to_vec())
    }

    fn outputs(&self) -> (Vec<usize>, Vec<Vec<Point>>) {
        let skipped = usize::from(self.shape[self.axis] == 1);
        let mut shape = self.shape.clone();
        shape[self.axis + 1] *= self.radix;
        shape.drain(self.axis..self.axis + skipped);
        (shape, self.points(|j, k, q| [j.clone(), k + q * self.done][skipped..].to_vec()))
    }
}

impl Emitter<'_> {
    fn pass(
        &self,
        stage: &Stage,
        axis: usize,
        radix: usize,
        done: usize,
        fastest: Option<Fastest>,
    ) -> Pass {
        let mut shape = stage.shape.clone();
        shape.splice(axis..=axis, [stage.shape[axis] / (done * radix), done]);
        // The transformed axis is now two, and the later axes have moved up.
        let fastest = fastest.map(|fastest| match fastest {
            Fastest::Axis(own) if own > axis || own == axis && done > 1 => Fastest::Axis(own + 1),
            other => other,
        });
        let butterflies = self.grid.points(&shape, Spread::Bundled(fastest));
        Pass { axis, radix, done, shape, butterflies }
    }

    pub(super) fn transform(
        &mut self,
        transform: Transform,
        passes: &Passes,
    ) -> Result<Held, CodegenError> {
        let (Transform { number, value, axis, inverse }, Passes { radices, first, last }) =
            (transform, passes);
        let stage = &self.kernel.stages[number];
        let dtype = stage.steps[value].1;
        let mut pass = self.pass(stage, axis, radices[0], 1, *first);
        let mut inputs = if self.plan.stages[number].points != Points::Butterflies {
            let staged = self.hold(number, value)?;
            self.fetch_all(staged, pass.inputs())?
        } else {
            self.evaluate(number, &pass.inputs(), &[value])?.concat()
        };
        let mut twiddles = Vec::new();
        let mut later = radices[1..].iter();
        loop {
            let values = self.butterflies(&pass, &inputs, &twiddles, dtype, inverse);
            let (shape, groups) = pass.outputs();
            let held = Held { shape, dtype, is_bundled: true, groups, values };
            let Some(&radix) = later.next() else { return Ok(held) };
            pass = self.pass(stage, axis, radix, pass.done * pass.radix, *last);
            if self.plan.twiddles.early {
                twiddles = self.load_twiddles(&pass, dtype);
                inputs = self.fetch_all(held, pass.inputs())?;
            } else {
                inputs = self.fetch_all(held, pass.inputs())?;
                twiddles = self.load_twiddles(&pass, dtype);
            }
        }
    }

    fn fetch_all(
        &mut self,
        held: Held,
        groups: Vec<Vec<Point>>,
    ) -> Result<Vec<Pair>, CodegenError> {
        self.fetch(&[held], &Vec::from_iter(groups.into_iter().flatten().map(|point| (0, point))))
    }

    /// The two powers whose twiddles are loaded to give that of `power`: a multiple of a step, and
    /// the distance from it, which may be negative. A product and one with the conjugate share half
    /// of their work.
    fn twiddle_powers(&self, radix: usize, power: usize) -> (usize, isize) {
        let loads = |reach: &usize| reach + (radix - 1 + reach) / (2 * reach + 1);
        let reaches = (0..radix).take(if self.plan.twiddles.products { radix } else { 1 });
        let reach = reaches.min_by_key(loads).unwrap_or(0);
        let multiple = (power + reach) / (2 * reach + 1) * (2 * reach + 1);
        (multiple, power as isize - multiple as isize)
    }

    /// For each butterfly, the loaded twiddles by power.
    fn load_twiddles(&mut self, pass: &Pass, dtype: DType) -> Vec<Vec<Option<Pair>>> {
        let parts = (1..pass.radix).map(|power| self.twiddle_powers(pass.radix, power));
        let powers =
            BTreeSet::from_iter(parts.flat_map(|(multiple, rest)| [multiple, rest.unsigned_abs()]));
        let powers = Vec::from_iter(powers.into_iter().filter(|&it| it > 0));
        let blocks: Vec<Vec<usize>> =
            powers.chunks(16 / dtype.size()).map(<[usize]>::to_vec).collect();
        let table = self.table(Recipe::Roots {
            n: pass.done * pass.radix,
            blocks: blocks.clone(),
            count: pass.done,
            dtype,
        });
        let mut all: Vec<Vec<Option<Pair>>> = Vec::new();
        for (number, butterfly) in pass.butterflies.iter().enumerate() {
            let k = &butterfly.at[pass.axis + 1];
            if let Some(same) =
                pass.butterflies[..number].iter().position(|it| it.at[pass.axis + 1] == *k)
            {
                all.push(all[same].clone());
                continue;
            }
            let mut twiddles = vec![None; 2 * pass.radix];
            for (number, block) in blocks.iter().enumerate() {
                let place = self
                    .global(table, &(k * (block.len() * dtype.size()) + number * 16 * pass.done));
                let loaded = self.builder.load(place, scalar(dtype).by(2 * block.len() as u8));
                for (lane, &power) in (0..).step_by(2).zip(block) {
                    twiddles[power] = Some(
                        [lane, lane + 1].map(|lane| Real::Plus(self.builder.extract(loaded, lane))),
                    );
                }
            }
            all.push(twiddles);
        }
        all
    }

    fn butterflies(
        &mut self,
        pass: &Pass,
        inputs: &[Pair],
        twiddles: &[Vec<Option<Pair>>],
        dtype: DType,
        inverse: bool,
    ) -> Vec<Pair> {
        let powers =
            Vec::from_iter((0..pass.radix).map(|power| self.twiddle_powers(pass.radix, power)));
        let product = if inverse && self.plan.twiddles.anew {
            Arithmetic::other_product
        } else {
            Arithmetic::product
        };
        let mut math = self.math(dtype);
        let mut outputs = Vec::with_capacity(inputs.len());
        for (number, inputs) in inputs.chunks(pass.radix).enumerate() {
            let loaded = |power: usize, is_conjugate: bool| {
                twiddles.get(number)?[power].map(|it| if is_conjugate { conj(it) } else { it })
            };
            let with_twiddle = |(&point, &(multiple, rest)): (&Pair, &(usize, isize))| {
                let factors =
                    [loaded(multiple, inverse), loaded(rest.unsigned_abs(), inverse != (rest < 0))];
                (point, factors.into_iter().flatten().reduce(|a, b| product(&mut math, a, b)))
            };
            let points = Vec::from_iter(inputs.iter().zip(&powers).map(with_twiddle));
            outputs.extend(codelet(&mut math, &points, inverse));
        }
        outputs
    }
}
