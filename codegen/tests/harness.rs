//! Compiles a graph, interprets it, and compares with the evaluator.

use fftsmith_dsl::model::{self, Array};
use fftsmith_dsl::{DType, Graph};
use fftsmith_ir::{Bindings, Kernel, Program, Target, interpret};
use fftsmith_optimizer::{LayoutClass, Report};
use half::{bf16, f16};
use num_complex::Complex64;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

/// A graph with inputs, and the outputs that the evaluator gives for them.
pub struct Case {
    pub graph: Graph,
    pub inputs: Vec<Array>,
    pub expected: Vec<Array>,
}

pub struct Compiled {
    pub program: Program<Kernel>,
    pub report: Report,
}

pub fn compile(graph: &Graph, target: &Target, optimize: bool) -> Compiled {
    let schedule =
        fftsmith_optimizer::optimize(model::dag(graph), target, LayoutClass::default(), optimize);
    let schedule = schedule.unwrap_or_else(|error| panic!("{error}: {}", graph.to_json()));
    let program = fftsmith_codegen::generate(&schedule, target);
    let program =
        program.unwrap_or_else(|error| panic!("{error} on {}: {}", target.name, graph.to_json()));
    Compiled { program, report: schedule.report() }
}

fn encode(values: &[Complex64], dtype: DType) -> Vec<u8> {
    let parts = values
        .iter()
        .flat_map(|z| [z.re, z.im].into_iter().take(1 + usize::from(dtype.is_complex())));
    let bytes = |x: f64| match dtype {
        DType::Float64 | DType::Complex128 => x.to_le_bytes().to_vec(),
        DType::Float32 | DType::Complex64 => (x as f32).to_le_bytes().to_vec(),
        DType::Float16 => f16::from_f64(x).to_le_bytes().to_vec(),
        DType::Bfloat16 => bf16::from_f64(x).to_le_bytes().to_vec(),
        _ => (x as i16).to_le_bytes()[..dtype.size()].to_vec(),
    };
    parts.flat_map(bytes).collect()
}

fn decode(bytes: &[u8], dtype: DType) -> Vec<Complex64> {
    let number = |bytes: &[u8]| match dtype {
        DType::Float64 | DType::Complex128 => f64::from_le_bytes(bytes.try_into().unwrap()),
        DType::Float32 | DType::Complex64 => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
        DType::Float16 => f16::from_le_bytes(bytes.try_into().unwrap()).into(),
        DType::Bfloat16 => bf16::from_le_bytes(bytes.try_into().unwrap()).into(),
        DType::Int16 => i16::from_le_bytes(bytes.try_into().unwrap()).into(),
        DType::Int8 => (bytes[0] as i8).into(),
        _ => bytes[0].into(),
    };
    let element = |bytes: &[u8]| match bytes.split_at(bytes.len() / 2) {
        (re, im) if dtype.is_complex() => Complex64::new(number(re), number(im)),
        _ => number(bytes).into(),
    };
    bytes.chunks(dtype.size()).map(element).collect()
}

/// The relative L2 error.
pub fn error(got: &[Complex64], expected: &[Complex64]) -> f64 {
    assert_eq!(got.len(), expected.len());
    let difference: f64 = got.iter().zip(expected).map(|(a, b)| (a - b).norm_sqr()).sum();
    let size: f64 = expected.iter().map(Complex64::norm_sqr).sum();
    (difference / if size == 0.0 { 1.0 } else { size }).sqrt()
}

pub fn epsilon(dtype: DType) -> f64 {
    if matches!(dtype, DType::Float64 | DType::Complex128) {
        f64::EPSILON
    } else {
        f32::EPSILON.into()
    }
}

/// The error that a transform of `n` points may have.
pub fn transform_bound(n: usize, dtype: DType) -> f64 {
    epsilon(dtype) * (2.0 + (n as f64).log2() / 2.0)
}

impl Case {
    /// With random inputs. `extents` are the values of the graph's named extents.
    pub fn new(graph: Graph, extents: &[u64], seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let dag = model::dag(&graph);
        let input = |&node: &usize| {
            let model::Node { shape, dtype, .. } = &dag.nodes[node];
            let shape: Vec<usize> =
                shape.iter().map(|it| it.eval(extents).unwrap() as usize).collect();
            let range = match dtype {
                DType::Uint8 => 0.0..100.0,
                DType::Int8 | DType::Int16 => -100.0..100.0,
                _ => -1.0..1.0,
            };
            let mut number = || random.random_range(range.clone());
            let data: Vec<_> = (0..shape.iter().product())
                .map(|_: usize| Complex64::new(number(), number()))
                .collect();
            Array { shape, data: decode(&encode(&data, *dtype), *dtype) }
        };
        let inputs: Vec<Array> = dag.inputs.iter().map(input).collect();
        let expected = model::evaluate(&graph, &inputs).unwrap();
        Self { graph, inputs, expected }
    }

    /// The outputs of a program for this graph.
    pub fn run(&self, program: &Program<Kernel>, target: &Target) -> Vec<Vec<Complex64>> {
        let dag = model::dag(&self.graph);
        let shapes: Vec<&[usize]> = self.inputs.iter().map(|input| &input.shape[..]).collect();
        let bindings =
            Bindings { extents: model::bind(&self.graph, &shapes).unwrap(), ..Bindings::default() };
        let inputs = self
            .inputs
            .iter()
            .zip(&dag.inputs)
            .map(|(it, &node)| encode(&it.data, dag.nodes[node].dtype));
        let dtypes = || dag.outputs.iter().map(|&node| dag.nodes[node].dtype);
        let outputs = self
            .expected
            .iter()
            .zip(dtypes())
            .map(|(it, dtype)| vec![0xfe; it.data.len() * dtype.size()]);
        let mut memory: Vec<Vec<u8>> = inputs.chain(outputs).collect();
        let operands: Vec<(usize, usize)> =
            (0..memory.len()).map(|allocation| (allocation, 0)).collect();
        let (inputs, outputs) = operands.split_at(self.inputs.len());
        if let Err(error) = interpret(program, target, &bindings, &mut memory, inputs, outputs) {
            panic!("{error} on {}: {}", target.name, self.graph.to_json());
        }
        memory[inputs.len()..]
            .iter()
            .zip(dtypes())
            .map(|(bytes, dtype)| decode(bytes, dtype))
            .collect()
    }

    /// Asserts that every output is within `bound`, and gives what was compiled.
    pub fn check(&self, target: &Target, bound: f64) -> Compiled {
        let compiled = compile(&self.graph, target, true);
        for (got, expected) in self.run(&compiled.program, target).iter().zip(&self.expected) {
            let error = error(got, &expected.data);
            let (graph, report) = (&self.graph, &compiled.report);
            assert!(
                error <= bound,
                "{error:e} > {bound:e} on {}: {}\n{report:?}",
                target.name,
                graph.to_json()
            );
        }
        compiled
    }
}
