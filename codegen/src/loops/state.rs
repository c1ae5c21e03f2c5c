//! The state of a CPU's kernel while it is written, and its loops.

use fftsmith_ir::{BinaryOp, Target, Type, UnaryOp, Value};
use fftsmith_optimizer::{Index, ScheduledKernel};

use super::scratch::{Array, Scratch};
use super::sites::{Frame, Rows, Site};
use crate::error::CodegenError;
use crate::plan::LoopPlan;
use crate::tables::Tables;
use crate::writer::{FIRST_COUNTER, Writer};

pub(super) type Written<T = ()> = Result<T, CodegenError>;

pub(super) struct Loops<'a> {
    pub writer: Writer<'a>,
    pub kernel: &'a ScheduledKernel,
    pub plan: &'a LoopPlan,
    pub rows: Rows<'a>,
    pub scratch: Scratch,
    /// For each stage, its result while a later stage needs that, or the variables of its fold.
    pub arrays: Vec<Vec<Array>>,
    /// The number of the iteration, inside the loop of a reduction.
    pub iteration: Index,
}

impl<'a> Loops<'a> {
    pub fn new(
        kernel: &'a ScheduledKernel,
        plan: &'a LoopPlan,
        target: &'a Target,
        tables: &'a mut Tables,
    ) -> Self {
        Self {
            writer: Writer::new(kernel, target, plan.lanes, tables),
            kernel,
            plan,
            rows: Rows::new(kernel, plan.rows, plan.row_axes),
            scratch: Scratch::default(),
            arrays: vec![Vec::new(); kernel.stages.len()],
            iteration: Index::default(),
        }
    }

    pub fn frame(&self, stage: usize) -> Frame {
        Frame::new(
            &self.rows,
            &self.kernel.stages[stage].shape,
            self.plan.stages[stage].along,
            self.plan.lanes,
        )
    }

    /// Opens a loop, and gives its counter and what closes it.
    pub fn begin_loop(&mut self, count: &Index) -> (Index, [Value; 2]) {
        let (writer, most) = (&mut self.writer, count.bounds().1);
        let mut limit = writer.integer(count, Type::I64);
        if count.as_const().is_none() && most < i32::MAX.into() {
            // It changes nothing, but shows the bound to whoever estimates the kernel's work.
            let most = writer.builder.integer(Type::I64, most);
            limit = writer.builder.binary(BinaryOp::Min, limit, most);
        }
        let counter = writer.builder.begin_hoisting();
        writer.counters.push(counter);
        (Index::variable(FIRST_COUNTER + writer.counters.len() - 1, count), [limit, counter])
    }

    /// Writes `body` for each number below `count`, which may be 0.
    pub fn repeat(
        &mut self,
        count: &Index,
        body: impl FnOnce(&mut Self, Index) -> Written,
    ) -> Written {
        if count.as_const() == Some(1) {
            return body(self, Index::default());
        }
        let (number, [limit, counter]) = self.begin_loop(count);
        body(self, number)?;
        self.writer.counters.pop();
        self.writer.builder.end_loop(limit, counter, &[]);
        Ok(())
    }

    /// Writes `body` inside a loop for each count. `order` lists them from the outermost in, and
    /// those that it leaves out stay at 0.
    pub fn nest(
        &mut self,
        counts: &[Index],
        order: &[usize],
        body: &mut dyn FnMut(&mut Self, &[Index]) -> Written,
    ) -> Written {
        let Some((&outermost, inner)) = order.split_first() else {
            return body(self, &vec![Index::default(); counts.len()]);
        };
        self.repeat(&counts[outermost], |this, number| {
            this.nest(counts, inner, &mut |this, numbers| {
                let mut numbers = numbers.to_vec();
                numbers[outermost] = number.clone();
                body(this, &numbers)
            })
        })
    }

    /// Writes `body` for each vector of a stage.
    pub fn for_vectors(
        &mut self,
        stage: usize,
        body: &mut dyn FnMut(&mut Self, &Site) -> Written,
    ) -> Written {
        let frame = self.frame(stage);
        let mut order = Vec::from_iter(0..frame.extents.len());
        let counts = Vec::from_iter(order.iter().map(|&it| frame.steps(it)));
        order.sort_by_key(|&axis| axis == frame.axis);
        self.nest(&counts, &order, &mut |this, steps| body(this, &frame.site(steps)))
    }

    /// The values that `write` gives for the first list of `guards` that are all 0 or more, which it
    /// gets by its position, or for the position after them all if none is. `unset` has their types.
    pub fn first_that_holds(
        &mut self,
        guards: &[&[Index]],
        unset: &[Value],
        write: &mut dyn FnMut(&mut Self, usize) -> Written<Vec<Value>>,
    ) -> Written<Vec<Value>> {
        let Some(holds) = guards.first().and_then(|it| self.writer.all_natural(it)) else {
            return write(self, 0);
        };
        self.writer.builder.begin();
        let merges = Vec::from_iter(write(self, 0)?.into_iter().zip(unset.iter().copied()));
        let values = self.writer.builder.end_if(holds, &merges);
        let fails = self.writer.builder.unary(UnaryOp::Not, holds);
        self.writer.builder.begin();
        let others = self
            .first_that_holds(&guards[1..], unset, &mut |this, number| write(this, number + 1))?;
        Ok(self.writer.builder.end_if(fails, &Vec::from_iter(others.into_iter().zip(values))))
    }

    /// Writes `body` for the whole of a block along the lanes in each of its regimes, and otherwise for
    /// its vectors in turn.
    fn by_regime(
        &mut self,
        stage: usize,
        numbers: &[Index],
        body: &mut dyn FnMut(&mut Self, &[Site]) -> Written,
    ) -> Written {
        let (frame, regimes) = (self.frame(stage), self.regimes(stage, numbers));
        let size = self.plan.stages[stage].block[frame.axis];
        let mut write = |this: &mut Self, number: usize| match regimes.get(number) {
            Some(regime) => body(this, &regime.sites),
            None => this.repeat(
                &(frame.steps(frame.axis) - &numbers[frame.axis] * size).lesser(size).greater(1),
                |this, within| {
                    body(
                        this,
                        &[frame.point(
                            numbers,
                            frame.axis,
                            &(&numbers[frame.axis] * size + within),
                        )],
                    )
                },
            ),
        };
        let guards = Vec::from_iter(regimes.iter().map(|it| &it.guards[..]));
        self.first_that_holds(&guards, &[], &mut |this, number| {
            write(this, number).map(|()| Vec::new())
        })
        .map(drop)
    }

    /// Writes `body` for each block of a stage's sites. The innermost loop runs along the lanes,
    /// unless blocks lie across them, and so are contiguous in another direction.
    pub fn for_blocks(
        &mut self,
        stage: usize,
        body: &mut dyn FnMut(&mut Self, &[Site]) -> Written,
    ) -> Written {
        let (frame, block) = (self.frame(stage), &self.plan.stages[stage].block);
        self.for_numbers(stage, &mut |this, numbers| match block[frame.axis] {
            1 => body(this, &frame.block(block, numbers)),
            _ => this.by_regime(stage, numbers, body),
        })
    }

    /// The same, for a body that takes the numbers of the block.
    pub fn for_numbers(
        &mut self,
        stage: usize,
        body: &mut dyn FnMut(&mut Self, &[Index]) -> Written,
    ) -> Written {
        let (frame, block) = (self.frame(stage), &self.plan.stages[stage].block);
        let mut order = Vec::from_iter(0..block.len());
        let is_across = |axis: usize| axis != frame.axis && block[axis] > 1;
        let transposes = order.iter().copied().any(is_across);
        order.sort_by_key(|&axis| if transposes { is_across(axis) } else { axis == frame.axis });
        let (outer, inner) =
            order.split_at(order.iter().position(|&it| it == frame.axis).unwrap_or(0));
        let (mut counts, stretches) =
            (frame.blocks(block), frame.stretches(block, self.plan.stages[stage].peeled));
        self.nest(&counts.clone(), outer, &mut |this, outside| {
            stretches.iter().try_for_each(|(first, count)| {
                counts[frame.axis] = count.clone();
                this.nest(&counts, inner, &mut |this, inside| {
                    let mut numbers =
                        Vec::from_iter(outside.iter().zip(inside).map(|(a, b)| a + b));
                    numbers[frame.axis] = &numbers[frame.axis] + first;
                    body(this, &numbers)
                })
            })
        })
    }
}
