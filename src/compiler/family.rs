//! The kinds of target. A build tells them apart even if it has no back end for them.

/// The targets that share a back end and a format of code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Cpu,
    Amdgpu,
    Nvptx,
}

impl Family {
    /// The family whose targets have names of this form.
    pub(crate) fn of(target: &str) -> Option<Self> {
        match target {
            _ if target == "cpu" || fftsmith_backend_cpu::Level::named(target).is_some() => {
                Some(Self::Cpu)
            }
            _ if target.starts_with("gfx") => Some(Self::Amdgpu),
            _ if target.starts_with("sm_") => Some(Self::Nvptx),
            _ => None,
        }
    }

    /// The extension of a file of its code.
    pub(super) fn extension(self) -> &'static str {
        match self {
            Self::Cpu => "bin",
            Self::Amdgpu => "hsaco",
            Self::Nvptx => "ptx",
        }
    }
}
