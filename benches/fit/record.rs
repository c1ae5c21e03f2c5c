//! Times each case's default plan, the plans that differ from it in one choice, and on a GPU some
//! that differ in several.
//!
//! Several processes may add to one file. They compile at the same time, and take turns to measure.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};

use fftsmith::__private::{plan_with_choices, planned_target};
use fftsmith::{Buffer, Device, Input, Layouts, Prepared};
use fftsmith_dsl::model::dag;
use fftsmith_ir::Target;

use rayon::prelude::*;

use crate::Outcome;
use crate::arrays::{Array, Fill};
use crate::candidates::Candidate;
use crate::cases::Case;
use crate::timings::{self, Timing};

/// The value of every run-time scalar.
const SCALAR: f64 = 0.1;

/// Each plan is timed this many times, with all others in between, and its least time counts.
const ROUNDS: usize = 4;

/// It leaves the file locked.
fn record(
    device: &Device,
    target: &Target,
    name: &str,
    case: &Case,
    file: &File,
) -> Outcome<Vec<Timing>> {
    let graph = &case.graph;
    let extents = Vec::from_iter(dag(graph).extents.iter().map(|name| (name.as_str(), case.batch)));
    let prepare = |Candidate { choices, fingerprint, .. }| {
        let prepared = plan_with_choices(device, graph, choices.words())?
            .prepare_without_workspace(&extents, &Layouts::new());
        Ok((choices.words().join(" "), fingerprint, prepared?))
    };
    let plans = case
        .on(target)
        .candidates()?
        .into_par_iter()
        .with_max_len(1)
        .map(prepare)
        .collect::<Outcome<Vec<_>>>()?;

    file.lock()?;
    let mut inputs: Vec<Box<dyn Input>> = Vec::new();
    for (seed, port) in (0..).zip(graph.inputs()) {
        inputs.push(match port.shape() {
            [] => Box::new(SCALAR),
            _ => Array::new(device, port.dtype(), case.len(port), Fill::Random { seed })?.buffer,
        });
    }
    let (inputs, port) = (Vec::from_iter(inputs.iter().map(|it| &**it)), &graph.outputs()[0]);
    let mut output = Array::new(device, port.dtype(), case.len(port), Fill::Constant(0.0))?.buffer;
    let mut workspace =
        Buffer::zeros(device, plans.iter().map(|it| it.2.workspace_bytes()).fold(0, usize::max))?;
    let stream = device.stream()?;
    let mut least = vec![Duration::MAX; plans.len()];
    for _ in 0..ROUNDS {
        for (least, (_, _, prepared)) in least.iter_mut().zip(&plans) {
            let mut launch = || {
                prepared.enqueue(
                    stream.with_workspace(&mut workspace),
                    &inputs,
                    &mut [&mut *output],
                )
            };
            let start = launch().and_then(|()| stream.record())?;
            let end = launch().and_then(|()| stream.record())?;
            let time = end.elapsed_since(&start)?;
            *least = time.min(*least);
            // A GPU that never rests slows its clock now and then.
            std::thread::sleep(time);
        }
    }
    let row = |((choice, fingerprint, _), time): ((String, u32, Prepared), Duration)| Timing {
        case: name.into(),
        choice,
        fingerprint,
        microseconds: 1e6 * time.as_secs_f64(),
    };
    Ok(plans.into_iter().zip(least).map(row).collect())
}

pub fn run(path: &Path, names: &[String], bytes: usize) -> Outcome<()> {
    let (device, mut file) =
        (Device::best()?, File::options().create(true).append(true).open(path)?);
    let target = planned_target(device.target())?;
    for name in names {
        let start = Instant::now();
        let rows = record(&device, &target, name, &Case::named(name, bytes)?, &file)?;
        if file.metadata()?.len() == 0 {
            timings::write_head(&mut file, device.description(), &target, bytes)?;
        }
        rows.iter().try_for_each(|row| row.write(&mut file))?;
        file.unlock()?;
        let best =
            rows.iter().fold(&rows[0], |a, b| if b.microseconds < a.microseconds { b } else { a });
        let (count, default, least) = (rows.len(), rows[0].microseconds, best.microseconds);
        println!(
            "{name}: {count} plans in {:.1?}, default {default:.0} µs, best {least:.0} {}",
            start.elapsed(),
            best.choice
        );
    }
    Ok(())
}
