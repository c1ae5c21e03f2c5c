//! The sample kernels give the interpreter's bits on the simulator.

use fftsmith_ir::testing::{Sample, samples};
use hip_sim::{Arch, Device, Launch};

use crate::{compile, target};

fn run(name: &str) {
    let device = Device::new(Arch::named(name).unwrap());
    let target = target(&device.arch().target_id()).unwrap();
    for sample in samples(&target) {
        let binary = compile(&sample.kernel, &target).unwrap();
        let kernel = device.load(&binary.code).unwrap().kernel(&binary.name).unwrap();
        let input = device.upload(&sample.input).unwrap();
        let output = device.upload(&vec![0; sample.output_bytes()]).unwrap();
        // In two parts, so that the hidden argument counts.
        for (first, groups) in [(0, 1), (1, sample.groups - 1)] {
            let words = [input.address(), output.address(), Sample::INTEGER as u64, first];
            let launch = Launch::linear(groups, binary.workgroup_size);
            let result = kernel.launch(launch, words.map(u64::to_le_bytes).as_flattened());
            result.unwrap_or_else(|error| panic!("{error}"));
        }
        sample.assert_output(&target, &output.read().unwrap());
    }
}

#[test]
fn on_cdna() {
    ["gfx90a", "gfx942", "gfx950"].into_iter().for_each(run);
}

#[test]
fn on_rdna() {
    ["gfx1030", "gfx1100", "gfx1201"].into_iter().for_each(run);
}

/// This generation has no simulator, but must not refuse an operation.
#[test]
fn the_samples_compile_for_gfx908() {
    let target = target("gfx908").unwrap();
    for sample in samples(&target) {
        let resources = compile(&sample.kernel, &target).unwrap().resources.unwrap();
        assert!(resources.vector_registers > 0, "{}", sample.kernel.name);
    }
}
