//! Times fftsmith beside its peers, after checking its results.
//!
//! ```text
//! cargo bench --bench peers                          # every listed case, beside cuFFT
//! cargo bench --bench peers -- r2c-f32 c2c-f64-1234  # some listed cases, and another
//! ```
//!
//! The binary needs no checkout, so it can be copied to a machine with a GPU.

mod cases;
mod cufft;
mod measure;
mod rig;
mod table;
mod transforms;

use std::error::Error;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use fftsmith::Device;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Times fftsmith beside cuFFT and a copy, on the best device or on FFTSMITH_DEVICE.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    transforms: transforms::Arguments,
    /// Also writes the table to this file
    #[arg(long, global = true, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Passed by `cargo bench`
    #[arg(long, global = true, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    match run(&Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {}", describe(&*error));
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &Arguments) -> Outcome<()> {
    transforms::run(&Device::best()?, &arguments.transforms, arguments.csv.as_deref())
}

/// An error with its causes.
fn describe(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
