//! `fftsmith explain --ranks`: the exchanges and the memory of the first rank, whose boxes are the largest.

use std::fmt::Write;
use std::ops::Range;

use fftsmith::__private::for_ranks;
use fftsmith::{Compiler, Port};
use fftsmith_partition::{GivenBoxes, Partition, Region, Round, with_extents};
use serde_json::{Value, json};

use crate::arguments::TargetArguments;
use crate::error::Error;
use crate::files::plan_file::PlanFile;
use crate::report;

fn traffic(round: &Round) -> (usize, usize) {
    (round.leaving(0).map(|it| it.bytes).sum(), round.leaving(0).count())
}

pub fn explain(job: &TargetArguments, ranks: usize, json: bool) -> Result<(), Error> {
    let plan = PlanFile::read(&job.source.plan)?;
    let graph = with_extents(&plan.graph, &job.extents)?;
    let partition = Partition::new(&graph, ranks, GivenBoxes::default())?;
    let (schedule, [rows, columns]) = (partition.schedule(0)?, partition.grid());
    let compiler = Compiler::new(&job.target).options(&for_ranks(job.source.settings.options()));
    let stages = schedule
        .stages
        .iter()
        .map(|it| it.as_ref().map(|it| plan.check(compiler.explain(&it.graph))).transpose());
    let stages = stages.collect::<Result<Vec<_>, _>>()?;
    let kernels =
        Vec::from_iter(stages.iter().map(|it| it.as_ref().map_or(0, |it| it.steps.len())));

    let boxes = || {
        graph
            .inputs()
            .iter()
            .chain(graph.outputs())
            .zip(schedule.input_boxes.iter().chain(&schedule.output_boxes))
    };
    let bytes = |(port, region): (&Port, &Region)| {
        region.iter().map(Range::len).product::<usize>() * port.dtype().size()
    };
    let arrays: usize = boxes().map(bytes).sum();
    let workspace = schedule
        .place(&Vec::from_iter(
            stages.iter().map(|it| it.as_ref().map_or(0, |it| it.workspace_bytes as usize)),
        ))
        .bytes;
    let tables = schedule
        .tables
        .iter()
        .map(Vec::len)
        .chain(stages.iter().flatten().map(|it| it.table_bytes as usize))
        .sum::<usize>();
    if json {
        let exchange = |round: &Round| json!({ "bytes": traffic(round).0, "messages": traffic(round).1, "values": round.notes });
        let ends = |(port, region): (&Port, &Region)| json!({ "name": port.name(), "box": Vec::from_iter(region.iter().map(|it| [it.start, it.end])) });
        let report = json!({
            "hash": plan.graph.hash().to_string(),
            "target": job.target,
            "ranks": ranks,
            "grid": [rows, columns],
            "boxes": boxes().map(ends).collect::<Value>(),
            "exchanges": schedule.rounds.iter().map(exchange).collect::<Value>(),
            "stage_kernels": kernels,
            "bytes_sent": schedule.bytes_sent(),
            "array_bytes": arrays,
            "workspace_bytes": workspace,
            "table_bytes": tables,
            "memory_bytes": arrays + workspace + tables,
        });
        return report::print(format!("{report:#}"));
    }
    let name = graph.name().escape_debug();
    let mut text = format!(
        "`{name}` for {} on a grid of {rows} × {columns} ranks\n\nRank 0 holds:\n",
        job.target
    );
    // Writing to a string cannot fail.
    let mut line = |line: String| _ = writeln!(text, "{line}");
    boxes()
        .for_each(|(port, region)| line(format!("  `{}` {region:?}", port.name().escape_debug())));
    for (number, count) in kernels.iter().enumerate() {
        line(format!("\nstage {}, kernels: {count}", number + 1));
        if let Some(round) = schedule.rounds.get(number) {
            let (bytes, messages) = traffic(round);
            line(format!("exchange {}, bytes sent: {bytes}, messages: {messages}", number + 1));
            round.notes.iter().for_each(|it| line(format!("  {it}")));
        }
    }
    let total = arrays + workspace + tables;
    line(format!(
        "\nmemory: {total} bytes, of which {arrays} are arrays, {workspace} workspace and {tables} tables"
    ));
    report::print(text.trim_end())
}
