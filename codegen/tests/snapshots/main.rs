//! The plans that real targets get, as text in the repository, so that a changed weight shows in a
//! diff. `FFTSMITH_SNAPSHOTS=write` writes the files instead of comparing them.

extern crate fftsmith_dsl as fftsmith;

mod graphs;
#[path = "../../../benches/common/transforms.rs"]
mod transforms;
#[path = "../../../benches/common/workloads.rs"]
mod workloads;

use std::fmt::Write;
use std::path::Path;

use fftsmith_dsl::model::dag;
use fftsmith_ir::Target;
use fftsmith_optimizer::Choices;

fn text(target: &Target) -> String {
    let mut text = String::new();
    for (graph, class) in graphs::all() {
        let schedule =
            fftsmith_codegen::schedule(dag(&graph), target, class, true, &Choices::NONE).unwrap();
        let plan = fftsmith_codegen::plan(&schedule, target, &Choices::NONE).unwrap();
        assert_eq!(plan, serde_json::from_str(&serde_json::to_string(&plan).unwrap()).unwrap());
        writeln!(text, "{}", graph.name()).unwrap();
        for (number, (kernel, own)) in
            schedule.report().kernels.iter().zip(&plan.kernels).enumerate()
        {
            let relayed =
                plan.relays.iter().any(|it| schedule.relays[it.relay].kernels.contains(&number));
            let is_abreast = plan.abreast.iter().any(|it| it.contains(&number));
            let note = if relayed {
                ", relayed"
            } else if is_abreast {
                ", abreast"
            } else {
                ""
            };
            writeln!(text, "  kernel {number}{note}").unwrap();
            let own = own.to_string();
            let lines = kernel.holds.iter().map(String::as_str).chain(own.lines());
            lines.for_each(|line| writeln!(text, "    {line}").unwrap());
        }
    }
    text
}

fn check(target: &Target) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/snapshots");
    let (path, text) = (folder.join(format!("{}.txt", target.name)), text(target));
    if std::env::var_os("FFTSMITH_SNAPSHOTS").is_some_and(|it| it == "write") {
        return std::fs::write(path, text).unwrap();
    }
    let stored = std::fs::read_to_string(&path).unwrap();
    let difference = stored.lines().zip(text.lines()).zip(1..).find(|(it, _)| it.0 != it.1);
    assert!(
        stored == text,
        "{} differs at {difference:#?}; `make snapshots` rewrites it",
        path.display()
    );
}

#[test]
fn gfx942() {
    check(&fftsmith_backend_amdgpu::target("gfx942").unwrap());
}

#[test]
fn gfx1100() {
    check(&fftsmith_backend_amdgpu::target("gfx1100").unwrap());
}

#[test]
fn sm_90() {
    check(&fftsmith_backend_nvptx::target("sm_90").unwrap());
}

#[test]
fn cpu() {
    check(&fftsmith_backend_cpu::target_of(fftsmith_backend_cpu::Level::V4, true));
}
