//! The kernel IR.
//!
//! A value is visible after its definition, in its block and the blocks inside. Arithmetic works
//! lane by lane on operands of one type. Floating-point operations round to nearest even and are
//! neither fused nor reassociated, so every back end gives the same bits, NaN payloads apart.
//! Integer operations wrap.
//!
//! A GPU's vectors only move data and pack floats. There, products, quotients, minima and maxima of
//! integers, and all conversions but `Bitcast`, are for single lanes.

use crate::Type;

/// The size of the cache line that [`Advice`] is about.
pub const LINE_BYTES: usize = 128;

/// What a kernel can tell the cache that all workgroups share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Advice {
    /// The line around this address will be loaded soon. On a GPU it is inside an array.
    Prefetch,
    /// The line from this address on is not wanted again, and need not be written to memory. That
    /// makes it undefined, as a store would, unless the address is not aligned.
    Discard,
}

/// The handle of an SSA value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    /// Its position in [`Kernel::types`].
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// The code of one thread, and the shape of its workgroup.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// The symbol: ASCII letters, digits and underscores.
    pub name: String,
    /// The launch arguments, of 8 bytes each.
    pub params: Vec<Param>,
    /// The pointers among them whose data is not wanted again soon: a hint for the caches.
    pub streamed: Vec<u32>,
    /// The exact number of threads in a workgroup.
    pub workgroup_size: u32,
    /// The size of a workgroup's shared memory, which starts undefined and 16-byte aligned.
    pub shared_bytes: u32,
    /// How many workgroups should fit on a compute unit at once: a bound on the registers.
    pub resident_workgroups: u32,
    /// The type of each value. Some may be unused.
    pub types: Vec<Type>,
    /// The statements.
    pub body: Block,
}

/// The kind of a launch argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Param {
    /// A pointer to memory that nothing writes during the launch.
    ReadOnly,
    /// A pointer to memory that may be written, through this or another parameter.
    Mutable,
    /// An `I64`.
    Integer,
}

/// Statements, in order.
pub type Block = Vec<Statement>;

/// One step of a thread.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Statement {
    /// Defines a value.
    Let(Value, Op),
    /// Writes a value.
    Store(Place, Value),
    /// Writes the lanes of the first value for which the second, a mask, holds. The others need not
    /// lie inside the buffer. It needs [`vector_bytes`](crate::Target::vector_bytes).
    StoreIf(Place, Value, Value),
    /// Combines an `I64` with one in global memory, by `Add` or `Max`, in one step. It orders nothing.
    Atomic(BinaryOp, Place, Value),
    /// Waits for the whole workgroup, and orders its earlier loads and stores before its later
    /// ones. It never stands inside an `If`.
    Barrier,
    /// Runs `body` in the threads where `condition`, one `Bool`, holds.
    If {
        /// The condition.
        condition: Value,
        /// What runs if it holds.
        body: Block,
        /// The values that leave the block.
        merges: Vec<Merge>,
    },
    /// Runs `body` `count` times.
    Loop {
        /// An `I64` that is not negative, and the same in all threads of a workgroup.
        count: Value,
        /// Defined in the body: the `I64` number of the iteration, from 0.
        index: Value,
        /// The values that pass from each iteration to the next.
        carried: Vec<Carried>,
        /// The iteration.
        body: Block,
    },
    /// Tells the cache about the line at a `Pointer`. It needs
    /// [`relay_bytes`](crate::Target::relay_bytes), unless it prefetches on a CPU.
    Advise(Advice, Value),
    /// The rest of some workgroups' work. It stands in no other statement. It needs a GPU, and
    /// the same if it has counters or fewer threads than the workgroup.
    Role(Role),
}

/// What a workgroup does if it has this role, after which it ends. Barriers inside wait only for
/// its threads.
///
/// Workgroups of one launch hand data to each other through `I32` counters in global memory. All
/// that a workgroup did before it raised a counter comes before all that those who await it do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Role {
    /// A `Bool` that is the same in all threads of a workgroup: whether it has the role.
    pub condition: Value,
    /// How many of the threads take part. The others end at once.
    pub threads: u32,
    /// Another such `Bool`. Where it is false, no counter is touched.
    pub counts: Value,
    /// A `Pointer` to the counter that it first waits for, and the final value of that counter.
    /// Those who raise it must have started already, or the wait may never end.
    pub awaits: Option<(Value, u32)>,
    /// The work.
    pub body: Block,
    /// A `Pointer` to the counter that it raises by 1 at its end.
    pub raises: Option<Value>,
}

/// A value that leaves an `If`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Merge {
    /// Defined after the `If`.
    pub result: Value,
    /// Its value if the body ran.
    pub taken: Value,
    /// Its value otherwise, defined before the `If`.
    pub skipped: Value,
}

/// A variable of a `Loop`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Carried {
    /// Its value before the first iteration.
    pub initial: Value,
    /// Defined in the body: its value when an iteration starts.
    pub current: Value,
    /// Its value when an iteration ends.
    pub next: Value,
    /// Defined after the loop: its last value.
    pub result: Value,
}

/// An address: a value plus a constant number of bytes.
/// It is a multiple of the size of the value that moves, except on a target without
/// [`aligned_access`](crate::Target::aligned_access).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// In global memory, from a `Pointer`. Only the sum has to lie inside the buffer.
    Global(Value, i64),
    /// In shared memory, from an `I32` number of bytes that is not negative.
    Shared(Value, u32),
}

/// What defines a value. The result's type is in [`Kernel::types`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// These bits, zero-extended, in every lane.
    Const(u64),
    /// A launch argument.
    Param(u32),
    /// The `I32` number of the thread in its workgroup.
    ThreadId,
    /// The `I64` number of the workgroup.
    GroupId,
    /// An operation of one operand.
    Unary(UnaryOp, Value),
    /// An operation of two operands.
    Binary(BinaryOp, Value, Value),
    /// `a * b + c`, rounded once.
    Fma(Value, Value, Value),
    /// A `Bool` for each lane.
    Compare(Comparison, Value, Value),
    /// `if condition { a } else { b }`. The condition has one lane, or as many as the operands.
    Select(Value, Value, Value),
    /// A change of type that keeps the number of lanes.
    Convert(Conversion, Value),
    /// A vector of these single lanes, which are not `Bool`.
    Pack(Vec<Value>),
    /// One lane of a vector.
    Extract(Value, u8),
    /// These lanes, two or more, of two vectors of one type laid end to end. Not for `Bool`.
    Shuffle(Value, Value, Vec<u8>),
    /// A `Pointer` plus bytes: an unsigned `I32` or a signed `I64`.
    Offset(Value, Value),
    /// Reads memory.
    Load(Place),
    /// Reads the lanes for which a mask holds, and is 0 in the others. See [`Statement::StoreIf`].
    LoadIf(Place, Value),
}

/// An operation of one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    /// Flips the sign bit.
    FNeg,
    /// Clears the sign bit.
    FAbs,
    /// The correctly rounded square root.
    Sqrt,
    /// The nearest whole number, ties to even.
    Round,
    /// The leading zero bits of a single integer: its width for 0.
    LeadingZeros,
    /// Inverts a `Bool` or every bit of an integer.
    Not,
}

/// An operation of two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// Floating-point sum.
    FAdd,
    /// Floating-point difference.
    FSub,
    /// Floating-point product.
    FMul,
    /// Correctly rounded quotient.
    FDiv,
    /// Integer sum.
    Add,
    /// Integer difference.
    Sub,
    /// The low half of a product of integers.
    Mul,
    /// The high half of an unsigned product of single integers.
    MulHigh,
    /// Unsigned quotient of integers; the divisor is not 0.
    Div,
    /// Unsigned remainder of integers; the divisor is not 0.
    Rem,
    /// The signed minimum of integers.
    Min,
    /// The signed maximum of integers.
    Max,
    /// Of integers or `Bool`s.
    And,
    /// Of integers or `Bool`s.
    Or,
    /// Of integers or `Bool`s.
    Xor,
    /// A shift by less than the width. A vector shifts by a `Const`, as in the other shifts.
    ShiftLeft,
    /// Shifts zeros in.
    ShiftRight,
    /// Shifts the sign in.
    ShiftRightSigned,
}

/// A comparison. The floating-point ones are false for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// Floating-point `<`.
    FLess,
    /// Floating-point `<=`.
    FLessEqual,
    /// Floating-point `==`.
    FEqual,
    /// Signed `<`.
    Less,
    /// Unsigned `<`, of single integers.
    Below,
    /// Integer `==`.
    Equal,
}

/// A change of the type of each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Conversion {
    /// To a wider integer.
    ZeroExtend,
    /// To a wider integer.
    SignExtend,
    /// To a narrower integer.
    Truncate,
    /// From a signed `I32` or `I64`.
    IntToFloat,
    /// To a signed `I32`, from a whole number in its range.
    FloatToInt,
    /// Between `F32` and `F64`.
    FloatResize,
    /// Between an integer and a float of one size.
    Bitcast,
    /// From binary16 in an `I16` to `F32`; needs [`half_floats`](crate::Target::half_floats).
    HalfToFloat,
    /// The reverse, rounding to nearest even; it needs the same.
    FloatToHalf,
}

impl Place {
    /// The value in the address.
    pub const fn base(self) -> Value {
        match self {
            Self::Global(base, _) | Self::Shared(base, _) => base,
        }
    }
}

impl Op {
    /// Calls `visit` with each operand.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        match *self {
            Self::Const(_) | Self::Param(_) | Self::ThreadId | Self::GroupId => {}
            Self::Unary(_, a) | Self::Convert(_, a) | Self::Extract(a, _) => visit(a),
            Self::Binary(_, a, b)
            | Self::Compare(_, a, b)
            | Self::Shuffle(a, b, _)
            | Self::Offset(a, b) => [a, b].into_iter().for_each(visit),
            Self::Fma(a, b, c) | Self::Select(a, b, c) => [a, b, c].into_iter().for_each(visit),
            Self::Pack(ref lanes) => lanes.iter().copied().for_each(visit),
            Self::Load(place) => visit(place.base()),
            Self::LoadIf(place, mask) => [place.base(), mask].into_iter().for_each(visit),
        }
    }
}

impl Kernel {
    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }
}
