//! cuFFT. Its status codes are those that version 12.0 was seen to return.

use std::ffi::c_int;
use std::sync::Mutex;

use crate::arguments::Out;
use crate::devices::{Devices, NVIDIA};
use crate::entry_points::{Dialect, common, export, with_plan};
use crate::fault::{Cause, Fault, Outcome, require, unsupported};
use crate::library::{Pointer, REAL_BACKWARD, REAL_FORWARD};
use crate::many::{Kind, Many, Request};
use crate::registry::Registry;

const INVALID_PLAN: c_int = 1;
const ALLOC_FAILED: c_int = 2;
const INVALID_TYPE: c_int = 3;
const INVALID_VALUE: c_int = 4;
const INTERNAL_ERROR: c_int = 5;
const EXEC_FAILED: c_int = 6;
const SETUP_FAILED: c_int = 7;
const INVALID_SIZE: c_int = 8;
const NOT_SUPPORTED: c_int = 16;

/// The versions that the two libraries give: the latest of each name whose entry points they have.
const VERSION_12: [c_int; 3] = [12, 1, 0];
const VERSION_11: [c_int; 3] = [11, 4, 1];

type Handle = c_int;

pub struct D;

impl Dialect for D {
    type Handle = Handle;
    const IS_LENIENT: bool = false;
    const TAKES_REAL_ARITHMETIC: bool = true;

    fn plans() -> &'static Registry<Mutex<Many>> {
        static PLANS: Registry<Mutex<Many>> = Registry::new();
        &PLANS
    }

    fn devices() -> &'static Devices {
        &NVIDIA
    }

    fn code(cause: Cause) -> c_int {
        match cause {
            Cause::Code(code) => code,
            Cause::Plan => INVALID_PLAN,
            Cause::Value | Cause::Misaligned => INVALID_VALUE,
            Cause::Type => INVALID_TYPE,
            Cause::Refused => INVALID_SIZE,
            Cause::Memory => ALLOC_FAILED,
            Cause::NoDevice => SETUP_FAILED,
            Cause::Unsupported => NOT_SUPPORTED,
            Cause::Failed => INTERNAL_ERROR,
        }
    }

    fn execution_code(cause: Cause) -> c_int {
        match cause {
            Cause::Refused | Cause::NoDevice | Cause::Failed => EXEC_FAILED,
            cause => Self::code(cause),
        }
    }

    fn check(Request { lengths, batch, sides, .. }: &mut Request) -> Outcome {
        let are_positive = lengths.iter().chain([&*batch]).all(|&it| it > 0);
        require(are_positive, Cause::Code(INVALID_SIZE), "a length or the batch is not positive")?;
        let given = sides.iter().filter_map(|side| Some((side, side.extents.as_ref()?)));
        require(given.clone().count() != 1, Cause::Value, "only one embedding is null")?;
        let are_positive = given.clone().all(|(side, _)| side.stride > 0 && side.distance > 0);
        require(are_positive, Cause::Value, "a stride or a distance is not positive")?;
        let is_negative = given.flat_map(|it| &it.1[1..]).any(|&it| it < 0);
        require(!is_negative, Cause::Code(INVALID_SIZE), "an extent is negative")
    }

    /// Every entry point runs the transform that was planned, if the direction suits that.
    fn check_call(
        planned: Kind,
        _: Option<Kind>,
        arrays: [Pointer; 2],
        direction: c_int,
    ) -> Outcome {
        let is_wrong = planned.0 == REAL_FORWARD && direction != -1
            || planned.0 == REAL_BACKWARD && direction != 1;
        require(!is_wrong, Cause::Value, "the direction does not suit the plan")?;
        require(!arrays.contains(&0), Cause::Code(EXEC_FAILED), "an array is null")
    }

    fn check_making(plan: &Many, size: &Out<usize>) -> Outcome {
        require(!plan.is_made(), Cause::Plan, "the plan has been made already").and(size.check())
    }

    fn bad_rank(_: c_int) -> Cause {
        Cause::Value
    }
}

common!("cufft");

fn property(plan: &mut Many, key: c_int) -> Outcome<&mut i64> {
    let known = plan.properties.get_mut((key as usize).wrapping_sub(1));
    known.ok_or_else(|| Fault::new(Cause::Code(NOT_SUPPORTED), "there is no such property"))
}

fn give(place: &Out<c_int>, [major, minor, patch]: [c_int; 3]) -> Outcome {
    if place.is_null() { Ok(()) } else { place.set(1000 * major + 100 * minor + patch) }
}

fn part(version: [c_int; 3], which: c_int) -> Outcome<c_int> {
    version
        .get(which as usize)
        .copied()
        .ok_or_else(|| Fault::new(Cause::Type, "there is no such property"))
}

export! { "cufft", D::code;
    GetVersion(version: Out<c_int>) { give(&version, VERSION_12) }
    GetProperty(which: c_int, value: Out<c_int>) { value.set(part(VERSION_12, which)?) }

    SetPlanPropertyInt64(handle: Handle, key: c_int, value: i64) {
        with_plan::<D, _>(handle, |plan| property(plan, key).map(|it| *it = value))
    }
    GetPlanPropertyInt64(handle: Handle, key: c_int, value: Out<i64>) {
        with_plan::<D, _>(handle, |plan| value.set(*property(plan, key)?))
    }
    ResetPlanProperty(handle: Handle, key: c_int) {
        with_plan::<D, _>(handle, |plan| property(plan, key).map(|it| *it = 0))
    }

    XtSetWorkAreaPolicy(handle: Handle, policy: c_int, size: Out<usize>) {
        let bytes = with_plan::<D, _>(handle, Many::workspace_size)?;
        // Only the minimal policy is implemented, and it promises a size of 0.
        if policy == 0 && bytes == 0 { size.set(0) } else { unsupported("other work areas") }
    }
    XtSetJITCallback(_a: Handle, _b: Pointer, _c: Pointer, _d: usize, _e: c_int, _f: Pointer) {
        unsupported("callbacks")
    }
    XtSetWorkArea(_a: Handle, _b: Pointer) { unsupported("plans over several GPUs") }
    XtQueryPlan(_a: Handle, _b: Pointer, _c: c_int) { unsupported("plans over several GPUs") }
}

/// `scripts/stage.sh` puts these in the place of the two above, for `libcufft.so.11`.
mod eleven {
    use super::*;

    export! { "eleven", D::code;
        GetVersion(version: Out<c_int>) { give(&version, VERSION_11) }
        GetProperty(which: c_int, value: Out<c_int>) { value.set(part(VERSION_11, which)?) }
    }
}
