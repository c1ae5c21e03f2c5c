//! The text form of kernels, for people to read.

use std::fmt::{self, Debug, Display, Formatter};

use crate::{Advice, Kernel, Op, Place, Role, Scalar, Statement, Type, Value};

/// A variant's name in lower case.
fn mnemonic(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "v{}", self.0)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.lanes {
            1 => f.write_str(&mnemonic(self.scalar)),
            lanes => write!(f, "{}x{lanes}", mnemonic(self.scalar)),
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let (space, bytes) = match *self {
            Self::Global(_, bytes) => ("global", bytes),
            Self::Shared(_, bytes) => ("shared", bytes.into()),
        };
        match bytes {
            0 => write!(f, "{space}[{}]", self.base()),
            _ => write!(f, "{space}[{}{bytes:+}]", self.base()),
        }
    }
}

fn constant(bits: u64, ty: Type) -> String {
    let (single, double) = (f32::from_bits(bits as u32), f64::from_bits(bits));
    match ty.scalar {
        Scalar::F32 if !single.is_nan() => format!("{single:?}"),
        Scalar::F64 if !double.is_nan() => format!("{double:?}"),
        _ if bits < 1 << 20 => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

fn operation(op: &Op, ty: Type) -> String {
    let mut operands = Vec::new();
    op.for_each_operand(|operand| operands.push(operand));
    let values = list(operands);
    let (name, arguments) = match op {
        Op::Const(bits) => ("const".into(), constant(*bits, ty)),
        Op::Param(number) => ("param".into(), number.to_string()),
        Op::ThreadId | Op::GroupId => return format!("{}.{ty}", mnemonic(op)),
        Op::Unary(op, _) => (mnemonic(op), values),
        Op::Binary(op, ..) => (mnemonic(op), values),
        Op::Fma(..) => ("fma".into(), values),
        Op::Compare(comparison, ..) => (mnemonic(comparison), values),
        Op::Select(..) => ("select".into(), values),
        Op::Convert(conversion, _) => (mnemonic(conversion), values),
        Op::Pack(_) => ("pack".into(), values),
        Op::Extract(_, lane) => ("extract".into(), format!("{values}, {lane}")),
        Op::Shuffle(_, _, picks) => ("shuffle".into(), format!("{values}, {picks:?}")),
        Op::Offset(..) => ("offset".into(), values),
        Op::Load(place) => ("load".into(), place.to_string()),
        Op::LoadIf(place, mask) => ("load".into(), format!("{place} if {mask}")),
    };
    format!("{name}.{ty} {arguments}")
}

impl Kernel {
    /// The first line of a statement's text, by which errors name it.
    pub(crate) fn headline(&self, statement: &Statement) -> String {
        let defining = |results: String, rest: String| {
            if results.is_empty() { rest } else { format!("{results} = {rest}") }
        };
        match statement {
            Statement::Let(value, op) => match self.types.get(value.index()) {
                Some(&ty) => format!("{value} = {}", operation(op, ty)),
                None => format!("{value} = {op:?}"),
            },
            Statement::Store(place, value) => format!("store {place}, {value}"),
            Statement::StoreIf(place, value, mask) => format!("store {place}, {value} if {mask}"),
            Statement::Barrier => "barrier".into(),
            Statement::Atomic(op, place, value) => format!("atomic {op:?} {place}, {value}"),
            Statement::Advise(Advice::Prefetch, line) => format!("prefetch {line}"),
            Statement::Advise(Advice::Discard, line) => format!("discard {line}"),
            Statement::Role(Role { condition, threads, counts, awaits, raises, .. }) => {
                let awaits = awaits.map(|(counter, count)| format!(", awaits {counter} = {count}"));
                let raises = raises.map(|counter| format!(", raises {counter}"));
                let counters: String = awaits.into_iter().chain(raises).collect();
                format!("role {condition}, threads={threads}, counts {counts}{counters}")
            }
            Statement::If { condition, merges, .. } => {
                defining(list(merges.iter().map(|merge| merge.result)), format!("if {condition}"))
            }
            Statement::Loop { count, index, carried, .. } => {
                let variables: String = carried
                    .iter()
                    .map(|each| format!(", {} = {}", each.current, each.initial))
                    .collect();
                let results = list(carried.iter().map(|each| each.result));
                defining(results, format!("loop {index} < {count}{variables}"))
            }
        }
    }

    fn write_block(&self, f: &mut Formatter<'_>, block: &[Statement], depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        for statement in block {
            write!(f, "{indent}{}", self.headline(statement))?;
            let (yielded, skipped) = match statement {
                Statement::If { merges, .. } => (
                    list(merges.iter().map(|merge| merge.taken)),
                    list(merges.iter().map(|merge| merge.skipped)),
                ),
                Statement::Loop { carried, .. } => {
                    (list(carried.iter().map(|each| each.next)), String::new())
                }
                Statement::Role(_) => Default::default(),
                _ => {
                    writeln!(f)?;
                    continue;
                }
            };
            writeln!(f, " {{")?;
            self.write_block(f, statement.body(), depth + 1)?;
            if !yielded.is_empty() {
                writeln!(f, "{indent}    yield {yielded}")?;
            }
            writeln!(f, "{indent}}}{}{skipped}", if skipped.is_empty() { "" } else { " else " })?;
        }
        Ok(())
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let Self { name, workgroup_size, shared_bytes, resident_workgroups, .. } = self;
        let param = |(number, param)| {
            mnemonic(param) + if self.streamed.contains(&number) { " streamed" } else { "" }
        };
        write!(f, "kernel {name}({}) ", list((0..).zip(&self.params).map(param)))?;
        write!(f, "threads={workgroup_size} shared={shared_bytes} ")?;
        writeln!(f, "resident={resident_workgroups} {{")?;
        self.write_block(f, &self.body, 1)?;
        writeln!(f, "}}")
    }
}
