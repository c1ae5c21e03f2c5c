//! Choices that overrule the cost model, which is what tuning makes.
//!
//! Each is a word `knob=value`. Caches and packs hold these words, so none is ever given another
//! meaning. One that is unknown, or does not suit the program, changes nothing.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

/// Something about a program that can be chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Knob {
    /// Whether kernels are relayed: never, or wherever they can be.
    Relays,
    /// The largest tiles, in percent of what a workgroup can hold.
    Tiles,
    /// The runs of adjacent bytes that tiles aim for, in percent of a cache line.
    Runs,
    /// The workgroups that should be in flight, in percent of what fills the device.
    Parallelism,
    /// Whether a real transform of several axes halves its first on the way, or only its last.
    HalveFirst,
    /// Whether a transform of three axes may split its middle axis between two passes.
    SplitMiddle,
    /// Whether temporaries have gaps that spread their columns over the channels of a cache.
    Gaps,
    /// Whether neighbouring workgroups are renumbered to share a chiplet.
    Renumbering,
    /// How far ahead workgroups prefetch, in percent of those that are in flight, or 0.
    Prefetch,
    /// The most registers of a thread.
    Registers,
    /// The length of the first step of a transform of this length, or 1 for no split.
    Split(usize),
    /// The padded length over which a transform of this length is a convolution.
    Padding(usize),
    /// Something about the kernel at this position.
    Kernel(usize, KernelKnob),
}

/// Something about one kernel that can be chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelKnob {
    /// The radices of its transforms of one length, as in `16x8x8`.
    Radices,
    /// The threads of a row.
    Threads,
    /// The rows of a workgroup.
    Rows,
    /// The workgroups on a compute unit.
    Resident,
    /// Whether accesses go through shared memory to fill cache lines.
    Detours,
    /// Whether threads sweep over whole transactions.
    Sweeps,
    /// Whether the lanes of a CPU lie across rows, rather than within one.
    Across,
    /// Whether statements are ordered to need few registers.
    Ordering,
    /// Whether the search for layouts without bank conflicts is thorough.
    Thorough,
    /// Whether most twiddles are products.
    Products,
}

impl KernelKnob {
    /// Every knob, those that change most first.
    pub const ALL: [Self; 10] = [
        Self::Radices,
        Self::Threads,
        Self::Rows,
        Self::Resident,
        Self::Detours,
        Self::Products,
        Self::Ordering,
        Self::Thorough,
        Self::Sweeps,
        Self::Across,
    ];
}

impl Display for Knob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Relays => f.write_str("relays"),
            Self::Tiles => f.write_str("tiles"),
            Self::Runs => f.write_str("runs"),
            Self::Parallelism => f.write_str("parallelism"),
            Self::HalveFirst => f.write_str("halve-first"),
            Self::SplitMiddle => f.write_str("split-middle"),
            Self::Gaps => f.write_str("gaps"),
            Self::Renumbering => f.write_str("renumbering"),
            Self::Prefetch => f.write_str("prefetch"),
            Self::Registers => f.write_str("registers"),
            Self::Split(n) => write!(f, "split.{n}"),
            Self::Padding(n) => write!(f, "padding.{n}"),
            Self::Kernel(number, knob) => {
                let name = match knob {
                    KernelKnob::Radices => "radices",
                    KernelKnob::Threads => "threads",
                    KernelKnob::Rows => "rows",
                    KernelKnob::Resident => "resident",
                    KernelKnob::Detours => "detours",
                    KernelKnob::Sweeps => "sweeps",
                    KernelKnob::Across => "across",
                    KernelKnob::Ordering => "ordering",
                    KernelKnob::Thorough => "thorough",
                    KernelKnob::Products => "products",
                };
                write!(f, "{name}.{number}")
            }
        }
    }
}

/// A value for some knobs. By default there is none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choices(BTreeMap<String, String>);

impl Choices {
    /// No choice at all.
    pub const NONE: Self = Self(BTreeMap::new());

    /// The choices that have these words.
    pub fn from_words<'a>(words: impl IntoIterator<Item = &'a str>) -> Self {
        let pairs = words.into_iter().filter_map(|word| word.split_once('='));
        Self(pairs.map(|(knob, value)| (knob.to_owned(), value.to_owned())).collect())
    }

    /// Whether any of them is about the schedule, rather than about the plans of its kernels.
    pub fn decide_the_schedule(&self) -> bool {
        let knobs =
            ["relays", "tiles", "runs", "parallelism", "halve-first", "split", "padding.", "gaps"];
        self.0.keys().any(|own| knobs.iter().any(|knob| own.starts_with(knob)))
    }

    /// A word for each choice.
    pub fn words(&self) -> Vec<String> {
        self.0.iter().map(|(knob, value)| format!("{knob}={value}")).collect()
    }

    /// The same with one more choice, or another value for one.
    pub fn with(&self, knob: Knob, value: impl Display) -> Self {
        let mut choices = self.clone();
        choices.0.insert(knob.to_string(), value.to_string());
        choices
    }

    /// The value of a knob, if it has one of this type.
    pub fn get<T: FromStr>(&self, knob: Knob) -> Option<T> {
        if self.0.is_empty() { None } else { self.0.get(&knob.to_string())?.parse().ok() }
    }

    /// The same for a count, which is positive and fits in 32 bits.
    pub fn count(&self, knob: Knob) -> Option<usize> {
        self.get::<u32>(knob).filter(|&count| count > 0).map(|count| count as usize)
    }

    /// `whole` times a knob's value in percent, which is from 1 to 1000, and 100 by default.
    pub fn share(&self, knob: Knob, whole: usize) -> usize {
        let percent = self.count(knob).filter(|&percent| percent <= 1000);
        (whole * percent.unwrap_or(100)).div_ceil(100)
    }
}
