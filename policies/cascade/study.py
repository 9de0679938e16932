"""The paper's study: cross-fitted scores, 20/20/60 splits of the tasks and generated tokens as the cost."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import get_args

import numpy as np
from msgspec import Struct

from skipbench.contracts.policy import BLOCKED, OFF, Policy, UnavailableError
from skipbench.policies.cascade.features import Gates, Scorer, features, state_origin
from skipbench.policies.cascade.search import Episodes, Search, gate_thresholds, successes_needed
from skipbench.policies.cascade.strict import Strict, strict_certificates
from skipbench.replay.cost import Cost
from skipbench.replay.forest import Floats, Forest, Ints
from skipbench.replay.split import lots
from skipbench.stats.probe import FOLDS, auc, cross_fit, task_folds

TARGETS = (0.90, 0.92, 0.95, 0.97, 0.98, 0.99)
SPLITS = 20
CALIBRATION, VALIDATION, TEST = range(3)

SOURCE_ONLY = "source only"
"""A control that knows a task's source and nothing else. In TextCraft that is the goal's depth."""
ROUND_LIMIT = "round limit"
"""A control with no scorer: it gives up every episode that is still running after some round."""


class Result(Struct):
    """Means over the splits' test tasks. A split on which the design abstains counts with recall 1 and no saving."""

    scorer: str
    design: str
    """`cascade`; or its variant `single gate`, `conformal` or `certified`."""
    target: float
    recall: float
    recall_sd: float
    target_met: float
    saving: float
    """Of generated tokens, which the search maximises."""
    saving_sd: float
    total_saving: float
    """Of prompt and generated tokens."""
    abstained: float


class Round(Struct):
    before: str
    running: int
    successes: int
    auc: dict[str, float | None]
    """By scorer, over all cross-fitted scores of a split. None where a training fold always had one class."""


class Ceiling(Struct):
    """What the paper's certified rule takes at one target, if no success is lost."""

    target: float
    successes_needed: int
    more_tasks: int


class Findings(Struct):
    splits: int
    states: str | None
    sources: dict[str, int]
    """Tasks by source."""
    success_rate: float
    validation_successes: float
    rounds: list[Round]
    results: list[Result]
    ceilings: list[Ceiling]
    strict: list[Strict]


def run_study(policy: Policy, forest: Forest, seed: int, scorer: Scorer | None = None) -> Findings:
    """With no `scorer`, every one that the traces allow. `policy` is put up for the strict certificates."""
    gates, total = (Gates(Forest.grow(forest.traces, "abort", Cost(prompt, 1))) for prompt in (0, 1))
    successes = int(gates.success.sum())
    if not gates.options or min(successes, len(forest.traces) - successes) < FOLDS:
        raise UnavailableError(f"it takes runs of several calls, with at least {FOLDS} successes and {FOLDS} failures")
    scorers: list[Scorer] = [scorer] if scorer else [*get_args(Scorer)] if gates.has_states else ["surface"]
    points = [gates.points(action) for action in gates.options]
    states = None if scorers == ["surface"] else state_origin([point for gate in points for point in gate])
    tables: dict[str, list[Floats]] = {name: [features(gate, name) for gate in points] for name in scorers}
    source_of = {trace.task_id: trace.source or trace.benchmark for trace in forest.traces}
    sources, sizes = np.unique(list(source_of.values()), return_counts=True)
    if len(sources) > 1:
        tables[SOURCE_ONLY] = [1.0 * (np.array([[point.source] for point in gate]) == sources) for gate in points]

    outcomes, aucs, held = defaultdict(list), defaultdict(list), []
    for draw in range(seed, seed + SPLITS):
        folds, part = task_folds(forest.tasks, gates.success, draw % 2**32), _parts(forest, draw)
        held.append(gates.success[part == VALIDATION].sum())
        for name in (*tables, ROUND_LIMIT):
            scores = _cross_fitted(gates, tables[name], folds) if name in tables else np.zeros(len(forest.options))
            episodes = gates.episodes(scores)
            for gate, column in enumerate(episodes.scores.T):
                if (running := column > BLOCKED).any() and name in tables:
                    aucs[gate, name].append(auc(column[running], ~gates.success[running]))
            test, total_test = episodes.select(part == TEST), total.episodes(scores).select(part == TEST)
            for design, target, chosen in _choices(episodes, part, has_scorer=name in tables):
                figures = (1, 0, 0) if chosen is None else (*test.replay(chosen), total_test.replay(chosen)[1])
                outcomes[name, design, target].append((*figures, chosen is None))

    validated = float(np.mean(held))
    return Findings(
        SPLITS,
        states,
        dict(zip(sources.tolist(), sizes.tolist(), strict=True)),
        successes / len(forest.traces),
        validated,
        [
            Round(
                action.step,
                len(rows),
                int(gates.success[gates.traces(action)].sum()),
                {name: float(np.mean(aucs[gate, name])) if aucs[gate, name] else None for name in tables},
            )
            for gate, (action, rows) in enumerate(gates.options.items())
        ],
        [_summary(*key, np.array(rows, float)) for key, rows in outcomes.items()],
        [_ceiling(target, validated, len(source_of)) for target in TARGETS],
        strict_certificates(policy, forest, seed, TARGETS),
    )


def _parts(forest: Forest, seed: int) -> Ints:
    """For each trace its task's set: a fifth of the tasks calibrate, a fifth validate and the rest test."""
    rank = np.argsort(np.argsort(lots(forest, f"study {seed}")))
    return np.asarray(np.minimum(5 * rank // len(rank), TEST)[forest.tasks])


def _cross_fitted(gates: Gates, tables: list[Floats], folds: Ints) -> Floats:
    scores = np.full(len(gates.forest.options), BLOCKED)
    for (action, rows), table in zip(gates.options.items(), tables, strict=True):
        traces = gates.traces(action)
        if (fitted := cross_fit(table, ~gates.success[traces], folds[traces])) is not None:
            scores[rows] = fitted
    return scores


def _choices(episodes: Episodes, part: Ints, *, has_scorer: bool) -> Iterator[tuple[str, float, Floats | None]]:
    """The thresholds that each design deploys at each target. No test task is looked at."""
    calibration, validation = episodes.select(part == CALIBRATION), episodes.select(part == VALIDATION)
    if not has_scorer:
        limits = Search(validation, np.tile([BLOCKED, OFF], (episodes.scores.shape[1], 1)))
        yield from (("cascade", target, limits.best(target, "margin")) for target in TARGETS)
        return
    search = Search(validation, gate_thresholds(calibration, "clopper-pearson"))
    conformal = Search(validation, gate_thresholds(calibration, "conformal"))
    for target in TARGETS:
        yield "cascade", target, search.best(target, "margin")
        yield "single gate", target, search.best(target, "margin", single_gate=True)
        yield "conformal", target, conformal.best(target, "margin")
        yield "certified", target, search.best(target, "certified")


def _summary(scorer: str, design: str, target: float, splits: Floats) -> Result:
    recall, saving, total_saving, abstained = splits.mean(axis=0).tolist()
    recall_sd, saving_sd = splits[:, :2].std(axis=0, ddof=1).tolist()
    met = float(np.mean(splits[:, 0].round(12) >= target))
    return Result(scorer, design, target, recall, recall_sd, met, saving, saving_sd, total_saving, abstained)


def _ceiling(target: float, validated: float, tasks: int) -> Ceiling:
    needed = successes_needed(target)
    return Ceiling(target, needed, max(math.ceil(tasks * needed / max(validated, 1e-9)) - tasks, 0))
