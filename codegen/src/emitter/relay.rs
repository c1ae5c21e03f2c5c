//! Joins the kernels of a relay into one, in which each is a role that a workgroup may take.
//!
//! The program keeps one launch for each of them. With few slabs, each launch gives all workgroups
//! one role. With many, the first clears the counters, and the last does all the work: a workgroup's
//! number is a ticket that says its role and its rows, and it waits until the leg before has finished
//! their slab. It only ever waits for lower numbers, which a target with relays starts first. Both
//! ways give the same bits.

use fftsmith_ir::{
    Argument, BinaryOp, Builder, Comparison, Conversion, Kernel, Launch, Op, Param, Place, Role,
    Scalar, Target, Type, Value,
};
use fftsmith_optimizer::{Index, Schedule};

use super::mapping::Grid;
use super::state::{Emitter, labelled};
use super::timetable::Timetable;
use crate::error::CodegenError;
use crate::plan::{ProgramPlan, RelayPlan};
use crate::tables::Tables;
use crate::writer::on_host;

/// The counters follow the rest of the workspace at a multiple of this many bytes. There is one for
/// each slab of each leg but the last.
const ALIGNMENT: usize = 256;

/// The parameters before those of the legs: the counters, the number of slabs, and the mode.
const OWN_PARAMS: [Param; 3] = [Param::Mutable, Param::Integer, Param::Integer];

pub(crate) struct Joined {
    pub kernel: Kernel,
    pub launches: Vec<Launch>,
    /// The bytes of workspace, with the counters.
    pub workspace: Index,
}

/// One kernel for a relay of a schedule.
pub(crate) fn join(
    own: &RelayPlan,
    schedule: &Schedule,
    plan: &ProgramPlan,
    target: &Target,
    tables: &mut Tables,
) -> Result<Joined, CodegenError> {
    let relay = &schedule.relays[own.relay];
    let (kernels, plans) =
        (&schedule.kernels[relay.kernels.clone()], &plan.threads(relay.kernels.clone()));
    let grids =
        Vec::from_iter(kernels.iter().zip(plans).map(|(kernel, plan)| Grid::new(kernel, plan)));
    let threads = plans.iter().map(|it| it.threads).fold(1, usize::max);
    let groups = grids.iter().filter_map(|it| it.groups.as_usize()).collect();
    let timetable = Timetable::new(groups, own.slack);

    let mut course = Course::new(&timetable, threads);
    let (mut arguments, mut shared) = (Vec::new(), 0);
    for (number, (kernel, plan)) in kernels.iter().zip(plans).enumerate() {
        let role = course.role(number, plan.threads);
        course.builder.begin();
        let mut emitter = Emitter::new(kernel, plan, target, tables);
        (emitter.builder, emitter.leg, emitter.group) =
            (course.builder, Some(&relay.legs[number]), Some(course.number));
        emitter.stages()?;
        arguments.extend(emitter.writer.arguments.into_iter().map(|argument| argument.0));
        (course.builder, shared) = (emitter.writer.builder, shared.max(emitter.shared.bytes));
        course.builder.end_role(role);
    }
    course.clear_counters();
    let kernel = course.builder.finish(String::new(), threads as u32, shared as u32);
    let kernel = labelled(kernel, kernels, &plans[0], target);

    // 1 if there are enough slabs, and not too many for tickets of 31 bits; otherwise 0.
    let (slabs, legs, tickets) = (&relay.slabs, kernels.len(), timetable.tickets(&relay.slabs));
    let relayed =
        slabs.quotient(relay.fewest_slabs).lesser(1) - tickets.quotient(1_i64 << 31).lesser(1);
    let either = |many: Index, few: Index| on_host(&(&relayed * (many - &few) + few));
    let start = schedule.workspace.ceiling(ALIGNMENT) * ALIGNMENT;
    let counters = slabs * (legs - 1);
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
            transforms_per_workgroup: grids[number].transforms,
        })
    };
    let launches = (0..legs).map(launch).collect::<Result<_, _>>()?;
    Ok(Joined { kernel, launches, workspace: &relayed * (start + counters * 4) })
}

/// The code around the legs. A mode below their number is the role of every workgroup, their number
/// is that of clearing the counters, and the next has each workgroup look up its ticket.
struct Course<'a> {
    builder: Builder,
    timetable: &'a Timetable,
    threads: usize,
    counters: Value,
    slabs: Value,
    /// Whether workgroups go by their tickets.
    relayed: Value,
    /// The workgroup's role, and its number among those of that role.
    role: Value,
    number: Value,
}

impl<'a> Course<'a> {
    /// Starts a kernel, which finds out the workgroup's role.
    fn new(timetable: &'a Timetable, threads: usize) -> Self {
        let mut builder = Builder::default();
        let [counters, slabs, mode] = OWN_PARAMS.map(|param| {
            let number = builder.add_param(param);
            builder.param(number)
        });
        let mode = builder.convert(Conversion::Truncate, mode, Scalar::I32);
        let relayed = equals(&mut builder, mode, timetable.groups.len() + 1);
        let group = builder.emit(Op::GroupId, Type::I64);
        let [ticket, few_slabs] =
            [group, slabs].map(|it| builder.convert(Conversion::Truncate, it, Scalar::I32));
        let (role, number) = timetable.read(&mut builder, ticket, few_slabs);
        let (role, number) =
            (builder.select(relayed, role, mode), builder.select(relayed, number, group));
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
            let word = self.with(BinaryOp::Add, word, leg);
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
