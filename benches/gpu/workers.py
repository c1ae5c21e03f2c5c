"""Processes that build plans side by side, and then take turns to time them.

A fault on the GPU spoils its whole process, so a worker that fails is replaced.
"""

import contextlib
import gc
import multiprocessing
import queue
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection

import device
import trials
from layouts import Call
from results import Result
from trials import Job

# The plans that a worker holds at once, on average. Some have gigabytes of workspace.
HELD_PLANS = 4
PATIENCE_SECONDS = 60


class Failure(Exception):
    """A worker met an error, died or hung."""


def _serve(parent: Connection) -> None:
    gc.freeze()
    planned: dict[Job, trials.Transform | trials.Pipeline | Call] = {}
    while True:
        request, job = parent.recv()
        try:
            reply: object = trials.start(job.with_vkfft)
            if request == "plan":
                planned[job] = job.trial()
            elif request == "measure":
                reply = (planned.pop(job, None) or job.trial()).measure()
            gc.collect()
            device.release()
        except Exception as error:
            traceback.print_exc()
            reply = Failure(f"{type(error).__name__}: {error}")
        parent.send(reply)


class Worker:
    def __init__(self) -> None:
        self.process: multiprocessing.process.BaseProcess | None = None

    def ask(self, request: str, job: Job) -> object:
        if self.process is None:
            context = multiprocessing.get_context("forkserver")
            context.set_forkserver_preload(["cupy", "fftsmith"])
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=_serve, args=(theirs,), daemon=True)
            self.process.start()
            theirs.close()
        try:
            self.pipe.send((request, job))
            reply = self.pipe.recv() if self.pipe.poll(PATIENCE_SECONDS) else Failure("it hung")
        except (EOFError, OSError):
            reply = Failure("its process died")
        if isinstance(reply, Failure):
            self.stop()
            raise reply
        return reply

    def measure(self, job: Job) -> Result:
        """The job's result, without VkFFT if there is none with it."""
        reason = ""
        for attempt in dict.fromkeys([job, job.without_vkfft()]):
            try:
                result = self.ask("measure", attempt)
            except Failure as failure:
                reason = str(failure)
                continue
            assert isinstance(result, Result)
            result.remark = f"VkFFT: {reason}" if reason else result.remark
            return result
        return Result(job.section, job.name, remark=reason)

    def stop(self) -> None:
        if self.process is not None:
            self.process.kill()
            self.process.join()
            self.process = None


class Crew:
    def __init__(self, size: int) -> None:
        self.workers = [Worker() for _ in range(size)]
        self.threads = ThreadPoolExecutor(size)

    def start(self, job: Job) -> str:
        """Starts every worker, and gives the description of the device and the libraries."""
        description, *_ = self.threads.map(lambda it: it.ask("start", job), self.workers)
        return str(description)

    def run(self, jobs: Sequence[Job]) -> Iterator[Result]:
        rounds = -(-len(jobs) // (HELD_PLANS * len(self.workers)))
        for first in range(rounds):
            share = jobs[first::rounds]
            holders = self._plan(share)
            yield from (holders[job].measure(job) for job in share)

    def _plan(self, jobs: Sequence[Job]) -> dict[Job, Worker]:
        idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self.workers:
            idle.put(worker)

        def plan(job: Job) -> Worker:
            worker = idle.get()
            # Measuring tries again, and reports it.
            with contextlib.suppress(Failure):
                worker.ask("plan", job)
            idle.put(worker)
            return worker

        return dict(zip(jobs, self.threads.map(plan, jobs), strict=True))

    def stop(self) -> None:
        self.threads.shutdown(wait=False, cancel_futures=True)
        for worker in self.workers:
            worker.stop()
