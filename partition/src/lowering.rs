//! Following the search's choices for one rank. Every rank takes the same turns here, whatever its
//! boxes hold, so that their messages match.

use std::collections::HashMap;
use std::ops::Range;

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, Op, Reduction};
use fftsmith_dsl::tracing::{Arg, Operation};

use crate::axes::{self, Reach};
use crate::boxes::{Region, common, shape_of, volume};
use crate::chains::{self, Run, Step};
use crate::exchanges::Transposition;
use crate::grid::{Grid, Split};
use crate::moves::{Routes, Table};
use crate::restating::{reduction, restate};
use crate::search::{Action, Way};
use crate::terms::{Local, Terms, replaced};
use crate::values::{Value, Values, Work, elements};
use crate::{Base, Error, Partition, Schedule};

/// This rank's part of an array.
#[derive(Clone, Copy)]
struct Part<'a> {
    local: Local,
    name: &'a str,
    /// That of the whole array.
    shape: &'a [usize],
    split: Split,
}

/// The range of an axis that the rank at a coordinate reads.
type Reads<'a> = &'a dyn Fn(Range<usize>) -> Range<usize>;

struct Lowering<'a> {
    values: &'a Values,
    grid: &'a Grid,
    rank: usize,
    terms: Terms,
    /// For each value so far, its part in each split that it has been made in or moved to.
    parts: Vec<HashMap<Split, Local>>,
    routes: Vec<Option<Routes>>,
}

pub(crate) fn lower(partition: &Partition, rank: usize) -> Result<Schedule, Error> {
    let Partition { graph, values, given, grid, choices } = partition;
    let terms = Terms { schedule: Schedule { rank, ..Schedule::default() }, ..Terms::default() };
    let mut it = Lowering { values, grid, rank, terms, parts: Vec::new(), routes: Vec::new() };
    for (index, (value, ways)) in values.list.iter().zip(&choices.ways).enumerate() {
        let (mut parts, mut made) = (HashMap::new(), Table::of(f64::INFINITY));
        for way in ways {
            let local = match &value.work {
                Work::Plain(Op::Input(_)) => it.input(index, way.split, given.input(index)),
                Work::Plain(op) => it.plain(op, value, way)?,
                Work::Chain(steps) => it.chain(steps, value.args[0], way)?,
            };
            parts.insert(way.split, local);
            made[way.split] = 0.0;
        }
        it.routes.push(
            (!ways.is_empty()).then(|| Routes::new(grid, &value.shape, value.dtype.size(), &made)),
        );
        it.parts.push(parts);
    }
    for (index, (&value, &split)) in values.outputs.iter().zip(&choices.outputs).enumerate() {
        it.output(index, value, split, given.output(index))?;
    }
    Ok(it.terms.finish(graph.name())?)
}

impl<'a> Lowering<'a> {
    fn region(&self, shape: &[usize], split: Split) -> Region {
        self.grid.region(shape, split, self.rank)
    }

    fn note(&mut self, part: Part<'_>, what: &str) {
        let note = format!(
            "`{}` {} {:?}: {what}",
            part.name.escape_debug(),
            self.terms.dtype(part.local),
            part.shape
        );
        self.terms.round(part.local.stage).notes.push(note);
    }

    /// The ranks that take an array's elements from one another, of those that hold copies of it.
    fn peers(&self, split: Split) -> impl Iterator<Item = usize> + use<'a> {
        let (grid, own) = (self.grid, self.grid.coordinates(self.rank));
        (0..grid.ranks()).filter(move |&it| {
            (0..2).all(|at| split.0[at].is_some() || grid.coordinates(it)[at] == own[at])
        })
    }

    fn input(&mut self, index: usize, split: Split, given: Option<&[Region]>) -> Local {
        let (Value { name, dtype, shape, .. }, grid) = (&self.values.list[index], self.grid);
        let own = self.region(shape, split);
        self.terms.schedule.input_boxes.push(given.map_or(own.clone(), |it| it[self.rank].clone()));
        let Some(boxes) = given.filter(|it| grid.split_of(shape, it) != Some(split)) else {
            return self.terms.read(Base::Input(index), *dtype, shape_of(&own), 0);
        };
        let local = self.terms.read(Base::Input(index), *dtype, shape_of(&boxes[self.rank]), 0);
        self.note(Part { local, name, shape, split }, "from the boxes that were given");
        self.terms.remap(
            local,
            0..grid.ranks(),
            [&|it| boxes[it].clone(), &|it| grid.region(shape, split, it)],
            None,
        )
    }

    fn output(
        &mut self,
        index: usize,
        value: usize,
        split: Split,
        given: Option<&[Region]>,
    ) -> Result<(), Error> {
        let (part, grid) = (self.part(value, split)?, self.grid);
        let own = given.map_or_else(|| self.region(part.shape, split), |it| it[self.rank].clone());
        let dtype = self.terms.dtype(part.local);
        self.terms.schedule.outputs.push((dtype, volume(&own) * dtype.size()));
        self.terms.schedule.output_boxes.push(own);
        match given.filter(|it| grid.split_of(part.shape, it) != Some(split)) {
            None => self.terms.stores.push((part.local, Base::Output(index))),
            Some(boxes) => {
                self.note(part, "to the boxes that were given");
                let (peers, held) = (self.peers(split), |it| grid.region(part.shape, split, it));
                self.terms.remap(
                    part.local,
                    peers,
                    [&held, &|it| boxes[it].clone()],
                    Some(Base::Output(index)),
                );
            }
        }
        Ok(())
    }

    /// A value in a split, to which it is moved unless it has been before.
    fn part(&mut self, index: usize, split: Split) -> Result<Part<'a>, Error> {
        let Value { name, shape, is_generated, .. } = &self.values.list[index];
        let path = self.routes[index].as_ref().expect("a value with users is made").path(split);
        for pair in path.windows(2) {
            if !self.parts[index].contains_key(&pair[1]) {
                let from = Part { local: self.parts[index][&pair[0]], name, shape, split: pair[0] };
                let moved = self.moved(from, pair[1]);
                let moved = if *is_generated { self.terms.tabled(moved)? } else { moved };
                self.parts[index].insert(pair[1], moved);
            }
        }
        Ok(Part { local: self.parts[index][&split], name, shape, split })
    }

    /// The same array in a split that differs along one dimension of the grid.
    fn moved(&mut self, part: Part<'_>, to: Split) -> Local {
        let dimension = usize::from(part.split.0[0] == to.0[0]);
        let parts = |axis: usize| self.grid.parts(dimension, part.shape[axis]);
        let scattered = to.0[dimension].map(|axis| (axis, Vec::from_iter(parts(axis))));
        let Some(axis) = part.split.0[dimension] else {
            let (axis, parts) = scattered.expect("the splits differ");
            return self.terms.sliced(
                part.local,
                axis,
                parts[self.grid.coordinates(self.rank)[dimension]].clone(),
            );
        };
        let gathered = (axis, parts(axis).map(|it| it.len()).collect());
        let instead =
            to.0[dimension].map_or(String::new(), |it| format!(", and axis {it} is split"));
        self.note(part, &format!("axis {axis} becomes whole{instead}"));
        let peers = self.grid.line(self.rank, dimension).collect();
        self.terms.transpose(part.local, Transposition { peers, gathered, scattered })
    }

    /// What this rank's part of a result reads of an array. For a dimension of the grid, `reads` has
    /// the result's extent along it, and the range of the array's axis for a range of that.
    fn window(&mut self, part: Part<'_>, reads: [Option<(usize, Reads<'_>)>; 2]) -> Local {
        let grid = self.grid;
        let reaching = || {
            part.split
                .axes()
                .filter_map(|(dimension, axis)| Some((dimension, axis, reads[dimension]?)))
        };
        let held = |rank| grid.region(part.shape, part.split, rank);
        let wanted = |rank| {
            let mut region = held(rank);
            for (dimension, axis, (extent, reads)) in reaching() {
                region[axis] =
                    reads(grid.part(dimension, extent, grid.coordinates(rank)[dimension]));
            }
            region
        };
        if reaching().all(|(dimension, axis, (extent, reads))| {
            axes::stays(grid, dimension, [part.shape[axis], extent], reads)
        }) {
            let ranges = held(self.rank).into_iter().zip(wanted(self.rank)).enumerate();
            return ranges.fold(part.local, |x, (axis, (held, wanted))| {
                let start = wanted.start.saturating_sub(held.start);
                self.terms.sliced(x, axis, start..start + wanted.len())
            });
        }
        self.note(part, "stretches of a split axis");
        let peers = self.peers(part.split);
        self.terms.remap(part.local, peers, [&held, &wanted], None)
    }

    fn check_split(
        &self,
        name: &str,
        shape: &[usize],
        dtype: DType,
        split: Split,
    ) -> Result<(), Error> {
        if split == Split::WHOLE && self.grid.ranks() > 1 && self.values.must_be_split(shape, dtype)
        {
            return Err(Error::Whole { node: name.into(), shape: shape.into() });
        }
        Ok(())
    }

    fn plain(&mut self, op: &Op, value: &Value, way: &Way) -> Result<Local, Error> {
        let own = self.region(&value.shape, way.split);
        let mut parts = Vec::new();
        for (&arg, &split) in value.args.iter().zip(&way.args) {
            let argument = &self.values.list[arg];
            if way.split == Split::WHOLE && !argument.is_generated {
                self.check_split(&value.name, &argument.shape, argument.dtype, split)?;
            }
            parts.push(self.part(arg, split)?);
        }
        match *op {
            Op::Literal(number) => return Ok(self.terms.filled(number, value.dtype, Vec::new())),
            Op::Reduce { kind, ref axes, .. }
                if way.args[0].axes().any(|it| axes.contains(&it.1)) =>
            {
                let reduced = self.reduced(parts[0], kind, axes, value.dtype);
                return Ok(self.terms.reshaped(reduced, shape_of(&own)));
            }
            Op::Reshape | Op::Frames { .. } if way.split != Split::WHOLE => {
                parts[0].local = self.reached(op, value, parts[0], way.split);
            }
            _ => {}
        }
        // Arithmetic takes a literal as such, which lets the compiler use its value.
        let literal = |&arg: &usize| match self.values.list[arg] {
            Value { work: Work::Plain(Op::Literal(z)), dtype, .. } if dtype != DType::Bool => {
                Some(if dtype.is_complex() { Arg::Complex(z) } else { Arg::Real(z.re) })
            }
            _ => None,
        };
        let takes_literals =
            matches!(op, Op::Binary(_)) && value.args.iter().any(|it| literal(it).is_none());
        let args = value.args.iter().zip(&parts).map(|(arg, part)| {
            literal(arg).filter(|_| takes_literals).unwrap_or(Arg::Value(part.local.term))
        });
        let (shapes, shape) =
            (Vec::from_iter(parts.iter().map(|it| self.terms.shape(it.local))), shape_of(&own));
        let stage = parts.iter().map(|it| it.local.stage).max().unwrap_or(0);
        Ok(self.terms.call(
            restate(op, &shapes, value.dtype, &shape),
            args.collect(),
            value.dtype,
            shape,
            stage,
        ))
    }

    /// Just the elements that this rank's part of a reshape or of frames reads.
    fn reached(&mut self, op: &Op, value: &Value, part: Part<'_>, split: Split) -> Local {
        let argument = &self.values.list[value.args[0]];
        let (_, reaches) = axes::serving(op, value, argument, split).expect("the split was chosen");
        let reads = reaches.map(|reach| move |range| reach.of(range));
        let x = self.window(
            part,
            [0, 1].map(|at| Some((value.shape[split.0[at]?], &reads[at] as Reads<'_>))),
        );
        let own = self.region(&value.shape, split);
        if volume(&own) == 0 || !reaches.iter().any(|it| matches!(it, Reach::Flat { .. })) {
            return x;
        }
        // Whole rows of the argument may hold more than is needed at either end.
        let (groups, shape) = (axes::groups(part.shape, &value.shape), self.terms.shape(x));
        let flat = self
            .terms
            .reshaped(x, groups.iter().map(|it| elements(&shape[it[0].clone()])).collect());
        groups.into_iter().enumerate().fold(flat, |x, (axis, [_, to])| {
            match split.dimension_of(to.start).map(|it| reaches[it]) {
                Some(Reach::Flat { own: size, theirs }) => {
                    let start = own[to.start].start * size % theirs;
                    self.terms.sliced(x, axis, start..start + own[to.start].len() * size)
                }
                _ => x,
            }
        })
    }

    /// A reduction along axes of which some are split, with those kept.
    fn reduced(
        &mut self,
        mut part: Part<'_>,
        kind: Reduction,
        axes: &[usize],
        dtype: DType,
    ) -> Local {
        let partial = if kind == Reduction::Mean { Reduction::Sum } else { kind };
        let reduce = |terms: &mut Terms, x: Local, axes: &[usize]| {
            // A rank that has none of a split axis contributes nothing.
            let extent = |(axis, extent): (usize, usize)| match axes.contains(&axis) {
                true => usize::from(extent > 0 || part.split.dimension_of(axis).is_none()),
                false => extent,
            };
            let shape = terms.shape(x).into_iter().enumerate().map(extent).collect();
            terms.call(
                reduction(partial, axes, true),
                vec![Arg::Value(x.term)],
                dtype,
                shape,
                x.stage,
            )
        };
        let mut local = reduce(&mut self.terms, part.local, axes);
        for (dimension, axis) in part.split.axes().filter(|it| axes.contains(&it.1)) {
            let gathered = (
                axis,
                self.grid.parts(dimension, part.shape[axis]).map(|it| it.len().min(1)).collect(),
            );
            self.note(Part { local, ..part }, &format!("each rank's reduction along axis {axis}"));
            let peers = self.grid.line(self.rank, dimension).collect();
            let all =
                self.terms.transpose(local, Transposition { peers, gathered, scattered: None });
            local = reduce(&mut self.terms, all, &[axis]);
        }
        part.local = local;
        if kind != Reduction::Mean {
            return local;
        }
        let args = vec![
            Arg::Value(local.term),
            Arg::Real(axes.iter().map(|&it| part.shape[it] as f64).product()),
        ];
        self.terms.call(
            (Operation::Binary(Binary::Div), Vec::new()),
            args,
            dtype,
            self.terms.shape(local),
            local.stage,
        )
    }

    fn chain(&mut self, steps: &[Step], arg: usize, way: &Way) -> Result<Local, Error> {
        let Part { mut local, mut name, mut split, .. } = self.part(arg, way.args[0])?;
        let mut done = 0;
        for &action in &way.actions {
            let (shape, dtype) = chains::after(steps, done, &self.values.list[arg]);
            let part = Part { local, name, shape: &shape, split };
            match action {
                Action::MoveTo(to) => (local, split) = (self.moved(part, to), to),
                Action::Step(at) => {
                    let step = &steps[at];
                    if step.runs.is_none() {
                        self.check_split(&step.name, &shape, dtype, split)?;
                    }
                    (done, name) = (done | 1 << at, &step.name);
                    local =
                        self.step(step, part, chains::after(steps, done, &self.values.list[arg]).1);
                }
            }
        }
        Ok(local)
    }

    fn step(&mut self, step: &Step, part: Part<'_>, dtype: DType) -> Local {
        let (&Step { axis, extent, .. }, dimension) = (step, part.split.dimension_of(step.axis));
        if let (Some(op), None) = (&step.op, dimension) {
            let from = self.terms.shape(part.local);
            let shape = replaced(&from, axis, extent);
            let call = restate(op, &[from], dtype, &shape);
            return self.terms.call(
                call,
                vec![Arg::Value(part.local.term)],
                dtype,
                shape,
                part.local.stage,
            );
        }
        let own = self.region(&replaced(part.shape, axis, extent), part.split).swap_remove(axis);
        let (mut pieces, mut zeros, mut start) = (Vec::new(), 0, 0);
        for run in step.runs.iter().flatten() {
            let target = start
                ..start
                    + match run {
                        Run::Zeros(count) => *count,
                        Run::Copy(source) => source.len(),
                    };
            start = target.end;
            let Run::Copy(source) = run else {
                zeros += common(&own, &target).len();
                continue;
            };
            let reads = |range| match common(&range, &target) {
                it if it.is_empty() => 0..0,
                it => it.start - target.start + source.start..it.end - target.start + source.start,
            };
            let piece = match dimension {
                None => self.terms.sliced(part.local, axis, source.clone()),
                Some(dimension) => self.window(
                    part,
                    [0, 1].map(|it| (it == dimension).then_some((extent, &reads as Reads<'_>))),
                ),
            };
            pieces.push(self.terms.padded(piece, axis, std::mem::take(&mut zeros), 0));
        }
        let joined = self.terms.joined(&pieces, axis);
        self.terms.padded(joined, axis, 0, zeros)
    }
}
