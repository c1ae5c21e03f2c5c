//! The arrays that calls take: slices, `ndarray` arrays and views, and where their elements lie.

pub(crate) mod array;
pub(crate) mod layout;
pub(crate) mod overlap;
pub(crate) mod untracked;
pub(crate) mod view;
