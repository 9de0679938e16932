"""GraphPlanner's networks, with hand-derived gradients: several times faster than automatic ones at this size.

A hub is a step paired with running it or with one way of leaving it out. An interaction is one use of a hub on a task.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skipbench.baselines.adam import Array, Weights, linear_layer

HIDDEN = 32
KNEE = 0.2
"""The width over which a ReLU's corner is rounded. At a sharp one the last bit of a sum can switch a gradient off."""
_NORM_EPSILON = 1e-5
_CENTRING = (np.eye(HIDDEN) - 1 / HIDDEN).astype(np.float32)
_LOGIT_SCALE = 1 / math.sqrt(HIDDEN)

Backward = Callable[[Array, Weights], Array]
"""Takes the gradient by a function's result, fills in those by its weights, and returns the one by its input."""


@dataclass(frozen=True)
class History:
    """The graph of past episodes. The matrices average over its edges."""

    tasks: Array
    interactions: Array
    hub_interactions: Array
    hub_tasks: Array
    hub_task_interactions: Array
    """From a hub through its tasks to all their interactions."""


@dataclass(frozen=True)
class States:
    """The graphs of current episodes, one per decision point."""

    context: Array
    """The task, the latest output, the source and the pending step."""
    interactions: Array
    prefix_interactions: Any
    """Sparse: averages the interactions of each point's prefix."""
    prefix_hubs: Array

    def as_float32(self) -> "States":
        return States(*(array.astype(np.float32) for array in vars(self).values()))

    def select(self, points: Array) -> "States":
        """The graphs of these points, with only the interactions that they hold."""
        prefix = self.prefix_interactions[points]
        held, columns = np.unique(prefix.indices, return_inverse=True)
        prefix = type(prefix)((prefix.data, columns, prefix.indptr), (len(points), len(held)))
        return States(self.context[points], self.interactions[held], prefix, self.prefix_hubs[points])


def initial_weights(rng: np.random.Generator, hubs: int, task: int, interaction: int, context: int) -> Weights:
    """The arguments after `hubs` are the widths of those inputs."""
    widths = {"past_task": task, "past": interaction, "hub": HIDDEN, "task": context, "step": interaction}
    weights = {
        "hubs": rng.standard_normal((hubs, HIDDEN)),
        "past_scales": np.ones(2),
        "scales": np.ones(2),
        "value_out": linear_layer(rng, HIDDEN, 1).ravel(),
        "value_offset": np.zeros(1),
    }
    for name, width in (widths | {"fusion": HIDDEN + context, "value": context}).items():
        weights[name] = linear_layer(rng, width, HIDDEN)
        weights[f"{name}_norm"] = np.array([np.zeros(HIDDEN), np.ones(HIDDEN), np.zeros(HIDDEN)])
    return weights


def hub_vectors(weights: Weights, history: History) -> tuple[Array, Callable[[Array, Weights], None]]:
    """The history pass: each interaction takes in its task's mean, and each hub the mean of its interactions."""
    tasks, tasks_back = _block(weights, "past_task", history.tasks)
    interactions, interactions_back = _block(weights, "past", history.interactions)
    hubs, hubs_back = _block(weights, "hub", weights["hubs"])
    task_scale, hub_scale = weights["past_scales"]
    through_tasks = history.hub_tasks @ tasks + history.hub_task_interactions @ interactions
    messages = history.hub_interactions @ interactions + task_scale * through_tasks

    def backward(by_hubs: Array, gradients: Weights) -> None:
        by_messages = hub_scale * by_hubs
        gradients["past_scales"][:] = np.vdot(by_messages, through_tasks), np.vdot(by_hubs, messages)
        gradients["hubs"][:] = hubs_back(by_hubs, gradients) @ weights["hub"].T
        tasks_back(history.hub_tasks.T @ (task_scale * by_messages), gradients)
        edges = history.hub_interactions + task_scale * history.hub_task_interactions
        interactions_back(edges.T @ by_messages, gradients)

    return hubs + hub_scale * messages, backward


def hub_logits(weights: Weights, hubs: Array, states: States) -> tuple[Array, Backward]:
    """The current-episode pass: a logit for each point and hub. Its `Backward` returns the gradient by `hubs`."""
    tasks, tasks_back = _block(weights, "task", states.context)
    steps, steps_back = _block(weights, "step", states.interactions)
    task_scale, hub_scale = weights["scales"]
    from_hubs = states.prefix_hubs @ hubs
    messages = states.prefix_interactions @ steps + hub_scale * from_hubs
    fused, fused_back = _block(weights, "fusion", np.hstack([tasks + task_scale * messages, states.context]))

    def backward(by_logits: Array, gradients: Weights) -> Array:
        by_logits = by_logits * _LOGIT_SCALE
        by_tasks = fused_back(by_logits @ hubs, gradients) @ weights["fusion"][:HIDDEN].T
        by_messages = task_scale * by_tasks
        gradients["scales"][:] = np.vdot(by_tasks, messages), np.vdot(by_messages, from_hubs)
        tasks_back(by_tasks, gradients)
        steps_back(states.prefix_interactions.T @ by_messages, gradients)
        by_hubs: Array = by_logits.T @ fused + hub_scale * (states.prefix_hubs.T @ by_messages)
        return by_hubs

    return fused @ hubs.T * _LOGIT_SCALE, backward


def values(weights: Weights, states: States) -> tuple[Array, Callable[[Array, Weights], None]]:
    """The critic, which shares no weights with the policy."""
    hidden, hidden_back = _block(weights, "value", states.context)

    def backward(by_values: Array, gradients: Weights) -> None:
        gradients["value_out"][:] = by_values @ hidden
        gradients["value_offset"][:] = by_values.sum()
        hidden_back(by_values[:, None] * weights["value_out"], gradients)

    return hidden @ weights["value_out"] + weights["value_offset"], backward


def _block(weights: Weights, name: str, inputs: Array) -> tuple[Array, Backward]:
    """Linear, LayerNorm, rounded ReLU. Its `Backward` stops at the linear layer's output, as most inputs are fixed."""
    bias, gain, shift = weights[f"{name}_norm"]
    # Centring the weights centres every row of the product, without a pass over the rows.
    normal = inputs @ (weights[name] @ _CENTRING)
    normal += bias @ _CENTRING
    scale = (np.einsum("ij,ij->i", normal, normal) / HIDDEN + _NORM_EPSILON)[:, None] ** -0.5
    normal *= scale
    outputs = normal * gain
    outputs += shift
    root = np.sqrt(outputs * outputs + KNEE**2)
    outputs += root
    outputs *= 0.5

    def backward(by_outputs: Array, gradients: Weights) -> Array:
        by: Array = by_outputs * outputs / root
        ones, by_norm = np.ones(len(by), by.dtype), gradients[f"{name}_norm"]
        product = by * normal
        by_norm[1], by_norm[2] = ones @ product, ones @ by
        by *= gain
        by -= normal * (product @ (gain / HIDDEN))[:, None]
        by *= scale
        by = by @ _CENTRING
        gradients[name][:], by_norm[0] = inputs.T @ by, ones @ by
        return by

    return outputs, backward
