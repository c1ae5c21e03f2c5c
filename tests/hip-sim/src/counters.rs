//! What a launch executed. These are counts, not times.

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// Totals over all waves. An instruction counts once for each wave that executes it.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
        #[repr(C)]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counters {
            /// Each counter with its name, in the order of the fields.
            pub fn entries(&self) -> Vec<(&'static str, u64)> {
                vec![$((stringify!($name), self.$name)),*]
            }
        }

        impl std::ops::Add for Counters {
            type Output = Self;

            fn add(self, other: Self) -> Self {
                Self { $($name: self.$name + other.$name),* }
            }
        }
    };
}

counters! {
    /// Kernel launches.
    launches,
    /// Waves.
    waves,
    /// Vector ALU instructions. A packed or dual-issue instruction counts once.
    vector,
    /// Scalar ALU instructions.
    scalar,
    /// Branches, taken or not.
    branches,
    /// Barriers.
    barriers,
    /// Waits, scheduling hints, cache invalidations and the end of the program.
    other,
    /// Scalar loads.
    scalar_loads,
    /// Vector loads from device memory.
    global_loads,
    /// Vector stores to device memory.
    global_stores,
    /// Loads and stores of scratch.
    scratch,
    /// Loads and stores of LDS.
    lds,
    /// Cycles that the LDS banks take, conflicts included.
    lds_cycles,
    /// Those of `lds_cycles` that are lost to bank conflicts.
    lds_conflict_cycles,
    /// Bytes that lanes asked of device memory.
    bytes_loaded,
    /// Bytes that lanes stored to device memory.
    bytes_stored,
    /// Aligned 64-byte blocks touched, summed over vector loads.
    load_transactions,
    /// Aligned 64-byte blocks touched, summed over vector stores.
    store_transactions,
}
