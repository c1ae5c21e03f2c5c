//! What every kind of device can do.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use fftsmith_ir::Binary;

use crate::Error;

/// A driver's word for a stream, an event, a module or a function.
pub(crate) type Handle = usize;

/// A CPU's kernel. It takes its arguments, a first workgroup, their number, and its scratch.
pub(crate) type EntryPoint = unsafe extern "C" fn(*const u64, u64, u64, *mut u8);

/// Memory, a stream or an event, which dropping releases.
pub(crate) trait Resource: Send + Sync {
    /// The driver's word for it; for memory, its address.
    fn handle(&self) -> Handle;
}

/// A loaded kernel, which dropping unloads once its launches have ended.
pub(crate) trait Function: Send + Sync {
    /// Queues `groups` workgroups. The last of `words` is spare, for the driver's own use.
    ///
    /// # Safety
    ///
    /// The stream is the device's; on the CPU, which has no queues, it is the address of a
    /// [`Team`](crate::team::Team) with scratch for the kernel. The other words are arguments on which the kernel is sound.
    unsafe fn launch(&self, stream: Handle, groups: u64, words: &mut [u64]) -> Result<(), Error>;

    /// Its code, if the host runs it.
    fn on_host(&self) -> Option<EntryPoint> {
        None
    }
}

/// Where the bytes of a transfer come from and go to.
#[derive(Clone, Copy)]
pub(crate) enum Transfer {
    Upload { from: *const u8, to: usize },
    Download { from: usize, to: *mut u8 },
    Copy { from: usize, to: usize },
    Zero { to: usize },
}

/// Where an address lies, as a device sees it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Place {
    /// Its kernels can reach it.
    Here,
    OtherGpu,
    /// It is ordinary memory of the host, or no memory.
    Unknown,
}

/// One device. Every handle that a method takes must be a live one of this device.
pub(crate) trait Driver: Send + Sync {
    /// Memory aligned to 64 bytes, or `None` if there is too little. `bytes` is not 0.
    ///
    /// Freeing it waits for all of the device's work.
    fn allocate(&'static self, bytes: usize) -> Result<Option<Box<dyn Resource>>, Error>;

    /// The same for page-locked memory of the host.
    fn pin(&'static self, bytes: usize) -> Result<Option<Box<dyn Resource>>, Error> {
        self.allocate(bytes)
    }

    /// Maps all `bytes` of the memory that a file stands for. `bytes` is not 0.
    fn import(
        &'static self,
        file: OwnedFd,
        bytes: usize,
        dedicated: bool,
    ) -> Result<Box<dyn Resource>, Error>;

    fn create_stream(&'static self) -> Result<Box<dyn Resource>, Error>;

    /// An event. Only one that is `timed` serves for `elapsed`.
    fn create_event(&'static self, timed: bool) -> Result<Box<dyn Resource>, Error>;

    /// Names an allocation that is never freed, by whose loss a reset shows. From then on, every
    /// call after a reset fails and no resource is released.
    fn watch(&self, _address: usize) -> Result<(), Error> {
        Ok(())
    }

    /// Runs several calls at the fixed cost of one.
    fn batch(&self, calls: &mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error> {
        calls()
    }

    /// Where each of two addresses lies.
    fn locate(&self, _addresses: [usize; 2]) -> Result<[Place; 2], Error> {
        Ok([Place::Here; 2])
    }

    /// Whether the application's own work on this thread would go to this device.
    fn is_current(&self) -> Result<bool, Error> {
        Ok(true)
    }

    /// Whether a live stream of any of its library's devices is one of this device.
    unsafe fn has_stream(&self, _stream: Handle) -> Result<bool, Error> {
        Ok(true)
    }

    /// Whether a stream's work goes into a graph instead of running.
    unsafe fn is_capturing(&self, _stream: Handle) -> Result<bool, Error> {
        Ok(false)
    }

    /// Loads a kernel from `image`, which is its code or what [`translate`](Self::translate) made of that.
    fn load(&'static self, binary: &Binary, image: &Arc<[u8]>) -> Result<Box<dyn Function>, Error>;

    /// All that shapes the result of `translate`, if `load` has to compile.
    fn translator(&self) -> Option<&str> {
        None
    }

    /// A binary's code in the form that `load` takes fastest.
    fn translate(&self, code: &[u8]) -> Result<Arc<[u8]>, Error> {
        Ok(code.into())
    }

    /// Queues a transfer between two ranges that stay valid until it ends and do not overlap.
    unsafe fn transfer(&self, stream: Handle, what: Transfer, bytes: usize) -> Result<(), Error>;

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<(), Error>;

    unsafe fn record(&self, stream: Handle, event: Handle) -> Result<(), Error>;

    /// Holds back the stream's later work until the event, without blocking the host.
    unsafe fn wait(&self, stream: Handle, event: Handle) -> Result<(), Error>;

    unsafe fn synchronize_event(&self, event: Handle) -> Result<(), Error>;

    /// The seconds between two events that have happened.
    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<f64, Error>;
}
