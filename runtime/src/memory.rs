//! Memory on a device.

use std::os::fd::OwnedFd;
use std::sync::Mutex;

use crate::device::BLANK_BYTES;
use crate::driver::{Place, Resource, Transfer};
use crate::uses::Uses;
use crate::{Access, Device, Error, Stream, exit, lock};

/// An allocation, aligned to 64 bytes, or a borrowed range. Dropping an allocation waits for the
/// work that uses it.
///
/// The methods panic on a range outside it, or on a stream or memory of another device.
pub struct Memory {
    device: Device,
    address: usize,
    bytes: usize,
    /// `None` if it is borrowed.
    owned: Option<Owned>,
}

struct Owned {
    /// `None` on the CPU, where work has ended when it has been queued.
    uses: Option<Mutex<Uses>>,
    _allocation: Box<dyn Resource>,
}

impl Device {
    /// Memory that holds arbitrary bytes.
    pub fn allocate(self, bytes: usize) -> Result<Memory, Error> {
        // Drivers round sizes up, which must not wrap.
        let possible = isize::try_from(bytes).is_ok();
        let allocation =
            if possible { self.0.driver.allocate(bytes.max(BLANK_BYTES))? } else { None };
        let allocation =
            allocation.ok_or_else(|| Error::OutOfMemory { device: self.name().into(), bytes })?;
        Ok(Memory::own(self, allocation, bytes))
    }

    /// All `bytes` of the memory that another API or process has exported as a file.
    ///
    /// # Safety
    ///
    /// The memory has that size, and others do not access it in conflict with the result's users.
    pub unsafe fn import(
        self,
        file: OwnedFd,
        bytes: usize,
        dedicated: bool,
    ) -> Result<Memory, Error> {
        if bytes == 0 || isize::try_from(bytes).is_err() {
            return Err(Error::Import { bytes, cause: "no memory has that size".into() });
        }
        Ok(Memory::own(self, self.0.driver.import(file, bytes, dedicated)?, bytes))
    }

    /// Whether the driver knows an address, which is then no ordinary memory of the host.
    pub fn has_memory(self, address: usize) -> Result<bool, Error> {
        Ok(self.0.driver.locate([address; 2])?[0] != Place::Unknown)
    }

    /// Someone else's memory, if this device can reach both its ends. Nothing remembers its uses.
    ///
    /// # Safety
    ///
    /// The range stays valid until the result is dropped and all work on it has ended. The caller
    /// orders that work, and all other accesses, wherever they conflict.
    pub unsafe fn borrow(self, address: usize, bytes: usize) -> Result<Memory, Error> {
        let refuse = |reason| Err(self.unreachable("the memory", address, reason));
        // SAFETY: the caller vouches for the range, and it is given out only if it can be reached.
        let memory = unsafe { self.borrow_unchecked(address, bytes) };
        if bytes == 0 {
            return Ok(memory);
        }
        let last = address.checked_add(bytes - 1).filter(|&last| isize::try_from(last).is_ok());
        let (1.., Some(last)) = (address, last) else {
            return refuse("it is null, or longer than any memory");
        };
        match self.0.driver.locate([address, last])? {
            [Place::Here, Place::Here] => Ok(memory),
            [Place::Here, _] => refuse("its allocation is shorter than the length given"),
            [Place::OtherGpu, _] => refuse("it is another GPU's"),
            [Place::Unknown, _] => refuse("it is ordinary memory of the host, or has been freed"),
        }
    }

    /// The same without asking the driver.
    ///
    /// # Safety
    ///
    /// As for [`borrow`](Self::borrow), and this device can reach the range.
    pub unsafe fn borrow_unchecked(self, address: usize, bytes: usize) -> Memory {
        let address = if bytes == 0 { self.blank() } else { address };
        Memory { device: self, address, bytes, owned: None }
    }

    /// Memory that holds zeros.
    pub fn allocate_zeroed(self, bytes: usize) -> Result<Memory, Error> {
        let memory = self.allocate(bytes)?;
        // The CPU's is zero already, and its pages are best first touched by those who use them.
        if !self.is_cpu() {
            // SAFETY: the range was just allocated.
            unsafe { self.stream().transfer_now(Transfer::Zero { to: memory.address() }, bytes)? };
        }
        Ok(memory)
    }

    /// Memory that holds a copy of `bytes`.
    pub fn upload(self, bytes: &[u8]) -> Result<Memory, Error> {
        let mut memory = self.allocate(bytes.len())?;
        memory.write(0, bytes)?;
        Ok(memory)
    }
}

impl Memory {
    fn own(device: Device, allocation: Box<dyn Resource>, bytes: usize) -> Self {
        let address = allocation.handle();
        let uses = (!device.is_cpu()).then(Mutex::default);
        let owned = Some(Owned { uses, _allocation: allocation });
        Self { device, address, bytes, owned }
    }

    #[inline]
    pub(crate) fn uses(&self) -> Option<&Mutex<Uses>> {
        self.owned.as_ref()?.uses.as_ref()
    }

    fn settle(&self, access: Access) -> Result<(), Error> {
        match self.uses() {
            // In a forked child, a thread of the parent may have left the lock taken.
            Some(_) if exit::has_begun() => Err(Error::Exiting),
            uses => uses.map_or(Ok(()), |uses| lock(uses).settle(access)),
        }
    }

    /// The device that holds it.
    #[inline]
    pub fn device(&self) -> Device {
        self.device
    }

    /// The address of its first byte, on the device.
    #[inline]
    pub fn address(&self) -> usize {
        self.address
    }

    /// Its size.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    fn range(&self, offset: usize, bytes: usize) -> usize {
        assert!(offset <= self.bytes && bytes <= self.bytes - offset, "a range is out of bounds");
        self.address() + offset
    }

    /// Waits for the work that uses it.
    pub fn wait(&self) -> Result<(), Error> {
        self.settle(Access::Write)
    }

    /// Waits for the work that uses it, and copies `from` to `offset`.
    pub fn write(&mut self, offset: usize, from: &[u8]) -> Result<(), Error> {
        let what = Transfer::Upload { from: from.as_ptr(), to: self.range(offset, from.len()) };
        self.settle(Access::Write)?;
        // SAFETY: the range is inside the allocation, which nothing else uses.
        unsafe { self.device.stream().transfer_now(what, from.len()) }
    }

    /// Waits for the work that writes it, and fills `to` from `offset`.
    pub fn read(&self, offset: usize, to: &mut [u8]) -> Result<(), Error> {
        let what = Transfer::Download { from: self.range(offset, to.len()), to: to.as_mut_ptr() };
        self.settle(Access::Read)?;
        // SAFETY: the range is inside the allocation, which nothing writes.
        unsafe { self.device.stream().transfer_now(what, to.len()) }
    }

    /// Queues a copy of all of `from` to the start of this memory.
    pub fn copy_from(&mut self, from: &Self, stream: &Stream) -> Result<(), Error> {
        let what = Transfer::Copy { from: from.address(), to: self.range(0, from.bytes) };
        let memory = [(from, Access::Read), (&*self, Access::Write)];
        // SAFETY: the ranges are inside two allocations, which `submit` keeps for the copy.
        stream.submit(memory.into_iter(), || unsafe { stream.transfer(what, from.bytes) })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(uses) = self.uses.as_ref().filter(|_| !exit::has_begun()) {
            lock(uses).drain();
        }
    }
}
