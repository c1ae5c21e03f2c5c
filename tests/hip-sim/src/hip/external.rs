//! Sharing memory by file descriptor. An empty file stands for each exported allocation.

use std::ffi::{c_char, c_int};
use std::fs;
use std::os::unix::fs::MetadataExt;

use super::status::{Status, call};
use super::{Handle, Object, Out, give, runtime};

/// `hipExternalMemoryHandleTypeOpaqueFd` and `hipMemRangeHandleTypeDmaBufFd`.
const FILE_DESCRIPTOR: i32 = 1;
const CLOSE_ON_EXEC: u32 = 1;

unsafe extern "C" {
    fn memfd_create(name: *const c_char, flags: u32) -> c_int;
}

/// What every version of `hipExternalMemoryHandleDesc` starts with.
#[repr(C)]
struct HandleDescription {
    kind: i32,
    handle: [u64; 2],
    bytes: u64,
    flags: u32,
}

/// The same of `hipExternalMemoryBufferDesc`.
#[repr(C)]
struct BufferDescription {
    offset: u64,
    bytes: u64,
    flags: u32,
}

/// What all descriptors of one file have in common.
fn identity(descriptor: c_int) -> Option<[u64; 2]> {
    fs::metadata(format!("/proc/self/fd/{descriptor}")).ok().map(|file| [file.dev(), file.ino()])
}

/// Exports an allocation from its start. It is then kept until the process ends.
#[unsafe(no_mangle)]
extern "C" fn hipMemGetHandleForAddressRange(
    descriptor: Out<c_int>,
    address: u64,
    bytes: usize,
    kind: i32,
    flags: u64,
) -> i32 {
    give(descriptor, || {
        let mut runtime = runtime()?;
        let cells = match runtime.find(address, bytes) {
            Some((_, allocation, 0)) if kind == FILE_DESCRIPTOR && flags == 0 => &allocation.cells,
            _ => return Err(Status::InvalidValue),
        }
        .clone();
        // SAFETY: the name ends in a NUL.
        let descriptor = unsafe { memfd_create(c"hip-sim".as_ptr(), CLOSE_ON_EXEC) };
        runtime.exports.insert(identity(descriptor).ok_or(Status::OperatingSystem)?, cells);
        Ok(descriptor)
    })
}

/// Like HIP, and unlike CUDA, this leaves the descriptor to the caller.
#[unsafe(no_mangle)]
extern "C" fn hipImportExternalMemory(memory: Out<Handle>, it: Option<&HandleDescription>) -> i32 {
    give(memory, || {
        let it = it.filter(|it| it.kind == FILE_DESCRIPTOR && it.bytes > 0 && it.flags <= 1);
        let it = it.ok_or(Status::InvalidValue)?;
        let mut runtime = runtime()?;
        let cells = identity(it.handle[0] as c_int).and_then(|file| runtime.exports.get(&file));
        // This is HIP's code for whatever it cannot map.
        let cells = cells.ok_or(Status::OutOfMemory)?.clone();
        runtime.may_fail(Status::OutOfMemory)?;
        Ok(runtime.insert(Object::External(cells)))
    })
}

/// The mapping has an address of its own, is freed by `hipFree`, and must have an offset of 0.
#[unsafe(no_mangle)]
extern "C" fn hipExternalMemoryGetMappedBuffer(
    pointer: Out<u64>,
    memory: Handle,
    it: Option<&BufferDescription>,
) -> i32 {
    give(pointer, || {
        let mut runtime = runtime()?;
        runtime.may_fail(Status::OutOfMemory)?;
        let Some(Object::External(cells)) = runtime.objects.get(&memory) else {
            return Err(Status::InvalidHandle);
        };
        it.filter(|it| it.offset == 0 && it.flags == 0 && it.bytes <= cells.len() as u64)
            .ok_or(Status::InvalidValue)?;
        let buffer = runtime.current_device().map(cells.clone())?;
        Ok(runtime.keep(buffer))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDestroyExternalMemory(memory: Handle) -> i32 {
    call(|| runtime()?.remove(memory, |object| matches!(object, Object::External(_))))
}
