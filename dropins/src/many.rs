//! A plan of cuFFT or hipFFT. It is made in steps, and learns its direction and placement only when
//! it runs. The transform that is not in place is planned at once, and the others at their first call.

use std::ffi::c_int;

use crate::devices::Devices;
use crate::fault::{Cause, Fault, Outcome, require};
use crate::library::*;
use crate::tally;
use crate::transform::{Plan, Transform, Workspace};

/// The forward kind of a transform, or `REAL_BACKWARD`, and its precision.
#[derive(Clone, Copy, PartialEq)]
pub struct Kind(pub c_int, pub c_int);

impl Kind {
    /// A `cufftType` or a `hipfftType`.
    pub fn of_type(code: c_int) -> Outcome<Self> {
        let precision = if code & 0x40 == 0 { SINGLE } else { DOUBLE };
        match code & !0x40 {
            0x29 => Ok(Self(FORWARD, precision)),
            0x2a => Ok(Self(REAL_FORWARD, precision)),
            0x2c => Ok(Self(REAL_BACKWARD, precision)),
            _ => Err(Fault::new(Cause::Type, format!("{code} is no type of transform"))),
        }
    }

    /// The `cudaDataType` or `hipDataType` of the input, the output and the arithmetic.
    pub fn of_data(types: [c_int; 3], takes_real_arithmetic: bool) -> Outcome<Self> {
        // Each precision, with its real and its complex type.
        let precisions = [(SINGLE, 0, 4), (DOUBLE, 1, 5), (HALF, 2, 6), (BFLOAT16, 14, 15)];
        let kind = precisions.into_iter().find_map(|(precision, real, complex)| {
            let kinds = [
                (FORWARD, complex, complex),
                (REAL_FORWARD, real, complex),
                (REAL_BACKWARD, complex, real),
            ];
            let computes = |kind| {
                types[2] == complex || takes_real_arithmetic && kind != FORWARD && types[2] == real
            };
            kinds
                .into_iter()
                .find(|it| [it.1, it.2] == types[..2] && computes(it.0))
                .map(|it| Self(it.0, precision))
        });
        kind.ok_or_else(|| Fault::new(Cause::Type, format!("no transform has the types {types:?}")))
    }
}

/// One side of the advanced data layout.
pub struct Embedding {
    pub extents: Option<Vec<i64>>,
    pub stride: i64,
    pub distance: i64,
}

impl Embedding {
    /// The distance and the strides. The first extent never matters.
    fn strides(&self) -> Option<Vec<i64>> {
        let extents = self.extents.as_ref()?;
        let stride = |axis: usize| {
            extents[axis + 1..].iter().fold(self.stride, |it, &n| it.saturating_mul(n))
        };
        Some([self.distance].into_iter().chain((0..extents.len()).map(stride)).collect())
    }
}

/// The arguments of `PlanMany`.
pub struct Request {
    pub kind: Kind,
    pub lengths: Vec<i64>,
    pub batch: i64,
    pub sides: [Embedding; 2],
    /// Whether it came with these, and not through `Plan1d` or its kin.
    pub is_advanced: bool,
}

impl Request {
    pub fn dense(kind: Kind, lengths: &[c_int], batch: c_int) -> Self {
        let sides = [(); 2].map(|()| Embedding { extents: None, stride: 1, distance: 0 });
        Self {
            kind,
            lengths: lengths.iter().map(|&it| it.into()).collect(),
            batch: batch.into(),
            sides,
            is_advanced: false,
        }
    }

    pub fn transform(&self, devices: &Devices, scale: f64) -> Outcome<Transform> {
        let (Kind(kind, precision), strides) =
            (self.kind, self.sides.each_ref().map(Embedding::strides));
        let (lengths, batch, scale_bits) = (self.lengths.clone(), self.batch, scale.to_bits());
        Ok(Transform {
            device: devices.current()?,
            kind,
            precision,
            lengths,
            batch,
            strides,
            scale_bits,
            flags: 0,
        })
    }
}

pub struct Many {
    pub stream: Pointer,
    pub scale: f64,

    /// cuFFT's hints for planning, which are only kept.
    pub properties: [i64; 2],
    made: Option<Made>,
}

struct Made {
    transform: Transform,
    /// By whether it is backward, and whether it is in place.
    plans: [[Option<Plan>; 2]; 2],
    workspace: Workspace,
    owns_workspace: bool,
}

impl Made {
    fn set_workspace(&mut self, address: Pointer) {
        if std::mem::take(&mut self.owns_workspace) {
            // The memory is live, which is all that the function asks.
            let _ = fftsmith_free(self.transform.device, self.workspace.address);
        }
        self.workspace.address = address;
    }
}

impl Drop for Made {
    fn drop(&mut self) {
        self.set_workspace(0);
    }
}

impl Many {
    pub fn new() -> Self {
        Self { stream: 0, scale: 1.0, properties: [0; 2], made: None }
    }

    pub fn is_made(&self) -> bool {
        self.made.is_some()
    }

    fn made(&mut self) -> Outcome<&mut Made> {
        self.made.as_mut().ok_or_else(|| Fault::new(Cause::Plan, "the plan has not been made"))
    }

    /// Gives the size of the work area.
    pub fn make(&mut self, transform: Transform) -> Outcome<usize> {
        let plan = transform.plan()?;
        let workspace = Workspace { address: 0, size: plan.workspace_size };
        let plans = [[Some(plan), None], [None, None]];
        self.made = Some(Made { transform, plans, workspace, owns_workspace: false });
        tally::add(tally::PLANS);
        Ok(workspace.size)
    }

    pub fn kind(&mut self) -> Outcome<Kind> {
        self.made().map(|it| Kind(it.transform.kind, it.transform.precision))
    }

    pub fn workspace_size(&mut self) -> Outcome<usize> {
        Ok(self.made()?.workspace.size)
    }

    pub fn set_workspace(&mut self, address: Pointer) {
        self.made.iter_mut().for_each(|it| it.set_workspace(address));
    }

    /// Queues the transform. The direction counts only if it is complex to complex.
    ///
    /// # Safety
    ///
    /// The arrays, the stream and the work area are as valid as the originals demand.
    pub unsafe fn execute(&mut self, input: Pointer, output: Pointer, direction: c_int) -> Outcome {
        let stream = self.stream;
        let Made { transform, plans, workspace, owns_workspace } = self.made()?;
        let is_complex = transform.kind == FORWARD;
        require(
            !is_complex || matches!(direction, -1 | 1),
            Cause::Value,
            "the direction is neither -1 nor 1",
        )?;
        let (is_backward, in_place) = (is_complex && direction == 1, input == output);
        let plan = match &mut plans[usize::from(is_backward)][usize::from(in_place)] {
            Some(plan) => plan,
            missing => {
                let kind = if is_backward { BACKWARD } else { transform.kind };
                let flags = if in_place { IN_PLACE } else { 0 };
                missing.insert(Transform { kind, flags, ..transform.clone() }.plan()?)
            }
        };
        // Many plans are never run, or are given a work area once they have been made.
        if workspace.address == 0 && workspace.size > 0 {
            fftsmith_allocate(transform.device, workspace.size, &mut workspace.address).check()?;
            *owns_workspace = true;
        }
        // SAFETY: the caller vouches for the same.
        unsafe { plan.enqueue([[input, 0], [output, 0]], stream, *workspace) }
    }
}
