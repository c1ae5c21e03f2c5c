//! Writes a kernel's stages in order.

use std::ops::Range;

use fftsmith_dsl::DType;

use fftsmith_optimizer::{Action, FormulaStep, Index, Store};

use super::formula::Element;
use super::scratch::Array;
use super::sites::{Role, Site};
use super::state::{Loops, Written};
use super::transform::Transform;
use crate::arithmetic::Pair;
use crate::error::CodegenError;
use crate::writer::{LANE, Running};

impl<'a> Loops<'a> {
    pub fn stages(&mut self, stages: Range<usize>) -> Written {
        let mut next = stages.start;
        while next < stages.end {
            let is_outside = stages.start == 0 && stages.end == self.kernel.stages.len();
            next = 1 + match (next..stages.end).find(|&it| self.running(it).is_some()) {
                Some(last) if is_outside && (last == next || self.kernel.stages[next].repeated) => {
                    self.reduce(next, last).map(|()| last)?
                }
                _ => self.stage(next).map(|()| next)?,
            };
            // An array from before a loop is needed again in its next iteration.
            for done in stages.start..next.min(stages.end - 1) {
                let recalls = |step: &(FormulaStep, DType)| matches!(step.0, FormulaStep::Recall(stage, _) if stage == done);
                if !self.kernel.stages[next..].iter().flat_map(|it| &it.steps).any(recalls) {
                    self.arrays[done].drain(..).for_each(|array| self.scratch.release(array.start));
                }
            }
        }
        Ok(())
    }

    /// The fold of a stage that accumulates, with the step that gives its terms and their number.
    pub fn running(&self, number: usize) -> Option<(Running, usize, &'a Index)> {
        let stage = &self.kernel.stages[number];
        let Action::Accumulate { value, ref count, .. } = stage.action else { return None };
        Some((Running::of(stage)?, value, count))
    }

    pub fn add_array(&mut self, stage: usize, dtype: DType) -> Array {
        let frame = self.frame(stage);
        let array = Array::of_frame(&mut self.scratch, dtype, &frame);
        self.arrays[stage].push(array.clone());
        array
    }

    fn stage(&mut self, stage: usize) -> Written {
        let (own, plan) = (&self.kernel.stages[stage], &self.plan.stages[stage]);
        // A joined stage runs within the one before, and needs its array by then.
        for number in [stage, stage + 1].into_iter().filter(|&it| it < self.kernel.stages.len()) {
            let other = &self.kernel.stages[number];
            if let Action::Hold(value) = other.action
                && self.plan.stages[number].is_joined == (number > stage)
            {
                self.add_array(number, other.steps[value].1);
            }
        }
        match (&own.action, &plan.passes) {
            _ if plan.is_joined => Ok(()),
            (&Action::Transform { value, axis, inverse }, Some(passes)) => {
                self.transform(Transform { stage, value, axis: axis + 1, inverse }, passes)
            }
            (Action::Transform { .. }, None) => Err(CodegenError::Unplanned { stage }),
            (Action::Store(stores), _) if plan.is_buffered => self.store_buffered(stage, stores),
            _ => self.for_blocks(stage, &mut |this, sites| this.consume(stage, sites, &[])),
        }
    }

    /// Evaluates a step of a stage into an array.
    pub fn keep(
        &mut self,
        stage: usize,
        value: usize,
        array: &Array,
        sites: &[Site],
        given: &[Pair],
    ) -> Written {
        let values = self.evaluate(stage, sites, given, &[value])?.concat();
        self.write_array(array, sites, values)
    }

    pub fn read_array(&mut self, array: &Array, sites: &[Site]) -> Result<Vec<Pair>, CodegenError> {
        self.read(&Vec::from_iter(sites.iter().map(|it| self.in_array(array, it))))
    }

    pub fn write_array(
        &mut self,
        array: &Array,
        sites: &[Site],
        values: impl IntoIterator<Item = Pair>,
    ) -> Written {
        self.write(Vec::from_iter(sites.iter().map(|it| self.in_array(array, it)).zip(values)))
    }

    /// Evaluates a stage that transforms nothing at some sites, and does its action there.
    pub fn consume(&mut self, stage: usize, sites: &[Site], given: &[Pair]) -> Written {
        match (&self.kernel.stages[stage].action, self.running(stage)) {
            (_, Some((running, value, _))) => {
                let terms = self.evaluate(stage, sites, given, &[value])?.concat();
                for (site, term) in sites.iter().zip(terms) {
                    let current = self.variables(stage, site)?;
                    let next = running.next(&mut self.writer, &current, term);
                    self.set_variables(stage, site, &next)?;
                }
                Ok(())
            }
            (Action::Store(stores), _) if stores.iter().any(|it| it.folded.is_some()) => {
                self.scatter(stage, stores, sites, given)
            }
            (Action::Store(stores), _) => {
                let values = self.evaluate(
                    stage,
                    sites,
                    given,
                    &Vec::from_iter(stores.iter().map(|it| it.value)),
                )?;
                self.store_values(stage, stores, sites, &values)
            }
            (
                &(Action::Hold(value)
                | Action::Transform { value, .. }
                | Action::Accumulate { value, .. }),
                _,
            ) => self.keep(stage, value, &self.arrays[stage][0].clone(), sites, given),
        }
    }

    /// `values` has one for each store at each site.
    fn store_values(
        &mut self,
        stage: usize,
        stores: &[Store],
        sites: &[Site],
        values: &[Vec<Pair>],
    ) -> Written {
        let mut elements = Vec::new();
        for (site, values) in sites.iter().zip(values) {
            let position = self.rows.position(site, &Index::default());
            for (store, &value) in stores.iter().zip(values) {
                let (pointer, dtype) = (
                    self.writer.buffer(&store.buffer, true)?,
                    self.kernel.stages[stage].steps[store.value].1,
                );
                let mut element = Element::at(
                    pointer,
                    dtype,
                    &site.resolve(Role::Value, &store.offset, &position),
                    &site.last,
                );
                element.memory.guard = Some(site.resolve(Role::Sign, &store.guard, &position))
                    .filter(|it| it.bounds().0 < 0)
                    .unwrap_or_default();
                elements.push((element, value));
            }
        }
        self.write(elements)
    }

    /// A stage that overwrites what it loads computes all its values first.
    fn store_buffered(&mut self, stage: usize, stores: &[Store]) -> Written {
        let wanted = Vec::from_iter(stores.iter().map(|it| it.value));
        let arrays = Vec::from_iter(
            wanted.iter().map(|&it| self.add_array(stage, self.kernel.stages[stage].steps[it].1)),
        );
        self.for_blocks(stage, &mut |this, sites| {
            let values = this.evaluate(stage, sites, &[], &wanted)?;
            arrays.iter().enumerate().try_for_each(|(store, array)| {
                this.write_array(array, sites, values.iter().map(|it| it[store]))
            })
        })?;
        self.for_blocks(stage, &mut |this, sites| {
            let mut values = vec![Vec::new(); sites.len()];
            for array in &arrays {
                values
                    .iter_mut()
                    .zip(this.read_array(array, sites)?)
                    .for_each(|(own, it)| own.push(it));
            }
            this.store_values(stage, stores, sites, &values)
        })
    }

    /// The last stage of a scatter, lane by lane.
    fn scatter(
        &mut self,
        stage: usize,
        stores: &[Store],
        sites: &[Site],
        given: &[Pair],
    ) -> Written {
        let folds = Vec::from_iter(stores.iter().filter_map(|store| Some((store, store.folded?))));
        let wanted =
            Vec::from_iter(folds.iter().flat_map(|(store, (_, data))| [store.value, *data]));
        for (site, values) in sites.iter().zip(self.evaluate(stage, sites, given, &wanted)?) {
            let (writer, position) =
                (&mut self.writer, self.rows.position(site, &Index::default()));
            for (&(store, (fold, data)), values) in folds.iter().zip(values.chunks(2)) {
                let (pointer, offset) =
                    (writer.buffer(&store.buffer, true)?, store.offset.at(&position));
                let operands = [
                    writer.integer_in(values[1][0], self.kernel.stages[stage].steps[data].1),
                    writer.integer_in(values[0][0], DType::Int64),
                ];
                for lane in 0..self.plan.lanes {
                    writer.guarded(&[&site.last - lane], |writer| {
                        let own = operands.map(|it| writer.builder.extract(it, lane as u8));
                        writer.scatter(fold, pointer, &offset.replaced(LANE, &lane.into()), own);
                    });
                }
            }
        }
        Ok(())
    }
}
