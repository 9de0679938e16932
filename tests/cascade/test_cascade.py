import json

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skipbench.checks.policy import check_policy
from skipbench.cli import main
from skipbench.contracts.policy import UnavailableError
from skipbench.errors import InputError
from skipbench.jsonl import write_jsonl
from skipbench.policies.cascade import Cascade
from skipbench.policies.cascade import study as cascade_study
from skipbench.policies.cascade.features import features
from skipbench.replay import recordings
from skipbench.replay.compare import Protocol, compare
from skipbench.replay.fitting import fit_policy
from skipbench.replay.forest import Forest
from skipbench.replay.split import split
from skipbench.stats.probe import auc, cross_fit, fit_probe, log_odds, task_folds
from skipbench.traces.model import ToolUse
from support.episodes import episodes, promise_check
from support.generate import five_role_traces
from support.needs import shared

ABORT = Protocol(track="abort", risk=0.1)


@pytest.fixture(autouse=True)
def few_splits(monkeypatch):
    monkeypatch.setattr(cascade_study, "SPLITS", 2)


@pytest.fixture(scope="module")
def forest():
    return Forest.grow(episodes(400), "abort")


def study_of(comparison):
    return json.loads(comparison.to_json())["settings"][0]["studies"]["cascade"]


def result(study, scorer, design="cascade", target=0.9):
    return next(r for r in study["results"] if (r["scorer"], r["design"], r["target"]) == (scorer, design, target))


@pytest.mark.parametrize("width", [5, 300])
def test_the_probe_is_scikit_learns(width):
    rng = np.random.default_rng(0)
    rows = np.repeat(rng.normal(size=(60, width)) * rng.integers(0, 50, width) + 7, rng.integers(1, 4, 60), axis=0)
    rows[:, 1], labels = 3, rows[:, 0] + 20 * rng.normal(size=len(rows)) > 0
    oracle = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10, max_iter=9999)).fit(rows, labels)
    scores = log_odds(fit_probe(rows, labels), rows)
    np.testing.assert_allclose(scores, oracle.decision_function(rows), atol=1e-3)
    assert auc(scores, labels) == pytest.approx(roc_auc_score(labels, scores))


def test_cross_fitting_gains_nothing_from_knowing_a_task():
    rng, tasks = np.random.default_rng(0), np.repeat(np.arange(200), 4)
    rows, labels = rng.normal(size=(200, 150))[tasks], (rng.random(200) < 0.5)[tasks]
    assert auc(cross_fit(rows, labels, task_folds(tasks, labels, 0)), labels) < 0.6
    assert auc(cross_fit(rows, labels, np.arange(800) % 4), labels) > 0.95
    assert cross_fit(rows, tasks == 0, task_folds(tasks, labels, 0)) is None


def test_surface_features(forest):
    call = forest.points[0].calls[0]
    results = "Could not find x", {"error": None, "text": "fine"}, {"error": 404}, "WRONG, but of this round"
    calls = [replace(call, signals={"logprob": -at}, tools=(ToolUse("t", 0, said),)) for at, said in enumerate(results)]
    points = [replace(forest.points[0], calls=tuple(calls[:size])) for size in (1, 4)]
    assert features(points, "surface").tolist() == [[0, 0, 10, 100, 0], [-3, -1, 10, 100, 2]]


def test_it_keeps_the_policy_contract():
    check_policy(Cascade("stacked"), traces=episodes(15))


def test_it_aborts_in_the_first_six_rounds_and_live_as_in_replay(forest):
    train, calibration, test = split(forest)
    fitted = fit_policy(Cascade(), train, calibration, risk=0.1, certified=False)
    single = fit_policy(Cascade(single_gate=True), train, calibration, risk=0.1, certified=False)
    assert len(fitted.thresholds) > len(single.thresholds) == 1
    outcomes = fitted.replay(test)
    assert outcomes.saving > 0.2
    assert outcomes.reward.sum() > 0.85 * test.roots["reward"].sum()
    live = [len(trace.calls) for trace in test.traces]
    for trace, point in zip(test.nodes["trace"], test.points, strict=True):
        if fitted.decide(point):
            assert len(point.calls) <= 6
            live[trace] = min(live[trace], len(point.calls))
    assert live == outcomes.result("steps").tolist()
    with pytest.raises(UnavailableError, match="fitted to hidden states of layer 2 of toy"):
        fitted.replay(Forest.grow(episodes(2, layer=3), "abort"))


def test_with_enough_tasks_the_strict_certificate_passes(forest):
    comparison = compare(forest.traces, ["cascade"], ABORT)
    row, study = comparison.row("cascade+certified"), study_of(comparison)
    assert row.certified
    assert row.saving > 0.05
    assert not comparison.row("cascade").certified
    easiest, *_, hardest = study["strict"]
    assert (easiest["saving"], easiest["recall"]) == pytest.approx((row.saving, 1 - row.loss_of_solved))
    assert not hardest["certified"]
    assert hardest["more_tasks"] > 1000
    assert [(r["auc"]["probe"] > 0.7, r["auc"]["surface"] < 0.6) for r in study["rounds"]] == [(True, True)] * 6
    savings = [result(study, *key)["saving"] for key in (["probe"], ["probe", "single gate"], ["surface"])]
    assert savings == sorted(savings, reverse=True)
    assert result(study, "probe")["recall"] > 0.88


def test_the_strict_certificate_keeps_its_promise():
    found = promise_check(0.9, 200, pool=800)
    broken, abstained, saving = found["strict"]
    assert broken <= 0.05 < found["trusting"][0]
    assert abstained < 0.1
    assert saving > 0.1


def test_too_little_data_abstains_and_says_what_would_do():
    comparison = compare(episodes(40), ["cascade:rule=certified"], Protocol(track="abort", risk=0.02))
    own, strict = (comparison.row(f"cascade:rule=certified{suffix}") for suffix in ("", "+certified"))
    assert own.saving == strict.saving == 0
    assert "it takes 149 successes" in own.note
    assert "more tasks" in strict.note


def test_without_states_the_surface_scorer_runs_and_the_probe_says_what_to_do():
    comparison = compare(five_role_traces(60), ["cascade", "cascade:scorer=probe"], ABORT)
    assert "surface scorer" in comparison.row("cascade").note
    assert "skipbench hidden" in comparison.row("cascade:scorer=probe").unavailable
    assert [list(round_["auc"]) for round_ in study_of(comparison)["rounds"]] == [["surface"]] * 4


def test_it_runs_on_an_imported_log(tmp_path):
    log, traces = shared("data/traces/tau_airline.jsonl.gz"), str(tmp_path / "tau.jsonl")
    assert CliRunner().invoke(main, ["import", str(log), "-o", traces]).exit_code == 0
    printed = CliRunner().invoke(main, ["compare", traces, "--track", "abort", "--policy", "cascade"]).stdout
    assert all(part in printed for part in ("AUC before", "assistant#7", "-- surface --", "-- strict certificate --"))


@pytest.mark.parametrize("setting", ["scorer=deep", "bound=wilson", "rule=1", "single_gate=maybe"])
def test_a_mistyped_setting_is_refused(setting):
    with pytest.raises(InputError, match=setting.partition("=")[0]):
        compare(episodes(1), [f"cascade:{setting}"], ABORT)


def test_the_shipped_episodes_serve_the_abort_track_and_stay_off_the_others(tmp_path, monkeypatch):
    write_jsonl(branched := tmp_path / "five.jsonl", five_role_traces(2))
    shipped = [file for file in recordings.shipped_files() if file.endswith("textcraft.jsonl.gz")]
    monkeypatch.setattr(recordings, "shipped_files", lambda: [branched, *shipped])
    (first,) = recordings.load_recordings(track="abort")
    assert (first.traces[0].benchmark, len(first.traces), first.left_out) == ("textcraft", 800, {})
    assert 0.25 < np.mean([trace.full.reward for trace in first.traces]) < 0.75
    assert all(call.state for trace in first.traces for call in trace.calls[:-1][:6])
    assert recordings.load_recordings(track="single") == recordings.load_recordings(branched)
