//! Packs, as they are and with their checksums made right. No code of theirs is run.

use std::sync::LazyLock;

use fftsmith::{Builder, Compiler, DType, Device, Graph, Jit, Layouts, Pack, PackBuilder, Plan};

const HEADER_BYTES: usize = 48;

/// A short Bluestein transform, which has tables, and one that universal kernels serve.
static GRAPHS: LazyLock<[Graph; 2]> = LazyLock::new(|| {
    [47, 4].map(|n| {
        let b = Builder::new("fuzzed");
        b.build([("y", b.input("x", DType::Complex64, ("batch", n)).fft())]).unwrap()
    })
});

pub fn seeds() -> Vec<Vec<u8>> {
    let [tabled, short] = &*GRAPHS;
    let compiler = Compiler::new("cpu");
    let one = PackBuilder::new().add(&compiler, tabled).unwrap().build();
    let universal = fftsmith::__private::universal_pack_for(&compiler, short);
    let plan = Plan::new(&Device::open("cpu").unwrap(), short).unwrap();
    plan.prepare(&[("batch", 1)], &Layouts::new()).unwrap();
    let packs = [one, universal].map(|it| it.unwrap().to_bytes().unwrap());
    packs.into_iter().chain([plan.to_bytes().unwrap()]).collect()
}

pub fn check(bytes: &[u8]) {
    for bytes in [bytes.to_vec()].into_iter().chain(sealed(bytes)) {
        let Ok(pack) = Pack::from_bytes(bytes) else { continue };
        let _ = (pack.verify(), format!("{pack:?}"));
        let compiler = Compiler::new("cpu").no_cache_dir().jit(Jit::Off).packs([pack.clone()]);
        for graph in &*GRAPHS {
            let _ = compiler.compile(graph).map_err(|error| error.to_string());
        }
        // An outdated pack's graphs would be compiled, which is the work of the target for plans.
        let mut builder = PackBuilder::new();
        if builder.add_pack(&pack).is_ok() && !pack.is_outdated() {
            builder.build().unwrap().verify().unwrap();
        }
    }
}

/// The pack with the lengths and checksums of what it holds. Its last part takes up the slack.
fn sealed(bytes: &[u8]) -> Option<Vec<u8>> {
    let (header, rest) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let index_bytes = u32::from_le_bytes(*header[12..].first_chunk()?);
    let (index, body) = rest.split_at_checked(index_bytes as usize)?;
    let (mut parts, catalogue): (Vec<(usize, [u8; 32])>, _) =
        postcard::take_from_bytes(index).ok()?;
    parts.last_mut()?.0 = usize::MAX;
    let mut left = body;
    for entry in &mut parts {
        let part = left.split_off(..entry.0.min(left.len()))?;
        *entry = (part.len(), blake3::hash(part).into());
    }
    let index = [&postcard::to_stdvec(&parts).ok()?, catalogue].concat();
    let start = [&header[..12], &(index.len() as u32).to_le_bytes()].concat();
    let checksum = blake3::Hasher::new().update(&start).update(&index).finalize();
    Some([&start[..], checksum.as_bytes(), &index, body].concat())
}
