"""`lookahead`: optimal stopping over all recorded choices, under a certificate."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Self, TypedDict

import numpy as np

from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, Candidate, Policy
from skipbench.policies.lookahead.forecast import Forecaster, Moves, fit_forecaster, forecast
from skipbench.policies.lookahead.induction import Stage, advantages, break_even, greedy, induce
from skipbench.policies.lookahead.ladder import Ladder, build_ladder, promise, spaced
from skipbench.policies.lookahead.signals import read
from skipbench.policies.settings import check_flags
from skipbench.replay.certificate import allowed_loss
from skipbench.replay.forest import Floats, Forest


class Plan(TypedDict):
    name: str
    forecaster: Forecaster
    corrections: dict[Stage, Floats]
    actions: tuple[Action, ...]
    ladder: Ladder


class Lookahead(Policy):
    """Takes an option where its saving outweighs its risk, and waiting for a later one is worth no more.

    A score is the highest price of a loss at which the option still pays, so a threshold is a price. With
    `signals=false` it looks at nothing, which leaves the fixed paths and their mixtures.
    """

    tracks = ("single", "multi", "abort")
    certified_only = True

    def __init__(self, signals: bool = True) -> None:
        check_flags(signals=signals)
        self.signals = signals

    def fit(self, train: Forest) -> Self:
        self.plans_: list[Plan] = []
        """The first is followed. A candidate keeps only its own."""
        self.band_ = 0
        if len(train.options):
            moves = Moves(train)
            self.plans_ = [*(_plans(moves, blind=False) if self.signals else ()), *_plans(moves, blind=True)]
        return self

    def score(self, points: Sequence[Point], action: Action) -> Floats:
        scores, readings = np.full(len(points), BLOCKED), read(points)
        stages: dict[Stage, list[int]] = defaultdict(list)
        for at, point in enumerate(points):
            stages[(*point.taken, action), len(point.calls)].append(at)
        for (route, calls), members in stages.items():
            if self.plans_ and route in (plan := self.plans_[0])["forecaster"]["routes"]:
                own = [readings[at] for at in members]
                expected = forecast(plan["forecaster"], route, own)
                gains = advantages(expected, plan["corrections"].get((route, calls)), action)
                scores[members] = break_even(gains, self.band_, np.array([reading.lot for reading in own]))
        return scores

    def candidates(self, train: Forest, risk: float, tasks: int) -> list[Candidate]:
        if not self.plans_:
            return []
        allowed = allowed_loss(train, risk) or risk
        plan = max(self.plans_, key=lambda plan: promise(plan["ladder"], allowed, risk, tasks))
        ladder, name = plan["ladder"], plan["name"]
        rungs = spaced(ladder, allowed)
        bands, prices = ladder["band"][rungs].tolist(), ladder["price"][rungs].tolist()
        # One copy for each band, as the harness scores the calibration tasks once for each policy.
        copies = {band: self._following(plan, band) for band in set(bands)}
        return [
            Candidate(copies[band], dict.fromkeys(plan["actions"], price), f"{name} at price {price:.6g}")
            for band, price in zip(bands, prices, strict=True)
        ]

    def _following(self, plan: Plan, band: int) -> Self:
        copy = self.clone()
        copy.plans_, copy.band_ = [plan], band
        return copy


def _plans(moves: Moves, *, blind: bool) -> Iterator[Plan]:
    train, count = moves.forest, len(moves.forest.options)
    forecaster, expected = fit_forecaster(moves, blind=blind)
    lots = np.array([reading.lot for reading in read(train.points)])[train.options["node"]]

    def plan(name: str, corrections: dict[Stage, Floats], gains: Floats, actions: Sequence[Action]) -> Plan:
        ladder = build_ladder(train, actions, gains, expected.loss[:count], lots)
        return Plan(name=name, forecaster=forecaster, corrections=corrections, actions=tuple(actions), ladder=ladder)

    name, induced = "fixed paths" if blind else "induction", induce(moves, expected)
    yield plan(name, *induced, train.actions)
    # Tasks look alike before the first call, so an option there can open for all at once and end the test early.
    if opening := {action for point in train.points if not point.calls for action in point.options}:
        yield plan(f"{name} after the first call", *induced, [one for one in train.actions if one not in opening])
    if not blind:
        # Induction on estimates can lose to taking the first option that pays.
        yield plan("fall-through", {}, greedy(expected)[:count], train.actions)
