//! The loop of a reduction, whose variables are in registers or in the scratch.

use fftsmith_ir::Value;
use fftsmith_optimizer::{Index, arithmetic};

use super::regimes::Regime;
use super::sites::Site;
use super::state::{Loops, Written};
use crate::arithmetic::{Pair, Real, ZERO};
use crate::error::CodegenError;
use crate::writer::{FIRST_COUNTER, Running};

/// How many of the first iterations of `count` meet all `guards`, if none of those rises with the
/// `counter`, which has this `number`.
fn leading(guards: &[Index], number: usize, counter: &Index, count: &Index) -> Option<Index> {
    guards.iter().try_fold(count.clone(), |most, guard| {
        let first = guard.replaced(number, &Index::default());
        let fall = (&first - guard.replaced(number, &1.into())).as_const().filter(|&it| it >= 0)?;
        let own = match fall {
            0 => (&first + 1).greater(0).lesser(1) * count,
            _ => (&first + fall).greater(0).quotient(fall),
        };
        (first - counter * fall == *guard).then(|| most.lesser(own))
    })
}

impl Loops<'_> {
    /// The variables of a fold that stay in the scratch, at a site.
    pub fn variables(&mut self, stage: usize, site: &Site) -> Result<Vec<Value>, CodegenError> {
        let elements =
            Vec::from_iter(self.arrays[stage][1..].iter().map(|it| self.in_array(it, site)));
        Ok(self.read(&elements)?.into_iter().filter_map(|it| Some(it[0].signed()?.0)).collect())
    }

    pub fn set_variables(&mut self, stage: usize, site: &Site, values: &[Value]) -> Written {
        let elements =
            Vec::from_iter(self.arrays[stage][1..].iter().map(|it| self.in_array(it, site)));
        self.write(elements.into_iter().zip(values.iter().map(|&it| [Real::Plus(it), ZERO])))
    }

    /// The regimes of the block with these `numbers` in the current iteration.
    fn regimes_of_terms(&self, stage: usize, numbers: &[Index]) -> Vec<Regime> {
        let block = &self.plan.stages[stage].block;
        let size: usize = block.iter().product();
        if size > 1 && block[self.frame(stage).axis] == size {
            self.regimes(stage, numbers)
        } else {
            Vec::new()
        }
    }

    /// The terms of one iteration at the `sites` of a block.
    fn terms(
        &mut self,
        stage: usize,
        value: usize,
        regimes: &[Regime],
        sites: &[Site],
    ) -> Result<Vec<Pair>, CodegenError> {
        let dtype = self.kernel.stages[stage].steps[value].1;
        if regimes.is_empty() {
            return Ok(self.evaluate(stage, sites, &[], &[value])?.concat());
        }
        let (guards, zero) = (
            Vec::from_iter(regimes.iter().map(|it| &it.guards[..])),
            self.writer.math(dtype).value(ZERO),
        );
        let parts =
            self.first_that_holds(&guards, &vec![zero; 2 * sites.len()], &mut |this, number| {
                let terms = this.evaluate(
                    stage,
                    regimes.get(number).map_or(sites, |it| &it.sites),
                    &[],
                    &[value],
                )?;
                Ok(terms
                    .concat()
                    .concat()
                    .into_iter()
                    .map(|it| this.writer.math(dtype).value(it))
                    .collect())
            })?;
        Ok(parts
            .chunks(2)
            .map(|it| {
                [Real::Plus(it[0]), if dtype.is_complex() { Real::Plus(it[1]) } else { ZERO }]
            })
            .collect())
    }

    /// A loop that folds terms into variables in registers. `start` has those of each term in turn.
    fn fold(
        &mut self,
        running: Running,
        count: &Index,
        start: &[Value],
        terms: impl FnOnce(&mut Self, Index) -> Written<Vec<Pair>>,
    ) -> Written<Vec<Value>> {
        let (number, [limit, counter]) = self.begin_loop(count);
        let (ty, mut variables) = (self.writer.part_type(running.dtype), Vec::new());
        for (term, start) in terms(self, number)?.into_iter().zip(start.chunks(running.variables()))
        {
            let current = Vec::from_iter(start.iter().map(|_| self.writer.builder.declare(ty)));
            let next = running.next(&mut self.writer, &current, term);
            variables.extend((0..start.len()).map(|it| [start[it], current[it], next[it]]));
        }
        self.writer.counters.pop();
        Ok(self.writer.builder.end_loop(limit, counter, &variables))
    }

    /// The loop of a reduction, over the stages from `first` to the `last`, which accumulates.
    pub fn reduce(&mut self, first: usize, last: usize) -> Written {
        let Some((running, value, count)) = self.running(last) else { return Ok(()) };
        let (result, start) =
            (self.add_array(last, running.dtype), running.start(&mut self.writer));
        if !self.plan.stages[last].is_buffered {
            return self.for_numbers(last, &mut |this, numbers| {
                let sites = &this.frame(last).block(&this.plan.stages[last].block, numbers);
                let number = FIRST_COUNTER + this.writer.counters.len();
                let (counter, start) = (Index::variable(number, count), start.repeat(sites.len()));
                this.iteration = counter.clone();
                let regimes = this.regimes_of_terms(last, numbers);
                let steady = match &regimes[..] {
                    [only] => leading(&only.guards, number, &counter, count),
                    _ => None,
                };
                let results = match steady {
                    // The iterations before the end of the axis need no test.
                    Some(steady) => {
                        let so_far = this.fold(running, &steady, &start, |this, _| {
                            this.terms(last, value, &[], &regimes[0].sites)
                        })?;
                        this.fold(
                            running,
                            &(count - &steady).greater(0),
                            &so_far,
                            |this, later| {
                                this.iteration = (&steady + later).lesser(count - 1).greater(0);
                                this.terms(last, value, &[], sites)
                            },
                        )?
                    }
                    None => this.fold(running, count, &start, |this, _| {
                        this.terms(last, value, &regimes, sites)
                    })?,
                };
                this.iteration = Index::default();
                let totals = Vec::from_iter(
                    results
                        .chunks(running.variables())
                        .map(|it| running.total(&mut this.writer, it)),
                );
                this.write_array(&result, sites, totals)
            });
        }
        (0..running.variables())
            .for_each(|_| drop(self.add_array(last, arithmetic(running.dtype, false))));
        self.for_vectors(last, &mut |this, site| this.set_variables(last, site, &start))?;
        self.repeat(count, |this, iteration| {
            this.iteration = iteration;
            this.stages(first..last + 1)
        })?;
        self.iteration = Index::default();
        self.for_vectors(last, &mut |this, site| {
            let total =
                this.variables(last, site).map(|it| running.total(&mut this.writer, &it))?;
            this.write_array(&result, std::slice::from_ref(site), [total])
        })?;
        self.arrays[last].drain(1..).for_each(|array| self.scratch.release(array.start));
        Ok(())
    }
}
