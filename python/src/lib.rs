//! The extension module `fftsmith._native`. The package's Python code gives it names and docstrings.
//!
//! A call imports its arrays ([`arrays`]), finds or traces a graph for them ([`cache`], [`tape`]),
//! and queues the prepared plan ([`ready`]) on their library's stream ([`launch`]).

use pyo3::prelude::*;

// Arrays and their devices.
mod arrays;
mod dlpack;
mod place;

// From a function to a graph.
mod constant;
mod repeated;
mod tape;
mod transform;

// From a graph to launches.
mod cache;
mod interrupt;
mod launch;
mod programs;
mod ranks;
mod ready;
mod trace;

// For PyTorch and JAX.
mod graph;
mod watch;
mod xla;

mod errors;
mod lock;
mod once;

/// How many kernels this process has compiled.
#[pyfunction]
fn kernels_compiled() -> usize {
    fftsmith::__private::kernels_compiled()
}

/// Sets how many bytes the caches keep alive on the host, and on each GPU.
#[pyfunction]
fn set_memory_limit(py: Python<'_>, bytes: u64) {
    py.detach(|| fftsmith::set_memory_limit(bytes));
}

/// Sends warnings to standard error. They come from any thread, and under locks, so they cannot
/// wait for the interpreter.
fn start_log() -> PyResult<()> {
    let levels = "error, warn, info, debug or trace";
    let level = fftsmith::__private::parsed_variable("FFTSMITH_LOG", levels, |it| it.parse().ok());
    let level = level.map_err(errors::exception)?.unwrap_or(tracing::Level::WARN);
    let log = tracing_subscriber::fmt().with_max_level(level).with_writer(std::io::stderr);
    // It fails only if the module has been started before.
    let _ = log.without_time().try_init();
    Ok(())
}

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    start_log()?;
    fftsmith::__private::cache_on_disk_by_default();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<arrays::Form>()?;
    module.add_class::<constant::Constant>()?;
    module.add_class::<graph::Graph>()?;
    module.add_class::<watch::Watch>()?;
    module.add_function(wrap_pyfunction!(xla::xla_handler, module)?)?;
    module.add_class::<programs::Programs>()?;
    module.add_class::<ranks::RankPlan>()?;
    module.add_class::<tape::Tape>()?;
    module.add_class::<transform::Transform>()?;
    module.add_function(wrap_pyfunction!(set_memory_limit, module)?)?;
    module.add_function(wrap_pyfunction!(kernels_compiled, module)?)
}
