//! What the plans of one [`Device`](crate::Device) share.

use std::sync::{Arc, Mutex};

use fftsmith_cache::{Cache, Directory, Key, Kind};
use fftsmith_ir::{Binary, Program};
use fftsmith_runtime::{self as runtime, Loaded, Memory, lock};

use crate::Error;
use crate::compiler::stored::Bytes;
use crate::compiler::{Found, Sources};

static IMAGES: Cache<Bytes> = Cache::new(Kind::Image);

pub(crate) struct Context {
    pub(crate) device: runtime::Device,
    pub(crate) sources: Sources,
    /// The workspaces and staging buffers of past runs: allocating on a GPU is slow.
    spares: Mutex<Vec<Memory>>,
}

impl Context {
    pub(crate) fn new(device: runtime::Device, sources: Sources) -> Self {
        Self { device, sources, spares: Mutex::default() }
    }

    /// Puts a program on the device.
    ///
    /// # Safety
    ///
    /// Its binaries come from a back end for the device's target.
    pub(crate) unsafe fn load(&self, program: &Arc<Program<Binary>>) -> Result<Loaded, Error> {
        let directory = self.sources.directory()?;
        let translated = |binary: &Binary| self.translated(binary, directory.as_ref()?);
        // SAFETY: the caller vouches for the binaries, and the cache checks what it reads.
        self.allocate(|device| unsafe { device.load_with(Arc::clone(program), &translated) })
    }

    /// The same for what a lookup found. Injected code stays out of the cache, as an image too.
    ///
    /// # Safety
    ///
    /// It was found for the device's target.
    pub(crate) unsafe fn load_found(&self, found: &Found) -> Result<Loaded, Error> {
        // SAFETY: the caller vouches for the program.
        let Some(injected) = &found.injected else { return unsafe { self.load(&found.program) } };
        // SAFETY: the same, and a back end has made or checked each injected binary.
        let loaded = unsafe { self.device.load(Arc::clone(&found.program)) };
        loaded.map_err(|error| injected.blame(&error).map_or(Error::device(error), Into::into))
    }

    /// The machine code of a kernel that the driver would otherwise compile each time it loads.
    fn translated(&self, binary: &Binary, directory: &Directory) -> Option<Arc<[u8]>> {
        let key = Key::of(&(self.device.translator()?, &binary.code));
        let image =
            IMAGES.get_or_make(key, Some(directory), || self.device.translate(binary).map(Bytes));
        let explain = |error: &_| {
            tracing::warn!("cannot keep the driver's image of {}: {error}", binary.name)
        };
        image.inspect_err(explain).ok().map(|it| Arc::clone(&it.0))
    }

    /// Calls `allocate`, and again without the spares if memory runs out.
    pub(crate) fn allocate<T>(
        &self,
        allocate: impl Fn(runtime::Device) -> Result<T, runtime::Error>,
    ) -> Result<T, Error> {
        match allocate(self.device) {
            Err(error) if error.is_out_of_memory() => {
                lock(&self.spares).clear();
                allocate(self.device)
            }
            result => result,
        }
        .map_err(Error::device)
    }

    /// At least `bytes` for one run, which no other run has meanwhile.
    pub(crate) fn borrow(&self, bytes: usize) -> Result<Memory, Error> {
        let mut spares = lock(&self.spares);
        let fitting = (0..spares.len()).filter(|&index| spares[index].bytes() >= bytes);
        if let Some(index) = fitting.min_by_key(|&index| spares[index].bytes()) {
            return Ok(spares.swap_remove(index));
        }
        // Freeing what is too small keeps no more blocks than runs have held at one time.
        spares.clear();
        drop(spares);
        self.allocate(|device| device.allocate(bytes))
    }

    pub(crate) fn give_back(&self, memory: impl IntoIterator<Item = Memory>) {
        lock(&self.spares).extend(memory);
    }
}

/// A vector of zeros on the host, or an error where `vec!` would abort.
pub(crate) fn zeros<T: bytemuck::Pod>(len: usize) -> Result<Vec<T>, Error> {
    let mut zeros = Vec::new();
    zeros.try_reserve_exact(len).map_err(|_| {
        let bytes = len.saturating_mul(size_of::<T>());
        Error::device(runtime::Error::OutOfMemory { device: "the host".into(), bytes })
    })?;
    zeros.resize(len, T::zeroed());
    Ok(zeros)
}
