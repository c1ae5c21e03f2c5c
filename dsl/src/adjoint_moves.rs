//! The adjoints of the operations that move elements. Where one is copied, its gradients add up.

use crate::dtype::DType;
use crate::error::Kind;
use crate::indexing::slice;
use crate::modes::PadMode;
use crate::operation::{ByIndex, Operation, Setting};
use crate::options::{PadOptions, SliceOptions};
use crate::size::Size;
use crate::step::Step;
use crate::value::Value;

impl<'b> Step<'b> {
    /// `x` with zeros on either side of an axis.
    fn padded(&self, x: Value<'b>, axis: usize, before: &Size, after: &Size) -> Value<'b> {
        let options = PadOptions::new().axis(axis as i64);
        x.pad(options.before(self.length(before)).after(self.length(after)))
    }

    pub(crate) fn through_pad(&self, g: Value<'b>, dtype: DType) -> Result<Value<'b>, Kind> {
        let (options, from) = (self.options(), self.shape(0));
        let axis = options.axis(from.len())?;
        let (n, before) = (&from[axis], options.size("before")?.unwrap_or(0.into()));
        let after = options.size("after")?.unwrap_or(0.into());
        let middle = g.slice(self.range(axis, &before, n));
        let mode = options.named("mode")?.unwrap_or_default();
        let skipped = Size::from(i64::from(mode == PadMode::Reflect));
        let room = |width: &Size| &(n - &skipped) - width;
        match mode {
            PadMode::Zero | PadMode::Constant => return Ok(middle),
            _ if mode != PadMode::Edge
                && room(&before).is_natural()
                && room(&after).is_natural() => {}
            // The padding may copy a point any number of times.
            _ => {
                let mut settings = self.call.settings.clone();
                settings.retain(|(key, _)| *key != "axis");
                let own = self.generate(Operation::Arange, n, DType::Int64);
                let sources = self.apply(Operation::Pad, &[own.into()], settings);
                return Ok(self.zeros(from, dtype).scatter_add(sources, g, axis as i64));
            }
        }
        let sides = [(0.into(), &before, true), (&before + n, &after, false)];
        let sides = sides.into_iter().filter(|it| it.1.as_const() != Some(0));
        Ok(sides.fold(middle, |sum, (start, width, is_first)| {
            let mut side = g.slice(self.range(axis, &start, width));
            if mode != PadMode::Wrap {
                side = side.slice(SliceOptions::new().axis(axis as i64).step(-1));
            }
            sum + match is_first == (mode == PadMode::Wrap) {
                true => self.padded(side, axis, &room(width), &skipped),
                false => self.padded(side, axis, &skipped, &room(width)),
            }
        }))
    }

    pub(crate) fn through_slice(&self, g: Value<'b>, dtype: DType) -> Result<Value<'b>, Kind> {
        let (options, from) = (self.options(), self.shape(0));
        let axis = options.axis(from.len())?;
        let (start, step, count) = slice(&from[axis], &options)?;
        let after = &(&from[axis] - &start) - &count;
        // The optimizer spares a transform the work on zeros that it knows as padding.
        Ok(match step == 1 && start.is_natural() && after.is_natural() {
            true => self.padded(g, axis, &start, &after),
            false => {
                self.likewise(Operation::SetSlice, &[self.zeros(from, dtype).into(), g.into()])
            }
        })
    }

    pub(crate) fn through_roll(&self, g: Value<'b>) -> Result<Value<'b>, Kind> {
        let options = self.options();
        let (axis, shift) = (options.axis(self.shape(0).len())?, options.required_size("shift")?);
        Ok(g.roll(axis as i64, self.length(&-&shift)))
    }

    pub(crate) fn through_transpose(&self, g: Value<'b>) -> Value<'b> {
        let rank = self.shape(0).len() as i64;
        let mut order = Vec::from_iter((0..rank).rev());
        if let Some(axes) = self.options().integers("axes") {
            order.sort_by_key(|&place| axes[place as usize].rem_euclid(rank));
        }
        g.transpose(order)
    }

    pub(crate) fn through_frames(&self, g: Value<'b>) -> Result<Value<'b>, Kind> {
        let axis = self.options().axis(self.shape(0).len())?;
        let mut settings = self.call.settings.clone();
        settings.retain(|(key, _)| *key != "length");
        settings.push(("n", Setting::Length(self.length(&self.shape(0)[axis]))));
        Ok(self.apply(Operation::OverlapAdd, &[g.into()], settings))
    }

    pub(crate) fn through_overlap_add(&self, mut g: Value<'b>) -> Result<Value<'b>, Kind> {
        let (options, from) = (self.options(), self.shape(0));
        let (axis, hop) = (options.axis(from.len() - 1)?, options.required_size("hop")?);
        let (n, length) = (&self.result().shape[axis], &from[axis + 1]);
        let reach = &(&(&from[axis] + -1) * &hop) + length;
        if length.as_const() == Some(0) {
            return Ok(g.slice(self.range(axis, length, length)).reshape(self.lengths(from)));
        }
        if reach != *n {
            g = self.padded(g, axis, &0.into(), &(&reach - n).maximum(&0.into()));
            g = g.slice(self.range(axis, &0.into(), &reach));
        }
        Ok(g.frames(axis as i64, self.length(length), self.length(&hop)))
    }

    pub(crate) fn through_join(&self, place: usize, g: Value<'b>) -> Result<Value<'b>, Kind> {
        let axis = self.options().axis_or(0, self.result().shape.len())?;
        let mut shape = self.result().shape.clone();
        if self.call.operation == Operation::Stack {
            shape.remove(axis);
            let part = g.slice(self.range(axis, &(place as i64).into(), &1.into()));
            return Ok(part.reshape(self.lengths(&shape)));
        }
        let start = (0..place).fold(0.into(), |sum: Size, it| &sum + &self.shape(it)[axis]);
        Ok(g.slice(self.range(axis, &start, &self.shape(place)[axis])))
    }

    pub(crate) fn through_indices(
        &self,
        how: ByIndex,
        place: usize,
        g: Value<'b>,
        dtype: DType,
    ) -> Result<Value<'b>, Kind> {
        let like = |it: ByIndex| Operation::ByIndex(ByIndex { is_along: how.is_along, ..it });
        let (from, indices) = (self.shape(0), self.operand(1));
        let axis = self.options().required_axis(from.len())?;
        if !how.writes {
            let mut shape = if how.is_along { self.result().shape.clone() } else { from.into() };
            shape[axis] = from[axis].clone();
            let zeros = self.zeros(&shape, dtype);
            return Ok(self.likewise(like(ByIndex::ADD), &[zeros.into(), indices, g.into()]));
        }
        let taken = || self.likewise(like(ByIndex::TAKE), &[g.into(), indices]);
        Ok(match (place, how.adds) {
            (0, true) => g,
            (0, false) => self.likewise(like(ByIndex::SET), &[g.into(), indices, 0.into()]),
            (_, true) => taken(),
            (_, false) => self.is_last_written(how, axis).select(taken(), 0),
        })
    }

    /// A mask of the values of a scatter that no later one replaces.
    fn is_last_written(&self, how: ByIndex, axis: usize) -> Value<'b> {
        let (from, listed, indices) = (self.shape(0), self.shape(1), self.operand(1));
        let ones = vec![Size::from(1); from.len() - axis - 1];
        let turns = |count: &Size| self.generate(Operation::Arange, count, DType::Int64);
        if how.is_along {
            let turns = turns(&listed[axis]);
            let turns = turns.reshape(self.lengths(&[&listed[axis..=axis], &ones].concat()));
            let mut shape = listed.to_vec();
            shape[axis] = from[axis].clone();
            let last = self.zeros(&shape, DType::Int64).put_along_axis(indices, turns, axis as i64);
            return last.take_along_axis(indices, axis as i64).eq(turns);
        }
        let turns = turns(&listed.iter().fold(1.into(), |count, it| &count * it));
        let turns = turns.reshape(self.lengths(listed));
        let last = self.zeros(&from[axis..=axis], DType::Int64).scatter(indices, turns, 0);
        last.take(indices, 0).eq(turns).reshape(self.lengths(&[listed, &ones].concat()))
    }
}
