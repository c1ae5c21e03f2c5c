//! A stage that transforms.
//!
//! Where the lanes lie across the transformed axis, they are independent transforms. Where they lie
//! along it, the axis is a matrix of `n1` rows and `n2` columns, as in Cooley and Tukey's split:
//!
//! ```text
//! y[k1 + n1·k2] = Σ(j2) w(n)^(j2·(k1 + n1·k2)) · Σ(j1) w(n1)^(j1·k1) · x[n2·j1 + j2]
//! ```
//!
//! The inner sums have `j2` in the lanes. A transposition then puts `k1` there for the outer ones.
//! Where the lanes do not divide `n1` or `n2`, the last vector overlaps the one before.

use fftsmith_dsl::DType;
use fftsmith_optimizer::Index;

use super::formula::Element;
use super::passes::Lines;
use super::scratch::Array;
use super::sites::{Site, Vectors};
use super::state::{Loops, Written};
use crate::arithmetic::{Pair, ZERO};
use crate::error::CodegenError;
use crate::plan::LoopPasses;
use crate::writer::LANE;

/// A stage that transforms: its position, and the fields of its action. `axis` counts the rows too.
#[derive(Clone, Copy)]
pub(super) struct Transform {
    pub stage: usize,
    pub value: usize,
    pub axis: usize,
    pub inverse: bool,
}

impl<'a> Loops<'a> {
    /// A staged formula goes to the array of the results, which then replace it line by line.
    pub fn transform(&mut self, transform: Transform, passes: &LoopPasses) -> Written {
        let Transform { stage, value, axis, .. } = transform;
        let (frame, dtype) = (self.frame(stage), self.kernel.stages[stage].steps[value].1);
        let is_joined = self.plan.stages[stage + 1].is_joined;
        let array = (passes.is_staged || !is_joined)
            .then(|| Array::of_frame(&mut self.scratch, dtype, &frame));
        if let Some(array) = array.as_ref().filter(|_| passes.is_staged) {
            self.for_blocks(stage, &mut |this, sites| this.keep(stage, value, array, sites, &[]))?;
        }
        let source =
            |this: &mut Self, sites: &[Site]| match array.as_ref().filter(|_| passes.is_staged) {
                Some(array) => this.read_array(array, sites),
                None => Ok(this.evaluate(stage, sites, &[], &[value])?.concat()),
            };
        let sink = |this: &mut Self, sites: &[Site], values: Vec<Pair>| match array
            .as_ref()
            .filter(|_| !is_joined)
        {
            Some(array) => this.write_array(array, sites, values),
            None => this.consume(stage + 1, sites, &values),
        };
        let counts = Vec::from_iter((0..frame.extents.len()).map(|it| frame.steps(it)));
        let mut order = Vec::from_iter((1..counts.len()).filter(|&it| it != axis));
        order.sort_by_key(|&it| it == frame.axis);
        self.nest(&counts, &order, &mut |this, steps| match axis == frame.axis {
            true => this.along_the_lanes(transform, passes, steps, &source, &sink),
            false => this.across_the_lanes(transform, &passes.radices, steps, &source, &sink),
        })?;
        match array {
            Some(array) if is_joined => self.scratch.release(array.start),
            array => self.arrays[stage].extend(array),
        }
        Ok(())
    }

    /// An array for so many lines, whose axis has these digits.
    fn line_array(&mut self, dtype: DType, lines: usize, digits: &[usize]) -> Array {
        let (extents, lanes) = ([&[lines], digits, &[self.plan.lanes]].concat(), self.plan.lanes);
        Array::new(&mut self.scratch, dtype, &extents, extents.len() - 1, lanes)
    }

    /// Transforms the lines of all the workgroup's rows at these `steps` of the other axes.
    fn across_the_lanes(
        &mut self,
        Transform { stage, value, axis, inverse }: Transform,
        radices: &[usize],
        steps: &[Index],
        source: &impl Fn(&mut Self, &[Site]) -> Result<Vec<Pair>, CodegenError>,
        sink: &impl Fn(&mut Self, &[Site], Vec<Pair>) -> Written,
    ) -> Written {
        let (frame, dtype) = (self.frame(stage), self.kernel.stages[stage].steps[value].1);
        let array = self.line_array(dtype, frame.steps(0).bounds().1 as usize, radices);
        let sites = |line: &Index, positions: &[Index]| {
            let steps = [std::slice::from_ref(line), &steps[1..]].concat();
            Vec::from_iter(positions.iter().map(|it| frame.point(&steps, axis, it)))
        };
        let lines = Lines {
            radices,
            array: &array,
            count: frame.steps(0),
            first: Index::default(),
            earlier: 1,
            inverse,
        };
        self.passes(
            &lines,
            Some(&|this, line, at| source(this, &sites(line, at))),
            &|this, line, at, values| sink(this, &sites(line, at), values),
        )?;
        self.scratch.release(array.start);
        Ok(())
    }

    /// Transforms the one line at these `steps` of the other axes.
    fn along_the_lanes(
        &mut self,
        Transform { stage, value, inverse, .. }: Transform,
        passes: &LoopPasses,
        steps: &[Index],
        source: &impl Fn(&mut Self, &[Site]) -> Result<Vec<Pair>, CodegenError>,
        sink: &impl Fn(&mut Self, &[Site], Vec<Pair>) -> Written,
    ) -> Written {
        let (frame, dtype, lanes) =
            (self.frame(stage), self.kernel.stages[stage].steps[value].1, self.plan.lanes);
        let (first, second) = passes.radices.split_at(passes.before_turn);
        let [n1, n2]: [usize; 2] = [first, second].map(|it| it.iter().product());
        let sites = |columns: usize, vector: &Index, positions: &[Index]| {
            Vec::from_iter(positions.iter().map(|it| frame.in_matrix(steps, columns, it, vector)))
        };
        let turned = self.line_array(dtype, n1.div_ceil(lanes), second);
        let (work, natural) = (self.line_array(dtype, 1, first), self.line_array(dtype, 1, &[n1]));
        let (columns, whole) = (Vectors { extent: n2.into(), lanes }, (lanes - 1).into());
        let latest = n1.saturating_sub(lanes);
        let in_natural = |k1: &Index| {
            Element::of(
                &natural,
                &[Index::default(), k1.clone(), Index::variable(LANE, lanes)],
                &whole,
            )
        };

        self.repeat(&columns.count(), |this, vector| {
            // Writes the frequencies of a `line`. Zeros fill a vector that is longer than all of them.
            let turn = |this: &mut Self, line: &Index, values: &[Pair]| {
                let (j2, last) = columns.overlapping(&vector);
                let element = |k1: usize| {
                    Element::of(
                        &turned,
                        &[std::slice::from_ref(line), &Lines::digits(second, &j2), &[k1.into()]]
                            .concat(),
                        &last,
                    )
                };
                this.write(
                    (0..lanes)
                        .map(|k1| (element(k1), values.get(k1).copied().unwrap_or([ZERO; 2]))),
                )
            };
            let lines = Lines {
                radices: first,
                array: &work,
                count: 1.into(),
                first: Index::default(),
                earlier: 1,
                inverse,
            };
            this.passes(
                &lines,
                Some(&|this, _, at| source(this, &sites(n2, &vector, at))),
                &|this, _, at, values| match first {
                    [_] => (0..n1.div_ceil(lanes)).try_for_each(|line| {
                        turn(this, &line.into(), &values[(line * lanes).min(latest)..])
                    }),
                    _ => this.write(at.iter().map(in_natural).zip(values)),
                },
            )?;
            if first.len() == 1 {
                return Ok(());
            }
            this.repeat(&n1.div_ceil(lanes).into(), |this, line| {
                let elements = (0..lanes)
                    .map(|k1| in_natural(&((&line * lanes).lesser(latest) + k1.min(n1 - 1))));
                let values = this.read(&Vec::from_iter(elements))?;
                turn(this, &line, &values)
            })
        })?;
        self.repeat(&n1.div_ceil(lanes).into(), |this, vector| {
            let lines = Lines {
                radices: second,
                array: &turned,
                count: 1.into(),
                first: vector.clone(),
                earlier: n1,
                inverse,
            };
            this.passes(&lines, None, &|this, _, at, values| {
                sink(this, &sites(n1, &vector, at), values)
            })
        })?;
        [&turned, &work, &natural].into_iter().for_each(|it| self.scratch.release(it.start));
        Ok(())
    }
}
