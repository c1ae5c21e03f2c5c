//! Streams, events, and the record of which streams still use something.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::driver::{Driver, Resource, Transfer};
use crate::{Error, Memory, lock};

/// A queue of work that runs in order.
#[derive(Clone)]
pub struct Stream(Arc<Queue>);

struct Queue {
    driver: &'static dyn Driver,
    stream: Box<dyn Resource>,
    /// The event by which other streams wait for this one.
    fence: Mutex<Box<dyn Resource>>,
    /// Counts submissions, each once it is in the driver's hands.
    submitted: AtomicU64,
    /// The submissions up to this one are known to have ended.
    finished: AtomicU64,
}

/// A point in a stream's work.
pub struct Event {
    driver: &'static dyn Driver,
    event: Box<dyn Resource>,
}

/// What a submission does with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// It only reads.
    Read,
    /// It may also write.
    Write,
}

/// A submission that may not have ended.
struct Mark {
    stream: Stream,
    number: u64,
}

/// The submissions that may still use something. Readers on different streams may overlap.
#[derive(Default)]
pub(crate) struct Uses {
    writer: Option<Mark>,
    readers: [Option<Mark>; 4],
}

impl Stream {
    pub(crate) fn on(driver: &'static dyn Driver) -> Result<Self, Error> {
        let (stream, fence) = (driver.create_stream()?, Mutex::new(driver.create_event()?));
        let (submitted, finished) = Default::default();
        Ok(Self(Arc::new(Queue { driver, stream, fence, submitted, finished })))
    }

    /// The `hipStream_t` or `CUstream`. It means nothing on the CPU.
    pub fn handle(&self) -> usize {
        self.0.stream.handle()
    }

    /// Blocks until all queued work has ended.
    pub fn synchronize(&self) -> Result<(), Error> {
        let submitted = self.0.submitted.load(Ordering::Acquire);
        // SAFETY: the stream is live.
        unsafe { self.0.driver.synchronize_stream(self.handle())? };
        self.0.finished.fetch_max(submitted, Ordering::AcqRel);
        Ok(())
    }

    /// An event that happens when the work queued so far has ended.
    pub fn record(&self) -> Result<Event, Error> {
        let driver = self.0.driver;
        let event = driver.create_event()?;
        // SAFETY: both are live, and of this device.
        unsafe { driver.record(self.handle(), event.handle())? };
        Ok(Event { driver, event })
    }

    /// Holds back later work until `event`, without blocking the host.
    ///
    /// # Panics
    ///
    /// If the event is another device's.
    pub fn wait(&self, event: &Event) -> Result<(), Error> {
        self.assert_on(event.driver);
        // SAFETY: both are live, and of this device.
        unsafe { self.0.driver.wait(self.handle(), event.event.handle()) }
    }

    /// Calls `queue`, which puts work on this stream, with that work ordered after all other
    /// streams' conflicting uses of `memory`, and remembers the new uses. It does not block.
    ///
    /// # Panics
    ///
    /// If the memory is another device's.
    pub fn submit<'m>(
        &self,
        memory: impl Iterator<Item = (&'m Memory, Access)> + Clone,
        queue: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        for (memory, access) in memory.clone() {
            self.assert_on(memory.device().0.driver);
            lock(&memory.uses).order(self, access)?;
        }
        // Part of the work may be queued even if it fails.
        let queued = queue();
        memory.fold(queued, |result, (memory, access)| {
            result.and(lock(&memory.uses).note(self, access))
        })
    }

    pub(crate) fn assert_on(&self, driver: &dyn Driver) {
        assert!(std::ptr::addr_eq(self.0.driver, driver), "a stream was used with another device");
    }

    /// # Safety
    ///
    /// As for [`Driver::transfer`].
    pub(crate) unsafe fn transfer(&self, what: Transfer, bytes: usize) -> Result<(), Error> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: the stream is live, and the caller vouches for the rest.
        unsafe { self.0.driver.transfer(self.handle(), what, bytes) }
    }

    /// Transfers and waits, even after a failure, since the host's memory is only borrowed.
    ///
    /// # Safety
    ///
    /// As for [`Driver::transfer`].
    pub(crate) unsafe fn transfer_now(&self, what: Transfer, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller vouches for the ranges.
        let queued = unsafe { self.transfer(what, bytes) };
        queued.and(self.synchronize())
    }

    /// Holds back later work until the work that `other` has now.
    fn follow(&self, other: &Self) -> Result<(), Error> {
        let fence = lock(&other.0.fence);
        // SAFETY: all three are live, and of one device, as `submit` checks.
        unsafe {
            self.0.driver.record(other.handle(), fence.handle())?;
            self.0.driver.wait(self.handle(), fence.handle())
        }
    }

    fn mark(&self) -> Mark {
        Mark { stream: self.clone(), number: self.0.submitted.fetch_add(1, Ordering::AcqRel) + 1 }
    }
}

impl Event {
    /// Blocks until it has happened.
    pub fn synchronize(&self) -> Result<(), Error> {
        // SAFETY: the event is live.
        unsafe { self.driver.synchronize_event(self.event.handle()) }
    }

    /// Waits for both events, and gives the time from `start` to this one, or 0 if that is later.
    ///
    /// # Panics
    ///
    /// If they are of two devices.
    pub fn since(&self, start: &Self) -> Result<Duration, Error> {
        assert!(std::ptr::addr_eq(self.driver, start.driver), "the events are of two devices");
        start.synchronize()?;
        self.synchronize()?;
        // SAFETY: both are live, and of this device.
        let seconds = unsafe { self.driver.elapsed(start.event.handle(), self.event.handle())? };
        Ok(Duration::try_from_secs_f64(seconds).unwrap_or_default())
    }
}

impl Mark {
    fn is_pending(&self) -> bool {
        self.stream.0.finished.load(Ordering::Acquire) < self.number
    }

    fn is_on(&self, stream: &Stream) -> bool {
        Arc::ptr_eq(&self.stream.0, &stream.0)
    }
}

impl Uses {
    /// The submissions that must end before an access.
    fn conflicts(&self, access: Access) -> impl Iterator<Item = &Mark> {
        let readers = if access == Access::Write { &self.readers[..] } else { &[] };
        readers.iter().chain([&self.writer]).flatten().filter(|mark| mark.is_pending())
    }

    fn slot_of(&self, stream: &Stream) -> Option<usize> {
        self.readers.iter().position(|slot| slot.as_ref().is_some_and(|mark| mark.is_on(stream)))
    }

    fn order(&self, stream: &Stream, access: Access) -> Result<(), Error> {
        // A stream that has read since the last write is behind the writer already.
        if access == Access::Read && self.slot_of(stream).is_some() {
            return Ok(());
        }
        let mut others = self.conflicts(access).filter(|mark| !mark.is_on(stream));
        others.try_for_each(|mark| stream.follow(&mark.stream))
    }

    /// Remembers what has just been queued on `stream`.
    pub(crate) fn note(&mut self, stream: &Stream, access: Access) -> Result<(), Error> {
        if access == Access::Write {
            *self = Self { writer: Some(stream.mark()), readers: Default::default() };
            return Ok(());
        }
        let idle = |slot: &Option<Mark>| slot.as_ref().is_none_or(|mark| !mark.is_pending());
        let slot = self.slot_of(stream).or_else(|| self.readers.iter().position(idle));
        // With no slot free, this stream takes over a reader's place by following it.
        let displaced = self.readers[0].as_ref().filter(|_| slot.is_none());
        let followed = displaced.map_or(Ok(()), |mark| {
            stream.follow(&mark.stream).or_else(|_| mark.stream.synchronize())
        });
        self.readers[slot.unwrap_or(0)] = Some(stream.mark());
        followed
    }

    /// Blocks until the host may make an access.
    pub(crate) fn settle(&self, access: Access) -> Result<(), Error> {
        self.conflicts(access).try_for_each(|mark| mark.stream.synchronize())
    }

    /// Waits for every use, before something is released. A stream that fails runs nothing more.
    pub(crate) fn drain(&self) {
        for mark in self.conflicts(Access::Write) {
            let _ = mark.stream.synchronize();
        }
    }
}

#[cfg(test)]
mod tests;
