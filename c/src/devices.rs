//! Devices and their memory. A stream is a hipStream_t or a cudaStream_t, and null is the default
//! one. The CPU ignores it.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int};
use std::sync::{Mutex, Once};

use fftsmith::__private::{self as private, parsed_variable, with_stack};
use fftsmith::{Buffer, DeviceOptions, Pack};
use fftsmith_runtime::fork::lock;

use crate::arguments::{Address, Out, Source, Text, bytes, bytes_mut, count};
use crate::handles::{Handle, Object};
use crate::status::{Outcome, Status, bad_input, guard, terminated};

/// A GPU or the CPU, with the settings for the plans that are made on it.
pub struct Device {
    name: CString,
    target: CString,
    settings: Mutex<Settings>,
    allocations: Mutex<HashMap<usize, Buffer<u8>>>,
}

#[derive(Clone)]
struct Settings {
    options: DeviceOptions,
    packs: Vec<Pack>,
    opened: fftsmith::Device,
}

impl Object for Device {
    const KIND: &'static str = "device";
}

impl Device {
    pub fn opened(&self) -> fftsmith::Device {
        lock(&self.settings).opened.clone()
    }

    fn change(
        &self,
        change: impl FnOnce(DeviceOptions, &mut Vec<Pack>) -> DeviceOptions,
    ) -> Outcome {
        let Settings { options, mut packs, .. } = lock(&self.settings).clone();
        let options = change(options, &mut packs);
        let opened = options.open()?;
        *lock(&self.settings) = Settings { options, packs, opened };
        Ok(())
    }

    fn add(&self, pack: Pack) -> Outcome {
        with_stack(|| pack.verify())?;
        self.change(|options, packs| {
            packs.push(pack);
            options.packs(packs.clone())
        })
    }
}

fn start() -> Outcome {
    static STARTED: Once = Once::new();
    let level =
        parsed_variable("FFTSMITH_LOG", "error, warn, info, debug or trace", |it| it.parse().ok())?;
    STARTED.call_once(|| {
        let log = tracing_subscriber::fmt().with_max_level(level.unwrap_or(tracing::Level::WARN));
        log.with_writer(std::io::stderr).without_time().init();
        private::cache_on_disk_by_default();
    });
    Ok(())
}

/// Opens "cpu", "hip:N" or "cuda:N". For N, "current" is the GPU that this thread has selected with
/// hipSetDevice or cudaSetDevice. With a null or empty name it opens the device that FFTSMITH_DEVICE
/// names, or else the best one.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_open(name: Text, device: Out<Handle<Device>>) -> Status {
    guard(|| {
        device.create(|| {
            start()?;
            let any = DeviceOptions::new();
            let opened = name.optional("name")?.map_or(any.clone(), |it| any.name(it)).open()?;
            let (name, target) = (terminated(opened.name()), terminated(opened.target()));
            let options = DeviceOptions::new().name(opened.name());
            let settings = Mutex::new(Settings { options, packs: Vec::new(), opened });
            Ok(Device { name, target, settings, allocations: Mutex::default() })
        })
    })
}

/// Frees the handle, and what is left of the memory that was allocated with it. Its plans go on working.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_close(device: Handle<Device>) -> Status {
    guard(|| device.destroy())
}

/// Gives "cpu", "hip:N" or "cuda:N". The text lasts as long as the handle.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_name(device: Handle<Device>, name: Out<*const c_char>) -> Status {
    guard(|| name.set("name", device.get()?.name.as_ptr()))
}

/// Gives what its kernels are compiled for, such as "gfx942:sramecc+:xnack-", "sm_90" or "cpu".
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_target(device: Handle<Device>, target: Out<*const c_char>) -> Status {
    guard(|| target.set("target", device.get()?.target.as_ptr()))
}

/// Gives 1 if this thread's own calls of HIP or CUDA would go to the device, and otherwise 0.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_is_current(device: Handle<Device>, answer: Out<c_int>) -> Status {
    guard(|| answer.set("answer", private::is_current(&device.get()?.opened())?.into()))
}

/// Has later plans keep their compiled kernels in a directory, or with a null or empty path only in
/// memory. The default is FFTSMITH_CACHE_DIR, or else a private directory under the temporary one.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_set_cache_dir(device: Handle<Device>, path: Text) -> Status {
    guard(|| {
        device.get()?.change(|options, _| match path.bytes() {
            [] => options.no_cache_dir(),
            _ => options.cache_dir(path.path()),
        })
    })
}

/// Sets the most threads that later plans on the CPU run on. With 0 that is RAYON_NUM_THREADS, or
/// else one for each core.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_set_threads(device: Handle<Device>, threads: c_int) -> Status {
    guard(|| {
        let threads = count("threads", threads, 1 << 16)?;
        device.get()?.change(|options, _| options.threads(threads))
    })
}

/// Has later plans search a pack of compiled kernels, as `fftsmith pack` writes it. Packs that are
/// added replace FFTSMITH_PACKS. A pack holds code, so trust it as you would a shared library.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_add_pack_file(device: Handle<Device>, path: Text) -> Status {
    guard(|| device.get()?.add(Pack::open(path.path())?))
}

/// The same for a pack in memory, which is copied.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_device_add_pack(
    device: Handle<Device>,
    pack: Source,
    size: usize,
) -> Status {
    // SAFETY: the caller vouches for the range.
    guard(|| device.get()?.add(Pack::from_bytes(unsafe { bytes("pack", pack, size) }?.to_vec())?))
}

/// Allocates memory on the device, for programs that do not call HIP or CUDA themselves.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_allocate(
    device: Handle<Device>,
    size: usize,
    memory: Out<Address>,
) -> Status {
    guard(|| {
        memory.set("memory", std::ptr::null_mut())?;
        let device = device.get()?;
        let (buffer, address) = private::allocate(&device.opened(), size.max(1))?;
        lock(&device.allocations).insert(address, buffer);
        memory.set("memory", std::ptr::with_exposed_provenance_mut(address))
    })
}

/// Frees what fftsmith_allocate gave for this handle, once the device's work has ended.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_free(device: Handle<Device>, memory: Address) -> Status {
    guard(|| {
        let buffer = lock(&device.get()?.allocations).remove(&memory.addr());
        buffer
            .map(drop)
            .ok_or_else(|| bad_input(format!("{memory:?} is no allocation of this device")))
    })
}

/// The device's memory at an address, once the work on the default stream has ended.
///
/// # Safety
///
/// No other work uses it.
unsafe fn idle(device: &Handle<Device>, start: Address, size: usize) -> Outcome<Buffer<u8>> {
    let device = device.get()?.opened();
    device.default_stream().synchronize()?;
    // SAFETY: the caller vouches for the order of its uses.
    Ok(unsafe { Buffer::borrow(&device, start.cast(), size) }?)
}

/// Copies from the host to the device, after the work on the default stream, and waits.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_upload(
    device: Handle<Device>,
    to: Address,
    from: Source,
    size: usize,
) -> Status {
    // SAFETY: the caller vouches for both ranges.
    guard(|| unsafe { Ok(idle(&device, to, size)?.write(0, bytes("from", from, size)?)?) })
}

/// Copies from the device to the host, after the work on the default stream, and waits.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_download(
    device: Handle<Device>,
    to: Address,
    from: Source,
    size: usize,
) -> Status {
    // SAFETY: the caller vouches for both ranges, and the device's is only read.
    guard(|| unsafe {
        Ok(idle(&device, from.cast_mut(), size)?.read(0, bytes_mut("to", to, size)?)?)
    })
}

/// Waits for all work on a stream.
#[unsafe(no_mangle)]
extern "C" fn fftsmith_synchronize(device: Handle<Device>, stream: Address) -> Status {
    // SAFETY: the caller vouches for the stream.
    guard(|| Ok(unsafe { device.get()?.opened().borrow_stream(stream) }?.synchronize()?))
}
