//! What can be passed to a plan.

use std::marker::PhantomData;

use fftsmith_runtime::Memory;
use ndarray::{ArrayBase, ArrayRef, Data, DataMut, Dimension};

use self::sealed::{Readable, Writable};
use crate::{Complex, DType, Element, Error, Layout, bf16, f16};

/// What a plan can read: a slice, `Vec` or array, an `ndarray` array or view, a
/// [`Buffer`](crate::Buffer), a [`View`](crate::View), or one number. The trait is sealed.
///
/// Slices, `Vec`s, arrays and buffers are flat: they take their shape from the graph.
pub trait Input: Readable {}

/// What a plan can write: the mutable forms of an [`Input`]. The trait is sealed.
pub trait Output: Input + Writable {}

/// An [`Input`] or [`Output`] whose type says that its elements are `T`.
pub trait Holds<T>: Input {}

impl<A: Readable + ?Sized> Input for A {}
impl<A: Writable + ?Sized> Output for A {}

pub(crate) mod sealed {
    use super::{Array, Error, Flat};

    pub trait Readable {
        fn array(&self) -> Result<Array<'_>, Error>;

        /// The same in fewer words, if it is a flat array of the host.
        fn flat(&self) -> Option<Flat> {
            None
        }
    }

    pub trait Writable: Readable {
        /// An array that may be written while it lives.
        fn array_mut(&mut self) -> Result<Array<'_>, Error>;

        fn flat_mut(&mut self) -> Option<Flat> {
            None
        }
    }
}

/// A slice, without its Rust type.
#[derive(Clone, Copy)]
pub struct Flat {
    pub(crate) dtype: DType,
    pub(crate) start: usize,
    pub(crate) bytes: usize,
}

impl Flat {
    fn of<T: Element>(start: *const T, len: usize) -> Self {
        Self { dtype: T::DTYPE, start: start.expose_provenance(), bytes: len * size_of::<T>() }
    }
}

/// Any argument, without its Rust type.
#[derive(Clone)]
pub struct Array<'a> {
    pub(crate) dtype: DType,
    /// The buffer, unless the array is in the host's memory.
    pub(crate) memory: Option<&'a Memory>,
    /// The address from which the layout counts.
    pub(crate) start: usize,
    /// The bytes from `start` on. Those in a layout's gaps may belong to someone else.
    pub(crate) bytes: usize,
    /// `None` for a flat array.
    pub(crate) layout: Option<Layout>,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Array<'a> {
    fn host<T: Element>(start: *const T, len: usize, layout: Option<Layout>) -> Self {
        let (start, bytes) = (start.expose_provenance(), len * size_of::<T>());
        Self { dtype: T::DTYPE, memory: None, start, bytes, layout, borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn device(dtype: DType, memory: &'a Memory) -> Self {
        let (start, bytes) = (memory.address(), memory.bytes());
        Self { dtype, memory: Some(memory), start, bytes, layout: None, borrow: PhantomData }
    }

    /// The bytes from a start on, which whoever makes it keeps valid.
    pub(crate) fn at(
        dtype: DType,
        memory: Option<&'a Memory>,
        (start, bytes): (usize, usize),
        layout: Option<Layout>,
    ) -> Self {
        Self { dtype, memory, start, bytes, layout, borrow: PhantomData }
    }

    pub(crate) fn scalar<T: Element>(value: &'a T) -> Result<Self, Error> {
        Ok(Self::host(value, 1, Some(Layout::contiguous(&[])?)))
    }

    fn strided<T: Element>(
        first: *const T,
        shape: &[usize],
        strides: &[isize],
    ) -> Result<Self, Error> {
        let layout = Layout::tight(shape, strides)?;
        Ok(Self::host(first.wrapping_sub(layout.offset()), layout.buffer_len(), Some(layout)))
    }

    /// The elements of a flat array.
    pub(crate) fn len(&self) -> usize {
        self.bytes / self.dtype.size()
    }

    /// The address of the element of `layout` whose indices are all 0.
    pub(crate) fn address(&self, layout: &Layout) -> usize {
        self.start + layout.offset() * self.dtype.size()
    }

    /// The same elements as a flat array, if they have no gaps between them.
    pub(crate) fn flatten(&self) -> Option<Self> {
        let Some(layout) = &self.layout else { return Some(self.clone()) };
        let (start, bytes) = (self.address(layout), layout.elements() * self.dtype.size());
        layout.is_contiguous().then_some(Self { start, bytes, layout: None, ..*self })
    }
}

/// Implements the traits for types that hold a slice.
macro_rules! slices {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<T: Element, $($generics)*> Holds<T> for $type {}

        impl<T: Element, $($generics)*> Readable for $type {
            fn array(&self) -> Result<Array<'_>, Error> {
                Ok(Array::host(self.as_ptr(), self.len(), None))
            }

            fn flat(&self) -> Option<Flat> {
                Some(Flat::of(self.as_ptr(), self.len()))
            }
        }

        impl<T: Element, $($generics)*> Writable for $type {
            fn array_mut(&mut self) -> Result<Array<'_>, Error> {
                Ok(Array::host(self.as_mut_ptr(), self.len(), None))
            }

            fn flat_mut(&mut self) -> Option<Flat> {
                Some(Flat::of(self.as_mut_ptr(), self.len()))
            }
        }
    )*};
}

slices!([] [T], [] Vec<T>, [] Box<[T]>, [const N: usize] [T; N]);

impl<T: Element, D: Dimension> Holds<T> for ArrayRef<T, D> {}

impl<T: Element, D: Dimension> Readable for ArrayRef<T, D> {
    fn array(&self) -> Result<Array<'_>, Error> {
        Array::strided(self.as_ptr(), self.shape(), self.strides())
    }
}

impl<T: Element, D: Dimension> Writable for ArrayRef<T, D> {
    fn array_mut(&mut self) -> Result<Array<'_>, Error> {
        Array::strided(self.as_mut_ptr(), self.shape(), self.strides())
    }
}

impl<T: Element, S: Data<Elem = T>, D: Dimension> Holds<T> for ArrayBase<S, D> {}

impl<T: Element, S: Data<Elem = T>, D: Dimension> Readable for ArrayBase<S, D> {
    fn array(&self) -> Result<Array<'_>, Error> {
        ArrayRef::array(self)
    }
}

impl<T: Element, S: DataMut<Elem = T>, D: Dimension> Writable for ArrayBase<S, D> {
    fn array_mut(&mut self) -> Result<Array<'_>, Error> {
        ArrayRef::array_mut(self)
    }
}

macro_rules! references {
    ($($type:ty),*) => {$(
        impl<T, A: Holds<T> + ?Sized> Holds<T> for $type {}

        impl<A: Readable + ?Sized> Readable for $type {
            fn array(&self) -> Result<Array<'_>, Error> {
                A::array(self)
            }

            fn flat(&self) -> Option<Flat> {
                A::flat(self)
            }
        }
    )*};
}

references!(&A, &mut A);

impl<A: Writable + ?Sized> Writable for &mut A {
    fn array_mut(&mut self) -> Result<Array<'_>, Error> {
        A::array_mut(self)
    }

    fn flat_mut(&mut self) -> Option<Flat> {
        A::flat_mut(self)
    }
}

macro_rules! numbers {
    ($($(<$parameter:ident>)? for $type:ty),*) => {$(
        impl$(<$parameter>)? Holds<Self> for $type where Self: Element {}

        impl$(<$parameter>)? Readable for $type where Self: Element {
            fn array(&self) -> Result<Array<'_>, Error> {
                Array::scalar(self)
            }
        }

        impl$(<$parameter>)? Writable for $type where Self: Element {
            fn array_mut(&mut self) -> Result<Array<'_>, Error> {
                Array::strided(std::ptr::from_mut(self), &[], &[])
            }
        }
    )*};
}

numbers!(for f32, for f64, for f16, for bf16, <T> for Complex<T>);
numbers!(for bool, for u8, for i8, for u16, for i16, for i32, for i64);

/// `f32` or `f64`, for code that is generic over precision.
///
/// One of them passes wherever a scalar does, and `Complex<T>` is an [`Element`] too.
pub trait Float: fftsmith_dsl::Float + Holds<Self> + Output {
    /// The nearest number of this type.
    fn from_f64(number: f64) -> Self;
}

impl Float for f32 {
    fn from_f64(number: f64) -> Self {
        number as Self
    }
}

impl Float for f64 {
    fn from_f64(number: f64) -> Self {
        number
    }
}
