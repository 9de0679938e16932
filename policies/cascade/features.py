"""Where the cascade's gates stand, and what its scorers read there."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, Literal

import numpy as np

from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, UnavailableError
from skipbench.policies.cascade.search import Episodes
from skipbench.policies.memo import per_point
from skipbench.replay.forest import Floats, Forest, Ints
from skipbench.traces.model import Call

Scorer = Literal["probe", "surface", "stacked"]

ROUNDS = 6

# The paper's words, and those that TextCraft uses.
_ERROR_WORD = re.compile("error|invalid|fail|could not|wrong", re.IGNORECASE)


class Gates:
    """The aborts of a forest that lie within the first six calls: one per round, where steps come in a fixed order."""

    def __init__(self, forest: Forest, actions: Sequence[Action] | None = None) -> None:
        self.forest = forest
        self.success = forest.roots["reward"] > 0
        early = forest.options["steps"] <= ROUNDS
        rows = {
            action: np.flatnonzero(early & (forest.options["action"] == at)) for at, action in enumerate(forest.actions)
        }
        if actions is None:
            commonest = sorted((a for a in rows if len(rows[a])), key=lambda action: -len(rows[action]))[:ROUNDS]
            actions = sorted(commonest, key=lambda action: forest.options["steps"][rows[action]].mean())
        self.options: dict[Action, Ints] = {action: rows.get(action, np.empty(0, np.intp)) for action in actions}
        """Each gate's rows of `forest.options`."""

    def points(self, action: Action) -> list[Point]:
        return [self.forest.points[node] for node in self.forest.options["node"][self.options[action]].tolist()]

    def traces(self, action: Action) -> Ints:
        return np.asarray(self.forest.nodes["trace"][self.forest.options["node"][self.options[action]]])

    def episodes(self, scores: Floats) -> Episodes:
        """From a score for each row of `forest.options`."""
        shape, cost = (len(self.success), len(self.options)), self.forest.roots["cost"]
        table, remaining = np.full(shape, BLOCKED), np.zeros(shape)
        for gate, (action, rows) in enumerate(self.options.items()):
            traces = self.traces(action)
            table[traces, gate] = scores[rows]
            remaining[traces, gate] = cost[traces] - self.forest.options["cost"][rows]
        return Episodes(table, remaining, self.success, cost)

    @property
    def has_states(self) -> bool:
        return any(point.calls[-1].state for action in self.options for point in self.points(action))


def features(points: Sequence[Point], scorer: Scorer) -> Floats:
    """A row for each of `points`, of which there must be one or more."""
    if scorer == "stacked":
        return np.hstack([features(points, "probe"), features(points, "surface")])
    if scorer == "surface":
        return np.array(_surface_rows(points))
    state_origin(points)
    vectors = [point.calls[-1].state.vector for point in points if point.calls[-1].state]
    return np.frombuffer(b"".join(vectors), "<f2").reshape(len(points), -1).astype(float)


def state_origin(points: Sequence[Point]) -> str:
    """Which layer of which model the states are of. Raises `UnavailableError` unless all have one, of one origin."""
    states = [point.calls[-1].state for point in points]
    origins = {(state.layer, state.model, len(state.vector)) for state in states if state}
    if not all(states):
        raise UnavailableError(
            "calls lack hidden states; run `skipbench hidden TRACES`, or do without: `--policy cascade:scorer=surface`"
        )
    if len(origins) > 1:
        raise UnavailableError("the hidden states are not all of one layer and model")
    return "layer {} of {}".format(*origins.pop())


def _surface(point: Point) -> list[float]:
    """The paper's five features. A missing log-probability counts as 0."""
    *earlier, last = point.calls
    return [
        _logprob(last),
        fmean(map(_logprob, earlier)) if earlier else 0,
        last.completion_tokens,
        last.prompt_tokens,
        sum(map(_went_wrong, earlier)),
    ]


_surface_rows = per_point(_surface)


def _logprob(call: Call) -> float:
    return float(call.signals.get("logprob") or 0)


def _went_wrong(call: Call) -> bool:
    feedback = [call.signals.get("feedback"), *(use.result for use in call.tools)]
    return any(map(_ERROR_WORD.search, _texts(feedback)))


def _texts(values: list[Any]) -> Iterator[str]:
    """The strings in JSON data. A key counts only if it has a value, so `{"error": null}` is no error."""
    while values:
        value = values.pop()
        if isinstance(value, str):
            yield value
        elif isinstance(value, dict):
            values += [part for item in value.items() if item[1] for part in item]
        elif isinstance(value, list | tuple):
            values += value
