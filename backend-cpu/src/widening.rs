//! Joins loads of half a register that are neighbours in global memory.
//!
//! Half a register takes a shuffle to fill, and its lanes take more to transpose than those of a
//! whole one.

use fftsmith_ir::{Block, Kernel, Op, Place, Statement, Type, Value};
use rustc_hash::FxHashMap;

const HALF_BYTES: i64 = 8;

/// The same kernel with whole loads. It is for a target whose accesses need no alignment.
pub(crate) fn widened(kernel: &Kernel) -> Kernel {
    let mut kernel = kernel.clone();
    let mut widener = Widener { types: &mut kernel.types, halves: FxHashMap::default() };
    widener.block(&mut kernel.body);
    kernel
}

struct Widener<'a> {
    types: &'a mut Vec<Type>,
    /// For each load that was joined, the whole vector and its own first lane there.
    halves: FxHashMap<Value, (Value, u8)>,
}

impl Widener<'_> {
    fn block(&mut self, block: &mut Block) {
        self.pair_loads(block);
        for mut statement in std::mem::take(block) {
            match &mut statement {
                Statement::Let(value, op) if self.halves.contains_key(value) => {
                    let (whole, first) = self.halves[value];
                    let half = Op::Shuffle(whole, whole, vec![first, first + 1]);
                    let load = std::mem::replace(op, half);
                    if first == 0 {
                        block.push(Statement::Let(whole, load));
                    }
                }
                Statement::Let(_, Op::Extract(vector, lane)) => {
                    if let Some(&(whole, first)) = self.halves.get(vector) {
                        (*vector, *lane) = (whole, first + *lane);
                    }
                }
                Statement::If { body, .. } | Statement::Loop { body, .. } => self.block(body),
                _ => {}
            }
            block.push(statement);
        }
    }

    /// Finds the loads that follow one of the bytes just below, with only definitions in between.
    fn pair_loads(&mut self, block: &Block) {
        let mut single: FxHashMap<(Value, i64, Type), Value> = FxHashMap::default();
        for statement in block {
            let Statement::Let(value, op) = statement else {
                single.clear();
                continue;
            };
            let ty = self.types[value.index()];
            let (&Op::Load(Place::Global(base, bytes)), 2, 4) = (op, ty.lanes, ty.scalar.size())
            else {
                continue;
            };
            match single.remove(&(base, bytes.wrapping_sub(HALF_BYTES), ty)) {
                Some(lower) => {
                    let whole = Value(self.types.len() as u32);
                    self.types.push(ty.scalar.by(4));
                    self.halves.extend([(lower, (whole, 0)), (*value, (whole, 2))]);
                }
                None => _ = single.insert((base, bytes, ty), *value),
            }
        }
    }
}
