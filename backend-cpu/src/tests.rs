//! Runs compiled kernels, and compares them with the interpreter.

use fftsmith_ir::BinaryOp::{Add, And, Div, Mul, Rem, Xor};
use fftsmith_ir::testing::{Sample, samples};
use fftsmith_ir::{Builder, Comparison, Conversion, Op, Param, Place, Scalar, Type, Value};
use memmap2::MmapMut;

use super::*;

/// Runs a sample, in two calls, on a scratch full of rubbish.
fn run(sample: &Sample, target: &Target) -> Result<Vec<u8>, Error> {
    const GUARD: usize = 64;
    let binary = compile(&sample.kernel, target)?;
    let mapped = |bytes: &[u8]| {
        let mut map = MmapMut::map_anon(bytes.len()).unwrap();
        map.copy_from_slice(bytes);
        map
    };
    let (code, input) = (mapped(&binary.code).make_exec().unwrap(), mapped(&sample.input));
    let mut output = mapped(&vec![0; sample.output_bytes()]);
    let mut scratch = mapped(&vec![0xa5; binary.launch_bytes as usize + GUARD]);
    let arguments = [input.as_ptr() as u64, output.as_mut_ptr() as u64, Sample::INTEGER as u64];
    type Entry = extern "C" fn(*const u64, u64, u64, *mut u8);
    // SAFETY: the code starts with a function of this type, and a sample stays inside its buffers.
    let entry = unsafe { std::mem::transmute::<*const u8, Entry>(code.as_ptr()) };
    for (first, groups) in [(1, sample.groups - 1), (1000, 0), (0, 1)] {
        entry(arguments.as_ptr(), first, groups.into(), scratch.as_mut_ptr());
    }
    assert_eq!(scratch[binary.launch_bytes as usize..], [0xa5; GUARD]);
    Ok(output.to_vec())
}

fn sample(name: &str) -> Sample {
    samples(&target()).into_iter().find(|sample| sample.kernel.name == name).unwrap()
}

#[test]
fn samples_match_the_interpreter() {
    let target = target();
    for sample in samples(&target) {
        sample.assert_output(&target, &run(&sample, &target).unwrap());
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_old_processor_gives_right_results_or_an_error() {
    let target = Target { features: "x86_64".into(), ..target() };
    for sample in samples(&target) {
        let text = sample.kernel.to_string();
        match run(&sample, &target) {
            Ok(output) => sample.assert_output(&target, &output),
            Err(Error::Instructions { .. })
                if ["fma.", "round.", "shuffle.i8", "shuffle.i16"]
                    .iter()
                    .any(|it| text.contains(it)) => {}
            Err(error) => panic!("{error}"),
        }
    }
}

#[test]
fn foreign_targets_and_invalid_kernels_are_refused() {
    let kernel = sample("loops_1").kernel;
    for features in ["vax".into(), format!("{} warp9", target().features)] {
        let foreign = Target { features, ..target() };
        assert!(matches!(compile(&kernel, &foreign), Err(Error::Feature(_))));
    }
    let empty = Kernel { workgroup_size: 0, ..kernel };
    assert!(matches!(compile(&empty, &target()), Err(Error::Verify(_))));
}

/// Writes a random kernel without races, to try the ordering and the frames.
struct Random {
    b: Builder,
    state: u64,
    threads: i64,
    /// The visible `I32` values; the first is the thread's number.
    values: Vec<Value>,
    input: Value,
    output: Value,
}

impl Random {
    fn below(&mut self, limit: usize) -> usize {
        self.state = self.state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.state >> 33) as usize % limit
    }

    fn pick(&mut self) -> Value {
        let reach = if self.below(2) == 0 { self.values.len().min(6) } else { self.values.len() };
        let back = self.below(reach);
        self.values[self.values.len() - 1 - back]
    }

    fn with(&mut self, op: fftsmith_ir::BinaryOp, a: Value, constant: i64) -> Value {
        let constant = self.b.integer(self.b.type_of(a), constant);
        self.b.binary(op, a, constant)
    }

    /// One of the four words that a thread owns, by a constant or a computed address.
    fn place(&mut self, thread: Value, shared: bool) -> Place {
        let (any, mut bytes) = (self.pick(), 4 * self.below(4) as u32);
        let mut base = self.b.integer(Type::I32, 0);
        if self.below(3) == 0 {
            (base, bytes) = (self.with(And, any, 12), 0);
        }
        if !shared {
            return Place::Global(self.b.offset(self.output, base), bytes.into());
        }
        let own = self.with(Mul, thread, 16);
        Place::Shared(self.b.binary(Add, own, base), bytes)
    }

    /// Fills a body, and gives two values from it.
    fn nested(&mut self, given: &[Value], depth: u32, barriers: bool) -> [Value; 2] {
        let outside = self.values.len();
        self.values.extend(given);
        self.block(depth + 1, barriers);
        let results = [self.pick(), self.pick()];
        self.values.truncate(outside);
        results
    }

    fn block(&mut self, depth: u32, barriers: bool) {
        for _ in 0..self.below(60 >> (2 * depth)) + 2 {
            let (x, y, thread, shared) = (self.pick(), self.pick(), self.values[0], self.below(2));
            let defined = match self.below(12) {
                0 => vec![self.b.binary(Xor, x, y)],
                1 => {
                    let (op, constant) = ([Mul, Div, Rem][self.below(3)], self.below(40) + 1);
                    vec![self.with(op, x, constant as i64)]
                }
                2 => {
                    let bytes = self.with(And, x, 60);
                    let address = self.b.offset(self.input, bytes);
                    vec![self.b.load(Place::Global(address, 0), Type::I32)]
                }
                3 | 4 => {
                    let place = self.place(thread, shared == 0);
                    vec![self.b.load(place, Type::I32)]
                }
                5 | 6 => {
                    let place = self.place(thread, shared == 0);
                    self.b.store(place, x);
                    Vec::new()
                }
                7 if barriers => {
                    let next = self.with(Add, thread, 1);
                    let neighbour = self.with(Rem, next, self.threads);
                    let place = self.place(neighbour, true);
                    self.b.barrier();
                    let value = self.b.load(place, Type::I32);
                    self.b.barrier();
                    vec![value]
                }
                8 if depth < 2 => {
                    let condition = self.b.compare(Comparison::Less, x, y);
                    self.b.begin();
                    let [p, q] = self.nested(&[], depth, false);
                    self.b.end_if(condition, &[(p, x), (q, y)])
                }
                9 if depth < 2 => {
                    let count = self.below(4) as i64;
                    let count = self.b.integer(Type::I64, count);
                    let [index, u, v] =
                        [Type::I64, Type::I32, Type::I32].map(|t| self.b.declare(t));
                    self.b.begin();
                    let short = self.b.convert(Conversion::Truncate, index, Scalar::I32);
                    let [p, q] = self.nested(&[short, u, v], depth, barriers);
                    self.b.end_loop(count, index, &[[x, u, p], [y, v, q]])
                }
                10 => {
                    let vector = self.b.pack(&[x, y, thread, x]);
                    let sum = self.with(Add, vector, 77);
                    vec![self.b.extract(sum, 1), self.b.extract(sum, 3)]
                }
                _ => vec![self.b.binary(Add, x, y)],
            };
            self.values.extend(defined);
        }
    }

    fn kernel(seed: u64, threads: u32) -> Kernel {
        let mut b = Builder::default();
        let params = [Param::ReadOnly, Param::Mutable, Param::Integer].map(|p| b.add_param(p));
        let [input, output, integer] = params.map(|number| b.param(number));
        let (thread, group) = (b.emit(Op::ThreadId, Type::I32), b.emit(Op::GroupId, Type::I64));
        let [group, integer] =
            [group, integer].map(|v| b.convert(Conversion::Truncate, v, Scalar::I32));
        let values = vec![thread, group, integer];
        let mut r = Self { b, state: seed, threads: threads.into(), values, input, output };
        let first = r.with(Mul, group, threads.into());
        let item = r.b.binary(Add, first, thread);
        let [bytes, own] = [(item, 32), (thread, 16)].map(|(value, size)| r.with(Mul, value, size));
        r.output = r.b.offset(output, bytes);
        let start = r.b.load(Place::Global(input, 48), Scalar::I32.by(4));
        r.b.store(Place::Shared(own, 0), start);
        r.block(0, true);
        let mut digest = item;
        for _ in 0..12 {
            let (scaled, value) = (r.with(Mul, digest, 31), r.pick());
            digest = r.b.binary(Add, scaled, value);
        }
        r.b.store(Place::Global(r.output, 16), digest);
        r.b.finish(format!("random_{seed}"), threads, 16 * threads)
    }
}

#[test]
fn random_kernels_match_the_interpreter() {
    // The sample lends its buffers, which are large enough.
    let (target, mut sample) = (target(), sample("addresses_40"));
    for seed in 0..300 {
        sample.kernel = Random::kernel(seed, 1);
        sample.assert_output(&target, &run(&sample, &target).unwrap());
    }
}
