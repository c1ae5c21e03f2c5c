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

impl Options {
    /// The options that are not the default, as words. Packs hold these, so a word keeps its
    /// meaning for good, and a new option leaves older packs as they are.
    pub(crate) fn words(&self) -> Vec<String> {
        let Self { optimize } = self;
        (!optimize).then(|| "no-optimize".to_owned()).into_iter().collect()
    }

    /// The options that have these [`words`](Self::words), unless one is unknown.
    pub(crate) fn from_words(words: &[String]) -> Option<Self> {
        let options = Self { optimize: !words.iter().any(|word| word == "no-optimize") };
        (options.words() == words).then_some(options)
    }
}
