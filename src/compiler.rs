//! The seam between plans and the compiler's stages, which are not connected to it yet.

use std::path::Path;
use std::sync::Arc;

use fftsmith_ir::{Binary, Program};

use crate::Graph;

// Once the optimizer has these two: `pub(crate) use fftsmith_optimizer::{Aliasing, LayoutClass};`
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LayoutClass {
    pub(crate) strided: bool,
    pub(crate) aliasing: Aliasing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Aliasing {
    Separate,
    InPlace,
    Overlapping,
}

/// Options for the compiler.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {}

/// Why a graph could not be compiled.
#[derive(Debug, thiserror::Error)]
#[error("this build has no compiler")]
#[non_exhaustive]
pub struct CompileError;

impl CompileError {
    /// Whether the graph or the target is at fault.
    pub fn is_bad_input(&self) -> bool {
        false
    }
}

pub(crate) fn program(
    _: &Graph,
    _: &str,
    _: LayoutClass,
    _: &Options,
    _: Option<&Path>,
) -> Result<Arc<Program<Binary>>, CompileError> {
    Err(CompileError)
}
