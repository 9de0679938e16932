"""What an option is expected to save and to lose if it is taken and everything after it runs."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple, TypedDict

import numpy as np
from scipy.special import expit

from skipbench.contracts.choices import Action
from skipbench.policies.lookahead.regression import Bags, fit_groups, residuals
from skipbench.policies.lookahead.signals import Reading, read
from skipbench.replay.forest import END, Floats, Forest, Ints
from skipbench.replay.split import folds
from skipbench.traces.model import answering_call

PENALTIES = 20, 40, 200
"""For the three factors of a loss. The last has the fewest events to learn from."""
SAVING_PENALTY = 3
MIN_SCALE = 0.25
"""A rare flag is not blown up to the size of a common one."""
WORD_FOLDS = 5

Route = tuple[Action, ...]
"""The actions taken so far, then the one in question."""


class Forecaster(TypedDict):
    words: Floats
    """A row of word weights for each text score. The scores come before the signals."""
    columns: Ints
    mean: Floats
    scale: Floats
    routes: dict[Route, Floats]
    """A row of coefficients for each factor of the loss, then one for the saving."""


class Forecast(NamedTuple):
    inputs: Floats
    loss: Floats
    saving: Floats


class Moves:
    """Every option of a forest, then every way of running a branch to its end. Costs are in mean full runs."""

    def __init__(self, forest: Forest) -> None:
        nodes, options = forest.nodes, forest.options
        # A branch's nodes are consecutive, from the one that its option leads to.
        entries, last_nodes = options[options["next"] != END], np.flatnonzero(nodes["next"] == END)
        ends = last_nodes[np.searchsorted(last_nodes, entries["next"])]
        results = np.concatenate([options, entries])
        self.forest, self.nodes = forest, np.append(options["node"], ends)
        self.traces = nodes["trace"][self.nodes]
        full, unit = forest.roots[self.traces], forest.roots["cost"].mean() or 1
        self.wrong, self.loss = 1 - results["reward"], np.maximum(full["reward"] - results["reward"], 0)
        self.saving = (full["cost"] - results["cost"]) / unit
        self.changed = 1.0 * ((full["reward"] != results["reward"]) | self._differ(results["path"], full["path"]))
        on_path = np.zeros(len(nodes))
        on_path[ends] = self.saving[len(options) :]
        self.extra_saving = self.saving - on_path[last_nodes[np.searchsorted(last_nodes, self.nodes)]]
        """Against running on from the same point."""
        lasts = [forest.actions[number] for number in options["action"].tolist()] + [Action("skip", "")] * len(ends)
        self.routes: dict[Route, int] = {}
        """The number of each route in `groups`. One that runs to the end closes with a skip of nothing."""
        routes = ((*forest.points[node].taken, last) for node, last in zip(self.nodes.tolist(), lasts, strict=True))
        self.groups = np.array([self.routes.setdefault(route, len(self.routes)) for route in routes], np.intp)

    def _differ(self, paths: Ints, full_paths: Ints) -> list[bool]:
        @cache
        def answer(number: int, at: int) -> str | None:
            trace = self.forest.traces[number]
            call = answering_call([trace.calls[index] for index in trace.paths[at].calls], trace.paths[at].answer_from)
            return call.answer if call else None

        triples = zip(self.traces.tolist(), paths.tolist(), full_paths.tolist(), strict=True)
        return [path == END or answer(trace, path) != answer(trace, full) for trace, path, full in triples]


def fit_forecaster(moves: Moves, *, blind: bool) -> tuple[Forecaster, Forecast]:
    """With its forecast for each of `moves`. A `blind` one knows the route and nothing else.

    Losses are rare, so their chance is built from commoner events: the answer differs from the full run's; it is
    wrong, given that; and the full run's is right, given both.
    """
    forest = moves.forest
    words, values = (np.empty((0, 0)), np.empty((len(forest.nodes), 0))) if blind else _fit_values(moves)
    mean = np.nansum(values, axis=0) / np.maximum(np.isfinite(values).sum(axis=0), 1)
    spread = np.nan_to_num(values - mean).std(axis=0)
    columns = np.flatnonzero(spread > 1e-9)
    scale = np.maximum(spread, MIN_SCALE * (np.arange(len(spread)) >= len(words)))
    model = Forecaster(words=words, columns=columns, mean=mean[columns], scale=scale[columns], routes={})
    inputs, order = _inputs(model, values)[moves.nodes], np.argsort(moves.groups, kind="stable")
    rows = inputs[order], moves.groups[order]
    weights, fitted = forest.weights[moves.traces][order], []
    saving = fit_groups(*rows, np.maximum(moves.extra_saving[order], 0), weights, SAVING_PENALTY, "log")
    factors = moves.changed, moves.wrong, moves.loss / np.maximum(moves.wrong, 1e-12)
    for factor, penalty in zip(factors, PENALTIES, strict=True):
        fitted.append(fit_groups(*rows, factor[order], weights, penalty, "logit"))
        weights = weights * factor[order]
    coefficients = np.stack([*fitted, saving], axis=1)
    model["routes"] = dict(zip(moves.routes, coefficients, strict=True))
    return model, _forecast(inputs, coefficients[moves.groups])


def forecast(model: Forecaster, route: Route, readings: Sequence[Reading]) -> Forecast:
    bags = Bags([reading.words for reading in readings])
    values = np.column_stack([*map(bags.score, model["words"]), np.array([reading.signals for reading in readings])])
    return _forecast(_inputs(model, values), model["routes"][route])


def _fit_values(moves: Moves) -> tuple[Floats, Floats]:
    """Word weights that foretell a changed answer and a loss; and for each node, those scores and its signals."""
    forest, readings = moves.forest, read(moves.forest.points)
    bags, traces = Bags([reading.words for reading in readings]), forest.nodes["trace"]
    weights, fold = (1 / np.bincount(forest.tasks[traces])[forest.tasks[traces]]), folds(forest, WORD_FOLDS)[traces]
    words, scores = [], []
    for target in (moves.changed, moves.loss):
        surprise = np.bincount(moves.nodes, residuals(moves.groups, target, np.ones(len(target))))
        of_words, of_nodes = bags.fit(surprise / np.bincount(moves.nodes), weights, fold)
        words.append(of_words)
        scores.append(of_nodes)
    return np.array(words), np.column_stack([*scores, np.array([reading.signals for reading in readings])])


def _inputs(model: Forecaster, values: Floats) -> Floats:
    standard = np.nan_to_num((values[:, model["columns"]] - model["mean"]) / model["scale"]).clip(-4, 4)
    # Row by row in memory, so that a row's sums do not depend on how many rows there are.
    return np.ascontiguousarray(np.column_stack([np.ones(len(values)), standard]))


def _forecast(inputs: Floats, coefficients: Floats) -> Forecast:
    linear = (inputs[:, None] * coefficients).sum(axis=2)
    return Forecast(inputs, expit(linear[:, :-1]).prod(axis=1), np.exp(np.minimum(linear[:, -1], 8)))
