"""A workflow: an async function, and the shortcuts that it declares."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from skipbench.contracts.backend import Message
from skipbench.contracts.benchmark import Task
from skipbench.contracts.choices import Action
from skipbench.traces.model import base_name

if TYPE_CHECKING:
    from skipbench.run import Run

WorkflowFunction = Callable[["Run", Task], Awaitable[None]]


@dataclass(frozen=True)
class Step:
    """One model call that a workflow wants."""

    name: str
    prompt: str | Sequence[Message]
    """A string is sent as one user message."""
    answers: bool = True
    """The reply is meant to hold an answer, so it is parsed and inspected."""
    max_tokens: int | None = None
    """A limit tighter than the run's."""
    stop: tuple[str, ...] = ()

    @property
    def messages(self) -> tuple[Message, ...]:
        return ({"role": "user", "content": self.prompt},) if isinstance(self.prompt, str) else tuple(self.prompt)


@dataclass(frozen=True)
class Jump:
    """From just before any of the steps `before`, leave out every step until `to`."""

    before: Sequence[str]
    to: str


@dataclass(frozen=True)
class Workflow:
    function: WorkflowFunction
    name: str
    skippable: Sequence[str] = ()
    """A name also covers its repeats: `critic` covers `critic#2`."""
    jumps: Mapping[str, Jump] = field(default_factory=dict)
    version: str = "1"

    def options(self, step: str, *, answered: bool, taken: Sequence[Action], just_acted: bool) -> tuple[Action, ...]:
        """The actions before `step`: one skip or jump per task, and an exit once there is an answer.

        An exit straight after a skip or jump is not offered, as it is the exit that was just passed up.
        """
        options = [Action("exit", step)] if answered and not just_acted else []
        if not taken:
            role = base_name(step)
            options += [Action("jump", step, name) for name, jump in self.jumps.items() if role in jump.before]
            options += [Action("skip", step)] if role in self.skippable or step in self.skippable else []
        return tuple(sorted(options))


def workflow(
    name: str, *, skippable: Sequence[str] = (), jumps: Mapping[str, Jump] | None = None, version: str = "1"
) -> Callable[[WorkflowFunction], Workflow]:
    """Make a workflow of `async def function(run, task)`. Raise `version` when its prompts change.

    The function runs once per branch, so all that it does to the world must go through `run.tool`.
    """
    return lambda function: Workflow(function, name, tuple(skippable), jumps or {}, version)
