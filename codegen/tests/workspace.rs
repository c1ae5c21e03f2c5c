//! Temporaries that live in the caller's output.

use fftsmith_dsl::model::{self, Unary};
use fftsmith_dsl::{DType, TransformOptions};
use fftsmith_ir::Operand;
use fftsmith_optimizer::{Action, Buffer, Kernel, LayoutClass, Pointwise, Step, Store, optimize};

use crate::harness::{Case, graph};
use crate::targets;

/// Whether a kernel stores imaginary parts in the output.
fn stores_parts(kernel: &Kernel) -> bool {
    let stage = kernel.stages.last().unwrap();
    let Action::Store(stores) = &stage.action else { return false };
    stores.iter().any(|Store { buffer, value, .. }| {
        *buffer == Buffer::Operand(Operand::Output(0))
            && matches!(stage.steps[*value].0, Step::Pointwise(Pointwise::Unary(Unary::Imag), _))
    })
}

#[test]
fn a_complex_temporary_can_live_in_a_strided_real_output() {
    let (target, class) = (targets::tiny(), LayoutClass { strided: true, ..Default::default() });
    let options = TransformOptions::new().axes([0, 1, 2]);
    let graph = graph(|b| b.input("x", DType::Float32, [1440, 10, 6]).dct_with(options));
    let kernels = optimize(model::dag(&graph), &target, class, true).unwrap().kernels;
    assert!(kernels[..kernels.len() - 1].iter().any(stores_parts));
    Case::new(graph, &[], 1).within_bounds_in(&target, class).unwrap();
}
