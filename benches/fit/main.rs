//! Fits the weights of a family of targets to timings of many plans.
//!
//! ```text
//! cargo bench --bench fit -- record FILE CASE…  # times plans of these transforms and pipelines
//! cargo bench --bench fit -- weights FILE       # prints the weights that choose best among them
//! ```
//!
//! The binary needs no checkout, so it can be copied to a machine with a GPU.

#[allow(dead_code, reason = "the benchmark of peers uses the rest")]
#[path = "../common/arrays.rs"]
mod arrays;
#[path = "../../cli/candidates.rs"]
mod candidates;
mod cases;
#[allow(dead_code, reason = "the benchmark of peers uses the rest")]
#[path = "../common/measure.rs"]
mod measure;
mod record;
mod timings;
#[path = "../common/transforms.rs"]
mod transforms;
mod trials;
mod weights;
#[path = "../common/workloads.rs"]
mod workloads;

use std::path::PathBuf;

use clap::Parser;

type Outcome<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Fits the cost model's weights to timings.
#[derive(Parser)]
struct CommandLine {
    #[command(subcommand)]
    mode: Option<Mode>,
    /// Passed by `cargo bench`
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

#[derive(clap::Subcommand)]
enum Mode {
    /// Times the default plan of each case and its neighbours, on the best device or on FFTSMITH_DEVICE
    Record {
        file: PathBuf,
        /// Transforms such as r2c-f64-30x50, the names of pipelines, and plan files with one named extent
        cases: Vec<String>,
        /// The size of the first input of a transform or a plan file
        #[arg(long, default_value_t = 512)]
        mib: usize,
    },
    /// Prints the weights that choose the fastest plans of a file
    Weights {
        /// Timings from `record`, or a .json report from `fftsmith selftest --json`
        file: PathBuf,
        /// Where to write the weights, as FFTSMITH_COSTS takes them
        #[arg(long)]
        out: Option<PathBuf>,
    },
}

fn main() -> Outcome<()> {
    match CommandLine::parse().mode {
        Some(Mode::Record { file, cases, mib }) => record::run(&file, &cases, mib << 20),
        Some(Mode::Weights { file, out }) => weights::run(&file, out.as_deref()),
        None => {
            println!("skipped: give `record` or `weights`");
            Ok(())
        }
    }
}
