"""Opening a benchmark and finding its tasks by id."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from skipbench import plugins
from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.naming import installed_name
from skipbench.questions.benchmark import Questions
from skipbench.traces.model import Recipe, Trace

_QUESTION_FILE = re.compile(r"([^=]+?\.(?:csv|tsv|jsonl|jsonl\.gz|ndjson))(:[\w-]+=.*)?", re.IGNORECASE | re.DOTALL)


def open_benchmark(benchmark: str | Benchmark, recorded: str = "", **settings: str | None) -> tuple[str, Benchmark]:
    """The name that traces will carry, and the benchmark. An instance is taken as it is.

    A question file is written `FILE:grader=NAME,key=value`. `recorded` is the grader's version in traces of it.
    """
    given = {name: value for name, value in settings.items() if value is not None}
    if isinstance(benchmark, str) and (file := _QUESTION_FILE.fullmatch(benchmark)):
        own = plugins.parse_spec(f"file{file[2] or ''}")[1]
        benchmark = Questions.from_settings(file[1], given | own, recorded)
    if isinstance(benchmark, Questions):
        return benchmark.file.name, benchmark
    if isinstance(benchmark, Benchmark):
        return installed_name("benchmarks", type(benchmark)) or type(benchmark).__name__.lower(), benchmark
    opened = plugins.create("benchmarks", benchmark, **given)
    if not isinstance(opened, Benchmark):
        raise InputError(f"{benchmark} is not a skipbench.Benchmark")
    return plugins.parse_spec(benchmark)[0].rpartition(":")[2].lower(), opened


def tasks_by_id(name: str, benchmark: Benchmark) -> dict[str, Task]:
    tasks: dict[str, Task] = {}
    for task in benchmark.tasks():
        if tasks.setdefault(task.id, task) is not task:
            raise InputError(f"benchmark {name} has two tasks with the id {task.id}")
    if not tasks:
        raise InputError(f"benchmark {name} has no tasks")
    return tasks


def gold_hash(task: Task) -> str:
    """What `Trace.gold_hash` holds. The text is in it, so that no gold can be guessed from a withheld trace."""
    return digest(task.text, task.gold, task.choices, task.tests, task.setup, task.reference)


def with_benchmarks(
    traces: Iterable[Trace], *, benchmark: str | Benchmark | None = None, sandbox: str | None = None
) -> Iterator[tuple[Benchmark, list[tuple[Trace, Task]]]]:
    """Each benchmark that `traces` were recorded on, with its traces and their tasks, whose text is checked.

    `benchmark` stands in for one that is not installed. Each is closed when the next is asked for.
    """
    for (name, split, subset, version), group in groupby(sorted(traces, key=_source), _source):
        if benchmark is None:
            _check_available(name)
        settings = {"split": split or None, "subset": subset or None, "sandbox": sandbox}
        _, opened = open_benchmark(benchmark or name, version, **settings)
        with closing(opened):
            tasks = tasks_by_id(name, opened)
            yield opened, [(trace, _task_of(trace, tasks)) for trace in group]


def _check_available(name: str) -> None:
    """A name from a trace is only ever looked up: it cannot import a file, give a setting or leave this folder."""
    file = _QUESTION_FILE.fullmatch(name)
    if file and not file[2] and Path(name).name == name:
        if not Path(name).is_file():
            raise InputError(f"the tasks of {name} are needed; run this in its folder, or give `regrade` --benchmark")
        return
    try:
        plugins.load_installed("benchmarks", name)
    except InputError as error:
        raise InputError(f"the tasks of {name} are needed, but {error}") from None


def _task_of(trace: Trace, tasks: dict[str, Task]) -> Task:
    task = tasks.get(trace.task_id)
    if task is None:
        raise InputError(f"benchmark {trace.benchmark} has no task {trace.task_id}")
    if trace.task_hash not in (None, digest(task.text)):
        raise InputError(f"the text of task {task.id} is not the one that was recorded")
    return task


def _source(trace: Trace) -> tuple[str, str, str, str]:
    recipe = trace.recipe or Recipe("", {}, "")
    return trace.benchmark, recipe.split or "", recipe.subset or "", recipe.grader
