//! Many threads, calls that fail, and a lack of memory.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use fftsmith::{Buffer, Device, Error, Plan};
use hip_sim::Usage;

use super::application::{Application, lend_stream};
use super::{Turn, alone};
use crate::arrays::C32;
use crate::devices::Outcome;
use crate::transform::{Kind, Transform};

const THREADS: usize = 16;
const ROUNDS: usize = 36;

/// A device with what its threads share.
struct Site {
    device: Device,
    turn: Turn,
    source: Buffer<C32>,
    lent_streams: [usize; THREADS],
}

impl Site {
    fn new(app: &Application) -> Result<Self, Error> {
        app.make_current();
        let (device, lent_streams) = (app.open()?, [(); _].map(|()| app.create_stream()));
        let turn = Turn::new(&device)?;
        Ok(Self { source: turn.upload(&device)?, device, turn, lent_streams })
    }

    /// One of three kinds of work, whose result is checked unless it fails.
    fn work(&self, thread: usize, round: usize) -> Outcome {
        let device = &self.device;
        if round.is_multiple_of(3) {
            let length = [16, 60, 67, 128][(thread + round) % 4];
            return Transform::new(Kind::Fft, &[3, length], &[1]).check(device);
        }
        let own = (round % 3 == 1).then(|| Turn::new(device)).transpose()?;
        let turn = own.as_ref().unwrap_or(&self.turn);
        let lent = lend_stream(device, self.lent_streams[thread])?;
        let mut streams =
            [device.stream()?, lent, device.per_thread_stream(), device.default_stream()];
        streams.rotate_left((thread + round) % 4);
        let mut data = Buffer::zeros(device, Turn::LEN)?;
        streams[0].copy(&self.source, &mut data)?;
        streams[1..3].iter().try_for_each(|stream| turn.enqueue(stream, &mut data))?;
        Turn::check(&data.to_vec()?, 2);
        Ok(())
    }
}

/// Has every thread work on every site, and counts the rounds that failed.
fn crowd(sites: &[Site], rounds: usize) -> usize {
    let failed = AtomicUsize::new(0);
    let work = |thread: usize| {
        for round in 0..rounds {
            match sites[(thread + round / 3) % sites.len()].work(thread, round) {
                Ok(()) => {}
                Err(Error::OutOfMemory(_) | Error::Device(_)) => _ = failed.fetch_add(1, Relaxed),
                Err(error) => panic!("{error:?}"),
            }
        }
    };
    thread::scope(|scope| (0..THREADS).for_each(|thread| _ = scope.spawn(move || work(thread))));
    failed.into_inner()
}

#[test]
fn sixteen_threads_on_two_failing_gpus_leak_nothing_and_get_nothing_wrong() {
    alone("gfx942", |first| {
        let applications = [first, &Application::new("gfx1100")];
        applications.iter().try_for_each(|app| app.open().map(drop))?;
        let before = first.usage().unwrap();
        let sites = [Site::new(applications[0])?, Site::new(applications[1])?];
        for one_in in [100, 25] {
            first.inject_failures(one_in);
            let failed = crowd(&sites, ROUNDS);
            println!("one call in {one_in} failing, {failed} of {} rounds did", THREADS * ROUNDS);
            assert!((THREADS..THREADS * (ROUNDS - 1)).contains(&failed));
        }
        first.inject_failures(0);
        assert_eq!(crowd(&sites, 6), 0);

        for site in sites {
            site.lent_streams.into_iter().for_each(|stream| first.destroy_stream(stream));
        }
        let after = first.usage().unwrap();
        assert!(after.injected > 0);
        assert_eq!(Usage { injected: 0, ..after }, before);
        Ok(())
    });
}

#[test]
fn sixteen_threads_share_cuda() {
    alone("cuda", |app| {
        assert_eq!(crowd(&[Site::new(app)?], ROUNDS), 0);
        Ok(())
    });
}

#[test]
fn a_full_gpu_refuses_and_recovers() {
    alone("gfx942", |app| {
        let device = app.open()?;
        let turn = Turn::new(&device)?;
        let mut data = turn.upload(&device)?;
        // This leaves a spare workspace, which is all that can be freed when memory runs out.
        turn.run(&mut data)?;
        let rest = || Some(app.free_bytes().min(1 << 28)).filter(|&bytes| bytes > 0);
        let taken: Vec<_> = std::iter::from_fn(|| Some(app.allocate(rest()?))).collect();
        let spare = turn.upload(&device)?;

        let other = Plan::new(&device, &Transform::new(Kind::Fft, &[600], &[0]).graph())?;
        let run_other = || other.run(&[&[C32::ONE; 600]], &mut [&mut [C32::ZERO; 600]]);
        let prepare = turn.plan.prepare(&[], &turn.layouts).map(drop);
        for refusal in [turn.upload(&device).map(drop), turn.run(&mut data), prepare, run_other()] {
            assert!(matches!(refusal, Err(Error::OutOfMemory(_))), "{refusal:?}");
        }
        assert_eq!(app.last_error(), 0);
        turn.enqueue(&device.default_stream(), &mut data)?;

        taken.into_iter().for_each(|address| app.free(address));
        run_other()?;
        turn.run(&mut data)?;
        Turn::check(&data.to_vec()?, 3);
        assert!(spare.to_vec()? == turn.input);
        Ok(())
    });
}
