"""Choosing what grades a setting's answers. One choice serves all its runs, so that it tells nothing about a gold."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property

from skipbench import plugins
from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.errors import InputError
from skipbench.importing.runs import Run
from skipbench.tasks import open_benchmark, tasks_by_id
from skipbench.traces.model import Domain

# Some golds of a mathematics benchmark are words.
MATH_SHARE = 0.9

_LETTER = re.compile(r"\(?[A-J]\)?")
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z]{3}")


class Graders:
    """Opens each benchmark once, and closes it with `cleanup`."""

    def __init__(self, given: str | Benchmark | None, sandbox: str | None, cleanup: ExitStack) -> None:
        if sandbox is not None:
            plugins.load("sandboxes", plugins.parse_spec(sandbox)[0])
        self._sandbox, self._cleanup = sandbox, cleanup
        self._opened: dict[str, Benchmark] = {}
        self.given_name: str | None = None
        self._given: Benchmark | None = None
        if given is not None:
            self.given_name, self._given = open_benchmark(given, sandbox=sandbox)
            cleanup.callback(self._given.close)

    def choose(self, runs: Sequence[Run]) -> tuple[str, Benchmark] | None:
        """The benchmark that was given, else the runs' own if it is installed, else one that suits their golds."""
        if self.given_name and self._given:
            return self.given_name, self._given
        tasks = [run.task for run in runs if is_gradable(run.task)]
        domain = _domain(tasks) if tasks else None
        # A name from a file is only ever looked up: it must not be able to import one.
        name = runs[0].benchmark
        if tasks and name in plugins.installed("benchmarks"):
            own = self._open(name)
            if (own.domain == "code") == (domain == "code"):
                return name, own
        return next((found for found in self._of_domain(domain) if _reads_golds(found[1], tasks)), None)

    def task(self, run: Run, grader: Benchmark) -> Task | None:
        """What to grade `run` against: the log's gold or tests, else those of the benchmark that was given."""
        # With no tests, any program would pass.
        if run.task.tests if grader.domain == "code" else is_gradable(run.task):
            return run.task
        if self._given is None:
            return None
        task = self._tasks.get(run.task.id) or self._tasks.get(f"{self.given_name}/{run.task.id}")
        if task is None:
            raise InputError(
                f"{run.place}: the line has no gold or tests, and {self.given_name} has no task {run.task.id!r:.60} "
                f"(its ids look like {next(iter(self._tasks))}); use `--field gold=PATH` or `--field task_id=PATH`"
            )
        # The benchmark's visible tests may not be those that the logged agents saw.
        return replace(task, visible_tests=run.task.visible_tests)

    @cached_property
    def _tasks(self) -> dict[str, Task]:
        assert self.given_name and self._given
        return tasks_by_id(self.given_name, self._given)

    def _of_domain(self, domain: Domain | None) -> Iterator[tuple[str, Benchmark]]:
        """Built-in ones only, so that installing a plugin changes no grade."""
        for name, entry in sorted(plugins.installed("benchmarks").items()):
            if domain and entry.value.startswith("skipbench.") and plugins.load("benchmarks", name).domain == domain:
                yield name, self._open(name)

    def _open(self, name: str) -> Benchmark:
        if name not in self._opened:
            _, self._opened[name] = open_benchmark(name, sandbox=self._sandbox)
            self._cleanup.callback(self._opened[name].close)
        return self._opened[name]


def is_gradable(task: Task) -> bool:
    return bool(task.gold or task.tests)


def _domain(tasks: Sequence[Task]) -> Domain | None:
    """None for golds in words: no rule tells a right paraphrase from a wrong one."""
    if any(task.tests for task in tasks):
        return "code"
    if all(task.choices or _LETTER.fullmatch(task.gold or "") for task in tasks):
        return "choice"
    formulas = sum(not _WORD.search((task.gold or "").rpartition("####")[2]) for task in tasks)
    numerals = sum(any(map(str.isdigit, task.gold or "")) for task in tasks)
    return "math" if formulas >= MATH_SHARE * len(tasks) and 2 * numerals > len(tasks) else None


def _reads_golds(benchmark: Benchmark, tasks: Sequence[Task]) -> bool:
    with suppress(InputError):
        for task in tasks:
            benchmark.grade("", task)
        return True
    return False
