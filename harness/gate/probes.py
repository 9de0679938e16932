"""Probes: traces with the shape of recorded ones and made-up text, which a saved policy can hold in their place."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from skipbench.contracts.benchmark import Task
from skipbench.contracts.choices import Track
from skipbench.contracts.policy import BLOCKED
from skipbench.replay.fitted import Fitted
from skipbench.replay.forest import Forest
from skipbench.replay.scored import LOWEST, Scored
from skipbench.traces.model import FORMAT, Call, Domain, Path, ToolUse, Trace

MAX_PROBES = 3
# Embeddings and matrix products differ in their last digits between machines.
SCORE_TOLERANCE = 1e-2

_TASK = "What is the total number of items in the list, and how many of them are left?"
_MEASURES = ("visible_tests", "logprob")
_ERRORS = ("syntax", "runtime", "semantic")

Scores = tuple[float | None, ...]
"""A policy's score for each option of the probes; None where it is blocked."""


def most_varied(traces: Sequence[Trace]) -> list[Trace]:
    """The few traces that between them show the most steps and outcomes; of equals, the shortest."""

    def shows(trace: Trace) -> set[object]:
        return {(call.step, call.visible_tests == 1, call.answer is None) for call in trace.calls}

    waiting = sorted(traces, key=lambda trace: sum(len(call.text) for call in trace.calls))
    unshown = [shows(trace) for trace in waiting]
    chosen = []
    for _ in range(min(MAX_PROBES, len(waiting))):
        best = max(range(len(waiting)), key=lambda at: len(unshown[at]))
        chosen.append(waiting.pop(best))
        shown = unshown.pop(best)
        unshown = [left - shown for left in unshown]
    return chosen


def probes_like(chosen: Sequence[Trace], train: Forest, domain: Domain) -> tuple[Trace, ...]:
    """A probe for each of `chosen`. Values that were equal are equal again, so answers agree where they did."""
    # A key that most tasks have is a field that a tool defines. Any other may be somebody's data.
    used = {(trace.task_id, key) for trace in train.traces for call in trace.calls for key in _keys(call)}
    fields = {key for key, tasks in Counter(key for _, key in used).items() if 2 * tasks > len(train.task_ids)}
    return tuple(_Inventor(domain, fields).trace(trace) for trace in chosen)


def task_like(task: Task) -> Task:
    return Task(
        task.id,
        _TASK,
        choices=tuple(f"Choice {at}" for at in range(len(task.choices))),
        visible_tests=tuple(f"assert f({at}) == {at}" for at in range(len(task.visible_tests))),
        setup=task.setup and "import math",
        tier=task.tier,
        source=task.source,
    )


def scores_on(traces: Sequence[Trace], fitted: Fitted, track: Track) -> Scores:
    scores = Scored.of(fitted.policy, Forest.grow(traces, track), fitted.savings).scores.tolist()
    return tuple(None if score == BLOCKED else min(score, -LOWEST) for score in scores)


def same_scores(first: Scores, second: Scores) -> bool:
    def close(one: float | None, other: float | None) -> bool:
        if one is None or other is None:
            return one is other
        return math.isclose(one, other, rel_tol=SCORE_TOLERANCE, abs_tol=SCORE_TOLERANCE)

    return len(first) == len(second) and all(map(close, first, second))


def reads_states(traces: Sequence[Trace], fitted: Fitted, track: Track) -> bool:
    """Whether the policy scores `traces` otherwise, or not at all, without their hidden states."""
    if not any(call.state for trace in traces for call in trace.calls):
        return False
    bare = [replace(trace, calls=tuple(replace(call, state=None) for call in trace.calls)) for trace in traces]
    try:
        return not same_scores(scores_on(traces, fitted, track), scores_on(bare, fitted, track))
    except Exception:
        return True


class _Inventor:
    """Copies only the fields that it names, so that one added to the trace format stays out of a saved policy."""

    def __init__(self, domain: Domain, fields: set[str]) -> None:
        self._domain, self._fields = domain, fields
        self._numbers: dict[tuple[str, object], int] = {}

    def trace(self, trace: Trace) -> Trace:
        names = trace.task_id, trace.rollout, trace.benchmark, trace.workflow, trace.model
        calls = tuple(map(self._call, trace.calls))
        paths = tuple(
            Path(path.calls, path.reward, path.skipped, path.jump, path.exit_before, path.answer_from)
            for path in trace.paths
        )
        return Trace(FORMAT, *names, trace.task and _TASK, calls, paths, self._domain, trace.source, trace.tier)

    def _call(self, call: Call) -> Call:
        signals = {name: self._signal(name, value) for name, value in call.signals.items()}
        text = f"First we find part {self._number('reply', call.text)} of the total, and then we check it."
        if answer := signals.get("answer"):
            text += f"\n```python\n{answer}\n```" if self._domain == "code" else f"\nThe answer is {answer}"
        return Call(
            call.step,
            text,
            call.prompt_tokens,
            call.completion_tokens,
            signals,
            call.finish_reason,
            call.latency,
            model=call.model,
            answer_from=call.answer_from,
            tools=tuple(ToolUse(use.name, self._data(use.arguments), self._data(use.result)) for use in call.tools),
            joined=call.joined,
        )

    def _signal(self, name: str, value: Any) -> Any:
        if name in _MEASURES or (name == "error" and value in _ERRORS):
            return value
        if name != "answer" or value in (None, ""):
            return self._data(value)
        number = self._number("answer", str(value))
        if self._domain == "choice":
            return chr(ord("A") + (number - 1) % 26)
        return f"def f(x):\n    return x + {number}" if self._domain == "code" else str(number)

    def _data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key if key in self._fields else self._data(key): self._data(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._data, value))
        if not value or value is True:
            return value
        number = self._number("data", value)
        return type(value)(number) if isinstance(value, int | float) else f"Item {number}"

    def _number(self, kind: str, value: object) -> int:
        return self._numbers.setdefault((kind, value), len(self._numbers) + 1)


def _keys(call: Call) -> Iterator[str]:
    waiting = [*call.signals.values(), *(part for use in call.tools for part in (use.arguments, use.result))]
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            yield from value
            waiting += value.values()
        elif isinstance(value, list | tuple):
            waiting += value
