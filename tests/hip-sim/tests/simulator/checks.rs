//! Each check fires on a faulty kernel and stays quiet on a sound one.

use std::sync::LazyLock;

use hip_sim::{Arch, Cause, Counters, Device, Error, Fault, Launch, Origin, Register, Space};

use crate::toolchain::{compile, link, pointers, ramp, run};

pub struct Built {
    pub arch: &'static Arch,
    assembly: String,
    pub object: Vec<u8>,
}

pub static BUILT: LazyLock<Vec<Built>> = LazyLock::new(|| {
    let build = |arch| {
        let assembly = compile("checks.c", arch, &[]);
        Built { arch, object: link(&assembly, arch), assembly }
    };
    Arch::all().iter().map(build).collect()
});

impl Built {
    fn run(&self, kernel: &str, items: u32, input: &[f32]) -> Result<(Vec<f32>, Counters), Error> {
        run(self.arch, &self.object, kernel, Launch::linear(1, items), input)
    }

    /// The fault of `reverse`, once the first line with `text` after `anchor` is replaced.
    fn edited(&self, anchor: &str, text: &str, replacement: &str) -> Fault {
        let mut lines: Vec<_> = self.assembly.lines().collect();
        let find = |from: usize, text| {
            from + lines[from..].iter().position(|line| line.contains(text)).expect(text)
        };
        let index = find(find(find(0, "reverse:"), anchor), text);
        let replacement = replacement.replace("LINE", lines[index]);
        lines[index] = &replacement;
        let object = link(&lines.join("\n"), self.arch);
        fault(run(self.arch, &object, "reverse", Launch::linear(2, 256), &ramp(512)))
    }
}

fn fault<T>(result: Result<T, Error>) -> Fault {
    match result.map(drop) {
        Err(Error::Fault(fault)) => *fault,
        other => panic!("expected a fault, got {other:?}"),
    }
}

macro_rules! assert_cause {
    ($fault:expr, $pattern:pat) => {{
        let fault = &$fault;
        assert!(matches!(fault.cause, $pattern), "{fault}");
    }};
}

fn reversed(values: &[f32], block: usize) -> Vec<f32> {
    values.chunks(block).flat_map(|block| block.iter().rev().copied()).collect()
}

#[test]
fn a_sound_kernel_runs_and_is_counted() {
    for Built { arch, object, .. } in &*BUILT {
        let input = ramp(1024);
        let (output, c) = run(arch, object, "reverse", Launch::linear(4, 256), &input).unwrap();
        assert_eq!(output, reversed(&input, 256));
        let waves = 1024 / arch.wave_size as u64;
        assert_eq!([c.waves, c.barriers, c.global_loads, c.global_stores], [waves; 4]);
        assert_eq!([c.lds, c.lds_cycles, c.lds_conflict_cycles], [2 * waves, 64, 0]);
        assert_eq!([c.bytes_loaded, c.bytes_stored], [4096; 2]);
        assert_eq!([c.load_transactions, c.store_transactions], [64; 2]);
    }
}

#[test]
fn a_removed_wait_is_caught() {
    for built in &*BUILT {
        assert_cause!(
            built.edited("s_load", "lgkmcnt", ""),
            Cause::MissingWait(Register::Scalar(_))
        );
        for (anchor, wait) in [("global_load", "vmcnt"), ("s_barrier", "lgkmcnt")] {
            assert_cause!(built.edited(anchor, wait, ""), Cause::MissingWait(Register::Vector(_)));
        }
        let too_lax = built.edited("global_load", "vmcnt", "s_waitcnt vmcnt(1)");
        assert_cause!(too_lax, Cause::MissingWait(_));
        // Without this wait, the store to LDS may still be under way after the barrier.
        assert_cause!(built.edited("\tds_", "lgkmcnt", ""), Cause::LdsRace { .. });
    }
}

#[test]
fn a_removed_barrier_is_caught() {
    for built in &*BUILT {
        assert_cause!(built.edited("", "s_barrier", ""), Cause::LdsRace { .. });
        assert_cause!(fault(built.run("early_overwrite", 256, &ramp(256))), Cause::LdsRace { .. });
    }
}

#[test]
fn lanes_may_share_an_address_but_not_disagree() {
    for built in &*BUILT {
        assert_eq!(built.run("clamped", 32, &ramp(20)).unwrap().0, reversed(&ramp(20), 20));
        assert_eq!(built.run("interleaved_bytes", 256, &ramp(256)).unwrap().0, ramp(256));
        assert_cause!(fault(built.run("colliding", 32, &ramp(32))), Cause::LdsRace { .. });
    }
}

#[test]
fn an_access_out_of_bounds_is_caught() {
    for built in &*BUILT {
        let device = Device::new(built.arch);
        let kernel = device.load(&built.object).unwrap().kernel("reverse").unwrap();
        let [whole, short] = [2048, 2047].map(|bytes| device.upload(&vec![0; bytes]).unwrap());
        for (buffers, opcode) in [([&whole, &short], "store"), ([&short, &whole], "load")] {
            let fault = fault(kernel.launch(Launch::linear(2, 256), &pointers(&buffers)));
            let (space, address) = (Space::Global, short.address() + 2044);
            assert_eq!(fault.cause, Cause::OutOfBounds { space, address, bytes: 4 });
            assert!(fault.instruction.contains(opcode), "{fault}");
            let item = fault.wave * built.arch.wave_size + fault.lane.unwrap();
            assert_eq!((fault.workgroup, item), ([1, 0, 0], 255));
        }
        let lds = fault(built.run("strided", 32, &[34.0; 32]));
        assert_cause!(lds, Cause::OutOfBounds { space: Space::Lds, .. });
        let scratch = fault(built.run("private_array", 1, &[-40.0; 64]));
        assert_cause!(scratch, Cause::OutOfBounds { space: Space::Scratch, .. });
    }
}

#[test]
fn use_of_something_unwritten_is_caught() {
    for built in &*BUILT {
        let device = Device::new(built.arch);
        let kernel = device.load(&built.object).unwrap().kernel("reverse").unwrap();
        let [from, to] = [(); 2].map(|()| device.allocate(1024).unwrap());
        from.write(0, &[0; 1020]).unwrap();
        assert!(matches!(from.read(), Err(Error::Unwritten(1020))));
        let copied = fault(kernel.launch(Launch::linear(1, 256), &pointers(&[&from, &to])));
        assert_cause!(copied, Cause::Unwritten(_));

        assert_eq!(built.run("partly_written", 32, &[20.0; 32]).unwrap().0[19..21], [2.0, 0.0]);
        let kept = fault(built.run("partly_written", 32, &[21.0; 32]));
        assert_cause!(kept, Cause::Unwritten(Origin::Load { space: Space::Lds, address: 80, .. }));

        let register = built.edited("", "s_load", "v_mov_b32 v0, v3\nLINE");
        assert_cause!(register, Cause::Unwritten(Origin::Register(Register::Vector(3))));
        let branch = built.edited("", "s_load", "s_cbranch_vccz 0\nLINE");
        assert_cause!(branch, Cause::Unwritten(Origin::Register(Register::Scalar(_))));
    }
}

#[test]
fn what_cannot_be_executed_is_caught() {
    for built in &*BUILT {
        for line in ["v_cubeid_f32 v0, v0, v0, v0", "v_mov_b32 v0, v0 row_shr:1", ".long -1"] {
            assert_cause!(built.edited("", "s_barrier", line), Cause::UnknownOpcode);
        }
        let beyond = built.edited("", "s_barrier", "v_mov_b32 v200, 0");
        assert_cause!(beyond, Cause::Unallocated(Register::Vector(200)));
        assert_cause!(built.edited("", "s_barrier", "s_branch 9999"), Cause::WildJump);
    }
}

#[test]
fn an_endless_loop_is_stopped() {
    assert_cause!(BUILT[0].edited("", "s_barrier", "s_branch -1"), Cause::Runaway(_));
}

#[test]
fn the_descriptor_sets_the_denormal_mode() {
    let input = [2.0, 6.0, f32::MIN_POSITIVE];
    for built @ Built { arch, .. } in &*BUILT {
        assert_eq!(built.run("divide", 3, &input).unwrap().0, [1.0, 3.0, input[2] / 2.0]);
        let flags = ["-Xclang", "-fdenormal-fp-math-f32=preserve-sign"];
        let flushing = link(&compile("checks.c", arch, &flags), arch);
        let (output, _) = run(arch, &flushing, "divide", Launch::linear(1, 3), &input).unwrap();
        assert_eq!(output, [1.0, 3.0, 0.0]);
    }
}

#[test]
fn bank_conflicts_are_counted() {
    for built in &*BUILT {
        for (stride, ways) in [(0.0, 1), (1.0, 1), (2.0, 2), (32.0, 32), (33.0, 1)] {
            let (_, c) = built.run("strided", 32, &[stride; 32]).unwrap();
            assert_eq!([c.lds_cycles, c.lds_conflict_cycles], [2 * ways, 2 * (ways - 1)]);
        }
    }
}

#[test]
fn scratch_and_accumulation_registers_hold_values() {
    for built in &*BUILT {
        let mut rotated = ramp(70 * 64);
        let (output, counters) = built.run("private_array", 70, &rotated).unwrap();
        rotated.chunks_mut(64).for_each(|own| own.rotate_left(1));
        assert_eq!(output, rotated);
        assert_eq!(built.assembly.contains("v_accvgpr_read"), built.arch.name == "gfx942");
        assert!(counters.scratch > 0);

        let input = ramp(64 * 80);
        let (output, counters) = built.run("spilling", 64, &input).unwrap();
        assert_eq!(output, reversed(&input, 80));
        assert!(counters.scratch > 0);
    }
}

#[test]
fn three_dimensional_launches_reach_every_item() {
    for Built { arch, object, .. } in &*BUILT {
        let launch = Launch { grid: [2, 3, 2], block: [5, 7, 3], dynamic_lds: 0 };
        let input = ramp(12 * 105);
        let expected = input.iter().zip([2.0, 3.0, 5.0, 7.0].iter().cycle()).map(|(x, p)| x * p);
        let (output, _) = run(arch, object, "coordinates", launch, &input).unwrap();
        assert_eq!(output, expected.collect::<Vec<_>>());
    }
}

#[test]
fn bad_objects_and_launches_are_refused() {
    for (built, other) in BUILT.iter().zip(BUILT.iter().rev()) {
        let device = Device::new(built.arch);
        assert!(matches!(device.load(&other.object), Err(Error::WrongArch { .. })));
        assert!(matches!(device.load(&built.object[..999]), Err(Error::InvalidImage(_))));
        assert!(matches!(built.run("absent", 1, &[]), Err(Error::UnknownKernel(_))));
        for items in [0, 65] {
            assert!(matches!(built.run("spilling", items, &[]), Err(Error::InvalidLaunch(_))));
        }
    }
}
