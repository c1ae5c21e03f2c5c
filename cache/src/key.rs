//! Keys.

use std::fmt;
use std::hash::{Hash, Hasher};

/// A BLAKE3 digest of all that shapes a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(pub(crate) [u8; blake3::OUT_LEN]);

impl Key {
    /// The key of these ingredients.
    ///
    /// Going through [`Hash`] means that a field added to an ingredient cannot be left out of the
    /// key. What `Hash` writes may differ between versions of Rust, so ingredients of a key that
    /// reaches the disk must tell builds apart.
    pub fn of(ingredients: &impl Hash) -> Self {
        let mut transcript = Transcript(Vec::new());
        ingredients.hash(&mut transcript);
        Self(blake3::hash(&transcript.0).into())
    }

    /// The key of a text, which is the same in every build.
    pub fn of_text(text: &str) -> Self {
        Self(blake3::hash(text.as_bytes()).into())
    }

    /// The key that prints as this text.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let key = Self(blake3::Hash::from_hex(text).ok()?.into());
        (key.to_string() == text).then_some(key)
    }
}

/// What a value is. It prints as the extension of the value's file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// All that running a plan needs.
    Program,
    /// The code of one kernel.
    Kernel,
    /// What a driver that compiles made of a kernel's code.
    Image,
    /// What a measurement chose. It cannot be computed again, so it is never evicted.
    Tuning,
}

impl Kind {
    /// Every kind.
    pub const ALL: [Self; 4] = [Self::Program, Self::Kernel, Self::Image, Self::Tuning];
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Program => "program",
            Self::Kernel => "kernel",
            Self::Image => "image",
            Self::Tuning => "tuning",
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        blake3::Hash::from(self.0).fmt(f)
    }
}

/// Collects what `Hash` writes, since BLAKE3 is far faster on one long slice than on many words.
struct Transcript(Vec<u8>);

impl Hasher for Transcript {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        let digest = blake3::hash(&self.0);
        u64::from_le_bytes(std::array::from_fn(|i| digest.as_bytes()[i]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ingredients_do_not_run_together() {
        assert_eq!(Key::of(&("ab", "c")), Key::of(&("ab", "c")));
        assert_ne!(Key::of(&("ab", "c")), Key::of(&("a", "bc")));
        assert_ne!(Key::of(&(vec![1, 2], vec![3])), Key::of(&(vec![1], vec![2, 3])));
    }
}
