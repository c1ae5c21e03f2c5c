//! Calls that neither compile, allocate nor wait.

use std::fmt;
use std::marker::PhantomData;

use fftsmith_dsl::model::MAX_PORTS;
use fftsmith_runtime::Memory;
use fftsmith_runtime::fork::Turn;
use smallvec::SmallVec;

use super::blocking::{around, split};
use super::direct::Direct;
use super::geometry::Geometry;
use super::job::{Job, Slot};
use super::ports::{self, State};
use crate::arrays::array::Array;
use crate::{Error, InPlaceError, Input, Layouts, Output, Plan, Queue, Untyped};

/// As many arguments as most graphs have. Room for more takes longer to clear.
const FEW_PORTS: usize = 6;

/// A [`Plan`] or [`Kernel`](crate::Kernel) that is ready for one set of extents and layouts.
///
/// Queuing it never compiles, allocates or waits for the device. Arrays are flat, and then have
/// the prepared layout, or are views with its shape and strides. On a GPU they must be in buffers.
/// A flat array of the host has exactly the elements of its shape, unless its layout was given
/// with gaps or an offset. A buffer may be longer.
///
/// Calls that share its own workspace run one after the other, on whatever streams. To overlap,
/// each brings its own, with [`Stream::with_workspace`](crate::Stream::with_workspace).
///
/// ```
/// # use fftsmith::{Buffer, Builder, Complex, DType, Device, Layouts, Plan};
/// # let b = Builder::new("fft");
/// # let graph = b.build([("y", b.input("x", DType::Complex64, ("batch", 8)).fft())])?;
/// let device = Device::best()?;
/// let prepared = Plan::new(&device, &graph)?.prepare(&[("batch", 4)], &Layouts::new())?;
/// let x = Buffer::from_slice(&device, &[Complex::<f32>::ONE; 4 * 8])?;
/// let mut y = Buffer::<Complex<f32>>::zeros(&device, 4 * 8)?;
///
/// let stream = device.stream()?;
/// prepared.enqueue(&stream, &[&x], &mut [&mut y])?;
/// assert_eq!(y.to_vec()?[0].re, 8.0); // Reading waits for the launch.
/// # Ok::<(), fftsmith::Error>(())
/// ```
pub struct Prepared<S = Untyped> {
    plan: Plan,
    pub(crate) job: Job,
    direct: Option<Direct>,
    workspace: Option<(Memory, Turn)>,
    signature: PhantomData<fn(S)>,
}

impl<S> Prepared<S> {
    pub(crate) fn new(
        plan: &Plan,
        extents: &[(&str, usize)],
        layouts: &Layouts,
    ) -> Result<Self, Error> {
        let clues = layouts.clues(plan.graph())?;
        let geometry = Geometry::new(plan.graph(), extents, &clues, layouts.in_place)?;
        // Every buffer starts at an address that is as well aligned as 0.
        let job = Job::new(&plan.0, geometry, &vec![0; clues.len()], layouts.addresses)?;
        let direct = Direct::of(plan.graph(), &job);
        Ok(Self { plan: plan.clone(), job, direct, workspace: None, signature: PhantomData })
    }

    pub(crate) fn with_workspace(mut self) -> Result<Self, Error> {
        let bytes = self.workspace_bytes();
        if bytes > 0 {
            self.workspace =
                Some((self.plan.0.context.allocate(|it| it.allocate(bytes))?, Turn::new()));
        }
        Ok(self)
    }

    /// The size of the workspace that a call uses.
    pub fn workspace_bytes(&self) -> usize {
        self.job.workspace_bytes
    }

    /// Queues a call that was prepared with [`Layouts::in_place`]. `data` holds the first input,
    /// and will hold the output.
    pub fn enqueue_in_place<'q>(
        &self,
        stream: impl Into<Queue<'q>>,
        data: &mut (impl Output + ?Sized),
        other_inputs: &[&dyn Input],
    ) -> Result<(), Error> {
        let (graph, layouts) = (self.plan.graph(), &self.job.geometry.layouts);
        // A view moves both arrays to its own offset, which keeps them as prepared only if they
        // start together.
        let together = layouts[0].offset() == layouts[layouts.len() - 1].offset();
        let arrays = around(graph, split(graph, data.array_mut()?, together)?, other_inputs)?;
        // SAFETY: `data` is borrowed exclusively.
        unsafe { self.submit(stream.into(), arrays, State::AmongOutputs, true) }
    }

    /// Queues a call on the arrays at these addresses, which are those of the elements whose indices
    /// are all 0. It checks nothing about them.
    ///
    /// # Safety
    ///
    /// There is one for each input and output, and none is a scalar or empty. Each is aligned as
    /// prepared, and is the device's for the work. Outputs overlap nothing, but for a call in place.
    pub(crate) unsafe fn submit_at(
        &self,
        Queue { stream, workspace }: Queue<'_>,
        addresses: &[usize],
    ) -> Result<(), Error> {
        let slots: SmallVec<[Slot<'_>; FEW_PORTS]> =
            addresses.iter().map(|&it| Slot::at(it)).collect();
        // SAFETY: the caller vouches for the arrays.
        unsafe { self.job.launch(&self.plan.0, &stream.inner, &slots, workspace) }
    }

    /// The short way, if there is one for a call on this queue.
    #[inline]
    pub(crate) fn direct(&self, queue: &Queue<'_>) -> Option<&Direct> {
        self.direct.as_ref().filter(|_| queue.stream.device.is_cpu() && queue.workspace.is_none())
    }

    /// Queues a call on one array for each input and output.
    ///
    /// # Safety
    ///
    /// The outputs are borrowed exclusively. If `in_place`, the first input is the output.
    pub(crate) unsafe fn submit<'a>(
        &self,
        Queue { stream, workspace }: Queue<'_>,
        arrays: impl Iterator<Item = Result<Array<'a>, Error>>,
        state: State,
        in_place: bool,
    ) -> Result<(), Error> {
        let (plan, job) = (&*self.plan.0, &self.job);
        Error::check_device("the stream", plan.context.device, stream.device)?;
        if in_place != job.geometry.in_place {
            return Err(Error::InPlace(InPlaceError::Prepared));
        }
        let (mut few, mut many);
        let slots = match job.geometry.layouts.len() {
            count @ ..=FEW_PORTS => {
                few = [Slot::default(); FEW_PORTS];
                &mut few[..count]
            }
            count => {
                many = [Slot::default(); 2 * MAX_PORTS];
                &mut many[..count]
            }
        };
        for ((index, other), array) in state.positions(&plan.graph).zip(arrays) {
            // An array is large enough for a move to show in a call's time.
            match array {
                Ok(ref array) => slots[index] = job.slot(plan, index, array)?,
                Err(error) => return Err(error),
            }
            if let Some(other) = other {
                slots[other] = slots[index];
            }
        }

        // SAFETY: the caller vouches for the outputs, and each workspace below is held exclusively.
        let launch = |workspace| unsafe { job.launch(plan, &stream.inner, slots, workspace) };
        let (None, Some((own, turn))) = (workspace, &self.workspace) else {
            return launch(workspace);
        };
        let _taken = turn.take();
        launch(Some(own))
    }
}

impl Plan {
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

impl Prepared {
    /// Queues a call, with the arguments as for [`Plan::run`].
    pub fn enqueue<'q>(
        &self,
        stream: impl Into<Queue<'q>>,
        inputs: &[&dyn Input],
        outputs: &mut [&mut dyn Output],
    ) -> Result<(), Error> {
        let queue = stream.into();
        if let Some(direct) = self.direct(&queue).filter(|it| it.inputs() == inputs.len()) {
            let arrays =
                inputs.iter().map(|it| it.flat()).chain(outputs.iter_mut().map(|it| it.flat_mut()));
            // SAFETY: the outputs are borrowed exclusively.
            if unsafe { direct.run(arrays) }.is_some() {
                return Ok(());
            }
        }
        let arrays = ports::arrays(self.plan.graph(), inputs, outputs)?;
        // SAFETY: the same.
        unsafe { self.submit(queue, arrays, State::AmongOutputs, false) }
    }
}

impl<S> fmt::Debug for Prepared<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut prepared = f.debug_struct("Prepared");
        prepared.field("plan", &self.plan).field("layouts", &self.job.geometry.layouts);
        prepared.field("workspace_bytes", &self.workspace_bytes()).finish()
    }
}
