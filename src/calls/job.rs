//! A loaded program with the extents and layouts of a call: all that launching needs but addresses.

use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use fftsmith_ir::{Bindings, Operand};
use fftsmith_runtime::{self as runtime, Access, Brief, Call, Loaded, Memory};

use super::class::{Addresses, Arrays, WIDE_ACCESS};
use super::geometry::Geometry;
use super::plan_core::Core;
use super::ports::{Role, role, roles};
use super::variant::Variant;
use crate::arrays::array::Array;
use crate::retained::{Mark, Retained, Weight};
use crate::{DType, Error, Layout};

/// About what a job takes for each array.
const PORT_BYTES: usize = 512;

// What is known of a successor.
const UNTRIED: u8 = 0;
const FITS: u8 = 1;
const TOO_LARGE: u8 = 2;

pub(crate) struct Job {
    pub(crate) geometry: Geometry,
    /// For each input and output.
    requirements: Vec<Requirement>,
    /// `None` if every output is empty, so that there is nothing to do.
    pub(crate) variant: Option<Arc<Variant>>,
    bindings: Bindings,
    pub(crate) workspace_bytes: usize,
    /// Whether the variant's successor makes do with that workspace. A `OnceLock` could be left
    /// locked in a forked child.
    successor: AtomicU8,
    mark: Mark,
}

/// What a call asks of one array, worked out once.
struct Requirement {
    dtype: DType,
    size: usize,
    is_scalar: bool,
    /// What must divide its address on a GPU: a power of two.
    alignment: usize,
    /// The bytes before the first element and up to the last one's end, in the job's own layout.
    span: [usize; 2],
}

/// One array or scalar of a launch.
#[derive(Clone, Copy, Default)]
pub(crate) struct Slot<'a> {
    words: [u64; 2],
    memory: Option<&'a Memory>,
}

impl<'a> Slot<'a> {
    /// An array at an address that nothing tracks.
    pub(crate) fn at(address: usize) -> Self {
        Self { words: [address as u64, 0], memory: None }
    }

    /// The value of a scalar.
    ///
    /// # Safety
    ///
    /// The host has `size` bytes at the address, and they are at most 16.
    unsafe fn scalar(address: usize, size: usize) -> Self {
        let (from, mut words) = (std::ptr::with_exposed_provenance::<u8>(address), [0; 2]);
        // SAFETY: the caller vouches for both ranges.
        unsafe { from.copy_to_nonoverlapping(words.as_mut_ptr().cast(), size) };
        Self { words, memory: None }
    }

    /// An array that starts this many bytes into `memory`.
    pub(crate) fn within(memory: &'a Memory, offset: usize) -> Self {
        Self { words: [(memory.address() + offset) as u64, 0], memory: Some(memory) }
    }
}

fn span(layout: &Layout, dtype: DType) -> [usize; 2] {
    [layout.offset() * dtype.size(), layout.buffer_len() * dtype.size()]
}

impl Job {
    /// Compiles and loads, unless the plan has done so before. Each layout counts from its start.
    pub(crate) fn new(
        plan: &Core,
        geometry: Geometry,
        starts: &[usize],
        addresses: Addresses,
    ) -> Result<Self, Error> {
        let Geometry { ref layouts, in_place, .. } = geometry;
        let addresses =
            if plan.context.device.is_cpu() { Addresses::Irrelevant } else { addresses };
        let class = Arrays { graph: &plan.graph, layouts, starts, in_place }.class(addresses);
        let (inputs, outputs) = layouts.split_at(plan.graph.inputs().len());
        let (mut variant, mut bindings, mut workspace_bytes) = (None, Bindings::default(), 0);
        if !outputs.iter().all(Layout::is_empty) {
            let found = plan.variant(&geometry.extents, class.clone())?;
            bindings.extents = found.extents.iter().map(|&it| geometry.extents[it]).collect();
            // A program for any strides may stand in for a contiguous one.
            let strides = |it: &Layout| it.axes().map(|(_, stride)| stride as i64).collect();
            bindings.input_strides = inputs.iter().map(strides).collect();
            bindings.output_strides = outputs.iter().map(strides).collect();
            workspace_bytes = found.best().workspace_bytes(&bindings).map_err(Error::device)?;
            variant = Some(found);
        }
        let operands = (0..inputs.len()).map(Operand::Input).chain((0..).map(Operand::Output));
        let requirement = |((role, layout), operand): ((Role<'_>, _), _)| {
            let (dtype, is_scalar, size) = (role.port.dtype(), role.is_scalar(), role.size());
            let alignment = class.array(operand).alignment(size);
            Requirement { dtype, size, is_scalar, alignment, span: span(layout, dtype) }
        };
        let requirements = roles(&plan.graph).zip(layouts).zip(operands).map(requirement).collect();
        let (successor, mark) = (AtomicU8::new(UNTRIED), Mark::default());
        Ok(Self { geometry, requirements, variant, bindings, workspace_bytes, successor, mark })
    }

    /// The best of a variant's programs that needs no more workspace than this job has reported.
    fn program<'v>(&self, variant: &'v Variant) -> &'v Loaded {
        let Some(successor) = variant.successor.get() else { return &variant.loaded };
        if self.successor.load(Ordering::Relaxed) == UNTRIED {
            let bytes = successor.workspace_bytes(&self.bindings);
            let fits = bytes.is_ok_and(|bytes| bytes <= self.workspace_bytes);
            self.successor.store(if fits { FITS } else { TOO_LARGE }, Ordering::Relaxed);
        }
        if self.successor.load(Ordering::Relaxed) == FITS { successor } else { &variant.loaded }
    }

    /// Its launch, if that is a brief one on the CPU, of a program that will have no successor.
    pub(crate) fn brief(&self, inputs: usize) -> Option<Brief> {
        self.variant.as_ref().filter(|it| !it.is_provisional)?.loaded.brief(&self.bindings, inputs)
    }

    /// Runs a call that waits, and then reports an index that was out of range.
    pub(crate) fn checking_indices(
        &self,
        workspace: Option<&mut Memory>,
        run: impl FnOnce(Option<&Memory>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (Some(variant), Some(workspace)) = (&self.variant, workspace) else { return run(None) };
        variant.index_flags.clear(workspace)?;
        run(Some(workspace))?;
        variant.index_flags.check(workspace)
    }

    /// Whether a new job for the same call would get a faster program.
    pub(crate) fn is_outdated(&self) -> bool {
        self.variant.as_ref().is_some_and(|it| !std::ptr::eq(self.program(it), it.best()))
    }

    /// Checks that `array` can be the input or output `index` of a launch. It does not allocate.
    #[inline]
    pub(crate) fn slot<'a>(
        &self,
        plan: &Core,
        index: usize,
        array: &Array<'a>,
    ) -> Result<Slot<'a>, Error> {
        let (requirement, expected) = (&self.requirements[index], &self.geometry.layouts[index]);
        let (role, device) = (|| role(&plan.graph, index), plan.context.device);
        if array.dtype != requirement.dtype {
            role().check_type(array.dtype)?;
        }
        let [offset, end] = match array.layout.as_ref().filter(|&layout| layout != expected) {
            None => requirement.span,
            Some(layout) => {
                role().check_shape(expected.shape(), layout.shape())?;
                if !layout.axes().eq(expected.axes()) {
                    let (expected, found) = (expected.strides().into(), layout.strides().into());
                    return Err(Error::Strides { operand: role().to_string(), expected, found });
                }
                span(layout, requirement.dtype)
            }
        };
        let is_odd = |bytes| bytes != array.bytes;
        if array.memory.is_none() && self.geometry.flat_bytes[index].is_some_and(is_odd) {
            self.geometry.check_length(role(), index, array)?;
        }
        if end > array.bytes {
            Error::check_room(role(), end, array.bytes)?;
        }

        let misplaced =
            |expected, found| Error::WrongDevice { operand: role().to_string(), expected, found };
        let (address, size) = (array.start + offset, requirement.size);
        match array.memory {
            Some(memory) if requirement.is_scalar => {
                return Err(misplaced("the host", memory.device().name()));
            }
            Some(memory) if memory.device() == device => {}
            Some(memory) => Error::check_device(role(), device, memory.device())?,
            // SAFETY: the array is borrowed and has this element.
            None if requirement.is_scalar => return Ok(unsafe { Slot::scalar(address, size) }),
            // The CPU has finished with the host's memory when a launch returns.
            None if device.is_cpu() => {}
            None => return Err(misplaced(device.name(), "the host")),
        }
        if end == 0 {
            return Ok(Slot { words: [device.blank() as u64, 0], memory: None });
        }
        let alignment = requirement.alignment;
        if address & (alignment - 1) != 0 && !device.is_cpu() {
            return Err(Error::Misaligned { operand: role().to_string(), alignment });
        }
        Ok(Slot { words: [address as u64, 0], memory: array.memory })
    }

    /// The bytes of an array before its first element, and up to the end of its last.
    pub(crate) fn span(&self, index: usize) -> [usize; 2] {
        self.requirements[index].span
    }

    /// Whether kernels get the address of an input or output, which is neither a scalar nor empty.
    pub(crate) fn is_in_memory(&self, index: usize) -> bool {
        !self.requirements[index].is_scalar && self.span(index)[1] > 0
    }

    /// The slot of an input or output whose first element is at an address. It checks nothing.
    ///
    /// # Safety
    ///
    /// A scalar is in the host's memory.
    pub(crate) unsafe fn slot_at(
        &self,
        plan: &Core,
        index: usize,
        address: usize,
    ) -> Slot<'static> {
        match &self.requirements[index] {
            // SAFETY: the caller vouches for the scalar.
            it if it.is_scalar => unsafe { Slot::scalar(address, it.size) },
            it if it.span[1] == 0 => Slot::at(plan.context.device.blank()),
            _ => Slot::at(address),
        }
    }

    /// Queues the launches. It does not allocate.
    ///
    /// # Safety
    ///
    /// `slots` has the result of [`slot`](Self::slot) for each input and output. The outputs and
    /// the workspace are borrowed exclusively, but for what the geometry has in place.
    pub(crate) unsafe fn launch(
        &self,
        plan: &Core,
        stream: &runtime::Stream,
        slots: &[Slot<'_>],
        workspace: Option<&Memory>,
    ) -> Result<(), Error> {
        let Some(variant) = &self.variant else { return Ok(()) };
        let (device, inputs) = (plan.context.device, plan.graph.inputs().len());
        if let Some(workspace) = workspace {
            Error::check_device("the workspace", device, workspace.device())?;
        }
        Error::check_room(
            "the workspace",
            self.workspace_bytes,
            workspace.map_or(0, Memory::bytes),
        )?;
        let workspace = workspace.filter(|_| self.workspace_bytes > 0);
        if workspace.is_some_and(|memory| !memory.address().is_multiple_of(WIDE_ACCESS)) {
            return Err(Error::Misaligned {
                operand: "the workspace".into(),
                alignment: WIDE_ACCESS,
            });
        }

        let access = |index| if index < inputs { Access::Read } else { Access::Write };
        let arrays =
            slots.iter().enumerate().filter_map(|(at, slot)| Some((slot.memory?, access(at))));
        let memory = arrays.chain(workspace.map(|memory| (memory, Access::Write)));
        let call = Call {
            bindings: &self.bindings,
            operands: &|operand| match operand {
                Operand::Input(index) => slots[index].words,
                Operand::Output(index) => slots[inputs + index].words,
            },
            workspace: workspace.map_or(device.blank(), Memory::address),
        };
        let launch = || {
            if variant.captured.get().is_none() && device.is_capturing(stream)? {
                plan.note_captured(variant);
            }
            // SAFETY: the program was compiled for this device and these layouts, `slot` has checked
            // that each array holds its layout, and `submit` keeps the memory until the launches end.
            unsafe { self.program(variant).launch(stream, &call) }
        };
        stream.submit(memory, launch).map_err(Error::device)
    }
}

impl Retained for Job {
    fn mark(&self) -> &Mark {
        &self.mark
    }

    fn weigh(&self, weight: &mut Weight) {
        weight.add(self, self.requirements.len() * PORT_BYTES);
        self.variant.iter().for_each(|variant| variant.weigh(weight));
    }
}
