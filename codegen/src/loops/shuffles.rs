//! Moves lanes between vectors.
//!
//! A transposition is rounds in which each two vectors are unzipped into their even and their odd
//! elements: first within blocks of 128 bits, and then those blocks. Each such shuffle is one
//! instruction of SSE, AVX2 and AVX-512.

use fftsmith_ir::{Builder, Op, Value};

/// The bytes within which lanes move most cheaply.
const BLOCK_BYTES: usize = 16;

fn lanes_of(builder: &Builder, vector: Value) -> usize {
    builder.type_of(vector).lanes.into()
}

/// These lanes of two vectors laid end to end.
fn shuffle(
    builder: &mut Builder,
    [a, b]: [Value; 2],
    picks: impl IntoIterator<Item = usize>,
) -> Value {
    let (picks, ty) = (Vec::from_iter(picks.into_iter().map(|it| it as u8)), builder.type_of(a));
    match picks[..] {
        _ if picks.iter().copied().eq(0..ty.lanes) => a,
        [lane] => builder.extract(if lane < ty.lanes { a } else { b }, lane % ty.lanes),
        _ if ty.lanes == 1 => {
            builder.pack(&Vec::from_iter(picks.iter().map(|&it| if it == 0 { a } else { b })))
        }
        _ => {
            let ty = ty.scalar.by(picks.len() as u8);
            builder.emit(Op::Shuffle(a, b, picks), ty)
        }
    }
}

/// A vector of these lanes, each of some vector. They are no more than those have, unless they
/// come from only two.
pub(super) fn assemble(builder: &mut Builder, lanes: &[(Value, usize)]) -> Value {
    let (mut first, width) = (lanes[0].0, lanes_of(builder, lanes[0].0));
    let mut lanes = lanes.to_vec();
    loop {
        let second = lanes.iter().map(|it| it.0).find(|&it| it != first).unwrap_or(first);
        let pick =
            |&(vector, lane): &(Value, usize)| if vector == first { lane } else { width + lane };
        if lanes.iter().all(|it| it.0 == first || it.0 == second) {
            return shuffle(builder, [first, second], lanes.iter().map(pick));
        }
        let merged = shuffle(builder, [first, second], lanes.iter().map(pick).cycle().take(width));
        let taken = lanes.iter_mut().enumerate().filter(|(_, it)| it.0 == first || it.0 == second);
        taken.for_each(|(place, it)| *it = (merged, place));
        first = merged;
    }
}

/// The rounds that turn runs of `width` adjacent elements into vectors of one element of each.
struct Transposition {
    lanes: usize,
    /// For each round, the picks of the even half and then those of the odd one.
    rounds: Vec<Vec<usize>>,
    /// After them, the element that each vector has, and the run that each lane has it of. Runs
    /// are numbered in the order in which they filled the vectors.
    elements: Vec<usize>,
    runs: Vec<usize>,
}

impl Transposition {
    fn new(width: usize, lanes: usize, size: usize) -> Self {
        let block = (BLOCK_BYTES / size).min(lanes);
        let unzip = |domain: usize, unit: usize| {
            let source = |place: usize| {
                let (parity, start, within) =
                    (place / lanes, place % lanes / domain * domain, place % domain);
                let (side, number) = (within / (domain / 2), within % (domain / 2) / unit);
                side * lanes + start + (2 * number + parity) * unit + within % unit
            };
            Vec::from_iter((0..2 * lanes).map(source))
        };
        let round =
            |number: u32| if 1 << number < block { unzip(block, 1) } else { unzip(lanes, block) };
        let rounds = Vec::from_iter((0..width.ilog2()).map(round));
        let mut labels = Vec::from_iter(0..width * lanes);
        for picks in &rounds {
            let half = |half: &[usize]| {
                Vec::from_iter(
                    labels.chunks(2 * lanes).flat_map(|pair| half.iter().map(|&it| pair[it])),
                )
            };
            labels = picks.chunks(lanes).flat_map(half).collect();
        }
        let elements = labels.iter().step_by(lanes).map(|it| it % width).collect();
        Self {
            lanes,
            rounds,
            elements,
            runs: labels[..lanes].iter().map(|it| it / width).collect(),
        }
    }
}

/// For each of the adjacent elements in `runs`, a vector of it from all runs.
pub(super) fn from_runs(builder: &mut Builder, runs: &[Value]) -> Vec<Value> {
    let (width, size) = (lanes_of(builder, runs[0]), builder.type_of(runs[0]).scalar.size());
    if width == 1 {
        return vec![builder.pack(runs)];
    }
    let network = Transposition::new(width, runs.len(), size as usize);
    let mut vectors = runs.to_vec();
    network.runs.iter().zip(runs).for_each(|(&place, &run)| vectors[place] = run);
    while vectors.len() > width {
        let lanes = 2 * lanes_of(builder, vectors[0]);
        vectors =
            vectors.chunks(2).map(|pair| shuffle(builder, [pair[0], pair[1]], 0..lanes)).collect();
    }
    for picks in &network.rounds {
        let (even, odd) = picks.split_at(network.lanes);
        let halves = |pair: &[Value]| {
            [even, odd]
                .map(|half| shuffle(builder, [pair[0], pair[1]], half.iter().copied()))
                .into()
        };
        let (even, odd): (Vec<Value>, Vec<Value>) = vectors.chunks(2).map(halves).unzip();
        vectors = [even, odd].concat();
    }
    let mut ordered = vectors.clone();
    network.elements.iter().zip(vectors).for_each(|(&element, vector)| ordered[element] = vector);
    ordered
}

/// The reverse: for each lane, its elements of all `vectors` as a run.
pub(super) fn to_runs(builder: &mut Builder, vectors: &[Value]) -> Vec<Value> {
    let (width, ty) = (vectors.len(), builder.type_of(vectors[0]));
    let network = Transposition::new(width, ty.lanes.into(), ty.scalar.size() as usize);
    let (mut vectors, lanes) =
        (Vec::from_iter(network.elements.iter().map(|&it| vectors[it])), network.lanes);
    for picks in network.rounds.iter().rev() {
        let mut inverse = picks.clone();
        picks.iter().enumerate().for_each(|(place, &pick)| inverse[pick] = place);
        let (even, odd) = vectors.split_at(width / 2);
        let zipped = |(&a, &b)| {
            Vec::from_iter(
                inverse.chunks(lanes).map(|half| shuffle(builder, [a, b], half.iter().copied())),
            )
        };
        vectors = even.iter().zip(odd).flat_map(zipped).collect();
    }
    let run = |&number: &usize| {
        shuffle(
            builder,
            [vectors[number * width / lanes]; 2],
            (number * width % lanes..).take(width),
        )
    };
    network.runs.iter().map(run).collect()
}
