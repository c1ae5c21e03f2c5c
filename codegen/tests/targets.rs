//! The back ends' targets, and small ones that are made from those.

use fftsmith_backend_cpu::Level;
use fftsmith_ir::{Budget, Channels, Feature, Source, Target};

/// Waves of 64, 64 KiB of shared memory and packed arithmetic.
pub fn gfx942() -> Target {
    fftsmith_backend_amdgpu::target("gfx942").unwrap()
}

/// Waves of 32, and slow double precision.
pub fn gfx1100() -> Target {
    fftsmith_backend_amdgpu::target("gfx1100").unwrap()
}

pub fn sm_90() -> Target {
    fftsmith_backend_nvptx::target("sm_90").unwrap()
}

/// Loops over vectors of 512 bits.
pub fn cpu() -> Target {
    fftsmith_backend_cpu::target_of(Level::V4, true)
}

pub fn all() -> [Target; 4] {
    [gfx942(), gfx1100(), sm_90(), cpu()]
}

/// Room for 256 points in single precision, so that small arrays take several passes.
pub fn tiny() -> Target {
    Target {
        name: "tiny".to_owned(),
        shared_bytes: 1 << 10,
        units: 2,
        unit_shared_bytes: 2 << 10,
        line_bytes: 32,
        chiplets: 3,
        channels: Some(Channels { count: 4, block_bytes: 32 }),
        budget: Some(Budget {
            thread_registers: 128,
            shared_bytes: 1 << 10,
            transaction_bytes: 32,
        }),
        ..gfx1100()
    }
}

/// The same with a cache through which passes hand on a few thousand points.
pub fn tiny_relays() -> Target {
    // The waits of a real workgroup would outweigh all the work of one so small.
    let costs = sm_90().costs.with(Feature::RelayWait, 0.0, Source::Policy);
    Target {
        name: "tiny_relays".to_owned(),
        relay_bytes: 48 << 10,
        chiplets: 1,
        channels: None,
        costs,
        ..tiny()
    }
}

/// The same with vectors of 128 bits.
pub fn tiny_cpu() -> Target {
    Target {
        name: "tiny_cpu".to_owned(),
        units: 2,
        unit_shared_bytes: 16 << 10,
        ..fftsmith_backend_cpu::target_of(Level::V3, false)
    }
}

pub fn with_tiny() -> [Target; 6] {
    [gfx942(), gfx1100(), sm_90(), cpu(), tiny(), tiny_cpu()]
}
