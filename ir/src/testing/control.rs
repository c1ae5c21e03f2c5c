//! Samples of addresses, shared memory, barriers, conditions and loops.

use super::Sample;
use super::bench::{Bench, SLOT};
use crate::BinaryOp::{Add, Div, Mul, Rem, Sub, Xor};
use crate::{Comparison, Conversion, Op, Place, Scalar, Target, Type, UnaryOp, Value};

/// Every type that memory can hold.
fn stored_types() -> impl Iterator<Item = Type> {
    let numbers = [Scalar::I32, Scalar::I64, Scalar::F32, Scalar::F64].into_iter();
    let vectors = numbers.flat_map(|scalar| [1, 2, 4].map(|lanes| scalar.by(lanes)));
    vectors.filter(|ty| ty.size() <= 16).chain([Scalar::I8.by(1), Scalar::I16.by(1)])
}

pub(super) fn samples(target: &Target) -> Vec<Sample> {
    let mut samples = Vec::new();
    let mut add = |name: &str, threads: u32, cases: &dyn Fn(&mut Bench)| {
        let mut t = Bench::new(threads, 3, target);
        cases(&mut t);
        let shared_bytes = (t.threads + 1) * SLOT;
        samples.push(t.finish(&format!("{name}_{threads}"), Scalar::I32, shared_bytes));
    };
    add("addresses", 40, &|t| addresses(t, target));
    // One thread, and a last wave that is not full.
    for threads in [1, 150] {
        add("exchanges", threads, &exchanges);
        add("conditions", threads, &conditions);
        add("loops", threads, &loops);
        add("rounds", threads, &rounds);
    }
    add("rounds", target.max_workgroup_size.min(1024), &rounds);
    samples
}

fn addresses(t: &mut Bench, target: &Target) {
    // Only the sum lies inside the buffer, and an `I32` offset is unsigned.
    let distances = [(Type::I64, -4096), (Type::I64, 1 << 33), (Type::I32, 0x9000_0000)];
    for (ty, distance) in distances.into_iter().chain([(Type::I32, 32), (Type::I64, 1 << 20)]) {
        let constant = t.b.integer(ty, distance);
        let five = match ty {
            Type::I64 => t.integer,
            _ => t.b.convert(Conversion::Truncate, t.integer, Scalar::I32),
        };
        let variable = t.with(Add, five, distance - Sample::INTEGER);
        for bytes in [constant, variable] {
            let [input, output] = [t.input, t.output].map(|pointer| t.b.offset(pointer, bytes));
            let value = t.b.load(Place::Global(input, 4 - distance), Type::I32);
            let slot = t.case(format!("Offset {bytes} of {distance}"));
            t.b.store(Place::Global(output, slot - distance), value);
        }
    }
    let (condition, first) = (t.one_in(t.thread, 2, 1), t.b.param(0));
    let chosen = t.b.select(condition, t.input, first);
    for (name, pointer) in [("a chosen pointer", chosen), ("one address for all", first)] {
        let value = t.b.load(Place::Global(pointer, 16), Scalar::I32.by(4));
        t.keep(name, value);
    }
    for ty in stored_types() {
        let bytes = if target.aligned_access { ty.size().into() } else { 3 };
        let value = t.b.load(Place::Global(t.input, bytes), ty);
        let slot = t.case(format!("{ty} at {bytes}")) + bytes.min((SLOT - ty.size()).into());
        t.b.store(Place::Global(t.output, slot), value);
    }
    // A thread sees its own stores, and a load does not move past a later store.
    let [a, b, _] = t.operands(Type::I32);
    let place = Place::Global(t.output, t.case("overwritten"));
    t.b.store(place, a);
    let read = t.b.load(place, Type::I32);
    t.b.store(place, b);
    let sum = t.b.binary(Add, read, b);
    t.keep("read back", sum);
}

/// The number of another thread of the workgroup.
fn neighbour(t: &mut Bench, distance: i64) -> Value {
    let sum = t.with(Add, t.thread, distance);
    t.with(Rem, sum, t.threads.into())
}

/// Passes a value to a neighbour through shared memory.
fn exchange(t: &mut Bench, value: Value) -> Value {
    let ty = t.b.type_of(value);
    let threads = [t.thread, neighbour(t, 67)];
    let [mine, other] = threads.map(|thread| t.with(Mul, thread, ty.size().into()));
    t.b.store(Place::Shared(mine, SLOT), value);
    t.b.barrier();
    let value = t.b.load(Place::Shared(other, SLOT), ty);
    t.b.barrier();
    value
}

fn exchanges(t: &mut Bench) {
    let mut kept = Vec::new();
    for ty in stored_types() {
        let [a, b, _] = t.operands(ty);
        kept.extend([b, exchange(t, a)]);
        if matches!(ty.scalar, Scalar::I32 | Scalar::I64) {
            kept.push(t.b.compare(Comparison::Less, a, b));
        }
    }
    // All threads write the same, and read it as another type.
    let zero = t.b.integer(Type::I32, 0);
    t.b.store(Place::Shared(zero, 8), t.group);
    let slot = t.case("through global memory");
    t.b.store(Place::Global(t.output, slot), kept[0]);
    t.b.barrier();
    kept.push(t.b.load(Place::Shared(zero, 8), Scalar::I32.by(2)));
    let other = neighbour(t, 67);
    let distance = t.b.binary(Sub, other, t.thread);
    let distance = t.b.convert(Conversion::SignExtend, distance, Scalar::I64);
    let bytes = t.with(Mul, distance, SLOT.into());
    let address = t.b.offset(t.output, bytes);
    kept.push(t.b.load(Place::Global(address, slot), Type::I32));
    kept.into_iter().for_each(|value| t.keep(value, value));
}

fn conditions(t: &mut Bench) {
    let [a, b, _] = t.operands(Type::I32);
    let conditions = [
        t.one_in(t.thread, 3, 1),
        t.one_in(t.thread, 1024, 70),
        t.one_in(t.group, 2, 1),
        t.one_in(t.integer, 8, 0),
        t.b.compare(Comparison::Less, a, b),
        t.b.emit(Op::Const(1), Type::BOOL),
    ];
    for (number, condition) in conditions.into_iter().enumerate() {
        let inner = conditions[(number + 1) % conditions.len()];
        let types: Vec<Type> = stored_types().skip(number % 3).step_by(3).collect();
        let skipped: Vec<Value> = types.iter().map(|&ty| t.b.integer(ty, 9)).collect();
        let [x, y, z] = t.operands(Scalar::I32.by(2 + 2 * (number as u8 % 2)));
        let mask = t.b.compare(Comparison::Less, x, y);
        // Where the body is skipped, it would divide by 0 and read outside the input.
        let [zero, far] = [0, 1 << 40].map(|number| t.b.integer(Type::I64, number));
        let (divisor, distance) =
            (t.b.select(condition, t.integer, zero), t.b.select(condition, zero, far));
        let (address, first) = (t.b.offset(t.input, distance), t.b.param(0));

        t.b.begin();
        let loaded: Vec<Value> =
            types.iter().map(|&ty| t.b.load(Place::Global(address, 0), ty)).collect();
        let mut merges: Vec<_> = loaded.into_iter().zip(skipped).collect();
        t.b.begin();
        let sum = t.b.binary(Add, a, b);
        t.keep(format!("a store inside {condition} and {inner}"), sum);
        let nested = t.b.end_if(inner, &[(sum, a)])[0];
        let quotient = t.b.binary(Div, t.item, divisor);
        let (other_mask, opposite) =
            (t.b.compare(Comparison::Less, y, z), t.b.unary(UnaryOp::Not, inner));
        merges.extend([(nested, b), (quotient, zero), (other_mask, mask), (opposite, inner)]);
        merges.extend([(b, a), (address, first)]);
        let mut results = t.b.end_if(condition, &merges);

        let pointer = results.split_off(merges.len() - 1)[0];
        results.push(t.b.load(Place::Global(pointer, 4), Type::I32));
        results.into_iter().for_each(|value| t.keep(format!("{value} from {condition}"), value));
    }
}

/// A loop whose body maps the index and the variables to the next variables.
fn repeat(
    t: &mut Bench,
    count: Value,
    initial: &[Value],
    body: impl FnOnce(&mut Bench, Value, &[Value]) -> Vec<Value>,
) -> Vec<Value> {
    let index = t.b.declare(Type::I64);
    let current: Vec<Value> = initial.iter().map(|&v| t.b.declare(t.b.type_of(v))).collect();
    t.b.begin();
    let next = body(t, index, &current);
    let variables: Vec<_> = (0..next.len()).map(|n| [initial[n], current[n], next[n]]).collect();
    t.b.end_loop(count, index, &variables)
}

fn loops(t: &mut Bench) {
    let [a, b, _] = t.operands(Type::I32);
    let [x, y, _] = t.operands(Scalar::I64.by(2));
    let (odd, mask) = (t.one_in(t.thread, 2, 1), t.b.compare(Comparison::Less, x, y));
    let zero = t.b.integer(Type::I64, 0);
    for count in [zero, t.b.integer(Type::I64, 3), t.with(Rem, t.group, 3), t.integer] {
        // Variables trade places, so they must all change at once.
        let initial = [a, b, x, odd, mask, t.item, t.input];
        let mut results = repeat(t, count, &initial, |t, index, v| {
            let step = t.b.integer(Type::I32, 4);
            let loaded = t.b.load(Place::Global(v[6], 0), Type::I32);
            let vector = t.b.binary(Add, v[2], y);
            let inner = repeat(t, index, &[v[5]], |t, inner, w| {
                let product = t.with(Mul, w[0], 3);
                vec![t.b.binary(Add, product, inner)]
            });
            t.b.begin();
            let sum = t.b.binary(Add, v[0], loaded);
            let merged = t.b.end_if(v[3], &[(sum, v[0])])[0];
            let [flag, mask] = [v[3], v[4]].map(|flag| t.b.unary(UnaryOp::Not, flag));
            vec![v[1], merged, vector, flag, mask, inner[0], t.b.offset(v[6], step)]
        });
        results[6] = t.b.load(Place::Global(results[6], 0), Type::I32);
        results.into_iter().for_each(|value| t.keep(format!("{value} after {count}"), value));
    }
    t.b.begin();
    let swapped = repeat(t, t.integer, &[a, b], |_, _, v| vec![v[1], v[0]]);
    let merged = t.b.end_if(odd, &[(swapped[0], a)])[0];
    t.keep("a loop inside a condition", merged);
}

/// Barriers inside loops.
fn rounds(t: &mut Bench) {
    let [a, b, c] = t.operands(Type::I32);
    let [x, y, _] = t.operands(Scalar::I32.by(4));
    let odd = t.one_in(t.thread, 2, 1);
    for count in [t.group, t.integer] {
        let invariant = t.b.binary(Xor, b, c);
        let results = repeat(t, count, &[a, b, x, odd, t.integer], |t, index, v| {
            let short = t.b.convert(Conversion::Truncate, index, Scalar::I32);
            let early = t.b.binary(Add, v[0], short);
            let vector = exchange(t, v[2]);
            let inner = repeat(t, index, &[early], |t, inner, w| {
                let passed = exchange(t, w[0]);
                let short = t.b.convert(Conversion::Truncate, inner, Scalar::I32);
                let sum = t.b.binary(Add, passed, short);
                vec![t.b.binary(Add, sum, invariant)]
            });
            let (sum, vector) = (t.b.binary(Add, inner[0], early), t.b.binary(Add, vector, y));
            vec![v[1], sum, vector, t.b.unary(UnaryOp::Not, v[3]), t.b.binary(Add, v[4], index)]
        });
        results.into_iter().for_each(|value| t.keep(format!("{value} after {count}"), value));
    }
    // The count comes from memory, and the variables only trade places.
    let zero = t.b.integer(Type::I32, 0);
    t.b.store(Place::Shared(zero, 0), t.integer);
    t.b.barrier();
    let count = t.b.load(Place::Shared(zero, 0), Type::I64);
    let swapped = repeat(t, count, &[a, b, c], |t, _, v| {
        t.b.barrier();
        vec![v[1], v[0], t.thread]
    });
    swapped.into_iter().for_each(|value| t.keep(format!("{value} swapped"), value));
}
