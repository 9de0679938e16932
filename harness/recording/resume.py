"""Checking that a recording is being continued with what it was begun with."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.workflow import Workflow
from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.recording.rerun import ChangedWorkflowError, rerun
from skipbench.tasks import gold_hash
from skipbench.traces.model import Trace

# Enough to meet a workflow's rare prompts, few enough to resume at once.
REPLAYED_TRACES = 200


async def check_resumable(
    file: Path,
    traces: Sequence[Trace],
    blank: Trace,
    workflow: Workflow,
    benchmark: Benchmark,
    tasks: Mapping[str, Task],
) -> None:
    """Raise `InputError` unless `traces` were made as `blank` would be, from the same tasks and prompts."""
    check_same_making(file, traces, blank, tasks)
    for trace in [trace for trace in traces if not trace.failed][:REPLAYED_TRACES]:
        try:
            await rerun(trace, workflow, benchmark, tasks[trace.task_id])
        except ChangedWorkflowError as error:
            raise _refusal(file, str(error)) from None


def check_same_making(file: Path, traces: Sequence[Trace], blank: Trace, tasks: Mapping[str, Task]) -> None:
    """The part of `check_resumable` that needs no workflow."""
    wanted = _made_with(blank)
    for trace in traces:
        made = _made_with(trace)
        changed = [f"{k} {made.get(k)!r}, not {wanted.get(k)!r}" for k in wanted | made if made.get(k) != wanted.get(k)]
        if changed:
            raise _refusal(file, "with " + "; ".join(changed))
        if trace.task_id not in tasks or digest(tasks[trace.task_id].text) != trace.task_hash:
            raise _refusal(file, f"on another text of task {trace.task_id}")
    if stale := [trace.task_id for trace in traces if _is_stale(trace, tasks[trace.task_id])]:
        raise InputError(
            f"{file}: the gold, tests or tier of {len(set(stale)):,} recorded tasks have changed, such as {stale[0]}. "
            f"Bring them up to date with `skipbench regrade {file} -o {file}`, then run this again"
        )


def _is_stale(trace: Trace, task: Task) -> bool:
    return not trace.failed and (trace.gold_hash not in (None, gold_hash(task)) or task.tier not in (None, trace.tier))


def _made_with(trace: Trace) -> dict[str, Any]:
    recipe = msgspec.json.decode(msgspec.json.encode(trace.recipe)) or {}
    sampling = recipe.pop("sampling", {})
    return {**recipe, **sampling, "benchmark": trace.benchmark, "workflow": trace.workflow, "model": trace.model}


def _refusal(file: Path, difference: str) -> InputError:
    return InputError(f"{file} was recorded {difference}. It is unchanged; record to a new file instead")
