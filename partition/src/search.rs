//! Choosing the split in which each value is computed.
//!
//! A pass forwards gives the cost of each value in each split, in which a shared argument's cost is
//! divided among its users. A pass backwards takes, for each value, the split that best serves all
//! that its users ask for. Both are repeated with the inputs held to their first choice, so that
//! branches which tied come to agree.

use std::collections::{BTreeMap, BTreeSet};

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Op, Reduction};

use crate::axes::{self, Reach};
use crate::boxes::GivenBoxes;
use crate::chains::{self, Step};
use crate::grid::{Grid, Split};
use crate::moves::{self, Routes, TRIFLE, Table};
use crate::values::{Value, Values, Work};

// What computing a byte costs, where sending it costs 1.
const POINTWISE: f64 = 0.03;
const TRANSFORM: f64 = 0.2;
/// And what it costs besides if the array is large, and other ranks compute the same.
const REPEATED: f64 = 4.0;
/// How much dearer work is when the last axis is split, which shortens runs in memory.
const SHORT_RUNS: f64 = 1.05;

/// One thing that a chain does.
#[derive(Clone, Copy)]
pub(crate) enum Action {
    Step(usize),
    MoveTo(Split),
}

/// How a value is computed in one split.
pub(crate) struct Way {
    pub(crate) split: Split,
    /// The split of each argument.
    pub(crate) args: Vec<Split>,
    pub(crate) actions: Vec<Action>,
}

pub(crate) struct Choices {
    pub(crate) cost: f64,
    /// None for an unused value, several for one that is generated, and otherwise one.
    pub(crate) ways: Vec<Vec<Way>>,
    /// The split from which each output is stored, or sent to the user's boxes.
    pub(crate) outputs: Vec<Split>,
}

/// For each set of a chain's steps, the routes once they are done, and the step that came last.
type States = BTreeMap<u32, (Routes, Table<usize>)>;

/// What the pass forwards knows of a value.
struct Costs {
    made: Table<f64>,
    /// For one user.
    routes: Routes,
    /// For a reduction, the split of its argument.
    source: Table<Split>,
    states: States,
}

struct Search<'a> {
    values: &'a Values,
    grid: &'a Grid,
    given: &'a GivenBoxes,
    /// The splits of the inputs, if they are held.
    held: Option<Vec<Split>>,
    costs: Vec<Costs>,
}

pub(crate) fn choose(values: &Values, grid: &Grid, given: &GivenBoxes) -> Choices {
    let run = |held| Search { values, grid, given, held, costs: Vec::new() }.run();
    let free = run(None);
    let held = run(Some(free.ways[..values.inputs].iter().map(|it| it[0].split).collect()));
    if held.cost <= free.cost * 1.01 { held } else { free }
}

fn cheapest(splits: impl IntoIterator<Item = Split>, cost: impl Fn(Split) -> f64) -> (Split, f64) {
    let priced = splits.into_iter().map(|it| (it, cost(it)));
    priced.min_by(|a, b| a.1.total_cmp(&b.1)).expect("a value can always be whole")
}

impl Search<'_> {
    fn bytes(&self, shape: &[usize], dtype: DType, split: Split) -> f64 {
        self.grid.most_elements(shape, split) * dtype.size() as f64
    }

    fn work(&self, weight: f64, shape: &[usize], dtype: DType, split: Split) -> f64 {
        let is_repeated = !self.grid.is_full(split) && self.values.is_large(shape, dtype);
        let has_short_runs =
            shape.len().checked_sub(1).and_then(|last| split.dimension_of(last)).is_some();
        let weight = weight * if has_short_runs { SHORT_RUNS } else { 1.0 };
        self.bytes(shape, dtype, split) * (weight + if is_repeated { REPEATED } else { 0.0 })
    }

    fn input(&self, index: usize, made: &mut Table<f64>) {
        let Value { shape, dtype, .. } = &self.values.list[index];
        let splits = self.grid.splits(shape);
        let given = self.given.input(index).map(|boxes| self.grid.split_of(shape, boxes));
        let may_be_whole = splits.len() == 1 || !self.values.is_large(shape, *dtype);
        for split in splits {
            made[split] = match (given, &self.held) {
                (Some(Some(own)), _) if own == split => 0.0,
                (Some(Some(Split::WHOLE)), _) => continue,
                (Some(_), _) => moves::irregular(self.bytes(shape, *dtype, split)),
                (None, Some(held)) if held[index] != split => continue,
                (None, _) if split == Split::WHOLE && !may_be_whole => continue,
                // Of splits that tie, users expect that of the slowest axes.
                (None, _) => {
                    let depth: usize = split.axes().map(|it| it.1).sum();
                    self.work(POINTWISE, shape, *dtype, split) * (1.0 + 0.02 * depth as f64)
                }
            };
        }
    }

    fn plain(&self, op: &Op, value: &Value, split: Split) -> Option<f64> {
        let mut cost = self.work(POINTWISE, &value.shape, value.dtype, split);
        (split == Split::WHOLE || !value.args.is_empty()).then_some(())?;
        for &arg in &value.args {
            let argument = &self.values.list[arg];
            let (theirs, reaches) = axes::serving(op, value, argument, split)?;
            cost += self.costs[arg].routes.costs[theirs];
            let stays = |(dimension, axis): (usize, usize)| {
                let extents =
                    || [argument.shape[axis], value.shape[split.0[dimension].unwrap_or(0)]];
                reaches[dimension] == Reach::Same
                    || axes::stays(self.grid, dimension, extents(), |it| reaches[dimension].of(it))
            };
            if !theirs.axes().all(stays) {
                (!value.is_generated).then_some(())?;
                cost += moves::irregular(self.bytes(&argument.shape, argument.dtype, theirs));
            }
        }
        // A generated value is split as early as it can be, and never moved.
        Some(if value.is_generated { 0.0 } else { cost })
    }

    /// Each rank reduces its own part of a split axis, and then all reduce the gathered results.
    fn reduction(
        &self,
        value: &Value,
        (kind, reduced, keepdims): (Reduction, &[usize], bool),
        made: &mut Table<f64>,
        source: &mut Table<Split>,
    ) {
        let argument = &self.values.list[value.args[0]];
        let kept = axes::kept_axes(argument.shape.len(), reduced, keepdims);
        for theirs in self.grid.splits(&argument.shape) {
            let own = |axis: usize| {
                kept.iter().position(|&it| it == axis).filter(|_| !reduced.contains(&axis))
            };
            let split = Split(theirs.0.map(|it| it.and_then(own)));
            let bytes = self.bytes(&value.shape, value.dtype, split);
            let gather = |(dimension, _)| match kind {
                Reduction::ArgMax | Reduction::ArgMin => f64::INFINITY,
                _ => moves::regular(self.grid.extents[dimension], bytes),
            };
            let cost = self.costs[value.args[0]].routes.costs[theirs]
                + self.work(POINTWISE, &argument.shape, argument.dtype, theirs)
                + theirs.axes().filter(|it| reduced.contains(&it.1)).map(gather).sum::<f64>();
            if cost < made[split] {
                (made[split], source[split]) = (cost, theirs);
            }
        }
    }

    fn chain(&self, steps: &[Step], arg: usize) -> States {
        let mut states = States::new();
        let mut open =
            BTreeMap::from([(0_u32, (self.costs[arg].routes.costs.clone(), Table::of(0)))]);
        while let Some((done, (made, last))) = open.pop_first() {
            let (shape, dtype) = chains::after(steps, done, &self.values.list[arg]);
            let routes = match done {
                0 => Routes { costs: made, from: Table::of(None) },
                _ => Routes::new(self.grid, &shape, dtype.size(), &made),
            };
            let splits = self.grid.splits(&shape);
            let is_ready = |(at, step): &(usize, &Step)| {
                done >> at & 1 == 0 && step.prerequisites & !done == 0
            };
            for (at, step) in steps.iter().enumerate().filter(is_ready) {
                let (shape, dtype) = chains::after(steps, done | 1 << at, &self.values.list[arg]);
                let next =
                    open.entry(done | 1 << at).or_insert((Table::of(f64::INFINITY), Table::of(0)));
                let weight = if step.transform().is_some() { TRANSFORM } else { POINTWISE };
                for &split in &splits {
                    let sent = match (split.dimension_of(step.axis), &step.runs) {
                        (None, _) => 0.0,
                        (Some(_), Some(_)) if step.extent > 1 => {
                            moves::irregular(self.bytes(&shape, dtype, split))
                        }
                        (Some(_), _) => continue,
                    };
                    let cost = routes.costs[split] + sent + self.work(weight, &shape, dtype, split);
                    if cost < next.0[split] {
                        (next.0[split], next.1[split]) = (cost, at);
                    }
                }
            }
            states.insert(done, (routes, last));
        }
        states
    }

    fn forwards(&mut self) {
        for ((index, value), uses) in self.values.list.iter().enumerate().zip(self.values.uses()) {
            let (mut made, mut source, mut states) =
                (Table::of(f64::INFINITY), Table::of(Split::WHOLE), States::new());
            let splits = self.grid.splits(&value.shape);
            match &value.work {
                Work::Plain(Op::Input(_)) => self.input(index, &mut made),
                _ if uses == 0 => {}
                Work::Plain(Op::Reduce { kind, axes, keepdims }) if !value.is_generated => {
                    self.reduction(value, (*kind, axes, *keepdims), &mut made, &mut source);
                }
                Work::Plain(op) => splits
                    .iter()
                    .for_each(|&it| made[it] = self.plain(op, value, it).unwrap_or(f64::INFINITY)),
                Work::Chain(steps) => {
                    states = self.chain(steps, value.args[0]);
                    let (_, (routes, _)) = states.last_key_value().expect("a chain has steps");
                    splits
                        .iter()
                        .filter(|&&it| routes.from[it].is_none())
                        .for_each(|&it| made[it] = routes.costs[it]);
                }
            }
            let mut share = made.clone();
            splits.iter().for_each(|&it| share[it] /= uses.max(1) as f64);
            let routes = Routes::new(self.grid, &value.shape, value.dtype.size(), &share);
            self.costs.push(Costs { made, routes, source, states });
        }
    }

    fn way(&self, index: usize, split: Split) -> Way {
        let (value, costs) = (&self.values.list[index], &self.costs[index]);
        let mut actions = Vec::new();
        let args = match &value.work {
            Work::Plain(Op::Reduce { .. }) if !value.is_generated => vec![costs.source[split]],
            Work::Plain(op) => {
                let serving =
                    |&arg: &usize| axes::serving(op, value, &self.values.list[arg], split);
                value.args.iter().map(|it| serving(it).expect("the split has a cost").0).collect()
            }
            Work::Chain(steps) => {
                let (mut done, mut split) = ((1 << steps.len()) - 1, split);
                while done != 0 {
                    let (routes, last) = &costs.states[&done];
                    let path = routes.path(split);
                    split = path[0];
                    actions.extend(
                        path[1..]
                            .iter()
                            .rev()
                            .map(|&it| Action::MoveTo(it))
                            .chain([Action::Step(last[split])]),
                    );
                    done ^= 1 << last[split];
                }
                actions.reverse();
                vec![split]
            }
        };
        Way { split, args, actions }
    }

    /// The split for an output, and what it costs beyond having the value so.
    fn output(&self, index: usize) -> (Split, f64) {
        let Value { shape, dtype, .. } = &self.values.list[self.values.outputs[index]];
        let given = self.given.output(index).map(|boxes| self.grid.split_of(shape, boxes));
        // A result is often the next call's input.
        let inputs = self.values.list.iter().zip(self.held.iter().flatten());
        let alike = inputs.filter(|it| it.0.shape == *shape).map(|it| *it.1).next();
        let extra = |split| match given {
            Some(Some(own)) if own == split => 0.0,
            Some(Some(Split::WHOLE)) => f64::INFINITY,
            Some(_) => moves::irregular(self.bytes(shape, *dtype, split)),
            None => self.work(POINTWISE, shape, *dtype, split),
        };
        let costs = &self.costs[self.values.outputs[index]].routes.costs;
        let unlike = |split| {
            if given.is_none() && Some(split) != alike {
                TRIFLE + POINTWISE * self.bytes(shape, *dtype, split)
            } else {
                0.0
            }
        };
        let (split, _) = cheapest(self.grid.splits(shape), |it| costs[it] + extra(it) + unlike(it));
        (split, extra(split))
    }

    fn run(mut self) -> Choices {
        self.forwards();
        let mut wanted = vec![BTreeSet::new(); self.costs.len()];
        let mut choices = Choices { cost: 0.0, ways: Vec::new(), outputs: Vec::new() };
        for (index, &value) in self.values.outputs.iter().enumerate() {
            let (split, cost) = self.output(index);
            wanted[value].insert(split);
            choices.outputs.push(split);
            choices.cost += cost;
        }
        for (index, (value, costs)) in self.values.list.iter().zip(&self.costs).enumerate().rev() {
            let asked = std::mem::take(&mut wanted[index]);
            let mut origins = BTreeSet::from_iter(asked.iter().map(|&it| costs.routes.path(it)[0]));
            if asked.is_empty() && index < self.values.inputs {
                origins.insert(cheapest(self.grid.splits(&value.shape), |it| costs.made[it]).0);
            }
            if !value.is_generated && !origins.is_empty() {
                let (split, cost) = cheapest(origins, |split| {
                    let routes =
                        Routes::starting(self.grid, &value.shape, value.dtype.size(), split);
                    costs.made[split] + asked.iter().map(|&it| routes.costs[it]).sum::<f64>()
                });
                origins = [split].into();
                choices.cost += cost;
            }
            let ways = Vec::from_iter(origins.into_iter().map(|it| self.way(index, it)));
            for (&arg, &split) in ways.iter().flat_map(|it| value.args.iter().zip(&it.args)) {
                wanted[arg].insert(split);
                // The argument's own cost is added when its turn comes.
                choices.cost -=
                    if value.is_generated { 0.0 } else { self.costs[arg].routes.costs[split] };
            }
            choices.ways.push(ways);
        }
        choices.ways.reverse();
        choices
    }
}
