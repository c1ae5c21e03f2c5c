//! A kernel's last stage, which writes to memory.

use fftsmith_dsl::DType;
use fftsmith_ir::{BinaryOp, Conversion, Op, Scalar, Type, Value};
use fftsmith_optimizer::{Index, Store, arithmetic};

use rustc_hash::FxHashMap;

use super::formula::is_pair;
use super::state::Emitter;
use crate::arithmetic::Pair;
use crate::error::CodegenError;
use crate::writer::{is_storage, may_branch};

/// One store.
struct Write {
    guards: [Index; 3],
    pointer: Value,
    bytes: Index,
    value: Value,
}

impl Emitter<'_> {
    pub fn store(&mut self, stores: &[Store]) -> Result<(), CodegenError> {
        if stores.iter().any(|store| store.folded.is_some()) {
            return self.fold_into_memory(stores);
        }
        let number = self.held.len();
        let (is_bundled, groups) = self.own_points(number);
        let values =
            self.evaluate(number, &groups, &Vec::from_iter(stores.iter().map(|it| it.value)))?;
        let steps = &self.kernel.stages[number].steps;
        let dtype = |store: &Store| steps[store.value].1;
        let follows = |first: &Store, second: &Store| {
            (&first.buffer, &first.guard) == (&second.buffer, &second.guard)
                && is_pair(&first.offset, &second.offset, dtype(first))
        };
        let rows = self.rows(&groups);
        let mut writes = Vec::new();
        for (position, store) in stores.iter().enumerate() {
            if stores.iter().any(|first| follows(first, store)) {
                continue;
            }
            let partner = stores.iter().position(|second| follows(store, second));
            let pointer = self.buffer(&store.buffer, true)?;
            let mut spots = self.spots(number, &store.offset, &groups[0]).into_iter().flatten();
            for (point, values) in groups.iter().flatten().zip(&values) {
                let value = match partner {
                    Some(second) => {
                        self.pair_for_memory([values[position][0], values[second][0]], dtype(store))
                    }
                    None => self.for_memory(values[position], dtype(store)),
                };
                let row = &rows[&point.bundle];
                let resolve = |index: &Index| row.resolve(index, &point.at, &Index::default());
                let guard = Some(resolve(&store.guard))
                    .filter(|guard| guard.bounds().0 < 0)
                    .unwrap_or_default();
                let (within, offset) = match spots.next() {
                    Some(spot) => (spot.guard, spot.offset),
                    None => (row.guard.clone(), resolve(&store.offset)),
                };
                let guards = [within, point.guard.clone(), guard];
                writes.push(Write { guards, pointer, bytes: offset * dtype(store).size(), value });
            }
        }
        for spent in self.leg.iter().flat_map(|leg| &leg.spent).collect::<Vec<_>>() {
            self.discard(spent)?;
        }
        // A row's other threads may not have read yet what this one overwrites.
        // Neither may a thread past the end of the grid, which must not branch on what it reads.
        let repeats_a_row = rows.values().any(|row| row.guard.bounds().0 < 0);
        let alone = self.plan.bundle_threads == 1
            && is_bundled
            && !(repeats_a_row && self.kernel.stages.iter().any(may_branch));
        if self.unfenced_loads && !(alone && self.held.iter().all(|held| held.is_bundled)) {
            self.barrier();
        }
        if self.plan.stages[number].sweep().is_some() {
            writes = self.joined(writes);
        }
        for run in writes.chunk_by(|a, b| a.guards[0] == b.guards[0]) {
            self.guarded(&run[0].guards[..1], |writer| {
                for run in run.chunk_by(|a, b| a.guards == b.guards) {
                    writer.guarded(&run[0].guards[1..], |writer| {
                        for write in run {
                            let place = writer.global(write.pointer, &write.bytes);
                            writer.builder.store(place, write.value);
                        }
                    });
                }
            });
        }
        Ok(())
    }

    /// Makes one write of each two complex numbers that fill an aligned vector together.
    fn joined(&mut self, writes: Vec<Write>) -> Vec<Write> {
        let mut joined: Vec<Write> = Vec::with_capacity(writes.len());
        let mut halves: FxHashMap<_, usize> = FxHashMap::default();
        for write in writes {
            let ty = self.builder.type_of(write.value);
            let key = |bytes: Index| (write.pointer, bytes, write.guards.clone(), ty);
            if let Some(lower) = halves.remove(&key(&write.bytes - ty.size() as usize)) {
                let parts = [joined[lower].value, write.value].map(|pair| self.parts_of(pair));
                joined[lower].value = self.builder.pack(&parts.concat());
                continue;
            }
            if ty == Scalar::F32.by(2) && write.bytes.remainder(16).as_const() == Some(0) {
                halves.insert(key(write.bytes.clone()), joined.len());
            }
            joined.push(write);
        }
        joined
    }

    /// The two lanes of a pair, from the vectors that it was gathered from.
    fn parts_of(&mut self, pair: Value) -> [Value; 2] {
        [0, 1].map(|lane| match self.builder.definition(pair) {
            Some(&Op::Shuffle(a, b, ref picks)) => {
                let (pick, width) = (picks[usize::from(lane)], self.builder.type_of(a).lanes);
                self.builder.extract(if pick < width { a } else { b }, pick % width)
            }
            _ => self.builder.extract(pair, lane),
        })
    }

    /// Two reals that are neighbours in memory, as one value.
    fn pair_for_memory(&mut self, pair: Pair, dtype: DType) -> Value {
        if !is_storage(dtype) {
            return self.for_memory(pair, arithmetic(dtype, true));
        }
        let stored = pair.map(|part| self.stored_form(part, dtype, dtype));
        let builder = &mut self.builder;
        let [low, high] = stored.map(|it| builder.convert(Conversion::ZeroExtend, it, Scalar::I32));
        let width = builder.integer(Type::I32, 8 * dtype.size() as i64);
        let high = builder.binary(BinaryOp::ShiftLeft, high, width);
        let both = builder.binary(BinaryOp::Or, low, high);
        if dtype.size() == 1 {
            builder.convert(Conversion::Truncate, both, Scalar::I16)
        } else {
            both
        }
    }

    /// A value as memory holds it.
    fn for_memory(&mut self, value: Pair, dtype: DType) -> Value {
        if dtype.is_complex() {
            self.math(dtype).vector(value)
        } else {
            self.stored_form(value[0], dtype, dtype)
        }
    }
}
