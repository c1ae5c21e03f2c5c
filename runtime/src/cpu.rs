//! The CPU as a device. Work runs when it is queued, so streams have nothing to wait for.

use std::alloc::{self, Layout};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::ptr::{self, NonNull};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use fftsmith_ir::Binary;
use memmap2::{Mmap, MmapMut, MmapOptions, MmapRaw};

use crate::Error;
use crate::driver::{Driver, EntryPoint, Function, Handle, Resource, Transfer};
use crate::team::Team;

const ALIGNMENT: usize = 64;

pub(crate) struct Cpu {
    opened: Instant,
}

/// Zeroed memory of the host.
struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: a block owns its allocation, and hands out nothing but the address.
unsafe impl Send for Block {}
// SAFETY: as for `Send`.
unsafe impl Sync for Block {}

/// The nanoseconds from the opening of the device to an event. A stream is one that is never set.
struct Stamp(AtomicU64);

struct MappedKernel {
    code: Mmap,
    /// About how many instructions a workgroup runs.
    group_work: u64,
}

impl Block {
    fn new(bytes: usize) -> Option<Self> {
        // Aligning by hand lets the allocator return fresh pages without writing zeros to them.
        let layout = Layout::array::<u8>(bytes.checked_add(ALIGNMENT)?).ok()?;
        // SAFETY: the size is not 0.
        NonNull::new(unsafe { alloc::alloc_zeroed(layout) }).map(|start| Self { start, layout })
    }
}

impl Resource for Block {
    fn handle(&self) -> Handle {
        self.start.as_ptr().expose_provenance().next_multiple_of(ALIGNMENT)
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with the same layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

impl Resource for MmapRaw {
    fn handle(&self) -> Handle {
        self.as_mut_ptr().expose_provenance()
    }
}

impl Resource for Stamp {
    fn handle(&self) -> Handle {
        ptr::from_ref(&self.0).expose_provenance()
    }
}

/// # Safety
///
/// `event` is the handle of a `Stamp` that outlives the result.
unsafe fn stamp<'a>(event: Handle) -> &'a AtomicU64 {
    // SAFETY: the caller vouches for the handle.
    unsafe { &*ptr::with_exposed_provenance(event) }
}

impl Cpu {
    pub(crate) fn new() -> Self {
        Self { opened: Instant::now() }
    }
}

impl Driver for Cpu {
    fn allocate(&'static self, bytes: usize) -> Result<Option<Box<dyn Resource>>, Error> {
        Ok(Block::new(bytes).map(|block| Box::new(block) as _))
    }

    fn import(
        &'static self,
        file: OwnedFd,
        bytes: usize,
        _: bool,
    ) -> Result<Box<dyn Resource>, Error> {
        let file = File::from(file);
        let mapping = file.metadata().and_then(|it| match it.len() {
            // Touching a page beyond the file's end would kill the process.
            found if found < bytes as u64 => Err(io::Error::other(format!("it has only {found}"))),
            _ => MmapOptions::new().len(bytes).map_raw(&file),
        });
        Ok(Box::new(mapping.map_err(|cause| Error::Import { bytes, cause: cause.into() })?))
    }

    fn create_stream(&'static self) -> Result<Box<dyn Resource>, Error> {
        self.create_event(false)
    }

    fn create_event(&'static self, _: bool) -> Result<Box<dyn Resource>, Error> {
        Ok(Box::new(Stamp(AtomicU64::new(0))))
    }

    fn load(&'static self, binary: &Binary, _: &Arc<[u8]>) -> Result<Box<dyn Function>, Error> {
        let mut code = MmapMut::map_anon(binary.code.len()).map_err(Error::Mapping)?;
        code.copy_from_slice(&binary.code);
        let code = code.make_exec().map_err(Error::Mapping)?;
        Ok(Box::new(MappedKernel { code, group_work: binary.work.into() }))
    }

    unsafe fn transfer(&self, _: Handle, what: Transfer, bytes: usize) -> Result<(), Error> {
        let at = ptr::with_exposed_provenance_mut::<u8>;
        // SAFETY: the caller vouches for both ranges.
        unsafe {
            match what {
                Transfer::Upload { from, to } => at(to).copy_from_nonoverlapping(from, bytes),
                Transfer::Download { from, to } => to.copy_from_nonoverlapping(at(from), bytes),
                Transfer::Copy { from, to } => at(to).copy_from_nonoverlapping(at(from), bytes),
                Transfer::Zero { to } => at(to).write_bytes(0, bytes),
            }
        }
        Ok(())
    }

    unsafe fn synchronize_stream(&self, _: Handle) -> Result<(), Error> {
        Ok(())
    }

    unsafe fn record(&self, _: Handle, event: Handle) -> Result<(), Error> {
        // SAFETY: the caller vouches for the event.
        unsafe { stamp(event) }.store(self.opened.elapsed().as_nanos() as u64, Ordering::Relaxed);
        Ok(())
    }

    unsafe fn wait(&self, _: Handle, _: Handle) -> Result<(), Error> {
        Ok(())
    }

    unsafe fn synchronize_event(&self, _: Handle) -> Result<(), Error> {
        Ok(())
    }

    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<f64, Error> {
        // SAFETY: the caller vouches for the events.
        let [start, end] = [start, end].map(|at| unsafe { stamp(at) }.load(Ordering::Relaxed));
        Ok(end.wrapping_sub(start) as i64 as f64 / 1e9)
    }
}

impl MappedKernel {
    fn entry(&self) -> EntryPoint {
        // SAFETY: by the launch ABI, the code starts with a function of this type.
        unsafe { std::mem::transmute::<*const u8, EntryPoint>(self.code.as_ptr()) }
    }
}

impl Function for MappedKernel {
    fn on_host(&self) -> Option<EntryPoint> {
        Some(self.entry())
    }

    unsafe fn launch(&self, team: Handle, groups: u64, words: &mut [u64]) -> Result<(), Error> {
        let entry = self.entry();
        let words = &*words;
        // SAFETY: the caller vouches for the words, and no other thread has this scratch.
        let run = |first, count, scratch| unsafe { entry(words.as_ptr(), first, count, scratch) };
        // SAFETY: the caller vouches for the team.
        unsafe { &*ptr::with_exposed_provenance::<Team>(team) }.run(groups, self.group_work, &run);
        Ok(())
    }
}
