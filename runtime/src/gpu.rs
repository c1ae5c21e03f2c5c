//! The driver of a GPU: all that HIP and CUDA do alike.

mod current;
mod foreign;

use std::ffi::{CStr, CString, c_char, c_void};
use std::os::fd::OwnedFd;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once, OnceLock};

use fftsmith_ir::Binary;

use crate::api::{self, Common, NamedFunction, call};
use crate::cuda::overlap::Overlap;
use crate::driver::{Driver, Function, Handle, Place, Resource, Transfer};
use crate::{Error, exit};

/// What a vendor's library says of one GPU.
pub(crate) struct Identity {
    pub(crate) target: String,
    pub(crate) description: String,
    /// The version of the driver's compiler with the GPU, if there is [`Vendor::translate`].
    pub(crate) translator: Option<String>,
    /// What [`Vendor::enter`] takes to make this GPU current.
    pub(crate) context: Handle,
}

/// How many GPUs a library has.
pub(crate) struct Count {
    pub(crate) gpus: usize,
    /// If it has none, how its start failed.
    pub(crate) complaint: Option<String>,
}

impl Count {
    pub(crate) fn of(gpus: i32) -> Self {
        Self { gpus: gpus.max(0) as usize, complaint: None }
    }

    pub(crate) fn none(cause: &Error) -> Self {
        Self { gpus: 0, complaint: Some(cause.to_string()) }
    }
}

/// Where the vendors differ.
pub(crate) trait Vendor: Send + Sync {
    fn common(&self) -> &Common;

    /// The library's name for a result: a static string, or null.
    fn error_name(&self, code: i32) -> *const c_char;

    /// Keeps a failure that we report ourselves from showing up in the application's own checks.
    fn forget_error(&self) {}

    /// Starts the library, and counts its GPUs.
    fn count(&self) -> Result<Count, Error>;

    /// A GPU's processor and compute units, unless the library numbers its GPUs best first.
    fn size(&self, _ordinal: i32) -> Result<Option<(String, u32)>, Error> {
        Ok(None)
    }

    fn open(&self, ordinal: i32) -> Result<Identity, Error>;

    /// The ordinal of the GPU that the application has made current on this thread, and what
    /// [`enter`](Self::enter) takes for it, unless that is still to be made.
    fn current(&self) -> Result<(i32, Option<Handle>), Error>;

    /// Makes a GPU current on this thread, and returns what `leave` needs to undo that, if any.
    fn enter(&self, context: Handle) -> Result<Option<Handle>, Error>;

    fn leave(&self, previous: Handle) -> Result<(), Error>;

    /// What [`enter`](Self::enter) takes for the GPU of a live stream.
    unsafe fn context_of(&self, stream: Handle) -> Result<Handle, Error>;

    /// Loads a module on the current GPU. `log` receives the messages of the driver's compiler.
    fn load_module(&self, code: &[u8], log: &mut String) -> Result<Handle, Error>;

    /// Compiles a module to machine code for the current GPU, unless it is that already.
    fn translate(&self, code: &[u8]) -> Result<Arc<[u8]>, Error> {
        Ok(code.into())
    }

    /// Lets a live function be launched with this much dynamic shared memory.
    unsafe fn allow_shared(&self, function: Handle, bytes: u32) -> Result<(), Error>;

    /// The launch that sets a kernel up while the one before runs, if this code allows that.
    fn overlap(&self, _code: &[u8]) -> Option<Overlap> {
        None
    }

    /// Whether the library closes the descriptor of memory that it is asked to import.
    fn takes_descriptors(&self) -> bool;

    /// Whether waiting for an event reads the stream that it was recorded on, even a destroyed one.
    fn events_read_their_streams(&self) -> bool {
        false
    }

    /// Whether a capture on any stream makes waiting for another fail, whatever the thread's mode.
    fn captures_forbid_waiting(&self) -> bool {
        false
    }

    /// The most workgroups of this size in one launch.
    fn max_groups(&self, workgroup_size: u32) -> u32;

    /// The key that ends a launch's packed arguments.
    fn arguments_end(&self) -> usize;

    #[cold]
    fn failure(&self, function: &'static str, code: i32) -> Error {
        self.forget_error();
        let name = self.error_name(code);
        // SAFETY: a name that is not null is a static C string.
        let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) });
        let name = name.unwrap_or(c"an unknown code");
        Error::Call { function, code, name: name.to_string_lossy().into_owned() }
    }
}

/// One GPU of either vendor.
pub(crate) struct Gpu {
    vendor: &'static dyn Vendor,
    api: Common,
    name: String,
    ordinal: i32,
    context: Handle,
    translator: Option<String>,
    /// The address and the number of an allocation that only a reset frees.
    witness: OnceLock<(usize, u64)>,
    was_reset: AtomicBool,
    first_load: Once,
}

type HandleFn = unsafe extern "C" fn(Handle) -> i32;
type Release = NamedFunction<HandleFn>;
type Create = NamedFunction<unsafe extern "C" fn(*mut Handle, u32) -> i32>;

/// Something of a GPU, with the function that releases it.
struct Owned {
    gpu: &'static Gpu,
    handle: Handle,
    release: Release,
}

struct LoadedKernel {
    module: Owned,
    function: Handle,
    workgroup_size: u32,
    shared_bytes: u32,
    max_groups: u32,
    arguments_end: usize,
    overlap: Option<Overlap>,
    was_launched: AtomicBool,
    /// Some versions of HIP read the image again after loading it.
    _code: Arc<[u8]>,
}

impl Gpu {
    /// The memory of a call that allocates, or `None` if there was too little.
    fn allocated(
        &'static self,
        outcome: Result<(), Error>,
        handle: Handle,
        release: Release,
    ) -> Result<Option<Box<dyn Resource>>, Error> {
        match outcome {
            Ok(()) => Ok(Some(Box::new(Owned { gpu: self, handle, release }))),
            Err(Error::Call { code: api::OUT_OF_MEMORY, .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn new(
        vendor: &'static dyn Vendor,
        name: &str,
        ordinal: i32,
        identity: &Identity,
    ) -> Self {
        Self {
            vendor,
            api: *vendor.common(),
            name: name.into(),
            ordinal,
            context: identity.context,
            translator: identity.translator.clone(),
            witness: OnceLock::new(),
            was_reset: AtomicBool::new(false),
            first_load: Once::new(),
        }
    }

    /// Waits for the work of every stream, the application's too.
    ///
    /// Both libraries do so before they free memory. Unlike their call for just this purpose, that
    /// does no harm to a graph that is being captured.
    fn wait_for_all(&self) -> Result<(), Error> {
        let mut address = 0;
        // SAFETY: the first function writes one address, which the second takes.
        unsafe {
            match call!(self.vendor, self.api.allocate, &mut address, 1) {
                Ok(()) => call!(self.vendor, self.api.free, address),
                Err(_) => call!(self.vendor, self.api.synchronize_device),
            }
        }
    }

    /// Blocks until a stream's work or an event has ended.
    ///
    /// # Safety
    ///
    /// The handle is live, and is one that `wait` takes.
    unsafe fn block(&self, wait: NamedFunction<HandleFn>, handle: Handle) -> Result<(), Error> {
        // SAFETY: the caller vouches for the handle.
        self.relaxed(|| match unsafe { call!(self.vendor, wait, handle) } {
            Err(Error::Call { code: api::FORBIDDEN_IN_CAPTURE, .. })
                if self.vendor.captures_forbid_waiting() =>
            {
                self.wait_for_all()
            }
            result => result,
        })
    }

    fn create(
        &'static self,
        create: Create,
        flags: u32,
        release: Release,
    ) -> Result<Box<dyn Resource>, Error> {
        let mut handle = 0;
        // SAFETY: the function writes one handle.
        self.relaxed(|| unsafe { call!(self.vendor, create, &mut handle, flags) })?;
        Ok(Box::new(Owned { gpu: self, handle, release }))
    }

    fn load_kernel(
        &'static self,
        binary: &Binary,
        image: &Arc<[u8]>,
        log: &mut String,
    ) -> Result<LoadedKernel, Error> {
        let name = CString::new(binary.name.as_str())
            .map_err(|_| Error::Malformed("a kernel's name holds a NUL"))?;
        let handle = self.vendor.load_module(image, log)?;
        let module = Owned { gpu: self, handle, release: self.api.unload };
        let mut function = 0;
        // SAFETY: the module is live, the name ends in a NUL, and the function is the module's.
        unsafe {
            call!(self.vendor, self.api.function, &mut function, handle, name.as_ptr())?;
            self.vendor.allow_shared(function, binary.launch_bytes)?;
        }
        Ok(LoadedKernel {
            module,
            function,
            workgroup_size: binary.workgroup_size,
            shared_bytes: binary.launch_bytes,
            max_groups: self.vendor.max_groups(binary.workgroup_size),
            arguments_end: self.vendor.arguments_end(),
            overlap: self.vendor.overlap(&binary.code),
            was_launched: AtomicBool::new(false),
            _code: Arc::clone(image),
        })
    }
}

impl Driver for Gpu {
    fn allocate(&'static self, bytes: usize) -> Result<Option<Box<dyn Resource>>, Error> {
        let mut handle = 0;
        // SAFETY: the function writes one address.
        let outcome =
            self.relaxed(|| unsafe { call!(self.vendor, self.api.allocate, &mut handle, bytes) });
        self.allocated(outcome, handle, self.api.free)
    }

    fn pin(&'static self, bytes: usize) -> Result<Option<Box<dyn Resource>>, Error> {
        let mut handle = 0;
        // SAFETY: the function writes one address.
        let outcome =
            self.relaxed(|| unsafe { call!(self.vendor, self.api.pin, &mut handle, bytes, 0) });
        self.allocated(outcome, handle, self.api.unpin)
    }

    fn import(
        &'static self,
        file: OwnedFd,
        bytes: usize,
        dedicated: bool,
    ) -> Result<Box<dyn Resource>, Error> {
        self.relaxed(|| {
            let imported = self.import_memory(file, bytes, dedicated);
            imported.map_err(|cause| Error::Import { bytes, cause: cause.into() })
        })
    }

    fn create_stream(&'static self) -> Result<Box<dyn Resource>, Error> {
        self.create(self.api.create_stream, api::NON_BLOCKING, self.api.destroy_stream)
    }

    fn create_event(&'static self, timed: bool) -> Result<Box<dyn Resource>, Error> {
        let flags = if timed { 0 } else { api::UNTIMED };
        self.create(self.api.create_event, flags, self.api.destroy_event)
    }

    fn watch(&self, address: usize) -> Result<(), Error> {
        let number = self.current(|| self.allocation_number(address))?;
        self.witness.get_or_init(|| (address, number));
        Ok(())
    }

    fn batch(&self, calls: &mut dyn FnMut() -> Result<(), Error>) -> Result<(), Error> {
        self.current(calls)
    }

    fn locate(&self, [first, second]: [usize; 2]) -> Result<[Place; 2], Error> {
        self.unchecked(|| Ok([self.place_of(first)?, self.place_of(second)?]))
    }

    fn is_current(&self) -> Result<bool, Error> {
        self.current(|| Ok(()))?;
        let (ordinal, context) = self.vendor.current()?;
        Ok(ordinal == self.ordinal && context.is_none_or(|it| it == self.context))
    }

    unsafe fn has_stream(&self, stream: Handle) -> Result<bool, Error> {
        // SAFETY: the caller vouches for the stream.
        self.unchecked(|| Ok(unsafe { self.vendor.context_of(stream)? } == self.context))
    }

    unsafe fn is_capturing(&self, stream: Handle) -> Result<bool, Error> {
        let mut status = 0;
        // SAFETY: the caller vouches for the stream, and the function writes one integer.
        self.current(|| unsafe { call!(self.vendor, self.api.is_capturing, stream, &mut status) })?;
        Ok(status != 0)
    }

    fn load(&'static self, binary: &Binary, image: &Arc<[u8]>) -> Result<Box<dyn Function>, Error> {
        let kernel = self.relaxed(|| {
            let mut log = String::new();
            self.load_kernel(binary, image, &mut log).map_err(|cause| Error::Load {
                kernel: binary.name.clone(),
                cause: cause.into(),
                log,
            })
        })?;
        // Loading starts further parts of a library, which have exit handlers of their own.
        self.first_load.call_once(exit::watch);
        Ok(Box::new(kernel))
    }

    fn translator(&self) -> Option<&str> {
        self.translator.as_deref()
    }

    fn translate(&self, code: &[u8]) -> Result<Arc<[u8]>, Error> {
        self.relaxed(|| self.vendor.translate(code))
    }

    unsafe fn transfer(&self, stream: Handle, what: Transfer, bytes: usize) -> Result<(), Error> {
        let Self { vendor, api, .. } = self;
        // SAFETY: the caller vouches for the stream and both ranges.
        self.relaxed(|| unsafe {
            match what {
                Transfer::Upload { from, to } => call!(vendor, api.upload, to, from, bytes, stream),
                Transfer::Download { from, to } => {
                    call!(vendor, api.download, to, from, bytes, stream)
                }
                Transfer::Copy { from, to } => call!(vendor, api.copy, to, from, bytes, stream),
                Transfer::Zero { to } => call!(vendor, api.fill, to, 0, bytes, stream),
            }
        })
    }

    unsafe fn synchronize_stream(&self, stream: Handle) -> Result<(), Error> {
        // SAFETY: the caller vouches for the stream.
        unsafe { self.block(self.api.synchronize_stream, stream) }
    }

    unsafe fn record(&self, stream: Handle, event: Handle) -> Result<(), Error> {
        // SAFETY: the caller vouches for both handles.
        self.current(|| unsafe { call!(self.vendor, self.api.record, event, stream) })
    }

    unsafe fn wait(&self, stream: Handle, event: Handle) -> Result<(), Error> {
        // SAFETY: the caller vouches for both handles.
        self.current(|| unsafe { call!(self.vendor, self.api.wait, stream, event, 0) })
    }

    unsafe fn synchronize_event(&self, event: Handle) -> Result<(), Error> {
        // SAFETY: the caller vouches for the event.
        unsafe { self.block(self.api.synchronize_event, event) }
    }

    unsafe fn elapsed(&self, start: Handle, end: Handle) -> Result<f64, Error> {
        let mut millis = 0.0;
        // SAFETY: the caller vouches for the events, and the function writes one float.
        self.relaxed(|| unsafe { call!(self.vendor, self.api.elapsed, &mut millis, start, end) })?;
        Ok(f64::from(millis) / 1000.0)
    }
}

impl Resource for Owned {
    fn handle(&self) -> Handle {
        self.handle
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        let Self { gpu, handle, release } = *self;
        // SAFETY: the handle is released once, by the function that goes with it.
        gpu.release(|| unsafe { call!(gpu.vendor, release, handle) });
    }
}

impl Drop for LoadedKernel {
    fn drop(&mut self) {
        // A launch does not note its stream, which would take a lock and, if that is lent, an event.
        if *self.was_launched.get_mut() {
            self.module.gpu.release(|| self.module.gpu.wait_for_all());
        }
    }
}

/// The first workgroup and the number of workgroups of each part of a launch.
fn parts(groups: u64, most: u32) -> impl Iterator<Item = (u64, u32)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (first, count) = (next, (groups - next).min(most.into()));
        next += count;
        (count > 0).then_some((first, count as u32))
    })
}

impl Function for LoadedKernel {
    unsafe fn launch(&self, stream: Handle, groups: u64, words: &mut [u64]) -> Result<(), Error> {
        let Self { function, workgroup_size, shared_bytes, .. } = *self;
        let gpu = self.module.gpu;
        if !self.was_launched.load(Ordering::Relaxed) {
            self.was_launched.store(true, Ordering::Relaxed);
        }
        gpu.current(|| {
            for (first, count) in parts(groups, self.max_groups) {
                words[words.len() - 1] = first;
                let mut size = size_of_val(words);
                let mut packed: [*mut c_void; 5] = [
                    ptr::without_provenance_mut(api::ARGUMENTS_POINTER),
                    words.as_mut_ptr().cast(),
                    ptr::without_provenance_mut(api::ARGUMENTS_SIZE),
                    (&raw mut size).cast(),
                    ptr::without_provenance_mut(self.arguments_end),
                ];
                let (none, packed) = (ptr::null_mut(), packed.as_mut_ptr());
                // SAFETY: the caller vouches for the stream and the words, which the library
                // copies before it returns.
                let code = unsafe {
                    let (launch, x) = (gpu.api.launch.call, workgroup_size);
                    match self.overlap {
                        Some(it) => it.queue(function, [count, x, shared_bytes], stream, packed),
                        None => launch(
                            function,
                            count,
                            1,
                            1,
                            x,
                            1,
                            1,
                            shared_bytes,
                            stream,
                            none,
                            packed,
                        ),
                    }
                };
                if code != 0 {
                    return Err(gpu.vendor.failure(gpu.api.launch.name, code));
                }
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::parts;

    #[test]
    fn parts_cover_a_launch_once() {
        let split = |groups, most| parts(groups, most).collect::<Vec<_>>();
        assert_eq!(split(0, 5), []);
        assert_eq!(split(5, 5), [(0, 5)]);
        assert_eq!(split(11, 5), [(0, 5), (5, 5), (10, 1)]);
        assert_eq!(split(1 << 32, u32::MAX), [(0, u32::MAX), (u32::MAX.into(), 1)]);
    }
}
