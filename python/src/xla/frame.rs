//! The parts of XLA's C interface for foreign functions that a handler needs, as of version 0.3.
//!
//! XLA adds fields only at the end of a struct, so each may be longer than it is declared here.

use std::ffi::{CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::slice;

/// The version that a handler reports.
const VERSION: [c_int; 2] = [0, 3];
const METADATA: c_int = 1;
const EXECUTE: c_int = 3;
const STRING: c_int = 4;
const UNKNOWN_ERROR: c_int = 2;

/// What XLA calls an error. It is null for none.
pub type Status = *mut c_void;

#[repr(C)]
struct Header {
    size: usize,
    extension: *const Extension,
}

#[repr(C)]
struct Extension {
    size: usize,
    kind: c_int,
    next: *const Self,
    /// Only an extension of the kind `METADATA` has it.
    metadata: *mut Metadata,
}

#[repr(C)]
struct Version {
    header: Header,
    numbers: [c_int; 2],
}

#[repr(C)]
struct Metadata {
    size: usize,
    version: Version,
    traits: u32,
}

#[repr(C)]
struct Buffer {
    header: Header,
    dtype: c_int,
    data: *mut c_void,
    rank: i64,
    extents: *const i64,
}

#[repr(C)]
struct Buffers {
    header: Header,
    count: i64,
    kinds: *const c_int,
    buffers: *const *const Buffer,
}

#[repr(C)]
struct Bytes {
    start: *const u8,
    length: usize,
}

#[repr(C)]
struct Attributes {
    header: Header,
    count: i64,
    kinds: *const c_int,
    names: *const *const Bytes,
    values: *const *const Bytes,
}

/// The arguments of one of XLA's functions.
#[repr(C)]
struct Request<T> {
    header: Header,
    fields: T,
}

#[repr(C)]
struct Two<A, B>(A, B);

#[repr(C)]
struct Allocation {
    context: *mut c_void,
    bytes: usize,
    alignment: usize,
    start: *mut c_void,
}

#[repr(C)]
struct Release {
    context: *mut c_void,
    bytes: usize,
    start: *mut c_void,
}

type Function<T> = unsafe extern "C" fn(*mut Request<T>) -> Status;

#[repr(C)]
struct Api {
    header: Header,
    version: Version,
    internal: *const c_void,
    create_error: Function<Two<*const c_char, c_int>>,
    _errors_and_handlers: [*const c_void; 3],
    stream: Function<Two<*mut c_void, *mut c_void>>,
    _types_and_state: [*const c_void; 4],
    allocate: Function<Allocation>,
    free: Function<Release>,
    _threads_futures_and_runs: [*const c_void; 6],
    ordinal: Function<Two<*mut c_void, i32>>,
}

/// One call of a handler. A reference to it comes only from XLA, which keeps all of it valid.
#[repr(C)]
pub struct Frame {
    header: Header,
    api: *const Api,
    context: *mut c_void,
    stage: c_int,
    arguments: Buffers,
    results: Buffers,
    attributes: Attributes,
}

/// # Safety
///
/// `first` points to `count` values, unless that is 0.
unsafe fn list<'a, T>(first: *const T, count: i64) -> &'a [T] {
    // SAFETY: the caller vouches for the values.
    if count > 0 { unsafe { slice::from_raw_parts(first, count as usize) } } else { &[] }
}

fn ask<T>(function: Function<T>, fields: T) -> Result<T, Status> {
    let header = Header { size: size_of::<Request<T>>(), extension: null() };
    let mut request = Request { header, fields };
    // SAFETY: the function is XLA's, and takes this struct.
    let status = unsafe { function(&raw mut request) };
    if status.is_null() { Ok(request.fields) } else { Err(status) }
}

impl Frame {
    fn api(&self) -> &Api {
        // SAFETY: XLA's table lives as long as the process.
        unsafe { &*self.api }
    }

    /// Answers a question about the handler, and says whether the call is instead one to execute.
    pub fn is_execution(&self) -> bool {
        let extension = self.header.extension;
        // SAFETY: every extension has a kind, and the metadata are there to be written.
        unsafe {
            if !extension.is_null() && (*extension).kind == METADATA {
                let metadata = &mut *(*extension).metadata;
                let header = Header { size: size_of::<Version>(), extension: null() };
                (metadata.version, metadata.traits) = (Version { header, numbers: VERSION }, 0);
                return false;
            }
        }
        self.stage == EXECUTE
    }

    /// The address and the shape of each argument, and of each result.
    pub fn buffers(&self) -> [Vec<(usize, Vec<usize>)>; 2] {
        // SAFETY: XLA's lists have the stated lengths, and all that they hold are buffers.
        [&self.arguments, &self.results].map(|all| unsafe {
            let read = |buffer: &Buffer| {
                let shape = list(buffer.extents, buffer.rank).iter().map(|&it| it as usize);
                (buffer.data.expose_provenance(), shape.collect())
            };
            list(all.buffers, all.count).iter().map(|&it| read(&*it)).collect()
        })
    }

    /// The only attribute, if it is text.
    pub fn text(&self) -> Option<&[u8]> {
        let Attributes { count, kinds, values, .. } = self.attributes;
        // SAFETY: XLA's lists have the stated lengths, and a value of this kind is a span of bytes.
        unsafe {
            let ([STRING], &[text]) = (list(kinds, count), list(values, count)) else {
                return None;
            };
            Some(list((*text).start, (*text).length as i64))
        }
    }

    pub fn error(&self, message: &str) -> Status {
        let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
        ask(self.api().create_error, Two(message.as_ptr(), UNKNOWN_ERROR))
            .err()
            .unwrap_or(null_mut())
    }

    pub fn ordinal(&self) -> Result<u32, Status> {
        Ok(ask(self.api().ordinal, Two(self.context, 0))?.1 as u32)
    }

    pub fn stream(&self) -> Result<usize, Status> {
        Ok(ask(self.api().stream, Two(self.context, null_mut()))?.1.expose_provenance())
    }

    /// Lends `work` memory of XLA's pool on the GPU, which is reused only in the stream's order.
    pub fn with_memory(
        &self,
        bytes: usize,
        work: impl FnOnce(usize) -> Result<(), Status>,
    ) -> Result<(), Status> {
        let context = self.context;
        let wanted = Allocation { context, bytes, alignment: 1, start: null_mut() };
        let start = ask(self.api().allocate, wanted)?.start;
        let outcome = work(start.expose_provenance());
        outcome.and(ask(self.api().free, Release { context, bytes, start }).map(drop))
    }
}
