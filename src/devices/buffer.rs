//! Typed memory on a device.

use std::fmt;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;

use fftsmith_runtime::Memory;

use super::context;
use crate::arrays::array::Array;
use crate::arrays::array::sealed::{Readable, Writable};
use crate::{DType, Device, Element, Error, Holds, Layout, View, ViewMut};

/// Elements in a device's memory.
///
/// A buffer knows the streams that still use it. Reading, writing and dropping it wait for them,
/// and work on another stream is ordered after them.
///
/// ```
/// use fftsmith::{Buffer, Device};
///
/// let mut buffer = Buffer::from_slice(&Device::cpu(), &[1.0_f32, 2.0, 3.0])?;
/// buffer.write(1, &[5.0])?;
/// assert_eq!(buffer.to_vec()?, [1.0, 5.0, 3.0]);
/// # Ok::<(), fftsmith::Error>(())
/// ```
pub struct Buffer<T> {
    pub(crate) memory: Memory,
    element: PhantomData<T>,
}

impl<T: Element> Buffer<T> {
    pub(crate) fn of(memory: Memory) -> Self {
        Self { memory, element: PhantomData }
    }

    /// `len` zeros.
    pub fn zeros(device: &Device, len: usize) -> Result<Self, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        let memory = device.context.allocate(|device| device.allocate_zeroed(bytes))?;
        Ok(Self { memory, element: PhantomData })
    }

    /// A copy of `data`.
    pub fn from_slice(device: &Device, data: &[T]) -> Result<Self, Error> {
        let memory = device.context.allocate(|device| device.upload(bytemuck::cast_slice(data)))?;
        Ok(Self { memory, element: PhantomData })
    }

    /// `len` elements of someone else's memory: on the CPU the host's, and on a GPU its own, pinned
    /// or managed memory. It is an [`Error::Unreachable`] if the GPU cannot reach both ends.
    ///
    /// Borrowing is cheap enough to do for each call. Unlike other buffers, the result does not know
    /// the streams that use it: nothing is ordered after them, and dropping it does not wait.
    ///
    /// # Safety
    ///
    /// The memory stays valid until the buffer is dropped and all work queued on it has ended. It
    /// is writable if the buffer is written. The caller orders all accesses that conflict, and that
    /// includes ending queued work before a call that blocks, such as `run` or `read`. An output
    /// shares no element with another argument of its call.
    pub unsafe fn borrow(device: &Device, start: *mut T, len: usize) -> Result<Self, Error> {
        let (address, bytes) = (start.expose_provenance(), len.saturating_mul(size_of::<T>()));
        // SAFETY: the caller vouches for the range and for the order of its uses.
        let memory = unsafe { device.context.device.borrow(address, bytes) };
        Ok(Self { memory: memory.map_err(Error::device)?, element: PhantomData })
    }

    /// The same without the check.
    ///
    /// # Safety
    ///
    /// As for [`borrow`](Self::borrow), and the device can reach the memory.
    pub(crate) unsafe fn borrow_unchecked(device: &Device, start: *mut T, len: usize) -> Self {
        let (address, bytes) = (start.expose_provenance(), len.saturating_mul(size_of::<T>()));
        // SAFETY: the caller vouches for the range and for the order of its uses.
        let memory = unsafe { device.context.device.borrow_unchecked(address, bytes) };
        Self { memory, element: PhantomData }
    }

    /// Memory that another API or process has exported as a file descriptor, such as Vulkan's
    /// opaque one. On the CPU it is any file that can be mapped, such as a `memfd`.
    ///
    /// `len` elements must make up the whole exported allocation; a view picks a part of it.
    ///
    /// # Safety
    ///
    /// The memory has that size while the buffer lives. Its other users make no access that
    /// conflicts with a call or with queued work.
    pub unsafe fn import(device: &Device, file: OwnedFd, len: usize) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the same.
        unsafe { Self::import_as(device, file, len, false) }
    }

    /// The same for what Vulkan calls a dedicated allocation.
    ///
    /// # Safety
    ///
    /// As for [`import`](Self::import).
    pub unsafe fn import_dedicated(
        device: &Device,
        file: OwnedFd,
        len: usize,
    ) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the same.
        unsafe { Self::import_as(device, file, len, true) }
    }

    unsafe fn import_as(
        device: &Device,
        file: OwnedFd,
        len: usize,
        dedicated: bool,
    ) -> Result<Self, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        // SAFETY: the caller vouches for the size and for the other users.
        let memory = unsafe { device.context.device.import(file, bytes, dedicated) };
        Ok(Self { memory: memory.map_err(Error::device)?, element: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.memory.bytes() / size_of::<T>()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The first byte of `len` elements from `start`, if the buffer has them.
    fn range(&self, start: usize, len: usize) -> Result<usize, Error> {
        let end = start.saturating_add(len).saturating_mul(size_of::<T>());
        Error::check_room("the buffer", end, self.memory.bytes()).map(|()| start * size_of::<T>())
    }

    /// Replaces the elements from `start` on with `data`.
    pub fn write(&mut self, start: usize, data: &[T]) -> Result<(), Error> {
        let offset = self.range(start, data.len())?;
        self.memory.write(offset, bytemuck::cast_slice(data)).map_err(Error::device)
    }

    /// Fills `data` with the elements from `start` on.
    pub fn read(&self, start: usize, data: &mut [T]) -> Result<(), Error> {
        let offset = self.range(start, data.len())?;
        // SAFETY: any bytes are an element, but for `bool`, whose bytes are made 0 or 1 before this returns.
        let bytes = unsafe {
            std::slice::from_raw_parts_mut(data.as_mut_ptr().cast::<u8>(), size_of_val(data))
        };
        let result = self.memory.read(offset, bytes);
        if T::DTYPE == DType::Bool {
            bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
        }
        result.map_err(Error::device)
    }

    /// All the elements.
    pub fn to_vec(&self) -> Result<Vec<T>, Error> {
        let mut data = context::zeros(self.len())?;
        self.read(0, &mut data).map(|()| data)
    }

    /// The elements that `layout` picks, as an input.
    pub fn view(&self, layout: Layout) -> Result<View<'_, T>, Error> {
        View::of(self, layout)
    }

    /// The elements that `layout` picks, as an output.
    pub fn view_mut(&mut self, layout: Layout) -> Result<ViewMut<'_, T>, Error> {
        ViewMut::of(self, layout)
    }

    /// Its bytes as elements of `dtype`, which `layout` counts and picks, as an input.
    pub fn view_as(&self, dtype: DType, layout: Layout) -> Result<View<'_>, Error> {
        View::cast(self, dtype, layout)
    }

    /// The same as an output.
    pub fn view_mut_as(&mut self, dtype: DType, layout: Layout) -> Result<ViewMut<'_>, Error> {
        ViewMut::cast(self, dtype, layout)
    }

    /// The address of the first element on the device, for other libraries. On CUDA it belongs to
    /// the primary context.
    ///
    /// # Safety
    ///
    /// The buffer does not know of work that uses this address. That work must not run while a
    /// conflicting use of the buffer does, and must end before the buffer is dropped.
    pub unsafe fn as_raw(&self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.memory.address())
    }
}

impl<T: Element> Holds<T> for Buffer<T> {}

impl<T: Element> Readable for Buffer<T> {
    fn array(&self) -> Result<Array<'_>, Error> {
        Ok(Array::device(T::DTYPE, &self.memory))
    }
}

impl<T: Element> Writable for Buffer<T> {
    fn array_mut(&mut self) -> Result<Array<'_>, Error> {
        Self::array(self)
    }
}

impl<T: Element> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} {} on {})", self.len(), T::DTYPE, self.memory.device().name())
    }
}
