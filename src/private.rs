//! What `fft_kernel!`, the command, the Python package and the tests need beyond the API.
//!
//! They are released together with this crate. Anything here may change or go in any release.

use std::sync::Arc;

pub use fftsmith_cache::WeakMap;
pub use fftsmith_dsl::macro_support::*;
pub use fftsmith_dsl::model::with_updates;
pub use fftsmith_macros::kernels;
use fftsmith_optimizer::Aliasing;
pub use fftsmith_runtime::interrupt::watch;
pub use fftsmith_runtime::{Pinned, Route};

use crate::arrays::overlap::{Placed, aliasing};
pub use crate::arrays::untracked::Untracked;
pub use crate::calls::addressed::Addressed;
pub use crate::calls::callee::graph_of;
use crate::calls::class::{Addresses, Arrays};
use crate::compiler::{Family, Sources, Tuning};
pub use crate::compiler::{
    cache_on_disk_by_default, kernels_compiled, parsed_variable, planned_target,
};
use crate::devices::context::Context;
use crate::retained::spares::Spare;
pub use crate::retained::{Mark, Retained, Weight, keep, release};
pub use crate::threads::slow::{interruptible, with_stack};
use crate::{
    Buffer, Compilation, CompileError, Compiler, DType, Device, Element, Error, Graph, Layout,
    Layouts, Pack, PackBuilder, Plan, Prepared, Queue, Stream, retained,
};

/// The bytes of a program's tables and workspace, if every extent was given a value.
pub fn memory_bytes(compilation: &Compilation) -> Option<usize> {
    compilation.memory_bytes
}

/// [`Buffer::borrow`] without its check, for arrays that state their device.
///
/// # Safety
///
/// As for that, and the device can reach the memory.
pub unsafe fn borrow_unchecked<T: Element>(
    device: &Device,
    start: *mut T,
    len: usize,
) -> Buffer<T> {
    // SAFETY: the caller vouches for the same.
    unsafe { Buffer::borrow_unchecked(device, start, len) }
}

/// A plan for a cache. It keeps no program alive, except for ever one that a graph has captured.
/// If `is_plain`, it stands behind a function like [`Device::fft`], and shares kernels as those do.
pub fn cached_plan(device: &Device, graph: &Graph, is_plain: bool) -> Plan {
    Plan::cached(device, graph, is_plain)
}

/// A plan whose small calls may run on kernels that many lengths share.
pub fn sharing_plan(device: &Device, graph: &Graph) -> Plan {
    Plan::sharing(device, graph)
}

/// Whether the application's own work on this thread would go to the device.
pub fn is_current(device: &Device) -> Result<bool, Error> {
    device.context.device.is_current().map_err(Error::device)
}

/// Whether some bytes are the device's, rather than the host's. Another GPU's are an error.
pub fn is_on(device: &Device, address: usize, bytes: usize) -> Result<bool, Error> {
    let device = device.context.device;
    let check = |is_known| {
        // SAFETY: the memory is not used.
        if is_known { unsafe { device.borrow(address, bytes) }.map(|_| true) } else { Ok(false) }
    };
    device.has_memory(address).and_then(check).map_err(Error::device)
}

/// Page-locked memory of the host, for copies to a GPU and from it.
pub fn pin(device: &Device, bytes: usize) -> Result<Pinned, Error> {
    device.context.device.pin(bytes).map_err(Error::device)
}

/// Queues a copy between addresses.
///
/// # Safety
///
/// The ranges lie where the route says, do not overlap, and are valid until the copy has ended.
pub unsafe fn queue_copy(
    stream: &Stream,
    route: Route,
    to: usize,
    from: usize,
    bytes: usize,
) -> Result<(), Error> {
    // SAFETY: the caller vouches for the same.
    unsafe { stream.inner.queue_copy(route, to, from, bytes) }.map_err(Error::device)
}

/// Bytes that hold anything, and their address.
pub fn allocate(device: &Device, bytes: usize) -> Result<(Buffer<u8>, usize), Error> {
    let memory = device.context.allocate(|it| it.allocate(bytes))?;
    let address = memory.address();
    Ok((Buffer::of(memory), address))
}

/// The same options for a stage of a plan over ranks. Gaps in its temporaries could take a further share
/// of the array on every rank, to speed up kernels that are short beside the exchanges.
pub fn for_ranks(options: crate::Options) -> crate::Options {
    crate::Options { gaps: false, ..options }
}

/// A plan that is compiled with these words of tuning, whatever has been remembered.
pub fn plan_with_choices(
    device: &Device,
    graph: &Graph,
    words: Vec<String>,
) -> Result<Plan, Error> {
    let (mut device, own) = (device.clone(), &device.context);
    device.context =
        Arc::new(Context::new(own.device, Sources::trying(&Tuning(words)), own.threads));
    Plan::new(&device, graph)
}

/// Keeps something as the latest call on a device.
#[inline]
pub fn keep_call(device: &Device, call: &Arc<impl Retained>) {
    retained::keep_call::<Spare>(device.context.device, call, std::iter::empty());
}

/// Queues a prepared call by `enqueue`, waits, and reports an index that was out of range.
pub fn run_prepared(
    prepared: &Prepared,
    stream: &Stream,
    workspace: Option<&mut Buffer<u8>>,
    enqueue: impl FnOnce(Queue<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    prepared.job.checking_indices(workspace.map(|it| &mut it.memory), |workspace| {
        enqueue(Queue { stream, workspace }).and(stream.synchronize())
    })
}

/// Queues a call that was prepared without a workspace, on arrays that the caller has checked.
///
/// # Safety
///
/// There is an address for each input and output: that of the element whose indices are all 0. None
/// is a scalar or empty, each is aligned as prepared, and each is the device's for the work. Outputs
/// overlap nothing, but for a call in place. The stream is the device's.
#[inline]
pub unsafe fn enqueue_at(
    prepared: &Prepared,
    queue: Queue<'_>,
    addresses: &[usize],
) -> Result<(), Error> {
    // SAFETY: the caller vouches for the same.
    unsafe { prepared.submit_at(queue, addresses) }
}

/// Adds a buffer.
pub fn weigh_buffer(buffer: &Buffer<u8>, weight: &mut Weight) {
    weight.add_on(buffer.memory.device(), buffer.memory.address(), buffer.len());
}

/// Adds all that a call which was prepared without a workspace keeps alive, but for its graph.
pub fn weigh_prepared(prepared: &Prepared, weight: &mut Weight) {
    prepared.job.weigh(weight);
}

/// Whether a call may end in [`Error::Index`].
pub fn is_indexed_by_data(graph: &Graph) -> bool {
    let dag = fftsmith_dsl::model::dag(graph);
    !fftsmith_dsl::model::indexed_by_data(dag).is_empty()
}

/// A pack of only those universal kernels that one graph needs.
pub fn universal_pack_for(compiler: &Compiler, graph: &Graph) -> Result<Pack, CompileError> {
    let entries = fftsmith_universal::kernels_for(&compiler.request(graph)?.graph);
    PackBuilder::new().add_entries(&entries, compiler)?.build()
}

/// The same layouts, for a caller whose arrays will always be aligned as their offsets say.
pub fn with_fixed_alignment(mut layouts: Layouts) -> Layouts {
    layouts.addresses = Addresses::Alike;
    layouts
}

/// A compiler for the very class of these layouts, which are those of all inputs and outputs.
pub fn compiler_for(target: &str, graph: &Graph, layouts: &[Layout], in_place: bool) -> Compiler {
    let addresses = if Family::of(target) == Some(Family::Cpu) {
        Addresses::Irrelevant
    } else {
        Addresses::Alike
    };
    let arrays = Arrays { graph, layouts, starts: &vec![0; layouts.len()], in_place };
    let mut compiler = Compiler::new(target);
    compiler.class = Some(arrays.class(addresses));
    compiler
}

/// Whether an input and an output that count from one address can be computed in place, row by row.
pub fn share_their_rows(arrays: [(&Layout, DType); 2]) -> bool {
    let [input, output] = arrays.map(|(layout, dtype)| Placed {
        layout,
        size: dtype.size(),
        address: layout.offset() * dtype.size(),
    });
    aliasing(input, output) == Aliasing::InPlace
}
