//! Streams and events. All work is complete when its call returns, so these only check handles.

use std::time::Instant;

use super::status::{Status, call};
use super::{CURRENT_DEVICE, Handle, Object, Out, give, runtime};

const EVENT_DISABLE_TIMING: u32 = 2;

/// When a valid event was recorded, if it was and it keeps time.
fn time(event: Handle) -> Result<Option<Instant>, Status> {
    match runtime()?.objects.get(&event) {
        Some(&Object::Event { recorded, timed }) => Ok(recorded.filter(|_| timed)),
        _ => Err(Status::InvalidHandle),
    }
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreateWithFlags(stream: Out<Handle>, flags: u32) -> i32 {
    give(stream, || match flags {
        0 | 1 => Ok(runtime()?.insert(Object::Stream { device: CURRENT_DEVICE.get() })),
        _ => Err(Status::InvalidValue),
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamCreate(stream: Out<Handle>) -> i32 {
    hipStreamCreateWithFlags(stream, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamDestroy(stream: Handle) -> i32 {
    call(|| {
        let mut runtime = runtime()?;
        runtime.stream(stream)?;
        runtime.objects.remove(&stream).map(drop).ok_or(Status::InvalidHandle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamSynchronize(stream: Handle) -> i32 {
    call(|| runtime()?.stream(stream).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamQuery(stream: Handle) -> i32 {
    hipStreamSynchronize(stream)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: u32) -> i32 {
    call(|| {
        time(event)?;
        runtime()?.stream(stream)?;
        if flags == 0 { Ok(()) } else { Err(Status::InvalidValue) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreateWithFlags(event: Out<Handle>, flags: u32) -> i32 {
    let timed = flags & EVENT_DISABLE_TIMING == 0;
    give(event, || Ok(runtime()?.insert(Object::Event { recorded: None, timed })))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventCreate(event: Out<Handle>) -> i32 {
    hipEventCreateWithFlags(event, 0)
}

#[unsafe(no_mangle)]
extern "C" fn hipEventRecord(event: Handle, stream: Handle) -> i32 {
    call(|| {
        let mut runtime = runtime()?;
        runtime.stream(stream)?;
        let Some(Object::Event { recorded, .. }) = runtime.objects.get_mut(&event) else {
            return Err(Status::InvalidHandle);
        };
        *recorded = Some(Instant::now());
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventSynchronize(event: Handle) -> i32 {
    call(|| time(event).map(drop))
}

#[unsafe(no_mangle)]
extern "C" fn hipEventQuery(event: Handle) -> i32 {
    hipEventSynchronize(event)
}

/// The time that the simulation took on the host, which says nothing of a GPU.
#[unsafe(no_mangle)]
extern "C" fn hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle) -> i32 {
    give(milliseconds, || {
        let (start, stop) = time(start)?.zip(time(stop)?).ok_or(Status::InvalidHandle)?;
        Ok(1e3 * ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipEventDestroy(event: Handle) -> i32 {
    call(|| {
        time(event)?;
        runtime()?.objects.remove(&event);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipGetStreamDeviceId(stream: Handle) -> i32 {
    runtime().and_then(|runtime| runtime.stream(stream)).map_or(-1, |device| device as i32)
}

#[unsafe(no_mangle)]
extern "C" fn hipStreamIsCapturing(stream: Handle, status: Out<i32>) -> i32 {
    give(status, || runtime()?.stream(stream).map(|_| 0))
}

#[unsafe(no_mangle)]
extern "C" fn hipThreadExchangeStreamCaptureMode(mode: Option<&mut i32>) -> i32 {
    thread_local!(static MODE: std::cell::Cell<i32> = const { std::cell::Cell::new(0) });
    call(|| mode.map(|mode| *mode = MODE.replace(*mode)).ok_or(Status::InvalidValue))
}
