//! A rank's schedule on a device: its kernels and its memory.

use std::hash::{DefaultHasher, Hash, Hasher};

use fftsmith::__private::{self as private, Addressed, Pinned, with_stack};
use fftsmith::{Buffer, Builder, Device, Layout, Layouts, Options, Stream};
use fftsmith_partition::{Base, Packing, Place, Placement, Schedule};

use crate::agreement::{agree, all_fine, broadcast};
use crate::{Error, Exchange};

pub(crate) struct Loaded {
    pub(crate) device: Device,
    pub(crate) stream: Stream,
    stages: Vec<Option<Addressed>>,
    /// For each round, its packs and its unpacks.
    packings: Vec<[Vec<Addressed>; 2]>,
    placement: Placement,
    /// The buffers and workspaces, and then each table, with their addresses.
    memory: Vec<(Buffer<u8>, usize)>,
    /// Room for any round's messages, if they go through the host.
    pub(crate) pinned: Option<Pinned>,
}

type Stages = Vec<Option<Addressed>>;

fn compile(
    schedule: &Schedule,
    mut plan: impl FnMut(&fftsmith::Graph) -> Result<fftsmith::Plan, fftsmith::Error>,
) -> Result<Stages, Error> {
    let mut prepare = |graph| {
        let plan = plan(graph)?;
        with_stack(|| Addressed::new(plan, &[], &Layouts::new()))
    };
    Ok(schedule
        .stages
        .iter()
        .map(|it| it.as_ref().map(|it| prepare(&it.graph)).transpose())
        .collect::<Result<_, _>>()?)
}

/// The saved plan of each stage, after its size.
fn save(stages: &Stages) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    for stage in stages.iter().flatten() {
        let saved = stage.plan().to_bytes()?;
        bytes.extend(saved.len().to_le_bytes().into_iter().chain(saved));
    }
    Ok(bytes)
}

/// The kernels of the stages. Of the ranks that have the same graphs, the first compiles for all.
fn shared_stages(
    exchange: &mut dyn Exchange,
    schedule: &Schedule,
    device: Result<Device, Error>,
) -> Result<(Device, Stages), Error> {
    let (device, kinds) = agree(exchange, device, |device| {
        let mut hasher = DefaultHasher::new();
        schedule
            .stages
            .iter()
            .for_each(|it| it.as_ref().map(|it| it.graph.hash()).hash(&mut hasher));
        format!("{:x} {}", hasher.finish(), device.target())
    })?;
    let alike = Vec::from_iter((0..kinds.len()).filter(|&it| kinds[it] == kinds[schedule.rank]));
    let lead = || {
        let options = private::for_ranks(Options::default());
        let stages =
            compile(schedule, |graph| fftsmith::Plan::with_options(&device, graph, &options))?;
        let saved = if alike.len() > 1 { save(&stages)? } else { Vec::new() };
        Ok((stages, saved))
    };
    let own = (alike[0] == schedule.rank).then(lead).transpose();
    let (own, sizes) =
        agree(exchange, own, |it| it.as_ref().map_or(0, |it| it.1.len()).to_string())?;
    let (stages, mut saved) = own.map_or_else(
        || (None, vec![0; sizes[alike[0]].parse().unwrap_or(0)]),
        |it| (Some(it.0), it.1),
    );
    broadcast(exchange, &alike, &mut saved)?;
    let mut rest = &saved[..];
    let follow = |_: &_| {
        let (size, after) = rest.split_first_chunk().expect("each stage was saved");
        let (own, after) = after.split_at(usize::from_le_bytes(*size));
        rest = after;
        fftsmith::Plan::from_bytes(&device, own)
    };
    let stages = all_fine(exchange, stages.map_or_else(|| compile(schedule, follow), Ok))?;
    Ok((device, stages))
}

/// A copy between two layouts. Boxes of one type and rank share its kernels.
fn copier(
    device: &Device,
    Packing { dtype, shape, ends }: &Packing,
) -> Result<Addressed, fftsmith::Error> {
    let builder = Builder::new("copy");
    let x = builder.input("x", *dtype, Vec::from_iter((0..shape.len()).map(|it| format!("n{it}"))));
    let plan = fftsmith::Plan::new(device, &builder.build([("y", x)])?)?;
    let [from, to] = ends.each_ref().map(|it| Layout::strided(shape, &it.1, 0));
    let layouts = Layouts::new().input("x", from?).output("y", to?);
    with_stack(|| Addressed::new(plan, &[], &layouts))
}

impl Loaded {
    /// All ranks call this together.
    pub(crate) fn new(
        exchange: &mut dyn Exchange,
        schedule: &Schedule,
        device: Result<Device, Error>,
    ) -> Result<Self, Error> {
        let (device, stages) = shared_stages(exchange, schedule, device)?;
        let is_direct = device.name() == "cpu" || exchange.takes_memory_of(&device);
        all_fine(exchange, Self::allocate(schedule, device, stages, is_direct).map_err(Error::from))
    }

    fn allocate(
        schedule: &Schedule,
        device: Device,
        stages: Stages,
        is_direct: bool,
    ) -> Result<Self, fftsmith::Error> {
        let copiers =
            |list: &[Packing]| list.iter().map(|it| copier(&device, it)).collect::<Result<_, _>>();
        let packings = schedule
            .rounds
            .iter()
            .map(|it| Ok([copiers(&it.packs)?, copiers(&it.unpacks)?]))
            .collect::<Result<_, fftsmith::Error>>()?;
        let placement = schedule.place(&Vec::from_iter(
            stages.iter().map(|it| it.as_ref().map_or(0, Addressed::workspace_bytes)),
        ));
        let mut memory = vec![private::allocate(&device, placement.bytes)?];
        for table in &schedule.tables {
            let (mut buffer, address) = private::allocate(&device, table.len())?;
            buffer.write(0, table)?;
            memory.push((buffer, address));
        }
        let remote = schedule.rounds.iter().map(|it| {
            it.sends
                .iter()
                .chain(&it.receives)
                .filter(|it| it.peer != schedule.rank)
                .map(|it| it.bytes)
                .sum()
        });
        let pinned = remote
            .max()
            .filter(|&it| it > 0 && !is_direct)
            .map(|it| private::pin(&device, it))
            .transpose()?;
        Ok(Self { stream: device.stream()?, device, stages, packings, placement, memory, pinned })
    }

    /// The bytes of the device's memory that it holds beside the caller's arrays.
    pub(crate) fn bytes(&self) -> usize {
        self.memory.iter().map(|it| it.0.len()).sum()
    }

    /// `arrays` has the addresses of the inputs, and of the outputs.
    pub(crate) fn address(&self, arrays: [&[usize]; 2], Place { base, offset }: Place) -> usize {
        offset
            + match base {
                Base::Input(index) => arrays[0][index],
                Base::Output(index) => arrays[1][index],
                Base::Table(index) => self.memory[1 + index].1,
                Base::Scratch(index) => {
                    let (output, offset) = self.placement.buffers[index];
                    output.map_or(self.memory[0].1, |it| arrays[1][it]) + offset
                }
            }
    }

    /// Queues a stage.
    ///
    /// # Safety
    ///
    /// The arrays are the device's, have the sizes of the boxes, and outputs overlap nothing.
    pub(crate) unsafe fn stage(
        &self,
        schedule: &Schedule,
        number: usize,
        arrays: [&[usize]; 2],
    ) -> Result<(), fftsmith::Error> {
        let (Some(stage), Some(call)) = (&schedule.stages[number], &self.stages[number]) else {
            return Ok(());
        };
        let addresses =
            Vec::from_iter(stage.arrays.iter().map(|&it| self.address(arrays, it.into())));
        let workspace =
            (self.memory[0].1 + self.placement.workspaces[number], call.workspace_bytes());
        // SAFETY: the caller vouches for its arrays, and the placement keeps live buffers apart.
        unsafe { call.enqueue(&self.stream, &addresses, Some(workspace)) }
    }

    /// Queues the packs of a round, or else its unpacks.
    ///
    /// # Safety
    ///
    /// As for [`stage`](Self::stage).
    pub(crate) unsafe fn pack(
        &self,
        schedule: &Schedule,
        number: usize,
        is_before: bool,
        arrays: [&[usize]; 2],
    ) -> Result<(), fftsmith::Error> {
        let round = &schedule.rounds[number];
        let packings = if is_before { &round.packs } else { &round.unpacks };
        packings.iter().zip(&self.packings[number][usize::from(!is_before)]).try_for_each(
            |(packing, call)| {
                let addresses = packing.ends.each_ref().map(|it| self.address(arrays, it.0));
                // SAFETY: the same.
                unsafe { call.enqueue(&self.stream, &addresses, None) }
            },
        )
    }
}
