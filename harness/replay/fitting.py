"""From an unfitted policy and two sets of tasks to a `Fitted` one, at its own operating point or a certified one."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import msgspec
import numpy as np

from skipbench.contracts.policy import BLOCKED, DEFAULT_THRESHOLD, OFF, Candidate, Policy, Thresholds
from skipbench.replay.candidates import pareto_order
from skipbench.replay.certificate import Certificate, certify, method_for
from skipbench.replay.fitted import Fitted
from skipbench.replay.forest import Forest
from skipbench.replay.scored import LOWEST, Consults, Scored, preference
from skipbench.replay.split import CALIBRATION_SHARE, folds
from skipbench.replay.threads import one_blas_thread


@one_blas_thread()
def fit_policy(
    policy: Policy, train: Forest, calibration: Forest, *, risk: float = 0.05, certified: bool = True
) -> Fitted:
    """Fit a copy of `policy`. The two forests must share no task.

    If `certified`, the result either has a certificate that passed or runs every step. Otherwise it stands at the
    method's own operating point. Raises `UnavailableError` if the policy does not apply to these traces.
    """
    if not set(train.task_ids).isdisjoint(calibration.task_ids):
        raise ValueError("a certificate is void if a task is used both to train and to calibrate")
    fitting = Fitting(policy, train, calibration, risk)
    fitted = fitting.certified if certified or policy.certified_only else fitting.own
    stamped = fitted.certificate and msgspec.structs.replace(fitted.certificate, policy_hash=fitted.digest())
    return replace(fitted, certificate=stamped)


def overrides(policy: Policy, *methods: str) -> bool:
    """Whether the policy has its own version of any of `methods`."""
    return any(getattr(type(policy), method) is not getattr(Policy, method) for method in methods)


class Scorer:
    """Scores one forest, once for each fitted policy."""

    def __init__(self, forest: Forest, train: Forest) -> None:
        self.forest, self.train = forest, train
        self._seen: dict[int, tuple[Policy, Scored]] = {}

    def __call__(self, policy: Policy) -> Scored:
        if id(policy) not in self._seen:
            self._seen[id(policy)] = policy, Scored.of(policy, self.forest, self.train.mean_savings)
        return self._seen[id(policy)][1]


class Fitting:
    """One fit of a policy, shared by its `own` operating point and its `certified` one."""

    def __init__(self, policy: Policy, train: Forest, calibration: Forest, risk: float) -> None:
        if policy.question:
            for forest in (train, calibration):
                Consults.stored(policy.question, forest)
        self.train, self.calibration, self.risk = train, calibration, risk
        self.policy = _fitted_copy(policy, train)
        self._score = Scorer(calibration, train)

    @cached_property
    def own(self) -> Fitted:
        point = self.policy.calibrate(self._score(self.policy), self.risk)
        thresholds, savings = _finite(point.thresholds), self.train.mean_savings
        # Only what was settled before the calibration tasks were seen can be tested on them.
        if not thresholds or thresholds != dict.fromkeys(self.calibration.actions, DEFAULT_THRESHOLD):
            return Fitted(self.policy, thresholds, savings, None, point.note)
        certificate = self._test([Candidate(self.policy, thresholds)])
        note = "; ".join(filter(None, (point.note, self._shortfall(certificate))))
        return Fitted(self.policy, thresholds, savings, certificate, note or None)

    @cached_property
    def certified(self) -> Fitted:
        if self.is_rule and (self.own.certified or not self.own.thresholds):
            return self.own
        certificate = self._test(self.candidates)
        if not certificate.passed:
            note = f"abstains, as {self._shortfall(certificate)}"
            return Fitted(self.policy, {}, self.train.mean_savings, certificate, note)
        chosen = self.candidates[certificate.passed - 1]
        return Fitted(chosen.policy, _finite(chosen.thresholds), self.train.mean_savings, certificate)

    @cached_property
    def candidates(self) -> Sequence[Candidate]:
        """What is put up for the certificate, in the order of testing."""
        own = self.policy.candidates(self.train, self.risk, len(self.calibration.task_ids))
        if own is not None:
            return own
        scored = self._training_scores
        order = [self.own.thresholds] if self.is_rule else pareto_order(scored, self.risk, self.policy.grid(scored))
        return [Candidate(self.policy, thresholds) for thresholds in order]

    @cached_property
    def is_rule(self) -> bool:
        """It only says yes or no, so there is no threshold to choose and its own row is its only one."""
        if self.policy.certified_only or overrides(self.policy, "fit", "grid", "candidates"):
            return False
        says_yes_or_no = bool(np.isin(self._training_scores.scores, (BLOCKED, 0, 1)).all())
        return says_yes_or_no and (self.own.certificate is not None or not self.own.thresholds)

    def _shortfall(self, certificate: Certificate) -> str | None:
        return certificate.shortfall(1 if self.calibration is self.train else CALIBRATION_SHARE)

    def _test(self, candidates: Sequence[Candidate]) -> Certificate:
        labels = [candidate.label or _label(candidate.thresholds) for candidate in candidates]
        outcomes = (self._score(candidate.policy).replay(candidate.thresholds) for candidate in candidates)
        return certify(self.calibration, labels, outcomes, self.risk, method_for(self.train, self.calibration))

    @cached_property
    def _training_scores(self) -> Scored:
        train, policy = self.train, self.policy
        count = min(policy.folds, len(train.task_ids))
        if not policy.learns or count < 2:
            return Scored.of(policy, train, train.mean_savings)
        scores, gate, fold = np.empty(len(train.options)), np.empty(len(train.nodes)), folds(train, count)
        for number in range(count):
            held = fold == number
            part = Scored.of(_fitted_copy(policy, train.select(~held)), train.select(held), {})
            nodes = held[train.nodes["trace"]]
            scores[nodes[train.options["node"]]] = part.scores
            gate[nodes] = part.consults.gate if part.consults else OFF
        consults = replace(Consults.stored(policy.question, train), gate=gate) if policy.question else None
        return Scored(train, scores, preference(policy, train, scores, train.mean_savings), consults)


@one_blas_thread()
def _fitted_copy(policy: Policy, train: Forest) -> Policy:
    copy = policy.clone()
    copy.fit(train)
    return copy


def _finite(thresholds: Thresholds) -> Thresholds:
    return {action: max(float(limit), LOWEST) for action, limit in thresholds.items() if limit < OFF}


def _label(thresholds: Thresholds) -> str:
    limits = _finite(thresholds).items()
    return ", ".join(f"{action} >= {limit:.6g}" if limit > LOWEST else str(action) for action, limit in limits) or "off"
