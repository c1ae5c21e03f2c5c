//! The back ends, chosen by the name of a target.

use std::hash::Hash;

use fftsmith_ir::{Binary, Kernel, Target};

use super::error::Refusal;
use super::host::{self, Code};
use super::{CompileError, Family, InjectionFault, planned};

const FINGERPRINT: &str = env!("FFTSMITH_FINGERPRINT");

/// A form of a kernel's code as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Listing {
    /// The target's assembly language.
    Assembly,
    /// LLVM IR, where LLVM compiles for the target.
    Llvm,
    /// The IR that fftsmith gives to every back end. Its form may change with any release.
    Ir,
}

/// A target, with the functions that compile for it.
pub(super) struct Backend {
    pub(super) target: Target,
    /// The target whose limits and costs the plans follow.
    pub(super) planned: Target,
    pub(super) version: String,
    /// Stands for the source of every stage. `build.rs` makes it.
    pub(super) fingerprint: &'static str,
    compile: fn(&Kernel, &Target) -> Result<Binary, CompileError>,
    listing: fn(&Kernel, &Target, Listing) -> Result<String, CompileError>,
    inject: Option<Inject>,
}

/// Makes a binary from a user's text, in place of one that the compiler made.
type Inject = fn(&Binary, &Target, Listing, &str) -> Result<Binary, Refusal>;

/// The back end in `$vendor` for the target `$name`, if the build has `$feature`.
macro_rules! gpu {
    ($name:expr, $feature:literal, $vendor:ident) => {{
        #[cfg(feature = $feature)]
        let backend = $vendor::target($name)
            .map(|target| Backend {
                planned: target.clone(),
                target,
                fingerprint: FINGERPRINT,
                version: $vendor::version(),
                compile: |kernel, target| $vendor::compile(kernel, target).map_err(failed),
                listing: |kernel, target, form| match form {
                    Listing::Assembly => {
                        $vendor::listing(kernel, target, $vendor::Listing::Assembly).map_err(failed)
                    }
                    Listing::Llvm => {
                        $vendor::listing(kernel, target, $vendor::Listing::Llvm).map_err(failed)
                    }
                    Listing::Ir => Ok(kernel.to_string()),
                },
                inject: Some(|original, target, form, text| {
                    let form = match form {
                        Listing::Assembly => $vendor::Listing::Assembly,
                        Listing::Llvm => $vendor::Listing::Llvm,
                        Listing::Ir => return Err(unsupported("kernel IR cannot be injected")),
                    };
                    $vendor::inject(original, target, form, text).map_err(|refusal| {
                        let fault = match refusal.fault {
                            $vendor::Fault::Invalid => InjectionFault::Invalid,
                            $vendor::Fault::Signature => InjectionFault::Signature,
                            $vendor::Fault::Target => InjectionFault::Target,
                        };
                        (fault, refusal.line, refusal.message)
                    })
                }),
            })
            .map_err(|error| CompileError::Processor(error.into()));
        #[cfg(not(feature = $feature))]
        let backend = Err(CompileError::MissingFeature { target: $name.into(), feature: $feature });
        backend
    }};
}

impl Backend {
    pub(super) fn named(name: &str) -> Result<Self, CompileError> {
        let backend = Self::plain(name)?;
        let planned = planned::target(&backend.target, |other| Ok(Self::plain(other)?.target))?;
        Ok(Self { planned, ..backend })
    }

    fn plain(name: &str) -> Result<Self, CompileError> {
        match Family::of(name) {
            Some(Family::Cpu) => Ok(Self::cpu(host::code_for(name)?)),
            Some(Family::Amdgpu) => gpu!(name, "amdgpu", fftsmith_backend_amdgpu),
            Some(Family::Nvptx) => gpu!(name, "nvptx", fftsmith_backend_nvptx),
            None => Err(CompileError::UnknownTarget(name.to_owned())),
        }
    }

    pub(super) fn cpu(code: Code) -> Self {
        use fftsmith_backend_cpu as cpu;
        let target = code.target();
        let cranelift = Self {
            planned: target.clone(),
            target,
            fingerprint: FINGERPRINT,
            version: cpu::version(),
            compile: |kernel, target| cpu::compile(kernel, target).map_err(failed),
            listing: |kernel, target, form| match form {
                Listing::Assembly => cpu::listing(kernel, target).map_err(failed),
                Listing::Llvm => Err(CompileError::NoLlvm),
                Listing::Ir => Ok(kernel.to_string()),
            },
            inject: None,
        };
        #[cfg(feature = "x86")]
        if let Code::Wide(_) = code {
            use fftsmith_backend_x86 as x86;
            return Self {
                version: x86::version(),
                compile: |kernel, target| x86::compile(kernel, target).map_err(failed),
                listing: |kernel, target, form| match form {
                    Listing::Assembly => {
                        x86::listing(kernel, target, x86::Listing::Assembly).map_err(failed)
                    }
                    Listing::Llvm => {
                        x86::listing(kernel, target, x86::Listing::Llvm).map_err(failed)
                    }
                    Listing::Ir => Ok(kernel.to_string()),
                },
                ..cranelift
            };
        }
        cranelift
    }

    /// All of the compiler that shapes the code, for cache keys.
    pub(super) fn identity(&self) -> impl Hash {
        (&self.target, &self.planned, &self.version, self.fingerprint)
    }

    pub(super) fn compile(&self, kernel: &Kernel) -> Result<Binary, CompileError> {
        (self.compile)(kernel, &self.target)
    }

    pub(super) fn listing(&self, kernel: &Kernel, form: Listing) -> Result<String, CompileError> {
        (self.listing)(kernel, &self.target, form)
    }

    pub(super) fn takes_injection(&self) -> bool {
        self.inject.is_some()
    }

    pub(super) fn inject(
        &self,
        original: &Binary,
        form: Listing,
        text: &str,
    ) -> Result<Binary, Refusal> {
        let inject = self.inject.ok_or_else(|| unsupported("only GPUs take injected code"))?;
        inject(original, &self.target, form, text)
    }
}

fn unsupported(message: &str) -> Refusal {
    (InjectionFault::Unsupported, None, message.into())
}

fn failed(cause: impl std::error::Error + Send + Sync + 'static) -> CompileError {
    CompileError::failed("the back end")(cause)
}
