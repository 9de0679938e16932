"""One pass through a workflow. Recording and live use differ only in the driver behind it."""

import asyncio
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Protocol

import msgspec

from skipbench.contracts.backend import Message
from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.choices import Action
from skipbench.contracts.workflow import Step, Workflow
from skipbench.errors import InputError
from skipbench.traces.model import Call, Domain, ToolUse, base_name


class Driver(Protocol):
    async def decide(self, run: "Run", step: str, options: tuple[Action, ...]) -> Action | None:
        """The action to take before `step`, or None to run it. An abort is possible whatever the `options`."""

    async def call(self, run: "Run", step: Step) -> Call: ...

    async def tool(self, run: "Run", use: ToolUse, invoke: Callable[[], Awaitable[Any]], *, writes: bool) -> Any:
        """The result of `use`, from `invoke` or from a record."""


class _Ended(BaseException):
    """Unwinds the workflow at an exit. Not an `Exception`, so a workflow's own handlers let it pass."""


@dataclass(frozen=True)
class Progress:
    """How far a run has come."""

    calls: tuple[Call, ...]
    skipped: tuple[str, ...]
    taken: tuple[Action, ...]
    answer: Call | str | None


class Run:
    """What a workflow function is given to make its calls through."""

    def __init__(self, workflow: Workflow, benchmark: Benchmark, driver: Driver) -> None:
        self.domain: Domain = benchmark.domain
        self.instruction = benchmark.instruction
        """The benchmark's words on the form of an answer."""
        self._workflow = workflow
        self._driver = driver
        self._calls: list[Call] = []
        self._skipped: list[str] = []
        self._taken: list[Action] = []
        self._answer: Call | str | None = None
        self._tools: list[ToolUse] = []
        self._repeats: Counter[str] = Counter()
        self._jumping_to: str | None = None
        self._last_call_is_open = False
        self._busy = False

    async def step(
        self,
        name: str,
        prompt: str | Sequence[Message],
        *,
        answers: bool = True,
        max_tokens: int | None = None,
        stop: Sequence[str] = (),
    ) -> Call | None:
        """Call the model, or give None if the step is left out. The arguments are those of `Step`."""
        return (await self.parallel(Step(name, prompt, answers, max_tokens, tuple(stop))))[0]

    async def parallel(self, *steps: Step) -> Sequence[Call | None]:
        """Run `steps` side by side. One decision, made under the first one's name, covers them all."""
        if self._busy:
            raise InputError(f"workflow {self._workflow.name} runs steps side by side; use run.parallel for that")
        self._busy = True
        try:
            steps = tuple(replace(step, name=self._numbered(step.name)) for step in steps)
            if not steps or await self._leaves_out(steps):
                return [None] * len(steps)
            calls = await asyncio.gather(*(self._driver.call(self, step) for step in steps))
        finally:
            self._busy = False
        self._calls += [msgspec.structs.replace(call, joined=at > 0) for at, call in enumerate(calls)]
        self._last_call_is_open = True
        return self._calls[-len(calls) :]

    def answer(self, reply: Call | str | None) -> None:
        """Name the answer so far, which an exit returns. A reply with no answer in it never replaces an earlier one."""
        unparsed = isinstance(reply, Call) and reply.answer is None
        if reply is not None and not (unparsed and self._answer is not None):
            self._answer = reply

    async def tool(self, name: str, function: Callable[..., Any], *arguments: Any, writes: bool = False) -> Any:
        """Call `function(*arguments)` and record it. Arguments and result are JSON data.

        Mark a tool that changes the world with `writes`: it then never runs on a branch.
        """

        async def invoke() -> Any:
            result = await asyncio.to_thread(function, *arguments)
            return _as_json(await result if inspect.isawaitable(result) else result)

        use = ToolUse(name, _as_json(arguments))
        result = await self._driver.tool(self, use, invoke, writes=writes)
        self._tools.append(ToolUse(name, use.arguments, result))
        return _as_json(result)

    @property
    def current(self) -> Call | None:
        """The reply that is the answer so far."""
        return self._answer if isinstance(self._answer, Call) else None

    @property
    def progress(self) -> Progress:
        return Progress(tuple(self._calls), tuple(self._skipped), tuple(self._taken), self._answer)

    async def execute(self, task: Task) -> Progress:
        """Run the workflow on `task` until it ends, exits or aborts."""
        with suppress(_Ended):
            await self._workflow.function(self, task.public())
        self._close_last_call()
        return self.progress

    async def _leaves_out(self, steps: tuple[Step, ...]) -> bool:
        name, just_acted = steps[0].name, bool(self._taken) and not self._last_call_is_open
        self._close_last_call()
        if self._jumping_to is None or self._jumping_to == base_name(name):
            self._jumping_to = None
            answered = self._answer is not None
            options = self._workflow.options(name, answered=answered, taken=self._taken, just_acted=just_acted)
            action = await self._driver.decide(self, name, options)
            if action is None:
                return False
            self._taken.append(action)
            if action.kind == "abort":
                self._answer = None
            if action.kind in ("exit", "abort"):
                raise _Ended
            if action.kind == "jump":
                self._jumping_to = self._workflow.jumps[action.jump].to
        self._skipped.append(name)
        return True

    def _close_last_call(self) -> None:
        """Note on the last call what followed it. What follows a decision goes on the next, as branches share this."""
        if self._last_call_is_open:
            source = self.current.step if self.current else None
            self._calls[-1] = msgspec.structs.replace(self._calls[-1], answer_from=source, tools=tuple(self._tools))
            self._tools, self._last_call_is_open = [], False

    def _numbered(self, name: str) -> str:
        self._repeats[name] += 1
        return name if self._repeats[name] == 1 else f"{name}#{self._repeats[name]}"


def _as_json(value: Any) -> Any:
    """A copy of `value` as it will be when read back from a trace, so that live and replayed runs see the same."""
    return msgspec.json.decode(msgspec.json.encode(value))
