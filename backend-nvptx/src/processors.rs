//! The table of NVIDIA's compute capabilities.
//!
//! The limits are those of "Technical Specifications per Compute Capability" in the CUDA
//! programming guide. Those on threads and workgroups are also what `ptxas` 12.9 enforces, for the
//! capabilities that it knows. The cost of double precision is from the same guide's "Throughput of
//! Native Arithmetic Instructions"; a capability that it leaves out is taken to be as slow as any.

use fftsmith_backend_llvm::Error;
use fftsmith_ir::{Feature, Source, Target};

use crate::costs::COSTS;

/// One compute capability.
#[derive(Clone, Copy)]
pub(crate) struct Processor {
    pub(crate) name: &'static str,
    /// The most workgroups on a unit at once.
    pub(crate) unit_workgroups: u32,
    pub(crate) unit_threads: u32,
    /// The shared memory of a workgroup and of a unit.
    shared_kib: (u32, u32),
    units: u32,
    /// The operations in single precision that take as long as one in double.
    double: u32,
}

const fn row(
    name: &'static str,
    unit_workgroups: u32,
    unit_threads: u32,
    shared_kib: (u32, u32),
    units: u32,
    double: u32,
) -> Processor {
    Processor { name, unit_workgroups, unit_threads, shared_kib, units, double }
}

/// Oldest first. The number of units is that of the product named.
pub(crate) const PROCESSORS: [Processor; 17] = [
    row("sm_60", 32, 2048, (48, 64), 56, 2),      // P100
    row("sm_61", 32, 2048, (48, 96), 30, 32),     // Titan Xp
    row("sm_70", 32, 2048, (96, 96), 80, 2),      // V100
    row("sm_72", 32, 2048, (96, 96), 8, 32),      // Jetson AGX Xavier
    row("sm_75", 16, 1024, (64, 64), 72, 32),     // Titan RTX
    row("sm_80", 32, 2048, (163, 164), 108, 2),   // A100
    row("sm_86", 16, 1536, (99, 100), 84, 64),    // A40
    row("sm_87", 16, 1536, (163, 164), 16, 64),   // Jetson AGX Orin
    row("sm_88", 16, 1536, (99, 100), 12, 64),    // not in the guide: the limits of sm_86
    row("sm_89", 24, 1536, (99, 100), 142, 64),   // L40S
    row("sm_90", 32, 2048, (227, 228), 132, 2),   // H100 SXM
    row("sm_100", 32, 2048, (227, 228), 148, 2),  // B200
    row("sm_101", 24, 1536, (227, 228), 20, 64),  // sm_110, as CUDA 12 names it
    row("sm_103", 32, 2048, (227, 228), 148, 64), // B300
    row("sm_110", 24, 1536, (227, 228), 20, 64),  // Jetson AGX Thor
    row("sm_120", 24, 1536, (99, 100), 170, 64),  // GeForce RTX 5090
    row("sm_121", 24, 1536, (99, 100), 48, 64),   // GB10
];

/// The capability whose limits an unknown GPU is held to: no later one has had lower limits.
const MODEST: Processor = PROCESSORS[6];

/// A GPU, and the capability that its PTX is written for.
pub(crate) struct Gpu {
    name: String,
    pub(crate) processor: Processor,
}

/// The number in a name such as `sm_90`.
pub(crate) fn capability(name: &str) -> Option<u32> {
    let digits = name.strip_prefix("sm_")?;
    let plain = !digits.starts_with(['0', '+']) && digits.len() <= 3;
    digits.parse().ok().filter(|_| plain)
}

impl Gpu {
    pub(crate) fn parse(name: &str) -> Result<Self, Error> {
        // PTX runs on its own capability and on all later ones. Any later GPU that has no row is
        // newer than sm_100, since the earlier ones all have.
        let wanted = capability(name);
        let processor = match PROCESSORS.iter().rfind(|row| capability(row.name) <= wanted) {
            Some(&row) if row.name == name => row,
            Some(row) if wanted > Some(100) => Processor { name: row.name, ..MODEST },
            _ => {
                let known = PROCESSORS.map(|row| row.name).to_vec();
                return Err(Error::UnknownTarget { name: name.into(), known });
            }
        };
        Ok(Self { name: name.into(), processor })
    }

    pub(crate) fn limits(&self) -> Target {
        let Processor { unit_threads, shared_kib, units, double, .. } = self.processor;
        Target {
            name: self.name.clone(),
            features: String::new(),
            wave_size: 32,
            max_workgroup_size: 1024,
            shared_bytes: shared_kib.0 * 1024,
            shared_banks: 32,
            thread_registers: 255,
            units,
            unit_shared_bytes: shared_kib.1 * 1024,
            unit_registers: 64 * 1024,
            unit_threads,
            line_bytes: 128,
            chiplets: 1,
            channels: None,
            vector_bytes: 0,
            paired_vectors: false,
            packed_f32: false,
            half_floats: true,
            aligned_access: true,
            // A third of the H100's 50 MiB of L2, as measured. No other GPU has been.
            relay_bytes: if self.processor.name == "sm_90" { 17 << 20 } else { 0 },
            budget: None,
            costs: COSTS.with(Feature::Double, double.into(), Source::Published),
        }
    }
}
