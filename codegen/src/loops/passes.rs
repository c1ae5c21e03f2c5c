//! The passes of a transform whose lanes are independent, in place in one array.
//!
//! With radices `r₀, r₁, …` the axis is one digit for each pass. A digit counts positions, the first
//! most slowly, until its pass has run; then it counts frequencies, the first most quickly. Each
//! butterfly writes its results where it read its points, so no line is fetched only to be overwritten.

use fftsmith_optimizer::Index;

use super::formula::Element;
use super::scratch::Array;
use super::state::{Loops, Written};
use crate::arithmetic::{Pair, conj};
use crate::codelet::codelet;
use crate::error::CodegenError;
use crate::tables::Recipe;
use crate::writer::LANE;

/// Gives the points at some positions of one of the lines.
pub(super) type Source<'s, 'a> =
    &'s dyn Fn(&mut Loops<'a>, &Index, &[Index]) -> Result<Vec<Pair>, CodegenError>;
/// Takes the results at some frequencies of one of the lines.
pub(super) type Sink<'s, 'a> = &'s dyn Fn(&mut Loops<'a>, &Index, &[Index], Vec<Pair>) -> Written;

/// Lines of vectors that are transformed side by side.
pub(super) struct Lines<'r> {
    pub radices: &'r [usize],
    /// Its axes are the lines, the digits and the lanes.
    pub array: &'r Array,
    /// Their number, and the first one's in the array.
    pub count: Index,
    pub first: Index,
    /// If it is above 1, the lanes of all lines in the array are so many frequencies of an earlier
    /// step of a longer transform, which these passes complete.
    pub earlier: usize,
    pub inverse: bool,
}

impl Lines<'_> {
    /// The digits of a position, for the passes from `first` on.
    pub fn digits(radices: &[usize], position: &Index) -> Vec<Index> {
        position.unflatten(&Vec::from_iter(radices.iter().map(|&it| it.into())))
    }

    fn element(&self, line: &Index, digits: &[Index], lanes: usize) -> Element {
        let at = [&[&self.first + line], digits, &[Index::variable(LANE, lanes)]].concat();
        Element::of(self.array, &at, &(lanes - 1).into())
    }
}

impl<'a> Loops<'a> {
    /// Transforms what `source` gives, or else what is in the array.
    pub fn passes(
        &mut self,
        lines: &Lines,
        source: Option<Source<'_, 'a>>,
        sink: Sink<'_, 'a>,
    ) -> Written {
        let (radices, lanes) = (lines.radices, self.plan.lanes);
        for (number, &radix) in radices.iter().enumerate() {
            let (done, left) = (&radices[..number], &radices[number + 1..]);
            let (frequencies, positions): (usize, usize) =
                (done.iter().product(), left.iter().product());
            // The loops are over the digits that are done, the positions that are left, and the lines.
            let counts = Vec::from_iter(
                done.iter().chain([&positions]).map(|&it| it.into()).chain([lines.count.clone()]),
            );
            let order: Vec<usize> = match (done, left) {
                (_, []) => (0..number).rev().chain([number, number + 1]).collect(),
                ([], _) => vec![0, 1],
                _ => [number + 1].into_iter().chain(0..=number).collect(),
            };
            self.nest(&counts, &order, &mut |this, numbers| {
                let (j, line) = (&numbers[number], &numbers[number + 1]);
                let k = numbers[..number]
                    .iter()
                    .zip(done)
                    .rev()
                    .fold(Index::default(), |k, (digit, &radix)| k * radix + digit);
                let later = Lines::digits(left, j);
                let elements = (0..radix).map(|p| {
                    lines.element(line, &[&numbers[..number], &[p.into()], &later].concat(), lanes)
                });
                let points = match source.filter(|_| number == 0) {
                    Some(source) => {
                        source(this, line, &Vec::from_iter((0..radix).map(|p| j + p * positions)))?
                    }
                    None => this.read(&Vec::from_iter(elements.clone()))?,
                };
                let twiddles = this.twiddles(lines, [radix, frequencies], line, &k)?;
                let points = Vec::from_iter(points.into_iter().zip(twiddles));
                let results =
                    codelet(&mut this.writer.math(lines.array.dtype), &points, lines.inverse);
                match left {
                    [] => sink(
                        this,
                        line,
                        &Vec::from_iter((0..radix).map(|q| &k + q * frequencies)),
                        results,
                    ),
                    _ => this.write(elements.zip(results)),
                }
            })?;
        }
        Ok(())
    }

    /// The twiddle of each point of a butterfly at frequency `k`, among those that are `done`.
    fn twiddles(
        &mut self,
        lines: &Lines,
        [radix, done]: [usize; 2],
        line: &Index,
        k: &Index,
    ) -> Result<Vec<Option<Pair>>, CodegenError> {
        let (n, run) = (lines.earlier * done * radix, lines.earlier);
        if n == radix {
            return Ok(vec![None; radix]);
        }
        let (lanes, number) = if run > 1 {
            (self.plan.lanes, (&lines.first + line) * done + k)
        } else {
            (1, k.clone())
        };
        let recipe = Recipe::Vectors {
            n,
            lanes,
            run,
            runs: done,
            powers: 1..radix,
            dtype: lines.array.dtype,
        };
        let elements =
            Vec::from_iter((1..radix).map(|power| {
                self.in_vectors(recipe.clone(), &(&number * (radix - 1) + (power - 1)))
            }));
        let roots = self
            .read(&elements)?
            .into_iter()
            .map(|it| Some(if lines.inverse { conj(it) } else { it }));
        Ok([None].into_iter().chain(roots).collect())
    }
}
