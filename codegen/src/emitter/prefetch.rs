//! Asks the cache for the lines that a later workgroup will load.
//!
//! A workgroup loads, computes and stores in turn. Where few share a compute unit, memory idles while
//! they compute, and the unit idles while they load. With their lines already in the cache, loads
//! take a fraction of the time.

use fftsmith_ir::{Advice, LINE_BYTES};
use fftsmith_optimizer::{
    Action, Buffer, FIRST_INNER, Fastest, FormulaStep, ITERATION, Index, Stage,
};

use super::mapping::Row;
use super::state::Emitter;
use crate::error::CodegenError;
use crate::writer::THREAD;

/// A load, and the direction in which a line holds `per_line` of its points.
struct Stream<'a> {
    buffer: &'a Buffer,
    offset: &'a Index,
    size: usize,
    direction: Fastest,
    per_line: usize,
}

impl<'a> Emitter<'a> {
    /// Prefetches for the stages that run now: those of the loop, or else all others. It does so
    /// once, after the first barrier, when the workgroup's own loads have arrived.
    pub fn prefetch(&mut self) -> Result<(), CodegenError> {
        let in_loop = self.iteration.is_some();
        let Some(distance) = self.plan.prefetch else { return Ok(()) };
        if std::mem::replace(&mut self.has_prefetched[usize::from(in_loop)], true) {
            return Ok(());
        }
        for stage in self.kernel.stages.iter().filter(|stage| stage.repeated == in_loop) {
            for stream in self.streams(stage) {
                self.prefetch_stream(stage, &stream, if in_loop { 0 } else { distance })?;
            }
        }
        Ok(())
    }

    /// The loads that come from memory, since no other row wants them.
    fn streams(&self, stage: &'a Stage) -> Vec<Stream<'a>> {
        let all_rows: u64 = self.kernel.grid.iter().map(|axis| 1 << axis.0).sum();
        let steps = stage.interior.as_ref().map_or(&stage.steps, |it| &it.steps);
        let mut streams: Vec<Stream> = Vec::new();
        for ((step, dtype), (plain, _)) in stage.steps.iter().zip(steps) {
            let (FormulaStep::Load(buffer, offset), FormulaStep::Load(_, plain)) = (step, plain)
            else {
                continue;
            };
            let is_known = streams.iter().any(|it| it.buffer == buffer);
            let Some(direction) = stage.fastest.filter(|_| !is_known) else {
                continue;
            };
            let variable = match direction {
                Fastest::Axis(axis) => Some(FIRST_INNER + axis),
                Fastest::Rows => self.kernel.grid.last().map(|axis| axis.0),
            };
            let step = variable.map_or(0, |it| plain.step_of(it)).max(1);
            if offset.variables() & all_rows == all_rows && step * dtype.size() < LINE_BYTES {
                let (size, per_line) = (dtype.size(), LINE_BYTES / (step * dtype.size()));
                streams.push(Stream { buffer, offset, size, direction, per_line });
            }
        }
        streams
    }

    fn prefetch_stream(
        &mut self,
        stage: &Stage,
        stream: &Stream,
        distance: usize,
    ) -> Result<(), CodegenError> {
        let (rows, threads) = (self.plan.bundles, self.plan.threads);
        // The workgroup's points, with the rows as their first axis, and one point for each line.
        let mut shape = [&[rows], &stage.shape[..]].concat();
        let axis = match stream.direction {
            Fastest::Rows => 0,
            Fastest::Axis(axis) => axis + 1,
        };
        shape[axis] = shape[axis].div_ceil(stream.per_line);
        // Workgroups whose columns lie in the same lines take a share of them each.
        let shares = if axis == 0 { (stream.per_line / rows).max(1) } else { 1 };
        let lines: usize = shape.iter().product();
        let (count, first) = (lines.div_ceil(shares), self.grid.first_of_all() + distance * rows);
        let share = first.quotient(rows).remainder(shares) * count;

        let iterations = self.kernel.stages.iter().find_map(|stage| match &stage.action {
            Action::Accumulate { count, .. } => Some(count),
            _ => None,
        });
        let next =
            iterations.map(|count| (Index::variable(ITERATION, count) + 1).lesser(count - 1));
        let extents = Vec::from_iter(shape.into_iter().map(Index::from));
        let pointer = self.pointer(stream.buffer, false)?;
        for start in (0..count).step_by(threads) {
            let number = Index::variable(THREAD, threads) + start;
            let mut at = (&number + &share).lesser(lines - 1).unflatten(&extents);
            at[axis] = &at[axis] * stream.per_line;
            let row = Row::among_all(&first, &at[0], self.kernel);
            let offset = row.resolve(stream.offset, &at[1..], &next.clone().unwrap_or_default());
            self.guarded(&[-&number + (count - 1), row.guard], |emitter| {
                emitter.advise(Advice::Prefetch, pointer, &(offset * stream.size));
            });
        }
        Ok(())
    }
}
