//! A graph for many sets of inputs at once, as `vmap` needs it.
//!
//! Each value that depends on a mapped input gains a first axis. The others are computed once.

use crate::draft::Draft;
use crate::error::{GraphError, Kind, exactly};
use crate::graph::{Graph, dag};
use crate::length::Length;
use crate::operation::{Arg, ByIndex, Operation, Setting, Settings};
use crate::options::integers;
use crate::recorder::Recorder;
use crate::step::Step;
use crate::subscripts::Label;
use crate::value::{Operand, Value};

/// The graph in which the inputs that are `mapped`, and all outputs, have a new first axis.
pub fn batched(graph: &Graph, mapped: &[bool]) -> Result<Graph, GraphError> {
    exactly("inputs", graph.inputs().len(), mapped.len())?;
    let mut name = "mapped".to_owned();
    while dag(graph).extents.contains(&name) {
        name.push('_');
    }
    let batch = Length::from(name);
    let mut stated = Draft::default();
    let (inputs, extents) = stated.inputs_of(graph)?;
    let outputs = stated.restate(graph, &inputs, &extents, true)?;

    let recorder = Recorder::new(String::new());
    let mut values = Vec::new();
    for (port, &is_mapped) in graph.inputs().iter().zip(mapped) {
        let shape = is_mapped.then(|| batch.clone()).into_iter().chain(port.shape.clone());
        let declare =
            |draft: &mut Draft| draft.input(&port.name, port.dtype, &Vec::from_iter(shape));
        values.push((Value::of_edit(&recorder, declare), is_mapped));
    }
    for (index, statement) in stated.statements.iter().enumerate() {
        let Some(call) = &statement.call else { continue };
        let step = Step { recorder: &recorder, stated: &stated, call, index };
        let mapping = Mapping { step, values: &values, batch: &batch };
        let is_mapped = (0..call.args.len()).any(|place| mapping.is_mapped(place));
        let value = match is_mapped {
            true => mapping.rewritten()?,
            false => mapping.step.likewise(call.operation, &mapping.operands()),
        };
        values.push((value, is_mapped));
    }
    let whole = |&output: &usize| {
        let shape = [vec![batch.clone()], stated.lengths(&stated.node(output).shape)].concat();
        values[output].0.broadcast_to(shape).index
    };
    let outputs = Vec::from_iter(outputs.iter().map(whole));
    let mut draft = recorder.draft()?;
    for (port, value) in graph.outputs().iter().zip(outputs) {
        let mut name = port.name.clone();
        while draft.is_taken(&name) {
            name.push('_');
        }
        draft.output(&name, value)?;
    }
    draft.finish(graph.name(), Default::default())
}

struct Mapping<'b, 'v> {
    step: Step<'b>,
    /// What each earlier statement has become, and whether that has the new axis.
    values: &'v [(Value<'b>, bool)],
    batch: &'v Length,
}

impl<'b> Mapping<'b, '_> {
    fn is_mapped(&self, place: usize) -> bool {
        self.step.call.args[place].value().is_some_and(|it| self.values[it].1)
    }

    fn operand(&self, place: usize) -> Operand<'b> {
        match self.step.call.args[place] {
            Arg::Value(value) => self.values[value].0.into(),
            _ => self.step.operand(place),
        }
    }

    fn operands(&self) -> Vec<Operand<'b>> {
        (0..self.step.call.args.len()).map(|place| self.operand(place)).collect()
    }

    fn with_batch(&self, shape: &[Length]) -> Vec<Length> {
        [std::slice::from_ref(self.batch), shape].concat()
    }

    fn reshaped(&self, operation: Operation, x: Operand<'b>, shape: Vec<Length>) -> Value<'b> {
        self.step.apply(operation, &[x], vec![("shape", Setting::Lengths(shape))])
    }

    /// An argument that broadcasts with a mapped value which had this rank.
    fn aligned(&self, place: usize, rank: usize) -> Operand<'b> {
        let own = self.step.lengths(self.step.shape(place));
        if !self.is_mapped(place) || own.len() >= rank {
            return self.operand(place);
        }
        let shape = self.with_batch(&[vec![1.into(); rank - own.len()], own].concat());
        self.reshaped(Operation::Reshape, self.operand(place), shape).into()
    }

    /// An argument with the new axis, whether or not it is mapped.
    fn whole(&self, place: usize) -> Operand<'b> {
        let x = match self.step.call.args[place] {
            Arg::Value(_) => self.operand(place),
            _ => {
                let dtype = self.step.result().dtype;
                let ones = self.step.zeros(&[1.into()], dtype);
                ones.set_slice(self.operand(place), Default::default()).into()
            }
        };
        let shape = self.with_batch(&self.step.lengths(self.step.shape(place)));
        self.reshaped(Operation::BroadcastTo, x, shape).into()
    }

    /// The call's options, with its axes counted past the new one.
    fn settings(&self) -> Settings {
        let past = |axis: &i64| axis + i64::from(*axis >= 0);
        let moved = self.step.call.settings.iter().map(|(key, setting)| match (*key, setting) {
            ("axis", Setting::Integer(axis)) => (*key, Setting::Integer(past(axis))),
            ("axes", Setting::Integers(axes)) => (*key, integers(axes.iter().map(past))),
            _ => (*key, setting.clone()),
        });
        moved.collect()
    }

    fn rewritten(&self) -> Result<Value<'b>, Kind> {
        let (step, operation) = (&self.step, self.step.call.operation);
        let (shape, count) = (step.lengths(&step.result().shape), step.call.args.len());
        let (rank, mut settings) = (shape.len(), self.settings());
        let mut default = |key, setting| {
            if step.call.setting(key).is_none() {
                settings.push((key, setting));
            }
        };
        let operands = match operation {
            Operation::Unary(_)
            | Operation::Binary(_)
            | Operation::Derived(_)
            | Operation::Select => (0..count).map(|place| self.aligned(place, rank)).collect(),
            Operation::Reshape => {
                return Ok(self.reshaped(operation, self.operand(0), self.with_batch(&shape)));
            }
            Operation::BroadcastTo => {
                return Ok(self.reshaped(
                    operation,
                    self.aligned(0, rank),
                    self.with_batch(&shape),
                ));
            }
            Operation::FftFreq | Operation::RfftFreq => return Ok(self.frequencies()),
            Operation::Matmul | Operation::Einsum => return self.product(),
            Operation::ByIndex(how) => return self.by_index(how),
            Operation::FftShift | Operation::IfftShift => {
                default("axes", integers(1..=rank as i64));
                self.operands()
            }
            Operation::Transpose => {
                let axes = match step.options().integers("axes") {
                    Some(_) => step.options().axes(rank)?,
                    None => (0..rank).rev().collect(),
                };
                let axes = axes.into_iter().map(|axis| axis as i64 + 1);
                settings = vec![("axes", integers([0].into_iter().chain(axes)))];
                self.operands()
            }
            Operation::Concatenate | Operation::Stack => {
                default("axis", Setting::Integer(1));
                (0..count).map(|place| self.whole(place)).collect()
            }
            Operation::SetSlice => vec![self.whole(0), self.aligned(1, rank)],
            Operation::Transform(_) | Operation::Cast | Operation::Cumsum => self.operands(),
            Operation::Pad | Operation::Slice | Operation::Roll => self.operands(),
            Operation::Frames | Operation::OverlapAdd => self.operands(),
            Operation::Reduce(_) | Operation::Extent | Operation::Arange => self.operands(),
            Operation::Window | Operation::Const => self.operands(),
        };
        Ok(step.apply(operation, &operands, settings))
    }

    fn frequencies(&self) -> Value<'b> {
        let (step, dtype) = (&self.step, self.step.dtype(0));
        let mut settings = step.call.settings.clone();
        settings.retain(|(key, _)| *key != "dtype");
        settings.push(("dtype", Setting::DType(dtype)));
        (step.apply(step.call.operation, &[], settings) / self.aligned(0, 1))
            .cast(step.result().dtype)
    }

    fn product(&self) -> Result<Value<'b>, Kind> {
        const NEW: Label = Label::Letter('#');
        let mut subscripts = self.step.subscripts()?;
        for place in (0..2).filter(|&place| self.is_mapped(place)) {
            subscripts.operands[place].insert(0, NEW);
        }
        subscripts.result.insert(0, NEW);
        let settings = vec![("subscripts", Setting::Text(subscripts.text()))];
        Ok(self.step.apply(Operation::Einsum, &self.operands(), settings))
    }

    fn by_index(&self, how: ByIndex) -> Result<Value<'b>, Kind> {
        let step = &self.step;
        let (from, listed) = (step.lengths(step.shape(0)), step.shape(1));
        let axis = step.options().required_axis(from.len())?;
        let around = |middle: &[Length]| {
            self.with_batch(&[&from[..axis], middle, &from[axis + 1..]].concat())
        };
        let taken = if how.is_along { around(&[1.into()]) } else { around(&step.lengths(listed)) };
        let mut operands = vec![self.whole(0), self.operand(1)];
        operands.extend(how.writes.then(|| self.aligned(2, taken.len() - 1)));
        if how.is_along && !self.is_mapped(1) {
            let shape = [vec![1.into()], step.lengths(listed)].concat();
            operands[1] = self.reshaped(Operation::Reshape, operands[1], shape).into();
        }
        if how.is_along || !self.is_mapped(1) {
            return Ok(step.apply(step.call.operation, &operands, self.settings()));
        }
        // Each set of inputs has indices of its own, which only the forms along an axis can say.
        let count = step.length(&listed.iter().fold(1.into(), |count, it| &count * it));
        let mut shape = vec![Length::from(1); from.len()];
        shape[axis] = count.clone();
        operands[1] =
            self.reshaped(Operation::Reshape, operands[1], self.with_batch(&shape)).into();
        if how.writes && step.call.args[2].value().is_some() {
            let values = self.reshaped(Operation::BroadcastTo, operands[2], taken.clone());
            operands[2] = values.reshape(around(&[count])).into();
        }
        let result = step.apply(Operation::ByIndex(how.along()), &operands, self.settings());
        Ok(if how.writes { result } else { result.reshape(taken) })
    }
}
