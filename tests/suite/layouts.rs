//! Random transforms in random places, and the layouts of pipelines and of the host's arrays.

use fftsmith::{Builder, DType, Device, Layout, Plan, TransformOptions};
use ndarray::{Array2, s};
use proptest::prelude::*;

use crate::arrays::{C32, C64, array, assert_close, bound, elements, random};
use crate::devices::{Outcome, for_all, on_every_device};
use crate::runs::{random_in, reference, run_strided};
use crate::strategies::{self, Arrangement, arrangement};
use crate::transform::{Kind, Transform};

on_every_device!(
    any_transform_in_any_place,
    long_transforms_in_any_place,
    each_array_of_a_pipeline_has_its_own_layout,
    ndarray_views_bring_their_layout,
    real_rows_are_padded_in_place,
    batches_pass_65535,
);

#[derive(Clone, Debug)]
pub enum Placement {
    Contiguous,
    Strided(Arrangement, Arrangement),
    /// In place and row-major, with rows that are padded where the two sides differ.
    Padded,
    /// In place, with one arrangement for both sides.
    InPlace(Arrangement),
    /// In place, with one for each.
    Overlapping(Arrangement, Arrangement),
}

pub fn placed(
    kind: impl Strategy<Value = Kind>,
    shape: impl Strategy<Value = Vec<usize>>,
) -> impl Strategy<Value = (Transform, Placement)> {
    strategies::transform(kind, shape).prop_flat_map(|transform| {
        let rank = transform.shape.len();
        let both = || (arrangement(rank, true), arrangement(rank, false));
        let placement = prop_oneof![
            2 => Just(Placement::Contiguous),
            4 => both().prop_map(|(from, to)| Placement::Strided(from, to)),
            3 => Just(Placement::Padded),
            2 => arrangement(rank, false).prop_map(Placement::InPlace),
            1 => both().prop_map(|(from, to)| Placement::Overlapping(from, to)),
        ];
        (Just(transform), placement)
    })
}

pub fn check(device: &Device, (it, placement): (Transform, Placement)) -> Outcome {
    let shapes = it.shapes();
    let layouts =
        |from: &Arrangement, to: &Arrangement| [from.layout(&shapes[0]), to.layout(&shapes[1])];
    match &placement {
        Placement::Contiguous => it.check(device),
        Placement::Strided(from, to) => it.check_strided(device, &layouts(from, to)),
        Placement::Padded => it.check_in_place(device, &it.padded()),
        Placement::InPlace(both) => it.check_in_place(device, &layouts(both, both)),
        Placement::Overlapping(from, to) => it.check_in_place(device, &layouts(from, to)),
    }
}

fn any_transform_in_any_place(device: &Device) -> Outcome {
    for_all(device, 48, placed(strategies::kind(), strategies::shape()), |case| check(device, case))
}

fn long_transforms_in_any_place(device: &Device) -> Outcome {
    for_all(device, 5, placed(strategies::kind(), strategies::long_shape()), |case| {
        check(device, case)
    })
}

/// Split real and imaginary arrays, in and out, with a filter that is broadcast.
fn each_array_of_a_pipeline_has_its_own_layout(device: &Device) -> Outcome {
    let b = Builder::new("split");
    let [re, im] = ["re", "im"].map(|name| b.input(name, DType::Float32, ("batch", 60)));
    let y = (b.complex(re, im).fft() * b.input("h", DType::Complex64, [60])).ifft();
    let graph = b.build([("a", y.real()), ("b", y.imag())])?;
    let plan = Plan::new(device, &graph)?;
    let rows = [true, true, false, false].map(|is_input| arrangement(2, is_input));
    for_all(device, 8, (1..40_usize, rows, arrangement(1, true)), |(batch, rows, filter)| {
        let mut layouts = rows.map(|it| it.layout(&[batch, 60])).to_vec();
        layouts.insert(2, filter.layout(&[60]));
        let ports = graph.inputs().iter().zip(&layouts).zip(1..);
        let x: Vec<_> =
            ports.map(|((it, layout), seed)| random_in(it.dtype(), layout, seed)).collect();
        let found = run_strided(device, &plan, &x, &layouts)?;
        for (found, expected) in found.iter().zip(reference(&graph, &x)) {
            assert_close(found, &expected, 2.0 * bound(DType::Float32, 60), &layouts);
        }
        Ok(())
    })
}

fn ndarray_views_bring_their_layout(device: &Device) -> Outcome {
    let data = random(DType::Complex128, &[12, 21], 1).data;
    let whole = Array2::from_shape_vec((12, 21), data).unwrap();
    let x = whole.slice(s![..;-2, 1..;2]);
    let marker = C64::new(7.0, 7.0);
    let mut room = Array2::from_elem((10, 13), marker);
    let mut y = room.slice_mut(s![.., 1..;2]).reversed_axes();
    device.fft_with(&x, &mut y, TransformOptions::new().axes([0]))?;

    let it = Transform { double: true, ..Transform::new(Kind::Fft, &[6, 10], &[0]) };
    let [x, y] = [x, y.view()].map(|it| array(&[6, 10], &it.iter().copied().collect::<Vec<_>>()));
    assert_close(&y, &reference(&it.graph(), &[x])[0], it.bound(), &it);
    assert!(room.slice(s![.., ..;2]).iter().all(|&z| z == marker));
    Ok(())
}

/// With no layouts given, in the host's memory.
fn real_rows_are_padded_in_place(device: &Device) -> Outcome {
    for n in [8, 9] {
        let it = Transform { named: false, ..Transform::new(Kind::Rfft, &[3, n], &[1]) };
        let x = it.input(&Layout::contiguous(&[3, n])?);
        let mut data = [f32::NAN; 30];
        for (row, values) in data.chunks_mut(10).zip(elements::<f32>(&x).chunks(n)) {
            row[..n].copy_from_slice(values);
        }
        Plan::new(device, &it.graph())?.run_in_place(&mut data)?;
        let spectrum = array::<C32>(&[3, 5], bytemuck::cast_slice(&data));
        let expected = reference(&it.graph(), std::slice::from_ref(&x));
        assert_close(&spectrum, &expected[0], it.bound(), &it);

        Plan::new(device, &it.inverse().graph())?.run_in_place(&mut data)?;
        let back: Vec<_> = data.chunks(10).flat_map(|row| &row[..n]).copied().collect();
        assert_close(&array(&[3, n], &back), &x, 2.0 * it.bound(), &it);
    }
    Ok(())
}

/// That is the limit of a grid's second and third axes. `large` has batches past the first's.
fn batches_pass_65535(device: &Device) -> Outcome {
    Transform::new(Kind::Fft, &[65_537, 4], &[1]).check(device)?;
    Transform::new(Kind::Rfft, &[65_537, 2, 2], &[1]).check(device)
}
