//! A kernel plan in words: one line for the workgroup, one for each stage, and one for the rest.

use std::fmt;

use fftsmith_optimizer::Fastest;

use super::{KernelPlan, LoopPlan, LoopStage, Passes, Points, Spread, StagePlan, ThreadPlan};

use crate::radices::text;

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
        let radices = text(&self.radices);
        write!(f, "radices {radices}, threads {}", direction(self.first))?;
        if self.radices.len() > 1 && self.last != self.first {
            write!(f, " and then {}", direction(self.last))?;
        }
        Ok(())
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
        };
        let parts = points.into_iter().chain(self.passes.as_ref().map(Passes::to_string));
        f.write_str(&Vec::from_iter(parts).join(", then "))
    }
}

impl fmt::Display for ThreadPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {}", counted(self.threads, "thread"), counted(self.bundles, "row"))?;

        writeln!(f, ", {} on a unit", counted(self.resident, "workgroup"))?;
        for (number, stage) in self.stages.iter().enumerate() {
            writeln!(f, "stage {number}: {stage}")?;
        }
        let (exchanges, twiddles) = (self.exchanges, self.twiddles);
        write!(f, "exchanges in at most {} KiB", exchanges.room >> 10)?;
        let notes = [
            (exchanges.thorough, " with a thorough search of layouts"),
            (
                true,
                if twiddles.products { ", twiddles as products" } else { ", twiddles from tables" },
            ),
            (twiddles.early, ", loaded early"),
            (twiddles.anew, ", not kept between transforms"),
        ];
        notes.into_iter().filter(|it| it.0).try_for_each(|it| f.write_str(it.1))?;
        self.prefetch.map_or(Ok(()), |it| write!(f, ", prefetching {it} workgroups ahead"))?;
        self.chiplets.map_or(Ok(()), |it| write!(f, ", renumbered for {it} chiplets"))?;
        self.ordering.map_or(Ok(()), |it| write!(f, ", ordered for {} registers", it.wanted))
    }
}

impl fmt::Display for LoopStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_joined {
            return f.write_str("in the last pass of the stage before");
        }
        write!(f, "lanes {}", direction(Some(self.along)))?;
        let (vectors, has_loop) =
            (self.block.iter().product(), self.passes.as_ref().is_none_or(|it| it.is_staged));
        if has_loop && vectors > 1 {
            write!(f, ", {} at a time", counted(vectors, "vector"))?;
        }
        if has_loop && self.peeled != [0; 2] {
            f.write_str(", with the ends apart")?;
        }
        let Some(passes) = &self.passes else {
            return f.write_str(if self.is_buffered { ", through scratch" } else { "" });
        };

        f.write_str(if passes.is_staged { ", then radices " } else { ", radices " })?;
        match passes.radices.split_at(passes.before_turn) {
            ([], all) => f.write_str(&text(all)),
            (before, after) => write!(f, "{}, a transposition and {}", text(before), text(after)),
        }
    }
}

impl fmt::Display for LoopPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} for {}", counted(self.lanes, "lane"), counted(self.rows, "row"))?;
        match self.prefetch {
            Some(super::Prefetch::Lanes(lanes)) => write!(f, ", prefetching {lanes} lanes ahead")?,
            Some(super::Prefetch::NextWorkgroup) => f.write_str(", prefetching the next")?,
            None => {}
        }
        self.stages
            .iter()
            .enumerate()
            .try_for_each(|(number, stage)| write!(f, "\nstage {number}: {stage}"))
    }
}

impl fmt::Display for KernelPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Threads(plan) => plan.fmt(f),
            Self::Loops(plan) => plan.fmt(f),
        }
    }
}
