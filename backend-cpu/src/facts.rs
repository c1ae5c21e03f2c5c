//! What each value depends on, which decides where it is computed.

use fftsmith_ir::{BinaryOp, Kernel, Op, Param, Place, Statement, Value};

/// The most operations that are repeated to save a store and a load.
const RECOMPUTE_LIMIT: u32 = 8;

/// How a value varies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Class {
    /// It is made anew at each use, and holds no register in between.
    Constant,
    /// It is the same in all threads, and computed ahead of the loop over them.
    Uniform,
    /// It follows from the thread's number and the above in this many operations, and is computed
    /// again in each stretch that needs it.
    Cheap(u32),
    /// Anything else. The thread's frame keeps it from one stretch to the next.
    Varying,
}

pub(crate) struct Facts<'k> {
    pub kernel: &'k Kernel,
    definitions: Vec<Option<&'k Op>>,
    classes: Vec<Class>,
    read_only: Vec<bool>,
}

impl<'k> Facts<'k> {
    pub fn new(kernel: &'k Kernel) -> Self {
        let count = kernel.types.len();
        let mut facts = Self {
            kernel,
            definitions: vec![None; count],
            classes: vec![Class::Varying; count],
            read_only: vec![false; count],
        };
        facts.block(&kernel.body, true);
        facts
    }

    pub fn definition(&self, value: Value) -> Option<&'k Op> {
        self.definitions[value.index()]
    }

    pub fn constant(&self, value: Value) -> Option<u64> {
        if let Some(&Op::Const(bits)) = self.definition(value) { Some(bits) } else { None }
    }

    pub fn class(&self, value: Value) -> Class {
        self.classes[value.index()]
    }

    /// Whether nothing writes there during the launch.
    pub fn is_read_only(&self, place: Place) -> bool {
        self.read_only[place.base().index()]
    }

    /// Whether a statement is or holds a barrier at which there is another thread to wait for.
    pub fn synchronizes(&self, statement: &Statement) -> bool {
        let mut found = false;
        statement.walk(&mut |inner| found |= *inner == Statement::Barrier);
        found && self.kernel.workgroup_size > 1
    }

    /// `certain` says that the block runs whenever its stretch does.
    fn block(&mut self, block: &'k [Statement], certain: bool) {
        for statement in block {
            match *statement {
                Statement::Let(value, ref op) => {
                    self.definitions[value.index()] = Some(op);
                    self.classes[value.index()] = self.classify(op, certain);
                    self.read_only[value.index()] = match *op {
                        Op::Param(number) => self.kernel.params[number as usize] == Param::ReadOnly,
                        Op::Offset(pointer, _) => self.read_only[pointer.index()],
                        _ => false,
                    };
                }
                Statement::Loop { index, ref body, .. } if self.synchronizes(statement) => {
                    self.classes[index.index()] = Class::Uniform;
                    self.block(body, true);
                }
                _ => self.block(statement.body(), false),
            }
        }
    }

    fn classify(&self, op: &Op, certain: bool) -> Class {
        // The cost is that of an operation that cannot fault.
        let mut cost = match *op {
            Op::Const(_) => return Class::Constant,
            _ if self.kernel.workgroup_size == 1 => return Class::Varying,
            Op::ThreadId => return Class::Cheap(0),
            Op::Load(place) if !self.is_read_only(place) => return Class::Varying,
            Op::Load(_) => None,
            Op::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) => {
                self.constant(divisor).map(|divisor| if divisor.is_power_of_two() { 1 } else { 3 })
            }
            _ => Some(1),
        };
        let mut uniform = certain || cost.is_some();
        op.for_each_operand(|operand| match self.class(operand) {
            Class::Constant | Class::Uniform => {}
            Class::Cheap(more) => (uniform, cost) = (false, cost.map(|cost| cost + more)),
            Class::Varying => (uniform, cost) = (false, None),
        });
        match cost {
            _ if uniform => Class::Uniform,
            Some(cost) if cost <= RECOMPUTE_LIMIT => Class::Cheap(cost),
            _ => Class::Varying,
        }
    }
}
