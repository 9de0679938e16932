"""How a graph takes a task and gives an answer, and how a node's run becomes a step of a trace."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.types import Command

from skipbench.contracts.benchmark import Task
from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.langgraph.tape import UnsupportedError, Usage
from skipbench.recording.marking import Marker
from skipbench.traces.model import Call

MESSAGES = "messages"
# Their values are not in a checkpoint, or only together with earlier ones.
_UNFORKABLE_CHANNELS = {"UntrackedValue", "DeltaChannel", "TranscriptChannel"}


@dataclass(frozen=True)
class Shape:
    skippable: tuple[str, ...]
    input: str | Callable[[Task], Any]
    output: str | Callable[[Any], Any]
    context: Any

    def inputs(self, task: Task) -> Any:
        if callable(self.input):
            return self.input(task.public())
        return {self.input: [HumanMessage(task.text)] if self.input == MESSAGES else task.text}

    def answer(self, state: Any) -> str | None:
        return _text(self.output(state) if callable(self.output) else _field(state, self.output))

    def answer_in(self, update: Any, usage: Usage) -> str | None:
        """What a node put forward as an answer, if anything."""
        if isinstance(self.output, str) and self.output != MESSAGES:
            return _text(_field(update.update if isinstance(update, Command) else update, self.output))
        return usage.replies[-1].text if usage.replies and not usage.replies[-1].calls_tools else None

    def check(self, graph: Any) -> None:
        """Raise `InputError` for what can be told without running `graph`."""
        if not hasattr(graph, "builder"):
            raise InputError("give a compiled StateGraph, as `builder.compile()` returns it")
        if not self.skippable or (set(self.skippable) - set(graph.builder.nodes)):
            raise InputError(f"`skippable` must name some of the graph's nodes: {', '.join(graph.builder.nodes)}")
        for role, key in (("input", self.input), ("output", self.output)):
            if isinstance(key, str) and key not in graph.builder.channels:
                keys = ", ".join(graph.builder.channels)
                raise InputError(f"the state has no key {key}; give `{role}` as one of {keys}, or as a function")
        parts = {
            "a checkpointer": graph.checkpointer,
            "a store": graph.store is not None,
            "a cache": graph.cache is not None,
            "interrupts": graph.interrupt_before_nodes or graph.interrupt_after_nodes,
        }
        for part in (part for part, present in parts.items() if present):
            raise UnsupportedError(f"tasks and branches must be independent: compile the graph without {part}")
        for key, channel in graph.channels.items():
            if kinds := _UNFORKABLE_CHANNELS & {kind.__name__ for kind in type(channel).__mro__}:
                raise UnsupportedError(f"the state key {key} is a {min(kinds)}, which a branch cannot start from")


@dataclass
class Visit:
    """One run of a node."""

    node: str
    step: int
    path: str
    usage: Usage = field(default_factory=Usage)
    skipped: bool = False
    answer: str | None = None

    def step_name(self, number: int) -> str:
        return self.node if number == 1 else f"{self.node}#{number}"

    async def call(self, number: int, marker: Marker) -> Call:
        replies = self.usage.replies
        ending = replies[-1].finish_reason if replies else None
        return Call(
            self.step_name(number),
            self.answer if self.answer is not None else replies[-1].text if replies else "",
            sum(reply.prompt_tokens for reply in replies),
            sum(reply.completion_tokens for reply in replies),
            {} if self.answer is None else await marker.signals(self.answer, truncated=ending == "length"),
            finish_reason=ending,
            estimated=any(reply.estimated for reply in replies),
            model="+".join(sorted({reply.model for reply in replies})) or None,
            tools=tuple(sorted(self.usage.tools, key=digest)),
        )


def _field(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _text(value: Any) -> str | None:
    if isinstance(value, list) and all(isinstance(item, BaseMessage) for item in value):
        # The task's own message is not an answer to it.
        value = next((message for message in reversed(value) if message.type != "human"), None)
    return None if value is None else str(value.text if isinstance(value, BaseMessage) else value)
