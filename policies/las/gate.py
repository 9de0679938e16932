"""LAS's gate: a weighted sum of a trained judge, agreement, scripted checks and each role's record."""

from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np
from msgspec.structs import replace

from skipbench.contracts.choices import Point
from skipbench.contracts.policy import BLOCKED
from skipbench.policies.embeddings import DIMENSIONS, Vectors, embed
from skipbench.policies.las.signals import agreement, answered, output, specification
from skipbench.policies.memo import per_point
from skipbench.replay.forest import Flags, Floats, Forest
from skipbench.stats.logistic import sigmoid
from skipbench.traces.model import Trace


class Weights(NamedTuple):
    judge: float
    agreement: float
    specification: float
    history: float


MBPP = Weights(judge=0.85, agreement=0.07, specification=0.06, history=0.02)
GSM8K = Weights(judge=0.75, agreement=0.14, specification=0.0, history=0.11)


class Gate(TypedDict):
    """What is learned: the judge's weights, for the embeddings and for each role, and each role's accuracy."""

    embedding: Floats
    roles: dict[str, float]
    bias: float
    history: dict[str, float]


class _Reading(NamedTuple):
    role: str
    task: str | None
    output: str
    weights: Weights
    agreement: float
    specification: float


def gate_value(weights: Weights, judge: float, agreement: float, specification: float, history: float) -> float:
    return (
        weights.judge * judge
        + weights.agreement * agreement
        + weights.specification * specification
        + weights.history * history
    )


def fit_gate(train: Forest) -> Gate:
    """Learn from each answer that is current at a point of a full run and that some recorded path grades."""
    graded: dict[tuple[int, str], tuple[_Reading, bool]] = {}
    nodes = np.flatnonzero(train.nodes["depth"] == 0)
    points = [train.points[node] for node in nodes.tolist()]
    for number, point, reading in zip(train.nodes["trace"][nodes].tolist(), points, _read(points), strict=True):
        known = reading is None or (number, reading.role) in graded
        if reading and not known and (reward := _reward(train.traces[number], point)) is not None:
            graded[number, reading.role] = reading, reward == 1
    readings = [reading for reading, _ in graded.values()]
    return _fit(readings, np.array([correct for _, correct in graded.values()], bool))


def gate_values(gate: Gate, points: Sequence[Point]) -> Floats:
    """The gate's value at each point, from 0 to 1; `BLOCKED` where there is no answer yet."""
    readings = {row: reading for row, reading in enumerate(_read(points)) if reading}
    logits = np.array([gate["bias"] + gate["roles"].get(reading.role, 0.0) for reading in readings.values()])
    if readings and gate["embedding"].any():
        logits += np.einsum("ij,j->i", _embedded(list(readings.values())), gate["embedding"])
    values = np.full(len(points), BLOCKED)
    values[list(readings)] = [
        gate_value(it.weights, judge, it.agreement, it.specification, gate["history"].get(it.role, 0.5))
        for it, judge in zip(readings.values(), sigmoid(logits).tolist(), strict=True)
    ]
    return values


@per_point
def _read(point: Point) -> _Reading | None:
    current = answered(point)
    if current is None:
        return None
    weights = MBPP if point.domain == "code" else GSM8K
    scripted = agreement(point, current), specification(current, point.domain)
    return _Reading(current.step, point.task, output(current, point.domain), weights, *scripted)


def _reward(trace: Trace, point: Point) -> float | None:
    """The reward of a path that ends on the answer that is current at `point`."""
    current = point.current
    assert current
    for path in trace.paths:
        if path.exit_before == point.step and not path.skipped:
            return path.reward
    for path in trace.paths:
        calls = tuple([trace.calls[index] for index in path.calls])
        named = (call for call in calls if call.step == path.answer_from)
        final = next(named, None) or replace(point, calls=calls).current
        if final and path.response is None and (final is current or (final.answer and final.answer == current.answer)):
            return path.reward
    return None


def _fit(readings: list[_Reading], correct: Flags) -> Gate:
    names, role = np.unique([reading.role for reading in readings], return_inverse=True)
    roles, one_hot = names.tolist(), role[:, None] == np.arange(len(names))
    accuracy = ((one_hot & correct[:, None]).sum(axis=0) + 1) / (one_hot.sum(axis=0) + 2)
    history = dict(zip(roles, accuracy.tolist(), strict=True))
    if correct.all() or not correct.any():
        odds = (correct.sum() + 1) / ((~correct).sum() + 1)
        return Gate(embedding=np.zeros(2 * DIMENSIONS), roles={}, bias=float(np.log(odds)), history=history)
    from sklearn.linear_model import LogisticRegression

    judge = LogisticRegression(max_iter=1000).fit(np.hstack([_embedded(readings), one_hot]), correct)
    embedding, by_role = np.split(judge.coef_[0].astype(float), [2 * DIMENSIONS])
    offsets = dict(zip(roles, by_role.tolist(), strict=True))
    return Gate(embedding=embedding, roles=offsets, bias=float(judge.intercept_[0]), history=history)


def _embedded(readings: list[_Reading]) -> Vectors:
    """The embeddings of task and output, side by side. A withheld task is the empty text."""
    texts = [text for reading in readings for text in (reading.task or "", reading.output)]
    return embed(texts).reshape(len(readings), 2 * DIMENSIONS)
