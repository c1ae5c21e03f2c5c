//! AMD's HIP runtime, versions 5, 6 and 7.

mod libraries;

use std::ffi::c_char;

use fftsmith_ir::target_name;

pub(crate) use self::libraries::{NOT_INSTALLED, candidates};
use crate::Error;
use crate::api::{self, Common, Shared, call, functions};
use crate::driver::Handle;
use crate::gpu::{Count, Identity, Vendor};

pub(crate) const ARGUMENTS_END: usize = 3;

/// Version 6.1, as `hipRuntimeGetVersion` gives it.
const VERSION_6_1: i32 = 60_100_000;

/// `hipDeviceProp_t` as HIP 5 has it. Later versions keep this layout under the unsuffixed symbol.
#[repr(C, align(8))]
pub(crate) struct Properties {
    pub(crate) name: [u8; 256],
    _first: [u8; 20],
    pub(crate) wave_size: u32,
    _second: [u8; 56],
    /// Compute units, or on RDNA pairs of them.
    pub(crate) units: u32,
    _third: [u8; 56],
    pub(crate) architecture: [u8; 256],
    _rest: [u8; 140],
}

functions! {
    /// What only HIP has.
    Functions {
        error_name = hipGetErrorName(i32) -> *const c_char;
        version = hipRuntimeGetVersion(*mut i32) -> i32;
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

pub(crate) fn load(shared: &Shared) -> Result<Box<dyn Vendor>, Error> {
    let mut own = Functions::load(shared, 0)?;
    // SAFETY: from HIP 6 on, this is the name that fixes the layout of `Properties`.
    if let Ok(properties) = unsafe { shared.function("hipGetDevicePropertiesR0000") } {
        own.properties = properties;
    }
    Ok(Box::new(Hip { common: Common::load(shared, 0)?, own }))
}

impl Hip {
    fn properties(&self, ordinal: i32) -> Result<Properties, Error> {
        // SAFETY: the fields are all integers.
        let mut properties: Properties = unsafe { std::mem::zeroed() };
        // SAFETY: the function fills one `Properties`.
        unsafe { call!(self, self.own.properties, &mut properties, ordinal)? };
        Ok(properties)
    }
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

    fn count(&self) -> Result<Count, Error> {
        let mut count = 0;
        // SAFETY: the flags must be 0, and the second function writes one integer.
        let (started, counted) = unsafe {
            (call!(self, self.common.init, 0), call!(self, self.common.count, &mut count))
        };
        // Without a GPU, the versions of `hipInit` fail in different ways; the count is uniform.
        match counted {
            Err(none @ Error::Call { code: api::NO_DEVICE, .. }) => {
                Ok(Count::none(&started.err().unwrap_or(none)))
            }
            _ => started.and(counted).map(|()| Count::of(count)),
        }
    }

    fn size(&self, ordinal: i32) -> Result<Option<(String, u32)>, Error> {
        let Properties { architecture, wave_size, units, .. } = self.properties(ordinal)?;
        let processor = target_name::processor(&api::text(&architecture)).to_owned();
        Ok(Some((processor, if wave_size == 32 { 2 * units } else { units })))
    }

    fn open(&self, ordinal: i32) -> Result<Identity, Error> {
        let properties = self.properties(ordinal)?;
        Ok(Identity {
            target: api::text(&properties.architecture),
            description: api::text(&properties.name),
            translator: None,
            context: ordinal as Handle,
        })
    }

    fn current(&self) -> Result<(i32, Option<Handle>), Error> {
        let mut ordinal = 0;
        // SAFETY: the function writes one integer.
        unsafe { call!(self, self.own.get_device, &mut ordinal) }.map(|()| (ordinal, None))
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

    fn events_read_their_streams(&self) -> bool {
        true
    }

    fn captures_forbid_waiting(&self) -> bool {
        let mut version = 0;
        // SAFETY: the function writes one integer.
        unsafe { call!(self, self.own.version, &mut version) }.is_ok() && version < VERSION_6_1
    }

    fn max_groups(&self, workgroup_size: u32) -> u32 {
        // A dispatch counts work-items in 32 bits, and HIP reports its grid limit as an `int`.
        (u32::MAX / workgroup_size).min(i32::MAX as u32)
    }

    fn arguments_end(&self) -> usize {
        ARGUMENTS_END
    }
}
