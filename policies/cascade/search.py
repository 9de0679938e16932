"""The cascade's gate thresholds, and the search over every vector of recall budgets."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property
from typing import Literal, Self

import numpy as np

from skipbench.contracts.policy import OFF
from skipbench.replay.forest import Flags, Floats, Ints
from skipbench.stats.bounds import exact_lower
from skipbench.stats.pvalues import DELTA

Bound = Literal["clopper-pearson", "conformal"]
Rule = Literal["margin", "certified"]

BUDGETS = (0.85, 0.90, 0.95, 0.98, 0.99, 1.0)
MARGIN = Fraction(2, 100)


@dataclass(frozen=True)
class Episodes:
    """A row per episode and a column per gate. A gate aborts an episode whose score is above its threshold."""

    scores: Floats
    """Minus infinity where the episode does not come to the gate."""
    remaining: Floats
    """What an abort there saves."""
    success: Flags
    cost: Floats

    def select(self, keep: Flags) -> Self:
        return type(self)(self.scores[keep], self.remaining[keep], self.success[keep], self.cost[keep])

    def replay(self, thresholds: Floats) -> tuple[float, float]:
        """Recall and saving. Of several gates that would abort, the earliest has the most remaining."""
        aborts = self.scores > thresholds
        recall = 1 - aborts[self.success].any(axis=1).sum() / max(self.success.sum(), 1)
        return float(recall), float((self.remaining * aborts).max(axis=1).sum() / (self.cost.sum() or 1))


def gate_thresholds(calibration: Episodes, bound: Bound, budgets: tuple[float, ...] = BUDGETS) -> Floats:
    """A row per gate and a column per budget, from the successes that come to that gate."""
    table = np.full((calibration.scores.shape[1], len(budgets)), OFF)
    for row, column in zip(table, calibration.scores[calibration.success].T, strict=True):
        scores = np.sort(column[column > -np.inf])
        for at, budget in enumerate(budgets):
            size = len(scores)
            rank = math.ceil((size + 1) * _exact(budget)) if bound == "conformal" else _fewest_certified(size, budget)
            if rank <= size:
                row[at] = scores[rank - 1]
    return table


class Search:
    """Every choice of one threshold per gate, replayed on `validation` at once.

    `table` has a row per gate, rising to OFF. An episode passes a gate from some column on, so the vectors that it
    survives form a box, and running sums over a histogram of the boxes' corners count the survivors of every vector.
    """

    def __init__(self, validation: Episodes, table: Floats) -> None:
        self._table, self._shape = table, (table.shape[1],) * len(table)
        corners = (validation.scores[:, :, None] > table).sum(axis=2)
        self.successes = int(validation.success.sum())
        self.kept = self._over_boxes(corners, validation.success)
        """For each vector, in lexicographic order, the successes that pass every gate."""
        # Passing its j-th gate makes an episode pay for the stretch from there to its next gate, or to its end.
        order = np.argsort(-validation.remaining, axis=1, kind="stable")
        remaining = np.take_along_axis(validation.remaining, order, axis=1)
        passed = np.argsort(order, axis=1)[:, None, :] <= np.arange(len(table))[:, None]
        paid = self._over_boxes(corners[:, None, :] * passed, -np.diff(remaining, axis=1, append=0))
        self.saved = (paid[-1] - paid) / (validation.cost.sum() or 1)

    def best(self, target: float, rule: Rule, *, single_gate: bool = False) -> Floats | None:
        """The thresholds that save most among those that `rule` accepts at the recall `target`. None abstains.

        Ties go to the higher recall, then to the lexicographically larger vector.
        """
        open_ = (self.kept >= fewest_kept(self.successes, target, rule)) & (self.saved > 0)
        vectors = np.flatnonzero(open_ & self._single if single_gate else open_)
        if not (self.successes and len(vectors)):
            return None
        # Rounded, so that the order of a float sum breaks no tie.
        for merit in (self.saved.round(12), self.kept):
            vectors = vectors[merit[vectors] == merit[vectors].max()]
        return np.asarray(self._table[np.arange(len(self._table)), np.unravel_index(vectors[-1], self._shape)])

    @cached_property
    def _single(self) -> Flags:
        on = np.indices(self._shape, np.int8) < self._table.shape[1] - 1
        return np.ravel(on.sum(axis=0)) <= 1

    def _over_boxes(self, corners: Ints, weights: Floats | Flags) -> Floats:
        cells = np.ravel_multi_index(tuple(corners.reshape(-1, len(self._shape)).T), self._shape)
        sums = np.bincount(cells, weights.ravel(), math.prod(self._shape)).astype(float).reshape(self._shape)
        for axis in range(sums.ndim):
            np.cumsum(sums, axis, out=sums)
        return sums.ravel()


def fewest_kept(successes: int, target: float, rule: Rule) -> int:
    """How many of `successes` a vector must keep under `rule`. More than there are if the target is out of reach."""
    if rule == "certified":
        return _fewest_certified(successes, target)
    return math.ceil(successes * min(_exact(target) + MARGIN, Fraction(1)))


def successes_needed(target: float) -> int:
    """The fewest successes that can certify the recall `target`, with none lost."""
    return math.ceil(math.log(DELTA) / math.log(target))


@cache
def _fewest_certified(successes: int, target: float) -> int:
    return bisect_left(range(successes + 1), target, key=lambda kept: exact_lower(kept, successes, DELTA))


def _exact(share: float) -> Fraction:
    """The decimal that was meant: 0.07 for 1 - 0.93."""
    return Fraction(f"{share:.12f}")
