//! Builds the test kernels with clang and lld, and moves numbers in and out of them.

use std::path::Path;
use std::process::Command;

use hip_sim::{Arch, Buffer, Counters, Device, Error, Launch};

fn tool(directory: &Path, name: &str, arguments: &[&str]) {
    let output = Command::new(name).args(arguments).current_dir(directory).output();
    let output = output.unwrap_or_else(|error| {
        panic!("cannot run {name} ({error}): install clang-22 and lld-22, as `make test` does")
    });
    assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
}

/// Compiles a file of `kernels/`, and returns the output file's bytes.
pub fn clang(file: &str, flags: &[&str]) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let source = format!("{}/tests/simulator/kernels/{file}", env!("CARGO_MANIFEST_DIR"));
    let common = [&source, "-O2", "-Werror", "-ffp-contract=off", "-fno-math-errno", "-o", "out"];
    tool(directory.path(), "clang-22", &[&common, flags].concat());
    std::fs::read(directory.path().join("out")).unwrap()
}

pub fn compile(file: &str, arch: &Arch, flags: &[&str]) -> String {
    let cpu = format!("-mcpu={}", arch.name);
    let target = ["--target=amdgcn-amd-amdhsa", &cpu, "-nogpulib", "-mcode-object-version=5", "-S"];
    String::from_utf8(clang(file, &[&target, flags].concat())).unwrap()
}

pub fn link(assembly: &str, arch: &Arch) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let (path, cpu) = (directory.path(), format!("-mcpu={}", arch.name));
    std::fs::write(path.join("k.s"), assembly).unwrap();
    tool(path, "clang-22", &["--target=amdgcn-amd-amdhsa", &cpu, "-c", "k.s"]);
    tool(path, "ld.lld-22", &["-shared", "k.o", "-o", "k.hsaco"]);
    std::fs::read(path.join("k.hsaco")).unwrap()
}

pub fn pointers(buffers: &[&Buffer]) -> Vec<u8> {
    buffers.iter().flat_map(|buffer| buffer.address().to_le_bytes()).collect()
}

pub fn bytes(values: &[f32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()
}

/// Runs a kernel that takes an input and an output of the same length.
pub fn run(
    arch: &'static Arch,
    object: &[u8],
    kernel: &str,
    launch: Launch,
    input: &[f32],
) -> Result<(Vec<f32>, Counters), Error> {
    let device = Device::new(arch);
    let (from, to) = (device.upload(&bytes(input))?, device.allocate(4 * input.len())?);
    let counters = device.load(object)?.kernel(kernel)?.launch(launch, &pointers(&[&from, &to]))?;
    Ok((floats(&to.read()?), counters))
}

/// 0, 1, 2 and so on.
pub fn ramp(length: usize) -> Vec<f32> {
    (0..length).map(|i| i as f32).collect()
}
