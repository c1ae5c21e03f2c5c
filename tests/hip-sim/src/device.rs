//! A simulated GPU, with its buffers and loaded code objects.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::code_object::CodeObject;
use crate::memory::{AddressSpace, Allocation, Cells};
use crate::{Arch, Error, Kernel};

/// A simulated GPU. Clones share its memory.
#[derive(Clone)]
pub struct Device {
    arch: &'static Arch,
    memory: Arc<Mutex<AddressSpace>>,
}

/// Device memory, which is freed on drop.
pub struct Buffer {
    device: Device,
    allocation: Arc<Allocation>,
}

/// A loaded code object.
pub struct Module {
    kernels: Vec<Arc<Kernel>>,
}

impl Device {
    /// The size of a device's memory. The host pays only for the part that is touched.
    pub(crate) const MEMORY_BYTES: usize = 16 << 30;

    /// A device with nothing in its memory.
    pub fn new(arch: &'static Arch) -> Self {
        Device { arch, memory: Arc::default() }
    }

    /// The device's architecture.
    pub fn arch(&self) -> &'static Arch {
        self.arch
    }

    /// Allocates memory, all of it unwritten.
    pub fn allocate(&self, bytes: usize) -> Result<Buffer, Error> {
        let mut memory = self.memory();
        if bytes > Self::MEMORY_BYTES.saturating_sub(memory.bytes()) {
            return Err(Error::OutOfMemory(bytes));
        }
        let allocation = Allocation::new(bytes, true)?;
        memory.insert(allocation.clone());
        Ok(Buffer { device: self.clone(), allocation })
    }

    /// Gives existing memory a further address on this device.
    pub(crate) fn map(&self, cells: Arc<Cells>) -> Result<Buffer, Error> {
        let allocation = Allocation::map(cells, true)?;
        self.memory().insert(allocation.clone());
        Ok(Buffer { device: self.clone(), allocation })
    }

    /// Allocates a copy of `data`.
    pub fn upload(&self, data: &[u8]) -> Result<Buffer, Error> {
        let buffer = self.allocate(data.len())?;
        buffer.write(0, data)?;
        Ok(buffer)
    }

    /// Loads a linked HSA code object.
    pub fn load(&self, bytes: &[u8]) -> Result<Module, Error> {
        let object = CodeObject::parse(bytes, self.arch)?;
        let image = Allocation::new(object.image.len(), false)?;
        image.cells.write(0, &object.image);
        let kernels = object.kernels.into_iter();
        let kernels = kernels.map(|info| Kernel::new(self, &image, info).map(Arc::new));
        Ok(Module { kernels: kernels.collect::<Result<_, _>>()? })
    }

    pub(crate) fn memory(&self) -> MutexGuard<'_, AddressSpace> {
        self.memory.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Buffer {
    /// The address by which kernels know the buffer. The host cannot dereference it.
    pub fn address(&self) -> u64 {
        self.allocation.address
    }

    pub(crate) fn allocation(&self) -> &Arc<Allocation> {
        &self.allocation
    }

    /// Copies `data` into the buffer, starting at byte `offset`.
    pub fn write(&self, offset: usize, data: &[u8]) -> Result<(), Error> {
        let (address, bytes) = (self.address().wrapping_add(offset as u64), data.len());
        self.allocation.offset(address, bytes).ok_or(Error::InvalidRange { address, bytes })?;
        self.allocation.cells.write(offset, data);
        Ok(())
    }

    /// The buffer's contents, or an error if any byte of it was never written.
    pub fn read(&self) -> Result<Vec<u8>, Error> {
        let mut data = vec![0; self.allocation.cells.len()];
        match self.allocation.cells.read(0, &mut data) {
            Some(offset) => Err(Error::Unwritten(offset)),
            None => Ok(data),
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.device.memory().remove(self.address());
    }
}

impl Module {
    /// The kernel with this name.
    pub fn kernel(&self, name: &str) -> Result<Arc<Kernel>, Error> {
        let kernel = self.kernels.iter().find(|kernel| kernel.name() == name);
        kernel.cloned().ok_or_else(|| Error::UnknownKernel(name.into()))
    }
}
