//! Bytes that know whether they were written, and the device's address space.

use std::alloc::{Layout, alloc_zeroed};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::Error;
use crate::addresses::Reservation;

/// Up to four bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Word {
    pub value: u32,
    /// One bit for each byte that holds no defined value.
    pub undefined: u8,
}

/// Storage behind device memory, LDS and scratch. It is atomic because workgroups run in
/// parallel, and a faulty kernel may race.
pub struct Cells {
    words: Box<[AtomicU32]>,
    /// For each word, one bit for each byte that was written.
    written: Box<[AtomicU8]>,
    len: usize,
}

/// Zeroed memory that costs nothing until it is touched.
///
/// # Safety
/// `T` must be valid when all its bits are zero, and neither its size nor `len` may be zero.
unsafe fn zeroed<T>(len: usize) -> Option<Box<[T]>> {
    // SAFETY: the layout is not empty, as the caller promises.
    let start = unsafe { alloc_zeroed(Layout::array::<T>(len).ok()?) }.cast::<T>();
    // SAFETY: the global allocator gave this block, with the layout of `len` valid elements.
    (!start.is_null())
        .then(|| unsafe { Box::from_raw(std::ptr::slice_from_raw_parts_mut(start, len)) })
}

impl Cells {
    /// `len` unwritten bytes, and unwritten padding for a scalar load that was widened.
    pub fn new(len: usize) -> Result<Self, Error> {
        let count = len / 4 + 16;
        // SAFETY: zero is a valid atomic integer, and `count` is positive.
        let parts = unsafe { zeroed(count).zip(zeroed(count)) };
        let (words, written) = parts.ok_or(Error::OutOfMemory(len))?;
        Ok(Cells { words, written, len })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Makes every byte unwritten again.
    pub fn forget(&mut self) {
        self.written.fill_with(AtomicU8::default);
    }

    /// Reads one to four bytes.
    #[inline(always)]
    pub fn load(&self, at: usize, bytes: usize) -> Word {
        if bytes == 4 && at.is_multiple_of(4) {
            let undefined = !self.written[at / 4].load(Relaxed) & 15;
            return Word { value: self.words[at / 4].load(Relaxed), undefined };
        }
        self.load_bytes(at, bytes)
    }

    fn load_bytes(&self, at: usize, bytes: usize) -> Word {
        let mut word = Word::default();
        for (i, at) in (at..at + bytes).enumerate() {
            word.value |= (self.words[at / 4].load(Relaxed) >> (at % 4 * 8) & 0xff) << (i * 8);
            word.undefined |= (!self.written[at / 4].load(Relaxed) >> (at % 4) & 1) << i;
        }
        word
    }

    /// Writes one to four bytes.
    #[inline(always)]
    pub fn store(&self, at: usize, bytes: usize, word: Word) {
        if bytes == 4 && at.is_multiple_of(4) {
            self.words[at / 4].store(word.value, Relaxed);
            self.written[at / 4].store(!word.undefined, Relaxed);
        } else {
            self.store_bytes(at, bytes, word);
        }
    }

    fn store_bytes(&self, at: usize, bytes: usize, word: Word) {
        for (i, at) in (at..at + bytes).enumerate() {
            let (index, byte) = (at / 4, at % 4);
            self.words[index].fetch_and(!(0xff << (byte * 8)), Relaxed);
            self.words[index].fetch_or((word.value >> (i * 8) & 0xff) << (byte * 8), Relaxed);
            self.written[index].fetch_and(!(1 << byte), Relaxed);
            self.written[index].fetch_or((!word.undefined >> i & 1) << byte, Relaxed);
        }
    }

    pub fn write(&self, at: usize, data: &[u8]) {
        for (i, chunk) in data.chunks(4).enumerate() {
            let value = match chunk.try_into() {
                Ok(whole) => u32::from_le_bytes(whole),
                Err(_) => chunk.iter().rfold(0, |value, &byte| value << 8 | u32::from(byte)),
            };
            self.store(at + 4 * i, chunk.len(), Word { value, undefined: 0 });
        }
    }

    /// Fills `data`, and returns the offset in it of the first unwritten byte. Such bytes read as
    /// `0xff`, which makes a NaN of every floating-point type.
    pub fn read(&self, at: usize, data: &mut [u8]) -> Option<usize> {
        let mut first = None;
        for (i, chunk) in data.chunks_mut(4).enumerate() {
            let word = self.load(at + 4 * i, chunk.len());
            if word.undefined != 0 {
                first.get_or_insert(4 * i + word.undefined.trailing_zeros() as usize);
            }
            let bytes = (word.value | word.undefined_bits()).to_le_bytes();
            chunk.iter_mut().zip(bytes).for_each(|(to, from)| *to = from);
        }
        first
    }

    /// Copies bytes, and whether they were written.
    pub fn copy(&self, at: usize, from: &Cells, from_at: usize, len: usize) {
        for done in (0..len).step_by(4) {
            let bytes = (len - done).min(4);
            self.store(at + done, bytes, from.load(from_at + done, bytes));
        }
    }
}

impl Word {
    /// A mask of the bits that hold no defined value.
    pub fn undefined_bits(self) -> u32 {
        // The product moves bit i to bit 8i.
        ((u32::from(self.undefined) * 0x0020_4081) & 0x0101_0101) * 0xff
    }
}

/// A block of device memory.
pub struct Allocation {
    pub address: u64,
    /// Shared with any other mapping of the same memory.
    pub cells: Arc<Cells>,
    pub writable: bool,
    /// No other block has had it.
    pub number: u64,
    _addresses: Reservation,
}

impl Allocation {
    pub fn new(len: usize, writable: bool) -> Result<Arc<Self>, Error> {
        Self::map(Arc::new(Cells::new(len)?), writable)
    }

    /// Gives bytes an address.
    pub fn map(cells: Arc<Cells>, writable: bool) -> Result<Arc<Self>, Error> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let addresses = Reservation::new(cells.len).ok_or(Error::OutOfMemory(cells.len))?;
        let (address, number) = (addresses.address, NEXT.fetch_add(1, Relaxed));
        Ok(Arc::new(Allocation { address, cells, writable, number, _addresses: addresses }))
    }

    /// The offset of these bytes, if they all lie within the block.
    #[inline]
    pub fn offset(&self, address: u64, bytes: usize) -> Option<usize> {
        let offset = address.checked_sub(self.address)?;
        (offset.checked_add(bytes as u64)? <= self.cells.len as u64).then_some(offset as usize)
    }
}

/// Allocations, in the order of their addresses.
#[derive(Clone, Default)]
pub struct AddressSpace(Vec<Arc<Allocation>>);

impl AddressSpace {
    pub fn insert(&mut self, allocation: Arc<Allocation>) {
        let index = self.0.partition_point(|other| other.address < allocation.address);
        self.0.insert(index, allocation);
    }

    pub fn remove(&mut self, address: u64) {
        self.0.retain(|allocation| allocation.address != address);
    }

    /// The allocation that holds all these bytes, and their offset in it.
    pub fn find(&self, address: u64, bytes: usize) -> Option<(&Arc<Allocation>, usize)> {
        let after = self.0.partition_point(|allocation| allocation.address <= address);
        let allocation = &self.0[after.checked_sub(1)?];
        Some((allocation, allocation.offset(address, bytes)?))
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|allocation| allocation.cells.len).sum()
    }
}
