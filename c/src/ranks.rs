//! Plans over the ranks of an MPI program. All ranks make, run and destroy them in the same order.
//! If planning fails on one, it fails on all. Each array is this rank's box, row-major and dense.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::Mutex;

use fftsmith_mpi::{Error, Mpi, Transfer};
use fftsmith_runtime::fork::lock;

use crate::arguments::{Address, List, Out, Room, Source, count};
use crate::devices::Device;
use crate::graphs::Graph;
use crate::handles::{Handle, Object};
use crate::layouts::Layouts;
use crate::plans::{addresses, counts};
use crate::status::{
    FFTSMITH_BAD_INPUT, FFTSMITH_FAILED, Failure, Outcome, Status, bad_input, guard,
};

/// One rank's part of a graph that all ranks compute together.
pub struct MpiPlan(Mutex<fftsmith_mpi::Plan>);

impl Object for MpiPlan {
    const KIND: &'static str = "plan over ranks";
}

type Function = unsafe extern "C" fn(
    *mut c_void,
    c_int,
    *const c_int,
    *const c_int,
    *const Address,
    *const usize,
) -> c_int;
type Exchange = Option<Function>;

/// The application's exchange.
struct Callback {
    function: Function,
    context: usize,
    rank: usize,
    ranks: usize,
}

impl fftsmith_mpi::Exchange for Callback {
    fn rank(&self) -> usize {
        self.rank
    }

    fn ranks(&self) -> usize {
        self.ranks
    }

    unsafe fn start(&mut self, batch: &[Transfer]) -> Result<(), String> {
        let (peers, sends): (Vec<_>, Vec<_>) =
            batch.iter().map(|it| (it.peer as c_int, c_int::from(it.is_send))).unzip();
        let (addresses, sizes): (Vec<Address>, Vec<_>) =
            batch.iter().map(|it| (it.address.cast(), it.bytes)).unzip();
        let (context, count) =
            (std::ptr::with_exposed_provenance_mut(self.context), batch.len() as c_int);
        // SAFETY: each array has `count` entries, and the caller vouches for the memory.
        let code = unsafe {
            (self.function)(
                context,
                count,
                peers.as_ptr(),
                sends.as_ptr(),
                addresses.as_ptr(),
                sizes.as_ptr(),
            )
        };
        if code == 0 { Ok(()) } else { Err(format!("the application's exchange returned {code}")) }
    }

    fn wait(&mut self) -> Result<(), String> {
        Ok(())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = if error.is_bad_input() { FFTSMITH_BAD_INPUT } else { FFTSMITH_FAILED };
        if let Error::Local(error) = error {
            error.into()
        } else {
            Self { status, message: error.to_string() }
        }
    }
}

/// What the other ranks are told of a failure.
fn passed_on(failure: &Failure) -> Error {
    Error::Argument(failure.message.clone())
}

fn create(
    device: &Handle<Device>,
    graph: &Handle<Graph>,
    layouts: &Handle<Layouts>,
    exchange: Box<dyn fftsmith_mpi::Exchange>,
    plan: &Out<Handle<MpiPlan>>,
) -> Outcome {
    let request = plan.clear().and_then(|()| {
        let boxes = layouts.optional()?.map(|it| it.given()).unwrap_or_default().boxes()?;
        Ok((device.get()?.opened(), graph.get()?, boxes))
    });
    let split = fftsmith_mpi::Plan::split(
        request.as_ref().map(|it| (&it.1.inner, &it.2)).map_err(passed_on),
        exchange,
    );
    let (device, mut made) = (request?.0, split?);
    made.load(Ok(device))?;
    plan.create(|| Ok(MpiPlan(Mutex::new(made))))
}

/// Splits a graph over a communicator, and compiles and allocates this rank's part. The communicator
/// is the result of MPI_Comm_c2f, or Fortran's own integer. The layouts may be null, or give extents
/// of the whole arrays and this rank's boxes.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_create(
    device: Handle<Device>,
    graph: Handle<Graph>,
    layouts: Handle<Layouts>,
    communicator: c_int,
    plan: Out<Handle<MpiPlan>>,
) -> Status {
    guard(|| {
        // SAFETY: the caller vouches for the communicator.
        let exchange = unsafe { Mpi::from_fortran(communicator) }?;
        create(&device, &graph, &layouts, Box::new(exchange), &plan)
    })
}

/// The same over the application's own exchange, which is called with `context`.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_create_with(
    device: Handle<Device>,
    graph: Handle<Graph>,
    layouts: Handle<Layouts>,
    rank: c_int,
    ranks: c_int,
    exchange: Exchange,
    context: Address,
    plan: Out<Handle<MpiPlan>>,
) -> Status {
    guard(|| {
        let function = exchange.ok_or_else(|| bad_input("the argument `exchange` is null"))?;
        let (rank, ranks) = (count("rank", rank, 1 << 24)?, count("ranks", ranks, 1 << 24)?);
        let callback = Callback { function, context: context.expose_provenance(), rank, ranks };
        create(&device, &graph, &layouts, Box::new(callback), &plan)
    })
}

fn give(boxes: &[Vec<Range<usize>>], index: c_int, start: &Room<i64>, stop: &Room<i64>) -> Outcome {
    let ranges = boxes
        .get(index as usize)
        .ok_or_else(|| bad_input(format!("there is no array {index} among {}", boxes.len())))?;
    // SAFETY: the header gives both arrays an entry for each axis.
    unsafe {
        start
            .fill("start", ranges.iter().map(|it| it.start as i64))
            .and(stop.fill("stop", ranges.iter().map(|it| it.end as i64)))
    }
}

/// Gives this rank's box of the input at an index, from 0: for each axis its first position, and the
/// one after its last.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_input_box(
    plan: Handle<MpiPlan>,
    index: c_int,
    start: Room<i64>,
    stop: Room<i64>,
) -> Status {
    guard(|| give(lock(&plan.get()?.0).input_boxes(), index, &start, &stop))
}

/// The same for an output.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_output_box(
    plan: Handle<MpiPlan>,
    index: c_int,
    start: Room<i64>,
    stop: Room<i64>,
) -> Status {
    guard(|| give(lock(&plan.get()?.0).output_boxes(), index, &start, &stop))
}

/// Gives the numbers of its inputs and of its outputs.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_counts(
    plan: Handle<MpiPlan>,
    inputs: Out<c_int>,
    outputs: Out<c_int>,
) -> Status {
    guard(|| counts(lock(&plan.get()?.0).graph(), &inputs, &outputs))
}

/// Gives the rounds of communication in a call.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_exchanges(plan: Handle<MpiPlan>, count: Out<c_int>) -> Status {
    guard(|| count.set("count", lock(&plan.get()?.0).exchanges() as c_int))
}

/// Gives the bytes that this rank sends in a call.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_bytes_sent(plan: Handle<MpiPlan>, size: Out<usize>) -> Status {
    guard(|| size.set("size", lock(&plan.get()?.0).bytes_sent()))
}

/// Makes a call after the work on the default stream, and waits for it. Each array may be the
/// device's or the host's. An input that an output overlaps is copied first.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_run(
    plan: Handle<MpiPlan>,
    inputs: List<Source>,
    outputs: List<Address>,
) -> Status {
    guard(|| {
        let plan = plan.get()?;
        let plan = &mut *lock(&plan.0);
        let arrays = addresses(plan.graph(), &inputs, &outputs).map_err(|it| passed_on(&it));
        let idle = plan
            .device()
            .map_or(Ok(()), |it| it.default_stream().synchronize())
            .map_err(Error::from);
        // SAFETY: the plan is loaded, and the caller vouches for the arrays.
        Ok(unsafe { plan.run_at(idle.and(arrays).map(|it| it.to_vec())) }?)
    })
}

/// Frees a plan, before MPI_Finalize or after it.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_mpi_plan_destroy(plan: Handle<MpiPlan>) -> Status {
    guard(|| plan.destroy())
}
