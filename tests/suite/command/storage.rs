//! What one call keeps for the next: the cache, packs and tuning.

use std::fs;

use serde_json::json;

use super::project::{Project, RUN, npy};

#[test]
fn a_second_process_compiles_nothing_whatever_the_batch() {
    let project = Project::new();
    assert!(matches!(project.run(), (1.., 0)));
    assert_eq!(project.run(), (0, 0));
    project.write("x.npy", npy("(0, 4)", &[]));
    assert_eq!(project.report(RUN)["compiled"], 0);
    project.check("y.npy", &[]);
}

#[test]
fn each_level_of_the_cache_serves_alone() {
    let project = Project::new();
    project.run();
    for level in ["program", "kernel"] {
        let mut files = project.list("cache");
        files.retain(|file| file.extension().unwrap() == level);
        assert!(!files.is_empty());
        files.iter().for_each(|file| fs::remove_file(file).unwrap());
        assert_eq!(project.run(), (0, 0));
    }
}

#[test]
fn a_damaged_cache_costs_a_compile_and_one_warning() {
    let project = Project::new();
    let (compiled, _) = project.run();
    let damages: [fn(&mut Vec<u8>); 3] =
        [|it| it.truncate(it.len() / 2), |it| *it.last_mut().unwrap() ^= 1, |it| it.fill(b'?')];
    for damage in damages {
        for file in project.list("cache") {
            let mut bytes = fs::read(&file).unwrap();
            damage(&mut bytes);
            fs::write(&file, bytes).unwrap();
        }
        assert_eq!(project.run(), (compiled, 1));
        assert_eq!(project.run(), (0, 0));
    }
    fs::remove_dir_all(project.path("cache")).unwrap();
    project.write("cache", "a file in the directory's place");
    assert_eq!(project.run(), (compiled, 1));
}

#[test]
fn whatever_shapes_the_code_has_a_program_of_its_own() {
    let project = Project::new();
    let mut variants = vec![
        "cpu --dim n=4",
        "cpu --dim n=8",
        "cpu --dim n=4 --layout strided",
        "cpu --dim n=4 --layout in-place",
        "cpu --dim n=4 --no-optimize",
    ];
    if cfg!(feature = "amdgpu") {
        variants.extend(["gfx90a --dim n=4", "gfx90a:xnack- --dim n=4"]);
    }
    for (count, variant) in (1..).zip(variants) {
        project.call(0, &format!("compile plan.json --out out --target {variant}"));
        let files = project.list("cache");
        assert_eq!(files.iter().filter(|it| it.extension().unwrap() == "program").count(), count);
    }
}

#[test]
fn the_cache_is_inspected_and_cleaned_of_its_own_files_only() {
    let project = Project::new();
    assert_eq!(project.report("cache info")["bytes"], 0);
    project.run();
    let files = project.list("cache");
    project.write("cache/notes.program", "the user's");
    let info = project.report("cache verify");
    assert_eq!((&info["programs"], &info["faulty"]), (&json!(1), &json!(0)));
    assert_eq!(info["kernels"], files.len() - 1);

    fs::write(&files[0], "junk").unwrap();
    let name = files[0].file_name().unwrap().to_str().unwrap();
    assert!(project.call(1, "cache verify").err.contains(name));
    assert_eq!(project.report("cache prune")["removed"], 1);
    assert_eq!(project.report("cache prune --limit 0")["removed"], files.len() - 1);
    project.run();
    assert_eq!(project.report("cache clear --dir cache FFTSMITH_CACHE_DIR=")["bytes"], 0);
    assert_eq!(project.list("cache"), [project.path("cache/notes.program")]);
    assert!(project.call(2, "cache info FFTSMITH_CACHE_DIR=").err.contains("--dir"));
}

#[test]
fn the_log_says_why_a_lookup_missed() {
    let project = Project::new();
    let log = project.call(0, &format!("{RUN} FFTSMITH_LOG=debug")).err;
    for part in ["miss: `convolution`", "no packs", "there is no file cache/"] {
        assert!(log.contains(part), "{log}");
    }
    assert!(!project.call(0, &format!("{RUN} FFTSMITH_LOG=debug")).err.contains("miss"));
}

#[test]
fn a_pack_runs_with_the_jit_off_and_what_it_lacks_is_named() {
    let project = Project::new();
    let off = "FFTSMITH_CACHE_DIR= FFTSMITH_JIT=off";
    let gpus = if cfg!(all(feature = "amdgpu", feature = "nvptx")) { " gfx90a sm_80" } else { "" };
    project
        .call(0, &format!("pack plan.json --target cpu{gpus} --dim n=2 --dim n=4 --out a {off}"));
    project.call(0, &format!("pack plan.json --target cpu --dim n=2 --out b {off}"));
    assert_eq!(project.run_with(&format!("{off} FFTSMITH_PACKS=b:a")), (0, 0));
    let error = project.call(1, &format!("{RUN} {off} FFTSMITH_PACKS=b")).err;
    for part in ["`convolution`", "[batch, 4]", "on cpu", "b does not have", "FFTSMITH_JIT"] {
        assert!(error.contains(part), "{error}");
    }

    let good = fs::read(project.path("a")).unwrap();
    project.call(0, "pack --upgrade a");
    assert!(fs::read(project.path("a")).unwrap() == good);
    project.write("cut", &good[..good.len() - 1]);
    for (words, cause) in [
        (format!("{RUN} FFTSMITH_PACKS=cut"), "error: cut: the pack is damaged"),
        (format!("{RUN} FFTSMITH_PACKS=absent"), "absent"),
        (format!("{RUN} FFTSMITH_JIT=later"), "blocking, background or off"),
        (format!("{RUN} FFTSMITH_CACHE_LIMIT=much"), "500M"),
        ("pack --upgrade plan.json".into(), "not a pack"),
        ("pack plan.json --target cpu --out a".into(), "--dim n=N"),
        ("pack plan.json --target cpu --dim m=4 --out a".into(), "extent `m`"),
        ("pack plan.json --target z80 --dim n=4 --out a".into(), "z80"),
    ] {
        let printed = project.call(2, &words);
        assert!(printed.err.contains(cause), "{words}: {}", printed.err);
    }
    assert!(fs::read(project.path("a")).unwrap() == good);
}

#[test]
fn what_the_background_compiles_serves_the_next_run() {
    let project = Project::new();
    project.call(
        0,
        "pack plan.json --target cpu --dim n=4 --layout strided --out a FFTSMITH_CACHE_DIR=",
    );
    project.call(1, &format!("{RUN} FFTSMITH_JIT=off"));
    project.run_with("FFTSMITH_JIT=background FFTSMITH_PACKS=a");
    assert_eq!(project.run_with("FFTSMITH_JIT=off"), (0, 0));
}

#[test]
#[cfg(feature = "amdgpu")]
fn a_pack_for_another_gpu_is_named() {
    let project = Project::new();
    project.call(0, "pack plan.json --dim n=4 --out p --target gfx942:xnack+ gfx11-generic");
    let compile = |status, rest| {
        project
            .call(status, &format!("compile plan.json --dim n=4 --out k FFTSMITH_PACKS=p {rest}"))
    };
    assert_eq!(compile(0, "--target gfx1152 FFTSMITH_JIT=off").err, "");
    let cause =
        r#"only for ["gfx11-generic", "gfx942:xnack+"], which does not run on gfx942:xnack-"#;
    assert!(compile(1, "--target gfx942:xnack- FFTSMITH_JIT=off").err.contains(cause));
    assert!(compile(0, "--target gfx942:xnack-").err.contains(cause));
    assert_eq!(compile(0, "--target cpu").err, "");
}

#[test]
fn tune_keeps_its_winner_in_the_cache_or_in_a_pack() {
    let (project, tune) = (Project::new(), "tune plan.json --device cpu --dim batch=2 --dim n=4");
    assert!(project.call(2, &format!("{tune} FFTSMITH_CACHE_DIR=")).err.contains("--out"));
    project.call(0, &format!("{tune} FFTSMITH_CACHE_DIR= --out tuned.pack"));
    assert_eq!(
        project.run_with("FFTSMITH_CACHE_DIR= FFTSMITH_PACKS=tuned.pack FFTSMITH_JIT=off"),
        (0, 0)
    );

    assert!(project.report(tune)["candidates"].as_u64().unwrap() >= 1);
    assert_eq!(project.run(), (0, 0));
    assert_eq!(project.report("cache prune --limit 0")["tunings"], 1);
    assert_eq!(project.report("cache clear")["tunings"], 0);
}
