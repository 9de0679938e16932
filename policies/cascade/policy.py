"""The probe cascade of "Doomed from the Start" (arXiv 2607.06503): abort episodes that are bound to fail."""

from collections.abc import Sequence
from typing import Self, get_args

import numpy as np

from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import BLOCKED, OperatingPoint, Policy, Study, UnavailableError
from skipbench.errors import InputError
from skipbench.policies.cascade.charts import charts
from skipbench.policies.cascade.features import ROUNDS, Gates, Scorer, features, state_origin
from skipbench.policies.cascade.report import report
from skipbench.policies.cascade.search import Bound, Rule, Search, gate_thresholds, successes_needed
from skipbench.policies.cascade.study import run_study
from skipbench.policies.settings import check_flags
from skipbench.replay.forest import Floats, Forest
from skipbench.replay.scored import Scored
from skipbench.replay.split import folds
from skipbench.stats.probe import Probe, fit_probe, log_odds


class Cascade(Policy):
    """One frozen probe per round scores the log-odds of failure. The recall target is one minus the risk.

    `scorer` is by default `probe` where the traces have hidden states, and `surface` elsewhere.
    """

    tracks = ("abort",)
    adapted = True

    def __init__(
        self,
        scorer: Scorer | None = None,
        bound: Bound = "clopper-pearson",
        rule: Rule = "margin",
        single_gate: bool = False,
    ) -> None:
        for name, value, kind in (("scorer", scorer or "probe", Scorer), ("bound", bound, Bound), ("rule", rule, Rule)):
            if value not in get_args(kind):
                raise InputError(f"cascade has no {name} {value!r}; it has: {', '.join(get_args(kind))}")
        check_flags(single_gate=single_gate)
        self.scorer, self.bound, self.rule, self.single_gate = scorer, bound, rule, single_gate

    def fit(self, train: Forest) -> Self:
        gates = Gates(train)
        self.scorer_: Scorer = self.scorer or ("probe" if gates.has_states else "surface")
        points = [point for action in gates.options for point in gates.points(action)]
        self.origin_ = state_origin(points) if points and self.scorer_ != "surface" else None
        self.probes_: dict[Action, Probe] = {}
        for action in gates.options:
            if probe := fit_probe(features(gates.points(action), self.scorer_), ~gates.success[gates.traces(action)]):
                self.probes_[action] = probe
        return self

    def score(self, points: Sequence[Point], action: Action) -> Floats:
        scores = np.full(len(points), BLOCKED)
        early = {at: point for at, point in enumerate(points) if len(point.calls) <= ROUNDS}
        if early and action in self.probes_:
            gated = list(early.values())
            if self.origin_ and (origin := state_origin(gated)) != self.origin_:
                raise UnavailableError(f"it was fitted to hidden states of {self.origin_}, and these are of {origin}")
            scores[list(early)] = log_odds(self.probes_[action], features(gated, self.scorer_))
        return scores

    def calibrate(self, calibration: Scored, risk: float) -> OperatingPoint:
        """Half of the tasks set each gate's thresholds, and the other half choose the budgets."""
        if not self.probes_:
            return OperatingPoint({}, "abstains, as no round has both successes and failures to learn from")
        episodes = Gates(calibration.forest, list(self.probes_)).episodes(calibration.scores)
        first = folds(calibration.forest, 2) == 0
        search = Search(episodes.select(~first), gate_thresholds(episodes.select(first), self.bound))
        chosen = search.best(1 - risk, self.rule, single_gate=self.single_gate)
        about = f"{self.scorer_} scorer, {self.rule} rule"
        if chosen is not None:
            # The harness acts at a threshold, and a gate only above it.
            thresholds = dict(zip(self.probes_, np.nextafter(chosen, np.inf).tolist(), strict=True))
            return OperatingPoint(thresholds, f"{about}, which is no strict guarantee")
        if self.rule == "certified" and (needed := successes_needed(1 - risk)) > search.successes:
            cause = f"it takes {needed:,} successes in half the calibration tasks, which have {search.successes:,}"
        else:
            cause = "no budgets that save anything keep enough successes"
        return OperatingPoint({}, f"{about}; abstains, as {cause}")

    def study(self, forest: Forest, seed: int) -> Study:
        findings = run_study(self, forest, seed, self.scorer)
        return Study(findings, [*charts(findings), *report(findings)])
