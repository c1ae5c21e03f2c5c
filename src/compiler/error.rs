//! Why a graph has no code.

use std::error::Error;

use fftsmith_dsl::GraphError;

/// The error of a stage, whose type is not part of the API.
type Cause = Box<dyn Error + Send + Sync>;

/// Why a graph could not be compiled.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CompileError {
    /// The graph is not valid for the given extents.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// A name is not of the form of any target.
    #[error("unknown target `{}`; targets look like cpu, gfx942 or sm_90", .0.escape_debug())]
    UnknownTarget(String),
    /// A back end does not know a processor, or one of its features.
    #[error(transparent)]
    Processor(Cause),
    /// The target's back end was left out of this build.
    #[error("the target `{target}` needs fftsmith's cargo feature `{feature}`")]
    #[non_exhaustive]
    MissingFeature {
        /// The target.
        target: String,
        /// The cargo feature.
        feature: &'static str,
    },
    /// The graph has no extent of a given name.
    #[error("the graph has no extent `{}`; its extents are {known:?}", name.escape_debug())]
    #[non_exhaustive]
    UnknownExtent {
        /// The name given.
        name: String,
        /// The graph's extents.
        known: Vec<String>,
    },
    /// The extent of this name decides a length or a condition, and has no value.
    #[error("the extent `{}` needs a value", .0.escape_debug())]
    MissingExtent(String),
    /// Code for use in place was asked of a graph that cannot run so.
    #[error("to run in place, a graph needs one output, and an array as its first input")]
    NotInPlace,
    /// A size does not fit in 64 bits.
    #[error("a size does not fit in 64 bits")]
    TooLarge,
    /// LLVM IR was asked of a target that is not compiled through LLVM.
    #[error("the target `cpu` has no LLVM IR")]
    NoLlvm,
    /// A stage of the compiler failed on a valid graph.
    #[error("{stage} failed: {cause}")]
    #[non_exhaustive]
    Stage {
        /// Which stage.
        stage: &'static str,
        /// What it reported.
        cause: Cause,
    },
}

impl CompileError {
    /// Whether the graph, the target or the extents are at fault, rather than the compiler.
    pub fn is_bad_input(&self) -> bool {
        !matches!(self, Self::MissingFeature { .. } | Self::Stage { .. })
    }

    /// Wraps the errors of a stage.
    pub(super) fn failed<E: Into<Cause>>(stage: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::Stage { stage, cause: cause.into() }
    }
}
