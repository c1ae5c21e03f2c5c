//! The weights by which plans are chosen for the CPU.
//!
//! Those of instructions are the times for which each keeps a port of a recent x86-64 core busy, over
//! that of an addition. Those of traffic are borrowed from an H100.

use fftsmith_ir::Costs;
use fftsmith_ir::Feature::*;
use fftsmith_ir::Source::{Assumed, Borrowed, Counted, Definition, Policy};

/// For a processor whose vectors have this width.
pub(crate) const fn costs(vector_bytes: u32) -> Costs {
    Costs::new(&[
        // A vector holds half as many.
        (Double, 2.0, Definition),
        (Single, 1.0, Definition),
        (Integer, 1.0, Definition),
        (Access, 3.0, Counted),
        (StridedAccess, 7.0, Counted),
        (Exchange, 3.5, Counted),
        (Twiddle, 1.5, Counted),
        (Butterfly, 6.0, Counted),
        (Thread, 20.0, Counted),
        (Shuffle, 1.2, Assumed),
        (LaneAccess, 2.0, Assumed),
        (CodeletSpill, 16.0, Assumed),
        (SecondLevel, 4.0, Assumed),
        (Streamed, 1.0, Definition),
        (Cached, 0.12, Borrowed),
        (EvenRun, 0.25, Borrowed),
        (UnevenRun, 0.625, Borrowed),
        (Launch, 60_000.0, Borrowed),
        (Fetched, 0.4, Borrowed),
        // Placement counts the instructions of one lane.
        (InstructionTime, 16.0 / vector_bytes as f64, Assumed),
        (Exposed, 0.2, Borrowed),
        (ExposedFormula, 1.0, Definition),
        (CrowdedExposed, 0.3, Borrowed),
        (Crowded, 0.06, Borrowed),
        (IdleUnits, 1.0, Definition),
        // A workgroup has two arrays of its tiles in the second-level cache.
        (TileShared, 0.25, Policy),
    ])
}
