//! Joins the kernels of a relay into one, in which each is a role that a workgroup may take.
//!
//! The program keeps one launch for each of them. With few slabs, each launch gives all workgroups
//! one role. With many, the first clears the counters, and the last does all the work: a workgroup
//! draws a ticket that says its role and its rows, and waits until the leg before has finished their
//! slab. It only ever waits for earlier tickets, whose workgroups are running or done, so the launch
//! ends in whatever order the hardware starts them. Both ways give the same bits.

mod timetable;

use std::collections::BTreeSet;

use fftsmith_ir::{
    Argument, BinaryOp, Builder, Comparison, Conversion, Kernel, Launch, Op, Param, Place, Role,
    Scalar, Target, Type, Value,
};
use fftsmith_optimizer::{Index, Kernel as Scheduled, Relay, Schedule};

use crate::CodegenError;
use crate::emitter::{Emitter, labelled, on_host};
use crate::geometry::{Frame, Geometry};
use crate::tables::Tables;
use timetable::Timetable;

/// How much more the kernels may cost in workgroups of one size than in their own.
const MISFIT: f64 = 1.3;

/// The lives of a workgroup that pass between its start and that of one that waits for it.
const SLACK: f64 = 0.9;

/// A workgroup with less than this share of a unit's shared memory in its tiles ends too soon to
/// repay its ticket.
const LEAST_SHARE: usize = 32;

/// A launch takes 512 words of arguments.
const MOST_ARGUMENTS: usize = 500;

/// The counters follow the rest of the workspace at a multiple of this many bytes. The tickets'
/// comes first and has as many to itself, and then one for each slab of each leg but the last.
const ALIGNMENT: usize = 256;

/// The parameters before those of the legs: the counters, the number of slabs, and the mode.
const OWN_PARAMS: [Param; 3] = [Param::Mutable, Param::Integer, Param::Integer];

/// The bytes of shared memory through which a workgroup learns its role.
const NOTICE_BYTES: usize = 16;

pub(crate) struct Joined {
    pub kernel: Kernel,
    pub launches: Vec<Launch>,
    /// The bytes of workspace, with the counters.
    pub workspace: Index,
}

/// The geometries of the legs in the workgroups that suit them best, if those suit them well.
fn fit(
    relay: &Relay,
    kernels: &[Scheduled],
    own: &[Geometry],
    target: &Target,
) -> Option<Vec<Geometry>> {
    let (bytes, wave) = (own.iter().map(|it| it.bytes).max()?, target.wave_size as usize);
    let shape = |it: &Geometry| (it.threads().next_multiple_of(wave), it.resident);
    let shapes: BTreeSet<(usize, usize)> = own.iter().map(shape).collect();
    let framed = |(threads, resident): (usize, usize)| {
        let legs = kernels.iter().zip(&relay.legs).map(|(kernel, leg)| {
            let frame = Frame { slab_axes: leg.axes, threads, bytes, resident };
            let geometry = Geometry::choose(kernel, target, Some(frame)).ok()?;
            (geometry.bytes * LEAST_SHARE >= target.unit_shared_bytes as usize).then_some(geometry)
        });
        let legs: Vec<Geometry> = legs.collect::<Option<_>>()?;
        let misfit: f64 = legs.iter().zip(own).map(|(leg, own)| leg.cost / own.cost).sum();
        Some((misfit / legs.len() as f64, legs))
    };
    let (misfit, legs) =
        shapes.into_iter().filter_map(framed).min_by(|a, b| a.0.total_cmp(&b.0))?;
    (misfit <= MISFIT).then_some(legs)
}

/// One kernel for a relay of a schedule, whose kernels have the geometries `own` when apart.
pub(crate) fn join(
    relay: &Relay,
    schedule: &Schedule,
    own: &[Geometry],
    target: &Target,
    tables: &mut Tables,
) -> Result<Option<Joined>, CodegenError> {
    let (kernels, own) = (&schedule.kernels[relay.kernels.clone()], &own[relay.kernels.clone()]);
    let Some(geometries) = fit(relay, kernels, own, target) else { return Ok(None) };
    let threads = geometries.iter().map(Geometry::threads).fold(1, usize::max);
    let resident = geometries[0].resident;
    let groups: Vec<usize> = geometries.iter().filter_map(|it| it.groups.as_usize()).collect();
    // As many workgroups start while a long one runs as the device holds, and more if they are short.
    let lives = Vec::from_iter(geometries.iter().map(|it| it.cost * it.bundles as f64));
    let longest = lives[..lives.len() - 1].iter().copied().fold(0.0, f64::max);
    let mean = lives.iter().zip(&groups).map(|(life, &count)| life * count as f64).sum::<f64>()
        / groups.iter().sum::<usize>() as f64;
    let slack = (target.units as usize * resident) as f64 * longest / mean * SLACK;
    let timetable = Timetable::new(groups, slack as usize);

    let mut course = Course::new(&timetable, threads);
    let (mut arguments, mut shared) = (Vec::new(), NOTICE_BYTES);
    for (number, (kernel, geometry)) in kernels.iter().zip(&geometries).enumerate() {
        let role = course.role(number, geometry.threads());
        course.builder.begin();
        let mut emitter = Emitter::new(kernel, geometry, target, tables);
        (emitter.builder, emitter.leg) =
            (course.builder, Some((&relay.legs[number], course.number)));
        emitter.stages()?;
        arguments.extend(emitter.arguments.into_iter().map(|argument| argument.0));
        (course.builder, shared) = (emitter.builder, shared.max(emitter.shared.bytes));
        course.builder.end_role(role);
    }
    if arguments.len() > MOST_ARGUMENTS {
        return Ok(None);
    }
    course.clear_counters();
    let kernel = course.builder.finish(String::new(), threads as u32, shared as u32);
    let kernel = labelled(kernel, kernels, resident, target);

    // 1 if there are enough slabs, and not too many for tickets of 31 bits; otherwise 0.
    let (slabs, legs, tickets) = (&relay.slabs, kernels.len(), timetable.tickets(&relay.slabs));
    let relayed =
        slabs.quotient(relay.fewest_slabs).lesser(1) - tickets.quotient(1_i64 << 31).lesser(1);
    let either = |many: Index, few: Index| on_host(&(&relayed * (many - &few) + few));
    let start = schedule.workspace.ceiling(ALIGNMENT) * ALIGNMENT;
    let counters = slabs * (legs - 1) + ALIGNMENT / 4;
    let launch = |number: usize| {
        let (groups, mode) = match number {
            0 => (counters.ceiling(threads), legs),
            _ if number + 1 < legs => (0.into(), 0),
            _ => (tickets.clone(), legs + 1),
        };
        let own = [
            Argument::Workspace(either(start.clone(), 0.into())?),
            Argument::Integer(on_host(slabs)?),
            Argument::Integer(either(mode.into(), number.into())?),
        ];
        Ok(Launch {
            kernel: 0,
            groups: either(groups, slabs * timetable.groups[number])?,
            arguments: own.into_iter().chain(arguments.iter().cloned()).collect(),
            transforms_per_workgroup: geometries[number].transforms(&kernels[number]),
        })
    };
    let launches = (0..legs).map(launch).collect::<Result<_, _>>()?;
    Ok(Some(Joined { kernel, launches, workspace: &relayed * (start + counters * 4) }))
}

/// The code around the legs. A mode below their number is the role of every workgroup, their number
/// is that of clearing the counters, and the next has workgroups draw tickets.
struct Course<'a> {
    builder: Builder,
    timetable: &'a Timetable,
    threads: usize,
    counters: Value,
    slabs: Value,
    /// Whether workgroups draw tickets.
    relayed: Value,
    /// The workgroup's role, and its number among those of that role.
    role: Value,
    number: Value,
}

impl<'a> Course<'a> {
    /// Starts a kernel: its first thread finds out the workgroup's role, and tells the others.
    fn new(timetable: &'a Timetable, threads: usize) -> Self {
        let mut builder = Builder::default();
        let [counters, slabs, mode] = OWN_PARAMS.map(|param| {
            let number = builder.add_param(param);
            builder.param(number)
        });
        let mode = builder.convert(Conversion::Truncate, mode, Scalar::I32);
        let relayed = equals(&mut builder, mode, timetable.groups.len() + 1);
        let (thread, group) =
            (builder.emit(Op::ThreadId, Type::I32), builder.emit(Op::GroupId, Type::I64));
        let (is_first, zero) = (equals(&mut builder, thread, 0), builder.integer(Type::I32, 0));
        let places = [0, 8].map(|bytes| Place::Shared(zero, bytes));

        builder.begin();
        builder.begin();
        let (ticket, few_slabs) =
            (builder.ticket(counters), builder.convert(Conversion::Truncate, slabs, Scalar::I32));
        let drawn = timetable.read(&mut builder, ticket, few_slabs);
        let notice = builder.end_if(relayed, &[(drawn.0, mode), (drawn.1, group)]);
        places.into_iter().zip(notice).for_each(|(place, value)| builder.store(place, value));
        builder.end_if(is_first, &[]);
        builder.barrier();
        let (role, number) =
            (builder.load(places[0], Type::I32), builder.load(places[1], Type::I64));
        builder.barrier();
        Self { builder, timetable, threads, counters, slabs, relayed, role, number }
    }

    fn with(&mut self, op: BinaryOp, value: Value, constant: usize) -> Value {
        let constant = self.builder.integer(Type::I64, constant as i64);
        self.builder.binary(op, value, constant)
    }

    /// The address of a word among the counters.
    fn word(&mut self, number: Value) -> Value {
        let bytes = self.with(BinaryOp::Mul, number, 4);
        self.builder.offset(self.counters, bytes)
    }

    /// The role of this number, without its work.
    fn role(&mut self, number: usize, threads: usize) -> Role {
        let groups = &self.timetable.groups;
        let mut counter = |leg: usize| {
            let slab = self.with(BinaryOp::Div, self.number, groups[number]);
            let word = self.with(BinaryOp::Mul, slab, groups.len() - 1);
            let word = self.with(BinaryOp::Add, word, leg + ALIGNMENT / 4);
            self.word(word)
        };
        let before = number.checked_sub(1).filter(|_| number < groups.len());
        Role {
            awaits: before.map(|leg| (counter(leg), groups[leg] as u32)),
            raises: (number + 1 < groups.len()).then(|| counter(number)),
            condition: equals(&mut self.builder, self.role, number),
            threads: threads as u32,
            counts: self.relayed,
            body: Vec::new(),
        }
    }

    fn clear_counters(&mut self) {
        let legs = self.timetable.groups.len();
        let role = self.role(legs, self.threads);
        self.builder.begin();
        let thread = self.builder.emit(Op::ThreadId, Type::I32);
        let thread = self.builder.convert(Conversion::ZeroExtend, thread, Scalar::I64);
        let first = self.with(BinaryOp::Mul, self.number, self.threads);
        let word = self.builder.binary(BinaryOp::Add, first, thread);
        let words = self.with(BinaryOp::Mul, self.slabs, legs - 1);
        let words = self.with(BinaryOp::Add, words, ALIGNMENT / 4);
        let exists = self.builder.compare(Comparison::Less, word, words);
        self.builder.begin();
        let (address, zero) = (self.word(word), self.builder.integer(Type::I32, 0));
        self.builder.store(Place::Global(address, 0), zero);
        self.builder.end_if(exists, &[]);
        self.builder.end_role(role);
    }
}

fn equals(builder: &mut Builder, value: Value, constant: usize) -> Value {
    let constant = builder.integer(Type::I32, constant as i64);
    builder.compare(Comparison::Equal, value, constant)
}
