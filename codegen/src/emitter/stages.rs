//! Emits a kernel's stages in order, and the loop of a reduction around those that repeat.

use fftsmith_ir::{Type, Value};
use fftsmith_optimizer::Action;

use super::mapping::Point;
use super::state::{Emitter, Held};
use super::transform::Transform;
use crate::error::CodegenError;
use crate::plan::{Points, Spread};
use crate::writer::Running;

impl Emitter<'_> {
    pub fn stages(&mut self) -> Result<(), CodegenError> {
        while let Some(stage) = self.kernel.stages.get(self.held.len()) {
            match &stage.action {
                Action::Store(stores) => return self.store(stores),
                Action::Accumulate { .. } => self.repeat()?,
                _ if stage.repeated => self.repeat()?,
                _ => self.next_stage()?,
            }
        }
        Ok(())
    }

    /// Emits the next stage, up to the value that it accumulates if it does.
    fn next_stage(&mut self) -> Result<(), CodegenError> {
        let number = self.held.len();
        let held = match (&self.kernel.stages[number].action, &self.plan.stages[number].passes) {
            (&Action::Transform { value, axis, inverse }, Some(passes)) => {
                self.transform(Transform { number, value, axis, inverse }, passes)?
            }
            (Action::Transform { .. }, None) => {
                return Err(CodegenError::Unplanned { stage: number });
            }
            (&(Action::Hold(value) | Action::Accumulate { value, .. }), _) => {
                self.hold(number, value)?
            }
            (Action::Store(_), _) => return Ok(()),
        };
        self.held.push(held);
        Ok(())
    }

    /// The points at which a thread evaluates a stage apart from any transform, and whether they all
    /// lie in one bundle.
    pub fn own_points(&self, number: usize) -> (bool, Vec<Vec<Point>>) {
        let shape = &self.kernel.stages[number].shape;
        let spread = match self.plan.stages[number].points {
            Points::Of(earlier) => {
                return (self.held[earlier].is_bundled, self.held[earlier].groups.clone());
            }
            Points::Sweep(sweep) => return (false, vec![sweep.points(shape, &self.grid)]),
            Points::Mirrored(spread, axis) => {
                let points = self.grid.mirrored_points(shape, spread, axis);
                return (matches!(spread, Spread::Bundled(_)), vec![points]);
            }
            Points::Spread(spread) => spread,
            Points::Butterflies => Spread::Bundled(None),
        };
        (matches!(spread, Spread::Bundled(_)), vec![self.grid.points(shape, spread)])
    }

    pub fn hold(&mut self, number: usize, value: usize) -> Result<Held, CodegenError> {
        let (stage, (is_bundled, groups)) = (&self.kernel.stages[number], self.own_points(number));
        let values = self.evaluate(number, &groups, &[value])?.concat();
        let (shape, dtype) = (stage.shape.clone(), stage.steps[value].1);
        Ok(Held { shape, dtype, is_bundled, groups, values })
    }

    /// Emits the loop: the stages up to the one that accumulates.
    fn repeat(&mut self) -> Result<(), CodegenError> {
        let accumulation =
            self.kernel.stages.iter().enumerate().find_map(|(number, stage)| match &stage.action {
                Action::Accumulate { count, .. } => Some((number, Running::of(stage)?, count)),
                _ => None,
            });
        let Some((last, running, count)) = accumulation else { return self.next_stage() };
        let dtype = running.dtype;
        let start = running.start(self);
        let count = self.integer(count, Type::I64);
        let index = self.builder.declare(Type::I64);
        self.iteration = Some(index);
        // An iteration starts while the one before may still read any of shared memory.
        let was_being_read = std::mem::replace(&mut self.shared.is_being_read, true);
        self.builder.begin();
        while self.held.len() <= last {
            self.next_stage()?;
        }
        let (ty, mut variables) = (self.part_type(dtype), Vec::<[Value; 3]>::new());
        for term in self.held[last].values.clone() {
            let current = Vec::from_iter(start.iter().map(|_| self.builder.declare(ty)));
            let next = running.next(self, &current, term);
            variables.extend((0..start.len()).map(|it| [start[it], current[it], next[it]]));
        }
        let results = self.builder.end_loop(count, index, &variables);
        self.held[last].values =
            results.chunks(start.len()).map(|it| running.total(self, it)).collect();
        // The loop may not run at all, and then its barriers do not.
        self.shared.is_being_read = was_being_read || self.shared.bytes > 0;
        self.unfenced_loads = !self.kernel.overwritten.is_empty() || self.leg.is_some();
        self.iteration = None;
        Ok(())
    }
}
