//! A kernel to be planned, with what is fixed before the search for its threads and radices.

use fftsmith_dsl::DType;
use fftsmith_ir::{Feature, Features, Target};
use fftsmith_optimizer::{
    Action, Choices, Index, KernelKnob, Knob, ScheduledKernel, Stage, arithmetic,
};

use crate::plan::{Sweep, Twiddles};

/// The bundles that a grid of named size is taken to have.
const MANY_BUNDLES: usize = 1 << 40;

/// When a strategy that suits only some stages is used.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Never,
    WhereItPays,
    Always,
}

/// The ways of working that a kernel has. Each planner has its defaults, and a choice overrules them.
#[derive(Clone, Copy)]
pub(super) struct Strategies {
    pub detours: Use,
    pub sweeps: Use,

    pub ordering: bool,
    pub thorough: bool,

    pub twiddles: Twiddles,
}

/// A kernel's place in a launch that several share.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// The first axes of the grid, on which the rows of a workgroup never differ.
    pub slab_axes: usize,
    /// Whether it takes over from another.
    pub awaits: bool,
}

#[derive(Clone)]
pub(super) struct Problem<'a> {
    pub kernel: &'a ScheduledKernel,
    pub target: &'a Target,
    pub choices: &'a Choices,
    /// The kernel's position in its schedule.
    pub number: usize,
    pub strategies: Strategies,
    pub frame: Option<Frame>,

    /// The bundles of a slab, which is the whole grid outside a relay.
    pub all_bundles: usize,
    /// The bytes of a bundle's largest tile.
    pub tile_bytes: usize,
    /// The most registers of a thread.
    pub registers: usize,
}

/// One way of laying a kernel over threads.
#[derive(Clone)]
pub(super) struct Candidate {
    /// The threads of a bundle, and the bundles of a workgroup.
    pub threads: usize,
    pub bundles: usize,
    /// The bundles that share those threads.
    pub thread_bundles: usize,
    pub resident: usize,
    /// For each stage: its radices, the most points that a thread holds, and any sweep.
    pub radices: Vec<Vec<usize>>,
    pub points: Vec<usize>,
    pub sweeps: Vec<Option<Sweep>>,
    /// The most registers that hold a thread's points, and the counts of its whole launch. Only a
    /// planner that estimates durations has them.
    pub held: usize,
    pub totals: Features,
    /// What its planner counts, and what that makes least.
    pub features: Features,
    pub effort: f64,
}

impl Candidate {
    /// The threads of a workgroup. Each step of a sweep is whole transactions.
    pub fn workgroup_size(&self) -> usize {
        let bundled = self.bundles / self.thread_bundles * self.threads;
        self.sweeps
            .iter()
            .flatten()
            .fold(bundled, |all, it| all.next_multiple_of(it.full / it.width))
    }
}

/// Whether the target's costs are fitted to the durations of kernels like this one.
pub(super) fn is_timed(kernel: &ScheduledKernel, target: &Target) -> bool {
    target.costs[Feature::ArithmeticTime] > 0.0 && kernel.lengths().next().is_some()
}

/// The type of what a stage keeps, or of the first value that it stores.
pub(super) fn dtype(stage: &Stage) -> DType {
    let value = match &stage.action {
        Action::Transform { value, .. }
        | Action::Hold(value)
        | Action::Accumulate { value, .. } => Some(*value),
        Action::Store(stores) => stores.first().map(|it| it.value),
    };
    value.map_or(DType::Float32, |value| stage.steps[value].1)
}

/// The 32-bit registers of a point that a stage keeps. A sum has its error beside it.
pub(super) fn point_registers(stage: &Stage) -> usize {
    match &stage.action {
        Action::Transform { .. } | Action::Hold(_) => dtype(stage).size() / 4,
        Action::Accumulate { .. } => dtype(stage).size() / 2,
        Action::Store(stores) => {
            stores.iter().map(|it| stage.steps[it.value].1.size()).sum::<usize>().div_ceil(4)
        }
    }
}

impl<'a> Problem<'a> {
    pub fn new(
        kernel: &'a ScheduledKernel,
        number: usize,
        target: &'a Target,
        choices: &'a Choices,
        defaults: Strategies,
    ) -> Self {
        let flag = |knob| choices.get::<bool>(Knob::Kernel(number, knob));
        let usage = |knob| flag(knob).map(|on| if on { Use::Always } else { Use::Never });
        let products = flag(KernelKnob::Products).unwrap_or(defaults.twiddles.products);
        let strategies = Strategies {
            detours: usage(KernelKnob::Detours).unwrap_or(defaults.detours),
            sweeps: usage(KernelKnob::Sweeps).unwrap_or(defaults.sweeps),

            ordering: flag(KernelKnob::Ordering).unwrap_or(defaults.ordering),
            thorough: flag(KernelKnob::Thorough).unwrap_or(defaults.thorough),
            twiddles: Twiddles { products, ..defaults.twiddles },
        };
        let bytes = |stage: &Stage| 4 * stage.points() * point_registers(stage);
        let tile_bytes = kernel.stages.iter().map(bytes).max().unwrap_or(1);
        let most = target.thread_registers as usize;
        let registers = choices.count(Knob::Registers).map_or(most, |it| it.min(most));
        let problem = Self {
            kernel,
            target,
            choices,
            number,
            strategies,
            frame: None,
            all_bundles: 0,
            tile_bytes,
            registers,
        };
        problem.within(None)
    }

    /// The same kernel as a leg of a relay, or by itself.
    pub fn within(&self, frame: Option<Frame>) -> Self {
        let axes = &self.kernel.grid[frame.map_or(0, |frame| frame.slab_axes)..];
        let rows: Index = axes.iter().map(|axis| &axis.1).product();
        let all_bundles = rows.as_usize().unwrap_or(MANY_BUNDLES);
        Self { frame, all_bundles, ..self.clone() }
    }

    /// Whether its duration is estimated.
    pub fn is_timed(&self) -> bool {
        self.frame.is_some() || is_timed(self.kernel, self.target)
    }

    /// The count that is chosen for one of the kernel's knobs.
    pub fn chosen(&self, knob: KernelKnob) -> Option<usize> {
        self.choices.count(Knob::Kernel(self.number, knob))
    }

    /// The fewest bundles of a workgroup, which placement wants for whole cache lines.
    pub fn least_bundles(&self) -> usize {
        self.kernel.rows
    }

    /// Whether a workgroup's exchanges fit in shared memory, one real part at a time.
    pub fn has_room_for(&self, bundles: usize) -> bool {
        let part = |stage: &Stage| stage.points() * arithmetic(dtype(stage), false).size();
        let largest = self.kernel.stages.iter().map(part).max().unwrap_or(0);
        largest * bundles <= self.target.shared_bytes as usize
    }
}
