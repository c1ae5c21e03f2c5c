//! Loads and stores vectors whose lanes may lie anywhere.
//!
//! Lanes that lie close together move as whole vectors and shuffles, under a mask where an axis ends.
//! Lanes that lie apart each move a run of adjacent elements, which a transposition sorts out. A
//! vector that straddles two pieces goes through the scratch, one lane at a time.

use fftsmith_ir::{Advice, BinaryOp, Comparison, Op, Place, Scalar, Value};
use fftsmith_optimizer::Index;
use rustc_hash::FxHashMap;

use super::scratch::LINE_BYTES;
use super::shuffles::{assemble, from_runs, to_runs};
use super::spacing::{Piece, Run, extremes, runs};
use super::state::{Loops, Written};
use crate::error::CodegenError;
use crate::plan::Prefetch;
use crate::writer::{GROUP, LANE, by_lane, is_for_vectors};

/// Where accesses go, and the lanes that they concern.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Memory {
    /// The address of a buffer or a table, unless it is the scratch.
    pub pointer: Option<Value>,
    /// What offsets count.
    pub scalar: Scalar,
    pub last: Index,
    /// A store happens where this is 0 or more.
    pub guard: Index,
}

/// The most adjacent elements that a lane moves at once.
pub(super) fn longest_run(scalar: Scalar, lanes: usize) -> usize {
    if scalar.is_float() { lanes } else { 1 }
}

/// The first elements of the vectors that cover a piece's lanes at these constants, and their width.
pub(super) fn windows(piece: &Piece, constants: &[i64], lanes: usize) -> (Vec<i64>, usize) {
    let (least, most) =
        piece.pattern.iter().fold((0, 0), |(least, most), &it| (it.min(least), it.max(most)));
    let (low, end) = (least + constants[0], most + constants[constants.len() - 1] + 1);
    let width = lanes.min(1 << (end - low).ilog2());
    ((low..end).step_by(width).map(|start| start.min(end - width as i64)).collect(), width)
}

/// Accesses by memory, in the order in which those first appear.
fn by_memory<T>(accesses: impl IntoIterator<Item = (Memory, T)>) -> Vec<(Memory, Vec<T>)> {
    let mut groups: Vec<(Memory, Vec<T>)> = Vec::new();
    for (memory, access) in accesses {
        match groups.iter_mut().find(|group| group.0 == memory) {
            Some(group) => group.1.push(access),
            None => groups.push((memory, vec![access])),
        }
    }
    groups
}

impl Loops<'_> {
    fn place(&mut self, memory: &Memory, offset: &Index) -> Place {
        self.place_of_bytes(memory, &(offset * memory.scalar.size() as usize))
    }

    fn place_of_bytes(&mut self, memory: &Memory, bytes: &Index) -> Place {
        match memory.pointer {
            Some(pointer) => self.writer.global(pointer, bytes),
            None => self.writer.in_shared(bytes),
        }
    }

    /// Asks for the line that a later load wants in place of `width` elements at an `offset`, once for each
    /// line. Lanes are a `step` apart. The tables of transforms, which all workgroups share, need none.
    fn prefetch(&mut self, memory: &Memory, offset: &Index, width: usize, step: i64) {
        let size = i64::from(memory.scalar.size());
        let later = match self.plan.prefetch {
            Some(Prefetch::Lanes(lanes)) => offset + step * lanes as i64,
            Some(Prefetch::NextWorkgroup) => {
                offset.replaced(GROUP, &(Index::variable(GROUP, &self.rows.groups) + 1))
            }
            None => return,
        };
        let starts_a_line =
            (offset.offset() * size).rem_euclid(LINE_BYTES as i64) < width as i64 * size;
        if let Some(pointer) = memory.pointer.filter(|_| later != *offset && starts_a_line) {
            self.writer.advise(Advice::Prefetch, pointer, &(later * size));
        }
    }

    /// The vector at each of these offsets.
    pub fn load(&mut self, loads: &[(Memory, Index)]) -> Result<Vec<Value>, CodegenError> {
        let mut loaded = FxHashMap::default();
        for (memory, offsets) in
            by_memory(loads.iter().map(|(memory, offset)| (memory.clone(), offset)))
        {
            for run in
                runs(&offsets, &memory.last, longest_run(memory.scalar, self.plan.lanes), false)
            {
                let values = match run.pieces.is_empty() {
                    true => self.load_apart(&memory, &run),
                    false => self.load_pieces(&memory, &run)?,
                };
                for (&constant, value) in run.constants.iter().zip(values) {
                    loaded.entry((memory.clone(), &run.base + constant)).or_insert(value);
                }
            }
        }
        Ok(loads.iter().map(|load| loaded[load]).collect())
    }

    /// The offset of a run's start in a lane. Lanes past the last repeat that.
    fn start_in_lane(memory: &Memory, run: &Run, lane: impl Into<Index>) -> Index {
        run.base.replaced(LANE, &memory.last.clone().lesser(lane)) + run.constants[0]
    }

    /// The place of a run's start in each lane, up to the last that may stand for a point.
    fn places_apart(&mut self, memory: &Memory, run: &Run) -> Vec<Place> {
        let (lanes, width) = (memory.last.bounds().1 as usize + 1, run.constants.len());
        if 2 * width * memory.scalar.size() as usize >= LINE_BYTES
            && !is_for_vectors(&run.base, self.plan.lanes)
        {
            (0..lanes).for_each(|lane| {
                self.prefetch(
                    memory,
                    &(run.base.replaced(LANE, &lane.into()) + run.constants[0]),
                    width,
                    0,
                )
            });
        }
        let bytes = Self::start_in_lane(memory, run, Index::variable(LANE, lanes))
            * memory.scalar.size() as usize;
        if !is_for_vectors(&bytes, self.plan.lanes) {
            return (0..lanes)
                .map(|lane| self.place(memory, &Self::start_in_lane(memory, run, lane)))
                .collect();
        }
        let own = bytes.filter(|atom, _| by_lane(atom.variables()));
        let own = &own - own.bounds().0;
        let (shared, offsets) =
            (self.place_of_bytes(memory, &(bytes - &own)), self.writer.each_lane(&own, lanes));
        let place = |own: Value| match shared {
            Place::Global(base, bytes) => {
                Place::Global(self.writer.builder.offset(base, own), bytes)
            }
            Place::Shared(base, bytes) => {
                Place::Shared(self.writer.builder.binary(BinaryOp::Add, base, own), bytes)
            }
        };
        offsets.into_iter().map(place).collect()
    }

    fn load_apart(&mut self, memory: &Memory, run: &Run) -> Vec<Value> {
        let (places, ty) =
            (self.places_apart(memory, run), memory.scalar.by(run.constants.len() as u8));
        let mut runs =
            Vec::from_iter(places.into_iter().map(|place| self.writer.builder.load(place, ty)));
        runs.resize(self.plan.lanes, runs[runs.len() - 1]);
        from_runs(&mut self.writer.builder, &runs)
    }

    /// A run's vectors by the first of its pieces that holds, or else lane by lane.
    fn load_pieces(&mut self, memory: &Memory, run: &Run) -> Result<Vec<Value>, CodegenError> {
        let zero = self.writer.builder.emit(Op::Const(0), memory.scalar.by(self.plan.lanes as u8));
        let guards = Vec::from_iter(run.pieces.iter().map(|it| &it.guards[..]));
        self.first_that_holds(&guards, &vec![zero; run.constants.len()], &mut |this, number| {
            match run.pieces.get(number) {
                Some(piece) => Ok(this.load_piece(memory, run, piece)),
                None => this.load_by_lane(memory, run),
            }
        })
    }

    /// The mask of a window's elements that belong to the lanes up to the last, unless all do.
    fn mask(
        &mut self,
        memory: &Memory,
        run: &Run,
        piece: &Piece,
        (start, width): (i64, usize),
    ) -> Option<Value> {
        let step = piece.step.filter(|&step| step != 0 && memory.last.as_const().is_none())?;
        let (end, numbers) = (&memory.last * step - start, self.writer.lane_numbers(width));
        let limit = if step > 0 {
            end + run.constants[run.constants.len() - 1] + 1
        } else {
            end + run.constants[0] - 1
        };
        let limit = self.writer.natural(&limit);
        let limit = self.writer.builder.pack(&vec![limit; width]);
        let [low, high] = if step > 0 { [numbers, limit] } else { [limit, numbers] };
        Some(self.writer.builder.compare(Comparison::Less, low, high))
    }

    fn load_piece(&mut self, memory: &Memory, run: &Run, piece: &Piece) -> Vec<Value> {
        let (starts, width) = windows(piece, &run.constants, self.plan.lanes);
        let load = |&start: &i64| {
            let (place, mask) = (
                self.place(memory, &(&piece.start + start)),
                self.mask(memory, run, piece, (start, width)),
            );
            if let Some(step) = piece.step.filter(|&it| it != 0) {
                self.prefetch(memory, &(&piece.start + start), width, step);
            }
            self.writer.builder.emit(
                mask.map_or(Op::Load(place), |mask| Op::LoadIf(place, mask)),
                memory.scalar.by(width as u8),
            )
        };
        let vectors = Vec::from_iter(starts.iter().map(load));
        let vector = |&constant: &i64| {
            let lane = |lane: usize| {
                let element = piece.pattern[lane.min(piece.pattern.len() - 1)] + constant;
                let window = starts.partition_point(|start| start + width as i64 <= element);
                (vectors[window], (element - starts[window]) as usize)
            };
            assemble(&mut self.writer.builder, &Vec::from_iter((0..self.plan.lanes).map(lane)))
        };
        run.constants.iter().map(vector).collect()
    }

    /// The place of a lane of one of several vectors, in scratch from byte `start` on.
    fn spare(&mut self, start: usize, scalar: Scalar, vector: usize, lane: &Index) -> Place {
        self.writer.in_shared(&((lane + vector * self.plan.lanes) * scalar.size() as usize + start))
    }

    fn load_by_lane(&mut self, memory: &Memory, run: &Run) -> Result<Vec<Value>, CodegenError> {
        let (ty, count) = (memory.scalar.by(self.plan.lanes as u8), run.constants.len());
        let start = self.scratch.take(count * ty.size() as usize);
        self.repeat(&self.plan.lanes.into(), |this, lane| {
            let first = Self::start_in_lane(memory, run, &lane) - run.constants[0];
            for (number, &constant) in run.constants.iter().enumerate() {
                let (from, to) = (
                    this.place(memory, &(&first + constant)),
                    this.spare(start, ty.scalar, number, &lane),
                );
                let value = this.writer.builder.load(from, ty.scalar.by(1));
                this.writer.builder.store(to, value);
            }
            Ok(())
        })?;
        self.scratch.release(start);
        let load = |number: usize| {
            let place = self.spare(start, ty.scalar, number, &Index::default());
            self.writer.builder.load(place, ty)
        };
        Ok((0..count).map(load).collect())
    }

    /// Stores each vector at its offset.
    pub fn store(&mut self, stores: Vec<(Memory, (Index, Value))>) -> Written {
        for (memory, stores) in by_memory(stores) {
            let offsets = Vec::from_iter(stores.iter().map(|store| &store.0));
            let values: FxHashMap<&Index, Value> =
                stores.iter().map(|store| (&store.0, store.1)).collect();
            let guards = extremes(&memory.guard, &memory.last);
            let Some(open) = self.writer.open(guards.as_ref().map_or(&[], |it| &it[1..])) else {
                continue;
            };
            for run in
                runs(&offsets, &memory.last, longest_run(memory.scalar, self.plan.lanes), true)
            {
                let own = Vec::from_iter(run.constants.iter().map(|&it| values[&(&run.base + it)]));
                match &guards {
                    _ if !by_lane(memory.guard.variables()) => {
                        self.store_together(&memory, &run, &own, &[])?
                    }
                    Some([everywhere, _]) if everywhere.bounds().1 >= 0 => {
                        self.store_together(&memory, &run, &own, std::slice::from_ref(everywhere))?
                    }
                    _ => self.store_by_lane(&memory, &run, &own)?,
                }
            }
            self.writer.close(open);
        }
        Ok(())
    }

    /// Stores all lanes of a run at once where the `guards` hold, and otherwise lane by lane.
    fn store_together(
        &mut self,
        memory: &Memory,
        run: &Run,
        values: &[Value],
        guards: &[Index],
    ) -> Written {
        let mut ways = Vec::from_iter(run.pieces.iter().map(|it| [guards, &it.guards].concat()));
        ways.extend(run.pieces.is_empty().then(|| guards.to_vec()));
        let mut write = |this: &mut Self, number: usize| {
            match run.pieces.get(number) {
                Some(piece) => this.store_piece(memory, run, values, piece),
                None if number < ways.len() => this.store_apart(memory, run, values),
                None => this.store_by_lane(memory, run, values)?,
            }
            Ok(Vec::new())
        };
        self.first_that_holds(&Vec::from_iter(ways.iter().map(Vec::as_slice)), &[], &mut write)
            .map(drop)
    }

    /// Lanes past the last go to its address, and before it, so that it overwrites them.
    fn store_apart(&mut self, memory: &Memory, run: &Run, values: &[Value]) {
        let runs = to_runs(&mut self.writer.builder, values);
        let mut stores = Vec::from_iter(self.places_apart(memory, run).into_iter().zip(runs));
        if memory.last.as_const().is_none() {
            stores.reverse();
        }
        stores.into_iter().for_each(|(place, run)| self.writer.builder.store(place, run));
    }

    fn store_piece(&mut self, memory: &Memory, run: &Run, values: &[Value], piece: &Piece) {
        let (starts, width) = windows(piece, &run.constants, self.plan.lanes);
        let mut elements = vec![(values[0], 0); values.len() * piece.pattern.len()];
        for (&constant, &value) in run.constants.iter().zip(values) {
            for (lane, distance) in piece.pattern.iter().enumerate() {
                elements[(distance + constant - starts[0]) as usize] = (value, lane);
            }
        }
        for &start in &starts {
            let value = assemble(
                &mut self.writer.builder,
                &elements[(start - starts[0]) as usize..][..width],
            );
            let place = self.place(memory, &(&piece.start + start));
            if self.plan.prefetch == Some(Prefetch::NextWorkgroup) {
                self.prefetch(memory, &(&piece.start + start), width, 0);
            }
            match self.mask(memory, run, piece, (start, width)) {
                Some(mask) => self.writer.builder.store_if(place, value, mask),
                None => self.writer.builder.store(place, value),
            }
        }
    }

    fn store_by_lane(&mut self, memory: &Memory, run: &Run, values: &[Value]) -> Written {
        let start =
            self.scratch.take(values.len() * self.plan.lanes * memory.scalar.size() as usize);
        for (number, &value) in values.iter().enumerate() {
            let place = self.spare(start, memory.scalar, number, &Index::default());
            self.writer.builder.store(place, value);
        }
        self.scratch.release(start);
        self.repeat(&(&memory.last + 1), |this, lane| {
            let Some(open) = this.writer.open(&[memory.guard.replaced(LANE, &lane)]) else {
                return Ok(());
            };
            for (number, &constant) in run.constants.iter().enumerate() {
                let (from, to) = (
                    this.spare(start, memory.scalar, number, &lane),
                    this.place(memory, &(run.base.replaced(LANE, &lane) + constant)),
                );
                let value = this.writer.builder.load(from, memory.scalar.by(1));
                this.writer.builder.store(to, value);
            }
            this.writer.close(open);
            Ok(())
        })
    }
}
