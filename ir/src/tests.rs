//! Tests of the text form, the verifier and the interpreter.

use crate::BinaryOp::{Add, Div, Mul, ShiftLeft, Xor};
use crate::testing::{samples, target};
use crate::*;

/// A kernel of 4 threads, with pointers to an input, an output and the workspace.
struct Case {
    b: Builder,
    thread: Value,
    input: Value,
    output: Value,
    workspace: Value,
}

impl Case {
    fn new() -> Self {
        let mut b = Builder::default();
        let params = [Param::ReadOnly, Param::Mutable, Param::Mutable].map(|p| b.add_param(p));
        let [input, output, workspace] = params.map(|number| b.param(number));
        let thread = b.emit(Op::ThreadId, Type::I32);
        Self { b, thread, input, output, workspace }
    }

    fn with(&mut self, op: BinaryOp, a: Value, constant: i64) -> Value {
        let constant = self.b.integer(self.b.type_of(a), constant);
        self.b.binary(op, a, constant)
    }

    /// The word of shared memory whose number is the thread's, with these bits flipped.
    fn shared(&mut self, flip: i64) -> Place {
        let thread = self.with(Xor, self.thread, flip);
        Place::Shared(self.with(Mul, thread, 4), 0)
    }

    /// The same in global memory.
    fn global(&mut self, pointer: Value, flip: i64) -> Place {
        let bytes = self.shared(flip).base();
        Place::Global(self.b.offset(pointer, bytes), 0)
    }

    fn give(&mut self, value: Value) {
        let place = self.global(self.output, 0);
        self.b.store(place, value);
    }

    fn copy(&mut self, from: Place) {
        let value = self.b.load(from, Type::I32);
        self.give(value);
    }
}

fn kernel(body: impl FnOnce(&mut Case)) -> Kernel {
    let mut case = Case::new();
    body(&mut case);
    case.b.finish("case".into(), 4, 16)
}

/// Runs a kernel on two allocations of the words 10 to 13, and gives the second, its output.
fn run(input: (usize, usize), groups: i64, kernel: Kernel) -> Result<Vec<u32>, InterpretError> {
    let arguments = vec![
        Argument::Array(Operand::Input(0)),
        Argument::Array(Operand::Output(0)),
        Argument::Workspace(Expr::Const(0)),
    ];
    let launch =
        Launch { kernel: 0, groups: Expr::Const(groups), arguments, transforms_per_workgroup: 1 };
    let (kernels, launches) = (vec![kernel], vec![launch]);
    let program = Program { kernels, launches, tables: Vec::new(), workspace: Expr::Const(16) };
    let mut memory = vec![(10..14).flat_map(u32::to_le_bytes).collect::<Vec<u8>>(); 2];
    interpret(&program, &target(), &Bindings::default(), &mut memory, &[input], &[(1, 0)])?;
    Ok(memory[1].as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
}

fn output(body: impl FnOnce(&mut Case)) -> Vec<u32> {
    run((0, 0), 1, kernel(body)).unwrap()
}

fn fault_of(result: Result<Vec<u32>, InterpretError>) -> Fault {
    match result {
        Err(InterpretError::Fault { fault, .. }) => fault,
        other => panic!("no fault: {other:?}"),
    }
}

fn fault(body: impl FnOnce(&mut Case)) -> Fault {
    fault_of(run((0, 0), 1, kernel(body)))
}

fn violation(kernel: Kernel) -> Violation {
    match verify(&kernel, &target()) {
        Err(VerifyError::Statement { violation, .. }) => violation,
        other => panic!("no violation: {other:?}"),
    }
}

#[test]
fn samples_are_valid_and_defined() {
    let plain = Target { aligned_access: false, half_floats: false, ..target() };
    for target in [target(), plain] {
        for sample in samples(&target) {
            let output = sample.expected(&target).unwrap_or_else(|error| panic!("{error}"));
            assert!(output.iter().any(|&byte| byte != 0), "{}", sample.kernel);
        }
    }
}

#[test]
fn loops_and_conditions_print_and_run() {
    let kernel = kernel(|c| {
        let (count, two) = (c.b.integer(Type::I64, 3), c.b.integer(Type::I32, 2));
        let low = c.b.compare(Comparison::Less, c.thread, two);
        let (index, current) = (c.b.declare(Type::I64), c.b.declare(Type::I32));
        c.b.begin();
        c.b.begin();
        let sum = c.b.binary(Add, current, two);
        let next = c.b.end_if(low, &[(sum, current)])[0];
        let result = c.b.end_loop(count, index, &[[c.thread, current, next]])[0];
        c.give(result);
    });
    let text = "\
kernel case(readonly, mutable, mutable) threads=4 shared=16 resident=1 {
    v1 = param.pointer 1
    v3 = threadid.i32
    v4 = const.i64 3
    v5 = const.i32 2
    v6 = less.bool v3, v5
    v11 = loop v7 < v4, v8 = v3 {
        v10 = if v6 {
            v9 = add.i32 v8, v5
            yield v9
        } else v8
        yield v10
    }
    v12 = const.i32 0
    v13 = xor.i32 v3, v12
    v14 = const.i32 4
    v15 = mul.i32 v13, v14
    v16 = offset.pointer v1, v15
    store global[v16], v11
}
";
    assert_eq!(kernel.to_string(), text);
    assert_eq!(run((0, 0), 1, kernel), Ok(vec![6, 7, 2, 3]));
}

#[test]
fn the_verifier_names_the_broken_rule() {
    let mismatch = violation(kernel(|c| {
        let wide = c.b.integer(Type::I64, 1);
        let sum = c.b.binary(Add, c.thread, wide);
        c.give(sum);
    }));
    assert!(matches!(mismatch, Violation::Mismatch { actual: Type::I64, .. }));
    let escaped = violation(kernel(|c| {
        let always = c.b.emit(Op::Const(1), Type::BOOL);
        c.b.begin();
        let inner = c.with(Add, c.thread, 1);
        c.b.end_if(always, &[]);
        c.give(inner);
    }));
    assert!(matches!(escaped, Violation::Invisible(_)));
    let barrier = violation(kernel(|c| {
        let always = c.b.emit(Op::Const(1), Type::BOOL);
        c.b.begin();
        c.b.barrier();
        c.b.end_if(always, &[]);
    }));
    assert_eq!(barrier, Violation::ConditionalBarrier);
    let store = violation(kernel(|c| {
        let place = c.global(c.input, 0);
        c.b.store(place, c.thread);
    }));
    assert_eq!(store, Violation::ReadOnlyStore);
    for (op, constant, expected) in [
        (Div, 0, Violation::OutOfRange("the divisor")),
        (ShiftLeft, 32, Violation::OutOfRange("the shift")),
        (BinaryOp::FAdd, 1, Violation::Unsupported(Type::I32)),
    ] {
        let kernel = kernel(|c| {
            let value = c.with(op, c.thread, constant);
            c.give(value);
        });
        assert_eq!(violation(kernel), expected);
    }
    let mut twice = kernel(|c| c.give(c.thread));
    twice.body.push(twice.body[0].clone());
    assert!(matches!(violation(twice), Violation::Redefined(_)));
    let large = Kernel { shared_bytes: 1 << 20, ..kernel(|_| {}) };
    assert!(matches!(verify(&large, &target()), Err(VerifyError::Limit { .. })));
}

#[test]
fn addresses_are_checked() {
    let shifted = |bytes| {
        kernel(|c| {
            let base = c.global(c.input, 0).base();
            c.copy(Place::Global(base, bytes));
        })
    };
    assert_eq!(
        run((0, 0), 1, shifted(4)).unwrap_err().to_string(),
        "launch 0 of kernel case, `v9 = load.i32 global[v8+4]`, workgroup 0, thread 3: 4 bytes at \
         16 are outside an allocation of 16 bytes"
    );
    assert_eq!(fault_of(run((0, 0), 1, shifted(2))), Fault::Misaligned { address: 2, size: 4 });
    assert_eq!(run((0, 8), 1, shifted(-8)), Ok(vec![10, 11, 12, 13]));
    // An empty input may be read, but what it gives is undefined.
    assert!(matches!(fault_of(run((0, 16), 1, shifted(0))), Fault::Undefined(_)));
    assert_eq!(fault_of(run((1, 0), 1, shifted(0))), Fault::ReadOnly(0));
}

#[test]
fn shared_memory_needs_barriers() {
    let swap = |barrier: bool, overwrite: bool| {
        kernel(|c| {
            let [mine, other] = [0, 1].map(|flip| c.shared(flip));
            c.b.store(mine, c.thread);
            if barrier {
                c.b.barrier();
            }
            c.copy(other);
            if overwrite {
                c.b.store(mine, c.thread);
            }
        })
    };
    assert_eq!(run((0, 0), 1, swap(true, false)), Ok(vec![1, 0, 3, 2]));
    assert_eq!(fault_of(run((0, 0), 1, swap(false, false))), Fault::Race(4));
    assert_eq!(fault_of(run((0, 0), 1, swap(true, true))), Fault::Race(0));
    let conflict = fault(|c| {
        let zero = c.b.integer(Type::I32, 0);
        c.b.store(Place::Shared(zero, 8), zero);
        c.b.store(Place::Shared(zero, 4), c.thread);
    });
    assert_eq!(conflict, Fault::Race(4));
}

#[test]
fn global_memory_needs_barriers_and_one_workgroup() {
    let swap = |barrier: bool| {
        kernel(|c| {
            let other = c.global(c.output, 1);
            let value = c.b.load(other, Type::I32);
            if barrier {
                c.b.barrier();
            }
            c.give(value);
        })
    };
    assert_eq!(run((0, 0), 1, swap(true)), Ok(vec![11, 10, 13, 12]));
    assert!(matches!(fault_of(run((0, 0), 1, swap(false))), Fault::Undefined(_)));
    assert!(matches!(fault_of(run((0, 0), 2, swap(true))), Fault::Undefined(_)));
}

#[test]
fn undefined_values_are_harmless_until_they_are_used() {
    let pick = |c: &mut Case, place: Place, limit: i64| {
        let (undefined, limit) = (c.b.load(place, Type::I32), c.b.integer(Type::I32, limit));
        let sum = c.b.binary(Add, undefined, c.thread);
        let vector = c.b.emit(Op::Pack(vec![c.thread, sum]), Scalar::I32.by(2));
        let [good, bad] = [0, 1].map(|lane| c.b.emit(Op::Extract(vector, lane), Type::I32));
        let low = c.b.compare(Comparison::Less, c.thread, limit);
        let value = c.b.select(low, good, bad);
        c.give(value);
    };
    for in_shared in [false, true] {
        let body = |c: &mut Case, limit| {
            let place = if in_shared { c.shared(0) } else { c.global(c.workspace, 0) };
            pick(c, place, limit);
        };
        assert_eq!(output(|c| body(c, 4)), [0, 1, 2, 3]);
        assert!(matches!(fault(|c| body(c, 3)), Fault::Undefined(_)));
    }
    let shift = fault(|c| {
        let amount = c.with(Add, c.thread, 29);
        let value = c.b.binary(ShiftLeft, c.thread, amount);
        c.give(value);
    });
    assert!(matches!(shift, Fault::Undefined(_)));
}

#[test]
fn divisors_and_counts_are_checked() {
    let division = fault(|c| {
        let value = c.b.binary(Div, c.thread, c.thread);
        c.give(value);
    });
    assert_eq!(division, Fault::DivisionByZero);
    let count = fault(|c| {
        let count = c.b.convert(Conversion::ZeroExtend, c.thread, Scalar::I64);
        let index = c.b.declare(Type::I64);
        c.b.begin();
        c.b.end_loop(count, index, &[]);
    });
    assert_eq!(count, Fault::Count(1));
}
