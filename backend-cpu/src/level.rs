//! The levels of x86-64 that the System V ABI defines, from the first with fused multiply-adds.

/// A set of instructions that many processors have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// AVX2 and FMA: Haswell, Zen and all that followed them.
    V3,
    /// AVX-512: Skylake's servers, Zen 4 and their successors.
    V4,
}

impl Level {
    /// The narrowest first.
    pub const ALL: [Self; 2] = [Self::V3, Self::V4];

    /// Its name as a target, which is also LLVM's.
    pub const fn name(self) -> &'static str {
        match self {
            Self::V3 => "x86-64-v3",
            Self::V4 => "x86-64-v4",
        }
    }

    /// The level of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    /// The widest that this machine runs.
    #[cfg(target_arch = "x86_64")]
    pub fn of_host() -> Option<Self> {
        macro_rules! has {
            ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
        }
        let is_v3 = has!("avx2" "fma" "f16c" "bmi1" "bmi2" "lzcnt" "movbe");
        let is_v4 = has!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
        is_v3.then_some(if is_v4 { Self::V4 } else { Self::V3 })
    }

    /// The widest that this machine runs.
    #[cfg(not(target_arch = "x86_64"))]
    pub fn of_host() -> Option<Self> {
        None
    }
}
