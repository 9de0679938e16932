"""Noticing that a workflow's prompts have changed, with no recorded text at hand.

`fit` proves on recorded traces that the workflow is the one that made them, and then notes what it asks for the probes.
A deployment plays the probes again.
"""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

import msgspec

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.choices import Action
from skipbench.contracts.workflow import Step, Workflow
from skipbench.errors import InputError, SkipbenchError
from skipbench.gate.policy_file import Origin, Prompts
from skipbench.gate.probes import task_like
from skipbench.gate.recorded import CHANGED_DECLARATION, as_recorded
from skipbench.recording.calling import prompt_hash
from skipbench.recording.rerun import ChangedWorkflowError, rerun
from skipbench.run import Run
from skipbench.tasks import tasks_by_id
from skipbench.traces.model import Call, ToolUse, Trace
from skipbench.traces.tree import forks
from skipbench.wording import Wording

# Made-up replies may never be what a loop waits for.
SPARE_TURNS = 20

_WORD = re.compile(r"[^\W\d]+")


async def note_prompts(workflow: Workflow, benchmark: Benchmark, origin: Origin, traces: Sequence[Trace]) -> Prompts:
    """`traces` are those that the probes of `origin` stand for. Raises `InputError` unless `workflow` made them."""
    recorded = as_recorded(workflow, benchmark, origin)
    if recorded is None:
        raise InputError(CHANGED_DECLARATION)
    tasks, really_asked = await _verified(recorded, benchmark, traces)
    made_up = tuple(map(task_like, tasks))
    asked = await _rehearse(recorded, benchmark, origin.probes, made_up)
    # A workflow that parses its replies may take another way on made-up ones, and leave some of its words unsaid.
    given = _words([traces, tasks])
    unsaid = any(word not in given for _, word in _said(really_asked) - _said(asked))
    return Prompts(made_up, _hashes(asked), Wording(workflow.function).digest() if unsaid else None)


async def changed_prompts(workflow: Workflow, benchmark: Benchmark, origin: Origin) -> str | None:
    """How `workflow` departs from the one that `note_prompts` saw."""
    noted = origin.prompts
    if noted is None:
        return "`fit` could not check the workflow's prompts; fit it again with the workflow and benchmark at hand"
    asked = _hashes(await _rehearse(workflow, benchmark, origin.probes, noted.tasks))
    for then, now in zip_longest(noted.hashes, asked):
        if then != now:
            return f"the policy was certified with another prompt for the step {(then or now)[0]}"
    if noted.wording and noted.wording != Wording(workflow.function).digest():
        return "the text in the workflow's code has changed; if its prompts have not, fit the policy again"
    return None


async def _verified(workflow: Workflow, benchmark: Benchmark, traces: Sequence[Trace]) -> tuple[list[Task], list[Step]]:
    """The tasks of `traces`, and what the workflow asked for them."""

    async def played(tasks: list[Task]) -> tuple[list[Task], list[Step]]:
        try:
            steps = [await rerun(trace, workflow, benchmark, task) for trace, task in zip(traces, tasks, strict=True)]
        except ChangedWorkflowError as error:
            raise InputError(f"the traces were recorded {error}") from None
        except Exception as error:
            raise InputError(f"the workflow fails on the traces with {type(error).__name__}: {error}") from error
        return tasks, [step for asked in steps for step in asked.values()]

    # Most prompts use only a task's text, and then no data set has to be at hand.
    cause = "the traces withhold their tasks"
    if all(trace.task is not None for trace in traces):
        try:
            return await played([Task(trace.task_id, trace.task or "") for trace in traces])
        except InputError as error:
            cause = str(error)
    try:
        tasks = tasks_by_id(traces[0].benchmark, benchmark)
        if missing := {trace.task_id for trace in traces} - tasks.keys():
            raise InputError(f"it has no task {min(missing)}")
    except SkipbenchError as error:
        raise InputError(f"{cause}, and the benchmark's tasks are not at hand: {error}") from None
    return await played([tasks[trace.task_id].public() for trace in traces])


async def _rehearse(
    workflow: Workflow, benchmark: Benchmark, probes: Sequence[Trace], tasks: Sequence[Task]
) -> list[Step]:
    """What the workflow asks on each branch of each probe, as far as it gets. No model or tool runs."""
    asked: list[Step] = []
    for probe, task in zip(probes, tasks, strict=True):
        for path, taken in {fork.path: fork.taken for fork in forks(probe)}.items():
            driver = _Prompter(taken, [probe.calls[index] for index in probe.paths[path].calls])
            with suppress(Exception, _Enough):
                await Run(workflow, benchmark, driver).execute(task)
            asked += driver.asked
    return asked


class _Enough(BaseException):
    """Not an `Exception`, so a workflow's own handlers let it pass."""


@dataclass
class _Prompter:
    """Feeds a workflow the made-up replies and tool results of one path, whatever it asks."""

    taken: tuple[Action, ...]
    calls: list[Call]
    asked: list[Step] = field(default_factory=list)
    tools_used: int = 0

    async def decide(self, run: Run, step: str, options: tuple[Action, ...]) -> Action | None:
        if len(self.asked) > len(self.calls) + SPARE_TURNS:
            raise _Enough
        return next((option for option in options if option in self.taken), None)

    async def call(self, run: Run, step: Step) -> Call:
        # A workflow may go on adding to the list that it passed.
        self.asked.append(deepcopy(step))
        return next((call for call in self.calls if call.step == step.name), Call(step.name, "Done.", 1, 1))

    async def tool(self, run: Run, use: ToolUse, invoke: Callable[[], Awaitable[Any]], *, writes: bool) -> Any:
        results = [one.result for call in self.calls for one in call.tools]
        self.tools_used += 1
        if self.tools_used > len(results) + SPARE_TURNS:
            raise _Enough
        return results[self.tools_used - 1] if self.tools_used <= len(results) else None


def _hashes(asked: Iterable[Step]) -> tuple[tuple[str, str], ...]:
    return tuple(dict.fromkeys((step.name, prompt_hash(step)) for step in asked))


def _said(asked: Iterable[Step]) -> set[tuple[str, str]]:
    """Each step's words. The empty one stands for the step itself."""
    return {(step.name, word) for step in asked for word in {"", *_words(step.messages)}}


def _words(value: object) -> set[str]:
    """Those in the strings of `value`, in lower case."""
    words, waiting = set[str](), [msgspec.to_builtins(value)]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            words.update(_WORD.findall(item.lower()))
        elif isinstance(item, dict | list | tuple):
            waiting += item.items() if isinstance(item, dict) else item
    return words
