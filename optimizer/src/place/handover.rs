//! What a kernel saves by taking a value from its producer through the cache, in a relay.

use fftsmith_ir::Feature;

use super::classes::Classes;
use super::draft::{Read, Source, Work};
use super::job::{Home, Job};
use crate::index::Index;
use crate::machine::Machine;
use crate::term::{Generator, Op};

/// The share of what overwriting a temporary saves that discarding it does, as measured in a copy.
const DISCARDED: f64 = 0.8;

/// The ways in which a kernel's accesses to an array fall into slabs: how many, and of what size.
pub(super) type Slabs = Vec<(Index, usize)>;

impl Job {
    fn slabs<'a>(&self, accesses: impl Iterator<Item = &'a Read>, classes: &Classes) -> Slabs {
        let offset = |read: &Read| {
            let (tile, tensor) = (&self.tiling.tiles[read.stage], &classes.all[read.class].tensor);
            (Index::flatten(&read.at, &tensor.shape).at(&tile.position), tensor.dtype.size())
        };
        let offsets: Vec<(Index, usize)> = accesses.map(offset).collect();
        let grid = Vec::from_iter(
            self.estimate.grid.iter().map(|&it| (it, self.draft.stages[0].shape[it].clone())),
        );
        let of_axes = |axes: usize| {
            let (count, slab) = Index::slab(&grid, axes)?;
            let mut sizes =
                offsets.iter().map(|(offset, size)| Some(offset.pitch_of(&slab)? * size));
            let bytes = sizes.next()??;
            sizes.all(|it| it == Some(bytes)).then_some((count, bytes))
        };
        (1..=grid.len()).filter_map(of_axes).collect()
    }

    /// The slabs of what it stores.
    pub(super) fn stored_slabs(&self, classes: &Classes) -> Slabs {
        self.slabs(self.draft.writes.iter().map(|it| &self.draft.reads[it.read]), classes)
    }

    /// The bytes of the cache that are left for slabs while it runs.
    fn room(&self, classes: &Classes, machine: &Machine) -> usize {
        let length = |stage: &super::draft::Stage| match stage.work {
            Work::Transform { axis, .. } => stage.shape[axis].as_usize(),
            _ => None,
        };
        machine
            .relay_room(self.draft.stages.iter().filter_map(length))
            .saturating_sub(self.table_bytes(classes))
    }

    fn table_bytes(&self, classes: &Classes) -> usize {
        let table = |read: &Read| match (&classes.all[read.class], &read.source) {
            (class, &Source::Node(node, _)) => match &class.nodes[node].op {
                Op::Generate(Generator::Entry(table), ..) => {
                    table.entries() * class.tensor.dtype.size()
                }
                _ => 0,
            },
            _ => 0,
        };
        self.draft.reads.iter().map(table).sum()
    }

    /// The time by which its estimate is shorter for what it takes over.
    pub(super) fn handed_saving(&self, machine: &Machine) -> f64 {
        let mut features = self.estimate.features.clone();
        features[Feature::Streamed] += std::mem::take(&mut features[Feature::Relayed]);
        features[Feature::RelayedFull] = 0.0;
        features.time(&machine.target.costs) - self.estimate.time
    }

    /// Counts its loads of `class` as relayed, if they keep to the slabs that `producer` stores. They
    /// never reach memory either, since it overwrites or discards them.
    pub(super) fn take_over(
        &mut self,
        class: usize,
        (producer, stored): (&Self, &Slabs),
        classes: &Classes,
        machine: &Machine,
    ) {
        let room = self.room(classes, machine).min(producer.room(classes, machine));
        if stored.iter().all(|slabs| slabs.1 > room) {
            return;
        }
        let loads =
            self.draft.reads.iter().filter(|it| it.class == class && it.source == Source::Memory);
        let common = self.slabs(loads, classes).into_iter().filter(|it| stored.contains(it));
        let tables = self.table_bytes(classes) + producer.table_bytes(classes);
        let fits = |&slab: &usize| slab <= room && machine.suits_tables(slab, tables);
        let Some(slab) = common.map(|it| it.1).min().filter(fits) else { return };
        let root = self.draft.roots[0];
        let [read, written] = [class, root].map(|it| classes.bytes(it, machine));
        // A temporary can only live in an output that is as large.
        let is_housed = read <= written || !classes.outputs.contains(&Some(root));
        let overwritten = is_housed && self.rewrites(class, Home::Temporary(root), classes);
        let features = &mut self.estimate.features;
        let bytes = (read + if overwritten { read.min(written) } else { DISCARDED * read })
            .min(features[Feature::Streamed]);
        features[Feature::Streamed] -= bytes;
        features[Feature::Relayed] += bytes;
        features[Feature::RelayedFull] += bytes * slab as f64 / machine.relay_bytes as f64;
        self.estimate.time = features.time(&machine.target.costs);
    }
}
