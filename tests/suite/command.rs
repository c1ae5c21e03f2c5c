//! The `fftsmith` command, from files to files.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const RUN: &str = "run plan.json --device cpu -i x=x.npy -i h=h.npy -o y=y.npy";

/// A directory with a plan that convolves each row of `x` with `h`, and with files for both.
struct Project(TempDir);

/// What a command printed.
struct Printed {
    out: String,
    err: String,
}

impl Project {
    fn new() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("plan.json", convolution("spectrum").to_string());
        project.write("x.npy", npy("(2, 4)", &[1.0, 2.0, 3.0, 4.0, 0.0, -1.0, 0.0, 8.0]));
        project.write("h.npy", npy("(4,)", &[0.0, 2.0, 0.0, 0.0]));
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    fn list(&self, folder: &str) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths
    }

    /// Runs the command with a cache in the folder `cache`, and checks its exit status. Words
    /// that start with `FFTSMITH_` set variables.
    #[track_caller]
    fn call(&self, status: i32, words: &str) -> Printed {
        let mut command = Command::new(env!("CARGO_BIN_EXE_fftsmith"));
        command.current_dir(&self.0).env("FFTSMITH_CACHE_DIR", "cache");
        for word in words.split(' ') {
            match word.split_once('=').filter(|_| word.starts_with("FFTSMITH_")) {
                Some((name, value)) => command.env(name, value),
                None => command.arg(word),
            };
        }
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}: {err}");
        Printed { out, err }
    }

    #[track_caller]
    fn report(&self, words: &str) -> Value {
        serde_json::from_str(&self.call(0, &format!("{words} --json")).out).unwrap()
    }

    /// Runs the plan and checks its result. Gives the kernels compiled and the lines of warning.
    #[track_caller]
    fn run(&self) -> (u64, usize) {
        self.run_with("")
    }

    #[track_caller]
    fn run_with(&self, variables: &str) -> (u64, usize) {
        let printed = self.call(0, format!("{RUN} --json {variables}").trim_end());
        self.check("y.npy", &[8.0, 2.0, 4.0, 6.0, 16.0, 0.0, -2.0, 0.0]);
        fs::remove_file(self.path("y.npy")).unwrap();
        let report: Value = serde_json::from_str(&printed.out).unwrap();
        (report["compiled"].as_u64().unwrap(), printed.err.lines().count())
    }

    /// Checks that a `.npy` file holds these real numbers, as `complex64`.
    #[track_caller]
    fn check(&self, name: &str, expected: &[f32]) {
        let bytes = fs::read(self.path(name)).unwrap();
        let start = 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]]));
        assert!(bytes[10..].starts_with(b"{'descr': '<c8'"));
        assert_eq!(bytes.len() - start, 8 * expected.len());
        let found = bytes[start..].as_chunks().0.iter().map(|&it| f32::from_le_bytes(it));
        for (found, expected) in found.zip(expected.iter().flat_map(|&re| [re, 0.0])) {
            assert!((found - expected).abs() < 1e-5, "{found} instead of {expected}");
        }
    }
}

fn convolution(spectrum: &str) -> Value {
    json!({
        "version": 1,
        "name": "convolution",
        "inputs": [
            {"name": "x", "dtype": "complex64", "shape": ["batch", "n"]},
            {"name": "h", "dtype": "complex64", "shape": ["n"]},
        ],
        "nodes": [
            {"name": spectrum, "op": "fft", "args": ["x"]},
            {"name": "response", "op": "fft", "args": ["h"]},
            {"name": "product", "op": "mul", "args": [spectrum, "response"]},
            {"name": "y", "op": "ifft", "args": ["product"]},
        ],
        "outputs": ["y"],
    })
}

/// A file of `complex64` with these real parts.
fn npy(shape: &str, values: &[f32]) -> Vec<u8> {
    let header = format!("{{'descr': '<c8', 'fortran_order': False, 'shape': {shape}}}\n");
    let data: Vec<u8> =
        values.iter().flat_map(|&re| [re, 0.0]).flat_map(f32::to_le_bytes).collect();
    [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), &data].concat()
}

fn kernels(report: &Value) -> &[Value] {
    report["kernels"].as_array().unwrap()
}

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
fn a_recording_is_scaled_and_another_type_is_converted_with_a_note() {
    let project = Project::new();
    let sample_format = hound::SampleFormat::Int;
    let spec =
        hound::WavSpec { channels: 1, sample_rate: 8000, bits_per_sample: 16, sample_format };
    let mut writer = hound::WavWriter::create(project.path("x.wav"), spec).unwrap();
    [16384_i16, -32768, 0, 8192].into_iter().for_each(|it| writer.write_sample(it).unwrap());
    writer.finalize().unwrap();
    // An impulse in `float64`, whose elements have the same size.
    let mut h = npy("(4,)", &[0.0; 4]);
    let start = h.len() - 32;
    h[start..start + 8].copy_from_slice(&1f64.to_le_bytes());
    let letter = h.windows(3).position(|it| it == b"<c8").unwrap() + 1;
    h[letter] = b'f';
    project.write("h.npy", h);

    let printed = project.call(0, "run plan.json --device cpu -i x=x.wav h=h.npy -o y=y.npy");
    assert_eq!(printed.err, "note: h.npy: converting float64 to complex64\n");
    project.check("y.npy", &[0.5, -1.0, 0.0, 0.25]);
}

#[test]
fn bad_input_is_named_and_leaves_the_files_alone() {
    let project = Project::new();
    project.write("y.npy", "precious");
    project.write("short.npy", npy("(3,)", &[0.0; 3]));
    project.write("liar.npy", npy("(100000000000,)", &[0.0; 4]));
    project.write("typo.json", convolution("spectrum").to_string().replace("ifft", "ifftt"));
    let before = project.list("");
    for (words, cause) in [
        (RUN.replace("h.npy", "short.npy"), "short.npy: input `h`"),
        (RUN.replace("h.npy", "liar.npy"), "but 32 bytes"),
        (RUN.replace("h.npy", "absent.npy"), "absent.npy"),
        (RUN.replace("h.npy", "plan.json"), "neither"),
        (RUN.replace(" -i h=h.npy", ""), "-i h=FILE"),
        (RUN.replace("h=", "g="), "no input `g`"),
        (RUN.replace("h=", "x="), "twice"),
        (RUN.replace("h=", ""), "NAME=FILE"),
        (RUN.replace("y.npy", "absent/y.npy"), "absent/y.npy"),
        (RUN.replace("y.npy", "y.wav"), "only read"),
        (RUN.replace("cpu", "tpu"), "tpu"),
        (RUN.replace("plan.json", "typo.json"), "typo.json: node `y`"),
        ("explain plan.json --target cpu".into(), "--dim n=N"),
        ("explain plan.json --target cpu --dim m=4".into(), "no extent `m`"),
        ("explain plan.json --target cpu --dim n=0".into(), "at least 1"),
        ("compile plan.json --target z80 --dim n=4 --out out".into(), "z80"),
    ] {
        let printed = project.call(2, &words);
        assert!(printed.err.contains(cause) && printed.out.is_empty(), "{words}: {}", printed.err);
    }
    assert_eq!(project.list(""), before);
    assert_eq!(fs::read(project.path("y.npy")).unwrap(), b"precious");
}

#[test]
fn compile_writes_code_objects_and_listings() {
    let project = Project::new();
    let targets = [
        (cfg!(feature = "amdgpu"), "gfx942", "asm,llvm,ir", &b"\x7fELF"[..]),
        (cfg!(feature = "nvptx"), "sm_90", "asm,llvm,ir", b"//"),
        (true, "cpu", "asm,ir", b""),
    ];
    for (_, target, emit, start) in targets.into_iter().filter(|target| target.0) {
        let words = format!("compile plan.json --dim n=64 --target {target} --out {target}");
        let report = project.report(&format!("{words} --emit {emit}"));
        assert_eq!(report["target"], target);
        assert!(report["plan_ms"].is_f64() && !kernels(&report).is_empty());
        for kernel in kernels(&report) {
            let file = project.path(target).join(kernel["file"].as_str().unwrap());
            assert!(fs::read(&file).unwrap().starts_with(start));
            for key in ["workgroup_size", "transforms_per_workgroup", "lds_bytes"] {
                assert!(kernel[key].is_u64(), "{key}");
            }
            for form in emit.replace("asm", "s").replace("llvm", "ll").split(',') {
                let listing = fs::read_to_string(file.with_extension(form)).unwrap();
                assert!(listing.contains(kernel["name"].as_str().unwrap()), "{form}");
            }
        }
    }
}

#[test]
fn explain_counts_bytes_for_stated_extents() {
    let project = Project::new();
    let words = "explain plan.json --target cpu --dim n=64";
    let (fused, plain) = (project.report(words), project.report(&format!("{words} --no-optimize")));
    assert_eq!(fused["extents"], json!({"batch": 1024}));
    assert_eq!(fused["minimum_bytes"], (2 * 1024 + 1) * 64 * 8);
    assert!(kernels(&fused).len() < kernels(&plain).len());
    assert!(fused["bytes"].as_u64() < plain["bytes"].as_u64());
    let text = project.call(0, &format!("{words} --dim batch=3")).out;
    for part in ["batch = 3", "minimum of 3584", "product", "workspace"] {
        assert!(text.contains(part), "{text}");
    }
}

#[test]
fn names_stay_text_and_do_not_change_the_hash() {
    let project = Project::new();
    let hash = project.call(0, "hash plan.json").out;
    let name = "../x\"; y\n";
    project.write("plan.json", convolution(name).to_string());
    assert!(hash.starts_with("v1:"));
    assert_eq!(project.call(0, "hash plan.json").out, hash);

    let words = "explain plan.json --target cpu --dim n=4";
    let report = project.report(words);
    assert_eq!(report["hash"], hash.trim());
    assert!(
        kernels(&report).iter().any(|it| it["nodes"].as_array().unwrap().contains(&name.into()))
    );
    assert!(project.call(0, words).out.contains(r#"../x"; y\n"#));
    let dot = project.call(0, &format!("{words} --dot")).out;
    assert!(dot.contains(r#"[label="../x\"; y\\n\nfft complex64"]"#), "{dot}");
    assert_eq!(dot.matches("subgraph cluster").count(), kernels(&report).len());
}

#[test]
fn devices_end_with_the_cpu() {
    let project = Project::new();
    assert!(project.call(0, "devices").out.lines().last().unwrap().starts_with("cpu"));
    let report = project.report("devices");
    assert_eq!(report["devices"].as_array().unwrap().last().unwrap()["name"], "cpu");
}

#[test]
#[cfg(feature = "amdgpu")]
fn injection_is_logged_and_a_fault_names_its_file_and_line() {
    let project = Project::new();
    let compile = "compile plan.json --target gfx942 --dim n=4 --out kernels";
    project.call(0, &format!("{compile} FFTSMITH_DUMP_DIR=dump"));
    let file = project.list("dump").pop().unwrap();
    let name = format!("dump/{}", file.file_name().unwrap().display());
    let inject = format!("{compile} FFTSMITH_INJECT_DIR=dump");
    assert!(project.call(0, &inject).err.contains(&format!("injecting {name}")));
    assert_eq!(project.call(0, compile).err, "");

    project.write(&name, format!("\n\ns_oops\n{}", fs::read_to_string(&file).unwrap()));
    let message = project.call(2, &inject).err;
    assert!(message.contains(&format!("{name}:3: invalid instruction")), "{message}");
    let message = project.call(2, &format!("{compile} FFTSMITH_INJECT_DIR=dmup")).err;
    assert!(message.contains("cannot inject dmup: No such file"), "{message}");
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
fn bench_times_a_plan_beside_a_copy() {
    let project = Project::new();
    let report = project.report("bench plan.json --device cpu --dim batch=3 --dim n=8");
    assert_eq!(report["minimum_bytes"], 8 * 8 * (3 + 1 + 3));
    assert!(
        ["ms", "copy_ms", "share_of_copy"].iter().all(|key| report[key].as_f64().unwrap() > 0.0)
    );
    assert!(
        project.call(2, "bench plan.json --device cpu --dim n=8").err.contains("--dim batch=N")
    );
    assert!(
        project.call(2, "bench plan.json --dim n=8 --dim batch=1 --dim m=2").err.contains("`m`")
    );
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
