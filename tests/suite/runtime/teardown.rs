//! Resets of a GPU, and the ends of threads and of the process.

use std::cell::RefCell;
use std::ffi::c_int;
use std::sync::Mutex;
use std::thread;

use fftsmith::{Buffer, Device, Error, Event, Stream};

use super::application::Application;
use super::{Turn, on_every_gpu};
use crate::arrays::C32;
use crate::devices::Outcome;

on_every_gpu!(
    a_reset_before_first_use,
    a_reset_ends_what_was_made_before_it,
    dropping_in_a_thread_local_destructor,
    dropping_at_exit,
);

/// One of everything, with work still queued.
struct Belongings {
    device: Device,
    turn: Turn,
    data: Buffer<C32>,
    streams: [Stream; 2],
    event: Event,
}

impl Belongings {
    fn new(device: &Device) -> Result<Self, Error> {
        let (turn, streams) = (Turn::new(device)?, [device.stream()?, device.per_thread_stream()]);
        let mut data = turn.upload(device)?;
        turn.run(&mut data)?;
        Turn::check(&data.to_vec()?, 1);
        streams.iter().try_for_each(|stream| turn.enqueue(stream, &mut data))?;
        Ok(Self { device: device.clone(), turn, data, event: streams[0].record()?, streams })
    }

    fn use_each(&mut self) -> [Outcome; 8] {
        [
            self.turn.enqueue(&self.streams[0], &mut self.data),
            self.turn.enqueue(&self.streams[1], &mut self.data),
            self.turn.run(&mut self.data),
            self.data.to_vec().map(drop),
            self.streams[0].synchronize(),
            self.event.synchronize(),
            self.device.stream().map(drop),
            self.device.fft(&[C32::ONE; 6], &mut [C32::ZERO; 6]),
        ]
    }
}

#[track_caller]
fn assert_was_reset(outcome: Outcome) {
    assert!(matches!(outcome, Err(Error::Reset(_))), "{outcome:?}");
}

fn a_reset_before_first_use(app: &Application) -> Outcome {
    app.reset();
    let unused = app.open()?;
    app.reset();
    assert_was_reset(Turn::new(&unused).map(drop));
    Belongings::new(&app.open()?)?.use_each().into_iter().collect()
}

fn a_reset_ends_what_was_made_before_it(app: &Application) -> Outcome {
    for application_goes_on in [false, true] {
        let mut old = Belongings::new(&app.open()?)?;
        app.reset();
        // Its new memory may have the addresses that the old buffers had.
        let mut theirs = Vec::new();
        if application_goes_on {
            app.make_current();
            theirs.extend(
                [2, Turn::LEN, Turn::LEN, 32, 32]
                    .map(|len| (app.upload(&old.turn.input[..len]), len)),
            );
        }
        old.use_each().into_iter().for_each(assert_was_reset);

        let mut new = Belongings::new(&app.open()?)?;
        assert_was_reset(new.turn.run(&mut old.data));
        drop(old);
        for (address, len) in theirs {
            assert!(app.read(address, len) == new.turn.input[..len]);
        }
        Turn::check(&new.data.to_vec()?, 3);
        new.use_each().into_iter().collect::<Outcome>()?;
    }
    Ok(())
}

/// The thread-local is older than any of the library's, so its destructor runs after theirs.
fn dropping_in_a_thread_local_destructor(app: &Application) -> Outcome {
    thread_local!(static KEPT: RefCell<Option<Belongings>> = const { RefCell::new(None) });
    drop(app.open()?);
    let before = app.usage();
    for _ in 0..3 {
        let keep = || {
            KEPT.with_borrow_mut(|kept| Belongings::new(&app.open()?).map(|it| *kept = Some(it)))
        };
        thread::scope(|scope| scope.spawn(keep).join().unwrap())?;
    }
    assert_eq!(app.usage(), before);
    Belongings::new(&app.open()?)?.use_each().into_iter().collect()
}

/// What one exit handler drops before the library shuts down, and another after.
static EARLY: Mutex<Option<Belongings>> = Mutex::new(None);
static LATE: Mutex<Option<Belongings>> = Mutex::new(None);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Has [`LATE`] dropped after every exit handler that is registered later.
pub fn drop_last_at_exit() {
    extern "C" fn drop_late() {
        let Some(mut late) = LATE.lock().unwrap().take() else { return };
        for outcome in late.use_each() {
            assert!(matches!(outcome, Err(Error::Unavailable(_))), "{outcome:?}");
        }
    }
    atexit(drop_late);
}

/// A panic in either handler aborts the process, which fails the test.
fn dropping_at_exit(app: &Application) -> Outcome {
    extern "C" fn drop_early() {
        let early = EARLY.lock().unwrap().take().unwrap();
        assert_eq!(early.data.to_vec().unwrap().len(), Turn::LEN);
    }
    let mut late = Belongings::new(&app.open()?)?;
    late.use_each().into_iter().collect::<Outcome>()?;
    *LATE.lock().unwrap() = Some(late);
    *EARLY.lock().unwrap() = Some(Belongings::new(&app.open()?)?);
    atexit(drop_early);
    Ok(())
}
