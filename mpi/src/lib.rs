//! Pipelines of transforms over the ranks of an MPI program, with the fewest exchanges.
//!
//! A [`Plan`] splits a whole graph. It sends through an [`Exchange`], which is usually [`Mpi`].
//! ```no_run
//! use fftsmith::{Builder, Complex, DType, Device, TransformOptions};
//! use fftsmith_mpi::{Boxes, Mpi, Plan};
//!
//! let b = Builder::new("spectrum");
//! let x = b.input("x", DType::Float64, ["n", "n", "n"]);
//! let graph = b.build([("y", x.rfft_with(TransformOptions::new().axes([0, 1, 2])))])?;
//!
//! // The program has called `MPI_Init`.
//! let boxes = Boxes::new().extent("n", 256);
//! let mut plan = Plan::new(&Device::best()?, &graph, &boxes, Mpi::world()?)?;
//! let count = |ranges: &[std::ops::Range<usize>]| ranges.iter().map(|it| it.len()).product();
//! let x = vec![1.0_f64; count(&plan.input_boxes()[0])];
//! let mut y = vec![Complex::<f64>::ZERO; count(&plan.output_boxes()[0])];
//! plan.run(&[&x], &mut [&mut y])?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod agreement;
mod boxes;
mod error;
mod exchange;
mod library;
mod loaded;
mod plan;
mod rounds;

pub use fftsmith_partition::Error as SplitError;

pub use crate::boxes::Boxes;
pub use crate::error::Error;
pub use crate::exchange::{Exchange, Transfer};
pub use crate::library::Mpi;
pub use crate::plan::Plan;
