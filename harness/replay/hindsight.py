"""What the recording says with no policy at all: each step's worth, and bounds that need hindsight."""

from collections import defaultdict

import numpy as np

from skipbench.replay.forest import END, Forest, Ints
from skipbench.replay.metrics import task_count, task_mean
from skipbench.replay.results import Hindsight, Step
from skipbench.replay.scored import Outcomes
from skipbench.traces.model import Path


def step_values(forest: Forest) -> list[Step]:
    """For each step of the full run, its share of the cost and the tasks that it fixes and spoils."""
    costs: dict[str, float] = defaultdict(float)
    # By step and way of measuring: the tasks fixed and the tasks spoiled.
    effects: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for trace, weight in zip(forest.traces, forest.weights.tolist(), strict=True):
        full = trace.full
        skips = {path.skipped: path for path in trace.paths if not (path.exit_before or path.jump)}
        exits = {len(path.calls): path for path in trace.paths if not path.skipped}
        without: Path | None
        with_it: Path | None
        for at, index in enumerate(full.calls):
            call = trace.calls[index]
            costs[call.step] += forest.cost(call)
            if (call.step,) in skips:
                way, without, with_it = "skip", skips[call.step,], full
            else:
                way, without, with_it = "exit", exits.get(at), exits.get(at + 1)
            # By its exits, a step that only feeds later ones would seem to be worth nothing.
            if without and with_it and (way == "skip" or not _same_reply(without, with_it)):
                gain = (with_it.reward or 0) - (without.reward or 0)
                effects[call.step, way][gain < 0] += weight * (gain != 0)
    steps, total = [], sum(costs.values()) or 1
    for step, cost in costs.items():
        ways = [way for way in ("skip", "exit") if (step, way) in effects]
        fixes, spoils = (round(count, 9) for count in effects[step, ways[0]]) if ways else (None, None)
        steps.append(Step(step, cost / total, fixes, spoils, ways[0] if ways else None))
    return steps


def _same_reply(one: Path, other: Path) -> bool:
    return one.answer_from is not None and (one.answer_from, one.response) == (other.answer_from, other.response)


def rerun_loss(forest: Forest) -> float | None:
    """The mean reward that one full run of a task loses against another; None without repeated rollouts."""
    order = np.lexsort((forest.roots["reward"], forest.tasks))
    tasks, sizes = forest.tasks[order], np.bincount(forest.tasks)
    # In rising order, a reward is the larger one of `rank` pairs and the smaller one of the rest.
    rank = np.arange(len(tasks)) - np.searchsorted(tasks, tasks)
    gaps = np.bincount(tasks, forest.roots["reward"][order] * (2 * rank - sizes[tasks] + 1))
    several = sizes > 1
    return float((gaps[several] / (sizes * (sizes - 1))[several]).mean()) if several.any() else None


def bounds(forest: Forest) -> list[Hindsight]:
    """The cheapest path that loses nothing, and leaving out the last step wherever it only repeats the answer."""
    options, traces = forest.options, forest.nodes["trace"][forest.options["node"]]
    full = forest.roots[traces]
    free = np.flatnonzero((options["reward"] >= full["reward"]) & (options["cost"] < full["cost"]))
    found = [_bound("best lossless path", forest, free)]
    last = np.flatnonzero((forest.nodes["depth"][options["node"]] == 0) & (options["steps"] == full["steps"] - 1))
    repeats, pairs = [], set()
    for row, trace, node in zip(last.tolist(), traces[last].tolist(), options["node"][last].tolist(), strict=True):
        point, final = forest.points[node], forest.traces[trace].calls[forest.traces[trace].full.calls[-1]]
        if point.step == final.step and point.calls and final.answer is not None:
            pairs.add((point.calls[-1].step, final.step))
            repeats += [row] * (final.answer.strip() == (point.calls[-1].answer or "").strip())
    if pairs and forest.track != "abort":
        name = "{} = {}".format(*min(pairs)) if len(pairs) == 1 else "last answer repeats"
        found.append(_bound(name, forest, np.array(repeats, np.intp)))
    return found


def _bound(name: str, forest: Forest, rows: Ints) -> Hindsight:
    """The figures of taking, in each trace, the cheapest of the options `rows`."""
    rows = rows[np.lexsort((-forest.options["reward"][rows], forest.options["cost"][rows]))]
    traces, cheapest = np.unique(forest.nodes["trace"][forest.options["node"][rows]], return_index=True)
    taken, nothing = np.full(len(forest.traces), END), np.zeros(len(forest.traces))
    taken[traces] = rows[cheapest]
    outcomes = Outcomes(forest, taken, nothing, nothing, nothing.astype(np.intp))
    accuracy, coverage = task_mean(forest, outcomes.reward), task_mean(forest, taken != END)
    return Hindsight(name, accuracy, task_count(forest, outcomes.loss > 0), float(outcomes.saving), coverage)
