import pytest

from skipbench.contracts.workflow import workflow
from skipbench.gate.sides import results_in
from skipbench.live.skipper import Skipper
from skipbench.recording.models import Model
from skipbench.recording.recorder import Plan, record
from skipbench.replay.forest import Forest
from support.live import SUMS, TASKS, Scripted, fit_sums, run_live


@pytest.fixture(scope="module")
def saved(recorded):
    return fit_sums(recorded(), "fixed:skip:verifier", certified=False)


@pytest.mark.parametrize("graded", [True, False])
def test_an_audit_gives_the_full_answer_and_finds_the_recorded_loss(recorded, graded):
    traces, backend = recorded()[:15], Scripted("toy")
    saved = fit_sums(recorded(), "fixed:skip:verifier", certified=False, risk=0.9)
    tasks = [TASKS[trace.task_id] if graded else trace.task for trace in traces]
    results, live = run_live(saved, tasks, backend, audit=1)
    for trace, result, row in zip(traces, results, results_in(saved.fitted.replay(Forest.grow(traces))), strict=True):
        short = next(path for path in trace.paths if path.skipped == ("verifier",) and not path.exit_before)
        full_call, short_call = trace.calls[trace.full.calls[-1]], trace.calls[short.calls[-1]]
        assert (result.text, result.actions) == (full_call.text, ())
        assert result.audit.loss == (
            row.reward < trace.full.reward if graded else short_call.answer != full_call.answer
        )
        assert result.audit.tokens == short_call.prompt_tokens + short_call.completion_tokens
    assert 0 < live.monitor.loss < live.monitor.audits == 15
    assert backend.tokens == sum(result.tokens + result.audit.tokens for result in results)


def test_the_alarm_switches_skipping_off_and_outlasts_a_restart(saved, tmp_path, caplog):
    questions, state = [task.text for task in TASKS.values()][:40], tmp_path / "monitor.json"
    results, live = run_live(saved, questions, audit=1, state=state)
    assert live.monitor.alarm
    assert (results[0].off, results[-1].audit) == (None, None)
    assert "breaks its promise" in caplog.text
    (result,), _ = run_live(saved, questions[:1], state=state)
    assert (result.actions, "breaks its promise" in result.off) == ((), True)


def test_a_tool_writes_once_and_a_shortcut_that_would_write_otherwise_is_a_loss(tmp_path):
    sent, copying = [], [False]

    @workflow("mailer", skippable=["review"])
    async def mailer(run, task):
        run.answer(await run.step("draft", task.text))
        run.answer(await run.step("review", f"Review: {task.text}"))
        await run.tool("send", sent.append, run.current.step if copying[0] else "done", writes=True)

    model = Model("toy", backend=Scripted("toy"))
    traces = record(SUMS, model, tmp_path / "t.jsonl", workflow=mailer, plan=Plan(limit=20)).traces
    sent.clear()
    copying[0] = True
    saved = fit_sums(traces, "fixed:skip:review", workflow=mailer, certified=False)
    (result,), _ = run_live(saved, [traces[0].task], workflow=mailer, audit=1)
    assert (sent, result.audit.loss) == (["review"], 1)


def test_the_audit_share_and_unreported_audits(saved, caplog):
    skipper = Skipper(saved, workflow="five-role", model="toy", audit=0.5)
    for _ in range(400):
        with skipper.start("?") as episode:
            assert episode.runs("planner")
            assert not episode.needs_audit
    assert 120 < skipper.monitor.audits < 280
    skipper = Skipper(saved, workflow="five-role", model="toy", audit=1)
    with skipper.start("?") as episode:
        assert (episode.runs("verifier"), episode.needs_audit) == (False, True)
    with skipper.start("?") as episode:
        episode.runs("verifier")
        episode.report(loss=True)
    assert (skipper.monitor.unlabelled, skipper.monitor.audits, skipper.monitor.loss) == (1, 1, 1)
    assert "not reported" in caplog.text


def test_an_abort_is_audited_against_the_successes_and_only_with_a_gold(recorded):
    traces = recorded()[:10]
    saved = fit_sums(recorded(), "fixed:abort:verifier", track="abort", certified=False, risk=0.9)
    results, _ = run_live(saved, [traces[0].task, *(TASKS[trace.task_id] for trace in traces)], audit=1)
    assert (results[0].audit, results[0].text) == (None, None)
    assert [result.audit.loss for result in results[1:]] == [1 if trace.full.reward else 0.9 for trace in traces]
