//! Why a graph cannot be split.

use fftsmith_dsl::GraphError;

/// Why a graph cannot be split over ranks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The graph, or a rank's part of it, is not valid.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// A named extent has no value, two, or does not exist.
    #[error("the extent `{}` {fault}", name.escape_debug())]
    #[non_exhaustive]
    Extent {
        /// Its name.
        name: String,
        /// What is wrong.
        fault: String,
    },
    /// The boxes of an array neither tile it nor are whole on every rank.
    #[error("the boxes of `{}` do not tile it: {fault}", name.escape_debug())]
    #[non_exhaustive]
    Boxes {
        /// The array's name.
        name: String,
        /// What is wrong.
        fault: String,
    },
    /// A node would need all of a large array on every rank.
    #[error("node `{}` cannot be split over ranks: it needs all of an array of shape {shape:?} at once", node.escape_debug())]
    #[non_exhaustive]
    Whole {
        /// Its name.
        node: String,
        /// The array's shape.
        shape: Vec<usize>,
    },
    /// The node of this name gathers or scatters by indices that are data.
    #[error("node `{}` cannot be split over ranks: its indices are data", .0.escape_debug())]
    Indices(String),
    /// The graph updates an input.
    #[error(
        "a graph that updates its inputs cannot be split over ranks; return the new values instead"
    )]
    Updates,
}
