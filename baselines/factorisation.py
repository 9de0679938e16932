"""RouteLLM's matrix factorisation, for the two arms "run" and "skip"."""

import math

import numpy as np

from skipbench.baselines.adam import Adam, Array, Weights, linear_layer
from skipbench.replay.forest import Flags, Floats
from skipbench.stats.logistic import sigmoid

RANK = 128
RATE, WEIGHT_DECAY = 3e-4, 1e-5
BATCH, EPOCHS = 64, 100
NOISE = 0.02

_SIGNS = np.array([[1], [-1]], np.float32)


def factorise(vectors: Floats, run_wins: Flags, rng: np.random.Generator) -> Floats:
    """The direction whose product with a vector is the log-odds that running wins: with two arms it is linear."""
    # A column that is always zero, such as the task's where it is withheld, would keep its random initial weights.
    used = vectors.any(axis=0)
    direction = np.zeros(vectors.shape[1])
    if not used.any():
        return direction
    inputs, labels = vectors[:, used].astype(np.float32), run_wins.astype(np.float32)
    initial = {
        "arms": rng.standard_normal((2, RANK)),
        "projection": linear_layer(rng, inputs.shape[1], RANK).T,
        "classifier": linear_layer(rng, RANK, 1).ravel(),
    }
    adam = Adam(initial, RATE, WEIGHT_DECAY)
    for _ in range(EPOCHS):
        order = rng.permutation(len(inputs))
        for start in range(0, len(order), BATCH):
            batch = order[start : start + BATCH]
            line = as_direction(adam.weights)
            backward(adam.weights, noisy_gradient(line, inputs[batch], labels[batch], rng), adam.gradients)
            adam.step()
    direction[used] = as_direction(adam.weights)
    return direction


def as_direction(weights: Weights) -> Array:
    """`d` such that `d · x` is `classifier · ((run - skip) * (projection @ x))`, with both arms at unit length."""
    run, skip = weights["arms"] / _lengths(weights["arms"])
    direction: Array = (weights["classifier"] * (run - skip)) @ weights["projection"]
    return direction


def noisy_gradient(direction: Array, inputs: Array, labels: Array, rng: np.random.Generator) -> Array:
    """Of the mean cross-entropy by `direction`, with Gaussian noise on every number in `inputs`.

    Only the noise along `direction` moves a logit. The rest enters as a weighted sum, which is one Gaussian vector, so
    drawing just those gives the same distribution from a sixtieth of the draws.
    """
    length = math.sqrt(direction @ direction)
    unit = direction / length
    along = NOISE * rng.standard_normal(len(inputs), np.float32)
    errors = (sigmoid(inputs @ direction + length * along) - labels) / len(inputs)
    across = NOISE * math.sqrt(errors @ errors) * rng.standard_normal(len(direction), np.float32)
    gradient: Array = errors @ inputs + across + (errors @ along - across @ unit) * unit
    return gradient


def backward(weights: Weights, by_direction: Array, gradients: Weights) -> None:
    """Fill `gradients` from the gradient by `as_direction(weights)`."""
    lengths = _lengths(weights["arms"])
    arms = weights["arms"] / lengths
    difference, by_product = arms[0] - arms[1], weights["projection"] @ by_direction
    np.einsum("i,j->ij", weights["classifier"] * difference, by_direction, out=gradients["projection"])
    gradients["classifier"][:] = by_product * difference
    by_arms = _SIGNS * (by_product * weights["classifier"])
    gradients["arms"][:] = (by_arms - arms * np.vecdot(arms, by_arms)[:, None]) / lengths


def _lengths(rows: Array) -> Array:
    lengths: Array = np.sqrt(np.vecdot(rows, rows))[:, None]
    return lengths
