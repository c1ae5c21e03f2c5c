//! AMD's HIP runtime, versions 5, 6 and 7.

use std::ffi::{OsString, c_char};
use std::path::PathBuf;

use libloading::os::unix;

use crate::Error;
use crate::api::{self, Common, Shared, call, functions};
use crate::driver::Handle;
use crate::gpu::{Identity, Vendor};

pub(crate) const ARGUMENTS_END: usize = 3;

/// `hipDeviceProp_t` as HIP 5 has it. Later versions keep this layout under the unsuffixed symbol.
#[repr(C, align(8))]
pub(crate) struct Properties {
    pub(crate) name: [u8; 256],
    _before: [u8; 140],
    pub(crate) architecture: [u8; 256],
    _after: [u8; 140],
}

functions! {
    /// What only HIP has.
    Functions {
        error_name = hipGetErrorName(i32) -> *const c_char;
        take_error = hipGetLastError() -> i32;
        device_of = hipGetStreamDeviceId(Handle) -> i32;
        properties = hipGetDeviceProperties(*mut Properties, i32) -> i32;
        get_device = hipGetDevice(*mut i32) -> i32;
        set_device = hipSetDevice(i32) -> i32;
        load_module = hipModuleLoadData(*mut Handle, *const u8) -> i32;
    }
}

struct Hip {
    common: Common,
    own: Functions,
}

/// Whether the process has loaded a library of this name.
fn is_loaded(name: &str) -> bool {
    const RTLD_NOLOAD: i32 = 4;
    // SAFETY: nothing is loaded, so no initializer runs.
    unsafe { unix::Library::open(Some(name), unix::RTLD_LAZY | RTLD_NOLOAD) }.is_ok()
}

/// The files to try: those on the loader's path, then those of ROCm's own directories.
///
/// One that is loaded already comes first. An application such as PyTorch may bring its own, whose
/// memory and streams no other knows.
pub(crate) fn candidates() -> Vec<OsString> {
    let files = ["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5", "libamdhip64.so"];
    let roots = std::env::var_os("ROCM_PATH").filter(|root| !root.is_empty());
    let roots = roots.into_iter().chain(["/opt/rocm".into()]).map(PathBuf::from);
    let installed = roots.flat_map(|root| files.map(|file| root.join("lib").join(file).into()));
    let mut names = files;
    names.sort_by_cached_key(|name| !is_loaded(name));
    names.map(OsString::from).into_iter().chain(installed).collect()
}

pub(crate) fn load(shared: &Shared) -> Result<Box<dyn Vendor>, Error> {
    let mut own = Functions::load(shared, 0)?;
    // SAFETY: from HIP 6 on, this is the name that fixes the layout of `Properties`.
    if let Ok(properties) = unsafe { shared.entry("hipGetDevicePropertiesR0000") } {
        own.properties = properties;
    }
    Ok(Box::new(Hip { common: Common::load(shared, 0)?, own }))
}

impl Vendor for Hip {
    fn common(&self) -> &Common {
        &self.common
    }

    fn error_name(&self, code: i32) -> *const c_char {
        // SAFETY: the function takes any code.
        unsafe { (self.own.error_name.call)(code) }
    }

    fn forget_error(&self) {
        // From HIP 7 on, the last error outlasts later calls that succeed.
        // SAFETY: the function takes nothing.
        unsafe { (self.own.take_error.call)() };
    }

    fn count(&self) -> Result<usize, Error> {
        let mut count = 0;
        // SAFETY: the flags must be 0, and the second function writes one integer.
        let (started, counted) = unsafe {
            (call!(self, self.common.init, 0), call!(self, self.common.count, &mut count))
        };
        // Without a GPU, the versions of `hipInit` fail in different ways; the count is uniform.
        match counted {
            Err(Error::Call { code: api::NO_DEVICE, .. }) => Ok(0),
            _ => started.and(counted).map(|()| count.max(0) as usize),
        }
    }

    fn open(&self, ordinal: i32) -> Result<Identity, Error> {
        let mut properties =
            Properties { name: [0; _], _before: [0; _], architecture: [0; _], _after: [0; _] };
        // SAFETY: the function fills one `Properties`.
        unsafe { call!(self, self.own.properties, &mut properties, ordinal)? };
        Ok(Identity {
            target: api::text(&properties.architecture),
            description: api::text(&properties.name),
            translator: None,
            context: ordinal as Handle,
        })
    }

    fn enter(&self, context: Handle) -> Result<Option<Handle>, Error> {
        let mut current = 0;
        // SAFETY: the function writes one integer.
        unsafe { call!(self, self.own.get_device, &mut current)? };
        if current as Handle == context {
            return Ok(None);
        }
        self.leave(context).map(|()| Some(current as Handle))
    }

    fn leave(&self, previous: Handle) -> Result<(), Error> {
        // SAFETY: the function takes any ordinal.
        unsafe { call!(self, self.own.set_device, previous as i32) }
    }

    unsafe fn context_of(&self, stream: Handle) -> Result<Handle, Error> {
        // SAFETY: the function takes any handle, and gives -1 for one that it does not know.
        Ok(unsafe { (self.own.device_of.call)(stream) } as Handle)
    }

    fn load_module(&self, code: &[u8], _: &mut String) -> Result<Handle, Error> {
        let mut module = 0;
        // SAFETY: the callers of `Device::load` vouch that this is a whole code object.
        unsafe { call!(self, self.own.load_module, &mut module, code.as_ptr())? };
        Ok(module)
    }

    unsafe fn allow_shared(&self, _: Handle, _: u32) -> Result<(), Error> {
        // A launch may use all of the LDS without asking.
        Ok(())
    }

    fn takes_descriptors(&self) -> bool {
        false
    }

    fn max_groups(&self, workgroup_size: u32) -> u32 {
        // A dispatch counts work-items in 32 bits, and HIP reports its grid limit as an `int`.
        (u32::MAX / workgroup_size).min(i32::MAX as u32)
    }

    fn arguments_end(&self) -> usize {
        ARGUMENTS_END
    }
}
