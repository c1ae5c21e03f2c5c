//! Memory that a GPU got from someone else.

use std::ffi::c_void;

use super::Gpu;
use crate::Error;
use crate::api::{self, call};
use crate::driver::Place;

impl Gpu {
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
