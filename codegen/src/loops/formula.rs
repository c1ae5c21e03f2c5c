//! Evaluates a stage's formula at some sites, and moves its values to and from arrays.

use std::collections::BTreeMap;

use fftsmith_dsl::DType;
use fftsmith_ir::{BinaryOp, Value};
use fftsmith_optimizer::{FormulaStep, Generator, Index, Pointwise};

use super::access::Memory;
use super::scratch::Array;
use super::sites::{Role, Site};
use super::state::{Loops, Written};
use crate::arithmetic::{Pair, Real, ZERO};
use crate::error::CodegenError;
use crate::writer::{LANE, is_listed, parts, scalar, stored_scalar};

/// The parts of a value in memory.
pub(super) struct Element {
    pub memory: Memory,
    pub dtype: DType,
    pub offsets: Vec<Index>,
}

impl Element {
    /// The element at an offset in a buffer or a table.
    pub fn at(pointer: Value, dtype: DType, offset: &Index, last: &Index) -> Self {
        let memory = Memory {
            pointer: Some(pointer),
            scalar: stored_scalar(dtype),
            last: last.clone(),
            guard: Index::default(),
        };
        Self {
            memory,
            dtype,
            offsets: (0..parts(dtype)).map(|part| offset * parts(dtype) + part).collect(),
        }
    }

    /// The element at a position in an array.
    pub fn of(array: &Array, at: &[Index], last: &Index) -> Self {
        let (offset, scalar) = (array.offset(at), scalar(array.dtype));
        let memory = Memory { pointer: None, scalar, last: last.clone(), guard: Index::default() };
        let offsets =
            (0..parts(array.dtype)).map(|part| &offset + part * array.part_pitch).collect();
        Self {
            memory,
            dtype: fftsmith_optimizer::arithmetic(array.dtype, array.dtype.is_complex()),
            offsets,
        }
    }
}

impl Loops<'_> {
    pub fn read(&mut self, elements: &[Element]) -> Result<Vec<Pair>, CodegenError> {
        let loads = elements
            .iter()
            .flat_map(|it| it.offsets.iter().map(|offset| (it.memory.clone(), offset.clone())));
        let mut values = self.load(&Vec::from_iter(loads))?.into_iter();
        let pair = |element: &Element| {
            let mut own = values.by_ref().take(element.offsets.len());
            [(); 2].map(|()| own.next().map_or(ZERO, |it| self.writer.widened(it, element.dtype)))
        };
        Ok(elements.iter().map(pair).collect())
    }

    pub fn write(&mut self, elements: impl IntoIterator<Item = (Element, Pair)>) -> Written {
        let mut stores = Vec::new();
        for (Element { memory, dtype, offsets }, value) in elements {
            for (offset, part) in offsets.into_iter().zip(value) {
                stores
                    .push((memory.clone(), (offset, self.writer.stored_form(part, dtype, dtype))));
            }
        }
        self.store(stores)
    }

    /// The element of a stage's array at a site. Arrays have room for whole vectors across rows.
    pub fn in_array(&self, array: &Array, site: &Site) -> Element {
        let whole = (self.plan.lanes - 1).into();
        Element::of(array, &site.at, if self.plan.rows > 1 { &whole } else { &site.last })
    }

    /// Where a step's value lies, if it is read from memory.
    fn source(
        &mut self,
        (step, dtype): &(FormulaStep, DType),
        site: &Site,
        position: &[Index],
    ) -> Result<Option<Element>, CodegenError> {
        let ((pointer, dtype), offset) = match step {
            FormulaStep::Load(buffer, offset) => {
                ((self.writer.buffer(buffer, false)?, *dtype), offset)
            }
            FormulaStep::Generate(Generator::Entry(table), offset) => {
                (self.writer.entries(table, *dtype), offset)
            }
            FormulaStep::Generate(
                generator @ (Generator::Root(n) | Generator::ReproducibleRoot { n, .. }),
                power,
            ) if is_listed(generator, power) => {
                let last = if let Generator::ReproducibleRoot { last, .. } = *generator {
                    last
                } else {
                    power.bounds().1
                };
                ((self.writer.powers(*n, last, *dtype), *dtype), power)
            }
            FormulaStep::Recall(stage, at) => {
                let at = [site.at[0].clone()]
                    .into_iter()
                    .chain(at.iter().map(|it| site.resolve(Role::Value, it, position)))
                    .collect();
                let site = Site::new(at, site.last.clone());
                return Ok(self.arrays[*stage].first().map(|array| self.in_array(array, &site)));
            }
            _ => return Ok(None),
        };
        Ok(Some(Element::at(
            pointer,
            dtype,
            &site.resolve(Role::Value, offset, position),
            &site.last,
        )))
    }

    /// For each site, the values of the `wanted` steps. `given` has those of the stage before, if
    /// that has no array.
    pub fn evaluate(
        &mut self,
        stage: usize,
        sites: &[Site],
        given: &[Pair],
        wanted: &[usize],
    ) -> Result<Vec<Vec<Pair>>, CodegenError> {
        let steps = &self.kernel.stages[stage].steps;
        let positions =
            Vec::from_iter(sites.iter().map(|site| self.rows.position(site, &self.iteration)));
        let mut sources = Vec::new();
        for (site, position) in sites.iter().zip(&positions) {
            for step in steps {
                sources.push(self.source(step, site, position)?);
            }
        }
        let are_read = Vec::from_iter(sources.iter().map(Option::is_some));
        let mut read = self.read(&Vec::from_iter(sources.into_iter().flatten()))?.into_iter();

        let (mut results, mut failures) = (Vec::new(), BTreeMap::new());
        for (number, (site, position)) in sites.iter().zip(&positions).enumerate() {
            self.writer.last_lane = site.last.clone();
            let mut values: Vec<Pair> = Vec::with_capacity(steps.len());
            for (&(ref step, dtype), &is_read) in
                steps.iter().zip(&are_read[number * steps.len()..])
            {
                values.push(match step {
                    _ if is_read => read.next().unwrap_or([ZERO; 2]),
                    FormulaStep::Load(..) | FormulaStep::Recall(..) => given[number],
                    FormulaStep::Literal(literal) => self.writer.literal(*literal, dtype),
                    FormulaStep::Scalar(input) => self.writer.scalar_input(*input, dtype),
                    FormulaStep::Generate(Generator::Root(n), power)
                        if let Some(root) =
                            self.factored_root(*n, &power.at(position), dtype)? =>
                    {
                        root
                    }
                    FormulaStep::Generate(Generator::Natural, index) => {
                        [self.writer.mask(&site.resolve(Role::Sign, index, position)), ZERO]
                    }
                    FormulaStep::Generate(generator, index) => self.writer.generate(
                        generator,
                        index,
                        &[site.resolve(Role::Value, index, position)],
                        dtype,
                    )[0],
                    FormulaStep::Gather(data, inner) => {
                        let data = self.writer.integer_in(values[*data][0], steps[*data].1);
                        self.gather((inner, dtype), data, position)?
                    }
                    FormulaStep::Pointwise(op, args) => {
                        let (args, types): (Vec<Pair>, Vec<DType>) =
                            args.iter().map(|&arg| (values[arg], steps[arg].1)).unzip();
                        if let Pointwise::Expect(flag) = *op {
                            let exists = &site.last - Index::variable(LANE, self.plan.lanes);
                            let fails = self.writer.fails(args[0][0], &[&exists]);
                            let any = failures.entry(flag).and_modify(|any| {
                                *any = self.writer.builder.binary(BinaryOp::Or, *any, fails)
                            });
                            any.or_insert(fails);
                        }
                        self.writer.pointwise(*op, &args, &types, dtype)
                    }
                });
            }
            results.push(wanted.iter().map(|&step| values[step]).collect());
        }
        failures
            .into_iter()
            .try_for_each(|(flag, condition)| self.writer.raise(flag, condition))?;
        Ok(results)
    }

    /// A load or a generator where each lane has its own `data`.
    fn gather(
        &mut self,
        (step, dtype): (&FormulaStep, DType),
        data: Value,
        position: &[Index],
    ) -> Result<Pair, CodegenError> {
        let (writer, mut lanes) = (&mut self.writer, [Vec::new(), Vec::new()]);
        writer.lanes = 1;
        for lane in 0..self.plan.lanes {
            let (own, number) =
                (writer.builder.extract(data, lane as u8), writer.last_lane.clone().lesser(lane));
            let value = writer
                .gather((step, dtype), own, |index| index.at(position).replaced(LANE, &number))?;
            lanes
                .iter_mut()
                .zip(value)
                .for_each(|(lanes, part)| lanes.push(writer.math(dtype).value(part)));
        }
        writer.lanes = self.plan.lanes;
        let [re, im] = lanes.map(|lanes| Real::Plus(writer.builder.pack(&lanes)));
        Ok([re, if dtype.is_complex() { im } else { ZERO }])
    }
}
