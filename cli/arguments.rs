//! The command line.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use clap::builder::{OsStringValueParser, TypedValueParser};
use clap::{Args, Parser, ValueEnum};
use clap_complete::Shell;
use fftsmith::{Buffers, CompileError, Compiler, Listing, Options};
use fftsmith_dsl::model;

use crate::error::Error;
use crate::files::plan_file::PlanFile;
use crate::help;

/// Runs, compiles and explains pipelines of Fourier transforms.
#[derive(Parser)]
#[command(name = "fftsmith", version, after_help = help::COMMAND)]
pub enum Command {
    /// Run a plan on .npy or .wav files
    #[command(override_usage = "fftsmith run <PLAN> -i <NAME=FILE>... -o <NAME=FILE>... [OPTIONS]")]
    #[command(after_help = help::RUN)]
    Run(Run),
    /// Write a plan's code objects; needs no GPU
    #[command(after_help = help::COMPILE)]
    Compile(Compile),
    /// Show a plan's kernels, the rules used and the bytes moved
    #[command(after_help = help::EXPLAIN)]
    Explain(Explain),
    /// Print a plan's canonical hash
    #[command(after_help = help::HASH)]
    Hash {
        /// The plan file
        plan: PathBuf,
    },
    /// Write the plan that gives the gradients of a plan's inputs
    #[command(after_help = help::GRADIENT)]
    Gradient(Gradient),
    /// Compile plans ahead of time into one file; needs no GPU
    #[command(after_help = help::PACK)]
    Pack(Pack),
    /// Time a plan on random data, beside a copy of its inputs and outputs
    #[command(after_help = help::BENCH)]
    Bench(Trial),
    /// Time other ways of compiling a plan, and remember the fastest
    #[command(after_help = help::TUNE)]
    Tune(Tune),
    /// Inspect or clean the cache on disk
    #[command(after_help = help::CACHE)]
    Cache(Cache),
    /// List the devices of this machine
    #[command(after_help = help::DEVICES)]
    Devices {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Check a device's accuracy and speed, as a report to paste into a bug
    #[command(after_help = help::SELFTEST)]
    Selftest(Selftest),
    /// Run an unchanged program on fftsmith in the place of rocFFT, hipFFT or cuFFT
    #[command(after_help = help::EXEC)]
    Exec {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        program: Vec<std::ffi::OsString>,
    },
    /// Print a script that completes this command in a shell
    #[command(after_help = help::COMPLETIONS)]
    Completions {
        /// The shell
        shell: Shell,
    },
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    pub source: PlanArguments,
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
    pub job: TargetArguments,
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
#[command(mut_arg("target", |it| it.required(false).required_unless_present("ranks").default_value_if("ranks", clap::builder::ArgPredicate::IsPresent, "gfx942")))]
pub struct Explain {
    #[command(flatten)]
    pub job: TargetArguments,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
    /// Draw the graph with its kernels, for Graphviz
    #[arg(long, conflicts_with = "json")]
    pub dot: bool,
    /// Split the plan over so many MPI ranks, and show the exchanges and the memory of one
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1 << 20), conflicts_with_all = ["dot", "layout"])]
    pub ranks: Option<u32>,
}

#[derive(Args)]
pub struct Gradient {
    /// The plan file
    pub plan: PathBuf,
    /// An input whose gradient is wanted [default: all of a floating-point type]
    #[arg(short, long = "input", value_name = "NAME")]
    pub inputs: Vec<String>,
    /// The plan file to write [default: standard output]
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Pack {
    /// The plan files
    #[arg(required_unless_present_any = ["upgrade", "universal"], requires = "targets")]
    pub plans: Vec<PathBuf>,
    /// Add the kernels that run every fft, ifft, rfft and irfft with no compile
    #[arg(long, requires = "targets")]
    pub universal: bool,
    /// Take over a pack's programs, and compile those anew that this release cannot run
    #[arg(long, value_name = "PACK")]
    pub upgrade: Option<PathBuf>,
    /// cpu, gfx942, gfx90a:xnack-, sm_90 and so on
    #[arg(long = "target", value_name = "T", num_args = 1.., value_delimiter = ',')]
    pub targets: Vec<String>,
    /// The value of a named extent; repeat a name for a program of each value
    #[arg(long = "dim", value_name = "NAME=N", value_parser = named_number)]
    pub extents: Vec<(String, usize)>,
    /// The buffers that the code serves
    #[arg(long = "layout", default_value = "contiguous", value_delimiter = ',')]
    pub layouts: Vec<LayoutArgument>,
    #[command(flatten)]
    pub settings: Settings,
    /// The file to write [default with --upgrade: that pack]
    #[arg(long, value_name = "FILE", required_unless_present = "upgrade")]
    pub out: Option<PathBuf>,
}

/// A plan at one size on a device.
#[derive(Args)]
pub struct Trial {
    #[command(flatten)]
    pub source: PlanArguments,
    /// The value of a named extent; each needs one
    #[arg(long = "dim", value_name = "NAME=N", value_parser = named_number)]
    extents: Vec<(String, usize)>,
    #[arg(long, help = "cpu, hip[:N] or cuda[:N] [default: FFTSMITH_DEVICE, or the best]")]
    pub device: Option<String>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Tune {
    #[command(flatten)]
    pub trial: Trial,
    /// Tune calls whose first input is overwritten with the output
    #[arg(long)]
    pub in_place: bool,
    /// A pack to write the winner to; needed if there is no FFTSMITH_CACHE_DIR
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub struct Cache {
    /// What to do
    pub action: Action,
    /// The directory [default: FFTSMITH_CACHE_DIR]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// The size to prune to, such as 500M [default: FFTSMITH_CACHE_LIMIT, or 1G]
    #[arg(long, value_name = "SIZE", value_parser = size)]
    pub limit: Option<u64>,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct Selftest {
    #[arg(long, help = "cpu, hip[:N] or cuda[:N] [default: FFTSMITH_DEVICE, or the best]")]
    pub device: Option<String>,
    /// Run only the plans whose names hold this
    #[arg(long, value_name = "TEXT")]
    pub only: Option<String>,
    /// The input of each timed plan, such as 64M [default: up to 256M, less on a slow device]
    #[arg(long, value_parser = size)]
    pub size: Option<u64>,
    /// The rocFFT or cuFFT to load, instead of searching for it
    #[arg(long, value_name = "FILE")]
    pub peer: Option<PathBuf>,
    /// Also time many candidate plans, and print a report from which the costs can be fitted
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Action {
    /// Count the files and their bytes
    Info,
    /// Check every file, and fail if one is faulty
    Verify,
    /// Delete what is faulty or left over, and the least recently used files past the limit
    Prune,
    /// Delete all of the cache's files
    Clear,
}

/// A plan and how to compile it.
#[derive(Args)]
pub struct PlanArguments {
    /// The plan file
    pub plan: PathBuf,
    #[command(flatten)]
    pub settings: Settings,
}

/// The compiler's options.
#[derive(Args)]
pub struct Settings {
    /// Switch rewriting and fusion off
    #[arg(long)]
    no_optimize: bool,
}

/// All that a device and its buffers would otherwise decide.
#[derive(Args)]
pub struct TargetArguments {
    #[command(flatten)]
    pub source: PlanArguments,
    /// cpu, gfx942, gfx90a:xnack-, sm_90 and so on
    #[arg(long)]
    pub target: String,
    /// The value of a named extent; needed if it decides the length of a transform or a generator
    #[arg(long = "dim", value_name = "NAME=N", value_parser = named_number)]
    pub extents: Vec<(String, usize)>,
    /// The buffers that the code serves
    #[arg(long, default_value = "contiguous")]
    layout: LayoutArgument,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum LayoutArgument {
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

impl Settings {
    pub fn options(&self) -> Options {
        let mut options = Options::default();
        options.optimize = !self.no_optimize;
        options
    }
}

impl TargetArguments {
    pub fn compiler(&self) -> Result<Compiler, Error> {
        check_distinct("the extent", self.extents.iter().map(|(name, _)| name))?;
        let compiler = Compiler::new(&self.target).options(&self.source.settings.options());
        let compiler = compiler.buffers(self.layout.buffers());
        Ok(self.extents.iter().fold(compiler, |it, (name, value)| it.extent(name, *value)))
    }
}

impl Trial {
    /// The value of each of a graph's named extents, and of no other.
    pub fn extents(&self, plan: &PlanFile) -> Result<Vec<(&str, usize)>, Error> {
        let (names, known) =
            (self.extents.iter().map(|it| &it.0), &model::dag(&plan.graph).extents);
        check_distinct("the extent", names.clone())?;
        if let Some(name) = names.clone().find(|name| !known.contains(name)) {
            return Err(Error::UnusedExtent(name.clone()));
        }
        let missing = known.iter().find(|&name| !names.clone().any(|it| it == name));
        plan.check(missing.map_or(Ok(()), |name| Err(CompileError::MissingExtent(name.clone()))))?;
        Ok(self.extents.iter().map(|(name, value)| (name.as_str(), *value)).collect())
    }
}

impl LayoutArgument {
    pub fn buffers(self) -> Buffers {
        match self {
            Self::Contiguous => Buffers::Contiguous,
            Self::Strided => Buffers::Strided,
            Self::InPlace => Buffers::InPlace,
        }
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

pub fn size(text: &str) -> Result<u64, String> {
    fftsmith_cache::parse_size(text).ok_or_else(|| format!("expected {}", fftsmith_cache::SIZE))
}
