//! The choice of device on mock machines, whose HIP is the simulator.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::{env, fmt, fs, thread};

use tracing::{Event, Level, Metadata, Subscriber, field, span};

use super::*;

const CHILD: &str = "FFTSMITH_TEST_MACHINE";
const NO_HIP: &str = "HIP_SIM_ARCH=nothing";

/// A directory that stands for a machine's whole file system.
struct Machine(PathBuf);

fn simulator() -> PathBuf {
    env::current_exe().unwrap().with_file_name("libhip_sim.so")
}

/// Runs the calling test again in a process for each of `cases`, since libraries read their
/// environment only once. A case is variables between semicolons, where `~` is the machine's root.
fn on_machines(cases: &[&str], test: impl FnOnce(&Machine, usize)) {
    let (program, thread) = (env::current_exe().unwrap(), thread::current());
    let name = thread.name().unwrap();
    let root = program.with_extension(name.replace(':', ""));
    if let Ok(case) = env::var(CHILD) {
        return test(&Machine(root), case.parse().unwrap());
    }
    for (number, case) in cases.iter().enumerate() {
        // The loader forgets the directories of its path that do not exist at the start.
        fs::create_dir_all(root.join("usr/lib")).unwrap();
        let case = case.replace('~', root.to_str().unwrap());
        let mut command = Command::new(&program);
        command.args([name, "--exact", "--nocapture"]).env_clear().env(CHILD, number.to_string());
        let output = command.envs(case.split(';').filter_map(|it| it.split_once('='))).output();
        fs::remove_dir_all(&root).unwrap();
        let output = output.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success() && text.contains(" 1 passed"), "with {case}: {text}");
    }
}

impl Machine {
    fn path(&self, name: &str) -> PathBuf {
        let path = self.0.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    /// Has the kernel list a CPU and then these GPUs, each by its `gfx_target_version`.
    fn list(&self, gpus: &[u32]) {
        let node = |number| format!("sys/class/kfd/kfd/topology/nodes/{number}/properties");
        self.write(&node(0), "cpu_cores_count 16\nsimd_count 0\ngfx_target_version 0\n");
        self.write("dev/kfd", "");
        for (number, version) in (9..).zip(gpus) {
            let minor = 119 + number;
            let own = format!("gfx_target_version {version}\ndrm_render_minor {minor}");
            let id = 0xab00_0000_0000_0000_u64 + (number << 48);
            self.write(&node(number), &format!("simd_count 24\n{own}\nunique_id {id}\n"));
            self.write(&format!("dev/dri/renderD{minor}"), "");
        }
    }

    fn install(&self, name: &str) {
        symlink(simulator(), self.path(name)).unwrap();
    }

    /// A family that sees no library outside the machine.
    fn confined(&self, mut family: Family) -> Family {
        family.loader.files.retain(|file| Path::new(file).starts_with(&self.0));
        family
    }

    fn amd(&self) -> Family {
        self.confined(Family::amd(&self.0, None))
    }

    fn nvidia(&self) -> Family {
        self.confined(Family::nvidia(&self.0))
    }

    /// The name of the best device, or the message of the error.
    fn best(&self) -> Result<&'static str, String> {
        best(self.amd(), self.nvidia()).map(Device::name).map_err(|error| error.to_string())
    }

    #[track_caller]
    fn assert_fails_with(&self, cause: &str) {
        let message = self.best().unwrap_err();
        assert!(message.contains(cause) && message.contains("FFTSMITH_DEVICE=cpu"), "{message}");
    }
}

/// Collects the warnings of the log.
#[derive(Default)]
struct Warnings(Mutex<Vec<String>>);

impl Subscriber for Warnings {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        *metadata.level() == Level::WARN
    }

    fn event(&self, event: &Event<'_>) {
        event.record(&mut |_: &field::Field, message: &dyn fmt::Debug| {
            self.0.lock().unwrap().push(format!("{message:?}"));
        });
    }

    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

#[test]
fn without_any_library_the_cpu_is_taken_with_a_warning() {
    on_machines(&[""], |machine, _| {
        let warnings = Arc::new(Warnings::default());
        let _logging = tracing::subscriber::set_default(Arc::clone(&warnings));
        assert!(machine.best() == Ok("cpu") && warnings.0.lock().unwrap().is_empty());
        machine.list(&[110_003]);
        machine.write("dev/nvidiactl", "");
        assert_eq!(machine.best(), Ok("cpu"));

        let [nvidia, amd] = warnings.0.lock().unwrap().clone().try_into().unwrap();
        assert!(amd.contains("(gfx1103)") && amd.contains("no libamdhip64.so in"), "{amd}");
        assert!(nvidia.contains("NVIDIA") && nvidia.contains("no libcuda.so.1"), "{nvidia}");
        assert!(matches!(machine.amd().open(Some(0)), Err(Error::Library { .. })));
    });
}

#[test]
fn a_hip_that_fails_to_start_is_an_error_beside_a_gpu() {
    on_machines(&[NO_HIP], |machine, _| {
        machine.install("opt/rocm/lib/libamdhip64.so.6");
        machine.list(&[]);
        assert_eq!(machine.best(), Ok("cpu"));
        assert!(matches!(machine.amd().open(Some(0)), Err(Error::Absent { count: 0, .. })));

        machine.list(&[90_010]);
        machine.assert_fails_with("(gfx90a)");
        machine.assert_fails_with("reports no GPU (hipInit failed with hipErrorNoDevice");
        assert!(matches!(machine.amd().open(Some(0)), Err(Error::Unusable { .. })));
        for file in ["dev/dri/renderD128", "dev/kfd"].map(|file| machine.path(file)) {
            fs::remove_file(&file).unwrap();
            machine.assert_fails_with(&format!("cannot open {}: No such file", file.display()));
        }
    });
}

#[test]
fn a_chosen_hip_that_fails_to_start_is_an_error_anywhere() {
    on_machines(&[NO_HIP], |machine, _| {
        let chosen = Family::amd(&machine.0, Some(&simulator()));
        let message = best(chosen, machine.nvidia()).unwrap_err().to_string();
        assert!(message.contains("libhip_sim.so reports no GPU (hipInit failed"), "{message}");
    });
}

#[test]
fn a_gpu_that_a_variable_hides_is_not_missed() {
    // The variables, and the first GPU that they leave.
    let cases = [
        ("HIP_VISIBLE_DEVICES=", None),
        ("HIP_VISIBLE_DEVICES=-1,0", None),
        ("CUDA_VISIBLE_DEVICES=2", None),
        ("ROCR_VISIBLE_DEVICES=", None),
        ("ROCR_VISIBLE_DEVICES=1;HIP_VISIBLE_DEVICES=1", None),
        ("ROCR_VISIBLE_DEVICES=GPU-ac", None),
        ("", Some("gfx1036")),
        ("HIP_VISIBLE_DEVICES=1;CUDA_VISIBLE_DEVICES=", Some("gfx942")),
        ("ROCR_VISIBLE_DEVICES=1,0;CUDA_VISIBLE_DEVICES=1", Some("gfx1036")),
        ("ROCR_VISIBLE_DEVICES=GPU-ab0a000000000000", Some("gfx942")),
    ];
    let variables = cases.map(|case| format!("{NO_HIP};{}", case.0));
    on_machines(&variables.each_ref().map(|it| &**it), |machine, case| {
        machine.install("opt/rocm/lib/libamdhip64.so.7");
        machine.list(&[100_306, 90_402]);
        match cases[case].1 {
            None => assert_eq!(machine.best(), Ok("cpu")),
            Some(processor) => machine.assert_fails_with(processor),
        }
    });
}

#[test]
fn gpus_are_ranked() {
    // What HIP reports, what the kernel lists, and the order of the usable ones.
    let cases: [(_, &[u32], &[_]); 5] = [
        ("gfx1151,gfx803,gfx1102,gfx1100", &[], &["hip:3", "hip:2", "hip:0"]),
        // 48 pairs of compute units are fewer than 104, and 40 pairs more than 32.
        ("gfx1100,gfx1201,gfx90a,gfx1030", &[], &["hip:2", "hip:0", "hip:3", "hip:1"]),
        ("gfx942,gfx942", &[], &["hip:0", "hip:1"]),
        ("gfx1151 as gfx1100,gfx1102 as gfx1100", &[110_501, 110_002], &["hip:1", "hip:0"]),
        ("gfx803", &[80_003], &[]),
    ];
    let variables = cases.map(|case| format!("HIP_SIM_ARCH={}", case.0));
    on_machines(&variables.each_ref().map(|it| &**it), |machine, case| {
        let (_, listed, expected) = cases[case];
        machine.install("opt/rocm/lib/libamdhip64.so.7");
        machine.list(listed);
        let usable = ranked(machine.amd(), None).flat_map(Candidate::open).map(Device::name);
        assert_eq!(Vec::from_iter(usable), expected);
        match expected.first() {
            Some(first) => assert_eq!(machine.best(), Ok(*first)),
            None => {
                machine.assert_fails_with("hip:0 cannot be used: fftsmith has no target for gfx803")
            }
        }
    });
}

#[test]
fn the_other_vendor_comes_between_cards_and_integrated_gpus() {
    on_machines(&["HIP_SIM_ARCH=gfx1151,gfx1102"], |machine, _| {
        machine.install("opt/rocm/lib/libamdhip64.so.7");
        machine.write("dev/nvidiactl", "");
        let order = ranked(machine.amd(), Some(machine.nvidia()));
        let names = order.map(|it| it.open().map_or("NVIDIA", Device::name));
        assert_eq!(Vec::from_iter(names), ["hip:1", "NVIDIA", "hip:0"]);
    });
}

#[test]
fn the_supported_processors_are_those_of_the_back_end() {
    for name in (0x600..0x1400).map(|number| format!("gfx{number:x}")) {
        assert_eq!(
            rank::is_supported(&name),
            fftsmith_backend_amdgpu::target(&name).is_ok(),
            "{name}"
        );
    }
}

#[test]
fn the_users_rocm_wins_over_the_distributions() {
    // The variables, and the library that is found beside one on the loader's path.
    let cases = [
        ("ROCM_PATH=~/rocm;VIRTUAL_ENV=~/venv", "rocm/lib/libamdhip64.so.5"),
        (
            "VIRTUAL_ENV=~/venv",
            "venv/lib/python3.13/site-packages/_rocm_sdk_core/lib/libamdhip64.so.6",
        ),
        (
            "CONDA_PREFIX=~/venv",
            "venv/lib/python3.13/site-packages/_rocm_sdk_core/lib/libamdhip64.so.6",
        ),
        ("", "a user/site-packages/_rocm_sdk_core/lib/libamdhip64.so.6"),
        ("ROCM_PATH=~/empty", "opt/rocm/lib/libamdhip64.so.7"),
    ];
    let variables = cases.map(|case| format!("LD_LIBRARY_PATH=~/usr/lib;{}", case.0));
    on_machines(&variables.each_ref().map(|it| &**it), |machine, case| {
        let expected = cases[case].1;
        machine.install(expected);
        machine.install("usr/lib/libamdhip64.so.6");
        let extension = machine.path("a user/site-packages/fftsmith/_native.so");
        let mapping = format!("7f00-7f01 r-xp 00000000 08:01 42    {}\n", extension.display());
        machine.write("proc/self/maps", &mapping);

        let mut family = Family::amd(&machine.0, None);
        // The machine that runs this test may have one of that name.
        family.loader.files.retain(|file| file != "libamdhip64.so.7");
        assert_eq!(family.loader.platform().unwrap().file, OsString::from(machine.path(expected)));
        // It is loaded now, and is found under another name.
        assert_eq!(
            Family::amd(&machine.0, None).open(Some(0)).unwrap(),
            family.open(Some(0)).unwrap()
        );
    });
}

#[test]
fn a_library_that_fails_to_load_is_named_with_its_cause() {
    on_machines(&["LD_LIBRARY_PATH=~/usr/lib"], |machine, _| {
        machine.write("opt/rocm/lib/libamdhip64.so.6", "");
        assert_eq!(machine.best(), Ok("cpu"));
        machine.list(&[110_000]);
        machine.assert_fails_with("opt/rocm/lib/libamdhip64.so.6 fails to load: file too short (");
        assert_eq!(machine.best().unwrap_err().matches("libamdhip64").count(), 1);

        // The same for a name on the loader's path, after one that is not there.
        machine.write("usr/lib/libbroken.so", "");
        let mut family = machine.amd();
        family.loader.files = vec!["libabsent.so".into(), "libbroken.so".into()];
        let message = family.open(Some(0)).unwrap_err().to_string();
        assert!(message.contains("library: libbroken.so fails to load: /"), "{message}");
    });
}
