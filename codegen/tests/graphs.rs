//! Random graphs, optimized and not, against the evaluator: a seeded sample, or as many as
//! `FFTSMITH_GRAPHS` says, from the seed `FFTSMITH_FIRST_GRAPH` on.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fftsmith_dsl::Graph;
use fftsmith_ir::verify;
use fftsmith_optimizer::LayoutClass;
use rayon::prelude::*;

use crate::generator::{Generator, LARGE, SMALL, Scale};
use crate::harness::{Case, specialised, try_compile};
use crate::{layouts, targets};

const SAMPLE: u64 = 240;

fn setting(name: &str) -> Option<u64> {
    Some(std::env::var(name).ok()?.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// What a graph put to the test.
struct Coverage {
    /// Whether the bounds of all outputs said something.
    telling: bool,
    rules: Vec<&'static str>,
}

/// Turns a panic into an error, and says in any error how to repeat it.
fn attempt<T>(
    run: impl FnOnce() -> Result<T, String>,
    graph: &Graph,
    setting: String,
) -> Result<T, String> {
    let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err("it panics".to_owned()));
    let plan = || graph.to_json().split_whitespace().collect::<String>();
    outcome.map_err(|error| format!("({setting}): {error}\n{}", plan()))
}

fn check((graph, extents): (Graph, Vec<u64>), seed: u64) -> Result<Coverage, String> {
    let case = Case::new(graph, &extents, seed);
    let target = &targets::with_tiny()[seed as usize % 6];
    let class = layouts::classes()[seed as usize / 6 % 6];
    let separate = LayoutClass { strided: class.strided, ..LayoutClass::default() };
    let arranged = |class| Some((class, case.layouts(class, seed)?));
    let (class, layouts) = arranged(class).or_else(|| arranged(separate)).unwrap();
    let mut rules = Vec::new();
    for optimize in [true, false] {
        let run = || case.try_within_bounds(target, class, &layouts, optimize);
        let setting = format!("{}, {class:?}, optimize: {optimize}, {extents:?}", target.name);
        rules.extend(attempt(run, &case.graph, setting)?.report.rules);
    }
    Ok(Coverage { telling: case.expected.iter().all(|output| output.is_telling()), rules })
}

fn compiles((graph, extents): (Graph, Vec<u64>), seed: u64) -> Result<(), String> {
    let graph = specialised(&graph, &extents);
    let (target, class) =
        (&targets::all()[seed as usize % 4], layouts::classes()[seed as usize % 5]);
    let compile = || {
        let kernels = try_compile(&graph, target, class, true)?.program.kernels;
        kernels.iter().try_for_each(|it| verify(it, target)).map_err(|error| error.to_string())
    };
    attempt(compile, &graph, format!("{}, {class:?}", target.name))
}

/// What `check` gives for the graph of each seed. Of one that fails, the first part that does is
/// printed.
fn for_seeds<T: Send>(
    count: u64,
    scale: Scale,
    check: impl Fn((Graph, Vec<u64>), u64) -> Result<T, String> + Sync,
) -> Vec<T> {
    let first = setting("FFTSMITH_FIRST_GRAPH").unwrap_or(0);
    let one = |seed: u64| {
        let mut generator = Generator::new(seed, scale);
        check(generator.graph(), seed).map_err(|error| {
            let error = generator.parts().find_map(|it| check(it, seed).err()).unwrap_or(error);
            eprintln!("graph {seed} {error}\n");
        })
    };
    let seeds = Vec::from_iter(first..first + count).into_par_iter().with_max_len(1);
    let passed: Vec<T> = seeds.filter_map(|seed| one(seed).ok()).collect();
    assert_eq!(passed.len() as u64, count, "some graphs failed");
    passed
}

fn count() -> u64 {
    setting("FFTSMITH_GRAPHS").unwrap_or(SAMPLE)
}

#[test]
fn random_graphs_are_within_their_bounds() {
    let passed = for_seeds(count(), SMALL, check);
    let telling = passed.iter().filter(|it| it.telling).count();
    let rules: BTreeSet<_> = passed.iter().flat_map(|it| &it.rules).collect();
    println!("{} graphs, {telling} with tight bounds on every output; {rules:?}", passed.len());
    assert!(count() < SAMPLE || 3 * telling > 2 * passed.len() && rules.len() >= 20);
}

#[test]
fn random_graphs_of_large_arrays_compile_to_valid_kernels() {
    for_seeds(count() / 10, LARGE, compiles);
}
