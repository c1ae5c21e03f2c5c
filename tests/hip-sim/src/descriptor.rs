//! The 64-byte kernel descriptor, which tells the hardware how to start a wave.

use crate::Arch;
use crate::syntax::RegisterLimits;

/// A value that the hardware puts in the first scalar registers.
#[derive(Clone, Copy)]
pub enum UserSgpr {
    ScratchBuffer,
    DispatchPointer,
    ArgumentPointer,
    ScratchSize,
    /// One that the simulator leaves undefined, so that any use of it is reported.
    Unsupported,
}

/// In the order of their bits in `kernel_code_properties`, with their lengths in registers.
const USER_SGPRS: [(UserSgpr, u16); 7] = [
    (UserSgpr::ScratchBuffer, 4),
    (UserSgpr::DispatchPointer, 2),
    (UserSgpr::Unsupported, 2), // queue pointer
    (UserSgpr::ArgumentPointer, 2),
    (UserSgpr::Unsupported, 2), // dispatch ID
    (UserSgpr::Unsupported, 2), // flat scratch
    (UserSgpr::ScratchSize, 1),
];

pub struct Descriptor {
    pub lds_bytes: u32,
    pub scratch_bytes: u32,
    /// The address of the first instruction, less the descriptor's.
    pub entry_offset: i64,
    pub user_sgprs: Vec<(UserSgpr, u16)>,
    /// The register of the first workgroup ID.
    pub first_system_sgpr: u16,
    pub workgroup_ids: [bool; 3],
    /// The register of the wave's offset into the scratch buffer.
    pub scratch_offset_sgpr: Option<u16>,
    /// How many axes of the work-item ID a wave is given.
    pub work_item_axes: usize,
    pub registers: RegisterLimits,
    /// Two bits for f32, then two for f16 and f64: keep denormal sources, keep denormal results.
    pub denormal_mode: u32,
}

impl Descriptor {
    pub fn parse(bytes: &[u8; 64], arch: &Arch) -> Result<Self, &'static str> {
        let word = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[at / 4]);
        let field = |at: usize, shift: u32, bits: u32| word(at) >> shift & ((1 << bits) - 1);
        let (rsrc3, rsrc1, rsrc2, properties) = (44, 48, 52, 56);

        if (field(properties, 10, 1) == 1) != (arch.wave_size == 32) {
            return Err("its wave size is not the one simulated");
        }
        if field(properties, 11, 1) == 1 {
            return Err("a dynamic stack is not simulated");
        }
        if field(rsrc1, 12, 4) != 0 {
            return Err("only rounding to nearest is simulated");
        }
        let enabled = (0..).zip(USER_SGPRS).filter(|&(bit, _)| field(properties, bit, 1) == 1);
        let user_sgprs: Vec<_> = enabled.map(|(_, sgpr)| sgpr).collect();
        let first_system_sgpr = field(rsrc2, 1, 5) as u16;
        if user_sgprs.iter().map(|sgpr| sgpr.1).sum::<u16>() > first_system_sgpr {
            return Err("it enables more user SGPRs than it counts");
        }
        let vectors = (field(rsrc1, 0, 6) + 1) * arch.vgpr_granule;
        let first_agpr = if arch.has_agprs { (field(rsrc3, 0, 6) + 1) * 4 } else { vectors };
        let scalars = arch.sgpr_granule.map_or(106, |granule| (field(rsrc1, 6, 4) + 1) * granule);
        Ok(Descriptor {
            lds_bytes: word(0),
            scratch_bytes: word(4) * field(rsrc2, 0, 1),
            entry_offset: i64::from_le_bytes(bytes.as_chunks().0[2]),
            user_sgprs,
            first_system_sgpr,
            workgroup_ids: [7, 8, 9].map(|bit| field(rsrc2, bit, 1) == 1),
            // It follows the workgroup's IDs and its information word.
            scratch_offset_sgpr: (arch.scratch_is_buffer && field(rsrc2, 0, 1) == 1)
                .then(|| first_system_sgpr + field(rsrc2, 7, 4).count_ones() as u16),
            work_item_axes: (field(rsrc2, 11, 2) as usize + 1).min(3),
            registers: RegisterLimits {
                scalars: scalars as u16,
                vectors: vectors as u16,
                first_agpr: first_agpr.min(vectors) as u16,
            },
            denormal_mode: field(rsrc1, 16, 4),
        })
    }
}
