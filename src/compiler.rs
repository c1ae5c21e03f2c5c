//! The way from a graph to a program, through every stage and both levels of the cache.

mod backend;
mod compilation;
mod dot;
mod dump;
mod environment;
mod error;
mod explanation;
mod family;
pub(crate) mod host;
mod injection;
mod lookup;
mod offline;
mod options;
pub(crate) mod parallel;
mod planned;
mod remembered;
mod sources;
pub(crate) mod stored;
mod tuning;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fftsmith_cache::{Cache, Directory, Key, Kind};
use fftsmith_codegen::ProgramPlan;
use fftsmith_dsl::Graph;
use fftsmith_dsl::model::dag;
use fftsmith_ir::{Binary, Kernel, Program, Target};
use fftsmith_optimizer::{CallClass, Choices, Knob, Schedule};

use backend::Backend;
pub use backend::Listing;
pub use compilation::{CodeObject, Compilation, Resources};
pub use environment::parsed_variable;
pub(crate) use environment::variable;
pub use error::{CompileError, InjectionFault};
pub use explanation::{Explanation, Step};
pub(crate) use family::Family;
pub(crate) use lookup::Found;
pub use offline::{Buffers, Compiler};
pub use options::Options;
pub use sources::{Jit, cache_on_disk_by_default};
pub(crate) use sources::{Sources, setters};
use stored::Cached;
pub(crate) use tuning::{Round, Tuning};

use crate::threads::slow::{self, Interest};

static PROGRAMS: Cache<Cached> = Cache::new(Kind::Program);
static BINARIES: Cache<Binary> = Cache::new(Kind::Kernel);
static COMPILED: AtomicUsize = AtomicUsize::new(0);

/// Which program is wanted.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    /// A graph whose specialising extents have been replaced by numbers.
    pub(crate) graph: Graph,
    pub(crate) target: String,
    pub(crate) class: CallClass,
    pub(crate) options: Options,
    pub(crate) tuning: Tuning,
    /// Why it may run on kernels that many lengths share.
    pub(crate) casual: Option<fftsmith_universal::Casual>,
}

impl Request {
    /// A request without tuning.
    pub(crate) fn new(
        graph: Graph,
        target: &str,
        class: impl Into<CallClass>,
        options: &Options,
    ) -> Self {
        let (target, options) = (target.to_owned(), options.clone());
        Self {
            graph,
            target,
            class: class.into(),
            options,
            tuning: Tuning::default(),
            casual: None,
        }
    }

    /// The specialised program: from memory, from the directory, or compiled now.
    pub(crate) fn compile(
        &self,
        directory: Option<&Directory>,
    ) -> Result<Arc<Program<Binary>>, CompileError> {
        slow::section(|| self.compile_with(&Backend::named(&self.target)?, directory))
    }

    fn compile_with(
        &self,
        backend: &Backend,
        directory: Option<&Directory>,
    ) -> Result<Arc<Program<Binary>>, CompileError> {
        let compile = || {
            let program = lower(self, backend)?.program;
            let interest = Interest::current();
            let binaries = parallel::map(&program.kernels, |kernel| {
                interest.check()?;
                binary(kernel, backend, directory)
            })?;
            Ok(Cached(program.with_kernels(binaries).into()))
        };
        PROGRAMS.get_or_make(self.key(backend), directory, compile).map(|it| Arc::clone(&it.0))
    }

    /// The words of its options and of its class, as packs hold them.
    pub(crate) fn words(&self) -> Vec<String> {
        self.options.words().into_iter().chain(self.class.details.word()).collect()
    }

    fn key(&self, backend: &Backend) -> Key {
        Key::of(&(backend.identity(), self.graph.hash(), &self.class, &self.options, &self.tuning))
    }

    fn schedule(&self, target: &Target, choices: &Choices) -> Result<Schedule, CompileError> {
        let choices =
            &if self.options.gaps { choices.clone() } else { choices.with(Knob::Gaps, false) };
        fftsmith_codegen::schedule(
            dag(&self.graph),
            target,
            self.class.clone(),
            self.options.optimize,
            choices,
        )
        .inspect(|schedule| tracing::trace!("the schedule is\n{schedule}"))
        .map_err(CompileError::failed("the optimizer"))
    }
}

/// The results of the stages above the back end.
struct Lowered {
    schedule: Schedule,
    plan: ProgramPlan,
    program: Program<Kernel>,
}

/// Which operations share a kernel, how each kernel is laid over threads, and then its IR.
fn lower(request: &Request, backend: &Backend) -> Result<Lowered, CompileError> {
    let (target, choices) = (&backend.planned, &request.tuning.choices(&backend.planned));
    let schedule = request.schedule(target, choices)?;
    Interest::current().check()?;
    let plan = fftsmith_codegen::plan(&schedule, target, choices)
        .map_err(CompileError::failed("planning"))?;
    let program = fftsmith_codegen::emit(&schedule, &plan, &backend.target)
        .map_err(CompileError::failed("code generation"))?;
    Ok(Lowered { schedule, plan, program })
}

/// The code of one kernel, which every program that has the same kernel shares.
fn binary(
    kernel: &Kernel,
    backend: &Backend,
    directory: Option<&Directory>,
) -> Result<Binary, CompileError> {
    let key = Key::of(&(backend.identity(), kernel));
    let compile = || {
        COMPILED.fetch_add(1, Ordering::Relaxed);
        backend.compile(kernel)
    };
    BINARIES.get_or_make(key, directory, compile).map(Arc::unwrap_or_clone)
}

/// The target whose limits and costs the plans for the target of this name follow.
pub fn planned_target(name: &str) -> Result<Target, CompileError> {
    Ok(Backend::named(name)?.planned)
}

/// How many kernels this process has given to a back end.
pub fn kernels_compiled() -> usize {
    COMPILED.load(Ordering::Relaxed)
}

#[cfg(test)]
mod tests;
