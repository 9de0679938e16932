import re

import numpy as np
import pytest
from msgspec.structs import replace

from skipbench import plugins
from skipbench.errors import InputError
from skipbench.policies.lw2s import LW2S
from skipbench.policies.lw2s.calibration import Evidence, best_threshold, calibrate, tasks_needed
from skipbench.policies.lw2s.failures import failure_classes
from skipbench.replay.forest import Forest
from skipbench.replay.scored import Scored
from skipbench.stats.bounds import wilson_upper
from skipbench.traces.model import FORMAT, Call, Path, Trace
from support.generate import five_role_traces
from support.policy_runs import action, call, run, taken
from support.routers import area_under_roc, possible_saving

VERIFIER, SUMMARIZER = action("skip:verifier"), action("skip:summarizer")
SAVINGS = {VERIFIER: 300, SUMMARIZER: 180}
PROGRAM = "def f(x): return x"


def task(number, *, rewards=(1, 1, 1), answers=("1", "1"), tests=(None, None), domain="math", rollout=0, source=None):
    """It costs 1000 in full, 700 without the verifier and 820 without the summarizer; `rewards` are in that order."""
    executors = [call(f"executor_{at}", answers[at], 260, visible_tests=tests[at]) for at in (0, 1)]
    calls = (*executors, call("verifier", answers[0], 300), *[call("summarizer", answers[0], 180)] * 2)
    full, unverified, unsummarized = rewards
    paths = (
        Path((0, 1, 2, 3), full),
        Path((0, 1, 4), unverified, ("verifier",)),
        Path((0, 1, 2), unsummarized, ("summarizer",)),
    )
    return Trace(FORMAT, f"t{number}", rollout, "b", "w", "m", None, calls, paths, domain, source)


def scored(traces, verifier=1.0, summarizer=1.0):
    forest = Forest.grow(traces)
    scores = np.empty(len(forest.options))
    scores[forest.examples(VERIFIER).options], scores[forest.examples(SUMMARIZER).options] = verifier, summarizer
    return Scored(forest, scores, scores)


def operating_point(scores, risk=0.05, all_tasks=False):
    return calibrate(scores, SAVINGS, risk, all_tasks=all_tasks)


def test_wilson_bounds():
    bounds = wilson_upper([0, 1, 2, 0, 0], [100, 100, 94, 72, 73])
    assert bounds == pytest.approx([0.036995, 0.054488, 0.074292, 0.050653, 0.049994], abs=1e-6)


@pytest.mark.parametrize(("risk", "column"), [(0.05, 2), (0.10, 0), (0.04, None)])
def test_the_bound_must_hold_on_every_source(risk, column):
    degraded, selected = np.array([[3, 1, 0], [3, 1, 0]]), np.array([[150, 120, 80], [120, 80, 73]])
    assert best_threshold(Evidence(degraded, selected, selected.sum(axis=0)), risk) == column


@pytest.mark.parametrize(("risk", "needed"), [(0.02, [189, 280, 361]), (0.05, [73, 110, 142]), (0.10, [35, 53, 69])])
def test_tasks_needed(risk, needed):
    assert tasks_needed(np.arange(3) / needed, risk).tolist() == pytest.approx(needed, abs=2)


def test_a_small_source_is_not_pooled_with_a_large_one():
    traces = [task(number, source="small" if number < 20 else "large") for number in range(200)]
    refused = operating_point(scored(traces))
    assert not refused.thresholds
    assert "20 selected tasks of source small" in refused.note
    assert operating_point(scored([replace(trace, source=None) for trace in traces])).thresholds


def test_abstaining_says_how_many_more_tasks_would_do():
    note = operating_point(scored([task(number) for number in range(30)])).note
    enough = 30 + int(re.search(r"about (\d+) more", note)[1])
    assert operating_point(scored([task(number) for number in range(enough)])).thresholds
    assert not operating_point(scored([task(number) for number in range(enough - 1)])).thresholds


def test_abstaining_says_when_more_tasks_would_not_help():
    traces = [task(number, rewards=(1, number % 2, number % 2)) for number in range(30)]
    assert "no number of tasks" in operating_point(scored(traces)).note
    assert "guard" in operating_point(scored(traces, -np.inf, -np.inf)).note


def test_rollouts_do_not_count_as_tasks():
    traces = [task(number, rollout=rollout) for number in range(20) for rollout in range(8)]
    assert "0 of 20 selected" in operating_point(scored(traces)).note


def test_a_later_stage_is_calibrated_on_the_tasks_let_through():
    easy = np.arange(200) < 180
    traces = [task(number, rewards=(1, int(safe), int(number < 198))) for number, safe in enumerate(easy)]
    scores = scored(traces, verifier=np.where(easy, 0.905, 0.1))
    assert operating_point(scores).thresholds == {VERIFIER: 0.9}
    assert operating_point(scores, all_tasks=True).thresholds == {VERIFIER: 0.9, SUMMARIZER: 1.0}


@pytest.mark.parametrize(
    ("settings", "cost"),
    [("", 820), (":guards=false", 700), (":fall_through=false", 1000), (":learned=false", 820)],
)
def test_a_failed_guard_falls_through_to_the_summarizer(settings, cost):
    forest = Forest.grow([task(0, answers=(PROGRAM, PROGRAM), tests=(1.0, 0.0), domain="code")])
    policy = plugins.create("policies", "lw2s" + settings).fit(forest)
    assert Scored.of(policy, forest, SAVINGS).replay({VERIFIER: 0.9, SUMMARIZER: 0.9}).cost.tolist() == [cost]


def test_a_small_early_action_gives_way_to_a_large_later_one():
    operating, _, _ = run(LW2S(), five_role_traces(500), "multi")
    assert action("skip:planner") not in operating.thresholds
    assert action("exit:executor_2") in operating.thresholds


def test_guards_alone_take_only_guarded_actions():
    _, _, outcomes = run(LW2S(learned=False, calibrated=False), five_role_traces(40))
    assert set(taken(outcomes)) == {"skip:verifier", "skip:summarizer"}
    assert outcomes.loss.sum() == 0


def test_a_misspelt_setting_is_refused():
    with pytest.raises(InputError, match="guards must be true or false"):
        plugins.create("policies", "lw2s:guards=off")


def test_an_action_that_saves_nothing_is_never_taken():
    trace = task(0)
    forest = Forest.grow([replace(trace, calls=(*trace.calls[:4], Call("summarizer", "", 480, 0)))])
    assert LW2S().fit(forest).score(forest.examples(VERIFIER).points, VERIFIER).tolist() == [-np.inf]


def test_no_decision_follows_an_action():
    _, scores, _ = run(LW2S(), five_role_traces(40), "multi")
    later = scores.forest.nodes["depth"][scores.forest.options["node"]] > 0
    assert later.any()
    assert np.isneginf(scores.scores[later]).all()


@pytest.mark.parametrize(
    ("track", "domain", "withheld"), [("single", "math", False), ("multi", "code", False), ("single", "choice", True)]
)
def test_it_learns_a_planted_rule(track, domain, withheld):
    traces = [replace(trace, task=None) if withheld else trace for trace in five_role_traces(900, domain=domain)]
    _, _, outcomes = run(LW2S(), traces, track)
    assert outcomes.saving > 0.8 * possible_saving(outcomes.forest)
    assert outcomes.loss.mean() <= 0.02


def test_shuffled_labels_teach_it_nothing():
    operating, scores, outcomes = run(LW2S(guards=False), five_role_traces(900, shuffled=True))
    assert area_under_roc(scores, VERIFIER) == pytest.approx(0.5, abs=0.1)
    assert VERIFIER not in operating.thresholds
    assert outcomes.loss.sum() == 0


def test_failure_classes():
    traces = [
        task(0, rewards=(1, 0, 1)),
        task(1, rewards=(1, 0, 1), answers=(PROGRAM, PROGRAM + " # same"), domain="code"),
        task(2, rewards=(1, 0, 1), answers=("1", "2")),
        task(3, rewards=(0, 1, 0)),
        task(4, rewards=(1, 1, 0), answers=("1", "2")),
    ]
    outcomes = scored(traces, verifier=[1, 1, 0, 1, 0]).replay({VERIFIER: 0.5, SUMMARIZER: 0.5})
    assert failure_classes(outcomes) == {
        "shared_wrong_consensus": ["t0"],
        "superficial_code_agreement": ["t1"],
        "redundant_late_summary": ["t2"],
        "harmful_component": ["t3"],
        "other_degradation": ["t4"],
    }


def test_accounting():
    def one(number, full, reward, skip, skip_reward):
        calls = Call("executor", "", skip, 0), Call("verifier", "", full - skip, 0)
        return replace(task(number), calls=calls, paths=(Path((0, 1), reward), Path((0,), skip_reward, ("verifier",))))

    forest = Forest.grow(
        [one(0, 1000, 1, 700, 1), one(1, 1200, 1, 1000, 0), one(2, 800, 0, 1, 0), one(3, 1000, 0, 750, 1)]
    )
    scores = np.array([1.0, 1, 0, 1])
    outcomes = Scored(forest, scores, scores).replay({VERIFIER: 0.5})
    assert (outcomes.accuracy, outcomes.loss.sum(), outcomes.saving) == (0.5, 1, 0.1875)
