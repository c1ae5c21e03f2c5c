//! NVIDIA's CUDA driver API. It needs no toolkit.

pub(crate) mod overlap;

use std::ffi::{OsString, c_char, c_void};
use std::sync::Arc;
use std::{fs, ptr, slice};

use self::overlap::Overlap;
use crate::Error;
use crate::api::{self, Common, Shared, call, functions};
use crate::driver::Handle;
use crate::gpu::{Count, Identity, Vendor};

pub(crate) const ARGUMENTS_END: usize = 0;
pub(crate) const STUB_LIBRARY: i32 = 34;
pub(crate) const CAPABILITY_MAJOR: i32 = 75;
pub(crate) const CAPABILITY_MINOR: i32 = 76;
pub(crate) const MAX_DYNAMIC_SHARED: i32 = 8;
pub(crate) const ERROR_LOG: i32 = 5;
pub(crate) const ERROR_LOG_SIZE: i32 = 6;
pub(crate) const INPUT_PTX: i32 = 1;

/// The driver's release, such as 570.86.15. Its API tells only which CUDA it supports.
const RELEASE_FILE: &str = "/sys/module/nvidia/version";

functions! {
    /// What only CUDA has.
    Functions {
        error_name = cuGetErrorName(i32, *mut *const c_char) -> i32;
        device = cuDeviceGet(*mut i32, i32) -> i32;
        name = cuDeviceGetName(*mut c_char, i32, i32) -> i32;
        attribute = cuDeviceGetAttribute(*mut i32, i32, i32) -> i32;
        retain = cuDevicePrimaryCtxRetain(*mut Handle, i32) -> i32;
        current = cuCtxGetCurrent(*mut Handle) -> i32;
        current_device = cuCtxGetDevice(*mut i32) -> i32;
        context_of = cuStreamGetCtx(Handle, *mut Handle) -> i32;
        push = cuCtxPushCurrent_v2(Handle) -> i32;
        pop = cuCtxPopCurrent_v2(*mut Handle) -> i32;
        load_module = cuModuleLoadDataEx(*mut Handle, *const u8, u32, *mut i32, *mut *mut c_void) -> i32;
        set_attribute = cuFuncSetAttribute(Handle, i32, i32) -> i32;
        version = cuDriverGetVersion(*mut i32) -> i32;
        create_link = cuLinkCreate_v2(u32, *mut i32, *mut *mut c_void, *mut Handle) -> i32;
        add_to_link = cuLinkAddData_v2(
            Handle, i32, *mut u8, usize, *const c_char, u32, *mut i32, *mut *mut c_void
        ) -> i32;
        complete_link = cuLinkComplete(Handle, *mut *mut c_void, *mut usize) -> i32;
        destroy_link = cuLinkDestroy(Handle) -> i32;
    }
}

struct Cuda {
    common: Common,
    own: Functions,
    overlap: Option<Overlap>,
}

/// What to say if there is none of the [`candidates`].
pub(crate) const NOT_INSTALLED: &str = "there is no libcuda.so.1 on the loader's path";

/// The files to try.
pub(crate) fn candidates() -> Vec<OsString> {
    vec!["libcuda.so.1".into(), "libcuda.so".into()]
}

pub(crate) fn load(shared: &Shared) -> Result<Box<dyn Vendor>, Error> {
    let (common, own) = (Common::load(shared, 1)?, Functions::load(shared, 0)?);
    Ok(Box::new(Cuda { common, own, overlap: Overlap::load(shared, 0).ok() }))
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

    fn count(&self) -> Result<Count, Error> {
        // SAFETY: the flags must be 0.
        match unsafe { call!(self, self.common.init, 0) } {
            Err(error @ Error::Call { code: api::NO_DEVICE | STUB_LIBRARY, .. }) => {
                return Ok(Count::none(&error));
            }
            started => started?,
        }
        let mut count = 0;
        // SAFETY: the function writes one integer.
        unsafe { call!(self, self.common.count, &mut count)? };
        Ok(Count::of(count))
    }

    fn open(&self, ordinal: i32) -> Result<Identity, Error> {
        let (mut device, mut major, mut minor, mut context) = (0, 0, 0, 0);
        let (mut name, mut version) = ([0_u8; 256], 0);
        // SAFETY: each function writes one value, or at most the stated length of the name.
        unsafe {
            call!(self, self.own.device, &mut device, ordinal)?;
            call!(self, self.own.name, name.as_mut_ptr().cast(), name.len() as i32, device)?;
            call!(self, self.own.attribute, &mut major, CAPABILITY_MAJOR, device)?;
            call!(self, self.own.attribute, &mut minor, CAPABILITY_MINOR, device)?;
            call!(self, self.own.version, &mut version)?;
            // The primary context is the one that CUDA's own libraries use, so they can share
            // our buffers and streams. It is held until the process ends.
            call!(self, self.own.retain, &mut context, device)?;
        }
        let (target, description) = (format!("sm_{major}{minor}"), api::text(&name));
        let release = fs::read_to_string(RELEASE_FILE).unwrap_or_default();
        let translator = Some(format!("{version} {} {target} {description}", release.trim()));
        Ok(Identity { target, description, translator, context })
    }

    fn current(&self) -> Result<(i32, Option<Handle>), Error> {
        let (mut context, mut ordinal) = (0, 0);
        // SAFETY: the function writes one handle.
        unsafe { call!(self, self.own.current, &mut context)? };
        if context != 0 {
            // SAFETY: the function writes one integer.
            unsafe { call!(self, self.own.current_device, &mut ordinal)? };
        }
        Ok((ordinal, (context != 0).then_some(context)))
    }

    fn enter(&self, context: Handle) -> Result<Option<Handle>, Error> {
        let mut current = 0;
        // SAFETY: the function writes one handle.
        unsafe { call!(self, self.own.current, &mut current)? };
        if current == context {
            return Ok(None);
        }
        // SAFETY: the context was retained by `open`, and is never released.
        unsafe { call!(self, self.own.push, context) }.map(|()| Some(context))
    }

    fn leave(&self, _: Handle) -> Result<(), Error> {
        let mut popped = 0;
        // SAFETY: the function writes one handle.
        unsafe { call!(self, self.own.pop, &mut popped) }
    }

    unsafe fn context_of(&self, stream: Handle) -> Result<Handle, Error> {
        let mut context = 0;
        // SAFETY: the caller vouches for the stream, and the function writes one handle.
        unsafe { call!(self, self.own.context_of, stream, &mut context) }.map(|()| context)
    }

    fn load_module(&self, code: &[u8], log: &mut String) -> Result<Handle, Error> {
        // PTX must end in a NUL, which does a cubin no harm.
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

    fn translate(&self, code: &[u8]) -> Result<Arc<[u8]>, Error> {
        let (mut ptx, mut link) = ([code, &[0]].concat(), 0);
        let (options, values) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: there are no options, so the target is the current GPU. It writes one handle.
        unsafe { call!(self, self.own.create_link, 0, options, values, &mut link)? };
        let (text, length, name) = (ptx.as_mut_ptr(), ptx.len(), c"kernel.ptx".as_ptr());
        let (mut cubin, mut bytes) = (ptr::null_mut(), 0);
        // SAFETY: the text ends in a NUL, which its length counts. The cubin belongs to the link,
        // and is copied before that is destroyed.
        unsafe {
            let image = call!(
                self,
                self.own.add_to_link,
                link,
                INPUT_PTX,
                text,
                length,
                name,
                0,
                options,
                values
            )
            .and_then(|()| call!(self, self.own.complete_link, link, &mut cubin, &mut bytes))
            .map(|()| slice::from_raw_parts(cubin.cast::<u8>(), bytes).into());
            call!(self, self.own.destroy_link, link).and(image)
        }
    }

    unsafe fn allow_shared(&self, function: Handle, bytes: u32) -> Result<(), Error> {
        if bytes == 0 {
            return Ok(());
        }
        let bytes = i32::try_from(bytes).unwrap_or(i32::MAX);
        // SAFETY: the caller vouches for the function.
        unsafe { call!(self, self.own.set_attribute, function, MAX_DYNAMIC_SHARED, bytes) }
    }

    fn overlap(&self, code: &[u8]) -> Option<Overlap> {
        let mut version = 0;
        // SAFETY: the function writes one integer.
        unsafe { (self.own.version.call)(&mut version) };
        self.overlap.filter(|_| overlap::is_possible(version, code))
    }

    fn takes_descriptors(&self) -> bool {
        true
    }

    fn max_groups(&self, _: u32) -> u32 {
        i32::MAX as u32
    }

    fn arguments_end(&self) -> usize {
        ARGUMENTS_END
    }
}
