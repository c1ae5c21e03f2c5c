//! The devices that the suite runs on.
//!
//! `FFTSMITH_TEST_DEVICES` restricts them to a comma-separated list of `cpu`, `gfx942`, `gfx1100`
//! and `cuda`. A device that it names must be there.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Mutex;

use fftsmith::{Device, DeviceOptions, Error};
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner, contextualize_config};

pub type Outcome = Result<(), Error>;

const VARIABLE: &str = "FFTSMITH_TEST_DEVICES";

/// Each device's name in the suite, its name in the library, and whether its back end is built.
const DEVICES: [(&str, &str, bool); 4] = [
    ("cpu", "cpu", true),
    ("gfx942", "hip:0", cfg!(feature = "amdgpu")),
    ("gfx1100", "hip:1", cfg!(feature = "amdgpu")),
    ("cuda", "cuda:0", cfg!(feature = "nvptx")),
];

/// Makes one test for each device of each `fn(&Device) -> Outcome`.
macro_rules! on_every_device {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            $crate::devices::on_every_device!(@each $test: cpu gfx942 gfx1100 cuda);
        }
    )*};
    (@each $test:ident: $($device:ident)*) => {$(
        #[test]
        fn $device() {
            if let Some(device) = $crate::devices::open(stringify!($device)) {
                super::$test(&device).unwrap();
            }
        }
    )*};
}

pub(crate) use on_every_device;

/// The simulator, which Cargo builds next to this test.
pub fn simulator() -> PathBuf {
    std::env::current_exe().unwrap().with_file_name("libhip_sim.so")
}

/// Options under which HIP is the simulator.
pub fn options() -> DeviceOptions {
    DeviceOptions::new().hip_library(simulator()).no_cache_dir()
}

/// The device of this name in the suite, or `None` once it has been reported as skipped.
pub fn open(name: &str) -> Option<Device> {
    let find = |name: &str| {
        let found = DEVICES.into_iter().find(|it| name == it.0 || name == it.1);
        found.unwrap_or_else(|| panic!("{VARIABLE}: `{name}` is not cpu, gfx942, gfx1100 or cuda"))
    };
    let (_, device, is_built) = find(name);
    let list = std::env::var(VARIABLE).ok().filter(|list| !list.is_empty());
    let chosen = list.map(|list| list.split(',').filter(|it| find(it).0 == name).count() > 0);
    let reason = match chosen {
        Some(false) => format!("{VARIABLE} leaves it out"),
        None if !is_built => "its back end is not built".to_owned(),
        _ => match options().name(device).open() {
            Ok(device) => {
                assert!(name == "cuda" || device.target().starts_with(name), "{device:?}");
                return Some(device);
            }
            Err(Error::Unavailable(error)) if name == "cuda" && chosen.is_none() => {
                error.to_string()
            }
            Err(error) => panic!("{error}"),
        },
    };
    report_skipped(format!("the tests on {name}: {reason}"));
    None
}

/// Says once that something was skipped, past the harness, which hides the output of a test.
pub fn report_skipped(what: String) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().unwrap().insert(what.clone()) {
        std::io::stderr().write_all(format!("skipped {what}\n").as_bytes()).unwrap();
    }
}

/// Runs a property on seeded cases, which differ from one device to the next. `PROPTEST_CASES` and
/// `PROPTEST_RNG_SEED` ask for others.
pub fn for_all<S: Strategy>(
    device: &Device,
    cases: u32,
    strategy: S,
    property: impl Fn(S::Value) -> Outcome,
) -> Outcome {
    let rng_seed = RngSeed::Fixed(device.name().bytes().map(u64::from).sum());
    // Each step of shrinking compiles.
    let config = Config { cases, rng_seed, max_shrink_iters: 100, ..Config::default() };
    let config = contextualize_config(Config { failure_persistence: None, ..config });
    let outcome = TestRunner::new(config).run(&strategy, |case| Ok(property(case)?));
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    Ok(())
}

/// What `cpu` stands for in a pack.
pub fn cpu_targets() -> Vec<&'static str> {
    if fftsmith_backend_cpu::Level::of_host().is_some() {
        vec!["x86-64-v3", "x86-64-v4"]
    } else {
        vec!["cpu"]
    }
}
