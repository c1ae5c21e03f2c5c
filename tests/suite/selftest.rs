//! `fftsmith selftest`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

fn simulator() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libhip_sim.so")
}

/// Runs it in a directory with the simulator as HIP, and gives all that it printed.
#[track_caller]
fn selftest(directory: &Path, status: i32, variables: &[&str], arguments: &[&str]) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fftsmith"));
    command.current_dir(directory).env("FFTSMITH_HIP_LIBRARY", simulator());
    command.envs(variables.iter().filter_map(|it| it.split_once('=')));
    let output = command.arg("selftest").args(arguments).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(status), "{text}");
    text
}

/// How many numbers follow a plan's name in each of its rows.
fn numbers(report: &str, name: &str) -> Vec<usize> {
    let rows = report.lines().filter_map(|line| line.strip_prefix(name));
    rows.map(|row| row.split(' ').filter(|it| it.parse::<f64>().is_ok()).count()).collect()
}

#[test]
fn every_plan_passes_on_the_cpu() {
    let report = selftest(".".as_ref(), 0, &[], &["--device", "cpu", "--size", "64K"]);
    assert!(report.contains("\npassed, in ") && !report.contains("FAILED"), "{report}");
    assert_eq!(numbers(&report, "matched filter 4096"), [3, 4], "{report}");
    assert!(selftest(".".as_ref(), 2, &[], &["--only", "nothing"]).contains("`nothing`"));
}

#[test]
#[cfg(feature = "amdgpu")]
fn a_wrong_result_fails() {
    let root = tempfile::tempdir().unwrap();
    let arguments = ["--device", "hip:1", "--only", "complex64 1000"];
    selftest(root.path(), 0, &["FFTSMITH_DUMP_DIR=."], &arguments);
    for file in fs::read_dir(&root).unwrap().map(|entry| entry.unwrap().path()) {
        if file.extension().unwrap() == "ll" {
            fs::write(&file, fs::read_to_string(&file).unwrap().replace("= fsub ", "= fadd "))
                .unwrap();
        }
    }
    let report = selftest(root.path(), 1, &["FFTSMITH_INJECT_DIR=."], &arguments);
    assert!(report.contains("\n2 FAILED") && report.contains("FFTSMITH_INJECT_DIR"), "{report}");
}

#[test]
#[cfg(feature = "amdgpu")]
fn rocfft_is_checked_and_timed_where_it_is_installed() {
    let root = tempfile::tempdir().unwrap();
    let build = |name: &str, source: &str| {
        fs::write(root.path().join("peer.c"), source).unwrap();
        let mut compiler = Command::new("cc");
        compiler.current_dir(&root).args(["-shared", "-fPIC", "-O1", "peer.c", "-o", name]);
        assert!(compiler.arg(simulator()).arg("-lm").status().unwrap().success());
    };
    let run = |status, peer, only| {
        let arguments = ["--device", "hip:0", "--size", "20K", "--peer", peer, "--only", only];
        selftest(root.path(), status, &[], &arguments)
    };
    let source = include_str!("rocfft_stand_in.c");
    build("right.so", source);
    for name in ["fft complex64 256 ", "rfft float32 48x100"] {
        let report = run(0, "./right.so", name.trim_end());
        assert!(report.contains("rocFFT 0.0.7"), "{report}");
        assert_eq!(numbers(&report, name).last(), Some(&6), "{report}");
    }
    assert!(run(0, "./right.so", "complex128 1024").contains("plan_create failed with status 2"));
    build("idle.so", &source.replace("status |= hipMemcpyHtoDAsync", "// "));
    assert!(run(0, "./idle.so", "float32 48x100").contains("rocFFT: its result is wrong"));
    assert!(run(2, "./missing.so", "256").contains("rocFFT did not load"));
}

#[test]
#[cfg(feature = "amdgpu")]
fn the_json_report_has_each_candidate_with_its_time_and_features() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("costs"), "target=gfx942\r\nExchange=9\r\n").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_fftsmith"));
    command.current_dir(&root).env("FFTSMITH_HIP_LIBRARY", simulator());
    command.envs([("FFTSMITH_STAND_IN", "gfx942"), ("FFTSMITH_COSTS", "costs")]);
    let arguments = ["--device", "hip:1", "--size", "32K", "--only", "complex128 1024", "--json"];
    let output = command.arg("selftest").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    assert!(report["passed"] == true && report["device"].as_str().unwrap().contains("gfx1100"));
    let calibration = &report["calibration"];
    assert!(calibration["target"] == "gfx942" && calibration["weights"]["Exchange"] == 9.0);
    let candidates = calibration["cases"]["fft complex128 1024"].as_array().unwrap();
    assert!(
        candidates.len() > 10
            && candidates[0]["choices"][0].as_str().unwrap().starts_with("radices")
    );
    for it in candidates {
        let positive =
            [&it["microseconds"], &it["placed"][0]["Streamed"], &it["planned"][0][0]["Double"]];
        assert!(positive.iter().all(|it| it.as_f64().unwrap() > 0.0), "{it}");
    }
}

#[test]
#[cfg(feature = "amdgpu")]
fn a_stand_in_or_costs_that_cannot_serve_are_refused() {
    let root = tempfile::tempdir().unwrap();
    fs::write(root.path().join("costs"), "target=gfx942 TileShared=9").unwrap();
    for (variable, cause) in [
        ("FFTSMITH_STAND_IN=gfx950", "no more shared memory"),
        ("FFTSMITH_STAND_IN=cpu", "a GPU's target"),
        ("FFTSMITH_COSTS=costs", "TileShared=9 is no fitted feature"),
        ("FFTSMITH_COSTS=missing", "No such file"),
    ] {
        let report =
            selftest(root.path(), 1, &[variable], &["--device", "hip:0", "--only", "complex64 8"]);
        assert!(report.contains(cause), "{report}");
    }
}
