//! Programs that were compiled ahead of time.

mod builder;
mod catalogue;
mod code;

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use fftsmith_cache::{Archive, PackError, PackErrorKind, Part};
use fftsmith_dsl::model;
use fftsmith_ir::{Binary, Program};
use fftsmith_optimizer::{CallClass, Details};
use fftsmith_runtime::fork::lock;

pub use builder::PackBuilder;
pub(crate) use catalogue::Fit;
use catalogue::{Catalogue, Generic, PackedProgram, Processor, Source};

use crate::compiler::{Request, Tuning};
use crate::{Graph, Options};

/// Graphs with their code for any number of targets, from [`PackBuilder`] or `fftsmith pack`.
///
/// Give it to [`DeviceOptions::packs`](crate::DeviceOptions::packs), and plans of those graphs
/// compile nothing. Opening reads only the index; a program is read and checked when a plan needs
/// it. Clones are cheap.
///
/// A pack holds code that will run, so trust it as you would a shared library.
///
/// ```
/// use fftsmith::{Builder, Compiler, DType, DeviceOptions, Jit, Pack, PackBuilder};
///
/// let b = Builder::new("spectrum");
/// let graph = b.build([("y", b.input("x", DType::Complex64, ("batch", 64)).fft())])?;
/// let bytes = PackBuilder::new().add(&Compiler::new("cpu"), &graph)?.build()?.to_bytes()?;
///
/// let options = DeviceOptions::new().packs([Pack::from_bytes(bytes)?]).jit(Jit::Off);
/// let device = options.name("cpu").open()?;
/// # Ok::<(), fftsmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Pack(Arc<Contents>, Generic);

struct Contents {
    archive: Archive,
    catalogue: Catalogue,
    programs: Mutex<HashMap<Part, Arc<Program<Binary>>>>,
}

impl Pack {
    /// Opens a file, which stays open.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, PackError> {
        Archive::open(path.as_ref()).map(Self::new)
    }

    /// Opens a vector, or what `include_bytes!` gives, without copying it.
    pub fn from_bytes(bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self, PackError> {
        Archive::from_bytes(bytes.into()).map(Self::new)
    }

    fn new((archive, catalogue): (Archive, Catalogue)) -> Self {
        Self(Arc::new(Contents { archive, catalogue, programs: Mutex::default() }), Generic::Serves)
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>, PackError> {
        Ok(self.0.archive.contents()?.into_owned())
    }

    /// Writes its file under another name and renames it, so readers see all of it or none.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), PackError> {
        self.0.archive.save(path.as_ref())
    }

    /// Reads and checks all of it.
    pub fn verify(&self) -> Result<(), PackError> {
        self.0.archive.verify()
    }

    /// How many programs it has, over all targets.
    pub fn programs(&self) -> usize {
        self.0.catalogue.entries.len()
    }

    /// The targets that it has code for.
    pub fn targets(&self) -> Vec<&str> {
        let names = self.0.catalogue.processors.iter().map(|it| it.target.as_str());
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Whether this release does not run its code. Plans then compile their graphs again, which
    /// [`PackBuilder::add_pack`] does ahead of time.
    pub fn is_outdated(&self) -> bool {
        self.0.catalogue.maker.objection().is_some()
    }

    /// The program for a request, if it has one that this release runs.
    pub(crate) fn program(
        &self,
        request: &Request,
        fit: Fit,
    ) -> Result<Option<Arc<Program<Binary>>>, PackError> {
        let entry = self.0.catalogue.find(request, fit, self.1).filter(|_| !self.is_outdated());
        match entry.map(|entry| self.code(entry)).transpose()? {
            Some(program) if !code::fits(&program, &request.graph) => Err(self
                .0
                .archive
                .error(PackErrorKind::Damaged("a program does not fit its graph"))),
            program => Ok(program),
        }
    }

    /// Whether it has code that serves a target as a member of a generic one.
    pub(crate) fn has_generic_code(&self, target: &str) -> bool {
        !self.is_outdated() && self.0.catalogue.generic_target(target).is_some()
    }

    /// The same pack, for a device whose runtime loads no generic code.
    pub(crate) fn without_generic_code(&self) -> Self {
        Self(Arc::clone(&self.0), Generic::Refused)
    }

    /// The tuning of its program for a request, even if that is outdated.
    pub(crate) fn tuning(&self, request: &Request) -> Option<Tuning> {
        self.0.catalogue.find(request, Fit::Exact, self.1).map(|entry| Tuning(entry.tuning.clone()))
    }

    pub(crate) fn has_outdated(&self, request: &Request) -> bool {
        self.is_outdated() && self.0.catalogue.find(request, Fit::Wider, self.1).is_some()
    }

    /// Whether it was made for this request, but for the wrong GPU.
    pub(crate) fn has_other_gpu(&self, request: &Request) -> bool {
        self.0.catalogue.has_other_gpu(request)
    }

    /// Why it has no program for a request, as a clause.
    pub(crate) fn lack(&self, request: &Request) -> String {
        format!("{} {}", self.0.archive.name(), self.0.catalogue.lack(request, self.1))
    }

    /// The graph and the options of the plan that was saved as this pack.
    pub(crate) fn saved_plan(&self) -> Result<(Graph, Options), PackError> {
        let source = self.0.catalogue.plan.as_ref();
        self.source(source.ok_or_else(|| self.0.archive.error(PackErrorKind::NotAPlan))?)
    }

    fn source(&self, source: &Source) -> Result<(Graph, Options), PackError> {
        let unsupported = |what| self.0.archive.error(PackErrorKind::Unsupported(what));
        let graph = model::read_stored(&self.0.archive.bytes(source.graph)?);
        let options = Options::from_words(source.words().0);
        Ok((
            graph.map_err(|error| unsupported(error.to_string()))?,
            options
                .ok_or_else(|| unsupported(format!("it has the options {:?}", source.options)))?,
        ))
    }

    /// What an entry was compiled from, and for what.
    fn request(&self, entry: &PackedProgram) -> Result<(Request, &Processor), PackError> {
        let (graph, options) = self.source(&entry.source)?;
        let missing = || self.0.archive.error(PackErrorKind::Damaged("a target is missing"));
        let processor = self.0.catalogue.processors.get(entry.processor).ok_or_else(missing)?;
        let unknown =
            || self.0.archive.error(PackErrorKind::Damaged("a class of calls is unknown"));
        let details = entry.source.words().1.map_or(Some(Details::default()), Details::from_word);
        let class = CallClass { layout: entry.layout(), details: details.ok_or_else(unknown)? };
        let (target, tuning) = (processor.target.clone(), Tuning(entry.tuning.clone()));
        Ok((Request { graph, target, class, options, tuning, casual: None }, processor))
    }

    fn code(&self, entry: &PackedProgram) -> Result<Arc<Program<Binary>>, PackError> {
        if let Some(program) = lock(&self.0.programs).get(&entry.program) {
            return Ok(Arc::clone(program));
        }
        let program = Arc::new(code::read(&self.0.archive, entry.program)?);
        Ok(Arc::clone(lock(&self.0.programs).entry(entry.program).or_insert(program)))
    }
}

impl fmt::Debug for Pack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut pack = f.debug_struct("Pack");
        pack.field("name", &self.0.archive.name()).field("targets", &self.targets());
        pack.field("programs", &self.programs()).finish()
    }
}
