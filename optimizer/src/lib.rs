//! From a graph to a schedule of kernels. Internal to `fftsmith`: it has no stable API.
//!
//! [`optimize`] works in three phases, on e-graphs of a private language:
//!
//! 1. Identities remove work, and the cheapest equal term is kept.
//! 2. Decompositions add the ways of writing each operation in the primitives of that language.
//! 3. Placement picks among them, and decides which share a kernel, under a cost model.

mod assemble;
mod constants;
mod decompose;
mod extract;
mod identities;
mod import;
mod index;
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
mod workspace;

use egg::Id;
use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Dag, Op};
use fftsmith_ir::Target;

use machine::Machine;
use place::Classes;
use terms::Terms;

pub use index::{Atom, Index, Kind};
pub use machine::{LARGEST_PRIME_RADIX, lanes};
pub use relay::{Leg, Relay};
pub use report::{KernelReport, Report};
pub use schedule::{
    Action, Buffer, FIRST_INNER, Fastest, ITERATION, Kernel, Schedule, Stage, Step, Store,
};
pub use table::{Permutation, Table};
pub use term::{Fold, Generator, Number, Pointwise, arithmetic};

/// What a plan may assume of the caller's arrays.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct LayoutClass {
    /// Whether strides are launch arguments. If not, every array is row-major without gaps and,
    /// on a target with aligned access, starts at a multiple of 16 bytes.
    pub strided: bool,
    /// How the first input and the first output share memory.
    pub aliasing: Aliasing,
}

/// How the first input and the first output share memory. No other arrays do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Aliasing {
    /// They do not.
    #[default]
    Separate,
    /// They have one address and one rank. Each axis has equal strides in bytes, but the last may
    /// have stride 1 in both instead. Elements that differ in any other index never overlap.
    InPlace,
    /// They overlap in any way.
    Overlapping,
}

/// Why a graph has no schedule.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum OptimizeError {
    /// An extent that specialises the plan has no value.
    #[error("node `{node}` needs a length that is still a name")]
    Unspecialised {
        /// The node's name.
        node: String,
    },
    /// No decomposition fits the target. This is a fault of the optimizer or of the target's table.
    #[error("no kernel for node `{node}` fits the target")]
    Unplaceable {
        /// The node's name.
        node: String,
    },
}

/// Schedules a graph. Without `optimize` no identity applies, and each node has its own kernels.
pub fn optimize(
    dag: &Dag,
    target: &Target,
    layout: LayoutClass,
    optimize: bool,
) -> Result<Schedule, OptimizeError> {
    let inputs = Vec::from_iter(dag.inputs.iter().map(|&it| import::extents(&dag.nodes[it])));
    let (terms, outputs) = import::import(dag, optimize)?;
    // Between two transforms, it is better that the reordering of each cancels the other's.
    let alone = dag.nodes.iter().filter(|it| matches!(it.op, Op::Transform { .. })).count() == 1;
    let homes = outputs.iter().flatten().filter(|_| alone).map(|&it| terms.tensor(it).clone());
    let machine = Machine::new(target, &inputs, homes.collect());
    let (classes, rules) = alternatives(terms, &outputs, &machine, optimize);
    let memory = workspace::place_within_limit(&classes, &machine, layout)
        .map_err(|origin| OptimizeError::Unplaceable { node: dag.nodes[origin].name.clone() })?;
    let report = Report::new(dag, &classes, &memory.jobs, rules);
    Ok(assemble::assemble(&classes, &memory, &machine, report))
}

/// Kernels that write a table of `dtype` to output 0, if it is too large to store with a plan.
pub fn set_up(table: &Table, dtype: DType, target: &Target) -> Option<Schedule> {
    let (machine, mut terms) = (Machine::new(target, &[], Vec::new()), Terms::default());
    let output = terms.large_table(table, dtype)?;
    let (classes, _) = alternatives(terms, &[Some(output)], &machine, true);
    let memory = workspace::place_within_limit(&classes, &machine, LayoutClass::default()).ok()?;
    Some(assemble::assemble(&classes, &memory, &machine, Report::default()))
}

/// The first two phases: all that placement may pick from, and the identities that led there.
fn alternatives(
    mut terms: Terms,
    outputs: &[Option<Id>],
    machine: &Machine,
    optimize: bool,
) -> (Classes, Vec<&'static str>) {
    let shared = extract::shared(&terms, outputs);
    let rewrites = if optimize { identities::apply(&mut terms) } else { Vec::new() };
    let mut simplest = extract::extract(&terms, outputs, &shared, &rewrites, machine);
    let decompositions = decompose::apply(&mut simplest.terms, machine);
    (Classes::new(&simplest, &decompositions, optimize), simplest.rules)
}
