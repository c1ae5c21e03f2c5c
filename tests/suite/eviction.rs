//! The limit on the memory that only the caches keep alive.

use std::path::Path;

use fftsmith::__private::kernels_compiled;
use fftsmith::{
    Buffer, Builder, CompileError, DType, Device, Error, Graph, Layouts, Pack, Plan,
    set_memory_limit,
};

use crate::arrays::C32;
use crate::devices::{self, Outcome};
use crate::meter;
use crate::processes::{given_directory, in_fresh_process, passed, this_test};
use crate::transform::{Kind, Transform};

/// The values of one table, which takes 64 KiB.
const TABLE: usize = 1 << 14;

/// Adds a constant that no other seed has. All of these graphs have one kernel.
fn offset_by(seed: usize) -> Graph {
    let b = Builder::new("offset");
    let table = b.constant((seed..seed + TABLE).map(|it| it as f64), DType::Float32);
    b.build([("y", b.input("x", DType::Float32, ("batch", TABLE)) + table)]).unwrap()
}

/// Runs a plan of [`offset_by`] on the host's arrays.
fn check_offset(plan: &Plan, seed: usize, batch: usize) -> Outcome {
    let mut y = vec![0.0_f32; batch * TABLE];
    plan.run(&[&vec![0.5_f32; batch * TABLE]], &mut [&mut y])?;
    assert!(y.iter().enumerate().all(|(at, &y)| y == (seed + at % TABLE) as f32 + 0.5));
    Ok(())
}

fn cpu() -> Result<Device, Error> {
    devices::options().name("cpu").open()
}

fn kernels_loaded() -> usize {
    fftsmith_runtime::Device::cpu().loads().0
}

/// Transforms `n` ones with `run`.
fn check_ones(n: usize, run: impl Fn(&Vec<C32>, &mut Vec<C32>) -> Outcome) -> Outcome {
    let mut y = vec![C32::ZERO; n];
    run(&vec![C32::ONE; n], &mut y)?;
    assert!((y[0].re - n as f32).abs() < 1e-3 && y[1].norm() < 1e-3, "{y:?}");
    Ok(())
}

fn any_length(device: &Device) -> Result<Plan, Error> {
    Plan::new(device, &Transform::new(Kind::Fft, &[2], &[0]).graph())
}

#[test]
fn memory_levels_off_over_many_lengths() -> Outcome {
    let work = |_: &Path| {
        const LIMIT: usize = 100_000;
        let device = cpu()?;
        let plan = any_length(&device)?;
        let both = |n| {
            check_ones(n, |x, y| device.fft(x, y))?;
            check_ones(n, |x, y| plan.run(&[x], &mut [y]))
        };
        set_memory_limit(0);
        both(2)?;
        let before = meter::live();
        set_memory_limit(u64::MAX);
        (3..33).try_for_each(both)?;
        assert!(meter::live() > before + 2 * LIMIT);

        set_memory_limit(LIMIT as u64);
        for n in 3..28 {
            // The plan's latest program and the caches' own tables come on top.
            let kept = meter::live() - before;
            assert!(kept < LIMIT + LIMIT / 2, "{kept} bytes at {n}");
            both(n)?;
            both(2)?;
        }
        let compiled = kernels_compiled();
        both(3)?;
        assert_eq!(kernels_compiled(), compiled + 1);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn the_latest_call_and_each_plan_s_latest_program_stay_at_any_limit() -> Outcome {
    let work = |_: &Path| {
        set_memory_limit(0);
        let device = cpu()?;
        let (first, second) = (any_length(&device)?, any_length(&device)?);
        let round = || {
            check_ones(4, |x, y| first.run(&[x], &mut [y]))?;
            check_ones(5, |x, y| second.run(&[x], &mut [y]))
        };
        round()?;
        (0..3).try_for_each(|_| check_ones(6, |x, y| device.fft(x, y)))?;
        round()?;
        assert_eq!((kernels_compiled(), kernels_loaded()), (3, 3));
        check_ones(6, |x, y| device.fft(x, y))?;
        assert_eq!(kernels_loaded(), 4);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn a_program_in_use_outlasts_newer_ones() -> Outcome {
    let work = |_: &Path| {
        set_memory_limit(200_000);
        let device = cpu()?;
        for n in 3..24 {
            check_ones(2, |x, y| device.fft(x, y))?;
            check_ones(n, |x, y| device.fft(x, y))?;
        }
        assert_eq!(kernels_loaded(), 22);
        check_ones(3, |x, y| device.fft(x, y))?;
        assert_eq!(kernels_loaded(), 23);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn dropped_plans_free_their_constants() -> Outcome {
    let work = |_: &Path| {
        const LIMIT: usize = 1 << 20;
        set_memory_limit(LIMIT as u64);
        let device = cpu()?;
        let check = |seed| check_offset(&Plan::new(&device, &offset_by(seed))?, seed, 1);
        check(0)?;
        let before = meter::live();
        (1..40).try_for_each(check)?;
        assert!(meter::live() < before + LIMIT / 4);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn a_saved_plan_has_its_evicted_programs_too() -> Outcome {
    let work = |_: &Path| {
        set_memory_limit(0);
        let plan = any_length(&cpu()?)?;
        (2..6).try_for_each(|n| check_ones(n, |x, y| plan.run(&[x], &mut [y])))?;
        assert_eq!(Pack::from_bytes(plan.to_bytes()?)?.programs(), 4);
        Ok(())
    };
    in_fresh_process(|_| Ok(()), work)
}

#[test]
fn the_variable_sets_the_limit() -> Outcome {
    if given_directory().is_some() {
        let device = cpu()?;
        match [2, 3, 2].into_iter().try_for_each(|n| check_ones(n, |x, y| device.fft(x, y))) {
            Err(Error::Compile(error @ CompileError::Variable { .. })) => println!("{error}"),
            outcome => println!("{outcome:?} after {} loads", kernels_loaded()),
        }
        return Ok(());
    }
    for (limit, expected) in
        [("", "Ok(()) after 2"), ("0", "Ok(()) after 3"), ("lots", "FFTSMITH_MEMORY_LIMIT must be")]
    {
        let child = this_test(Path::new(".")).env("FFTSMITH_MEMORY_LIMIT", limit).spawn().unwrap();
        let printed = passed(child);
        assert!(printed.contains(expected), "{printed}");
    }
    Ok(())
}

/// Staging the host's arrays takes spare memory on the GPU.
#[test]
fn a_gpu_keeps_large_spares_only_for_its_latest_call() {
    crate::runtime::alone("gfx942", |app| {
        const LIMIT: usize = 300_000;
        set_memory_limit(LIMIT as u64);
        let plan = Plan::new(&app.open()?, &offset_by(0))?;
        let free = app.free_bytes();
        check_offset(&plan, 0, 8)?;
        assert!(free - app.free_bytes() >= 2 * 8 * 4 * TABLE);
        check_offset(&plan, 0, 1)?;
        assert!(free - app.free_bytes() <= LIMIT);
        drop(plan);
        assert_eq!(app.free_bytes(), free);
        Ok(())
    });
}

#[test]
fn a_captured_program_stays_on_the_simulator() {
    check_captured("gfx942");
}

#[test]
fn a_captured_program_stays_on_cuda() {
    check_captured("cuda");
}

fn check_captured(gpu: &'static str) {
    crate::runtime::alone(gpu, |app| {
        set_memory_limit(0);
        let device = app.open()?;
        let (plan, stream) = (any_length(&device)?, device.stream()?);
        let x = Buffer::from_slice(&device, &[C32::ONE; 64])?;
        let mut y = Buffer::<C32>::zeros(&device, 64)?;
        let prepared = plan.prepare(&[("n0", 64)], &Layouts::new())?;
        // SAFETY: the stream outlives the uses of its handle.
        let raw = unsafe { stream.as_raw() }.expose_provenance();
        let graph = app.capture(raw, || prepared.enqueue(&stream, &[&x], &mut [&mut y]))?;
        drop(prepared);
        (2..5).try_for_each(|n| check_ones(n, |x, y| plan.run(&[x], &mut [y])))?;

        let compiled = kernels_compiled();
        plan.prepare(&[("n0", 64)], &Layouts::new())?;
        assert_eq!(kernels_compiled(), compiled);
        app.launch(graph, raw);
        app.synchronize(raw);
        assert_eq!(y.to_vec()?[..2], [C32::new(64.0, 0.0), C32::ZERO]);
        Ok(())
    });
}
