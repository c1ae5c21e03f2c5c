//! Internal to fftsmith: splits a graph over ranks, into local graphs and exchanges. Depend on
//! `fftsmith-mpi` instead.
//!
//! ```text
//! Graph -> values -> a split for each -> one rank's terms and messages -> Schedule
//!          values    search              lowering, exchanges              stages, memory
//! ```
//!
//! The ranks form a grid of one or two dimensions, and each dimension splits at most one axis of a
//! value. Every rank makes the same choices, and then works out only its own part. Nothing here
//! knows a device or MPI.

mod axes;
mod boxes;
mod chains;
mod error;
mod exchanges;
mod grid;
mod long;
mod lowering;
mod memory;
mod moves;
mod restating;
mod schedule;
mod search;
mod stages;
mod terms;
mod values;

use fftsmith_dsl::Graph;
use fftsmith_dsl::model;

pub use crate::boxes::{GivenBoxes, Region};
pub use crate::error::Error;
use crate::grid::Grid;
pub use crate::memory::Placement;
pub use crate::schedule::{Base, Message, Packing, Place, Round, Schedule, Stage};
use crate::search::Choices;
use crate::values::Values;

/// How a graph is split, which is the same on every rank.
pub struct Partition {
    graph: Graph,
    values: Values,
    given: GivenBoxes,
    grid: Grid,
    choices: Choices,
}

impl Partition {
    /// The cheapest split of a graph without named extents.
    pub fn new(graph: &Graph, ranks: usize, given: GivenBoxes) -> Result<Self, Error> {
        if !graph.updates().is_empty() {
            return Err(Error::Updates);
        }
        let dag = model::dag(graph);
        if let Some(&node) = model::indexed_by_data(dag).first() {
            return Err(Error::Indices(dag.nodes[node].name.clone()));
        }
        given.check(graph, ranks)?;
        let values = Values::of(dag, ranks);
        let searched = Grid::candidates(ranks, &given)
            .map(|grid| (search::choose(&values, &grid, &given), grid));
        let (choices, grid) = searched
            .min_by(|a, b| a.0.cost.total_cmp(&b.0.cost))
            .expect("one row is always a grid");
        Ok(Self { graph: graph.clone(), values, given, grid, choices })
    }

    /// The extents of the grid of ranks. The second is 1 for slabs.
    pub fn grid(&self) -> [usize; 2] {
        self.grid.extents
    }

    /// What one rank does in a call.
    pub fn schedule(&self, rank: usize) -> Result<Schedule, Error> {
        lowering::lower(self, rank)
    }
}

/// The graph with these values for its named extents, each of which needs one.
pub fn with_extents(graph: &Graph, extents: &[(String, usize)]) -> Result<Graph, Error> {
    let names = &model::dag(graph).extents;
    let mut values = vec![None; names.len()];
    for (name, value) in extents {
        let fault = |fault| Error::Extent { name: name.clone(), fault };
        let position = names
            .iter()
            .position(|it| it == name)
            .ok_or_else(|| fault(format!("is not among the graph's, which are {names:?}")))?;
        if values[position].replace(*value as u64).is_some() {
            return Err(fault("is given twice".into()));
        }
    }
    match values.iter().position(Option::is_none) {
        Some(position) => {
            Err(Error::Extent { name: names[position].clone(), fault: "has no value".into() })
        }
        None => Ok(model::specialise(graph, &values)?),
    }
}
