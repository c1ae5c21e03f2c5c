//! Random graphs and long messages, compiled and run.

use std::ops::Range;

use fftsmith::{Buffer, Builder, Complex, DType, Device, Input, Output};
use fftsmith_mpi::{Boxes, Exchange, Plan};

use crate::drawing::{Case, part};
use crate::launching::{MPICH, OPEN_MPI, on_threads, simulated_gpu, under};

/// An array of either type, on the host or in a buffer.
enum Data {
    Real(Vec<f64>),
    Complex(Buffer<Complex<f64>>),
}

impl Data {
    fn new(device: &Device, dtype: DType, numbers: Vec<f64>) -> Self {
        let pairs = || Vec::from_iter(numbers.chunks(2).map(|it| Complex::new(it[0], it[1])));
        if dtype.is_complex() {
            Self::Complex(Buffer::from_slice(device, &pairs()).unwrap())
        } else {
            Self::Real(numbers)
        }
    }

    fn array(&mut self) -> &mut dyn Output {
        match self {
            Self::Real(it) => it,
            Self::Complex(it) => it,
        }
    }

    fn numbers(&self) -> Vec<f64> {
        match self {
            Self::Real(it) => it.clone(),
            Self::Complex(it) => bytemuck::cast_slice(&it.to_vec().unwrap()).to_vec(),
        }
    }
}

fn agrees(seed: u64, device: &Device, exchange: impl Exchange + 'static) {
    let (rank, case) = (exchange.rank(), Case::new(seed, exchange.ranks()));
    let (graph, mut boxes) = (&case.graph, Boxes::new());
    for (port, given) in graph.inputs().iter().zip(&case.given.inputs) {
        boxes = given.iter().fold(boxes, |so_far, it| so_far.input(port.name(), it[rank].clone()));
    }
    for (port, given) in graph.outputs().iter().zip(&case.given.outputs) {
        boxes = given.iter().fold(boxes, |so_far, it| so_far.output(port.name(), it[rank].clone()));
    }
    let mut plan =
        Plan::new(device, graph, &boxes, exchange).unwrap_or_else(|it| panic!("seed {seed}: {it}"));
    let inputs = graph.inputs().iter().zip(&case.inputs).zip(plan.input_boxes());
    let mut inputs = Vec::from_iter(inputs.map(|((port, array), region)| {
        Data::new(device, port.dtype(), part(array, region, port.dtype()))
    }));
    let inputs = Vec::from_iter(inputs.iter_mut().map(|it| it.array() as &dyn Input));
    // The second call meets what the first has left in the buffers.
    for _ in 0..2 {
        let mut outputs = Vec::from_iter(graph.outputs().iter().zip(plan.output_boxes()).map(
            |(port, region)| {
                let count =
                    region.iter().map(Range::len).product::<usize>() * port.dtype().size() / 8;
                Data::new(device, port.dtype(), vec![f64::NAN; count])
            },
        ));
        plan.run(&inputs, &mut Vec::from_iter(outputs.iter_mut().map(Data::array)))
            .unwrap_or_else(|it| panic!("seed {seed}: {it}"));
        for (index, output) in outputs.iter().enumerate() {
            case.check(
                index,
                &plan.output_boxes()[index],
                &output.numbers(),
                &format!("seed {seed}, rank {rank}"),
            );
        }
    }
}

fn seeds(usual: u64) -> Range<u64> {
    1000..1000 + std::env::var("FFTSMITH_TEST_PLANS").map_or(usual, |it| it.parse().unwrap())
}

#[test]
fn random_graphs_on_1_to_12_ranks() {
    for seed in seeds(12) {
        on_threads(seed as usize % 12 + 1, |exchange| agrees(seed, &Device::cpu(), exchange));
    }
}

fn on_both_devices(world: &dyn Fn() -> fftsmith_mpi::Mpi) {
    for seed in seeds(4) {
        let exchange = world();
        let device = if seed % 2 == 0 { Device::cpu() } else { simulated_gpu(exchange.rank()) };
        agrees(seed + 50 * exchange.ranks() as u64, &device, exchange);
    }
    long_message(40 << 20, &Device::cpu(), world());
}

#[test]
fn random_graphs_under_open_mpi() {
    under(OPEN_MPI, &[2, 5], on_both_devices);
}

#[test]
fn random_graphs_under_mpich() {
    under(MPICH, &[3], on_both_devices);
}

#[test]
fn four_ranks_share_an_nvidia_gpu() {
    let Ok(device) = Device::open("cuda") else {
        return eprintln!("skipped: there is no NVIDIA GPU");
    };
    under(OPEN_MPI, &[4], |world| {
        seeds(40).for_each(|seed| agrees(seed, &device, world()));
        long_message((2 << 30) + 12_345, &device, world());
    });
}

/// All of an array goes from the first rank to the last.
fn long_message(bytes: usize, device: &Device, exchange: impl Exchange + 'static) {
    let (b, rank, last) = (Builder::new("hand_over"), exchange.rank(), exchange.ranks() - 1);
    let graph = b.build([("y", b.input("x", DType::Uint8, [bytes]))]).unwrap();
    let held_by = |owner| Vec::from_iter(std::iter::once(0..if rank == owner { bytes } else { 0 }));
    let mut plan = Plan::new(
        device,
        &graph,
        &Boxes::new().input("x", held_by(0)).output("y", held_by(last)),
        exchange,
    )
    .unwrap();
    assert_eq!(plan.bytes_sent(), if rank == 0 { bytes } else { 0 });
    let x = Vec::from_iter(held_by(0)[0].clone().map(|it| (it % 251) as u8));
    let mut y = vec![0_u8; held_by(last)[0].len()];
    plan.run(&[&x], &mut [&mut y]).unwrap();
    assert!(y.iter().enumerate().all(|(at, &it)| usize::from(it) == at % 251));
}

#[test]
#[ignore = "it needs 8 GiB of memory"]
fn a_message_passes_2_gib() {
    under(OPEN_MPI, &[2], |world| long_message((2 << 30) + 12_345, &Device::cpu(), world()));
}
