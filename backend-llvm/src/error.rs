//! Why a back end gives no code.

use fftsmith_ir::VerifyError;
use inkwell::builder::BuilderError;
use inkwell::support::LLVMString;

/// Why a back end gives no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The back end has no processor of this name.
    #[error("unknown target `{name}`; the known ones are {}", known.join(", "))]
    UnknownTarget {
        /// The name that was asked for.
        name: String,
        /// The back end's processors.
        known: Vec<&'static str>,
    },
    /// A target's name sets a feature that its processor lacks, or sets one twice.
    #[error("target `{name}` cannot take `{feature}`; it takes {}", choices(known))]
    TargetFeature {
        /// The whole name.
        name: String,
        /// The part at fault.
        feature: String,
        /// The processor's features.
        known: Vec<&'static str>,
    },
    /// The kernel breaks a rule of the IR or a limit of the target.
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    /// The target's assembly language has no such symbol.
    #[error("a kernel for this target cannot be named `{0}`")]
    Symbol(String),
    /// LLVM refused the kernel, which is a bug in the compiler.
    #[error("LLVM failed: {0}")]
    Llvm(String),
    /// LLVM's output is not what the back end expects, which is a bug in the compiler.
    #[error("LLVM's output cannot be used: {0}")]
    Output(String),
}

fn choices(features: &[&str]) -> String {
    match features {
        [] => "no features".into(),
        _ => format!("{}, at most once and followed by + or -", features.join(" and ")),
    }
}

impl Error {
    pub(crate) fn llvm(cause: impl ToString) -> Self {
        Self::Llvm(cause.to_string())
    }
}

impl From<BuilderError> for Error {
    fn from(error: BuilderError) -> Self {
        Self::llvm(error)
    }
}

impl From<LLVMString> for Error {
    fn from(error: LLVMString) -> Self {
        // Its `Display` would quote and escape the message.
        Self::Llvm(error.to_string_lossy().into_owned())
    }
}
