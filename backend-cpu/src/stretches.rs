//! Cuts a kernel at its barriers, and lays out the frames that carry values across the cuts.

use std::collections::{BTreeMap, BTreeSet};

use fftsmith_ir::{Statement, Value};
use rustc_hash::FxHashMap;

use crate::facts::{Class, Facts};
use crate::order::order;

/// What a workgroup does next.
pub(crate) enum Step<'k> {
    /// Each thread in turn runs the statements, and then makes the copies `(to, from)` at once.
    Stretch { statements: Vec<&'k Statement>, copies: Vec<(Value, Value)> },
    /// A loop with a barrier in it. Its variables live in the frames.
    Loop { count: Value, index: Value, body: Vec<Step<'k>> },
}

pub(crate) struct Stretches<'k> {
    pub steps: Vec<Step<'k>>,
    /// The place in a frame of each value that has one.
    pub slots: FxHashMap<Value, u64>,
    /// The place in the scratch of the first thread's frame.
    pub frames_start: u64,
    pub frame_bytes: u64,
    pub scratch_bytes: u64,
}

impl<'k> Stretches<'k> {
    pub fn new(facts: &Facts<'k>) -> Self {
        let kernel = facts.kernel;
        let mut cutter = Cutter {
            facts,
            stretch: 0,
            births: vec![usize::MAX; kernel.types.len()],
            deaths: BTreeMap::new(),
            variables: FxHashMap::default(),
        };
        let steps = cutter.cut(&kernel.body, Vec::new());
        let (slots, frame_bytes) = cutter.lay_out();
        let frames_start = u64::from(kernel.shared_bytes).next_multiple_of(64);
        let scratch_bytes = frames_start + frame_bytes * u64::from(kernel.workgroup_size);
        Self { steps, slots, frames_start, frame_bytes, scratch_bytes }
    }
}

struct Cutter<'a, 'k> {
    facts: &'a Facts<'k>,
    /// The number of the current stretch, in the order of the text.
    stretch: usize,
    /// The stretch that defines each value.
    births: Vec<usize>,
    /// The last stretch that needs the slot of each value that has one.
    deaths: BTreeMap<Value, usize>,
    /// The variable whose slot each result of a loop takes over.
    variables: FxHashMap<Value, Value>,
}

impl<'k> Cutter<'_, 'k> {
    fn cut(&mut self, block: &'k [Statement], last_copies: Vec<(Value, Value)>) -> Vec<Step<'k>> {
        let (mut steps, mut statements) = (Vec::new(), Vec::new());
        for statement in order(block, self.facts) {
            if !self.facts.synchronizes(statement) {
                statements.push(statement);
                continue;
            }
            let statements = std::mem::take(&mut statements);
            let &Statement::Loop { count, index, ref carried, ref body } = statement else {
                steps.extend(self.close(statements, Vec::new()));
                continue;
            };
            for each in carried {
                self.births[each.current.index()] = self.stretch;
                self.deaths.insert(each.current, self.stretch);
                self.variables.insert(each.result, each.current);
            }
            let entry = carried.iter().map(|each| (each.current, each.initial)).collect();
            steps.extend(self.close(statements, entry));
            let first = self.stretch;
            self.note_use(count);
            let body =
                self.cut(body, carried.iter().map(|each| (each.current, each.next)).collect());
            // What enters the loop is needed again in its next iteration.
            for (value, death) in &mut self.deaths {
                if self.births[value.index()] < first && *death >= first {
                    *death = self.stretch - 1;
                }
            }
            steps.push(Step::Loop { count, index, body });
        }
        steps.extend(self.close(statements, last_copies));
        steps
    }

    /// Ends a stretch, and gives it unless it is empty.
    fn close(
        &mut self,
        statements: Vec<&'k Statement>,
        copies: Vec<(Value, Value)>,
    ) -> Option<Step<'k>> {
        for statement in &statements {
            statement.for_each_definition(|value| self.births[value.index()] = self.stretch);
            statement.walk(&mut |inner| inner.for_each_use(|value| self.note_use(value)));
        }
        copies.iter().flat_map(|&(to, from)| [to, from]).for_each(|value| self.note_use(value));
        self.stretch += 1;
        (!statements.is_empty() || !copies.is_empty())
            .then_some(Step::Stretch { statements, copies })
    }

    fn note_use(&mut self, value: Value) {
        let value = self.variables.get(&value).copied().unwrap_or(value);
        if self.facts.class(value) == Class::Varying && self.births[value.index()] < self.stretch {
            self.deaths.insert(value, self.stretch);
        }
    }

    /// The slots, and the size of a frame. Values whose stretches do not overlap share a slot.
    fn lay_out(&self) -> (FxHashMap<Value, u64>, u64) {
        // A vector or a mask takes a whole register. Those come first, and so stay aligned.
        let size = |value| if self.facts.kernel.type_of(value).lanes > 1 { 16 } else { 8 };
        let mut values: Vec<Value> = self.deaths.keys().copied().collect();
        values.sort_by_key(|value| self.births[value.index()]);
        let (mut slots, mut end) = (FxHashMap::default(), 0);
        for bytes in [16, 8] {
            let mut taken = BTreeSet::new();
            for &value in values.iter().filter(|&&value| size(value) == bytes) {
                let slot = match taken.first() {
                    Some(&(death, slot)) if death < self.births[value.index()] => {
                        taken.pop_first();
                        slot
                    }
                    _ => {
                        end += bytes;
                        end - bytes
                    }
                };
                taken.insert((self.deaths[&value], slot));
                slots.insert(value, slot);
            }
        }
        for (&result, variable) in &self.variables {
            slots.insert(result, slots[variable]);
        }
        (slots, u64::next_multiple_of(end, 16))
    }
}
