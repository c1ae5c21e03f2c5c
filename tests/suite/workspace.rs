//! How much workspace a transform with small factors may ask for.

use fftsmith::{Buffers, Compiler, Device, Error, Explanation, Layout, Layouts, Plan};

use crate::devices::{Outcome, on_every_device};
use crate::transform::{Kind, Transform};

on_every_device!(
    a_single_kernel_needs_none,
    it_is_little_more_than_one_array,
    so_it_is_for_arrays_that_overlap,
);

const CLASSES: [Buffers; 3] = [Buffers::Contiguous, Buffers::Strided, Buffers::InPlace];

/// A batch of transforms along all the other axes.
fn batched(kind: Kind, shape: &[usize]) -> Transform {
    Transform { named: false, ..Transform::new(kind, shape, &(1..shape.len()).collect::<Vec<_>>()) }
}

fn explain(device: &Device, it: &Transform, buffers: Buffers) -> Result<Explanation, Error> {
    Ok(Compiler::new(device.target()).buffers(buffers).explain(&it.graph())?)
}

#[track_caller]
fn assert_modest(it: &Transform, workspace: usize, class: impl std::fmt::Debug) {
    let arrays = it.contiguous().into_iter().zip(it.types());
    let larger = arrays.map(|(layout, dtype)| layout.buffer_len() * dtype.size()).max().unwrap();
    let ratio = workspace as f64 / larger as f64;
    assert!(ratio <= 1.1, "{it:?}, {class:?}: {ratio:.2} times the larger array");
}

fn a_single_kernel_needs_none(device: &Device) -> Outcome {
    for shape in [&[100, 1024][..], &[7, 1000], &[50, 16, 16]] {
        for kind in [Kind::Fft, Kind::Rfft, Kind::Irfft, Kind::Dct(2)] {
            for buffers in CLASSES {
                let it = batched(kind, shape);
                let plan = explain(device, &it, buffers)?;
                assert!(shape.len() > 2 || plan.steps.len() == 1, "{it:?}, {buffers:?}:\n{plan}");
                assert!(plan.steps.len() > 1 || plan.workspace_bytes == 0, "{it:?}:\n{plan}");
            }
        }
    }
    let plan = Plan::new(device, &batched(Kind::Fft, &[3, 1024]).graph())?;
    assert_eq!(plan.prepare(&[], &Layouts::new())?.workspace_bytes(), 0);
    Ok(())
}

fn it_is_little_more_than_one_array(device: &Device) -> Outcome {
    let shapes: [&[usize]; _] = [
        &[3, 1 << 16],
        &[1, 1 << 24],
        &[2, 1_000_000],
        &[1, 531_441],
        &[2, 512, 510],
        &[1, 8192, 8192],
        &[1, 65_536, 48],
        &[1, 6, 1 << 17],
        &[1, 256, 256, 256],
        &[2, 100, 90, 75],
    ];
    for shape in shapes {
        for (index, kind) in [Kind::Fft, Kind::Rfft, Kind::Irfft].into_iter().enumerate() {
            let it = Transform { double: (index + shape.len()) % 2 == 0, ..batched(kind, shape) };
            for buffers in CLASSES {
                assert_modest(
                    &it,
                    explain(device, &it, buffers)?.workspace_bytes as usize,
                    buffers,
                );
            }
        }
    }
    Ok(())
}

fn so_it_is_for_arrays_that_overlap(device: &Device) -> Outcome {
    let cases: [(_, &[usize]); _] = [
        (Kind::Fft, &[3, 256]),
        (Kind::Fft, &[2, 1 << 16]),
        (Kind::Rfft, &[2, 256, 256]),
        (Kind::Irfft, &[1, 64, 64, 64]),
    ];
    for it in cases.map(|(kind, shape)| batched(kind, shape)) {
        let [from, to] = it.contiguous();
        let moved = Layout::strided(to.shape(), to.strides(), 8)?;
        let layouts = Layouts::new().input("x", from).output("y", moved).in_place();
        let prepared = Plan::new(device, &it.graph())?.prepare_without_workspace(&[], &layouts)?;
        assert_modest(&it, prepared.workspace_bytes(), "overlapping");
    }
    Ok(())
}
