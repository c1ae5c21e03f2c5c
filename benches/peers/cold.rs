//! Cold plans, from graph to code object, beside hipRTC's time for an empty kernel.

use std::path::Path;
use std::time::Duration;

use fftsmith::{Builder, Compiler, DType, Graph};

use crate::measure::median;
use crate::stages::{self, TARGET};
use crate::table::Table;
use crate::{Outcome, describe, hiprtc, warm, workloads};

const SHORT: [usize; 14] =
    [64, 128, 256, 512, 1024, 2048, 4096, 100, 168, 243, 336, 625, 1000, 2187];
const LONG: [usize; 2] = [1 << 24, 1_000_003];
/// `of_hiprtc` is a time, over that of hipRTC's second kernel in a process: less is better.
const COLUMNS: &[&str] = &["median_ms", "least_ms", "of_hiprtc"];
/// hipRTC runs before every so many of our jobs, so that both meet the same load.
const STRIDE: usize = 14;

/// How to time hipRTC, and the jobs beside it.
#[derive(clap::Args)]
pub struct Reference {
    /// The library to load
    #[arg(long, value_name = "FILE", default_value = "libhiprtc.so")]
    hiprtc: String,
    /// How often each job runs
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
}

/// A row: the words that a child gets, and its times in milliseconds.
pub struct Job {
    name: String,
    words: Vec<String>,
    times: Outcome<Vec<f64>>,
}

impl Job {
    pub fn new(name: impl Into<String>, words: &[&str]) -> Self {
        let words = words.iter().map(|&word| word.into()).collect();
        Self { name: name.into(), words, times: Ok(Vec::new()) }
    }

    fn run(&mut self) {
        let Ok(times) = &mut self.times else { return };
        match stages::in_child(&self.words.iter().map(String::as_str).collect::<Vec<_>>()) {
            Ok(time) => times.push(time.as_secs_f64() * 1e3),
            Err(error) => self.times = Err(error),
        }
    }

    pub fn median(&self) -> f64 {
        self.times.as_ref().map_or(f64::NAN, |times| median(times.clone()))
    }

    pub fn least(&self) -> f64 {
        self.times.iter().flatten().copied().fold(f64::NAN, f64::min)
    }

    /// Writes its row: these cells, or why it failed.
    pub fn report(&self, table: &mut Table, cells: &[String]) -> Outcome<()> {
        match &self.times {
            Ok(_) => table.row(&self.name, cells, ""),
            Err(error) => table.failure(&self.name, &[], &describe(&**error)),
        }
    }
}

impl Reference {
    /// Runs the jobs, and gives those of hipRTC's first and second kernel.
    pub fn run_beside(&self, jobs: &mut [Job]) -> [Job; 2] {
        let mut peers =
            ["hiprtc-first", "hiprtc-second"].map(|it| Job::new(it, &[it, &self.hiprtc]));
        for _ in 0..self.rounds {
            for some in jobs.chunks_mut(STRIDE) {
                peers.iter_mut().chain(some).for_each(Job::run);
            }
        }
        peers
    }
}

/// A batch of complex transforms, from a name such as `c2c-f32-1000`.
pub fn transform(case: &str) -> Outcome<Graph> {
    let (dtype, length) = match case.rsplit_once('-') {
        Some(("c2c-f32", length)) => (DType::Complex64, length),
        Some(("c2c-f64", length)) => (DType::Complex128, length),
        _ => return Err("no such case".into()),
    };
    let b = Builder::new("transform");
    Ok(b.build([("y", b.input("x", dtype, ("batch", length.parse::<usize>()?)).fft())])?)
}

/// What a child does.
pub fn work(job: &[&str]) -> Outcome<Duration> {
    match *job {
        ["hiprtc-first", file] => hiprtc::empty_kernel(file, 0),
        ["hiprtc-second", file] => hiprtc::empty_kernel(file, 1),
        ["plan", case] => Ok(Compiler::new(TARGET).compile(&transform(case)?)?.time),
        ["optimize", name] => {
            let found = workloads::all()?.into_iter().find(|(graph, _)| graph.name() == name);
            stages::optimize(&found.ok_or("no such workload")?.0)
        }
        ["warm", source, path, case, device] => warm::work(source, path, case, device),
        _ => Err("no such job".into()),
    }
}

pub fn run(reference: &Reference, csv: Option<&Path>) -> Outcome<()> {
    let mut jobs = Vec::new();
    for lengths in [&SHORT[..], &LONG] {
        for precision in ["f32", "f64"] {
            let names = lengths.iter().map(|n| format!("c2c-{precision}-{n}"));
            jobs.extend(names.map(|name| Job::new(&name, &["plan", &name])));
        }
    }
    for (graph, _) in workloads::all()? {
        jobs.push(Job::new(format!("opt-{}", graph.name()), &["optimize", graph.name()]));
    }

    println!("{TARGET}, wall time in fresh processes; opt- is the optimizer alone");
    let mut table = Table::new(COLUMNS, csv)?;
    let peers = reference.run_beside(&mut jobs);

    let cells = |median: f64, least: f64| {
        [
            format!("{median:.2}"),
            format!("{least:.2}"),
            format!("{:.3}", median / peers[1].median()),
        ]
    };
    for job in peers.iter().chain(&jobs) {
        job.report(&mut table, &cells(job.median(), job.least()))?;
    }
    let (single, double) = jobs[..2 * SHORT.len()].split_at(SHORT.len());
    for (name, jobs) in [("median-f32", single), ("median-f64", double)] {
        if jobs.iter().all(|job| job.times.is_ok()) {
            let over = |figure: &dyn Fn(&Job) -> f64| median(jobs.iter().map(figure).collect());
            table.row(
                name,
                &cells(over(&Job::median), over(&Job::least)),
                "of the lengths up to 4096",
            )?;
        }
    }
    table.finish()
}
