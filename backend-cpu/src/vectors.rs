//! Values in registers: their types, constants, masks, and the moving of lanes.
//!
//! Every vector fills a 128-bit register. Lanes that are too few for that take its lower part, and the rest is ignored. A mask keeps the lane width of its comparison until a use calls for another.

use cranelift_codegen::ir::types::{F32, F64, F64X2, I8, I8X16, I16, I32, I32X4, I64, I64X2};
use cranelift_codegen::ir::{
    self as clif, Endianness, InstBuilder, InstructionData, MemFlagsData, Opcode,
};
use fftsmith_ir::{Scalar, Type, Value};

use crate::lowering::{Key, Lowering};

const LOWER_HALVES: [u8; 4] = [0, 1, 4, 5];

/// A vector, and one of its lanes.
type Lane = (clif::Value, u8);

/// The type of the register that holds a value. A single `Bool` is 0 or 1.
pub(crate) fn register_type(ty: Type) -> clif::Type {
    let lane = match (ty.scalar, ty.lanes) {
        (Scalar::Bool, 1) | (Scalar::I8, _) => I8,
        (Scalar::I16, _) => I16,
        (Scalar::I32, _) | (Scalar::Bool, 4) => I32,
        (Scalar::F32, _) => F32,
        (Scalar::F64, _) => F64,
        _ => I64,
    };
    if ty.lanes == 1 { lane } else { vector_of(lane) }
}

pub(crate) fn vector_of(lane: clif::Type) -> clif::Type {
    lane.by(16 / lane.bytes()).expect("128 bits make a vector of any lane type")
}

impl Lowering<'_> {
    /// The same bits as another type.
    pub fn cast(&mut self, value: clif::Value, to: clif::Type) -> clif::Value {
        if self.type_of(value) == to {
            return value;
        }
        self.b.ins().bitcast(to, MemFlagsData::new().with_endianness(Endianness::Little), value)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> clif::Value {
        let register = register_type(ty);
        if register.is_int() {
            return self.b.ins().iconst(register, bits as i64);
        }
        let bits = if ty.scalar == Scalar::Bool { bits.wrapping_neg() } else { bits };
        let lane = register.lane_type();
        let bytes = bits.to_le_bytes()[..lane.bytes() as usize].repeat(16 / lane.bytes() as usize);
        let pooled = self.b.func.dfg.constants.insert(bytes.into());
        let vector = self.b.ins().vconst(vector_of(lane), pooled);
        // Cranelift would build a single float in an integer register, and move it over.
        if ty.lanes == 1 { self.b.ins().extractlane(vector, 0) } else { vector }
    }

    /// A mask with the lane width of the type `to`. Whatever has that width stays as it is.
    pub fn fit_mask(&mut self, mask: clif::Value, to: clif::Type) -> clif::Value {
        if self.type_of(mask).lane_count() == to.lane_count() {
            return mask;
        }
        let (picks, to) =
            if to.lane_count() == 2 { ([0, 0, 1, 1], I64X2) } else { ([0, 2, 0, 2], I32X4) };
        let words = self.cast(mask, I32X4);
        let moved = self.permute(words, words, &picks);
        self.cast(moved, to)
    }

    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> clif::Value {
        let [condition, a, b] = [condition, a, b].map(|operand| self.value(operand));
        let ty = self.type_of(a);
        let b = self.fit_mask(b, ty);
        if !self.type_of(condition).is_vector() {
            return self.b.ins().select(condition, a, b);
        }
        let mask = self.fit_mask(condition, ty);
        let mask = self.cast(mask, ty);
        self.b.ins().bitselect(mask, a, b)
    }

    pub fn extract(&mut self, vector: Value, lane: u8) -> clif::Value {
        let lowered = self.value(vector);
        let value = self.b.ins().extractlane(lowered, lane);
        match self.kernel.type_of(vector).scalar {
            Scalar::Bool => self.b.ins().icmp_imm_s(clif::condcodes::IntCC::NotEqual, value, 0),
            _ => value,
        }
    }

    pub fn pack(&mut self, lanes: &[Value], ty: clif::Type) -> clif::Value {
        let scalars: Vec<clif::Value> = lanes.iter().map(|&lane| self.value(lane)).collect();
        match scalars.iter().map(|&s| self.origin(s)).collect::<Option<Vec<_>>>() {
            Some(lanes) if ty.lane_bits() >= 32 => self.gather(&lanes),
            _ => self.of_lanes(&scalars, ty),
        }
    }

    /// A vector that is filled lane by lane.
    pub fn of_lanes(&mut self, scalars: &[clif::Value], ty: clif::Type) -> clif::Value {
        let mut vector = self.b.ins().splat(ty, scalars[0]);
        for (lane, &scalar) in (0..).zip(scalars).filter(|&(_, &scalar)| scalar != scalars[0]) {
            vector = self.b.ins().insertlane(vector, scalar, lane);
        }
        vector
    }

    fn instruction(&self, value: clif::Value) -> Option<InstructionData> {
        let dfg = &self.b.func.dfg;
        Some(dfg.insts[dfg.value_def(value).inst()?])
    }

    /// The lane that a scalar was extracted from.
    fn origin(&self, scalar: clif::Value) -> Option<Lane> {
        match self.instruction(scalar)? {
            InstructionData::BinaryImm8 { opcode: Opcode::Extractlane, arg, imm } => {
                Some((arg, imm))
            }
            _ => None,
        }
    }

    /// The scalar that fills each half of a vector, as after a load of two 32-bit lanes.
    fn half(&self, vector: clif::Value) -> Option<clif::Value> {
        match self.instruction(vector)? {
            InstructionData::LoadNoOffset { opcode: Opcode::Bitcast, arg, .. } => self.half(arg),
            InstructionData::Unary { opcode: Opcode::Splat, arg } => {
                (self.type_of(arg) == F64).then_some(arg)
            }
            _ => None,
        }
    }

    pub fn shuffle(&mut self, a: Value, b: Value, picks: &[u8]) -> clif::Value {
        let width = self.kernel.type_of(a).lanes;
        let vectors = [a, b].map(|operand| self.value(operand));
        let locate = |pick: &u8| (vectors[usize::from(pick / width)], pick % width);
        let (lanes, ty) = (Vec::from_iter(picks.iter().map(locate)), self.type_of(vectors[0]));
        if ty.lane_bits() >= 32 {
            return self.gather(&lanes);
        }
        let place =
            |&(vector, lane): &Lane| lane + u8::from(vector != vectors[0]) * ty.lane_count() as u8;
        let picks = lanes.iter().map(place).cycle().take(ty.lane_count() as usize);
        self.permute(vectors[0], vectors[1], &Vec::from_iter(picks))
    }

    /// A vector of any lanes, from shuffles that are single instructions. Since those are shared,
    /// gathering all rows of a matrix gives the usual network for a transposition.
    fn gather(&mut self, lanes: &[Lane]) -> clif::Value {
        match *lanes {
            // Each of these is one instruction, which does not need a constant.
            [(a, i), (b, j), (c, k), (d, l)]
                if a == c && b == d && a != b && i == j && k == l && i % 2 == 0 && k == i + 1 =>
            {
                self.permute(a, b, &[i, 4 + j, k, 4 + l])
            }
            [p, q, r, s] => {
                let ((low, [i, j]), (high, [k, l])) = (self.pair(p, q), self.pair(r, s));
                self.permute(low, high, &[i, j, 4 + k, 4 + l])
            }
            [(a, i), (b, j)] if self.type_of(a).lane_count() == 2 => {
                self.permute(a, b, &[i, 2 + j])
            }
            _ => match self.pair(lanes[0], lanes[1]) {
                (vector, [0, 1]) => vector,
                (vector, [i, j]) => self.permute(vector, vector, &[i, j, i, j]),
            },
        }
    }

    /// A vector of four lanes that holds both of these, and where.
    fn pair(&mut self, (a, i): Lane, (b, j): Lane) -> (clif::Value, [u8; 2]) {
        if a == b {
            (a, [i, j])
        } else if i < 2 && j < 2 && self.half(b).is_some() {
            (self.permute(a, b, &LOWER_HALVES), [i, 2 + j])
        } else if i == j {
            let (half, place) = (i & 2, 2 * (i & 1));
            (self.permute(a, b, &[half, 4 + half, half + 1, 5 + half]), [place, place + 1])
        } else {
            (self.permute(a, b, &[i, i, 4 + j, 4 + j]), [0, 2])
        }
    }

    /// A full register of lanes from two, laid end to end.
    fn permute(&mut self, a: clif::Value, b: clif::Value, picks: &[u8]) -> clif::Value {
        let size = 16 / picks.len();
        let bytes: [u8; 16] = std::array::from_fn(|byte| {
            let source = usize::from(picks[byte / size]) * size + byte % size;
            (if a == b { source % 16 } else { source }) as u8
        });
        if bytes.into_iter().eq(0..16) {
            return a;
        }
        self.once(Key::Shuffle(a, b, bytes), |this| {
            if let Some(half) = this.half(b).filter(|_| picks == LOWER_HALVES) {
                let halves = this.cast(a, F64X2);
                let joined = this.b.ins().insertlane(halves, half, 1);
                return this.cast(joined, this.type_of(a));
            }
            let mask = this.b.func.dfg.immediates.push(bytes[..].into());
            let [first, second] = [a, b].map(|vector| this.cast(vector, I8X16));
            let shuffled = this.b.ins().shuffle(first, second, mask);
            this.cast(shuffled, this.type_of(a))
        })
    }
}
