//! Checks the rules of the IR that do not depend on data. The interpreter checks the rest.

use crate::{
    Advice, BinaryOp, Comparison, Conversion, Kernel, Op, Param, Place, Scalar, Statement, Target,
    Type, UnaryOp, Value,
};

/// Why a kernel is not valid for a target.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VerifyError {
    /// The name is not a symbol.
    #[error("the kernel name {0:?} is not made of ASCII letters, digits and underscores")]
    Name(String),
    /// The workgroup does not fit the target.
    #[error("kernel {kernel} has {actual} {what}, outside the target's range of {min} to {max}")]
    Limit {
        /// The kernel's name.
        kernel: String,
        /// What is counted.
        what: &'static str,
        /// The kernel's number.
        actual: u32,
        /// The least that is allowed.
        min: u32,
        /// The most that is allowed.
        max: u32,
    },
    /// A statement breaks a rule, which is a bug in the code generator.
    #[error("kernel {kernel}, `{statement}`: {violation}")]
    Statement {
        /// The kernel's name.
        kernel: String,
        /// The first line of the statement's text.
        statement: String,
        /// The rule.
        violation: Violation,
    },
}

/// The rule that a statement breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// A value has no type, or one that the IR lacks.
    #[error("{0} has no valid type")]
    InvalidType(Value),
    /// A value has two definitions.
    #[error("{0} is defined twice")]
    Redefined(Value),
    /// A value is used before its definition or outside its block.
    #[error("{0} is not visible here")]
    Invisible(Value),
    /// A value's type differs from the one that its use calls for.
    #[error("{value} is {actual}, not {expected}")]
    Mismatch {
        /// The value.
        value: Value,
        /// Its type.
        actual: Type,
        /// The type that is called for.
        expected: Type,
    },
    /// The operation does not exist for this type.
    #[error("the operation is not defined for {0}")]
    Unsupported(Type),
    /// A constant, a lane or a parameter's number is out of range.
    #[error("{0} is out of range")]
    OutOfRange(&'static str),
    /// A vector is shifted by something other than a constant.
    #[error("a vector shifts by a constant only")]
    VariableShift,
    /// A conversion needs an ability that the target lacks.
    #[error("the target has no conversions of binary16")]
    NoHalfFloats,
    /// A ticket or a role needs an ability that the target lacks.
    #[error("the target's workgroups cannot wait for each other")]
    NoRelays,
    /// A role stands inside another statement.
    #[error("a role stands inside another statement")]
    NestedRole,
    /// A barrier stands inside an `If`.
    #[error("a barrier stands inside an `if`")]
    ConditionalBarrier,
    /// A store's address comes from a read-only parameter.
    #[error("the address comes from a read-only parameter")]
    ReadOnlyStore,
}

type Check = Result<(), Violation>;

/// Checks a kernel's types, the visibility of its values and the target's limits, in linear time.
pub fn verify(kernel: &Kernel, target: &Target) -> Result<(), VerifyError> {
    let name = &kernel.name;
    if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(VerifyError::Name(name.clone()));
    }
    for (what, actual, min, max) in [
        ("threads in a workgroup", kernel.workgroup_size, 1, target.max_workgroup_size),
        ("bytes of shared memory", kernel.shared_bytes, 0, target.shared_bytes),
        ("resident workgroups", kernel.resident_workgroups, 1, u32::MAX),
    ] {
        if !(min..=max).contains(&actual) {
            return Err(VerifyError::Limit { kernel: name.clone(), what, actual, min, max });
        }
    }
    let facts = vec![Facts::default(); kernel.types.len()];
    Verifier { kernel, target, facts, visible: Vec::new() }.block(&kernel.body, false)
}

#[derive(Clone, Copy, Default)]
struct Facts {
    defined: bool,
    visible: bool,
    read_only: bool,
    constant: Option<u64>,
}

struct Verifier<'a> {
    kernel: &'a Kernel,
    target: &'a Target,
    facts: Vec<Facts>,
    /// The visible values, in the order of their definitions.
    visible: Vec<Value>,
}

fn supported(ty: Type, holds: bool) -> Check {
    if holds { Ok(()) } else { Err(Violation::Unsupported(ty)) }
}

fn in_range(what: &'static str, holds: bool) -> Check {
    if holds { Ok(()) } else { Err(Violation::OutOfRange(what)) }
}

fn is_valid(ty: Type, target: &Target) -> bool {
    let is_narrow = matches!(ty.scalar, Scalar::I8 | Scalar::I16);
    let fits = match target.is_cpu() {
        true => {
            ty.lanes <= 16 && ty.size() <= target.vector_bytes << u32::from(target.paired_vectors)
        }
        false => ty.lanes <= 4 && ty.size() <= 16 && !is_narrow,
    };
    ty.lanes == 1 || fits && ty.lanes.is_power_of_two() && ty.scalar != Scalar::Pointer
}

/// Whether there is integer arithmetic on the type.
fn is_integer(ty: Type) -> bool {
    matches!(ty.scalar, Scalar::I32 | Scalar::I64)
}

fn is_single_integer(ty: Type) -> bool {
    is_integer(ty) && ty.lanes == 1
}

fn has_bits(ty: Type) -> bool {
    is_integer(ty) || ty.scalar == Scalar::Bool
}

fn converts(conversion: Conversion, from: Type, to: Type) -> bool {
    let integral = |ty: Type| is_integer(ty) || matches!(ty.scalar, Scalar::I8 | Scalar::I16);
    let (from_float, to_float) = (from.scalar.is_float(), to.scalar.is_float());
    let scalars_fit = match conversion {
        Conversion::ZeroExtend | Conversion::SignExtend => {
            integral(from) && integral(to) && from.size() < to.size()
        }
        Conversion::Truncate => integral(from) && integral(to) && from.size() > to.size(),
        Conversion::IntToFloat => is_integer(from) && to_float,
        Conversion::FloatToInt => from_float && to.scalar == Scalar::I32,
        Conversion::FloatResize => from_float && to_float && from != to,
        Conversion::Bitcast => {
            from.size() == to.size()
                && (is_integer(from) && to_float || from_float && is_integer(to))
        }
        Conversion::HalfToFloat => from.scalar == Scalar::I16 && to.scalar == Scalar::F32,
        Conversion::FloatToHalf => from.scalar == Scalar::F32 && to.scalar == Scalar::I16,
    };
    scalars_fit && from.lanes == to.lanes
}

impl Verifier<'_> {
    fn block(&mut self, block: &[Statement], conditional: bool) -> Result<(), VerifyError> {
        let kernel = self.kernel;
        for statement in block {
            let error = |violation| VerifyError::Statement {
                kernel: kernel.name.clone(),
                statement: kernel.headline(statement),
                violation,
            };
            let outside = self.visible.len();
            self.enter(statement, conditional).map_err(error)?;
            if let Statement::If { .. } | Statement::Loop { .. } | Statement::Role(_) = statement {
                let body = statement.body();
                if body.iter().any(|inner| matches!(inner, Statement::Role(_))) {
                    return Err(error(Violation::NestedRole));
                }
                self.block(body, conditional || matches!(statement, Statement::If { .. }))?;
                self.leave(statement, outside).map_err(error)?;
            }
        }
        Ok(())
    }

    /// Checks a statement up to its body.
    fn enter(&mut self, statement: &Statement, conditional: bool) -> Check {
        match *statement {
            Statement::Let(value, ref op) => {
                self.operation(value, op)?;
                self.define(value)?;
                let read_only = match *op {
                    Op::Param(number) => self.kernel.params[number as usize] == Param::ReadOnly,
                    Op::Offset(pointer, _) => self.facts[pointer.index()].read_only,
                    _ => false,
                };
                let facts = &mut self.facts[value.index()];
                facts.read_only = read_only;
                facts.constant = if let Op::Const(bits) = *op { Some(bits) } else { None };
                Ok(())
            }
            Statement::Store(place, value) => {
                self.access(place, self.used(value)?)?;
                self.writes(place.base())
            }
            Statement::StoreIf(place, value, mask) => {
                self.masked_access(place, self.used(value)?, mask)?;
                self.writes(place.base())
            }
            Statement::Atomic(op, place, value) => {
                let is_known =
                    matches!((op, place), (BinaryOp::Add | BinaryOp::Max, Place::Global(..)));
                in_range("the atomic operation", is_known)?;
                self.expect(&[value], Type::I64)?;
                self.access(place, Type::I64)?;
                self.writes(place.base())
            }
            Statement::Barrier if conditional => Err(Violation::ConditionalBarrier),
            Statement::Barrier => Ok(()),
            Statement::Advise(advice, line) => {
                if advice != Advice::Prefetch || !self.target.is_cpu() {
                    self.relays()?;
                }
                self.expect(&[line], Type::POINTER)
            }
            Statement::Role(ref role) => {
                if self.target.is_cpu()
                    || role.threads < self.kernel.workgroup_size
                    || role.counters().next().is_some()
                {
                    self.relays()?;
                }
                in_range("the threads", (1..=self.kernel.workgroup_size).contains(&role.threads))?;
                self.expect(&[role.condition, role.counts], Type::BOOL)?;
                role.counters().try_for_each(|counter| self.counter(counter))
            }
            Statement::If { condition, ref merges, .. } => {
                self.expect(&[condition], Type::BOOL)?;
                merges.iter().try_for_each(|m| self.expect(&[m.skipped], self.declared(m.result)?))
            }
            Statement::Loop { count, index, ref carried, .. } => {
                self.expect(&[count], Type::I64)?;
                in_range("the count", self.constant(count).is_none_or(|bits| bits as i64 >= 0))?;
                for each in carried {
                    self.expect(&[each.initial], self.declared(each.result)?)?;
                }
                carried.iter().try_for_each(|each| self.define(each.current))?;
                self.define(index)?;
                self.expect(&[index], Type::I64)
            }
        }
    }

    fn relays(&self) -> Check {
        if self.target.relay_bytes == 0 { Err(Violation::NoRelays) } else { Ok(()) }
    }

    fn counter(&self, pointer: Value) -> Check {
        self.relays()?;
        self.expect(&[pointer], Type::POINTER)?;
        self.writes(pointer)
    }

    fn writes(&self, base: Value) -> Check {
        if self.facts[base.index()].read_only { Err(Violation::ReadOnlyStore) } else { Ok(()) }
    }

    fn masked_access(&self, place: Place, ty: Type, mask: Value) -> Check {
        supported(ty, ty.lanes > 1 && self.target.is_cpu())?;
        self.expect(&[mask], Scalar::Bool.by(ty.lanes))?;
        self.access(place, ty)
    }

    /// Checks what leaves a body, and hides all but the first `outside` values.
    fn leave(&mut self, statement: &Statement, outside: usize) -> Check {
        let leaving: Vec<(Value, [Value; 2])> = match statement {
            Statement::If { merges, .. } => {
                merges.iter().map(|merge| (merge.result, [merge.taken, merge.skipped])).collect()
            }
            Statement::Loop { carried, .. } => {
                carried.iter().map(|each| (each.result, [each.current, each.next])).collect()
            }
            _ => Vec::new(),
        };
        for (result, sources) in &leaving {
            self.expect(sources, self.declared(*result)?)?;
        }
        for value in self.visible.drain(outside..) {
            self.facts[value.index()].visible = false;
        }
        leaving.iter().try_for_each(|&(result, _)| self.define(result))
    }

    fn declared(&self, value: Value) -> Result<Type, Violation> {
        let ty = self.kernel.types.get(value.index()).copied();
        ty.filter(|&ty| is_valid(ty, self.target)).ok_or(Violation::InvalidType(value))
    }

    fn define(&mut self, value: Value) -> Check {
        self.declared(value)?;
        let facts = &mut self.facts[value.index()];
        if facts.defined {
            return Err(Violation::Redefined(value));
        }
        (facts.defined, facts.visible) = (true, true);
        self.visible.push(value);
        Ok(())
    }

    /// The type of an operand.
    fn used(&self, value: Value) -> Result<Type, Violation> {
        match self.facts.get(value.index()) {
            Some(facts) if facts.visible => Ok(self.kernel.type_of(value)),
            _ => Err(Violation::Invisible(value)),
        }
    }

    fn expect(&self, operands: &[Value], expected: Type) -> Check {
        operands.iter().try_for_each(|&value| match self.used(value)? {
            actual if actual == expected => Ok(()),
            actual => Err(Violation::Mismatch { value, actual, expected }),
        })
    }

    fn constant(&self, value: Value) -> Option<u64> {
        self.facts[value.index()].constant
    }

    fn access(&self, place: Place, ty: Type) -> Check {
        supported(ty, !matches!(ty.scalar, Scalar::Bool | Scalar::Pointer))?;
        match place {
            Place::Global(base, _) => self.expect(&[base], Type::POINTER),
            Place::Shared(base, bytes) => {
                self.expect(&[base], Type::I32)?;
                // The base is not negative, so this is the least that the end can be.
                let end =
                    self.constant(base).unwrap_or(0) + u64::from(bytes) + u64::from(ty.size());
                in_range("the shared address", end <= self.kernel.shared_bytes.into())
            }
        }
    }

    fn operation(&self, value: Value, op: &Op) -> Check {
        let ty = self.declared(value)?;
        let gives = |expected: Type| match expected == ty {
            true => Ok(()),
            false => Err(Violation::Mismatch { value, actual: ty, expected }),
        };
        match *op {
            Op::Const(bits) => {
                supported(ty, ty != Type::POINTER)?;
                let width = if ty.scalar == Scalar::Bool { 1 } else { 8 * ty.scalar.size() };
                in_range("the constant", bits <= u64::MAX >> (64 - width))
            }
            Op::Param(number) => match self.kernel.params.get(number as usize) {
                Some(Param::Integer) => gives(Type::I64),
                Some(_) => gives(Type::POINTER),
                None => in_range("the parameter", false),
            },
            Op::ThreadId => gives(Type::I32),
            Op::GroupId => gives(Type::I64),
            Op::Unary(op, a) => {
                self.expect(&[a], ty)?;
                match op {
                    UnaryOp::LeadingZeros => supported(ty, is_single_integer(ty)),
                    UnaryOp::Not => supported(ty, has_bits(ty)),
                    UnaryOp::FNeg | UnaryOp::FAbs | UnaryOp::Sqrt | UnaryOp::Round => {
                        supported(ty, ty.scalar.is_float())
                    }
                }
            }
            Op::Binary(op, a, b) => {
                self.expect(&[a, b], ty)?;
                binary(op, ty, self.constant(b), self.target)
            }
            Op::Fma(a, b, c) => {
                self.expect(&[a, b, c], ty)?;
                supported(ty, ty.scalar.is_float())
            }
            Op::Compare(comparison, a, b) => {
                let operands = self.used(a)?;
                self.expect(&[b], operands)?;
                gives(Scalar::Bool.by(operands.lanes))?;
                let holds = match comparison {
                    Comparison::Less | Comparison::Equal => is_integer(operands),
                    Comparison::Below => is_single_integer(operands),
                    Comparison::FLess | Comparison::FLessEqual | Comparison::FEqual => {
                        operands.scalar.is_float()
                    }
                };
                supported(operands, holds)
            }
            Op::Select(condition, a, b) => {
                self.expect(&[a, b], ty)?;
                let lanes = if self.used(condition)?.lanes == 1 { 1 } else { ty.lanes };
                self.expect(&[condition], Scalar::Bool.by(lanes))
            }
            Op::Convert(conversion, a) => {
                let from = self.used(a)?;
                supported(from, converts(conversion, from, ty))?;
                supported(
                    from,
                    ty.lanes == 1 || conversion == Conversion::Bitcast || self.target.is_cpu(),
                )?;
                let half = matches!(conversion, Conversion::HalfToFloat | Conversion::FloatToHalf);
                if half && !self.target.half_floats { Err(Violation::NoHalfFloats) } else { Ok(()) }
            }
            Op::Pack(ref lanes) => {
                supported(ty, ty.lanes > 1 && ty.scalar != Scalar::Bool)?;
                in_range("the number of lanes", lanes.len() == usize::from(ty.lanes))?;
                self.expect(lanes, ty.scalar.by(1))
            }
            Op::Extract(vector, lane) => {
                let from = self.used(vector)?;
                supported(from, from.lanes > 1)?;
                in_range("the lane", lane < from.lanes)?;
                gives(from.scalar.by(1))
            }
            Op::Shuffle(a, b, ref picks) => {
                let from = self.used(a)?;
                self.expect(&[b], from)?;
                supported(from, from.lanes > 1 && from.scalar != Scalar::Bool)?;
                in_range("the number of lanes", (2..=16).contains(&picks.len()))?;
                in_range("a lane", picks.iter().all(|&pick| pick < 2 * from.lanes))?;
                gives(from.scalar.by(picks.len() as u8))
            }
            Op::Offset(pointer, bytes) => {
                self.expect(&[pointer], Type::POINTER)?;
                let distance = self.used(bytes)?;
                supported(distance, is_single_integer(distance))?;
                gives(Type::POINTER)
            }
            Op::Load(place) => self.access(place, ty),
            Op::LoadIf(place, mask) => self.masked_access(place, ty, mask),
        }
    }
}

/// Checks an operation whose second operand is the constant `second`, if it is one.
fn binary(op: BinaryOp, ty: Type, second: Option<u64>, target: &Target) -> Check {
    use BinaryOp::*;
    let multiplies = is_integer(ty) && (ty.lanes == 1 || target.is_cpu());
    match op {
        FAdd | FSub | FMul | FDiv => supported(ty, ty.scalar.is_float()),
        Add | Sub => supported(ty, is_integer(ty)),
        Mul | Min | Max => supported(ty, multiplies),
        MulHigh => supported(ty, is_single_integer(ty)),
        Div | Rem => {
            supported(ty, multiplies)?;
            in_range("the divisor", second != Some(0))
        }
        And | Or | Xor => supported(ty, has_bits(ty)),
        ShiftLeft | ShiftRight | ShiftRightSigned => {
            supported(ty, is_integer(ty))?;
            match second {
                Some(bits) => in_range("the shift", bits < u64::from(8 * ty.scalar.size())),
                None if ty.lanes > 1 => Err(Violation::VariableShift),
                None => Ok(()),
            }
        }
    }
}
