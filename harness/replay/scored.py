"""From a policy's scores to the one recorded path that each task takes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from skipbench.contracts.choices import Action
from skipbench.contracts.policy import BLOCKED, OFF, Policy, Question, Thresholds, UnavailableError
from skipbench.replay.forest import END, Flags, Floats, Forest, Ints, turns

LOWEST = float(np.finfo(float).min)
"""The threshold of an action that is taken wherever it is not blocked."""


@dataclass(frozen=True)
class Outcomes:
    """Results per trace. After a sweep each array has a row per set of thresholds, and so has each figure."""

    forest: Forest
    option: Ints
    """The last option taken, or END for the full run."""
    consult_cost: Floats
    consult_latency: Floats
    consults: Ints

    def result(self, field: str) -> Floats:
        """The `reward`, `cost`, `latency`, `steps` or `path` of the path taken, without consults."""
        taken = np.append(self.forest.options[field], 0)[self.option]
        return np.asarray(np.where(self.option == END, self.forest.roots[field], taken))

    @cached_property
    def reward(self) -> Floats:
        return self.result("reward")

    @cached_property
    def cost(self) -> Floats:
        return self.result("cost") + self.consult_cost

    @property
    def loss(self) -> Floats:
        return np.asarray(np.maximum(self.forest.roots["reward"] - self.reward, 0))

    @property
    def accuracy(self) -> Floats:
        return np.asarray(self.reward.mean(axis=-1))

    @property
    def saving(self) -> Floats:
        """Net of consults, as a ratio of sums."""
        full = self.forest.roots["cost"].sum()
        return np.asarray((full - self.cost.sum(axis=-1)) / (full or 1))


@dataclass(frozen=True)
class Scored:
    """One policy's scores for every option of a forest."""

    forest: Forest
    scores: Floats
    """One per row of `forest.options`."""
    preference: Floats
    """Of several open options at a node, the one with the largest is taken."""
    consults: "Consults | None" = None

    @classmethod
    def of(cls, policy: Policy, forest: Forest, savings: Mapping[Action, float]) -> Self:
        """Score `forest` with a fitted policy. `savings` are the training forest's `mean_savings`."""
        consults = Consults.of(policy, forest) if policy.question else None
        scores = np.full(len(forest.options), BLOCKED)
        for action, rows, points in forest.batches:
            scores[rows] = policy.score(points, action)
        if np.isnan(scores).any():
            raise ValueError("a score is NaN")
        return cls(forest, scores, preference(policy, forest, scores, savings), consults)

    def rescored(self, scores: Floats) -> Self:
        """With other scores and the same preference, whose order of deciding is then worked out once for both."""
        other = replace(self, scores=scores)
        vars(other)["_layers"] = self._layers
        return other

    def replay(self, thresholds: Thresholds) -> Outcomes:
        swept = self.sweep(self.table([thresholds]))
        return Outcomes(
            self.forest, swept.option[0], swept.consult_cost[0], swept.consult_latency[0], swept.consults[0]
        )

    def table(self, points: Sequence[Thresholds]) -> Floats:
        """Operating points in the form that `sweep` takes."""
        actions = self.forest.actions
        rows = [[thresholds.get(action, OFF) for action in actions] for thresholds in points]
        return np.array(rows, float).reshape(len(points), len(actions))

    def sweep(self, thresholds: Floats) -> Outcomes:
        """Replay many operating points at once: a row of `thresholds` for each, a column per `forest.actions`."""
        forest, width = self.forest, len(thresholds)
        # No score reaches NaN, and BLOCKED lies below LOWEST.
        limits = np.ascontiguousarray(np.where(thresholds < OFF, np.maximum(thresholds, LOWEST), np.nan).T)
        # The extra last row takes what is sent on to END.
        reached = np.zeros((len(forest.nodes) + 1, width), bool)
        reached[forest.roots["node"]] = True
        taken = np.full((len(forest.traces), width), END, np.int32)
        bill, actions, onward = _Bill(self, limits), forest.options["action"], forest.options["next"]
        for nodes, ranks in self._layers:
            undecided = reached[nodes]
            may_act = bill.ask(nodes, ranks, undecided)
            for at, rows in ranks:
                takes = (self.scores[rows, None] >= limits[actions[rows]]) & undecided[at] & may_act[at]
                undecided[at] &= ~takes
                reached[onward[rows]] = takes
                # A later option of a trace has a larger number.
                traces = forest.nodes["trace"][nodes[at]]
                taken[traces] = np.maximum(taken[traces], takes * (rows[:, None] + 1).astype(np.int32) - 1)
            reached[forest.nodes["next"][nodes]] = undecided
        return Outcomes(forest, taken.T.astype(np.intp), bill.cost.T, bill.latency.T, bill.asked.T)

    @cached_property
    def _layers(self) -> list[tuple[Ints, list["_Rank"]]]:
        """The first node of every trace, then the second, and so on. A node comes after the one that leads to it."""
        owners = self.forest.options["node"]
        best_first = np.lexsort((self.preference, -owners))[::-1]
        starts = np.searchsorted(owners, np.arange(len(self.forest.nodes) + 1))
        layers = []
        for nodes in turns(self.forest.nodes["trace"]):
            counts = starts[nodes + 1] - starts[nodes]
            places = [np.flatnonzero(counts > rank) for rank in range(counts.max())]
            layers.append((nodes, [_Rank(at, best_first[starts[nodes[at]] + rank]) for rank, at in enumerate(places)]))
        return layers


def preference(policy: Policy, forest: Forest, scores: Floats, savings: Mapping[Action, float]) -> Floats:
    """`Scored.preference` for these scores."""
    if policy.prefers_score:
        return scores
    return np.take([savings.get(action, 0.0) for action in forest.actions], forest.options["action"])


class _Rank(NamedTuple):
    """The most preferred option of each node in a layer, or the second, and so on."""

    at: Ints
    """The nodes' places in the layer."""
    rows: Ints


class _Bill:
    """The consults of a sweep so far: a row per trace and a column per operating point."""

    def __init__(self, scored: Scored, limits: Floats) -> None:
        self.forest, self.consults, self.limits = scored.forest, scored.consults, limits
        shape = len(self.forest.traces), limits.shape[1]
        self.cost, self.latency, self.asked = np.zeros(shape), np.zeros(shape), np.zeros(shape, np.intp)
        self.paid = np.zeros((len(self.forest.nodes) + 1, shape[1]), bool)

    def ask(self, nodes: Ints, ranks: list[_Rank], reached: Flags) -> Flags:
        """Pay for the questions asked at `nodes`. Returns where the policy has the reply that it needs to act."""
        consults = self.consults
        if consults is None:
            return reached
        traces, replies = self.forest.nodes["trace"][nodes], consults.reply[nodes]
        asks = np.zeros_like(reached)
        for at, rows in ranks:
            asks[at] |= consults.gate[nodes[at], None] >= self.limits[self.forest.options["action"][rows]]
        asks &= reached & (replies != END)[:, None] & (self.asked[traces] < consults.limit)
        new = asks & ~self.paid[replies]
        self.paid[replies] |= new
        self.cost[traces] += new * consults.cost[nodes, None]
        self.latency[traces] += np.where(new, consults.latency[nodes, None], 0)
        self.asked[traces] += new
        return np.asarray(asks | (replies == END)[:, None])


class MissingConsultError(UnavailableError):
    """A policy's question has no stored reply."""


@dataclass(frozen=True)
class Consults:
    """What a policy's question costs at each node."""

    reply: Ints
    """The first node that holds the same reply, or END where there is nothing to ask."""
    gate: Floats
    cost: Floats
    latency: Floats
    limit: float

    @classmethod
    def of(cls, policy: Policy, forest: Forest) -> Self:
        assert policy.question
        stored = cls.stored(policy.question, forest)
        gate = np.zeros(len(forest.nodes))
        for batch in turns(forest.tasks[forest.nodes["trace"]]):
            gate[batch] = policy.gate([forest.points[node] for node in batch.tolist()])
        return replace(stored, gate=gate)

    @classmethod
    def stored(cls, question: Question, forest: Forest) -> Self:
        """With the question asked everywhere. Raises `MissingConsultError`."""
        size = len(forest.nodes)
        reply, cost, latency = np.full(size, END), np.zeros(size), np.zeros(size)
        first: dict[tuple[int, str], int] = {}
        for node, (trace, point) in enumerate(zip(forest.nodes["trace"].tolist(), forest.points, strict=True)):
            stored = point.consults.get(question.name)
            if stored and stored.version == question.version:
                reply[node] = first.setdefault((trace, stored.prompt_hash), node)
                cost[node], latency[node] = forest.cost(stored), np.nan if stored.latency is None else stored.latency
            elif question.request(point) is not None:
                raise MissingConsultError(f"no stored reply to its question for {forest.traces[trace].task_id}")
        return cls(reply, np.full(size, np.inf), cost, latency, question.limit or np.inf)
