//! For each stage of a CPU's kernel, finds the direction, the block and the radices with the fewest
//! instructions.

use fftsmith_ir::{Feature, Features, Target};
use fftsmith_optimizer::{Action, Fastest, FormulaStep, LARGEST_RADIX, ScheduledKernel, Stage};

use super::counting::{Count, Counter, counter};
use super::radices::{Passes, registers};
use super::sites::{Frame, Site, axis_of};
use crate::plan::{LoopPasses, LoopStage};
use crate::writer::{Running, may_branch};

/// The most instructions of a formula that are written out in one step of a loop, if it could have fewer.
const MOST_CODE: f64 = 700.0;
/// The most instructions of a formula that gets versions for blocks of vectors.
const SHORT_FORMULA: f64 = 72.0;
/// The independent sums that hide the latency of each other's additions.
const CHAINS: usize = 4;

/// A way to run a stage, with its instructions in a workgroup.
type Way = (LoopStage, Features);

/// The search for the stages of a kernel, once its lanes and rows are fixed.
pub(super) struct Search<'a> {
    pub counter: Counter<'a>,
    pub target: &'a Target,
    /// The radices that are chosen for a length.
    pub radices: &'a dyn Fn(usize) -> Option<Vec<usize>>,
    /// The vectors across rows, or 0 if the lanes lie within a row.
    pub vectors: usize,
    pub stages: Vec<LoopStage>,
}

fn loads_what_it_overwrites(kernel: &ScheduledKernel, stage: &Stage) -> bool {
    stage.steps.iter().any(|step| step.0.buffer().is_some_and(|it| kernel.overwritten.contains(it)))
}

/// Whether a stage may run twice at a point. One that adds to sums in memory may not.
fn may_repeat(stage: &Stage) -> bool {
    match &stage.action {
        Action::Store(stores) => stores.iter().all(|it| it.folded.is_none()),
        Action::Accumulate { .. } => false,
        _ => true,
    }
}

impl Search<'_> {
    fn cheapest<T>(&self, ways: impl IntoIterator<Item = (T, Features)>) -> Option<(T, Features)> {
        let priced = ways.into_iter().map(|it| (it.1.instructions(&self.target.costs), it));
        priced.min_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
    }

    fn frame(&self, stage: usize, along: Fastest) -> Frame {
        Frame::new(
            self.counter.rows,
            &self.counter.kernel.stages[stage].shape,
            along,
            self.counter.lanes,
        )
    }

    /// The instructions of a stage's formula at these sites, so many `times`, and the length of its code.
    fn formula(
        &self,
        stage: usize,
        sites: &[Site],
        times: f64,
        axes: &[usize],
        is_joined: bool,
    ) -> (Features, f64) {
        let Count { features, rare } = self.counter.formula(stage, sites, axes, is_joined);
        let code = features.instructions(&self.target.costs) / self.counter.widest.size() as f64
            * 4.0
            + rare;
        let mut all = Features::default();
        all.add(&features, times);
        (all, if may_branch(&self.counter.kernel.stages[stage]) { f64::INFINITY } else { code })
    }

    /// The same in a pass, unless its code would be too long there.
    fn in_a_pass(
        &self,
        stage: usize,
        (sites, times): (Vec<Site>, f64),
        is_joined: bool,
    ) -> Option<Features> {
        let (features, code) = self.formula(stage, &sites, times, &self.axes(), is_joined);
        (code <= MOST_CODE).then_some(features)
    }

    fn axes(&self) -> Vec<usize> {
        self.stages.iter().map(|it| axis_of(it.along)).collect()
    }

    /// The blocks that a stage's loop may take.
    fn blocks(&self, number: usize, frame: &Frame, is_buffered: bool) -> Vec<Vec<usize>> {
        let (kernel, lanes) = (self.counter.kernel, self.counter.lanes);
        let (stage, single) = (&kernel.stages[number], vec![1; frame.extents.len()]);
        let along = |axis: usize, size: usize| {
            Vec::from_iter((0..single.len()).map(|it| if it == axis { size } else { 1 }))
        };
        let steps = |axis: usize| frame.steps(axis).bounds().1 as usize;
        // A short block repeats some sites. Sums in registers have one for each site, which does no harm.
        let may_repeat =
            may_repeat(stage) || matches!(stage.action, Action::Accumulate { .. }) && !is_buffered;
        if let Some(running) = Running::of(stage)
            && !is_buffered
        {
            if kernel.has_panels {
                return vec![Vec::from_iter(
                    (0..single.len()).map(|it| if it == 0 { 1 } else { steps(it) }),
                )];
            }
            let chains = (registers(self.target) / 2 / running.variables()).min(2 * CHAINS);
            return [chains, chains / 2, 1]
                .map(|it| along(frame.axis, it.clamp(1, steps(frame.axis))))
                .into();
        }
        let mut blocks = vec![single.clone()];
        for axis in (1..single.len()).filter(|&it| it != frame.axis && steps(it) > 1) {
            let mut sizes =
                Vec::from_iter([lanes / 2, lanes, 2 * lanes].map(|it| it.min(steps(axis))));
            sizes.dedup();
            sizes.retain(|&size| {
                size > 1
                    && (size <= lanes || size == steps(axis))
                    && (may_repeat || steps(axis) % size == 0)
            });
            blocks.extend(sizes.into_iter().map(|size| along(axis, size)));
        }
        blocks
    }

    /// The best loop for a stage's formula alone.
    fn own_loop(&self, number: usize, along: Fastest) -> Option<Way> {
        let (kernel, frame, axes) = (self.counter.kernel, self.frame(number, along), self.axes());
        let stage = &kernel.stages[number];
        let is_buffered = match stage.action {
            Action::Store(_) => stage.points() > 1 && loads_what_it_overwrites(kernel, stage),
            Action::Accumulate { .. } => {
                number > 0 && kernel.stages[number - 1].repeated
                    || self.counter.rows.count.bounds().1 > (2 * CHAINS * self.counter.lanes) as i64
                        && !kernel.has_panels
            }
            _ => false,
        };
        // The loop of a fold in registers holds little of its code, most of which is for the end of the axis.
        let most =
            if Running::of(stage).is_some() && !is_buffered { 2.0 * MOST_CODE } else { MOST_CODE };
        let way = |(block, peeled): (Vec<usize>, [usize; 2])| {
            let (mut counts, mut all, mut code) = (frame.blocks(&block), Features::default(), 0.0);
            for (first, count) in frame.stretches(&block, peeled) {
                counts[frame.axis] = count;
                let mut numbers =
                    Vec::from_iter(counts.iter().enumerate().map(|(axis, it)| counter(axis, it)));
                numbers[frame.axis] = &numbers[frame.axis] + first;
                let (sites, times) = (
                    frame.block(&block, &numbers),
                    counts.iter().map(|it| it.bounds().1 as f64).product(),
                );
                let (features, own) = self.formula(number, &sites, times, &axes, false);
                all.add(&features, 1.0);
                self.counter.add(&mut all, Feature::Butterfly, times);
                code += own;
            }
            let is_least = peeled == [0; 2]
                && (block.iter().all(|&it| it == 1)
                    || kernel.has_panels
                        && !is_buffered
                        && matches!(stage.action, Action::Accumulate { .. }));
            (is_least || code <= most).then_some((
                LoopStage { along, block, peeled, is_joined: false, is_buffered, passes: None },
                all,
            ))
        };
        // The ends of an axis are where its vectors are short, and where its indices wrap or are clamped.
        let peels = |block: Vec<usize>| {
            let has_ends = block[frame.axis] == 1
                && frame.steps(frame.axis).as_usize().is_some_and(|it| it > 1);
            [[0, 0], [0, 1], [1, 1]]
                .into_iter()
                .take(if has_ends { 3 } else { 1 })
                .map(move |it| (block.clone(), it))
        };
        let (mut best, features) = self.cheapest(
            self.blocks(number, &frame, is_buffered).into_iter().flat_map(peels).filter_map(way),
        )?;
        let is_open = match &stage.action {
            Action::Store(stores) => !is_buffered && stores.iter().all(|it| it.folded.is_none()),
            Action::Accumulate { .. } => is_buffered,
            _ => true,
        };
        if is_open
            && best.peeled == [0; 2]
            && best.block.iter().all(|&it| it == 1)
            && frame.steps(frame.axis).bounds().1 >= 2 * CHAINS as i64
        {
            let numbers = Vec::from_iter(
                frame.blocks(&best.block).iter().enumerate().map(|(axis, it)| counter(axis, it)),
            );
            let (site, mut count) = (
                frame.site(&numbers),
                self.counter.formula(number, &[frame.site(&numbers)], &axes, false),
            );
            count.features[Feature::LaneAccess] /= CHAINS as f64;
            let is_short = count.features.instructions(&self.target.costs)
                <= SHORT_FORMULA * self.counter.widest.size() as f64 / 4.0
                && !may_branch(stage);
            // A short formula would spend most of its time on guards and masks.
            if is_short && (count.rare > 0.0 || site.last.as_const().is_none()) {
                best.block[frame.axis] = CHAINS;
            }
        }
        Some((best, features))
    }

    /// The sites of a butterfly in the first pass of a transform or in the last, and their number.
    fn butterfly(
        &self,
        frame: &Frame,
        axis: usize,
        passes: &LoopPasses,
        is_first: bool,
    ) -> (Vec<Site>, f64) {
        let (first, second) = passes.radices.split_at(passes.before_turn);
        let (own, other) =
            if is_first && !first.is_empty() { (first, second) } else { (second, first) };
        let radix = if is_first { own[0] } else { own[own.len() - 1] };
        let (apart, columns): (usize, usize) =
            (own.iter().product::<usize>() / radix, other.iter().product());
        let mut counts = Vec::from_iter((0..frame.extents.len()).map(|it| frame.steps(it)));
        counts[axis] = apart.into();
        counts.push(columns.div_ceil(frame.lanes).into());
        let mut steps =
            Vec::from_iter(counts.iter().enumerate().map(|(axis, it)| counter(axis, it)));
        let vector = steps.pop().unwrap_or_default();
        let site = |number: usize| match &steps[axis] + number * apart {
            position if axis == frame.axis => frame.in_matrix(&steps, columns, &position, &vector),
            position => frame.point(&steps, axis, &position),
        };
        ((0..radix).map(site).collect(), counts.iter().map(|it| it.bounds().1 as f64).product())
    }

    /// Whether the stage after a transform could run in its last pass.
    fn may_join(&self, number: usize, axis: usize) -> bool {
        let kernel = self.counter.kernel;
        let (own, next) = (&kernel.stages[number], &kernel.stages[number + 1]);
        let recalls = |stage: &Stage| {
            stage
                .steps
                .iter()
                .filter(|it| matches!(it.0, FormulaStep::Recall(it, _) if it == number))
                .count()
        };
        // It must not overwrite what a later line of the tile is yet to load.
        let is_hasty = matches!(next.action, Action::Store(_))
            && (loads_what_it_overwrites(kernel, next)
                || loads_what_it_overwrites(kernel, own) && own.points() > own.shape[axis]);
        kernel.reads_in_place(number + 1, number)
            && kernel.stages[number + 1..].iter().map(recalls).sum::<usize>() == 1
            && !matches!(next.action, Action::Transform { .. })
            && own.repeated == next.repeated
            && matches!(next.action, Action::Accumulate { .. }) <= own.repeated
            && !is_hasty
    }

    /// The best way for a transform, and for the next stage if that joins it.
    fn transform(
        &self,
        number: usize,
        axis: usize,
        along: Fastest,
    ) -> Option<(Vec<LoopStage>, Features)> {
        let (stage, frame) = (&self.counter.kernel.stages[number], self.frame(number, along));
        let (n, vectors) = (
            stage.shape[axis],
            (0..frame.extents.len())
                .map(|it| frame.steps(it).bounds().1 as usize)
                .product::<usize>(),
        );
        let passes = Passes::new(&self.counter, self.target, n);
        let chosen = (self.radices)(n);
        let (mut features, (radices, before_turn)) =
            (Features::default(), (chosen.clone().unwrap_or_else(|| passes.whole()), 0));
        let (radices, before_turn) = if along == Fastest::Axis(axis) {
            let splits: Vec<_> = match chosen {
                Some(chosen) => (1..chosen.len()).map(|it| (chosen.clone(), it)).collect(),
                None => passes.splits().collect(),
            };
            let (split, one) = self
                .cheapest(splits.into_iter().map(|it| (it.clone(), passes.turned(&it.0, it.1))))?;
            features.add(&one, (stage.points() / n) as f64);
            split
        } else {
            passes.lines(&radices, false, [vectors / n, self.vectors.max(1)], &mut features);
            (radices, before_turn)
        };
        let mut through_an_array = Features::default();
        passes.exchange(&mut through_an_array, vectors as f64, vectors);
        let with_array = |(stage, mut features): Way| {
            features.add(&through_an_array, 1.0);
            (stage, features)
        };

        let own = LoopPasses { radices, before_turn, is_staged: false };
        let plain = LoopStage {
            along,
            block: vec![1; frame.extents.len()],
            peeled: [0; 2],
            is_joined: false,
            is_buffered: false,
            passes: None,
        };
        let fused = self
            .in_a_pass(number, self.butterfly(&frame, axis + 1, &own, true), false)
            .map(|it| ((plain.clone(), false), it));
        let staged =
            self.own_loop(number, along).map(with_array).map(|(stage, it)| ((stage, true), it));
        let ((first, is_staged), formula) = self.cheapest(fused.into_iter().chain(staged))?;
        features.add(&formula, 1.0);

        let n1: usize = own.radices[..own.before_turn].iter().product();
        let overlaps = n1 > frame.lanes && !n1.is_multiple_of(frame.lanes);
        let last = self.butterfly(&frame, axis + 1, &own, false);
        let first = LoopStage { passes: Some(LoopPasses { is_staged, ..own }), ..first };
        let later = Self {
            stages: [&self.stages[..], std::slice::from_ref(&first)].concat(),
            counter: Counter { ..self.counter },
            ..*self
        };
        if !self.may_join(number, axis) {
            features.add(&through_an_array, 1.0);
            return Some((vec![first], features));
        }
        let is_buffered =
            matches!(self.counter.kernel.stages[number + 1].action, Action::Accumulate { .. });
        let joined = later
            .in_a_pass(number + 1, last, true)
            .filter(|_| !overlaps || may_repeat(&self.counter.kernel.stages[number + 1]))
            .map(|it| (LoopStage { is_joined: true, is_buffered, ..plain }, it));
        let apart = later
            .directions(number + 1)
            .filter_map(|along| later.own_loop(number + 1, along))
            .map(with_array);
        let (second, formula) = self.cheapest(joined.into_iter().chain(apart))?;
        features.add(&formula, 1.0);
        Some((vec![first, second], features))
    }

    /// The directions in which a stage's lanes may lie. Within a row, `Rows` fills only one.
    fn directions(&self, number: usize) -> impl Iterator<Item = Fastest> {
        let shape = &self.counter.kernel.stages[number].shape;
        let axes = (0..shape.len()).rev().filter(move |&axis| self.vectors == 0 && shape[axis] > 1);
        let is_long = self.vectors == 0 && shape.iter().any(|&extent| extent > LARGEST_RADIX);
        axes.map(Fastest::Axis).chain((!is_long).then_some(Fastest::Rows))
    }

    /// Plans the stages in turn, and gives the instructions of a workgroup.
    pub fn run(&mut self) -> Option<Features> {
        let (kernel, mut all) = (self.counter.kernel, Features::default());
        self.counter.add(&mut all, Feature::Thread, 1.0);
        while let Some(stage) = kernel.stages.get(self.stages.len()) {
            let number = self.stages.len();
            let way = |along| match stage.action {
                Action::Transform { axis, .. } => self.transform(number, axis, along),
                _ => self.own_loop(number, along).map(|(stage, features)| (vec![stage], features)),
            };
            let (stages, features) = self.cheapest(self.directions(number).filter_map(way))?;
            all.add(&features, if stage.repeated { kernel.likely_iterations } else { 1.0 });
            self.stages.extend(stages);
        }
        Some(all)
    }
}
