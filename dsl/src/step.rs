//! One call of a graph, as the rules that rewrite a graph call by call see it.

use crate::call_options::CallOptions;
use crate::dag::Node;
use crate::draft::Draft;
use crate::dtype::DType;
use crate::length::Length;
use crate::operation::{Arg, Call, Operation, Setting, Settings};
use crate::options::SliceOptions;
use crate::recorder::Recorder;
use crate::size::Size;
use crate::value::{Operand, Value};

/// A call with the types and shapes around it, and the place where rules add their operations.
pub(crate) struct Step<'b> {
    pub(crate) recorder: &'b Recorder,
    /// The statements that the call refers to.
    pub(crate) stated: &'b Draft,
    pub(crate) call: &'b Call,
    /// The statement of the call itself.
    pub(crate) index: usize,
}

impl<'b> Step<'b> {
    pub(crate) fn options(&self) -> CallOptions<'b> {
        CallOptions { call: self.call, names: &self.stated.typed.extents }
    }

    pub(crate) fn result(&self) -> &'b Node {
        self.stated.node(self.index)
    }

    /// The shape of an argument. A literal has no axes.
    pub(crate) fn shape(&self, place: usize) -> &'b [Size] {
        self.call.args[place].value().map_or(&[], |it| &self.stated.node(it).shape)
    }

    pub(crate) fn dtype(&self, place: usize) -> DType {
        match self.call.args[place] {
            Arg::Value(value) => self.stated.node(value).dtype,
            Arg::Real(_) => DType::Float64,
            Arg::Complex(_) => DType::Complex128,
        }
    }

    pub(crate) fn statement(&self, index: usize) -> Value<'b> {
        Value { builder: self.recorder, index }
    }

    pub(crate) fn operand(&self, place: usize) -> Operand<'b> {
        match self.call.args[place] {
            Arg::Value(value) => self.statement(value).into(),
            Arg::Real(x) => x.into(),
            Arg::Complex(z) => z.into(),
        }
    }

    pub(crate) fn length(&self, size: &Size) -> Length {
        Length::of(size, &self.stated.typed.extents)
    }

    pub(crate) fn lengths(&self, shape: &[Size]) -> Vec<Length> {
        self.stated.lengths(shape)
    }

    pub(crate) fn apply(
        &self,
        operation: Operation,
        operands: &[Operand],
        settings: Settings,
    ) -> Value<'b> {
        Value::of_call(self.recorder, operation, operands, settings)
    }

    /// An operation with the options of this call.
    pub(crate) fn likewise(&self, operation: Operation, operands: &[Operand]) -> Value<'b> {
        self.apply(operation, operands, self.call.settings.clone())
    }

    pub(crate) fn generate(&self, operation: Operation, n: &Size, dtype: DType) -> Value<'b> {
        let n = Setting::Length(self.length(n));
        self.apply(operation, &[], vec![("n", n), ("dtype", Setting::DType(dtype))])
    }

    pub(crate) fn number(&self, n: &Size, dtype: DType) -> Value<'b> {
        self.generate(Operation::Extent, n, dtype)
    }

    pub(crate) fn zeros(&self, shape: &[Size], dtype: DType) -> Value<'b> {
        self.number(&0.into(), dtype).broadcast_to(self.lengths(shape))
    }

    /// `count` points of an axis from `start` on.
    pub(crate) fn range(&self, axis: usize, start: &Size, count: &Size) -> SliceOptions {
        let options = SliceOptions::new().axis(axis as i64);
        options.start(self.length(start)).stop(self.length(&(start + count)))
    }
}
