//! Memory that a GPU got from someone else.

use std::ffi::c_void;
use std::os::fd::{AsRawFd, OwnedFd};

use super::{Gpu, Owned};
use crate::Error;
use crate::api::{self, ExternalHandle, ExternalRange, call};
use crate::driver::{Handle, Place, Resource};

/// External memory. Its parts are released in this order.
struct Imported {
    mapping: Owned,
    _memory: Owned,
    _file: Option<OwnedFd>,
}

impl Resource for Imported {
    fn handle(&self) -> Handle {
        self.mapping.handle
    }
}

impl Gpu {
    /// Maps the memory of a file. The GPU must be current.
    pub(super) fn import_memory(
        &'static self,
        file: OwnedFd,
        bytes: usize,
        dedicated: bool,
    ) -> Result<Box<dyn Resource>, Error> {
        let (kind, descriptor, bytes) = (api::OPAQUE_FD, file.as_raw_fd(), bytes as u64);
        let flags = if dedicated { api::DEDICATED } else { 0 };
        let description = ExternalHandle { kind, descriptor, bytes, flags, ..Default::default() };
        let (mut handle, mut address) = (0, 0);
        let mut file = Some(file);
        // CUDA promises to take it on success, and has been seen to close it on failure too.
        std::mem::forget(file.take_if(|_| self.vendor.takes_descriptors()));
        // SAFETY: the function reads one description and writes one handle.
        unsafe { call!(self.vendor, self.api.import, &mut handle, &description)? };
        let memory = Owned { gpu: self, handle, release: self.api.destroy_import };
        // Always from the start: HIP takes the address of a mapping for that of the whole memory.
        let range = ExternalRange { offset: 0, bytes, ..Default::default() };
        // SAFETY: the import is live, and the function reads one range and writes one address.
        unsafe { call!(self.vendor, self.api.map_import, &mut address, handle, &range)? };
        let mapping = Owned { gpu: self, handle: address, release: self.api.free };
        Ok(Box::new(Imported { mapping, _memory: memory, _file: file }))
    }

    /// Attributes of an address, which are 0 or negative if the library does not know it.
    fn attributes<const N: usize>(
        &self,
        address: usize,
        mut attributes: [i32; N],
    ) -> Result<[u64; N], Error> {
        // An attribute takes 1, 4 or 8 bytes, and not the same in every version.
        let mut values = [0_u64; N];
        let mut places = values.each_mut().map(|value| (&raw mut *value).cast::<c_void>());
        let (attributes, places) = (attributes.as_mut_ptr(), places.as_mut_ptr());
        // SAFETY: both lists have `N` entries, and the address is not dereferenced.
        unsafe { call!(self.vendor, self.api.attributes, N as u32, attributes, places, address)? };
        Ok(values)
    }

    /// A number that no other allocation of the process has had, or 0 if there is none there.
    pub(super) fn allocation_number(&self, address: usize) -> Result<u64, Error> {
        self.attributes(address, [api::POINTER_BUFFER_ID]).map(|[number]| number)
    }

    /// Where an address lies. The GPU must be current.
    pub(super) fn place_of(&self, address: usize) -> Result<Place, Error> {
        // The numbers of memory types changed in HIP 6, and HIP's sizes of ranges have 32 bits.
        let asked = [api::POINTER_MAPPED, api::POINTER_ORDINAL, api::POINTER_ON_HOST];
        Ok(match self.attributes(address, asked)? {
            [0, ..] => Place::Unknown,
            [_, ordinal, 0] if ordinal as i32 == self.ordinal => Place::Here,
            [_, _, 0] => Place::OtherGpu,
            // Pinned or managed memory, which a GPU may know by another address.
            _ => match self.attributes(address, [api::POINTER_ON_DEVICE])? {
                [on_device] if on_device == address as u64 => Place::Here,
                _ => Place::Unknown,
            },
        })
    }
}
