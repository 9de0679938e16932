"""The harness's own certificate for the cascade, at each recall target: frozen probes, and the task as the unit."""

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from skipbench.contracts.policy import Policy
from skipbench.replay.certificate import certify, method_for
from skipbench.replay.fitting import fit_policy
from skipbench.replay.forest import Forest
from skipbench.replay.scored import Scored
from skipbench.replay.split import CALIBRATION_SHARE, Split, split


class Strict(Struct):
    """On the test tasks of the shared split, in the comparison's cost."""

    target: float
    certified: bool
    recall: float = 1.0
    saving: float = 0.0
    more_tasks: int | None = None
    """Where it abstains, how many more to record: with no loss or, if these would do for that, at the rate seen."""


def strict_certificates(policy: Policy, forest: Forest, seed: int, targets: Sequence[float]) -> list[Strict]:
    parts = split(forest, seed)
    return [_strict(policy, parts, target) for target in targets]


def _strict(policy: Policy, parts: Split, target: float) -> Strict:
    train, calibration, test = parts
    risk, zeros = 1 - target, np.zeros(len(calibration.options))
    # Where even a policy that loses nothing would fail the test, no probe is worth fitting.
    flawless = Scored(calibration, zeros, zeros).replay({})
    certificate = certify(calibration, ["off"], [flawless], risk, method_for(calibration))
    if certificate.passed:
        fitted = fit_policy(policy, train, calibration, risk=risk)
        if fitted.certified:
            outcomes = fitted.replay(test)
            solved = test.per_task(test.roots["reward"]).sum()
            return Strict(
                target, True, float(1 - test.per_task(outcomes.loss).sum() / (solved or 1)), float(outcomes.saving)
            )
        certificate = fitted.certificate or certificate
    needed = certificate.tasks_needed
    return Strict(target, False, more_tasks=needed and math.ceil((needed - certificate.tasks) / CALIBRATION_SHARE))
