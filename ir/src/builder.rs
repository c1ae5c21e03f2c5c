//! Builds a kernel, sharing equal values and dropping unused ones.

use rustc_hash::FxHashMap;

use crate::{
    Advice, BinaryOp, Block, Carried, Comparison, Conversion, Kernel, Merge, Op, Param, Place,
    Role, Scalar, Statement, Type, UnaryOp, Value,
};

/// A block under construction, with the pure values that it defines.
#[derive(Default)]
struct Scope {
    block: Block,
    known: FxHashMap<(Op, Type), Value>,
    /// Whether values that do not depend on the block are defined before it instead.
    hoists: bool,
}

/// Builds a [`Kernel`]. It checks nothing: that is the verifier's job.
#[derive(Default)]
pub struct Builder {
    params: Vec<Param>,
    streamed: Vec<u32>,
    types: Vec<Type>,
    definitions: Vec<Option<Op>>,
    /// How many blocks enclose that of each value.
    depths: Vec<usize>,
    outer: Vec<Scope>,
    scope: Scope,
}

impl Builder {
    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self.types[value.index()]
    }

    /// The operation that defines a value, unless an `If` or a `Loop` does.
    pub fn definition(&self, value: Value) -> Option<&Op> {
        self.definitions[value.index()].as_ref()
    }

    /// A value with no definition yet, for the index and the variables of a loop.
    pub fn declare(&mut self, ty: Type) -> Value {
        self.types.push(ty);
        self.definitions.push(None);
        self.depths.push(self.outer.len());
        Value(self.types.len() as u32 - 1)
    }

    /// Defines a value, or finds an equal one. Loads are never shared.
    pub fn emit(&mut self, op: Op, ty: Type) -> Value {
        let key = (op, ty);
        let mut scopes = std::iter::once(&self.scope).chain(&self.outer);
        if let Some(&value) = scopes.find_map(|scope| scope.known.get(&key)) {
            return value;
        }
        let value = self.declare(ty);
        self.definitions[value.index()] = Some(key.0.clone());
        let is_load = matches!(key.0, Op::Load(_) | Op::LoadIf(..));
        if !is_load {
            self.depths[value.index()] = self.least_depth(&key.0);
        }
        let scope = self.outer.get_mut(self.depths[value.index()]).unwrap_or(&mut self.scope);
        scope.block.push(Statement::Let(value, key.0.clone()));
        if !is_load {
            scope.known.insert(key, value);
        }
        value
    }

    /// The outermost block that an operation may move to. A mask stays, since carrying one into a
    /// loop costs more than comparing again.
    fn least_depth(&self, op: &Op) -> usize {
        let mut depth = self.outer.len();
        if self.scope.hoists && !matches!(op, Op::Compare(..)) {
            depth = self.outer.iter().rposition(|scope| !scope.hoists).unwrap_or(0);
            op.for_each_operand(|operand| depth = depth.max(self.depths[operand.index()]));
        }
        depth.min(self.outer.len())
    }

    /// Adds a launch argument, and gives its number.
    pub fn add_param(&mut self, param: Param) -> u32 {
        self.params.push(param);
        self.params.len() as u32 - 1
    }

    /// Says that the data behind a launch argument is not wanted again soon.
    pub fn stream(&mut self, number: u32) {
        if !self.streamed.contains(&number) {
            self.streamed.push(number);
        }
    }

    /// The value of a launch argument.
    pub fn param(&mut self, number: u32) -> Value {
        let integer = self.params[number as usize] == Param::Integer;
        self.emit(Op::Param(number), if integer { Type::I64 } else { Type::POINTER })
    }

    /// An integer constant in every lane, wrapped to the type's width.
    pub fn integer(&mut self, ty: Type, value: i64) -> Value {
        let mask = u64::MAX >> (64 - 8 * ty.scalar.size());
        self.emit(Op::Const(value as u64 & mask), ty)
    }

    /// A floating-point constant in every lane, rounded to the type.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = match ty.scalar {
            Scalar::F32 => u64::from((value as f32).to_bits()),
            _ => value.to_bits(),
        };
        self.emit(Op::Const(bits), ty)
    }

    /// An operation of one operand.
    pub fn unary(&mut self, op: UnaryOp, a: Value) -> Value {
        self.emit(Op::Unary(op, a), self.type_of(a))
    }

    /// An operation of two operands.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op, a, b), self.type_of(a))
    }

    /// `a * b + c`, rounded once.
    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.emit(Op::Fma(a, b, c), self.type_of(a))
    }

    /// A comparison of each lane.
    pub fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(comparison, a, b), Scalar::Bool.by(self.type_of(a).lanes))
    }

    /// `if condition { a } else { b }`.
    pub fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        if a == b { a } else { self.emit(Op::Select(condition, a, b), self.type_of(a)) }
    }

    /// A change of each lane's type.
    pub fn convert(&mut self, conversion: Conversion, a: Value, to: Scalar) -> Value {
        self.emit(Op::Convert(conversion, a), to.by(self.type_of(a).lanes))
    }

    /// A vector of these lanes; one lane stays as it is. Lanes that come from one or two vectors
    /// become a shuffle.
    pub fn pack(&mut self, lanes: &[Value]) -> Value {
        let ty = self.type_of(lanes[0]).scalar.by(lanes.len() as u8);
        if lanes.len() == 1 {
            return lanes[0];
        }
        if let Some(&Op::Const(bits)) = self.definition(lanes[0])
            && lanes.iter().all(|&lane| self.definition(lane) == Some(&Op::Const(bits)))
        {
            return self.emit(Op::Const(bits), ty);
        }
        match self.as_shuffle(lanes) {
            Some((a, _, picks))
                if self.type_of(a) == ty && picks.iter().copied().eq(0..ty.lanes) =>
            {
                a
            }
            Some((a, b, picks)) => self.emit(Op::Shuffle(a, b, picks), ty),
            None => self.emit(Op::Pack(lanes.to_vec()), ty),
        }
    }

    fn as_shuffle(&self, lanes: &[Value]) -> Option<(Value, Value, Vec<u8>)> {
        let origin = |&lane: &Value| match self.definition(lane) {
            Some(&Op::Extract(vector, lane)) => Some((vector, lane)),
            _ => None,
        };
        let origins: Vec<(Value, u8)> = lanes.iter().map(origin).collect::<Option<_>>()?;
        let a = origins[0].0;
        let b = origins.iter().map(|origin| origin.0).find(|&vector| vector != a).unwrap_or(a);
        let width = (self.type_of(a) == self.type_of(b)).then_some(self.type_of(a).lanes)?;
        let pick = |&(vector, lane): &(Value, u8)| match vector {
            _ if vector == a => Some(lane),
            _ => (vector == b).then_some(width + lane),
        };
        Some((a, b, origins.iter().map(pick).collect::<Option<_>>()?))
    }

    /// One lane of a vector; a single lane stays as it is.
    pub fn extract(&mut self, vector: Value, lane: u8) -> Value {
        let ty = self.type_of(vector);
        match self.definition(vector) {
            _ if ty.lanes == 1 => vector,
            Some(Op::Pack(lanes)) => lanes[usize::from(lane)],
            Some(&Op::Const(bits)) => self.emit(Op::Const(bits), ty.scalar.by(1)),
            _ => self.emit(Op::Extract(vector, lane), ty.scalar.by(1)),
        }
    }

    /// A pointer plus bytes.
    pub fn offset(&mut self, pointer: Value, bytes: Value) -> Value {
        self.emit(Op::Offset(pointer, bytes), Type::POINTER)
    }

    /// Reads memory.
    pub fn load(&mut self, place: Place, ty: Type) -> Value {
        self.emit(Op::Load(place), ty)
    }

    /// Writes memory.
    pub fn store(&mut self, place: Place, value: Value) {
        self.scope.block.push(Statement::Store(place, value));
    }

    /// Writes the lanes for which a mask holds.
    pub fn store_if(&mut self, place: Place, value: Value, mask: Value) {
        self.scope.block.push(Statement::StoreIf(place, value, mask));
    }

    /// Combines a value with one in memory.
    pub fn atomic(&mut self, op: BinaryOp, place: Place, value: Value) {
        self.scope.block.push(Statement::Atomic(op, place, value));
    }

    /// Waits for the workgroup.
    pub fn barrier(&mut self) {
        self.scope.block.push(Statement::Barrier);
    }

    /// Tells the cache about a line.
    pub fn advise(&mut self, advice: Advice, line: Value) {
        self.scope.block.push(Statement::Advise(advice, line));
    }

    /// Starts the body of an `If`, a `Loop` or a `Role`.
    pub fn begin(&mut self) {
        self.outer.push(std::mem::take(&mut self.scope));
    }

    /// Starts the body of a `Loop`, before which all is computed that does not depend on it, and
    /// gives its index. Its variables are declared after this.
    pub fn begin_hoisting(&mut self) -> Value {
        self.begin();
        self.scope.hoists = true;
        self.declare(Type::I64)
    }

    fn end(&mut self) -> Block {
        let outer = self.outer.pop().unwrap_or_default();
        std::mem::replace(&mut self.scope, outer).block
    }

    /// Ends the body of an `If`, and gives a result for each pair of `(taken, skipped)` values.
    pub fn end_if(&mut self, condition: Value, values: &[(Value, Value)]) -> Vec<Value> {
        let body = self.end();
        let mut merge = |&(taken, skipped): &(Value, Value)| Merge {
            result: self.declare(self.type_of(taken)),
            taken,
            skipped,
        };
        let merges: Vec<Merge> = values.iter().map(&mut merge).collect();
        let results = merges.iter().map(|merge| merge.result).collect();
        self.scope.block.push(Statement::If { condition, body, merges });
        results
    }

    /// Ends the body of a `Loop`, and gives a result for each `[initial, current, next]`. The index
    /// and the current values come from [`declare`](Self::declare).
    pub fn end_loop(&mut self, count: Value, index: Value, variables: &[[Value; 3]]) -> Vec<Value> {
        let body = self.end();
        let mut carry = |&[initial, current, next]: &[Value; 3]| Carried {
            initial,
            current,
            next,
            result: self.declare(self.type_of(initial)),
        };
        let carried: Vec<Carried> = variables.iter().map(&mut carry).collect();
        let results = carried.iter().map(|variable| variable.result).collect();
        self.scope.block.push(Statement::Loop { count, index, carried, body });
        results
    }

    /// Ends the body of a `Role`, and gives the role that body.
    pub fn end_role(&mut self, role: Role) {
        let body = self.end();
        self.scope.block.push(Statement::Role(Role { body, ..role }));
    }

    /// The kernel, without the values that nothing uses.
    pub fn finish(mut self, name: String, workgroup_size: u32, shared_bytes: u32) -> Kernel {
        let mut body = self.end();
        sweep(&mut body, &mut vec![false; self.types.len()]);
        let Self { params, streamed, types, .. } = self;
        Kernel {
            name,
            params,
            streamed,
            workgroup_size,
            shared_bytes,
            resident_workgroups: 1,
            types,
            body,
        }
    }
}

/// Removes unused definitions, last first, and marks what the remaining statements use.
fn sweep(block: &mut Block, used: &mut [bool]) {
    block.reverse();
    block.retain_mut(|statement| {
        match statement {
            Statement::Let(value, _) if !used[value.index()] => return false,
            Statement::Let(_, op) => op.for_each_operand(|operand| used[operand.index()] = true),
            Statement::Store(place, value) | Statement::Atomic(_, place, value) => {
                mark(used, [place.base(), *value])
            }
            Statement::StoreIf(place, value, mask) => mark(used, [place.base(), *value, *mask]),
            Statement::Barrier => {}
            Statement::If { condition, body, merges } => {
                merges.retain(|merge| used[merge.result.index()]);
                mark(used, merges.iter().flat_map(|merge| [merge.taken, merge.skipped]));
                sweep(body, used);
                if body.is_empty() && merges.is_empty() {
                    return false;
                }
                mark(used, [*condition]);
            }
            Statement::Loop { count, carried, body, .. } => {
                mark(used, carried.iter().flat_map(|variable| [variable.initial, variable.next]));
                mark(used, [*count]);
                sweep(body, used);
            }
            Statement::Advise(_, pointer) => mark(used, [*pointer]),
            Statement::Role(role) => {
                sweep(&mut role.body, used);
                mark(used, role.operands());
            }
        }
        true
    });
    block.reverse();
}

fn mark(used: &mut [bool], values: impl IntoIterator<Item = Value>) {
    values.into_iter().for_each(|value| used[value.index()] = true);
}
