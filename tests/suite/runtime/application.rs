//! An application's own calls of HIP or CUDA.

use std::ffi::c_void;
use std::os::fd::{FromRawFd, OwnedFd};
use std::time::Duration;
use std::{ptr, thread};

use fftsmith::{Buffer, Device, Error, Stream};
use hip_sim::Usage;
use libloading::Library;

use crate::arrays::C32;
use crate::devices;

const NOT_READY: i32 = 600;
const NON_BLOCKING: usize = 1;

pub struct Application {
    library: &'static Library,
    /// The device's name in fftsmith.
    name: &'static str,
}

/// The address of a result.
fn out<T>(place: &mut T) -> usize {
    ptr::from_mut(place).expose_provenance()
}

impl Application {
    /// Starts the library of a GPU of the suite, and makes that GPU current.
    pub fn new(gpu: &str) -> Self {
        let (name, file) = match gpu {
            "cuda" => ("cuda:0", "libcuda.so.1".into()),
            "gfx942" => ("hip:0", devices::simulator()),
            _ => ("hip:1", devices::simulator()),
        };
        // SAFETY: it is the library that fftsmith loads too, and is never unloaded.
        let library = Box::leak(Box::new(unsafe { Library::new(file) }.unwrap()));
        let application = Self { library, name };
        application.call(["hipInit", "cuInit"], &[0]);
        application.make_current();
        application
    }

    pub fn is_cuda(&self) -> bool {
        self.name == "cuda:0"
    }

    /// Calls HIP's or CUDA's function. Every one here takes integers and addresses, in registers.
    fn try_call(&self, names: [&str; 2], arguments: &[usize]) -> i32 {
        type Function = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> i32;
        let [a, b, c, d, e] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
        // SAFETY: each caller passes what the header asks for, and further registers are ignored.
        unsafe {
            self.library.get::<Function>(names[usize::from(self.is_cuda())]).unwrap()(a, b, c, d, e)
        }
    }

    fn call(&self, names: [&str; 2], arguments: &[usize]) {
        assert_eq!(self.try_call(names, arguments), 0, "{names:?}");
    }

    /// Calls a function whose first argument is the place of its result.
    fn get(&self, names: [&str; 2], arguments: &[usize]) -> usize {
        let mut result = 0_usize;
        self.call(names, &[&[out(&mut result)], arguments].concat());
        result
    }

    pub fn open(&self) -> Result<Device, Error> {
        devices::options().name(self.name).open()
    }

    pub fn make_current(&self) {
        let context = match self.is_cuda() {
            true => self.get(["", "cuDevicePrimaryCtxRetain"], &[0]),
            false => usize::from(self.name == "hip:1"),
        };
        self.call(["hipSetDevice", "cuCtxSetCurrent"], &[context]);
    }

    /// This thread's device or context.
    pub fn current(&self) -> usize {
        self.get(["hipGetDevice", "cuCtxGetCurrent"], &[])
    }

    /// Resets the GPU. CUDA's context stays inactive until someone retains it again.
    pub fn reset(&self) {
        self.call(["hipDeviceReset", "cuDevicePrimaryCtxReset_v2"], &[0]);
    }

    pub fn allocate(&self, bytes: usize) -> usize {
        self.get(["hipMalloc", "cuMemAlloc_v2"], &[bytes])
    }

    /// Pinned and managed memory, which only CUDA has here.
    pub fn allocate_on_host(&self, bytes: usize) -> [usize; 2] {
        const ATTACH_GLOBAL: usize = 1;
        let managed = self.get(["", "cuMemAllocManaged"], &[bytes, ATTACH_GLOBAL]);
        [self.get(["", "cuMemAllocHost_v2"], &[bytes]), managed]
    }

    pub fn free_bytes(&self) -> usize {
        self.get(["hipMemGetInfo", "cuMemGetInfo_v2"], &[out(&mut 0_usize)])
    }

    pub fn free(&self, address: usize) {
        self.call(["hipFree", "cuMemFree_v2"], &[address]);
    }

    pub fn write(&self, address: usize, data: &[C32]) {
        let arguments = [address, data.as_ptr().expose_provenance(), size_of_val(data)];
        self.call(["hipMemcpyHtoD", "cuMemcpyHtoD_v2"], &arguments);
        self.synchronize(0);
    }

    pub fn upload(&self, data: &[C32]) -> usize {
        let address = self.allocate(size_of_val(data));
        self.write(address, data);
        address
    }

    /// It does not wait for streams from [`create_stream`](Self::create_stream).
    pub fn read(&self, address: usize, len: usize) -> Vec<C32> {
        let mut data = vec![C32::ZERO; len];
        let arguments = [data.as_mut_ptr().expose_provenance(), address, size_of_val(&data[..])];
        self.call(["hipMemcpyDtoH", "cuMemcpyDtoH_v2"], &arguments);
        data
    }

    /// New memory, as its address and as a file. `bytes` is a multiple of 2 MiB.
    pub fn export(&self, bytes: usize) -> (usize, OwnedFd) {
        let (address, descriptor) = if self.is_cuda() {
            // Pinned memory that a descriptor can name, on device 0, to read and write.
            let (mut properties, mut access) = ([1_u32, 1, 1, 0, 0, 0, 0, 0], [1_u32, 0, 3]);
            let memory = self.get(["", "cuMemCreate"], &[bytes, out(&mut properties)]);
            let address = self.get(["", "cuMemAddressReserve"], &[bytes]);
            self.call(["", "cuMemMap"], &[address, bytes, 0, memory]);
            self.call(["", "cuMemSetAccess"], &[address, bytes, out(&mut access), 1]);
            (address, self.get(["", "cuMemExportToShareableHandle"], &[memory, 1]))
        } else {
            let address = self.allocate(bytes);
            (address, self.get(["hipMemGetHandleForAddressRange", ""], &[address, bytes, 1]))
        };
        // SAFETY: the descriptor is new, and is the caller's to close.
        (address, unsafe { OwnedFd::from_raw_fd(descriptor as i32) })
    }

    pub fn create_stream(&self) -> usize {
        self.get(["hipStreamCreateWithFlags", "cuStreamCreate"], &[NON_BLOCKING])
    }

    pub fn destroy_stream(&self, stream: usize) {
        self.call(["hipStreamDestroy", "cuStreamDestroy_v2"], &[stream]);
    }

    pub fn synchronize(&self, stream: usize) {
        self.call(["hipStreamSynchronize", "cuStreamSynchronize"], &[stream]);
    }

    /// Delays a stream, so that work that should follow it and does not runs first. The simulator
    /// delays all work anyway.
    pub fn hold(&self, stream: usize) {
        extern "C" fn sleep(_: *mut c_void) {
            thread::sleep(Duration::from_millis(30));
        }
        if self.is_cuda() {
            self.call(["", "cuLaunchHostFunc"], &[stream, sleep as *const () as usize]);
        }
    }

    pub fn is_busy(&self, stream: usize) -> bool {
        let code = self.try_call(["hipStreamQuery", "cuStreamQuery"], &[stream]);
        assert!(matches!(code, 0 | NOT_READY), "{code}");
        code == NOT_READY
    }

    /// Captures what `work` queues on a stream, in the strictest mode, as a graph to launch.
    pub fn capture(
        &self,
        stream: usize,
        work: impl FnOnce() -> Result<(), Error>,
    ) -> Result<usize, Error> {
        let mut graph = 0_usize;
        self.call(["hipStreamBeginCapture", "cuStreamBeginCapture_v2"], &[stream, 0]);
        work()?;
        self.call(["hipStreamEndCapture", "cuStreamEndCapture"], &[stream, out(&mut graph)]);
        Ok(self.get(["hipGraphInstantiateWithFlags", "cuGraphInstantiateWithFlags"], &[graph]))
    }

    pub fn launch(&self, graph: usize, stream: usize) {
        self.call(["hipGraphLaunch", "cuGraphLaunch"], &[graph, stream]);
    }

    /// The simulator's last error on this thread.
    pub fn last_error(&self) -> i32 {
        self.try_call(["hipGetLastError", ""], &[])
    }

    /// Has the simulator fail one in so many calls, or none for 0.
    pub fn inject_failures(&self, one_in: usize) {
        self.call(["hipSimInjectFailures", ""], &[one_in, one_in]);
    }

    /// What the simulator holds.
    pub fn usage(&self) -> Option<Usage> {
        let mut usage = Usage::default();
        (!self.is_cuda()).then(|| self.call(["hipSimGetUsage", ""], &[out(&mut usage)]))?;
        Some(usage)
    }
}

/// A stream of the application's, which the test keeps live while it uses the result.
pub fn lend_stream(device: &Device, stream: usize) -> Result<Stream, Error> {
    // SAFETY: each test sees to that.
    unsafe { device.borrow_stream(ptr::with_exposed_provenance_mut(stream)) }
}

/// Memory of the application's, which the test keeps valid and whose uses it orders.
pub fn lend<T: fftsmith::Element>(
    device: &Device,
    address: usize,
    len: usize,
) -> Result<Buffer<T>, Error> {
    // SAFETY: each test sees to that.
    unsafe { Buffer::borrow(device, ptr::with_exposed_provenance_mut(address), len) }
}

pub fn handle(stream: &Stream) -> usize {
    // SAFETY: the tests destroy no such handle, and use none after its stream.
    unsafe { stream.as_raw() }.expose_provenance()
}
