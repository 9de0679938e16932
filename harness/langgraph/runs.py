"""One run of a graph, in full or from a copy of its state before a node."""

from collections import Counter
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph._internal._config import DEFAULT_RECURSION_LIMIT
from langgraph.types import Command
from msgspec.structs import replace

from skipbench.contracts.benchmark import Task
from skipbench.contracts.choices import Action
from skipbench.errors import SkipbenchError
from skipbench.langgraph.hooks import watching
from skipbench.langgraph.scope import Scope
from skipbench.langgraph.shape import Shape, Visit
from skipbench.langgraph.states import THREAD, States
from skipbench.langgraph.tape import DeadEndError, Head, Usage
from skipbench.recording.marking import Marker
from skipbench.run import Progress
from skipbench.traces.model import Call

Decide = Callable[[tuple[Call, ...], Action], Awaitable[bool]]
"""Given the calls so far, whether to take the skip."""

_running: ContextVar["GraphRun"] = ContextVar("skipbench_run")


@dataclass(frozen=True)
class Subject:
    """An `instrumented` graph, and what its traces say about it."""

    graph: Any
    shape: Shape
    read_only: tuple[str, ...]
    name: str
    model: str
    settings: str
    prompts: str


@dataclass(frozen=True)
class Chance:
    """A place where a node could have been skipped."""

    action: Action
    calls: tuple[Call, ...]
    step: int
    steps_left: int


async def _always(calls: tuple[Call, ...], action: Action) -> bool:
    return True


class GraphRun:
    """A `forkable` run keeps its states, for `branch`."""

    def __init__(self, subject: Subject, head: Head, marker: Marker, decide: Decide | None = None) -> None:
        self.head, self.chances = head, list[Chance]()
        self.state: Any = None
        self._subject, self._shape, self._marker, self._decide = subject, subject.shape, marker, decide
        self._visits: dict[str, Visit] = {}
        self._taken: tuple[Action, ...] = ()
        self._saver: States | None = None
        self._config: RunnableConfig = {}

    async def start(self, task: Task, config: RunnableConfig | None = None, *, forkable: bool) -> Progress:
        self._saver = States() if forkable else None
        self._config = config or {}
        return await self._invoke(self._shape.inputs(task), self._config)

    def branch(self, chance: Chance, decide: Decide = _always) -> "GraphRun":
        """A run that stands just before `chance`, with a store of its own. `resume` carries it on."""
        assert self._saver
        run = GraphRun(self._subject, Head(self.head.tape, on_branch=True, strict=True), self._marker, decide)
        run._saver = self._saver.only_before(chance.step)
        run._visits = {key: visit for key, visit in self._visits.items() if visit.step < chance.step}
        run.head.asked.update(request for visit in run._visits.values() for request in visit.usage.requests)
        run._config = self._config | {"recursion_limit": max(chance.steps_left, 1)}
        return run

    async def resume(self) -> Progress:
        """Raises `DeadEndError` if the branch cannot go on for a reason that lies in the skip."""
        try:
            return await self._invoke(None, self._config)
        except Exception as error:
            if isinstance(error, SkipbenchError) or self.head.outside_fault:
                raise
            raise DeadEndError(f"the graph raises {type(error).__name__}") from error

    async def progress(self, answer: str | None = None) -> Progress:
        calls = await self._calls()
        source = next((call for call in reversed(calls) if "answer" in call.signals and call.text == answer), None)
        return Progress(calls, tuple(action.step for action in self._taken), self._taken, source or answer)

    async def visit(self, node: str, work: Runnable[Any, Any], state: Any, config: RunnableConfig) -> Any:
        about, head = config["metadata"], self.head
        # A node that is retried comes again under the same name.
        visit = self._visits.get(about["langgraph_checkpoint_ns"])
        if visit is None:
            visit = Visit(node, about["langgraph_step"], str(about["langgraph_path"]))
            peers = [other for other in self._visits.values() if other.step == visit.step]
            self._visits[about["langgraph_checkpoint_ns"]] = visit
            if peers and (shared := {node, peers[0].node} & set(self._shape.skippable)):
                head.refuse(f"the skippable node {min(shared)} runs side by side with another")
            if node in self._shape.skippable and not (peers or self._taken) and await self._skips(visit, config):
                return None
        with watching(Scope(head, node, visit.usage)):
            update = await work.ainvoke(state, config)
        visit.answer = self._shape.answer_in(update, visit.usage)
        if node in self._shape.skippable and _routes(update):
            head.refuse(f"the skippable node {node} chooses the next node, so a skip has nowhere to go; use edges")
        if head.stopped:
            raise head.stopped
        return update

    async def _skips(self, visit: Visit, config: RunnableConfig) -> bool:
        number = sum(other.node == visit.node for other in self._visits.values())
        action = Action("skip", visit.step_name(number))
        calls = await self._calls(before=visit.step)
        limit = config.get("recursion_limit", int(DEFAULT_RECURSION_LIMIT))
        self.chances.append(Chance(action, calls, visit.step, limit - visit.step - 1))
        with watching(None):
            visit.skipped = bool(self._decide and await self._decide(calls, action))
        self._taken += (action,) * visit.skipped
        return visit.skipped

    async def _invoke(self, inputs: Any, config: RunnableConfig) -> Progress:
        graph, options = self._subject.graph, {"context": self._shape.context}
        if self._saver:
            config = config | {"configurable": config.get("configurable", {}) | THREAD}
            # Saved before the next node starts, as that may change the state in place.
            graph, options["durability"] = graph.copy({"checkpointer": self._saver}), "sync"
        token = _running.set(self)
        try:
            with watching(Scope(self.head, None, Usage())):
                self.state = await graph.ainvoke(inputs, config, **options)
            if isinstance(self.state, dict) and "__interrupt__" in self.state:
                self.head.refuse("it interrupts to wait for input")
        except Exception:
            if not self.head.stopped:
                raise
        finally:
            _running.reset(token)
        if self.head.stopped:
            raise self.head.stopped
        # A node that catches errors must not turn a dead server into a score.
        if self.head.strict and self.head.unanswered:
            raise next(iter(self.head.unanswered.values()))
        return await self.progress(self._shape.answer(self.state))

    async def _calls(self, before: float = float("inf")) -> tuple[Call, ...]:
        """A call for each node that used a model or a tool or could have been skipped, in a fixed order."""
        calls: list[Call] = []
        repeats: Counter[str] = Counter()
        visits = sorted((v for v in self._visits.values() if v.step < before), key=lambda v: (v.step, v.path))
        for _, together in groupby(visits, lambda visit: visit.step):
            first = len(calls)
            for visit in together:
                repeats[visit.node] += 1
                used = visit.usage.replies or visit.usage.tools or visit.node in self._shape.skippable
                if used and not visit.skipped:
                    with watching(None):
                        call = await visit.call(repeats[visit.node], self._marker)
                    calls.append(replace(call, joined=len(calls) > first))
        return tuple(calls)


def instrumented(graph: Any) -> Any:
    """A copy of `graph` whose nodes report to the `GraphRun` that invokes it."""
    nodes = {
        name: node if name == "__start__" else node.copy({"bound": _Node(name, node.bound)})
        for name, node in graph.nodes.items()
    }
    return graph.copy({"nodes": nodes})


class _Node(Runnable[Any, Any]):
    def __init__(self, name: str, work: Runnable[Any, Any]) -> None:
        self.name, self._work = name, work

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        raise TypeError("an instrumented graph is only ever awaited")

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await _running.get().visit(str(self.name), self._work, input, config or {})


def _routes(update: Any) -> bool:
    return any(isinstance(item, Command) and item.goto for item in (update if isinstance(update, list) else [update]))
