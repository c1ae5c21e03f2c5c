//! Gradients and batches of random graphs, on the evaluator. `FFTSMITH_GRAPHS` says how many.

use fftsmith_dsl::model::{self, Array, Op};
use fftsmith_dsl::tracing::{batched, gradient_type};
use fftsmith_dsl::{DType, Graph};
use num_complex::Complex64;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::generator::{Generator, SMALL};
use crate::harness::Case;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("FFTSMITH_GRAPHS").map_or(400, |it| it.parse().unwrap())
}

/// A graph with its extents still named, and inputs on which it gives no error.
fn drawn(seed: u64) -> Option<(Graph, Vec<Array>, Vec<Array>)> {
    let (graph, extents) = Generator::new(seed, SMALL).graph();
    let inputs = Case::new(graph.clone(), &extents, seed).inputs;
    let outputs = model::evaluate(&graph, &inputs).ok()?;
    Some((graph, inputs, outputs))
}

/// Multiples of 1/64, which every floating-point type holds.
fn noise(like: &Array, dtype: DType, random: &mut StdRng) -> Array {
    let mut number = || f64::from(random.random_range(-64..=64)) / 64.0;
    let element = |_| Complex64::new(number(), number() * f64::from(dtype.is_complex()));
    Array { shape: like.shape.clone(), data: like.data.iter().map(element).collect() }
}

fn products<'a>(a: &'a Array, b: &'a Array) -> impl Iterator<Item = f64> + 'a {
    assert_eq!(a.shape, b.shape);
    a.data.iter().zip(&b.data).map(|(a, b)| a.re * b.re + a.im * b.im)
}

/// A cast to a narrower type rounds, even on the evaluator, so that differences say nothing.
fn rounds(graph: &Graph) -> bool {
    let dag = model::dag(graph);
    let is_double = |dtype| matches!(dtype, DType::Float64 | DType::Complex128);
    dag.nodes.iter().any(|node| {
        node.op == Op::Cast
            && !is_double(node.dtype)
            && gradient_type(node.dtype).and(gradient_type(dag.nodes[node.args[0]].dtype)).is_some()
    })
}

/// ⟨Jv, w⟩ = ⟨v, Jᵀw⟩, with Jv from differences. It says whether the graph was smooth enough to tell.
fn check_adjoint(seed: u64) -> Option<()> {
    let (graph, inputs, outputs) = drawn(seed)?;
    let varied = |ports: &[fftsmith_dsl::Port]| {
        Vec::from_iter((0..ports.len()).filter(|&it| gradient_type(ports[it].dtype()).is_some()))
    };
    let (from, to) = (varied(graph.inputs()), varied(graph.outputs()));
    from.first()?;
    let context =
        format!("graph {seed}: {}", String::from_iter(graph.to_json().split_whitespace()));
    let gradient = graph.gradient(from.iter().map(|&it| graph.inputs()[it].name()));
    let gradient = gradient.unwrap_or_else(|error| panic!("{error} in {context}"));
    assert_eq!(Graph::from_json(&gradient.to_json()).unwrap().hash(), gradient.hash());

    let random = &mut StdRng::seed_from_u64(seed);
    let v = Vec::from_iter(
        from.iter().map(|&it| noise(&inputs[it], graph.inputs()[it].dtype(), random)),
    );
    let w = Vec::from_iter(
        to.iter().map(|&it| noise(&outputs[it], graph.outputs()[it].dtype(), random)),
    );
    let found = model::evaluate(&gradient, &[inputs.clone(), w.clone()].concat());
    let found = found.unwrap_or_else(|error| panic!("{error} in {context}"));
    let terms = Vec::from_iter(v.iter().zip(&found).flat_map(|(v, found)| products(v, found)));
    let (sum, size) = (terms.iter().sum::<f64>(), terms.iter().map(|it| it.abs()).sum::<f64>());

    let loss = |step: f64| {
        let mut moved = inputs.clone();
        for (&place, v) in from.iter().zip(&v) {
            moved[place].data.iter_mut().zip(&v.data).for_each(|(x, v)| *x += v * step);
        }
        let outputs = model::evaluate(&graph, &moved).ok()?;
        Some(to.iter().zip(&w).flat_map(|(&it, w)| products(&outputs[it], w)).sum::<f64>())
    };
    const STEP: f64 = 1e-6;
    let (before, here, after) = (loss(-STEP)?, loss(0.0)?, loss(STEP)?);
    let (left, right) = ((here - before) / STEP, (after - here) / STEP);
    let bound = 1e-5 * (1.0 + size);
    // Near a pole the gradient is huge, and then so is the bound.
    let is_smooth = (left - right).abs() < bound.min(1e-3 * (1.0 + left.abs()))
        && here.abs() < 1e3 * (1.0 + size);
    (is_smooth && sum.is_finite() && !rounds(&graph) && !rounds(&gradient)).then_some(())?;
    assert!((sum - (left + right) / 2.0).abs() <= bound, "{sum} for {left} in {context}");
    Some(())
}

#[test]
fn a_gradient_is_the_adjoint_of_the_derivative() {
    let checked = seeds().filter_map(check_adjoint).count();
    assert!(3 * checked > seeds().count(), "only {checked} graphs were smooth");
}

#[test]
fn a_batch_gives_what_its_members_give() {
    for seed in seeds() {
        let Some((graph, first, outputs)) = drawn(seed).filter(|it| !it.1.is_empty()) else {
            continue;
        };
        if model::dag(&graph).nodes.iter().any(|it| it.shape.len() == model::MAX_RANK) {
            continue;
        }
        let random = &mut StdRng::seed_from_u64(seed);
        let mut mapped = Vec::from_iter(first.iter().map(|_| random.random_bool(0.5)));
        mapped[random.random_range(0..first.len())] = true;
        let mut second = first.clone();
        second.iter_mut().zip(&mapped).filter(|it| *it.1).for_each(|it| it.0.data.reverse());
        let Ok(more) = model::evaluate(&graph, &second) else { continue };
        let both = |(a, b): (&Array, &Array)| Array {
            shape: [&[2], &a.shape[..]].concat(),
            data: [&a.data[..], &b.data].concat(),
        };
        let inputs = first.iter().zip(&second).zip(&mapped);
        let inputs =
            Vec::from_iter(inputs.map(|(it, &is)| if is { both(it) } else { it.0.clone() }));
        let found = batched(&graph, &mapped).and_then(|it| model::evaluate(&it, &inputs));
        let context = format!(
            "graph {seed} {mapped:?}: {}",
            String::from_iter(graph.to_json().split_whitespace())
        );
        let found = found.unwrap_or_else(|error| panic!("{error} in {context}"));
        for (found, expected) in found.iter().zip(outputs.iter().zip(&more).map(both)) {
            let agree = |(a, b): (&Complex64, &Complex64)| {
                a == b
                    || (a - b).norm() <= 1e-12 * (1.0 + b.norm())
                    || !(a.is_finite() || b.is_finite())
            };
            assert_eq!(found.shape, expected.shape, "{context}");
            assert!(found.data.iter().zip(&expected.data).all(agree), "{context}");
        }
    }
}
