//! The GPU that a plan is made for, which is the one that the calling thread has selected.

use std::env;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::sync::Mutex;

use crate::fault::{Cause, Fault, Outcome, require};
use crate::library::*;
use crate::registry::lock;

/// The GPUs of one vendor that have been opened.
pub struct Devices {
    is_amd: bool,
    opened: Mutex<Opened>,
}

struct Opened {
    devices: Vec<Pointer>,
    packs: Vec<Vec<u8>>,
}

pub static AMD: Devices = Devices::new(true);
pub static NVIDIA: Devices = Devices::new(false);

/// A GPU that has been reset is never current again.
fn is_current(device: Pointer) -> bool {
    let mut answer = 0;
    fftsmith_device_is_current(device, &mut answer).check().is_ok() && answer != 0
}

fn add_pack(device: Pointer, pack: &[u8]) -> Outcome {
    // SAFETY: the size is the slice's.
    unsafe { fftsmith_device_add_pack(device, pack.as_ptr(), pack.len()) }.check()
}

/// A directory beside the file in which rocFFT would keep its kernels, which is left alone.
fn rocfft_cache() -> Option<CString> {
    let file = env::var_os("ROCFFT_RTC_CACHE_PATH")
        .filter(|_| env::var_os("FFTSMITH_CACHE_DIR").is_none())?;
    match file.as_bytes() {
        b"" => None,
        // These are how users turn rocFFT's cache off.
        b"/dev/null" | b":memory:" => Some(CString::default()),
        file => CString::new([file, b".fftsmith"].concat()).ok(),
    }
}

impl Devices {
    const fn new(is_amd: bool) -> Self {
        Self { is_amd, opened: Mutex::new(Opened { devices: Vec::new(), packs: Vec::new() }) }
    }

    pub fn current(&self) -> Outcome<Pointer> {
        let mut opened = lock(&self.opened);
        if let Some(device) = opened.devices.iter().copied().rfind(|&it| is_current(it)) {
            return Ok(device);
        }
        let (name, mut device) = (if self.is_amd { c"hip:current" } else { c"cuda:current" }, 0);
        // SAFETY: the name ends in a NUL.
        let outcome = unsafe { fftsmith_device_open(name.as_ptr(), &mut device) }.check();
        outcome.map_err(|mut fault: Fault| {
            fault.cause = Cause::NoDevice;
            fault
        })?;
        if let Err(fault) = self.set_up(device, &opened.packs) {
            return fftsmith_device_close(device).check().and(Err(fault));
        }
        opened.devices.push(device);
        Ok(device)
    }

    fn set_up(&self, device: Pointer, packs: &[Vec<u8>]) -> Outcome {
        let fault = "CUDA contexts other than a GPU's primary one are not supported";
        require(is_current(device), Cause::Unsupported, fault)?;
        if let Some(path) = rocfft_cache().filter(|_| self.is_amd) {
            // SAFETY: the path ends in a NUL.
            unsafe { fftsmith_device_set_cache_dir(device, path.as_ptr()) }.check()?;
        }
        packs.iter().try_for_each(|pack| add_pack(device, pack))
    }

    /// Has the later plans of every GPU search a pack.
    pub fn add_pack(&self, pack: &[u8]) -> Outcome {
        let current = self.current()?;
        add_pack(current, pack)?;
        let mut opened = lock(&self.opened);
        opened
            .devices
            .iter()
            .filter(|&&it| it != current)
            .try_for_each(|&it| add_pack(it, pack))?;
        opened.packs.push(pack.to_vec());
        Ok(())
    }
}
