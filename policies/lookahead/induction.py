"""Backward induction: is an option worth more than carrying on, given what the policy will do later?

A path is worth its saving, in mean full runs, less a price times its loss. All prices are solved at once.
"""

from collections import defaultdict

import numpy as np

from skipbench.contracts.choices import Action
from skipbench.contracts.policy import BLOCKED
from skipbench.policies.lookahead.forecast import Forecast, Moves, Route
from skipbench.replay.forest import END, Floats

PRICES = np.append(0, 2.0 ** np.arange(-2, 11))
"""Band `n` is the prices from `PRICES[n]` to `PRICES[n + 1]`."""
PENALTY = 10
JITTER = 1e-3

Stage = tuple[Route, int]
"""A route, and how many calls came before its last action."""


def induce(moves: Moves, expected: Forecast) -> tuple[dict[Stage, Floats], Floats]:
    """The corrections that `advantages` takes for each stage, and the advantages of the training options."""
    forest = moves.forest
    options, count = forest.options, len(forest.options)
    # The forecast stands in for the recorded loss, which is too rare to regress on stage by stage.
    endings = moves.saving[:, None] - expected.loss[:, None] * PRICES
    values, settled = np.zeros((len(forest.nodes), len(PRICES))), np.zeros(len(forest.nodes), bool)
    values[moves.nodes[count:]] = endings[count:]
    corrections, found = {}, np.empty((count, len(PRICES)))
    for (route, calls), members in _latest_first(moves):
        rows = np.array(members)
        nodes, onward, part = options["node"][rows], options["next"][rows], Forecast(*(of[rows] for of in expected))
        fresh = nodes[~settled[nodes] & (forest.nodes["next"][nodes] != END)]
        values[fresh], settled[nodes] = values[forest.nodes["next"][fresh]], True
        taken = np.where((onward == END)[:, None], endings[rows], values[onward])
        basis = _basis(part)
        weighted = basis.T * forest.weights[moves.traces[rows]]
        correction = corrections[route, calls] = np.linalg.solve(
            weighted @ basis + PENALTY * np.eye(len(weighted)), weighted @ (taken - values[nodes] - greedy(part))
        )
        found[rows] = advantages(part, correction, route[-1])
        # The value of what was decided, never the better of the two: that would be hindsight.
        values[nodes] = np.where(found[rows] > 0, taken, values[nodes])
    return corrections, found


def advantages(expected: Forecast, correction: Floats | None, action: Action) -> Floats:
    """By how much `action` beats the best alternative, at each price. With no `correction`, running all the rest."""
    gains = greedy(expected)
    if correction is not None:
        gains += (_basis(expected)[:, :, None] * correction).sum(axis=1)
    if action.kind in ("exit", "abort"):
        # Where stopping is not worth one price it is not worth a higher one, whatever the noise in the fit says.
        gains = np.where(np.logical_and.accumulate(gains > 0, axis=1), gains, np.minimum(gains, 0))
    return gains


def break_even(gains: Floats, band: int, lots: Floats) -> Floats:
    """The highest price in `band` at which each option pays. Lots part equal prices, so that paths can be mixed."""
    (low, high), (at_low, at_high) = PRICES[band : band + 2], gains[:, band : band + 2].T
    share = np.where(at_high > 0, 1, at_low / np.maximum(at_low - at_high, 1e-300))
    return np.where((at_low > 0) | (at_high > 0), (low + share * (high - low)) * (1 + JITTER * lots), BLOCKED)


def greedy(expected: Forecast) -> Floats:
    return np.asarray(expected.saving[:, None] - expected.loss[:, None] * PRICES)


def _basis(expected: Forecast) -> Floats:
    """The two forecasts are scaled up so that the penalty bears on them least."""
    inputs, loss, saving = expected
    return np.column_stack([inputs * saving[:, None], 3 * saving, 30 * loss, np.ones(len(loss))])


def _latest_first(moves: Moves) -> list[tuple[Stage, list[int]]]:
    """The options of each stage. At one point the option that the harness prefers comes last, to overrule the rest."""
    forest, routes = moves.forest, list(moves.routes)
    members = defaultdict(list)
    for row, (node, group) in enumerate(zip(forest.options["node"].tolist(), moves.groups.tolist(), strict=False)):
        members[group, len(forest.points[node].calls)].append(row)
    order = sorted(members, key=lambda at: (-len(routes[at[0]]), -at[1], forest.mean_savings[routes[at[0]][-1]]))
    return [((routes[group], calls), members[group, calls]) for group, calls in order]
