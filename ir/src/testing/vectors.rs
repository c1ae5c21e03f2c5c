//! Samples of what only a CPU's vectors do, at every width that it has.

use super::Sample;
use super::bench::{Bench, SLOT};
use crate::BinaryOp::{self, *};
use crate::Conversion::*;
use crate::{Comparison, Conversion, Op, Place, Scalar, Target, Type, Value};

const SCALARS: [Scalar; 6] =
    [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64];

pub(super) fn samples(target: &Target) -> Vec<Sample> {
    let types = SCALARS.into_iter().flat_map(|scalar| [2, 4, 8, 16].map(|lanes| scalar.by(lanes)));
    let fits = |ty: &Type| ty.size().max(4 * u32::from(ty.lanes)) <= target.vector_bytes;
    let sample = |ty: Type| {
        let mut t = Bench::new(1, 200, target);
        let [a, b] = [0, 1].map(|number| operand(&mut t, ty, number));
        moves(&mut t, [a, b]);
        arithmetic(&mut t, [a, b], target);
        t.finish(&format!("vectors_{ty}"), ty.scalar, 2 * ty.size())
    };
    types.filter(fits).map(sample).collect()
}

/// Lanes from all over the thread's operands.
fn operand(t: &mut Bench, ty: Type, number: u32) -> Value {
    let load = |lane: u32| {
        let bytes = (5 * lane + number) * ty.scalar.size() % (3 * SLOT);
        t.b.load(Place::Global(t.input, bytes.into()), ty.scalar.by(1))
    };
    let lanes = Vec::from_iter((0..ty.lanes.into()).map(load));
    t.b.pack(&lanes)
}

fn keep_lanes(t: &mut Bench, name: &str, vector: Value, is_arithmetic: bool) {
    for lane in 0..t.b.type_of(vector).lanes {
        let (name, value) = (format!("{name}, lane {lane}"), t.b.extract(vector, lane));
        if is_arithmetic { t.result(name, value) } else { t.keep(name, value) }
    }
}

/// Shuffles, and masked accesses whose other lanes lie outside the shared memory.
fn moves(t: &mut Bench, [a, b]: [Value; 2]) {
    let ty = t.b.type_of(a);
    let mixed = t.b.emit(
        Op::Shuffle(a, b, (0..ty.lanes).map(|it| (7 * it + 3) % (2 * ty.lanes)).collect()),
        ty,
    );
    keep_lanes(t, "shuffle", mixed, false);

    let numbers = Vec::from_iter((0..ty.lanes).map(|it| t.b.integer(Type::I32, it.into())));
    let count = t.with(Rem, t.item, i64::from(ty.lanes) + 1);
    let count = t.b.convert(Truncate, count, Scalar::I32);
    let [numbers, limit] = [numbers, vec![count; ty.lanes.into()]].map(|it| t.b.pack(&it));
    let mask = t.b.compare(Comparison::Less, numbers, limit);
    let (zero, end, bytes) = (
        t.b.integer(Type::I32, 0),
        t.b.integer(Type::I32, (2 * ty.size()).into()),
        t.with(Mul, count, ty.scalar.size().into()),
    );
    let last_lanes = Place::Shared(t.b.binary(Sub, end, bytes), 0);
    [0, ty.size()].into_iter().for_each(|start| t.b.store(Place::Shared(zero, start), a));
    t.b.store_if(last_lanes, b, mask);
    let whole = t.b.load(Place::Shared(zero, ty.size()), ty);
    keep_lanes(t, "masked store", whole, false);
    let part = t.b.emit(Op::LoadIf(last_lanes, mask), ty);
    keep_lanes(t, "masked load", part, false);
}

fn arithmetic(t: &mut Bench, [a, b]: [Value; 2], target: &Target) {
    let ty = t.b.type_of(a);
    let (ops, conversions): (&[BinaryOp], &[(Conversion, Scalar)]) = match ty.scalar {
        Scalar::I8 | Scalar::I16 => (&[], &[(ZeroExtend, Scalar::I32), (SignExtend, Scalar::I32)]),
        Scalar::I32 => (
            &[Mul, Min, Max],
            &[
                (IntToFloat, Scalar::F32),
                (IntToFloat, Scalar::F64),
                (Truncate, Scalar::I8),
                (SignExtend, Scalar::I64),
            ],
        ),
        Scalar::I64 => (
            &[Mul, Min, Max],
            &[(IntToFloat, Scalar::F32), (IntToFloat, Scalar::F64), (Truncate, Scalar::I32)],
        ),
        Scalar::F32 => (&[FAdd, FDiv], &[(FloatResize, Scalar::F64)]),
        _ => (&[FAdd, FDiv], &[(FloatResize, Scalar::F32)]),
    };
    for &op in ops {
        let value = t.b.binary(op, a, b);
        keep_lanes(t, &format!("{op:?}"), value, true);
    }
    for op in [Div, Rem].into_iter().filter(|_| ops.contains(&Mul)) {
        let value = t.with(op, a, 37);
        keep_lanes(t, &format!("{op:?}"), value, true);
    }
    for &(conversion, to) in
        conversions.iter().filter(|it| it.1.by(ty.lanes).size() <= target.vector_bytes)
    {
        let value = t.b.convert(conversion, a, to);
        keep_lanes(t, &format!("{conversion:?} to {to:?}"), value, true);
    }
}
