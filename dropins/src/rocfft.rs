//! rocFFT, as version 1.0.32 behaves.

mod cache;
mod description;

use std::ffi::c_int;
use std::io::{self, Write};
use std::sync::Mutex;

use self::description::{Description, Side};
use crate::arguments::{List, Out};
use crate::entry_points::export;
use crate::fault::{Cause, Outcome, require, unsupported};
use crate::library::{IN_PLACE, PLANAR_INPUT, PLANAR_OUTPUT, Pointer};
use crate::registry::{Registry, lock};
use crate::tally;
use crate::transform::{Plan, Transform, Workspace};

pub const VERSION: [c_int; 3] = [1, 0, 32];

const FAILURE: c_int = 1;
const INVALID_ARG_VALUE: c_int = 2;
const INVALID_DIMENSIONS: c_int = 3;
const INVALID_ARRAY_TYPE: c_int = 4;
const INVALID_WORK_BUFFER: c_int = 8;

/// rocFFT has no status for what it does not support.
fn code(cause: Cause) -> c_int {
    match cause {
        Cause::Code(code) => code,
        Cause::Value | Cause::Type => INVALID_ARG_VALUE,
        _ => FAILURE,
    }
}

struct Planned {
    transform: Transform,
    plan: Plan,
    /// In bytes, for each array of the input and of the output.
    offsets: [[usize; 2]; 2],
}

#[derive(Clone, Copy, Default)]
struct Execution {
    stream: Pointer,
    workspace: Workspace,
    /// Whether a callback for loads, and one for stores, has been refused. A caller that ignores
    /// the refusal must not get a result without it.
    callbacks: [bool; 2],
}

static PLANS: Registry<Planned> = Registry::new();
static DESCRIPTIONS: Registry<Mutex<Description>> = Registry::new();
static EXECUTIONS: Registry<Mutex<Execution>> = Registry::new();

fn change<T>(
    registry: &Registry<Mutex<T>>,
    handle: Pointer,
    change: impl FnOnce(&mut T),
) -> Outcome {
    registry.get(handle).map(|it| change(&mut lock(&it)))
}

/// A copy of an object, or for null the default.
fn copy<T: Clone + Default>(registry: &Registry<Mutex<T>>, handle: Pointer) -> Outcome<T> {
    if handle == 0 { Ok(T::default()) } else { registry.get(handle).map(|it| lock(&it).clone()) }
}

fn create<T: Default>(registry: &Registry<T>, handle: &Out<Pointer>) -> Outcome {
    handle.check().and_then(|()| handle.set(registry.add(T::default())))
}

fn destroy<T>(registry: &Registry<T>, handle: Pointer) -> Outcome {
    if handle == 0 { Ok(()) } else { registry.remove(handle) }
}

fn set_callback(info: Pointer, which: usize, functions: &List<Pointer>) -> Outcome {
    // SAFETY: there is one function for each device.
    let is_set = unsafe { functions.get(1) }.is_some_and(|it| it[0] != 0);
    change(&EXECUTIONS, info, |it| it.callbacks[which] = is_set)?;
    if is_set { unsupported("callbacks") } else { Ok(()) }
}

fn run(plan: Pointer, buffers: [&List<Pointer>; 2], info: Pointer) -> Outcome {
    let (planned, info) = (PLANS.get(plan)?, copy(&EXECUTIONS, info)?);
    if info.callbacks.contains(&true) {
        return unsupported("callbacks");
    }
    let is_enough =
        info.workspace.address == 0 || info.workspace.size >= planned.plan.workspace_size;
    require(is_enough, Cause::Code(INVALID_WORK_BUFFER), "the work buffer is too small")?;
    let (flags, mut arrays) = (planned.transform.flags, [[0; 2]; 2]);
    for (side, planar) in [PLANAR_INPUT, PLANAR_OUTPUT].into_iter().enumerate() {
        let buffers = buffers[if flags & IN_PLACE == 0 { side } else { 0 }];
        // SAFETY: a planar side has two buffers, and any other has one.
        let buffers =
            unsafe { buffers.get(if flags & planar == 0 { 1 } else { 2 }) }.unwrap_or(&[]);
        for (part, &buffer) in buffers.iter().enumerate().filter(|it| *it.1 != 0) {
            arrays[side][part] = buffer.wrapping_add(planned.offsets[side][part]);
        }
    }
    // SAFETY: the caller of the entry point vouches for the arrays, the stream and the work buffer.
    unsafe { planned.plan.enqueue(arrays, info.stream, info.workspace) }
}

const SEVERAL: &str = "plans over several GPUs or ranks";

export! { "rocfft_", code;
    setup() { Ok(()) }
    cleanup() { Ok(()) }
    get_version_string(text: Out<[u8; 16]>, length: usize) {
        require(!text.is_null(), Cause::Code(FAILURE), "the buffer is null")?;
        require(length >= 16, Cause::Value, "the buffer is too short")?;
        let (version, mut bytes) = (VERSION.map(|it| it.to_string()).join(".") + ".fftsmith", [0; 16]);
        bytes[..version.len()].copy_from_slice(version.as_bytes());
        text.set(bytes)
    }

    plan_description_create(description: Out<Pointer>) { create(&DESCRIPTIONS, &description) }
    plan_description_destroy(description: Pointer) { destroy(&DESCRIPTIONS, description) }
    plan_description_set_scale_factor(description: Pointer, scale: f64) {
        require(scale.is_finite(), Cause::Value, "the factor is not finite")?;
        change(&DESCRIPTIONS, description, |it| it.scale = Some(scale))
    }
    plan_description_set_data_layout(
        description: Pointer, in_type: c_int, out_type: c_int,
        in_offsets: List<usize>, out_offsets: List<usize>,
        in_count: usize, in_strides: List<usize>, in_distance: usize,
        out_count: usize, out_strides: List<usize>, out_distance: usize
    ) {
        // SAFETY: the caller gives each side's offsets for its type, and as many strides as it says.
        let sides = unsafe {
            [
                Side::read(in_type, &in_offsets, in_strides.get(in_count.min(3)), in_distance),
                Side::read(out_type, &out_offsets, out_strides.get(out_count.min(3)), out_distance),
            ]
        };
        change(&DESCRIPTIONS, description, |it| it.sides = sides)
    }

    plan_create(
        plan: Out<Pointer>, placement: c_int, kind: c_int, precision: c_int,
        rank: usize, lengths: List<usize>, batch: usize, description: Pointer
    ) {
        plan.set(0)?;
        require((1..=3).contains(&rank), Cause::Code(INVALID_DIMENSIONS), "the rank is not 1, 2 or 3")?;
        // SAFETY: there is a length for each axis.
        let lengths = unsafe { lengths.get(rank) }.unwrap_or(&[]);
        let is_known = (0..2).contains(&placement) && (0..4).contains(&kind) && (0..3).contains(&precision);
        require(is_known && !lengths.is_empty(), Cause::Value, "an argument is null or out of range")?;
        let description = copy(&DESCRIPTIONS, description)?;
        let (transform, offsets) = description.resolve(placement == 0, kind, precision, lengths, batch)?;
        let planned = Planned { plan: transform.plan()?, transform, offsets };
        cache::note(&planned.transform);
        tally::add(tally::PLANS);
        plan.set(PLANS.add(planned))
    }
    plan_destroy(plan: Pointer) { destroy(&PLANS, plan) }
    plan_get_work_buffer_size(plan: Pointer, size: Out<usize>) { size.set(PLANS.get(plan)?.plan.workspace_size) }
    plan_get_print(plan: Pointer) {
        let Transform { kind, precision, lengths, batch, strides, flags, .. } = PLANS.get(plan)?.transform.clone();
        let kind = ["complex forward", "complex inverse", "real forward", "real inverse"][kind as usize];
        let precision = ["single", "double", "half"][precision as usize];
        let place = if flags & IN_PLACE == 0 { "not in place" } else { "in place" };
        let [input, output] = strides.map(Option::unwrap_or_default);
        let printed = writeln!(
            io::stdout(),
            "fftsmith: {batch} {kind} transforms in {precision} precision, {place}\n\
             slowest first: lengths {lengths:?}, input strides {input:?}, output strides {output:?}"
        );
        require(printed.is_ok(), Cause::Failed, "cannot print")
    }

    execution_info_create(info: Out<Pointer>) { create(&EXECUTIONS, &info) }
    execution_info_destroy(info: Pointer) { destroy(&EXECUTIONS, info) }
    execution_info_set_stream(info: Pointer, stream: Pointer) { change(&EXECUTIONS, info, |it| it.stream = stream) }
    execution_info_set_work_buffer(info: Pointer, address: Pointer, size: usize) {
        require(address != 0, Cause::Code(INVALID_WORK_BUFFER), "the work buffer is null")?;
        change(&EXECUTIONS, info, |it| it.workspace = Workspace { address, size })
    }
    execution_info_set_load_callback(info: Pointer, functions: List<Pointer>, _data: Pointer, _shared: usize) {
        set_callback(info, 0, &functions)
    }
    execution_info_set_store_callback(info: Pointer, functions: List<Pointer>, _data: Pointer, _shared: usize) {
        set_callback(info, 1, &functions)
    }
    execute(plan: Pointer, inputs: List<Pointer>, outputs: List<Pointer>, info: Pointer) {
        run(plan, [&inputs, &outputs], info)
    }

    cache_serialize(buffer: Out<Pointer>, size: Out<usize>) { cache::serialize(&buffer, &size) }
    cache_deserialize(buffer: List<u8>, size: usize) {
        // SAFETY: the caller gives the size.
        cache::deserialize(unsafe { buffer.get(size) }.unwrap_or(&[]))
    }
    cache_buffer_free(buffer: *mut libc::c_void) {
        // SAFETY: the buffer is null, or came from `malloc` in `serialize`.
        unsafe { libc::free(buffer) };
        Ok(())
    }

    plan_description_set_comm(description: Pointer, kind: c_int, _handle: Pointer) {
        change(&DESCRIPTIONS, description, |it| it.is_distributed = kind != 0)?;
        if kind == 0 { Ok(()) } else { unsupported(SEVERAL) }
    }
    plan_description_add_infield(description: Pointer, _field: Pointer) {
        change(&DESCRIPTIONS, description, |it| it.is_distributed = true).and(unsupported(SEVERAL))
    }
    plan_description_add_outfield(description: Pointer, _field: Pointer) {
        change(&DESCRIPTIONS, description, |it| it.is_distributed = true).and(unsupported(SEVERAL))
    }
    field_create(_field: Pointer) { unsupported(SEVERAL) }
    field_add_brick(_field: Pointer, _brick: Pointer) { unsupported(SEVERAL) }
    field_destroy(_field: Pointer) { Ok(()) }
    brick_create(_a: Pointer, _b: Pointer, _c: Pointer, _d: Pointer, _e: usize, _f: c_int) { unsupported(SEVERAL) }
    brick_destroy(_brick: Pointer) { Ok(()) }
}
