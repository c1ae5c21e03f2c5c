//! Values of `int32` and `int64`.
//!
//! Their bits rest in floats of the same width, so they are loaded, exchanged, selected and stored
//! as those are. Only arithmetic looks at them as integers.

use fftsmith_dsl::DType;
use fftsmith_dsl::model::{Binary, Unary};
use fftsmith_ir::{BinaryOp, Builder, Comparison, Conversion, Op, Scalar, Type, UnaryOp, Value};
use fftsmith_optimizer::{Pointwise, is_wide_integer};

use super::{Writer, is_storage, scalar};
use crate::arithmetic::{Pair, Real};
use crate::elementary;

/// The type in which a wide integer is computed.
pub(super) fn integer_type(dtype: DType) -> Type {
    if dtype == DType::Int64 { Type::I64 } else { Type::I32 }
}

impl Writer<'_> {
    /// A value as an integer.
    pub fn integer_in(&mut self, x: Real, dtype: DType) -> Value {
        let bits = self.math(dtype).value(x);
        match self.builder.definition(bits) {
            Some(&Op::Convert(Conversion::Bitcast, integer)) => integer,
            _ => self.builder.convert(Conversion::Bitcast, bits, integer_type(dtype).scalar),
        }
    }

    /// The value that stands for an integer.
    pub fn holding(&mut self, integer: Value, dtype: DType) -> Real {
        Real::Plus(self.builder.convert(Conversion::Bitcast, integer, scalar(dtype)))
    }

    pub fn integer_literal(&mut self, number: i64, dtype: DType) -> Real {
        let constant =
            self.builder.integer(integer_type(dtype).scalar.by(self.lanes as u8), number);
        self.holding(constant, dtype)
    }

    /// An operation whose last argument is a wide integer of type `from`, or a cast to one.
    pub fn on_integers(&mut self, op: Pointwise, args: &[Pair], from: DType, to: DType) -> Real {
        let mut operand = |arg: usize| match is_wide_integer(from) {
            true => self.integer_in(args[arg][0], from),
            false => self.math(from).value(args[arg][0]),
        };
        let (operands, target) = ([0, args.len() - 1].map(&mut operand), self.target);
        let result = match op {
            Pointwise::Cast(_) if is_storage(to) && to != DType::Bool => {
                let stored = self.lanewise(operands, |builder, [a, b]| {
                    let number = operation(builder, op, a, b, to);
                    elementary::narrow(builder, target, number, to)
                });
                return self.widened(stored, to);
            }

            _ => operation(&mut self.builder, op, operands[0], operands[1], to),
        };
        if is_wide_integer(to) { self.holding(result, to) } else { Real::Plus(result) }
    }
}

fn operation(builder: &mut Builder, op: Pointwise, a: Value, b: Value, to: DType) -> Value {
    if matches!(op, Pointwise::Cast(_)) && is_wide_integer(to) {
        return elementary::to_integer(builder, a, integer_type(to).scalar);
    }
    let [zero, one, minus_one] = [0, 1, -1].map(|it| builder.integer(builder.type_of(a), it));
    match op {
        Pointwise::Unary(Unary::Neg) => builder.binary(BinaryOp::Sub, zero, a),
        Pointwise::Unary(Unary::Abs) => {
            let negated = builder.binary(BinaryOp::Sub, zero, a);
            builder.binary(BinaryOp::Max, a, negated)
        }
        Pointwise::Unary(Unary::Sign) => {
            let at_most_one = builder.binary(BinaryOp::Min, a, one);
            builder.binary(BinaryOp::Max, at_most_one, minus_one)
        }
        Pointwise::Binary(op) | Pointwise::Fusable(op) => match op {
            Binary::Add => builder.binary(BinaryOp::Add, a, b),
            Binary::Sub => builder.binary(BinaryOp::Sub, a, b),
            Binary::Mul => builder.binary(BinaryOp::Mul, a, b),
            Binary::Min => builder.binary(BinaryOp::Min, a, b),
            Binary::Max => builder.binary(BinaryOp::Max, a, b),
            Binary::Lt => builder.compare(Comparison::Less, a, b),
            Binary::Eq => builder.compare(Comparison::Equal, a, b),
            Binary::Le => {
                let greater = builder.compare(Comparison::Less, b, a);
                builder.unary(UnaryOp::Not, greater)
            }
            Binary::FloorDiv => elementary::divide_integers(builder, a, b)[0],
            Binary::Mod => elementary::divide_integers(builder, a, b)[1],
            _ => unreachable!("the graph has no {op:?} of integers"),
        },

        // For a type that is narrower still, single precision is exact within its range.
        Pointwise::Cast(_) => builder.convert(
            Conversion::IntToFloat,
            a,
            if to == DType::Bfloat16 { Scalar::F64 } else { scalar(to) },
        ),
        _ => unreachable!("the graph has no {op:?} of integers"),
    }
}
