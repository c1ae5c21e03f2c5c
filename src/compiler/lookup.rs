//! Finding a program: in memory, in a pack, on disk, among general kernels, or by compiling.

use std::cell::OnceCell;
use std::fmt;
use std::sync::Arc;

use fftsmith_ir::{Binary, Program};
use fftsmith_optimizer::{Aliasing, CallClass, LayoutClass};

use super::injection::Injected;
use super::{Backend, CompileError, Jit, PROGRAMS, Request, Sources, Tuning};
use crate::pack::Fit;
use crate::{Error, Graph, Options, Pack};

/// A program that does what was asked.
pub(crate) struct Found {
    pub(crate) program: Arc<Program<Binary>>,
    /// Whether it is a general one, to be replaced by one that is compiled in the background.
    pub(crate) is_provisional: bool,
    /// What it was before a user's code replaced some of its kernels.
    pub(crate) injected: Option<Injected>,
}

impl Request {
    /// The program to run, with any kernels that the user has replaced.
    pub(crate) fn find(&self, sources: &Sources) -> Result<Found, CompileError> {
        if !sources.edits.is_active() {
            return self.search(sources);
        }
        // A pack may have other kernels than those that a dump shows.
        let original = match sources.jit()? {
            Jit::Off => self.search(sources)?.program,
            _ => self.compile(sources.directory()?.as_ref())?,
        };
        let (program, injected) = sources.edits.apply(self, original)?;
        Ok(Found { program, is_provisional: false, injected })
    }

    /// The program to run, and what `load` makes of it on a device.
    ///
    /// HIP knows no generic target up to 6.3.3, and each later one only from some version on. Only
    /// loading tells, so after a refusal the search starts again without the packs' generic code.
    pub(crate) fn find_and_load<T>(
        &self,
        sources: &Sources,
        load: impl Fn(&Found) -> Result<T, Error>,
    ) -> Result<(Found, T), Error> {
        let found = self.find(sources)?;
        let refusal = match load(&found) {
            Err(refusal @ Error::Device(_)) => refusal,
            loaded => return Ok((found, loaded?)),
        };
        let packs = sources.packs()?;
        if !packs.iter().any(|pack| pack.has_generic_code(&self.target)) {
            return Err(refusal);
        }
        tracing::warn!("passing over generic code for {self}: {refusal}");
        let packs = Some(packs.iter().map(Pack::without_generic_code).collect());
        let found = self.find(&Sources { packs, ..sources.clone() })?;
        load(&found).map(|loaded| (found, loaded))
    }

    /// The first program that the sources have. Only compiling and the caches need a back end.
    fn search(&self, sources: &Sources) -> Result<Found, CompileError> {
        let (jit, directory) = (sources.jit()?, sources.directory()?);
        let (backend, directory) = (Backend::named(&self.target), directory.as_ref());
        let key = backend.as_ref().ok().map(|backend| self.key(backend));
        let settled = |program| Found { program, is_provisional: false, injected: None };

        // It comes before the caches, so that no earlier call changes a result.
        if let Some(program) = self.on_ladder(sources)? {
            return Ok(settled(program));
        }
        if key.is_some_and(|key| PROGRAMS.holds(key)) {
            return self.compile_with(&backend?, directory).map(settled);
        }
        let packs = sources.packs()?;
        if let Some(program) = self.packed(&packs, Fit::Exact)? {
            return Ok(settled(program));
        }
        if let Some(cached) = key.and_then(|key| PROGRAMS.load(key, directory)) {
            return Ok(settled(Arc::clone(&cached.0)));
        }
        tracing::debug!("miss: {self}: {}", self.cause(&packs, sources, backend.as_ref().ok()));
        let mut general = self.packed(&packs, Fit::Wider)?;
        if general.is_none() && !packs.is_empty() && (jit != Jit::Blocking || backend.is_err()) {
            general = self.composed(&packs)?;
        }
        if let Some(program) = general {
            let is_provisional = jit == Jit::Background && backend.is_ok();
            return Ok(Found { program, is_provisional, injected: None });
        }

        let obstacle = match &backend {
            Ok(backend) if jit != Jit::Off => {
                for pack in packs.iter().filter(|pack| pack.has_other_gpu(self)) {
                    tracing::warn!("compiling {self}, since {}", pack.lack(self));
                }
                return self.compile_with(backend, directory).map(settled);
            }
            Ok(_) => "compiling is off (FFTSMITH_JIT)".to_owned(),
            Err(error @ CompileError::MissingFeature { .. }) if !packs.is_empty() => {
                error.to_string()
            }
            Err(_) => return self.compile(directory).map(settled),
        };
        Err(CompileError::NotCompiled {
            hash: self.graph.hash(),
            program: self.to_string(),
            obstacle,
            cause: self.cause(&packs, sources, backend.as_ref().ok()),
            outdated: packs.iter().any(|pack| self.would_serve(pack)),
        })
    }

    /// The program of the first pack that has one.
    pub(crate) fn packed(
        &self,
        packs: &[Pack],
        fit: Fit,
    ) -> Result<Option<Arc<Program<Binary>>>, CompileError> {
        Ok(packs.iter().find_map(|pack| pack.program(self, fit).transpose()).transpose()?)
    }

    /// The request for one of the universal kernels.
    pub(crate) fn universal(graph: &Graph, layout: LayoutClass, target: &str) -> Self {
        Self::new(graph.clone(), target, layout, &Options::default())
    }

    /// A program of universal kernels, if the graph is a plain transform and the packs have them.
    fn composed(&self, packs: &[Pack]) -> Result<Option<Arc<Program<Binary>>>, CompileError> {
        let fault = OnceCell::new();
        let fetch = |graph: &Graph, class: CallClass| {
            let found =
                Self::universal(graph, class.layout, &self.target).packed(packs, Fit::Exact);
            found.map_err(|error| fault.set(error)).ok().flatten()
        };
        let program = fftsmith_universal::program(&self.graph, self.class.layout, &fetch);
        fault.into_inner().map_or(Ok(program.map(Arc::new)), Err)
    }

    /// A program of kernels that many lengths share, unless a tuning or a pack provides for this one.
    fn on_ladder(&self, sources: &Sources) -> Result<Option<Arc<Program<Binary>>>, CompileError> {
        let Some(casual) = self.casual.filter(|_| self.tuning == Tuning::default()) else {
            return Ok(None);
        };
        let packs = sources.packs()?;
        let may_be_universal = !packs.is_empty() && sources.jit()? != Jit::Blocking;
        let has = |fit| self.packed(&packs, fit).map(|it| it.is_some());
        if may_be_universal || has(Fit::Exact)? || has(Fit::Wider)? {
            return Ok(None);
        }
        let fault = OnceCell::new();
        let fetch = |graph: &Graph, class| {
            let found =
                Self::new(graph.clone(), &self.target, class, &self.options).search(sources);
            found.map(|it| it.program).map_err(|error| fault.set(error)).ok()
        };
        let program = fftsmith_universal::on_ladder(&self.graph, casual, self.class.layout, &fetch);
        match fault.into_inner() {
            // The search for the user's own graph finds it, or names it in the same error.
            Some(CompileError::NotCompiled { .. }) | None => Ok(program.map(Arc::new)),
            Some(error) => Err(error),
        }
    }

    /// Whether a pack is outdated, and has the program or universal kernels for it.
    fn would_serve(&self, pack: &Pack) -> bool {
        let has = |(graph, layout): &(Graph, LayoutClass)| {
            pack.has_outdated(&Self::universal(graph, *layout, &self.target))
        };
        pack.has_outdated(self)
            || pack.is_outdated() && fftsmith_universal::kernels_for(&self.graph).iter().any(has)
    }

    /// Why neither the packs nor the disk have the program.
    fn cause(&self, packs: &[Pack], sources: &Sources, backend: Option<&Backend>) -> String {
        let mut causes: Vec<_> = packs.iter().map(|pack| pack.lack(self)).collect();
        if packs.is_empty() {
            causes.push("there are no packs (FFTSMITH_PACKS)".into());
        }
        causes.extend(backend.map(|backend| match sources.cache_dir() {
            None => "there is no cache on disk (FFTSMITH_CACHE_DIR)".into(),
            Some(path) => format!(
                "{} has no good file of it from build {} with {}",
                path.display(),
                backend.fingerprint,
                backend.version
            ),
        }));
        causes.join("; ")
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { graph, target, class: CallClass { layout, .. }, tuning, .. } = self;
        write!(f, "`{}` (", graph.name().escape_debug())?;
        for port in graph.inputs() {
            let shape: Vec<_> = port.shape().iter().map(ToString::to_string).collect();
            write!(f, "{} [{}], ", port.dtype(), shape.join(", ").escape_debug())?;
        }
        let strides = if layout.strided { "strided" } else { "contiguous" };
        let place = if layout.aliasing == Aliasing::Separate { "" } else { " in-place" };
        write!(f, "{}) on {target} for {strides}{place} buffers", graph.hash())?;
        self.words().iter().chain(&tuning.0).try_for_each(|word| write!(f, ", {word}"))
    }
}
