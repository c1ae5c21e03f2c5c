//! Copies on bare addresses, and the host's memory that a GPU copies fastest.

use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use crate::driver::{Resource, Transfer};
use crate::{Device, Error, Stream};

/// Page-locked memory of the host.
pub struct Pinned(Box<dyn Resource>);

/// Where a copy goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// From the host to the device.
    ToDevice,
    /// From the device to the host.
    ToHost,
    /// Within the device.
    Within,
}

impl Pinned {
    /// Its first byte.
    pub fn address(&self) -> usize {
        self.0.handle()
    }
}

impl Device {
    /// Page-locked memory of the host. `bytes` is not 0.
    pub fn pin(self, bytes: usize) -> Result<Pinned, Error> {
        self.0
            .driver
            .pin(bytes)?
            .map(Pinned)
            .ok_or_else(|| Error::OutOfMemory { device: "the host".into(), bytes })
    }
}

impl Stream {
    /// Queues a copy. Nothing remembers it.
    ///
    /// # Safety
    ///
    /// The ranges lie where the route says, do not overlap, and are valid until the copy has ended.
    pub unsafe fn queue_copy(
        &self,
        route: Route,
        to: usize,
        from: usize,
        bytes: usize,
    ) -> Result<(), Error> {
        let what = match route {
            Route::ToDevice => Transfer::Upload { from: with_exposed_provenance(from), to },
            Route::ToHost => Transfer::Download { from, to: with_exposed_provenance_mut(to) },
            Route::Within => Transfer::Copy { from, to },
        };
        // SAFETY: the caller vouches for both ranges.
        unsafe { self.transfer(what, bytes) }
    }
}
