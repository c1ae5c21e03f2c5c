//! Plans whose arguments have Rust types.

use std::fmt;
use std::marker::PhantomData;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use self::sealed::{Marker, Markers, Pass};
use super::direct::Direct;
use super::ports::{State, role};
use crate::arrays::array::sealed::{Readable, Writable};
use crate::arrays::array::{Array, Flat};
use crate::{
    DType, Device, Element, Error, Graph, Holds, Layouts, Options, Output, Plan, Prepared, Queue,
    View, ViewMut,
};

/// A [`Plan`] with one typed argument for each input and output, as `fft_kernel!` makes it.
///
/// `S` is a tuple of up to 12 markers: an [`In`], an [`InOut`] or a [`Scalar`] for each input, then
/// an [`Out`] for each output that updates no input. [`KernelOf`] names the type of a kernel of
/// `fft_kernel!`. The calls `run` and `enqueue` exist for every number of markers, and are shown for three.
///
/// ```
/// use fftsmith::{Builder, DType, Device, In, Kernel, Out, Scalar};
///
/// let b = Builder::new("scale");
/// let y = b.input("x", DType::Float32, ["n"]) * b.input("gain", DType::Float32, ());
/// let graph = b.build([("y", y)])?;
/// let scale = Kernel::<(In<f32>, Scalar<f32>, Out<f32>)>::new(&Device::best()?, &graph)?;
///
/// let mut y = [0.0; 3];
/// scale.run(&[1.0, 2.0, 3.0], 2.0, &mut y)?;
/// assert_eq!(y, [2.0, 4.0, 6.0]);
/// # Ok::<(), fftsmith::Error>(())
/// ```
pub struct Kernel<S> {
    plan: Plan,
    signature: PhantomData<fn(S)>,
}

/// Marks an input array of `T`. It takes a reference to an [`Input`](crate::Input), or a view.
#[derive(Debug)]
pub struct In<T>(PhantomData<T>);

/// Marks an input without axes. It takes a `T`.
#[derive(Debug)]
pub struct Scalar<T>(PhantomData<T>);

/// Marks an output of `T`. It takes a mutable reference to an [`Output`], or a mutable view.
#[derive(Debug)]
pub struct Out<T>(PhantomData<T>);

/// Marks an input of `T` that the kernel updates. It takes what an [`Out`] does.
#[derive(Debug)]
pub struct InOut<T>(PhantomData<T>);

/// The markers of a kernel of `fft_kernel!`, for the type parameters `T`. The macro implements it.
pub trait Definition<T> {
    /// The tuple of markers.
    type Signature: Signature;
}

/// The type of a kernel of `fft_kernel!`, for a field of a struct: `KernelOf<filter>`.
///
/// A type parameter follows the name, as in `KernelOf<filter, f32>`, and several are a tuple.
pub type KernelOf<D, T = ()> = Kernel<<D as Definition<T>>::Signature>;

/// The same for what [`Kernel::prepare`] gives.
pub type PreparedOf<D, T = ()> = Prepared<<D as Definition<T>>::Signature>;

/// A tuple of markers. The trait is sealed.
pub trait Signature: Markers {}

/// What the marker `M` takes. The trait is sealed.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be passed for `{M}`",
    note = "`In<T>` takes `&array`, `Out<T>` and `InOut<T>` take `&mut array`, and `Scalar<T>` takes a `T`"
)]
pub trait Argument<M>: Pass<M> {}

mod sealed {
    use super::{Array, DType, Error, Flat};

    pub trait Marker {
        const DESCRIPTION: (&str, DType);
    }

    pub trait Markers {
        const DESCRIPTIONS: &[(&str, DType)];
    }

    pub trait Pass<M> {
        /// For `Out`, an array that may be written while it lives.
        fn pass(&mut self) -> Result<Array<'_>, Error>;

        /// The same in fewer words, if it is a slice.
        fn pass_flat(&mut self) -> Option<Flat>;
    }
}

macro_rules! markers {
    ($($marker:ident),*) => {$(
        impl<T: Element> Marker for $marker<T> {
            const DESCRIPTION: (&str, DType) = (stringify!($marker), T::DTYPE);
        }
    )*};
}

markers!(In, InOut, Scalar, Out);

macro_rules! arguments {
    ($([$($generics:tt)*] $marker:ident for $type:ty => $array:path, $flat:expr;)*) => {$(
        impl<T: Element, $($generics)*> Argument<$marker<T>> for $type {}

        impl<T: Element, $($generics)*> Pass<$marker<T>> for $type {
            fn pass(&mut self) -> Result<Array<'_>, Error> {
                $array(self)
            }

            fn pass_flat(&mut self) -> Option<Flat> {
                $flat(self)
            }
        }
    )*};
}

arguments! {
    [A: Holds<T> + ?Sized] In for &A => Readable::array, Readable::flat;
    [] In for View<'_, T> => Readable::array, Readable::flat;
    [D: Dimension] In for ArrayView<'_, T, D> => Readable::array, Readable::flat;
    [] Scalar for T => Array::scalar, |_| None;
    [A: Holds<T> + Output + ?Sized] Out for &mut A => Writable::array_mut, Writable::flat_mut;
    [] Out for ViewMut<'_, T> => Writable::array_mut, Writable::flat_mut;
    [D: Dimension] Out for ArrayViewMut<'_, T, D> => Writable::array_mut, Writable::flat_mut;
    [A: Holds<T> + Output + ?Sized] InOut for &mut A => Writable::array_mut, Writable::flat_mut;
    [] InOut for ViewMut<'_, T> => Writable::array_mut, Writable::flat_mut;
    [D: Dimension] InOut for ArrayViewMut<'_, T, D> => Writable::array_mut, Writable::flat_mut;
}

impl<S: Signature> Kernel<S> {
    /// Checks the markers against the graph. It compiles nothing yet.
    pub fn new(device: &Device, graph: &Graph) -> Result<Self, Error> {
        Self::with_options(device, graph, &Options::default())
    }

    /// The same, with options for the compiler.
    pub fn with_options(device: &Device, graph: &Graph, options: &Options) -> Result<Self, Error> {
        let positions = || State::AmongInputs.positions(graph);
        Error::check_count("markers", positions().count(), S::DESCRIPTIONS.len())?;
        for ((index, update), &(found, dtype)) in positions().zip(S::DESCRIPTIONS) {
            let role = role(graph, index);
            let expected = match update {
                Some(_) => "InOut",
                None if role.is_output => "Out",
                None if role.is_scalar() => "Scalar",
                None => "In",
            };
            if found != expected {
                return Err(Error::Marker { operand: role.to_string(), expected, found });
            }
            role.check_type(dtype)?;
        }
        Ok(Self { plan: Plan::with_options(device, graph, options)?, signature: PhantomData })
    }

    /// What it computes.
    pub fn graph(&self) -> &Graph {
        self.plan.graph()
    }

    /// The same without types, which has the calls in place.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// As [`Plan::run_in_place`].
    pub fn run_in_place(&self, data: &mut (impl Output + ?Sized)) -> Result<(), Error> {
        self.plan.run_in_place(data)
    }

    /// As [`Plan::prepare`].
    pub fn prepare(
        &self,
        extents: &[(&str, usize)],
        layouts: &Layouts,
    ) -> Result<Prepared<S>, Error> {
        self.prepare_without_workspace(extents, layouts)?.with_workspace()
    }

    /// As [`Plan::prepare_without_workspace`].
    pub fn prepare_without_workspace(
        &self,
        extents: &[(&str, usize)],
        layouts: &Layouts,
    ) -> Result<Prepared<S>, Error> {
        Prepared::new(&self.plan, extents, layouts)
    }
}

/// Implements the calls for a tuple of markers, and for each shorter one.
macro_rules! signatures {
    ([$($marker:ident $argument:ident)*]) => {};
    ([$a:ident $x:ident $b:ident $y:ident] $marker:ident $argument:ident $($rest:tt)*) => {
        signatures!(@calls all(), $a $x $b $y $marker $argument);
        signatures!([$a $x $b $y $marker $argument] $($rest)*);
    };
    ([$($done:tt)*] $marker:ident $argument:ident $($rest:tt)*) => {
        signatures!(@calls any(), $($done)* $marker $argument);
        signatures!([$($done)* $marker $argument] $($rest)*);
    };
    (@calls $is_shown:meta, $($marker:ident $argument:ident)*) => {
        impl<$($marker: Marker),*> Signature for ($($marker,)*) {}

        impl<$($marker: Marker),*> Markers for ($($marker,)*) {
            const DESCRIPTIONS: &[(&str, DType)] = &[$($marker::DESCRIPTION),*];
        }

        #[cfg_attr(not($is_shown), doc(hidden))]
        #[allow(clippy::too_many_arguments, reason = "there is one for each marker")]
        impl<$($marker),*> Kernel<($($marker,)*)> {
            /// As [`Plan::run`], with one argument for each marker.
            pub fn run(&self, $(mut $argument: impl Argument<$marker>),*) -> Result<(), Error> {
                // SAFETY: `new` has checked that each output has a marker that borrows exclusively.
                unsafe { self.plan.0.run([$($argument.pass()),*].into_iter(), State::AmongInputs) }
            }
        }

        #[cfg_attr(not($is_shown), doc(hidden))]
        #[allow(clippy::too_many_arguments, reason = "there is one for each marker")]
        impl<$($marker),*> Prepared<($($marker,)*)> {
            /// Queues a call, with one argument for each marker.
            pub fn enqueue<'q>(
                &self,
                stream: impl Into<Queue<'q>>,
                $(mut $argument: impl Argument<$marker>),*
            ) -> Result<(), Error> {
                let queue = stream.into();
                // SAFETY: only a `Kernel` makes this type, so the same holds as for `run`.
                let run = |it: &Direct| unsafe { it.run([$($argument.pass_flat()),*].into_iter()) };
                if self.direct(&queue).and_then(run).is_some() {
                    return Ok(());
                }
                let arrays = [$($argument.pass()),*].into_iter();
                // SAFETY: the same.
                unsafe { self.submit(queue, arrays, State::AmongInputs, false) }
            }
        }
    };
}

signatures!([] A a B b C c D d E e F f G g H h I i J j K k L l);

impl<S> Clone for Kernel<S> {
    fn clone(&self) -> Self {
        Self { plan: self.plan.clone(), signature: PhantomData }
    }
}

impl<S> fmt::Debug for Kernel<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.plan).finish()
    }
}
