"""Grading replies that were made elsewhere: one, many, or a file of them."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from skipbench import plugins
from skipbench.contracts.benchmark import Benchmark, Grade, Task
from skipbench.cores import grader_threads
from skipbench.errors import InputError
from skipbench.jsonl import read_jsonl

# Replies that need no sandbox take microseconds each, less than it costs to hand one to a thread.
MAX_BATCH = 64
# Enough programs wait that a sandbox can take them in batches.
SANDBOX_THREADS = 64

Row = Mapping[str, Any]


class _Reply(msgspec.Struct, frozen=True):
    response: str | None
    benchmark: str | None = None
    gold: str | int | float | None = None
    choices: tuple[str | int | float, ...] | None = None
    tests: str | tuple[str, ...] | None = None
    setup: str | None = None
    finish_reason: str | None = None


class _Job(NamedTuple):
    benchmark: Benchmark
    task: Task
    """Its `id` says where the row came from."""
    response: str
    truncated: bool
    runs_code: bool


def grade(
    response: str,
    *,
    benchmark: str | None = None,
    gold: str | float | None = None,
    choices: Sequence[str] | None = None,
    tests: str | Sequence[str] | None = None,
    setup: str = "",
    finish_reason: str | None = None,
    sandbox: str | None = None,
) -> Grade:
    """Grade one reply against `benchmark` and `gold`, or against `tests`.

    A call with `tests` starts and stops a sandbox, so give many such replies to `grade_rows`.
    """
    row = {"response": response, "benchmark": benchmark, "gold": gold, "choices": choices}
    row |= {"tests": tests, "setup": setup, "finish_reason": finish_reason}
    return _grade_all([("grade()", row)], sandbox)[0]


def grade_rows(rows: Iterable[Row], *, sandbox: str | None = None) -> list[Grade]:
    """A grade for each row, in order. A row holds the arguments of `grade`; other keys are ignored.

    Raises `InputError` for a bad row, and `InfrastructureError` if a sandbox or worker fails.
    """
    return _grade_all([(f"row {number}", row) for number, row in enumerate(rows, 1)], sandbox)


def grade_file(path: str | Path, *, sandbox: str | None = None) -> list[dict[str, Any]]:
    """The rows of a JSON lines file, each with its `reward`, `answer`, `outcome` and any `grade_reason`."""
    rows = [(f"{path}:{number}", row) for number, row in read_jsonl(Path(path), _decode_row)]
    return [
        row
        | {"reward": result.reward, "answer": result.answer, "outcome": result.outcome}
        | ({"grade_reason": result.reason} if result.reason or "grade_reason" in row else {})
        for (_, row), result in zip(rows, _grade_all(rows, sandbox), strict=True)
    ]


def _decode_row(line: str) -> dict[str, Any]:
    row = msgspec.json.decode(line, type=dict[str, Any])
    if ".py:" in str(row.get("benchmark")).lower():
        raise InputError("a data file may name only an installed benchmark, not a Python file to run")
    return row


def _grade_all(rows: Sequence[tuple[str, Row]], sandbox: str | None) -> list[Grade]:
    with ExitStack() as cleanup:
        graders = _Graders(sandbox, cleanup)
        jobs = [_job(place, row, graders) for place, row in rows]
        sandboxed = {id(job.benchmark): job.benchmark for job in jobs if job.runs_code}
        for benchmark in sandboxed.values():
            benchmark.prepare()
        if len(jobs) < 2:
            return _run(jobs)
        threads = max(grader_threads(), SANDBOX_THREADS if sandboxed else 0)
        size = 1 if sandboxed else min(MAX_BATCH, len(jobs) // threads + 1)
        pool = ThreadPoolExecutor(threads)
        cleanup.callback(pool.shutdown, cancel_futures=True)
        batches = pool.map(_run, (jobs[start : start + size] for start in range(0, len(jobs), size)))
        try:
            return [result for batch in batches for result in batch]
        except BaseException:
            # Or Ctrl-C would wait for every program that is queued in a sandbox.
            for benchmark in sandboxed.values():
                benchmark.close()
            raise


def _run(jobs: Sequence[_Job]) -> list[Grade]:
    results = []
    for job in jobs:
        try:
            results.append(job.benchmark.grade(job.response, job.task, truncated=job.truncated))
        except InputError as error:
            raise InputError(f"{job.task.id}: {error}") from None
    return results


def _job(place: str, row: Row, graders: "_Graders") -> _Job:
    try:
        reply = msgspec.convert(row, _Reply)
        name, gold = (reply.benchmark or "").strip(), "" if reply.gold is None else _text(reply.gold)
        runs_code = bool(reply.tests) or (reply.tests is not None and not gold)
        if not runs_code and not (name and gold.strip()):
            raise InputError("a row needs either `benchmark` and `gold`, or `tests`")
        benchmark = graders.for_code(name) if runs_code else graders.named(name)
        if benchmark.domain == "code" and not runs_code:
            raise InputError(f"a row of {name} needs `tests`")
    except (msgspec.ValidationError, InputError) as error:
        raise InputError(f"{place}: {error}") from None
    tests = (reply.tests,) if isinstance(reply.tests, str) else reply.tests or ()
    choices = tuple(map(_text, reply.choices or ()))
    task = Task(place, "", gold=gold or None, choices=choices, tests=tests, setup=reply.setup or "")
    return _Job(benchmark, task, reply.response or "", (reply.finish_reason or "").lower() == "length", runs_code)


def _text(value: str | float) -> str:
    return f"{Decimal(str(value)).normalize():f}" if isinstance(value, float) else str(value)


class _Graders:
    """The benchmarks that rows ask for, each made once and closed with `cleanup`."""

    def __init__(self, sandbox: str | None, cleanup: ExitStack) -> None:
        if sandbox is not None:
            plugins.load("sandboxes", plugins.parse_spec(sandbox)[0])
        self._settings = {} if sandbox is None else {"sandbox": sandbox}
        self._cleanup = cleanup
        self._made: dict[str, Benchmark] = {}
        self._code_default = ""

    def named(self, name: str) -> Benchmark:
        if name.lower() in plugins.installed("benchmarks"):
            name = name.lower()
        if name not in self._made:
            self._made[name] = plugins.configure(plugins.load("benchmarks", name), name, self._settings)
            self._cleanup.callback(self._made[name].close)
        return self._made[name]

    def for_code(self, name: str) -> Benchmark:
        if {name, name.lower()} & plugins.installed("benchmarks").keys() or ".py:" in name:
            return self.named(name)
        self._code_default = self._code_default or _code_benchmark()
        return self.named(self._code_default)


def _code_benchmark() -> str:
    """The name of a benchmark that runs tests. Built-in ones go first, so that installing a plugin changes no grade."""
    entries = plugins.installed("benchmarks")
    for name in sorted(entries, key=lambda name: (not entries[name].value.startswith("skipbench."), name)):
        with suppress(InputError):
            if plugins.load("benchmarks", name).domain == "code":
                return name
    raise InputError("no installed benchmark grades code")
