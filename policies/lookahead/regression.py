"""Regressions for rare events: groups of rows borrow from each other, and words are boiled down to a score."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.special import expit

from skipbench.policies.lookahead.signals import BUCKETS
from skipbench.replay.forest import Floats, Ints

ROUNDS = 6
GROUP_PENALTY = 3
"""How many times harder a group's own slopes are shrunk than the shared ones."""
INTERCEPT_PENALTY = 1.0
SHARED_INTERCEPT_PENALTY = 0.05
WORD_PENALTY = 20
"""A word must occur in about this many tasks to earn half its weight."""


def fit_groups(
    inputs: Floats, groups: Ints, targets: Floats, weights: Floats, penalty: float, link: Literal["logit", "log"]
) -> Floats:
    """Coefficients for each group, shrunk towards shared ones that are shrunk towards 0, by Newton's method.

    Rows are sorted by group, and the first column of `inputs` is all ones.
    """
    bounds = np.searchsorted(groups, np.arange(groups[-1] + 2)).tolist()
    parts = list(map(slice, bounds, bounds[1:]))
    overall = (targets @ weights + 0.5) / (weights.sum() + 1)
    mean = np.full(len(targets), overall) if link == "logit" else (targets + overall) / 2
    linear = np.log(mean / (1 - mean) if link == "logit" else mean)
    slopes = np.full(inputs.shape[1] - 1, penalty)
    shared, own = np.append(SHARED_INTERCEPT_PENALTY, slopes), np.append(INTERCEPT_PENALTY, GROUP_PENALTY * slopes)
    for _ in range(ROUNDS):
        spread = weights * (mean * (1 - mean) if link == "logit" else mean)
        weighted, working = inputs.T * spread, spread * linear + weights * (targets - mean)
        inverses = np.linalg.inv(np.array([weighted[:, part] @ inputs[part] for part in parts]) + np.diag(own))
        pulls = np.array([working[part] @ inputs[part] for part in parts])
        alone = np.einsum("gij,gj->gi", inverses, pulls)
        # Each group's coefficients are linear in the shared ones, so those can be solved for first.
        curvature = np.diag(shared + len(parts) * own) - own[:, None] * inverses.sum(axis=0) * own
        coefficients = alone + inverses @ (own * np.linalg.solve(curvature, own * alone.sum(axis=0)))
        linear = np.einsum("ij,ij->i", inputs, coefficients[groups]).clip(-12, 8)
        mean = expit(linear) if link == "logit" else np.exp(linear)
    return np.asarray(coefficients)


def residuals(groups: Ints, targets: Floats, weights: Floats) -> Floats:
    """`targets` less the mean of their group, times `weights`."""
    means = np.bincount(groups, targets * weights) / np.maximum(np.bincount(groups, weights), 1e-12)
    return np.asarray((targets - means[groups]) * weights)


class Bags:
    """The hashed words of several points."""

    def __init__(self, words: Sequence[Ints]) -> None:
        self.sizes = np.array(list(map(len, words)), np.intp)
        self.words, self.owners = np.concatenate(words), np.repeat(np.arange(len(words)), self.sizes)

    def score(self, weights: Floats) -> Floats:
        return self._totals(weights[self.words])

    def fit(self, targets: Floats, weights: Floats, folds: Ints) -> tuple[Floats, Floats]:
        """A weight for each word, and each point's score by weights that were fitted without its fold."""
        cells, count = np.repeat(folds, self.sizes) * 2 * BUCKETS + self.words, folds.max() + 1
        # Centred in each fold, or the other folds' mean would betray this one's.
        sums, uses = (
            np.bincount(cells, np.repeat(values, self.sizes), count * 2 * BUCKETS).reshape(count, -1)
            for values in (residuals(folds, targets, weights), weights)
        )
        all_sums, all_uses = sums.sum(axis=0), uses.sum(axis=0) + WORD_PENALTY
        return all_sums / all_uses, self._totals(((all_sums - sums) / (all_uses - uses)).ravel()[cells])

    def _totals(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.owners, values, len(self.sizes)) / np.sqrt(np.maximum(self.sizes, 1)))
