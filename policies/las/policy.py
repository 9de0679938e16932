"""LAS, from "LLM-as-Scheduler" (Xiang et al., ACL 2026): a cheap gate in front of a scheduler, and its ablations."""

from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np

from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, OperatingPoint, Policy, Question, Thresholds
from skipbench.policies.las.gate import fit_gate, gate_values
from skipbench.policies.las.scheduler import SCHEDULER, chosen, open_routes
from skipbench.replay.forest import Floats, Forest
from skipbench.replay.scored import Scored

GRID = [step / 100 for step in range(101)]
MAX_ACCURACY_LOSS = 0.01


class LASGate(Policy):
    """LAS without its scheduler: exit wherever the gate reaches its threshold."""

    adapted = True

    def fit(self, train: Forest) -> Self:
        self.gate_ = fit_gate(train)
        return self

    def score(self, points: Sequence[Point], action: Action) -> Floats:
        return self._gate_where(points, [found.get("early_exit") == action for found in open_routes(points)])

    def grid(self, train: Scored) -> list[Thresholds]:
        """The gate has one threshold for every step."""
        return [dict.fromkeys(train.forest.actions, threshold) for threshold in GRID]

    def calibrate(self, calibration: Scored, risk: float) -> OperatingPoint:
        """The largest net saving that costs at most a point of accuracy; of equals, the highest threshold."""
        grid = self.grid(calibration)
        swept = calibration.sweep(calibration.table(grid))
        lost = calibration.forest.roots["reward"].mean() - swept.accuracy
        saving = np.where(lost <= MAX_ACCURACY_LOSS + 1e-9, swept.saving, 0)
        if saving.max() > 0:
            return OperatingPoint(grid[np.flatnonzero(saving == saving.max())[-1]])
        if swept.saving.max() > 0:
            return OperatingPoint({}, "every gate threshold that saves tokens loses more than a point of accuracy")
        return OperatingPoint({}, "no gate threshold gives a net saving on the calibration tasks")

    def _gate_where(self, points: Sequence[Point], wanted: list[bool]) -> Floats:
        values, rows = np.full(len(points), BLOCKED), np.flatnonzero(wanted)
        values[rows] = gate_values(self.gate_, [points[row] for row in rows.tolist()])
        return values


class LAS(LASGate):
    """Where the gate reaches its threshold, a scheduler model chooses to exit, jump or continue."""

    question: ClassVar[Question | None] = SCHEDULER

    def score(self, points: Sequence[Point], action: Action) -> Floats:
        return self._gate_where(points, [option == action for option in chosen(points)])

    def gate(self, points: Sequence[Point]) -> Floats:
        return self._gate_where(points, [bool(found) for found in open_routes(points)])


class LASScheduler(Policy):
    """LAS without its gate: the scheduler is asked wherever it has a choice."""

    adapted = True
    question: ClassVar[Question | None] = SCHEDULER

    def score(self, points: Sequence[Point], action: Action) -> list[float]:
        return [1.0 if option == action else BLOCKED for option in chosen(points)]

    def gate(self, points: Sequence[Point]) -> list[float]:
        return [1.0 if found else BLOCKED for found in open_routes(points)]

    def grid(self, train: Scored) -> list[Thresholds]:
        return [dict.fromkeys(train.forest.actions, 0.5)]
