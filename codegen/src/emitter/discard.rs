//! Tells the cache which lines of a temporary a workgroup has used up.

use fftsmith_ir::{Advice, LINE_BYTES};
use fftsmith_optimizer::{Index, Spent};

use super::mapping::Row;
use super::state::Emitter;
use crate::error::CodegenError;
use crate::writer::THREAD;

impl Emitter<'_> {
    /// Discards each line that only the workgroup's rows read. They have made all their loads.
    pub fn discard(&mut self, spent: &Spent) -> Result<(), CodegenError> {
        let (rows, threads) = (self.plan.bundles, self.plan.threads);
        // Columns are only neighbours up to the edge of their array.
        let is_adjacent = spent.runs == 1
            || self.kernel.grid.len() == self.plan.slab_axes + 1
            || (spent.pitch / spent.run).is_multiple_of(rows);
        let lines = rows * spent.run / LINE_BYTES;
        if !is_adjacent || lines == 0 {
            return Ok(());
        }
        if self.unfenced_loads {
            self.barrier();
        }
        let pointer = self.buffer(&spent.buffer, true)?;
        let first_row = &Row::of(&Index::default(), self.kernel, &self.grid);
        let start = first_row.resolve(&spent.start, &[], &Index::default());
        let bytes = (self.grid.last_row() + 1) * spent.run;
        for first in (0..spent.runs * lines).step_by(threads) {
            let number = Index::variable(THREAD, threads) + first;
            let run = &start + number.quotient(lines) * spent.pitch;
            let skipped = (run.remainder(LINE_BYTES) * -1 + LINE_BYTES).remainder(LINE_BYTES);
            let within = skipped + number.remainder(lines) * LINE_BYTES;
            let guards = [-&number + (spent.runs * lines - 1), &bytes - &within - LINE_BYTES];
            self.guarded(&guards, |emitter| {
                emitter.advise(Advice::Discard, pointer, &(run + within))
            });
        }
        Ok(())
    }
}
