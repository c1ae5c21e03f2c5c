//! A `rocfft_plan_description`, and the defaults for what it leaves out.

use std::ffi::c_int;

use super::{INVALID_ARRAY_TYPE, SEVERAL};
use crate::arguments::List;
use crate::devices::AMD;
use crate::fault::{Cause, Outcome, require, unsupported};
use crate::library::*;
use crate::transform::Transform;

const COMPLEX_INTERLEAVED: c_int = 0;
const COMPLEX_PLANAR: c_int = 1;
const REAL: c_int = 2;
const HERMITIAN_INTERLEAVED: c_int = 3;
const HERMITIAN_PLANAR: c_int = 4;
const UNSET: c_int = 5;

#[derive(Clone, Default)]
pub struct Description {
    pub sides: [Side; 2],
    pub scale: Option<f64>,
    pub is_distributed: bool,
}

/// The input or the output. All count elements.
#[derive(Clone, Default)]
pub struct Side {
    array_type: Option<c_int>,
    offsets: Option<[usize; 2]>,
    /// Fastest first. None means dense.
    strides: Vec<usize>,
    /// 0 means dense.
    distance: usize,
}

impl Side {
    /// # Safety
    ///
    /// There are two offsets for a planar array, and one for any other, unless they are null.
    pub unsafe fn read(
        array_type: c_int,
        offsets: &List<usize>,
        strides: Option<&[usize]>,
        distance: usize,
    ) -> Self {
        let count = if matches!(array_type, COMPLEX_PLANAR | HERMITIAN_PLANAR) { 2 } else { 1 };
        // SAFETY: the caller vouches for the count.
        let offsets = unsafe { offsets.get(count) }.map(|it| [it[0], it[count - 1]]);
        let (array_type, strides) =
            ((array_type != UNSET).then_some(array_type), strides.unwrap_or(&[]).to_vec());
        Self { array_type, offsets, strides, distance }
    }

    /// The distance and the strides, slowest first. `extents` are those of a dense array.
    fn strides(&self, extents: &[usize], is_padded: bool) -> Outcome<Vec<i64>> {
        let (rank, mut extents) = (extents.len(), extents.to_vec());
        if is_padded {
            extents[0] = (extents[0] / 2 + 1).saturating_mul(2);
        }
        let dense =
            |axis: usize| extents[..axis].iter().fold(1, |it: usize, &n| it.saturating_mul(n));
        let mut strides = if self.strides.is_empty() {
            (0..rank).map(dense).collect()
        } else {
            self.strides.clone()
        };
        require(strides.len() >= rank, Cause::Refused, "there are fewer strides than lengths")?;
        strides.truncate(rank);
        let whole = strides[rank - 1].saturating_mul(extents[rank - 1]);
        strides.push(if self.distance == 0 { whole } else { self.distance });
        Ok(strides.into_iter().rev().map(signed).collect())
    }
}

/// A number that is too large stays so.
fn signed(number: usize) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

impl Description {
    /// The transform, and the offsets in bytes of each side's arrays. The lengths go fastest first.
    pub fn resolve(
        mut self,
        in_place: bool,
        kind: c_int,
        precision: c_int,
        lengths: &[usize],
        batch: usize,
    ) -> Outcome<(Transform, [[usize; 2]; 2])> {
        if self.is_distributed {
            unsupported(SEVERAL)?;
        }
        let usual = match kind {
            REAL_FORWARD => [REAL, HERMITIAN_INTERLEAVED],
            REAL_BACKWARD => [HERMITIAN_INTERLEAVED, REAL],
            _ => [COMPLEX_INTERLEAVED; 2],
        };
        let types = [0, 1].map(|side| self.sides[side].array_type.unwrap_or(usual[side]));
        let planar = [0, 1].map(|side| usual[side] != REAL && types[side] == usual[side] + 1);
        let fit = [0, 1].into_iter().all(|side| planar[side] || types[side] == usual[side]);
        require(
            fit && (!in_place || planar[0] == planar[1]),
            Cause::Code(INVALID_ARRAY_TYPE),
            "the array types do not suit the transform",
        )?;

        // A complex transform in place is stored as it was read, unless more is said.
        let [input, output] = &mut self.sides;
        if in_place && !usual.contains(&REAL) {
            if output.strides.is_empty() && output.distance == 0 {
                (output.strides, output.distance) = (input.strides.clone(), input.distance);
            }
            output.offsets = output.offsets.or(input.offsets);
        }
        let part = [4, 8, 2][precision as usize];
        let offsets = [0, 1].map(|side| {
            let size = if planar[side] || usual[side] == REAL { part } else { 2 * part };
            self.sides[side].offsets.unwrap_or_default().map(|it: usize| it.wrapping_mul(size))
        });
        if in_place && offsets[0] != offsets[1] {
            unsupported("transforms in place whose input and output start at different addresses")?;
        }
        let [input, output] = [0, 1].map(|side| {
            let mut extents = lengths.to_vec();
            if usual[side] == HERMITIAN_INTERLEAVED {
                extents[0] = extents[0] / 2 + 1;
            }
            self.sides[side].strides(&extents, in_place && usual[side] == REAL)
        });
        let flags = [(in_place, IN_PLACE), (planar[0], PLANAR_INPUT), (planar[1], PLANAR_OUTPUT)];
        let transform = Transform {
            device: AMD.current()?,
            // rocFFT numbers both as fftsmith does.
            kind,
            precision,
            lengths: lengths.iter().rev().copied().map(signed).collect(),
            batch: signed(batch),
            strides: [Some(input?), Some(output?)],
            scale_bits: self.scale.unwrap_or(1.0).to_bits(),
            flags: flags.into_iter().filter(|it| it.0).map(|it| it.1).sum(),
        };
        Ok((transform, offsets))
    }
}
