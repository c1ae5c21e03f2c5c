//! The operations that work lane by lane.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F32, I32};
use cranelift_codegen::ir::{self as clif, InstBuilder};
use fftsmith_ir::{BinaryOp, Comparison, Conversion, Scalar, Type, UnaryOp, Value};

use crate::division;
use crate::lowering::Lowering;
use crate::vectors::register_type;

impl Lowering<'_> {
    pub fn unary(&mut self, op: UnaryOp, operand: Value) -> clif::Value {
        let a = self.value(operand);
        let ins = self.b.ins();
        match op {
            UnaryOp::FNeg => ins.fneg(a),
            UnaryOp::FAbs => ins.fabs(a),
            UnaryOp::Sqrt => ins.sqrt(a),
            UnaryOp::Round => ins.nearest(a),
            UnaryOp::LeadingZeros => ins.clz(a),
            UnaryOp::Not if self.kernel.type_of(operand) == Type::BOOL => ins.bxor_imm_u(a, 1),
            UnaryOp::Not => ins.bnot(a),
        }
    }

    pub fn binary(&mut self, op: BinaryOp, first: Value, second: Value) -> clif::Value {
        use BinaryOp::*;
        let (ty, constant) = (self.kernel.type_of(first), self.bits_of(second));
        let [a, b] = [first, second].map(|operand| self.value(operand));
        if ty.lanes > 1
            && (matches!(op, Div | Rem) || matches!(op, Min | Max) && ty.scalar == Scalar::I64)
        {
            return self.by_lane([a, b], ty, |this, [a, b]| this.apply(op, a, b, constant));
        }
        let b = self.fit_mask(b, self.type_of(a));
        self.apply(op, a, b, constant)
    }

    /// An operation that Cranelift has only for scalars, with a result of type `to`.
    fn by_lane<const N: usize>(
        &mut self,
        operands: [clif::Value; N],
        to: Type,
        apply: impl Fn(&mut Self, [clif::Value; N]) -> clif::Value,
    ) -> clif::Value {
        let lane = |lane: u8| {
            let scalars = operands.map(|it| self.b.ins().extractlane(it, lane));
            apply(self, scalars)
        };
        let results = Vec::from_iter((0..to.lanes).map(lane));
        self.of_lanes(&results, register_type(to))
    }

    /// `constant` is `b`, if that is known.
    fn apply(
        &mut self,
        op: BinaryOp,
        a: clif::Value,
        b: clif::Value,
        constant: Option<u64>,
    ) -> clif::Value {
        use BinaryOp::*;
        let b = match (op, constant) {
            (Div, Some(divisor)) => return division::quotient(&mut self.b, a, divisor),
            (Rem, Some(divisor)) => return division::remainder(&mut self.b, a, divisor),
            // Cranelift shifts a vector by a scalar.
            (ShiftLeft | ShiftRight | ShiftRightSigned, Some(bits)) => {
                self.b.ins().iconst(I32, bits as i64)
            }
            _ => b,
        };
        let ins = self.b.ins();
        match op {
            FAdd => ins.fadd(a, b),
            FSub => ins.fsub(a, b),
            FMul => ins.fmul(a, b),
            FDiv => ins.fdiv(a, b),
            Add => ins.iadd(a, b),
            Sub => ins.isub(a, b),
            Mul => ins.imul(a, b),
            MulHigh => ins.umulhi(a, b),
            Div => ins.udiv(a, b),
            Rem => ins.urem(a, b),
            Min => ins.smin(a, b),
            Max => ins.smax(a, b),
            And => ins.band(a, b),
            Or => ins.bor(a, b),
            Xor => ins.bxor(a, b),
            ShiftLeft => ins.ishl(a, b),
            ShiftRight => ins.ushr(a, b),
            ShiftRightSigned => ins.sshr(a, b),
        }
    }

    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> clif::Value {
        let [a, b] = [a, b].map(|operand| self.value(operand));
        let ins = self.b.ins();
        match comparison {
            Comparison::FLess => ins.fcmp(FloatCC::LessThan, a, b),
            Comparison::FLessEqual => ins.fcmp(FloatCC::LessThanOrEqual, a, b),
            Comparison::FEqual => ins.fcmp(FloatCC::Equal, a, b),
            Comparison::Less => ins.icmp(IntCC::SignedLessThan, a, b),
            Comparison::Below => ins.icmp(IntCC::UnsignedLessThan, a, b),
            Comparison::Equal => ins.icmp(IntCC::Equal, a, b),
        }
    }

    pub fn convert(&mut self, conversion: Conversion, operand: Value, to: Type) -> clif::Value {
        let (a, from) = (self.value(operand), self.kernel.type_of(operand));
        if to.lanes == 1
            || from.scalar.size() == to.scalar.size()
                && (to.scalar.size() == 4 || conversion == Conversion::Bitcast)
        {
            return self.converted(conversion, a, register_type(to));
        }
        self.by_lane([a], to, |this, [a]| {
            this.converted(conversion, a, register_type(to).lane_type())
        })
    }

    fn converted(&mut self, conversion: Conversion, a: clif::Value, to: clif::Type) -> clif::Value {
        match conversion {
            Conversion::ZeroExtend => self.b.ins().uextend(to, a),
            Conversion::SignExtend => self.b.ins().sextend(to, a),
            Conversion::Truncate => self.b.ins().ireduce(to, a),
            Conversion::IntToFloat => self.b.ins().fcvt_from_sint(to, a),
            // The plain form traps out of range, even if a `Select` then drops the result.
            Conversion::FloatToInt => self.b.ins().fcvt_to_sint_sat(to, a),
            Conversion::FloatResize if to == F32 => self.b.ins().fdemote(to, a),
            Conversion::FloatResize => self.b.ins().fpromote(to, a),
            Conversion::Bitcast => self.cast(a, to),
            Conversion::HalfToFloat | Conversion::FloatToHalf => {
                unreachable!("verified for a target without `half_floats`")
            }
        }
    }
}
