//! A pack's programs, and which releases can run them.

use std::sync::Arc;

use fftsmith_cache::{Archive, ArchiveWriter, PackError, PackErrorKind, Part};
use fftsmith_dsl::{Graph, model};
use fftsmith_ir::{Argument, Binary, Expr, Operand, Program};
use serde::{Deserialize, Serialize};

use crate::compiler::stored::Stored;

/// The version of the launch ABI: the encoding of [`Stored`], and what the runtime and a binary
/// expect of each other. Raise it when either changes.
const LAUNCH_ABI: u32 = 2;

/// Raise it with the fix for a fault that made wrong code, which retires all earlier code.
const GENERATION: u32 = 2;

/// The release that compiled a pack.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Maker {
    pub(super) release: String,
    pub(super) launch_abi: u32,
    pub(super) generation: u32,
}

impl Maker {
    pub(super) fn current() -> Self {
        let release = env!("CARGO_PKG_VERSION").to_owned();
        Self { release, launch_abi: LAUNCH_ABI, generation: GENERATION }
    }

    /// Why this release does not run its code, if it does not.
    pub(super) fn objection(&self) -> Option<String> {
        let Self { release, launch_abi, generation } = self;
        if *launch_abi != LAUNCH_ABI {
            return Some(format!(
                "fftsmith {release} has launch ABI {launch_abi}, not {LAUNCH_ABI}"
            ));
        }
        (*generation < GENERATION).then(|| format!("fftsmith {release} made faulty code"))
    }
}

/// A program's code and tables become parts of their own, which other programs may share.
pub(super) fn write(writer: &mut ArchiveWriter, program: &Program<Binary>) -> Part {
    let stored = Stored::split(program, |bytes| writer.bytes(&bytes));
    writer.value(&stored)
}

pub(super) fn read(archive: &Archive, part: Part) -> Result<Program<Binary>, PackError> {
    let stored: Stored<Part> = archive.value(part)?;
    if !stored.is_whole() {
        return Err(archive.error(PackErrorKind::Damaged("a kernel is missing")));
    }
    stored.join(|part| archive.bytes(part).map(Arc::from))
}

/// Whether a program names only its own tables, and the arrays, axes and extents of a graph.
pub(super) fn fits(program: &Program<Binary>, graph: &Graph) -> bool {
    let is_known = |argument: &Argument| match *argument {
        Argument::Array(operand @ Operand::Input(_)) => rank(graph, operand) > Some(0),
        Argument::Array(operand) => rank(graph, operand).is_some(),
        Argument::Scalar { input, .. } => rank(graph, Operand::Input(input)) == Some(0),
        Argument::Table(table) => table < program.tables.len(),
        Argument::Workspace(ref expr) | Argument::Integer(ref expr) => is_bound(expr, graph),
    };
    is_bound(&program.workspace, graph)
        && program
            .launches
            .iter()
            .all(|it| is_bound(&it.groups, graph) && it.arguments.iter().all(is_known))
}

fn rank(graph: &Graph, operand: Operand) -> Option<usize> {
    let port = match operand {
        Operand::Input(number) => graph.inputs().get(number),
        Operand::Output(number) => graph.outputs().get(number),
    };
    port.map(|port| port.shape().len())
}

fn is_bound(expr: &Expr, graph: &Graph) -> bool {
    match expr {
        Expr::Const(_) => true,
        Expr::Extent(number) => *number < model::dag(graph).extents.len(),
        Expr::Stride(operand, axis) => Some(*axis) < rank(graph, *operand),
        Expr::Add(a, b) | Expr::Mul(a, b) | Expr::Div(a, b) | Expr::Min(a, b) | Expr::Max(a, b) => {
            is_bound(a, graph) && is_bound(b, graph)
        }
    }
}

#[cfg(test)]
mod tests {
    use fftsmith_ir::{Launch, Resources, Setup, Table};

    use super::*;

    #[test]
    fn an_expression_that_would_exhaust_the_stack_is_damage() {
        let read_sum = |depth: usize| {
            // No kernels, launches or tables, and a workspace of `((0 + 0) + 0) + …` bytes.
            let bytes = [vec![0; 3], vec![3; depth], vec![0; 2 * (depth + 1) + 2]].concat();
            let mut writer = ArchiveWriter::default();
            let part = writer.bytes(&bytes);
            let (archive, ()) = Archive::from_bytes(writer.finish(&()).into()).unwrap();
            read(&archive, part).map(|program| program.workspace.eval(&Default::default()))
        };
        assert!(matches!(read_sum(1_000_000).unwrap_err().kind, PackErrorKind::Damaged(_)));
        assert_eq!(read_sum(1000).unwrap(), Ok(0));
    }

    #[test]
    fn a_program_may_name_only_what_its_graph_has() {
        let b = crate::Builder::new("spectrum");
        let graph =
            b.build([("y", b.input("x", crate::DType::Float32, ("batch", 4)).fft())]).unwrap();
        for (argument, expected) in [
            (Argument::Array(Operand::Input(0)), true),
            (Argument::Integer(Expr::Stride(Operand::Output(0), 1)), true),
            (Argument::Array(Operand::Output(1)), false),
            (Argument::Scalar { input: 0, word: 0 }, false),
            (Argument::Table(0), false),
            (Argument::Workspace(Expr::Extent(1)), false),
            (Argument::Integer(Expr::Stride(Operand::Input(0), 2)), false),
        ] {
            let (groups, workspace, arguments) = (Expr::Extent(0), Expr::Const(0), vec![argument]);
            let launches =
                vec![Launch { kernel: 0, groups, arguments, transforms_per_workgroup: 1 }];
            let program = Program { kernels: Vec::new(), launches, tables: Vec::new(), workspace };
            assert_eq!(fits(&program, &graph), expected, "{program:?}");
        }
    }

    /// Users' packs hold these bytes. If they change, `LAUNCH_ABI` must.
    #[test]
    fn the_encoding_is_that_of_the_launch_abi() {
        let operations = [Expr::Add, Expr::Mul, Expr::Div, Expr::Min, Expr::Max];
        let workspace =
            operations.iter().fold(Expr::Const(-1), |a, op| op(a.into(), Expr::Extent(9).into()));
        let arguments = vec![
            Argument::Array(Operand::Input(7)),
            Argument::Scalar { input: 8, word: 1 },
            Argument::Table(0),
            Argument::Workspace(Expr::Const(4)),
            Argument::Integer(Expr::Stride(Operand::Output(5), 6)),
        ];
        let launch =
            Launch { kernel: 0, groups: Expr::Const(3), arguments, transforms_per_workgroup: 2 };
        let kernel = Binary {
            name: "k".into(),
            code: [1].into(),
            workgroup_size: 64,
            shared_bytes: 32,
            launch_bytes: 16,
            work: 0,
            resources: Some(Resources {
                vector_registers: 10,
                scalar_registers: 11,
                scratch_bytes: 12,
            }),
        };
        let idle = Launch { arguments: Vec::new(), ..launch.clone() };
        let setup = Setup { bytes: 13, workspace: 14, launches: vec![idle] };
        let program = Program {
            kernels: vec![kernel],
            launches: vec![launch],
            tables: vec![Table::Given([2].into()), Table::Computed(setup)],
            workspace,
        };

        let mut writer = ArchiveWriter::default();
        let part = write(&mut writer, &program);
        let (archive, ()) = Archive::from_bytes(writer.finish(&()).into()).unwrap();
        assert_eq!(read(&archive, part).unwrap(), program);
        let expected: [&[u8]; 5] = [
            &[1, 1, b'k', 0, 64, 32, 16, 0, 1, 10, 11, 12],
            &[1, 0, 0, 6, 5, 0, 0, 7, 1, 8, 1, 2, 0, 3, 0, 8, 4, 2, 1, 5, 6, 2],
            &[2, 0, 0, 1, 13, 14, 1, 0, 0, 6, 0, 2],
            &[7, 6, 5, 4, 3, 0, 1, 1, 9, 1, 9, 1, 9, 1, 9, 1, 9],
            &[1, 0, 1, 1],
        ];
        assert_eq!((LAUNCH_ABI, &*archive.bytes(part).unwrap()), (2, &*expected.concat()));
    }
}
