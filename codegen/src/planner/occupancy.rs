//! How many workgroups share a compute unit, and what too few of them cost.
//!
//! A unit keeps memory busy when several workgroups, in different phases, together hold a good part
//! of its registers as data.

use fftsmith_ir::{Feature, Features};

use super::problem::Problem;

/// A unit's registers come in this many files, each with whole waves, which take blocks of 8.
const FILES: usize = 4;
const REGISTER_BLOCK: usize = 8;

/// The share of a unit's registers that should hold data.
const BUSY: f64 = 0.25;

/// The registers of data that the feature `Pressure` counts as 1.
const EASY_REGISTERS: f64 = 32.0;

/// Room for more workgroups than keep memory busy, by an eighth, would only force spills.
const ENOUGH: f64 = 1.125;
const RESIDENT: (usize, usize) = (3, 8);

/// What an allocator takes for a thread with `held` registers of data: by choice, and if pressed.
pub(super) fn allocated(held: usize) -> [usize; 2] {
    [held * 3 / 2 + 32, held * 5 / 4 + 20]
}

/// The most registers that each of a workgroup's `threads` can have.
pub(super) fn available_registers(problem: &Problem, threads: usize) -> usize {
    let wave = problem.target.wave_size as usize;
    let file = problem.target.unit_registers as usize / FILES / wave;
    (file / threads.div_ceil(wave).div_ceil(FILES)).min(problem.registers)
}

/// The most registers that an allocator may give a thread, if a unit is to hold `resident` workgroups.
pub(super) fn registers_for(problem: &Problem, threads: usize, resident: usize) -> usize {
    let size = threads.next_multiple_of(problem.target.wave_size as usize);
    let registers = available_registers(problem, size * resident);
    if registers == problem.registers {
        registers
    } else {
        registers / REGISTER_BLOCK * REGISTER_BLOCK
    }
}

/// Counts the features of workgroups of `threads` threads that keep `held` registers each and
/// `bytes` in all. Gives the workgroups that the register allocator should leave room for.
pub(super) fn occupy(
    problem: &Problem,
    threads: usize,
    held: usize,
    bytes: usize,
    features: &mut Features,
) -> usize {
    let target = problem.target;
    let (wave, unit) = (target.wave_size as usize, target.unit_registers as usize);
    let waves = threads.div_ceil(wave);
    let fitting = |registers: usize| {
        let by_registers =
            FILES * (unit / FILES / wave / registers.next_multiple_of(REGISTER_BLOCK)) / waves;
        by_registers.min(target.unit_threads as usize / (waves * wave))
    };
    let [ample, scarce] = allocated(held);
    let groups = fitting(ample).max(fitting(scarce).min(2)).max(1);

    let excess = (scarce as f64 / available_registers(problem, threads) as f64).max(1.0);

    let (wanted, pressure) = (BUSY * (4 * unit) as f64, (held as f64 / EASY_REGISTERS).max(1.0));
    features[Feature::Spill] = excess * excess - 1.0;

    features[Feature::Starved] = (1.0 - (groups * bytes) as f64 / wanted).max(0.0);
    features[Feature::FewWorkgroups] = 1.0 / groups as f64;
    features[Feature::Pressure] = pressure * pressure;
    groups.min(((ENOUGH * wanted / bytes as f64).ceil() as usize).clamp(RESIDENT.0, RESIDENT.1))
}
