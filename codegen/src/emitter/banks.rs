//! Lays an array out in shared memory so that a wave's accesses fall into different banks.
//!
//! A layout is a pitch for each axis. The search tries each axis as the innermost and pads the
//! others in turn, counting the conflicts of the real accesses in the first threads. A thorough one
//! counts more of them, tries more orders and all pairs of pads, and at last permutes each row's
//! elements among the banks, which takes no room.

use fftsmith_optimizer::{Index, Kind};
use rustc_hash::FxHashMap;

use crate::writer::THREAD;

/// The most banks, and the threads whose accesses a quick search counts.
const BANKS: usize = 64;

/// Pitches in elements.
#[derive(Clone)]
pub(crate) struct Layout {
    pub pitches: Vec<usize>,
    pub elements: usize,
    pub swizzle: Option<Swizzle>,
}

/// Flips those bits of an element's number that are set in `step` times its index on `axis`,
/// modulo `banks`.
#[derive(Clone, Copy)]
pub(crate) struct Swizzle {
    pub axis: usize,
    pub step: usize,
    pub banks: usize,
}

/// The distinct positions that the banks serve at once, end to end, and how often that happens.
struct Phase {
    positions: Vec<i64>,
    weight: usize,
}

/// The accesses to an array.
pub(crate) struct Accesses {
    /// The banks of one element: a power of two, or 0 if accesses never conflict.
    banks: usize,
    threads: usize,
    thorough: bool,
    /// Whether some move two neighbours on the last axis at once, which must stay aligned.
    has_twins: bool,
    phases: Vec<Phase>,
    /// The phases by their positions relative to the first, which decide a padded layout's conflicts.
    known: FxHashMap<Vec<i64>, usize>,
}

impl Accesses {
    pub fn new(banks: usize, threads: usize, thorough: bool) -> Self {
        let threads = threads.min(if thorough { 4 * BANKS } else { BANKS });
        let (phases, known) = Default::default();
        Self { banks: banks.min(BANKS), threads, thorough, has_twins: false, phases, known }
    }

    /// Counts a few of these accesses that differ by more than a constant. `width` in a row are one.
    pub fn add(&mut self, accesses: &[Vec<Index>], width: usize) {
        self.has_twins |= width > 1;
        let mut distinct: Vec<(&Vec<Index>, usize)> = Vec::new();
        for access in accesses.iter().step_by(width) {
            let alike =
                |known: &[Index]| known.iter().zip(access).all(|(a, b)| a.terms() == b.terms());
            match distinct.iter_mut().find(|known| alike(known.0)) {
                Some(known) => known.1 += usize::from(self.thorough),
                None => distinct.push((access, 1)),
            }
        }
        let every = if self.thorough { distinct.len().div_ceil(6).max(1) } else { 1 };
        let most = if self.thorough { distinct.len() } else { 3 };
        for alike in distinct.chunks(every).take(if self.banks == 0 { 0 } else { most }) {
            for first in (0..self.threads).step_by(self.banks / width) {
                let weight = alike.iter().map(|it| it.1).sum();
                self.add_phase(
                    alike[0].0,
                    first..self.threads.min(first + self.banks / width),
                    weight,
                );
            }
        }
    }

    fn add_phase(&mut self, access: &[Index], threads: std::ops::Range<usize>, weight: usize) {
        let mut positions: Vec<i64> = Vec::with_capacity(threads.len() * access.len());
        for thread in threads {
            let leaf = |leaf: &Kind| match leaf {
                Kind::Variable(THREAD, _) => thread as i64,
                _ => 1,
            };
            let before = positions.len();
            positions.extend(access.iter().map(|index| index.estimate(&leaf)));
            if positions[..before].chunks(access.len()).any(|it| *it == positions[before..]) {
                positions.truncate(before);
            }
        }
        let origin = positions[..access.len()].iter().cycle();
        let relative = positions.iter().zip(origin).map(|(at, origin)| at - origin).collect();
        let number = *self.known.entry(relative).or_insert(self.phases.len());
        match self.phases.get_mut(number) {
            Some(phase) => phase.weight += weight,
            None => self.phases.push(Phase { positions, weight }),
        }
    }

    /// The extra cycles of the accesses and the size of a layout, if they are below `best`.
    fn improves(&self, layout: &Layout, best: Score) -> Option<Score> {
        let parted = self.has_twins && !layout.keeps_twins();
        let mut score = (usize::from(parted) << 30, layout.elements);
        for phase in &self.phases {
            (score < best).then_some(())?;
            let mut load = [0u8; BANKS];
            for position in phase.positions.chunks(layout.pitches.len()) {
                let terms = position.iter().zip(&layout.pitches);
                let address: i64 = terms.map(|(at, &pitch)| at * pitch as i64).sum();
                let flips = layout.swizzle.map_or(0, |it| position[it.axis] * it.step as i64);
                load[(address ^ flips) as usize & (self.banks - 1)] += 1;
            }
            score.0 += phase.weight * usize::from(load.iter().max().map_or(0, |most| most - 1));
        }
        (score < best).then_some(score)
    }
}

/// The cycles that conflicts take, and the elements.
type Score = (usize, usize);

/// The best layout so far.
struct Search<'a> {
    accesses: &'a Accesses,
    /// The most elements.
    most: usize,
    best: Layout,
    score: Score,
}

impl<'a> Search<'a> {
    fn new(accesses: &'a Accesses, most: usize, first: Layout) -> Self {
        let score = accesses.improves(&first, (usize::MAX, 0)).unwrap_or_default();
        Self { accesses, most, best: first, score }
    }

    /// Whether the search takes this layout as the best.
    fn offer(&mut self, layout: Layout) -> bool {
        let open = self.score.0 > 0 && layout.elements <= self.most;
        let score = open.then(|| self.accesses.improves(&layout, self.score)).flatten();
        score.map(|score| (self.best, self.score) = (layout, score)).is_some()
    }

    /// Pads one axis at a time.
    fn descend(&mut self, extents: &[usize], order: &[usize]) {
        if self.score.0 == 0 {
            return;
        }
        let mut pads = vec![0; order.len()];
        let mut own = Self::new(self.accesses, self.most, Layout::padded(extents, order, &pads));
        for level in (1..order.len()).chain(1..order.len()) {
            let mut trial = pads.clone();
            for pad in 0..self.accesses.banks {
                trial[level] = pad;
                if own.offer(Layout::padded(extents, order, &trial)) {
                    pads[level] = pad;
                }
            }
        }
        self.offer(own.best);
    }

    /// Pads the two outer axes of three in every way that fits.
    fn pad_pairs(&mut self, extents: &[usize], order: &[usize]) {
        for inner in 0..self.accesses.banks {
            for outer in 0..self.accesses.banks {
                let layout = Layout::padded(extents, order, &[0, inner, outer]);
                if self.score.0 == 0 || layout.elements > self.most {
                    break;
                }
                self.offer(layout);
            }
        }
    }

    /// Permutes the elements at each index of an axis whose pitch covers the banks evenly.
    fn swizzle(&mut self, extents: &[usize], order: &[usize]) {
        let (banks, plain) =
            (self.accesses.banks, Layout::padded(extents, order, &vec![0; order.len()]));
        for &axis in order[1..].iter().filter(|&&it| plain.pitches[it].is_multiple_of(banks)) {
            for step in (0..banks.ilog2()).map(|power| 1 << power) {
                self.offer(Layout {
                    swizzle: Some(Swizzle { axis, step, banks }),
                    ..plain.clone()
                });
            }
        }
    }
}

impl Layout {
    fn padded(extents: &[usize], order: &[usize], pads: &[usize]) -> Self {
        let mut layout = Self { pitches: vec![0; extents.len()], elements: 1, swizzle: None };
        for (&axis, pad) in order.iter().zip(pads) {
            layout.pitches[axis] = layout.elements + pad;
            layout.elements = layout.pitches[axis] * extents[axis];
        }
        layout
    }

    /// Whether each even position on the last axis and the next are an aligned pair of elements.
    pub fn keeps_twins(&self) -> bool {
        let even = |others: &[usize]| others.iter().all(|pitch| pitch % 2 == 0);
        self.swizzle.is_none_or(|it| it.step % 2 == 0)
            && matches!(&self.pitches[..], [others @ .., 1] if even(others))
    }

    /// The layout with the fewest conflicts that pads to no more than `most` elements.
    pub fn choose(extents: &[usize], accesses: &Accesses, most: usize) -> Self {
        let axes: Vec<usize> = (0..extents.len()).rev().filter(|&axis| extents[axis] > 1).collect();
        let plain = Self::padded(extents, &axes, &vec![0; axes.len()]);
        let most = most.min(plain.elements + plain.elements / 5 + 4 * accesses.banks);
        let mut search = Search::new(accesses, most, plain);
        // Any axis is the innermost, and in a thorough search any other is the next.
        let mut orders = Vec::new();
        for next in 1..if accesses.thorough { axes.len() } else { axes.len().min(2) } {
            for innermost in 0..axes.len() {
                let mut order = axes.clone();
                order[..=innermost].rotate_right(1);
                order[1..=next].rotate_right(1);
                orders.push(order);
            }
        }
        orders.iter().for_each(|order| search.descend(extents, order));
        if accesses.thorough {
            let of_three = orders.iter().filter(|order| order.len() == 3);
            of_three.for_each(|order| search.pad_pairs(extents, order));
            orders.iter().for_each(|order| search.swizzle(extents, order));
        }
        search.best
    }
}
