//! Random graphs, optimized and not, against the evaluator: a seeded sample, or as many as
//! `FFTSMITH_GRAPHS` says, from the seed `FFTSMITH_FIRST_GRAPH` on.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use fftsmith_dsl::Graph;
use fftsmith_optimizer::LayoutClass;
use rayon::prelude::*;

use crate::generator::Generator;
use crate::harness::Case;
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
        let outcome = catch_unwind(AssertUnwindSafe(run)).unwrap_or(Err("it panics".to_owned()));
        let plan = case.graph.to_json().split_whitespace().collect::<String>();
        let setting = format!("{}, {class:?}, optimize: {optimize}, {extents:?}", target.name);
        let describe = |error| format!("graph {seed} ({setting}): {error}\n{plan}");
        rules.extend(outcome.map_err(describe)?.report.rules);
    }
    Ok(Coverage { telling: case.expected.iter().all(|output| output.is_telling()), rules })
}

/// Checks the graph of a seed, and reports its first part that fails if there is one.
fn check_seed(seed: u64) -> Result<Coverage, String> {
    let mut generator = Generator::new(seed);
    check(generator.graph(), seed)
        .map_err(|error| generator.parts().find_map(|it| check(it, seed).err()).unwrap_or(error))
        .inspect_err(|error| eprintln!("{error}\n"))
}

#[test]
fn random_graphs_are_within_their_bounds() {
    let first = setting("FFTSMITH_FIRST_GRAPH").unwrap_or(0);
    let seeds = Vec::from_iter(first..first + setting("FFTSMITH_GRAPHS").unwrap_or(SAMPLE));
    let outcomes: Vec<_> = seeds.par_iter().with_max_len(1).map(|&it| check_seed(it)).collect();
    let failed = seeds.iter().zip(&outcomes).filter(|it| it.1.is_err()).map(|it| it.0);
    assert_eq!(Vec::from_iter(failed), [&0; 0], "these graphs failed");

    let telling = outcomes.iter().flatten().filter(|it| it.telling).count();
    let rules: BTreeSet<_> = outcomes.iter().flatten().flat_map(|it| &it.rules).collect();
    println!("{} graphs, {telling} with tight bounds on every output; {rules:?}", seeds.len());
    if seeds.len() as u64 >= SAMPLE {
        assert!(3 * telling > 2 * seeds.len() && rules.len() >= 20);
    }
}
