//! Placing a schedule's buffers. Those that are never live together share memory, and the outputs
//! serve as well until they are written.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use crate::{Base, Schedule};

const ALIGNMENT: usize = 256;

/// Where a schedule's buffers lie.
pub struct Placement {
    /// The size of the one allocation that a rank needs beside its arrays and tables.
    pub bytes: usize,
    /// For each buffer the output that it lies in, or else the allocation, and its offset there.
    pub buffers: Vec<(Option<usize>, usize)>,
    /// The offset of each stage's workspace in the allocation.
    pub workspaces: Vec<usize>,
}

struct Block {
    bytes: usize,
    /// Stage `s` is at time `2s`, and the round after it at `2s + 1`.
    life: RangeInclusive<usize>,
    /// The size of its elements, if it may lie in an output.
    alignment: Option<usize>,
}

impl Schedule {
    fn lives(&self) -> HashMap<Base, RangeInclusive<usize>> {
        let stages = self.stages.iter().enumerate().flat_map(|(at, stage)| {
            stage.iter().flat_map(|it| &it.arrays).map(move |&it| (it, 2 * at))
        });
        let rounds = self.rounds.iter().enumerate().flat_map(|(at, round)| {
            let packed =
                round.packs.iter().chain(&round.unpacks).flat_map(|it| &it.ends).map(|it| it.0);
            round
                .sends
                .iter()
                .chain(&round.receives)
                .map(|it| it.place)
                .chain(packed)
                .map(move |it| (it.base, 2 * at + 1))
        });
        let mut lives = HashMap::new();
        for (base, time) in stages.chain(rounds) {
            let life = lives.entry(base).or_insert(time..=time);
            *life = time.min(*life.start())..=time.max(*life.end());
        }
        lives
    }

    /// Places the buffers, and a workspace of each of these sizes for its stage.
    pub fn place(&self, workspaces: &[usize]) -> Placement {
        let lives = self.lives();
        let buffers = self.buffers.iter().enumerate().map(|(at, &(dtype, bytes))| {
            match lives.get(&Base::Scratch(at)) {
                Some(life) => Block { bytes, life: life.clone(), alignment: Some(dtype.size()) },
                None => Block { bytes: 0, life: 0..=0, alignment: None },
            }
        });
        let work = workspaces.iter().enumerate().map(|(at, &bytes)| Block {
            bytes,
            life: 2 * at..=2 * at,
            alignment: None,
        });
        let blocks = Vec::from_iter(buffers.chain(work));
        let mut order = Vec::from_iter(0..blocks.len());
        order.sort_by_key(|&it| (*blocks[it].life.start(), usize::MAX - blocks[it].bytes));

        let mut places = vec![(None, 0); blocks.len()];
        for (count, &index) in order.iter().enumerate() {
            let Block { bytes, life, alignment } = &blocks[index];
            // The blocks are in the order of their births, so an earlier one is live unless it has ended.
            let live =
                || order[..count].iter().filter(|&&it| blocks[it].life.end() >= life.start());
            let first_gap = |home| {
                let mut taken = Vec::from_iter(
                    live()
                        .filter(|&&it| places[it].0 == home)
                        .map(|&it| (places[it].1, blocks[it].bytes)),
                );
                taken.sort_unstable();
                taken.into_iter().fold(0, |offset: usize, (start, length)| {
                    match offset + bytes <= start {
                        true => offset,
                        false => offset.max((start + length).next_multiple_of(ALIGNMENT)),
                    }
                })
            };
            let in_output = self.outputs.iter().enumerate().find_map(|(at, &(dtype, room))| {
                let is_free = lives.get(&Base::Output(at))?.start() > life.end()
                    && (*alignment)? <= dtype.size();
                let offset = first_gap(Some(at));
                (is_free && offset + bytes <= room).then_some((Some(at), offset))
            });
            places[index] = in_output.unwrap_or_else(|| (None, first_gap(None)));
        }
        let ends = places
            .iter()
            .zip(&blocks)
            .filter(|it| it.0.0.is_none() && it.1.bytes > 0)
            .map(|(place, block)| place.1 + block.bytes);
        let bytes = ends.max().unwrap_or(0);
        let workspaces = places.split_off(self.buffers.len()).into_iter().map(|it| it.1).collect();
        Placement { bytes, buffers: places, workspaces }
    }
}
