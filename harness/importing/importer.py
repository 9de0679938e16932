"""`import`: a log in, traces out."""

import pathlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import get_args

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.cores import grader_threads
from skipbench.errors import InputError
from skipbench.importing.calls import Reads, as_calls
from skipbench.importing.exits import Answer, graded_paths, is_among, with_answers
from skipbench.importing.fields import Fields
from skipbench.importing.graders import Graders, is_gradable
from skipbench.importing.runs import Run, read_runs
from skipbench.importing.summary import Imported, Summary
from skipbench.importing.turns import message_size
from skipbench.jsonl import write_jsonl
from skipbench.recording.journal import sole_writer
from skipbench.traces.model import FORMAT, Path, Trace
from skipbench.traces.store import FileName


@dataclass(frozen=True)
class _Rules:
    reads: Reads
    answer: Answer
    answering: frozenset[str]


def import_log(
    log: FileName,
    output: FileName | None = None,
    *,
    fields: Mapping[str, str] | None = None,
    benchmark: str | Benchmark | None = None,
    workflow: str | None = None,
    model: str | None = None,
    answer: Answer = "latest",
    answering: Collection[str] = (),
    reads: Reads = "history",
    grade: bool = True,
    number_rollouts: bool = False,
    sandbox: str | None = None,
) -> Imported:
    """The traces of the runs in `log`, also written to `output` if one is given. See docs/import.md.

    Raises `InputError` with file, line and cause, and then leaves `output` as it was.
    """
    source, target = pathlib.Path(log), None if output is None else pathlib.Path(output)
    if target and target.exists() and source.exists() and target.samefile(source):
        raise InputError(f"{target}: the output would overwrite the log")
    for name, value, allowed in (("answer", answer, get_args(Answer)), ("reads", reads, get_args(Reads))):
        if value not in allowed:
            raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")
    rules = _Rules(reads, answer, frozenset(map(str.lower, [answering] if isinstance(answering, str) else answering)))
    with ExitStack() as cleanup:
        graders = Graders(benchmark, sandbox, cleanup)
        given = {"benchmark": graders.given_name, "workflow": workflow, "model": model}
        runs = list(read_runs(source, Fields(fields or {}), given))
        _check_answering(runs, rules.answering, source)
        settings = {
            setting: _import_setting(group, graders if grade else None, rules)
            for setting, group in _by_setting(runs, number_rollouts).items()
        }
    traces = [trace for summary in settings.values() for trace in summary.traces]
    if not traces:
        raise InputError(_why_nothing(runs, settings))
    if target:
        with sole_writer(target):
            write_jsonl(target, traces)
    return Imported(traces, settings)


def _check_answering(runs: Sequence[Run], answering: Collection[str], log: pathlib.Path) -> None:
    agents = dict.fromkeys(turn.agent for run in runs for turn in run.turns)
    for name in sorted(answering):
        if not any(is_among(agent, [name]) for agent in agents):
            raise InputError(f"{log}: no agent is named {name!r}; the agents are: {', '.join(agents):.400}")


def _by_setting(runs: Sequence[Run], number_rollouts: bool) -> dict[str, list[Run]]:
    """Also gives each run its task id and rollout. With no ids in the log, equal questions are one task."""
    settings: dict[str, list[Run]] = {}
    repeats: Counter[tuple[str, str]] = Counter()
    places: dict[tuple[str, str, int], str] = {}
    for position, run in enumerate(runs, 1):
        settings.setdefault(run.setting, []).append(run)
        if not run.turns:
            continue
        if not run.task.id:
            run.task = replace(run.task, id=f"run-{position}")
        if number_rollouts or not run.has_id:
            run.rollout = repeats[run.setting, run.task.id]
            repeats[run.setting, run.task.id] += 1
        first = places.setdefault((run.setting, run.task.id, run.rollout or 0), run.place)
        if first != run.place:
            raise InputError(
                f"{run.place}: task {run.task.id:.80} of {run.setting:.200} is also at {first}. If the runs differ in "
                "their set-up, name the field that says so (`--field workflow=PATH` or `--field model=PATH`); if they "
                "are repeats of one set-up, use `--field rollout=PATH` or `--number-rollouts`"
            )
    return settings


def _import_setting(runs: Sequence[Run], graders: Graders | None, rules: _Rules) -> Summary:
    """A grader that nobody asked for gives way to the log where the two plainly judge different things."""
    summary = _summary(runs, graders, rules)
    if graders and not graders.given_name and summary.is_suspect:
        why = (
            f"the grade of {summary.grader} is not used, as it {summary.disagreement}; "
            f"see `--answer` and `--answering`, or insist with `--benchmark {summary.grader}`"
        )
        return replace(_summary(runs, None, rules), why_ungraded=why)
    if graders and not summary.grader and any(is_gradable(run.task) for run in runs if run.turns):
        summary.why_ungraded = "no built-in grader reads these golds; name one with `--benchmark`"
    return summary


def _summary(runs: Sequence[Run], graders: Graders | None, rules: _Rules) -> Summary:
    usable = [run for run in runs if run.turns]
    name, benchmark = (graders and usable and graders.choose(usable)) or (None, None)
    summary = Summary(name)
    tasks = [graders.task(run, benchmark) if graders and benchmark else None for run in usable]
    convert = partial(_trace, benchmark=benchmark, rules=rules)
    with ExitStack() as cleanup:
        # Threads only help while they wait for a sandbox.
        if benchmark and any(task and task.tests for task in tasks):
            benchmark.prepare()
            pool = ThreadPoolExecutor(grader_threads())
            cleanup.callback(pool.shutdown, cancel_futures=True)
            traces = list(pool.map(convert, usable, tasks))
        else:
            traces = list(map(convert, usable, tasks))
    summary.left_out += {"having no steps": len(runs) - len(usable)}
    for run, task, trace in zip(usable, tasks, traces, strict=True):
        if trace.failed:
            summary.left_out["a gold or tests that the grader cannot use" if task else "having no known outcome"] += 1
        else:
            summary.add(trace, run.reward)
    return summary


def _trace(run: Run, task: Task | None, *, benchmark: Benchmark | None, rules: _Rules) -> Trace:
    text, opening = run.task.text, run.opening
    if task and not text:
        text, opening = task.text, opening + message_size(task.text)
    calls = as_calls(run.turns, opening=opening, reads=rules.reads, model=run.model)
    paths = [Path(tuple(range(len(calls))), run.reward)]
    if benchmark and task:
        try:
            calls = with_answers(
                calls, run.turns, benchmark, task.public(), answer=rules.answer, answering=rules.answering
            )
            paths = graded_paths(calls, benchmark, task)
        except InputError as error:
            raise InputError(f"{run.place}: {error}") from None
    return Trace(
        format=FORMAT,
        task_id=run.task.id,
        rollout=run.rollout or 0,
        benchmark=run.benchmark,
        workflow=run.workflow,
        model=run.model,
        task=text,
        calls=tuple(calls),
        paths=tuple(paths),
        domain=benchmark.domain if benchmark else "text",
        planned=len(paths),
    )


def _why_nothing(runs: Sequence[Run], settings: Mapping[str, Summary]) -> str:
    left_out = sum((summary.left_out for summary in settings.values()), Counter[str]())
    causes = ", ".join(f"{count:,} left out for {cause}" for cause, count in left_out.items())
    run = next((run for run in runs if run.turns), runs[0])
    hint = f". With no `--benchmark` to grade it, a run needs an outcome: {run.no_outcome}"
    unknown = run.turns and run.no_outcome and not settings[run.setting].grader
    return f"{run.place}: nothing to import: {causes}{hint if unknown else ''}"
