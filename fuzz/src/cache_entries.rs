//! The cache's files, as they are and as the payload under a right header.

use std::fs;
use std::io::Write;
use std::sync::Arc;

use fftsmith_cache::{Cache, Directory, Key, Kind};
use fftsmith_dsl::{Builder, DType, model};
use fftsmith_ir::{Binary, Bindings, Kernel};
use fftsmith_optimizer::{Choices, LayoutClass, optimize};

use crate::stored::Cached;
use crate::targets;

fn key() -> Key {
    Key::of_text("fuzzed")
}

pub fn seeds() -> Vec<Vec<u8>> {
    let b = Builder::new("fuzzed");
    let graph = b.build([("y", b.input("x", DType::Complex64, ("batch", 47)).fft())]).unwrap();
    let (target, layout) = (targets::gfx942(), LayoutClass { strided: true, ..Default::default() });
    let schedule = optimize(model::dag(&graph), &target, layout, true, &Choices::NONE).unwrap();
    let program = fftsmith_codegen::generate(&schedule, &target, &Choices::NONE).unwrap();
    let binaries: Vec<_> = program.kernels.iter().map(binary).collect();
    let kernel = postcard::to_stdvec(&binaries[0]).unwrap();
    let program = postcard::to_stdvec(&Cached(Arc::new(program.with_kernels(binaries)))).unwrap();
    vec![sealed(&program), program, kernel]
}

/// Readers do not look into code, so one byte stands for it.
fn binary(kernel: &Kernel) -> Binary {
    Binary {
        name: kernel.name.clone(),
        code: [0].into(),
        workgroup_size: 64,
        shared_bytes: 0,
        launch_bytes: 0,
        work: 0,
        resources: None,
    }
}

pub fn check(bytes: &[u8]) {
    let root = tempfile::tempdir().unwrap();
    let directory = Directory::new(root.path(), None);
    let path = root.path().join(format!("{}.{}", key(), Kind::Program));
    for bytes in [bytes, &sealed(bytes)] {
        // Others may not write to a temporary file, which the cache insists on.
        let mut file = tempfile::NamedTempFile::new_in(&root).unwrap();
        file.write_all(bytes).unwrap();
        file.persist(&path).unwrap();

        Cache::<Binary>::new(Kind::Program).load(key(), Some(&directory));
        Cache::<Vec<String>>::new(Kind::Program).load(key(), Some(&directory));
        if let Some(cached) = Cache::<Cached>::new(Kind::Program).load(key(), Some(&directory)) {
            let bindings = Bindings { extents: vec![3], ..Bindings::default() };
            let _ = cached.0.workspace.eval(&bindings);
            for launch in &cached.0.launches {
                assert!(launch.kernel < cached.0.kernels.len());
                let _ = launch.groups.eval(&bindings);
            }
        }
        // Replacing a file would wait for the disk.
        fs::remove_file(&path).unwrap();
    }
}

/// The file that holds this payload.
fn sealed(payload: &[u8]) -> Vec<u8> {
    let key = blake3::Hash::from_hex(key().to_string()).unwrap();
    let checksum = blake3::keyed_hash(key.as_bytes(), payload);
    [b"FFTSMC01", &(payload.len() as u64).to_le_bytes()[..], checksum.as_bytes(), payload].concat()
}
