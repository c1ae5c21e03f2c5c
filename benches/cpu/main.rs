//! Times batches of transforms on the CPU beside FFTW and RustFFT, after checking each result.
//!
//! ```text
//! cargo bench --bench cpu                 # every listed length, in both precisions
//! cargo bench --bench cpu -- 1024 1080    # these lengths
//! ```

mod fftw;
mod race;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;
use fftsmith::DeviceOptions;

use crate::race::{Race, Times};

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Powers of two, other lengths with small factors, and lengths with large ones.
const LENGTHS: [usize; 28] = [
    64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536, //
    100, 168, 336, 1000, 1331, 2187, 3000, 5040, 10000, 15625, //
    127, 257, 323, 1009, 2053, 4093, 10007,
];

/// Times forward complex transforms on the CPU beside FFTW and RustFFT, as a Markdown table.
#[derive(Parser)]
struct CommandLine {
    /// The lengths to time, instead of the listed ones
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    lengths: Vec<u32>,
    /// The size of each case's input
    #[arg(long, default_value_t = 4)]
    mib: u16,
    /// How often each contestant runs. Its best time counts
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Leaves out FFTW, whose planning takes most of the time
    #[arg(long)]
    no_fftw: bool,
    /// Calls one transform again and again, as many times as a batch would have.
    #[arg(long)]
    single: bool,
    /// Passed by `cargo bench`
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> ExitCode {
    match run(&CommandLine::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let causes = std::iter::successors(Some(&*error as &dyn Error), |it| (*it).source());
            eprintln!("error: {}", Vec::from_iter(causes.map(ToString::to_string)).join(": "));
            ExitCode::FAILURE
        }
    }
}

fn run(options: &CommandLine) -> Outcome<()> {
    let lengths = match options.lengths.is_empty() {
        true => LENGTHS.to_vec(),
        false => options.lengths.iter().map(|&n| n as usize).collect(),
    };
    let cpu = |threads| DeviceOptions::new().name("cpu").threads(threads).open();
    let race = Race {
        bytes: usize::from(options.mib) << 20,
        runs: options.runs,
        with_fftw: !options.no_fftw,
        one_thread: cpu(1)?,
        two_threads: cpu(2)?,
    };
    let columns = "µs | FFTW | RustFFT | × faster peer | two threads |";
    println!("| length | `f32` {columns} `f64` {columns}\n|{}", "--:|".repeat(11));
    let mut results = Vec::new();
    for n in lengths {
        let single = race.run(n, options.single, rustfft_plans::single(n))?;
        let double = race.run(n, options.single, rustfft_plans::double(n))?;
        println!("| {n} | {} | {} |", cells(&single), cells(&double));
        results.extend([(n, single), (n, double)]);
    }
    summarise("all", results.iter().map(|it| &it.1));
    summarise("powers of two", results.iter().filter(|it| it.0.is_power_of_two()).map(|it| &it.1));
    Ok(())
}

fn cells(times: &Times) -> String {
    let microseconds = |seconds: f64| format!("{:.3}", 1e6 * seconds);
    let [ours, rustfft] = [times.ours, times.rustfft].map(microseconds);
    let fftw = times.fftw.map(microseconds).unwrap_or_default();
    format!("{ours} | {fftw} | {rustfft} | {:.2} | {:.2}", times.of_peers(), times.scaling)
}

fn summarise<'a>(title: &str, results: impl Iterator<Item = &'a Times> + Clone) {
    let count = results.clone().count();
    let mean = |of: fn(&Times) -> f64| {
        (results.clone().map(|it| of(it).ln()).sum::<f64>() / count as f64).exp()
    };
    if count > 0 {
        println!(
            "\n{title}, geometric means of {count}: {:.3} of the faster peer's speed, and two \
             threads give {:.2} times one",
            mean(Times::of_peers),
            mean(|it| it.scaling),
        );
    }
}
