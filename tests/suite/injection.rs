//! Dumping kernels, editing them, and running them in place of the compiler's.

use std::fs;
use std::path::{Path, PathBuf};

use fftsmith::{Builder, CompileError, Compiler, DType, Device, DeviceOptions, Error, Graph};
use fftsmith::{InjectionFault, Jit, Listing, Plan};

use crate::arrays::{C32, elements, random};
use crate::devices::{self, Outcome, on_every_device};
use crate::processes::{given_directory, passed, this_test};

on_every_device!(
    an_edit_changes_the_result_as_predicted,
    the_variables_dump_and_inject,
    injected_code_enters_no_cache_and_no_saved_plan,
    a_faulty_text_is_refused_and_nothing_else_runs,
);

const SHAPE: [usize; 2] = [5, 256];

/// The floor of [`graph`] and a higher one, as they stand in assembly or PTX and in LLVM IR.
const EDITS: [(Listing, &str, &str, &str); 2] = [
    (Listing::Assembly, "s", "40500000", "40D00000"),
    (Listing::Llvm, "ll", "3.250000e+00", "6.500000e+00"),
];

fn graph() -> Graph {
    let b = Builder::new("floored");
    let x = b.input("x", DType::Complex64, ("batch", SHAPE[1]));
    b.build([("y", x.fft().real().max(3.25))]).unwrap()
}

fn run_plan(plan: &Plan) -> Result<Vec<f32>, Error> {
    let x: Vec<C32> = elements(&random(DType::Complex64, &SHAPE, 1));
    let mut y = vec![0.0; x.len()];
    plan.run(&[&x], &mut [&mut y]).map(|()| y)
}

fn run(options: DeviceOptions) -> Result<Vec<f32>, Error> {
    run_plan(&Plan::new(&options.open()?, &graph())?)
}

/// What the edits make of a result.
fn raised(y: &[f32]) -> Vec<f32> {
    assert!(y.contains(&3.25) && y.iter().any(|&it| it > 6.5));
    y.iter().map(|it| it.max(6.5)).collect()
}

fn options(device: &Device) -> DeviceOptions {
    devices::options().name(device.name())
}

/// The name and the text of the graph's one kernel.
fn listing(device: &Device, form: Listing) -> Result<(String, String), Error> {
    Ok(Compiler::new(device.target()).listings(&graph(), form)?.remove(0))
}

fn file(device: &Device, directory: &Path, extension: &str) -> Result<PathBuf, Error> {
    Ok(directory.join(listing(device, Listing::Ir)?.0).with_extension(extension))
}

fn replace(file: &Path, from: &str, to: &str) {
    let text = fs::read_to_string(file).unwrap();
    assert!(text.contains(from), "no {from} in\n{text}");
    fs::write(file, text.replace(from, to)).unwrap();
}

/// The kind and the line of a refusal.
#[track_caller]
fn refusal(outcome: Result<Vec<f32>, Error>) -> (InjectionFault, Option<usize>) {
    let error = outcome.map(drop).unwrap_err();
    assert!(error.is_bad_input(), "{error}");
    let Error::Compile(CompileError::Injection { fault, line, .. }) = error else {
        panic!("{error}")
    };
    (fault, line)
}

fn an_edit_changes_the_result_as_predicted(device: &Device) -> Outcome {
    let (root, original) = (tempfile::tempdir().unwrap(), run(options(device))?);
    let directory = root.path().join("new folder");
    let both = || run(options(device).dump_dir(&directory).inject_dir(&directory));
    assert_eq!(both()?, original);
    if device.target() == "cpu" {
        fs::write(file(device, &directory, "s")?, "ret").unwrap();
        assert_eq!(refusal(both()), (InjectionFault::Unsupported, None));
        return Ok(());
    }
    for (form, extension, from, to) in EDITS {
        let (file, (name, text)) = (file(device, &directory, extension)?, listing(device, form)?);
        assert_eq!(fs::read_to_string(&file).unwrap(), text);
        assert_eq!(run(options(device).inject(&name, form, &text))?, original);
        let edited = options(device).inject(&name, form, &text.replace(from, to));
        assert_eq!(run(edited)?, raised(&original));

        replace(&file, from, to);
        assert_eq!(both()?, raised(&original));
        assert_eq!(
            run(options(device).inject_dir(&directory).inject(&name, form, &text))?,
            original
        );
        assert_eq!(run(options(device))?, original);
        fs::remove_file(file).unwrap();
    }
    both()?;
    for (_, extension, from, to) in EDITS {
        replace(&file(device, &directory, extension)?, from, to);
    }
    assert_eq!(refusal(both()), (InjectionFault::Ambiguous, None));
    Ok(())
}

/// Each run is a fresh process, and all but the first find the cache on disk warm.
fn the_variables_dump_and_inject(device: &Device) -> Outcome {
    if let Some(at) = given_directory() {
        let y = run(options(device).cache_dir(at.join("cache")))?;
        fs::write(at.join("y"), bytemuck::cast_slice(&y)).unwrap();
        return Ok(());
    }
    let root = tempfile::tempdir().unwrap();
    let (at, directory) = (root.path(), root.path().join("kernels"));
    let run_with = |variable: &str| -> Vec<f32> {
        passed(this_test(at).env(variable, &directory).spawn().unwrap());
        fs::read(at.join("y")).unwrap().chunks(4).map(bytemuck::pod_read_unaligned).collect()
    };
    let original = run_with("NOTHING");
    assert_eq!(run_with("FFTSMITH_DUMP_DIR"), original);
    assert_eq!(run_with("FFTSMITH_INJECT_DIR"), original);
    let (file, (_, _, from, to)) = (file(device, &directory, "s")?, EDITS[0]);
    assert!(file.exists());
    if device.target() != "cpu" {
        replace(&file, from, to);
        assert_eq!(run_with("FFTSMITH_INJECT_DIR"), raised(&original));
        assert_eq!(run_with("NOTHING"), original);
    }
    Ok(())
}

fn injected_code_enters_no_cache_and_no_saved_plan(device: &Device) -> Outcome {
    let (root, (form, _, from, to)) = (tempfile::tempdir().unwrap(), EDITS[0]);
    let cached = || options(device).cache_dir(root.path());
    let files = || {
        let items = fftsmith_cache::Directory::new(root.path(), None).items().unwrap();
        let mut files: Vec<_> = items.iter().map(|it| fs::read(&it.path).unwrap()).collect();
        files.sort();
        files
    };
    let (original, before, (name, text)) = (run(cached())?, files(), listing(device, form)?);
    let edited = cached().inject(&name, form, &text.replace(from, to));
    if device.target() == "cpu" {
        assert_eq!(refusal(run(edited)), (InjectionFault::Unsupported, None));
        return Ok(());
    }
    let plan = Plan::new(&edited.clone().jit(Jit::Background).open()?, &graph())?;
    assert_eq!(run_plan(&plan)?, raised(&original));
    assert_eq!(run(edited.jit(Jit::Off))?, raised(&original));
    assert!(!before.is_empty() && files() == before);

    let untouched = Plan::new(device, &graph())?;
    assert_eq!(run_plan(&untouched)?, original);
    assert!(plan.to_bytes()? == untouched.to_bytes()?);
    Ok(())
}

fn a_faulty_text_is_refused_and_nothing_else_runs(device: &Device) -> Outcome {
    use InjectionFault::{Invalid, Signature, Target, Unreadable};
    let root = tempfile::tempdir().unwrap();
    let missing = options(device).inject_dir(root.path().join("missing"));
    assert_eq!(refusal(run(missing)), (Unreadable, None));

    let (file, (_, text)) = (file(device, root.path(), "s")?, listing(device, Listing::Assembly)?);
    let processor = device.target().split(':').next().unwrap();
    let edits = match device.name() {
        "cpu" => return Ok(()),
        name if name.starts_with("hip") => [
            ("s_endpgm", "s_finish", Invalid, "s_finish"),
            ("s_endpgm", "\0", Invalid, "\0"),
            ("global_buffer", "by_value", Signature, ".args"),
            (processor, "gfx90a", Target, ".amdgcn_target"),
        ],
        _ => [
            ("ret;", "finish;", Invalid, "finish"),
            ("ret;", "ret 1 +;", Invalid, "ret 1"),
            (".param .u64", ".param .u32", Signature, ".entry"),
            (processor, "sm_72", Target, ".target"),
        ],
    };
    for (from, to, fault, word) in edits {
        let edited = text.replacen(from, to, 1);
        let line = edited.lines().position(|it| it.contains(word)).unwrap() + 1;
        fs::write(&file, edited).unwrap();
        let outcome = run(options(device).inject_dir(root.path()));
        let message = outcome.as_ref().map(drop).unwrap_err().to_string();
        assert!(message.contains(&format!("{}:{line}: ", file.display())), "{message}");
        assert_eq!(refusal(outcome), (fault, Some(line)));
    }
    // As some editors save it.
    fs::write(&file, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(run(options(device).inject_dir(root.path()))?, run(options(device))?);
    Ok(())
}
