//! The command line.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum};
use fftsmith::{Buffers, Compiler, Listing, Options};

use crate::error::Error;

/// Runs, compiles and explains pipelines of Fourier transforms.
#[derive(Parser)]
#[command(name = "fftsmith", version, after_help = EXAMPLES)]
pub enum Command {
    /// Run a plan on .npy or .wav files
    #[command(override_usage = "fftsmith run <PLAN> -i <NAME=FILE>... -o <NAME=FILE>... [OPTIONS]")]
    Run(Run),
    /// Write a plan's code objects; needs no GPU
    Compile(Compile),
    /// Show a plan's kernels, the rules used and the bytes moved
    Explain(Explain),
    /// Print a plan's canonical hash
    Hash {
        /// The plan file
        plan: PathBuf,
    },
    /// List the devices of this machine
    Devices {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
}

const EXAMPLES: &str = "\
Examples:
  fftsmith run filter.json -i x=signal.npy -i h=reference.npy -o y=result.npy
  fftsmith compile filter.json --target gfx942 --out kernels --emit asm
  fftsmith explain filter.json --target sm_90 --dim batch=512

The exit status is 0, 2 for bad arguments, plans or data, and 1 for anything else.";

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub source: Source,
    /// An input, and its .npy or .wav file
    #[arg(short, long = "input", value_name = "NAME=FILE", num_args = 1.., value_parser = named_file())]
    pub inputs: Vec<(String, PathBuf)>,
    /// An output, and the .npy file to write
    #[arg(short, long = "output", value_name = "NAME=FILE", num_args = 1.., value_parser = named_file())]
    #[arg(required = true)]
    pub outputs: Vec<(String, PathBuf)>,
    #[arg(long, help = "cpu, hip[:N] or cuda[:N] [default: FFTSMITH_DEVICE, or the best]")]
    pub device: Option<String>,
    /// Print a report as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Compile {
    #[command(flatten)]
    pub job: Job,
    /// The directory for the files, created if missing
    #[arg(long, value_name = "DIR")]
    pub out: PathBuf,
    /// Listings to write beside each code object
    #[arg(long, value_delimiter = ',', value_name = "FORMS")]
    pub emit: Vec<Emit>,
    /// Print a report as one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    pub job: Job,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Draw the graph with its kernels, for Graphviz
    #[arg(long, conflicts_with = "json")]
    pub dot: bool,
}

/// A plan and how to compile it.
#[derive(Args)]
pub struct Source {
    /// The plan file
    pub plan: PathBuf,
    /// Switch rewriting and fusion off
    #[arg(long)]
    no_optimize: bool,
}

/// All that a device and its buffers would otherwise decide.
#[derive(Args)]
pub struct Job {
    #[command(flatten)]
    pub source: Source,
    /// cpu, gfx942, gfx90a:xnack-, sm_90 and so on
    #[arg(long)]
    pub target: String,
    /// The value of a named extent; needed if it decides the length of a transform or a generator
    #[arg(long = "dim", value_name = "NAME=N", value_parser = named_number)]
    extents: Vec<(String, usize)>,
    /// The buffers that the code serves
    #[arg(long, default_value = "contiguous")]
    layout: Layout,
}

#[derive(Clone, Copy, ValueEnum)]
enum Layout {
    Contiguous,
    Strided,
    InPlace,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Emit {
    Asm,
    Llvm,
    Ir,
}

impl Source {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.optimize = !self.no_optimize;
        options
    }
}

impl Job {
    pub fn compiler(&self) -> Result<Compiler, Error> {
        check_distinct("the extent", self.extents.iter().map(|(name, _)| name))?;
        let buffers = match self.layout {
            Layout::Contiguous => Buffers::Contiguous,
            Layout::Strided => Buffers::Strided,
            Layout::InPlace => Buffers::InPlace,
        };
        let compiler = Compiler::new(&self.target).options(&self.source.options()).buffers(buffers);
        Ok(self.extents.iter().fold(compiler, |it, (name, value)| it.extent(name, *value)))
    }
}

impl Emit {
    /// The listing, and the extension of its files.
    pub fn form(self) -> (Listing, &'static str) {
        match self {
            Self::Asm => (Listing::Assembly, "s"),
            Self::Llvm => (Listing::Llvm, "ll"),
            Self::Ir => (Listing::Ir, "ir"),
        }
    }
}

/// Refuses a list of names or files that has one twice.
pub fn check_distinct(
    what: &'static str,
    names: impl IntoIterator<Item: AsRef<OsStr>>,
) -> Result<(), Error> {
    let mut seen = HashSet::new();
    match names.into_iter().find(|name| !seen.insert(name.as_ref().to_owned())) {
        Some(name) => Err(Error::Repeated { what, name: name.as_ref().display().to_string() }),
        None => Ok(()),
    }
}

/// The file's name need not be UTF-8.
fn named_file() -> impl TypedValueParser<Value = (String, PathBuf)> {
    OsStringValueParser::new().try_map(|text: OsString| {
        let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=');
        match (parts.next().map(str::from_utf8), parts.next()) {
            (Some(Ok(name)), Some(file @ [_, ..])) => {
                Ok((name.to_owned(), OsStr::from_bytes(file).into()))
            }
            _ => Err("expected NAME=FILE"),
        }
    })
}

fn named_number(text: &str) -> Result<(String, usize), &'static str> {
    let pair = text.rsplit_once('=').and_then(|(name, n)| Some((name.to_owned(), n.parse().ok()?)));
    pair.ok_or("expected NAME=N, with a whole number that is not negative")
}
