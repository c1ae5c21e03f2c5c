//! What one small transform costs on an NVIDIA GPU, launch included, beside cuFFT.
//!
//! `cargo bench --bench calls`, with `libcufft.so` on the loader's path. Each figure is the median
//! of bursts that take turns, in microseconds a call.

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::time::Instant;

use fftsmith::{Buffer, Builder, Complex, DType, Device, Layout, Layouts, Plan, Stream};
use libloading::Library;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;
type C32 = Complex<f32>;
type Execute = unsafe extern "C" fn(c_int, *mut C32, *mut C32, c_int) -> c_int;

const LENGTHS: [usize; 5] = [256, 1024, 4096, 16384, 65536];
/// Few enough that no call waits for room in the stream.
const CALLS: u32 = 200;
const BURSTS: usize = 41;
const C2C: c_int = 0x29;
const FORWARD: c_int = -1;

fn check(code: c_int) -> Outcome {
    if code == 0 { Ok(()) } else { Err(format!("cuFFT failed with {code}").into()) }
}

/// A plan of cuFFT's on a stream that outlives its use.
fn cufft_plan(cufft: &Library, length: usize, stream: &Stream) -> Outcome<(c_int, Execute)> {
    type Create = unsafe extern "C" fn(*mut c_int, c_int, c_int, c_int) -> c_int;
    type SetStream = unsafe extern "C" fn(c_int, *mut c_void) -> c_int;
    let mut plan = 0;
    // SAFETY: these are the types in cufft.h, and the first function writes one handle.
    unsafe {
        check(cufft.get::<Create>("cufftPlan1d")?(&mut plan, length as c_int, C2C, 1))?;
        check(cufft.get::<SetStream>("cufftSetStream")?(plan, stream.as_raw()))?;
        Ok((plan, *cufft.get::<Execute>("cufftExecC2C")?))
    }
}

/// For each way to call, the time until it returns and the time until its work has ended.
fn race(stream: &Stream, ways: &mut [&mut dyn FnMut() -> Outcome]) -> Outcome<Vec<[f64; 2]>> {
    let mut times = vec![[Vec::new(), Vec::new()]; ways.len()];
    for _ in 0..BURSTS {
        for (call, [host, total]) in ways.iter_mut().zip(&mut times) {
            let start = Instant::now();
            (0..CALLS).try_for_each(|_| call())?;
            host.push(start.elapsed() / CALLS);
            stream.synchronize()?;
            total.push(start.elapsed() / CALLS);
        }
    }
    let median = |mut times: Vec<std::time::Duration>| {
        times.select_nth_unstable(BURSTS / 2).1.as_secs_f64() * 1e6
    };
    Ok(times.into_iter().map(|pair| pair.map(median)).collect())
}

fn measure(device: &Device, cufft: &Library, length: usize) -> Outcome {
    let b = Builder::new("fft");
    let plan =
        Plan::new(device, &b.build([("y", b.input("x", DType::Complex64, [length]).fft())])?)?;
    let (prepared, stream) = (plan.prepare(&[], &Layouts::new())?, device.stream()?);
    let signal: Vec<_> = (0..length).map(|at| C32::cis((at * at % 1009) as f32)).collect();
    let x = Buffer::from_slice(device, &signal)?;
    let zeros = || Buffer::<C32>::zeros(device, length);
    let [theirs, mut queued, lent, mut awaited] = [zeros()?, zeros()?, zeros()?, zeros()?];
    let ((peer, execute), layout) =
        (cufft_plan(cufft, length, &stream)?, Layout::contiguous(&[length])?);

    // SAFETY: nothing writes `x`, each way has its own output, and every burst is waited for.
    let (from, to, raw) =
        unsafe { (x.as_raw(), [theirs.as_raw(), lent.as_raw()], stream.as_raw()) };
    // SAFETY: both arrays have the plan's length.
    let call_cufft = || check(unsafe { execute(peer, from, to[0], FORWARD) });
    let mut call_borrowed = || {
        let borrow = |start: *mut C32| {
            // SAFETY: as for the addresses above.
            unsafe { Buffer::<u8>::borrow(device, start.cast(), 8 * length) }
        };
        let (x, mut y) = (borrow(from)?, borrow(to[1])?);
        let x = x.view_as(DType::Complex64, layout.clone())?;
        let mut y = y.view_mut_as(DType::Complex64, layout.clone())?;
        // SAFETY: the stream is live.
        Ok(prepared.enqueue(&unsafe { device.borrow_stream(raw) }?, &[&x], &mut [&mut y])?)
    };
    let times = race(
        &stream,
        &mut [
            &mut || call_cufft(),
            &mut || Ok(prepared.enqueue(&stream, &[&x], &mut [&mut queued])?),
            &mut call_borrowed,
            &mut || call_cufft().and_then(|()| Ok(stream.synchronize()?)),
            &mut || Ok(plan.run(&[&x], &mut [&mut awaited])?),
        ],
    )?;

    let expected = theirs.to_vec()?;
    for output in [queued, lent, awaited] {
        let errors = output.to_vec()?.into_iter().zip(&expected).map(|(a, b)| (a - b).norm_sqr());
        // The energy of the spectrum is the square of its length.
        let error = errors.sum::<f32>().sqrt() / length as f32;
        assert!(error < 1e-6, "the result differs from cuFFT's by {error}");
    }
    let queuing = times[..3].iter().map(|[host, total]| format!("{host:.2} / {total:.2}"));
    let cells: Vec<_> =
        queuing.chain(times[3..].iter().map(|[_, it]| format!("{it:.2}"))).collect();
    println!("| {length} | {} |", cells.join(" | "));
    Ok(())
}

fn main() -> Outcome {
    let device = match Device::open("cuda") {
        Err(fftsmith::Error::Unavailable(why)) => {
            eprintln!("skipped: {why}");
            return Ok(());
        }
        opened => opened?,
    };
    // SAFETY: cuFFT's initialisers ask nothing of the caller, and it is never unloaded.
    let cufft = Box::leak(Box::new(unsafe { Library::new("libcufft.so") }?));
    println!("{}; host / total\n", device.description());
    println!("| points | cuFFT | `enqueue` | with all borrowed | cuFFT and a wait | `run` |");
    println!("|---|---|---|---|---|---|");
    LENGTHS.into_iter().try_for_each(|length| measure(&device, cufft, length))
}
