//! Versions of a formula for blocks of vectors that meet no edge.
//!
//! In most of a padded, rolled or joined array, every index is linear and every selection by position
//! goes one way. One test then serves a whole block of vectors, which need no masks and no clamps.

use std::rc::Rc;

use fftsmith_optimizer::{Action, FormulaStep, Generator, Index, Stage};

use super::sites::{Frame, Role, Site};
use super::spacing::{extremes, likely, linear_near};
use super::state::Loops;
use crate::writer::{LANE, by_lane};

/// The most versions that a formula gets, beside the general one.
const MOST_REGIMES: usize = 2;

/// Where all its guards are 0 or more, a block is these sites.
pub(super) struct Regime {
    pub guards: Vec<Index>,
    pub sites: Vec<Site>,
}

/// What each index is within a regime.
type Known<'a> = Vec<((Role, &'a Index), Index)>;

fn indices(stage: &Stage) -> Vec<(Role, &Index)> {
    let mut all = Vec::new();
    for (step, _) in &stage.steps {
        match step {
            FormulaStep::Generate(Generator::Natural, index) => all.push((Role::Sign, index)),
            FormulaStep::Load(_, index) | FormulaStep::Generate(_, index) => {
                all.push((Role::Value, index))
            }
            FormulaStep::Recall(_, at) => all.extend(at.iter().map(|it| (Role::Value, it))),
            _ => {}
        }
    }
    if let Action::Store(stores) = &stage.action {
        all.extend(
            stores.iter().flat_map(|it| [(Role::Value, &it.offset), (Role::Sign, &it.guard)]),
        );
    }
    all
}

impl Loops<'_> {
    /// The likeliest regimes of the block with these `numbers`, which lies along the lanes.
    pub fn regimes(&self, stage: usize, numbers: &[Index]) -> Vec<Regime> {
        let frame = self.frame(stage);
        let (lanes, wide) = (frame.lanes, frame.lanes * self.plan.stages[stage].block[frame.axis]);
        let (start, last) = (&numbers[frame.axis] * wide, Index::from(wide - 1));
        let at = |first: usize, lanes: usize| {
            let mut at = numbers.to_vec();
            at[frame.axis] = &start + first + Index::variable(LANE, lanes);
            Site::new(at, (lanes - 1).into())
        };
        let (Frame { extents, .. }, position) =
            (&frame, self.rows.position(&at(0, wide), &self.iteration));
        let indices = indices(&self.kernel.stages[stage])
            .into_iter()
            .map(|(role, it)| (role, it, it.at(&position)));
        let indices = Vec::from_iter(indices.filter(|it| by_lane(it.2.variables())));

        // What holds at each eighth of the way through the loops, with how often it does.
        let mut found: Vec<((Vec<Index>, Vec<_>), usize)> = Vec::new();
        for eighths in [4, 3, 5, 2, 6, 1, 7] {
            let (mut guards, mut known) = (vec![&extents[frame.axis] - wide - &start], Vec::new());
            for (role, index, placed) in &indices {
                let simpler = match role {
                    Role::Value => linear_near(placed, &last, eighths),
                    Role::Sign => extremes(placed, &last).and_then(|[low, high]| {
                        let ways = [(low, 0), (-&high - 1, -1)].into_iter();
                        ways.map(|(guard, sign)| (vec![guard], Index::from(sign)))
                            .find(|it| likely(&it.0[0], eighths) >= 0)
                    }),
                };
                if let Some((own, simpler)) = simpler {
                    guards.extend(own);
                    known.push(((*role, *index), simpler));
                }
            }
            guards.retain(|guard| guard.bounds().0 < 0);
            match found.iter_mut().find(|it| it.0.0 == guards) {
                Some(same) => same.1 += 1,
                None => found.push(((guards, known), 1)),
            }
        }
        found.sort_by_key(|it| std::cmp::Reverse((it.0.1.len(), it.1)));
        let regime = |((guards, known), _): ((_, Known<'_>), _)| {
            let site = |first: usize| {
                let lane = Index::variable(LANE, lanes) + first;
                let known = known.iter().map(|((role, index), it)| {
                    ((*role, (*index).clone()), it.replaced(LANE, &lane))
                });
                Site { known: Rc::new(known.collect()), ..at(first, lanes) }
            };
            Regime { guards, sites: (0..wide).step_by(lanes).map(site).collect() }
        };
        found.into_iter().take(MOST_REGIMES).map(regime).collect()
    }
}
