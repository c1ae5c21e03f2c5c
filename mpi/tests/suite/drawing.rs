//! Random graphs, boxes and data. Every rank draws the same from a seed.

use std::ops::Range;

use fftsmith::{
    Builder, Complex, DType, Graph, Norm, PadMode, PadOptions, Port, SliceOptions,
    TransformOptions, Value,
};
use fftsmith_dsl::model::{self, Array};
use fftsmith_partition::{GivenBoxes, Region};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub struct Case {
    pub graph: Graph,
    pub given: GivenBoxes,
    pub inputs: Vec<Array>,
    pub outputs: Vec<Array>,
}

#[derive(Clone)]
struct Drawn<'b> {
    value: Value<'b>,
    shape: Vec<usize>,
    is_complex: bool,
}

fn step<'b>(
    rng: &mut StdRng,
    b: &'b Builder,
    Drawn { value: x, mut shape, mut is_complex }: Drawn<'b>,
    gain: Value<'b>,
) -> Drawn<'b> {
    let axis = rng.random_range(0..shape.len());
    let (a, n) = (axis as i64, shape[axis]);
    let others = (0..shape.len() as i64).filter(|&it| it != a && rng.random_bool(0.7));
    let axes = Vec::from_iter(others.chain([a]));
    let norm = [Norm::Backward, Norm::Ortho, Norm::Forward][rng.random_range(0..3)];
    let with = TransformOptions::new().axes(axes.clone()).norm(norm);
    let part = |range: Range<usize>| {
        x.slice(SliceOptions::new().axis(a).start(range.start).stop(range.end))
    };
    let value = match rng.random_range(0..21) {
        0..4 if is_complex => {
            if rng.random() {
                x.fft_with(with)
            } else {
                x.ifft_with(with)
            }
        }
        0..4 => {
            (shape[axis], is_complex) = (n / 2 + 1, true);
            x.rfft_with(with)
        }
        4 | 5 if is_complex && n > 1 => {
            (shape[axis], is_complex) = (2 * n - 2 + rng.random_range(0..2), false);
            x.irfft_with(with.n(shape[axis]))
        }
        4 | 5 if !is_complex => x.dct_with(with.dct_type(rng.random_range(2..5))),
        6 => {
            let (before, after) = (rng.random_range(0..3), rng.random_range(0..=n.min(9)));
            shape[axis] += before + after;
            let mode = [PadMode::Zero, PadMode::Zero, PadMode::Wrap, PadMode::Constant]
                [rng.random_range(0..4)];
            let options = PadOptions::new().axis(a).before(before).after(after).mode(mode);
            x.pad(if mode == PadMode::Constant { options.value(2.0) } else { options })
        }
        7 => {
            let start = rng.random_range(0..=n / 3);
            shape[axis] = rng.random_range((n - start).div_ceil(2)..=n - start);
            part(start..start + shape[axis])
        }
        8 => x.slice(SliceOptions::new().axis(a).step(-1)),
        9 => {
            if rng.random() {
                x.roll(a, rng.random_range(0..n))
            } else {
                x.ifftshift(axes)
            }
        }
        10 if n > 2 => {
            let (kept, gap) = (n / 3, rng.random_range(0..3));
            shape[axis] = gap;
            let zeros = b
                .extent(0, if is_complex { DType::Complex128 } else { DType::Float64 })
                .broadcast_to(shape.clone());
            shape[axis] += 2 * kept;
            b.concatenate([part(0..kept), zeros, part(n - kept..n)], a)
        }
        11 => {
            let mut order = Vec::from_iter(0..shape.len() as i64);
            order.swap(0, axis);
            shape.swap(0, axis);
            x.transpose(order)
        }
        12 if axis > 0 => {
            shape.remove(axis);
            shape[axis - 1] *= n;
            x.reshape(shape.clone())
        }
        12 | 13 if n % 2 == 0 && shape.len() < 4 => {
            shape.splice(axis..=axis, if rng.random() { [2, n / 2] } else { [n / 2, 2] });
            x.reshape(shape.clone())
        }
        14 if n > 3 && shape.len() < 4 => {
            shape.splice(axis..=axis, [(n - 3) / 2 + 1, 3]);
            x.frames(a, 3, 2)
        }
        15 => x - x.mean(axes, true),
        16 => x / (x.abs().amax(axes, true) + 1.0),
        17 if shape.len() > 1 => {
            shape.remove(axis);
            x.sum([a], false)
        }
        18 => x.cumsum(a) * gain,
        19 => {
            x + b
                .arange(n, DType::Float64)
                .lt(2.0)
                .select(gain, 0.5)
                .reshape([&[n], &vec![1; shape.len() - axis - 1][..]].concat())
        }
        _ => {
            x * b
                .fftfreq(n, 1.0, DType::Float64)
                .fftshift([0])
                .cos()
                .reshape([&[n], &vec![1; shape.len() - axis - 1][..]].concat())
        }
    };
    Drawn { value, shape, is_complex }
}

fn graph(rng: &mut StdRng) -> Graph {
    let (b, rank) = (Builder::new("drawn"), [1, 2, 2, 3, 3, 3][rng.random_range(0..6)]);
    let shape = Vec::from_iter((0..rank).map(|_| rng.random_range(2..[0, 130, 20, 10][rank])));
    let mut pool = Vec::from_iter([("x", rng.random()), ("w", false)].map(|(name, is_complex)| {
        let dtype = if is_complex { DType::Complex128 } else { DType::Float64 };
        Drawn { value: b.input(name, dtype, shape.clone()), shape: shape.clone(), is_complex }
    }));
    let gain = b.input("gain", DType::Float64, ());
    for _ in 0..rng.random_range(2..8) {
        let from =
            if rng.random_bool(0.8) { pool.len() - 1 } else { rng.random_range(0..pool.len()) };
        let mut next = step(rng, &b, pool[from].clone(), gain);
        if let Some(other) =
            pool.iter().find(|it| it.shape == next.shape).filter(|_| rng.random_bool(0.3))
        {
            (next.value, next.is_complex) =
                (next.value + other.value, next.is_complex || other.is_complex);
        }
        pool.push(next);
    }
    let (last, other) = (&pool[pool.len() - 1], &pool[rng.random_range(0..pool.len())]);
    let energy = other.value.abs2().sum(0..other.shape.len() as i64, false);
    let outputs = [("y", last.value), ("z", if rng.random() { energy } else { other.value })];
    b.build(outputs.into_iter().take(rng.random_range(1..3))).unwrap()
}

/// Bricks, by cutting each box anywhere in turn. Some are empty.
fn bricks(rng: &mut StdRng, region: Region, ranks: usize) -> Vec<Region> {
    if ranks == 1 {
        return vec![region];
    }
    let (axis, some) = (rng.random_range(0..region.len()), rng.random_range(1..ranks));
    let (mut low, mut high, cut) =
        (region.clone(), region.clone(), rng.random_range(region[axis].start..=region[axis].end));
    (low[axis].end, high[axis].start) = (cut, cut);
    [bricks(rng, high, some), bricks(rng, low, ranks - some)].concat()
}

/// Blocks on a grid with so many rows, along two axes.
pub fn blocks(shape: &[usize], ranks: usize, rows: usize, axes: [usize; 2]) -> Vec<Region> {
    let region = |rank: usize| {
        let (mut region, columns) = (Vec::from_iter(shape.iter().map(|&it| 0..it)), ranks / rows);
        for (axis, at, parts) in
            [(axes[0], rank / columns, rows), (axes[1], rank % columns, columns)]
        {
            let Range { start, end } = region[axis];
            region[axis] =
                start + (end - start) * at / parts..start + (end - start) * (at + 1) / parts;
        }
        region
    };
    (0..ranks).map(region).collect()
}

pub fn shape_of(port: &Port) -> Vec<usize> {
    port.shape().iter().map(|it| it.as_number().unwrap() as usize).collect()
}

fn boxes(rng: &mut StdRng, port: &Port, ranks: usize) -> Option<Vec<Region>> {
    let shape = shape_of(port);
    let whole = Vec::from_iter(shape.iter().map(|&it| 0..it));
    match rng.random_range(0..8) {
        0 => Some(vec![whole; ranks]),
        _ if shape.is_empty() => None,
        1 | 2 => Some(bricks(rng, whole, ranks)),
        3 | 4 => {
            let rows =
                (1..=rng.random_range(1..=ranks)).rfind(|&it| ranks.is_multiple_of(it)).unwrap();
            Some(blocks(&shape, ranks, rows, [0, 0].map(|_| rng.random_range(0..shape.len()))))
        }
        _ => None,
    }
}

/// The positions in a whole array of the elements of a box.
fn positions(shape: &[usize], region: &Region) -> Vec<usize> {
    let inward = |outer: Vec<usize>, (&n, range): (&usize, &Range<usize>)| {
        outer.iter().flat_map(|at| range.clone().map(move |it| at * n + it)).collect()
    };
    shape.iter().zip(region).fold(vec![0], inward)
}

/// A box of an array, with two numbers for each complex one.
pub fn part(array: &Array, region: &Region, dtype: DType) -> Vec<f64> {
    let parts =
        |at: usize| [array.data[at].re, array.data[at].im].into_iter().take(dtype.size() / 8);
    positions(&array.shape, region).into_iter().flat_map(parts).collect()
}

impl Case {
    pub fn new(seed: u64, ranks: usize) -> Self {
        let rng = &mut StdRng::seed_from_u64(seed);
        let graph = graph(rng);
        let [inputs, outputs] = [graph.inputs(), graph.outputs()]
            .map(|ports| ports.iter().map(|it| boxes(rng, it, ranks)).collect());
        let given = GivenBoxes { inputs, outputs };
        let inputs = Vec::from_iter(graph.inputs().iter().map(|port| {
            let (shape, imaginary) = (shape_of(port), f64::from(port.dtype().is_complex()));
            let number = |_| {
                Complex::new(rng.random_range(-1.0..1.0), imaginary * rng.random_range(-1.0..1.0))
            };
            Array { data: (0..shape.iter().product::<usize>()).map(number).collect(), shape }
        }));
        Self { outputs: model::evaluate(&graph, &inputs).unwrap(), graph, given, inputs }
    }

    /// Compares a rank's box of an output with the whole graph's result.
    pub fn check(&self, index: usize, region: &Region, found: &[f64], context: &str) {
        let wanted = part(&self.outputs[index], region, self.graph.outputs()[index].dtype());
        let size = self.outputs[index].data.iter().map(|it| it.norm()).fold(1.0, f64::max);
        let agree = found.len() == wanted.len()
            && found.iter().zip(&wanted).all(|(a, b)| (a - b).abs() < 1e-11 * size);
        assert!(
            agree,
            "{context}: output {index} in {region:?} of {}\n{:?}",
            self.graph.to_json(),
            self.given
        );
    }
}
