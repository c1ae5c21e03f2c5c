//! Allocation and copies.

use std::convert::identity;
use std::sync::Arc;

use super::queue::{drain, enqueue};
use super::status::{Status, call};
use super::streams::wait_for_stream;
use super::{CURRENT_DEVICE, Handle, Out, Runtime, give, runtime};
use crate::memory::Allocation;
use crate::{Buffer, Device, Error};

/// `hipMemcpyKind`. Bit 0 is set for a destination on the device, and bit 1 for such a source.
const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
const INFERRED: i32 = 4;

/// `hipPointer_attribute`.
const DEVICE_POINTER: i32 = 3;
const HOST_POINTER: i32 = 4;
const BUFFER_ID: i32 = 7;
const DEVICE_ORDINAL: i32 = 9;
const MAPPED: i32 = 13;

impl Runtime {
    /// The device and the allocation that hold all these bytes, and their offset in it.
    pub(super) fn find(
        &self,
        address: u64,
        bytes: usize,
    ) -> Option<(usize, &Arc<Allocation>, usize)> {
        let (_, (device, buffer)) = self.buffers.range(..=address).next_back()?;
        Some((*device, buffer.allocation(), buffer.allocation().offset(address, bytes)?))
    }

    /// Holds a buffer of the current device until `hipFree`, and returns its address.
    pub(super) fn keep(&mut self, buffer: Buffer) -> u64 {
        let address = buffer.address();
        self.buffers.insert(address, (CURRENT_DEVICE.get(), buffer));
        address
    }
}

fn device_range(address: u64, bytes: usize) -> Result<(Arc<Allocation>, usize), Status> {
    let found = runtime()?.find(address, bytes).map(|(_, allocation, at)| (allocation.clone(), at));
    Ok(found.ok_or(Error::InvalidRange { address, bytes })?)
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(pointer: Out<u64>, bytes: usize) -> i32 {
    give(pointer, || {
        let mut runtime = runtime()?;
        runtime.check_no_capture()?;
        runtime.may_fail(Status::OutOfMemory)?;
        if bytes == 0 {
            return Ok(0);
        }
        let buffer = runtime.current_device().allocate(bytes)?;
        Ok(runtime.keep(buffer))
    })
}

/// The memory is ordinary memory of the host, which kernels cannot reach.
#[unsafe(no_mangle)]
extern "C" fn hipHostMalloc(pointer: Out<u64>, bytes: usize, _flags: u32) -> i32 {
    give(pointer, || {
        let mut block = vec![0_u8; bytes];
        let address = block.as_mut_ptr().expose_provenance() as u64;
        PINNED.lock().unwrap().insert(address, block);
        Ok(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipHostFree(address: u64) -> i32 {
    call(|| PINNED.lock().unwrap().remove(&address).map(drop).ok_or(Status::InvalidValue))
}

static PINNED: std::sync::Mutex<std::collections::BTreeMap<u64, Vec<u8>>> =
    std::sync::Mutex::new(std::collections::BTreeMap::new());

/// It first waits for all the work of the memory's device.
#[unsafe(no_mangle)]
extern "C" fn hipFree(address: u64) -> i32 {
    call(|| {
        runtime()?.check_no_capture()?;
        if address == 0 {
            return Ok(());
        }
        let device = runtime()?.buffers.get(&address).ok_or(Status::InvalidValue)?.0;
        drain(device)?;
        runtime()?.buffers.remove(&address).map(drop).ok_or(Status::InvalidValue)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free: Out<usize>, total: Out<usize>) -> i32 {
    call(|| {
        let used = runtime()?.current_device().memory().bytes();
        free.map(|free| free.write(Device::MEMORY_BYTES.saturating_sub(used)));
        total.map(|total| total.write(Device::MEMORY_BYTES));
        Ok(())
    })
}

/// The host's memory is used when the copy runs, as if it were pinned.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpyAsync(
    to: *mut u8,
    from: *const u8,
    bytes: usize,
    kind: i32,
    stream: Handle,
) -> i32 {
    call(|| {
        runtime()?.device_of(stream)?;
        runtime()?.may_fail(Status::Unknown)?;
        if bytes == 0 {
            return Ok(());
        }
        let side = |address: u64, bit: i32| {
            let on_device = runtime()?.find(address, 0).is_some();
            match kind {
                _ if address == 0 => Err(Status::InvalidValue),
                _ if !(0..=INFERRED).contains(&kind) => Err(Status::InvalidMemcpyDirection),
                INFERRED if on_device => device_range(address, bytes).map(Some),
                _ if kind & bit != 0 => device_range(address, bytes).map(Some),
                _ if on_device => Err(Status::InvalidMemcpyDirection),
                _ => Ok(None),
            }
        };
        let (to, from) = (to as u64, from as u64);
        let sides = (side(to, HOST_TO_DEVICE)?, side(from, DEVICE_TO_HOST)?);
        let copy = move || {
            let (to, from) = (to as *mut u8, from as *const u8);
            match &sides {
                (Some((to, at)), Some((from, from_at))) => {
                    to.cells.copy(*at, &from.cells, *from_at, bytes);
                }
                (Some((to, at)), None) => {
                    // SAFETY: the caller's source holds `bytes` bytes until the copy has run.
                    to.cells.write(*at, unsafe { std::slice::from_raw_parts(from, bytes) });
                }
                (None, Some((from, at))) => {
                    // SAFETY: so does the caller's destination, whose bytes are initialized before
                    // a slice of them is made.
                    let to = unsafe {
                        to.write_bytes(0, bytes);
                        std::slice::from_raw_parts_mut(to, bytes)
                    };
                    from.cells.read(*at, to);
                }
                // SAFETY: so do both of the caller's buffers.
                (None, None) => unsafe { to.copy_from(from, bytes) },
            }
            Ok(())
        };
        enqueue(stream, Arc::new(copy))
    })
}

/// Waits for the null stream, unless queuing work on it has failed.
fn finish(queued: i32) -> i32 {
    if queued != 0 { queued } else { call(|| wait_for_stream(0).map(drop)) }
}

/// Forms of `hipMemcpyAsync` with a fixed direction, or that block, or both.
macro_rules! copies {
    ($($name:ident($($parameter:ident: $ty:ty),*) => $kind:expr, $stream:expr, $then:path;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            to: *mut u8,
            from: *const u8,
            bytes: usize,
            $($parameter: $ty),*
        ) -> i32 {
            // SAFETY: both functions ask the same of their pointers.
            $then(unsafe { hipMemcpyAsync(to, from, bytes, $kind, $stream) })
        }
    )*};
}

copies! {
    hipMemcpy(kind: i32) => kind, 0, finish;
    hipMemcpyHtoD() => HOST_TO_DEVICE, 0, finish;
    hipMemcpyDtoH() => DEVICE_TO_HOST, 0, finish;
    hipMemcpyDtoD() => DEVICE_TO_DEVICE, 0, finish;
    hipMemcpyHtoDAsync(stream: Handle) => HOST_TO_DEVICE, stream, identity;
    hipMemcpyDtoHAsync(stream: Handle) => DEVICE_TO_HOST, stream, identity;
    hipMemcpyDtoDAsync(stream: Handle) => DEVICE_TO_DEVICE, stream, identity;
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle) -> i32 {
    call(|| {
        runtime()?.device_of(stream)?;
        runtime()?.may_fail(Status::Unknown)?;
        if bytes == 0 {
            return Ok(());
        }
        let (allocation, at) = device_range(address, bytes)?;
        let fill = move || {
            let block = [value; 4096];
            for done in (0..bytes).step_by(block.len()) {
                allocation.cells.write(at + done, &block[..block.len().min(bytes - done)]);
            }
            Ok(())
        };
        enqueue(stream, Arc::new(fill))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD8(address: u64, value: u8, bytes: usize) -> i32 {
    finish(hipMemsetD8Async(address, value, bytes, 0))
}

/// Each value has the width that HIP 6 gives it. An unknown address is no error.
#[unsafe(no_mangle)]
unsafe extern "C" fn hipDrvPointerGetAttributes(
    count: u32,
    attributes: *const i32,
    values: *const *mut u8,
    address: u64,
) -> i32 {
    call(|| {
        if count == 0 || attributes.is_null() || values.is_null() || address == 0 {
            return Err(Status::InvalidValue);
        }
        let found = runtime()?.find(address, 1).map(|(device, it, _)| (device as u64, it.number));
        for index in 0..count as usize {
            // SAFETY: both of the caller's lists have `count` entries.
            let (attribute, to) = unsafe { (*attributes.add(index), *values.add(index)) };
            let (value, bytes): (u64, _) = match attribute {
                DEVICE_POINTER => (found.map_or(0, |_| address), 8),
                HOST_POINTER => (0, 8),
                BUFFER_ID => (found.map_or(0, |it| it.1), 4),
                DEVICE_ORDINAL => (found.map_or(-2_i64 as u64, |it| it.0), 4),
                MAPPED => (found.is_some().into(), 1),
                _ => return Err(Status::InvalidValue),
            };
            // SAFETY: the caller has room for the attribute's value.
            unsafe { to.copy_from(value.to_le_bytes().as_ptr(), bytes) };
        }
        Ok(())
    })
}
