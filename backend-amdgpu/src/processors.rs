//! The table of AMD's processors, and their target IDs.
//!
//! | figures | source |
//! |---|---|
//! | units, LDS, register files, wave sizes | "AMD GPU specifications" in ROCm's documentation |
//! | features, generic processors | "User Guide for AMDGPU Backend" of LLVM 22 |
//! | waves on a SIMD, offsets, a workgroup's LDS | LLVM 22 itself, against which tests check them |
//! | the cost of double precision | the peak vector rates in the products' specifications |
//! | banks | `get_n_lds_banks` in AMD's Composable Kernel |
//! | cache lines | `tcc_cache_line_size` in Mesa's `ac_gpu_info.c` |
//! | chiplets, channels | ROCm's pages on the MI300's architecture and on its profiler's L2 cache |
//! | gfx1250's units and chiplets | the MI455X of rocjitsu, AMD's emulator |
//!
//! On RDNA a unit is a workgroup processor, a pair of compute units, since that is what a
//! workgroup is placed on and what HIP counts.

use fftsmith_backend_llvm::Error;
use fftsmith_ir::target_name::{self, GENERIC_PROCESSORS};
use fftsmith_ir::{Budget, Channels, Feature, Source, Target};

use crate::costs::COSTS;

/// Larger tiles take half of the registers of 1,024 threads, and their kernels would need scratch.
const LARGEST_TILE_KIB: f64 = 200.0;

/// The SIMDs of a unit, in every generation.
pub(crate) const SIMDS: u32 = 4;

/// The adjacent bytes that belong to one channel of the L2 cache.
const CHANNEL_BYTES: u32 = 256;
/// The vector registers that an instruction can name.
const THREAD_REGISTERS: u32 = 256;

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
    chiplets: u32,
    /// The channels of an L2 cache, where AMD says how many there are.
    channels: Option<u32>,
    /// The vector registers that a thread can have, with those that need a change of mode.
    registers: u32,
    packed_f32: bool,
    /// The operations in single precision that take as long as one in double.
    double: u32,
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
    chiplets: 1,
    channels: Some(32),
    registers: THREAD_REGISTERS,
    packed_f32: false,
    double: 2,
    features: &["sramecc", "xnack"],
};
const GCN5: Family = Family { features: &["xnack"], channels: None, ..CDNA1 };
const CDNA2: Family = Family { simd_waves: 8, line_bytes: 128, packed_f32: true, ..CDNA1 };
const CDNA3: Family = Family { chiplets: 8, channels: Some(16), ..CDNA2 };
const CDNA4: Family = Family { shared_kib: (160, 160), shared_banks: 64, ..CDNA3 };
const RDNA2: Family = Family {
    wave_size: 32,
    simd_waves: 16,
    offset_bits: 12,
    shared_kib: (64, 128),
    shared_banks: 32,
    line_bytes: 128,
    chiplets: 1,
    channels: None,
    registers: THREAD_REGISTERS,
    packed_f32: false,
    double: 16,
    features: &[],
};
const RDNA1: Family = Family { simd_waves: 20, features: &["xnack"], ..RDNA2 };
const RDNA3: Family = Family { offset_bits: 13, packed_f32: true, double: 64, ..RDNA2 };
const RDNA4: Family = Family { offset_bits: 24, line_bytes: 256, ..RDNA3 };
const CDNA5: Family = Family {
    wave_size: 32,
    simd_waves: 16,
    offset_bits: 24,
    shared_kib: (320, 320),
    channels: None,
    registers: 1024,
    ..CDNA4
};

/// The name, the family, the units of the product named, and a unit's vector registers in KiB.
/// A generic processor has the least LDS and registers of its members.
pub(crate) const PROCESSORS: [(&str, Family, u32, u32); 20] = [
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
    ("gfx1250", CDNA5, 256, 512), // Instinct MI455X
    ("gfx9-generic", GCN5, 64, 256), // Instinct MI60
    ("gfx9-4-generic", CDNA3, 304, 512), // Instinct MI300X
    ("gfx10-1-generic", RDNA1, 11, 512), // Radeon Pro W5500
    ("gfx10-3-generic", RDNA2, 20, 512), // Radeon RX 6750 XT
    ("gfx11-generic", RDNA3, 16, 512), // Radeon RX 7600
    ("gfx12-generic", RDNA4, 32, 768), // Radeon RX 9070 XT
];

/// The table, and then the other members of each generic processor with its figures.
///
/// Their code is still for the member itself, which every version of ROCm loads.
pub(crate) fn rows() -> impl Iterator<Item = (&'static str, Family, u32, u32)> {
    let row = |name: &str| PROCESSORS.into_iter().find(|row| row.0 == name);
    let others = GENERIC_PROCESSORS.into_iter().flat_map(move |(generic, members)| {
        members.iter().filter(move |member| row(member).is_none()).filter_map(move |&member| {
            let (_, family, units, register_kib) = row(generic)?;
            // It alone has a feature that its generic processor lacks.
            let features = if member == "gfx906" { CDNA1.features } else { family.features };
            Some((member, Family { features, ..family }, units, register_kib))
        })
    });
    PROCESSORS.into_iter().chain(others)
}

/// A processor, with the features that its target ID sets.
#[derive(Clone)]
pub(crate) struct Gpu {
    pub(crate) processor: &'static str,
    pub(crate) family: Family,
    /// Each feature with its sign, in canonical order.
    pub(crate) settings: Vec<(&'static str, char)>,
    /// Whether LLVM may use packed `f32` instructions, if the processor has them.
    pub(crate) may_pack: bool,
    units: u32,
    register_kib: u32,
}

impl Gpu {
    pub(crate) fn parse(id: &str) -> Result<Self, Error> {
        let mut parts = id.split(':');
        let name = parts.next();
        let Some((processor, family, units, register_kib)) = rows().find(|row| Some(row.0) == name)
        else {
            let known = rows().map(|row| row.0).collect();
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
        Ok(Self { processor, family, settings, may_pack: true, units, register_kib })
    }

    pub(crate) fn without_packing(&self) -> Self {
        Self { may_pack: false, ..self.clone() }
    }

    /// Whether its code runs on gfx950, which has an [erratum](crate::erratum).
    pub(crate) fn may_be_gfx950(&self) -> bool {
        target_name::serves(self.processor, "gfx950")
    }

    /// The most vector registers that each thread of a workgroup may have, where that is fewer than
    /// the processor allows.
    ///
    /// `HSA_OVERRIDE_GFX_VERSION` lets a GPU pass for another of its generation, and is the usual
    /// way to use a small Radeon. So a workgroup must fit the generation's smallest unit.
    pub(crate) fn register_limit(&self, workgroup_size: u32) -> Option<u32> {
        let generic = target_name::generic(self.processor)?;
        let (.., smallest) = PROCESSORS.into_iter().find(|row| row.0 == generic)?;
        let file = smallest * 1024 / 4 / SIMDS / self.family.wave_size;
        let waves = workgroup_size.div_ceil(self.family.wave_size).div_ceil(SIMDS);
        // Registers are handed out in blocks of a 64th of the file.
        let block = file / 64;
        let limit = file / waves / block * block;
        (smallest < self.register_kib && limit < THREAD_REGISTERS).then_some(limit)
    }

    /// The fewest waves on a SIMD with which a thread gets only registers that instructions can name.
    pub(crate) fn fewest_waves(&self) -> u32 {
        self.family.registers / THREAD_REGISTERS
    }

    /// Older runtimes refuse version 6, so only generic processors get it: version 5 has none.
    pub(crate) fn code_object_version(&self) -> u64 {
        if self.processor.ends_with("-generic") { 6 } else { 5 }
    }

    /// The same as a flag of an LLVM module.
    pub(crate) fn version_flag(&self) -> (&'static str, u64) {
        ("amdhsa_code_object_version", 100 * self.code_object_version())
    }

    pub(crate) fn limits(&self) -> Target {
        let family = self.family;
        let settings = self.settings.iter().map(|(feature, sign)| format!(":{feature}{sign}"));
        let tiles =
            (LARGEST_TILE_KIB / f64::from(family.shared_kib.0)).min(COSTS[Feature::TileShared]);
        Target {
            name: self.processor.to_owned() + &settings.collect::<String>(),
            features: String::new(),
            wave_size: family.wave_size,
            max_workgroup_size: 1024,
            shared_bytes: family.shared_kib.0 * 1024,
            shared_banks: family.shared_banks,
            thread_registers: THREAD_REGISTERS,
            units: self.units,
            unit_shared_bytes: family.shared_kib.1 * 1024,
            unit_registers: self.register_kib * 1024 / 4,
            unit_threads: SIMDS * family.simd_waves * family.wave_size,
            line_bytes: family.line_bytes,
            chiplets: family.chiplets,
            channels: family.channels.map(|count| Channels { count, block_bytes: CHANNEL_BYTES }),
            vector_bytes: 0,
            paired_vectors: false,
            packed_f32: family.packed_f32,
            half_floats: true,
            aligned_access: true,
            relay_bytes: 0,
            // Room for four waves on a SIMD, and for two workgroups on a compute unit.
            budget: Some(Budget {
                thread_registers: 128,
                shared_bytes: family.shared_kib.0 * 1024 / 2,
                transaction_bytes: 64,
            }),
            costs: COSTS.with(Feature::Double, family.double.into(), Source::Published).with(
                Feature::TileShared,
                tiles,
                Source::Policy,
            ),
        }
    }
}
