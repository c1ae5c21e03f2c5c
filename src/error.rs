//! The crate's one error type.

use std::fmt;

use fftsmith_dsl::{DType, GraphError};
use fftsmith_runtime as runtime;

use crate::{CompileError, Layout, PackError};

/// Why a call failed. [`is_bad_input`](Self::is_bad_input) tells the caller's mistakes from the rest.
///
/// A field named `operand` says which argument is at fault, as in ``input `x` ``.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A graph is invalid, or the shapes of the inputs do not fit it.
    #[error(transparent)]
    Graph(#[from] GraphError),
    /// A graph could not be compiled.
    #[error(transparent)]
    Compile(#[from] CompileError),
    /// A name is not of the form `cpu`, `hip[:N]` or `cuda[:N]`.
    #[error(transparent)]
    DeviceName(DeviceError),
    /// A device or its library is missing, or cannot be used.
    #[error(transparent)]
    Unavailable(DeviceError),
    /// The device or the host is out of memory. Everything stays usable.
    #[error(transparent)]
    OutOfMemory(DeviceError),
    /// A device failed to load or run something.
    #[error(transparent)]
    Device(DeviceError),
    /// The application has reset the device, which ended all that was made on it. Opening it again
    /// gives one that works.
    #[error(transparent)]
    Reset(DeviceError),
    /// The device cannot use the memory or the stream that was to be borrowed or imported.
    #[error(transparent)]
    Unreachable(DeviceError),
    /// The call would have to wait for a stream on which a graph is being captured. The capture
    /// is unharmed.
    #[error(transparent)]
    Capturing(DeviceError),
    /// There are too many or too few of something.
    #[error("wrong number of {what}: expected {expected}, found {found}")]
    #[non_exhaustive]
    Count {
        /// What was counted.
        what: &'static str,
        /// The right number.
        expected: usize,
        /// The number given.
        found: usize,
    },
    /// The graph has no input, output or extent of this name.
    #[error("the graph has no {what} named `{name}`")]
    #[non_exhaustive]
    UnknownName {
        /// What was looked for.
        what: &'static str,
        /// The name given.
        name: String,
    },
    /// An extent, or the layout of an input or an output, is given more than once.
    #[error("the {what} `{name}` is given twice")]
    #[non_exhaustive]
    Repeated {
        /// `extent` or `layout of`.
        what: &'static str,
        /// Its name.
        name: String,
    },
    /// An array has elements of the wrong type.
    #[error("{operand} must be {expected}, not {found}")]
    #[non_exhaustive]
    Type {
        /// The argument.
        operand: String,
        /// The graph's type.
        expected: DType,
        /// The array's.
        found: DType,
    },
    /// A marker of a [`Kernel`](crate::Kernel) is of the wrong kind.
    #[error("{operand} needs the marker `{expected}`, not `{found}`")]
    #[non_exhaustive]
    Marker {
        /// The argument.
        operand: String,
        /// `In`, `Scalar` or `Out`.
        expected: &'static str,
        /// The marker given.
        found: &'static str,
    },
    /// An array has the wrong shape.
    #[error("{operand} must have the shape {expected:?}, not {found:?}")]
    #[non_exhaustive]
    Shape {
        /// The argument.
        operand: String,
        /// The shape that the graph and the inputs give it.
        expected: Vec<usize>,
        /// The array's.
        found: Vec<usize>,
    },
    /// The length of a flat array is not that of its shape.
    #[error("{operand} has {found} elements, which do not make up the shape {shape}")]
    #[non_exhaustive]
    Length {
        /// The argument.
        operand: String,
        /// The shape, with names for the extents that are not known.
        shape: String,
        /// The array's length.
        found: usize,
    },
    /// Nothing decides an extent.
    #[error(
        "the extent `{extent}` has no value; name it in `prepare`, or pass an input that uses it with its shape or layout"
    )]
    #[non_exhaustive]
    Unbound {
        /// Its name.
        extent: String,
    },
    /// A buffer or a workspace ends too soon.
    #[error("{operand} is too short: it needs {needed} bytes and has {found}")]
    #[non_exhaustive]
    TooShort {
        /// The argument.
        operand: String,
        /// The bytes that would be used.
        needed: usize,
        /// The bytes that there are.
        found: usize,
    },
    /// A shape, strides and an offset make no layout.
    #[error("invalid layout: {0}")]
    Layout(LayoutError),
    /// Two elements of an output have one address.
    #[error("{operand} overlaps itself: {layout:?}")]
    #[non_exhaustive]
    Overlap {
        /// The argument.
        operand: String,
        /// Its layout.
        layout: Box<Layout>,
    },
    /// An address on a GPU is not a multiple of what the kernels need.
    #[error("{operand} must start at a multiple of {alignment} bytes")]
    #[non_exhaustive]
    Misaligned {
        /// The argument.
        operand: String,
        /// The bytes needed.
        alignment: usize,
    },
    /// A pointer from C or Fortran cannot be right.
    #[error("{operand} {fault}")]
    #[non_exhaustive]
    Address {
        /// The argument.
        operand: String,
        /// What is wrong with its address.
        fault: &'static str,
    },
    /// Something is on another device than the call needs.
    #[error("{operand} must be on {expected}, and is on {found}")]
    #[non_exhaustive]
    WrongDevice {
        /// The argument.
        operand: String,
        /// A device's name, or `the host`.
        expected: &'static str,
        /// The same for where it is.
        found: &'static str,
    },
    /// A view has other strides than those that were prepared.
    #[error("{operand} was prepared with the strides {expected:?}, and has {found:?}")]
    #[non_exhaustive]
    Strides {
        /// The argument.
        operand: String,
        /// The strides given to `prepare`.
        expected: Vec<isize>,
        /// The view's.
        found: Vec<isize>,
    },
    /// An index that is data was out of range.  What the outputs hold is then unspecified.
    #[error("node `{}` has an index that is out of range for axis {axis}", node.escape_debug())]
    #[non_exhaustive]
    Index {
        /// The name of the gather or the scatter.
        node: String,
        /// The axis that it indexes.
        axis: usize,
    },
    /// A call cannot be made in place, or does not match what was prepared in that respect.
    #[error("{0}")]
    InPlace(InPlaceError),
}

/// Why a shape, strides and an offset make no [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LayoutError {
    /// There are more axes than a graph can have.
    #[error("it has {0} axes, and the most is {most}", most = fftsmith_dsl::model::MAX_RANK)]
    Rank(usize),
    /// Negative strides lead to before the start of the buffer.
    #[error("its negative strides need an offset of at least {0}")]
    Offset(usize),
    /// It spans more than an address space.
    #[error("it is too large for any memory")]
    TooLarge,
}

/// Why a call cannot be made in place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InPlaceError {
    /// The graph does not have one output, has updates of its own, or its first input has no axes.
    #[error(
        "to run in place, a graph needs one output, no updates, and a first input that has axes"
    )]
    Graph,
    /// A view with gaps would have to hold another layout than its own.
    #[error("a strided view runs in place only in its own layout; pass the whole buffer")]
    View,
    /// The input's strides or offset are not whole elements of the output.
    #[error("the output cannot follow the input's layout in place; give it one of its own")]
    Output,
    /// `enqueue` was called on what was prepared in place, or `enqueue_in_place` on what was not.
    #[error("`enqueue_in_place` goes with layouts prepared in place, and `enqueue` with the rest")]
    Prepared,
}

/// What a device, its driver or its library reported.
pub struct DeviceError(runtime::Error);

impl Error {
    /// Whether the arguments, the graph or the data are at fault, rather than the system.
    pub fn is_bad_input(&self) -> bool {
        match self {
            Self::Compile(error) => error.is_bad_input(),
            Self::Unavailable(_) | Self::OutOfMemory(_) | Self::Device(_) | Self::Reset(_) => false,
            _ => true,
        }
    }

    /// Not a `From`, which would make the runtime's type part of the API.
    pub(crate) fn device(error: runtime::Error) -> Self {
        use runtime::Error::{
            Absent, Capturing, Exiting, Import, Library, Name, Reset, Size, Symbol, Unreachable,
            Unusable,
        };
        let variant = match error {
            Name(_) => Self::DeviceName,
            Library { .. } | Symbol { .. } | Absent { .. } | Unusable { .. } | Exiting => {
                Self::Unavailable
            }
            Reset { .. } => Self::Reset,
            Unreachable { .. } | Import { .. } => Self::Unreachable,
            Capturing => Self::Capturing,
            _ if error.is_out_of_memory() => Self::OutOfMemory,
            Size(fftsmith_ir::ExprError::Overflow) => return Self::Layout(LayoutError::TooLarge),
            _ => Self::Device,
        };
        variant(DeviceError(error))
    }

    pub(crate) fn unavailable(error: runtime::Error) -> Self {
        Self::Unavailable(DeviceError(error))
    }

    #[inline]
    pub(crate) fn check_count(
        what: &'static str,
        expected: usize,
        found: usize,
    ) -> Result<(), Self> {
        if expected == found { Ok(()) } else { Err(Self::Count { what, expected, found }) }
    }

    #[inline]
    pub(crate) fn check_room(
        operand: impl fmt::Display,
        needed: usize,
        found: usize,
    ) -> Result<(), Self> {
        if needed <= found {
            return Ok(());
        }
        Err(Self::TooShort { operand: operand.to_string(), needed, found })
    }

    #[inline]
    pub(crate) fn check_device(
        operand: impl fmt::Display,
        expected: runtime::Device,
        found: runtime::Device,
    ) -> Result<(), Self> {
        if expected == found {
            return Ok(());
        }
        if expected.name() == found.name() {
            expected.check().and(found.check()).map_err(Self::device)?;
        }
        let (expected, found) = (expected.name(), found.name());
        Err(Self::WrongDevice { operand: operand.to_string(), expected, found })
    }
}

impl From<PackError> for Error {
    fn from(error: PackError) -> Self {
        Self::Compile(error.into())
    }
}

impl fmt::Display for DeviceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for DeviceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl std::error::Error for DeviceError {}
