//! Lays an array out in shared memory so that a wave's accesses fall into different banks.
//!
//! A layout is a pitch for each axis. The search tries each axis as the innermost and pads the
//! others in turn, counting the conflicts of the real accesses in the first threads.

use fftsmith_optimizer::{Index, Kind};

/// The threads whose accesses are counted.
const SAMPLED_THREADS: usize = 64;

/// The most patterns of access that are counted, for writes and for reads.
const SAMPLED_PATTERNS: usize = 3;

/// Pitches in elements.
#[derive(Clone)]
pub(crate) struct Layout {
    pub pitches: Vec<usize>,
    pub elements: usize,
}

/// What the threads of a wave access at once: a position for each.
pub(crate) struct Pattern(Vec<Vec<i64>>);

/// A few of these accesses that differ by more than a constant.
pub(crate) fn patterns<'a>(
    accesses: impl Iterator<Item = &'a Vec<Index>>,
    threads: usize,
) -> Vec<Pattern> {
    let mut distinct: Vec<&Vec<Index>> = Vec::new();
    for access in accesses {
        let alike =
            |known: &&Vec<Index>| known.iter().zip(access).all(|(a, b)| a.terms() == b.terms());
        if distinct.len() < SAMPLED_PATTERNS && !distinct.iter().any(alike) {
            distinct.push(access);
        }
    }
    let position = |access: &[Index], thread: usize| {
        let leaf = |leaf: &Kind| if matches!(leaf, Kind::Variable(..)) { thread as i64 } else { 1 };
        access.iter().map(|index| index.estimate(&leaf)).collect()
    };
    let threads = 0..threads.min(SAMPLED_THREADS);
    distinct
        .iter()
        .map(|access| Pattern(threads.clone().map(|thread| position(access, thread)).collect()))
        .collect()
}

impl Layout {
    fn padded(extents: &[usize], order: &[usize], pads: &[usize]) -> Self {
        let mut layout = Self { pitches: vec![0; extents.len()], elements: 1 };
        for (&axis, pad) in order.iter().zip(pads) {
            layout.pitches[axis] = layout.elements + pad;
            layout.elements = layout.pitches[axis] * extents[axis];
        }
        layout
    }

    /// The extra cycles of these accesses, when `banks` threads are served at once.
    fn conflicts(&self, patterns: &[Pattern], banks: usize) -> usize {
        let phase = |positions: &[Vec<i64>]| {
            let (mut addresses, mut load) = ([0; SAMPLED_THREADS], [0; SAMPLED_THREADS]);
            for (thread, position) in positions.iter().enumerate() {
                let address: i64 =
                    position.iter().zip(&self.pitches).map(|(at, &pitch)| at * pitch as i64).sum();
                load[address as usize & (banks - 1)] +=
                    usize::from(!addresses[..thread].contains(&address));
                addresses[thread] = address;
            }
            load[..banks].iter().max().map_or(0, |most| most - 1)
        };
        patterns.iter().flat_map(|pattern| pattern.0.chunks(banks)).map(phase).sum()
    }

    /// The layout with the fewest conflicts that pads to no more than `most` elements. `banks` counts
    /// banks of one element, and is a power of two or 0.
    pub fn choose(extents: &[usize], patterns: &[Pattern], banks: usize, most: usize) -> Self {
        let axes: Vec<usize> = (0..extents.len()).rev().filter(|&axis| extents[axis] > 1).collect();
        let mut best = Self::padded(extents, &axes, &vec![0; axes.len()]);
        let banks = banks.min(SAMPLED_THREADS);
        if banks == 0 {
            return best;
        }
        let most = most.min(best.elements + best.elements / 5 + 4 * banks);
        let score = |layout: &Self| (layout.conflicts(patterns, banks), layout.elements);
        let mut best_score = score(&best);
        for innermost in 0..axes.len() {
            if best_score.0 == 0 {
                break;
            }
            let mut order = axes.clone();
            order[..=innermost].rotate_right(1);
            let mut pads = vec![0; axes.len()];
            let mut own_score = score(&Self::padded(extents, &order, &pads));
            for level in (1..axes.len()).chain(1..axes.len()) {
                let mut trial = pads.clone();
                for pad in 0..banks {
                    trial[level] = pad;
                    let layout = Self::padded(extents, &order, &trial);
                    if layout.elements > most || own_score.0 == 0 {
                        break;
                    }
                    let new_score = score(&layout);
                    if new_score < own_score {
                        (own_score, pads[level]) = (new_score, pad);
                    }
                }
            }
            if own_score < best_score {
                (best_score, best) = (own_score, Self::padded(extents, &order, &pads));
            }
        }
        best
    }
}
