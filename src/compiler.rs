//! The way from a graph to a program, through every stage and both levels of the cache.

mod backend;
mod compilation;
mod dot;
mod error;
mod explanation;
mod offline;
mod options;
mod parallel;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fftsmith_cache::{Cache, Key};
use fftsmith_dsl::Graph;
use fftsmith_dsl::model::dag;
use fftsmith_ir::{Binary, Kernel, Program};
use fftsmith_optimizer::{LayoutClass, Schedule};

use backend::Backend;
pub use backend::Listing;
pub use compilation::{CodeObject, Compilation, Resources};
pub use error::CompileError;
pub use explanation::{Explanation, Step};
pub use offline::{Buffers, Compiler};
pub use options::Options;

/// Stands for the source of every stage. `build.rs` makes it.
const FINGERPRINT: &str = env!("FFTSMITH_FINGERPRINT");

static PROGRAMS: Cache<Program<Binary>> = Cache::new("program");
static BINARIES: Cache<Binary> = Cache::new("kernel");
static COMPILED: AtomicUsize = AtomicUsize::new(0);

/// The program of a graph whose specialising extents have been replaced by numbers.
pub(crate) fn program(
    graph: &Graph,
    target: &str,
    layout: LayoutClass,
    options: &Options,
    cache_dir: Option<&Path>,
) -> Result<Arc<Program<Binary>>, CompileError> {
    let backend = Backend::named(target)?;
    let key = Key::of(&(FINGERPRINT, backend.identity(), graph.hash(), layout, options));
    PROGRAMS.get_or_make(key, cache_dir, || {
        let (_, program) = lower(graph, &backend, layout, options)?;
        let binaries = parallel::map(&program.kernels, |it| binary(it, &backend, cache_dir))?;
        Ok(program.with_kernels(binaries))
    })
}

/// The stages above the back end: which operations share a kernel, and then each kernel's IR.
fn lower(
    graph: &Graph,
    backend: &Backend,
    layout: LayoutClass,
    options: &Options,
) -> Result<(Schedule, Program<Kernel>), CompileError> {
    let target = &backend.target;
    let schedule = fftsmith_optimizer::optimize(dag(graph), target, layout, options.optimize)
        .map_err(CompileError::failed("the optimizer"))?;
    let program = fftsmith_codegen::generate(&schedule, target)
        .map_err(CompileError::failed("code generation"))?;
    Ok((schedule, program))
}

/// The code of one kernel, which every program that has the same kernel shares.
fn binary(
    kernel: &Kernel,
    backend: &Backend,
    cache_dir: Option<&Path>,
) -> Result<Binary, CompileError> {
    let key = Key::of(&(FINGERPRINT, backend.identity(), kernel));
    let compile = || {
        COMPILED.fetch_add(1, Ordering::Relaxed);
        backend.compile(kernel)
    };
    BINARIES.get_or_make(key, cache_dir, compile).map(Arc::unwrap_or_clone)
}

/// How many kernels this process has given to a back end. For the command's reports.
#[doc(hidden)]
pub fn kernels_compiled() -> usize {
    COMPILED.load(Ordering::Relaxed)
}
