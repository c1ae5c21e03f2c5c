//! HIP's C functions. Work runs at once, on the calling thread's behalf.
//!
//! # Safety
//! Every function asks of its pointers what HIP's function of the same name does. Null pointers,
//! device addresses and handles are checked.

#![allow(non_snake_case)]

mod devices;
mod memory;
mod modules;
mod status;
mod streams;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use crate::{Arch, Buffer, Counters, Device, Error, Kernel, Module};
use status::Status;

const DEFAULT_ARCHS: &str = "gfx942,gfx1100";

/// A stream, event, module or function. These are numbers that are never reused.
type Handle = usize;

enum Object {
    Stream { device: usize },
    Event { recorded: Option<Instant>, timed: bool },
    Module { module: Module, device: usize },
    Function { kernel: Arc<Kernel>, module: Handle, device: usize },
}

#[derive(Default)]
struct Runtime {
    devices: Vec<Device>,
    buffers: BTreeMap<u64, Buffer>,
    objects: BTreeMap<Handle, Object>,
    handles: usize,
    counters: Counters,
}

thread_local! {
    static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) };
}

/// The process's runtime, started on first use. No kernel runs while it is locked.
fn runtime() -> Result<MutexGuard<'static, Runtime>, Status> {
    static RUNTIME: LazyLock<Result<Mutex<Runtime>, Status>> = LazyLock::new(|| {
        let names = std::env::var_os("HIP_SIM_ARCH").unwrap_or(DEFAULT_ARCHS.into());
        let names = names.to_string_lossy();
        let devices = names.split(',').map(|name| Arch::named(name.trim()).map(Device::new));
        let devices = devices.collect::<Result<_, Error>>()?;
        Ok(Mutex::new(Runtime { devices, ..Runtime::default() }))
    });
    let runtime = RUNTIME.as_ref().map_err(|&status| status)?;
    Ok(runtime.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Runtime {
    fn device(&self, ordinal: i32) -> Result<&Device, Status> {
        self.devices.get(ordinal as usize).ok_or(Status::InvalidDevice)
    }

    fn current_device(&self) -> &Device {
        &self.devices[CURRENT_DEVICE.get()]
    }

    fn insert(&mut self, object: Object) -> Handle {
        self.handles += 1;
        // The values below 16 stand for default streams.
        let handle = 16 * self.handles;
        self.objects.insert(handle, object);
        handle
    }

    /// The device on which a stream's work runs.
    fn stream(&self, stream: Handle) -> Result<usize, Status> {
        match self.objects.get(&stream) {
            Some(&Object::Stream { device }) => Ok(device),
            // The null, legacy and per-thread streams.
            None if stream <= 2 => Ok(CURRENT_DEVICE.get()),
            _ => Err(Status::InvalidHandle),
        }
    }
}

/// A caller's pointer to a result.
type Out<'a, T> = Option<&'a mut std::mem::MaybeUninit<T>>;

/// Writes what `value` gives, unless there is nowhere to put it.
fn give<T>(out: Out<T>, value: impl FnOnce() -> Result<T, Status>) -> i32 {
    status::call(|| {
        out.ok_or(Status::InvalidValue)?.write(value()?);
        Ok(())
    })
}
