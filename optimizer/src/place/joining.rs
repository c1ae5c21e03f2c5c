//! Joins kernels that store temporaries of one shape.
//!
//! A search grows a kernel from a single temporary. So a formula of a shared value, such as the next
//! state of a solver, has a pass over memory to itself, and so does each of several transforms of one
//! array. Here a kernel takes on the stores of a later one wherever that costs less than both.

use std::collections::BTreeSet;

use super::classes::MOST_STORES;
use super::{Best, Placer};

/// What a kernel that stays apart is taken to cost, over its estimate. Estimates overrate the crowding
/// of joined transforms: on an H200, the joins that this adds make a Navier-Stokes solver 8% faster.
const APART: f64 = 1.1;

impl Placer<'_> {
    /// The same kernels, in order, or fewer.
    pub(super) fn joined(&mut self, mut kernels: Vec<Best>) -> Vec<Best> {
        let mut later = 1;
        while later < kernels.len() {
            let tried = self.partners(&kernels, later).into_iter().filter_map(|earlier| {
                let both = self.join(&kernels, earlier, later)?;
                // The relay that each of them counts on may never form, and a join saves more.
                let cost = |it: &Best| it.cost + it.job.handed_saving(self.machine);
                let apart = cost(&kernels[earlier]) + APART * cost(&kernels[later]);
                Some((apart - cost(&both), earlier, both))
            });
            match tried.filter(|it| it.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0)) {
                Some((_, earlier, both)) => {
                    kernels[earlier] = both;
                    kernels.remove(later);
                }
                None => later += 1,
            }
        }
        self.absorb_producers(&mut kernels);
        kernels
    }

    /// Lets a kernel compute what it loads from another, if no third needs that. No search has tried
    /// it where either stores several values: a shared value had to be loaded while its users were apart.
    fn absorb_producers(&mut self, kernels: &mut Vec<Best>) {
        let mut later = 1;
        while later < kernels.len() {
            let roots = |number: usize| &kernels[number].job.draft.roots;
            let is_private = |class: &usize| {
                let mut users = (0..kernels.len()).filter(|&it| kernels[it].needs.contains(class));
                !self.classes.outputs.contains(&Some(*class))
                    && users.next() == Some(later)
                    && users.next().is_none()
            };
            let producer = (0..later).rfind(|&it| {
                roots(it).len() + roots(later).len() > 2 && roots(it).iter().all(is_private)
            });
            let both = producer.and_then(|earlier| {
                let pair = [&kernels[earlier], &kernels[later]];
                let needs =
                    pair.iter().flat_map(|it| &it.needs).filter(|it| !roots(earlier).contains(it));
                let mut both = self.loading(roots(later), needs.copied().collect())?;
                both.job.homes.clone_from(&pair[1].job.homes);
                (both.cost < pair[0].cost + pair[1].cost).then_some((earlier, both))
            });
            match both {
                Some((earlier, both)) => {
                    kernels[later] = both;
                    kernels.remove(earlier);
                    later -= 1;
                }
                None => later += 1,
            }
        }
    }

    /// The earlier kernels into which one may move: none before the last whose result it needs, and
    /// that one only if it is just a formula. Their own searches have tried the rest.
    fn partners(&self, kernels: &[Best], later: usize) -> Vec<usize> {
        let roots = |number: usize| &kernels[number].job.draft.roots;
        let shape = |number: usize| &self.classes.all[roots(number)[0]].tensor.shape;
        let is_temporary = |number: usize| {
            roots(number).iter().all(|&root| !self.classes.outputs.contains(&Some(root)))
        };
        let Best { job, needs, .. } = &kernels[later];
        let producer = (0..later).rfind(|&it| roots(it).iter().any(|root| needs.contains(root)));
        let first = producer.map_or(0, |it| it + usize::from(job.draft.stages.len() > 1));
        let suits = |&earlier: &usize| {
            is_temporary(earlier)
                && is_temporary(later)
                && shape(earlier) == shape(later)
                && roots(earlier).len() + roots(later).len() <= MOST_STORES
        };
        // The first may hand its result over, and the last is likeliest to be a sibling.
        let mut partners = (first..later).filter(suits);
        [partners.next(), partners.next_back()].into_iter().flatten().collect()
    }

    /// One kernel in the place of the `earlier`, which loads what the two do and stores what others need.
    fn join(&mut self, kernels: &[Best], earlier: usize, later: usize) -> Option<Best> {
        let pair = [&kernels[earlier], &kernels[later]];
        let made = Vec::from_iter(pair.iter().flat_map(|it| it.job.draft.roots.clone()));
        let is_needed = |root: &usize| {
            kernels
                .iter()
                .enumerate()
                .any(|(number, it)| number != later && it.needs.contains(root))
        };
        let roots = Vec::from_iter(made.iter().copied().filter(is_needed));
        let needs = pair.iter().flat_map(|it| &it.needs).filter(|it| !made.contains(it));
        self.loading(&roots, needs.copied().collect())
    }

    /// The best kernel that loads just these classes.
    fn loading(&mut self, roots: &[usize], needs: BTreeSet<usize>) -> Option<Best> {
        self.at_hand = Some(needs.clone());
        let both = self.search(roots).filter(|it| it.needs == needs);
        self.at_hand = None;
        both
    }
}
