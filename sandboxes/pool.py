"""A sandbox made of warm workers, at most one per core."""

import math
import os
import threading
from abc import abstractmethod
from collections import Counter, deque
from collections.abc import Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import NamedTuple

from skipbench.contracts.sandbox import Check, Program, Result, Sandbox, Status
from skipbench.cores import core_count
from skipbench.errors import InfrastructureError
from skipbench.sandboxes.worker import Worker, WorkerLostError

MAX_PROGRAM_CHARS = 8 * 2**20
# Programs that wait go to a worker together: the way there and back costs a fifth as much as a short one's run.
MAX_BATCH = 16
MAX_BATCH_CHARS = 2**16

_KNOWN_GOOD = Program("def double(x):\n    return 2 * x", ("assert double(2) == 4",))


class _Job(NamedTuple):
    program: Program
    outcome: SimpleQueue[Result | Exception]


class PooledSandbox(Sandbox):
    """Implement `launch`. Workers start on demand, and one that is lost or soiled is replaced."""

    def __init__(self) -> None:
        self._cores = cores = core_count()
        self._waiting: deque[_Job] = deque()
        self._drivers = 0
        """Threads that feed the waiting programs to workers, one to a core."""
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._workers: dict[Worker, int] = {}
        """Each one's lane."""
        # From a start of its own, so that small runs side by side do not all take the first core.
        self._lanes = Counter(dict.fromkeys(range(os.getpid(), os.getpid() + cores), 0))
        self._closed = False

    @abstractmethod
    def launch(self, lane: int) -> Worker:
        """A new worker, with `lane` for `python_arguments`. Raises `InfrastructureError`."""

    def start(self) -> None:
        self._release(self._new_worker())

    def run(self, program: Program) -> Result:
        if _size(program) > MAX_PROGRAM_CHARS:
            return _ended(program, "invalid", f"The program is longer than {MAX_PROGRAM_CHARS:,} characters.")
        job = _Job(program, SimpleQueue())
        with self._lock:
            self._waiting.append(job)
            if self._drivers < self._cores:
                threading.Thread(target=self._drive, daemon=True).start()
                self._drivers += 1
        outcome = job.outcome.get()
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers, self._workers, self._idle = self._workers, {}, []
        for worker in workers:
            worker.hang_up()
        for worker in workers:
            worker.close()

    def _drive(self) -> None:
        while jobs := self._next_batch():
            outcomes: Sequence[Result | Exception]
            try:
                outcomes = self._run_batch([job.program for job in jobs])
            except Exception as error:
                outcomes = [error] * len(jobs)
            with self._lock:
                self._waiting.extendleft(reversed(jobs[len(outcomes) :]))
            for index, job in enumerate(jobs[: len(outcomes)]):
                job.outcome.put(outcomes[index])

    def _next_batch(self) -> list[_Job]:
        """This driver's share of the waiting programs. With none, it retires."""
        jobs: list[_Job] = []
        with self._lock:
            share, size = min(MAX_BATCH, math.ceil(len(self._waiting) / self._cores)), 0
            while len(jobs) < share and size < MAX_BATCH_CHARS:
                jobs.append(self._waiting.popleft())
                size += _size(jobs[-1].program)
            if not jobs:
                self._drivers -= 1
        return jobs

    def _run_batch(self, programs: list[Program]) -> list[Result]:
        """The results of the first of `programs`: at least one."""
        if len(programs) > 1:
            with suppress(TimeoutError, WorkerLostError):
                return self._attempt(self._any_worker(), programs)
        # Only a program that runs alone can be blamed.
        return [self._run_alone(program) for program in programs]

    def _run_alone(self, program: Program) -> Result:
        # A worker can be lost through no fault of the program's, so only a new one's loss is held against it.
        ending: tuple[Status, str] = "raised", "It brought down the test runner."
        for get_worker in (self._any_worker, self._new_worker):
            try:
                return self._attempt(get_worker(), [program])[0]
            except TimeoutError:
                ending = "timeout", "It timed out."
                break
            except WorkerLostError:
                pass
        self._release(self._new_worker())  # Raises if the fault is the machine's.
        return _ended(program, *ending)

    def _attempt(self, worker: Worker, programs: list[Program]) -> list[Result]:
        try:
            return worker.run(programs)
        finally:
            self._release(worker)

    def _any_worker(self) -> Worker:
        with self._lock:
            worker = self._idle.pop() if self._idle else None
        return worker or self._new_worker()

    def _new_worker(self) -> Worker:
        if self._closed:
            raise InfrastructureError("the sandbox is closed")
        with self._lock:
            lane = min(self._lanes, key=self._lanes.__getitem__)
            self._lanes[lane] += 1
        worker = self.launch(lane)
        with self._lock:
            self._workers[worker] = lane
        try:
            failure = worker.run([_KNOWN_GOOD])[0].failure
            if failure or not worker.reusable:
                raise WorkerLostError(failure.detail if failure else "its folder cannot be emptied")
        except (WorkerLostError, TimeoutError) as error:
            worker.reusable = False
            self._release(worker)
            raise InfrastructureError(f"the sandbox cannot run a known-good program: {error}") from error
        return worker

    def _release(self, worker: Worker) -> None:
        with self._lock:
            if worker.reusable and not self._closed:
                self._idle.append(worker)
                return
            if worker not in self._workers:
                return
            self._lanes[self._workers.pop(worker)] -= 1
        worker.close()


def _size(program: Program) -> int:
    return len(program.code) + len(program.setup) + sum(map(len, program.tests))


def _ended(program: Program, status: Status, detail: str) -> Result:
    return Result((Check(status, detail), *[Check("not_run")] * (len(program.tests) - 1)))
