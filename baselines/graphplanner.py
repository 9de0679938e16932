"""GraphPlanner (arXiv 2604.23626): a policy over a graph memory of past episodes, trained with PPO."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from skipbench.baselines.adam import Adam, Array, Weights
from skipbench.baselines.graph_memory import COMPONENTS, Encoding, Memory
from skipbench.baselines.graph_network import History, States, hub_logits, hub_vectors, initial_weights, values
from skipbench.baselines.ppo import Environment, advantages, log_softmax, policy_gradient, visits
from skipbench.baselines.router import Router
from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED
from skipbench.policies.settings import check_range
from skipbench.replay.forest import END, Floats, Forest, Ints
from skipbench.stats.logistic import sigmoid

REMEMBERED_TASKS = 256
UPDATES, EPISODES = 60, 128
RATE = 3e-3
ENTROPY_BONUSES = np.geomspace(1, 0.01, UPDATES).tolist()
"""High at first, or the policy would settle on running every step before it has learnt to tell tasks apart."""


class GraphPlanner(Router):
    """The score is the policy's odds of an action against running, so at one half it acts greedily.

    `cost_weight` is the reward given up to save the cost of one mean full run.
    """

    prefers_score = True
    encoding_: dict[str, Any]
    weights_: Weights
    hubs_: Array
    """The history graph, frozen: all that it passes on is a vector per hub."""

    def __init__(self, *, cost_weight: float = 0.1, guard: bool = False, seed: int = 0) -> None:
        check_range("cost_weight", cost_weight, 1_000)
        super().__init__(guard=guard)
        self.cost_weight, self.seed = cost_weight, seed

    def fit(self, train: Forest) -> Self:
        self.encoding_, self.weights_, self.hubs_ = {}, {}, np.zeros(0)
        if train.points:
            train = train.select(train.roots["node"] != END)
            encoding = Encoding.of(train)
            self.weights_, self.hubs_ = _train(train, encoding, self.cost_weight, np.random.default_rng(self.seed))
            self.encoding_ = dict(vars(encoding))
        return self

    def safety(self, points: Sequence[Point], action: Action) -> Floats:
        if action not in self.encoding_.get("actions", ()):
            return np.full(len(points), BLOCKED)
        encoding = Encoding(**self.encoding_)
        logits, _ = hub_logits(self.weights_, self.hubs_, encoding.states(points))
        return sigmoid(logits[:, encoding.hubs[action]] - logits[:, encoding.hubs[action.step]])


def _train(train: Forest, encoding: Encoding, cost_weight: float, rng: np.random.Generator) -> tuple[Weights, Array]:
    environment = Environment.of(train, encoding, cost_weight)
    states = encoding.states([train.points[node] for node in environment.nodes.tolist()]).as_float32()
    _, first_rollouts = np.unique(train.tasks, return_index=True)
    memory = Memory.of(train, rng.permutation(first_rollouts)[:REMEMBERED_TASKS], encoding)
    widths = COMPONENTS, states.interactions.shape[1], states.context.shape[1]
    adam = Adam(initial_weights(rng, len(encoding.hubs), *widths), RATE)
    tasks = len(first_rollouts)
    for entropy_bonus in ENTROPY_BONUSES:
        # The memory must not give away an episode's own outcome, and half the tasks at least are left to fill it.
        playing = rng.permutation(tasks) < min(EPISODES, (tasks + 1) // 2)
        traces = np.resize(rng.permutation(np.flatnonzero(playing[train.tasks])), EPISODES)
        history = memory.history(~playing[train.tasks[memory.traces]])
        _update(adam, environment, states, history, traces, entropy_bonus)
    hubs, _ = hub_vectors(adam.weights, memory.history(np.ones(len(memory.traces), bool)))
    return {name: value.astype(float) for name, value in adam.weights.items()}, hubs.astype(float)


def _update(
    adam: Adam, environment: Environment, states: States, history: History, traces: Ints, entropy_bonus: float
) -> None:
    """Learn from every episode that each of `traces` allows, weighed by its chance."""
    weights, gradients = adam.weights, adam.gradients
    rows, turns = environment.rows_of(traces)
    states, run_hub = states.select(rows), environment.run_hub[rows]
    hubs, hubs_back = hub_vectors(weights, history)
    logits, logits_back = hub_logits(weights, hubs, states)
    estimates, values_back = values(weights, states)

    logs = log_softmax(logits + environment.closed[rows])
    chances = np.exp(logs)
    shares = visits(turns, chances[np.arange(len(rows)), run_hub])
    advantage = advantages(turns, run_hub, chances, environment.returns[rows], estimates)
    hubs_back(logits_back(policy_gradient(logs, advantage, shares, entropy_bonus), gradients), gradients)
    values_back(-2 * shares * np.vecdot(chances, advantage), gradients)
    adam.step()
