//! The table of AMD's processors, and their target IDs.
//!
//! Units, LDS and register files follow "AMD GPU specifications" in the ROCm documentation. Waves
//! and registers for each SIMD are those of LLVM's occupancy model, against which a test checks
//! them. On RDNA a unit is a workgroup processor, a pair of compute units, since that is what a
//! workgroup is placed on and what HIP counts.

use fftsmith_backend_llvm::Error;
use fftsmith_ir::{Budget, Target};

/// The SIMDs of a unit, in every generation.
pub(crate) const SIMDS: u32 = 4;

/// What the processors of a generation have in common.
#[derive(Clone, Copy)]
pub(crate) struct Family {
    pub(crate) wave_size: u32,
    /// The most waves on a SIMD.
    pub(crate) simd_waves: u32,
    /// The width of the signed constant in a global access.
    pub(crate) offset_bits: u32,
    /// The LDS of a workgroup and of a unit.
    shared_kib: (u32, u32),
    shared_banks: u32,
    line_bytes: u32,
    packed_f32: bool,
    /// What a target ID may set, in its canonical order.
    features: &'static [&'static str],
}

const CDNA1: Family = Family {
    wave_size: 64,
    simd_waves: 10,
    offset_bits: 13,
    shared_kib: (64, 64),
    shared_banks: 32,
    line_bytes: 64,
    packed_f32: false,
    features: &["sramecc", "xnack"],
};
const CDNA2: Family = Family { simd_waves: 8, line_bytes: 128, packed_f32: true, ..CDNA1 };
const CDNA3: Family = CDNA2;
const CDNA4: Family = Family { shared_kib: (160, 160), shared_banks: 64, ..CDNA3 };
const RDNA2: Family = Family {
    wave_size: 32,
    simd_waves: 16,
    offset_bits: 12,
    shared_kib: (64, 128),
    shared_banks: 32,
    line_bytes: 128,
    packed_f32: false,
    features: &[],
};
const RDNA3: Family = Family { offset_bits: 13, ..RDNA2 };
const RDNA4: Family = Family { offset_bits: 24, ..RDNA3 };

/// The name, the family, the units of the product named, and a unit's vector registers in KiB.
pub(crate) const PROCESSORS: [(&str, Family, u32, u32); 13] = [
    ("gfx908", CDNA1, 120, 256), // Instinct MI100, without its accumulation registers
    ("gfx90a", CDNA2, 110, 512), // one die of an Instinct MI250X
    ("gfx942", CDNA3, 304, 512), // Instinct MI300X
    ("gfx950", CDNA4, 256, 512), // Instinct MI355X
    ("gfx1030", RDNA2, 40, 512), // Radeon RX 6950 XT
    ("gfx1100", RDNA3, 48, 768), // Radeon RX 7900 XTX
    ("gfx1101", RDNA3, 30, 768), // Radeon RX 7800 XT
    ("gfx1102", RDNA3, 16, 512), // Radeon RX 7600
    ("gfx1103", RDNA3, 6, 512),  // Radeon 780M
    ("gfx1150", RDNA3, 8, 512),  // Radeon 890M
    ("gfx1151", RDNA3, 20, 768), // Radeon 8060S
    ("gfx1200", RDNA4, 16, 768), // Radeon RX 9060 XT
    ("gfx1201", RDNA4, 32, 768), // Radeon RX 9070 XT
];

/// A processor, with the features that its target ID sets.
pub(crate) struct Gpu {
    pub(crate) processor: &'static str,
    pub(crate) family: Family,
    /// Each feature with its sign, in canonical order.
    pub(crate) settings: Vec<(&'static str, char)>,
    units: u32,
    register_kib: u32,
}

impl Gpu {
    pub(crate) fn parse(id: &str) -> Result<Self, Error> {
        let mut parts = id.split(':');
        let name = parts.next();
        let Some(&(processor, family, units, register_kib)) =
            PROCESSORS.iter().find(|row| Some(row.0) == name)
        else {
            let known = PROCESSORS.map(|row| row.0).to_vec();
            return Err(Error::UnknownTarget { name: id.into(), known });
        };
        let mut settings = Vec::new();
        for part in parts {
            let setting = family.features.iter().find_map(|&feature| {
                let sign: char = part.strip_prefix(feature)?.parse().ok()?;
                let is_new = settings.iter().all(|&(earlier, _)| earlier != feature);
                (is_new && matches!(sign, '+' | '-')).then_some((feature, sign))
            });
            settings.push(setting.ok_or_else(|| Error::TargetFeature {
                name: id.into(),
                feature: part.into(),
                known: family.features.to_vec(),
            })?);
        }
        settings.sort_unstable();
        Ok(Self { processor, family, settings, units, register_kib })
    }

    pub(crate) fn limits(&self) -> Target {
        let family = self.family;
        let settings = self.settings.iter().map(|(feature, sign)| format!(":{feature}{sign}"));
        Target {
            name: self.processor.to_owned() + &settings.collect::<String>(),
            features: String::new(),
            wave_size: family.wave_size,
            max_workgroup_size: 1024,
            shared_bytes: family.shared_kib.0 * 1024,
            shared_banks: family.shared_banks,
            thread_registers: 256,
            units: self.units,
            unit_shared_bytes: family.shared_kib.1 * 1024,
            unit_registers: self.register_kib * 1024 / 4,
            unit_threads: SIMDS * family.simd_waves * family.wave_size,
            line_bytes: family.line_bytes,
            vector_bytes: 0,
            packed_f32: family.packed_f32,
            half_floats: true,
            aligned_access: true,
            // Room for four waves on a SIMD, and for two workgroups on a compute unit.
            budget: Some(Budget {
                thread_registers: 128,
                shared_bytes: family.shared_kib.0 * 1024 / 2,
                transaction_bytes: 64,
            }),
        }
    }
}
