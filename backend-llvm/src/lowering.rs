//! Walks a kernel's statements, and turns its structured control flow into basic blocks.

use std::collections::HashMap;

use fftsmith_ir::{
    BinaryOp, Block, Carried, Comparison, Conversion, Kernel, Merge, Op, Param, Place, Statement,
    Type, UnaryOp, Value,
};
use inkwell::basic_block::BasicBlock;
use inkwell::values::{BasicValueEnum, IntValue, PhiValue, PointerValue};

use crate::{Emitter, Error, Vendor};

/// The state of the walk.
pub(crate) struct Lowering<'a, 'c, V> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) vendor: &'a V,
    pub(crate) emitter: &'a Emitter<'c>,
    pub(crate) shared: Option<PointerValue<'c>>,
    /// The current block's constants that LLVM cannot see, each in several versions.
    pub(crate) hidden: HashMap<(i64, usize), IntValue<'c>>,
    /// The barriers so far, and how many came before the first load from each place.
    pub(crate) barriers: usize,
    pub(crate) loaded: HashMap<Place, usize>,
    /// A 0 that is only known once the kernel before has ended, if this one may start early.
    after_start: Option<IntValue<'c>>,
    values: Vec<Option<BasicValueEnum<'c>>>,
    definitions: Vec<Option<&'a Op>>,
    /// On a CPU, the number of the workgroup that is running.
    group: Option<BasicValueEnum<'c>>,
    block: BasicBlock<'c>,
}

/// Fills the emitter's function with a verified kernel.
pub(crate) fn lower<V: Vendor>(
    kernel: &Kernel,
    vendor: &V,
    emitter: &Emitter,
) -> Result<(), Error> {
    vendor.declare(emitter, kernel)?;
    let mut lowering = Lowering {
        kernel,
        vendor,
        emitter,
        shared: None,
        hidden: HashMap::new(),
        after_start: None,
        group: None,
        barriers: 0,
        loaded: HashMap::new(),
        values: vec![None; kernel.types.len()],
        definitions: vec![None; kernel.types.len()],
        block: emitter.builder.get_insert_block().expect("an emitter starts in the entry block"),
    };
    lowering.after_start = lowering.start()?;
    match V::IDS {
        Some(_) => lowering.statements(&kernel.body)?,
        None => lowering.workgroups()?,
    }
    emitter.builder.build_return(None)?;
    Ok(())
}

impl<'a, 'c, V: Vendor> Lowering<'a, 'c, V> {
    pub(crate) fn get(&self, value: Value) -> BasicValueEnum<'c> {
        self.values[value.index()].expect("the verifier has seen a definition before each use")
    }

    /// The operation that defines a value, unless an `If` or a `Loop` does.
    pub(crate) fn definition(&self, value: Value) -> Option<&'a Op> {
        self.definitions[value.index()]
    }

    pub(crate) fn statements(&mut self, block: &'a Block) -> Result<(), Error> {
        block.iter().try_for_each(|statement| match statement {
            Statement::Let(value, op) => {
                self.values[value.index()] = Some(self.op(op, self.kernel.type_of(*value))?);
                self.definitions[value.index()] = Some(op);
                Ok(())
            }
            Statement::Store(place, value) => self.store(*place, *value),
            Statement::StoreIf(place, value, mask) => self.store_if(*place, *value, *mask),
            Statement::Atomic(op, place, value) => self.atomic(*op, *place, *value),
            Statement::Barrier => {
                self.barriers += 1;
                self.vendor.barrier(self.emitter)
            }
            Statement::If { condition, body, merges } => self.branch(*condition, body, merges),
            Statement::Loop { count, index, carried, body } => {
                self.counted(self.get(*count), carried, |this, number| {
                    this.values[index.index()] = Some(number);
                    this.statements(body)
                })
            }
            Statement::Advise(_, line) if V::IDS.is_none() => self.prefetch(*line),
            Statement::Advise(advice, line) => self.advise(*advice, *line),
            Statement::Role(role) => self.role(role),
        })
    }

    fn op(&mut self, op: &Op, ty: Type) -> Result<BasicValueEnum<'c>, Error> {
        let emitter = self.emitter;
        match *op {
            Op::Const(bits) => emitter.constant(bits, ty),
            Op::Param(number) if V::IDS.is_none() => self.argument(number, ty),
            Op::Param(number) => match (self.kernel.params[number as usize], self.after_start) {
                // Loads from constant memory may be moved anywhere, but not before their address.
                (Param::ReadOnly, Some(zero)) => {
                    Ok(self.add(self.param(number).into_pointer_value(), zero)?.into())
                }
                _ => Ok(self.param(number)),
            },
            Op::ThreadId => self.thread(),
            Op::GroupId => {
                let Some([_, name]) = V::IDS else {
                    return Ok(self
                        .group
                        .expect("a CPU's statements are in the loop over workgroups"));
                };
                let id = emitter.convert(
                    Conversion::ZeroExtend,
                    emitter.id(name, None)?.into(),
                    Type::I64,
                )?;
                emitter.binary(BinaryOp::Add, self.param(self.kernel.params.len() as u32), id)
            }
            Op::Unary(op, a) => emitter.unary(op, self.get(a)),
            Op::Binary(op, a, b) => emitter.binary(op, self.get(a), self.get(b)),
            Op::Fma(a, b, c) => emitter.apply("llvm.fma", &[a, b, c].map(|value| self.get(value))),
            Op::Compare(op, a, b) => emitter.compare(op, self.get(a), self.get(b)),
            Op::Select(mask, a, b) => emitter.select(self.get(mask), self.get(a), self.get(b)),
            Op::Convert(op @ Conversion::FloatToHalf, a)
                if let Some(register) = V::MIXED_PRECISION =>
            {
                emitter.convert(op, self.opaque(self.get(a), register)?, ty)
            }
            Op::Convert(op, a) => emitter.convert(op, self.get(a), ty),
            Op::Pack(ref lanes) if V::IDS.is_none() && lanes.iter().all(|it| *it == lanes[0]) => {
                let first = emitter.pack(&[self.get(lanes[0])], ty)?;
                emitter.shuffle(first, first, &vec![0; lanes.len()])
            }
            Op::Extract(vector, lane) if V::IDS.is_none() => {
                emitter.extract(self.get(vector), lane)
            }
            Op::Shuffle(a, b, ref picks) if V::IDS.is_none() => {
                emitter.shuffle(self.get(a), self.get(b), picks)
            }
            Op::Pack(ref lanes) => {
                emitter.pack(&lanes.iter().map(|&lane| self.get(lane)).collect::<Vec<_>>(), ty)
            }
            Op::Extract(vector, lane) => self.lane(vector, lane),
            Op::Shuffle(a, b, ref picks) => {
                let lanes = picks.iter().map(|&pick| self.pick(a, b, pick));
                emitter.pack(&lanes.collect::<Result<Vec<_>, _>>()?, ty)
            }
            Op::Offset(pointer, bytes) => {
                Ok(self.offset(self.get(pointer).into_pointer_value(), bytes)?.into())
            }
            Op::Load(place) => self.load(place, ty),
            Op::LoadIf(place, mask) => self.load_if(place, ty, mask),
        }
    }

    pub(crate) fn thread(&self) -> Result<BasicValueEnum<'c>, Error> {
        Ok(match V::IDS {
            Some([name, _]) => self.emitter.id(name, Some(0..self.kernel.workgroup_size))?.into(),
            None => self.emitter.i32(0_u32).into(),
        })
    }

    /// The body of a CPU's function, which runs a number of workgroups from a first one.
    fn workgroups(&mut self) -> Result<(), Error> {
        let (first, count) = (self.param(1), self.param(2));
        self.counted(count, &[], |this, number| {
            this.group = Some(this.emitter.binary(BinaryOp::Add, first, number)?);
            this.statements(&this.kernel.body)
        })
    }

    pub(crate) fn param(&self, number: u32) -> BasicValueEnum<'c> {
        self.emitter.function.get_nth_param(number).expect("the verifier has checked the number")
    }

    /// One lane, taken from before any shuffles and negations. Packed instructions can choose and
    /// negate each lane of an operand for nothing, but LLVM sees that only in this form.
    fn lane(&self, vector: Value, lane: u8) -> Result<BasicValueEnum<'c>, Error> {
        match self.definition(vector) {
            Some(Op::Shuffle(a, b, picks)) => self.pick(*a, *b, picks[usize::from(lane)]),
            Some(&Op::Unary(UnaryOp::FNeg, a)) => {
                self.emitter.unary(UnaryOp::FNeg, self.lane(a, lane)?)
            }
            _ => self.emitter.extract(self.get(vector), lane),
        }
    }

    fn pick(&self, a: Value, b: Value, pick: u8) -> Result<BasicValueEnum<'c>, Error> {
        match pick.checked_sub(self.kernel.type_of(a).lanes) {
            Some(lane) => self.lane(b, lane),
            None => self.lane(a, pick),
        }
    }

    fn branch(&mut self, condition: Value, body: &'a Block, merges: &[Merge]) -> Result<(), Error> {
        let builder = &self.emitter.builder;
        let (before, inside, after) = (self.block, self.new_block("then"), self.new_block("endif"));
        builder.build_conditional_branch(self.get(condition).into_int_value(), inside, after)?;
        self.enter(inside);
        self.statements(body)?;
        builder.build_unconditional_branch(after)?;
        let last = self.enter(after);
        for &Merge { result, taken, skipped } in merges {
            self.phi(result, &[(self.get(taken), last), (self.get(skipped), before)])?;
        }
        Ok(())
    }

    /// A guarded loop with its test at the end, as no pass runs that would rotate it.
    fn counted(
        &mut self,
        count: BasicValueEnum<'c>,
        carried: &[Carried],
        body: impl FnOnce(&mut Self, BasicValueEnum<'c>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let emitter = self.emitter;
        let (before, inside, after) = (self.block, self.new_block("loop"), self.new_block("done"));
        let go_on = |done| -> Result<(), Error> {
            let finished = emitter.compare(Comparison::Equal, done, count)?.into_int_value();
            emitter.builder.build_conditional_branch(finished, after, inside)?;
            Ok(())
        };
        let zero: BasicValueEnum = emitter.i64(0).into();
        go_on(zero)?;

        self.enter(inside);
        let counter = emitter.builder.build_phi(emitter.context.i64_type(), "")?;
        counter.add_incoming(&[(&zero, before)]);
        let mut currents = Vec::new();
        for variable in carried {
            currents.push(self.phi(variable.current, &[(self.get(variable.initial), before)])?);
        }
        body(self, counter.as_basic_value())?;
        let done =
            emitter.binary(BinaryOp::Add, counter.as_basic_value(), emitter.i64(1).into())?;
        go_on(done)?;

        let last = self.enter(after);
        counter.add_incoming(&[(&done, last)]);
        for (variable, current) in carried.iter().zip(currents) {
            let (initial, next) = (self.get(variable.initial), self.get(variable.next));
            current.add_incoming(&[(&next, last)]);
            self.phi(variable.result, &[(initial, before), (next, last)])?;
        }
        Ok(())
    }

    pub(crate) fn new_block(&self, name: &str) -> BasicBlock<'c> {
        self.emitter.context.append_basic_block(self.emitter.function, name)
    }

    /// Goes on in `block`, which is laid out next, and gives the block that was left.
    pub(crate) fn enter(&mut self, block: BasicBlock<'c>) -> BasicBlock<'c> {
        block.move_after(self.block).expect("both blocks are in the function");
        self.emitter.builder.position_at_end(block);
        self.hidden.clear();
        std::mem::replace(&mut self.block, block)
    }

    fn phi(
        &mut self,
        value: Value,
        sources: &[(BasicValueEnum<'c>, BasicBlock<'c>)],
    ) -> Result<PhiValue<'c>, Error> {
        let ty = self.emitter.type_of(self.kernel.type_of(value));
        let phi = self.emitter.builder.build_phi(ty, "")?;
        for (source, block) in sources {
            phi.add_incoming(&[(source, *block)]);
        }
        self.values[value.index()] = Some(phi.as_basic_value());
        Ok(phi)
    }
}
