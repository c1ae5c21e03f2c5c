//! Choices that change the code.

/// How a graph is compiled. Every field is part of the cache's keys.
///
/// ```
/// let mut options = fftsmith::Options::default();
/// options.optimize = false;
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Options {
    /// Whether the graph is rewritten and its operations are fused, as they are by default.
    /// Turning it off serves comparisons and the search for faults.
    pub optimize: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimize: true }
    }
}
