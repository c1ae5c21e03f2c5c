//! The exchanges, bytes, kernels and memory of the pipelines that simulations run.

use fftsmith::__private::for_ranks;
use fftsmith::{
    Builder, Compiler, DType, Graph, PadOptions, SliceOptions, TransformOptions, Value,
};
use fftsmith_partition::{GivenBoxes, Partition, Schedule};

use crate::drawing::{blocks, shape_of};

fn all_axes() -> TransformOptions {
    TransformOptions::new().axes([-3, -2, -1])
}

fn wavenumbers(b: &Builder, n: usize) -> [Value<'_>; 3] {
    let (full, half) = (b.fftfreq(n, 1.0, DType::Float64), b.rfftfreq(n, 1.0, DType::Float64));
    [full.reshape([n, 1, 1]), full.reshape([n, 1]), half]
}

fn plain(n: usize) -> Graph {
    let b = Builder::new("plain");
    b.build([("y", b.input("x", DType::Complex128, [n; 3]).fft_with(all_axes()))]).unwrap()
}

fn poisson(n: usize) -> Graph {
    let b = Builder::new("poisson");
    let ([x, y, z], f) = (wavenumbers(&b, n), b.input("f", DType::Float64, [n; 3]));
    b.build([(
        "u",
        (f.rfft_with(all_axes()) / (x * x + y * y + z * z + 1e-30)).irfft_with(all_axes()),
    )])
    .unwrap()
}

fn navier_stokes(n: usize) -> Graph {
    let b = Builder::new("navier_stokes");
    let (k, u) = (
        wavenumbers(&b, n),
        ["u", "v", "w"].map(|it| b.input(it, DType::Complex128, [n, n, n / 2 + 1])),
    );
    fn cross<'b>(a: [Value<'b>; 3], b: [Value<'b>; 3]) -> [Value<'b>; 3] {
        [(1, 2), (2, 0), (0, 1)].map(|(i, j)| a[i] * b[j] - a[j] * b[i])
    }
    let [velocity, curl] = [u, cross(k, u).map(|it| it * fftsmith::Complex::<f64>::I)]
        .map(|it| it.map(|it| it.irfft_with(all_axes())));
    let force = cross(velocity, curl).map(|it| it.rfft_with(all_axes()));
    let square = k[0] * k[0] + k[1] * k[1] + k[2] * k[2];
    let pressure = (k[0] * force[0] + k[1] * force[1] + k[2] * force[2]) / (square + 1e-30);
    b.build(
        ["du", "dv", "dw"]
            .into_iter()
            .zip((0..3).map(|it| force[it] - k[it] * pressure - square * u[it])),
    )
    .unwrap()
}

/// Padded to twice each extent, or else of that size throughout.
fn convolution(n: usize, is_padded: bool) -> Graph {
    let (b, axes) = (Builder::new("convolution"), 0..if is_padded { 3 } else { 0 });
    let x = b.input("x", DType::Float64, [if is_padded { n } else { 2 * n }; 3]);
    let x = axes.clone().fold(x, |x, axis| x.pad(PadOptions::new().axis(axis).after(n)));
    let y = (x.rfft_with(all_axes()) * b.input("green", DType::Float64, [2 * n, 2 * n, n + 1]))
        .irfft_with(all_axes());
    b.build([("y", axes.fold(y, |y, axis| y.slice(SliceOptions::new().axis(axis).stop(n))))])
        .unwrap()
}

fn schedule(graph: &Graph, ranks: usize, given: GivenBoxes) -> Schedule {
    Partition::new(graph, ranks, given).unwrap().schedule(0).unwrap()
}

/// Pencils on two rows of two, for the first inputs and the outputs.
fn pencils(graph: &Graph, axes: [usize; 2]) -> GivenBoxes {
    let boxes = |port| Some(blocks(&shape_of(port), 4, 2, axes));
    let outputs = Vec::from_iter(graph.outputs().iter().map(boxes));
    GivenBoxes { inputs: graph.inputs().iter().take(outputs.len()).map(boxes).collect(), outputs }
}

fn assert_every_kernel_transforms(schedule: &Schedule) {
    assert!(schedule.rounds.iter().all(|it| it.packs.is_empty() && it.unpacks.is_empty()));
    for (stage, target) in schedule
        .stages
        .iter()
        .flatten()
        .flat_map(|it| ["gfx942", "sm_90", "cpu"].map(|target| (it, target)))
    {
        let explanation = Compiler::new(target)
            .options(&for_ranks(Default::default()))
            .explain(&stage.graph)
            .unwrap();
        let moves = ["in", "out", "reshape", "transpose", "concatenate", "pad", "slice"];
        let only_moves =
            |nodes: &[String]| nodes.iter().all(|node| moves.iter().any(|it| node.starts_with(it)));
        let packs = explanation
            .steps
            .iter()
            .any(|it| only_moves(&it.nodes) && !it.holds.concat().contains("transform of"));
        assert!(!packs, "{target}: {explanation}");
    }
}

#[test]
fn solvers_take_two_exchanges_on_slabs_and_four_on_pencils() {
    for (graph, axes) in [(poisson(64), [0, 1]), (navier_stokes(64), [1, 2])] {
        let slabs = schedule(&graph, 4, GivenBoxes::default());
        assert_eq!((slabs.rounds.len(), &slabs.input_boxes), (2, &slabs.output_boxes));
        let pencils = schedule(&graph, 4, pencils(&graph, axes));
        assert_eq!(pencils.rounds.len(), 4);
        [slabs, pencils].iter().for_each(assert_every_kernel_transforms);
    }
}

#[test]
fn a_padded_convolution_sends_no_zeros() {
    for ranks in [2, 4, 8] {
        let [padded, full] =
            [true, false].map(|it| schedule(&convolution(64, it), ranks, GivenBoxes::default()));
        assert!(padded.rounds.len() == 2 && padded.bytes_sent() * 10 <= full.bytes_sent() * 3);
        assert_every_kernel_transforms(&padded);
    }
}

#[test]
fn a_batch_takes_no_exchange_and_a_long_transform_three() {
    let exchanges = |shape: &[usize]| {
        let b = Builder::new("filter");
        let x = b.input("x", DType::Complex64, shape);
        let y = if shape.len() > 1 {
            (x.fft() * b.input("h", DType::Complex64, &shape[1..]).fft()).ifft()
        } else {
            x.fft()
        };
        schedule(&b.build([("y", y)]).unwrap(), 4, GivenBoxes::default()).rounds.len()
    };
    assert_eq!([exchanges(&[10, 4096]), exchanges(&[1 << 24])], [0, 3]);
}

#[test]
fn ranks_with_boxes_of_one_shape_have_the_same_graphs() {
    let partition = Partition::new(&poisson(64), 4, GivenBoxes::default()).unwrap();
    let hashes = |rank| {
        Vec::from_iter(
            partition.schedule(rank).unwrap().stages.iter().flatten().map(|it| it.graph.hash()),
        )
    };
    assert_eq!(hashes(0), hashes(3));
}

#[test]
fn thousands_of_ranks_need_four_times_their_share() {
    let schedule = schedule(&plain(8192), 4096, GivenBoxes::default());
    for target in ["gfx942", "sm_90", "cpu"] {
        let compiler = Compiler::new(target).options(&for_ranks(Default::default()));
        let workspace = |it: &fftsmith_partition::Stage| {
            compiler.explain(&it.graph).unwrap().workspace_bytes as usize
        };
        let placement =
            schedule.place(&Vec::from_iter(schedule.stages.iter().flatten().map(workspace)));
        let share = 16 * 8192_usize.pow(3) / 4096;
        assert!(
            2 * share + placement.bytes <= 4 * share,
            "{target}: {}",
            placement.bytes as f64 / share as f64
        );
    }
}
