from dataclasses import replace

import pytest

from skipbench.baselines.fixed import Fixed
from skipbench.errors import TaskFailedError
from skipbench.gate.fit import fit
from skipbench.gate.policy_file import SavedPolicy
from skipbench.live.skipper import Skipper
from skipbench.recording.models import Model, Sampling
from skipbench.recording.recorder import Plan, record
from skipbench.workflows import five_role
from support.episodes import episodes
from support.generate import five_role_traces
from support.live import SUMS, TASKS, Scripted, fit_sums, run_live
from support.sums import Lenient

QUESTION = TASKS["sums/7"].text


@pytest.fixture(scope="module")
def saved(recorded):
    return fit_sums(recorded(), "fixed:skip:verifier", certified=False)


def assert_every_step_runs(result, caplog, reason):
    assert (result.actions, len(result.calls)) == ((), 5)
    assert reason in result.off
    assert [r for r in caplog.records if r.name == "skipbench" and reason in r.getMessage()]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"backend": Scripted("other")}, "model 'toy', not 'other'"),
        ({"workflow": replace(five_role.five_role, name="mine")}, "workflow 'five-role', not 'mine'"),
        ({"workflow": replace(five_role.five_role, version="2")}, "version or shortcuts"),
        ({"sampling": Sampling(temperature=0.7)}, "sampling"),
        ({"benchmark": Lenient()}, "grader"),
    ],
)
def test_a_mismatch(saved, caplog, options, reason):
    assert_every_step_runs(run_live(saved, [QUESTION], **options)[0][0], caplog, reason)


def test_a_policy_whose_code_changed(saved, caplog, monkeypatch):
    monkeypatch.setattr(Fixed, "score", lambda self, points, action: [1.0] * len(points))
    assert_every_step_runs(run_live(saved, [QUESTION])[0][0], caplog, "other scores")


def test_a_policy_that_raises_costs_only_that_task(saved, caplog, monkeypatch):
    score = Fixed.score
    odd = "Somebody has 999 marbles. How many?"
    monkeypatch.setattr(Fixed, "score", lambda self, ps, a: 1 / 0 if ps[0].task == odd else score(self, ps, a))
    (failed, fine), _ = run_live(saved, [odd, QUESTION])
    assert_every_step_runs(failed, caplog, "ZeroDivisionError")
    assert (len(fine.calls), fine.off) == (4, None)


def test_a_consult_that_fails(recorded, caplog):
    class Refusing(Scripted):
        def reply(self, prompt, noise):
            if "SKIP" in prompt:
                raise TaskFailedError("too long")
            return super().reply(prompt, noise)

    saved = fit_sums(recorded(), "prompt-llm", certified=False)
    saved = replace(saved, fitted=replace(saved.fitted, thresholds=dict.fromkeys(saved.fitted.savings, 0), note=None))
    assert_every_step_runs(run_live(saved, [QUESTION], Refusing("toy"))[0][0], caplog, "too long")
    assert "`ask`" in Skipper(saved, workflow="five-role", model="toy").off


def test_a_high_risk_task_takes_no_shortcut(saved):
    assert run_live(saved, [replace(TASKS["sums/7"], tier="high")])[0][0].actions == ()


def test_skips_that_were_not_recorded_are_no_mismatch(tmp_path):
    plan = Plan(limit=20, never_skip=["planner", "summarizer"])
    traces = record(SUMS, Model("toy", backend=Scripted("toy")), tmp_path / "t.jsonl", plan=plan).traces
    (result,), _ = run_live(fit_sums(traces, "fixed:skip:verifier", certified=False), [QUESTION])
    assert (result.off, len(result.calls)) == (None, 4)


def test_traces_with_no_recipe_serve_a_skipper_but_vouch_for_no_prompts(caplog):
    saved = fit(five_role_traces(30), "fixed:skip:verifier", certified=False)
    assert_every_step_runs(run_live(saved, [QUESTION], Scripted("generated"))[0][0], caplog, "what prompts")
    assert not Skipper(saved, workflow="five-role", model="generated").start("?").runs("verifier")
    assert Skipper(saved, workflow="five-role", model="other").start("?").runs("verifier")


def test_a_policy_that_reads_hidden_states_is_saved_but_not_put_in_charge(tmp_path):
    fit(episodes(60, rollouts=2), "cascade", track="abort", risk=0.3).save(tmp_path / "p.json")
    origin = SavedPolicy.load(tmp_path / "p.json").origin
    assert "hidden states" in Skipper(tmp_path / "p.json", workflow=origin.workflow, model=origin.model).off
