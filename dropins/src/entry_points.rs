//! The entry points that cuFFT and hipFFT have in common, under either's names.

use std::ffi::c_int;
use std::sync::Mutex;

use crate::arguments::{List, Out};
use crate::devices::Devices;
use crate::fault::{Cause, Fault, Outcome, require};
use crate::library::Pointer;
use crate::many::{Embedding, Kind, Many, Request};
use crate::registry::{Registry, lock};

/// Where the two libraries differ.
pub trait Dialect {
    type Handle: Copy + TryInto<usize> + TryFrom<usize>;

    fn plans() -> &'static Registry<Mutex<Many>>;
    fn devices() -> &'static Devices;

    /// The status for a failure in planning or setting.
    fn code(cause: Cause) -> c_int;
    /// The status for a failure in execution.
    fn execution_code(cause: Cause) -> c_int;

    /// Whether null may be destroyed, and a plan that is not made has a work area of no size.
    const IS_LENIENT: bool;
    /// Whether a real transform may name the real type for its arithmetic.
    const TAKES_REAL_ARITHMETIC: bool;

    /// Refuses what the original refuses, and drops what it ignores.
    fn check(request: &mut Request) -> Outcome;
    /// The same for a call of a plan of one kind, through the entry point of another or of any.
    fn check_call(
        planned: Kind,
        called: Option<Kind>,
        arrays: [Pointer; 2],
        direction: c_int,
    ) -> Outcome;
    /// The same for a plan that is to be made, and the place for the size of its work area.
    fn check_making(plan: &Many, size: &Out<usize>) -> Outcome;
    /// The same for a rank other than 1, 2 and 3.
    fn bad_rank(rank: c_int) -> Cause;
}

pub fn with_plan<D: Dialect, T>(
    handle: D::Handle,
    work: impl FnOnce(&mut Many) -> Outcome<T>,
) -> Outcome<T> {
    work(&mut lock(&*D::plans().get(handle.try_into().unwrap_or(0))?))
}

pub fn add<D: Dialect>(plan: Many, handle: &Out<D::Handle>) -> Outcome {
    handle.check()?;
    handle.set(D::plans().add(Mutex::new(plan)).try_into().ok().expect("handles fit in an int"))
}

pub fn destroy<D: Dialect>(handle: D::Handle) -> Outcome {
    match handle.try_into().unwrap_or(0) {
        0 if D::IS_LENIENT => Ok(()),
        handle => D::plans().remove(handle),
    }
}

pub fn work_size<D: Dialect>(handle: D::Handle) -> Outcome<usize> {
    with_plan::<D, _>(handle, |plan| {
        if D::IS_LENIENT && !plan.is_made() { Ok(0) } else { plan.workspace_size() }
    })
}

/// The arrays of the advanced data layout: each side's extents, stride and distance.
pub fn advanced<D: Dialect, T: Copy + Into<i64>>(
    kind: Outcome<Kind>,
    rank: c_int,
    lengths: &List<T>,
    sides: [(&List<T>, T, T); 2],
    batch: T,
) -> Outcome<Request> {
    require((1..=3).contains(&rank), D::bad_rank(rank), "the rank is not 1, 2 or 3")?;
    let read = |list: &List<T>| {
        // SAFETY: each array has an entry for each axis.
        unsafe { list.get(rank as usize) }.map(|it| Vec::from_iter(it.iter().map(|&it| it.into())))
    };
    let lengths = read(lengths).ok_or_else(|| Fault::new(Cause::Value, "the lengths are null"))?;
    let sides = sides.map(|(extents, stride, distance)| Embedding {
        extents: read(extents),
        stride: stride.into(),
        distance: distance.into(),
    });
    Ok(Request { kind: kind?, lengths, batch: batch.into(), sides, is_advanced: true })
}

pub fn dense(kind: c_int, lengths: &[c_int], batch: c_int) -> Outcome<Request> {
    Ok(Request::dense(Kind::of_type(kind)?, lengths, batch))
}

fn fill<D: Dialect>(plan: &mut Many, request: Outcome<Request>) -> Outcome<usize> {
    let mut request = request?;
    D::check(&mut request)?;
    plan.make(request.transform(D::devices(), plan.scale)?)
}

pub fn plan<D: Dialect>(handle: &Out<D::Handle>, request: Outcome<Request>) -> Outcome {
    let mut plan = Many::new();
    handle.check()?;
    fill::<D>(&mut plan, request)?;
    add::<D>(plan, handle)
}

pub fn make<D: Dialect>(
    handle: D::Handle,
    request: Outcome<Request>,
    size: &Out<usize>,
) -> Outcome {
    with_plan::<D, _>(handle, |plan| {
        D::check_making(plan, size)?;
        let bytes = fill::<D>(plan, request)?;
        if size.is_null() { Ok(()) } else { size.set(bytes) }
    })
}

/// The size of the work area that a plan would have, with the settings of a handle if there is one.
pub fn estimate<D: Dialect>(
    handle: Option<D::Handle>,
    request: Outcome<Request>,
    size: &Out<usize>,
) -> Outcome {
    let scale = handle.map_or(Ok(1.0), |it| with_plan::<D, _>(it, |plan| Ok(plan.scale)))?;
    let mut request = request?;
    size.check().and_then(|()| D::check(&mut request))?;
    size.set(request.transform(D::devices(), scale)?.plan()?.workspace_size)
}

/// Runs a plan through the entry point for a type, or for any.
///
/// # Safety
///
/// The arrays, the stream and the work area are as valid as the originals demand.
pub unsafe fn execute<D: Dialect>(
    handle: D::Handle,
    kind: Option<c_int>,
    arrays: [Pointer; 2],
    direction: c_int,
) -> Outcome {
    with_plan::<D, _>(handle, |plan| {
        D::check_call(plan.kind()?, kind.map(Kind::of_type).transpose()?, arrays, direction)?;
        // SAFETY: the caller vouches for the same.
        unsafe { plan.execute(arrays[0], arrays[1], direction) }
    })
}

/// Exports functions under a prefix. `code` gives the status for a failure of a body.
macro_rules! export {
    ($prefix:literal, $code:expr; $($name:ident($($parameter:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(export_name = concat!($prefix, stringify!($name)))]
        extern "C" fn $name($($parameter: $type),*) -> std::ffi::c_int {
            $crate::fault::guard(concat!($prefix, stringify!($name)), $code, || $body)
        }
    )*};
}
pub(crate) use export;

/// Exports the common entry points for the dialect `D` and the type `Handle` of the calling module.
macro_rules! common {
    ($prefix:literal) => {
        mod common {
            use std::ffi::c_int as int;

            use $crate::arguments::{List, Out};
            use $crate::entry_points::*;
            use $crate::fault::unsupported;
            use $crate::library::Pointer;
            use $crate::many::{Kind, Many};

            use super::{D, Handle};

            const CALLBACKS: &str = "callbacks";
            const SEVERAL: &str = "plans over several GPUs";

            export! { $prefix, D::code;
                Create(handle: Out<Handle>) { add::<D>(Many::new(), &handle) }
                Destroy(handle: Handle) { destroy::<D>(handle) }

                Plan1d(handle: Out<Handle>, x: int, kind: int, batch: int) {
                    plan::<D>(&handle, dense(kind, &[x], batch))
                }
                Plan2d(handle: Out<Handle>, x: int, y: int, kind: int) {
                    plan::<D>(&handle, dense(kind, &[x, y], 1))
                }
                Plan3d(handle: Out<Handle>, x: int, y: int, z: int, kind: int) {
                    plan::<D>(&handle, dense(kind, &[x, y, z], 1))
                }
                PlanMany(
                    handle: Out<Handle>, rank: int, n: List<int>,
                    inembed: List<int>, istride: int, idist: int,
                    onembed: List<int>, ostride: int, odist: int, kind: int, batch: int
                ) {
                    let sides = [(&inembed, istride, idist), (&onembed, ostride, odist)];
                    plan::<D>(&handle, advanced::<D, _>(Kind::of_type(kind), rank, &n, sides, batch))
                }

                MakePlan1d(handle: Handle, x: int, kind: int, batch: int, size: Out<usize>) {
                    make::<D>(handle, dense(kind, &[x], batch), &size)
                }
                MakePlan2d(handle: Handle, x: int, y: int, kind: int, size: Out<usize>) {
                    make::<D>(handle, dense(kind, &[x, y], 1), &size)
                }
                MakePlan3d(handle: Handle, x: int, y: int, z: int, kind: int, size: Out<usize>) {
                    make::<D>(handle, dense(kind, &[x, y, z], 1), &size)
                }

                Estimate1d(x: int, kind: int, batch: int, size: Out<usize>) {
                    estimate::<D>(None, dense(kind, &[x], batch), &size)
                }
                Estimate2d(x: int, y: int, kind: int, size: Out<usize>) {
                    estimate::<D>(None, dense(kind, &[x, y], 1), &size)
                }
                Estimate3d(x: int, y: int, z: int, kind: int, size: Out<usize>) {
                    estimate::<D>(None, dense(kind, &[x, y, z], 1), &size)
                }
                EstimateMany(
                    rank: int, n: List<int>, inembed: List<int>, istride: int, idist: int,
                    onembed: List<int>, ostride: int, odist: int, kind: int, batch: int,
                    size: Out<usize>
                ) {
                    let sides = [(&inembed, istride, idist), (&onembed, ostride, odist)];
                    let request = advanced::<D, _>(Kind::of_type(kind), rank, &n, sides, batch);
                    estimate::<D>(None, request, &size)
                }

                GetSize1d(handle: Handle, x: int, kind: int, batch: int, size: Out<usize>) {
                    sized(handle, dense(kind, &[x], batch), &size)
                }
                GetSize2d(handle: Handle, x: int, y: int, kind: int, size: Out<usize>) {
                    sized(handle, dense(kind, &[x, y], 1), &size)
                }
                GetSize3d(handle: Handle, x: int, y: int, z: int, kind: int, size: Out<usize>) {
                    sized(handle, dense(kind, &[x, y, z], 1), &size)
                }
                GetSize(handle: Handle, size: Out<usize>) {
                    size.set(work_size::<D>(handle)?)
                }

                // A plan allocates at its first call, and only if it has no work area by then.
                SetAutoAllocation(handle: Handle, _allocates: int) {
                    with_plan::<D, _>(handle, |_| Ok(()))
                }
                SetStream(handle: Handle, stream: Pointer) {
                    with_plan::<D, _>(handle, |plan| Ok(plan.stream = stream))
                }
                SetWorkArea(handle: Handle, area: Pointer) {
                    with_plan::<D, _>(handle, |plan| Ok(plan.set_workspace(area)))
                }

                XtSetCallback(_a: Handle, _b: Pointer, _c: int, _d: Pointer) { unsupported(CALLBACKS) }
                XtSetCallbackSharedSize(_a: Handle, _b: int, _c: usize) { unsupported(CALLBACKS) }
                XtClearCallback(handle: Handle, _kind: int) { with_plan::<D, _>(handle, |_| Ok(())) }
                XtSetGPUs(_a: Handle, _b: int, _c: Pointer) { unsupported(SEVERAL) }
                XtMalloc(_a: Handle, _b: Pointer, _c: int) { unsupported(SEVERAL) }
                XtMemcpy(_a: Handle, _b: Pointer, _c: Pointer, _d: int) { unsupported(SEVERAL) }
                XtFree(_a: Pointer) { unsupported(SEVERAL) }
                XtExecDescriptor(_a: Handle, _b: Pointer, _c: Pointer, _d: int) { unsupported(SEVERAL) }
                XtExecDescriptorC2C(_a: Handle, _b: Pointer, _c: Pointer, _d: int) { unsupported(SEVERAL) }
                XtExecDescriptorZ2Z(_a: Handle, _b: Pointer, _c: Pointer, _d: int) { unsupported(SEVERAL) }
                XtExecDescriptorR2C(_a: Handle, _b: Pointer, _c: Pointer) { unsupported(SEVERAL) }
                XtExecDescriptorC2R(_a: Handle, _b: Pointer, _c: Pointer) { unsupported(SEVERAL) }
                XtExecDescriptorD2Z(_a: Handle, _b: Pointer, _c: Pointer) { unsupported(SEVERAL) }
                XtExecDescriptorZ2D(_a: Handle, _b: Pointer, _c: Pointer) { unsupported(SEVERAL) }
            }

            $crate::entry_points::batched!($prefix, int, make::<D>, MakePlanMany);
            $crate::entry_points::batched!($prefix, i64, make::<D>, MakePlanMany64, XtMakePlanMany);
            $crate::entry_points::batched!($prefix, int, sized, GetSizeMany);
            $crate::entry_points::batched!($prefix, i64, sized, GetSizeMany64, XtGetSizeMany);

            export! { $prefix, D::execution_code;
                ExecC2C(handle: Handle, x: Pointer, y: Pointer, sign: int) { run(handle, Some(0x29), x, y, sign) }
                ExecR2C(handle: Handle, x: Pointer, y: Pointer) { run(handle, Some(0x2a), x, y, -1) }
                ExecC2R(handle: Handle, x: Pointer, y: Pointer) { run(handle, Some(0x2c), x, y, 1) }
                ExecZ2Z(handle: Handle, x: Pointer, y: Pointer, sign: int) { run(handle, Some(0x69), x, y, sign) }
                ExecD2Z(handle: Handle, x: Pointer, y: Pointer) { run(handle, Some(0x6a), x, y, -1) }
                ExecZ2D(handle: Handle, x: Pointer, y: Pointer) { run(handle, Some(0x6c), x, y, 1) }
                XtExec(handle: Handle, x: Pointer, y: Pointer, sign: int) { run(handle, None, x, y, sign) }
            }

            type Outcome<T = ()> = $crate::fault::Outcome<T>;

            fn sized(handle: Handle, request: Outcome<$crate::many::Request>, size: &Out<usize>) -> Outcome {
                estimate::<D>(Some(handle), request, size)
            }

            fn run(handle: Handle, kind: Option<int>, x: Pointer, y: Pointer, sign: int) -> Outcome {
                // SAFETY: only entry points call this, with what their callers vouch for.
                unsafe { execute::<D>(handle, kind, [x, y], sign) }
            }
        }
    };
}
pub(crate) use common;

/// Exports an entry point that takes a handle and an advanced data layout, and its form with data types.
macro_rules! batched {
    ($prefix:literal, $int:ty, $work:expr, $name:ident $(, $typed:ident)?) => {
        export! { $prefix, D::code;
            $name(
                handle: Handle, rank: int, n: List<$int>,
                inembed: List<$int>, istride: $int, idist: $int,
                onembed: List<$int>, ostride: $int, odist: $int,
                kind: int, batch: $int, size: Out<usize>
            ) {
                let sides = [(&inembed, istride, idist), (&onembed, ostride, odist)];
                $work(handle, advanced::<D, _>(Kind::of_type(kind), rank, &n, sides, batch), &size)
            }
            $($typed(
                handle: Handle, rank: int, n: List<i64>,
                inembed: List<i64>, istride: i64, idist: i64, input: int,
                onembed: List<i64>, ostride: i64, odist: i64, output: int,
                batch: i64, size: Out<usize>, arithmetic: int
            ) {
                let sides = [(&inembed, istride, idist), (&onembed, ostride, odist)];
                let kind = Kind::of_data([input, output, arithmetic], D::TAKES_REAL_ARITHMETIC);
                $work(handle, advanced::<D, _>(kind, rank, &n, sides, batch), &size)
            })?
        }
    };
}
pub(crate) use batched;
