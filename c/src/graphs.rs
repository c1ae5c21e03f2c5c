//! Graphs, which say what to compute. They belong to no device.

use std::ffi::{CString, c_char};
use std::fs::File;
use std::io::Read;
use std::sync::OnceLock;

use fftsmith::__private::with_stack;
use fftsmith_dsl::model::MAX_PLAN_BYTES;

use crate::arguments::{Out, Text};
use crate::handles::{Handle, Object};
use crate::status::{Failure, Outcome, Status, bad_input, guard, terminated};

/// A pipeline of transforms and other operations.
pub struct Graph {
    pub inner: fftsmith::Graph,
    json: OnceLock<CString>,
    hash: OnceLock<CString>,
}

impl Object for Graph {
    const KIND: &'static str = "graph";
}

impl Graph {
    pub fn read(json: &[u8]) -> Outcome<Self> {
        let inner = with_stack(|| fftsmith::Graph::from_json_bytes(json))?;
        Ok(Self { inner, json: OnceLock::new(), hash: OnceLock::new() })
    }
}

/// Reads a graph from the text of a plan file.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_graph_from_json(json: Text, graph: Out<Handle<Graph>>) -> Status {
    guard(|| graph.create(|| Graph::read(json.get("json")?.as_bytes())))
}

/// Reads a graph from a plan file.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_graph_from_file(path: Text, graph: Out<Handle<Graph>>) -> Status {
    guard(|| {
        graph.create(|| {
            let (path, mut json) = (path.path(), Vec::new());
            // One byte past the limit is enough to have the plan refused.
            let read = File::open(path)
                .and_then(|it| it.take(MAX_PLAN_BYTES as u64 + 1).read_to_end(&mut json));
            read.map_err(|error| bad_input(format!("cannot read {}: {error}", path.display())))?;
            Graph::read(&json).map_err(|it| Failure {
                message: format!("{}: {}", path.display(), it.message),
                ..it
            })
        })
    })
}

/// Gives the text of its plan file, for `fftsmith explain` or `fftsmith pack`. The text lasts as
/// long as the handle.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_graph_to_json(graph: Handle<Graph>, json: Out<*const c_char>) -> Status {
    guard(|| {
        let graph = graph.get()?;
        json.set("json", graph.json.get_or_init(|| terminated(&graph.inner.to_json())).as_ptr())
    })
}

/// Gives its canonical hash. The text lasts as long as the handle.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_graph_hash(graph: Handle<Graph>, hash: Out<*const c_char>) -> Status {
    guard(|| {
        let graph = graph.get()?;
        hash.set(
            "hash",
            graph.hash.get_or_init(|| terminated(&graph.inner.hash().to_string())).as_ptr(),
        )
    })
}

/// Frees a graph. Its plans go on working.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_graph_destroy(graph: Handle<Graph>) -> Status {
    guard(|| graph.destroy())
}
