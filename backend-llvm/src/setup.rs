//! LLVM's state for the whole process.

use std::ffi::{CStr, c_char};
use std::sync::{Once, PoisonError, RwLock, RwLockReadGuard};

use inkwell::llvm_sys::support::LLVMParseCommandLineOptions;
use inkwell::targets::InitializationConfig;

/// Options that are not one vendor's own. They stand here so that a kernel's code does not depend
/// on which vendors the process has compiled for.
const COMMON_OPTIONS: &[&CStr] = &[
    // These move or share instructions across blocks, which lowering has done as far as it pays.
    c"-disable-cgp",
    c"-disable-constant-hoisting",
    c"-disable-machine-sink",
    c"-disable-postra-machine-sink",
    // AMD's kernels arrive ordered for their budget of registers, which LLVM would overrun by half.
    // PTX is not scheduled in any case.
    c"-enable-misched=0",
    // A kernel calls nothing.
    c"-enable-ipra=0",
];

/// LLVM's registries and options are unguarded: a set-up writes them, a compilation reads them.
static STATE: RwLock<()> = RwLock::new(());

/// The set-up of one of LLVM's targets, which runs when it is first needed.
pub struct Setup {
    register: fn(&InitializationConfig),
    options: &'static [&'static CStr],
    done: Once,
}

impl Setup {
    /// `register` is inkwell's initializer, and `options` are `llc`'s for this target alone.
    pub const fn new(register: fn(&InitializationConfig), options: &'static [&CStr]) -> Self {
        Self { register, options, done: Once::new() }
    }

    /// Runs the set-up if it has not run, and holds off others until the guard is dropped.
    pub(crate) fn enter(&self) -> RwLockReadGuard<'static, ()> {
        self.done.call_once(|| {
            let _alone = STATE.write().unwrap_or_else(PoisonError::into_inner);
            (self.register)(&InitializationConfig {
                disassembler: false,
                ..InitializationConfig::default()
            });
            let words = [c"fftsmith"].iter().chain(COMMON_OPTIONS).chain(self.options);
            let words: Vec<*const c_char> = words.map(|word| word.as_ptr()).collect();
            // SAFETY: the strings are static and end in NUL, and the lock keeps out all readers.
            unsafe { LLVMParseCommandLineOptions(words.len() as _, words.as_ptr(), c"".as_ptr()) };
        });
        STATE.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// LLVM's version, for cache keys. It sets up no target.
pub fn version() -> String {
    let (major, minor, patch) = inkwell::support::get_llvm_version();
    format!("LLVM {major}.{minor}.{patch}")
}
