"""`regrade`: today's grader on a recording's text, with no model."""

from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.cores import grader_threads
from skipbench.errors import InfrastructureError, InputError
from skipbench.hidden.store import copy_states
from skipbench.jsonl import write_jsonl
from skipbench.recording.journal import sole_writer
from skipbench.recording.marking import Marker
from skipbench.recording.pool import run_to_end, work_through
from skipbench.tasks import gold_hash, with_benchmarks
from skipbench.traces import model as form
from skipbench.traces.store import FileName, read_traces
from skipbench.traces.withhold import restore, withhold

_GRADER_SIGNALS = ("answer", "visible_tests", "feedback", "error")


@dataclass(frozen=True)
class Regraded:
    traces: list[form.Trace]
    changed: list[str]
    """The tasks in which some reward changed."""


def regrade(
    file: FileName, output: FileName, *, benchmark: str | Benchmark | None = None, sandbox: str | None = None
) -> Regraded:
    """Write `file` to `output`, which may be the same, with fresh signals, rewards and tiers.

    Hidden states go with it. Which reply each path ended on is part of the recording and stays. `benchmark` stands in
    for the one that the traces name.
    """
    with sole_writer(Path(output)):
        old = read_traces(file)
        new = {trace.key: trace for trace in old}
        usable = [trace for trace in old if not trace.failed]
        for grader, pairs in with_benchmarks(usable, benchmark=benchmark, sandbox=sandbox):
            grader.prepare()

            async def update(pair: tuple[form.Trace, Task], grader: Benchmark = grader) -> None:
                new[pair[0].key] = await _regraded(*pair, grader)

            if failures := run_to_end(work_through("regrading", pairs, update, workers=grader_threads())):
                raise InfrastructureError(f"nothing was written, as {len(failures)} tasks failed: {failures[0]}")
            settings = {trace.setting for trace, _ in pairs}
            for key, trace in new.items():
                if trace.setting in settings and trace.recipe:
                    new[key] = replace(trace, recipe=replace(trace.recipe, grader=grader.version))
        write_jsonl(Path(output), new.values())
        copy_states(Path(file), Path(output), ((trace, new[trace.key]) for trace in old))
    changed = [trace.task_id for trace in old if _rewards(trace) != _rewards(new[trace.key])]
    return Regraded(list(new.values()), list(dict.fromkeys(changed)))


async def _regraded(stored: form.Trace, task: Task, benchmark: Benchmark) -> form.Trace:
    trace, marker = restore(stored, task.text), Marker(benchmark, task)
    names_answers = any("answer" in call.signals for call in trace.calls)
    if not (trace.recipe or names_answers or trace.full.answer_from or trace.full.response):
        raise InputError(f"the trace of task {task.id} does not say which replies are answers, so it cannot be graded")
    calls = []
    for call in trace.calls:
        others = {name: value for name, value in call.signals.items() if name not in _GRADER_SIGNALS}
        fresh = await marker.signals(call.text, truncated=call.truncated) if "answer" in call.signals else None
        calls.append(call if fresh is None else replace(call, signals=others | fresh))
    paths = []
    for path in trace.paths:
        made = [calls[index] for index in path.calls]
        # A recorded path that names no reply ended without an answer. Elsewhere the latest answer is meant.
        named = form.answering_call(made, path.answer_from) if path.answer_from or not trace.recipe else None
        grade = await marker.grade(named if path.response is None else path.response, made)
        paths.append(replace(path, reward=grade.reward, outcome=grade.outcome))
    trace = replace(
        trace, calls=tuple(calls), paths=tuple(paths), tier=task.tier or trace.tier, gold_hash=gold_hash(task)
    )
    return withhold(trace) if stored.task is None else trace


def _rewards(trace: form.Trace) -> list[float | None]:
    return [path.reward for path in trace.paths]
