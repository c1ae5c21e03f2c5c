//! Temporaries that live in the caller's output, and those of reductions.

use fftsmith_dsl::model::{self, Unary};
use fftsmith_dsl::{DType, TransformOptions};
use fftsmith_ir::{Bindings, Operand};
use fftsmith_optimizer::{
    Action, Buffer, Choices, FormulaStep, LayoutClass, Pointwise, ScheduledKernel, Store, optimize,
};

use crate::harness::{Case, compile, graph};
use crate::targets;

/// Whether a kernel stores imaginary parts in the output.
fn stores_parts(kernel: &ScheduledKernel) -> bool {
    let stage = kernel.stages.last().unwrap();
    let Action::Store(stores) = &stage.action else { return false };
    stores.iter().any(|Store { buffer, value, .. }| {
        *buffer == Buffer::Operand(Operand::Output(0))
            && matches!(
                stage.steps[*value].0,
                FormulaStep::Pointwise(Pointwise::Unary(Unary::Imag), _)
            )
    })
}

#[test]
fn a_complex_temporary_can_live_in_a_strided_real_output() {
    let (target, class) = (targets::tiny(), LayoutClass { strided: true, ..Default::default() });
    let options = TransformOptions::new().axes([0, 1, 2]);
    let graph = graph(|b| b.input("x", DType::Float32, [1440, 10, 6]).dct_with(options));
    let kernels =
        optimize(model::dag(&graph), &target, class, true, &Choices::NONE).unwrap().kernels;
    assert!(kernels[..kernels.len() - 1].iter().any(stores_parts));
    Case::new(graph, &[], 1).within_bounds_in(&target, class).unwrap();
}

#[test]
fn one_plan_sums_tall_and_wide_arrays_in_parallel_and_in_little_workspace() {
    for (target, axis) in targets::all().iter().flat_map(|it| [(it, 0), (it, 1)]) {
        let sum = graph(|b| b.input("x", DType::Float32, ["m", "n"]).sum([axis], false));
        let program = compile(&sum, target, true).program;
        let first = &program.launches[0];
        for shape in [[2, 30_000_000], [30_000_000, 2], [1_000_000, 3], [2000, 2000]] {
            let bindings = Bindings { extents: shape.into(), ..Bindings::default() };
            let bytes = 4 * shape[0] * shape[1];
            let workspace = program.workspace.eval(&bindings).unwrap() as u64;
            assert!(workspace <= bytes + 256, "{workspace} for {shape:?} on {}", target.name);
            let threads = first.groups.eval(&bindings).unwrap()
                * i64::from(program.kernels[first.kernel].workgroup_size);
            assert!(
                threads >= if target.is_cpu() { target.units.into() } else { 1 << 16 },
                "{threads} threads for {shape:?} on {}",
                target.name
            );
        }
    }
}
