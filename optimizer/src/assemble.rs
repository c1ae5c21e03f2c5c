//! Writes the chosen kernels as a [`Schedule`].

mod interior;
mod report;

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, Unary};
use fftsmith_ir::Operand;
use num_complex::Complex64;
use rustc_hash::FxHashMap;

use crate::independence::independent_runs;
use crate::index::Index;
use crate::machine::Machine;
use crate::memory::Memory;
use crate::place::{Classes, Home, Job, Source, Work, Write};
use crate::relay::relays;
use crate::report::Report;
use crate::schedule::{Action, Buffer, FormulaStep, Schedule, ScheduledKernel, Stage, Store};
use crate::term::{Generator, Op, Pointwise, arithmetic};
use crate::workspace;

pub(crate) fn assemble(
    classes: &Classes,
    memory: &Memory,
    machine: &Machine,
    report: Report,
) -> Schedule {
    let kernels_in = |memory: &Memory| {
        Vec::from_iter(memory.jobs.iter().map(|job| kernel(job, classes, memory, machine)))
    };
    let kernels = kernels_in(memory);
    let independent = independent_runs(&kernels, memory);
    let relays = match machine.call.layout.strided && machine.expects_relays() && kernels.len() > 1
    {
        true => relays(&kernels_in(&memory.without_gaps(classes)), &independent, memory, machine),
        false => relays(&kernels, &independent, memory, machine),
    };
    let workspace = memory.workspace();
    let likely_workspace = [machine.estimate(&workspace), workspace::limit(classes, machine)];

    Schedule { kernels, relays, independent, workspace, report, likely_workspace }
}

/// The draft's stages in the order in which they run: producers first, and the repeated ones
/// together, ending with the one that accumulates.
fn running_order(job: &Job) -> Vec<usize> {
    let stages = &job.draft.stages;
    let accumulates = stages.iter().position(|stage| matches!(stage.work, Work::Accumulate { .. }));
    let mut order: Vec<usize> = (0..stages.len()).rev().collect();
    order.sort_by_key(|&stage| (Some(stage) < accumulates, job.tiling.tiles[stage].is_repeated()));
    order
}

fn kernel(job: &Job, classes: &Classes, memory: &Memory, machine: &Machine) -> ScheduledKernel {
    let order = running_order(job);
    let stage = |&number: &usize| {
        let (steps, known) = (Vec::new(), FxHashMap::default());
        Formula { job, classes, memory, order: &order, steps, known, data: None }.stage(number)
    };
    let mut stages: Vec<Stage> = order.iter().map(stage).collect();
    stages.iter_mut().for_each(|stage| stage.interior = interior::of(stage, machine));
    let written: Vec<&Buffer> = match stages.last().map(|stage| &stage.action) {
        Some(Action::Store(stores)) => stores.iter().map(|store| &store.buffer).collect(),
        _ => Vec::new(),
    };
    let loaded = stages.iter().flat_map(|stage| &stage.steps).filter_map(|(step, _)| step.buffer());
    let overwritten =
        loaded.filter(|read| written.iter().any(|it| memory.overlap(read, it))).cloned();
    let extent = |&variable: &usize| (variable, job.draft.stages[0].shape[variable].clone());
    let (grid, overwritten) =
        (job.estimate.grid.iter().map(extent).collect(), overwritten.collect());
    let [traffic, instructions] = job.estimate.features.sides(&machine.target.costs);
    let memory_bound = traffic > instructions;
    let extents = job.estimate.grid.iter().map(|it| extent(it).1);
    let iterations = stages.iter().find_map(|stage| match &stage.action {
        Action::Accumulate { count, .. } => Some(machine.estimate(count)),
        _ => None,
    });
    let mut kernel = ScheduledKernel {
        grid,
        rows: job.estimate.rows,
        stages,
        overwritten,
        has_panels: false,
        memory_bound,
        likely_rows: extents.map(|it| machine.estimate(&it)).product(),
        likely_iterations: iterations.unwrap_or(1.0),
        traffic: job.estimate.features.clone(),
    };
    if let Some(block) = job.estimate.block {
        block.apply(&mut kernel);
    }
    if let Some(panel) = &job.estimate.panel {
        panel.apply(&mut kernel);
    }
    kernel
}

/// The steps of one stage, as they are collected.
struct Formula<'a> {
    job: &'a Job,
    classes: &'a Classes,
    memory: &'a Memory,
    order: &'a [usize],
    steps: Vec<(FormulaStep, DType)>,
    known: FxHashMap<(FormulaStep, DType), usize>,
    /// While the source of a gather is read, the step that gives the position.
    data: Option<usize>,
}

impl Formula<'_> {
    fn stage(mut self, number: usize) -> Stage {
        let (draft, tile) = (&self.job.draft, &self.job.tiling.tiles[number]);
        // Operands have smaller classes, so in this order they come before their users.
        let mut reads: Vec<usize> =
            (0..draft.reads.len()).filter(|&it| draft.reads[it].stage == number).collect();
        reads.sort_by_key(|&read| draft.reads[read].class);
        let sources =
            Vec::from_iter(draft.reads.iter().filter_map(|it| match it.node(self.classes)? {
                (Op::Gather(_), operands) => Some(operands[0]),
                _ => None,
            }));
        reads.retain(|read| !sources.contains(read));
        let mut values = vec![0; draft.reads.len()];
        for read in reads {
            values[read] = self.step(read, &values);
        }
        let stage = &draft.stages[number];
        let value = values[stage.value];
        let action = match stage.work {
            Work::Hold => Action::Hold(value),
            Work::Transform { axis, inverse } => {
                let axis = (tile.inner & ((1 << axis) - 1)).count_ones() as usize;
                Action::Transform { value, axis, inverse }
            }
            Work::Accumulate { axis, fold } => {
                Action::Accumulate { value, fold, count: stage.shape[axis].clone() }
            }
            Work::Store => {
                let stores = draft.writes.iter().flat_map(|it| self.stores(it, &values));
                Action::Store(stores.collect())
            }
        };
        let (shape, fastest) = (tile.shape.clone(), self.job.estimate.fastest[number]);
        Stage {
            shape,
            steps: self.steps,
            action,
            fastest,
            repeated: tile.is_repeated(),
            interior: None,
        }
    }

    fn stores(&mut self, write: &Write, values: &[usize]) -> Vec<Store> {
        let value = values[write.read];
        let folded = match self.job.draft.reads[write.read].node(self.classes) {
            Some((Op::Scatter { fold, .. }, &[_, position])) => Some((*fold, values[position])),
            _ => None,
        };
        let tensor = &self.classes.all[self.job.draft.reads[write.read].class].tensor;
        let places =
            self.memory.in_home(self.job.homes[write.root], &self.position(write.read), tensor);
        let part = |op| {
            (
                FormulaStep::Pointwise(Pointwise::Unary(op), vec![value]),
                arithmetic(tensor.dtype, false),
            )
        };
        let values = match places.len() {
            1 => vec![value],
            _ => [Unary::Real, Unary::Imag].map(|op| self.add(part(op))).into(),
        };
        let guard = write.guard.at(&self.job.tiling.tiles[0].position);
        let store = |((buffer, offset), value)| Store {
            buffer,
            offset,
            guard: guard.clone(),
            value,
            folded,
        };
        places.into_iter().zip(values).map(store).collect()
    }

    /// A read's position in the kernel's variables.
    fn position(&self, read: usize) -> Vec<Index> {
        let read = &self.job.draft.reads[read];
        read.at.iter().map(|index| index.at(&self.job.tiling.tiles[read.stage].position)).collect()
    }

    fn step(&mut self, number: usize, values: &[usize]) -> usize {
        let read = &self.job.draft.reads[number];
        let class = &self.classes.all[read.class];
        let load = |(buffer, offset)| FormulaStep::Load(buffer, offset);
        let step = match &read.source {
            &Source::Stage(stage) => {
                let at = self.job.tiling.tiles[stage]
                    .inner_indices(&self.position(number))
                    .cloned()
                    .collect();
                FormulaStep::Recall(self.order.iter().position(|&it| it == stage).unwrap_or(0), at)
            }
            Source::Node(node, operands) => match &class.nodes[*node].op {
                Op::Input(input, shape, _) if shape.is_empty() => FormulaStep::Scalar(*input),
                Op::Input(input, shape, _) => load(self.memory.in_operand(
                    Operand::Input(*input),
                    &self.position(number),
                    shape,
                )),
                Op::Literal(value, _) => FormulaStep::Literal(*value),
                Op::Generate(..)
                    if let Some((table, offset)) =
                        self.job.draft.transposed_table(read, &self.job.tiling, self.classes) =>
                {
                    FormulaStep::Generate(Generator::Entry(table), offset)
                }
                Op::Generate(generator, index, ..) => {
                    let generator = match *generator {
                        Generator::Root(n) if class.sharing.reproducible => {
                            Generator::ReproducibleRoot { n, last: index.bounds().1 }
                        }
                        _ => generator.clone(),
                    };
                    FormulaStep::Generate(generator, index.at(&self.position(number)))
                }
                Op::Gather(_) => {
                    self.data = Some(values[operands[1]]);
                    let gathered = self.step(operands[0], values);
                    self.data = None;
                    return gathered;
                }
                Op::Scatter { .. } if operands.is_empty() => {
                    FormulaStep::Literal(Complex64::ZERO.into())
                }
                &Op::Pointwise(op) if op != Pointwise::Select || operands.len() > 1 => {
                    let op = match op {
                        Pointwise::Fusable(op) if class.sharing.reproducible => {
                            Pointwise::Binary(op)
                        }
                        op => op,
                    };
                    FormulaStep::Pointwise(op, operands.iter().map(|&it| values[it]).collect())
                }
                // An index map has done its work in the position of its operand, and a selection that
                // the position decides has only one.
                _ => return values[operands[0]],
            },
            Source::Memory | Source::Undecided => {
                let home = Home::Temporary(read.class);
                match &self.memory.in_home(home, &self.position(number), &class.tensor)[..] {
                    [whole] => load(whole.clone()),
                    parts => {
                        let real = arithmetic(class.tensor.dtype, false);
                        let parts = parts.iter().map(|part| self.add((load(part.clone()), real)));
                        FormulaStep::Pointwise(Pointwise::Binary(Binary::Complex), parts.collect())
                    }
                }
            }
        };
        self.add((step, class.tensor.dtype))
    }

    /// The position of a step, which is added unless it is there already.
    fn add(&mut self, mut step: (FormulaStep, DType)) -> usize {
        if let Some(data) = self.data.filter(|_| step.0.index_mut().is_some()) {
            step.0 = FormulaStep::Gather(data, step.0.into());
        }
        *self.known.entry(step).or_insert_with_key(|step| {
            self.steps.push(step.clone());
            self.steps.len() - 1
        })
    }
}
