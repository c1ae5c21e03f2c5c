//! One batch of transforms, checked and timed for each library on the same arrays.

use std::sync::Arc;
use std::time::Instant;

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use fftsmith::{Builder, Complex, Device, Element, Float, Layouts, Plan};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rustfft_plans::{Fft, FftNum};

use crate::Outcome;
use crate::fftw::Fftw;

const LINE_BYTES: usize = 64;

pub struct Race {
    pub bytes: usize,
    pub runs: u32,
    pub with_fftw: bool,
    pub one_thread: Device,
    pub two_threads: Device,
}

/// The seconds of one transform of the batch, on one thread.
pub struct Times {
    pub ours: f64,
    pub fftw: Option<f64>,
    pub rustfft: f64,
    /// Our speed on two threads over that on one.
    pub scaling: f64,
}

impl Times {
    /// Our speed over that of the faster peer.
    pub fn of_peers(&self) -> f64 {
        self.rustfft.min(self.fftw.unwrap_or(f64::INFINITY)) / self.ours
    }
}

type Contestant<'a, T> = &'a mut (dyn FnMut(&mut [Complex<T>]) -> Outcome<()> + Send);

impl Race {
    pub fn run<T>(&self, n: usize, is_single: bool, rustfft: Arc<dyn Fft<T>>) -> Outcome<Times>
    where
        T: Float + FftNum + From<f32> + Into<f64>,
    {
        let fitting = (self.bytes / size_of::<Complex<T>>() / n).max(1);
        let (batch, calls) = if is_single { (1, fitting) } else { (fitting, 1) };
        let mut storage = [(); 3].map(|()| vec![0; batch * n * 2 * size_of::<T>() + LINE_BYTES]);
        let [x, y, reference] = storage.each_mut().map(|it| aligned::<Complex<T>>(it));
        let fftw = self.with_fftw.then(|| Fftw::new(n, x, y)).transpose()?;
        let mut random = StdRng::seed_from_u64(0);
        cast_slice_mut::<_, T>(x).fill_with(|| random.random_range(-1.0..1.0_f32).into());
        let x = &*x;

        let b = Builder::new("transform");
        let input = if is_single {
            b.input("x", Complex::<T>::DTYPE, [n])
        } else {
            b.input("x", Complex::<T>::DTYPE, ("batch", n))
        };
        let graph = b.build([("y", input.fft())])?;
        let extents = &[("batch", batch)][usize::from(is_single)..];
        let ours = |device: &Device| {
            let (plan, stream) =
                (Plan::new(device, &graph)?.prepare(extents, &Layouts::new())?, device.stream()?);
            Outcome::Ok(move |y: &mut [Complex<T>]| {
                Outcome::Ok(plan.enqueue(&stream, &[&x], &mut [&mut &mut *y])?)
            })
        };
        let mut scratch = vec![x[0]; rustfft.get_immutable_scratch_len()];
        let mut theirs = |y: &mut [Complex<T>]| {
            rustfft.process_immutable_with_scratch(x, y, &mut scratch);
            Ok(())
        };
        theirs(reference)?;

        let mut contestants: Vec<(&str, Contestant<T>)> = Vec::new();
        let (mut alone, mut paired) = (ours(&self.one_thread)?, ours(&self.two_threads)?);
        let mut by_fftw = fftw.as_ref().map(|fftw| {
            |y: &mut _| {
                fftw.run(x, y);
                Ok(())
            }
        });
        contestants.push(("fftsmith", &mut alone));
        contestants.push(("RustFFT", &mut theirs));
        contestants.push(("fftsmith on two threads", &mut paired));
        contestants.extend(by_fftw.as_mut().map(|run| ("FFTW", run as Contestant<T>)));

        // Each result may be as far from the truth as the accuracy bound allows.
        let epsilon = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
        let tolerance = 2.0 * epsilon * (2.0 + (n as f64).log2() / 2.0);
        for (name, run) in &mut contestants {
            cast_slice_mut::<_, T>(y).fill(f32::NAN.into());
            run(y)?;
            let error = relative_error::<T>(cast_slice(y), cast_slice(reference));
            if error.is_nan() || error > tolerance {
                return Err(format!("{name} differs from RustFFT by {error:.1e} at {n}").into());
            }
        }
        // Taking turns spreads whatever else the machine does over all of them.
        let mut best = vec![f64::INFINITY; contestants.len()];
        let began = Instant::now();
        for _ in 0..self.runs {
            for (number, (_, run)) in contestants.iter_mut().enumerate() {
                let mut time = |clock: &dyn Fn() -> f64| {
                    run(y)?;
                    let start = clock();
                    (0..calls).try_for_each(|_| run(y)).map(|()| clock() - start)
                };
                let seconds = match number {
                    2 => time(&|| began.elapsed().as_secs_f64())?,
                    _ => time(&thread_seconds)?,
                };
                best[number] = best[number].min(seconds / fitting as f64);
            }
        }
        let fftw = best.get(3).copied();
        Ok(Times { ours: best[0], rustfft: best[1], scaling: best[0] / best[2], fftw })
    }
}

/// All but one cache line of these bytes, from the start of a line.
fn aligned<T: Pod>(bytes: &mut [u8]) -> &mut [T] {
    let (start, len) = (bytes.as_ptr().align_offset(LINE_BYTES), bytes.len() - LINE_BYTES);
    cast_slice_mut(&mut bytes[start..][..len])
}

fn relative_error<T: Copy + Into<f64>>(values: &[T], reference: &[T]) -> f64 {
    let pairs = values.iter().zip(reference).map(|(&x, &y)| (x.into(), y.into()));
    let add = |(error, norm), (x, y): (f64, f64)| (error + (x - y).powi(2), norm + y * y);
    let (error, norm) = pairs.fold((0.0, 0.0), add);
    f64::sqrt(error / norm)
}

/// The processor time that this thread has used.
fn thread_seconds() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is there to be written.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + 1e-9 * time.tv_nsec as f64
}
