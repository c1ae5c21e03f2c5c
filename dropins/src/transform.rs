//! One transform in one direction and placement, and its plan.

use std::ffi::c_int;
use std::ptr;

use crate::fault::Outcome;
use crate::library::*;
use crate::tally;

/// The arguments of `fftsmith_plan_transform`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Transform {
    pub device: Pointer,
    pub kind: c_int,
    pub precision: c_int,
    /// Slowest first.
    pub lengths: Vec<i64>,
    pub batch: i64,
    /// Of the input and of the output: the distance, and then one for each length. `None` is dense.
    pub strides: [Option<Vec<i64>>; 2],
    pub scale_bits: u64,
    pub flags: c_int,
}

pub struct Plan {
    handle: Pointer,
    pub workspace_size: usize,
}

/// Memory for a plan's intermediate values. One that is null or too small is not used.
#[derive(Clone, Copy, Default)]
pub struct Workspace {
    pub address: Pointer,
    pub size: usize,
}

impl Transform {
    /// A distance of 0 is rocFFT's default: one step past the slowest axis.
    fn strides_of(&self, side: usize) -> Option<Vec<i64>> {
        let (mut strides, n) = (self.strides[side].clone()?, self.lengths[0]);
        assert_eq!(strides.len(), self.lengths.len() + 1);
        let halved = [REAL_BACKWARD, REAL_FORWARD].iter().position(|&it| it == self.kind);
        let extent = match halved.filter(|_| self.lengths.len() == 1) {
            Some(halved) if halved == side => n / 2 + 1,
            Some(_) if self.flags & IN_PLACE != 0 => (n / 2 + 1).saturating_mul(2),
            _ => n,
        };
        if strides[0] == 0 {
            strides[0] = extent.saturating_mul(strides[1]);
        }
        Some(strides)
    }

    pub fn plan(&self) -> Outcome<Plan> {
        let Self { device, kind, precision, ref lengths, batch, scale_bits, flags, .. } = *self;
        let strides = [0, 1].map(|side| self.strides_of(side));
        let [input, output] =
            strides.each_ref().map(|it| it.as_ref().map_or(ptr::null(), Vec::as_ptr));
        let (rank, scale, mut handle) = (lengths.len() as c_int, f64::from_bits(scale_bits), 0);
        // SAFETY: the arrays have the lengths that the rank gives them.
        unsafe {
            fftsmith_plan_transform(
                device,
                kind,
                precision,
                rank,
                lengths.as_ptr(),
                batch,
                input,
                output,
                scale,
                flags | SHARE_KERNELS,
                &mut handle,
            )
        }
        .check()?;
        let mut plan = Plan { handle, workspace_size: 0 };
        fftsmith_plan_workspace_size(handle, &mut plan.workspace_size).check().map(|()| plan)
    }
}

impl Plan {
    /// Queues the transform. The second address of each side counts only for planar arrays.
    ///
    /// # Safety
    ///
    /// The arrays, the stream and the workspace are as valid as the originals demand.
    pub unsafe fn enqueue(
        &self,
        [inputs, outputs]: [[Pointer; 2]; 2],
        stream: Pointer,
        workspace: Workspace,
    ) -> Outcome {
        let is_usable =
            workspace.size >= self.workspace_size && workspace.address.is_multiple_of(16);
        let Workspace { address, size } = if is_usable { workspace } else { Workspace::default() };
        // SAFETY: a transform has at most two arrays on each side, and the caller vouches for them.
        let status = unsafe {
            fftsmith_plan_enqueue(
                self.handle,
                inputs.as_ptr(),
                outputs.as_ptr(),
                stream,
                address,
                size,
            )
        };
        status.check().map(|()| tally::add(tally::CALLS))
    }

    pub fn to_pack(&self) -> Outcome<Vec<u8>> {
        let mut size = 0;
        // SAFETY: with null, only the size is written.
        unsafe { fftsmith_plan_to_pack(self.handle, ptr::null_mut(), 0, &mut size) }.check()?;
        let mut pack = vec![0; size];
        // SAFETY: the capacity is the vector's.
        unsafe { fftsmith_plan_to_pack(self.handle, pack.as_mut_ptr(), size, &mut size) }
            .check()?;
        pack.truncate(size);
        Ok(pack)
    }
}

impl Drop for Plan {
    fn drop(&mut self) {
        // The handle is live, which is all that the function asks.
        let _ = fftsmith_plan_destroy(self.handle);
    }
}
