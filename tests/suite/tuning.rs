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

#[test]
fn every_choice_gives_right_results() -> Outcome {
    let transform = Transform { named: false, ..Transform::new(Kind::Fft, &[2, 96, 40], &[1, 2]) };
    let words = [
        "separate-passes",
        "fewer-points",
        "wider-tiles",
        "narrower-tiles",
        "smaller-kernels",
        "smaller-device",
    ];
    for device in ["cpu", "gfx942", "cuda"].into_iter().filter_map(devices::open) {
        let target = device.target().split(':').next().unwrap();
        for word in words {
            let directory = directory_with(&transform.graph(), target, &[word]);
            transform.check(
                &devices::options().name(device.name()).cache_dir(directory.path()).open()?,
            )?;
        }
    }
    Ok(())
}
