//! The traffic of a kernel's accesses to one array.

use fftsmith_ir::{Feature, Features};

use crate::machine::Machine;
use crate::schedule::{FIRST_INNER, ITERATION};

/// An array of more bytes than this for each unit leaves the caches before a stream comes round.
const KEPT_BYTES: f64 = 65_536.0;

/// One cache for the whole device serves loads that are so many times farther apart.
const SHARED_CACHE: f64 = 3.0;

/// Memory moves in sectors, of which a cache line has this many.
const SECTORS: f64 = 4.0;

/// The bytes that a chiplet's cache still holds when a stream comes round.
fn kept_bytes(machine: &Machine) -> f64 {
    KEPT_BYTES * f64::from(machine.target.units) / f64::from(machine.target.chiplets)
}

/// The accesses of one stage to one array.
#[derive(Default)]
pub(super) struct Access {
    pub stage: usize,
    pub element: f64,
    /// Whether its strides are launch arguments. Their order is still taken to be known.
    pub is_strided: bool,
    /// Whether it is one of the caller's arrays, which cannot be padded.
    pub is_operand: bool,
    /// The bytes that it moves for the first time, and those that it loads again.
    pub fresh: f64,
    pub repeated: f64,
    /// The bytes of the array, if it is loaded.
    pub array: f64,
    /// The most bytes that are loaded between two rows which load the same elements.
    pub reach: f64,
    /// The variables that move it, with stride in bytes and extent, shortest stride first.
    pub axes: Vec<(usize, f64, f64)>,
}

impl Access {
    pub fn moves_with(&self, variable: usize) -> bool {
        self.axes.iter().any(|axis| axis.0 == variable)
    }

    /// Its bytes, weighted by where they come from.
    pub fn traffic(&self, machine: &Machine) -> f64 {
        self.fresh + machine.target.costs[Feature::Cached] * self.repeated
    }

    /// The bytes of its repeated loads that come from memory, if it is broadcast along an axis of the
    /// grid and rows run through all of it: all if it is too large for a chiplet's cache, and otherwise
    /// a copy for each further chiplet. It counts only if tiles hold its runs, since otherwise
    /// neighbouring rows must.
    pub fn missed(&self, grid: &[usize], machine: &Machine) -> f64 {
        let is_broadcast = self.axes.first().is_some_and(|axis| axis.0 >= FIRST_INNER)
            && !grid.iter().all(|&it| self.moves_with(it));
        let chiplets = f64::from(machine.target.chiplets);
        match self.array > kept_bytes(machine) {
            _ if !is_broadcast => 0.0,
            true => self.repeated,
            false => self.repeated.min((chiplets - 1.0) * self.array),
        }
    }

    /// Adds its traffic in workgroups of `rows` rows.
    pub fn count(&self, features: &mut Features, grid: &[usize], rows: usize, machine: &Machine) {
        let streams = grid.last().is_some_and(|&last| self.moves_with(last));
        let room =
            kept_bytes(machine) * if machine.target.chiplets > 1 { 1.0 } else { SHARED_CACHE };
        let missed = match self.reach > room {
            true => self.repeated,
            false if streams => self.missed(grid, machine),
            false => 0.0,
        };
        let (streamed, cached) = (self.fresh + missed, self.repeated - missed);
        let (line, (run, apart)) = (machine.run_bytes as f64, self.run(grid, rows));
        let sector = line / SECTORS;
        features[Feature::Streamed] += streamed * run.max(sector) / run;
        features[Feature::Cached] += cached * run.max(sector) / run;
        let is_even = apart % run.min(line) == 0.0 && !self.is_strided;
        let runs = (streamed + machine.target.costs[Feature::Cached] * cached) / run;
        features[if is_even { Feature::EvenRun } else { Feature::UnevenRun }] += runs * sector;
        if let Some(channels) = machine.target.channels.filter(|_| self.is_operand && apart > 0.0) {
            let idle = 1.0 - channels.share_used(run as usize, apart as usize);
            features[Feature::IdleChannels] += streamed * idle;
        }
        if self.array > f64::from(machine.target.unit_shared_bytes / 2) {
            features[Feature::Fetched] += self.fresh + self.repeated;
        }
    }

    /// The adjacent bytes that a workgroup touches, and the distance to the next such run.
    fn run(&self, grid: &[usize], rows: usize) -> (f64, f64) {
        let (mut run, mut rows, mut grid) = (self.element, rows as f64, grid.iter().rev());
        let mut whole = true;
        for &(variable, stride, extent) in &self.axes {
            // Gaps within a sector are taken to be filled by the stage's other accesses.
            if !whole || stride > run.max(4.0 * self.element) || variable == ITERATION {
                return (run, stride);
            }
            let taken = match variable {
                FIRST_INNER.. => extent,
                _ if grid.next() == Some(&variable) => rows.min(extent),
                _ => 1.0,
            };
            if variable < FIRST_INNER {
                rows /= taken;
            }
            run = run.max(stride * taken);
            // There may be gaps between the rows of a strided array.
            whole = taken == extent && !self.is_strided;
        }
        (run, 0.0)
    }
}
