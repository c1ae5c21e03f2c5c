//! An open device.

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use fftsmith_ir::Binary;

use crate::driver::{Driver, Handle, Transfer};
use crate::residents::Residents;
use crate::stream::{Queue, Stream};
use crate::{Error, exit};

/// A device. A process opens each once, and once more after each reset. It never closes one, so
/// this is a plain reference.
#[derive(Clone, Copy)]
pub struct Device(pub(crate) &'static Shared);

pub(crate) struct Shared {
    name: String,
    target: String,
    description: String,
    pub(crate) driver: &'static dyn Driver,
    pub(crate) residents: Residents,
    stream: Stream,
    pub(crate) default_stream: Stream,
    pub(crate) lent_streams: Mutex<Vec<LentStream>>,
    /// The address of an allocation that is never freed.
    blank: usize,
    _allocation: Box<dyn crate::driver::Resource>,
}

/// A stream of the application's, by its handle and its thread.
type LentStream = ((Handle, u64), Weak<Queue>);

/// The bytes that a kernel may read at the address of something empty.
pub(crate) const BLANK_BYTES: usize = 16;

impl Device {
    pub(crate) fn new(
        name: String,
        target: String,
        description: String,
        driver: &'static dyn Driver,
    ) -> Result<Self, Error> {
        let (stream, default_stream) = (Stream::create(driver)?, Stream::default_of(driver)?);
        let Some(blank) = driver.allocate(BLANK_BYTES)? else {
            return Err(Error::OutOfMemory { device: name, bytes: BLANK_BYTES });
        };
        // SAFETY: the range was just allocated.
        unsafe { stream.transfer_now(Transfer::Zero { to: blank.handle() }, BLANK_BYTES)? };
        driver.watch(blank.handle())?;

        let (residents, lent_streams) = Default::default();
        let shared = Shared {
            name,
            target,
            description,
            driver,
            residents,
            stream,
            default_stream,
            lent_streams,
            blank: blank.handle(),
            _allocation: blank,
        };
        let device = Self(Box::leak(Box::new(shared)));
        if !device.is_cpu() {
            exit::note_gpu();
        }
        Ok(device)
    }

    /// `cpu`, `hip:N` or `cuda:N`.
    #[inline]
    pub fn name(self) -> &'static str {
        &self.0.name
    }

    /// The name of the target that its kernels are compiled for.
    pub fn target(self) -> &'static str {
        &self.0.target
    }

    /// The product's name.
    pub fn description(self) -> &'static str {
        &self.0.description
    }

    /// Whether its memory is the host's.
    #[inline]
    pub fn is_cpu(self) -> bool {
        self.name() == "cpu"
    }

    /// Whether the application's own work on this thread would go to this device.
    pub fn is_current(self) -> Result<bool, Error> {
        self.0.driver.is_current()
    }

    /// Fails if it has been reset since it was opened, or cannot be used for another reason.
    pub fn check(self) -> Result<(), Error> {
        self.0.driver.batch(&mut || Ok(()))
    }

    /// Why something cannot be borrowed. A reset is the better explanation.
    pub(crate) fn unreachable(
        self,
        what: &'static str,
        address: usize,
        reason: &'static str,
    ) -> Error {
        self.check().err().unwrap_or(Error::Unreachable {
            device: self.name(),
            what,
            address,
            reason,
        })
    }

    /// The stream of calls that block.
    #[inline]
    pub fn stream(self) -> &'static Stream {
        &self.0.stream
    }

    /// Whether the work of one of its streams goes into a graph instead of running.
    #[inline]
    pub fn is_capturing(self, stream: &Stream) -> Result<bool, Error> {
        // The default stream cannot be captured, and the application never has the device's own.
        if self.is_cpu() || [0, self.stream().handle()].contains(&stream.handle()) {
            return Ok(false);
        }
        stream.assert_on(self.0.driver);
        // SAFETY: the stream is this device's, and is live during a call on it.
        unsafe { self.0.driver.is_capturing(stream.handle()) }
    }

    /// A new stream.
    pub fn create_stream(self) -> Result<Stream, Error> {
        Stream::create(self.0.driver)
    }

    /// If its driver compiles each binary that it loads: that driver's version, and the GPU.
    pub fn translator(self) -> Option<&'static str> {
        self.0.driver.translator()
    }

    /// What the [`translator`](Self::translator) makes of a binary, which loads without it.
    pub fn translate(self, binary: &Binary) -> Result<Arc<[u8]>, Error> {
        self.0.driver.translate(&binary.code)
    }

    /// How many kernels and how many tables it has loaded since it was opened.
    pub fn loads(self) -> (usize, usize) {
        (self.0.residents.kernels.loads(), self.0.residents.tables.loads())
    }

    /// The address to pass for an empty array or workspace.
    #[inline]
    pub fn blank(self) -> usize {
        self.0.blank
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name(), self.target())
    }
}
