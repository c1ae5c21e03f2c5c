//! One of a plan's programs, loaded on its device.

use std::sync::{Arc, OnceLock};

use fftsmith_ir::{Binary, Program};
use fftsmith_runtime::{Loaded, thread_count};

use super::index_flags::IndexFlags;
use crate::compiler::{Request, parallel};
use crate::devices::context::Context;
use crate::retained::{self, Mark, Retained, Weight};
use crate::threads::{background, slow};
use crate::{Error, Pack};

pub(crate) struct Variant {
    pub(crate) request: Request,
    pub(crate) loaded: Loaded,
    /// The compiler's own program, if `loaded` has injected kernels.
    original: Option<Arc<Program<Binary>>>,
    /// Whether a successor is to replace `loaded`.
    pub(crate) is_provisional: bool,
    /// The specialised program, once it has been compiled in the background.
    pub(crate) successor: OnceLock<Loaded>,
    /// For each extent of the specialised graph, its number in the plan's.
    pub(crate) extents: Vec<usize>,
    pub(crate) index_flags: IndexFlags,
    /// Set once it has been captured in a graph, to the plan's variant that was captured before.
    /// They form a list of their own because `enqueue` must not allocate.
    pub(crate) captured: OnceLock<Option<Arc<Self>>>,
    mark: Mark,
}

impl Variant {
    /// Finds or compiles the program, and loads it. `saved` comes before the device's packs.
    pub(crate) fn new(
        context: Arc<Context>,
        saved: Option<&Pack>,
        request: Request,
        extents: Vec<usize>,
    ) -> Result<Arc<Self>, Error> {
        let sources = context.sources.after(saved)?;
        let request = request.tuned(&sources)?;
        let threads =
            if context.device.is_cpu() { thread_count(context.threads) } else { usize::MAX };
        let (found, loaded) = parallel::with_threads(threads, || {
            request.find_and_load(&sources, |found| {
                slow::Interest::current().check()?;
                // SAFETY: the program was found for the device's target.
                unsafe { context.load_found(found) }
            })
        })?;
        let original = found.injected.map(|it| it.original);
        let (successor, captured, mark) = Default::default();
        let index_flags = IndexFlags::of(&request.graph);
        let variant = Arc::new(Self {
            index_flags,
            request,
            loaded,
            original,
            is_provisional: found.is_provisional,
            successor,
            extents,
            captured,
            mark,
        });
        if found.is_provisional {
            variant.compile_successor(context);
        }
        Ok(variant)
    }

    /// The fastest program that is ready.
    pub(crate) fn best(&self) -> &Loaded {
        self.successor.get().unwrap_or(&self.loaded)
    }

    /// The same without what has been injected.
    pub(crate) fn compiled(&self) -> &Arc<Program<Binary>> {
        self.original.as_ref().unwrap_or(self.best().program())
    }

    /// Has another thread compile the specialised program, and load it if it is still wanted.
    fn compile_successor(self: &Arc<Self>, context: Arc<Context>) {
        let (request, variant) = (self.request.clone(), Arc::downgrade(self));
        background::run(move || {
            slow::section(move || {
                let replace = || {
                    let program = request.compile(context.sources.directory()?.as_ref())?;
                    if let Some(variant) = variant.upgrade() {
                        // SAFETY: the program was compiled for the device's target.
                        let loaded = unsafe { context.load(&program)? };
                        variant.successor.get_or_init(|| loaded);
                        retained::reweigh(&*variant);
                    }
                    Ok::<_, Error>(())
                };
                if let Err(error) = replace() {
                    tracing::warn!("{request} stays on general kernels: {error}");
                }
            });
        });
    }
}

impl Retained for Variant {
    fn mark(&self) -> &Mark {
        &self.mark
    }

    fn weigh(&self, weight: &mut Weight) {
        weight.add(self, 0);
        weight.add_graph(&self.request.graph);
        self.original.iter().for_each(|program| weight.add_program(program));
        [&self.loaded].into_iter().chain(self.successor.get()).for_each(|it| weight.add_loaded(it));
    }
}
