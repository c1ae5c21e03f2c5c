//! Building a graph by calls. Types, operations and options have their names in plan files. All
//! of those, and shapes, are checked by fftsmith_builder_build, whose messages call a value by its operation
//! and its place in the order of the calls, as in `mul #3`.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering};

use fftsmith_dsl::model::{MAX_NODES, MAX_PARTS};
use fftsmith_runtime::fork::lock;
use serde_json::{Map, Value as Json, json};

use crate::arguments::{List, Out, Text, count};
use crate::graphs::Graph;
use crate::handles::{Handle, Object};
use crate::status::{Outcome, Status, bad_input, guard};

/// An input, a number or a result in one builder.
pub type Value = i64;

/// The low bits of a value, which count within its builder.
const POSITION_BITS: u32 = 24;

/// A graph that is being written.
pub struct Builder(Mutex<Draft>);

impl Object for Builder {
    const KIND: &'static str = "builder";
}

#[derive(Default)]
struct Draft {
    /// Its first value, which tells its values from those of other builders.
    first: Value,
    name: String,
    terms: Vec<Term>,
    outputs: Vec<String>,
    updates: Map<String, Json>,
}

enum Term {
    Number(Json),
    Input {
        name: String,
        dtype: String,
        shape: Vec<Json>,
    },
    Node {
        output: Option<String>,
        operation: String,
        arguments: Vec<usize>,
        options: Map<String, Json>,
    },
}

impl Draft {
    fn add(&mut self, term: Term) -> Outcome<Value> {
        if self.terms.len() >= 2 * MAX_NODES {
            return Err(bad_input(format!("a builder holds at most {} values", 2 * MAX_NODES)));
        }
        self.terms.push(term);
        Ok(self.first + self.terms.len() as Value - 1)
    }

    fn position(&self, value: Value) -> Outcome<usize> {
        let position = usize::try_from(value.wrapping_sub(self.first)).ok();
        position
            .filter(|&it| it < self.terms.len())
            .ok_or_else(|| bad_input(format!("{value} is no value of this builder")))
    }

    fn apply(
        &mut self,
        operation: &str,
        arguments: &[Value],
        options: Map<String, Json>,
    ) -> Outcome<Value> {
        let arguments = arguments.iter().map(|&it| self.position(it)).collect::<Outcome<_>>()?;
        self.add(Term::Node { output: None, operation: operation.into(), arguments, options })
    }

    fn output(&mut self, name: &str, value: Value) -> Outcome {
        let position = self.position(value)?;
        match &mut self.terms[position] {
            Term::Node { output: output @ None, .. } => *output = Some(name.into()),
            Term::Number(_) => return Err(bad_input("a number cannot be an output")),
            // A node has one name, so this one needs a node that changes nothing.
            _ => {
                let turned = self.apply("transpose", &[value], Map::new())?;
                let copy = self.apply("transpose", &[turned], Map::new())?;
                return self.output(name, copy);
            }
        }
        self.outputs.push(name.into());
        Ok(())
    }

    /// How a plan file refers to a term.
    fn argument(&self, position: usize) -> Json {
        match &self.terms[position] {
            Term::Number(number) => number.clone(),
            Term::Input { name, .. } | Term::Node { output: Some(name), .. } => {
                name.as_str().into()
            }
            Term::Node { operation, .. } => format!("{operation} #{}", position + 1).into(),
        }
    }

    fn plan_file(&self) -> Json {
        let (mut inputs, mut nodes) = (Vec::new(), Vec::new());
        for (position, term) in self.terms.iter().enumerate() {
            match term {
                Term::Number(_) => {}
                Term::Input { name, dtype, shape } => {
                    inputs.push(json!({"name": name, "dtype": dtype, "shape": shape}))
                }
                Term::Node { operation, arguments, options, .. } => {
                    let mut node = Json::from(options.clone());
                    node["name"] = self.argument(position);
                    node["op"] = operation.as_str().into();
                    node["args"] = arguments.iter().map(|&it| self.argument(it)).collect();
                    nodes.push(node);
                }
            }
        }
        let Self { name, outputs, updates, .. } = self;
        json!({"version": 1, "name": name, "inputs": inputs, "nodes": nodes, "outputs": outputs, "updates": updates})
    }
}

/// The extents of a shape, which commas outside parentheses separate.
fn extents(shape: &str) -> Vec<Json> {
    let mut depth = 0;
    let separates = |letter| {
        depth += i64::from(letter == '(') - i64::from(letter == ')');
        letter == ',' && depth == 0
    };
    let extent = |text: &str| text.parse::<i64>().map_or(text.into(), Json::from);
    shape.split(separates).map(str::trim).map(extent).collect()
}

/// Starts a graph. Its name shows in profilers and messages.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_create(name: Text, builder: Out<Handle<Builder>>) -> Status {
    static COUNT: AtomicI64 = AtomicI64::new(1);
    guard(|| {
        builder.create(|| {
            let first = COUNT.fetch_add(1, Ordering::Relaxed) << POSITION_BITS;
            Ok(Builder(Mutex::new(Draft {
                first,
                name: name.get("name")?.into(),
                ..Draft::default()
            })))
        })
    })
}

/// Adds an input of a type such as "float32" or "complex128". Its shape lists numbers, names and
/// formulas, slowest axis first, as in "batch, n/2+1, 64". A null or empty one is a scalar's.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_input(
    builder: Handle<Builder>,
    name: Text,
    dtype: Text,
    shape: Text,
    value: Out<Value>,
) -> Status {
    guard(|| {
        value.set("value", 0)?;
        let shape = shape.optional("shape")?.map_or(Vec::new(), extents);
        let input = Term::Input {
            name: name.get("name")?.into(),
            dtype: dtype.get("dtype")?.into(),
            shape,
        };
        value.set("value", lock(&builder.get()?.0).add(input)?)
    })
}

/// Adds a finite number, which takes the type of the values beside it. It is real if `im` is 0.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_number(
    builder: Handle<Builder>,
    re: f64,
    im: f64,
    value: Out<Value>,
) -> Status {
    guard(|| {
        if !(re.is_finite() && im.is_finite()) {
            return Err(bad_input(format!("a number must be finite, and ({re}, {im}) is not")));
        }
        let number = if im == 0.0 { json!(re) } else { json!([re, im]) };
        value.set("value", lock(&builder.get()?.0).add(Term::Number(number))?)
    })
}

/// Applies an operation, such as "rfft" or "mul", to `count` values. The options are a JSON object,
/// such as {"axes": [0, 1], "norm": "ortho"}, and may be null or empty.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_apply(
    builder: Handle<Builder>,
    operation: Text,
    count: c_int,
    arguments: List<Value>,
    options: Text,
    value: Out<Value>,
) -> Status {
    guard(|| {
        let operation = operation.get("operation")?;
        // SAFETY: the header gives the array this length.
        let arguments =
            unsafe { arguments.get("arguments", self::count("count", count, MAX_PARTS)?) }?;
        let fault = |cause: String| bad_input(format!("the options of `{operation}`: {cause}"));
        let options: Map<_, _> = serde_json::from_str(options.optional("options")?.unwrap_or("{}"))
            .map_err(|it| fault(it.to_string()))?;
        if let Some(key) = ["name", "op", "args"].into_iter().find(|&it| options.contains_key(it)) {
            return Err(fault(format!("`{key}` is no option")));
        }
        let result = lock(&builder.get()?.0).apply(operation, arguments, options)?;
        value.set("value", result)
    })
}

/// Makes a value the next output.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_output(
    builder: Handle<Builder>,
    name: Text,
    value: Value,
) -> Status {
    guard(|| lock(&builder.get()?.0).output(name.get("name")?, value))
}

/// Has an output stored in the place of an input, which thereby is state that each call updates.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_update(
    builder: Handle<Builder>,
    input: Text,
    output: Text,
) -> Status {
    guard(|| {
        let (builder, input) = (builder.get()?, input.get("input")?);
        let updates = &mut lock(&builder.0).updates;
        if updates.contains_key(input) {
            return Err(bad_input(format!("the input `{input}` is updated twice")));
        }
        updates.insert(input.into(), output.get("output")?.into());
        Ok(())
    })
}

/// Checks what has been written, and gives its graph. The builder can go on.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_build(
    builder: Handle<Builder>,
    graph: Out<Handle<Graph>>,
) -> Status {
    guard(|| {
        graph.create(|| {
            let json = lock(&builder.get()?.0).plan_file().to_string();
            Graph::read(json.as_bytes())
        })
    })
}

/// Frees a builder. Its graphs stay.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_builder_destroy(builder: Handle<Builder>) -> Status {
    guard(|| builder.destroy())
}
