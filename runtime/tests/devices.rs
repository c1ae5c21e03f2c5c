//! Hand-built kernels on the CPU, both simulated AMD GPUs, and an NVIDIA GPU if there is one.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use fftsmith_ir::{
    Argument, Binary, BinaryOp, Bindings, Builder, Conversion, Expr, Kernel, Launch, Op, Operand,
    Param, Place, Program, Scalar, Table, Type,
};
use fftsmith_runtime::{Access, Call, Device, Error, Loaded, Memory, Search, Stream};

const THREADS: usize = 64;

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the contract is the caller's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the contract is the caller's.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Cargo builds the simulator next to this test.
fn simulator() -> Search {
    Search { hip_library: Some(std::env::current_exe().unwrap().with_file_name("libhip_sim.so")) }
}

fn devices() -> Vec<Device> {
    let mut devices =
        ["cpu", "hip:0", "hip:1"].map(|name| simulator().open(name).unwrap()).to_vec();
    match simulator().open("cuda") {
        Ok(device) => devices.push(device),
        Err(error @ (Error::Library { .. } | Error::Absent { .. })) => {
            eprintln!("skipped: {error}")
        }
        Err(error) => panic!("{error}"),
    }
    devices
}

/// `to[group][t] = from[group][63 - t] + table[t] + constant`, in 64-bit integers, through shared
/// memory. The one thread of a CPU's workgroup takes each `t` in turn.
fn mirror(is_cpu: bool) -> Kernel {
    let mut b = Builder::default();
    let [from, table, to, constant] =
        [Param::ReadOnly, Param::ReadOnly, Param::Mutable, Param::Integer].map(|param| {
            let number = b.add_param(param);
            b.param(number)
        });
    let group = b.emit(Op::GroupId, Type::I64);
    let [eight, last] = [8, 8 * (THREADS as i64 - 1)].map(|value| b.integer(Type::I32, value));
    let [threads, pitch] = [1, 8].map(|it| b.integer(Type::I64, it * THREADS as i64));
    let row = b.binary(BinaryOp::Mul, group, pitch);
    for is_second in [false, true] {
        let turn = is_cpu.then(|| b.begin_hoisting());
        let thread = match turn {
            Some(turn) => b.convert(Conversion::Truncate, turn, Scalar::I32),
            None => b.emit(Op::ThreadId, Type::I32),
        };
        let own = b.binary(BinaryOp::Mul, thread, eight);
        let (mirrored, column) = (
            b.binary(BinaryOp::Sub, last, own),
            b.convert(Conversion::ZeroExtend, own, Scalar::I64),
        );
        let element = b.binary(BinaryOp::Add, row, column);
        let [from, table, to] = [(from, element), (table, own), (to, element)]
            .map(|(pointer, bytes)| Place::Global(b.offset(pointer, bytes), 0));
        if is_second {
            let terms = [b.load(Place::Shared(mirrored, 0), Type::I64), b.load(table, Type::I64)];
            let sum =
                terms.into_iter().fold(constant, |sum, term| b.binary(BinaryOp::Add, sum, term));
            b.store(to, sum);
        } else {
            let value = b.load(from, Type::I64);
            b.store(Place::Shared(own, 0), value);
        }
        turn.inspect(|&turn| drop(b.end_loop(threads, turn, &[])));
        b.barrier();
    }
    b.finish("mirror".into(), if is_cpu { 1 } else { THREADS as u32 }, 8 * THREADS as u32)
}

fn compile(device: Device) -> Binary {
    use {
        fftsmith_backend_amdgpu as amd, fftsmith_backend_cpu as cpu, fftsmith_backend_nvptx as nv,
    };
    match device.target() {
        "cpu" => cpu::compile(&mirror(true), &cpu::target()).unwrap(),
        name if name.starts_with("gfx") => {
            amd::compile(&mirror(false), &amd::target(name).unwrap()).unwrap()
        }
        name => nv::compile(&mirror(false), &nv::target(name).unwrap()).unwrap(),
    }
}

fn bytes(words: impl Iterator<Item = u64>) -> Vec<u8> {
    words.flat_map(u64::to_le_bytes).collect()
}

/// Two launches with every kind of argument. Together they add `63² + scalar + 7` to each word.
fn program(device: Device) -> Program<Binary> {
    let workspace = Argument::Workspace(Expr::Const(16));
    let launch = |from, to, constant| Launch {
        kernel: 0,
        groups: Expr::Extent(0),
        arguments: vec![from, Argument::Table(0), to, constant],
        transforms_per_workgroup: 1,
    };
    let [input, output] = [Operand::Input(0), Operand::Output(0)].map(Argument::Array);
    let rows = Expr::Mul(Expr::Extent(0).into(), Expr::Const(8 * THREADS as i64).into());
    Program {
        kernels: vec![compile(device)],
        launches: vec![
            launch(input, workspace.clone(), Argument::Scalar { input: 1, word: 1 }),
            launch(workspace, output, Argument::Integer(Expr::Const(7))),
        ],
        tables: vec![Table::Given(bytes((0..THREADS as u64).map(|thread| 63 * thread)).into())],
        workspace: Expr::Add(rows.into(), Expr::Const(16).into()),
    }
}

fn load(device: Device, program: Program<Binary>) -> Result<Loaded, Error> {
    // SAFETY: the binaries are whole, and were compiled for the device.
    unsafe { device.load(Arc::new(program)) }
}

/// Runs the program on `groups` rows, checks every word, and counts the launch's allocations.
fn run(device: Device, loaded: &Loaded, stream: &Stream, groups: u64) -> usize {
    let words = 0..groups * THREADS as u64;
    let bindings = Bindings { extents: vec![groups], ..Bindings::default() };
    let x = device.upload(&bytes(words.clone())).unwrap();
    let y = device.allocate(x.bytes()).unwrap();
    let workspace = device.allocate(loaded.workspace_bytes(&bindings).unwrap()).unwrap();
    let operands = |operand| match operand {
        Operand::Input(0) => [x.address() as u64, 0],
        Operand::Input(_) => [u64::MAX, 1 << 40],
        Operand::Output(_) => [y.address() as u64, 0],
    };
    let call = Call { bindings: &bindings, operands: &operands, workspace: workspace.address() };
    let memory = [(&x, Access::Read), (&y, Access::Write), (&workspace, Access::Write)];
    let before = ALLOCATIONS.get();
    // SAFETY: each allocation has the rows that the launches use.
    stream.submit(memory.into_iter(), || unsafe { loaded.launch(stream, &call) }).unwrap();
    let allocations = ALLOCATIONS.get() - before;
    let expected = bytes(words.map(|word| word + 63 * 63 + (1 << 40) + 7));
    assert!(contents(&y) == expected, "{groups} workgroups on {device:?}");
    allocations
}

fn contents(memory: &Memory) -> Vec<u8> {
    let mut contents = vec![1; memory.bytes()];
    memory.read(0, &mut contents).unwrap();
    contents
}

#[test]
fn programs_run_on_every_device_from_several_threads() {
    std::thread::scope(|scope| {
        for device in [devices(), devices()].concat() {
            scope.spawn(move || {
                let loaded = load(device, program(device)).unwrap();
                let stream = device.create_stream().unwrap();
                // The last is enough for the CPU to use its pool.
                for groups in [0, 1, 5, if device.is_cpu() { 5003 } else { 37 }] {
                    run(device, &loaded, &stream, groups);
                }
            });
        }
    });
}

#[test]
fn a_launch_does_not_allocate() {
    let loaded = load(Device::cpu(), program(Device::cpu())).unwrap();
    assert_eq!(run(Device::cpu(), &loaded, Device::cpu().stream(), 3), 0);
}

#[test]
fn memory_is_zeroed_copied_and_timed() {
    for device in devices() {
        let stream = device.create_stream().unwrap();
        let mut to = device.allocate_zeroed(6).unwrap();
        assert_eq!(to.address() % 64, 0);
        to.write(5, &[9]).unwrap();
        let start = stream.record().unwrap();
        to.copy_from(&device.upload(&[1, 2, 3]).unwrap(), &stream).unwrap();
        let end = stream.record().unwrap();
        device.stream().wait(&end).unwrap();
        assert_eq!(contents(&to), [1, 2, 3, 0, 0, 9]);
        end.since(&start).unwrap();
        assert!(start.since(&end).unwrap().is_zero());
    }
}

#[test]
fn running_out_of_memory_leaves_the_device_usable() {
    for device in devices() {
        for bytes in [1 << 60, usize::MAX] {
            assert!(matches!(device.allocate(bytes), Err(Error::OutOfMemory { .. })), "{device:?}");
        }
        assert_eq!(contents(&device.upload(&[4, 2]).unwrap()), [4, 2]);
    }
}

#[test]
fn devices_are_found_by_name() {
    let search = simulator();
    let processor = |name| search.open(name).unwrap().target().split(':').next().unwrap();
    assert_eq!(["cpu", "hip", "hip:1"].map(processor), ["cpu", "gfx942", "gfx1100"]);
    assert_eq!(search.best().unwrap(), search.open("hip:0").unwrap());
    assert_eq!(search.all().pop().unwrap().unwrap(), Device::cpu());
    assert!(matches!(search.open("hip:2"), Err(Error::Absent { count: 2, .. })));
    for name in ["", "gpu", "cpu:0", "hip:", "hip:-1", "cuda:x"] {
        assert!(matches!(search.open(name), Err(Error::Name(_))), "{name}");
    }
}

#[test]
fn a_library_that_was_chosen_is_never_passed_over() {
    let best = |file: &str| Search { hip_library: Some(file.into()) }.best().unwrap_err();
    assert!(best("/no/such/libhip.so").to_string().ends_with("there is no /no/such/libhip.so"));
    assert!(matches!(best("libm.so.6"), Error::Symbol { .. }));
}

#[test]
fn faulty_programs_are_refused() {
    let [first, second] = ["hip:0", "hip:1"].map(|name| simulator().open(name).unwrap());
    let foreign = load(second, program(first));
    assert!(matches!(foreign, Err(Error::Load { kernel, .. }) if kernel == "mirror"));
    let without_table = Program { tables: Vec::new(), ..program(first) };
    assert!(matches!(load(first, without_table), Err(Error::Malformed(_))));
}
