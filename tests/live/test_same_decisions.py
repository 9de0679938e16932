"""Live and replayed decisions are identical, and so are their costs."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from skipbench import plugins
from skipbench.contracts.policy import BLOCKED, Policy
from skipbench.digest import digest
from skipbench.gate.sides import EVERY_STEP, results_in
from skipbench.live.skipper import Skipper
from skipbench.replay.forest import Forest
from skipbench.replay.scored import Scored
from skipbench.traces.withhold import withhold
from support.live import TASKS, Scripted, fit_sums, run_live
from support.policy_runs import use_word_embeddings

SPECS = {("fixed", track): "fixed:skip:executor_2" for track in ("single", "multi")} | {
    ("fixed", "abort"): "fixed:abort:verifier"
}
NEVER_ACT_ON_SUMS = {"full", "visible-tests", "ast-equality", ("las-rules", "abort")}
CASES = [
    (name, track) for name in sorted(plugins.installed("policies")) for track in plugins.load("policies", name).tracks
]


class Fickle(Policy):
    """Its score hangs on every part of a point that live use could get wrong."""

    tracks = ("single", "multi", "abort")

    def score(self, points, action):
        parts = [
            (p.task, p.source, p.step, p.options, p.taken, [(c.text, c.signals, c.answer_from) for c in p.calls])
            for p in points
        ]
        return [int(digest(part, action), 16) / 16**16 for part in parts]


def eager(traces, policy, track, share=0.3):
    """`policy` with each action open at about that share of its points, so that decisions vary. With its replay."""
    saved, forest = fit_sums(traces, policy, track=track, certified=False), Forest.grow(traces[:12], track)
    scores = Scored.of(saved.fitted.policy, forest, {}).scores
    offered = {a: scores[(forest.options["action"] == n) & (scores > BLOCKED)] for n, a in enumerate(forest.actions)}
    limits = {a: float(np.quantile(s, 1 - share, method="higher")) for a, s in offered.items() if len(s)}
    saved = replace(saved, fitted=replace(saved.fitted, thresholds=limits, note=None))
    return saved, results_in(saved.fitted.replay(forest))


def written(actions):
    return "+".join(map(str, actions)) or EVERY_STEP


def assert_same_live(saved, replayed):
    backend = Scripted("toy")
    results, _ = run_live(saved, [TASKS[row.task_id] for row in replayed], backend)
    assert [(written(r.actions), r.tokens, r.off) for r in results] == [(r.decision, r.cost, None) for r in replayed]
    assert backend.tokens == sum(row.cost for row in replayed)


@pytest.mark.parametrize(("name", "track"), CASES)
def test_every_installed_policy(recorded, monkeypatch, name, track):
    use_word_embeddings(monkeypatch)
    saved, replayed = eager(recorded(), SPECS.get((name, track), name), track)
    assert {name, (name, track)} & NEVER_ACT_ON_SUMS or {row.decision for row in replayed} != {EVERY_STEP}
    assert_same_live(saved, replayed)


@pytest.mark.parametrize(
    ("workflow", "track", "policy"),
    [
        ("five-role", "abort", Fickle()),
        ("five-role", "multi", Fickle()),
        ("las", "multi", Fickle()),
        ("las", "multi", "las"),
    ],
)
@pytest.mark.parametrize("withheld", [False, True])
def test_aborts_jumps_and_withheld_text(recorded, workflow, track, policy, withheld):
    traces = list(map(withhold, recorded(workflow))) if withheld else recorded(workflow)
    saved, replayed = eager(traces, policy, track, 0.15)
    assert len({row.decision for row in replayed}) > 1
    assert_same_live(saved, replayed)


@pytest.mark.parametrize(
    ("workflow", "track", "policy"),
    [
        ("five-role", "multi", Fickle()),
        ("five-role", "abort", Fickle()),
        ("las", "multi", Fickle()),
        ("five-role", "single", "automix"),
    ],
)
def test_asking_step_by_step(recorded, workflow, track, policy):
    traces = recorded(workflow)
    saved, replayed = eager(traces, policy, track, 0.15)
    skipper = Skipper(
        saved, workflow=workflow, model="toy", ask=lambda asked: asyncio.run(Scripted("toy").complete(asked))
    )
    results, _ = run_live(saved, [TASKS[row.task_id] for row in replayed])
    for trace, row, result in zip(traces, replayed, results, strict=False):
        made, episode = {call.step: call for call in result.calls}, skipper.start(trace.task)
        for step in (trace.calls[index].step for index in trace.full.calls):
            assert episode.runs(step) == (step in made)
            if call := made.get(step):
                episode.add(
                    step,
                    call.text,
                    call.prompt_tokens,
                    call.completion_tokens,
                    answer_from=call.answer_from,
                    **call.signals,
                )
        assert written(episode.actions) == row.decision
