//! The frame of a sample: each thread reads three operands, and writes one result for each case.

use super::Sample;
use crate::{BinaryOp, Builder, Comparison, Conversion, Param, Place, Scalar, Target, Type, Value};

/// The bytes for each operand and result.
pub(super) const SLOT: u32 = 16;

pub(super) struct Bench {
    pub b: Builder,
    /// The thread's `I32` number in its workgroup.
    pub thread: Value,
    /// The `I64` number of the workgroup.
    pub group: Value,
    /// The thread's `I64` number in the launch.
    pub item: Value,
    /// The address of the thread's operands.
    pub input: Value,
    /// The address of its first result.
    pub output: Value,
    /// The third parameter.
    pub integer: Value,
    pub threads: u32,
    groups: u32,
    cases: Vec<String>,
}

impl Bench {
    /// On a CPU each thread is a workgroup of its own.
    pub fn new(threads: u32, groups: u32, target: &Target) -> Self {
        let (threads, groups) =
            if target.is_cpu() { (1, threads * groups) } else { (threads, groups) };
        let mut b = Builder::default();
        let [input, output, integer] = [Param::ReadOnly, Param::Mutable, Param::Integer].map(|p| {
            let number = b.add_param(p);
            b.param(number)
        });
        let thread = b.emit(crate::Op::ThreadId, Type::I32);
        let group = b.emit(crate::Op::GroupId, Type::I64);
        let cases = Vec::new();
        let mut t =
            Self { b, thread, group, item: group, input, output, integer, threads, groups, cases };
        let first = t.with(BinaryOp::Mul, group, threads.into());
        let wide = t.b.convert(Conversion::ZeroExtend, thread, Scalar::I64);
        t.item = t.b.binary(BinaryOp::Add, first, wide);
        [t.input, t.output] = [(input, 3 * SLOT), (output, SLOT)].map(|(pointer, pitch)| {
            let bytes = t.with(BinaryOp::Mul, t.item, pitch.into());
            t.b.offset(pointer, bytes)
        });
        t
    }

    /// An operation with a constant as its second operand.
    pub fn with(&mut self, op: BinaryOp, a: Value, constant: i64) -> Value {
        let constant = self.b.integer(self.b.type_of(a), constant);
        self.b.binary(op, a, constant)
    }

    /// Whether `a % modulus < limit`.
    pub fn one_in(&mut self, a: Value, modulus: i64, limit: i64) -> Value {
        let remainder = self.with(BinaryOp::Rem, a, modulus);
        let limit = self.b.integer(self.b.type_of(a), limit);
        self.b.compare(Comparison::Less, remainder, limit)
    }

    pub fn operands(&mut self, ty: Type) -> [Value; 3] {
        [0, 1, 2].map(|n| self.b.load(Place::Global(self.input, n * i64::from(SLOT)), ty))
    }

    /// Starts a case, and gives the distance of its slot from the thread's first.
    pub fn case(&mut self, name: impl ToString) -> i64 {
        self.cases.push(name.to_string());
        (self.cases.len() as i64 - 1) * i64::from(self.threads * self.groups * SLOT)
    }

    /// Stores a value as it is, or a `Bool` as an integer.
    pub fn keep(&mut self, name: impl ToString, mut value: Value) {
        let ty = self.b.type_of(value);
        if ty.scalar == Scalar::Bool {
            let [yes, no] = [7, 2].map(|n| self.b.integer(Scalar::I32.by(ty.lanes), n));
            value = self.b.select(value, yes, no);
        }
        let bytes = self.case(name);
        self.b.store(Place::Global(self.output, bytes), value);
    }

    /// Stores the result of arithmetic, with a number in place of any NaN, whose bits are open.
    pub fn result(&mut self, name: impl ToString, mut value: Value) {
        let ty = self.b.type_of(value);
        if ty.scalar.is_float() {
            let ordered = self.b.compare(Comparison::FEqual, value, value);
            let marker = self.b.float(ty, 12345.0);
            value = self.b.select(ordered, value, marker);
        }
        self.keep(name, value);
    }

    /// The sample. Its operands run through all pairs of awkward values of `scalar`, as far as
    /// there are threads for that, and then through arbitrary ones.
    pub fn finish(self, name: &str, scalar: Scalar, shared_bytes: u32) -> Sample {
        let (awkward, size) = (awkward(scalar), scalar.size() as usize);
        let (mut input, mut state) = (Vec::new(), 0x2545_f491_4f6c_dd1d_u64);
        for item in 0..(self.threads * self.groups) as usize {
            let n = awkward.len();
            for pick in [item, item / n, 7 * item + item / n] {
                for lane in 0..SLOT as usize / size {
                    state ^= state << 13;
                    state ^= state >> 7;
                    state ^= state << 17;
                    let moderate = state as i64 as f64 / 2f64.powi(58);
                    let bits = match scalar {
                        _ if item < n * n => awkward[(pick + 5 * lane) % n],
                        Scalar::F32 if item % 2 == 0 => (moderate as f32).to_bits().into(),
                        Scalar::F64 if item % 2 == 0 => moderate.to_bits(),
                        _ => state,
                    };
                    input.extend_from_slice(&bits.to_le_bytes()[..size]);
                }
            }
        }
        let kernel = self.b.finish(name.into(), self.threads, shared_bytes);
        Sample { kernel, groups: self.groups, input, cases: self.cases }
    }
}

/// Twenty values at the edges of a type.
fn awkward(scalar: Scalar) -> Vec<u64> {
    // Ties for `Round`, and for binary16 at its largest number and among its subnormals.
    let plain = [0.0, -0.0, 1.0, -1.5, 2.5, -0.5, 0.1, 65520.0, 3.0 / 33_554_432.0, -2147483648.0];
    let floats = plain.into_iter().chain([f64::INFINITY, f64::NEG_INFINITY, f64::NAN]);
    match scalar {
        Scalar::F32 => floats
            .map(|x| x as f32)
            .chain([f32::MAX, f32::MIN_POSITIVE, 1e-45, -1e-40, 8388607.5, 0.49999997, 1.0000001])
            .map(|x| x.to_bits().into())
            .collect(),
        Scalar::F64 => floats
            .chain([f64::MAX, f64::MIN_POSITIVE, 5e-324, -1e-40, 4503599627370495.5])
            .chain([0.49999999999999994, 1.0 + 1.0 / 16_777_216.0])
            .map(f64::to_bits)
            .collect(),
        _ => {
            let (top, half) = (1_u64 << (8 * scalar.size() - 1), 1_u64 << (4 * scalar.size()));
            let edges = [0, top, half].map(|edge| [edge.wrapping_sub(1), edge, edge + 1]);
            let rest = [2, 7, 31, 64, 65, 0x7c00, 1 << 24, (1 << 24) + 1, !6, top / 3];
            // The last would be rounded twice on a way to `F32` through `F64`.
            edges.into_iter().flatten().chain(rest).chain([(1 << 60) + (1 << 36) + 1]).collect()
        }
    }
}
