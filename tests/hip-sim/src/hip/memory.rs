//! Allocation and copies.

use std::sync::Arc;

use super::status::{Status, call};
use super::{Handle, Out, give, runtime};
use crate::memory::Allocation;
use crate::{Device, Error};

/// `hipMemcpyKind`. Bit 0 is set for a destination on the device, and bit 1 for such a source.
const HOST_TO_DEVICE: i32 = 1;
const DEVICE_TO_HOST: i32 = 2;
const DEVICE_TO_DEVICE: i32 = 3;
const INFERRED: i32 = 4;

fn find(address: u64, bytes: usize) -> Result<Option<(Arc<Allocation>, usize)>, Status> {
    let within =
        |device: &Device| device.memory().find(address, bytes).map(|(a, at)| (a.clone(), at));
    Ok(runtime()?.devices.iter().find_map(within))
}

fn device_range(address: u64, bytes: usize) -> Result<(Arc<Allocation>, usize), Status> {
    Ok(find(address, bytes)?.ok_or(Error::InvalidRange { address, bytes })?)
}

#[unsafe(no_mangle)]
extern "C" fn hipMalloc(pointer: Out<u64>, bytes: usize) -> i32 {
    give(pointer, || {
        let mut runtime = runtime()?;
        if bytes == 0 {
            return Ok(0);
        }
        let buffer = runtime.current_device().allocate(bytes)?;
        let address = buffer.address();
        runtime.buffers.insert(address, buffer);
        Ok(address)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipFree(address: u64) -> i32 {
    call(|| {
        let known = runtime()?.buffers.remove(&address).is_some();
        if known || address == 0 { Ok(()) } else { Err(Status::InvalidValue) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemGetInfo(free: Out<usize>, total: Out<usize>) -> i32 {
    call(|| {
        let used = runtime()?.current_device().memory().bytes();
        free.map(|free| free.write(Device::MEMORY_BYTES - used));
        total.map(|total| total.write(Device::MEMORY_BYTES));
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hipMemcpyAsync(
    to: *mut u8,
    from: *const u8,
    bytes: usize,
    kind: i32,
    stream: Handle,
) -> i32 {
    call(|| {
        runtime()?.stream(stream)?;
        if bytes == 0 {
            return Ok(());
        }
        let side = |address: u64, bit: i32| {
            let on_device = find(address, 0)?.is_some();
            match kind {
                _ if address == 0 => Err(Status::InvalidValue),
                _ if !(0..=INFERRED).contains(&kind) => Err(Status::InvalidMemcpyDirection),
                INFERRED if on_device => device_range(address, bytes).map(Some),
                _ if kind & bit != 0 => device_range(address, bytes).map(Some),
                _ if on_device => Err(Status::InvalidMemcpyDirection),
                _ => Ok(None),
            }
        };
        match (side(to as u64, HOST_TO_DEVICE)?, side(from as u64, DEVICE_TO_HOST)?) {
            (Some((to, at)), Some((from, from_at))) => {
                to.cells.copy(at, &from.cells, from_at, bytes);
            }
            (Some((to, at)), None) => {
                // SAFETY: the caller's source holds `bytes` bytes.
                to.cells.write(at, unsafe { std::slice::from_raw_parts(from, bytes) });
            }
            (None, Some((from, at))) => {
                // SAFETY: the caller's destination holds `bytes` bytes, which are initialized
                // before a slice of them is made.
                let to = unsafe {
                    to.write_bytes(0, bytes);
                    std::slice::from_raw_parts_mut(to, bytes)
                };
                from.cells.read(at, to);
            }
            // SAFETY: both of the caller's buffers hold `bytes` bytes.
            (None, None) => unsafe { to.copy_from(from, bytes) },
        }
        Ok(())
    })
}

/// Forms of `hipMemcpyAsync` with a fixed direction, or on the null stream, or both.
macro_rules! copies {
    ($($name:ident($($parameter:ident: $ty:ty),*) => $kind:expr, $stream:expr;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name(
            to: *mut u8,
            from: *const u8,
            bytes: usize,
            $($parameter: $ty),*
        ) -> i32 {
            // SAFETY: both functions ask the same of their pointers.
            unsafe { hipMemcpyAsync(to, from, bytes, $kind, $stream) }
        }
    )*};
}

copies! {
    hipMemcpy(kind: i32) => kind, 0;
    hipMemcpyHtoD() => HOST_TO_DEVICE, 0;
    hipMemcpyDtoH() => DEVICE_TO_HOST, 0;
    hipMemcpyDtoD() => DEVICE_TO_DEVICE, 0;
    hipMemcpyHtoDAsync(stream: Handle) => HOST_TO_DEVICE, stream;
    hipMemcpyDtoHAsync(stream: Handle) => DEVICE_TO_HOST, stream;
    hipMemcpyDtoDAsync(stream: Handle) => DEVICE_TO_DEVICE, stream;
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle) -> i32 {
    call(|| {
        runtime()?.stream(stream)?;
        if bytes > 0 {
            let (allocation, at) = device_range(address, bytes)?;
            let block = [value; 4096];
            for done in (0..bytes).step_by(block.len()) {
                allocation.cells.write(at + done, &block[..block.len().min(bytes - done)]);
            }
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipMemsetD8(address: u64, value: u8, bytes: usize) -> i32 {
    hipMemsetD8Async(address, value, bytes, 0)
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
        let found = runtime()?.devices.iter().enumerate().find_map(|(ordinal, device)| {
            device.memory().find(address, 1).map(|(it, _)| (ordinal as u64, it.address >> 32))
        });
        for index in 0..count as usize {
            // SAFETY: both of the caller's lists have `count` entries.
            let (attribute, to) = unsafe { (*attributes.add(index), *values.add(index)) };
            let (value, bytes): (u64, _) = match attribute {
                3 => (found.map_or(0, |_| address), 8),
                4 => (0, 8),
                7 => (found.map_or(0, |it| it.1), 4),
                9 => (found.map_or(-2_i64 as u64, |it| it.0), 4),
                13 => (found.is_some().into(), 1),
                _ => return Err(Status::InvalidValue),
            };
            // SAFETY: the caller has room for the attribute's value.
            unsafe { to.copy_from(value.to_le_bytes().as_ptr(), bytes) };
        }
        Ok(())
    })
}
