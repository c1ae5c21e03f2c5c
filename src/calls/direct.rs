//! The short way for a small call on the CPU, whose arrays are slices.
//!
//! It only recognises a call that is right. Any other goes the usual way, which finds its fault.

use fftsmith_runtime::Brief;

use super::job::Job;
use super::ports::{Role, roles};
use crate::arrays::array::Flat;
use crate::{DType, Graph};

const MOST_ARRAYS: usize = 6;

pub(crate) struct Direct {
    brief: Brief,
    inputs: usize,
    /// The type and the bytes of each input and output.
    arrays: Vec<(DType, usize)>,
}

impl Direct {
    /// The short way for a job, if it has one.
    pub(crate) fn of(graph: &Graph, job: &Job) -> Option<Self> {
        let array = |(index, role): (usize, Role<'_>)| {
            let bytes = job.geometry.flat_bytes[index]?;
            (job.is_in_memory(index) && job.span(index) == [0, bytes])
                .then_some((role.port.dtype(), bytes))
        };
        let arrays: Vec<_> = roles(graph).enumerate().map(array).collect::<Option<_>>()?;
        let is_plain =
            graph.updates().is_empty() && !job.geometry.in_place && job.workspace_bytes == 0;
        let inputs = graph.inputs().len();
        (is_plain && arrays.len() <= MOST_ARRAYS).then_some(())?;
        Some(Self { brief: job.brief(inputs)?, inputs, arrays })
    }

    /// How many of its arrays are inputs.
    #[inline]
    pub(crate) fn inputs(&self) -> usize {
        self.inputs
    }

    /// Runs on the inputs and then the outputs, unless they are not what it expects.
    ///
    /// # Safety
    ///
    /// Its job is alive, the arrays are borrowed, and the outputs exclusively.
    #[inline]
    pub(crate) unsafe fn run(&self, mut arrays: impl Iterator<Item = Option<Flat>>) -> Option<()> {
        let mut addresses = [0; MOST_ARRAYS];
        for (address, expected) in addresses.iter_mut().zip(&self.arrays) {
            *address = arrays.next()?.filter(|it| (it.dtype, it.bytes) == *expected)?.start;
        }
        // SAFETY: the caller vouches for the arrays, which have the job's types and sizes.
        arrays.next().is_none().then(|| unsafe { self.brief.run(&addresses) })
    }
}
