"""LW2S, from "Learning What to Skip" (arXiv 2609.30734): a safety model per action, guarded and calibrated."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, OperatingPoint, Policy
from skipbench.policies.guards import guard_for, guard_passes
from skipbench.policies.lw2s.calibration import calibrate
from skipbench.policies.lw2s.failures import failure_classes
from skipbench.policies.prefix_model import Classifier, Space, fit_classifier, fit_space, matrix, predict
from skipbench.policies.settings import check_flags
from skipbench.replay.forest import Floats, Forest
from skipbench.replay.scored import Outcomes, Scored


class LW2S(Policy):
    """Learned skipping of one step, under domain guards and a Wilson bound on degradation.

    The settings are ablations. Without `learned` only guarded actions are taken, and all score 1. Without `calibrated`
    every threshold is 0.5. Without `fall_through` nothing is left out once a validator has run. With `all_tasks` a
    stage is calibrated on every task, instead of on those that the earlier stages let through.
    """

    def __init__(
        self,
        *,
        guards: bool = True,
        learned: bool = True,
        calibrated: bool = True,
        fall_through: bool = True,
        all_tasks: bool = False,
    ) -> None:
        check_flags(
            guards=guards, learned=learned, calibrated=calibrated, fall_through=fall_through, all_tasks=all_tasks
        )
        self.guards = guards
        self.learned = learned
        self.calibrated = calibrated
        self.fall_through = fall_through
        self.all_tasks = all_tasks

    def fit(self, train: Forest) -> Self:
        offered = {action: train.examples(action) for action in train.actions}
        self.savings_ = {
            action: saving for action, saving in train.mean_savings.items() if saving > 0 and offered[action].points
        }
        self.models_: dict[Action, Classifier] = {}
        # Actions that are offered at the same points share their features.
        encoded: dict[bytes, tuple[Space, Any]] = {}
        for action in self.savings_ if self.learned else ():
            examples = offered[action]
            nodes = train.options["node"][examples.options].tobytes()
            if nodes not in encoded:
                space = fit_space(examples.points)
                encoded[nodes] = space, matrix(space, examples.points)
            self.models_[action] = fit_classifier(*encoded[nodes], examples.safe)
        return self

    def score(self, points: Sequence[Point], action: Action) -> Floats:
        scores = np.full(len(points), BLOCKED)
        if action in self.savings_:
            rows = [row for row, point in enumerate(points) if not point.taken and self._may_take(point, action)]
            scores[rows] = predict(self.models_[action], [points[row] for row in rows]) if self.learned else 1.0
        return scores

    def calibrate(self, calibration: Scored, risk: float) -> OperatingPoint:
        if not self.calibrated:
            return super().calibrate(calibration, risk)
        return calibrate(calibration, self.savings_, risk, all_tasks=self.all_tasks)

    def diagnose(self, outcomes: Outcomes, scored: Scored) -> dict[str, Any]:
        return {"failure_classes": failure_classes(outcomes)}

    def _may_take(self, point: Point, action: Action) -> bool:
        guard = guard_for(point, action)
        if guard is None:
            return self.learned
        return (self.fall_through or guard == "verifier") and (not self.guards or guard_passes(point, action))
