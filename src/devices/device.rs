//! Choosing and opening devices.

use std::fmt;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fftsmith_runtime::{self as runtime, fork};

use super::context::Context;
use crate::calls::plan_cache::PlanCache;
use crate::compiler::{Sources, variable};
use crate::threads::slow;
use crate::{Error, Jit, Pack};

/// A GPU or the CPU. Clones are cheap.
///
/// Opening one name twice gives the same device, so buffers and streams pass between the two.
#[derive(Clone)]
pub struct Device {
    pub(crate) context: Arc<Context>,
    pub(crate) plans: Arc<PlanCache>,
}

/// Settings for opening a [`Device`]. Each that is set wins over its environment variable.
///
/// ```
/// let device = fftsmith::DeviceOptions::new().name("cpu").no_cache_dir().open()?;
/// assert_eq!(device.cache_dir(), None);
/// # Ok::<(), fftsmith::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
#[must_use]
pub struct DeviceOptions {
    name: Option<String>,
    sources: Sources,
    hip_library: Option<PathBuf>,
    threads: Option<NonZero<usize>>,
}

/// Runs work that may load and start a vendor's library.
fn opening<T>(work: impl FnOnce() -> T) -> T {
    fork::opening(|| slow::with_stack(work))
}

impl DeviceOptions {
    /// Leaves everything to the environment.
    pub fn new() -> Self {
        Self::default()
    }

    /// The device: `cpu`, `hip[:N]` or `cuda[:N]`. It replaces `FFTSMITH_DEVICE`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    crate::compiler::setters!();

    /// The HIP runtime to load instead of searching. It replaces `FFTSMITH_HIP_LIBRARY`.
    pub fn hip_library(self, file: impl Into<PathBuf>) -> Self {
        Self { hip_library: Some(file.into()), ..self }
    }

    /// The most threads that a call on the CPU runs on, the caller's included. It replaces
    /// `RAYON_NUM_THREADS`, without which there is one for each core, and 0 leaves it to that.
    ///
    /// The threads are fftsmith's own. With 1, it starts none.
    pub fn threads(self, count: usize) -> Self {
        Self { threads: NonZero::new(count), ..self }
    }

    /// Opens the named device, or else the best one, as [`Device::best`] describes.
    pub fn open(&self) -> Result<Device, Error> {
        let default = || variable("FFTSMITH_DEVICE").map(|name| name.display().to_string());
        self.wrap(opening(|| match self.name.clone().or_else(default) {
            Some(name) => self.search().open(&name),
            None => self.search().best(),
        }))
    }

    /// Opens every device, as [`Device::all`] describes.
    pub fn all(&self) -> Vec<Result<Device, Error>> {
        opening(|| self.search().all()).into_iter().map(|opened| self.wrap(opened)).collect()
    }

    fn search(&self) -> runtime::Search {
        let hip_library = self.hip_library.clone().or_else(|| variable("FFTSMITH_HIP_LIBRARY"));
        runtime::Search { hip_library }
    }

    fn wrap(&self, opened: Result<runtime::Device, runtime::Error>) -> Result<Device, Error> {
        match opened {
            Ok(device) => Ok(self.attach(device)),
            Err(error @ runtime::Error::Call { .. }) => Err(Error::unavailable(error)),
            Err(error) => Err(Error::device(error)),
        }
    }

    pub(crate) fn attach(&self, device: runtime::Device) -> Device {
        let sources = Sources { cache_dir: Some(self.sources.cache_dir()), ..self.sources.clone() };
        Device {
            context: Arc::new(Context::new(device, sources, self.threads)),
            plans: Arc::default(),
        }
    }
}

impl Device {
    /// The device that `FFTSMITH_DEVICE` names, else the first of [`all`](Self::all) that opens.
    ///
    /// It takes the CPU only where there is no GPU, or with a warning where no vendor's library is
    /// installed for one. Any other GPU that is present but unusable is an error.
    pub fn best() -> Result<Self, Error> {
        DeviceOptions::new().open()
    }

    /// The CPU.
    pub fn cpu() -> Self {
        let _section = fork::Section::brief();
        DeviceOptions::new().attach(runtime::Device::cpu())
    }

    /// The device `cpu`, `hip[:N]` or `cuda[:N]`. For `N`, `current` is the GPU that the application
    /// has selected on this thread.
    pub fn open(name: &str) -> Result<Self, Error> {
        DeviceOptions::new().name(name).open()
    }

    /// Every device in order of preference, with an error in place of each that cannot be used.
    pub fn all() -> Vec<Result<Self, Error>> {
        DeviceOptions::new().all()
    }

    /// `cpu`, `hip:N` or `cuda:N`.
    pub fn name(&self) -> &str {
        self.context.device.name()
    }

    /// What its kernels are compiled for, such as `gfx942:sramecc+:xnack-`, `sm_90` or `cpu`.
    pub fn target(&self) -> &str {
        self.context.device.target()
    }

    /// The product's name, as its driver gives it.
    pub fn description(&self) -> &str {
        self.context.device.description()
    }

    /// The directory in which its plans keep compiled kernels, if any.
    pub fn cache_dir(&self) -> Option<&Path> {
        self.context.sources.cache_dir.as_ref()?.as_deref()
    }

    /// Blocks until all that [`Jit::Background`] has begun in this process is compiled and loaded.
    pub fn wait_for_compiler(&self) {
        crate::threads::background::wait();
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Device").field(&self.context.device).finish()
    }
}
