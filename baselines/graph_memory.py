"""From traces and decision points to GraphPlanner's two graphs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from skipbench.baselines.adam import Array
from skipbench.baselines.graph_network import History, States
from skipbench.baselines.point_vectors import has_tasks, task_vectors
from skipbench.contracts.choices import Action, Point
from skipbench.policies.embeddings import Vectors, embed
from skipbench.replay.forest import Flags, Forest, Ints
from skipbench.traces.model import Call

COMPONENTS = 32


@dataclass(frozen=True)
class Encoding:
    """What is fixed from the training tasks before learning starts. The hubs are `steps`, then `actions`."""

    steps: list[str]
    actions: list[Action]
    sources: list[str]
    reads_tasks: bool
    centre: Array
    axes: Array
    tokens: float
    """Of a mean full run."""

    @classmethod
    def of(cls, train: Forest) -> Self:
        runs = [[trace.calls[index] for index in trace.full.calls] for trace in train.traces]
        calls = [call for run in runs for call in run]
        texts = [*(trace.task for trace in train.traces if trace.task), *(call.text for call in calls)]
        offered = np.unique(train.options["action"][train.nodes["depth"][train.options["node"]] == 0])
        return cls(
            list(dict.fromkeys(call.step for call in calls)),
            [train.actions[number] for number in offered],
            sorted({point.source for point in train.points}),
            has_tasks(train),
            *_principal_axes(embed(list(dict.fromkeys(texts)))),
            max(sum(call.prompt_tokens + call.completion_tokens for call in calls) / len(runs), 1.0),
        )

    @property
    def hubs(self) -> dict[str | Action, int]:
        names: list[str | Action] = [*self.steps, *self.actions]
        return {name: number for number, name in enumerate(names)}

    def tasks(self, tasks: Sequence[str | None]) -> Array:
        vectors = task_vectors(tasks, self.reads_tasks)
        reduced: Array = self._reduce(vectors) * vectors.any(axis=1, keepdims=True)
        return reduced

    def outputs(self, texts: Sequence[str]) -> Array:
        return self._reduce(embed(texts))

    def _reduce(self, vectors: Vectors) -> Array:
        reduced: Array = (vectors - self.centre) @ self.axes
        return reduced

    def states(self, points: Sequence[Point]) -> States:
        """Steps so far count with score 0, since no reward is known yet."""
        from scipy.sparse import csr_array

        # The points of one trace share their calls, and each call gets one row.
        rows: dict[tuple[int, str | None], int] = {}
        calls: list[Call] = []
        owners, links = [], []
        for number, point in enumerate(points):
            for call in point.calls:
                links.append(rows.setdefault((id(call), point.task), len(rows)))
                if len(rows) > len(calls):
                    calls.append(call)
                    owners.append(number)
        counts = np.array([len(point.calls) for point in points])
        ends = np.cumsum(counts)
        shares = np.repeat(1 / np.maximum(counts, 1), counts)
        prefix = csr_array((shares, links, np.append(0, ends)), (len(points), len(calls)))

        tasks, outputs = self.tasks([point.task for point in points]), self.outputs([call.text for call in calls])
        costs = np.array([call.prompt_tokens + call.completion_tokens for call in calls]) / self.tokens
        latest = np.zeros_like(tasks)
        latest[counts > 0] = outputs[np.array(links, np.intp)[ends[counts > 0] - 1]]
        sources = _one_hot([point.source for point in points], self.sources)
        context = np.hstack([tasks, latest, sources, _one_hot([point.step for point in points], self.steps)])
        interactions = np.column_stack([tasks[owners], outputs, np.zeros(len(calls)), costs])
        hubs = _one_hot([call.step for call in calls], list(self.hubs))
        return States(context, interactions, prefix, prefix @ hubs)


@dataclass(frozen=True)
class Memory:
    """Past episodes: an interaction for each step of the full run and for each action, with its score and cost."""

    traces: Ints
    tasks: Array
    interactions: Array
    owners: Ints
    """For each interaction, its place in `traces`."""
    hubs: Array
    """One-hot, a column per interaction."""

    @classmethod
    def of(cls, train: Forest, traces: Ints, encoding: Encoding) -> Self:
        past = train.select(np.isin(np.arange(len(train.traces)), traces))
        ran = [(at, trace.calls[index]) for at, trace in enumerate(past.traces) for index in trace.full.calls]
        options = past.options[past.nodes["depth"][past.options["node"]] == 0]
        runs = np.array([at for at, _ in ran], np.intp)
        owners = np.append(runs, past.nodes["trace"][options["node"]])
        names = [*(call.step for _, call in ran), *(past.actions[number] for number in options["action"])]

        tasks = encoding.tasks([trace.task for trace in past.traces])
        outputs = np.vstack([encoding.outputs([call.text for _, call in ran]), np.zeros((len(options), COMPONENTS))])
        scores, costs = (np.append(past.roots[field][runs], options[field]) for field in ("reward", "cost"))
        interactions = np.column_stack([tasks[owners], outputs, scores, costs / mean_cost(train)])
        arrays = tasks, interactions, _one_hot(names, list(encoding.hubs)).T
        tasks, interactions, hubs = (array.astype(np.float32) for array in arrays)
        return cls(np.sort(traces), tasks, interactions, owners, hubs)

    def history(self, keep: Flags) -> History:
        """The graph of the entries of `traces` that are marked in `keep`."""
        rows = keep[self.owners]
        owners, hubs = (np.cumsum(keep) - 1)[self.owners[rows]], self.hubs[:, rows]
        hubs /= np.maximum(hubs.sum(axis=1, keepdims=True), 1)
        hub_tasks = np.array([np.bincount(owners, hub, keep.sum()) for hub in hubs], np.float32)
        onward = hub_tasks[:, owners] / np.bincount(owners)[owners].astype(np.float32)
        return History(self.tasks[keep], self.interactions[rows], hubs, hub_tasks, onward)


def mean_cost(train: Forest) -> float:
    return float(train.roots["cost"].mean()) or 1.0


def _principal_axes(vectors: Vectors) -> tuple[Array, Array]:
    """The mean, and the leading axes, scaled alike so that a coordinate's mean square is about 1."""
    centre = vectors.sum(axis=0, dtype=float) / max(len(vectors), 1)
    centred = vectors - centre
    variances, axes = np.linalg.eigh(centred.T @ centred / max(len(vectors), 1))
    variances, axes = variances[-COMPONENTS:], axes[:, -COMPONENTS:]
    # The solver is free to choose each sign, and every axis along which nothing varies.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(COMPONENTS)]) * (variances > 1e-9)
    return centre, axes / max(np.sqrt(abs(variances.mean())), 1e-3)


def _one_hot(names: Sequence[object], known: Sequence[object]) -> Array:
    """Zeros for a name that is not known."""
    numbers = {name: number for number, name in enumerate(known)}
    rows = np.zeros((len(names), len(known) + 1))
    rows[np.arange(len(names)), [numbers.get(name, -1) for name in names]] = 1
    return rows[:, :-1]
