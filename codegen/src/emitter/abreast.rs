//! Joins independent kernels into one, in which each is a role that some workgroups take.
//!
//! Kernels with equal grids take turns, so that what they all load comes from memory once.
//! Others follow each other. Either way a workgroup is dealt to the chiplet that it would get in a
//! launch of its own. As for a relay, the program keeps a launch for each kernel; all but the first
//! are empty.

use fftsmith_ir::{
    Argument, BinaryOp, Builder, Comparison, Kernel, Launch, Op, Param, Role, Target, Type, Value,
};
use fftsmith_optimizer::{Index, ScheduledKernel};

use super::mapping::Grid;
use super::state::{Emitter, labelled};
use crate::error::CodegenError;
use crate::plan::ThreadPlan;
use crate::tables::Tables;
use crate::writer::on_host;

pub(crate) fn join(
    kernels: &[ScheduledKernel],
    plans: &[ThreadPlan],
    target: &Target,
    tables: &mut Tables,
) -> Result<(Kernel, Vec<Launch>), CodegenError> {
    let grids = Vec::from_iter(kernels.iter().zip(plans).map(|it| Grid::new(it.0, it.1)));
    let (chiplets, threads) = (target.chiplets.max(1) as usize, plans[0].threads as u32);
    let takes_turns = grids.iter().all(|it| it.groups == grids[0].groups);
    let (mut builder, mut arguments) = (Builder::default(), Vec::new());
    let (mut groups, mut shared) = (Index::default(), 0);
    for (role, (kernel, plan)) in kernels.iter().zip(plans).enumerate() {
        let [start, count] = [&groups, &grids[role].groups].map(|index| {
            arguments.push(Argument::Integer(on_host(index)?));
            let number = builder.add_param(Param::Integer);
            Ok::<_, CodegenError>(builder.param(number))
        });
        let group = builder.emit(Op::GroupId, Type::I64);
        let (start, count) = (start?, count?);
        let number = match takes_turns {
            true => in_turns(&mut builder, group, [role, kernels.len(), chiplets], count),
            false => builder.binary(BinaryOp::Sub, group, start),
        };
        let condition = builder.compare(Comparison::Below, number, count);
        builder.begin();
        let mut emitter = Emitter::new(kernel, plan, target, tables);
        (emitter.builder, emitter.group) = (builder, Some(number));
        emitter.stages()?;
        arguments.extend(emitter.writer.arguments.into_iter().map(|argument| argument.0));
        (builder, shared) = (emitter.writer.builder, shared.max(emitter.shared.bytes));
        let (counts, awaits, raises, body) = (condition, None, None, Vec::new());
        builder.end_role(Role { condition, threads, counts, awaits, body, raises });
        groups = groups + grids[role].groups.ceiling(chiplets) * chiplets;
    }
    let kernel = builder.finish(String::new(), threads, shared as u32);
    let launch = |(role, grid): (usize, &Grid)| {
        let groups = on_host(&if role == 0 { groups.clone() } else { Index::default() })?;
        let (arguments, transforms_per_workgroup) = (arguments.clone(), grid.transforms);
        Ok(Launch { kernel: 0, groups, arguments, transforms_per_workgroup })
    };
    let launches = grids.iter().enumerate().map(launch).collect::<Result<_, _>>()?;
    Ok((labelled(kernel, kernels, &plans[0], target), launches))
}

/// A workgroup's number in one of some roles that take turns with `run` workgroups each. It is
/// `none` if the turn is another role's.
fn in_turns(
    builder: &mut Builder,
    group: Value,
    [role, roles, run]: [usize; 3],
    none: Value,
) -> Value {
    let [role, roles, run] = [role, roles, run].map(|it| builder.integer(Type::I64, it as i64));
    let mut divided = |a, b| [BinaryOp::Div, BinaryOp::Rem].map(|op| builder.binary(op, a, b));
    let [turn, within] = divided(group, run);
    let [round, taker] = divided(turn, roles);
    let first = builder.binary(BinaryOp::Mul, round, run);
    let number = builder.binary(BinaryOp::Add, first, within);
    let is_own = builder.compare(Comparison::Equal, taker, role);
    builder.select(is_own, number, none)
}
