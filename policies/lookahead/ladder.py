"""The sequence that is put up for a certificate: small steps in price, from the safest policy to the boldest."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from skipbench.contracts.choices import Action
from skipbench.contracts.policy import OFF
from skipbench.policies.lookahead.induction import JITTER, PRICES, break_even
from skipbench.replay.forest import Flags, Floats, Forest, Ints
from skipbench.replay.scored import Scored
from skipbench.stats.pvalues import DELTA, binomial

PER_BAND = 32
MIN_TIES = 10
RUNGS = 80
OUT_OF_REACH = 1.5
"""Past this many times the allowed loss, rungs are spaced by saving alone."""


class Ladder(TypedDict):
    """For each rung, by falling price and rising saving, its figures on the training tasks."""

    band: Ints
    price: Floats
    whole: Flags
    """It opens the last of many options that only their lots tell apart: a fixed path, where the rest are mixtures."""
    saving: Floats
    loss: Floats
    expected_loss: Floats


def build_ladder(
    train: Forest, actions: Sequence[Action], gains: Floats, expected_loss: Floats, lots: Floats
) -> Ladder:
    """With only `actions` on. `gains`, `expected_loss` and `lots` have a row for each option."""
    preference = np.take([train.mean_savings[action] for action in train.actions], train.options["action"])
    unscored = Scored(train, np.zeros(len(gains)), preference)
    shares, columns = train.weights / len(train.task_ids), []
    on = [action in actions for action in train.actions]
    for number in reversed(range(len(PRICES) - 1)):
        scores = break_even(gains, number, lots)
        prices, whole = _steps(scores, number)
        swept = unscored.rescored(scores).sweep(np.where(on, prices[:, None], OFF))
        expected = np.append(expected_loss, 0)[swept.option]
        bands = np.full(len(prices), number)
        columns.append([swept.saving, bands, prices, whole, swept.loss @ shares, expected @ shares])
    table = np.concatenate(columns, axis=1)
    saving, band, price, whole, loss, expected = table[:, table[0] > np.maximum.accumulate(np.append(0, table[0]))[:-1]]
    return Ladder(band=band.astype(int), price=price, whole=whole > 0, saving=saving, loss=loss, expected_loss=expected)


def _steps(scores: Floats, band: int) -> tuple[Floats, Flags]:
    """Falling prices through `band`, each of which opens about as many more options, and `Ladder.whole` for them."""
    prices = np.sort(scores[(scores > PRICES[band]) & (scores < PRICES[band + 1])])[::-1]
    stride = len(prices) // PER_BAND + 1
    ends = np.flatnonzero(np.append(prices, 0)[1:] * (1 + JITTER) < prices)
    ends = ends[np.diff(ends, prepend=-1) >= max(stride, MIN_TIES)]
    prices[ends] /= 1 + JITTER
    kept = np.union1d(np.arange(0, len(prices), stride), ends)
    return np.append(prices[kept], PRICES[band]), np.append(np.isin(kept, ends), False)


def spaced(ladder: Ladder, allowed_loss: float) -> Ints:
    """Rungs at even steps of risk and saving. The test stops one rung short of its limit, so a long step is waste."""
    if not len(ladder["price"]):
        return np.empty(0, np.intp)
    risk = np.minimum(np.maximum.accumulate(ladder["expected_loss"]) / allowed_loss, OUT_OF_REACH)
    climbed = risk + ladder["saving"]
    return np.union1d(np.searchsorted(climbed, np.linspace(0, climbed[-1], RUNGS)), np.flatnonzero(ladder["whole"]))


def promise(ladder: Ladder, allowed_loss: float, risk: float, tasks: int) -> float:
    """The saving to expect from a test on `tasks` tasks, if the rungs lose as often as they did in training."""
    bearable = max(int(np.count_nonzero(binomial(np.arange(tasks), tasks, risk) <= DELTA)) - 1, 0)
    rates = np.minimum(np.maximum.accumulate(ladder["loss"]) * risk / allowed_loss, 1)
    return float(np.diff(ladder["saving"], prepend=0) @ np.array([binomial(bearable, tasks, rate) for rate in rates]))
