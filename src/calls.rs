//! From a call of a plan to launches on its device.
//!
//! [`geometry`] works out a call's extents and layouts from its arrays. The plan finds or compiles
//! the [`variant`] of its program for them, and a [`job`] joins the two, so that only addresses are
//! left to check. [`blocking`] calls look their job up each time; [`prepared`] calls keep theirs.

pub(crate) mod addressed;
mod backup;
pub(crate) mod blocking;
pub(crate) mod callee;
pub(crate) mod class;
mod direct;
pub(crate) mod geometry;
pub(crate) mod given_layouts;
mod index_flags;
pub(crate) mod job;
pub(crate) mod kernel;
pub(crate) mod plan;
pub(crate) mod plan_cache;
pub(crate) mod plan_core;
pub(crate) mod ports;
pub(crate) mod prepared;
mod recent;
mod staging;
pub(crate) mod transforms;
mod variant;
