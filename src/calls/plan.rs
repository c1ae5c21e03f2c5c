//! A graph on a device.

use std::fmt;
use std::sync::Arc;

use fftsmith_optimizer::CallClass;

use super::blocking::Runner;
use super::plan_core::Core;
use super::ports::{self, State};
use crate::threads::slow;
use crate::{
    CompileError, Device, Error, Graph, Input, Layouts, Options, Output, Pack, PackBuilder,
};

/// A [`Graph`] on a [`Device`], with arguments whose types are checked when it runs.
///
/// It compiles when it first meets a transform's length or a class of calls, and remembers the
/// result, within [a limit](crate::set_memory_limit). Clones share that,
/// and any number of threads may run one plan at once.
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
pub struct Plan(pub(crate) Arc<Runner>);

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
        let (graph, options) = slow::with_stack(|| pack.saved_plan())?;
        Ok(Self::from_parts(device, graph, options, Some(pack)))
    }

    /// A plan for one of fftsmith's own caches.
    pub(crate) fn cached(device: &Device, graph: &Graph, is_plain: bool) -> Self {
        Self(Runner::new(Core::cached(&device.context, graph, is_plain)))
    }

    /// A plan whose small calls may run on kernels that many lengths share.
    pub(crate) fn sharing(device: &Device, graph: &Graph) -> Self {
        let mut core =
            Core::new(Arc::clone(&device.context), graph.clone(), Options::default(), None);
        core.casual = Some(fftsmith_universal::Casual::Small);
        Self(Runner::new(core))
    }

    fn from_parts(device: &Device, graph: Graph, options: Options, saved: Option<Pack>) -> Self {
        Self(Runner::new(Core::new(Arc::clone(&device.context), graph, options, saved)))
    }

    /// The graph, the options, and every program that it has been run or prepared with.
    ///
    /// The bytes are a [`Pack`], and serve as one too. A program that has been evicted from memory
    /// is found or compiled again.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Error> {
        // A program of shared kernels serves fewer calls than its class says, so it is not saved.
        let keys = Vec::from_iter(
            self.0.keys_met().into_iter().map(|(values, class, _)| (values, class, None)),
        );
        slow::section(|| {
            let mut builder = PackBuilder::for_plan(self.graph(), &self.0.options);
            // The program for all calls of a layout serves the classes that were not met.
            let general = |(values, class, _): &(Vec<_>, CallClass, _)| {
                (values.clone(), class.layout.into(), None)
            };
            for key in keys.iter().cloned().chain(keys.iter().map(general)) {
                let variant = match self.0.variant_of(key.clone()) {
                    Err(Error::Compile(CompileError::NotCompiled { .. }))
                        if !keys.contains(&key) =>
                    {
                        continue;
                    }
                    variant => variant?,
                };
                builder.add_compiled(variant.request.clone(), Arc::clone(variant.compiled()));
            }
            if let Some(saved) = &self.0.saved {
                builder.add_current(saved)?;
            }
            Ok(builder.build()?.to_bytes()?)
        })
    }

    /// What it computes.
    pub fn graph(&self) -> &Graph {
        &self.0.graph
    }

    /// Compiles what is missing, computes the outputs, and waits for them.
    ///
    /// The arguments are in the graph's order, and may mix the host's arrays with buffers. A flat
    /// one must have exactly the elements of its shape, and gives one unknown extent its value.
    /// An input that the graph [updates](Graph::with_update) is passed only as its output.
    pub fn run(&self, inputs: &[&dyn Input], outputs: &mut [&mut dyn Output]) -> Result<(), Error> {
        // SAFETY: the outputs are borrowed exclusively.
        unsafe { self.0.run(ports::arrays(self.graph(), inputs, outputs)?, State::AmongOutputs) }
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
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut plan = f.debug_struct("Plan");
        plan.field("graph", self.graph()).field("device", &self.0.context.device).finish()
    }
}
