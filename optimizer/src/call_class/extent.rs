//! What a program may assume of a named extent.

use std::fmt::{self, Display};

use fftsmith_dsl::Graph;
use fftsmith_dsl::model::{self, ExtentRole, Size};

use crate::index::{Index, Kind};

/// The greatest extents of the classes. One loop suits a reduction over the first, the second is
/// past the usual paddings, and the bytes along an axis of the last still have an offset of 31 bits.
const LADDER: [u32; 3] = [32, 4096, 1 << 26];

/// Up to this many elements for each item of a batch, a finer class gains too little for its compile.
const SMALL_ITEM: u64 = 1 << 15;

/// The range of a named extent, and whether it is even.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ExtentClass {
    /// The least and the greatest value. Only [`ANY`](Self::ANY) has none.
    range: Option<(u32, u32)>,
    is_even: bool,
}

impl ExtentClass {
    /// Every extent.
    pub const ANY: Self = Self { range: None, is_even: false };

    /// The class of a value among ranges that end at `ends`. If `pairs` of elements can move
    /// together, it matters that it is even.
    fn among(value: u64, ends: &[u32], pairs: bool) -> Self {
        let starts = [0].iter().chain(ends).map(|below| below + 1);
        let contains = |&(least, most): &(u32, u32)| (least.into()..=most.into()).contains(&value);
        let range = starts.zip(ends.iter().copied()).find(contains);
        Self { range, is_even: pairs && range.is_some() && value.is_multiple_of(2) }
    }

    /// The class of each extent of a graph that has a value. A batch has none and changes no other's,
    /// so that a new one compiles nothing.
    pub fn of_call(graph: &Graph, values: &[Option<u64>]) -> Vec<Self> {
        let (dag, roles) = (model::dag(graph), model::extent_roles(graph));
        let within_item = |size: &Size| match size.as_extent() {
            Some(extent) => values[extent].filter(|_| !roles[extent].is_batch).unwrap_or(1),
            None => size.as_const().unwrap_or(1) as u64,
        };
        let elements = |&input: &usize| {
            dag.nodes[input].shape.iter().map(within_item).fold(1, u64::saturating_mul)
        };
        let is_small = dag.inputs.iter().map(elements).all(|it| it <= SMALL_ITEM);
        let [.., long] = LADDER;
        let class = |(&value, role): (&Option<u64>, &ExtentRole)| match value {
            Some(_) if role.is_batch => Self::ANY,
            Some(value) if !is_small => Self::among(value, &LADDER, role.is_real_row),
            Some(value) if role.is_reduced => Self::among(value, &LADDER, false),
            Some(value) => Self::among(value, &[long], false),
            None => Self::ANY,
        };
        values.iter().zip(roles).map(class).collect()
    }

    /// Every extent from 1 to `most`.
    pub fn up_to(most: u32) -> Self {
        Self { range: Some((1, most)), is_even: false }
    }

    /// The value of extent `number`, if it has this class.
    pub(crate) fn index(self, number: usize) -> Index {
        Index::from(Kind::Extent(number, self)) * self.unit()
    }

    /// What divides the extent. Its atom counts these.
    pub(crate) fn unit(self) -> i64 {
        1 + i64::from(self.is_even)
    }

    /// The least and the greatest value of its atom.
    pub(crate) fn bounds(self) -> Option<(i64, i64)> {
        let (unit, (least, most)) = (self.unit(), self.range?);
        Some(((i64::from(least) + unit - 1) / unit, i64::from(most) / unit))
    }

    /// The value of its atom that costs assume, if the range is too narrow to decide the size of a
    /// call.
    pub(crate) fn typical(self) -> Option<i64> {
        let (least, most) = self.range.filter(|range| range.1 <= LADDER[1])?;
        let middle = (least * most).isqrt().next_power_of_two();
        Some((i64::from(middle) / self.unit()).max(1))
    }

    /// The value of its atom that costs assume, where they take an extent of any size to be `nominal`.
    pub(crate) fn likely(self, nominal: i64) -> i64 {
        let Some((least, most)) = self.bounds() else { return nominal };
        let least = (least as u64).next_power_of_two() as i64;
        self.typical().unwrap_or((nominal / self.unit()).max(least).min(most))
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::ANY);
        }
        let range = text.strip_suffix("%2").unwrap_or(text);
        let (least, most) = range.split_once('-')?;
        let (least, most) = (least.parse().ok()?, most.parse().ok()?);
        (0 < least && least < most)
            .then_some(Self { range: Some((least, most)), is_even: range != text })
    }
}

impl Display for ExtentClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((least, most)) = self.range else { return Ok(()) };
        write!(f, "{least}-{most}{}", if self.is_even { "%2" } else { "" })
    }
}
