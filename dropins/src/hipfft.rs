//! hipFFT, as version 1.0.18 behaves on rocFFT.

use std::ffi::c_int;
use std::sync::Mutex;

use crate::arguments::Out;
use crate::devices::{AMD, Devices};
use crate::entry_points::{Dialect, common, export, with_plan};
use crate::fault::{Cause, Fault, Outcome, require};
use crate::library::{FORWARD, Pointer};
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
const UNALIGNED_DATA: c_int = 9;
const PARSE_ERROR: c_int = 12;
const NOT_SUPPORTED: c_int = 16;

/// hipFFT gives the version of rocFFT.
use crate::rocfft::VERSION;

type Handle = Pointer;

pub struct D;

impl Dialect for D {
    type Handle = Handle;
    const IS_LENIENT: bool = true;
    const TAKES_REAL_ARITHMETIC: bool = false;

    fn plans() -> &'static Registry<Mutex<Many>> {
        static PLANS: Registry<Mutex<Many>> = Registry::new();
        &PLANS
    }

    fn devices() -> &'static Devices {
        &AMD
    }

    fn code(cause: Cause) -> c_int {
        match cause {
            Cause::Code(code) => code,
            Cause::Plan => INVALID_PLAN,
            Cause::Value | Cause::Type => INVALID_VALUE,
            Cause::Refused => PARSE_ERROR,
            Cause::Misaligned => UNALIGNED_DATA,
            Cause::Memory => ALLOC_FAILED,
            Cause::NoDevice => SETUP_FAILED,
            Cause::Unsupported => NOT_SUPPORTED,
            Cause::Failed => INTERNAL_ERROR,
        }
    }

    fn execution_code(cause: Cause) -> c_int {
        match cause {
            Cause::Plan | Cause::Value | Cause::Refused | Cause::NoDevice | Cause::Failed => {
                EXEC_FAILED
            }
            cause => Self::code(cause),
        }
    }

    fn check(Request { lengths, batch, sides, is_advanced, .. }: &mut Request) -> Outcome {
        let are_sizes = *is_advanced || lengths.iter().all(|&it| it >= 0);
        require(are_sizes, Cause::Code(INVALID_SIZE), "a length is negative")?;
        let steps = sides.iter().flat_map(|it| [&it.stride, &it.distance]);
        require(
            sides[0].extents.is_some() == sides[1].extents.is_some(),
            Cause::Value,
            "only one embedding is null",
        )?;
        require(
            steps.chain(&*lengths).all(|&it| it >= 0),
            Cause::Value,
            "a length or a stride is negative",
        )?;
        let extents = sides.iter().flat_map(|it| it.extents.iter().flatten());
        require(
            extents.chain([&*batch]).all(|&it| it >= 0),
            Cause::Code(INVALID_SIZE),
            "an extent is negative",
        )
    }

    fn check_call(
        planned: Kind,
        called: Option<Kind>,
        arrays: [Pointer; 2],
        direction: c_int,
    ) -> Outcome {
        let is_directed = planned.0 != FORWARD || matches!(direction, -1 | 1);
        require(
            called.is_some() || is_directed,
            Cause::Code(INTERNAL_ERROR),
            "the direction is neither -1 nor 1",
        )?;
        require(!arrays.contains(&0), Cause::Value, "an array is null")?;
        require(called.is_none_or(|it| it == planned), Cause::Refused, "the plan has another type")
    }

    fn check_making(_: &Many, _: &Out<usize>) -> Outcome {
        Ok(())
    }

    fn bad_rank(rank: c_int) -> Cause {
        if rank < 0 { Cause::Value } else { Cause::Refused }
    }
}

common!("hipfft");

export! { "hipfft", D::code;
    ExtPlanScaleFactor(handle: Handle, scale: f64) {
        require(scale.is_finite(), Cause::Value, "the factor is not finite")?;
        with_plan::<D, _>(handle, |plan| {
            plan.scale = scale;
            Ok(())
        })
    }
    GetVersion(version: Out<c_int>) { version.set(10000 * VERSION[0] + 100 * VERSION[1] + VERSION[2]) }
    GetProperty(which: c_int, value: Out<c_int>) {
        let unknown = || Fault::new(Cause::Code(INVALID_TYPE), "there is no such property");
        value.set(*VERSION.get(which as usize).ok_or_else(unknown)?)
    }
}
