//! The random graphs of the code generator's tests, through each real back end.
//!
//! `FFTSMITH_GRAPHS` says how many each device runs, and `FFTSMITH_FIRST_GRAPH` how many it skips.

#![allow(dead_code, reason = "the code generator's own tests use the rest of these modules")]

#[path = "../../codegen/tests/bounds.rs"]
mod bounds;
#[path = "../../codegen/tests/generator.rs"]
mod generator;
#[path = "../../codegen/tests/harness.rs"]
mod harness;
#[path = "../../codegen/tests/layouts.rs"]
mod layouts;

use fftsmith::{Device, Error, Plan};

use self::generator::{Generator, SMALL, TALL};
use self::harness::Case;
use crate::devices::{Outcome, on_every_device};
use crate::runs::{run, run_fenced};
use crate::{devices, processes};

on_every_device!(each_is_within_its_bounds);

/// Whole vectors and masks reach past no end of an array, with any instructions.
#[test]
fn each_keeps_to_its_arrays_on_every_kind_of_cpu() -> Outcome {
    if processes::given_directory().is_none() {
        let start =
            |limit| processes::this_test(".".as_ref()).env("FFTSMITH_CPU", limit).spawn().unwrap();
        ["x86-64-v4", "x86-64-v3", "128"]
            .map(start)
            .map(processes::passed)
            .iter()
            .for_each(|it| print!("{it}"));
        return Ok(());
    }
    let device = devices::options().name("cpu").open()?;
    check(
        &device,
        |seed| Generator::new(seed, if seed % 16 == 0 { TALL } else { SMALL }),
        |case, graph| {
            let plan = Plan::new(&device, graph)?;
            run_fenced(&plan, &case.inputs, false).and(run_fenced(&plan, &case.inputs, true))
        },
    )
}

fn each_is_within_its_bounds(device: &Device) -> Outcome {
    check(
        device,
        |seed| Generator::new(seed, SMALL),
        |case, graph| run(device, graph, &case.inputs),
    )
}

fn check(
    device: &Device,
    generator: fn(u64) -> Generator,
    run: impl Fn(&Case, &fftsmith::Graph) -> Result<Vec<fftsmith_dsl::model::Array>, Error>,
) -> Outcome {
    let setting = |name, default| std::env::var(name).map_or(default, |it| it.parse().unwrap());
    let (count, skipped) = (setting("FFTSMITH_GRAPHS", 60), setting("FFTSMITH_FIRST_GRAPH", 0));
    // Each device has graphs of its own.
    let first = 1_000_000 * device.name().bytes().map(u64::from).sum::<u64>() + skipped;
    let (mut faults, mut refused) = (Vec::new(), 0);
    for seed in first..first + count {
        let (graph, extents) = generator(seed).graph();
        let case = Case::new(graph.clone(), &extents, seed);
        let plan = String::from_iter(graph.to_json().split_whitespace());
        // With `--nocapture`, this shows the graph on which a back end aborts.
        println!("graph {seed} {extents:?}: {plan}");
        let checked = match run(&case, &graph) {
            Ok(found) => {
                found.iter().zip(&case.expected).try_for_each(|it| it.1.admits(&it.0.data))
            }
            // Now and then the generator leaves indices out of range.
            Err(Error::Index { .. }) => {
                refused += 1;
                Ok(())
            }
            Err(error) => Err(error.to_string()),
        };

        faults.extend(checked.err().map(|it| format!("graph {seed} {extents:?}: {it}\n{plan}")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(refused <= count / 10);
    Ok(())
}
