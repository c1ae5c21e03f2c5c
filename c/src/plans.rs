//! Plans. A call takes one pointer for each input and each output, in the graph's order, to the
//! element whose indices are all 0. A scalar is in the host's memory, and is read during the call.
//! An input that is updated, or replaced in place, has the same pointer as its output. Outputs
//! overlap nothing else. Any number of threads may use a plan at once.

use std::ffi::c_int;

use fftsmith::__private::{Addressed, with_stack};
use smallvec::SmallVec;

use crate::arguments::{Address, List, Out, Source, bytes_mut};
use crate::devices::Device;
use crate::graphs::Graph;
use crate::handles::{Handle, Object};
use crate::layouts::{Given, Layouts};
use crate::status::{Outcome, Status, bad_input, guard};

/// A graph that is compiled and loaded for one device, and one set of extents and strides.
pub struct Plan {
    pub device: fftsmith::Device,
    pub call: Addressed,
}

impl Object for Plan {
    const KIND: &'static str = "plan";
}

/// The addresses of a call of a graph, the inputs first.
pub fn addresses(
    graph: &fftsmith::Graph,
    inputs: &List<Source>,
    outputs: &List<Address>,
) -> Outcome<SmallVec<[usize; 6]>> {
    // SAFETY: the header gives the arrays these lengths.
    let (inputs, outputs) = unsafe {
        (
            inputs.get("inputs", graph.inputs().len())?,
            outputs.get("outputs", graph.outputs().len())?,
        )
    };
    Ok(inputs
        .iter()
        .map(|it| it.expose_provenance())
        .chain(outputs.iter().map(|it| it.expose_provenance()))
        .collect())
}

pub fn counts(graph: &fftsmith::Graph, inputs: &Out<c_int>, outputs: &Out<c_int>) -> Outcome {
    inputs.set("inputs", graph.inputs().len() as c_int)?;
    outputs.set("outputs", graph.outputs().len() as c_int)
}

/// Compiles and loads a graph. The layouts may be null if it has no named extents.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_create(
    device: Handle<Device>,
    graph: Handle<Graph>,
    layouts: Handle<Layouts>,
    plan: Out<Handle<Plan>>,
) -> Status {
    guard(|| {
        plan.create(|| {
            let (device, graph) = (device.get()?.opened(), graph.get()?);
            let given = layouts.optional()?.map_or_else(Given::default, |it| it.given());
            let plan = fftsmith::Plan::new(&device, &graph.inner)?;
            let layouts = given.layouts()?;
            let call = with_stack(|| Addressed::new(plan, &given.extents(), &layouts))?;
            Ok(Plan { device, call })
        })
    })
}

/// Gives the numbers of its inputs and of its outputs.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_counts(
    plan: Handle<Plan>,
    inputs: Out<c_int>,
    outputs: Out<c_int>,
) -> Status {
    guard(|| counts(plan.get()?.call.plan().graph(), &inputs, &outputs))
}

/// Gives the bytes of workspace that a call needs, which are often 0.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_workspace_size(plan: Handle<Plan>, size: Out<usize>) -> Status {
    guard(|| size.set("size", plan.get()?.call.workspace_bytes()))
}

/// Queues a call on a stream, on arrays that the device can reach. On the CPU it runs at once.
///
/// The workspace starts at a multiple of 16 bytes. If it is null, the plan allocates one at the
/// first call, and the calls that share it run one after the other. The first call with arrays that
/// do not start at multiples of 16 bytes compiles kernels for them. Otherwise a call never compiles,
/// allocates or waits, and it can be captured in a graph, which the plan must outlive.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_enqueue(
    plan: Handle<Plan>,
    inputs: List<Source>,
    outputs: List<Address>,
    stream: Address,
    workspace: Address,
    workspace_size: usize,
) -> Status {
    guard(|| {
        let plan = plan.get()?;
        let addresses = addresses(plan.call.plan().graph(), &inputs, &outputs)?;
        let workspace =
            (!workspace.is_null()).then(|| (workspace.expose_provenance(), workspace_size));
        // SAFETY: the caller vouches for the stream, the arrays and the workspace.
        Ok(unsafe {
            plan.call.enqueue(&plan.device.borrow_stream(stream)?, &addresses, workspace)
        }?)
    })
}

/// Makes a call after the work on the default stream, and waits for it. Each array may be the
/// device's or the host's, which is copied. An index that is out of range is an error.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_run(
    plan: Handle<Plan>,
    inputs: List<Source>,
    outputs: List<Address>,
) -> Status {
    guard(|| {
        let plan = plan.get()?;
        let addresses = addresses(plan.call.plan().graph(), &inputs, &outputs)?;
        plan.device.default_stream().synchronize()?;
        // SAFETY: the caller vouches for the arrays.
        Ok(unsafe { plan.call.run(&addresses) }?)
    })
}

/// Saves the plan's kernels as a pack, for fftsmith_device_add_pack. It gives the size, and unless
/// `pack` is null writes that many bytes, for which `capacity` must be enough.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_to_pack(
    plan: Handle<Plan>,
    pack: Address,
    capacity: usize,
    size: Out<usize>,
) -> Status {
    guard(|| {
        let saved = plan.get()?.call.plan().to_bytes()?;
        size.set("size", saved.len())?;
        if pack.is_null() {
            return Ok(());
        }
        if capacity < saved.len() {
            return Err(bad_input(format!(
                "the pack has {} bytes, and there is room for {capacity}",
                saved.len()
            )));
        }
        // SAFETY: the caller vouches for the capacity.
        unsafe { bytes_mut("pack", pack, saved.len()) }.map(|it| it.copy_from_slice(&saved))
    })
}

/// Frees a plan, once its queued work has ended.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_plan_destroy(plan: Handle<Plan>) -> Status {
    guard(|| plan.destroy())
}
