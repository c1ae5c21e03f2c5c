//! Calls on bare addresses, as C and Fortran make them.

use std::sync::{Arc, Mutex};

use fftsmith_runtime::Memory;
use fftsmith_runtime::fork::{Turn, lock};
use smallvec::SmallVec;

use super::class::{Addresses, WIDE_ACCESS};
use super::geometry::Geometry;
use super::job::Job;
use super::ports::{role, roles};
use crate::arrays::array::Array;
use crate::{Error, InPlaceError, Layout, Layouts, Plan, Stream};

/// An address that is aligned for anything, with room before it for any layout.
const ALIGNED: usize = 1 << 62;

type Each<T> = SmallVec<[T; 6]>;

/// A plan that is ready for one set of extents and layouts, whose arrays are given by the address
/// of the element whose indices are all 0. There is one for each input and then each output.
pub struct Addressed {
    plan: Plan,
    aligned: Ready,
    /// For the other remainders of the addresses that have been met.
    others: Mutex<Vec<(Each<u8>, Arc<Ready>)>>,
    /// The inputs and outputs that share an address, by their positions.
    pairs: Vec<(usize, usize)>,
}

struct Ready {
    job: Job,
    /// It is allocated by the first call that needs it.
    workspace: Mutex<Option<Arc<(Memory, Turn)>>>,
}

impl Ready {
    fn new(plan: &Plan, geometry: Geometry, remainders: &[u8]) -> Result<Self, Error> {
        let arrays = roles(plan.graph()).zip(&geometry.layouts).zip(remainders);
        let starts = Vec::from_iter(arrays.map(|((role, layout), &remainder)| {
            ALIGNED + usize::from(remainder) - layout.offset() * role.size()
        }));
        let job = Job::new(&plan.0, geometry, &starts, Addresses::Alike)?;
        Ok(Self { job, workspace: Mutex::default() })
    }

    fn workspace(&self, plan: &Plan) -> Result<Arc<(Memory, Turn)>, Error> {
        if let Some(known) = lock(&self.workspace).clone() {
            return Ok(known);
        }
        let memory = plan.0.context.allocate(|it| it.allocate(self.job.workspace_bytes))?;
        Ok(Arc::clone(lock(&self.workspace).get_or_insert(Arc::new((memory, Turn::new())))))
    }
}

impl Addressed {
    /// Compiles and loads what arrays at multiples of 16 bytes need.
    pub fn new(plan: Plan, extents: &[(&str, usize)], layouts: &Layouts) -> Result<Self, Error> {
        let graph = plan.graph();
        let (inputs, clues) = (graph.inputs().len(), layouts.clues(graph)?);
        let geometry = Geometry::new(graph, extents, &clues, layouts.in_place)?;
        let before = |index: usize| geometry.layouts[index].offset() * role(graph, index).size();
        if layouts.in_place && before(0) != before(inputs) {
            return Err(Error::InPlace(InPlaceError::Output));
        }
        let updates = graph.updates().iter().map(|&(input, output)| (input, inputs + output));
        let pairs = updates.chain(layouts.in_place.then_some((0, inputs))).collect();
        let aligned = Ready::new(&plan, geometry, &vec![0; clues.len()])?;
        Ok(Self { plan, aligned, others: Mutex::default(), pairs })
    }

    /// What it was made from.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The layout of each input and output.
    pub fn layouts(&self) -> &[Layout] {
        &self.aligned.job.geometry.layouts
    }

    /// The size of the workspace that a caller brings.
    pub fn workspace_bytes(&self) -> usize {
        self.aligned.job.workspace_bytes
    }

    /// The bytes of the array at an address, from its lowest element to the end of its highest.
    fn span(&self, index: usize, address: usize) -> (usize, usize) {
        let [before, bytes] = self.aligned.job.span(index);
        (address.wrapping_sub(before), bytes)
    }

    /// Refuses null, and arrays that certainly overlap where they must not, or do not where they must.
    fn check(&self, addresses: &[usize]) -> Result<(), Error> {
        let (graph, layouts) = (self.plan.graph(), self.layouts());
        Error::check_count("arrays", layouts.len(), addresses.len())?;
        let refuse =
            |index, fault| Err(Error::Address { operand: role(graph, index).to_string(), fault });
        for (index, &address) in addresses.iter().enumerate() {
            let (start, bytes) = self.span(index, address);
            if bytes == 0 {
                continue;
            }
            if address == 0 || start > address || start.checked_add(bytes).is_none() {
                return refuse(index, "is null, or its strides lead outside the address space");
            }
            if index < graph.inputs().len() {
                continue;
            }
            for (other, &theirs) in addresses[..index].iter().enumerate() {
                let (from, length) = self.span(other, theirs);
                if self.pairs.contains(&(other, index)) {
                    if theirs != address {
                        return refuse(index, "must be where the input is that it replaces");
                    }
                } else if length > 0 && from < start + bytes && start < from + length {
                    let are_dense =
                        layouts[index].is_contiguous() && layouts[other].is_contiguous();
                    if are_dense || theirs == address {
                        return refuse(
                            index,
                            "overlaps another array, and the plan was not made in place",
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// What addresses need that are not all multiples of 16 bytes.
    fn unaligned(&self, remainders: Each<u8>) -> Result<Arc<Ready>, Error> {
        let known = lock(&self.others).iter().find(|it| it.0 == remainders).map(|it| it.1.clone());
        if let Some(known) = known {
            return Ok(known);
        }
        for (role, &remainder) in roles(self.plan.graph()).zip(&remainders) {
            if !usize::from(remainder).is_multiple_of(role.size()) {
                return Err(Error::Misaligned {
                    operand: role.to_string(),
                    alignment: role.size(),
                });
            }
        }
        let ready = Ready::new(&self.plan, self.aligned.job.geometry.clone(), &remainders)?;
        let ready = Arc::new(ready);
        lock(&self.others).push((remainders, Arc::clone(&ready)));
        Ok(ready)
    }

    /// Queues a call, with the address and the size of a workspace, or else with its own.
    ///
    /// # Safety
    ///
    /// Scalars are in the host's memory. The device can reach the other arrays and the workspace
    /// until the work has ended. Outputs and the workspace overlap nothing, except as planned.
    pub unsafe fn enqueue(
        &self,
        stream: &Stream,
        addresses: &[usize],
        workspace: Option<(usize, usize)>,
    ) -> Result<(), Error> {
        self.check(addresses)?;
        let (core, job) = (&*self.plan.0, &self.aligned.job);
        let device = core.context.device;
        Error::check_device("the stream", device, stream.device)?;
        if let Some((_, bytes)) = workspace {
            Error::check_room("the workspace", job.workspace_bytes, bytes)?;
        }
        let arrays = addresses.iter().enumerate();
        // SAFETY: the caller vouches for the scalars.
        let slot = |(index, &address)| unsafe { job.slot_at(core, index, address) };
        let slots = Each::from_iter(arrays.clone().map(slot));
        let remainders = Each::from_iter(arrays.map(|(index, address)| {
            let matters = !device.is_cpu() && job.is_in_memory(index);
            if matters { (address % WIDE_ACCESS) as u8 } else { 0 }
        }));
        let unaligned = remainders.iter().any(|&it| it != 0).then(|| self.unaligned(remainders));
        let unaligned = unaligned.transpose()?;
        let ready = unaligned.as_deref().unwrap_or(&self.aligned);

        // SAFETY: the caller vouches for the arrays, and each workspace below is held exclusively.
        let launch = |memory: Option<&Memory>| unsafe {
            ready.job.launch(core, &stream.inner, &slots, memory)
        };
        match (ready.job.workspace_bytes, workspace) {
            (0, _) => launch(None),
            (needed, Some((address, bytes))) if needed <= bytes => {
                // SAFETY: the caller vouches for the workspace.
                launch(Some(&unsafe { device.borrow_unchecked(address, bytes) }))
            }
            _ => {
                let own = ready.workspace(&self.plan)?;
                let _taken = own.1.take();
                launch(Some(&own.0))
            }
        }
    }

    /// Makes a call and waits, as [`Plan::run`] does. Each array may be the host's or the device's.
    ///
    /// # Safety
    ///
    /// The arrays are valid and idle during the call. Outputs overlap nothing, except as planned.
    pub unsafe fn run(&self, addresses: &[usize]) -> Result<(), Error> {
        self.check(addresses)?;
        let (graph, job) = (self.plan.graph(), &self.aligned.job);
        let mut spans =
            Each::from_iter(addresses.iter().enumerate().map(|(at, &it)| self.span(at, it)));
        let is_shared = |index| job.geometry.in_place && [0, addresses.len() - 1].contains(&index);
        if let ([input, .., output], true) = (&mut spans[..], job.geometry.in_place) {
            input.1 = input.1.max(output.1);
            *output = *input;
        }
        let device = self.plan.0.context.device;
        let mut memories = Vec::with_capacity(spans.len());
        for (index, &(start, bytes)) in spans.iter().enumerate() {
            // SAFETY: the caller vouches for the range.
            let borrow = |bytes| unsafe { device.borrow(start, bytes) }.map_err(Error::device);
            let is_ours = !device.is_cpu()
                && job.is_in_memory(index)
                && device.has_memory(start).map_err(Error::device)?;
            memories.push(is_ours.then(|| borrow(bytes)).transpose()?);
        }
        let arrays = roles(graph).zip(&memories).enumerate().map(|(index, (role, memory))| {
            let layout = (!is_shared(index)).then(|| self.layouts()[index].clone());
            Array::at(role.port.dtype(), memory.as_ref(), spans[index], layout)
        });
        // SAFETY: the caller vouches for the outputs.
        unsafe { self.plan.0.execute(job.geometry.clone(), &Vec::from_iter(arrays)) }
    }
}
