//! Internal to fftsmith: the dataflow graph. Depend on `fftsmith` instead.
//!
//! The [`Builder`], plan files and `fft_kernel!` all state operations from one table and pass them
//! through one inference, so they accept the same graphs and give the same hash. The items at the
//! root are those that `fftsmith` re-exports; the compiler's view is in [`model`].
//!
//! ```
//! use fftsmith_dsl::{Builder, DType, Graph};
//!
//! let b = Builder::new("matched_filter");
//! let x = b.input("x", DType::Complex64, ("batch", 4096));
//! let h = b.input("h", DType::Complex64, [4096]);
//! let graph = b.build([("y", (x.fft() * h.conj()).ifft())])?;
//! assert_eq!(Graph::from_json(&graph.to_json())?.hash(), graph.hash());
//! # Ok::<(), fftsmith_dsl::GraphError>(())
//! ```

mod adjoint_moves;
mod adjoint_sums;
mod adjoint_transforms;
mod alignment;
mod array;
mod batching;
mod binding;
mod builder;
mod call_options;
mod canonical;
mod combining;
mod condition;
mod contraction;
mod dag;
mod derivatives;
mod dft;
mod draft;
mod dtype;
mod elementwise;
mod error;
mod evaluation;
mod evaluator;
mod extent_roles;
mod generators;
mod gradient;
mod graph;
mod indexing;
mod indices;
mod inference;
mod inlining;
mod integer;
mod json_reader;
mod json_text;
mod json_writer;
mod length;
mod limits;
mod modes;
mod names;
mod operation;
mod options;
mod pointwise;
mod recorder;
mod requirements;
mod rust_values;
mod samples;
mod scalar;
mod script;
mod size;
mod step;
mod subscripts;
mod tape;
mod transforms;
mod typed;
mod unification;
mod updates;
mod value;
mod weak;
mod wide;
mod writer;

pub use builder::Builder;
pub use canonical::GraphHash;
pub use dtype::{DType, Element, Float};
pub use error::{GraphError, GraphErrorKind};
pub use graph::{Graph, Port};
pub use length::{Length, Shape};
pub use modes::{Norm, PadMode, WindowKind};
pub use options::{PadOptions, SliceOptions, TransformOptions};
pub use value::{Operand, Value};

/// What the compiler sees of a [`Graph`].
pub mod model {
    pub use crate::array::Array;
    pub use crate::binding::{bind, extent_roles, has_empty_value, output_shapes, specialising};
    pub use crate::dag::{Dag, Node, Op, Reduction, TransformKind};
    pub use crate::dtype::interleaving;
    pub use crate::evaluation::evaluate;
    pub use crate::evaluator::evaluate_constants;
    pub use crate::extent_roles::ExtentRole;
    pub use crate::graph::dag;
    pub use crate::indices::{constant_indices, indexed_by_data};
    pub use crate::inlining::specialise;
    pub use crate::integer::{from_integer, integer_range, to_integer};
    pub use crate::json_reader::read_stored;
    pub use crate::limits::*;
    pub use crate::pointwise::{Binary, Unary};
    pub use crate::scalar::apply_cast;
    pub use crate::size::{Operator, Size};
    pub use crate::updates::with_updates;
    pub use crate::wide::Wide;
    pub use crate::{DType, Norm, PadMode, WindowKind};
}

/// What a front end uses that traces a function on arrays of known shapes, as Python's does.
pub mod tracing {
    pub use crate::batching::batched;
    pub use crate::gradient::gradient_type;
    pub use crate::names::Named;
    pub use crate::operation::{Arg, Form, Operation, Setting, Settings};
    pub use crate::tape::Tape;
    pub use crate::unification::generalise;
    pub use crate::writer::Writer;
}

/// What `fft_kernel!` and the code that it writes use. `fftsmith` re-exports it as `__private`.
pub mod macro_support {
    pub use half::{bf16, f16};
    pub use num_complex::Complex;

    pub use crate::names::{Named, unknown};
    pub use crate::operation::{Arg, Form, Operation, Setting, Settings};
    pub use crate::rust_values::{Number, constant, integer, listed, not_a_kernel, values};
    pub use crate::script::Script;
}
