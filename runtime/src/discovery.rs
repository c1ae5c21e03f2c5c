//! Finding devices.

use std::error::Error as _;
use std::ffi::OsString;
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use libloading::Library;

use crate::api::Shared;
use crate::cpu::Cpu;
use crate::gpu::{Gpu, Vendor};
use crate::{Device, Error, cuda, exit, hip, lock};

/// Where to look for devices.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The HIP runtime to load, instead of searching for it.
    pub hip_library: Option<PathBuf>,
}

/// One vendor's way to its GPUs.
struct Family {
    prefix: &'static str,
    api: &'static str,
    /// The device file that exists where the kernel has a driver for such a GPU.
    node: &'static str,
    files: Vec<OsString>,
    /// Whether the user chose the file, so that its absence is never passed over.
    chosen: bool,
    load: fn(&Shared) -> Result<Box<dyn Vendor>, Error>,
}

/// A library that has started, and those of its GPUs that are open.
struct Platform {
    prefix: &'static str,
    file: OsString,
    vendor: &'static dyn Vendor,
    devices: Vec<Mutex<Option<Device>>>,
}

static PLATFORMS: Mutex<Vec<&'static Platform>> = Mutex::new(Vec::new());

impl Device {
    /// The host's processor.
    pub fn cpu() -> Self {
        static CPU: OnceLock<Device> = OnceLock::new();
        *CPU.get_or_init(|| {
            let driver = Box::leak(Box::new(Cpu::new()));
            let description = format!("{} processor", std::env::consts::ARCH);
            Self::new("cpu".into(), "cpu".into(), description, driver)
                .expect("opening the CPU only allocates a few bytes")
        })
    }
}

impl Search {
    fn families(&self) -> [Family; 2] {
        let amd = Family {
            prefix: "hip",
            api: "HIP",
            node: "/dev/kfd",
            files: self.hip_library.clone().map_or_else(hip::candidates, |file| vec![file.into()]),
            chosen: self.hip_library.is_some(),
            load: hip::load,
        };
        let nvidia = Family {
            prefix: "cuda",
            api: "CUDA",
            node: "/dev/nvidiactl",
            files: cuda::candidates(),
            chosen: false,
            load: cuda::load,
        };
        [amd, nvidia]
    }

    /// Opens `cpu`, `hip[:N]` or `cuda[:N]`.
    pub fn open(&self, name: &str) -> Result<Device, Error> {
        if name == "cpu" {
            return Ok(Device::cpu());
        }
        let (prefix, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        match (self.families().iter().find(|family| family.prefix == prefix), ordinal.parse()) {
            (Some(family), Ok(ordinal)) => family.platform()?.open(ordinal),
            _ => Err(Error::Name(name.into())),
        }
    }

    /// The first AMD GPU, else the first NVIDIA GPU, and the CPU only if there is neither.
    pub fn best(&self) -> Result<Device, Error> {
        let mut failure = None;
        for family in self.families() {
            match family.gpus().and_then(|gpus| gpus.map(|gpus| gpus.open(0)).transpose()) {
                Ok(Some(device)) => return Ok(device),
                Ok(None) => {}
                Err(error) if family.chosen => return Err(error),
                // An integrated GPU without a runtime must not hide the other vendor's card.
                Err(error) => {
                    tracing::warn!("{error}");
                    failure = failure.or(Some(error));
                }
            }
        }
        failure.map_or_else(|| Ok(Device::cpu()), Err)
    }

    /// Every device in order of preference, with an error in place of each that cannot be used.
    pub fn all(&self) -> Vec<Result<Device, Error>> {
        let gpus = self.families().into_iter().flat_map(|family| match family.gpus() {
            Ok(Some(gpus)) => (0..gpus.devices.len()).map(|ordinal| gpus.open(ordinal)).collect(),
            Ok(None) => Vec::new(),
            Err(error) => vec![Err(error)],
        });
        gpus.chain([Ok(Device::cpu())]).collect()
    }
}

impl Family {
    /// The platform if it has GPUs, and an error if the system has one that it cannot reach.
    fn gpus(&self) -> Result<Option<&'static Platform>, Error> {
        let present = Path::new(self.node).exists();
        let unusable = |reason| Err(Error::Unusable { node: self.node, reason });
        match self.platform() {
            Ok(platform) if !platform.devices.is_empty() => Ok(Some(platform)),
            // Both libraries report no GPU to a user who may not open the device file.
            Ok(_) => match OpenOptions::new().read(true).write(true).open(self.node) {
                Err(denied) if present => unusable(denied.into()),
                _ => Ok(None),
            },
            Err(error) if self.chosen => Err(error),
            Err(error) if present => unusable(error.into()),
            Err(error @ (Error::Library { .. } | Error::Symbol { .. })) => {
                tracing::debug!("{error}");
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    fn platform(&self) -> Result<&'static Platform, Error> {
        if exit::has_begun() {
            return Err(Error::Exiting);
        }
        let mut platforms = lock(&PLATFORMS);
        let mut attempts = Vec::new();
        for file in &self.files {
            let same = |known: &&&Platform| known.prefix == self.prefix && known.file == *file;
            if let Some(platform) = platforms.iter().find(same) {
                return Ok(platform);
            }
            // SAFETY: this runs the initialisers of a vendor's library, or of one the user chose.
            match unsafe { Library::new(file) } {
                Ok(library) => {
                    let platform = Box::leak(Box::new(self.start(library, file)?));
                    platforms.push(platform);
                    return Ok(platform);
                }
                Err(error) => {
                    let file = file.display();
                    let reason = error.source().map_or(error.to_string(), ToString::to_string);
                    attempts.push(format!(
                        "{file} ({})",
                        reason.trim_start_matches(&format!("{file}: "))
                    ));
                }
            }
        }
        Err(Error::Library { api: self.api, attempts })
    }

    fn start(&self, library: Library, file: &OsString) -> Result<Platform, Error> {
        let library = Box::leak(Box::new(library));
        let vendor = (self.load)(&Shared { library, file: file.display().to_string() })?;
        let devices = (0..vendor.count()?).map(|_| Mutex::new(None)).collect();
        exit::watch();
        Ok(Platform { prefix: self.prefix, file: file.clone(), vendor: Box::leak(vendor), devices })
    }
}

impl Platform {
    fn open(&self, ordinal: usize) -> Result<Device, Error> {
        let name = format!("{}:{ordinal}", self.prefix);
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
        exit::watch();
        tracing::debug!("opened {device:?} through {}", self.file.display());
        Ok(*slot.insert(device))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn without_library(node: &'static str) -> Family {
        let [amd, _] = Search::default().families();
        Family { node, files: vec!["libno-such-hip.so".into()], ..amd }
    }

    #[test]
    fn a_missing_library_is_an_error_only_beside_a_gpu() {
        assert!(matches!(without_library("/no/such/node").gpus(), Ok(None)));
        let Err(error) = without_library(env!("CARGO_MANIFEST_DIR")).gpus() else {
            panic!("a GPU without a library was passed over");
        };
        assert!(matches!(error, Error::Unusable { .. }));
        assert!(error.to_string().contains("libno-such-hip.so"), "{error}");
    }
}
