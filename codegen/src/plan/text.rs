//! A kernel plan in words: one line for the workgroup, one for each stage, and one for the rest.

use std::fmt;

use fftsmith_optimizer::Fastest;

use super::{KernelPlan, Passes, Points, Spread, StagePlan};

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn direction(direction: Option<Fastest>) -> String {
    match direction {
        Some(Fastest::Rows) => "across rows".to_owned(),
        Some(Fastest::Axis(axis)) => format!("along axis {axis}"),
        None => "along the last axis".to_owned(),
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bundled(it) => write!(f, "threads {}", direction(it)),
            Self::Flat(it) => write!(f, "all threads {}", direction(it)),
        }
    }
}

impl fmt::Display for Passes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let radices = Vec::from_iter(self.radices.iter().map(usize::to_string)).join("x");
        write!(f, "radices {radices}, threads {}", direction(self.first))?;
        if self.radices.len() > 1 && self.last != self.first {
            write!(f, " and then {}", direction(self.last))?;
        }
        match &self.in_place {
            Some(array) if array.copy_out => {
                write!(f, ", in place in {} bytes, copied out", array.bytes)
            }
            Some(array) => write!(f, ", in place in {} bytes", array.bytes),
            None => Ok(()),
        }
    }
}

impl fmt::Display for StagePlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let points = match self.points {
            Points::Butterflies => None,
            Points::Of(stage) => Some(format!("in the threads of stage {stage}")),
            Points::Spread(spread) => Some(spread.to_string()),
            Points::Sweep(it) => Some(format!("sweep of {} a thread", counted(it.width, "point"))),
            Points::Mirrored(spread, axis) => {
                Some(format!("{spread}, with mirror images along axis {axis}"))
            }
            Points::Runs => Some("copied in".to_owned()),
        };
        let parts = points.into_iter().chain(self.passes.as_ref().map(Passes::to_string));
        f.write_str(&Vec::from_iter(parts).join(", then "))
    }
}

impl fmt::Display for KernelPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {}", counted(self.threads, "thread"), counted(self.rows(), "row"))?;
        if self.lanes > 1 {
            write!(f, " in {} lanes", self.lanes)?;
        }
        writeln!(f, ", {} on a unit", counted(self.resident, "workgroup"))?;
        for (number, stage) in self.stages.iter().enumerate() {
            writeln!(f, "stage {number}: {stage}")?;
        }
        let (exchanges, twiddles) = (self.exchanges, self.twiddles);
        write!(f, "exchanges in at most {} KiB", exchanges.room >> 10)?;
        let notes = [
            (exchanges.alternate, " at alternating places"),
            (exchanges.thorough, " with a thorough search of layouts"),
            (
                true,
                if twiddles.products { ", twiddles as products" } else { ", twiddles from tables" },
            ),
            (twiddles.early, ", loaded early"),
        ];
        notes.into_iter().filter(|it| it.0).try_for_each(|it| f.write_str(it.1))?;
        self.prefetch.map_or(Ok(()), |it| write!(f, ", prefetching {it} workgroups ahead"))?;
        self.chiplets.map_or(Ok(()), |it| write!(f, ", renumbered for {it} chiplets"))?;
        self.ordering.map_or(Ok(()), |it| write!(f, ", ordered for {} registers", it.wanted))
    }
}
