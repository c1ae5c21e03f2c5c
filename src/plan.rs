//! A graph on a device.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, OnceLock};

use fftsmith_dsl::model;
use fftsmith_ir::{Binary, Program};
use fftsmith_optimizer::LayoutClass;
use fftsmith_runtime::{Loaded, lock};

use crate::compiler::{Request, Sources};
use crate::context::Context;
use crate::recent::Recent;
use crate::{
    Device, Error, Graph, Input, Layouts, Options, Output, Pack, PackBuilder, Prepared, background,
    ports,
};

/// A [`Graph`] on a [`Device`], with arguments whose types are checked when it runs.
///
/// It compiles when it first meets a transform's length or a class of layouts, and remembers the
/// result. Clones share that, and any number of threads may run one plan at once.
///
/// ```
/// use fftsmith::{Builder, Complex, DType, Device, Plan};
///
/// let b = Builder::new("scaled_spectrum");
/// let x = b.input("x", DType::Float32, ("batch", 8));
/// let gain = b.input("gain", DType::Float32, ());
/// let plan = Plan::new(&Device::best()?, &b.build([("y", x.rfft() * gain)])?)?;
///
/// let x = vec![1.0_f32; 3 * 8];
/// let mut y = vec![Complex::<f32>::ZERO; 3 * 5];
/// plan.run(&[&x, &0.5_f32], &mut [&mut y])?;
/// assert_eq!(y[0].re, 4.0);
/// # Ok::<(), fftsmith::Error>(())
/// ```
#[derive(Clone)]
pub struct Plan(pub(crate) Arc<Core>);

/// The value of each extent that is fixed in a program, and a class of layouts.
type Key = (Vec<Option<u64>>, LayoutClass);

pub(crate) struct Core {
    pub(crate) graph: Graph,
    pub(crate) context: Arc<Context>,
    options: Options,
    /// What it was loaded from, which comes before the device's packs.
    saved: Option<Pack>,
    variants: Mutex<HashMap<Key, Arc<Variant>>>,
    pub(crate) recent: Recent,
}

/// One of a plan's programs.
pub(crate) struct Variant {
    pub(crate) request: Request,
    pub(crate) loaded: Loaded,
    /// The compiler's own program, if `loaded` has injected kernels.
    original: Option<Arc<Program<Binary>>>,
    /// The specialised program, once it has been compiled in the background.
    pub(crate) successor: OnceLock<Loaded>,
    /// For each extent of the specialised graph, its number in the plan's.
    pub(crate) extents: Vec<usize>,
}

impl Plan {
    /// A plan with the default options. It compiles nothing yet.
    pub fn new(device: &Device, graph: &Graph) -> Result<Self, Error> {
        Self::with_options(device, graph, &Options::default())
    }

    /// A plan with these options for the compiler.
    pub fn with_options(device: &Device, graph: &Graph, options: &Options) -> Result<Self, Error> {
        Ok(Self::from_parts(device, graph.clone(), options.clone(), None))
    }

    /// Loads what [`to_bytes`](Self::to_bytes) saved, in this release or an earlier one.
    ///
    /// Whatever the bytes lack for this device is found or compiled as for any plan. They hold code
    /// that will run, so trust them as you would a shared library.
    pub fn from_bytes(device: &Device, bytes: &[u8]) -> Result<Self, Error> {
        let pack = Pack::from_bytes(bytes.to_vec())?;
        pack.verify()?;
        let (graph, options) = pack.saved_plan()?;
        Ok(Self::from_parts(device, graph, options, Some(pack)))
    }

    fn from_parts(device: &Device, graph: Graph, options: Options, saved: Option<Pack>) -> Self {
        let (context, variants) = (Arc::clone(&device.context), Mutex::default());
        Self(Arc::new(Core { graph, context, options, saved, variants, recent: Recent::default() }))
    }

    /// The graph, the options, and every program that it has been run or prepared with.
    ///
    /// The bytes are a [`Pack`], and serve as one too.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        let mut builder = PackBuilder::for_plan(self.graph(), &self.0.options);
        for variant in lock(&self.0.variants).values() {
            let program = variant.original.as_ref().unwrap_or(variant.best().program());
            builder.add_compiled(variant.request.clone(), Arc::clone(program));
        }
        if let Some(saved) = &self.0.saved {
            builder.add_current(saved)?;
        }
        Ok(builder.build()?.to_bytes()?)
    }

    /// What it computes.
    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// Compiles what is missing, computes the outputs, and waits for them.
    ///
    /// The arguments are in the graph's order, and may mix the host's arrays with buffers. A flat
    /// one must have exactly the elements of its shape, and gives one unknown extent its value.
    pub fn run(&self, inputs: &[&dyn Input], outputs: &mut [&mut dyn Output]) -> Result<(), Error> {
        // SAFETY: the outputs are borrowed exclusively.
        unsafe { self.0.run(ports::arrays(self.graph(), inputs, outputs)?) }
    }

    /// Replaces the one input in `data` with the one output.
    ///
    /// Where their rows differ, each row is padded to hold both: for a real transform of `n`
    /// points, to `2 * (n / 2 + 1)` reals. `data` may have the type of either.
    pub fn run_in_place(&self, data: &mut (impl Output + ?Sized)) -> Result<(), Error> {
        self.run_in_place_with(data, &[], &Layouts::new())
    }

    /// The same for a graph with further inputs, or with other layouts inside `data`.
    pub fn run_in_place_with(
        &self,
        data: &mut (impl Output + ?Sized),
        other_inputs: &[&dyn Input],
        layouts: &Layouts,
    ) -> Result<(), Error> {
        // SAFETY: `data` is borrowed exclusively.
        unsafe { self.0.run_in_place(data.array_mut()?, other_inputs, layouts) }
    }

    /// Compiles, loads and allocates all that calls with these extents and layouts need.
    ///
    /// An extent may be left out if the layout of an input gives it.
    pub fn prepare(&self, extents: &[(&str, usize)], layouts: &Layouts) -> Result<Prepared, Error> {
        Prepared::new(self, extents, layouts)?.with_workspace()
    }

    /// The same but for the workspace, which each call then brings with
    /// [`Stream::with_workspace`](crate::Stream::with_workspace).
    pub fn prepare_without_workspace(
        &self,
        extents: &[(&str, usize)],
        layouts: &Layouts,
    ) -> Result<Prepared, Error> {
        Prepared::new(self, extents, layouts)
    }
}

impl Core {
    /// A plan of the same graph whose code comes from other sources.
    pub(crate) fn with_sources(&self, sources: Sources) -> Self {
        let (graph, options) = (self.graph.clone(), self.options.clone());
        let (context, (variants, recent)) =
            (Context::new(self.context.device, sources).into(), Default::default());
        Self { graph, context, options, saved: None, variants, recent }
    }

    /// Runs another plan's programs from now on, where it has any.
    pub(crate) fn adopt(&self, other: &Self) {
        lock(&self.variants).extend(lock(&other.variants).drain());
        self.recent.clear();
    }

    /// The program for a call: specialised, compiled and loaded, unless that has been done.
    pub(crate) fn variant(
        &self,
        extents: &[u64],
        class: LayoutClass,
    ) -> Result<Arc<Variant>, Error> {
        let specialising = model::specialising(&self.graph);
        // Kernels clamp an index instead of guarding its load, and an empty array has no index to
        // clamp to. So the compiler must see which values are empty.
        let all = model::has_empty_value(&self.graph, extents);
        let fixed = |extent| (all || specialising.contains(&extent)).then(|| extents[extent]);
        let key: Key = ((0..extents.len()).map(fixed).collect(), class);
        if let Some(variant) = lock(&self.variants).get(&key) {
            return Ok(Arc::clone(variant));
        }
        // Without the lock, so that a compile holds up no warm run.
        let values = &key.0;
        let graph = model::specialise(&self.graph, values)?;
        let sources = self.context.sources.after(self.saved.as_ref())?;
        let request = Request::new(graph, self.context.device.target(), class, &self.options);
        let request = request.tuned(&sources)?;
        let found = request.find(&sources)?;
        // SAFETY: the program was found for the device's target.
        let loaded = unsafe { self.context.load_found(&found)? };

        // Extents are numbered as they first appear in the inputs, so the rest keep their order.
        let extents = (0..extents.len()).filter(|&extent| values[extent].is_none()).collect();
        let original = found.injected.map(|it| it.original);
        let variant =
            Arc::new(Variant { request, loaded, original, successor: OnceLock::new(), extents });
        if found.is_provisional {
            variant.compile_successor(Arc::clone(&self.context));
        }
        Ok(Arc::clone(lock(&self.variants).entry(key).or_insert(variant)))
    }
}

impl Variant {
    /// The fastest program that is ready.
    pub(crate) fn best(&self) -> &Loaded {
        self.successor.get().unwrap_or(&self.loaded)
    }

    /// Has another thread compile the specialised program, and load it if it is still wanted.
    fn compile_successor(self: &Arc<Self>, context: Arc<Context>) {
        let (request, variant) = (self.request.clone(), Arc::downgrade(self));
        background::run(move || {
            let replace = || {
                let program = request.compile(context.sources.directory()?.as_ref())?;
                if let Some(variant) = variant.upgrade() {
                    // SAFETY: the program was compiled for the device's target.
                    let loaded = unsafe { context.load(&program)? };
                    variant.successor.get_or_init(|| loaded);
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = replace() {
                tracing::warn!("{request} stays on general kernels: {error}");
            }
        });
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = f.debug_struct("Plan");
        plan.field("graph", self.graph()).field("device", &self.0.context.device).finish()
    }
}
