//! Targets with the numbers of real ones, without their back ends.

use fftsmith_ir::{Budget, Target};

/// Waves of 64, 64 KiB of shared memory and packed arithmetic, like gfx942.
pub fn wave64() -> Target {
    Target {
        name: "wave64".to_owned(),
        features: String::new(),
        wave_size: 64,
        max_workgroup_size: 1024,
        shared_bytes: 64 << 10,
        shared_banks: 32,
        thread_registers: 256,
        units: 304,
        unit_shared_bytes: 64 << 10,
        unit_registers: 128 << 10,
        unit_threads: 2048,
        line_bytes: 128,
        vector_bytes: 0,
        packed_f32: true,
        half_floats: true,
        aligned_access: true,
        relay_bytes: 0,
        budget: Some(Budget {
            thread_registers: 128,
            shared_bytes: 32 << 10,
            transaction_bytes: 64,
        }),
    }
}

/// Like gfx1100.
pub fn wave32() -> Target {
    Target {
        name: "wave32".to_owned(),
        wave_size: 32,
        units: 48,
        unit_shared_bytes: 128 << 10,
        unit_registers: 192 << 10,
        packed_f32: false,
        ..wave64()
    }
}

pub fn sm_90() -> Target {
    Target {
        name: "sm_90".to_owned(),
        shared_bytes: 227 << 10,
        thread_registers: 255,
        units: 132,
        unit_shared_bytes: 228 << 10,
        unit_registers: 64 << 10,
        relay_bytes: 17 << 20,
        budget: None,
        ..wave32()
    }
}

/// Threads that take turns, with transforms in the lanes of vectors, like the CPU.
pub fn vectors() -> Target {
    Target {
        name: "vectors".to_owned(),
        wave_size: 1,
        max_workgroup_size: 1 << 16,
        shared_bytes: 1 << 20,
        shared_banks: 0,
        thread_registers: 64,
        units: 16,
        unit_shared_bytes: 1 << 20,
        line_bytes: 64,
        vector_bytes: 16,
        half_floats: false,
        aligned_access: false,
        budget: None,
        ..wave32()
    }
}

pub fn all() -> [Target; 4] {
    [wave64(), wave32(), sm_90(), vectors()]
}

/// Room for 256 points in single precision, so that small arrays take several passes.
pub fn tiny() -> Target {
    Target {
        name: "tiny".to_owned(),
        shared_bytes: 1 << 10,
        units: 2,
        unit_shared_bytes: 2 << 10,
        line_bytes: 32,
        budget: Some(Budget {
            thread_registers: 128,
            shared_bytes: 1 << 10,
            transaction_bytes: 32,
        }),
        ..wave32()
    }
}

/// The same with a cache through which passes hand on a few thousand points.
pub fn tiny_relays() -> Target {
    Target { name: "tiny_relays".to_owned(), relay_bytes: 48 << 10, ..tiny() }
}

/// The same with vectors.
pub fn tiny_vectors() -> Target {
    Target {
        name: "tiny_vectors".to_owned(),
        shared_bytes: 16 << 10,
        units: 2,
        unit_shared_bytes: 16 << 10,
        ..vectors()
    }
}

pub fn with_tiny() -> [Target; 6] {
    [wave64(), wave32(), sm_90(), vectors(), tiny(), tiny_vectors()]
}
