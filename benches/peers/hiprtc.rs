//! AMD's run-time compiler, which rocFFT and VkFFT plan with. It needs no GPU.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr;
use std::time::{Duration, Instant};

use libloading::Library;

use crate::Outcome;
use crate::foreign::call;
use crate::stages::TARGET;

type Text = *const c_char;

/// The time from source to code object of an empty kernel, after `earlier` others. Loading the
/// library is not counted.
pub fn empty_kernel(file: &str, earlier: usize) -> Outcome<Duration> {
    // SAFETY: hipRTC's initialisers ask nothing of the caller.
    let library = unsafe { Library::new(file) };
    let library = library.map_err(|error| format!("{file}: {}", crate::describe(&error)))?;
    // It has exit handlers, so it stays loaded.
    let library = Box::leak(Box::new(library));
    (0..earlier).try_for_each(|number| compile(library, number).map(drop))?;
    compile(library, earlier)
}

fn compile(library: &Library, number: usize) -> Outcome<Duration> {
    let source = CString::new(format!("extern \"C\" __global__ void empty{number}() {{}}"))?;
    let option = CString::new(format!("--offload-arch={TARGET}"))?;
    let (mut program, mut size, start) = (ptr::null_mut(), 0, Instant::now());
    // SAFETY: the strings end in NUL, the counts are those of the lists, and the code has room.
    unsafe {
        call!(library, "hiprtcCreateProgram", &mut program => *mut *mut c_void,
            source.as_ptr() => Text, c"empty.hip".as_ptr() => Text,
            0 => c_int, ptr::null() => *const Text, ptr::null() => *const Text)?;
        call!(library, "hiprtcCompileProgram", program => *mut c_void,
            1 => c_int, &option.as_ptr() => *const Text)?;
        call!(library, "hiprtcGetCodeSize", program => *mut c_void, &mut size => *mut usize)?;
        let mut code = vec![0; size];
        call!(library, "hiprtcGetCode", program => *mut c_void, code.as_mut_ptr() => *mut c_char)?;
        let time = start.elapsed();
        call!(library, "hiprtcDestroyProgram", &mut program => *mut *mut c_void)?;
        Ok(time)
    }
}
