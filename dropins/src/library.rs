//! What the drop-in libraries use of `fftsmith.h`.

use std::ffi::{CStr, c_char, c_int};

use crate::fault::{Cause, Fault, Outcome};

/// A handle, a stream or an address.
pub type Pointer = usize;

pub const FORWARD: c_int = 0;
pub const BACKWARD: c_int = 1;
pub const REAL_FORWARD: c_int = 2;
pub const REAL_BACKWARD: c_int = 3;

pub const SINGLE: c_int = 0;
pub const DOUBLE: c_int = 1;
pub const HALF: c_int = 2;
pub const BFLOAT16: c_int = 3;

pub const IN_PLACE: c_int = 1;
pub const PLANAR_INPUT: c_int = 2;
pub const PLANAR_OUTPUT: c_int = 4;
pub const SHARE_KERNELS: c_int = 8;

#[must_use]
#[repr(transparent)]
pub struct Status(c_int);

impl Status {
    pub fn check(self) -> Outcome {
        let cause = match self.0 {
            0 => return Ok(()),
            2 => Cause::Refused,
            3 => Cause::NoDevice,
            4 => Cause::Memory,
            6 => Cause::Misaligned,
            _ => Cause::Failed,
        };
        // SAFETY: the message is a string that lasts until this thread's next call.
        Err(Fault::new(
            cause,
            unsafe { CStr::from_ptr(fftsmith_error_message()) }.to_string_lossy(),
        ))
    }
}

// The library checks each handle, so a function that takes no other pointer is safe.
unsafe extern "C" {
    safe fn fftsmith_error_message() -> *const c_char;
    pub fn fftsmith_device_open(name: *const c_char, device: &mut Pointer) -> Status;
    pub safe fn fftsmith_device_close(device: Pointer) -> Status;
    pub safe fn fftsmith_device_is_current(device: Pointer, answer: &mut c_int) -> Status;
    pub fn fftsmith_device_set_cache_dir(device: Pointer, path: *const c_char) -> Status;
    pub fn fftsmith_device_add_pack(device: Pointer, pack: *const u8, size: usize) -> Status;
    pub safe fn fftsmith_allocate(device: Pointer, size: usize, memory: &mut Pointer) -> Status;
    pub safe fn fftsmith_free(device: Pointer, memory: Pointer) -> Status;
    pub fn fftsmith_plan_transform(
        device: Pointer,
        kind: c_int,
        precision: c_int,
        rank: c_int,
        lengths: *const i64,
        batch: i64,
        input_strides: *const i64,
        output_strides: *const i64,
        scale: f64,
        flags: c_int,
        plan: &mut Pointer,
    ) -> Status;
    pub safe fn fftsmith_plan_workspace_size(plan: Pointer, size: &mut usize) -> Status;
    pub fn fftsmith_plan_enqueue(
        plan: Pointer,
        inputs: *const Pointer,
        outputs: *const Pointer,
        stream: Pointer,
        workspace: Pointer,
        workspace_size: usize,
    ) -> Status;
    pub fn fftsmith_plan_to_pack(
        plan: Pointer,
        pack: *mut u8,
        capacity: usize,
        size: &mut usize,
    ) -> Status;
    pub safe fn fftsmith_plan_destroy(plan: Pointer) -> Status;
}
