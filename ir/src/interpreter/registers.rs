//! The values of all threads. Values share registers, so that a workgroup stays in the cache.

use rustc_hash::FxHashSet;

use crate::{Kernel, Statement, Value};

/// One value in all threads: each lane in turn, with an element for each thread.
#[derive(Clone, Default)]
pub(super) struct Register {
    /// The bits, zero-extended.
    pub bits: Vec<u64>,
    /// For each undefined element, the value that was first undefined. Empty if there is none.
    pub poison: Vec<Option<Value>>,
}

impl Register {
    pub fn clear(&mut self) {
        self.bits.clear();
        self.poison.clear();
    }

    #[inline]
    pub fn poison_at(&self, element: usize) -> Option<Value> {
        self.poison.get(element).copied().flatten()
    }

    /// Marks an element, once `bits` has its full length.
    #[inline]
    pub fn set_poison(&mut self, element: usize, origin: Option<Value>) {
        if origin.is_some() || !self.poison.is_empty() {
            self.poison.resize(self.bits.len(), None);
            self.poison[element] = origin;
        }
    }

    /// Adds a lane of another register as the next lane.
    pub fn push_lane(&mut self, from: &Self, lane: u8, threads: usize) {
        let elements = usize::from(lane) * threads..(usize::from(lane) + 1) * threads;
        if !from.poison.is_empty() {
            self.poison.resize(self.bits.len(), None);
            self.poison.extend_from_slice(&from.poison[elements.clone()]);
        } else if !self.poison.is_empty() {
            self.poison.resize(self.bits.len() + threads, None);
        }
        self.bits.extend_from_slice(&from.bits[elements]);
    }
}

/// The register of each value. A result never shares one with its operands.
pub(super) struct Registers {
    slots: Vec<usize>,
    registers: Vec<Register>,
}

impl Registers {
    pub fn new(kernel: &Kernel) -> Self {
        let mut allocator =
            Allocator { slots: vec![None; kernel.types.len()], free: Vec::new(), count: 0 };
        allocator.block(&kernel.body);
        let slots = allocator.slots.iter().map(|slot| slot.unwrap_or(usize::MAX)).collect();
        Self { slots, registers: vec![Register::default(); allocator.count] }
    }
}

impl std::ops::Index<Value> for Registers {
    type Output = Register;

    #[inline]
    fn index(&self, value: Value) -> &Register {
        &self.registers[self.slots[value.index()]]
    }
}

impl std::ops::IndexMut<Value> for Registers {
    #[inline]
    fn index_mut(&mut self, value: Value) -> &mut Register {
        &mut self.registers[self.slots[value.index()]]
    }
}

/// Walks backwards: a value takes a register at its last use, and frees it at its definition.
struct Allocator {
    slots: Vec<Option<usize>>,
    free: Vec<usize>,
    count: usize,
}

impl Allocator {
    fn reserve(&mut self, value: Value) {
        self.slots[value.index()].get_or_insert_with(|| {
            self.free.pop().unwrap_or_else(|| {
                self.count += 1;
                self.count - 1
            })
        });
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block.iter().rev() {
            statement.for_each_definition(|value| self.reserve(value));
            statement.for_each_use(|value| self.reserve(value));
            if matches!(statement, Statement::Loop { .. }) {
                // The next iteration needs again whatever comes from outside.
                let mut inside = FxHashSet::default();
                statement.walk(&mut |inner| inner.for_each_definition(|v| _ = inside.insert(v)));
                statement.walk(&mut |inner| {
                    inner.for_each_use(|value| {
                        if !inside.contains(&value) {
                            self.reserve(value);
                        }
                    });
                });
            }
            self.block(statement.body());
            statement.for_each_definition(|value| self.free.extend(self.slots[value.index()]));
        }
    }
}
