//! One vendor's GPUs: what its library reports, checked against what the kernel knows.

use std::io::ErrorKind::PermissionDenied;
use std::path::Path;

use super::hardware::{self, Hardware};
use super::platform::{Loader, Platform};
use super::rank::{Class, Rank, is_supported};
use crate::{Device, Error, cuda, hip};

/// One vendor's way to its GPUs.
pub(super) struct Family {
    pub(super) loader: Loader,
    maker: Maker,
    /// Whether the user chose the library, so that its failure is never passed over.
    pub(super) is_chosen: bool,
    hardware: Vec<Hardware>,
}

#[derive(Clone, Copy, PartialEq)]
enum Maker {
    Amd,
    Nvidia,
}

/// A GPU that has not been opened, or the reason why one cannot be.
pub(super) struct Candidate {
    pub(super) rank: Rank,
    place: Result<(&'static Platform, usize), Error>,
}

impl Candidate {
    fn unusable(error: Error) -> Self {
        Self { rank: Rank::any(Class::Unusable), place: Err(error) }
    }

    pub(super) fn open(self) -> Result<Device, Error> {
        self.place.and_then(|(platform, ordinal)| platform.open(ordinal))
    }
}

impl Family {
    /// AMD's, on the machine whose file system starts at `root`.
    pub(super) fn amd(root: &Path, chosen: Option<&Path>) -> Self {
        let (files, absence) = match chosen {
            Some(file) => (vec![file.into()], format!("there is no {}", file.display())),
            None => (hip::candidates(root), hip::NOT_INSTALLED.into()),
        };
        let loader = Loader { prefix: "hip", api: "HIP", files, absence, load: hip::load };
        let hardware = hardware::amd(root);
        Self { loader, maker: Maker::Amd, is_chosen: chosen.is_some(), hardware }
    }

    /// The same for NVIDIA.
    pub(super) fn nvidia(root: &Path) -> Self {
        let (files, absence) = (cuda::candidates(), cuda::NOT_INSTALLED.into());
        let loader = Loader { prefix: "cuda", api: "CUDA", files, absence, load: cuda::load };
        Self { loader, maker: Maker::Nvidia, is_chosen: false, hardware: hardware::nvidia(root) }
    }

    /// The GPU of an ordinal, or else the one that is current on this thread.
    pub(super) fn open(&self, ordinal: Option<usize>) -> Result<Device, Error> {
        let platform = self.loader.platform()?;
        self.check_count(platform)?;
        platform.open(match ordinal {
            None if platform.count.gpus > 0 => platform.vendor.current()?.0 as usize,
            ordinal => ordinal.unwrap_or(0),
        })
    }

    /// Its GPUs, best first. A library that fails counts as an unusable one, if there may be a GPU.
    pub(super) fn candidates(&self) -> Vec<Candidate> {
        let found = match self.loader.platform() {
            Ok(platform) => self.check_count(platform).map(|()| platform),
            Err(error) if self.is_chosen => Err(error),
            Err(error) if !self.hardware.is_empty() => Err(self.unusable(error)),
            Err(error @ (Error::Library { .. } | Error::Symbol { .. })) => {
                tracing::debug!("{error}");
                return Vec::new();
            }
            Err(error) => Err(error),
        };
        let mut candidates = match found {
            Ok(platform) => (0..platform.count.gpus)
                .map(|ordinal| {
                    self.candidate(platform, ordinal).unwrap_or_else(Candidate::unusable)
                })
                .collect(),
            Err(error) if error.is_gpu_without_library() => vec![Candidate::unusable(error)],
            // It may stand for a card, so passing it over deserves a warning.
            Err(error) => vec![Candidate { rank: Rank::any(Class::Card), place: Err(error) }],
        };
        candidates.sort_by_key(|it| it.rank);
        candidates
    }

    fn candidate(&self, platform: &'static Platform, ordinal: usize) -> Result<Candidate, Error> {
        let place = Ok((platform, ordinal));
        let Some((processor, compute_units)) = platform.vendor.size(ordinal as i32)? else {
            return Ok(Candidate { rank: Rank::any(Class::Card), place });
        };
        if !is_supported(&processor) {
            let reason = format!("fftsmith has no target for {processor}").into();
            return Err(Error::Unusable { gpu: platform.name(ordinal), reason });
        }
        // With HSA_OVERRIDE_GFX_VERSION, only the kernel still knows what the processor is.
        let is_in_step = self.hardware.len() == platform.count.gpus;
        let real = is_in_step.then(|| self.hardware[ordinal].processor.as_ref()).flatten();
        Ok(Candidate { rank: Rank::of(real.unwrap_or(&processor), compute_units), place })
    }

    /// Fails if the library has no GPU where it should have one. That is how both libraries
    /// treat a user who may not open the device files, and how HIP reports any failure to start.
    fn check_count(&self, platform: &Platform) -> Result<(), Error> {
        if platform.count.gpus > 0 {
            return Ok(());
        }
        let library = platform.file.display();
        let complaint = platform.count.complaint.as_ref().map(|it| format!(" ({it})"));
        let report = format!("{library} reports no GPU{}", complaint.unwrap_or_default());
        let reason = match self.hardware.iter().find_map(Hardware::closed_file) {
            Some((file, error)) => {
                let is_denied = error.kind() == PermissionDenied;
                let advice = if is_denied { "; join the group that owns it" } else { "" };
                format!("cannot open {}: {error}{advice}", file.display())
            }
            // CUDA has an error of its own for every other cause, so its GPUs are just hidden.
            None if self.maker == Maker::Nvidia => return Ok(()),
            None if !self.hardware.is_empty() => format!(
                "{report}; it may be too old for this one, and AMD_LOG_LEVEL=1 has it say why"
            ),
            None if self.is_chosen => format!(
                "{report}, and the kernel lists none or a *_VISIBLE_DEVICES variable hides them"
            ),
            None => return Ok(()),
        };
        Err(self.unusable(reason))
    }

    fn unusable(&self, reason: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        let gpu = match (self.maker, self.hardware.first()) {
            (Maker::Nvidia, _) => "this machine's NVIDIA GPU".into(),
            (Maker::Amd, None) => "the chosen HIP library".into(),
            (Maker::Amd, Some(Hardware { processor: None, .. })) => "this machine's AMD GPU".into(),
            (Maker::Amd, Some(Hardware { processor: Some(name), .. })) => {
                format!("this machine's AMD GPU ({name})")
            }
        };
        Error::Unusable { gpu, reason: reason.into() }
    }
}
