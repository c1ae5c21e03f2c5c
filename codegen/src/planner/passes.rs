//! The cheapest radices for a number of threads, by dynamic programming over the length's divisors.

use fftsmith_ir::{Feature, Features};
use fftsmith_optimizer::number::divisors;
use fftsmith_optimizer::{Action, LARGEST_RADIX, Stage, Tally, operations};

use super::conflicts::{contested_banks, suits_first_pass};
use super::problem::{Problem, dtype};

/// A radix that divides a stage's length.
struct Radix {
    points: usize,
    codelet: Features,
    cost: f64,
    /// Whether it may start the transform without leaving bank conflicts to a middle pass.
    can_start: bool,
}

/// The instructions of a stage, from which those of any passes follow.
pub(super) struct Work<'a> {
    stage: &'a Stage,
    /// Those for each point: of its formula, and of what lies between two passes.
    formula: Features,
    between: Features,
    /// What those two cost, and an exchange whose every access has a conflict.
    costs: [f64; 3],
    /// The divisors of its length, if it is a transform.
    lengths: Vec<usize>,
    radices: Vec<Radix>,
    chosen: Option<Vec<usize>>,
}

impl<'a> Work<'a> {
    pub fn new(problem: &Problem, stage: &'a Stage) -> Self {
        let (own, costs) = (dtype(stage), &problem.target.costs);
        let [mut formula, mut between, mut conflict] = std::array::from_fn(|_| Features::default());
        stage
            .steps
            .iter()
            .for_each(|(step, dtype)| Tally::new(&mut formula, *dtype, 1.0).step(step));
        Tally::new(&mut between, own, 1.0).between_passes();
        Tally::new(&mut conflict, own, 2.0).exchange();
        let length =
            if let Action::Transform { axis, .. } = stage.action { stage.shape[axis] } else { 0 };
        let lengths = if length > 0 { divisors(length) } else { Vec::new() };
        let banks = contested_banks(problem, stage);
        let radix = |&points: &usize| {
            let mut codelet = Features::default();
            let mut tally = Tally::new(&mut codelet, own, 1.0);
            tally.moves(Feature::Butterfly, 1.0);
            tally.arithmetic(operations(points) as f64);

            let can_start = banks.is_none_or(|banks| suits_first_pass(points, banks));
            Radix { points, cost: codelet.instructions(costs), codelet, can_start }
        };
        let radices =
            lengths.iter().skip(1).take_while(|&&it| it <= LARGEST_RADIX).map(radix).collect();
        let chosen = crate::radices::chosen(problem.choices, problem.number, length);
        let costs = [&formula, &between, &conflict].map(|it| it.instructions(costs));
        Self { stage, formula, between, costs, lengths, radices, chosen }
    }

    fn radix(&self, points: usize) -> &Radix {
        &self.radices[self.radices.partition_point(|it| it.points < points)]
    }

    /// The points that a thread holds in a pass.
    fn held(&self, radix: usize, threads: usize) -> usize {
        (self.stage.points() / radix).div_ceil(threads) * radix
    }

    /// Whether a transform that starts with this radix has a middle pass that then meets conflicts.
    fn starts_badly(&self, radix: &Radix, most: usize) -> bool {
        !radix.can_start && self.lengths.last().is_some_and(|length| length / radix.points > most)
    }

    /// The cheapest radices with which no thread holds more than `most` points: the largest first,
    /// unless the banks want another to start. There are none if the stage transforms nothing.
    pub fn cheapest(
        &self,
        threads: usize,
        most: usize,
        shuns_conflicts: bool,
    ) -> Option<Vec<usize>> {
        if let Some(chosen) = &self.chosen {
            return chosen.iter().all(|&it| self.held(it, threads) <= most).then(|| chosen.clone());
        }
        let [formula, between, conflict] = self.costs;
        // For each divisor: the least cost of passes that multiply to it, and the last radix.
        let mut best: Vec<Option<(f64, usize)>> = vec![Some((0.0, 1))];
        let position = |length: usize| self.lengths.partition_point(|&it| it < length);
        for &length in self.lengths.iter().skip(1) {
            let options =
                self.radices.iter().filter(|it| length % it.points == 0).filter_map(|radix| {
                    let (before, _) = best[position(length / radix.points)]?;
                    let held = Some(self.held(radix.points, threads)).filter(|&it| it <= most)?;
                    let per_point = match radix.points == length {
                        true if shuns_conflicts && self.starts_badly(radix, most) => {
                            formula + conflict
                        }
                        true => formula,
                        false => between,
                    };
                    Some((
                        before + held as f64 * (radix.cost / radix.points as f64 + per_point),
                        radix.points,
                    ))
                });
            best.push(options.min_by(|a, b| a.0.total_cmp(&b.0)));
        }
        let (mut radices, mut left) = (Vec::new(), self.lengths.last().copied().unwrap_or(1));
        while left > 1 {
            radices.push(best[position(left)]?.1);
            left /= radices[radices.len() - 1];
        }
        radices.sort_unstable_by(|a, b| b.cmp(a));
        if let Some(first @ 1..) = radices.iter().position(|&it| self.radix(it).can_start)
            && radices.len() > 2
        {
            radices[..=first].rotate_right(1);
        }
        Some(radices)
    }

    /// Adds a thread's instructions with these radices, and gives the most points that it holds.
    pub fn count(&self, radices: &[usize], threads: usize, features: &mut Features) -> usize {
        if radices.is_empty() {
            let points = self.stage.points().div_ceil(threads);
            features.add(&self.formula, points as f64);
            return points;
        }
        for (number, &radix) in radices.iter().enumerate() {
            let held = self.held(radix, threads);
            features.add(&self.radix(radix).codelet, (held / radix) as f64);
            features.add(if number == 0 { &self.formula } else { &self.between }, held as f64);
        }

        radices.iter().map(|&radix| self.held(radix, threads)).fold(0, usize::max)
    }
}
