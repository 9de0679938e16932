"""What the router baselines share: one decision between running a step and leaving it out."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, Policy
from skipbench.policies.guards import guard_passes
from skipbench.policies.settings import check_flags
from skipbench.replay.forest import Floats

# Matrix products differ in their last digits with the size of the batch.
_DECIMALS = 12


class Router(Policy):
    """Its first action ends the decisions. `guard` adds LW2S's guards, as an ablation."""

    adapted = True

    def __init__(self, *, guard: bool = False) -> None:
        check_flags(guard=guard)
        self.guard = guard

    @abstractmethod
    def safety(self, points: Sequence[Point], action: Action) -> ArrayLike:
        """The scores of `action` at points where the router may take it. There is at least one."""

    def may_take(self, point: Point, action: Action) -> bool:
        return not point.taken and (not self.guard or guard_passes(point, action))

    def score(self, points: Sequence[Point], action: Action) -> Floats:
        scores = np.full(len(points), BLOCKED)
        if rows := [row for row, point in enumerate(points) if self.may_take(point, action)]:
            scores[rows] = self.safety([points[row] for row in rows], action)
        return scores.round(_DECIMALS)

    def gate(self, points: Sequence[Point]) -> list[float]:
        """No question is paid for where its reply could change nothing."""
        return [np.inf if any(self.may_take(point, each) for each in point.options) else BLOCKED for point in points]
