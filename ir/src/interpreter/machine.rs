//! Runs the statements of one launch.

use super::counters::{Counters, Team};
use super::memory::{Data, Global, Shared, Stamp};
use super::registers::{Register, Registers};
use super::{Fault, InterpretError, arithmetic};
use crate::{
    Advice, BinaryOp, Carried, Conversion, Kernel, Merge, Op, Place, Role, Statement, Type, Value,
};

/// A thread, and what it did wrong.
type Trap = (usize, Fault);

pub(super) struct Machine<'a, 'b> {
    kernel: &'a Kernel,
    launch: usize,
    arguments: Vec<u64>,
    global: Global<'a, 'b>,
    registers: Registers,
    threads: usize,
    group: u32,
    phase: u32,
    team: Team,
    counters: Counters,
}

impl<'a, 'b> Machine<'a, 'b> {
    pub fn new(
        kernel: &'a Kernel,
        launch: usize,
        arguments: Vec<u64>,
        global: Global<'a, 'b>,
    ) -> Self {
        let (registers, threads) = (Registers::new(kernel), kernel.workgroup_size as usize);
        let (group, phase, team, counters) = Default::default();
        Self { kernel, launch, arguments, global, registers, threads, group, phase, team, counters }
    }

    pub fn launch(mut self, groups: u32) -> Result<(), InterpretError> {
        self.run(groups)?;
        if self.global.rewind() { self.run(groups) } else { Ok(()) }
    }

    fn run(&mut self, groups: u32) -> Result<(), InterpretError> {
        let mut bytes = vec![0; self.kernel.shared_bytes as usize];
        let mut shared = Shared::new(self.kernel, self.global.is_aligned(), &mut bytes);
        let everyone: Vec<usize> = (0..self.threads).collect();
        self.counters = Counters::default();
        (0..groups).try_for_each(|group| {
            (self.group, self.phase, self.team) = (group, 1, Team::NONE);
            shared.reset();
            self.block(&self.kernel.body, &everyone, &mut shared)
        })
    }

    /// Runs statements in the `active` threads, of which there is at least one.
    fn block(
        &mut self,
        block: &[Statement],
        active: &[usize],
        shared: &mut Shared,
    ) -> Result<(), InterpretError> {
        let (kernel, launch, workgroup) = (self.kernel, self.launch, self.group);
        for statement in block {
            let error = |(thread, fault): Trap| InterpretError::Fault {
                launch,
                kernel: kernel.name.clone(),
                statement: kernel.headline(statement),
                workgroup,
                thread: thread as u32,
                fault,
            };
            match *statement {
                Statement::Let(value, ref op) => {
                    let mut out = std::mem::take(&mut self.registers[value]);
                    out.clear();
                    self.evaluate(&mut out, value, op, active, shared).map_err(error)?;
                    self.registers[value] = out;
                }
                Statement::Store(place, value) => {
                    self.store((place, None), value, active, shared).map_err(error)?;
                }
                Statement::StoreIf(place, value, mask) => {
                    self.store((place, Some(mask)), value, active, shared).map_err(error)?;
                }
                Statement::Atomic(op, place, value) => {
                    self.atomic(op, place, value, active).map_err(error)?
                }
                Statement::Barrier => self.phase += 1,
                Statement::If { condition, ref body, ref merges } => {
                    let holds = self.defined(condition, active).map_err(error)?;
                    let taken: Vec<usize> =
                        active.iter().copied().filter(|&thread| holds[thread] != 0).collect();
                    if !taken.is_empty() {
                        self.block(body, &taken, shared)?;
                    }
                    merges.iter().for_each(|merge| self.merge(merge, &taken));
                }
                Statement::Loop { count, index, ref carried, ref body } => {
                    let count = self.uniform(count, active).map_err(error)?;
                    self.carry(carried, |each| (each.current, each.initial));
                    for iteration in 0..count {
                        self.registers[index].clear();
                        self.registers[index].bits.resize(self.threads, iteration);
                        self.block(body, active, shared)?;
                        self.carry(carried, |each| (each.current, each.next));
                    }
                    self.carry(carried, |each| (each.result, each.current));
                }
                Statement::Advise(advice, line) => {
                    self.advise(advice, line, active).map_err(error)?
                }
                Statement::Role(ref role) => {
                    if self.uniform(role.condition, active).map_err(error)? != 0 {
                        let raises = self.enter(role, active).map_err(error)?;
                        self.block(&role.body, &active[..role.threads as usize], shared)?;
                        let raised = raises.map(|at| self.global.count(at, 1)).transpose();
                        return raised.map(drop).map_err(|fault| error((0, fault)));
                    }
                }
            }
        }
        Ok(())
    }

    fn atomic(
        &mut self,
        op: BinaryOp,
        place: Place,
        value: Value,
        active: &[usize],
    ) -> Result<(), Trap> {
        let Place::Global(base, bytes) = place else { return Err((active[0], Fault::WildAddress)) };
        let (bases, terms) =
            (self.defined(base, active)?.to_vec(), self.defined(value, active)?.to_vec());
        active.iter().try_for_each(|&thread| {
let term = terms[thread] as i64;
let combined = |old: u64| if op == BinaryOp::Add { (old as i64).wrapping_add(term) } else { (old as i64).max(term) } as u64;
let updated = self.global.update(bases[thread].wrapping_add_signed(bytes), Type::I64, combined);
updated.map(drop).map_err(|fault| (thread, fault)) })
    }

    fn advise(&mut self, advice: Advice, line: Value, active: &[usize]) -> Result<(), Trap> {
        let addresses = self.defined(line, active)?.to_vec();
        active.iter().try_for_each(|&thread| {
            let now = self.stamp(thread);
            self.global.advise(advice, addresses[thread], now).map_err(|fault| (thread, fault))
        })
    }

    /// Starts a role, and gives the address of the counter to raise at its end. Workgroups run one
    /// after another here, so what it waits for has happened already or never will.
    fn enter(&mut self, role: &Role, active: &[usize]) -> Result<Option<u64>, Trap> {
        if self.uniform(role.counts, active)? == 0 {
            return Ok(None);
        }
        let address = |counter: Value| self.defined(counter, &[0]).map(|all| all[0]);
        let awaits = role.awaits.map(|(counter, _)| address(counter)).transpose()?;
        let raises = role.raises.map(address).transpose()?;
        if let Some((at, (_, count))) = awaits.zip(role.awaits)
            && self.global.count(at, 0) != Ok(count)
        {
            return Err((0, Fault::Counter));
        }
        self.team = self.counters.join(awaits, raises).map_err(|fault| (0, fault))?;
        Ok(raises)
    }

    /// The bits of a value that has to be defined in the active threads.
    fn defined(&self, value: Value, active: &[usize]) -> Result<&[u64], Trap> {
        let register = &self.registers[value];
        for lane in register.poison.chunks(self.threads) {
            if let Some(trap) = active.iter().find_map(|&t| Some((t, Fault::Undefined(lane[t]?)))) {
                return Err(trap);
            }
        }
        Ok(&register.bits)
    }

    /// The bits of a count or a condition that is the same in all threads.
    fn uniform(&self, count: Value, active: &[usize]) -> Result<u64, Trap> {
        let counts = self.defined(count, active)?;
        let first = counts[active[0]];
        match active.iter().find(|&&thread| counts[thread] != first || (first as i64) < 0) {
            Some(&thread) => Err((thread, Fault::Count(counts[thread] as i64))),
            None => Ok(first),
        }
    }

    fn merge(&mut self, merge: &Merge, taken: &[usize]) {
        let mut out = self.registers[merge.skipped].clone();
        let source = &self.registers[merge.taken];
        for lane in (0..out.bits.len()).step_by(self.threads) {
            for element in taken.iter().map(|thread| lane + thread) {
                out.bits[element] = source.bits[element];
                out.set_poison(element, source.poison_at(element));
            }
        }
        self.registers[merge.result] = out;
    }

    /// Makes a copy `(to, from)` for each variable, all at once.
    fn carry(&mut self, carried: &[Carried], copy: fn(&Carried) -> (Value, Value)) {
        let copies = carried.iter().map(copy).map(|(to, from)| (to, self.registers[from].clone()));
        for (to, register) in copies.collect::<Vec<_>>() {
            self.registers[to] = register;
        }
    }

    fn stamp(&self, thread: usize) -> Stamp {
        Stamp { group: self.group, phase: self.phase, thread: thread as u32, team: self.team }
    }

    /// The parts in which a value moves: each with its first lane and its type, unless a mask leaves
    /// it out. Where accesses need no alignment, every lane is a part.
    fn parts(
        &self,
        ty: Type,
        mask: Option<Value>,
        thread: usize,
    ) -> impl Iterator<Item = (usize, Type)> + use<> {
        let (part, lanes) =
            (if self.global.is_aligned() { ty } else { ty.scalar.by(1) }, usize::from(ty.lanes));
        let holds =
            |mask: Value, lane: usize| self.registers[mask].bits[lane * self.threads + thread] != 0;
        let wanted = mask.map_or(u32::MAX, |mask| {
            (0..lanes).map(|lane| u32::from(holds(mask, lane)) << lane).sum()
        });
        (0..lanes)
            .step_by(part.lanes.into())
            .filter(move |lane| wanted >> lane & 1 == 1)
            .map(move |lane| (lane, part))
    }

    fn load(
        &mut self,
        out: &mut Register,
        value: Value,
        (place, lanes): (Place, Option<Value>),
        active: &[usize],
        shared: &mut Shared,
    ) -> Result<(), Trap> {
        let ty = self.kernel.type_of(value);
        let (size, mask) = (ty.scalar.size(), arithmetic::mask(ty.scalar));
        lanes
            .into_iter()
            .chain([place.base()])
            .try_for_each(|it| self.defined(it, active).map(drop))?;
        out.bits.resize(self.threads * usize::from(ty.lanes), 0);
        for &thread in active {
            let (base, now) = (self.registers[place.base()].bits[thread], self.stamp(thread));
            for (first, part) in self.parts(ty, lanes, thread) {
                let skipped = first as u32 * size;
                let data = match place {
                    Place::Global(_, bytes) => self.global.load(
                        base.wrapping_add_signed(bytes + i64::from(skipped)),
                        part,
                        now,
                    ),
                    Place::Shared(_, bytes) => shared.load(base, bytes + skipped, part, now),
                };
                let mut data = data.map_err(|fault| (thread, fault))?;
                for lane in first..first + usize::from(part.lanes) {
                    out.bits[lane * self.threads + thread] = data.bits as u64 & mask;
                    if data.undefined as u64 & mask != 0 {
                        out.set_poison(lane * self.threads + thread, Some(value));
                    }
                    data = Data {
                        bits: data.bits >> (8 * size),
                        undefined: data.undefined >> (8 * size),
                    };
                }
            }
        }
        Ok(())
    }

    fn store(
        &mut self,
        (place, lanes): (Place, Option<Value>),
        value: Value,
        active: &[usize],
        shared: &mut Shared,
    ) -> Result<(), Trap> {
        let ty = self.kernel.type_of(value);
        let (size, mask) = (ty.scalar.size(), arithmetic::mask(ty.scalar));
        lanes
            .into_iter()
            .chain([place.base()])
            .try_for_each(|it| self.defined(it, active).map(drop))?;
        let (bases, register) = (&self.registers[place.base()].bits, &self.registers[value]);
        for &thread in active {
            for (first, part) in self.parts(ty, lanes, thread) {
                let mut data = Data::default();
                for lane in (first..first + usize::from(part.lanes)).rev() {
                    let element = lane * self.threads + thread;
                    let origin = register.poison_at(element);
                    if let (Some(origin), Place::Global(..)) = (origin, place) {
                        return Err((thread, Fault::Undefined(origin)));
                    }
                    data.bits = data.bits << (8 * size) | u128::from(register.bits[element]);
                    data.undefined =
                        data.undefined << (8 * size) | u128::from(origin.map_or(0, |_| mask));
                }
                let (base, now, skipped) = (bases[thread], self.stamp(thread), first as u32 * size);
                let stored = match place {
                    Place::Global(_, bytes) => self.global.store(
                        base.wrapping_add_signed(bytes + i64::from(skipped)),
                        part,
                        data,
                        now,
                    ),
                    Place::Shared(_, bytes) => shared.store(base, bytes + skipped, part, data, now),
                };
                stored.map_err(|fault| (thread, fault))?;
            }
        }
        Ok(())
    }

    fn evaluate(
        &mut self,
        out: &mut Register,
        value: Value,
        op: &Op,
        active: &[usize],
        shared: &mut Shared,
    ) -> Result<(), Trap> {
        let (kernel, registers, threads) = (self.kernel, &self.registers, self.threads);
        let ty = kernel.type_of(value);
        let (bits, scalar) = (|a: Value| &registers[a].bits[..], |a| kernel.type_of(a).scalar);
        let result = &mut out.bits;
        match *op {
            Op::Const(bits) => result.resize(threads * usize::from(ty.lanes), bits),
            Op::Param(number) => result.resize(threads, self.arguments[number as usize]),
            Op::ThreadId => result.extend(0..threads as u64),
            Op::GroupId => result.resize(threads, self.group.into()),
            Op::Unary(op, a) => arithmetic::unary(result, op, ty.scalar, bits(a)),
            Op::Binary(op, a, b) => arithmetic::binary(result, op, ty.scalar, bits(a), bits(b)),
            Op::Fma(a, b, c) => arithmetic::fma(result, ty.scalar, [bits(a), bits(b), bits(c)]),
            Op::Compare(op, a, b) => arithmetic::compare(result, op, scalar(a), bits(a), bits(b)),
            Op::Convert(op, a) => arithmetic::convert(result, op, scalar(a), ty.scalar, bits(a)),
            Op::Offset(a, b) => {
                arithmetic::binary(result, BinaryOp::Add, ty.scalar, bits(a), bits(b));
            }
            Op::Select(condition, a, b) => {
                select(out, &registers[condition], &registers[a], &registers[b]);
                return Ok(());
            }
            Op::Pack(ref lanes) => {
                lanes.iter().for_each(|&lane| out.push_lane(&registers[lane], 0, threads));
                return Ok(());
            }
            Op::Extract(vector, lane) => {
                out.push_lane(&registers[vector], lane, threads);
                return Ok(());
            }
            Op::Shuffle(a, b, ref picks) => {
                let width = kernel.type_of(a).lanes;
                for &pick in picks {
                    out.push_lane(
                        &registers[if pick < width { a } else { b }],
                        pick % width,
                        threads,
                    );
                }
                return Ok(());
            }
            Op::Load(place) => return self.load(out, value, (place, None), active, shared),
            Op::LoadIf(place, mask) => {
                return self.load(out, value, (place, Some(mask)), active, shared);
            }
        }
        self.check_domain(out, value, op, active)?;
        op.for_each_operand(|operand| {
            for (element, &origin) in registers[operand].poison.iter().enumerate() {
                if origin.is_some() {
                    out.set_poison(element, origin);
                }
            }
        });
        Ok(())
    }

    /// Deals with operands for which an operation is not defined. Only a division can trap on a
    /// device; the others give some value, which is harmless if a `Select` drops it.
    fn check_domain(
        &self,
        out: &mut Register,
        value: Value,
        op: &Op,
        active: &[usize],
    ) -> Result<(), Trap> {
        use BinaryOp::{Div, Rem, ShiftLeft, ShiftRight, ShiftRightSigned};
        match *op {
            Op::Binary(Div | Rem, _, divisor) => {
                let divisors = self.defined(divisor, active)?;
                let mut elements = divisors
                    .chunks(self.threads)
                    .flat_map(|lane| active.iter().map(move |&it| (it, lane[it])));
                if let Some((thread, _)) = elements.find(|it| it.1 == 0) {
                    return Err((thread, Fault::DivisionByZero));
                }
            }
            Op::Binary(ShiftLeft | ShiftRight | ShiftRightSigned, _, shift) => {
                let width = u64::from(8 * self.kernel.type_of(shift).scalar.size());
                let shifts = &self.registers[shift].bits;
                for &thread in active.iter().filter(|&&thread| shifts[thread] >= width) {
                    out.set_poison(thread, Some(value));
                }
            }
            Op::Convert(Conversion::FloatToInt, a) => {
                for (element, &bits) in self.registers[a].bits.iter().enumerate() {
                    let number = arithmetic::number(self.kernel.type_of(a).scalar, bits);
                    if f64::from(number as i32) != number {
                        out.set_poison(element, Some(value));
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

fn select(out: &mut Register, condition: &Register, a: &Register, b: &Register) {
    let width = condition.bits.len();
    for (a, b) in a.bits.chunks(width).zip(b.bits.chunks(width)) {
        let choices = condition.bits.iter().zip(a.iter().zip(b));
        out.bits.extend(choices.map(|(&holds, (&a, &b))| if holds != 0 { a } else { b }));
    }
    if [condition, a, b].iter().any(|operand| !operand.poison.is_empty()) {
        for (element, choice) in (0..out.bits.len()).zip((0..width).cycle()) {
            let picked = if condition.bits[choice] != 0 { a } else { b };
            out.set_poison(element, condition.poison_at(choice).or(picked.poison_at(element)));
        }
    }
}
