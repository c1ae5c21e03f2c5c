//! Packs, saved plans and the modes of the JIT. Packs are used in a process that did not make them.

use std::fs;
use std::path::Path;

use fftsmith::__private::kernels_compiled;
use fftsmith::{Buffer, Buffers, CompileError, Compiler, Device, Error, Jit, Layout, Layouts};
use fftsmith::{Builder, DType, Graph, GraphErrorKind};
use fftsmith::{Options, Pack, PackBuilder, PackError, PackErrorKind, Plan};

use crate::arrays::{C32, C64, array, assert_close, elements};
use crate::devices::{self, Outcome, on_every_device};
use crate::processes::in_fresh_process;
use crate::runs::{random_inputs, reference, run_plan};
use crate::transform::{Kind, Transform};

on_every_device!(
    a_strided_pack_serves_all_buffers_with_no_compile,
    a_saved_plan_loads_with_its_programs,
    a_plan_switches_to_what_the_background_compiles,
);

fn rows(n: usize) -> Transform {
    Transform::new(Kind::Fft, &[3, n], &[1])
}

/// A pack of [`rows`]. AMD's targets lose their features, as users leave them out.
fn pack(target: &str, lengths: &[usize], buffers: Buffers) -> Result<Pack, Error> {
    let mut builder = PackBuilder::new();
    for &n in lengths {
        let compiler = Compiler::new(target.split(':').next().unwrap()).no_cache_dir();
        builder.add(&compiler.extent("n1", n).buffers(buffers), &rows(n).graph())?;
    }
    Ok(builder.build()?)
}

/// Runs `work` on the same device in a fresh process, with a strided pack of the length 12.
fn with_pack(device: &Device, jit: Jit, work: impl FnOnce(&Device) -> Outcome) -> Outcome {
    let save = |at: &Path| Ok(pack(device.target(), &[12], Buffers::Strided)?.save(at.join("p"))?);
    in_fresh_process(save, |at| {
        let options = devices::options().packs([Pack::open(at.join("p"))?]).jit(jit);
        work(&options.name(device.name()).open()?)
    })
}

fn a_strided_pack_serves_all_buffers_with_no_compile(device: &Device) -> Outcome {
    with_pack(device, Jit::Off, |device| {
        let transform = rows(12);
        transform.check(device)?;
        let layouts =
            [Layout::strided(&[3, 12], &[1, 3], 1)?, Layout::strided(&[3, 12], &[30, -2], 22)?];
        transform.check_strided(device, &layouts)?;
        transform.check_in_place(device, &transform.contiguous())?;
        transform.check_in_place(device, &layouts)?;

        let mut options = Options::default();
        options.optimize = false;
        let plain = Plan::with_options(device, &transform.graph(), &options)?;
        let plain = plain.prepare(&[("n0", 3), ("n1", 12)], &Layouts::new()).map(drop);
        for (outcome, cause) in [(rows(13).check(device), "[n0, 13]"), (plain, "other options")] {
            let error = outcome.unwrap_err();
            assert!(matches!(
                error,
                Error::Compile(CompileError::NotCompiled { outdated: false, .. })
            ));
            assert!(!error.is_bad_input() && error.to_string().contains(cause), "{error}");
        }
        assert_eq!(kernels_compiled(), 0);
        Ok(())
    })
}

fn a_saved_plan_loads_with_its_programs(device: &Device) -> Outcome {
    let check = |plan: &Plan, n| {
        let x = random_inputs(plan.graph(), &[&[3, n]]);
        let found = run_plan(device, plan, &x)?;
        assert_close(&found[0], &reference(plan.graph(), &x)[0], rows(n).bound(), n);
        Ok::<_, Error>(())
    };
    let save = |at: &Path| {
        let plan = Plan::new(device, &rows(1).graph())?;
        [6, 40].into_iter().try_for_each(|n| check(&plan, n))?;
        fs::write(at.join("plan"), plan.to_bytes()?).unwrap();
        Ok(())
    };
    in_fresh_process(save, |at| {
        let bytes = fs::read(at.join("plan")).unwrap();
        let plan = Plan::from_bytes(device, &bytes)?;
        assert_eq!(plan.graph().to_json(), rows(1).graph().to_json());
        check(&plan, 6)?;
        assert!(plan.to_bytes()? == bytes);
        check(&plan, 40)?;
        assert_eq!(kernels_compiled(), 0);
        check(&plan, 5)?;
        assert_eq!((kernels_compiled(), Pack::from_bytes(plan.to_bytes()?)?.programs()), (1, 3));
        Ok(())
    })
}

fn a_plan_switches_to_what_the_background_compiles(device: &Device) -> Outcome {
    with_pack(device, Jit::Background, |device| {
        let transform = rows(12);
        let (graph, x) = (transform.graph(), transform.input(&transform.contiguous()[0]));
        let plan = Plan::new(device, &graph)?;
        let prepared = plan.prepare(&[("n0", 3), ("n1", 12)], &Layouts::new())?;
        let (stream, promised) = (device.stream()?, prepared.workspace_bytes());
        let check = || {
            let from = Buffer::from_slice(device, &elements::<C32>(&x))?;
            let mut to = Buffer::<C32>::zeros(device, 36)?;
            prepared.enqueue(&stream, &[&from], &mut [&mut to])?;
            let expected = reference(&graph, std::slice::from_ref(&x));
            assert_close(&array(&[3, 12], &to.to_vec()?), &expected[0], transform.bound(), "");
            Ok::<_, Error>(())
        };
        check()?;
        device.wait_for_compiler();
        assert_eq!((kernels_compiled(), prepared.workspace_bytes()), (1, promised));
        check()?;

        // The plan now has the very code that waiting for the compiler gives.
        let blocking =
            devices::options().name(device.name()).packs([]).jit(Jit::Blocking).open()?;
        let other = Plan::new(&blocking, &graph)?;
        other.prepare(&[("n0", 3), ("n1", 12)], &Layouts::new())?;
        assert!(plan.to_bytes()? == other.to_bytes()?);
        // With nothing to start on, a plan waits.
        rows(5).check(device)
    })
}

#[test]
fn a_pack_does_not_depend_on_the_order_of_its_graphs() -> Outcome {
    let bytes = |lengths| Ok::<_, Error>(pack("cpu", lengths, Buffers::Contiguous)?.to_bytes()?);
    let first = bytes(&[4, 9])?;
    assert!(first == bytes(&[9, 4, 9])?);
    let copy = PackBuilder::new().add_pack(&Pack::from_bytes(first.clone())?)?.build()?;
    assert!(copy.to_bytes()? == first && !copy.is_outdated());
    assert_eq!(
        (copy.programs(), copy.targets()),
        (2 * devices::cpu_targets().len(), devices::cpu_targets())
    );
    Ok(())
}

#[test]
fn a_saved_plan_may_be_larger_than_a_plan_file() -> Outcome {
    let b = Builder::new("long");
    let taps = |k: f64| (0..1 << 18).map(move |n| C64::from_polar(1.0, k * f64::from(n)));
    let [first, second] = [1.0, 2.0].map(|k| b.constant(taps(k), DType::Complex128));
    let x = b.input("x", DType::Complex128, [1 << 18]);
    let graph = b.build([("y", x * first), ("z", x * second)])?;
    let refusal = Graph::from_json(&graph.to_json()).unwrap_err();
    assert!(matches!(refusal.kind(), GraphErrorKind::Limit { .. }));

    let bytes = Plan::new(&Device::cpu(), &graph)?.to_bytes()?;
    assert_eq!(Plan::from_bytes(&Device::cpu(), &bytes)?.graph().hash(), graph.hash());
    Ok(())
}

#[test]
fn a_damaged_pack_is_a_typed_error_and_never_a_wrong_result() -> Outcome {
    let save = |at: &Path| {
        Ok(pack(devices::cpu_targets()[0], &[20], Buffers::Contiguous)?.save(at.join("p"))?)
    };
    in_fresh_process(save, |at| {
        let good = fs::read(at.join("p")).unwrap();
        let kind = |outcome: Outcome| match outcome {
            Err(Error::Compile(CompileError::Pack(PackError { kind, .. }))) => Some(kind),
            other => other.map(|()| None).unwrap(),
        };
        let run = |bytes: Vec<u8>| {
            let options = devices::options().packs([Pack::from_bytes(bytes)?]).jit(Jit::Off);
            rows(20).check(&options.name("cpu").open()?)
        };
        let mut unread = 0;
        for at in 8..good.len() {
            let mut bytes = good.clone();
            bytes[at] ^= 1 << (at % 8);
            match kind(run(bytes)) {
                Some(kind) => assert!(matches!(kind, PackErrorKind::Damaged(_))),
                None => unread += 1,
            }
            assert!(matches!(kind(run(good[..at].to_vec())), Some(PackErrorKind::Damaged(_))));
        }
        // A plan does not read the graph's text.
        assert!((1..400).contains(&unread), "{unread}");
        assert!(matches!(kind(run(b"{}".to_vec())), Some(PackErrorKind::NotAPack)));
        let plan = Plan::from_bytes(&Device::cpu(), &good).map(drop);
        assert!(matches!(kind(plan), Some(PackErrorKind::NotAPlan)));
        assert!(matches!(Pack::open(at.join("absent")).unwrap_err().kind, PackErrorKind::Io(_)));
        Ok(())
    })
}
