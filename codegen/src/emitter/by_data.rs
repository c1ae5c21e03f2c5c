//! The last stage of a scatter, whose addresses come from data.

use fftsmith_dsl::DType;
use fftsmith_optimizer::{Index, Store};

use super::state::Emitter;
use crate::error::CodegenError;

impl Emitter<'_> {
    pub fn fold_into_memory(&mut self, stores: &[Store]) -> Result<(), CodegenError> {
        let number = self.held.len();
        let folds = Vec::from_iter(stores.iter().filter_map(|store| Some((store, store.folded?))));
        let wanted =
            Vec::from_iter(folds.iter().flat_map(|(store, (_, data))| [store.value, *data]));
        let ((_, groups), steps) = (self.own_points(number), &self.kernel.stages[number].steps);
        let (values, rows) = (self.evaluate(number, &groups, &wanted)?, self.rows(&groups));
        for (point, values) in groups.iter().flatten().zip(values) {
            for (&(store, (fold, data)), values) in folds.iter().zip(values.chunks(2)) {
                let (pointer, row) = (self.buffer(&store.buffer, true)?, &rows[&point.bundle]);
                let term = self.integer_in(values[0][0], DType::Int64);
                let position = self.integer_in(values[1][0], steps[data].1);
                let offset = row.resolve(&store.offset, &point.at, &Index::default());
                self.guarded(&[row.guard.clone(), point.guard.clone()], |writer| {
                    writer.scatter(fold, pointer, &offset, [position, term])
                });
            }
        }
        Ok(())
    }
}
