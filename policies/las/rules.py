"""A rule router over step envelopes, with a budget and a deadline, in place of LAS's scheduler."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, OperatingPoint, Policy, UnavailableError
from skipbench.errors import InputError
from skipbench.policies.guards import guard_passes
from skipbench.policies.las.gate import fit_gate, gate_values
from skipbench.policies.las.scheduler import open_routes
from skipbench.policies.las.signals import answered, tokens_spent
from skipbench.replay.forest import Forest
from skipbench.replay.scored import Scored

EXIT_CONFIDENCE = 0.85
VERIFY_CONFIDENCE = 0.55

Decision = Literal["exit", "repair", "fail", "verify", "reroute"]


class Envelope(NamedTuple):
    """What the router knows of the newest answer."""

    confidence: float
    tests_passed: bool | None = None
    error: str | None = None


class State(NamedTuple):
    envelope: Envelope | None
    budget: float = math.inf
    """Tokens left."""
    deadline: float = math.inf
    """Seconds left."""


def route(state: State) -> Decision:
    """The first rule that matches decides."""
    envelope = state.envelope
    if envelope is None:
        return "fail"
    if envelope.tests_passed and envelope.confidence >= EXIT_CONFIDENCE:
        return "exit"
    if envelope.error in ("syntax", "runtime"):
        return "repair"
    if state.budget <= 0 or state.deadline <= 0:
        return "fail"
    return "verify" if envelope.confidence >= VERIFY_CONFIDENCE else "reroute"


class LASRules(Policy):
    """Exit on passed tests and a confident gate; stop when the budget or the deadline is spent.

    `budget` is in tokens per task, by default twice the mean of a full training run. `deadline` is in seconds.
    """

    adapted = True
    tracks = ("single", "multi", "abort")

    def __init__(self, *, budget: float | None = None, deadline: float | None = None) -> None:
        self.budget = budget
        self.deadline = deadline

    def fit(self, train: Forest) -> Self:
        for name, value in self.settings().items():
            if value is not None and not (isinstance(value, int | float) and value >= 0):
                raise InputError(f"the setting {name} of las-rules must be a number, 0 or more, not {value!r}")
        if self.deadline is not None and np.isnan(train.roots["latency"]).any():
            raise UnavailableError("a deadline needs the latency of every call, and these traces lack some")
        self.gate_ = fit_gate(train)
        full = [tokens_spent([trace.calls[index] for index in trace.full.calls]) for trace in train.traces]
        self.budget_ = 2 * sum(full) / max(len(full), 1) if self.budget is None else self.budget
        return self

    def score(self, points: Sequence[Point], action: Action) -> list[float]:
        exits = [found.get("early_exit") for found in open_routes(points)]
        rows = [row for row, way_out in enumerate(exits) if action.kind == "abort" or action == way_out]
        confidences = np.maximum(gate_values(self.gate_, [points[row] for row in rows]), 0).tolist()
        scores = [BLOCKED] * len(points)
        for row, confidence in zip(rows, confidences, strict=True):
            state = self._state(points[row], confidence)
            # Only the abort track can give a task up. On the others a failed task stops with the answer that it has.
            if route(state) == "fail":
                scores[row] = 1.0
            elif action.kind != "abort" and state.envelope and state.envelope.tests_passed:
                # The threshold completes the exit rule, so a certificate can choose another.
                scores[row] = confidence
        return scores

    def calibrate(self, calibration: Scored, risk: float) -> OperatingPoint:
        best = calibration.scores.max(initial=BLOCKED)
        note = f"its confidence reaches {best:.2f} at most, and an exit needs {EXIT_CONFIDENCE}"
        thresholds = dict.fromkeys(calibration.forest.actions, EXIT_CONFIDENCE)
        return OperatingPoint(thresholds, note if BLOCKED < best < EXIT_CONFIDENCE else None)

    def _state(self, point: Point, confidence: float) -> State:
        newest = answered(point) or point.calls[-1]
        # Where there are no tests, the domain guard stands in for them.
        tested = newest.visible_tests is not None
        passed = newest.visible_tests == 1 if tested else guard_passes(point, Action("exit", point.step))
        elapsed = sum(call.latency or 0.0 for call in point.calls)
        return State(
            Envelope(confidence, passed, newest.signals.get("error")),
            self.budget_ - tokens_spent(point.calls),
            math.inf if self.deadline is None else self.deadline - elapsed,
        )
