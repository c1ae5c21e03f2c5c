//! Why planning or a call failed.

use crate::SplitError;

/// Why planning or a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// This rank could not compile, allocate or run its part, or was given the wrong arrays.
    #[error(transparent)]
    Local(#[from] fftsmith::Error),
    /// The graph cannot be split, or the boxes do not tile an array.
    #[error(transparent)]
    Split(#[from] SplitError),
    /// An argument of this rank is not valid.
    #[error("{0}")]
    Argument(String),
    /// Another rank failed.
    #[error("rank {rank} failed: {message}")]
    #[non_exhaustive]
    Peer {
        /// The lowest rank that failed, or in a call one that passed a failure on.
        rank: usize,
        /// Its error.
        message: String,
        /// Whether that was a mistake of the caller's.
        is_bad_input: bool,
    },
    /// This rank has another graph than rank 0, other extents, or boxes for other arrays.
    #[error(
        "the ranks 0 and {0} disagree on the graph, its constants or shapes, or which arrays have boxes"
    )]
    Disagreement(usize),
    /// MPI is missing or has failed, or the application's exchange has.
    #[error("cannot communicate: {0}")]
    Exchange(String),
}

impl Error {
    /// Whether the arguments, the graph or the boxes are at fault, rather than the system.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Local(error) => error.is_bad_input(),
            Self::Peer { is_bad_input, .. } => *is_bad_input,
            Self::Split(_) | Self::Argument(_) | Self::Disagreement(_) => true,
            Self::Exchange(_) => false,
        }
    }
}
