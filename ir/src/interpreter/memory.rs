//! Memory that remembers who has touched it.
//!
//! In shared memory a race is a fault. In global memory kernels may read what they then ignore, so
//! a load that races with a store gives an undefined value instead. Where the store comes later in
//! the interpreter's order, the launch runs again, knowing its stores in advance.

use std::ops::Range;

use super::Fault;
use super::counters::Team;
use crate::{Advice, Kernel, LINE_BYTES, Op, Place, Scalar, Statement, Target, Type};

/// Stands for more than one workgroup or thread.
const MANY: u32 = u32::MAX;

/// Who makes an access, and when.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Stamp {
    pub group: u32,
    /// One more than the barriers that the workgroup has passed; 0 stands for no access.
    pub phase: u32,
    pub thread: u32,
    pub team: Team,
}

impl Stamp {
    /// A load through a read-only parameter, which no barrier can order.
    const READ_ONLY: Self = Self { group: MANY, phase: MANY, thread: MANY, team: Team::NONE };

    #[inline(always)]
    fn races_with(self, now: Self) -> bool {
        self.phase != 0
            && match self.group == now.group {
                true => self.phase == now.phase && self.thread != now.thread,
                false => !self.team.is_ordered_with(now.team),
            }
    }

    /// Makes this race with whatever races with it or with `now`.
    #[inline(always)]
    fn absorb(&mut self, now: Self) {
        if !self.races_with(now) || now == Self::READ_ONLY {
            *self = now;
        } else if self.group == now.group {
            self.thread = MANY;
        } else {
            self.group = MANY;
            if self.team != now.team {
                self.team = Team::NONE;
            }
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
    /// All ones for each byte that is undefined; empty if none can be.
    undefined: Vec<u8>,
    /// Empty unless the launch may write here.
    cells: Vec<Cell>,
    /// The logarithm of the bytes in a cell.
    grain: u32,
    /// On a second run, the stores of the first.
    foreseen: Vec<Stamp>,
}

/// The bytes that move in one access, little-endian, and a mask of those that are undefined.
#[derive(Clone, Copy, Default)]
pub(super) struct Data {
    pub bits: u128,
    pub undefined: u128,
}

/// Up to 16 bytes. The common sizes have a case each, which saves a call to `memcpy`.
#[inline(always)]
fn decode(bytes: &[u8]) -> u128 {
    if let Ok(bytes) = bytes.try_into() {
        u64::from_le_bytes(bytes).into()
    } else if let Ok(bytes) = bytes.try_into() {
        u128::from_le_bytes(bytes)
    } else if let Ok(bytes) = bytes.try_into() {
        u32::from_le_bytes(bytes).into()
    } else {
        bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte))
    }
}

#[inline(always)]
fn encode(bytes: &mut [u8], bits: u128) {
    match bytes.len() {
        8 => bytes.copy_from_slice(&(bits as u64).to_le_bytes()),
        16 => bytes.copy_from_slice(&bits.to_le_bytes()),
        4 => bytes.copy_from_slice(&(bits as u32).to_le_bytes()),
        size => bytes.copy_from_slice(&bits.to_le_bytes()[..size]),
    }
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
        Self { undefined: vec![u8::MAX; bytes.len()], ..Self::new(bytes) }
    }

    #[inline(always)]
    fn bytes(&self) -> &[u8] {
        match &self.bytes {
            Bytes::Constant(bytes) => bytes,
            Bytes::Mutable(bytes) => bytes,
        }
    }

    /// The 8 bytes at an address, with zeros past the end.
    pub fn padded_word(&self, address: usize) -> u64 {
        let bytes = self.bytes().get(address..).unwrap_or_default();
        decode(&bytes[..bytes.len().min(8)]) as u64
    }

    /// Forgets all accesses, and starts to record them.
    fn watch(&mut self, grain: u32) {
        self.grain = grain;
        self.cells.clear();
        self.cells.resize(self.bytes().len().div_ceil(1 << grain), Cell::default());
    }

    #[inline(always)]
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

    #[inline(always)]
    fn cells_of(&self, bytes: &Range<usize>) -> Range<usize> {
        match self.cells.is_empty() {
            true => 0..0,
            false => bytes.start >> self.grain..((bytes.end - 1) >> self.grain) + 1,
        }
    }

    /// A mask of those of the bytes that belong to a cell.
    fn share(&self, bytes: &Range<usize>, cell: usize) -> u128 {
        let inside = bytes.clone().filter(|byte| byte >> self.grain == cell);
        inside.fold(0, |mask, byte| mask | 0xff << (8 * (byte - bytes.start)))
    }

    #[inline(always)]
    fn peek(&self, bytes: &Range<usize>) -> Data {
        let undefined = match self.undefined.is_empty() {
            true => 0,
            false => decode(&self.undefined[bytes.clone()]),
        };
        Data { bits: decode(&self.bytes()[bytes.clone()]), undefined }
    }

    /// The data at an address, and a mask of the bytes that race with a store.
    #[inline(always)]
    fn load(&mut self, address: usize, ty: Type, now: Stamp) -> (Data, u128) {
        let (bytes, mut racing) = (address..address + ty.size() as usize, 0);
        for number in self.cells_of(&bytes) {
            let foreseen = number < self.foreseen.len() && self.foreseen[number].races_with(now);
            if foreseen || self.cells[number].written.races_with(now) {
                racing |= self.share(&bytes, number);
            }
            self.cells[number].read.absorb(now);
        }
        (self.peek(&bytes), racing)
    }

    /// Writes data, and says whether that races with an earlier load.
    #[inline(always)]
    fn store(&mut self, address: usize, ty: Type, new: Data, now: Stamp) -> Result<bool, Fault> {
        let (bytes, mut racing) = (address..address + ty.size() as usize, false);
        for number in self.cells_of(&bytes) {
            let Cell { read, written } = self.cells[number];
            if read == Stamp::READ_ONLY {
                return Err(Fault::ReadOnly(address));
            }
            if written.races_with(now) {
                let old = self.peek(&bytes);
                let changed =
                    (old.bits ^ new.bits) & !new.undefined | (old.undefined ^ new.undefined);
                if changed & self.share(&bytes, number) != 0 {
                    return Err(Fault::Race(address));
                }
            }
            racing |= read.races_with(now);
            self.cells[number].written.absorb(now);
        }
        let Bytes::Mutable(all) = &mut self.bytes else { return Err(Fault::ReadOnly(address)) };
        encode(&mut all[bytes.clone()], new.bits);
        if !self.undefined.is_empty() {
            encode(&mut self.undefined[bytes], new.undefined);
        }
        Ok(racing)
    }
}

/// The logarithm of the least alignment of a kernel's accesses to one kind of memory. Where none
/// is required, that of a lane is assumed.
fn grain(kernel: &Kernel, shared: bool, aligned: bool) -> u32 {
    let mut grain = 4;
    for statement in &kernel.body {
        statement.walk(&mut |statement| {
            if let Statement::Let(value, Op::Load(place) | Op::LoadIf(place, _))
            | Statement::Store(place, value)
            | Statement::StoreIf(place, value, _) = statement
                && matches!(place, Place::Shared(..)) == shared
            {
                let ty = kernel.type_of(*value);
                grain = grain.min(if aligned { ty.size() } else { ty.scalar.size() }.ilog2());
            }
        });
    }
    grain
}

/// A workgroup's shared memory.
pub(super) struct Shared<'a>(Buffer<'a>);

impl<'a> Shared<'a> {
    pub fn new(kernel: &Kernel, aligned: bool, bytes: &'a mut [u8]) -> Self {
        Self(Buffer { grain: grain(kernel, true, aligned), ..Buffer::undefined(bytes) })
    }

    /// Prepares for the next workgroup.
    pub fn reset(&mut self) {
        self.0.undefined.fill(u8::MAX);
        self.0.watch(self.0.grain);
    }

    #[inline(always)]
    fn check(&self, base: u64, bytes: u32, ty: Type) -> Result<usize, Fault> {
        let base = i32::try_from(base).map_err(|_| Fault::WildAddress)?;
        self.0.check(i64::from(base) + i64::from(bytes), ty, true)
    }

    #[inline(always)]
    pub fn load(&mut self, base: u64, bytes: u32, ty: Type, now: Stamp) -> Result<Data, Fault> {
        let address = self.check(base, bytes, ty)?;
        let (data, racing) = self.0.load(address, ty, now);
        if racing == 0 { Ok(data) } else { Err(Fault::Race(address)) }
    }

    #[inline(always)]
    pub fn store(
        &mut self,
        base: u64,
        bytes: u32,
        ty: Type,
        data: Data,
        now: Stamp,
    ) -> Result<(), Fault> {
        let address = self.check(base, bytes, ty)?;
        if self.0.store(address, ty, data, now)? { Err(Fault::Race(address)) } else { Ok(()) }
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
    before: Vec<(usize, Vec<u8>, Vec<u8>)>,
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
        let grain = starts.fold(grain(kernel, false, target.aligned_access), u32::min);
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

    /// Whether addresses must be multiples of the size of what moves.
    pub fn is_aligned(&self) -> bool {
        self.aligned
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
    #[inline(always)]
    fn resolve(&self, at: u64) -> Result<(Pointer, i64), Fault> {
        let number = (at >> SPAN) as usize;
        let pointer = self.pointers.get(number).ok_or(Fault::WildAddress)?;
        Ok((*pointer, at.wrapping_sub(address(number)) as i64))
    }

    #[inline(always)]
    pub fn load(&mut self, at: u64, ty: Type, now: Stamp) -> Result<Data, Fault> {
        let (pointer, distance) = self.resolve(at)?;
        let buffer = &mut self.buffers[pointer.buffer];
        let empty = pointer.start == buffer.bytes().len();
        if empty && (0..=16 - i64::from(ty.size())).contains(&distance) {
            return Ok(Data { bits: 0, undefined: u128::MAX });
        }
        let address = buffer.check(pointer.start as i64 + distance, ty, self.aligned)?;
        let now = if pointer.read_only { Stamp::READ_ONLY } else { now };
        let (data, racing) = buffer.load(address, ty, now);
        if racing != 0 && pointer.read_only {
            return Err(Fault::ReadOnly(address));
        }
        Ok(Data { undefined: data.undefined | racing, ..data })
    }

    /// Checks the address on a GPU, and discards if it is told to. Each buffer is taken to start with a line.
    pub fn advise(&mut self, advice: Advice, at: u64, now: Stamp) -> Result<(), Fault> {
        let (pointer, distance) = self.resolve(at)?;
        if !self.aligned {
            return Ok(());
        }
        let buffer = &self.buffers[pointer.buffer];
        let address = buffer.check(pointer.start as i64 + distance, Scalar::I8.by(1), false)?;
        if advice == Advice::Prefetch {
            return Ok(());
        }
        if !address.is_multiple_of(LINE_BYTES) {
            return Err(Fault::Misaligned { address, size: LINE_BYTES });
        }
        let (ty, nothing) = (Scalar::F64.by(2), Data { bits: 0, undefined: u128::MAX });
        let mut parts = (0..LINE_BYTES as u64).step_by(ty.size() as usize);
        parts.try_for_each(|part| self.store(at + part, ty, nothing, now))
    }

    /// Adds to a counter, and gives what it held.
    pub fn count(&mut self, at: u64, step: u32) -> Result<u32, Fault> {
        self.update(at, Type::I32, |old| old + u64::from(step)).map(|old| old as u32)
    }

    /// Changes an integer atomically, which races with nothing, and gives what it held.
    pub fn update(&mut self, at: u64, ty: Type, change: impl Fn(u64) -> u64) -> Result<u64, Fault> {
        let (pointer, distance) = self.resolve(at)?;
        let buffer = &mut self.buffers[pointer.buffer];
        let address = buffer.check(pointer.start as i64 + distance, ty, true)?;
        let bytes = address..address + ty.size() as usize;
        let old = buffer.peek(&bytes);
        match &mut buffer.bytes {
            Bytes::Mutable(all) if old.undefined == 0 && !pointer.read_only => {
                encode(&mut all[bytes], change(old.bits as u64).into());
                Ok(old.bits as u64)
            }
            _ => Err(Fault::Counter),
        }
    }

    #[inline(always)]
    pub fn store(&mut self, at: u64, ty: Type, data: Data, now: Stamp) -> Result<(), Fault> {
        let (pointer, distance) = self.resolve(at)?;
        let buffer = &mut self.buffers[pointer.buffer];
        let address = buffer.check(pointer.start as i64 + distance, ty, self.aligned)?;
        if pointer.read_only {
            return Err(Fault::ReadOnly(address));
        }
        self.overtaken |= buffer.store(address, ty, data, now)?;
        Ok(())
    }
}
