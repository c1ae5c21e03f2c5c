//! Costs as named features times a table of weights.
//!
//! Placement and planning count [`Features`]. Each back end has a table of [`Costs`] for its family
//! of targets, which `cargo bench --bench fit` fits to timings. Only basic floating-point operations
//! are used here, so a plan is the same on every host.

mod duration;

use std::hash::{Hash, Hasher};
use std::ops::{Index, IndexMut};

macro_rules! features {
    ($($group:ident: [$($(#[$doc:meta])* $name:ident,)*])*) => {
        /// Something that can be counted of a kernel, and has a weight.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Feature { $($($(#[$doc])* $name,)*)* }

        $(const $group: &[Feature] = &[$(Feature::$name),*];)*

        impl Feature {
            /// Every feature.
            pub const ALL: [Self; COUNT] = [$($(Self::$name,)*)*];
        }

        const COUNT: usize = 0 $(+ $group.len())*;
    };
}

features! {
    // The unit of these weights is one instruction of a thread.
    INSTRUCTIONS: [
        /// An operation in single precision.
        Single,
        /// An operation in double precision.
        Double,
        /// An operation on an index or a mask.
        Integer,
        /// A load or a store of global memory. One of double precision counts twice, here and below.
        Access,
        /// An access whose strides are launch arguments.
        StridedAccess,
        /// A real number that is written to shared memory and read back.
        Exchange,
        /// The loads of a point's twiddle, without its product.
        Twiddle,
        /// The addresses of a butterfly, and the load of its first twiddle.
        Butterfly,
        /// The start of a thread.
        Thread,
        /// The addresses of a point that takes a detour through shared memory to fill cache lines.
        Detour,
        /// The same for a point of a sweep.
        Sweep,
        /// The share of a cache line that the access of a point leaves empty.
        PartialLine,
        /// A store that ends inside a sector, over the share of a line that it fills.
        TornStore,
        /// A vector of a codelet for which a CPU has no register.
        CodeletSpill,
        /// An instruction that moves the lanes of vectors.
        Shuffle,
        /// An access of one lane, or of a few, at an address of its own.
        LaneAccess,
        /// A vector that a CPU stores in its scratch and loads again, beyond the first-level cache.
        SecondLevel,
    ]
    // The unit of these is the time in which the device copies one byte.
    TRAFFIC: [
        /// A byte that goes to or comes from memory, in whole sectors.
        Streamed,
        /// A byte that is loaded again, and comes from a cache.
        Cached,
        /// A byte that a relay hands on through the cache.
        Relayed,
        /// The same, times the share of the cache that its slab takes.
        RelayedFull,
        /// A sector's bytes for each run of adjacent bytes, where all runs are aligned alike.
        EvenRun,
        /// The same where they are not.
        UnevenRun,
        /// A byte of one of the caller's arrays, times the share of the channels that its tile's
        /// stride leaves unused.
        IdleChannels,
    ]
    // Each of these makes the instructions take `1 + weight · count` times as long.
    SLOWDOWNS: [
        /// The lanes of a workgroup's waves that have no work, for each that has.
        IdleLanes,
        /// The factor by which a workgroup is smaller or larger than is usual.
        WorkgroupSize,
        /// 1 if the rows of a workgroup are no power of two.
        UnevenRows,
        /// 1 if an exchange spans several waves, and so needs a real barrier.
        Barrier,
        /// One over the workgroups that share a compute unit.
        FewWorkgroups,
        /// The share that is missing of the data that keeps memory busy.
        Starved,
        /// The square of the registers that hold a thread's points, in 32s.
        Pressure,
        /// How far a thread outgrows the registers that it can have.
        Spill,
        /// A thread's registers over those of the budget, if they come near it.
        OverBudget,
        /// The points of a thread past 16, which make its code long and slow to compile.
        LongThread,
        /// The cycles of shared memory that bank conflicts take, for each useful one.
        Conflicts,
        /// 1 if those are more than is tolerated.
        ManyConflicts,
    ]
    // The features from here to `DURATION` only count towards `Features::duration`. These are in the
    // unit of an instruction.
    CONFLICTS: [
        /// A real number in an exchange whose runs do not line up with the banks.
        Ragged,
        /// A point that comes from a position in a table.
        Gather,
        /// A real number in an exchange that takes two rounds for want of room.
        SplitExchange,
        /// A byte of the cache lines that a load across rows touches and does not want.
        ExtraLines,
/// A real number in an exchange between the threads of rows that do not line up with the banks.
OddRows,
/// As `Detour`, for the waits that it brings.
Detoured,
    ]
    // These are in the unit of traffic.
    MEMORY: [
        /// A byte that goes to or comes from memory.
        Moved,
        /// A byte that a relay hands on.
        Handed,
        /// A byte that is loaded again.
        Reloaded,
        /// A byte of the sectors that a load across rows touches and does not want.
        LoadedSectors,
        /// The same for a store.
        StoredSectors,
        /// The same of a store's cache lines.
        StoredLines,
        /// As `TornStore`.
        TornTraffic,
    ]
    // So are these, if a single workgroup runs on each unit.
    WAITS: [
        /// The start and the end of a workgroup.
        Life,
        /// The same again in a relay, with its counters.
        RelayWait,
        /// An exchange between several waves.
        BarrierWait,
        /// A byte that a workgroup loads or stores.
        LoadWait,
    ]
    // With their weights, these add up to the registers that a thread needs over those that it has.
    DEMANDS: [
        /// The registers that hold its points.
        HeldRegisters,
        /// 1, for its addresses.
        OwnRegisters,
        /// Those of the points of its largest codelet.
        CodeletRegisters,
        /// Those of its points again, if it has several transforms.
        ChainRegisters,
        /// The same if it keeps a value or a sum.
        KeptRegisters,
        /// The same in a relay, whose loads the compiler may not move.
        RelayRegisters,
    ]
    DURATION: [
        /// Not counted: the time of an arithmetic instruction, in the unit of traffic.
        ArithmeticTime,
        /// Not counted: the same for one that moves data.
        MoveTime,
        /// Not counted: the share of its instructions' time that adds to a workgroup's life.
        Serial,
        /// Not counted: how much slower a thread is for the share of registers that it lacks.
        Spilled,
        /// The square of the share of a thread's registers that hold its points.
        Tightness,
        /// One over the waves on a unit, which hide each other's latencies.
        FewWaves,
/// Not counted: the same for the memory, which needs many loads in flight.
FewLoads,
/// The share by which a workgroup's waves fall short of a multiple of a unit's four schedulers,
/// over the workgroups that share the unit.
UnevenWaves,
        /// The cube of the share of shared memory that is taken, which the first-level cache loses.
        FullShared,
/// Not counted: the same for the memory, whose loads wait in that cache.
NarrowCache,
        /// The instructions of a thread, in thousands.
        Code,
        /// The same over the waves of a workgroup, which fetch them together.
        LoneCode,
        /// Not counted: what each thousand costs past those that a unit's cache holds.
        UncachedCode,
    ]
    // These have a place of their own in `Features::time`, or in the size of a tile.
    OTHERS: [
        /// A launch, for each compute unit, in the unit of traffic.
        Launch,
        /// A byte loaded from an array that is too large for a unit's own cache. Traffic takes no less.
        Fetched,
        /// Not counted: the time of an instruction, in the unit of traffic.
        InstructionTime,
        /// Not counted: the share of the shorter of traffic and instructions that does not hide
        /// behind the longer.
        Exposed,
        /// Not counted: the share of a formula's instructions that does not hide behind the other
        /// work of its kernel.
        ExposedFormula,
        /// The share of a unit that a workgroup's tiles take, which adds to that share.
        CrowdedExposed,
        /// The same share, which also slows the whole kernel.
        Crowded,
        /// The compute units that have no workgroup, for each that has.
        IdleUnits,
        /// Not counted: the share of a unit's registers that a workgroup's tiles may take.
        TileRegisters,
        /// Not counted: how many times the size of shared memory, or of a CPU's second-level cache, they may be.
        TileShared,
    ]
}

/// Where a weight comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// It is the unit, or follows from what the feature is.
    Definition,
    /// The vendor publishes it.
    Published,
    /// It is counted in generated code.
    Counted,
    /// It is fitted to timings of the family.
    Fitted,
    /// It is taken from NVIDIA's table, since this family has no timings of it.
    Borrowed,
    /// The effect is published without a figure, and no timings give one.
    Assumed,
    /// It states what is wanted, rather than what takes time.
    Policy,
}

impl Source {
    /// Whether timings may give such a weight another value.
    pub fn follows_timings(self) -> bool {
        matches!(self, Self::Fitted | Self::Borrowed | Self::Assumed)
    }
}

/// The weight of each feature on a family of targets.
#[derive(Clone, Debug)]
pub struct Costs {
    weights: [f64; COUNT],
    sources: [Source; COUNT],
}

impl Costs {
    /// The table of these rows. A feature without a row does not arise on the family, and weighs 0.
    pub const fn new(rows: &[(Feature, f64, Source)]) -> Self {
        let mut costs = Self { weights: [0.0; COUNT], sources: [Source::Definition; COUNT] };
        let mut number = 0;
        while number < rows.len() {
            let (feature, weight, source) = rows[number];
            costs = costs.with(feature, weight, source);
            number += 1;
        }
        costs
    }

    /// The same with one other row.
    pub const fn with(mut self, feature: Feature, weight: f64, source: Source) -> Self {
        self.weights[feature as usize] = weight;
        self.sources[feature as usize] = source;
        self
    }

    /// Where a feature's weight comes from.
    pub fn source(&self, feature: Feature) -> Source {
        self.sources[feature as usize]
    }

    fn bits(&self) -> [u64; COUNT] {
        self.weights.map(f64::to_bits)
    }
}

impl Feature {
    /// The name by which files know it, such as `EvenRun`.
    pub fn name(self) -> String {
        format!("{self:?}")
    }

    /// The feature of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.name() == name)
    }

    /// Whether only [`Features::duration`] weighs it.
    pub fn is_of_duration(self) -> bool {
        [CONFLICTS, MEMORY, WAITS, DEMANDS, DURATION].iter().any(|group| group.contains(&self))
    }
}

impl Index<Feature> for Costs {
    type Output = f64;

    fn index(&self, feature: Feature) -> &f64 {
        &self.weights[feature as usize]
    }
}

impl PartialEq for Costs {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}

impl Eq for Costs {}

impl Hash for Costs {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bits().hash(state);
    }
}

/// How much of each feature a kernel has.
#[derive(Clone, Debug)]
pub struct Features([f64; COUNT]);

impl Default for Features {
    fn default() -> Self {
        Self([0.0; COUNT])
    }
}

impl Index<Feature> for Features {
    type Output = f64;

    fn index(&self, feature: Feature) -> &f64 {
        &self.0[feature as usize]
    }
}

impl IndexMut<Feature> for Features {
    fn index_mut(&mut self, feature: Feature) -> &mut f64 {
        &mut self.0[feature as usize]
    }
}

impl Features {
    fn weighed(&self, group: &[Feature], costs: &Costs) -> f64 {
        group.iter().map(|&it| self[it] * costs[it]).sum()
    }

    /// Multiplies the counts of instructions.
    pub fn repeat(&mut self, times: f64) {
        INSTRUCTIONS.iter().for_each(|&it| self[it] *= times);
    }

    /// Adds the instructions of `other`, this many times.
    pub fn add(&mut self, other: &Self, times: f64) {
        INSTRUCTIONS.iter().for_each(|&it| self[it] += times * other[it]);
    }

    /// Adds all of `other` that grows with the rows of a launch, this many times.
    pub fn add_counts(&mut self, other: &Self, times: f64) {
        let counts = [INSTRUCTIONS, CONFLICTS, MEMORY, WAITS].into_iter().flatten();
        counts.for_each(|&it| self[it] += times * other[it]);
    }

    /// Makes what a thread's registers must hold a share of the `registers` that it has.
    pub fn divide_demands(&mut self, registers: f64) {
        DEMANDS.iter().for_each(|&it| self[it] /= registers);
    }

    /// The weighted number of instructions.
    pub fn instructions(&self, costs: &Costs) -> f64 {
        self.weighed(INSTRUCTIONS, costs)
    }

    /// The factor by which the instructions are slower than they could be.
    pub fn slowdown(&self, costs: &Costs) -> f64 {
        SLOWDOWNS.iter().map(|&it| 1.0 + self[it] * costs[it]).product()
    }

    /// What planning makes least: the instructions, with all that slows them.
    pub fn effort(&self, costs: &Costs) -> f64 {
        self.instructions(costs) * self.slowdown(costs)
    }

    /// The times of the traffic and of the instructions.
    pub fn sides(&self, costs: &Costs) -> [f64; 2] {
        let traffic = self.weighed(TRAFFIC, costs).max(self.weighed(&[Feature::Fetched], costs));
        [traffic, self.instructions(costs) * costs[Feature::InstructionTime]]
    }

    /// What placement makes least: the longer of the two sides, and part of the shorter.
    pub fn time(&self, costs: &Costs) -> f64 {
        let [traffic, instructions] = self.sides(costs);
        let of = |feature| self[feature] * costs[feature];
        let exposed = costs[Feature::Exposed] + of(Feature::CrowdedExposed);
        let busy = traffic.max(instructions) + exposed * traffic.min(instructions);
        busy * (1.0 + of(Feature::Crowded)) * (1.0 + of(Feature::IdleUnits)) + of(Feature::Launch)
    }
}
