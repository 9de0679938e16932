"""Working through many tasks at once, behind a progress bar."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from skipbench.collector import rare_collections
from skipbench.errors import InfrastructureError, TaskFailedError
from skipbench.terminal import note

# This many failures in a row are the server's fault, not the tasks'.
MAX_FAILURES_IN_A_ROW = 20
# Without a terminal there is no bar, so a log gets a line this often.
LOG_EVERY_SECONDS = 30
# The branches of a task run side by side, and each holds a thread while a tool or the grader blocks.
THREADS_PER_TASK = 4

T = TypeVar("T")


async def work_through(
    label: str,
    items: Sequence[T],
    work: Callable[[T], Awaitable[None]],
    *,
    workers: int,
    tokens: Callable[[], int] = int,
) -> list[TaskFailedError]:
    """Do `work` for each item and return the failures of single tasks. Any other error stops all and is raised."""
    waiting = iter(items)
    failures: list[TaskFailedError] = []
    in_a_row = 0

    async def worker(bar: _Bar, lane: int) -> None:
        nonlocal in_a_row
        for item in waiting:
            bar.start_one(lane)
            try:
                await work(item)
                in_a_row = 0
            except TaskFailedError as error:
                failures.append(error)
                in_a_row += 1
                if in_a_row >= MAX_FAILURES_IN_A_ROW:
                    raise InfrastructureError(f"{in_a_row} tasks failed in a row, the last with: {error}") from error
            bar.count_one(lane, tokens(), len(failures))

    if not items:
        return failures
    with rare_collections(), _Bar(label, len(items), workers) as bar:
        try:
            async with asyncio.TaskGroup() as group:
                for lane in range(min(workers, len(items))):
                    group.create_task(worker(bar, lane))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
    return failures


def widen_threads(tasks: int) -> None:
    """Give this loop threads for `tasks` at once. Its default of a few per core would make slow tools queue."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS_PER_TASK * tasks))


def run_to_end(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also where a loop is already running, as in a notebook."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_a_thread(coroutine)
    return asyncio.run(coroutine)


def _run_in_a_thread(coroutine: Coroutine[Any, Any, T]) -> T:
    """An interrupt reaches only the main thread, so it is passed on: the work would otherwise go on spending."""
    interrupted: Future[None] = Future()

    async def run() -> T:
        task = asyncio.create_task(coroutine)
        asyncio.wrap_future(interrupted).add_done_callback(lambda _: task.cancel())
        return await task

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(asyncio.run, run()).result()
        except KeyboardInterrupt:
            interrupted.set_result(None)
            raise


class _Bar(Progress):
    def __init__(self, label: str, total: int, lanes: int) -> None:
        columns = TextColumn(label), BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}")
        super().__init__(*columns, console=Console(stderr=True))
        self._label, self._total, self._lanes = label, total, lanes
        self._id = self.add_task("tasks", total=total)
        self._logged = time.monotonic()
        self._starts: dict[int, float] = {}
        """When the task in each busy lane began."""
        self._done, self._seconds_done = 0, 0.0

    def start_one(self, lane: int) -> None:
        self._starts[lane] = time.monotonic()

    def count_one(self, lane: int, tokens: int, failed: int) -> None:
        now = time.monotonic()
        self._done += 1
        self._seconds_done += now - self._starts.pop(lane)
        text = "tasks" + (f", {tokens:,} tokens" if tokens else "") + (f", {failed} failed" if failed else "")
        # The first to finish are the quickest, so they say little until a whole wave has.
        if self._lanes <= self._done < self._total:
            text += f", about {max(1, math.ceil(self._seconds_left(now) / 60))} min left"
        self.update(self._id, advance=1, description=text)
        if not self.console.is_terminal and now - self._logged > LOG_EVERY_SECONDS:
            self._logged = now
            note(f"{self._label} {self._done}/{self._total} {text}")

    def _seconds_left(self, now: float) -> float:
        """Each task that is left takes the mean time, less what those under way have had."""
        mean, left = self._seconds_done / self._done, self._total - self._done
        under_way = sum(min(now - start, mean) for start in self._starts.values())
        return (mean * left - under_way) / min(self._lanes, left)
