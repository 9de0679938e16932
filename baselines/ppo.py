"""PPO on recorded episodes. An episode runs steps until it takes an action or none is left.

Every choice's outcome is recorded, so expectations are taken exactly and no episode is sampled. An update is one epoch,
as in the released router, so the ratio of new to old chances is 1 and PPO's clipping never binds.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from skipbench.baselines.adam import Array
from skipbench.baselines.graph_memory import Encoding, mean_cost
from skipbench.replay.forest import Floats, Forest, Ints

GAE_LAMBDA = 0.85
_CLOSED = -1e9


def terminal_reward(reward: Floats, relative_cost: Floats, cost_weight: float) -> Floats:
    """Without the cost term nothing would favour a harmless skip."""
    return reward - cost_weight * relative_cost


@dataclass(frozen=True)
class Environment:
    """The decision points of the full runs, a row each, in order."""

    nodes: Ints
    first: Ints
    """For each trace its first row, and last the number of rows."""
    run_hub: Ints
    closed: Array
    """Added to the logits, it leaves only the hubs that are on offer."""
    returns: Array
    """For each hub, the reward of an episode that ends with it, less the full run's.

    That baseline leaves the best policy as it is, and takes out the task's luck, which would drown the cost term.
    """

    @classmethod
    def of(cls, train: Forest, encoding: Encoding, cost_weight: float) -> Self:
        hubs, on_full_run = encoding.hubs, train.nodes["depth"] == 0
        nodes, options = np.flatnonzero(on_full_run), train.options[on_full_run[train.options["node"]]]
        traces = train.nodes["trace"][nodes]
        run_hub = np.array([hubs[train.points[node].step] for node in nodes.tolist()])
        action_hub = np.array([hubs.get(action, -1) for action in train.actions])[options["action"]]
        returns = np.full((len(nodes), len(hubs)), np.nan)
        for rows, columns, results in (
            (np.arange(len(nodes)), run_hub, train.roots[traces]),
            (np.searchsorted(nodes, options["node"]), action_hub, options),
        ):
            returns[rows, columns] = terminal_reward(results["reward"], results["cost"] / mean_cost(train), cost_weight)
        closed = np.where(np.isnan(returns), _CLOSED, 0).astype(np.float32)
        returns = np.nan_to_num(returns - returns[np.arange(len(nodes)), run_hub, None]).astype(np.float32)
        return cls(nodes, np.searchsorted(traces, np.arange(len(train.traces) + 1)), run_hub, closed, returns)

    def rows_of(self, traces: Ints) -> tuple[Ints, Ints]:
        """The rows of these traces, and for each the number of decisions before it."""
        counts = self.first[traces + 1] - self.first[traces]
        turns = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return np.repeat(self.first[traces], counts) + turns, turns


def visits(turns: Ints, runs: Array) -> Array:
    """Each row's expected share of all decisions, from each row's chance of running its step."""
    arrivals = np.ones_like(runs)
    for turn in range(1, turns.max() + 1):
        rows = np.flatnonzero(turns == turn)
        arrivals[rows] = arrivals[rows - 1] * runs[rows - 1]
    shares: Array = arrivals / arrivals.sum()
    return shares


def advantages(turns: Ints, run_hub: Ints, chances: Array, returns: Array, values: Array) -> Array:
    """For each row and hub, the mean generalised advantage estimate; a discount would favour haste."""
    estimates: Array = returns - values[:, None]
    for turn in range(turns.max(), 0, -1):
        rows = np.flatnonzero(turns == turn)
        onward = values[rows] + GAE_LAMBDA * np.vecdot(chances[rows], estimates[rows])
        estimates[rows - 1, run_hub[rows - 1]] = onward - values[rows - 1]
    return estimates


def log_softmax(logits: Array) -> Array:
    shifted = logits - logits.max(axis=1, keepdims=True)
    logs: Array = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
    return logs


def policy_gradient(logs: Array, advantage: Array, shares: Array, entropy_bonus: float) -> Array:
    """By the logits, of the loss: less the mean standardised advantage, less the entropy. `shares` weigh the rows."""
    chances = np.exp(logs)
    centred = advantage - shares @ np.vecdot(chances, advantage)
    losses = entropy_bonus * logs - centred / (np.sqrt(shares @ np.vecdot(chances, centred**2)) + 1e-8)
    gradient: Array = shares[:, None] * chances * (losses - np.vecdot(chances, losses)[:, None])
    return gradient
