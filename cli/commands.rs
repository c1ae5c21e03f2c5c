//! The subcommands.

pub mod bench;
pub mod cache;
pub mod compile;
pub mod completions;
pub mod devices;
pub mod exec;
pub mod explain;
pub mod explain_ranks;
pub mod gradient;
pub mod pack;
pub mod run;
pub mod selftest;
pub mod tune;
