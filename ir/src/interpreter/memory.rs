//! Memory that remembers who has touched it.
//!
//! In shared memory a race is a fault. In global memory kernels may read what they then ignore, so
//! a load that races with a store gives an undefined value instead. Where the store comes later in
//! the interpreter's order, the launch runs again, knowing its stores in advance.

use std::ops::Range;

use super::Fault;
use crate::{Kernel, Op, Place, Statement, Target, Type};

/// Stands for more than one workgroup or thread.
const MANY: u32 = u32::MAX;

/// Who makes an access, and when.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Stamp {
    pub group: u32,
    /// One more than the barriers that the workgroup has passed; 0 stands for no access.
    pub phase: u32,
    pub thread: u32,
}

impl Stamp {
    /// A load through a read-only parameter, which no barrier can order.
    const READ_ONLY: Self = Self { group: MANY, phase: MANY, thread: MANY };

    #[inline]
    fn races_with(self, now: Self) -> bool {
        self.phase != 0
            && (self.group != now.group || (self.phase == now.phase && self.thread != now.thread))
    }

    /// Makes this race with whatever races with it or with `now`.
    #[inline]
    fn absorb(&mut self, now: Self) {
        if !self.races_with(now) || now == Self::READ_ONLY {
            *self = now;
        } else if self.group == now.group {
            self.thread = MANY;
        } else {
            self.group = MANY;
        }
    }
}

/// The history of a few bytes.
#[derive(Clone, Copy, Default)]
struct Cell {
    read: Stamp,
    written: Stamp,
}

enum Bytes<'a> {
    Constant(&'a [u8]),
    Mutable(&'a mut [u8]),
}

/// An allocation.
pub(super) struct Buffer<'a> {
    bytes: Bytes<'a>,
    /// Which bytes are undefined; empty if none can be.
    undefined: Vec<bool>,
    /// Empty unless the launch may write here.
    cells: Vec<Cell>,
    /// The logarithm of the bytes in a cell.
    grain: u32,
    /// On a second run, the stores of the first.
    foreseen: Vec<Stamp>,
}

/// The lanes that move in one access, and a bit for each that is undefined.
#[derive(Clone, Copy, Default)]
pub(super) struct Lanes {
    pub bits: [u64; 4],
    pub undefined: u8,
}

#[inline]
fn decode(bytes: &[u8]) -> u64 {
    match *bytes {
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline]
fn lane_bytes(address: usize, ty: Type, lane: usize) -> Range<usize> {
    let size = ty.scalar.size() as usize;
    address + lane * size..address + (lane + 1) * size
}

impl<'a> Buffer<'a> {
    fn of(bytes: Bytes<'a>) -> Self {
        Self { bytes, undefined: Vec::new(), cells: Vec::new(), grain: 0, foreseen: Vec::new() }
    }

    pub fn new(bytes: &'a mut [u8]) -> Self {
        Self::of(Bytes::Mutable(bytes))
    }

    pub fn constant(bytes: &'a [u8]) -> Self {
        Self::of(Bytes::Constant(bytes))
    }

    pub fn undefined(bytes: &'a mut [u8]) -> Self {
        Self { undefined: vec![true; bytes.len()], ..Self::new(bytes) }
    }

    #[inline]
    fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Constant(bytes) => bytes,
            Bytes::Mutable(bytes) => bytes,
        }
    }

    /// The 8 bytes at an address, with zeros past the end.
    pub fn padded_word(&self, address: usize) -> u64 {
        let bytes = self.bytes().get(address..).unwrap_or_default();
        decode(&bytes[..bytes.len().min(8)])
    }

    /// Forgets all accesses, and starts to record them.
    fn watch(&mut self, grain: u32) {
        self.grain = grain;
        self.cells.clear();
        self.cells.resize(self.bytes().len().div_ceil(1 << grain), Cell::default());
    }

    #[inline]
    fn check(&self, address: i64, ty: Type, aligned: bool) -> Result<usize, Fault> {
        let (size, length) = (ty.size() as usize, self.bytes().len());
        match usize::try_from(address) {
            Ok(address) if aligned && address & (size - 1) != 0 => {
                Err(Fault::Misaligned { address, size })
            }
            Ok(address) if address + size <= length => Ok(address),
            _ => Err(Fault::OutOfBounds { address, size, length }),
        }
    }

    #[inline]
    fn cells_of(&self, bytes: Range<usize>) -> Range<usize> {
        match self.cells.is_empty() {
            true => 0..0,
            false => bytes.start >> self.grain..((bytes.end - 1) >> self.grain) + 1,
        }
    }

    #[inline]
    fn is_undefined(&self, bytes: Range<usize>) -> bool {
        self.undefined.get(bytes).is_some_and(|bytes| bytes.iter().any(|&undefined| undefined))
    }

    /// The lanes at an address, and a bit for each that races with a store.
    #[inline]
    fn load(&mut self, address: usize, ty: Type, now: Stamp) -> (Lanes, u8) {
        let (mut lanes, mut racing) = (Lanes::default(), 0);
        for lane in 0..usize::from(ty.lanes) {
            let bytes = lane_bytes(address, ty, lane);
            lanes.bits[lane] = decode(&self.bytes()[bytes.clone()]);
            lanes.undefined |= u8::from(self.is_undefined(bytes.clone())) << lane;
            for number in self.cells_of(bytes) {
                let foreseen = self.foreseen.get(number).is_some_and(|store| store.races_with(now));
                let cell = &mut self.cells[number];
                racing |= u8::from(foreseen || cell.written.races_with(now)) << lane;
                cell.read.absorb(now);
            }
        }
        (lanes, racing)
    }

    /// Writes lanes, and says whether that races with an earlier load.
    #[inline]
    fn store(&mut self, address: usize, ty: Type, lanes: Lanes, now: Stamp) -> Result<bool, Fault> {
        let mut racing = false;
        for lane in 0..usize::from(ty.lanes) {
            let bytes = lane_bytes(address, ty, lane);
            let (bits, undefined) = (lanes.bits[lane], lanes.undefined >> lane & 1 != 0);
            for number in self.cells_of(bytes.clone()) {
                let Cell { read, written } = self.cells[number];
                if read == Stamp::READ_ONLY {
                    return Err(Fault::ReadOnly(bytes.start));
                }
                if written.races_with(now)
                    && (undefined != self.is_undefined(bytes.clone())
                        || (!undefined && bits != decode(&self.bytes()[bytes.clone()])))
                {
                    return Err(Fault::Race(bytes.start));
                }
                racing |= read.races_with(now);
                self.cells[number].written.absorb(now);
            }
            let Bytes::Mutable(all) = &mut self.bytes else { return Err(Fault::ReadOnly(address)) };
            all[bytes.clone()].copy_from_slice(&bits.to_le_bytes()[..bytes.len()]);
            if let Some(flags) = self.undefined.get_mut(bytes) {
                flags.fill(undefined);
            }
        }
        Ok(racing)
    }
}

/// The logarithm of the smallest lane that a kernel moves to or from one kind of memory.
fn grain(kernel: &Kernel, shared: bool) -> u32 {
    let mut grain = 3;
    for statement in &kernel.body {
        statement.walk(&mut |statement| {
            if let Statement::Let(value, Op::Load(place)) | Statement::Store(place, value) =
                statement
                && matches!(place, Place::Shared(..)) == shared
            {
                grain = grain.min(kernel.type_of(*value).scalar.size().ilog2());
            }
        });
    }
    grain
}

/// A workgroup's shared memory.
pub(super) struct Shared<'a>(Buffer<'a>);

impl<'a> Shared<'a> {
    pub fn new(kernel: &Kernel, bytes: &'a mut [u8]) -> Self {
        Self(Buffer { grain: grain(kernel, true), ..Buffer::undefined(bytes) })
    }

    /// Prepares for the next workgroup.
    pub fn reset(&mut self) {
        self.0.undefined.fill(true);
        self.0.watch(self.0.grain);
    }

    #[inline]
    fn check(&self, base: u64, bytes: u32, ty: Type) -> Result<usize, Fault> {
        let base = i32::try_from(base).map_err(|_| Fault::WildAddress)?;
        self.0.check(i64::from(base) + i64::from(bytes), ty, true)
    }

    #[inline]
    pub fn load(&mut self, base: u64, bytes: u32, ty: Type, now: Stamp) -> Result<Lanes, Fault> {
        let address = self.check(base, bytes, ty)?;
        let (lanes, racing) = self.0.load(address, ty, now);
        if racing == 0 { Ok(lanes) } else { Err(Fault::Race(address)) }
    }

    #[inline]
    pub fn store(
        &mut self,
        base: u64,
        bytes: u32,
        ty: Type,
        lanes: Lanes,
        now: Stamp,
    ) -> Result<(), Fault> {
        let address = self.check(base, bytes, ty)?;
        if self.0.store(address, ty, lanes, now)? { Err(Fault::Race(address)) } else { Ok(()) }
    }
}

/// What a parameter points to.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub buffer: usize,
    pub start: usize,
    pub read_only: bool,
}

/// Each pointer has this many bits of address space, and starts in the middle.
const SPAN: u32 = 48;

/// The value of the launch's pointer of this number. An address thus tells where it came from.
pub(super) fn address(pointer: usize) -> u64 {
    (2 * pointer as u64 + 1) << (SPAN - 1)
}

/// Global memory, during one launch.
pub(super) struct Global<'a, 'b> {
    buffers: &'a mut [Buffer<'b>],
    pointers: Vec<Pointer>,
    aligned: bool,
    /// The number, bytes and undefined bytes of each buffer that may change, as they were.
    before: Vec<(usize, Vec<u8>, Vec<bool>)>,
    /// Whether a store has raced with an earlier load.
    overtaken: bool,
}

impl<'a, 'b> Global<'a, 'b> {
    pub fn new(
        kernel: &Kernel,
        target: &Target,
        buffers: &'a mut [Buffer<'b>],
        pointers: Vec<Pointer>,
    ) -> Self {
        let starts = pointers.iter().map(|pointer| pointer.start.trailing_zeros());
        let grain = starts.fold(grain(kernel, false), u32::min);
        let mut before = Vec::new();
        for (number, buffer) in buffers.iter_mut().enumerate() {
            buffer.cells.clear();
            buffer.foreseen.clear();
            if pointers.iter().any(|pointer| pointer.buffer == number && !pointer.read_only) {
                buffer.watch(grain);
                before.push((number, buffer.bytes().to_vec(), buffer.undefined.clone()));
            }
        }
        Self { buffers, pointers, aligned: target.aligned_access, before, overtaken: false }
    }

    /// Undoes the launch if it has to run again, and says so.
    pub fn rewind(&mut self) -> bool {
        if !self.overtaken {
            return false;
        }
        for (number, bytes, undefined) in self.before.drain(..) {
            let buffer = &mut self.buffers[number];
            buffer.foreseen = buffer.cells.iter().map(|cell| cell.written).collect();
            buffer.watch(buffer.grain);
            buffer.undefined = undefined;
            if let Bytes::Mutable(all) = &mut buffer.bytes {
                all.copy_from_slice(&bytes);
            }
        }
        true
    }

    /// The pointer that an address comes from, and the distance from it.
    #[inline]
    fn resolve(&self, at: u64) -> Result<(Pointer, i64), Fault> {
        let number = (at >> SPAN) as usize;
        let pointer = self.pointers.get(number).ok_or(Fault::WildAddress)?;
        Ok((*pointer, at.wrapping_sub(address(number)) as i64))
    }

    #[inline]
    pub fn load(&mut self, at: u64, ty: Type, now: Stamp) -> Result<Lanes, Fault> {
        let (pointer, distance) = self.resolve(at)?;
        let buffer = &mut self.buffers[pointer.buffer];
        let empty = pointer.start == buffer.bytes().len();
        if empty && (0..=16 - i64::from(ty.size())).contains(&distance) {
            return Ok(Lanes { undefined: u8::MAX, ..Lanes::default() });
        }
        let address = buffer.check(pointer.start as i64 + distance, ty, self.aligned)?;
        let now = if pointer.read_only { Stamp::READ_ONLY } else { now };
        let (lanes, racing) = buffer.load(address, ty, now);
        if racing != 0 && pointer.read_only {
            return Err(Fault::ReadOnly(address));
        }
        Ok(Lanes { undefined: lanes.undefined | racing, ..lanes })
    }

    #[inline]
    pub fn store(&mut self, at: u64, ty: Type, lanes: Lanes, now: Stamp) -> Result<(), Fault> {
        let (pointer, distance) = self.resolve(at)?;
        let buffer = &mut self.buffers[pointer.buffer];
        let address = buffer.check(pointer.start as i64 + distance, ty, self.aligned)?;
        if pointer.read_only {
            return Err(Fault::ReadOnly(address));
        }
        self.overtaken |= buffer.store(address, ty, lanes, now)?;
        Ok(())
    }
}
