//! Counts the features of a kernel that placement considers, and finds its best rows.
//!
//! [`Features::time`] weighs them. Its unit is the time in which the device copies one byte.

use fftsmith_ir::{Feature, Features};

use super::access::Access;
use super::block::Block;
use super::classes::Classes;
use super::draft::{Draft, Read, Source, Work};
use super::panel::Panel;
use super::tile::Tiling;
use crate::call_class::{ArrayClass, Spacing};
use crate::index::{Index, Kind};
use crate::machine::Machine;
use crate::schedule::{FIRST_INNER, Fastest, ITERATION};
use crate::term::{Generator, Op, Pointwise};
use crate::work::Tally;

/// The most rows that a workgroup is asked to take.
const MOST_ROWS: usize = 64;

/// The planner gives small tiles more rows than they ask for: at least as many as fill these bytes,
/// if each row takes 8 or more.
const LEAST_WORKGROUP_BYTES: usize = 2048;

/// A unit is busy with an eighth of its capacity in flight, and can take twice its share of the
/// device's traffic.
const BUSY_SHARE: f64 = 0.125;
const MOST_UNIT_SHARE: f64 = 2.0;

/// The waves that keep a unit busy with arithmetic.
const BUSY_WAVES: usize = 4;
/// The points that a thread usually has of a row's largest tile.
const THREAD_POINTS: usize = 16;

/// Rows leave the order of memory only if that saves this share of the traffic, since workgroups that
/// are far apart share no pages.
const WORTH_TURNING: f64 = 0.05;

/// A CPU lays its lanes along a tile of more points than this, rather than across rows.
const LARGE_TILE: usize = 256;

/// The operations of an index that hide in an access: a base and an offset.
const FREE_INDEX_WEIGHT: u32 = 2;

/// How a kernel is best laid over the device, and what it then costs.
#[derive(Clone)]
pub(crate) struct Estimate {
    pub time: f64,
    pub features: Features,
    /// The variables of the grid, the fastest last.
    pub grid: Vec<usize>,
    pub rows: usize,
    /// The rows that a thread computes together, if they share loads.
    pub block: Option<Block>,
    pub panel: Option<Panel>,
    /// For each stage of the draft.
    pub fastest: Vec<Option<Fastest>>,
}

/// No kernel that stores these roots costs less.
pub(super) fn floor(roots: &[usize], classes: &Classes, machine: &Machine) -> f64 {
    let bytes = |&root: &usize| classes.bytes(root, machine);
    let costs = &machine.target.costs;
    let cheapest = if machine.expects_relays() { Feature::Relayed } else { Feature::Streamed };
    costs[Feature::Launch] * machine.units as f64
        + costs[cheapest] * roots.iter().map(bytes).sum::<f64>()
}

struct Model<'a> {
    draft: &'a Draft,
    tiling: &'a Tiling,
    classes: &'a Classes,
    machine: &'a Machine,
    /// The number of rows.
    rows: f64,
    /// The points that each stage evaluates.
    points: Vec<f64>,
    /// The share of the loads that is left in blocks of rows.
    loads: f64,
}

impl Model<'_> {
    /// The offset in memory that a read goes to, and the elements of that array.
    fn target_of(&self, read: &Read) -> Option<(Index, f64)> {
        let class = &self.classes.all[read.class];
        let offset = match read.source {
            Source::Node(node, _) => match &class.nodes[node].op {
                Op::Input(_, shape, _) if !shape.is_empty() => {
                    self.array(read.class).packed_offset(&read.at, shape)
                }
                Op::Generate(Generator::Entry(_), index, ..) => index.at(&read.at),
                _ => return None,
            },
            Source::Memory => Index::flatten(&read.at, &class.tensor.shape),
            _ => return None,
        };
        Some((offset, self.machine.estimate(&class.tensor.elements())))
    }

    /// The blocks of rows that save the most loads, in a kernel that is only a formula.
    fn block(&self, grid: &[usize]) -> Option<Block> {
        let [store] = &self.draft.stages[..] else { return None };
        (!self.scatters()).then_some(())?;
        let offset = |read: &Read| {
            let (offset, _) = self.target_of(read)?;
            Some((read.class, offset.at(&self.tiling.tiles[0].position)))
        };
        let offsets: Vec<(usize, Index)> = self.draft.reads.iter().filter_map(offset).collect();
        // Neighbouring threads keep the last axis.
        let axes = grid
            .iter()
            .rev()
            .skip(1)
            .filter_map(|&axis| Some((axis, store.shape[axis].as_usize()?)));
        axes.filter_map(|(axis, extent)| Block::along(axis, extent, &offsets))
            .min_by(|a, b| a.loads.total_cmp(&b.loads))
    }

    fn scatters(&self) -> bool {
        self.classes.all[self.draft.roots[0]].is_scatter()
    }

    /// The panel that saves the most loads, in a contraction that has no tiles.
    fn panel(&self, grid: &[usize]) -> Option<Panel> {
        let Self { draft, tiling, classes, machine, .. } = *self;
        let multiplies = |read: &&Read| {
            matches!(read.node(classes), Some((Op::Pointwise(Pointwise::MultiplyAdd), _)))
        };
        let product = draft.reads.iter().find(multiplies)?;
        (tiling.tiles.iter().all(|tile| tile.inner == 0) && !self.scatters()).then_some(())?;
        let moved_by = |read: &Read| {
            Some(self.target_of(read)?.0.at(&tiling.tiles[read.stage].position).variables())
        };
        let loads = Vec::from_iter(
            draft.reads.iter().filter(|it| it.stage == product.stage).filter_map(moved_by),
        );
        let grid = Vec::from_iter(
            grid.iter().map(|&it| (it, machine.estimate(&draft.stages[0].shape[it]))),
        );
        // Enough panels must be left for a few waves on each unit.
        let threads = BUSY_WAVES * machine.units * machine.target.wave_size as usize;
        Panel::best(
            &grid,
            &loads,
            classes.all[product.class].tensor.dtype.size(),
            self.rows / threads as f64,
        )
    }

    fn access(&self, read: &Read, offset: &Index) -> Access {
        let tile = &self.tiling.tiles[read.stage];
        let transposed = self.draft.transposed_table(read, self.tiling, self.classes);
        let offset = transposed.map_or_else(|| offset.at(&tile.position), |it| it.1);
        let element = self.classes.all[read.class].tensor.dtype.size() as f64;
        let axis = |variable: usize| {
            let extent = match variable {
                FIRST_INNER.. => tile.shape[variable - FIRST_INNER] as f64,
                ITERATION => 1.0,
                _ => self.machine.estimate(&self.draft.stages[0].shape[variable]),
            };
            (variable, self.machine.stride(&offset, variable) * element, extent)
        };
        let bits = offset.variables();
        let variables = (0..64).filter(|variable| bits >> variable & 1 == 1);
        let mut axes: Vec<_> = variables.map(axis).filter(|axis| axis.1 > 0.0).collect();
        axes.sort_by(|a, b| a.1.total_cmp(&b.1));
        let is_strided = self.array(read.class).spacing != Spacing::Packed;
        let is_operand = self.classes.operand(read.class).is_some();
        Access { stage: read.stage, element, is_strided, is_operand, axes, ..Access::default() }
    }

    /// How a class lies in memory.
    fn array(&self, class: usize) -> ArrayClass {
        self.classes.operand(class).map_or(ArrayClass::PLAIN, |it| self.machine.call.array(it))
    }

    /// One access for each array and stage; the first read of an array stands for the others.
    fn accesses(&self) -> Vec<Access> {
        let mut accesses: Vec<Access> = Vec::new();
        let mut seen: Vec<(usize, usize, f64, Index)> = Vec::new();
        for read in &self.draft.reads {
            let Some((offset, elements)) = self.target_of(read) else { continue };
            let points = self.points[read.stage] * self.loads;
            let known = seen.iter().position(|it| (it.0, it.1) == (read.stage, read.class));
            let number = known.unwrap_or_else(|| {
                seen.push((read.stage, read.class, elements, offset.clone()));
                accesses.push(self.access(read, &offset));
                accesses.len() - 1
            });
            let fresh = points.min(seen[number].2);
            seen[number].2 -= fresh;
            let access = &mut accesses[number];
            access.fresh += fresh * access.element;
            access.repeated += (points - fresh) * access.element;
            access.array = elements * access.element;
            if known.is_some() {
                let apart = (offset - &seen[number].3).at(&self.tiling.tiles[read.stage].position);
                let apart = apart.filter(|atom, _| atom.variables() >> ITERATION == 0);
                let (low, high) = apart.bounds();
                // Along a named extent the bounds say nothing: they do not tell a roll from a mirror.
                let distance = match (high as f64 - low as f64) / 2.0 {
                    bound if bound <= elements => bound,
                    _ => 2.0 * self.machine.at_a_quarter(&apart).unsigned_abs() as f64,
                };
                // Between two columns lie those of all rows of the grid in between.
                let is_column = access.axes.first().is_some_and(|axis| axis.0 < ITERATION);
                let height = if is_column { self.tiling.tiles[read.stage].points() } else { 1 };
                let reach = elements.min(distance * height as f64);
                access.reach = access.reach.max(reach * access.element);
            }
        }
        for (root, &class) in self.draft.roots.iter().enumerate() {
            let tensor = &self.classes.all[class].tensor;
            if let Some(write) = self.draft.writes.iter().find(|write| write.root == root) {
                let read = &self.draft.reads[write.read];
                let offset = self.array(class).packed_offset(&read.at, &tensor.shape);
                let fresh = self.machine.estimate(&tensor.bytes());
                accesses.push(Access { fresh, ..self.access(read, &offset) });
            }
        }
        accesses
    }

    /// Whether a read of a stage can stay in the thread that computed the element.
    fn stays_in_thread(&self, read: &Read, stage: usize) -> bool {
        let (from, to) = (&self.tiling.tiles[stage], &self.tiling.tiles[read.stage]);
        let axis = |stage: usize| match self.draft.stages[stage].work {
            Work::Transform { axis, .. } => Some(self.tiling.tiles[stage].position[axis].clone()),
            _ => None,
        };
        let wanted = from.inner_indices(&read.at).map(|index| index.at(&to.position));
        wanted.eq(from.inner_indices(&from.position).cloned())
            && axis(stage).zip(axis(read.stage)).is_none_or(|(a, b)| a == b)
    }

    fn instructions(&self) -> Features {
        let mut features = Features::default();
        for read in &self.draft.reads {
            let class = &self.classes.all[read.class];
            let is_blocked = self.loads < 1.0 && self.target_of(read).is_some();
            let points = self.points[read.stage] * if is_blocked { self.loads } else { 1.0 };
            if !matches!(read.source, Source::Node(..)) {
                let weights = read.at.iter().map(|it| it.work().saturating_sub(FREE_INDEX_WEIGHT));
                features[Feature::Integer] += points * f64::from(weights.sum::<u32>());
            }
            let mut tally = Tally::new(&mut features, class.tensor.dtype, points);
            match read.source {
                Source::Node(node, _) => match &class.nodes[node].op {
                    Op::Input(..) => self.count_access(&mut tally, read.class),
                    Op::Generate(generator, ..) => tally.generator(generator),
                    Op::Pointwise(op) => tally.pointwise(*op),
                    _ => {}
                },
                Source::Stage(_) if read.at.iter().all(|index| index.variables() == 0) => {}
                Source::Stage(stage) if self.stays_in_thread(read, stage) => {}
                Source::Stage(_) => tally.exchange(),
                Source::Memory | Source::Undecided => self.count_access(&mut tally, read.class),
            }
        }
        features[Feature::Integer] +=
            f64::from(self.machine.target.vector_bytes) * self.looked_up_again();
        for (stage, &points) in self.draft.stages.iter().zip(&self.points) {
            let mut tally = Tally::new(&mut features, stage.dtype, points);
            match stage.work {
                Work::Transform { axis, .. } => {
                    tally.transform(stage.shape[axis].as_usize().unwrap_or(1))
                }
                Work::Store => {
                    let roots = self.draft.writes.iter().map(|write| self.draft.roots[write.root]);
                    roots.for_each(|root| self.count_access(&mut tally, root));
                }
                // Keeping a value for other threads is about as much as storing it.
                Work::Hold => tally.moves(Feature::Access, 1.0),
                Work::Accumulate { fold, .. } => tally.accumulation(fold),
            }
        }
        features
    }

    /// The points that are read from large tiles through a table of positions, beyond once for each.
    /// A CPU's lanes lie along such a tile, and each then has a few instructions of its own.
    fn looked_up_again(&self) -> f64 {
        let has_lookup =
            |index: &Index| index.terms().iter().any(|it| matches!(it.0.kind(), Kind::Lookup(..)));
        let of_stage = |stage: usize| {
            let reads = self
                .draft
                .reads
                .iter()
                .filter(|it| it.source == Source::Stage(stage) && it.at.iter().any(has_lookup));
            (reads.map(|it| self.points[it.stage]).sum::<f64>() - self.points[stage]).max(0.0)
        };
        (0..self.points.len())
            .filter(|&it| self.tiling.tiles[it].points() > LARGE_TILE)
            .map(of_stage)
            .sum()
    }

    fn count_access(&self, tally: &mut Tally, class: usize) {
        let is_free = self.array(class).spacing == Spacing::Free;
        tally.moves(if is_free { Feature::StridedAccess } else { Feature::Access }, 1.0);
    }

    /// All features, for this order of the grid and this many rows in a workgroup.
    fn features(
        &self,
        accesses: &[Access],
        instructions: &Features,
        grid: &[usize],
        rows: usize,
    ) -> Features {
        let (mut features, machine) = (instructions.clone(), self.machine);
        let filling = LEAST_WORKGROUP_BYTES / self.tiling.live_bytes.max(8);
        accesses.iter().for_each(|it| it.count(&mut features, grid, rows.max(filling), machine));
        let held = rows as f64;
        features.repeat((held / self.rows).max(1.0));
        // The fewer workgroups share a unit, the less one's arithmetic hides behind another's loads.
        let crowding = held * self.tiling.live_bytes as f64 / machine.capacity as f64;
        features[Feature::Crowded] = crowding;
        features[Feature::CrowdedExposed] = crowding;
        let share = if machine.target.is_cpu() { 1.0 } else { (crowding / BUSY_SHARE).min(1.0) };
        let busy = (self.rows / held).ceil() * share * MOST_UNIT_SHARE;
        features[Feature::IdleUnits] = (machine.units as f64 / busy - 1.0).max(0.0);
        features[Feature::Launch] = machine.units as f64;
        features
    }
}

impl Estimate {
    pub fn of(
        draft: &Draft,
        tiling: &Tiling,
        classes: &Classes,
        machine: &Machine,
    ) -> Option<Self> {
        let (store, tile) = (&draft.stages[0], &tiling.tiles[0]);
        let outer =
            |&axis: &usize| tile.inner >> axis & 1 == 0 && tile.position[axis].as_const().is_none();
        let natural: Vec<usize> = (0..store.shape.len()).filter(outer).collect();
        let rows: f64 = natural.iter().map(|&axis| machine.estimate(&store.shape[axis])).product();
        let iterations = draft.stages.iter().find_map(|stage| match stage.work {
            Work::Accumulate { axis, .. } => Some(machine.estimate(&stage.shape[axis])),
            _ => None,
        });
        // All threads of a row go through a loop, even if its tile has too few points for them.
        let threads = tiling.tiles.iter().map(|it| it.points()).fold(1, usize::max) / THREAD_POINTS;
        let points =
            tiling.tiles.iter().map(|tile| match iterations.filter(|_| tile.is_repeated()) {
                Some(iterations) => rows * tile.points().max(threads) as f64 * iterations,
                None => rows * tile.points() as f64,
            });
        let mut model =
            Model { draft, tiling, classes, machine, rows, points: points.collect(), loads: 1.0 };
        let panel = model.panel(&natural);
        let block = model.block(&natural).filter(|_| panel.is_none());
        model.loads = block.map(|it| it.loads).or(panel.as_ref().map(|it| it.loads)).unwrap_or(1.0);
        let (accesses, instructions) = (model.accesses(), model.instructions());

        let fresh: f64 = accesses.iter().map(|it| it.fresh).sum();
        let mut grids: Vec<Vec<usize>> = Vec::new();
        for access in accesses.iter().rev() {
            let mut grid = natural.clone();
            let rank = |variable: &usize| access.axes.iter().position(|axis| axis.0 == *variable);
            grid.sort_by_key(|variable| std::cmp::Reverse(rank(variable).unwrap_or(usize::MAX)));
            // Rows that want the same part of a large array may follow each other instead.
            let mut turned = grid.clone();
            turned.sort_by_key(|&variable| {
                access.missed(&grid, machine) > WORTH_TURNING * fresh
                    && !access.moves_with(variable)
            });
            for grid in [grid, turned] {
                if !grids.contains(&grid) {
                    grids.push(grid);
                }
            }
        }
        let counts = (0..=MOST_ROWS.ilog2())
            .map(|power| 1 << power)
            .filter(|&count| tiling.fits(machine, count));
        let options = counts.flat_map(|count| grids.iter().map(move |grid| (grid, count)));
        let features = |grid, count| model.features(&accesses, &instructions, grid, count);
        let timed = options
            .map(|(grid, count)| (features(grid, count).time(&machine.target.costs), grid, count));
        let (time, grid, rows) = timed.min_by(|a, b| a.0.total_cmp(&b.0))?;

        let fastest = |stage: usize| {
            let own =
                accesses.iter().filter(|access| access.stage == stage && !access.axes.is_empty());
            let largest = own.max_by(|a, b| a.traffic(machine).total_cmp(&b.traffic(machine)))?;
            largest.axes.iter().find_map(|&(variable, ..)| match variable {
                FIRST_INNER.. => Some(Fastest::Axis(variable - FIRST_INNER)),
                _ => (grid.last() == Some(&variable)).then_some(Fastest::Rows),
            })
        };
        let fastest = (0..draft.stages.len()).map(fastest).collect();
        Some(Self {
            time,
            features: features(grid, rows),
            grid: grid.clone(),
            rows,
            block,
            panel,
            fastest,
        })
    }
}
