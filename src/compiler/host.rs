//! Which code a CPU gets: the widest that it runs, unless the environment sets a limit.

use fftsmith_backend_cpu::{self as cpu, Level};
use fftsmith_ir::Target;

use super::{CompileError, parsed_variable};

const LIMIT: &str = "FFTSMITH_CPU";
const NARROW: &str = "128";

/// A kind of code for CPUs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Code {
    /// A level's whole vectors, through LLVM.
    Wide(Level),
    /// Vectors of 128 bits through Cranelift, for a level or else for this very machine.
    Narrow(Option<Level>),
}

impl Code {
    pub(crate) fn target(self) -> Target {
        match self {
            Self::Wide(level) => cpu::target_of(level, true),
            Self::Narrow(level) => level.map_or_else(cpu::target, |it| cpu::target_of(it, false)),
        }
    }
}

/// The widest level whose code this machine runs, and whether new code may fill its vectors.
pub(crate) fn level() -> Result<(Option<Level>, bool), CompileError> {
    let parse = |it: &str| Level::named(it).map(Some).or((it == NARROW).then_some(None));
    let (limit, own) =
        (parsed_variable(LIMIT, "x86-64-v3, x86-64-v4 or 128", parse)?, Level::of_host());
    Ok((
        limit.flatten().map_or(own, |limit| own.min(Some(limit))),
        cfg!(feature = "x86") && limit != Some(None),
    ))
}

/// The code for `cpu`, which is this machine, or for a level.
pub(crate) fn code_for(target: &str) -> Result<Code, CompileError> {
    let (own, is_wide) = level()?;
    Ok(match Level::named(target).or(own) {
        Some(level) if is_wide => Code::Wide(level),
        level => Code::Narrow(level),
    })
}
