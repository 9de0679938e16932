"""How often a way of choosing thresholds breaks its promise, where the true risk is known.

A task has a hazard s drawn from 0 to 1, and a skip degrades it with probability 0.2 s. Skipping wherever s is at most
t therefore has the risk 0.1 t^2 over all tasks, and 0.1 t among the skipped ones.
"""

from dataclasses import replace

import numpy as np

from skipbench.contracts.choices import Action
from skipbench.policies.lw2s.calibration import calibrate
from skipbench.replay.certificate import certify, method_for
from skipbench.replay.forest import Forest
from skipbench.replay.scored import Scored
from skipbench.traces.model import FORMAT, Call, Path, Trace

RISK = 0.05
SKIP = Action("skip", "verifier")
CANDIDATES = [{SKIP: 1 - step / 20} for step in range(1, 21)]
"""A score is 1 - s."""


def learn_then_test(scored, candidates, risk):
    outcomes = map(scored.replay, candidates)
    passed = certify(scored.forest, [""] * len(candidates), outcomes, risk, method_for(scored.forest)).passed
    return candidates[passed - 1] if passed else {}


def largest_within_risk(scored, candidates, risk):
    """The negative control: it trusts the observed rate."""
    within = np.flatnonzero(scored.sweep(scored.table(candidates)).loss.mean(axis=1) <= risk)
    return candidates[within[-1]] if len(within) else {}


def wilson_rule(scored, candidates, risk):
    """LW2S's calibration, which has its own grid."""
    return calibrate(scored, scored.forest.mean_savings, risk, all_tasks=False).thresholds


def known_truth(rule, *, repetitions=1000, tasks=200, rollouts=1, as_independent=False):
    """The t that `rule` deploys in each repetition, 0 where it abstains. A task's rollouts are identical."""
    calls = Call("executor", "", 1, 1), Call("verifier", "", 1, 1)
    paths = Path((0, 1), 1), Path((0,), 1, skipped=("verifier",))
    keys = [(f"{task}/{run * as_independent}", run) for task in range(tasks) for run in range(rollouts)]
    forest = Forest.grow([Trace(FORMAT, *key, "known", "pair", "none", "", calls, paths) for key in keys])
    rng, deployed = np.random.default_rng(0), []
    unscored = Scored(forest, np.zeros(len(keys)), np.zeros(len(keys)))
    for _ in range(repetitions):
        hazard = rng.random(tasks)
        forest.options["reward"] = np.repeat(rng.random(tasks) >= 0.2 * hazard, rollouts)
        thresholds = rule(replace(unscored, scores=np.repeat(1 - hazard, rollouts)), CANDIDATES, RISK)
        deployed.append(1 - min(thresholds.get(SKIP, 1), 1))
    return np.array(deployed)


def violations(deployed):
    return np.count_nonzero(0.1 * deployed**2 > RISK)
