//! Tuning: its results stay right, and its choice is found again.

use fftsmith::{
    Builder, CompileError, Compiler, DType, Device, Error, Graph, Jit, Layouts, Pack, PackBuilder,
    Plan, TransformOptions,
};
use fftsmith_cache::{Directory, Key, Kind as Stored, Register};

use crate::arrays::assert_close;
use crate::devices::{self, Outcome, on_every_device};
use crate::runs::{reference, run_strided};
use crate::transform::{Kind, Transform};

on_every_device!(a_tuned_plan_is_right_and_no_slower);

fn a_tuned_plan_is_right_and_no_slower(device: &Device) -> Outcome {
    // No other test has this shape, and so none meets the choice.
    let transform = Transform::new(Kind::Rfft, &[3, 22, 6], &[1, 2]);
    let (plan, layouts) = (Plan::new(device, &transform.graph())?, transform.contiguous());
    for tuned_for in [Layouts::new(), Layouts::new().in_place()] {
        let tuned = plan.tune(&[("n0", 3), ("n1", 22), ("n2", 6)], &tuned_for)?;
        assert!(tuned.time <= tuned.untuned && tuned.candidates >= 1, "{tuned:?}");
        assert_eq!(tuned.choices.is_empty(), tuned.time == tuned.untuned);
    }
    let x = [transform.input(&layouts[0])];
    let found = run_strided(device, &plan, &x, &layouts)?;
    assert_close(&found[0], &reference(plan.graph(), &x)[0], transform.bound(), "tuned");
    transform.check_in_place(device, &transform.padded())
}

#[test]
fn a_choice_that_cannot_be_written_names_its_file() -> Outcome {
    let file = tempfile::NamedTempFile::new().unwrap();
    let device = devices::options().name("cpu").cache_dir(file.path().join("cache")).open()?;
    let transform = Transform { named: false, ..Transform::new(Kind::Fft, &[2, 14], &[1]) };
    match Plan::new(&device, &transform.graph())?.tune(&[], &Layouts::new()) {
        Err(Error::Compile(CompileError::Tuning { path, cause, .. })) => {
            assert!(path.starts_with(file.path()) && path.extension().unwrap() == "tuning");
            assert_eq!(cause.kind(), std::io::ErrorKind::NotADirectory);
        }
        other => panic!("{other:?}"),
    }
    transform.check(&device)
}

fn columns() -> Graph {
    let b = Builder::new("columns");
    let x = b.input("x", DType::Complex64, ("batch", 512, 512));
    b.build([("y", x.fft_with(TransformOptions::new().axes([1])))]).unwrap()
}

/// A directory in which these words are the choice for a graph, under the key of the manual.
fn directory_with(graph: &Graph, target: &str, words: &[&str]) -> tempfile::TempDir {
    let root = tempfile::tempdir().unwrap();
    let key = Key::of_text(&format!("{} {target} contiguous separate ", graph.hash()));
    let words: Vec<String> = words.iter().map(|&word| word.into()).collect();
    Register::new(Stored::Tuning)
        .set(key, Some(&Directory::new(root.path(), None)), &words)
        .unwrap();
    root
}

#[test]
#[cfg(feature = "amdgpu")]
fn a_choice_passes_from_the_cache_to_packs_and_unknown_words_are_ignored() -> Outcome {
    let graph = columns();
    let compiler = || Compiler::new("gfx942:xnack-").no_cache_dir().packs([]);
    let name = |compiler: &Compiler| compiler.explain(&graph).map(|it| it.steps[0].name.clone());
    let [known, unknown] = [
        &["narrower-tiles", "smaller-kernels", "from-a-later-release"][..],
        &["from-a-later-release"],
    ]
    .map(|words| directory_with(&graph, "gfx942", words));
    let tuned = compiler().cache_dir(known.path());
    assert_ne!(name(&tuned)?, name(&compiler())?);
    assert_eq!(name(&compiler().cache_dir(unknown.path()))?, name(&compiler())?);

    let pack: Pack = PackBuilder::new().add(&tuned, &graph)?.build()?;
    let packed = compiler().packs([PackBuilder::new().add_pack(&pack)?.build()?]).jit(Jit::Off);
    assert_eq!(packed.compile(&graph)?.kernels[0].name, name(&tuned)?);
    assert_eq!(name(&packed)?, name(&tuned)?);
    Ok(())
}

/// The kernels of a graph under some words.
#[cfg(feature = "nvptx")]
fn kernels(graph: &Graph, words: &[&str]) -> Vec<String> {
    let directory = directory_with(graph, "sm_90", words);
    let compiler = Compiler::new("sm_90").packs([]).cache_dir(directory.path());
    compiler.explain(graph).unwrap().steps.into_iter().map(|step| step.name).collect()
}

#[test]
#[cfg(feature = "nvptx")]
fn each_word_of_the_first_release_becomes_a_choice_that_applies() {
    let words = [
        ("separate-passes", "relays=false", &[256, 256][..]),
        ("fewer-points", "registers=64", &[4093]),
        ("wider-tiles", "runs=200", &[360, 640]),
        ("narrower-tiles", "runs=50", &[512, 512]),
        ("smaller-kernels", "tiles=50", &[16384]),
        ("smaller-device", "parallelism=25", &[65536]),
    ];
    let graph = |shape: &[usize], batch: usize| {
        let (shape, axes) = ([&[batch], shape].concat(), Vec::from_iter(1..=shape.len()));
        Transform { named: false, ..Transform::new(Kind::Fft, &shape, &axes) }.graph()
    };
    for (old, new, shape) in words {
        let graph = graph(shape, 512);
        assert_eq!(kernels(&graph, &[old]), kernels(&graph, &[new]), "{old}");
        assert_ne!(kernels(&graph, &[old]), kernels(&graph, &[]), "{old}");
    }
}

#[test]
fn every_kind_of_choice_gives_right_results() -> Outcome {
    let transform = Transform { named: false, ..Transform::new(Kind::Fft, &[2, 96, 37], &[1, 2]) };
    let choices = [
        "split.96=8 padding.37=96 relays=true tiles=25 runs=50 parallelism=25 registers=64",
        "sweeps.0=true ordering.0=true thorough.0=true products.0=false resident.0=2 rows.0=3",
        "in-place.0=true in-place.1=true radices.0=4x6x4 radices.1=4x6x4 products.0=true",
        "in-place.0=false detours.0=true detours.1=true ordering.0=false threads.0=12 threads.1=12",
        "rows.0=4000000000 threads.0=0 radices.0=96 split.96=7 padding.37=5 tiles=1 resident.0=999",
    ];
    for device in ["cpu", "gfx942", "cuda"].into_iter().filter_map(devices::open) {
        let target = device.target().split(':').next().unwrap();
        for words in choices.map(|it| Vec::from_iter(it.split(' '))) {
            let directory = directory_with(&transform.graph(), target, &words);
            transform.check(
                &devices::options().name(device.name()).cache_dir(directory.path()).open()?,
            )?;
        }
    }
    Ok(())
}
