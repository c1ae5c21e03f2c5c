//! A graph on a device.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use fftsmith_dsl::model;
use fftsmith_optimizer::LayoutClass;
use fftsmith_runtime::{Loaded, lock};

use crate::context::Context;
use crate::{Device, Error, Graph, Input, Layouts, Options, Output, Prepared, compiler, ports};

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
    variants: Mutex<HashMap<Key, Arc<Variant>>>,
}

/// One of a plan's programs.
pub(crate) struct Variant {
    pub(crate) loaded: Loaded,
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
        let (graph, context) = (graph.clone(), Arc::clone(&device.context));
        Ok(Self(Arc::new(Core {
            graph,
            context,
            options: options.clone(),
            variants: Mutex::default(),
        })))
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
        let (target, cache_dir) = (self.context.device.target(), self.context.cache_dir.as_deref());
        let program = compiler::program(&graph, target, class, &self.options, cache_dir)?;
        // SAFETY: the binaries come from the back end of the device's target.
        let loaded =
            self.context.allocate(|device| unsafe { device.load(Arc::clone(&program)) })?;

        // Extents are numbered as they first appear in the inputs, so the rest keep their order.
        let extents = (0..extents.len()).filter(|&extent| values[extent].is_none()).collect();
        let variant = Arc::new(Variant { loaded, extents });
        Ok(Arc::clone(lock(&self.variants).entry(key).or_insert(variant)))
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = f.debug_struct("Plan");
        plan.field("graph", self.graph()).field("device", &self.0.context.device).finish()
    }
}
