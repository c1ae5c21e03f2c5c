//! From a tape to the most general graph that computes the same.
//!
//! Every axis of every input starts with a name of its own. The tape is played with those names,
//! and where it needs a number or two equal extents, it is played again with fewer of them. What
//! keeps its name, such as a batch, is a launch argument.

use fftsmith::{Graph, GraphError, Length};
use pyo3::prelude::*;

use crate::errors::graph_error;
use crate::tape::{Playback, Step, Tape, tokens};

/// An axis of an input.
struct Axis {
    /// Its extent in the traced call.
    extent: usize,
    /// `None` once it has to keep that extent.
    name: Option<String>,
}

/// Why a playback stopped.
enum Stop {
    /// It has given up a name, and starts again.
    Narrowed,
    Failed(GraphError),
}

struct Axes(Vec<Axis>);

impl Axes {
    /// The names in a formula, with their extents.
    fn named_in(&self, formula: &str) -> Vec<(String, usize)> {
        let axis = |name| self.0.iter().find(|axis| axis.name.as_deref() == Some(name));
        tokens(formula).filter_map(|name| Some((name.into(), axis(name)?.extent))).collect()
    }

    /// Replaces a name with another, or with its number.
    fn rename(&mut self, from: &str, to: Option<&str>) {
        for axis in self.0.iter_mut().filter(|axis| axis.name.as_deref() == Some(from)) {
            axis.name = to.map(str::to_owned);
        }
    }

    /// Makes a formula a number.
    fn fix(&mut self, formula: &str) -> Result<(), Stop> {
        let names = self.named_in(formula);
        names.iter().for_each(|(name, _)| self.rename(name, None));
        if names.is_empty() { Ok(()) } else { Err(Stop::Narrowed) }
    }

    /// Brings two formulas a step nearer to being equal.
    fn equate(&mut self, a: &str, b: &str) -> Result<(), Stop> {
        if a == b || a == "(1)" || b == "(1)" {
            return Ok(());
        }
        let (left, right) = (self.named_in(a), self.named_in(b));
        for (from, extent) in left.iter().filter(|it| !right.contains(it)) {
            if let Some((to, _)) = right.iter().find(|it| it.1 == *extent && !left.contains(it)) {
                self.rename(from, Some(to));
                return Err(Stop::Narrowed);
            }
        }
        self.fix(&format!("{a} {b}"))
    }

    fn play(&mut self, tape: &Tape, name: &str, results: &[usize]) -> Result<Graph, Stop> {
        let (mut playback, mut taken, mut next_axis) = (Playback::default(), Vec::new(), 0);
        for step in &tape.steps {
            match step {
                Step::Input { name, dtype, shape } => {
                    let axes = self.0[next_axis..][..shape.len()].iter();
                    let length = |it: &Axis| it.name.clone().map_or(it.extent.into(), Length::from);
                    let lengths: Vec<_> = axes.map(length).collect();
                    playback.input(name, *dtype, &lengths).map_err(Stop::Failed)?;
                    next_axis += shape.len();
                    taken.push(name);
                }
                Step::Fix(formula) => self.fix(&playback.resolve(formula))?,
                Step::Apply { action, args, matched } => {
                    if let Err(error) = playback.apply(action, args) {
                        for [a, b] in matched {
                            self.equate(&playback.resolve(a), &playback.resolve(b))?;
                        }
                        return Err(Stop::Failed(error));
                    }
                }
            }
        }
        for (position, &value) in results.iter().enumerate() {
            let mut name = if results.len() == 1 { "y".into() } else { format!("y{position}") };
            while taken.contains(&&name) {
                name.push('_');
            }
            let (dtype, shape) = playback.describe(value).expect("`graph` has checked the results");
            let (arg, any) = (playback.values[value], vec![None; shape.len()]);
            playback.script.output(&name, arg, dtype, &any).map_err(Stop::Failed)?;
        }
        playback.script.finish(name).map_err(Stop::Failed)
    }
}

/// The graph of a tape with these results.
pub fn graph(tape: &Tape, name: &str, results: &[usize]) -> PyResult<Graph> {
    let expected = results.iter().map(|&value| Ok(tape.value(value)?.1));
    let expected = expected.collect::<PyResult<Vec<_>>>()?;
    let (mut axes, mut shapes) = (Axes(Vec::new()), Vec::new());
    for step in &tape.steps {
        let Step::Input { name, shape, .. } = step else { continue };
        let axis = |(axis, &extent)| Axis { extent, name: Some(format!("{name}_{axis}")) };
        axes.0.extend(shape.iter().enumerate().map(axis));
        shapes.push(&shape[..]);
    }
    loop {
        let is_concrete = axes.0.iter().all(|axis| axis.name.is_none());
        match axes.play(tape, name, results) {
            Err(Stop::Narrowed) => {}
            Err(Stop::Failed(error)) if is_concrete => return Err(graph_error(error)),
            Ok(graph) if is_concrete || graph.output_shapes(&shapes).as_ref() == Ok(&expected) => {
                return Ok(graph);
            }
            // Formulas cannot say everything that numbers can.
            _ => axes.0.iter_mut().for_each(|axis| axis.name = None),
        }
    }
}
