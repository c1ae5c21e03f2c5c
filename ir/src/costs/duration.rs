//! The time of a planned kernel on a GPU, in the unit of traffic.
//!
//! Four things can bound it: the arithmetic units, the path to shared memory and the first-level
//! cache, the memory, and the lives of the few workgroups that a compute unit holds. Near a tie they
//! hinder each other, so the time is the root of the sum of their squares.

use super::Feature::{self, *};
use super::{Costs, DEMANDS, Features, MEMORY, WAITS};

const ARITHMETIC: &[Feature] =
    &[Single, Double, Integer, Butterfly, Thread, Detour, Detoured, Sweep];
const MOVES: &[Feature] = &[
    Access,
    Exchange,
    Twiddle,
    PartialLine,
    TornStore,
    Ragged,
    Gather,
    SplitExchange,
    ExtraLines,
    OddRows,
];

/// The thousands of instructions that a compute unit's cache holds.
const CACHED_CODE: f64 = 4.0;

/// `x` where that is well above 0, and 0 where it is well below, with a bend of this `width`.
fn excess(x: f64, width: f64) -> f64 {
    (x + (x * x + width * width).sqrt()) / 2.0
}

impl Feature {
    /// Those that keep a kernel to its target's budget. Each weight is the share of the duration that
    /// is given up for that.
    pub const POLICIES: [Self; 4] = [Barrier, OverBudget, LongThread, ManyConflicts];
}

impl Features {
    /// The four times, where the counts are those of the whole launch. The code is `bloat` times as
    /// slow for its size.
    fn bounds(&self, costs: &Costs, bloat: f64) -> [f64; 4] {
        let of = |feature| self[feature] * costs[feature];
        let spilled = excess(self.weighed(DEMANDS, costs) - 1.0, 0.06);
        let stalls = costs[Spilled] * spilled + of(Tightness) + of(FewWaves);
        let slowdown = (1.0 + stalls) * (1.0 + self[IdleLanes]) * (1.0 + of(UnevenWaves));
        let arithmetic = costs[ArithmeticTime] * self.weighed(ARITHMETIC, costs) * slowdown * bloat;
        let moves = costs[MoveTime]
            * self.weighed(MOVES, costs)
            * slowdown
            * (1.0 + of(FullShared) + of(Conflicts));
        let starved = costs[FewLoads] * self[FewWaves] + costs[NarrowCache] * self[FullShared];
        let memory = self.weighed(MEMORY, costs) * (1.0 + starved);
        let lives = (costs[Serial] * (arithmetic + moves) + self.weighed(WAITS, costs))
            * self[FewWorkgroups];
        let idle = 1.0 + self[IdleUnits];
        [arithmetic * idle, moves * idle, memory, lives * idle]
    }

    /// The time of kernels that share a launch.
    pub fn duration<'a>(legs: impl Iterator<Item = &'a Self> + Clone, costs: &Costs) -> f64 {
        let [code, lone] = [Code, LoneCode].map(|it| legs.clone().map(|leg| leg[it]).sum::<f64>());
        let uncached = costs[UncachedCode] * excess(code - CACHED_CODE, 1.0);
        let bloat = 1.0 + costs[Code] * code + costs[LoneCode] * lone + uncached;
        let (mut sums, mut launches, mut policies) = ([0.0; 4], 0.0, 1.0);
        for leg in legs {
            sums.iter_mut().zip(leg.bounds(costs, bloat)).for_each(|(sum, time)| *sum += time);
            launches += leg[Launch] * costs[Launch];
            policies += leg.weighed(&Feature::POLICIES, costs);
        }
        sums.iter().map(|time| time * time).sum::<f64>().sqrt() * policies + launches
    }
}
