"""Logistic regression by Newton's method, in the smaller of the space of rows and the space of features.

A study fits over a thousand probes with more features than rows, on which scikit-learn's solvers are slow.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

Floats = NDArray[np.float64]

MAX_STEPS = 100
# Each step squares the error, so after one this small the log-odds are right to about 1e-5.
SMALL_STEP = 3e-3
_FLATTEST = 1e-12


def sigmoid(logits: NDArray[Any]) -> NDArray[Any]:
    """The logistic function. Unlike `expit` it reaches exactly 0, as it does 1, within 40 of the middle."""
    return np.asarray(0.5 + 0.5 * np.tanh(logits / 2))


def fit_logistic(rows: Floats, events: Floats, trials: Floats) -> tuple[Floats, float]:
    """The weights and bias that minimise the log-loss of `events` in `trials` plus half the squared weights."""
    ridge = _ridge_over_rows(rows) if rows.shape[1] > len(rows) else _ridge_over_features(rows)
    # The weights, then the bias.
    fit, odds, loss = np.zeros(rows.shape[1] + 1), np.zeros(len(rows)), np.inf
    for _ in range(MAX_STEPS):
        chance = expit(odds)
        curvature = trials * np.maximum(chance * (1 - chance), _FLATTEST)
        step = ridge(curvature, odds + (events - trials * chance) / curvature) - fit
        change = rows @ step[:-1] + step[-1]
        while True:
            weights, moved = fit[:-1] + step[:-1], odds + change
            new_loss = weights @ weights / 2 + trials @ np.logaddexp(0, moved) - events @ moved
            settled = np.abs(change).max() < SMALL_STEP
            if settled or not new_loss > loss:
                break
            step, change = step / 2, change / 2
        fit, odds, loss = fit + step, moved, new_loss
        if settled:
            break
    return fit[:-1], float(fit[-1])


def _ridge_over_features(rows: Floats) -> Callable[[Floats, Floats], Floats]:
    """Weighted ridge regression with a free bias, as a function of the rows' weights and targets."""
    design, penalty = np.column_stack([rows, np.ones(len(rows))]), np.diag([1.0] * rows.shape[1] + [0.0])

    def ridge(weights: Floats, targets: Floats) -> Floats:
        weighted = design.T * weights
        return np.asarray(np.linalg.solve(weighted @ design + penalty, weighted @ targets), float)

    return ridge


def _ridge_over_rows(rows: Floats) -> Callable[[Floats, Floats], Floats]:
    """The same, in its dual form."""
    gram = rows @ rows.T

    def ridge(weights: Floats, targets: Floats) -> Floats:
        system = gram.copy()
        system[np.diag_indices_from(system)] += 1 / weights
        factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
        of_targets, of_ones = cho_solve(factor, np.column_stack([targets, np.ones(len(rows))]), check_finite=False).T
        bias = of_targets.sum() / of_ones.sum()
        return np.append((of_targets - bias * of_ones) @ rows, bias)

    return ridge
