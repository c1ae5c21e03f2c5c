//! Plans that compile nothing, beside hipRTC's time for an empty kernel.

use std::path::Path;
use std::time::{Duration, Instant};

use fftsmith::{Compiler, Device, DeviceOptions, Graph, Jit, Layouts, Pack, Plan};

use crate::Outcome;
use crate::cold::{Job, Reference, transform};
use crate::stages::TARGET;
use crate::table::Table;

/// On the chip, in several passes, and primes with the largest stored tables and with computed ones.
const CACHED: [usize; 9] = [64, 1000, 4096, 1 << 20, 1009, 12281, 24571, 65521, 1_000_003];
/// The same kinds, up to the lengths with the largest tables below 65536.
const UNSEEN: [usize; 7] = [1000, 1009, 4093, 30030, 32771, 65521, 65536];
/// `share` is a time, as a fraction of that of hipRTC's second kernel in a process.
const COLUMNS: &[&str] = &["median_us", "least_us", "share"];

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    reference: Reference,
    /// Also loads each plan on this device, instead of finding code for gfx942
    #[arg(long)]
    device: Option<String>,
    /// Also times first plans from this universal pack, which includes opening it
    #[arg(long, value_name = "PACK")]
    universal: Option<String>,
}

/// What a child does: one plan from a source, on a device that is open already or on none.
pub fn work(source: &str, path: &str, case: &str, device: &str) -> Outcome<Duration> {
    let graph = transform(case)?;
    if !device.is_empty() {
        Device::open(device)?;
    }
    let plan = |packs: &[Pack], jit| {
        let directory = (source == "disk").then_some(path);
        plan(&graph, device, directory, packs, jit)
    };
    // Plans of one length are rarely all dropped before the next is made.
    let _first = (source == "memory").then(|| plan(&[], Jit::Blocking)).transpose()?;
    let start = Instant::now();
    let _timed = match source {
        "universal" => plan(&[Pack::open(path)?], Jit::Off)?,
        "memory" => {
            let again = (0..100).map(|_| plan(&[], Jit::Off)).collect::<Outcome<Vec<_>>>()?;
            return Ok(start.elapsed() / again.len() as u32);
        }
        _ => plan(&[], Jit::Blocking)?,
    };
    Ok(start.elapsed())
}

fn plan(
    graph: &Graph,
    device: &str,
    directory: Option<&str>,
    packs: &[Pack],
    jit: Jit,
) -> Outcome<Box<dyn std::fmt::Debug>> {
    if device.is_empty() {
        let compiler = Compiler::new(TARGET).packs(packs.to_vec()).jit(jit);
        return Ok(Box::new(
            directory.into_iter().fold(compiler, Compiler::cache_dir).compile(graph)?,
        ));
    }
    let options = DeviceOptions::new().name(device).packs(packs.to_vec()).jit(jit);
    let device = directory.into_iter().fold(options, DeviceOptions::cache_dir).open()?;
    let plan = Plan::new(&device, graph)?;
    Ok(Box::new(plan.prepare_without_workspace(&[("batch", 1)], &Layouts::new())?))
}

pub fn run(arguments: &Arguments, csv: Option<&Path>) -> Outcome<()> {
    let directory = tempfile::tempdir()?;
    let cache = directory.path().to_str().ok_or("the temporary directory is not UTF-8")?;
    let device = arguments.device.as_deref().unwrap_or_default();
    let mut sources = vec![("disk", cache, &CACHED[..]), ("memory", "", &CACHED)];
    sources.extend(arguments.universal.as_deref().map(|pack| ("universal", pack, &UNSEEN[..])));
    let mut jobs = Vec::new();
    for (source, path, lengths) in sources {
        for case in lengths.iter().flat_map(|n| ["f32", "f64"].map(|it| format!("c2c-{it}-{n}"))) {
            let words = ["warm", source, path, &case, device];
            if source == "disk" {
                crate::stages::in_child(&words)?;
            }
            jobs.push(Job::new(format!("{source}-{}", &case[4..]), &words));
        }
    }

    println!("{}, wall time in fresh processes", arguments.device.as_deref().unwrap_or(TARGET));
    let mut table = Table::new(COLUMNS, csv)?;
    let peers = arguments.reference.run_beside(&mut jobs);
    for job in peers.iter().chain(&jobs) {
        let share = format!("1/{:.0}", peers[1].median() / job.median());
        let [median, least] = [job.median(), job.least()].map(|ms| format!("{:.1}", 1e3 * ms));
        job.report(&mut table, &[median, least, share])?;
    }
    table.finish()
}
