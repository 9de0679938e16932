"""A sandbox made of warm workers, at most one per core."""

import os
import threading
from abc import abstractmethod
from collections import Counter

from skipbench.contracts.sandbox import Check, Program, Result, Sandbox, Status
from skipbench.cores import core_count
from skipbench.errors import InfrastructureError
from skipbench.sandboxes.worker import Worker, WorkerLostError

MAX_PROGRAM_CHARS = 8 * 2**20

_KNOWN_GOOD = Program("def double(x):\n    return 2 * x", ("assert double(2) == 4",))


class PooledSandbox(Sandbox):
    """Implement `launch`. Workers start on demand, and one that is lost or soiled is replaced."""

    def __init__(self) -> None:
        cores = core_count()
        self._slots = threading.Semaphore(cores)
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
        if len(program.code) + len(program.setup) + sum(map(len, program.tests)) > MAX_PROGRAM_CHARS:
            return _ended(program, "invalid", f"The program is longer than {MAX_PROGRAM_CHARS:,} characters.")
        with self._slots:
            with self._lock:
                worker = self._idle.pop() if self._idle else None
            # A worker can be lost through no fault of the program's, so only a new one's loss is held against it.
            for _ in range(2):
                worker = worker or self._new_worker()
                try:
                    return worker.run(program)
                except TimeoutError:
                    self._release(self._new_worker())  # Raises if the fault is the machine's.
                    return _ended(program, "timeout", "It timed out.")
                except WorkerLostError:
                    pass
                finally:
                    self._release(worker)
                    worker = None
            self._release(self._new_worker())
            return _ended(program, "raised", "It brought down the test runner.")

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers, self._workers, self._idle = self._workers, {}, []
        for worker in workers:
            worker.hang_up()
        for worker in workers:
            worker.close()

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
            failure = worker.run(_KNOWN_GOOD).failure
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


def _ended(program: Program, status: Status, detail: str) -> Result:
    return Result((Check(status, detail), *[Check("not_run")] * (len(program.tests) - 1)))
