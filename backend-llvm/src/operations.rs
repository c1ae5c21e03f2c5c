//! Arithmetic. No instruction carries a flag that would let LLVM fuse, reassociate or approximate.

use fftsmith_ir::{BinaryOp, Comparison, Conversion, Scalar, Type, UnaryOp};
use inkwell::types::{BasicTypeEnum, VectorType};
use inkwell::values::{BasicValue, BasicValueEnum, InstructionOpcode as Opcode};
use inkwell::{FloatPredicate, IntPredicate};

use crate::{Emitter, Error};

type Operand<'c> = BasicValueEnum<'c>;
type Emitted<'c> = Result<BasicValueEnum<'c>, Error>;

/// Whether it is a constant with a lane that is +0.
fn has_zero(operand: Operand<'_>) -> bool {
    match operand {
        Operand::FloatValue(number) => number.is_null(),
        Operand::VectorValue(lanes) if lanes.is_const() => {
            let index =
                |lane: u32| lanes.get_type().get_context().i32_type().const_int(lane.into(), false);
            (0..lanes.get_type().get_size())
                .any(|it| has_zero(lanes.const_extract_element(index(it))))
        }
        _ => false,
    }
}

impl<'c> Emitter<'c> {
    pub(crate) fn unary(&self, op: UnaryOp, a: Operand<'c>) -> Emitted<'c> {
        let builder = &self.builder;
        Ok(match (op, a) {
            (UnaryOp::FNeg, Operand::VectorValue(a)) => builder.build_float_neg(a, "")?.into(),
            (UnaryOp::FNeg, _) => builder.build_float_neg(a.into_float_value(), "")?.into(),
            (UnaryOp::Not, Operand::VectorValue(a)) => builder.build_not(a, "")?.into(),
            (UnaryOp::Not, _) => builder.build_not(a.into_int_value(), "")?.into(),
            (UnaryOp::FAbs, _) => self.apply("llvm.fabs", &[a])?,
            (UnaryOp::Sqrt, _) => self.apply("llvm.sqrt", &[a])?,
            (UnaryOp::Round, _) => self.apply("llvm.roundeven", &[a])?,
            (UnaryOp::LeadingZeros, _) => {
                let zero_is_poison = self.constant(0, Type::BOOL)?;
                self.apply("llvm.ctlz", &[a, zero_is_poison])?
            }
        })
    }

    pub(crate) fn binary(&self, op: BinaryOp, a: Operand<'c>, b: Operand<'c>) -> Emitted<'c> {
        let opcode = match op {
            BinaryOp::FAdd => Opcode::FAdd,
            BinaryOp::FSub => Opcode::FSub,
            BinaryOp::FMul => Opcode::FMul,
            BinaryOp::FDiv => Opcode::FDiv,
            BinaryOp::Add => Opcode::Add,
            BinaryOp::Sub => Opcode::Sub,
            BinaryOp::Mul => Opcode::Mul,
            BinaryOp::Div => Opcode::UDiv,
            BinaryOp::Rem => Opcode::URem,
            BinaryOp::And => Opcode::And,
            BinaryOp::Or => Opcode::Or,
            BinaryOp::Xor => Opcode::Xor,
            BinaryOp::ShiftLeft => Opcode::Shl,
            BinaryOp::ShiftRight => Opcode::LShr,
            BinaryOp::ShiftRightSigned => Opcode::AShr,
            BinaryOp::Min => return self.apply("llvm.smin", &[a, b]),
            BinaryOp::Max => return self.apply("llvm.smax", &[a, b]),
            BinaryOp::MulHigh => return self.multiply_high(a, b),
        };
        // LLVM 22 selects `0 - x` as a negated operand of its user, which makes -0 of 0, so the zero
        // is hidden. A fence on a computed value that all lanes share would crash AMD's back end.
        let hidden = |operand| match op {
            BinaryOp::FAdd | BinaryOp::FSub if has_zero(operand) => {
                self.apply("llvm.arithmetic.fence", &[operand])
            }
            _ => Ok(operand),
        };
        Ok(self.builder.build_binop(opcode, hidden(a)?, hidden(b)?, "")?)
    }

    /// LLVM has no such instruction, but knows the upper half of a product of twice the width.
    fn multiply_high(&self, a: Operand<'c>, b: Operand<'c>) -> Emitted<'c> {
        let bits = a.into_int_value().get_type().get_bit_width();
        let wide = if bits == 32 { self.context.i64_type() } else { self.context.i128_type() };
        let widen = |value| self.cast(Opcode::ZExt, value, wide.into());
        let product = self.binary(BinaryOp::Mul, widen(a)?, widen(b)?)?;
        let shift = wide.const_int(bits.into(), false).into();
        self.cast(Opcode::Trunc, self.binary(BinaryOp::ShiftRight, product, shift)?, a.get_type())
    }

    pub(crate) fn compare(&self, op: Comparison, a: Operand<'c>, b: Operand<'c>) -> Emitted<'c> {
        let builder = &self.builder;
        let floats = |predicate| match a {
            Operand::VectorValue(a) => {
                builder.build_float_compare(predicate, a, b.into_vector_value(), "").map(Into::into)
            }
            _ => builder
                .build_float_compare(predicate, a.into_float_value(), b.into_float_value(), "")
                .map(Into::into),
        };
        let integers = |predicate| match a {
            Operand::VectorValue(a) => {
                builder.build_int_compare(predicate, a, b.into_vector_value(), "").map(Into::into)
            }
            _ => builder
                .build_int_compare(predicate, a.into_int_value(), b.into_int_value(), "")
                .map(Into::into),
        };
        Ok(match op {
            Comparison::FLess => floats(FloatPredicate::OLT),
            Comparison::FLessEqual => floats(FloatPredicate::OLE),
            Comparison::FEqual => floats(FloatPredicate::OEQ),
            Comparison::Less => integers(IntPredicate::SLT),
            Comparison::Below => integers(IntPredicate::ULT),
            Comparison::Equal => integers(IntPredicate::EQ),
        }?)
    }

    pub(crate) fn select(&self, mask: Operand<'c>, a: Operand<'c>, b: Operand<'c>) -> Emitted<'c> {
        Ok(match mask {
            Operand::VectorValue(mask) => self.builder.build_select(mask, a, b, ""),
            _ => self.builder.build_select(mask.into_int_value(), a, b, ""),
        }?)
    }

    pub(crate) fn convert(&self, op: Conversion, a: Operand<'c>, to: Type) -> Emitted<'c> {
        let half = self.context.f16_type();
        let half = if to.lanes == 1 { half.into() } else { half.vec_type(to.lanes.into()).into() };
        let (opcode, a) = match op {
            Conversion::ZeroExtend => (Opcode::ZExt, a),
            Conversion::SignExtend => (Opcode::SExt, a),
            Conversion::Truncate => (Opcode::Trunc, a),
            Conversion::IntToFloat => (Opcode::SIToFP, a),
            Conversion::FloatToInt => (Opcode::FPToSI, a),
            Conversion::FloatResize if to.scalar == Scalar::F64 => (Opcode::FPExt, a),
            Conversion::FloatResize => (Opcode::FPTrunc, a),
            Conversion::Bitcast => (Opcode::BitCast, a),
            Conversion::HalfToFloat => (Opcode::FPExt, self.cast(Opcode::BitCast, a, half)?),
            Conversion::FloatToHalf => (Opcode::BitCast, self.cast(Opcode::FPTrunc, a, half)?),
        };
        self.cast(opcode, a, self.type_of(to))
    }

    fn cast(&self, opcode: Opcode, a: Operand<'c>, to: BasicTypeEnum<'c>) -> Emitted<'c> {
        Ok(self.builder.build_cast(opcode, a, to, "")?)
    }

    pub(crate) fn pack(&self, lanes: &[Operand<'c>], ty: Type) -> Emitted<'c> {
        let mut vector = self.type_of(ty).into_vector_type().get_poison();
        for (number, &lane) in (0u32..).zip(lanes) {
            vector = self.builder.build_insert_element(vector, lane, self.i32(number), "")?;
        }
        Ok(vector.as_basic_value_enum())
    }

    pub(crate) fn shuffle(&self, a: Operand<'c>, b: Operand<'c>, picks: &[u8]) -> Emitted<'c> {
        let picks = VectorType::const_vector(&Vec::from_iter(picks.iter().map(|&it| self.i32(it))));
        Ok(self
            .builder
            .build_shuffle_vector(a.into_vector_value(), b.into_vector_value(), picks, "")?
            .into())
    }

    pub(crate) fn extract(&self, vector: Operand<'c>, lane: u8) -> Emitted<'c> {
        Ok(self.builder.build_extract_element(vector.into_vector_value(), self.i32(lane), "")?)
    }
}
