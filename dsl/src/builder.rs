//! Building a graph at run time.

use std::cell::RefCell;
use std::fmt;

use num_complex::Complex;

use crate::draft::Draft;
use crate::error::{GraphError, Kind};
use crate::names::Named;
use crate::operation::{Arg, Call, Operation, Setting, Settings};
use crate::{DType, Graph, Length, Operand, Shape, Value, WindowKind};

/// Builds a [`Graph`] at run time, from [`Value`]s and ordinary operators.
///
/// No step returns an error: the builder keeps the first one, and [`build`](Self::build) gives it.
pub struct Builder {
    name: String,
    state: RefCell<Result<Draft, GraphError>>,
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("name", &self.name).finish_non_exhaustive()
    }
}

impl Builder {
    /// Starts a graph of this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), state: RefCell::new(Ok(Draft::default())) }
    }

    /// Declares the next input. Each extent is a number or a name; `()` is a run-time scalar.
    pub fn input(&self, name: &str, dtype: DType, shape: impl Into<Shape>) -> Value<'_> {
        let shape = shape.into();
        self.value(|draft| draft.input(name, dtype, &shape.0))
    }

    /// 0, 1, …, `n` − 1.
    pub fn arange(&self, n: impl Into<Length>, dtype: DType) -> Value<'_> {
        self.generate(Operation::Arange, n.into(), dtype, Vec::new())
    }

    /// The frequencies of `fft` for `n` samples that are `d` apart.
    pub fn fftfreq(&self, n: impl Into<Length>, d: f64, dtype: DType) -> Value<'_> {
        self.generate(Operation::FftFreq, n.into(), dtype, vec![("d", Setting::Real(d))])
    }

    /// The frequencies of `rfft` for `n` samples that are `d` apart.
    pub fn rfftfreq(&self, n: impl Into<Length>, d: f64, dtype: DType) -> Value<'_> {
        self.generate(Operation::RfftFreq, n.into(), dtype, vec![("d", Setting::Real(d))])
    }

    /// A periodic window of `n` points, for spectral analysis.
    pub fn window(&self, kind: WindowKind, n: impl Into<Length>, dtype: DType) -> Value<'_> {
        self.generate(
            Operation::Window,
            n.into(),
            dtype,
            vec![("kind", Setting::Word(kind.word()))],
        )
    }

    /// A symmetric window of `n` points, for the design of filters.
    pub fn symmetric_window(
        &self,
        kind: WindowKind,
        n: impl Into<Length>,
        dtype: DType,
    ) -> Value<'_> {
        let settings =
            vec![("kind", Setting::Word(kind.word())), ("periodic", Setting::Flag(false))];
        self.generate(Operation::Window, n.into(), dtype, settings)
    }

    /// One axis of listed values: the operation `const`.
    pub fn constant(
        &self,
        values: impl IntoIterator<Item = impl Into<Complex<f64>>>,
        dtype: DType,
    ) -> Value<'_> {
        let values = Setting::Values(values.into_iter().map(Into::into).collect());
        self.apply(
            Operation::Const,
            &[],
            vec![("values", values), ("dtype", Setting::DType(dtype))],
        )
    }

    /// Complex numbers from their parts, of which one may be a literal.
    pub fn complex<'b>(
        &'b self,
        re: impl Into<Operand<'b>>,
        im: impl Into<Operand<'b>>,
    ) -> Value<'b> {
        let operation = Operation::Binary(crate::dag::Binary::Complex);
        self.apply(operation, &[re.into(), im.into()], Vec::new())
    }

    /// Applies another graph to values of the types and shapes of its inputs, and gives its outputs.
    /// Its nodes become part of this graph.
    pub fn call<'b>(
        &'b self,
        graph: &Graph,
        args: impl IntoIterator<Item = impl Into<Operand<'b>>>,
    ) -> Vec<Value<'b>> {
        let args: Vec<_> = args.into_iter().map(Into::into).collect();
        let outputs = self.edit(|draft| draft.inline(graph, &self.own(&args)?));
        let outputs = outputs.unwrap_or_else(|| vec![0; graph.outputs().len()]);
        outputs.into_iter().map(|index| Value { builder: self, index }).collect()
    }

    /// The graph with these named outputs, or the first error made while building it.
    pub fn build<'b>(
        &'b self,
        outputs: impl IntoIterator<Item = (impl AsRef<str>, Value<'b>)>,
    ) -> Result<Graph, GraphError> {
        // The iterator may itself add nodes, so it runs before the draft is copied.
        let outputs: Vec<_> = outputs.into_iter().collect();
        let mut draft = self.state.borrow().clone()?;
        for (name, value) in outputs {
            self.own(&[value.into()])?;
            draft.output(name.as_ref(), value.index)?;
        }
        draft.finish(&self.name, Default::default())
    }

    fn generate(&self, op: Operation, n: Length, dtype: DType, mut more: Settings) -> Value<'_> {
        more.extend([("n", Setting::Length(n)), ("dtype", Setting::DType(dtype))]);
        self.apply(op, &[], more)
    }

    pub(crate) fn apply(
        &self,
        operation: Operation,
        args: &[Operand],
        settings: Settings,
    ) -> Value<'_> {
        self.value(|draft| draft.apply(None, Call { operation, args: self.own(args)?, settings }))
    }

    fn own(&self, operands: &[Operand]) -> Result<Vec<Arg>, GraphError> {
        let own = |operand: &Operand| match operand.builder {
            Some(builder) if !std::ptr::eq(builder, self) => Err(Kind::ForeignValue.into()),
            _ => Ok(operand.arg),
        };
        operands.iter().map(own).collect()
    }

    /// After an error a value's index means nothing, and is never looked at.
    pub(crate) fn value(
        &self,
        step: impl FnOnce(&mut Draft) -> Result<usize, GraphError>,
    ) -> Value<'_> {
        Value { builder: self, index: self.edit(step).unwrap_or(0) }
    }

    fn edit<T>(&self, step: impl FnOnce(&mut Draft) -> Result<T, GraphError>) -> Option<T> {
        let mut state = self.state.borrow_mut();
        step(state.as_mut().ok()?).map_err(|error| *state = Err(error)).ok()
    }
}
