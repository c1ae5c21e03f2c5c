//! Calls on the CPU that take so little time that preparing their launch would show.

use std::mem::MaybeUninit;

use crate::driver::EntryPoint;

/// The most arguments of such a launch.
pub(crate) const WORDS: usize = 8;

/// Its scratch is on the caller's stack, which needs no lock. This serves 1024 points in `f32`.
pub(crate) const SCRATCH_BYTES: usize = 20 << 10;

#[repr(align(64))]
struct Scratch(MaybeUninit<[u8; SCRATCH_BYTES]>);

/// A program's only launch, for one thread, with all its arguments but the arrays' addresses.
pub struct Brief {
    pub(crate) entry: EntryPoint,
    pub(crate) groups: u64,
    pub(crate) words: [u64; WORDS],
    /// For each word that is an array's address, its position and that of the array.
    pub(crate) arrays: Vec<(usize, usize)>,
}

impl Brief {
    /// Runs it on the arrays at these addresses: the inputs, and then the outputs.
    ///
    /// # Safety
    ///
    /// Its program is still loaded, and the arrays are as [`Loaded::launch`](crate::Loaded::launch)
    /// needs them.
    #[inline(never)]
    pub unsafe fn run(&self, addresses: &[usize]) {
        let (mut words, mut scratch) = (self.words, Scratch(MaybeUninit::uninit()));
        for &(word, array) in &self.arrays {
            words[word] = addresses[array] as u64;
        }
        // SAFETY: the caller vouches for the code and the arrays, and the scratch is large enough.
        unsafe { (self.entry)(words.as_ptr(), 0, self.groups, scratch.0.as_mut_ptr().cast()) }
    }
}
