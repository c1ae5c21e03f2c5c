//! Sample kernels for differential tests: a back end runs each, and must give the interpreter's
//! bytes. Together they cover every operation, type, lane count and control construct.

mod bench;
mod control;
mod operations;
mod vectors;

use crate::{
    Argument, Bindings, Expr, InterpretError, Kernel, Launch, Operand, Program, Target, interpret,
};

/// A kernel with the data for one launch.
///
/// Its parameters are the address of [`input`](Self::input), the address of an output of
/// [`output_bytes`](Self::output_bytes) zeros, both aligned to 16 bytes, and
/// [`INTEGER`](Self::INTEGER). No NaN that arithmetic makes reaches the output.
#[derive(Clone, Debug)]
pub struct Sample {
    /// The kernel.
    pub kernel: Kernel,
    /// The number of workgroups.
    pub groups: u32,
    /// The bytes behind the first parameter.
    pub input: Vec<u8>,
    /// What each equal part of the output holds.
    cases: Vec<String>,
}

/// The samples that are valid for a target.
pub fn samples(target: &Target) -> Vec<Sample> {
    let mut samples = operations::samples(target);
    samples.extend(control::samples(target));
    samples.extend(vectors::samples(target));
    samples
}

/// A target with every ability, like a GPU.
pub fn target() -> Target {
    Target {
        name: "sample".into(),
        features: String::new(),
        wave_size: 64,
        max_workgroup_size: 1024,
        shared_bytes: 1 << 16,
        shared_banks: 32,
        thread_registers: 256,
        units: 100,
        unit_shared_bytes: 1 << 16,
        unit_registers: 1 << 17,
        unit_threads: 2048,
        line_bytes: 128,
        vector_bytes: 0,
        paired_vectors: false,
        packed_f32: true,
        half_floats: true,
        aligned_access: true,
        chiplets: 1,
        channels: None,
        relay_bytes: 0,
        costs: crate::Costs::new(&[]),
        budget: None,
    }
}

impl Sample {
    /// The value of the third parameter.
    pub const INTEGER: i64 = 5;

    fn case_bytes(&self) -> usize {
        (self.groups * self.kernel.workgroup_size * bench::SLOT) as usize
    }

    /// The size of the output.
    pub fn output_bytes(&self) -> usize {
        self.cases.len() * self.case_bytes()
    }

    /// The launch as a program of one input and one output, which needs no bindings.
    pub fn program(&self) -> Program<Kernel> {
        let arguments = vec![
            Argument::Array(Operand::Input(0)),
            Argument::Array(Operand::Output(0)),
            Argument::Integer(Expr::Const(Self::INTEGER)),
        ];
        let groups = Expr::Const(self.groups.into());
        Program {
            kernels: vec![self.kernel.clone()],
            launches: vec![Launch { kernel: 0, groups, arguments, transforms_per_workgroup: 1 }],
            tables: Vec::new(),
            workspace: Expr::Const(0),
        }
    }

    /// The interpreter's output.
    pub fn expected(&self, target: &Target) -> Result<Vec<u8>, InterpretError> {
        let mut memory = [self.input.clone(), vec![0; self.output_bytes()]];
        interpret(
            &self.program(),
            target,
            &Bindings::default(),
            &mut memory,
            &[(0, 0)],
            &[(1, 0)],
        )?;
        let [_, output] = memory;
        Ok(output)
    }

    /// Panics unless `output` is the interpreter's, naming each case that differs.
    pub fn assert_output(&self, target: &Target, output: &[u8]) {
        let expected = self.expected(target).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(output.len(), expected.len(), "the size of {}'s output", self.kernel.name);
        let items = self.case_bytes() / bench::SLOT as usize;
        let slot = |bytes: &[u8], number: usize| {
            u128::from_le_bytes(bytes.as_chunks::<{ bench::SLOT as usize }>().0[number])
        };
        let mut report = String::new();
        for (case, name) in self.cases.iter().enumerate() {
            let both = |item| [output, &expected].map(|bytes| slot(bytes, case * items + item));
            if let Some(item) = (0..items).find(|&item| both(item)[0] != both(item)[1]) {
                let [actual, wanted] = both(item);
                let operands = [0, 1, 2].map(|operand| slot(&self.input, 3 * item + operand));
                report += &format!(
                    "\n{name}, item {item}: {actual:#x}, not {wanted:#x}, from {operands:x?}"
                );
            }
        }
        assert!(report.is_empty(), "{} differs from the interpreter:{report}", self.kernel.name);
    }
}
