//! Loading a vendor's library, and opening its GPUs.

use std::error::Error as _;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Mutex;

use libloading::os::unix::Library;

use crate::api::Shared;
use crate::gpu::{Count, Gpu, Vendor};
use crate::{Device, Error, exit, lock};

/// How to find and load one vendor's library.
pub(super) struct Loader {
    /// What the names of its devices start with.
    pub(super) prefix: &'static str,
    pub(super) api: &'static str,
    /// The files to try, in order.
    pub(super) files: Vec<OsString>,
    /// What to say if none of them exists.
    pub(super) absence: String,
    pub(super) load: fn(&Shared) -> Result<Box<dyn Vendor>, Error>,
}

/// A library that has started, and those of its GPUs that are open.
pub(super) struct Platform {
    prefix: &'static str,
    pub(super) file: OsString,
    /// It is never unloaded.
    _library: &'static libloading::Library,
    /// The loader's handle, which is the same under each of the library's names.
    handle: usize,
    pub(super) vendor: &'static dyn Vendor,
    pub(super) count: Count,
    devices: Vec<Mutex<Option<Device>>>,
}

static PLATFORMS: Mutex<Vec<&'static Platform>> = Mutex::new(Vec::new());

impl Loader {
    /// The platform of the first file that loads. A process starts each library once.
    pub(super) fn platform(&self) -> Result<&'static Platform, Error> {
        if exit::has_begun() {
            return Err(Error::Exiting);
        }
        let mut fault = None;
        for file in &self.files {
            // SAFETY: this runs the initialisers of a vendor's library, or of one the user chose.
            match unsafe { Library::new(file) } {
                Ok(library) => {
                    if let Some(fault) = fault {
                        tracing::warn!("using {}, since {fault}", file.display());
                    }
                    return self.start(library, file);
                }
                Err(error) => fault = fault.or_else(|| self::fault(file, &error)),
            }
        }
        let (api, is_installed) = (self.api, fault.is_some());
        Err(Error::Library { api, is_installed, cause: fault.unwrap_or(self.absence.clone()) })
    }

    fn start(&self, library: Library, file: &OsStr) -> Result<&'static Platform, Error> {
        let (raw, mut platforms) = (library.into_raw(), lock(&PLATFORMS));
        // SAFETY: the handle has just come from a library.
        let library = unsafe { Library::from_raw(raw) };
        let (prefix, handle) = (self.prefix, raw.addr());
        if let Some(known) = platforms.iter().find(|it| (it.prefix, it.handle) == (prefix, handle))
        {
            return Ok(known);
        }
        let library = &*Box::leak(Box::new(library.into()));
        let vendor = (self.load)(&Shared { library, file: file.display().to_string() })?;
        let count = vendor.count()?;
        exit::watch();
        let devices = (0..count.gpus).map(|_| Mutex::new(None)).collect();
        let (file, vendor) = (file.into(), Box::leak(vendor));
        let platform = Box::leak(Box::new(Platform {
            prefix,
            file,
            _library: library,
            handle,
            vendor,
            count,
            devices,
        }));
        platforms.push(platform);
        Ok(platform)
    }
}

/// Why a file does not load, unless it is simply not there.
fn fault(file: &OsStr, error: &libloading::Error) -> Option<String> {
    let reason = error.source().map_or(error.to_string(), ToString::to_string);
    // The loader starts with the name that it was given if it finds nothing on its path. Otherwise
    // it starts with a whole path, or with the name of a library that this one needs.
    let (path, own) = (Path::new(file), format!("{}: ", file.display()));
    let is_searched = path.components().count() == 1;
    let exists = if is_searched { !reason.starts_with(&own) } else { path.exists() };
    exists.then(|| format!("{} fails to load: {}", file.display(), reason.trim_start_matches(&own)))
}

impl Platform {
    pub(super) fn name(&self, ordinal: usize) -> String {
        format!("{}:{ordinal}", self.prefix)
    }

    pub(super) fn open(&self, ordinal: usize) -> Result<Device, Error> {
        let name = self.name(ordinal);
        let Some(slot) = self.devices.get(ordinal) else {
            let library = self.file.display().to_string();
            return Err(Error::Absent { name, library, count: self.devices.len() });
        };
        let mut slot = lock(slot);
        if let Some(device) = slot.filter(|it| !matches!(it.check(), Err(Error::Reset { .. }))) {
            return Ok(device);
        }
        let identity = self.vendor.open(ordinal as i32)?;
        let driver = Box::leak(Box::new(Gpu::new(self.vendor, &name, ordinal as i32, &identity)));
        let device = Device::new(name, identity.target, identity.description, driver)?;
        if self.vendor.events_read_their_streams() {
            device.create_proxy()?;
        }
        exit::watch();
        tracing::debug!("opened {device:?} through {}", self.file.display());
        Ok(*slot.insert(device))
    }
}
