//! The functions of HIP and CUDA, as tables filled at run time.
//!
//! Results are plain integers, since a newer library may return a code that no enum of ours lists.

use std::ffi::{CStr, c_char, c_void};

use libloading::Library;

use crate::Error;
use crate::driver::Handle;

/// The results that HIP and CUDA number alike, and that are not merely failures.
pub(crate) const OUT_OF_MEMORY: i32 = 2;
pub(crate) const NO_DEVICE: i32 = 100;
pub(crate) const INVALID_CONTEXT: i32 = 201;
pub(crate) const CONTEXT_DESTROYED: i32 = 709;
pub(crate) const FORBIDDEN_IN_CAPTURE: i32 = 900;

/// The flag of a stream that does not wait for the default stream.
pub(crate) const NON_BLOCKING: u32 = 1;

/// The flag of an event that only orders work.
pub(crate) const UNTIMED: u32 = 2;

/// The handles that name a stream without being one.
pub(crate) const LEGACY_STREAM: Handle = 1;
pub(crate) const PER_THREAD_STREAM: Handle = 2;

/// The mode of a thread that may allocate and wait while graphs are captured.
pub(crate) const CAPTURE_RELAXED: i32 = 2;

/// Attributes of an address.
pub(crate) const POINTER_ON_DEVICE: i32 = 3;
pub(crate) const POINTER_ON_HOST: i32 = 4;
pub(crate) const POINTER_BUFFER_ID: i32 = 7;
pub(crate) const POINTER_ORDINAL: i32 = 9;
pub(crate) const POINTER_MAPPED: i32 = 13;

/// The kind of external memory that a file descriptor names, and the flag of a dedicated one.
pub(crate) const OPAQUE_FD: u32 = 1;
pub(crate) const DEDICATED: u32 = 1;

/// `hipExternalMemoryHandleDesc` and CUDA's like of it. HIP 5 lacks the reserved part.
#[derive(Default)]
#[repr(C)]
pub(crate) struct ExternalHandle {
    pub(crate) kind: u32,
    pub(crate) _padding: u32,
    pub(crate) descriptor: i32,
    pub(crate) _other_handles: [u32; 3],
    pub(crate) bytes: u64,
    pub(crate) flags: u32,
    pub(crate) _reserved: [u32; 17],
}

/// The same of `hipExternalMemoryBufferDesc`.
#[derive(Default)]
#[repr(C)]
pub(crate) struct ExternalRange {
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
    pub(crate) _flags_and_reserved: [u32; 18],
}

/// The keys of a launch's packed arguments.
pub(crate) const ARGUMENTS_POINTER: usize = 1;
pub(crate) const ARGUMENTS_SIZE: usize = 2;

/// A library that stays loaded: neither vendor's survives being unloaded.
#[derive(Clone)]
pub(crate) struct Shared {
    pub(crate) library: &'static Library,
    pub(crate) file: String,
}

/// A function, with its name for messages.
#[derive(Clone, Copy)]
pub(crate) struct NamedFunction<F> {
    pub(crate) name: &'static str,
    pub(crate) call: F,
}

impl Shared {
    /// # Safety
    ///
    /// `F` is the type of the function.
    pub(crate) unsafe fn function<F: Copy>(
        &self,
        name: &'static str,
    ) -> Result<NamedFunction<F>, Error> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        match unsafe { self.library.get::<F>(name) } {
            Ok(symbol) => Ok(NamedFunction { name, call: *symbol }),
            Err(_) => Err(Error::Symbol { library: self.file.clone(), symbol: name }),
        }
    }
}

/// A function's symbol for each vendor, its parameters and its result, to compare with headers.
#[cfg(test)]
pub(crate) type Signature = (&'static [&'static str], &'static [&'static str], &'static str);

/// Declares a table of functions, each with one symbol for each vendor that has it.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident {
        $($field:ident = $($symbol:ident)|+ ($($parameter:ty),*) -> $result:ty;)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub(crate) struct $table {
            $(pub(crate) $field: $crate::api::NamedFunction<unsafe extern "C" fn($($parameter),*) -> $result>,)*
        }

        impl $table {
            #[cfg(test)]
            pub(crate) const SIGNATURES: &[$crate::api::Signature] = &[
                $((&[$(stringify!($symbol)),+], &[$(stringify!($parameter)),*], stringify!($result)),)*
            ];

            /// Looks up the symbols in one column of the table.
            pub(crate) fn load(shared: &$crate::api::Shared, column: usize) -> Result<Self, Error> {
                // SAFETY: the `headers` tests compare each type with the vendor's declaration.
                unsafe { Ok(Self { $($field: shared.function([$(stringify!($symbol)),+][column])?,)* }) }
            }
        }
    };
}
pub(crate) use functions;

functions! {
    /// What the two vendors declare alike but for the name.
    Common {
        init = hipInit | cuInit(u32) -> i32;
        count = hipGetDeviceCount | cuDeviceGetCount(*mut i32) -> i32;
        allocate = hipMalloc | cuMemAlloc_v2(*mut usize, usize) -> i32;
        free = hipFree | cuMemFree_v2(usize) -> i32;
                pin = hipHostMalloc | cuMemHostAlloc(*mut usize, usize, u32) -> i32;
        unpin = hipHostFree | cuMemFreeHost(usize) -> i32;
        attributes = hipDrvPointerGetAttributes | cuPointerGetAttributes(
            u32, *mut i32, *mut *mut c_void, usize
        ) -> i32;
        import = hipImportExternalMemory | cuImportExternalMemory(
            *mut Handle, *const ExternalHandle
        ) -> i32;
        map_import = hipExternalMemoryGetMappedBuffer | cuExternalMemoryGetMappedBuffer(
            *mut usize, Handle, *const ExternalRange
        ) -> i32;
        destroy_import = hipDestroyExternalMemory | cuDestroyExternalMemory(Handle) -> i32;
        upload = hipMemcpyHtoDAsync | cuMemcpyHtoDAsync_v2(usize, *const u8, usize, Handle) -> i32;
        download = hipMemcpyDtoHAsync | cuMemcpyDtoHAsync_v2(*mut u8, usize, usize, Handle) -> i32;
        copy = hipMemcpyDtoDAsync | cuMemcpyDtoDAsync_v2(usize, usize, usize, Handle) -> i32;
        fill = hipMemsetD8Async | cuMemsetD8Async(usize, u8, usize, Handle) -> i32;
        create_stream = hipStreamCreateWithFlags | cuStreamCreate(*mut Handle, u32) -> i32;
        destroy_stream = hipStreamDestroy | cuStreamDestroy_v2(Handle) -> i32;
        synchronize_stream = hipStreamSynchronize | cuStreamSynchronize(Handle) -> i32;
        synchronize_device = hipDeviceSynchronize | cuCtxSynchronize() -> i32;
        wait = hipStreamWaitEvent | cuStreamWaitEvent(Handle, Handle, u32) -> i32;
        is_capturing = hipStreamIsCapturing | cuStreamIsCapturing(Handle, *mut i32) -> i32;
        swap_capture_mode = hipThreadExchangeStreamCaptureMode | cuThreadExchangeStreamCaptureMode(
            *mut i32
        ) -> i32;
        create_event = hipEventCreateWithFlags | cuEventCreate(*mut Handle, u32) -> i32;
        destroy_event = hipEventDestroy | cuEventDestroy_v2(Handle) -> i32;
        record = hipEventRecord | cuEventRecord(Handle, Handle) -> i32;
        synchronize_event = hipEventSynchronize | cuEventSynchronize(Handle) -> i32;
        elapsed = hipEventElapsedTime | cuEventElapsedTime(*mut f32, Handle, Handle) -> i32;
        unload = hipModuleUnload | cuModuleUnload(Handle) -> i32;
        function = hipModuleGetFunction | cuModuleGetFunction(*mut Handle, Handle, *const c_char) -> i32;
        launch = hipModuleLaunchKernel | cuLaunchKernel(
            Handle, u32, u32, u32, u32, u32, u32, u32, Handle, *mut *mut c_void, *mut *mut c_void
        ) -> i32;
    }
}

/// Calls a function of a table, and has `$vendor` turn a failure into an error.
macro_rules! call {
    ($vendor:expr, $function:expr $(, $argument:expr)*) => {
        match ($function.call)($($argument),*) {
            0 => Ok(()),
            code => Err($vendor.failure($function.name, code)),
        }
    };
}
pub(crate) use call;

/// The text before the first NUL.
pub(crate) fn text(bytes: &[u8]) -> String {
    let text = CStr::from_bytes_until_nul(bytes).map_or(bytes, CStr::to_bytes);
    String::from_utf8_lossy(text).trim().to_owned()
}
