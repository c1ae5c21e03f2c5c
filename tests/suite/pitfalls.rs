//! Inputs on which other libraries have given wrong answers. `large` has those that need a big GPU.

use std::f64::consts::FRAC_1_SQRT_2;

use fftsmith::{Device, Error, Layout, Plan};

use crate::arrays::{C64, array, assert_close};
use crate::devices::{Outcome, on_every_device};
use crate::runs::{reference, run, run_in_place, run_plan};
use crate::transform::{Kind, Transform};

on_every_device!(
    a_cube_with_permuted_output_strides,
    interleaved_batches_in_place_keep_their_gaps,
    reals_at_an_odd_distance_are_not_aligned_pairs,
    an_axis_of_one_element_has_stride_zero,
    a_real_image_in_place_there_and_back,
    irfft_ignores_imaginary_ends_and_keeps_its_input,
    the_order_of_planning_does_not_matter,
);

fn layouts(it: &Transform, from: &[isize], to: &[isize]) -> Result<[Layout; 2], Error> {
    let [input, output] = it.shapes();
    Ok([Layout::strided(&input, from, 0)?, Layout::strided(&output, to, 0)?])
}

fn a_cube_with_permuted_output_strides(device: &Device) -> Outcome {
    let it = Transform::new(Kind::Fft, &[2, 4, 4, 4], &[1, 2, 3]);
    let layouts = layouts(&it, &[64, 16, 4, 1], &[64, 4, 16, 1])?;
    it.check_strided(device, &layouts)?;
    it.check_in_place(device, &layouts)
}

fn interleaved_batches_in_place_keep_their_gaps(device: &Device) -> Outcome {
    let it = Transform::new(Kind::Fft, &[34, 6144], &[1]);
    it.check_in_place(device, &layouts(&it, &[1, 35], &[1, 35])?)
}

fn reals_at_an_odd_distance_are_not_aligned_pairs(device: &Device) -> Outcome {
    for double in [false, true] {
        let it = Transform { double, ..Transform::new(Kind::Rfft, &[2, 4], &[1]) };
        it.check_strided(device, &layouts(&it, &[5, 1], &[3, 1])?)?;
        it.inverse().check_strided(device, &layouts(&it.inverse(), &[3, 1], &[5, 1])?)?;
    }
    Ok(())
}

fn an_axis_of_one_element_has_stride_zero(device: &Device) -> Outcome {
    for axes in [&[1][..], &[2], &[0, 1, 2]] {
        let it = Transform::new(Kind::Fft, &[3, 1, 8], axes);
        it.check_strided(device, &layouts(&it, &[8, 0, 1], &[8, 0, 1])?)?;
        it.check_in_place(device, &layouts(&it, &[9, 0, 1], &[9, 0, 1])?)?;
    }
    Ok(())
}

fn a_real_image_in_place_there_and_back(device: &Device) -> Outcome {
    let there = Transform::new(Kind::Rfft, &[512, 510], &[0, 1]);
    let (back, x) = (there.inverse(), [there.input(&there.padded()[0])]);
    let y = run_in_place(device, &Plan::new(device, &there.graph())?, &x[0], &there.padded())?;
    assert_close(&y, &reference(&there.graph(), &x)[0], there.bound(), &there);
    let again = run_in_place(device, &Plan::new(device, &back.graph())?, &y, &back.padded())?;
    assert_close(&again, &x[0], 2.0 * back.bound(), &back);
    Ok(())
}

/// `run` checks that the input is unchanged.
fn irfft_ignores_imaginary_ends_and_keeps_its_input(device: &Device) -> Outcome {
    let x = [array(&[5], &[0.0, 1.0, 2.0, 3.0, 4.0].map(|im| C64::new(0.0, im)))];
    let (large, small) = (FRAC_1_SQRT_2 + 0.5, FRAC_1_SQRT_2 - 0.5);
    let expected = array(&[8], &[0.0, -large, 0.5, -small, 0.0, small, -0.5, large]);
    for double in [false, true] {
        let it = Transform { double, ..Transform::new(Kind::Irfft, &[8], &[0]) };
        assert_close(&run(device, &it.graph(), &x)?[0], &expected, it.bound(), &it);
    }
    Ok(())
}

/// Kernels and tables are cached for the whole process, so each order has a length of its own.
fn the_order_of_planning_does_not_matter(device: &Device) -> Outcome {
    for (n, kinds) in [(336, [Kind::Fft, Kind::Rfft]), (352, [Kind::Rfft, Kind::Fft])] {
        let mut alive = Vec::new();
        for kind in kinds {
            let axes = if kind == Kind::Fft { &[0, 1][..] } else { &[1] };
            let it = Transform::new(kind, &[18, n], axes);
            let (plan, x) = (Plan::new(device, &it.graph())?, [it.input(&it.contiguous()[0])]);
            let y = run_plan(device, &plan, &x)?;
            assert_close(&y[0], &reference(&it.graph(), &x)[0], it.bound(), &it);
            alive.push((plan, x, y));
        }
        for (plan, x, y) in alive {
            assert!(run_plan(device, &plan, &x)? == y);
        }
    }
    Ok(())
}
