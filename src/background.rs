//! The one thread that compiles while plans run on general kernels.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Condvar, Mutex};
use std::{process, thread};

use fftsmith_runtime::lock;

use crate::compiler::parallel::STACK_BYTES;

type Job = Box<dyn FnOnce() + Send>;

struct Queue {
    jobs: VecDeque<Job>,
    has_thread: bool,
    is_closed: bool,
}

static QUEUE: Mutex<Queue> =
    Mutex::new(Queue { jobs: VecDeque::new(), has_thread: false, is_closed: false });
static IDLE: Condvar = Condvar::new();
/// The process that has the thread. A forked child inherits the queue without it.
static OWNER: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> c_int;
}

/// Queues a job. Jobs that have not begun when the process exits are dropped.
pub(crate) fn run(job: impl FnOnce() + Send + 'static) {
    if thread::current().name() == Some("main") {
        let _ = CLOSER.try_with(|_| ());
    }
    let mut queue = lock(&QUEUE);
    if queue.is_closed {
        return;
    }
    let is_first = OWNER.swap(process::id(), Ordering::Relaxed) != process::id();
    if is_first {
        atexit(close);
    }
    queue.jobs.push_back(Box::new(job));
    if is_first || !queue.has_thread {
        let builder = thread::Builder::new().name("fftsmith-jit".into()).stack_size(STACK_BYTES);
        let started = builder.spawn(work);
        queue.has_thread = started.is_ok();
        if let Err(error) = started {
            tracing::warn!("cannot start a thread to compile on: {error}");
        }
    }
}

/// Blocks until every job has ended.
pub(crate) fn wait() {
    if OWNER.load(Ordering::Relaxed) == process::id() {
        drop(IDLE.wait_while(lock(&QUEUE), |queue| queue.has_thread));
    }
}

fn work() {
    let next = || {
        let mut queue = lock(&QUEUE);
        let job = if queue.is_closed { None } else { queue.jobs.pop_front() };
        queue.has_thread = job.is_some();
        job
    };
    while let Some(job) = next() {
        // The panic has been printed, and its plan still runs.
        let _ = panic::catch_unwind(AssertUnwindSafe(job));
    }
    IDLE.notify_all();
}

/// Lets the current job end. Exiting destroys the statics of LLVM and of the drivers under it.
extern "C" fn close() {
    if OWNER.load(Ordering::Relaxed) == process::id() {
        lock(&QUEUE).is_closed = true;
        wait();
    }
}

/// Closes the queue when the main thread ends. That is before any `atexit` handler runs, even one
/// that LLVM registers after ours.
struct Closer;

impl Drop for Closer {
    fn drop(&mut self) {
        close();
    }
}

thread_local!(static CLOSER: Closer = const { Closer });
