//! Stating a finished graph again: inside another graph, or with numbers for some of its extents.

use crate::draft::Draft;
use crate::dtype::DType;
use crate::error::{GraphError, Kind, exactly};
use crate::graph::{Graph, dag};
use crate::length::Length;
use crate::operation::{Arg, Call, Operation, Setting};
use crate::size::{Size, shape_text};
use crate::updates::with_updates;

/// The graph with numbers for those extents that have a value, checked again.
///
/// Inputs and outputs keep their order and names, and the other extents are renumbered. The hash is
/// that of the same graph written with the numbers.
pub fn specialise(graph: &Graph, values: &[Option<u64>]) -> Result<Graph, GraphError> {
    let names = &dag(graph).extents;
    exactly("extents", names.len(), values.len())?;
    if values.iter().all(Option::is_none) {
        return Ok(graph.clone());
    }
    let mut draft = Draft::default();
    let meaning = |(name, value): (&String, &Option<u64>)| match value {
        Some(value) => i64::try_from(*value).unwrap_or(i64::MAX).into(),
        None => Size::extent(draft.extent_index(name)),
    };
    let extents: Vec<Size> = names.iter().zip(values).map(meaning).collect();
    let mut inputs = Vec::new();
    for port in graph.inputs() {
        let shape = port.shape.iter().map(|it| it.resolve("shape", names, &|i| extents[i].clone()));
        let shape = draft.lengths(&shape.collect::<Result<Vec<_>, _>>()?);
        inputs.push(draft.input(&port.name, port.dtype, &shape)?);
    }
    let outputs = draft.restate(graph, &inputs, &extents, true)?;
    for (port, value) in graph.outputs().iter().zip(outputs) {
        draft.output(&port.name, value)?;
    }
    with_updates(&draft.finish(graph.name(), graph.0.source.notes.clone())?, graph.updates())
}

impl Draft {
    /// Declares the inputs of a graph in an empty draft, and gives them with its extents.
    pub(crate) fn inputs_of(
        &mut self,
        graph: &Graph,
    ) -> Result<(Vec<usize>, Vec<Size>), GraphError> {
        let inputs =
            graph.inputs().iter().map(|port| self.input(&port.name, port.dtype, &port.shape));
        let inputs = inputs.collect::<Result<_, _>>()?;
        Ok((inputs, (0..self.typed.extents.len()).map(Size::extent).collect()))
    }

    /// Applies a graph to arguments, which must have the types and shapes of its inputs.
    pub(crate) fn inline(&mut self, graph: &Graph, args: &[Arg]) -> Result<Vec<usize>, GraphError> {
        let dag = dag(graph);
        exactly("arguments", dag.inputs.len(), args.len())
            .map_err(|kind| kind.at("call of", graph.name()))?;
        let (mut inputs, mut extents) = (Vec::new(), Vec::new());
        for (&input, &arg) in dag.inputs.iter().zip(args) {
            let input = &dag.nodes[input];
            let value = self.pass(arg, input.dtype, &input.shape, &dag.extents, &mut extents);
            let place = || format!("{}.{}", graph.name(), input.name);
            inputs.push(value.map_err(|kind| kind.at("input", &place()))?);
        }
        self.restate(graph, &inputs, &extents, false)
    }

    /// Makes `arg` a value of this type and shape. Extents that it meets first join `extents`.
    fn pass(
        &mut self,
        arg: Arg,
        dtype: DType,
        shape: &[Size],
        names: &[String],
        extents: &mut Vec<Size>,
    ) -> Result<usize, Kind> {
        let value = match arg {
            Arg::Value(value) => value,
            Arg::Real(x) => self.scalar(x.into(), dtype)?,
            Arg::Complex(z) => self.scalar(z, dtype)?,
        };
        let found = &self.node(value).shape;
        let mut wanted = Vec::new();
        for (axis, size) in shape.iter().enumerate() {
            if size.as_extent() == Some(extents.len()) {
                extents.push(found.get(axis).cloned().unwrap_or(0.into()));
            }
            let formula = Length::of(size, names);
            wanted.push(formula.resolve("shape", names, &|extent| extents[extent].clone())?);
        }
        let shown = match wanted.len() == found.len() {
            true => shape_text(&wanted, &self.typed.extents),
            false => shape_text(shape, names),
        };
        self.conformed(value, dtype, &wanted, &shown)
    }

    /// A value with the very formulas of a shape, if it may have that shape and has this type.
    pub(crate) fn conformed(
        &mut self,
        mut value: usize,
        dtype: DType,
        wanted: &[Size],
        shown: &str,
    ) -> Result<usize, Kind> {
        self.expect(value, dtype, wanted, shown)?;
        for (axis, size) in wanted.iter().enumerate() {
            let mut shape = self.node(value).shape.clone();
            if std::mem::replace(&mut shape[axis], size.clone()) != *size {
                value = self.try_apply(None, Call::reshape(value, self.lengths(&shape)))?;
            }
        }
        Ok(value)
    }

    /// Checks a value against a declared type and shape; `shown` is the shape's text.
    pub(crate) fn expect(
        &self,
        value: usize,
        dtype: DType,
        shape: &[Size],
        shown: &str,
    ) -> Result<(), Kind> {
        let node = self.node(value);
        let agree = shape.iter().zip(&node.shape).all(|(a, b)| self.typed.may_equal(a, b));
        if node.dtype == dtype && shape.len() == node.shape.len() && agree {
            return Ok(());
        }
        let found = format!("{} {}", node.dtype, shape_text(&node.shape, &self.typed.extents));
        Err(Kind::Mismatch { expected: format!("{dtype} {shown}"), found })
    }

    /// A literal as a value of its own.
    fn scalar(&mut self, z: num_complex::Complex<f64>, dtype: DType) -> Result<usize, Kind> {
        let settings =
            vec![("values", Setting::Values([z].into())), ("dtype", Setting::DType(dtype))];
        let call = Call { operation: Operation::Const, args: Vec::new(), settings };
        let list = self.try_apply(None, call)?;
        self.try_apply(None, Call::reshape(list, Vec::new()))
    }

    /// States again the calls that a graph's outputs need, and gives those outputs.
    pub(crate) fn restate(
        &mut self,
        graph: &Graph,
        inputs: &[usize],
        extents: &[Size],
        keep_names: bool,
    ) -> Result<Vec<usize>, GraphError> {
        let source = &graph.0.source;
        let mut used = vec![false; source.calls.len()];
        source.outputs.iter().for_each(|&output| used[output] = true);
        for (index, call) in source.calls.iter().enumerate().rev() {
            for arg in call.iter().flat_map(|call| &call.args) {
                if let Arg::Value(arg) = *arg {
                    used[arg] |= used[index];
                }
            }
        }
        let mut values = vec![0; source.calls.len()];
        source.inputs.iter().zip(inputs).for_each(|(&old, &new)| values[old] = new);
        for (index, call) in source.calls.iter().enumerate() {
            let Some(mut call) = call.clone().filter(|_| used[index]) else { continue };
            for arg in &mut call.args {
                if let Arg::Value(value) = arg {
                    *value = values[*value];
                }
            }
            // An empty array no longer says what a -1 stands for.
            if let (Some(shape), &[Arg::Value(x)]) = (source.reshapes.get(&index), &call.args[..])
                && self.node(x).shape.contains(&0.into())
            {
                call = Call::reshape(x, shape.clone());
            }
            let call = call.map_lengths(|key, length| {
                let size = length.resolve(key, &dag(graph).extents, &|i| extents[i].clone())?;
                Ok(Length::of(&size, &self.typed.extents))
            });
            let name = source.names[index].as_str();
            let value = call.and_then(|call| self.try_apply(keep_names.then_some(name), call));
            values[index] = value.map_err(|kind| match keep_names {
                true => kind.at("node", name),
                false => kind.at("node", &format!("{}.{name}", source.name)),
            })?;
        }
        Ok(source.outputs.iter().map(|&output| values[output]).collect())
    }
}
