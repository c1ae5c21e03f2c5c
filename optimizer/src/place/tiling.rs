//! Finds the axes that a kernel's stages must hold on the chip.
//!
//! An axis of a stage is inner, and wholly in its tile, if it is transformed or if its readers want
//! more than one index of it for a row. Otherwise its index is a function of the row. A reader's
//! axis on which an inner index depends becomes inner too: if it did not, each of its indices would
//! compute the whole tile again.

use super::draft::{Draft, Source, Work};
use super::tile::{Tile, Tiling};
use crate::index::Index;
use crate::schedule::{FIRST_INNER, ITERATION};
use crate::term::arithmetic;

/// What one attempt to tile found.
enum Attempt {
    Tiled(Vec<Tile>),
    /// These axes of this stage must be inner too.
    Widen(usize, u64),
    Impossible,
}

fn attempt(draft: &Draft, required: &[u64]) -> Attempt {
    let mut tiles: Vec<Tile> = Vec::with_capacity(draft.stages.len());
    for (number, stage) in draft.stages.iter().enumerate() {
        let readers =
            || draft.reads.iter().filter(move |read| read.source == Source::Stage(number));
        let (mut inner, mut shape, mut position) = (0, Vec::new(), Vec::new());
        for (axis, extent) in stage.shape.iter().enumerate() {
            let mut wanted = readers().map(|read| {
                let (index, reader) = (&read.at[axis], &tiles[read.stage]);
                (index.variables() & reader.inner == 0).then(|| index.at(&reader.position))
            });
            let outer = match stage.work {
                Work::Accumulate { axis: own, .. } if own == axis => {
                    Some(Index::variable(ITERATION, extent))
                }
                _ if extent.as_const() == Some(1) => Some(0.into()),
                _ if required[number] >> axis & 1 == 1 => None,
                Work::Store => Some(Index::variable(axis, extent)),
                _ => wanted
                    .next()
                    .flatten()
                    .filter(|first| wanted.all(|it| it.as_ref() == Some(first))),
            };
            if let Some(index) = outer {
                if required[number] >> axis & 1 == 1 && extent.as_const() != Some(1) {
                    return Attempt::Impossible;
                }
                position.push(index);
                continue;
            }
            for read in readers() {
                let spread = read.at[axis].variables() & !tiles[read.stage].inner;
                if spread != 0 {
                    return Attempt::Widen(read.stage, spread);
                }
            }
            let Some(extent) = extent.as_usize() else { return Attempt::Impossible };
            position.push(Index::variable(FIRST_INNER + shape.len(), extent));
            shape.push(extent);
            inner |= 1 << axis;
        }
        tiles.push(Tile { inner, shape, position: position.into() });
    }
    Attempt::Tiled(tiles)
}

impl Tiling {
    pub fn of(draft: &Draft) -> Option<Self> {
        let loops =
            draft.stages.iter().filter(|stage| matches!(stage.work, Work::Accumulate { .. }));
        if loops.count() > 1 || draft.stages.iter().any(|stage| stage.shape.len() > ITERATION) {
            return None;
        }
        let own = |work: Work| if let Work::Transform { axis, .. } = work { 1 << axis } else { 0 };
        let mut required: Vec<u64> = draft.stages.iter().map(|stage| own(stage.work)).collect();
        let tiles = loop {
            match attempt(draft, &required) {
                Attempt::Tiled(tiles) => break tiles,
                Attempt::Widen(stage, axes) if axes & !required[stage] != 0 => {
                    required[stage] |= axes
                }
                Attempt::Widen(..) | Attempt::Impossible => return None,
            }
        };
        let bytes =
            |stage: usize| tiles[stage].points().saturating_mul(draft.stages[stage].dtype.size());
        // A stage's results stay until its last reader of more than single elements has run.
        let mut live: Vec<usize> =
            (0..tiles.len()).map(|stage| if stage == 0 { 0 } else { bytes(stage) }).collect();
        for (stage, tile) in tiles.iter().enumerate().skip(1) {
            let reads = draft.reads.iter().filter(|read| read.source == Source::Stage(stage));
            let whole =
                reads.filter(|read| tile.inner_indices(&read.at).any(|it| it.as_const().is_none()));
            let last = whole.map(|read| read.stage).min().unwrap_or(stage);
            let waits = live.iter_mut().take(stage).skip(last + 1);
            waits.for_each(|live| *live = live.saturating_add(bytes(stage)));
        }
        let real = |stage: usize| arithmetic(draft.stages[stage].dtype, false);
        let part = |stage: usize| tiles[stage].points().saturating_mul(real(stage).size());
        Some(Self {
            live_bytes: live.into_iter().fold(part(0), usize::max),
            part_bytes: (1..tiles.len()).map(part).max().unwrap_or(0),

            tiles,
        })
    }
}
