//! Runs a program on the host, and reports whatever a device might do differently.
//!
//! Workgroups run one after another, and each statement runs for all threads at once. A device
//! keeps no such order, so the memory model reports each result that depends on it.

mod arithmetic;
mod counters;
mod machine;
mod memory;
mod registers;

use std::sync::Arc;

use crate::{
    Argument, Bindings, Expr, ExprError, Kernel, Launch, Operand, Param, Program, Setup, Table,
    Target, Value, VerifyError, verify,
};
use machine::Machine;
use memory::{Buffer, Global, Pointer};

/// Why a program did not run to its end.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InterpretError {
    /// A kernel is not valid.
    #[error(transparent)]
    Verify(#[from] VerifyError),
    /// An expression has no value.
    #[error(transparent)]
    Expr(#[from] ExprError),
    /// A number of workgroups or bytes is negative or too large.
    #[error("{0} is not a possible number of workgroups or bytes")]
    Size(i64),
    /// A launch names no kernel, or gives the wrong number of arguments.
    #[error("launch {0} does not match a kernel")]
    Launch(usize),
    /// An argument names something that is missing, or does not suit its parameter.
    #[error("argument {argument} of launch {launch} is missing or of the wrong kind")]
    Argument {
        /// The launch's position.
        launch: usize,
        /// The argument's position.
        argument: usize,
    },
    /// A thread broke a rule.
    #[error(
        "launch {launch} of kernel {kernel}, `{statement}`, workgroup {workgroup}, thread \
         {thread}: {fault}"
    )]
    Fault {
        /// The launch's position.
        launch: usize,
        /// The kernel's name.
        kernel: String,
        /// The first line of the statement's text.
        statement: String,
        /// The workgroup's number.
        workgroup: u32,
        /// The thread's number.
        thread: u32,
        /// What it did.
        fault: Fault,
    },
}

/// What a thread did wrong. Addresses count bytes from the start of an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// An access leaves its allocation.
    #[error("{size} bytes at {address} are outside an allocation of {length} bytes")]
    OutOfBounds {
        /// The address.
        address: i64,
        /// The size of the access.
        size: usize,
        /// The size of the allocation.
        length: usize,
    },
    /// An address is far from any allocation, or the base of a shared one is negative.
    #[error("the address is wild, or has a negative base in shared memory")]
    WildAddress,
    /// An address is not a multiple of the size of the access.
    #[error("the address {address} is not a multiple of {size}")]
    Misaligned {
        /// The address.
        address: usize,
        /// The size of the access.
        size: usize,
    },
    /// A launch writes what it has declared read-only.
    #[error("the launch writes at {0}, which is read-only")]
    ReadOnly(usize),
    /// Two threads touch one address with no barrier between them, and one changes it.
    #[error("the access at {0} races with another thread's")]
    Race(usize),
    /// Something undefined reaches global memory, an address, a condition or a divisor.
    #[error(
        "it depends on {0}, which is undefined: memory that was never written or that another \
         thread may be writing, or a shift or conversion out of range"
    )]
    Undefined(Value),
    /// An integer is divided by 0.
    #[error("the divisor is 0")]
    DivisionByZero,
    /// A loop's count is negative, or it or a role's condition differs between threads.
    #[error("the count {0} is negative, or differs from another thread's")]
    Count(i64),
    /// A counter is undefined, is awaited while it has another value than its final one, or is
    /// raised after that or by workgroups that follow different ones.
    #[error("a counter is undefined, or its uses are out of order")]
    Counter,
}

/// Verifies and runs a program.
///
/// Each of `inputs` and `outputs` gives an allocation of `memory`, and the byte offset in it of the
/// element whose indices are all 0. Allocations count as aligned to 16 bytes. An input that is
/// passed by value is read up to the end of its allocation. An input that starts at the end of its
/// allocation is an empty one.
pub fn interpret(
    program: &Program<Kernel>,
    target: &Target,
    bindings: &Bindings,
    memory: &mut [Vec<u8>],
    inputs: &[(usize, usize)],
    outputs: &[(usize, usize)],
) -> Result<(), InterpretError> {
    program.kernels.iter().try_for_each(|kernel| verify(kernel, target))?;
    let tables = program.tables.iter().map(|it| it.given().cloned().unwrap_or_default()).collect();
    let mut loaded = Loaded { kernels: &program.kernels, target, tables };
    for (number, table) in program.tables.iter().enumerate() {
        if let Table::Computed(setup) = table {
            loaded.tables[number] = loaded.compute(setup)?;
        }
    }
    let workspace = size(&program.workspace, bindings)? as usize;
    let call = Call { bindings, inputs, outputs, allocations: memory.len() };
    loaded.run(&program.launches, workspace, &call, memory)
}

/// A program's kernels, and the bytes of its tables: none for one that is yet to be computed.
struct Loaded<'a> {
    kernels: &'a [Kernel],
    target: &'a Target,
    tables: Vec<Arc<[u8]>>,
}

impl Loaded<'_> {
    fn compute(&self, setup: &Setup) -> Result<Arc<[u8]>, InterpretError> {
        // Bytes that no launch writes read as NaN.
        let (mut table, bindings) = ([vec![u8::MAX; setup.bytes]], &Bindings::default());
        let call = Call { bindings, inputs: &[], outputs: &[(0, 0)], allocations: 1 };
        self.run(&setup.launches, setup.workspace, &call, &mut table)?;
        Ok(table[0].as_slice().into())
    }

    fn run(
        &self,
        launches: &[Launch],
        workspace: usize,
        call: &Call,
        memory: &mut [Vec<u8>],
    ) -> Result<(), InterpretError> {
        let mut workspace = vec![0; workspace];
        let mut buffers: Vec<Buffer> = memory.iter_mut().map(|bytes| Buffer::new(bytes)).collect();
        buffers.push(Buffer::undefined(&mut workspace));
        buffers.extend(self.tables.iter().map(|table| Buffer::constant(table)));

        for (number, launch) in launches.iter().enumerate() {
            let kernel = self.kernels.get(launch.kernel);
            let kernel = kernel.filter(|kernel| kernel.params.len() == launch.arguments.len());
            let kernel = kernel.ok_or(InterpretError::Launch(number))?;
            let groups = size(&launch.groups, call.bindings)?;
            if groups > 0 {
                let (words, pointers) = call.arguments(number, launch, kernel, &buffers)?;
                let global = Global::new(kernel, self.target, &mut buffers, pointers);
                Machine::new(kernel, number, words, global).launch(groups)?;
            }
        }
        Ok(())
    }
}

fn size(expr: &Expr, bindings: &Bindings) -> Result<u32, InterpretError> {
    let value = expr.eval(bindings)?;
    u32::try_from(value).map_err(|_| InterpretError::Size(value))
}

/// What the caller gives. The workspace and then the tables follow its allocations.
struct Call<'a> {
    bindings: &'a Bindings,
    inputs: &'a [(usize, usize)],
    outputs: &'a [(usize, usize)],
    allocations: usize,
}

impl Call<'_> {
    fn locate(&self, operand: Operand) -> Option<(usize, usize)> {
        let place = match operand {
            Operand::Input(number) => self.inputs.get(number),
            Operand::Output(number) => self.outputs.get(number),
        };
        place.copied().filter(|&(allocation, _)| allocation < self.allocations)
    }

    /// The value of each parameter, and the pointers that those values stand for.
    fn arguments(
        &self,
        number: usize,
        launch: &Launch,
        kernel: &Kernel,
        buffers: &[Buffer],
    ) -> Result<(Vec<u64>, Vec<Pointer>), InterpretError> {
        let (mut words, mut pointers) = (Vec::new(), Vec::new());
        for (position, (argument, &param)) in
            launch.arguments.iter().zip(&kernel.params).enumerate()
        {
            let mut point = |(buffer, start): (usize, usize)| {
                (param != Param::Integer && buffer < buffers.len()).then(|| {
                    pointers.push(Pointer { buffer, start, read_only: param == Param::ReadOnly });
                    memory::address(pointers.len() - 1)
                })
            };
            let word = match *argument {
                Argument::Array(operand) => self.locate(operand).and_then(point),
                Argument::Table(table) => point((self.allocations + 1 + table, 0)),
                Argument::Workspace(ref bytes) => {
                    point((self.allocations, size(bytes, self.bindings)? as usize))
                }
                Argument::Integer(_) | Argument::Scalar { .. } if param != Param::Integer => None,
                Argument::Integer(ref expr) => Some(expr.eval(self.bindings)? as u64),
                Argument::Scalar { input, word } => self
                    .locate(Operand::Input(input))
                    .filter(|_| word < 2)
                    .map(|(buffer, start)| buffers[buffer].padded_word(start + 8 * word)),
            };
            words
                .push(word.ok_or(InterpretError::Argument { launch: number, argument: position })?);
        }
        Ok((words, pointers))
    }
}
