"""LW2S's thresholds: the largest saving whose Wilson bound on degradation holds on every source."""

import math
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from skipbench.contracts.choices import Action
from skipbench.contracts.policy import OperatingPoint
from skipbench.replay.forest import Examples, Flags, Floats, Forest, Ints
from skipbench.replay.scored import Scored
from skipbench.stats.bounds import WILSON_Z, wilson_upper

GRID = np.arange(101) / 100


class Evidence(NamedTuple):
    """What an action would do at each threshold. The counts of tasks have a row per source."""

    degraded: Floats
    selected: Floats
    saving: Floats


class _Stage(NamedTuple):
    """One action on the calibration tasks. The arrays have a row per example, and `passes` a column per threshold."""

    action: Action
    examples: Examples
    passes: Flags
    tasks: Ints
    sources: Ints


class _Plan(NamedTuple):
    thresholds: dict[Action, float]
    refused: dict[Action, Evidence]
    saving: float


def calibrate(calibration: Scored, savings: Mapping[Action, float], risk: float, *, all_tasks: bool) -> OperatingPoint:
    """Thresholds for the actions of `savings`, each set on the tasks that reach it when the policy runs."""
    forest = calibration.forest
    names, numbers = np.unique([point.source for point in forest.points], return_inverse=True)
    sources = np.zeros(len(forest.traces), np.intp)
    sources[forest.nodes["trace"]] = numbers
    stages = [
        _Stage(action, it, calibration.scores[it.options, None] >= GRID, forest.tasks[it.traces], sources[it.traces])
        for action, it in _in_policy_order(forest, savings)
    ]
    plan = partial(_plan, traces=len(forest.traces), source_count=len(names), risk=risk, all_tasks=all_tasks)
    best = plan(stages)
    # The first action taken is the last, so a small early one is turned off if it keeps tasks from a larger one.
    order = [stage.action for stage in stages]
    for at, action in enumerate(order):
        if action in best.thresholds and any(savings[later] > savings[action] for later in order[at + 1 :]):
            others = [stage for stage in stages if stage.action != action]
            if (without := plan(others)).saving > best.saving:
                stages, best = others, without
    if best.thresholds:
        return OperatingPoint(best.thresholds)
    return OperatingPoint({}, _why(best.refused, names.tolist(), len(np.unique(forest.tasks)), risk))


def best_threshold(evidence: Evidence, risk: float) -> int | None:
    """The column with the largest saving of those that meet `risk` on every source; of equals, the last."""
    eligible = (wilson_upper(evidence.degraded, evidence.selected) <= risk).all(axis=0) & (evidence.saving > 0)
    if not eligible.any():
        return None
    return int(np.flatnonzero(eligible & (evidence.saving == evidence.saving[eligible].max()))[-1])


def tasks_needed(share: Floats, risk: float) -> Floats:
    """How many selected tasks bring the Wilson bound down to `risk`, if `share` of them degrade."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.ceil(WILSON_Z**2 * risk * (1 - risk) / np.maximum(risk - share, 0) ** 2))


def _in_policy_order(forest: Forest, savings: Mapping[Action, float]) -> list[tuple[Action, Examples]]:
    """Earlier steps first, and at one step the larger saving first."""
    offered = [(action, forest.examples(action)) for action in forest.actions if action in savings]
    offered = [(action, examples) for action, examples in offered if examples.points]
    depths: dict[str, list[int]] = {}
    for action, examples in offered:
        depths.setdefault(action.step, []).extend(len(point.calls) for point in examples.points)
    depth = {step: np.mean(lengths) for step, lengths in depths.items()}
    return sorted(offered, key=lambda item: (depth[item[0].step], -savings[item[0]]))


def _plan(stages: list[_Stage], *, traces: int, source_count: int, risk: float, all_tasks: bool) -> _Plan:
    thresholds, refused, saving = {}, {}, 0.0
    waiting = np.ones(traces, bool)
    for stage in stages:
        reaching = stage.passes & waiting[stage.examples.traces, None]
        evidence = _evidence(stage, stage.passes if all_tasks else reaching, source_count)
        column = best_threshold(evidence, risk)
        if column is None:
            refused[stage.action] = evidence
            continue
        thresholds[stage.action] = float(GRID[column])
        saving += stage.examples.saving[reaching[:, column]].sum()
        waiting[stage.examples.traces[reaching[:, column]]] = False
    return _Plan(thresholds, refused, saving)


def _evidence(stage: _Stage, chosen: Flags, source_count: int) -> Evidence:
    # A task counts once, with the share of its selected rollouts that degrade.
    _, first, task = np.unique(stage.tasks, return_index=True, return_inverse=True)
    rollouts = _totals(chosen, task, len(first))
    degraded = _totals(chosen & ~stage.examples.safe[:, None], task, len(first)) / np.maximum(rollouts, 1)
    return Evidence(
        _totals(degraded, stage.sources[first], source_count),
        _totals(rollouts > 0, stage.sources[first], source_count),
        (chosen * stage.examples.saving[:, None]).sum(axis=0),
    )


def _totals(rows: Floats | Flags, groups: Ints, size: int) -> Floats:
    totals = np.zeros((size, len(GRID)))
    np.add.at(totals, groups, rows.astype(float))
    return totals


def _why(refused: Mapping[Action, Evidence], sources: list[str], tasks: int, risk: float) -> str:
    """Names the action and threshold that the fewest extra tasks would admit, at the rates seen so far."""
    if not any(evidence.saving.max() > 0 for evidence in refused.values()):
        return "no action that saves tokens passed its guard on a calibration task; more such tasks would not help"
    nearest = []
    for action, (degraded, selected, saving) in refused.items():
        with np.errstate(divide="ignore"):
            growth = np.where(saving > 0, tasks_needed(degraded / np.maximum(selected, 1), risk) / selected, np.inf)
        bounds = wilson_upper(degraded, selected)
        column = np.lexsort((bounds.max(axis=0), growth.max(axis=0)))[0]
        source = np.lexsort((bounds[:, column], growth[:, column]))[-1]
        cell = source, column
        nearest.append((growth[cell], bounds[cell], action, degraded[cell], selected[cell], sources[source]))
    factor, bound, action, lost, chosen, name = min(nearest)
    where = f" of source {name}" if len(sources) > 1 else ""
    reason = (
        f"no action keeps its Wilson bound within {risk * 100:g}%: the nearest, {action}, degrades {lost:.4g} of "
        f"{chosen:.0f} selected tasks{where} (bound {bound:.1%})"
    )
    if math.isinf(factor):
        return f"{reason}; at that rate no number of tasks would do"
    more = math.ceil(round(tasks * (factor - 1), 6))
    return f"{reason}; it needs about {more:,} more calibration tasks, or {factor:.1f} times the recording"
