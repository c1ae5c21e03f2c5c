//! Chooses the threads of a row, the rows of a workgroup, and the radices of each transform.
//!
//! For each number of threads, the cheapest radices follow by dynamic programming over the divisors
//! of the length. The cost counts instructions, those of idle lanes too, and grows with the
//! registers that a thread needs.

use fftsmith_ir::Target;
use fftsmith_optimizer::number::divisors;
use fftsmith_optimizer::{Action, Fastest, Index, Kernel, Stage, Step, lanes};

use crate::CodegenError;
use crate::banks::{likely_conflicts, suits_first_pass};
use crate::codelet::operations;
use crate::emitter::scalar;
use crate::occupancy::Occupancy;
use crate::one_core;
use crate::sweep::Sweep;

/// The largest codelet. Larger ones take too long to compile.
const LARGEST_RADIX: usize = 32;

/// The cost in instructions of moving a point through shared memory.
const EXCHANGE: f64 = 7.0;

/// The share of shared memory's cycles that conflicts may take under a budget.
const TOLERATED_CONFLICTS: f64 = 0.07;

/// The threads that a workgroup aims for.
const THREADS: usize = 128;

/// The points that a thread takes in a kernel without transforms, to keep enough loads in flight.
const STREAMED_POINTS: usize = 4;

/// How a kernel is laid over threads.
pub(crate) struct Geometry {
    /// The neighbouring rows that a thread computes in the lanes of its vectors. They are a bundle.
    pub lanes: usize,
    /// The bundles of a workgroup.
    pub bundles: usize,
    /// The threads of a bundle.
    pub bundle_threads: usize,
    /// The bundles that share those threads, which is 1 unless tiles are single points.
    pub sharing: usize,
    /// The radices of each stage, largest first unless the banks want another to start.
    pub radices: Vec<Vec<usize>>,
    /// For each stage, whether it sweeps over memory.
    pub swept: Vec<Option<Sweep>>,
    /// The first axes of the grid, which pick a slab. Without any, the whole grid is one slab.
    pub slab_axes: usize,
    pub slabs: Index,
    /// The rows and the workgroups of a slab.
    pub rows: Index,
    pub groups: Index,
    /// The bytes of a workgroup's largest tiles.
    pub bytes: usize,
    /// For comparing two geometries of one kernel.
    pub cost: f64,
    /// The workgroups whose registers should fit on a compute unit.
    pub resident: usize,
}

/// The workgroups of a launch that several kernels share.
#[derive(Clone, Copy)]
pub(crate) struct Frame {
    /// The first axes of the grid, on which the rows of a workgroup never differ.
    pub slab_axes: usize,
    /// The most threads, and the most bytes of tiles.
    pub threads: usize,
    pub bytes: usize,
    /// The workgroups whose registers fit on a compute unit.
    pub resident: usize,
}

fn points(stage: &Stage) -> usize {
    stage.shape.iter().product()
}

/// The 32-bit registers of a point that a stage keeps.
fn point_registers(stage: &Stage) -> usize {
    match &stage.action {
        Action::Transform { value, .. } | Action::Hold(value) => stage.steps[*value].1.size() / 4,
        Action::Accumulate { value, .. } => stage.steps[*value].1.size() / 2,
        Action::Store(stores) => {
            stores.iter().map(|it| stage.steps[it.value].1.size()).sum::<usize>().div_ceil(4)
        }
    }
}

/// The share of a cache line that `adjacent` threads fill with one point each of a stage.
fn line_share(stage: &Stage, adjacent: usize, target: &Target) -> f64 {
    if target.wave_size == 1 || !matches!(stage.fastest, Some(Fastest::Axis(_))) {
        return 1.0;
    }
    // Short rows of uneven length straddle lines, and leave time for a detour if little else is done.
    let plain = stage.steps.len() <= 3 && !matches!(stage.action, Action::Hold(_));
    let uneven = (64..200).contains(&points(stage)) && !points(stage).is_power_of_two();
    let lines = 1 + u32::from(plain && uneven && target.budget.is_none());
    (4 * point_registers(stage) * adjacent) as f64 / f64::from(lines * target.line_bytes)
}

/// Whether they fill so little that a detour through shared memory is faster.
pub(crate) fn is_ragged(stage: &Stage, adjacent: usize, target: &Target) -> bool {
    line_share(stage, adjacent, target) < 0.5
}

/// How many of a bundle's `threads` hold adjacent points in direction `fastest`, in the first or last
/// pass of a stage.
pub(crate) fn adjacent(
    stage: &Stage,
    radix: usize,
    fastest: Option<Fastest>,
    threads: usize,
) -> usize {
    match stage.action {
        Action::Transform { axis, .. } if fastest == Some(Fastest::Axis(axis)) => {
            threads.min(stage.shape[axis] / radix)
        }
        _ => threads,
    }
}

/// A stage's cost for one thread, the most points that it then holds, and its radices.
#[derive(Clone, Default)]
struct Passes {
    cost: f64,
    points: usize,
    radices: Vec<usize>,
}

/// The banks of one point, if the threads of a transform lie along its axis and conflicts count.
fn contested_banks(stage: &Stage, target: &Target) -> Option<usize> {
    target.budget?;
    let Action::Transform { axis, .. } = stage.action else { return None };
    let along = stage.fastest.map_or(axis + 1 == stage.shape.len(), |it| it == Fastest::Axis(axis));
    Some(target.shared_banks as usize / point_registers(stage)).filter(|&banks| along && banks > 0)
}

/// The cheapest passes of a transform in which no thread holds more than `most` points.
fn passes(stage: &Stage, threads: usize, most: usize, search: &Search) -> Option<Passes> {
    let (codelets, banks) = (&search.codelets, contested_banks(stage, search.target));
    let can_start = |radix: usize| banks.is_none_or(|banks| suits_first_pass(radix, banks));
    let Action::Transform { axis, .. } = stage.action else {
        let points = points(stage).div_ceil(threads);
        return Some(Passes {
            cost: (points * stage.steps.len()) as f64,
            points,
            radices: Vec::new(),
        });
    };
    let lengths = divisors(stage.shape[axis]);
    let mut best: Vec<Option<Passes>> = vec![Some(Passes::default())];
    for &length in &lengths[1..] {
        let radices = lengths[1..].iter().take_while(|&&radix| radix <= length.min(LARGEST_RADIX));
        let options = radices.filter(|&radix| length % radix == 0).filter_map(|&radix| {
            let before = best[lengths.binary_search(&(length / radix)).ok()?].as_ref()?;
            let butterflies = (points(stage) / radix).div_ceil(threads);
            let per_point = match radix == length {
                true if stage.shape[axis] / radix > most && !can_start(radix) => {
                    stage.steps.len() as f64 + 2.0 * EXCHANGE
                }
                true => stage.steps.len() as f64,
                false => EXCHANGE + 5.5,
            };
            let cost = before.cost
                + butterflies as f64 * (codelets[radix] + radix as f64 * per_point + 6.0);
            (butterflies * radix <= most).then_some((cost, butterflies * radix, radix, before))
        });
        let passes =
            options.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(cost, points, radix, before)| {
                Passes {
                    cost,
                    points: points.max(before.points),
                    radices: [&before.radices[..], &[radix]].concat(),
                }
            });
        best.push(passes);
    }
    let mut passes = best.pop()??;
    passes.radices.sort_unstable_by(|a, b| b.cmp(a));
    if let Some(first @ 1..) = passes.radices.iter().position(|&radix| can_start(radix))
        && passes.radices.len() > 2
    {
        passes.radices[..=first].rotate_right(1);
    }
    Some(passes)
}

/// One way of laying a kernel over threads.
struct Candidate {
    cost: f64,
    threads: usize,
    bundles: usize,
    resident: usize,
    passes: Vec<Passes>,
    swept: Vec<Option<Sweep>>,
}

struct Search<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    frame: Option<Frame>,
    lanes: usize,
    /// The bundles of a slab, or a great many if that is not known.
    all_bundles: usize,
    /// The operations of each codelet.
    codelets: Vec<f64>,
    /// For each stage, whether it could sweep over memory.
    sweepable: Vec<Option<Sweep>>,
}

impl Search<'_> {
    /// The bytes of a bundle's largest tile.
    fn tile_bytes(&self) -> usize {
        let bytes = |stage: &Stage| 4 * points(stage) * point_registers(stage);
        self.kernel.stages.iter().map(bytes).max().unwrap_or(1) * self.lanes
    }

    /// The bundles of a workgroup, and the share of its lanes that work.
    fn bundles(&self, threads: usize) -> (usize, f64) {
        let wave = self.target.wave_size as usize;
        let least = self.kernel.rows.div_ceil(self.lanes);
        if wave == 1 && self.kernel.stages.len() > 1 {
            let (bytes, all) = (self.tile_bytes(), self.all_bundles);
            return (one_core::bundles(self.kernel, self.target, bytes, all), 1.0);
        }
        let budget = self.target.budget;
        let room = budget.map_or(self.target.unit_shared_bytes / 4, |it| it.shared_bytes / 2);
        let room = (room as usize).min(32 << 10) / self.tile_bytes();
        let most = (2 * THREADS / threads)
            .min(room)
            .min(self.all_bundles.next_multiple_of(least))
            .max(least);
        let used = |bundles: usize| {
            (bundles * threads) as f64 / (bundles * threads).next_multiple_of(wave) as f64
        };
        if let Some(frame) = self.frame {
            let most = (frame.threads / threads).min(frame.bytes / self.tile_bytes()).max(least);
            let groups = |bundles: &usize| self.all_bundles.div_ceil(*bundles);
            let bundles = (least..=most).step_by(least).min_by_key(groups).unwrap_or(least);
            let filled = self.all_bundles as f64 / (groups(&bundles) * bundles) as f64;
            return (bundles, used(bundles) * filled);
        }
        let merit = |bundles: usize| {
            let size = (bundles * threads) as f64 / THREADS as f64;
            used(bundles) - 0.04 * (0.5 / size).max(size).min(4.0)
                + if bundles.is_power_of_two() { 0.01 } else { 0.0 }
                // A single wave needs no barrier.
                + if budget.is_some() && threads > 1 && bundles * threads <= wave { 0.08 } else { 0.0 }
        };
        let counts = (least..=most).step_by(least);
        let bundles = counts.max_by(|&a, &b| merit(a).total_cmp(&merit(b))).unwrap_or(least);
        (bundles, used(bundles))
    }

    fn candidate(&self, threads: usize, most_points: usize) -> Option<Candidate> {
        let (stages, target) = (&self.kernel.stages, self.target);
        let (bundles, used) = self.bundles(threads);
        let most = self.frame.map_or(target.max_workgroup_size as usize, |frame| frame.threads);
        (threads * bundles <= most).then_some(())?;
        let passes = stages.iter().map(|stage| passes(stage, threads, most_points, self));
        let passes: Vec<Passes> = passes.collect::<Option<_>>()?;
        let own = |stage: usize| passes[stage].points * point_registers(&stages[stage]);
        // The totals of a loop wait through all its stages.
        let totals = |now: usize| {
            let accumulates = |&it: &usize| matches!(stages[it].action, Action::Accumulate { .. });
            (now + 1..stages.len())
                .find(accumulates)
                .filter(|_| stages[now].repeated && target.budget.is_some())
        };
        let held = (0..stages.len())
            .map(|now| own(now) + self.waiting(now).chain(totals(now)).map(own).sum::<usize>())
            .max()?;
        // Twins cross shared memory whole, between even pitches.
        let roomy = target
            .budget
            .is_some_and(|it| 5 * bundles * self.tile_bytes() <= 4 * it.shared_bytes as usize);
        let twins = roomy && (bundles == 1 || threads == 1 || threads.is_multiple_of(2));
        let accesses = |number: usize| {
            // A stage that transforms nothing works in the last pass of the one before.
            let own = passes[number].radices.first().map(|radix| (number, radix));
            let before = number.checked_sub(1);
            let inherited = || Some((before?, passes[before?].radices.last()?));
            let (adjacent, all) =
                own.or_else(inherited).map_or((threads, threads), |(stage, &radix)| {
                    let of =
                        |threads| adjacent(&stages[stage], radix, stages[number].fastest, threads);
                    (of(threads), of(points(&stages[stage]) / radix))
                });
            let share = |adjacent: usize| line_share(&stages[number], adjacent, target);
            // Stores that end inside a sector are slow unless the next store completes it.
            let torn = own.is_none()
                && all > adjacent
                && [adjacent, all].iter().any(|&it| (4.0 * share(it)).fract() != 0.0);
            let swept = self.sweepable[number].filter(|sweep| {
                // A wave's edge cuts a run in two.
                let wave = target.wave_size as usize;
                let pieces = match bundles {
                    1 => adjacent.div_ceil(wave) as f64,
                    _ => 1.0 + (adjacent - 1) as f64 / wave as f64,
                };
                let steps = [adjacent, all, threads, points(&stages[number])];
                sweep.is_needed(adjacent as f64 / pieces, &steps)
            });
            let swept = swept.map(|it| if twins { it } else { Sweep { width: 1, ..it } });
            let per_point = match share(adjacent) {
                _ if swept.is_some() => EXCHANGE + 4.0,
                ..0.5 => EXCHANGE + 2.0,
                share if torn => 32.0 / share,
                share => 4.0 * (1.0 - share).max(0.0),
            };
            (passes[number].cost + per_point * passes[number].points as f64, swept)
        };
        let (costs, swept): (Vec<f64>, Vec<_>) = (0..stages.len()).map(accesses).unzip();
        let work: f64 = costs.iter().sum();

        if target.wave_size == 1 {
            return Some(self.on_one_core(threads, bundles, work, passes));
        }
        let size = self.frame.map_or(threads * bundles, |frame| frame.threads);
        let occupancy = Occupancy::new(target, size, held, bundles * self.tile_bytes());
        if self.frame.is_some_and(|frame| occupancy.resident < frame.resident) {
            return None;
        }
        let cost = (work + 20.0) * threads as f64 / used * occupancy.slowdown;
        // A thread's points set the length of its code, and so the time to compile it.
        let points = passes.iter().map(|it| it.points).max()?;
        let long = target.budget.map_or(0, |_| points.saturating_sub(16));
        let cost = cost * (1.0 + 0.04 * long as f64);
        let lost = self.conflicts((bundles > 1).then_some(threads), &passes, &swept);
        let cost = cost * (1.0 + lost + if lost > TOLERATED_CONFLICTS { 0.5 } else { 0.0 });
        Some(Candidate { cost, threads, bundles, resident: occupancy.resident, passes, swept })
    }

    /// The share of shared memory's cycles that conflicts are likely to take, if they count.
    fn conflicts(
        &self,
        shared_row: Option<usize>,
        passes: &[Passes],
        swept: &[Option<Sweep>],
    ) -> f64 {
        let (mut lost, mut exchanges) = (0.0, swept.iter().flatten().count());
        for (stage, passes) in self.kernel.stages.iter().zip(passes) {
            exchanges += passes.radices.len().saturating_sub(1);
            if let Some(banks) = contested_banks(stage, self.target) {
                lost += likely_conflicts(&passes.radices, banks, shared_row);
            }
        }
        lost / (lost + 2.0 * exchanges.max(1) as f64)
    }

    /// Where threads take turns, only a codelet that outgrows the registers costs more.
    fn on_one_core(
        &self,
        threads: usize,
        bundles: usize,
        work: f64,
        passes: Vec<Passes>,
    ) -> Candidate {
        let points = passes.iter().map(|it| it.points).max().unwrap_or(1);
        let pressure = ((8 * points) as f64 / f64::from(self.target.thread_registers)).max(1.0);
        let cost = (work + 20.0) * threads as f64 * (0.8 + 0.2 * pressure);
        Candidate { cost, threads, bundles, resident: 1, swept: vec![None; passes.len()], passes }
    }

    /// The stages whose whole results wait in registers while stage `now` runs.
    fn waiting(&self, now: usize) -> impl Iterator<Item = usize> {
        let later = self.kernel.stages[now + 1..].iter().flat_map(|stage| &stage.steps);
        let mut recalled: Vec<usize> = Vec::from_iter(later.filter_map(|(step, _)| match step {
            Step::Recall(stage, at)
                if *stage < now && at.iter().any(|it| it.as_const().is_none()) =>
            {
                Some(*stage)
            }
            _ => None,
        }));
        recalled.sort_unstable();
        recalled.dedup();
        recalled.into_iter()
    }
}

impl Geometry {
    pub fn choose(
        kernel: &Kernel,
        target: &Target,
        frame: Option<Frame>,
    ) -> Result<Self, CodegenError> {
        let dtypes = kernel.stages.iter().flat_map(|stage| &stage.steps).map(|step| step.1);
        let widest = dtypes.max_by_key(|&dtype| scalar(dtype).size());
        let lanes = widest.map_or(1, |dtype| lanes(target, dtype));
        let slab_axes = frame.map_or(0, |frame| frame.slab_axes);
        let rows: Index = kernel.grid[slab_axes..].iter().map(|axis| &axis.1).product();
        let all_bundles = rows.as_usize().unwrap_or(1 << 40).div_ceil(lanes);
        let cost = |radix| operations(radix) as f64 + one_core::overflow(kernel, target, radix);
        let codelets = (0..=LARGEST_RADIX).map(cost).collect();
        let mut search =
            Search { kernel, target, frame, lanes, all_bundles, codelets, sweepable: Vec::new() };
        // A further exchange is cheap where a second workgroup can work meanwhile.
        let tile_bytes = search.tile_bytes();
        let small = frame.is_none()
            && target.budget.is_some_and(|it| tile_bytes <= 2 * it.shared_bytes as usize);
        let sweepable =
            |stage| Sweep::of(kernel, stage, target).filter(|_| small && frame.is_none());
        search.sweepable = kernel.stages.iter().map(sweepable).collect();

        let largest = kernel.stages.iter().map(points).max().unwrap_or(1);
        let mut options: Vec<(usize, usize)> = Vec::new();
        for tile in kernel.stages.iter().map(points) {
            let shares = (1..=4 * LARGEST_RADIX)
                .filter(|share| tile % share == 0 || share.is_power_of_two());
            options.extend(
                shares
                    .map(|share| tile.div_ceil(share))
                    .map(|threads| (threads, largest.div_ceil(threads))),
            );
        }
        options.sort_unstable();
        options.dedup();
        // A thread may hold more than its share of points where a radix does not divide evenly.
        let limits = |share: usize| [share + share / 3, share + LARGEST_RADIX];
        let options = options.into_iter().filter(|option| option.1 <= 4 * LARGEST_RADIX);
        // The tiles of a kernel of one stage are rows that share loads, if one thread has them all.
        let options = options.filter(|option| kernel.stages.len() > 1 || option.0 == 1);
        let candidates = options.filter_map(|(threads, share)| {
            limits(share).into_iter().find_map(|most| search.candidate(threads, most))
        });
        let best = candidates.min_by(|a, b| a.cost.total_cmp(&b.cost));
        let best = best.ok_or(CodegenError::Registers { points: largest })?;

        let streams = largest == 1 && kernel.stages.len() == 1 && target.wave_size > 1;
        let cheap = kernel.stages[0].steps.len() <= 32;
        let sharing = if streams && cheap && all_bundles >= 1 << 16 { STREAMED_POINTS } else { 1 };
        let bundles = best.bundles * sharing;
        let longest = kernel.stages.iter().map(|stage| stage.steps.len()).max().unwrap_or(0);
        // Long formulas need registers that this model does not count.
        let resident = if longest > 24 && target.budget.is_none() {
            best.resident.div_ceil(2)
        } else {
            best.resident
        };
        Ok(Self {
            lanes,
            bundles,
            bundle_threads: best.threads,
            sharing,
            radices: best.passes.into_iter().map(|passes| passes.radices).collect(),
            swept: best.swept,
            groups: rows.ceiling(bundles * lanes),
            slab_axes,
            slabs: kernel.grid[..slab_axes].iter().map(|axis| &axis.1).product(),
            rows,
            bytes: bundles * search.tile_bytes(),
            cost: best.cost,
            resident: frame.map_or(resident, |frame| frame.resident),
        })
    }

    /// The threads of a workgroup. Each step of a sweep is whole transactions.
    pub fn threads(&self) -> usize {
        self.swept
            .iter()
            .flatten()
            .fold(self.bundled_threads(), |all, it| all.next_multiple_of(it.full / it.width))
    }

    /// Those of them that belong to a bundle.
    pub fn bundled_threads(&self) -> usize {
        self.bundles / self.sharing * self.bundle_threads
    }

    /// The transforms that a workgroup computes side by side, in its first stage that has any.
    pub fn transforms(&self, kernel: &Kernel) -> u32 {
        let of_stage = |stage: &Stage| match stage.action {
            Action::Transform { axis, .. } => Some(points(stage) / stage.shape[axis]),
            _ => None,
        };
        (self.bundles * self.lanes * kernel.stages.iter().find_map(of_stage).unwrap_or(0)) as u32
    }
}
