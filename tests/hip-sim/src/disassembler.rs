//! LLVM's disassembler, loaded at run time and apart from any LLVM linked into the process.

use std::ffi::{CStr, CString, OsString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

use libloading::Library;

use crate::{Arch, Error};

const LIBRARIES: [&str; 3] =
    ["libLLVM.so.22.1", "libLLVM-22.so", "/usr/lib/llvm-22/lib/libLLVM.so"];

type Create = unsafe extern "C" fn(
    *const c_char,
    *const c_char,
    *mut c_void,
    c_int,
    *const c_void,
    *const c_void,
) -> *mut c_void;
type Decode = unsafe extern "C" fn(*mut c_void, *const u8, u64, u64, *mut c_char, usize) -> usize;

struct Llvm {
    create: Create,
    decode: Decode,
    dispose: unsafe extern "C" fn(*mut c_void),
    _library: Library,
}

impl Llvm {
    fn get() -> Result<&'static Llvm, Error> {
        static LLVM: OnceLock<Result<Llvm, Error>> = OnceLock::new();
        let llvm = LLVM.get_or_init(|| {
            let chosen = std::env::var_os("HIP_SIM_LLVM");
            let names = chosen.map_or(LIBRARIES.map(OsString::from).into(), |name| vec![name]);
            let llvm = names.iter().find_map(|name| Llvm::open(name).ok());
            llvm.ok_or_else(|| Error::Disassembler(format!("none of {names:?} could be loaded")))
        });
        llvm.as_ref().map_err(Error::clone)
    }

    fn open(name: &OsString) -> Result<Llvm, libloading::Error> {
        // SAFETY: LLVM's initializers have no preconditions, and the signatures are those of
        // `llvm-c/Target.h` and `llvm-c/Disassembler.h`. The library is kept with its functions.
        unsafe {
            let library = Library::new(name)?;
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                let name = format!("LLVMInitializeAMDGPU{part}");
                library.get::<unsafe extern "C" fn()>(name.as_str())?();
            }
            Ok(Llvm {
                create: *library.get("LLVMCreateDisasmCPU")?,
                decode: *library.get("LLVMDisasmInstruction")?,
                dispose: *library.get("LLVMDisasmDispose")?,
                _library: library,
            })
        }
    }
}

pub struct Disassembler {
    llvm: &'static Llvm,
    context: *mut c_void,
}

impl Disassembler {
    pub fn new(arch: &Arch) -> Result<Self, Error> {
        let llvm = Llvm::get()?;
        let unknown = || Error::Disassembler(format!("it does not know {}", arch.name));
        let (triple, cpu) = (c"amdgcn-amd-amdhsa", CString::new(arch.name).map_err(|_| unknown())?);
        // SAFETY: both strings end in NUL, and the callbacks are optional.
        let context =
            unsafe { (llvm.create)(triple.as_ptr(), cpu.as_ptr(), null_mut(), 0, null(), null()) };
        if context.is_null() { Err(unknown()) } else { Ok(Disassembler { llvm, context }) }
    }

    /// The assembly and the length of the first instruction in `code`, if it is one.
    pub fn first(&mut self, code: &[u8], pc: u64) -> Option<(String, usize)> {
        let mut text = [0u8; 256];
        let (bytes, out) = (code.len() as u64, text.as_mut_ptr().cast());
        // SAFETY: the context is live, and both buffers have the lengths given.
        let size = unsafe { (self.llvm.decode)(self.context, code.as_ptr(), bytes, pc, out, 256) };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
        (size > 0).then(|| (text.trim().into(), size))
    }
}

impl Drop for Disassembler {
    fn drop(&mut self) {
        // SAFETY: the context is live, and is not used again.
        unsafe { (self.llvm.dispose)(self.context) }
    }
}
