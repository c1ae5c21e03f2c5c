//! NVIDIA's CUDA driver API. It needs no toolkit.

use std::ffi::{OsString, c_char, c_void};
use std::ptr;

use crate::Error;
use crate::api::{self, Common, Shared, call, functions};
use crate::driver::Handle;
use crate::gpu::{Identity, Vendor};

pub(crate) const ARGUMENTS_END: usize = 0;
pub(crate) const STUB_LIBRARY: i32 = 34;
pub(crate) const CAPABILITY_MAJOR: i32 = 75;
pub(crate) const CAPABILITY_MINOR: i32 = 76;
pub(crate) const MAX_DYNAMIC_SHARED: i32 = 8;
pub(crate) const ERROR_LOG: i32 = 5;
pub(crate) const ERROR_LOG_SIZE: i32 = 6;

functions! {
    /// What only CUDA has.
    Functions {
        error_name = cuGetErrorName(i32, *mut *const c_char) -> i32;
        device = cuDeviceGet(*mut i32, i32) -> i32;
        name = cuDeviceGetName(*mut c_char, i32, i32) -> i32;
        attribute = cuDeviceGetAttribute(*mut i32, i32, i32) -> i32;
        retain = cuDevicePrimaryCtxRetain(*mut Handle, i32) -> i32;
        push = cuCtxPushCurrent_v2(Handle) -> i32;
        pop = cuCtxPopCurrent_v2(*mut Handle) -> i32;
        load_module = cuModuleLoadDataEx(*mut Handle, *const u8, u32, *mut i32, *mut *mut c_void) -> i32;
        set_attribute = cuFuncSetAttribute(Handle, i32, i32) -> i32;
    }
}

struct Cuda {
    common: Common,
    own: Functions,
}

/// The files to try.
pub(crate) fn candidates() -> Vec<OsString> {
    vec!["libcuda.so.1".into(), "libcuda.so".into()]
}

pub(crate) fn load(shared: &Shared) -> Result<Box<dyn Vendor>, Error> {
    Ok(Box::new(Cuda { common: Common::load(shared, 1)?, own: Functions::load(shared, 0)? }))
}

impl Vendor for Cuda {
    fn common(&self) -> &Common {
        &self.common
    }

    fn error_name(&self, code: i32) -> *const c_char {
        let mut name = ptr::null();
        // SAFETY: the function writes one pointer, which is null for an unknown code.
        unsafe { (self.own.error_name.call)(code, &mut name) };
        name
    }

    fn count(&self) -> Result<usize, Error> {
        // SAFETY: the flags must be 0.
        match unsafe { call!(self, self.common.init, 0) } {
            Err(Error::Call { code: api::NO_DEVICE | STUB_LIBRARY, .. }) => return Ok(0),
            started => started?,
        }
        let mut count = 0;
        // SAFETY: the function writes one integer.
        unsafe { call!(self, self.common.count, &mut count)? };
        Ok(count.max(0) as usize)
    }

    fn open(&self, ordinal: i32) -> Result<Identity, Error> {
        let (mut device, mut major, mut minor, mut context) = (0, 0, 0, 0);
        let mut name = [0_u8; 256];
        // SAFETY: each function writes one value, or at most the stated length of the name.
        unsafe {
            call!(self, self.own.device, &mut device, ordinal)?;
            call!(self, self.own.name, name.as_mut_ptr().cast(), name.len() as i32, device)?;
            call!(self, self.own.attribute, &mut major, CAPABILITY_MAJOR, device)?;
            call!(self, self.own.attribute, &mut minor, CAPABILITY_MINOR, device)?;
            // The primary context is the one that CUDA's own libraries use, so they can share
            // our buffers and streams. It is held until the process ends.
            call!(self, self.own.retain, &mut context, device)?;
        }
        Ok(Identity {
            target: format!("sm_{major}{minor}"),
            description: api::text(&name),
            context,
        })
    }

    fn enter(&self, context: Handle) -> Result<Option<Handle>, Error> {
        // SAFETY: the context was retained by `open`, and is never released.
        unsafe { call!(self, self.own.push, context) }.map(|()| Some(context))
    }

    fn leave(&self, _: Handle) -> Result<(), Error> {
        let mut popped = 0;
        // SAFETY: the function writes one handle.
        unsafe { call!(self, self.own.pop, &mut popped) }
    }

    fn load_module(&self, code: &[u8], log: &mut String) -> Result<Handle, Error> {
        let ptx = [code, &[0]].concat();
        let mut messages = vec![0_u8; 8192];
        let mut options = [ERROR_LOG, ERROR_LOG_SIZE];
        // An option that is a number is passed in place of the pointer.
        let mut values: [*mut c_void; 2] =
            [messages.as_mut_ptr().cast(), ptr::without_provenance_mut(messages.len())];
        let (options, values, mut module) = (options.as_mut_ptr(), values.as_mut_ptr(), 0);
        // SAFETY: the text ends in a NUL, there are two options, and the log has the stated size.
        let loaded = unsafe {
            call!(self, self.own.load_module, &mut module, ptx.as_ptr(), 2, options, values)
        };
        *log = api::text(&messages);
        loaded.map(|()| module)
    }

    unsafe fn allow_shared(&self, function: Handle, bytes: u32) -> Result<(), Error> {
        if bytes == 0 {
            return Ok(());
        }
        let bytes = i32::try_from(bytes).unwrap_or(i32::MAX);
        // SAFETY: the caller vouches for the function.
        unsafe { call!(self, self.own.set_attribute, function, MAX_DYNAMIC_SHARED, bytes) }
    }

    fn max_groups(&self, _: u32) -> u32 {
        i32::MAX as u32
    }

    fn arguments_end(&self) -> usize {
        ARGUMENTS_END
    }
}
