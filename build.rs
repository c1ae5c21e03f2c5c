//! Makes the compiler's fingerprint, which keeps one build from using another's cached code.
//!
//! In a checkout it covers the source of every stage. A packaged crate has no sibling folders, but
//! there the stages are pinned to this crate's version, which `Cargo.toml` holds. `cargo vendor` of a
//! git dependency keeps neither the checkout nor its commit, and puts the stages beside this crate.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

const SOURCES: [&str; 4] =
    ["Cargo.toml", ".cargo_vcs_info.json", "src/compiler", "src/compiler.rs"];

const STAGES: [&str; 10] = [
    "backend-amdgpu",
    "backend-cpu",
    "backend-llvm",
    "backend-nvptx",
    "backend-x86",
    "cache",
    "codegen",
    "dsl",
    "ir",
    "optimizer",
];

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    let vendored = Path::new(".cargo-checksum.json").exists();
    let stages = STAGES.map(|it| format!("{}{it}/src", if vendored { "../fftsmith-" } else { "" }));
    let paths = SOURCES.iter().map(Path::new).chain(stages.iter().map(Path::new));
    // Cargo would run this script on every build if it were told to watch a missing path.
    for path in paths.filter(|path| path.exists()) {
        println!("cargo::rerun-if-changed={}", path.display());
        hash_tree(path, &mut hasher)?;
    }
    // Keys go through `Hash`, whose bytes depend on the version of Rust and on the platform.
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    Command::new(rustc).arg("--version").output()?.stdout.hash(&mut hasher);
    env::var_os("TARGET").hash(&mut hasher);
    println!("cargo::rustc-env=FFTSMITH_FINGERPRINT={:016x}", hasher.finish());
    Ok(())
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        (path, fs::read(path)?).hash(hasher);
    } else if path.is_dir() {
        let children = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
        let mut children = children.collect::<io::Result<Vec<_>>>()?;
        children.sort();
        children.iter().try_for_each(|child| hash_tree(child, hasher))?;
    }
    Ok(())
}
