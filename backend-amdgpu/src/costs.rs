//! The weights by which plans are chosen for AMD's GPUs.
//!
//! None has been timed, so most weights are borrowed from NVIDIA's table, but for those of its relays and of its first-level cache. The others hold kernels to
//! the [budget](fftsmith_ir::Budget). `Double` differs between the generations, and is in their table.

use fftsmith_ir::Costs;
use fftsmith_ir::Feature::*;
use fftsmith_ir::Source::{Assumed, Borrowed, Counted, Definition, Policy, Published};

/// The memory bandwidth for each unit of an MI300X, over that of an H200: both copy about 4 TB/s.
/// A wait lets so much less traffic go by.
const UNIT_BANDWIDTH: f64 = 132.0 / 304.0;

/// The threads of an Instinct's wave over those of NVIDIA's.
const WIDER_WAVES: f64 = 2.0;

pub(crate) const COSTS: Costs = Costs::new(&[
    (Single, 1.0, Definition),
    (Integer, 1.0, Definition),
    (Access, 3.0, Counted),
    (StridedAccess, 7.0, Counted),
    (Exchange, 3.5, Borrowed),
    (Twiddle, 1.5, Borrowed),
    (Butterfly, 38.7, Borrowed),
    (Thread, 20.0, Borrowed),
    (Streamed, 1.0, Definition),
    (Cached, 0.12, Borrowed),
    (EvenRun, 0.25, Borrowed),
    (UnevenRun, 0.625, Borrowed),
    // A queued launch takes 2.1 µs on an MI210, in which each of its units copies about this much.
    (Launch, 27_000.0, Published),
    // AMD warns of such strides, and gives no figure. This only decides between near equals.
    (IdleChannels, 0.1, Assumed),
    (Fetched, 0.4, Borrowed),
    (InstructionTime, 0.143, Borrowed),
    (Exposed, 0.2, Borrowed),
    (ExposedFormula, 0.2, Borrowed),
    (CrowdedExposed, 0.3, Borrowed),
    (Crowded, 0.06, Borrowed),
    (IdleUnits, 1.0, Definition),
    (Detour, 2.0, Borrowed),
    (Sweep, 4.0, Counted),
    (PartialLine, 4.0, Borrowed),
    (TornStore, 32.0, Borrowed),
    (IdleLanes, 1.0, Definition),
    (WorkgroupSize, 0.04, Borrowed),
    (UnevenRows, 0.01, Borrowed),
    (FewWorkgroups, 0.25, Borrowed),
    (Starved, 0.4, Borrowed),
    (Pressure, 0.05, Borrowed),
    (Spill, 1.0, Borrowed),
    (Conflicts, 1.0, Definition),
    (Ragged, 0.445, Borrowed),
    (Gather, 47.1, Borrowed),
    (SplitExchange, 2.58, Borrowed),
    (ExtraLines, 5.26, Borrowed),
    (Moved, 0.819, Borrowed),
    (Reloaded, 0.00821, Borrowed),
    (LoadedSectors, 0.184, Borrowed),
    (StoredSectors, 0.544, Borrowed),
    (StoredLines, 0.185, Borrowed),
    (TornTraffic, 0.926, Borrowed),
    (Life, 3400.0 * UNIT_BANDWIDTH, Borrowed),
    (BarrierWait, 1010.0 * UNIT_BANDWIDTH, Borrowed),
    (LoadWait, 0.316 * UNIT_BANDWIDTH, Borrowed),
    (HeldRegisters, 0.927, Borrowed),
    (OwnRegisters, 22.7, Borrowed),
    (CodeletRegisters, 0.0999, Borrowed),
    (ChainRegisters, 0.0271, Borrowed),
    (KeptRegisters, 0.189, Borrowed),
    (ArithmeticTime, 0.0955, Borrowed),
    (MoveTime, 0.0745, Borrowed),
    (Serial, 0.428, Borrowed),
    (Spilled, 2.09, Borrowed),
    (Tightness, 0.58, Borrowed),
    (Code, 0.0337, Borrowed),
    (FewWaves, 0.106 / WIDER_WAVES, Borrowed),
    (LoneCode, 0.0172, Borrowed),
    (UncachedCode, 0.167, Borrowed),
    (Detoured, 13.3, Borrowed),
    (OddRows, 1.22, Borrowed),
    (UnevenWaves, 0.407, Borrowed),
    (FewLoads, 0.86 * UNIT_BANDWIDTH / WIDER_WAVES, Borrowed),
    (TileRegisters, 0.625, Policy),
    // Real and imaginary parts can cross shared memory in turn.
    (TileShared, 2.0, Definition),
    (Barrier, 0.02, Policy),
    (OverBudget, 0.5, Policy),
    (LongThread, 0.002, Policy),
    (ManyConflicts, 0.5, Policy),
]);
