"""Regaining a trace's prompts, which it does not hold, by running its workflow again on the recorded replies."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.choices import Action
from skipbench.contracts.workflow import Step, Workflow
from skipbench.errors import InputError
from skipbench.recording.calling import prompt_hash
from skipbench.run import Run
from skipbench.traces.model import Call, ToolUse, Trace
from skipbench.traces.tree import forks
from skipbench.traces.withhold import restore


class ChangedWorkflowError(InputError):
    """The workflow no longer asks what it did. The message completes "the trace was recorded ..."."""


class _Replayed(BaseException):
    """Unwinds a workflow that has had all that the trace holds. Not an `Exception`, so its own handlers let it pass."""


async def rerun(trace: Trace, workflow: Workflow, benchmark: Benchmark, task: Task) -> dict[int, Step]:
    """What each call asked, by its index in `trace.calls`, checked against its hash. No model or tool runs."""
    whole = restore(trace, task.text)
    asked: dict[int, Step] = {}
    for path, taken in {fork.path: fork.taken for fork in forks(whole)}.items():
        indices = whole.paths[path].calls
        calls = [whole.calls[index] for index in indices]
        replayer = _Replayer(taken, calls, [use for call in calls for use in call.tools], [])
        with suppress(_Replayed):
            await Run(workflow, benchmark, replayer).execute(task)
        if replayer.calls:
            raise ChangedWorkflowError(f"with the step {replayer.calls[0].step}, which no longer runs")
        asked.update(zip(indices, replayer.asked, strict=True))
    return asked


@dataclass
class _Replayer:
    """Feeds a workflow its recorded replies. The prompts that it makes show any change, wherever in the code it is."""

    taken: tuple[Action, ...]
    calls: list[Call]
    tools: list[ToolUse]
    asked: list[Step]

    async def decide(self, run: Run, step: str, options: tuple[Action, ...]) -> Action | None:
        return next((option for option in options if option in self.taken), None)

    async def call(self, run: Run, step: Step) -> Call:
        if not self.calls or (self.calls[0].step, self.calls[0].prompt_hash) != (step.name, prompt_hash(step)):
            raise ChangedWorkflowError(f"with another prompt for the step {step.name}")
        # A workflow may go on adding to the list that it passed.
        self.asked.append(deepcopy(step))
        return self.calls.pop(0)

    async def tool(self, run: Run, use: ToolUse, invoke: Callable[[], Awaitable[Any]], *, writes: bool) -> Any:
        # Tools between a skip and the end of a run have no call to be stored with.
        if not (self.tools or self.calls):
            raise _Replayed
        return self.tools.pop(0).result if self.tools else None
