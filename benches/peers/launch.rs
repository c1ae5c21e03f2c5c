//! One transform at a time beside cuFFT, where the launch is most of the cost.

use std::path::{Path, PathBuf};
use std::time::Instant;

use bytemuck::cast_slice;
use fftsmith::{Buffer, Builder, Complex, Device, Element, Float, Layouts, Plan, Stream};

use crate::Outcome;
use crate::arrays::{Sample, random};
use crate::cufft::Cufft;
use crate::foreign::Kind;
use crate::measure::{geometric_mean, median, relative_error};
use crate::table::Table;

/// Microseconds on the host's clock, and ours over cuFFT's: for a call that is waited for, and for
/// each of many that are queued behind one another.
const COLUMNS: &[&str] =
    &["waited_us", "cufft_us", "ratio", "queued_us", "cufft_queued_us", "queued_ratio"];
const ROUNDS: usize = 15;
const CALLS: usize = 100;

#[derive(clap::Args)]
pub struct Arguments {
    /// The lengths of the complex transforms
    #[arg(default_values_t = (8..=16).map(|power| 1_usize << power))]
    lengths: Vec<usize>,
    /// The library to load instead of searching. It must serve the device
    #[arg(long, value_name = "FILE")]
    cufft: Option<PathBuf>,
}

pub fn run(device: &Device, arguments: &Arguments, csv: Option<&Path>) -> Outcome<()> {
    if device.name() != "cuda:0" && arguments.cufft.is_none() {
        println!("skipped: cuFFT runs on cuda:0, and the device is {}", device.name());
        return Ok(());
    }
    let cufft = Cufft::load(arguments.cufft.as_deref())?;
    println!("{}, cuFFT {}", device.description(), cufft.version()?);
    let (mut table, mut ratios) = (Table::new(COLUMNS, csv)?, Vec::new());
    for double in [false, true] {
        for &n in &arguments.lengths {
            let (name, outcome) = match double {
                false => (format!("c2c-f32-{n}"), contest::<f32>(device, &cufft, n)),
                true => (format!("c2c-f64-{n}"), contest::<f64>(device, &cufft, n)),
            };
            match outcome {
                Ok(times) => {
                    let cells = times.map(|[ours, theirs]| [ours, theirs, ours / theirs]).concat();
                    let cells = Vec::from_iter(cells.iter().map(|cell| format!("{cell:.2}")));
                    table.row(&name, &cells, "")?;
                    ratios.push(times.map(|[ours, theirs]| ours / theirs));
                }
                Err(error) => table.failure(&name, &[], &crate::describe(&*error))?,
            }
        }
    }
    for (way, title) in ["waited for", "queued"].into_iter().enumerate() {
        let ratios = || ratios.iter().map(|it| it[way]);
        let (mean, worst) = (geometric_mean(ratios()), ratios().fold(f64::NAN, f64::max));
        println!("{title}: {mean:.3} of cuFFT's time as a geometric mean, and {worst:.3} at worst");
    }
    table.finish()
}

/// Our time and cuFFT's for a call that is waited for, and for one that is queued.
fn contest<T: Float + Sample>(device: &Device, cufft: &Cufft, n: usize) -> Outcome<[[f64; 2]; 2]> {
    let b = Builder::new("transform");
    let graph = b.build([("y", b.input("x", Complex::<T>::DTYPE, [n]).fft())])?;
    let ours = Plan::new(device, &graph)?.prepare(&[], &Layouts::new())?;
    let plan = cufft.plan(Kind::C2c, size_of::<T>() == 8, &[n], 1)?;
    let x = Buffer::<Complex<T>>::from_slice(device, cast_slice(&random::<T>(2 * n, 0)))?;
    let zeros = || Buffer::<Complex<T>>::zeros(device, n);
    let (mut y, reference) = (zeros()?, zeros()?);
    let workspace = Buffer::<u8>::zeros(device, plan.workspace_bytes.max(1))?;
    let stream = device.stream()?;
    // SAFETY: the buffers fit the plan and outlive the closure, and each use of that ends in a wait.
    let mut theirs =
        unsafe { plan.forward(&stream, workspace.as_raw(), x.as_raw(), reference.as_raw())? };

    ours.enqueue(&stream, &[&x], &mut [&mut y])?;
    round(&stream, &mut theirs)?;
    let error = relative_error::<T>(cast_slice(&y.to_vec()?), cast_slice(&reference.to_vec()?));
    if error.is_nan() || error > T::TOLERANCE {
        return Err(format!("differs from cuFFT by {error:.1e}").into());
    }
    let mut ours = || Ok(ours.enqueue(&stream, &[&x], &mut [&mut y])?);
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push([round(&stream, &mut ours)?, round(&stream, &mut theirs)?]);
    }
    Ok([0, 1].map(|way| [0, 1].map(|side| median(rounds.iter().map(|it| it[side][way]).collect()))))
}

/// The microseconds of a call that is waited for, and of one that is queued.
fn round(stream: &Stream, call: &mut impl FnMut() -> Outcome<()>) -> Outcome<[f64; 2]> {
    let mut time = |calls: usize| {
        let start = Instant::now();
        let queued = (0..calls).try_for_each(|_| call());
        stream.synchronize()?;
        queued.map(|()| start.elapsed().as_secs_f64() * 1e6 / calls as f64)
    };
    Ok([median((0..CALLS).map(|_| time(1)).collect::<Outcome<_>>()?), time(CALLS)?])
}
