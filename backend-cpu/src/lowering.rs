//! From a kernel to a Cranelift function: its values and its control flow.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::{I32, I64};
use cranelift_codegen::ir::{self as clif, AbiParam, BlockArg, InstBuilder, MemFlagsData};
use cranelift_codegen::isa::TargetIsa;
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use fftsmith_ir::{Kernel, Op, Statement, Type, Value};
use rustc_hash::FxHashMap;

use crate::vectors::register_type;

/// Something that is emitted once and then found again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    /// The address of these bytes of shared memory.
    Shared(Value),
    /// These bytes of two vectors.
    Shuffle(clif::Value, clif::Value, [u8; 16]),
}

/// What stands for a value of the kernel.
#[derive(Clone, Copy)]
enum Operand {
    /// It is made anew at each use, and holds no register in between.
    Constant(u64),
    Computed(clif::Value),
}

pub(crate) struct Lowering<'a> {
    pub b: FunctionBuilder<'a>,
    pub kernel: &'a Kernel,
    pub scratch: clif::Value,
    arguments: clif::Value,
    group: clif::Value,
    values: Vec<Option<Operand>>,
    /// What dominates the current instruction, and the order in which it was added.
    known: FxHashMap<Key, clif::Value>,
    history: Vec<Key>,
}

/// The function that [`Binary`](fftsmith_ir::Binary) describes.
pub(crate) fn lower(kernel: &Kernel, isa: &dyn TargetIsa) -> clif::Function {
    let mut function = clif::Function::new();
    function.signature.call_conv = isa.default_call_conv();
    function.signature.params = vec![AbiParam::new(I64); 4];
    let mut context = FunctionBuilderContext::new();
    let mut b = FunctionBuilder::new(&mut function, &mut context);
    let entry = b.create_block();
    b.switch_to_block(entry);
    let [arguments, first, groups, scratch] = [(); 4].map(|()| b.append_block_param(entry, I64));

    let (values, (known, history)) = (vec![None; kernel.types.len()], Default::default());
    let mut lowering =
        Lowering { b, kernel, scratch, arguments, group: first, values, known, history };
    lowering.repeat(groups, &[], |this, index, _| {
        this.group = this.b.ins().iadd(first, index);
        this.statements(&kernel.body);
        Vec::new()
    });
    let mut b = lowering.b;
    b.ins().return_(&[]);
    b.seal_all_blocks();
    b.finalize(isa.frontend_config());
    function
}

fn arguments(values: &[clif::Value]) -> Vec<BlockArg> {
    values.iter().map(|&value| value.into()).collect()
}

impl Lowering<'_> {
    pub fn type_of(&self, value: clif::Value) -> clif::Type {
        self.b.func.dfg.value_type(value)
    }

    /// Finds what `key` stands for, or makes it.
    pub fn once(&mut self, key: Key, make: impl FnOnce(&mut Self) -> clif::Value) -> clif::Value {
        if let Some(&known) = self.known.get(&key) {
            return known;
        }
        let made = make(self);
        self.known.insert(key, made);
        self.history.push(key);
        made
    }

    /// Emits code that does not dominate what follows it, and forgets its values.
    fn scoped<T>(&mut self, emit: impl FnOnce(&mut Self) -> T) -> T {
        let outside = self.history.len();
        let result = emit(self);
        for key in self.history.drain(outside..) {
            self.known.remove(&key);
        }
        result
    }

    pub fn value(&mut self, value: Value) -> clif::Value {
        match self.values[value.index()]
            .expect("the verifier has seen a definition before each use")
        {
            Operand::Constant(bits) => self.constant(self.kernel.type_of(value), bits),
            Operand::Computed(lowered) => lowered,
        }
    }

    /// The bits of each lane, if the value is a constant.
    pub fn bits_of(&self, value: Value) -> Option<u64> {
        if let Some(Operand::Constant(bits)) = self.values[value.index()] {
            Some(bits)
        } else {
            None
        }
    }

    /// Operands in the one form that their types have between blocks.
    fn passed(&mut self, values: impl IntoIterator<Item = Value>) -> Vec<clif::Value> {
        let pass = |value| {
            let operand = self.value(value);
            self.fit_mask(operand, register_type(self.kernel.type_of(value)))
        };
        values.into_iter().map(pass).collect()
    }

    fn define(&mut self, value: Value, lowered: clif::Value) {
        self.values[value.index()] = Some(Operand::Computed(lowered));
    }

    /// A new block, with a parameter for each of these values.
    fn block_for(&mut self, values: &[clif::Value]) -> (clif::Block, Vec<clif::Value>) {
        let block = self.b.create_block();
        let param = |&value: &clif::Value| self.b.append_block_param(block, self.type_of(value));
        (block, values.iter().map(param).collect())
    }

    /// A loop, whose body maps the index and the variables to the next variables.
    fn repeat(
        &mut self,
        count: clif::Value,
        initial: &[clif::Value],
        body: impl FnOnce(&mut Self, clif::Value, &[clif::Value]) -> Vec<clif::Value>,
    ) -> Vec<clif::Value> {
        let entering = [&[self.b.ins().iconst(I64, 0)], initial].concat();
        let ((head, current), (exit, results)) =
            (self.block_for(&entering), self.block_for(initial));
        self.b.ins().brif(count, head, &arguments(&entering), exit, &arguments(initial));

        self.b.switch_to_block(head);
        let next = self.scoped(|this| body(this, current[0], &current[1..]));
        let index = self.b.ins().iadd_imm_s(current[0], 1);
        let again = self.b.ins().icmp(IntCC::NotEqual, index, count);
        let returning = [&[index], &next[..]].concat();
        self.b.ins().brif(again, head, &arguments(&returning), exit, &arguments(&next));
        self.b.switch_to_block(exit);
        results
    }

    /// What `body` gives if the condition holds, and otherwise `skipped`.
    pub fn conditional(
        &mut self,
        condition: clif::Value,
        skipped: &[clif::Value],
        body: impl FnOnce(&mut Self) -> Vec<clif::Value>,
    ) -> Vec<clif::Value> {
        let (inside, (after, results)) = (self.b.create_block(), self.block_for(skipped));
        self.b.ins().brif(condition, inside, &[], after, &arguments(skipped));
        self.b.switch_to_block(inside);
        let taken = self.scoped(body);
        self.b.ins().jump(after, &arguments(&taken));
        self.b.switch_to_block(after);
        results
    }

    fn statements(&mut self, statements: &[Statement]) {
        for statement in statements {
            match *statement {
                Statement::Let(value, Op::Const(bits)) => {
                    self.values[value.index()] = Some(Operand::Constant(bits))
                }
                Statement::Let(value, ref op) => {
                    let lowered = self.operation(op, self.kernel.type_of(value));
                    self.define(value, lowered);
                }
                Statement::Store(place, value) => self.store(place, value),
                Statement::StoreIf(place, value, mask) => self.store_if(place, value, mask),
                Statement::Atomic(op, place, value) => self.atomic(op, place, value),
                // There is no other thread to wait for, and Cranelift has no prefetch.
                Statement::Barrier | Statement::Advise(..) => {}
                Statement::Role(_) => unreachable!("the verifier refuses it"),
                Statement::If { condition, ref body, ref merges } => {
                    let condition = self.value(condition);
                    let skipped = self.passed(merges.iter().map(|merge| merge.skipped));
                    let results = self.conditional(condition, &skipped, |this| {
                        this.statements(body);
                        this.passed(merges.iter().map(|merge| merge.taken))
                    });
                    merges
                        .iter()
                        .zip(results)
                        .for_each(|(merge, it)| self.define(merge.result, it));
                }
                Statement::Loop { count, index, ref carried, ref body } => {
                    let count = self.value(count);
                    let initial = self.passed(carried.iter().map(|each| each.initial));
                    let results = self.repeat(count, &initial, |this, iteration, current| {
                        this.define(index, iteration);
                        carried.iter().zip(current).for_each(|(c, &v)| this.define(c.current, v));
                        this.statements(body);
                        this.passed(carried.iter().map(|each| each.next))
                    });
                    carried.iter().zip(results).for_each(|(each, v)| self.define(each.result, v));
                }
            }
        }
    }

    fn operation(&mut self, op: &Op, ty: Type) -> clif::Value {
        match *op {
            Op::Const(bits) => self.constant(ty, bits),
            Op::Param(number) => {
                let flags = MemFlagsData::trusted().with_readonly();
                self.b.ins().load(I64, flags, self.arguments, 8 * number as i32)
            }
            Op::ThreadId => self.b.ins().iconst(I32, 0),
            Op::GroupId => self.group,
            Op::Unary(op, a) => self.unary(op, a),
            Op::Binary(op, a, b) => self.binary(op, a, b),
            Op::Fma(a, b, c) => {
                // On x86-64 the result overwrites the first factor. A constant is made anew anyway.
                let (a, b) = if self.bits_of(b).is_some() { (b, a) } else { (a, b) };
                let [a, b, c] = [a, b, c].map(|operand| self.value(operand));
                self.b.ins().fma(a, b, c)
            }
            Op::Compare(comparison, a, b) => self.compare(comparison, a, b),
            Op::Select(condition, a, b) => self.select(condition, a, b),
            Op::Convert(conversion, a) => self.convert(conversion, a, ty),
            Op::Pack(ref lanes) => self.pack(lanes, register_type(ty)),
            Op::Extract(vector, lane) => self.extract(vector, lane),
            Op::Shuffle(a, b, ref picks) => self.shuffle(a, b, picks),
            Op::Offset(pointer, bytes) => {
                let pointer = self.value(pointer);
                self.offset(pointer, bytes)
            }
            Op::Load(place) => self.load(place, ty),
            Op::LoadIf(place, mask) => self.load_if(place, ty, mask),
        }
    }
}
