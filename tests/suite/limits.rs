//! The command on outsized input and hostile names, with 1 GiB of memory.

use std::fs::{self, File};
use std::process::Command;

use fftsmith::{Compiler, Graph};
use serde_json::{Value, json};
use tempfile::TempDir;

const RUN: &str = "run plan.json --device cpu -i x=x.npy -o y=y.npy";
const EXPLAIN: &str = "explain plan.json --target cpu";
const COMPILE: &str = "compile plan.json --target cpu --out out";
const PACK: &str = "pack plan.json --target cpu --out out.pack";

/// A directory with `plan.json` and an `x.npy` of zeros.
struct Folder(TempDir);

impl Folder {
    fn new(plan: impl ToString) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        fs::write(folder.0.path().join("plan.json"), plan.to_string()).unwrap();
        folder.array("(4,)", 16);
        folder
    }

    /// Writes `x.npy`, with a header that claims this shape and then these bytes.
    fn array(&self, shape: &str, bytes: u64) {
        let header = format!("{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}");
        let start = [&b"\x93NUMPY\x01\0"[..], &[header.len() as u8, 0], header.as_bytes()].concat();
        fs::write(self.0.path().join("x.npy"), &start).unwrap();
        self.lengthen("x.npy", start.len() as u64 + bytes);
    }

    /// The zeros take no room on disk.
    fn lengthen(&self, name: &str, bytes: u64) {
        File::options().write(true).open(self.0.path().join(name)).unwrap().set_len(bytes).unwrap();
    }

    /// Checks the exit status, and gives all that was printed. Words may start with variables.
    #[track_caller]
    fn call(&self, status: i32, variables: &str, words: &str) -> String {
        // Unlike a limit on addresses, this one does not count what each core's thread reserves.
        let script = format!("ulimit -d 1048576; {variables} \"$0\" {words} 2>&1");
        let mut command = Command::new("sh");
        command.args(["-c", &script, env!("CARGO_BIN_EXE_fftsmith")]).current_dir(&self.0);
        let output = command.env("RAYON_NUM_THREADS", "2").output().unwrap();
        let printed = String::from_utf8(output.stdout).unwrap();
        assert_eq!(output.status.code(), Some(status), "{words}: {printed}");
        printed
    }

    #[track_caller]
    fn refuses(&self, status: i32, words: &str, cause: &str) {
        let printed = self.call(status, "", words);
        assert!(printed.contains(cause) && printed.len() < 500, "{words}: {printed}");
        assert_eq!(fs::read_dir(&self.0).unwrap().count(), 2);
    }
}

fn plan(shape: Value, nodes: Value) -> Value {
    let inputs = json!([{"name": "x", "dtype": "float32", "shape": shape}]);
    json!({"version": 1, "inputs": inputs, "nodes": nodes, "outputs": ["y"]})
}

fn transform(shape: Value) -> Value {
    plan(shape, json!([{"name": "y", "op": "fft", "args": ["x"]}]))
}

#[test]
fn every_command_refuses_a_plan_past_a_limit() {
    let with_nodes = |node: &str| {
        let nodes = format!("[{}]", vec![node; 1_000_000].join(","));
        Folder::new(plan(json!([4]), json!("NODES")).to_string().replace("\"NODES\"", &nodes))
    };
    let long = Folder::new(transform(json!([4])));
    long.lengthen("plan.json", 1 << 30);
    let formula = format!("{}1{}", "(".repeat(100_000), ")".repeat(100_000));
    let rolled = json!([{"name": "y", "op": "roll", "args": ["x"], "shift": formula}]);
    for (folder, cause) in [
        (long, "bytes in a plan"),
        (with_nodes(r#"{"name":"y","op":"neg","args":["x"]}"#), "bytes in a plan"),
        (with_nodes(r#"{"name":"y"}"#), "objects"),
        (Folder::new("[".repeat(100_000) + &"]".repeat(100_000)), "limit"),
        (Folder::new(plan(json!([4]), rolled)), "limit"),
        (Folder::new(transform(json!([1_u64 << 62]))), "elements"),
        (Folder::new(transform(json!(vec![1; 9]))), "axes"),
    ] {
        for words in [RUN, EXPLAIN, COMPILE, PACK] {
            folder.refuses(2, words, cause);
        }
    }
    let named = Folder::new(transform(json!(["n"])));
    for words in [EXPLAIN, COMPILE, PACK] {
        named.refuses(2, &format!("{words} --dim n={}", 1_u64 << 62), "elements");
    }
}

#[test]
fn arrays_that_lie_or_do_not_fit_are_refused() {
    let folder = Folder::new(transform(json!(["batch", 4])));
    folder.array("(1000000000, 4)", 16);
    folder.refuses(2, RUN, "but 16 bytes");
    folder.array("(100000000, 4)", 1_600_000_000);
    folder.refuses(1, RUN, "memory");

    let padded = json!({"name": "p", "op": "pad", "args": ["x"], "after": (1_u64 << 39) - 4});
    let folder =
        Folder::new(plan(json!([4]), json!([padded, {"name": "y", "op": "neg", "args": ["p"]}])));
    folder.refuses(1, RUN, "the inputs and outputs need 2199023255568 bytes");
    let spectrum = json!({"name": "s", "op": "fft", "args": ["p"]});
    let first = json!({"name": "y", "op": "slice", "args": ["s"], "stop": 1});
    Folder::new(plan(json!([4]), json!([padded, spectrum, first]))).refuses(
        1,
        RUN,
        "workspace need",
    );
}

#[test]
fn the_longest_transforms_are_planned_in_little_memory() {
    let prime = (1_u64 << 40) - 87;
    assert!(Folder::new(transform(json!([prime]))).call(0, "", EXPLAIN).contains("Bluestein"));

    // The host would need gigabytes to fold this constant.
    let nodes = json!([
        {"name": "ramp", "op": "arange", "n": 4_194_301, "dtype": "float32"},
        {"name": "spectrum", "op": "fft", "args": ["ramp"]},
        {"name": "y", "op": "mul", "args": ["x", "spectrum"]},
    ]);
    assert!(Folder::new(plan(json!([]), nodes)).call(0, "", EXPLAIN).contains("Bluestein"));
}

#[test]
fn universal_kernels_whose_tables_do_not_fit_say_so() {
    let text = transform(json!([(1_u64 << 40) - 87])).to_string().replace("float32", "complex64");
    let (graph, compiler) = (Graph::from_json(&text).unwrap(), Compiler::new("cpu"));
    let folder = Folder::new(text);
    let pack = fftsmith::__private::universal_pack_for(&compiler, &graph).unwrap();
    pack.save(folder.0.path().join("out.pack")).unwrap();
    let printed = folder.call(1, "FFTSMITH_PACKS=out.pack FFTSMITH_JIT=off", COMPILE);
    assert!(printed.contains("out of memory: universal kernels need"), "{printed}");
}

#[test]
fn a_pack_serves_an_empty_array_if_it_was_made_for_one() {
    let folder = Folder::new(plan(
        json!(["n"]),
        json!([{"name": "y", "op": "pad", "args": ["x"], "after": 3}]),
    ));
    folder.array("(0,)", 0);
    folder.call(0, "", &format!("{PACK} --dim n=0"));
    folder.call(0, "FFTSMITH_PACKS=out.pack FFTSMITH_JIT=off", RUN);
    let result = fs::read(folder.0.path().join("y.npy")).unwrap();
    assert!(result.ends_with(b"\n\0\0\0\0\0\0\0\0\0\0\0\0"));
}

#[test]
fn no_name_reaches_code_or_the_name_of_a_file() {
    let [title, input, output] =
        [1, 2, 3].map(|number| format!("../hostile{number}\"; y\n\0\u{1b}"));
    let folder = Folder::new(json!({
        "version": 1,
        "name": title,
        "inputs": [{"name": input, "dtype": "float32", "shape": ["hostile", 4]}],
        "nodes": [{"name": output, "op": "fft", "args": [input]}],
        "outputs": [output],
    }));
    let targets = [
        (cfg!(feature = "amdgpu"), "gfx942", "asm,llvm,ir"),
        (cfg!(feature = "nvptx"), "sm_90", "asm,llvm,ir"),
        (true, "cpu", "asm,ir"),
    ];
    for (_, target, emit) in targets.into_iter().filter(|target| target.0) {
        let words = format!("{} --emit {emit}", COMPILE.replace("cpu", target));
        folder.call(0, "FFTSMITH_DUMP_DIR=dump", &words);
    }
    assert_eq!(fs::read_dir(&folder.0).unwrap().count(), 4);
    for file in
        ["out", "dump"].iter().flat_map(|it| fs::read_dir(folder.0.path().join(it)).unwrap())
    {
        let path = file.unwrap().path();
        let text = format!("{path:?} {}", String::from_utf8_lossy(&fs::read(&path).unwrap()));
        assert!(!text.contains("hostile"), "{path:?}");
    }
    for (status, words) in [
        (0, EXPLAIN),
        (0, &format!("{EXPLAIN} --dot")),
        (0, &format!("{EXPLAIN} --json")),
        (2, RUN),
    ] {
        let printed = folder.call(status, "", words);
        assert!(printed.contains("hostile") && !printed.contains(['\0', '\u{1b}']), "{printed}");
    }
}
