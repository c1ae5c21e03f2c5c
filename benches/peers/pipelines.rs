//! Pipelines with and without the optimizer, beside a copy.

use std::path::{Path, PathBuf};

use fftsmith::{
    Buffer, Compiler, Device, Graph, Input, Layouts, Options, Output, Plan, Port, Prepared,
};
use rayon::prelude::*;

use crate::arrays::{self, Array, Fill};
use crate::measure::{geometric_mean, guarded, time};
use crate::table::Table;
use crate::{Outcome, describe, drawn, solvers, workloads};

/// `plain` is without the optimizer. `of_copy` and `of_plain` are speeds: more is better.
const COLUMNS: &[&str] =
    &["kernels", "plain", "ours_ms", "plain_ms", "copy_ms", "of_copy", "of_plain", "error"];
/// The value of every run-time scalar.
const SCALAR: f64 = 0.1;
/// How often each plan is timed on the CPU. Its least time counts.
const CPU_TURNS: usize = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Parts of the workloads' names. All ten by default
    names: Vec<String>,
    /// A batch for all workloads instead of their own. With it they run on the CPU too
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    batch: Option<u32>,
}

#[derive(clap::Args)]
pub struct Draw {
    /// The number of random pipelines
    #[arg(long, default_value_t = 200)]
    count: u64,
    /// The seed of the first. With 0 the steps of two solvers come before them
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Writes each graph's plan file to this directory, instead of timing it
    #[arg(long, value_name = "DIR")]
    write: Option<PathBuf>,
}

struct Compiled {
    prepared: Prepared,
    launches: usize,
}

struct Measurement {
    /// Milliseconds with and without the optimizer.
    times: [f64; 2],
    copy: f64,
    error: f64,
    tolerance: f64,
}

pub fn run(device: &Device, arguments: &Arguments, csv: Option<&Path>) -> Outcome<()> {
    let (mut chosen, names) = (workloads::all()?, &arguments.names);
    if let Some(name) = names.iter().find(|&it| !chosen.iter().any(|(g, _)| g.name().contains(it)))
    {
        return Err(format!("`{name}` is not part of a workload's name").into());
    }
    chosen
        .retain(|(graph, _)| names.is_empty() || names.iter().any(|it| graph.name().contains(it)));
    match arguments.batch {
        Some(batch) => {
            chosen.iter_mut().flat_map(|it| &mut it.1).for_each(|it| *it = batch as usize)
        }
        None if device.name() == "cpu" => {
            println!("skipped: the full sizes are for a GPU; --batch runs them on the CPU");
            return Ok(());
        }
        None => {}
    }
    compare(device, &chosen, csv)
}

pub fn run_drawn(device: &Device, draw: &Draw, csv: Option<&Path>) -> Outcome<()> {
    // Both are well past the caches of a core, or of the GPU.
    let elements = if device.name() == "cpu" { 1 << 20 } else { 1 << 24 };
    let mut graphs = if draw.seed == 0 { solvers::all(elements)? } else { Vec::new() };
    for seed in draw.seed..draw.seed + draw.count {
        graphs.push(drawn::pipeline(seed, elements)?);
    }
    let Some(directory) = &draw.write else { return compare(device, &graphs, csv) };
    let path = |graph: &Graph| directory.join(format!("{}.json", graph.name()));
    Ok(graphs.iter().try_for_each(|(graph, _)| std::fs::write(path(graph), graph.to_json()))?)
}

fn compare(device: &Device, chosen: &[(Graph, Option<usize>)], csv: Option<&Path>) -> Outcome<()> {
    println!("{}", device.description());
    let mut table = Table::new(COLUMNS, csv)?;

    let both = |(graph, batch): &(Graph, _)| {
        guarded(|| {
            Ok([compile(device, graph, *batch, true)?, compile(device, graph, *batch, false)?])
        })
    };
    let plans: Vec<_> = chosen.par_iter().with_max_len(1).map(both).collect();
    let mut speeds = Vec::new();
    for ((graph, batch), plans) in chosen.iter().zip(plans) {
        let measured = |plans| Ok((guarded(|| measure(device, graph, *batch, &plans))?, plans));
        let (it, plans) = match plans.and_then(measured) {
            Ok(result) => result,
            Err(error) => {
                table.failure(graph.name(), &[], &describe(&*error))?;
                continue;
            }
        };
        let [ours, plain] = it.times;
        let mut cells = Vec::from(plans.map(|plan| plan.launches.to_string()));
        cells.extend([ours, plain, it.copy].map(|ms| format!("{ms:.4}")));
        cells.extend([it.copy, plain].map(|ms| format!("{:.3}", ms / ours)));
        cells.push(format!("{:.1e}", it.error));
        if it.error <= it.tolerance {
            table.row(graph.name(), &cells, "")?;
            speeds.push([plain / ours, it.copy / ours]);
        } else {
            table.failure(graph.name(), &cells, "the two results differ")?;
        }
    }
    if let count @ 1.. = speeds.len() {
        let [plain, copy] = [0, 1].map(|column| geometric_mean(speeds.iter().map(|it| it[column])));
        let least = speeds.iter().map(|it| it[0]).fold(f64::INFINITY, f64::min);
        println!(
            "geometric means of {count}: {plain:.3} of the plain speed, {copy:.3} of a copy's"
        );
        println!("the slowest has {least:.3} of the plain speed");
    }
    table.finish()
}

fn compile(
    device: &Device,
    graph: &Graph,
    batch: Option<usize>,
    optimize: bool,
) -> Outcome<Compiled> {
    let mut options = Options::default();
    options.optimize = optimize;
    let extents = batch.map(|batch| ("batch", batch));
    let plan = Plan::with_options(device, graph, &options)?;
    Ok(Compiled {
        prepared: plan.prepare_without_workspace(extents.as_slice(), &Layouts::new())?,
        launches: Compiler::new(device.target()).options(&options).compile(graph)?.kernels.len(),
    })
}

fn measure(
    device: &Device,
    graph: &Graph,
    batch: Option<usize>,
    plans: &[Compiled; 2],
) -> Outcome<Measurement> {
    let len = |port: &Port| -> usize {
        let extents = port.shape().iter().map(|it| it.as_number().map(|n| n as usize).or(batch));
        extents.flatten().product()
    };
    let mut inputs: Vec<Box<dyn Input>> = Vec::new();
    for (seed, port) in (0..).zip(graph.inputs()) {
        inputs.push(match port.shape() {
            [] => Box::new(SCALAR),
            _ => Array::new(device, port.dtype(), len(port), Fill::Random { seed })?.buffer,
        });
    }
    let inputs: Vec<_> = inputs.iter().map(|input| &**input).collect();

    let stream = device.stream()?;
    let run = |Compiled { prepared, .. }: &Compiled, poison| -> Outcome<_> {
        let new = |port: &Port| Array::new(device, port.dtype(), len(port), Fill::Constant(poison));
        let mut outputs = graph.outputs().iter().map(new).collect::<Outcome<Vec<_>>>()?;
        let mut buffers =
            Vec::from_iter(outputs.iter_mut().map(|it| &mut *it.buffer as &mut dyn Output));
        let mut workspace = Buffer::zeros(device, prepared.workspace_bytes())?;
        let milliseconds = time(&stream, || {
            Ok(prepared.enqueue(stream.with_workspace(&mut workspace), &inputs, &mut buffers)?)
        })?;
        Ok((milliseconds, outputs.swap_remove(0)))
    };
    // The two poisons differ even as integers.
    let ((mut ours, result), (mut plain, reference)) =
        (run(&plans[0], f64::NAN)?, run(&plans[1], f64::INFINITY)?);
    // Other work on a shared host comes and goes, so there the two take turns.
    for _ in 1..if device.name() == "cpu" { CPU_TURNS } else { 1 } {
        ours = ours.min(run(&plans[0], 0.0)?.0);
        plain = plain.min(run(&plans[1], 0.0)?.0);
    }

    let ports = graph.inputs().iter().chain(graph.outputs());
    let bytes: usize = ports.map(|port| len(port) * port.dtype().size()).sum();
    let from = Buffer::from_slice(device, &arrays::random::<f64>(bytes / 16, 0))?;
    let mut to = Buffer::zeros(device, from.len())?;
    let copy = time(&stream, || Ok(stream.copy(&from, &mut to)?))?;
    let error = result.error(&reference)?;
    Ok(Measurement { times: [ours, plain], copy, error, tolerance: result.tolerance })
}
