//! The `fftsmith` command, from files to files.

mod files;
mod interruption;
mod project;
mod storage;

use std::fs;

use serde_json::json;

use self::project::{Project, convolution, kernels};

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
fn an_extent_that_is_given_twice_is_refused() {
    let project = Project::new();
    for (words, again) in [
        ("compile plan.json --target cpu --out out", 8),
        ("explain plan.json --target cpu", 4),
        ("bench plan.json --device cpu --dim batch=1", 8),
        ("tune plan.json --device cpu --dim batch=1", 8),
        ("pack plan.json --target cpu --out out", 4),
    ] {
        let said = project.call(2, &format!("{words} --dim n=4 --dim n={again}")).err;
        assert!(said.contains("the extent `n") && said.contains("twice"), "{words}: {said}");
    }
}

#[test]
fn a_gradient_is_a_plan_file() {
    let project = Project::new();
    let graph = fftsmith::Graph::from_json(&convolution("spectrum").to_string()).unwrap();
    let names = Vec::from_iter(graph.inputs().iter().map(|it| it.name()));
    let printed = fftsmith::Graph::from_json(&project.call(0, "gradient plan.json").out).unwrap();
    assert_eq!(printed.hash(), graph.gradient(&names).unwrap().hash());
    project.call(0, &format!("gradient plan.json --input {} --out back.json", names[1]));
    let expected = graph.gradient(&names[1..2]).unwrap().hash();
    assert_eq!(project.call(0, "hash back.json").out.trim(), expected.to_string());
    assert!(project.call(2, "gradient plan.json --input none").err.contains("unknown input"));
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
