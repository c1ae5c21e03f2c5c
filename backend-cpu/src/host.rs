//! The host as a target, and Cranelift's settings for it.

use std::env::consts::ARCH;
use std::sync::LazyLock;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable, Flags};
use fftsmith_ir::Target;

use crate::{Error, Level};

/// What Cranelift uses of x86-64-v3.
const V3_FEATURES: &str = "x86_64 sse3 ssse3 sse41 sse42 avx avx2 fma popcnt bmi1 bmi2 lzcnt";

/// Extensions that do nothing for 128-bit arithmetic. Without them, all recent x86-64 processors
/// are one target, and share their compiled kernels.
const UNUSED: [&str; 3] = ["avx512", "vnni", "cmpxchg"];

static FEATURES: LazyLock<String> = LazyLock::new(|| {
    let builder = cranelift_native::builder().ok();
    let isa = builder.and_then(|builder| builder.finish(Flags::new(settings::builder())).ok());
    let flags = isa.map(|isa| isa.isa_flags()).unwrap_or_default();
    let enabled = flags.iter().filter(|flag| flag.as_bool() == Some(true));
    let names = enabled.filter_map(|flag| flag.name.strip_prefix("has_"));
    let useful = names.filter(|name| !UNUSED.iter().any(|unused| name.contains(unused)));
    std::iter::once(ARCH).chain(useful).collect::<Vec<_>>().join(" ")
});

/// The host, as Cranelift compiles for it. Its `features` are its architecture and then its
/// instruction sets, between spaces.
pub fn target() -> Target {
    Target {
        features: FEATURES.clone(),
        ..processor("cpu", 16, if ARCH == "x86_64" { 16 } else { 32 })
    }
}

/// A level with its whole vectors if they `are_wide`, and otherwise as Cranelift compiles for it.
pub fn target_of(level: Level, are_wide: bool) -> Target {
    match level {
        _ if !are_wide => {
            Target { features: V3_FEATURES.into(), ..processor(level.name(), 16, 16) }
        }
        Level::V3 => {
            Target { half_floats: true, paired_vectors: true, ..processor(level.name(), 32, 16) }
        }
        Level::V4 => {
            Target { half_floats: true, paired_vectors: true, ..processor(level.name(), 64, 32) }
        }
    }
}

/// A CPU with so many vector `registers`. The other numbers are the same for every host, so that
/// plans and their results are too.
fn processor(name: &str, vector_bytes: u32, registers: u32) -> Target {
    Target {
        name: name.into(),
        features: String::new(),
        wave_size: 1,
        max_workgroup_size: 1,
        // Pages that no kernel touches take no memory.
        shared_bytes: 64 << 20,
        shared_banks: 0,
        thread_registers: registers * vector_bytes / 4,
        units: 16,
        // The second-level cache.
        unit_shared_bytes: 1 << 20,
        unit_registers: registers * vector_bytes / 4,
        unit_threads: 1,
        line_bytes: 128,
        vector_bytes,
        paired_vectors: false,
        packed_f32: false,
        half_floats: false,
        aligned_access: false,
        chiplets: 1,
        channels: None,
        relay_bytes: 0,
        budget: None,
        costs: crate::costs::costs(vector_bytes),
    }
}

/// The code generator for a target's instruction sets.
pub(crate) fn isa(target: &Target) -> Result<OwnedTargetIsa, Error> {
    let refuse = |feature: &str| Error::Feature(feature.into());
    let mut builder = cranelift_native::builder_with_options(false).map_err(Error::Architecture)?;
    let mut features = target.features.split(' ');
    if features.next() != Some(ARCH) {
        return Err(refuse(&target.features));
    }
    if target.half_floats {
        return Err(refuse("half_floats"));
    }
    for feature in features {
        builder.enable(&format!("has_{feature}")).map_err(|_| refuse(feature))?;
    }
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "none"),
        ("enable_verifier", if cfg!(test) { "true" } else { "false" }),
        ("unwind_info", "false"),
        // Spills can take more than a page, and must not step over the stack's guard.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|_| refuse(name))?;
    }
    builder.finish(Flags::new(flags)).map_err(|_| refuse(&target.features))
}
