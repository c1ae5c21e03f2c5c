//! Criterion benchmarks of planning for gfx942, which needs no GPU, and of running on the best
//! device.
//!
//! ```text
//! cargo bench --bench planning -- 'cold|disk|memory|optimizer|run'
//! ```

#[path = "common/stages.rs"]
mod stages;
#[path = "common/workloads.rs"]
mod workloads;

use std::error::Error;
use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput};
use fftsmith::{Buffer, Builder, Compiler, Complex, DType, Device, Graph, Layouts, Plan, Value};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use stages::TARGET;

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Powers of two and other lengths that fit on the chip, a prime, and one of several passes.
const LENGTHS: [usize; 5] = [64, 1000, 4096, 1009, 1 << 20];

fn main() -> Outcome<()> {
    if stages::serve(compile_once)? {
        return Ok(());
    }
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    planning(&mut criterion)?;
    optimizer(&mut criterion)?;
    running(&mut criterion)?;
    criterion.final_summary();
    Ok(())
}

fn transform(n: usize) -> Outcome<Graph> {
    let b = Builder::new(format!("fft_{n}"));
    Ok(b.build([("y", b.input("x", DType::Complex64, ("batch", n)).fft())])?)
}

/// The graphs whose plans are timed.
fn subjects() -> Outcome<Vec<Graph>> {
    let workloads = workloads::all()?.into_iter().map(|(graph, _)| Ok(graph));
    LENGTHS.into_iter().map(transform).chain(workloads).collect()
}

/// A child's job: a graph's name, and perhaps a cache directory.
fn compile_once(job: &[&str]) -> Outcome<Duration> {
    let graph = subjects()?.into_iter().find(|graph| job.first() == Some(&graph.name()));
    let compiler = job.iter().skip(1).fold(Compiler::new(TARGET), Compiler::cache_dir);
    Ok(compiler.compile(&graph.ok_or("no such graph")?)?.time)
}

/// Benchmarks work that times itself.
fn add(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    mut work: impl FnMut() -> Outcome<Duration>,
) {
    group.sampling_mode(SamplingMode::Flat).bench_function(name, |bencher| {
        bencher.iter_custom(|count| (0..count).map(|_| work().expect(name)).sum());
    });
}

fn planning(criterion: &mut Criterion) -> Outcome<()> {
    let directory = tempfile::tempdir()?;
    let directory = directory.path().to_str().ok_or("the temporary directory is not UTF-8")?;
    let compiler = Compiler::new(TARGET).no_cache_dir();
    for graph in subjects()? {
        let name = graph.name();
        let mut group = criterion.benchmark_group(format!("plan/{name}"));
        add(&mut group, "cold", || stages::in_child(&[name]));
        // Criterion's warm-up fills the caches.
        add(&mut group, "disk", || stages::in_child(&[name, directory]));
        add(&mut group, "memory", || Ok(compiler.compile(&graph)?.time));
    }
    Ok(())
}

/// A chain in which nothing cancels. `link` gets its position, the value so far and a second input.
fn chain(
    name: &str,
    nodes: usize,
    link: for<'b> fn(usize, Value<'b>, Value<'b>) -> Value<'b>,
) -> Outcome<Graph> {
    let b = Builder::new(format!("{name}_{nodes}"));
    let x = b.input("x", DType::Complex64, ("batch", 256));
    let h = b.input("h", DType::Complex64, [256]);
    Ok(b.build([("y", (0..nodes).fold(x, |x, position| link(position, x, h)))])?)
}

fn optimizer(criterion: &mut Criterion) -> Outcome<()> {
    let mut graphs: Vec<_> = workloads::all()?.into_iter().map(|(graph, _)| graph).collect();
    for nodes in [100, 1000] {
        graphs.push(chain("pointwise", nodes, |position, x, h| match position % 4 {
            0 => x * h,
            1 => x.conj(),
            2 => x + h,
            _ => x * x,
        })?);
        graphs.push(chain("mixed", nodes, |position, x, h| match position % 4 {
            0 => x.fft(),
            1 => x * h,
            2 => x.ifft(),
            _ => x * x,
        })?);
    }
    let mut group = criterion.benchmark_group("optimizer");
    graphs.iter().for_each(|graph| add(&mut group, graph.name(), || stages::optimize(graph)));
    Ok(())
}

fn running(criterion: &mut Criterion) -> Outcome<()> {
    let device = Device::best()?;
    let stream = device.stream()?;
    let len = if device.name() == "cpu" { 1 << 21 } else { 1 << 26 };
    let mut random = StdRng::seed_from_u64(0);
    let values: Vec<Complex<f32>> =
        (0..len).map(|_| Complex::new(random.random(), random.random())).collect();
    let (x, mut y) =
        (Buffer::from_slice(&device, &values)?, Buffer::<Complex<f32>>::zeros(&device, len)?);

    let mut group = criterion.benchmark_group(format!("run/{}", device.name()));
    for n in LENGTHS {
        let (graph, batch) = (transform(n)?, len / n);
        let prepared = Plan::new(&device, &graph)?.prepare(&[("batch", batch)], &Layouts::new())?;
        let bytes = 2 * batch * n * size_of::<Complex<f32>>();
        group.throughput(Throughput::Bytes(bytes as u64));
        add(&mut group, graph.name(), || {
            let start = stream.record()?;
            prepared.enqueue(&stream, &[&x], &mut [&mut y])?;
            Ok(stream.record()?.elapsed_since(&start)?)
        });
    }
    Ok(())
}
