//! rocFFT's cache as bytes: a mark, and then the pack of each transform that has been planned,
//! after its size as eight little-endian bytes.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::arguments::Out;
use crate::devices::AMD;
use crate::fault::{Cause, Fault, Outcome, log, require};
use crate::library::Pointer;
use crate::registry::lock;
use crate::transform::Transform;

const MARK: &[u8] = b"fftsmith packs 1";

static PLANNED: Mutex<BTreeSet<Transform>> = Mutex::new(BTreeSet::new());
/// What has been read, and is written again.
static READ: Mutex<BTreeSet<Vec<u8>>> = Mutex::new(BTreeSet::new());

pub fn note(transform: &Transform) {
    lock(&PLANNED).insert(transform.clone());
}

pub fn serialize(buffer: &Out<Pointer>, size: &Out<usize>) -> Outcome {
    buffer.check().and(size.check())?;
    let (planned, mut packs) = (lock(&PLANNED).clone(), lock(&READ).clone());
    for transform in planned {
        packs.insert(transform.plan()?.to_pack()?);
    }
    let mut bytes = MARK.to_vec();
    for pack in packs {
        bytes.extend((pack.len() as u64).to_le_bytes().into_iter().chain(pack));
    }
    // SAFETY: any size may be asked for.
    let copy = unsafe { libc::malloc(bytes.len()) }.cast::<u8>();
    require(!copy.is_null(), Cause::Memory, "the host is out of memory")?;
    // SAFETY: the new memory has this size.
    unsafe { copy.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
    buffer.set(copy.expose_provenance()).and(size.set(bytes.len()))
}

pub fn deserialize(bytes: &[u8]) -> Outcome {
    require(!bytes.is_empty(), Cause::Value, "the buffer is null or empty")?;
    if bytes.starts_with(b"SQLite format 3\0") {
        log("rocfft_cache_deserialize", "passing over the kernels of rocFFT itself");
        return Ok(());
    }
    let damaged = || Fault::new(Cause::Refused, "the bytes are no cache, or are cut short");
    let mut rest = bytes.strip_prefix(MARK).ok_or_else(damaged)?;
    while !rest.is_empty() {
        let (size, after) = rest.split_first_chunk().ok_or_else(damaged)?;
        let (pack, after) =
            after.split_at_checked(u64::from_le_bytes(*size) as usize).ok_or_else(damaged)?;
        if !lock(&READ).contains(pack) {
            AMD.add_pack(pack)?;
            lock(&READ).insert(pack.to_vec());
        }
        rest = after;
    }
    Ok(())
}
