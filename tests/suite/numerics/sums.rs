//! Reductions are accurate at any extent.

use fftsmith::Layout;
use fftsmith::{Builder, DType, Device, Graph, Length, Plan, View, ViewMut};

use crate::arrays::{assert_close, bound};
use crate::devices::{Outcome, on_every_device, options};
use crate::runs::{random_inputs, reference, run};

on_every_device!(
    sums_of_equal_terms_are_accurate,
    infinities_survive_a_sum,
    spectra_of_uneven_lengths_are_summed_once,
    the_first_extreme_or_nan_is_found
);

/// The sum over one of two axes. `named` says which extents have names.
fn sum(shape: [usize; 2], named: [bool; 2], axis: usize) -> Graph {
    let b = Builder::new("sum");
    let extent =
        |it: usize| if named[it] { Length::from(["m", "n"][it]) } else { shape[it].into() };
    let x = b.input("x", DType::Float32, (extent(0), extent(1)));
    b.build([("y", x.sum([axis as i64], false))]).unwrap()
}

fn summed(device: &Device, graph: &Graph, x: &[f32], shape: [usize; 2], axis: usize) -> Vec<f32> {
    let mut y = vec![0.0; shape[1 - axis]];
    let x = View::new(x, Layout::contiguous(&shape).unwrap()).unwrap();
    let mut view = ViewMut::new(&mut y, Layout::contiguous(&[shape[1 - axis]]).unwrap()).unwrap();
    Plan::new(device, graph).unwrap().run(&[&x], &mut [&mut view]).unwrap();
    y
}

/// The roundings of equal terms all go one way, so they add up.
fn sums_of_equal_terms_are_accurate(device: &Device) -> Outcome {
    let is_simulated = device.name().starts_with("hip");
    let tall = if is_simulated { 70_001 } else { 28_800_000 };
    let shapes = [[tall, 2], [1009, 33], [16, 5], [3, 1000], [1, 7]];
    for (long, axis) in shapes.into_iter().flat_map(|it| [(it, 0), (it, 1)]) {
        let shape = if axis == 0 { long } else { [long[1], long[0]] };
        let x = vec![0.1_f32; long[0] * long[1]];
        for named in [[true, true], [axis == 0, axis == 1], [false, false]] {
            let exact = f64::from(0.1_f32) * long[0] as f64;
            for y in summed(device, &sum(shape, named, axis), &x, shape, axis) {
                let error = (f64::from(y) / exact - 1.0).abs();
                assert!(error <= bound(DType::Float32, long[0]), "{y} of {shape:?}, {named:?}");
            }
        }
    }
    Ok(())
}

fn infinities_survive_a_sum(device: &Device) -> Outcome {
    let shape = [4, 100];
    let mut x = vec![1.0_f32; 400];
    (x[3], x[105], x[150], x[210]) = (f32::INFINITY, f32::INFINITY, f32::NEG_INFINITY, f32::NAN);
    x[300..].fill(f32::MIN);
    for named in [true, false] {
        let y = summed(device, &sum(shape, [named; 2], 1), &x, shape, 1);
        assert!(
            y[0] == f32::INFINITY && y[1].is_nan() && y[2].is_nan() && y[3] == f32::NEG_INFINITY
        );
    }
    Ok(())
}

/// A CPU computes some points of such a transform twice.
fn spectra_of_uneven_lengths_are_summed_once(device: &Device) -> Outcome {
    for n in [360, 1000, 1331] {
        let b = Builder::new("power");
        let graph = b.build([(
            "y",
            b.input("x", DType::Complex64, ("frames", n)).fft().abs2().sum([0], false),
        )])?;
        let inputs = random_inputs(&graph, &[&[20, n]]);
        assert_close(
            &run(device, &graph, &inputs)?[0],
            &reference(&graph, &inputs)[0],
            4.0 * bound(DType::Float32, n),
            n,
        );
    }
    Ok(())
}

fn argmax(device: &Device) -> Result<impl Fn(&[f32]) -> i64, fftsmith::Error> {
    let b = Builder::new("peak");
    let plan = Plan::new(
        device,
        &b.build([("at", b.input("x", DType::Float32, ["n"]).argmax(0, false))])?,
    )?;
    Ok(move |x: &[f32]| {
        let mut at = -1_i64;
        plan.run(&[&x], &mut [&mut at]).unwrap();
        at
    })
}

fn the_first_extreme_or_nan_is_found(device: &Device) -> Outcome {
    let (argmax, inf) = (argmax(device)?, f32::INFINITY);
    for n in [30, 1000, 5000] {
        // The value everywhere, and those a third of the way along and at the end.
        for (rest, middle, end, expected) in [
            (-inf, -inf, -inf, 0),
            (-inf, -inf, -1.0, n - 1),
            (1.0, 2.0, 2.0, n / 3),
            (-1.0, -0.0, 0.0, n / 3),
            (1.0, inf, f32::NAN, n - 1),
            (inf, -f32::NAN, f32::NAN, n / 3),
            (f32::NAN, inf, f32::NAN, 0),
        ] {
            let mut x = vec![rest; n];
            (x[n / 3], x[n - 1]) = (middle, end);
            assert_eq!(argmax(&x), expected as i64, "{n} of {rest}, with {middle} and {end}");
        }
    }
    Ok(())
}

#[test]
fn positions_past_the_integers_of_a_float_are_exact() -> Outcome {
    let (mut x, first) = (vec![0.0; (1 << 24) + 100], (1 << 24) + 1);
    x[first..].fill(1.0);
    assert_eq!(argmax(&options().name("cpu").open()?)?(&x), first as i64);
    Ok(())
}
