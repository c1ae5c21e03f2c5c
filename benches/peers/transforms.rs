//! Plain transforms and the matched filter, beside cuFFT and a copy.

use std::path::{Path, PathBuf};

use fftsmith::{Device, Float};
use rayon::prelude::*;

use crate::arrays::Sample;
use crate::cases::{self, Case, Kind};
use crate::cufft::Cufft;
use crate::measure::{geometric_mean, guarded};
use crate::rig::{Measurement, Plans, Rig};
use crate::table::Table;
use crate::{Outcome, describe};

/// `of_copy` and `of_cufft` are speeds: more is better. `plan_ms` is taken while other plans
/// compile, and they share kernels.
const COLUMNS: &[&str] =
    &["kernels", "ours_ms", "cufft_ms", "copy_ms", "of_copy", "of_cufft", "error", "plan_ms"];
const WORST: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// Cases such as c2c-f32-1000, r2c-f64-84x84x72, c2r-f32-400 or matched-f32-4096, or parts of
    /// the names of listed cases. All listed cases by default
    cases: Vec<String>,
    /// The size of each case's input
    #[arg(long, default_value_t = 512)]
    mib: u16,
    /// The library to load instead of searching. It must serve the device
    #[arg(long, value_name = "FILE")]
    cufft: Option<PathBuf>,
}

pub fn run(device: &Device, arguments: &Arguments, csv: Option<&Path>) -> Outcome<()> {
    let cases = cases::select(&arguments.cases)?;
    if device.name() != "cuda:0" && arguments.cufft.is_none() {
        println!("skipped: cuFFT runs on cuda:0, and the device is {}", device.name());
        return Ok(());
    }
    let cufft = Cufft::load(arguments.cufft.as_deref())?;
    println!("{}, cuFFT {}, {} MiB", device.description(), cufft.version()?, arguments.mib);
    let mut table = Table::new(COLUMNS, csv)?;

    let bytes = usize::from(arguments.mib) << 20;
    let plan = |case| (case, guarded(|| Plans::new(device, &cufft, case, bytes)));
    let plans: Vec<_> = cases.par_iter().with_max_len(1).map(plan).collect();
    let (double, single): (Vec<_>, Vec<_>) = plans.iter().partition(|(case, _)| case.double);
    let mut passed = measure::<f32>(device, &single, &mut table)?;
    passed.extend(measure::<f64>(device, &double, &mut table)?);

    let (filters, plain) = passed.into_iter().partition(|(case, _)| case.kind == Kind::Matched);
    summarise("transforms", plain);
    summarise("matched filters", filters);
    table.finish()
}

/// Prints a row for each case of one precision, and gives those that passed.
fn measure<'a, T: Float + Sample>(
    device: &Device,
    cases: &[&(&'a Case, Outcome<Plans>)],
    table: &mut Table,
) -> Outcome<Vec<(&'a Case, Measurement)>> {
    let planned: Vec<_> = cases.iter().flat_map(|(_, plans)| plans).collect();
    let stream = device.stream()?;
    let mut rig = Rig::<T>::new(device, &stream, &planned)?;
    let mut passed = Vec::new();
    for (case, plans) in cases {
        let name = case.to_string();
        let outcome = plans.as_ref().map_err(|error| describe(&**error).into());
        match outcome.and_then(|plans| Ok((plans, guarded(|| rig.measure(plans))?))) {
            Ok((plans, it)) if it.error <= T::TOLERANCE => {
                let share =
                    it.multiply.map(|ms| format!("multiply at {:.2} of copy", it.copy / ms));
                table.row(&name, &cells(plans, &it), &share.unwrap_or_default())?;
                passed.push((*case, it));
            }
            Ok((plans, it)) => table.failure(&name, &cells(plans, &it), "differs from cuFFT")?,
            Outcome::Err(error) => table.failure(&name, &[], &describe(&*error))?,
        }
    }
    Ok(passed)
}

fn cells(plans: &Plans, it: &Measurement) -> Vec<String> {
    let mut cells = vec![plans.launches.to_string()];
    cells.extend([it.ours, it.cufft, it.copy].map(|ms| format!("{ms:.4}")));
    cells.extend([it.copy, it.cufft].map(|ms| format!("{:.3}", ms / it.ours)));
    cells.extend([format!("{:.1e}", it.error), format!("{:.0}", plans.milliseconds)]);
    cells
}

fn summarise(title: &str, mut rows: Vec<(&Case, Measurement)>) {
    if rows.is_empty() {
        return;
    }
    let mean = |of: fn(&Measurement) -> f64| geometric_mean(rows.iter().map(|(_, it)| of(it)));
    println!(
        "geometric means of {} {title}: {:.3} of cuFFT's speed, {:.3} of a copy's (cuFFT: {:.3})",
        rows.len(),
        mean(|it| it.cufft / it.ours),
        mean(|it| it.copy / it.ours),
        mean(|it| it.copy / it.cufft),
    );
    rows.sort_by(|(_, a), (_, b)| (a.cufft / a.ours).total_cmp(&(b.cufft / b.ours)));
    let worst =
        rows.iter().take(WORST).map(|(case, it)| format!("{case} {:.2}", it.cufft / it.ours));
    println!("  worst against cuFFT: {}", worst.collect::<Vec<_>>().join(", "));
}
