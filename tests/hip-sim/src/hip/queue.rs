//! The work of streams. It runs as late as it may: when some call has to wait for it.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, PoisonError};

use super::status::Status;
use super::{Handle, Runtime, runtime};

/// How much work a stream holds before queuing more waits, as with a GPU's ring buffer.
const DEPTH: u64 = 4096;

/// A launch, a copy or the like. It runs without the runtime's lock.
pub type Task = Arc<dyn Fn() -> Result<(), Status> + Send + Sync>;

/// The end of the first `count` pieces of work in a queue.
#[derive(Clone, Copy)]
pub struct Point {
    pub queue: Handle,
    count: u64,
}

pub enum Work {
    Run(Task),
    Wait(Point),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It waits for the blocking streams of its device, and they for it.
    Null,
    Blocking,
    NonBlocking,
}

/// The work of one stream, which may outlast the stream.
pub struct Queue {
    pub device: usize,
    pub kind: Kind,
    /// The graph that takes its work instead.
    pub capture: Option<Handle>,
    pub is_destroyed: bool,
    work: VecDeque<Work>,
    queued: u64,
    done: u64,
    is_running: bool,
}

static PROGRESS: Condvar = Condvar::new();

impl Runtime {
    pub(super) fn create_queue(&mut self, device: usize, kind: Kind) -> Handle {
        let (capture, is_destroyed, work, queued, done, is_running) = Default::default();
        let queue = Queue { device, kind, capture, is_destroyed, work, queued, done, is_running };
        let number = self.new_handle();
        self.queues.insert(number, queue);
        number
    }

    pub(super) fn end_of(&self, queue: Handle) -> Point {
        Point { queue, count: self.queues[&queue].queued }
    }

    pub(super) fn is_reached(&self, point: Point) -> bool {
        self.queues.get(&point.queue).is_none_or(|queue| queue.done >= point.count)
    }

    /// The ends of those queues that `chosen` picks and that have work left.
    pub(super) fn ends(&self, chosen: impl Fn(&Queue) -> bool) -> Vec<Point> {
        let queues = self.queues.iter().filter(|(_, it)| it.done < it.queued && chosen(it));
        queues.map(|(&queue, _)| self.end_of(queue)).collect()
    }

    /// What new work in a queue waits for without being told to.
    pub(super) fn implicit_waits(&self, queue: Handle) -> Vec<Point> {
        let Queue { device, kind, .. } = self.queues[&queue];
        match kind {
            Kind::Null => self.ends(|it| it.device == device && it.kind == Kind::Blocking),
            Kind::Blocking => self.ends(|it| it.device == device && it.kind == Kind::Null),
            Kind::NonBlocking => Vec::new(),
        }
    }

    /// Adds work to a queue that is not being captured, and returns its end.
    pub(super) fn push(&mut self, queue: Handle, work: Work) -> Point {
        let waits = self.implicit_waits(queue).into_iter().map(Work::Wait);
        let it = self.queues.get_mut(&queue).expect("a live stream has a queue");
        for work in waits.chain([work]) {
            it.work.push_back(work);
            it.queued += 1;
        }
        self.end_of(queue)
    }

    /// Forgets a destroyed stream's queue if it has no work left.
    pub(super) fn retire(&mut self, queue: Handle) {
        if self.queues.get(&queue).is_some_and(|it| it.is_destroyed && it.done == it.queued) {
            self.queues.remove(&queue);
        }
    }
}

/// Puts a task on a stream, or into the graph that is being captured on it.
pub fn enqueue(stream: Handle, task: Task) -> Result<(), Status> {
    let mut runtime = runtime()?;
    let queue = runtime.queue_of(stream)?;
    runtime.check_health(runtime.queues[&queue].device)?;
    if let Some(graph) = runtime.capture_of(queue)? {
        graph.tasks.push(task);
        return Ok(());
    }
    let end = runtime.push(queue, Work::Run(task));
    drop(runtime);
    reach([Point { count: end.count.saturating_sub(DEPTH), ..end }])
}

/// Runs the work up to these points, and no other work than that waits for.
pub fn reach(points: impl IntoIterator<Item = Point>) -> Result<(), Status> {
    for point in points {
        let mut state = runtime()?;
        while !state.is_reached(point) {
            let queue = state.queues.get_mut(&point.queue).expect("a queue with work is kept");
            if queue.is_running {
                state = PROGRESS.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            }
            queue.is_running = true;
            let (device, work) = (queue.device, queue.work.pop_front());
            let health = state.check_health(device);
            drop(state);
            let outcome = health.and_then(|()| match work.expect("the point lies in the queue") {
                Work::Run(task) => task(),
                Work::Wait(earlier) => reach([earlier]),
            });
            state = runtime()?;
            state.faults[device] = state.faults[device].or(outcome.err());
            let queue = state.queues.get_mut(&point.queue).expect("a queue with work is kept");
            (queue.is_running, queue.done) = (false, queue.done + 1);
            state.retire(point.queue);
            PROGRESS.notify_all();
        }
    }
    Ok(())
}

/// Runs all the work that a device has now.
pub fn drain(device: usize) -> Result<(), Status> {
    let ends = runtime()?.ends(|queue| queue.device == device);
    reach(ends)
}
