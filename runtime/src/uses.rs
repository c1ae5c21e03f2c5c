//! The record of which streams still use a block of memory.

use crate::{Error, Stream};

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

impl Mark {
    fn new(stream: &Stream) -> Self {
        Self { stream: stream.clone(), number: stream.count_submission() }
    }

    fn is_pending(&self) -> bool {
        !self.stream.has_finished(self.number)
    }

    /// Puts a new submission in a slot, which mostly has one of the same stream.
    fn set(slot: &mut Option<Self>, stream: &Stream) {
        match slot {
            Some(mark) if mark.stream.is_clone_of(stream) => {
                mark.number = stream.count_submission();
            }
            _ => *slot = Some(Self::new(stream)),
        }
    }
}

impl Uses {
    /// The streams whose work must end before an access.
    fn conflicts(&self, access: Access) -> impl Iterator<Item = &Stream> {
        let readers = if access == Access::Write { &self.readers[..] } else { &[] };
        let marks = readers.iter().chain([&self.writer]).flatten();
        marks.filter(|mark| mark.is_pending()).map(|mark| &mark.stream)
    }

    fn slot_of(&self, stream: &Stream) -> Option<usize> {
        let is_on = |mark: &Mark| mark.stream.is_clone_of(stream);
        self.readers.iter().position(|slot| slot.as_ref().is_some_and(is_on))
    }

    /// Whether it remembers no other stream, which is the usual case.
    #[inline]
    pub(crate) fn is_only_on(&self, stream: &Stream) -> bool {
        let is_own =
            |slot: &Option<Mark>| slot.as_ref().is_none_or(|it| it.stream.is_clone_of(stream));
        is_own(&self.writer) && self.readers.iter().all(is_own)
    }

    /// The other streams whose work must end before an access on `stream`.
    pub(crate) fn obstacles(
        &self,
        stream: &Stream,
        access: Access,
    ) -> impl Iterator<Item = &Stream> {
        // A stream that has read since the last write is behind the writer already.
        let is_behind = access == Access::Read && self.slot_of(stream).is_some();
        self.conflicts(access).filter(move |other| !is_behind && !other.is_clone_of(stream))
    }

    /// Remembers what has just been queued on `stream`.
    pub(crate) fn note(&mut self, stream: &Stream, access: Access) -> Result<(), Error> {
        if access == Access::Write {
            self.readers = Default::default();
            Mark::set(&mut self.writer, stream);
            return Ok(());
        }
        let idle = |slot: &Option<Mark>| slot.as_ref().is_none_or(|mark| !mark.is_pending());
        let slot = self.slot_of(stream).or_else(|| self.readers.iter().position(idle));
        // With no slot free, this stream takes over a reader's place by following it.
        let displaced = self.readers[0].as_ref().filter(|_| slot.is_none());
        let followed = displaced.map_or(Ok(()), |mark| {
            let followed = stream.follow(&mark.stream).and_then(|()| stream.seal());
            followed.or_else(|_| mark.stream.finish())
        });
        Mark::set(&mut self.readers[slot.unwrap_or(0)], stream);
        followed
    }

    /// Blocks until the host may make an access.
    pub(crate) fn settle(&self, access: Access) -> Result<(), Error> {
        self.conflicts(access).try_for_each(Stream::finish)
    }

    /// Waits for every use, before something is freed. A stream that fails runs nothing more, and
    /// for one that is being captured, freeing waits by itself.
    pub(crate) fn drain(&self) {
        self.conflicts(Access::Write).for_each(|stream| drop(stream.finish()));
    }
}
