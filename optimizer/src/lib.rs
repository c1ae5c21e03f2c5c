//! From a graph to a schedule of kernels. Internal to `fftsmith`: it has no stable API.
//!
//! [`optimize`] works in three phases, on e-graphs of a private language:
//!
//! 1. Identities remove work, and the cheapest equal term is kept.
//! 2. Decompositions add the ways of writing each operation in the primitives of that language.
//! 3. Placement picks among them, and decides which share a kernel, under a cost model.

mod alternatives;
mod assemble;
mod call_class;
mod choices;
mod constants;
mod decompose;
mod error;
mod extract;
mod identities;
mod import;
mod independence;
mod index;
mod layout_class;
mod machine;
mod memory;
pub mod number;
mod place;
mod relay;
mod report;
mod saturate;
mod schedule;
mod setup;
mod spectrum;
mod table;
mod term;
mod terms;
mod work;
mod workspace;

use egg::Id;
use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Dag, indexed_by_data};
use fftsmith_ir::Target;

use layout_class::Pair;
use machine::Machine;
use place::Classes;
use terms::Terms;

pub use alternatives::{likely_schedules, other_schedules};
pub use call_class::{ArrayClass, ArrayFacts, CallClass, Details, ExtentClass, Spacing};
pub use choices::{Choices, KernelKnob, Knob};
pub use error::OptimizeError;
pub use index::{Atom, Index, Kind};
pub use layout_class::{Aliasing, LayoutClass};
pub use machine::capacity;
pub use report::{KernelReport, Report};
pub use schedule::{
    Action, Buffer, FIRST_INNER, Fastest, FormulaStep, INDEX_FLAGS, ITERATION, Interior, Leg,
    Relay, Schedule, ScheduledKernel, Spent, Stage, Store,
};
pub use spectrum::spectrum;
pub use table::{Positions, Table};
pub use term::{Fold, Generator, Number, Pointwise, arithmetic, is_wide_integer};
pub use work::{LARGEST_PRIME_RADIX, LARGEST_RADIX, MOST_THREAD_POINTS, Method, Tally, operations};

/// Schedules a graph. Without `optimize` no identity applies, and each node has its own kernels.
/// Choices that leave no schedule are left out.
pub fn optimize(
    dag: &Dag,
    target: &Target,
    call: impl Into<CallClass>,
    optimize: bool,
    choices: &Choices,
) -> Result<Schedule, OptimizeError> {
    let call = call.into();
    let inputs =
        Vec::from_iter(dag.inputs.iter().map(|&it| import::extents(&dag.nodes[it], &call)));
    let (terms, outputs) = import::import(dag, &call, optimize)?;
    let mut machine = Machine::new(target, &inputs, call, choices);
    machine.reserved_bytes = if indexed_by_data(dag).is_empty() { 0 } else { INDEX_FLAGS };
    machine.pairs.extend(dag.updates.iter().map(|&(input, output)| Pair {
        input,
        output,
        is_aligned: true,
    }));
    let (classes, rules) = classes(terms, &outputs, &machine, optimize);
    match workspace::place_within_limit(&classes, &machine) {
        Ok(memory) => {
            let report = Report::new(dag, &classes, &memory.jobs, rules);
            Ok(assemble::assemble(&classes, &memory, &machine, report))
        }
        Err(_) if *choices != Choices::default() => {
            self::optimize(dag, target, machine.call, optimize, &Choices::default())
        }
        Err(origin) => Err(OptimizeError::Unplaceable { node: dag.nodes[origin].name.clone() }),
    }
}

/// Kernels that write a table of `dtype` to output 0, if it is too large to store with a plan.
pub fn set_up(table: &Table, dtype: DType, target: &Target) -> Option<Schedule> {
    let mut terms = Terms::default();
    let output = terms.large_table(table, dtype)?;
    let machine = Machine::new(target, &[], CallClass::default(), &Choices::default());
    let (classes, _) = classes(terms, &[Some(output)], &machine, true);
    let memory = workspace::place_within_limit(&classes, &machine).ok()?;
    Some(assemble::assemble(&classes, &memory, &machine, Report::default()))
}

/// The first two phases: all that placement may pick from, and the identities that led there.
fn classes(
    mut terms: Terms,
    outputs: &[Option<Id>],
    machine: &Machine,
    optimize: bool,
) -> (Classes, Vec<&'static str>) {
    let shared = extract::Shared::of(&terms, outputs);
    let rewrites = if optimize { identities::apply(&mut terms) } else { Vec::new() };
    let mut simplest = extract::extract(&terms, outputs, &shared, &rewrites, machine);
    let decompositions = decompose::apply(&mut simplest.terms, machine);
    (Classes::new(&simplest, &decompositions, machine, optimize), simplest.rules)
}
