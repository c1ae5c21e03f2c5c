//! What a plan needs of a transport.

use fftsmith::Device;

use crate::Error;

/// Contiguous bytes for another rank or from it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Transfer {
    /// The other rank, which is never this one.
    pub peer: usize,
    /// Whether this rank sends the bytes, which it then only reads.
    pub is_send: bool,
    /// Where they lie.
    pub address: *mut u8,
    /// How many there are: at least 1, and at most 16 MiB. Longer messages come in pieces.
    pub bytes: usize,
}

/// A way for ranks to send each other bytes. Between two ranks, the `n`th send is for the `n`th
/// receive, and has its size.
pub trait Exchange: Send {
    /// This rank's number, from 0.
    fn rank(&self) -> usize;

    /// How many ranks there are.
    fn ranks(&self) -> usize;

    /// Whether transfers may be in the memory of a GPU. Otherwise they go through the host's.
    fn takes_memory_of(&self, _device: &Device) -> bool {
        false
    }

    /// Starts a batch of transfers. It may also block until all have ended, if it makes progress
    /// on all of them at once.
    ///
    /// # Safety
    ///
    /// The memory is valid, and is left alone, until the batch has been waited for.
    unsafe fn start(&mut self, batch: &[Transfer]) -> Result<(), String>;

    /// Waits for the oldest batch that has not been waited for.
    fn wait(&mut self) -> Result<(), String>;
}

/// The most bytes of a transfer. It keeps counts within an `int`, and lets copies overlap sending.
pub(crate) const CHUNK: usize = 16 << 20;

impl Transfer {
    pub(crate) fn new(peer: usize, is_send: bool, address: usize, bytes: usize) -> Self {
        Self { peer, is_send, address: std::ptr::with_exposed_provenance_mut(address), bytes }
    }

    /// Its piece of this number, if it is that long.
    pub(crate) fn chunk(self, number: usize) -> Option<Self> {
        let bytes = self.bytes.saturating_sub(number * CHUNK).min(CHUNK);
        (bytes > 0).then(|| Self {
            address: self.address.wrapping_add(number * CHUNK),
            bytes,
            ..self
        })
    }
}

/// Sends and receives bytes of the host, each for a peer, and waits.
pub(crate) fn swap(
    exchange: &mut dyn Exchange,
    send: Option<(usize, &[u8])>,
    receive: Option<(usize, &mut [u8])>,
) -> Result<(), Error> {
    let receive = receive.map(|(peer, it)| {
        Transfer::new(peer, false, it.as_mut_ptr().expose_provenance(), it.len())
    });
    let send =
        send.map(|(peer, it)| Transfer::new(peer, true, it.as_ptr().expose_provenance(), it.len()));
    for number in 0.. {
        let batch = Vec::from_iter(receive.iter().chain(&send).filter_map(|it| it.chunk(number)));
        if batch.is_empty() {
            break;
        }
        // SAFETY: both slices are borrowed until the batch has ended.
        unsafe { exchange.start(&batch) }
            .and_then(|()| exchange.wait())
            .map_err(Error::Exchange)?;
    }
    Ok(())
}
