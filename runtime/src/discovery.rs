//! Finding devices.

mod family;
mod hardware;
mod platform;
mod rank;
#[cfg(test)]
mod tests;

use std::iter;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use self::family::{Candidate, Family};
use self::rank::Class;
use crate::cpu::Cpu;
use crate::{Device, Error};

/// Where to look for devices.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// The HIP runtime to load, instead of searching for it.
    pub hip_library: Option<PathBuf>,
}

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
    fn amd(&self) -> Family {
        Family::amd(Path::new("/"), self.hip_library.as_deref())
    }

    fn nvidia(&self) -> Family {
        Family::nvidia(Path::new("/"))
    }

    /// Opens `cpu`, `hip[:N]` or `cuda[:N]`, where `N` may be `current`.
    pub fn open(&self, name: &str) -> Result<Device, Error> {
        if name == "cpu" {
            return Ok(Device::cpu());
        }
        let (prefix, ordinal) = name.split_once(':').unwrap_or((name, "0"));
        match (prefix, (ordinal != "current").then(|| ordinal.parse()).transpose()) {
            ("hip", Ok(ordinal)) => self.amd().open(ordinal),
            ("cuda", Ok(ordinal)) => self.nvidia().open(ordinal),
            _ => Err(Error::Name(name.into())),
        }
    }

    /// The first GPU of [`all`](Self::all) that opens. It is the CPU only if there is no GPU, or
    /// no vendor's library is installed for one.
    pub fn best(&self) -> Result<Device, Error> {
        best(self.amd(), self.nvidia())
    }

    /// Every device in order of preference, with an error in place of each that cannot be used.
    pub fn all(&self) -> Vec<Result<Device, Error>> {
        let gpus = ranked(self.amd(), Some(self.nvidia()));
        gpus.map(Candidate::open).chain([Ok(Device::cpu())]).collect()
    }
}

/// AMD's cards, NVIDIA's GPUs and then AMD's other ones, unless the user has chosen a HIP library.
/// CUDA is slow to start, so it starts only when the iterator gets that far.
fn ranked(amd: Family, nvidia: Option<Family>) -> impl Iterator<Item = Candidate> {
    let mut first = amd.candidates();
    let cards = first.partition_point(|it| amd.is_chosen || it.rank.class == Class::Card);
    let last = first.split_off(cards);
    let second = iter::once_with(move || nvidia.map(|it| it.candidates())).flatten().flatten();
    first.into_iter().chain(second).chain(last)
}

fn best(amd: Family, nvidia: Family) -> Result<Device, Error> {
    let nvidia = (!amd.is_chosen).then_some(nvidia);
    let (mut failures, mut without_library) = (Vec::new(), Vec::new());
    for candidate in ranked(amd, nvidia) {
        match candidate.open() {
            Ok(device) => {
                let passed_over = failures.iter().chain(&without_library);
                passed_over.for_each(|error| tracing::warn!("using {device:?}, since {error}"));
                return Ok(device);
            }
            Err(error) if error.is_gpu_without_library() => without_library.push(error),
            Err(error) => failures.push(error),
        }
    }
    if let Some(failure) = failures.into_iter().next() {
        return Err(failure);
    }
    // Most laptops with AMD graphics are like this, and their owners have not asked for the GPU.
    without_library.iter().for_each(|error| tracing::warn!("using the CPU, since {error}"));
    Ok(Device::cpu())
}
