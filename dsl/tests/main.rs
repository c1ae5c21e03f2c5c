//! The language, from outside the crate.

mod evaluation;
mod extents;
mod gradients;
mod hash;
mod imports;
mod plans;
mod pointwise;
mod schema;
mod unification;
mod updates;

use fftsmith_dsl::{Graph, GraphError};
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

/// A plan of one input `x`, whose output is the last of the nodes `n0`, `n1` and so on.
fn chain(dtype: &str, shape: Value, nodes: &[Value]) -> Result<Graph, GraphError> {
    let mut nodes = nodes.to_vec();
    let mut last = "x".to_owned();
    for (index, node) in nodes.iter_mut().enumerate() {
        if node.get("args").is_none() {
            node["args"] = json!([last]);
        }
        last = format!("n{index}");
        node["name"] = json!(last);
    }
    let inputs = json!([{"name": "x", "dtype": dtype, "shape": shape}]);
    let plan = json!({"version": 1, "inputs": inputs, "nodes": nodes, "outputs": [last]});
    Graph::from_json(&plan.to_string())
}

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
