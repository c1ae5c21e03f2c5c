//! The types of values.

/// The type of one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    /// The result of a comparison. It is never loaded or stored.
    Bool,
    /// For loads, stores and conversions only.
    I8,
    /// For loads, stores and conversions only.
    I16,
    /// A 32-bit integer; each operation says whether it is signed.
    I32,
    /// A 64-bit integer.
    I64,
    /// IEEE binary32, with subnormals.
    F32,
    /// IEEE binary64, with subnormals.
    F64,
    /// An address in global memory. It has one lane, and is never loaded or stored.
    Pointer,
}

impl Scalar {
    /// The size in bytes.
    pub const fn size(self) -> u32 {
        match self {
            Self::Bool | Self::I8 => 1,
            Self::I16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 | Self::Pointer => 8,
        }
    }

    /// Whether this is `F32` or `F64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// A vector of `lanes` of these.
    pub const fn by(self, lanes: u8) -> Type {
        Type { scalar: self, lanes }
    }
}

/// Lanes, whose number is a power of two up to 16, of at most
/// [`vector_bytes`](crate::Target::vector_bytes) together. A GPU has up to four, of 16 bytes
/// together, and only one of `I8` or `I16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    /// The type of each lane.
    pub scalar: Scalar,
    /// The number of lanes.
    pub lanes: u8,
}

impl Type {
    /// One `Bool`.
    pub const BOOL: Self = Scalar::Bool.by(1);
    /// One `I32`.
    pub const I32: Self = Scalar::I32.by(1);
    /// One `I64`.
    pub const I64: Self = Scalar::I64.by(1);
    /// One `F32`.
    pub const F32: Self = Scalar::F32.by(1);
    /// One `F64`.
    pub const F64: Self = Scalar::F64.by(1);
    /// An address in global memory.
    pub const POINTER: Self = Scalar::Pointer.by(1);

    /// The size in bytes.
    pub const fn size(self) -> u32 {
        self.scalar.size() * self.lanes as u32
    }
}
