//! As much of the crate `fftsmith` as an expansion names, without a compiler behind it.
#![allow(dead_code, unused_imports)]

use std::marker::PhantomData;

pub use fftsmith_dsl::macro_support as __private;
pub use fftsmith_dsl::{Element, Float, Graph, GraphError, GraphError as Error, Length};
pub use fftsmith_macros::fft_kernel;
pub use num_complex::Complex;

pub struct Device;
pub struct In<T>(T);
pub struct Scalar<T>(T);
pub struct Out<T>(T);
pub struct Kernel<Signature>(pub Graph, PhantomData<Signature>);

impl<Signature> Kernel<Signature> {
    pub fn new(_: &Device, graph: &Graph) -> Result<Self, Error> {
        Ok(Self(graph.clone(), PhantomData))
    }
}
