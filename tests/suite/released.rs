//! Files of released formats, which every later release must load. They are never written again.
//!
//! | in `released/v1` | is |
//! |---|---|
//! | `operations.json` | a plan with every operation, option and type |
//! | `operations.values.json` | inputs for it, and its outputs by NumPy and SciPy 1.17 |
//! | `filter.json` | the plan of the files below |
//! | `filter.pack` | its code for `cpu`, `gfx942`, `gfx11-generic` and `sm_90`: contiguous for `n` = 37, and strided for 6 |
//! | `filter.tuning` | a choice for `n` = [`TUNED`] on `gfx942`, from a cache's directory |
//! | `filter.plan` | the plan as it was saved with that choice |

use fftsmith::{CompileError, Compiler, DType, Device, Error, Graph, Jit, Layout, Pack};
use fftsmith::{PackBuilder, Plan};
use serde_json::Value;

use crate::arrays::{Array, C64, assert_close, bound};
use crate::devices::{self, Outcome, on_every_device, report_skipped};
use crate::runs::{random_inputs, reference, run, run_plan, run_strided};

const OPERATIONS: &str = include_str!("released/v1/operations.json");
const VALUES: &str = include_str!("released/v1/operations.values.json");
const FILTER: &str = include_str!("released/v1/filter.json");
const PACK: &[u8] = include_bytes!("released/v1/filter.pack");
const SAVED: &[u8] = include_bytes!("released/v1/filter.plan");

const TUNED: usize = 60;

on_every_device!(a_plan_file_keeps_its_meaning, a_pack_is_compiled_again, a_saved_plan_runs);

#[test]
fn plan_files_keep_their_hashes() -> Outcome {
    let hash = |text| Graph::from_json(text).map(|graph| graph.hash().to_string());
    assert_eq!(
        hash(OPERATIONS)?,
        "v1:d3433a3817c7bea08679cef9f891ad53c41898052947c9c9a2c08899c596dc14"
    );
    assert_eq!(
        hash(FILTER)?,
        "v1:2d3f64e133c5e266161360df53ac7bbcd06fea71f66faa0d5fae249e107cb280"
    );
    Ok(())
}

fn a_plan_file_keeps_its_meaning(device: &Device) -> Outcome {
    let values: Value = serde_json::from_str(VALUES).unwrap();
    let array = |name: &str| {
        let part = |key: &str, index: usize| values[name][key][index].as_f64().unwrap_or(0.0);
        let shape: Vec<usize> = serde_json::from_value(values[name]["shape"].clone()).unwrap();
        let data = (0..shape.iter().product()).map(|i| C64::new(part("re", i), part("im", i)));
        Array { data: data.collect(), shape }
    };
    let graph = Graph::from_json(OPERATIONS)?;
    let inputs: Vec<_> = graph.inputs().iter().map(|port| array(port.name())).collect();
    for (port, found) in graph.outputs().iter().zip(run(device, &graph, &inputs)?) {
        // The stored values have a rounding error of their own.
        let tolerance = 2.0 * bound(DType::Float64, 8);
        assert_close(&found, &array(port.name()), tolerance, port.name());
    }
    Ok(())
}

/// Runs the filter on three rows, which are columns in memory if `strided`.
fn check_filter(device: &Device, plan: &Plan, n: usize, strided: bool) -> Outcome {
    let inputs = random_inputs(plan.graph(), &[&[3, n], &[n], &[]]);
    let found = if strided {
        let columns = Layout::strided(&[3, n], &[1, 3], 0)?;
        let layouts =
            [columns.clone(), Layout::contiguous(&[n])?, Layout::contiguous(&[])?, columns];
        run_strided(device, plan, &inputs, &layouts)?
    } else {
        run_plan(device, plan, &inputs)?
    };
    let expected = reference(&Graph::from_json(FILTER)?, &inputs);
    assert_close(&found[0], &expected[0], 2.0 * bound(DType::Float32, n), n);
    Ok(())
}

/// That release made wrong code for some graphs, so none of its code runs.
fn a_pack_is_compiled_again(device: &Device) -> Outcome {
    let pack = Pack::from_bytes(PACK)?;
    pack.verify()?;
    assert!(pack.is_outdated() && Pack::from_bytes(SAVED)?.is_outdated());
    let upgraded = PackBuilder::new().add_pack(&pack)?.build()?;
    let mut targets = [devices::cpu_targets(), vec!["gfx11-generic", "gfx942", "sm_90"]].concat();
    targets.sort_unstable();
    assert_eq!(upgraded.targets(), targets);
    assert!(upgraded.programs() == 3 * targets.len() && !upgraded.is_outdated());

    let check = |pack: &Pack, jit| {
        let device =
            devices::options().name(device.name()).packs([pack.clone()]).jit(jit).open()?;
        let plan = Plan::new(&device, &Graph::from_json(FILTER)?)?;
        check_filter(&device, &plan, 37, false)?;
        check_filter(&device, &plan, 6, true)
    };
    match check(&upgraded, Jit::Off) {
        // The simulated GPUs are the same everywhere, and real processors are not.
        Err(Error::Compile(CompileError::NotCompiled { cause, .. }))
            if cause.contains("does not run on") && !device.name().starts_with("hip") =>
        {
            report_skipped(format!("an upgraded pack's code: {cause}"));
        }
        outcome => outcome?,
    }
    check(&pack, Jit::Blocking)
}

#[test]
fn a_pack_s_code_is_refused_where_nothing_may_be_compiled() -> Outcome {
    let (graph, pack) = (Graph::from_json(FILTER)?, Pack::from_bytes(PACK)?);
    // No other test compiles for this member of gfx11-generic, so the process has no code for it.
    let compiler = Compiler::new("gfx1153").extent("n", 37).no_cache_dir().packs([pack]);
    let refusal = compiler.jit(Jit::Off).compile(&graph).unwrap_err();
    assert!(matches!(refusal, CompileError::NotCompiled { outdated: true, .. }), "{refusal}");
    Ok(())
}

fn a_saved_plan_runs(device: &Device) -> Outcome {
    let plan = Plan::from_bytes(device, SAVED)?;
    assert_eq!(plan.graph().to_json(), Graph::from_json(FILTER)?.to_json());
    check_filter(device, &plan, TUNED, false)
}

#[test]
#[cfg(feature = "amdgpu")]
fn tuning_is_found_in_a_directory_and_in_a_saved_plan() -> Outcome {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    let directory = tempfile::tempdir().unwrap();
    let key = "9e3b8137f51164b01b319022459fbe13ab0c35b401ba9e127a03f41065f02f15";
    let file = directory.path().join(format!("{key}.tuning"));
    fs::write(&file, include_bytes!("released/v1/filter.tuning")).unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o600)).unwrap();
    let graph = Graph::from_json(FILTER)?;
    let plain = |target| Compiler::new(target).extent("n", TUNED).no_cache_dir().packs([]);
    let tuned = |target| plain(target).cache_dir(directory.path());

    // A refusal to compile names the choices.
    let refusal = tuned("gfx942").jit(Jit::Off).compile(&graph).unwrap_err();
    assert!(refusal.to_string().contains("fewer-points"), "{refusal}");

    let target = "gfx942:sramecc+:xnack-";
    let saved = plain(target).packs([Pack::from_bytes(SAVED)?]);
    let kernel = |compiler: Compiler| compiler.explain(&graph).map(|it| it.steps[0].name.clone());
    assert_eq!(kernel(saved)?, kernel(tuned(target))?);
    assert_ne!(kernel(plain(target))?, kernel(tuned(target))?);
    Ok(())
}
