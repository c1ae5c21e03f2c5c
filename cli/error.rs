//! Why a command failed.

use std::io;
use std::path::PathBuf;

use fftsmith::CompileError;

use crate::arrays::array::NoMemory;
use crate::arrays::header::ArrayError;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot list the candidate plans: {0}")]
    Candidates(Box<dyn std::error::Error + Send + Sync>),
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: io::Error },
    #[error("{}: {source}{}", path.display(), advice(source))]
    Plan { path: PathBuf, source: Box<fftsmith::Error> },
    #[error("{}: input `{}`: {source}", path.display(), name.escape_debug())]
    Array { path: PathBuf, name: String, source: ArrayError },
    #[error("the plan has no {role} `{}`; its {role}s are {known:?}", name.escape_debug())]
    UnknownPort { role: &'static str, name: String, known: Vec<String> },
    #[error("input `{0}` has no file; give it with -i {0}=FILE")]
    MissingInput(String),
    #[error("no file holds the complex integers of `{}`; give it a last axis of two integers", .0.escape_debug())]
    Interleaved(String),
    #[error("{what} `{}` is given twice", name.escape_debug())]
    Repeated { what: &'static str, name: String },
    #[error("cannot write {}: outputs are .npy files, and .wav is only read", .0.display())]
    SoundOutput(PathBuf),
    #[error("cannot write {}: {source}", path.display())]
    Write { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Memory(#[from] NoMemory),
    #[error("{what} need {needed} bytes of memory, and this process may have only {limit}")]
    TooLarge { what: &'static str, needed: usize, limit: usize },
    #[error("no plan has the extent `{}`", .0.escape_debug())]
    UnusedExtent(String),
    #[error("there is no cache on disk; name one with --dir or FFTSMITH_CACHE_DIR")]
    NoCache,
    #[error("the result would be lost; set FFTSMITH_CACHE_DIR, or name a pack with --out")]
    NowhereToKeep,
    #[error("{0} files of the cache are faulty; `fftsmith cache prune` deletes them")]
    FaultyCache(usize),
    #[error("no plan of the self-test has `{}` in its name", .0.escape_debug())]
    NoCase(String),
    #[error("--peer: {0}")]
    Peer(Box<dyn std::error::Error + Send + Sync>),
    #[error("the self-test failed on {0} of its plans")]
    Selftest(usize),
    #[error(transparent)]
    Split(#[from] fftsmith_partition::Error),
    #[error("cannot run {}: {source}", path.display())]
    Program { path: PathBuf, source: io::Error },
    #[error("cannot use the drop-in libraries in {}: {fault}", folder.display())]
    DropIns { folder: PathBuf, fault: &'static str },
    #[error("cannot watch for signals: {0}")]
    Signals(io::Error),
    #[error(transparent)]
    Device(#[from] fftsmith::Error),
}

impl From<CompileError> for Error {
    fn from(error: CompileError) -> Self {
        Self::Device(error.into())
    }
}

impl Error {
    /// Whether the arguments, the plan or the data are at fault, rather than the system.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Plan { source, .. } => source.is_bad_input(),
            Self::Device(source) => source.is_bad_input(),
            Self::Read { source, .. }
            | Self::Write { source, .. }
            | Self::Program { source, .. }
            | Self::Array { source: ArrayError::Io(source), .. } => is_bad_path(source),
            Self::Memory(_)
            | Self::TooLarge { .. }
            | Self::FaultyCache(_)
            | Self::Selftest(_)
            | Self::Candidates(_)
            | Self::DropIns { .. }
            | Self::Signals(_) => false,
            Self::Array { .. }
            | Self::UnknownPort { .. }
            | Self::MissingInput(_)
            | Self::Interleaved(_)
            | Self::Repeated { .. }
            | Self::UnusedExtent(_)
            | Self::NoCache
            | Self::Split(_)
            | Self::NowhereToKeep
            | Self::NoCase(_)
            | Self::Peer(_)
            | Self::SoundOutput(_) => true,
        }
    }
}

fn is_bad_path(error: &io::Error) -> bool {
    use io::ErrorKind::*;
    matches!(
        error.kind(),
        NotFound
            | PermissionDenied
            | IsADirectory
            | NotADirectory
            | AlreadyExists
            | InvalidFilename
    )
}

/// What to type, where the library's message cannot know.
fn advice(error: &fftsmith::Error) -> String {
    match error {
        fftsmith::Error::Compile(CompileError::MissingExtent(name)) => {
            format!("; give it with --dim {}=N", name.escape_debug())
        }
        _ => String::new(),
    }
}
