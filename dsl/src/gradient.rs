//! Reverse-mode differentiation, from a graph to a graph.
//!
//! The graph is stated again, and its calls are then visited from the last to the first. A rule
//! turns the gradient of a call's result into a term of the gradient of each argument. Whatever no
//! wanted gradient needs is then left out.

use std::collections::HashSet;

use crate::draft::Draft;
use crate::dtype::DType;
use crate::error::{GraphError, Kind};
use crate::graph::{Graph, Port};
use crate::names::unknown;
use crate::operation::{Operation, Setting};
use crate::recorder::Recorder;
use crate::step::Step;
use crate::value::Value;

impl Graph {
    /// The graph that takes this one's inputs, and then the gradients of its outputs, to the
    /// gradients of the named inputs.
    ///
    /// The gradient of `x` is called `grad_x`, with underscores after it if that name is taken.
    /// Only floating-point outputs have one. Complex gradients follow PyTorch: that of `z` is
    /// ∂L/∂re(z) + i·∂L/∂im(z). The result is an ordinary graph, which has a gradient in turn.
    ///
    /// ```
    /// use fftsmith_dsl::{Builder, DType};
    ///
    /// let b = Builder::new("power");
    /// let x = b.input("x", DType::Float32, ("batch", 1024));
    /// let gradient = b.build([("y", x.rfft().abs2())])?.gradient(["x"])?;
    /// assert_eq!(gradient.inputs()[1].name(), "grad_y");
    /// assert_eq!(gradient.outputs()[0].name(), "grad_x");
    /// # Ok::<(), fftsmith_dsl::GraphError>(())
    /// ```
    pub fn gradient(
        &self,
        inputs: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, GraphError> {
        let wanted = inputs.into_iter().map(|name| self.differentiable_input(name.as_ref()));
        let wanted = wanted.collect::<Result<Vec<_>, _>>()?;
        if wanted.is_empty() {
            return Err(Kind::invalid("inputs", "one name or more", "[]").into());
        }
        let mut taken: HashSet<_> = self.0.source.names.iter().cloned().collect();
        let mut name_of = |port: &Port| {
            let mut name = format!("grad_{}", port.name);
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            name
        };

        let mut stated = Draft::default();
        let (inputs, extents) = stated.inputs_of(self)?;
        let mut seeds = Vec::new();
        for (place, port) in self.outputs().iter().enumerate() {
            if gradient_type(port.dtype).is_some() {
                seeds.push((place, stated.input(&name_of(port), port.dtype, &port.shape)?));
            }
        }
        let outputs = stated.restate(self, &inputs, &extents, true)?;

        let recorder = Recorder::continuing(stated.clone());
        let sources = Vec::from_iter(wanted.iter().map(|&place| inputs[place]));
        let mut sums = Sums::new(&recorder, &stated, &sources);
        for (place, index) in seeds {
            sums.add(outputs[place], Value { builder: &recorder, index });
        }
        sums.propagate()?;
        let gradients = Vec::from_iter(sources.iter().map(|&source| sums.total(source).index));

        let mut draft = recorder.draft()?;
        for (place, value) in wanted.into_iter().zip(gradients) {
            draft.output(&name_of(&self.inputs()[place]), value)?;
        }
        draft
            .finish(&format!("{}_gradient", self.name()), Default::default())?
            .without_unused_calls()
    }

    /// The canonical form has none in any case, but a plan file would.
    fn without_unused_calls(&self) -> Result<Self, GraphError> {
        let mut draft = Draft::default();
        let (inputs, extents) = draft.inputs_of(self)?;
        for (port, value) in
            self.outputs().iter().zip(draft.restate(self, &inputs, &extents, true)?)
        {
            draft.output(&port.name, value)?;
        }
        draft.finish(self.name(), Default::default())
    }

    fn differentiable_input(&self, name: &str) -> Result<usize, GraphError> {
        let names = || self.inputs().iter().map(Port::name);
        let place = names().position(|it| it == name);
        let place = place.ok_or_else(|| unknown("input", name, names()))?;
        let dtype = self.inputs()[place].dtype;
        gradient_type(dtype).map(|_| place).ok_or_else(|| {
            let expected = "a floating-point type, to have a gradient".to_owned();
            Kind::Mismatch { expected, found: dtype.to_string() }.at("input", name)
        })
    }
}

/// The type in which the gradient of a value is summed, if it has one.
pub fn gradient_type(dtype: DType) -> Option<DType> {
    match dtype {
        DType::Float16 | DType::Bfloat16 => Some(DType::Float32),
        _ => dtype.precision().and(Some(dtype)),
    }
}

/// The gradient of each statement so far.
struct Sums<'b> {
    recorder: &'b Recorder,
    stated: &'b Draft,
    /// The type of the gradient, for the statements that vary with a wanted input.
    types: Vec<Option<DType>>,
    values: Vec<Option<Value<'b>>>,
}

impl<'b> Sums<'b> {
    fn new(recorder: &'b Recorder, stated: &'b Draft, sources: &[usize]) -> Self {
        let mut types: Vec<Option<DType>> = Vec::new();
        for (index, statement) in stated.statements.iter().enumerate() {
            let mut args = statement.call.iter().flat_map(|it| &it.args).flat_map(|it| it.value());
            let varies = sources.contains(&index) || args.any(|arg| types[arg].is_some());
            types.push(gradient_type(stated.node(index).dtype).filter(|_| varies));
        }
        Self { recorder, stated, values: vec![None; types.len()], types }
    }

    fn propagate(&mut self) -> Result<(), GraphError> {
        for (index, statement) in self.stated.statements.iter().enumerate().rev() {
            let (Some(call), Some(gradient)) = (&statement.call, self.values[index]) else {
                continue;
            };
            let step = Step { recorder: self.recorder, stated: self.stated, call, index };
            for (place, arg) in call.args.iter().enumerate() {
                if let Some(arg) = arg.value().filter(|&it| self.types[it].is_some())
                    && let Some(term) = term(&step, place, gradient)?
                {
                    self.add(arg, term);
                }
            }
        }
        Ok(())
    }

    /// Adds a term, after undoing the broadcasting and the promotion of the statement.
    fn add(&mut self, statement: usize, mut term: Value<'b>) {
        let own = self.recorder.edit(|draft| Ok(draft.node(term.index).clone()));
        let (Some(dtype), Some(own)) = (self.types[statement], own) else { return };
        let mut own_type = own.dtype;
        if let (true, false, Some(real)) =
            (own_type.is_complex(), dtype.is_complex(), own_type.precision())
        {
            (term, own_type) = (term.real(), real);
        }
        if own_type != dtype {
            term = term.cast(dtype);
        }
        let shape = &self.stated.node(statement).shape;
        let extra = own.shape.len().saturating_sub(shape.len());
        let aligned = (0..own.shape.len()).rev().zip(shape.iter().rev());
        let repeated = aligned.filter(|(axis, size)| {
            size.as_const() == Some(1) && own.shape[*axis].as_const() != Some(1)
        });
        let repeated = Vec::from_iter(repeated.map(|it| it.0 as i64));
        if !repeated.is_empty() || extra > 0 {
            term = term.sum((0..extra as i64).chain(repeated), true);
        }
        if extra > 0 {
            let kept = own.shape[extra..].iter().zip(shape);
            let kept = kept.map(|(own, size)| if size.as_const() == Some(1) { size } else { own });
            term = term.reshape(self.stated.lengths(&Vec::from_iter(kept.cloned())));
        }
        if own.shape != *shape {
            term = term.broadcast_to(self.stated.lengths(shape));
        }
        self.values[statement] = Some(self.values[statement].map_or(term, |sum| sum + term));
    }

    /// The whole gradient of an input, in the input's own type.
    fn total(&self, input: usize) -> Value<'b> {
        let node = self.stated.node(input);
        match self.values[input] {
            Some(sum) if self.types[input] == Some(node.dtype) => sum,
            Some(sum) => sum.cast(node.dtype),
            None => {
                let zero =
                    vec![("n", Setting::Length(0.into())), ("dtype", Setting::DType(node.dtype))];
                let zero = Value::of_call(self.recorder, Operation::Extent, &[], zero);
                zero.broadcast_to(self.stated.lengths(&node.shape))
            }
        }
    }
}

/// What a call adds to the gradient of one argument, given the gradient `g` of its result.
fn term<'b>(step: &Step<'b>, place: usize, g: Value<'b>) -> Result<Option<Value<'b>>, Kind> {
    let dtype = gradient_type(step.result().dtype).unwrap_or(step.result().dtype);
    Ok(Some(match step.call.operation {
        Operation::Unary(op) => return Ok(step.through_unary(op, g)),
        Operation::Binary(op) => return Ok(step.through_binary(op, place, g)),
        Operation::Derived(op) => return Ok(step.through_derived(op, place, g)),
        Operation::Select => step.through_select(place, g),
        Operation::Cast | Operation::BroadcastTo => g,
        Operation::FftFreq | Operation::RfftFreq => step.through_spacing(g, dtype),
        Operation::Transform(kind) => step.through_transform(kind, g)?,
        Operation::Reduce(kind) => step.through_reduction(kind, g, dtype)?,
        Operation::Cumsum => step.through_cumsum(g)?,
        Operation::Matmul | Operation::Einsum => step.through_product(place, g)?,
        Operation::ByIndex(how) => step.through_indices(how, place, g, dtype)?,
        Operation::Pad => step.through_pad(g, dtype)?,
        Operation::Slice => step.through_slice(g, dtype)?,
        Operation::SetSlice if place == 0 => {
            step.likewise(Operation::SetSlice, &[g.into(), 0.into()])
        }
        Operation::SetSlice => step.likewise(Operation::Slice, &[g.into()]),
        Operation::Roll => step.through_roll(g)?,
        Operation::FftShift => step.likewise(Operation::IfftShift, &[g.into()]),
        Operation::IfftShift => step.likewise(Operation::FftShift, &[g.into()]),
        Operation::Transpose => step.through_transpose(g),
        Operation::Reshape => g.reshape(step.lengths(step.shape(0))),
        Operation::Frames => step.through_frames(g)?,
        Operation::OverlapAdd => step.through_overlap_add(g)?,
        Operation::Concatenate | Operation::Stack => step.through_join(place, g)?,
        Operation::Extent | Operation::Arange | Operation::Window | Operation::Const => {
            return Ok(None);
        }
    }))
}
