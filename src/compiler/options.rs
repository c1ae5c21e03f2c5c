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
    /// Whether temporaries may get gaps, which can cost a workspace as large as the arrays.
    pub(crate) gaps: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { optimize: true, gaps: true }
    }
}

impl Options {
    /// The options that are not the default, as words. Packs hold these, so a word keeps its
    /// meaning for good, and a new option leaves older packs as they are.
    pub(crate) fn words(&self) -> Vec<String> {
        let Self { optimize, gaps } = *self;
        [(optimize, "no-optimize"), (gaps, "no-gaps")]
            .into_iter()
            .filter(|it| !it.0)
            .map(|it| it.1.to_owned())
            .collect()
    }

    /// The options that have these [`words`](Self::words), unless one is unknown.
    pub(crate) fn from_words(words: &[String]) -> Option<Self> {
        let lacks = |word: &str| words.iter().all(|it| it != word);
        let options = Self { optimize: lacks("no-optimize"), gaps: lacks("no-gaps") };
        (options.words() == words).then_some(options)
    }
}
