//! An argument as a bare address, for callers that order their own work.

use super::array::Array;
use crate::{DType, Error, Input, Output};

/// An array on which no work is queued.
pub struct Untracked {
    /// The type of its elements.
    pub dtype: DType,
    /// That of its first element, unless it has gaps or is not row-major.
    pub address: Option<usize>,
    /// Its elements.
    pub len: usize,
    /// Its extents, unless it is flat.
    pub shape: Option<Vec<usize>>,
}

impl Untracked {
    fn of(array: Array<'_>) -> Result<Self, Error> {
        array.memory.map_or(Ok(()), |it| it.wait()).map_err(Error::device)?;
        let (flat, shape) = (array.flatten(), array.layout.as_ref().map(|it| it.shape().to_vec()));
        let len = flat.as_ref().map_or(0, Array::len);
        Ok(Self { dtype: array.dtype, address: flat.map(|it| it.start), len, shape })
    }

    /// The array of a layout that counts from an address.
    pub fn at(dtype: DType, start: usize, layout: &crate::Layout) -> Self {
        let address = layout.is_contiguous().then(|| start + layout.offset() * dtype.size());
        Self { dtype, address, len: layout.elements(), shape: Some(layout.shape().to_vec()) }
    }

    /// Waits for the work on an input.
    pub fn reading(input: &dyn Input) -> Result<Self, Error> {
        Self::of(input.array()?)
    }

    /// Waits for the work on an output.
    pub fn writing(output: &mut dyn Output) -> Result<Self, Error> {
        Self::of(output.array_mut()?)
    }
}
