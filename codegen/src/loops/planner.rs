//! Plans a CPU's kernel: tries its lanes across rows and within a row, at each width.

use fftsmith_dsl::DType;
use fftsmith_ir::{Features, Target};
use fftsmith_optimizer::{
    Choices, Index, KernelKnob, Knob, LARGEST_RADIX, Schedule, ScheduledKernel, Stage, arithmetic,
    capacity,
};

use super::counting::Counter;
use super::search::Search;
use super::sites::Rows;
use super::spacing::likely;
use crate::plan::{LoopPlan, Prefetch};
use crate::radices::{chosen, factorings, text};

/// The vectors of a workgroup whose tiles are single points.
const FORMULA_VECTORS: usize = 128;
/// The same if it reduces columns, whose rows should be long runs of memory.
const STREAM_VECTORS: usize = 256;
/// The adjacent bytes of each line of a matrix that a workgroup of its columns aims for.
const COLUMN_BYTES: usize = 512;
/// How far ahead a reduction prefetches, whose instructions leave room for few loads in flight.
const STREAM_BYTES: usize = 2048;
/// The share of its lanes that a vector across rows is taken to fill, if their number is named.
const NAMED_FILL: f64 = 0.8;
/// A stage does little if it has less than this share of the points of the largest.
const LITTLE_WORK: f64 = 0.02;
/// The most values of one knob that are worth a compile.
const MOST_VALUES: usize = 8;

/// The vectors across rows that a workgroup takes, of `all` that there are side by side.
fn vectors(
    kernel: &ScheduledKernel,
    target: &Target,
    lanes: usize,
    widest: DType,
    all: &Index,
) -> usize {
    let points = kernel.stages.iter().map(Stage::points).fold(1, usize::max);
    let wanted = match kernel.stages.len() {
        1 if points == 1 => FORMULA_VECTORS,
        _ if kernel.has_panels => 1,
        _ if kernel.has_columns() && points == 1 => STREAM_VECTORS,
        _ if kernel.has_columns() => COLUMN_BYTES / (2 * lanes * widest.size()),
        _ => 1,
    };
    let room = capacity(target) / (2 * points * lanes * widest.size());
    let most = wanted.min(room).min(all.ceiling(lanes).bounds().1 as usize).max(1);
    // Workgroups that share the rows evenly need no masks.
    let is_even = |vectors: &usize| all.as_usize().is_some_and(|it| it % (vectors * lanes) == 0);
    (most.div_ceil(2)..=most).rev().find(is_even).unwrap_or(most)
}

/// The type whose width the vectors suit. Where a vector may take two registers, stages that do little
/// of the work have no say.
fn widest(kernel: &ScheduledKernel, target: &Target) -> DType {
    let work =
        |it: &Stage| it.points() as f64 * if it.repeated { kernel.likely_iterations } else { 1.0 };
    let most = kernel.stages.iter().map(work).fold(0.0, f64::max);
    let stages =
        kernel.stages.iter().filter(|it| !target.paired_vectors || work(it) >= LITTLE_WORK * most);
    let dtypes = stages.flat_map(|stage| &stage.steps).map(|step| arithmetic(step.1, false));
    dtypes.max_by_key(|dtype| dtype.size()).unwrap_or(DType::Float32)
}

/// The plan of kernel `number`, and its instructions over all the rows that costs assume.
pub(crate) fn plan(
    schedule: &Schedule,
    number: usize,
    target: &Target,
    choices: &Choices,
) -> (LoopPlan, Features) {
    let kernel = &schedule.kernels[number];
    let widest = widest(kernel, target);
    let (most, points) = (
        target.vector_bytes as usize / widest.size(),
        kernel.stages.iter().map(Stage::points).fold(1, usize::max),
    );
    let (knob, radices) =
        (|knob| Knob::Kernel(number, knob), |n: usize| chosen(choices, number, n));
    let weigh = |lanes: usize, row_axes: usize| {
        let all: Index =
            kernel.grid[kernel.grid.len() - row_axes..].iter().map(|it| &it.1).product();
        let fitting = target.shared_bytes as usize
            / (kernel.stages.len() + 4)
            / (4 * points * lanes * widest.size());
        let chosen = choices
            .count(knob(KernelKnob::Rows))
            .map(|rows| rows.div_ceil(lanes).min(fitting).max(1));
        let vectors = if row_axes == 0 {
            0
        } else {
            chosen.unwrap_or_else(|| vectors(kernel, target, lanes, widest, &all))
        };
        (vectors <= fitting).then_some(())?;
        let count = (vectors * lanes).max(1);
        let rows = Rows::new(kernel, count, row_axes);
        let mut search = Search {
            counter: Counter { kernel, rows: &rows, lanes, widest },
            target,
            radices: &radices,
            vectors,
            stages: Vec::new(),
        };
        let (mut features, side_by_side) = (search.run()?, likely(&all, 4).max(1) as usize);
        // The counts are those of the fullest workgroup.
        let counted = rows.count.ceiling(lanes).bounds().1 as f64;
        let fill = if row_axes > 0 && all.as_const().is_none() { NAMED_FILL } else { 1.0 };
        features.repeat(
            kernel.likely_rows / side_by_side as f64 * side_by_side.div_ceil(lanes) as f64
                / counted
                / fill,
        );
        let prefetch = match kernel.lengths().next() {
            Some(_) => (kernel.likely_rows > count as f64).then_some(Prefetch::NextWorkgroup),
            None => (kernel.likely_iterations > 1.0 && !kernel.has_panels)
                .then_some(Prefetch::Lanes(STREAM_BYTES / widest.size())),
        };
        Some((LoopPlan { lanes, rows: count, row_axes, prefetch, stages: search.stages }, features))
    };
    let fills = |lanes: usize| {
        points >= 2 * lanes * lanes
            || kernel.likely_rows >= (4 * lanes) as f64 && kernel.grid.len() == 1
    };
    let widths = (1..=most.ilog2())
        .rev()
        .map(|power| 1 << power)
        .filter(|&lanes| lanes == most || !fills(2 * lanes));
    let ways = Vec::from_iter(
        widths.flat_map(|lanes| (0..=kernel.grid.len()).rev().map(move |axes| (lanes, axes))),
    );
    let best = |is_across: Option<bool>| {
        let ways = ways.iter().filter(|way| is_across.is_none_or(|it| it == (way.1 > 0)));
        let priced = ways
            .filter_map(|&(lanes, axes)| weigh(lanes, axes))
            .map(|it| (it.1.instructions(&target.costs), it));
        priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    };
    let chosen = choices.get::<bool>(knob(KernelKnob::Across)).and_then(|it| best(Some(it)));
    chosen.or_else(|| best(None)).unwrap_or_else(|| plan(schedule, number, target, &Choices::NONE))
}

/// Other values of one knob of kernel `number`, each beside the rest of the `choices`.
pub(crate) fn alternatives(
    plan: &LoopPlan,
    number: usize,
    choices: &Choices,
    knob: KernelKnob,
) -> Vec<Choices> {
    let values: Vec<String> = match (knob, plan.longest_radices()) {
        (KernelKnob::Radices, Some(own)) => {
            let mut others = factorings(own.iter().product(), LARGEST_RADIX, own.len() + 1);
            others.sort_by_key(|it| (it.len(), it[0]));
            others
                .iter()
                .flat_map(|it| [text(it), text(&Vec::from_iter(it.iter().rev().copied()))])
                .collect()
        }
        (KernelKnob::Rows, _) if plan.rows > 1 => [1, 2, 8, 16]
            .map(|quarters| (plan.rows * quarters / 4).max(plan.lanes).to_string())
            .into(),
        (KernelKnob::Across, _) => vec![(plan.rows == 1).to_string()],
        _ => Vec::new(),
    };
    values
        .into_iter()
        .take(MOST_VALUES)
        .map(|it| choices.with(Knob::Kernel(number, knob), it))
        .collect()
}
