import numpy as np
import pytest
from msgspec.structs import replace
from sklearn.metrics import roc_auc_score

from skipbench.contracts.policy import UnavailableError
from skipbench.errors import InputError
from skipbench.policies.answers import jaccard
from skipbench.policies.las import LAS, LASGate, LASScheduler
from skipbench.policies.las.gate import GSM8K, MBPP, Weights, fit_gate, gate_value, gate_values
from skipbench.policies.las.rules import Envelope, LASRules, State, route
from skipbench.policies.las.scheduler import SCHEDULER, chosen, request
from skipbench.policies.las.signals import specification
from skipbench.replay.forest import Forest
from skipbench.replay.scored import Scored
from skipbench.traces.model import FORMAT, Call, Consult, Path, Trace
from support.generate import five_role_traces
from support.policy_runs import action, call, point, run, taken, use_word_embeddings
from support.routers import possible_saving, with_replies

EXIT, CONTINUE = '{"passed": true, "action": "early_exit"', '{"action": "continue"}'
JUMPS = ("exit:draft_2", "jump:draft_2>refinement", "jump:draft_2>verification", "jump:draft_2>test")


@pytest.fixture(autouse=True)
def word_embeddings(monkeypatch):
    use_word_embeddings(monkeypatch)


def reads_the_tests(point, _):
    return [EXIT if point.current.visible_tests == 1 else CONTINUE]


def chain(steps, tokens):
    """One right answer after another, with an exit before each step but the first."""
    calls = tuple(call(f"agent#{at}", "1", cost) for at, cost in zip(range(steps), tokens, strict=True))
    exits = [Path(tuple(range(at)), 1, exit_before=calls[at].step) for at in range(1, steps)]
    return Trace(FORMAT, "t", 0, "b", "w", "m", "The task.", calls, (Path(tuple(range(steps)), 1), *exits))


def test_gate_values():
    assert gate_value(MBPP, 0.8, 0.5, 1, 0.7) == pytest.approx(0.789)
    assert gate_value(MBPP, 0.9, 0.5, 1, 0.7) == pytest.approx(0.874)
    assert gate_value(MBPP, 0.768235, 1, 1, 1) == pytest.approx(0.803, abs=1e-6)
    assert gate_value(GSM8K, 0.85, 1, 1, 0.8) == pytest.approx(0.8655)
    assert gate_value(Weights(0, 0.75, 0.14, 0.11), 0.85, 1, 1, 0.8) == pytest.approx(0.978)


def test_agreement_is_token_overlap():
    assert jaccard("return a + b", "Return a - b") == 0.6
    assert jaccard(" ", " ") == jaccard("a", None) == 0


@pytest.mark.parametrize(
    ("program", "signals", "share"),
    [
        ("def f(): pass", {"visible_tests": 1.0}, 1),
        ("def f(): pass", {}, 0.75),
        ("def g(): pass", {"visible_tests": 0.0, "feedback": "NameError: name 'f' is not defined"}, 0.5),
        ("not code at all", {"visible_tests": 0.0}, 0.25),
        (None, {}, 0),
    ],
)
def test_specification_checks(program, signals, share):
    assert specification(call("draft", program, **signals), "code") == share


@pytest.mark.parametrize("track", ["single", "multi"])
def test_history_is_each_roles_smoothed_accuracy(track):
    traces = five_role_traces(30)
    right = sum(next(path.reward for path in trace.paths if path.calls == (0, 1)) for trace in traces)
    assert fit_gate(Forest.grow(traces, track))["history"]["executor_1"] == (right + 1) / 32


def test_without_exits_an_answer_is_graded_by_a_path_that_ends_on_it():
    traces = [replace(it, paths=tuple(p for p in it.paths if not p.exit_before)) for it in five_role_traces(30)]
    right = sum(trace.full.reward for trace in traces)
    assert fit_gate(Forest.grow(traces))["history"]["verifier"] == (right + 1) / 32


def test_the_gate_does_not_depend_on_its_batch():
    forest = Forest.grow(five_role_traces(20))
    gate = fit_gate(forest)
    assert gate_values(gate, forest.points).tolist() == [gate_values(gate, [one])[0] for one in forest.points]


def test_the_question_is_the_same_on_every_track():
    traces = five_role_traces(3, domain="code")
    single, multi = Forest.grow(traces).points, Forest.grow(traces, "multi").points
    recorded = {(id(it.calls[-1]), it.step): request(it) for it in multi if it.calls}
    asked = [it for it in single if request(it)]
    assert {it.step for it in asked} == {"verifier", "summarizer"}
    for it in asked:
        assert request(it) == recorded[id(it.calls[-1]), it.step]
        assert request(it).messages[0]["content"].startswith(f"Task:\n{it.task}\n\n")
    assert [request(it) is None for it in multi] == [request(replace(it, task=None)) is None for it in multi]


def test_nothing_is_asked_without_an_answer_or_a_choice():
    assert request(point([call("a", None)], "b", "exit:b")) is None
    assert request(point([call("a", "1")], "b", "skip:b")) is None
    assert request(point([call("a", "1")], "c", "exit:c", taken=["skip:b"])) is None


@pytest.mark.parametrize(
    ("reply", "step", "options", "earlier", "choice"),
    [
        (EXIT, "draft_2", JUMPS, (), "exit:draft_2"),
        ('```json\n{"action": "Early Exit"', "draft_2", JUMPS, (), "exit:draft_2"),
        ('{"reason": "test it", "action": "refinement"', "draft_2", JUMPS, (), "jump:draft_2>refinement"),
        ("verification", "draft_2", JUMPS, (), "jump:draft_2>verification"),
        ('{"action": "test"', "draft_2", JUMPS, (), "jump:draft_2>test"),
        ('{"action": "test"', "draft_2", JUMPS, ("jump:a>refinement",), None),
        (EXIT, "draft_2", JUMPS, ("jump:a>refinement",), "exit:draft_2"),
        ('{"action": "test"', "draft_2", JUMPS[:1], (), None),
        (CONTINUE, "draft_2", JUMPS, (), None),
        ("I would not take the early_exit", "draft_2", JUMPS, (), None),
        (EXIT, "verifier", ("skip:verifier",), (), "skip:verifier"),
        (EXIT, "verifier", ("exit:verifier", "skip:verifier"), (), "exit:verifier"),
        ('{"action": "test"', "verifier", ("exit:verifier", "skip:verifier"), (), "skip:verifier"),
        (EXIT, "executor_2", ("skip:executor_2",), (), None),
    ],
)
def test_a_reply_maps_onto_an_open_option(reply, step, options, earlier, choice):
    stored = Consult(SCHEDULER.name, SCHEDULER.version, (0,), step, (reply,), 1, 1, "hash")
    here = replace(point([call("a", "1")], step, *options, taken=earlier), consults={SCHEDULER.name: stored})
    assert chosen([here]) == [choice and action(choice)]


def test_the_scheduler_is_paid_for():
    traces = with_replies(
        [chain(3, [1000, 1300, 1700])], SCHEDULER, lambda it, _: [EXIT if len(it.calls) == 2 else CONTINUE], 150
    )
    forest = Forest.grow(traces, "multi")
    outcomes = Scored.of(LASScheduler(), forest, {}).replay(dict.fromkeys(forest.actions, 0.5))
    assert outcomes.saving == pytest.approx(0.35)


def test_the_scheduler_is_asked_four_times_at_most():
    traces = with_replies([chain(8, [10] * 8)], SCHEDULER, lambda it, _: [EXIT if len(it.calls) > 4 else CONTINUE])
    forest = Forest.grow(traces, "multi")
    outcomes = Scored.of(LASScheduler(), forest, {}).replay(dict.fromkeys(forest.actions, 0.5))
    assert (outcomes.consults.tolist(), taken(outcomes)) == ([4], [None])


def test_a_reply_for_another_track_is_not_paid_for():
    _, _, outcomes = run(LASScheduler(), with_replies(five_role_traces(10), SCHEDULER, lambda *_: [CONTINUE]))
    assert set(outcomes.consults) == {2}


def test_it_abstains_when_the_scheduler_only_costs():
    operating, _, outcomes = run(LAS(), with_replies(five_role_traces(40), SCHEDULER, lambda *_: [CONTINUE]))
    assert "net saving" in operating.note
    assert outcomes.consults.sum() == 0


@pytest.mark.parametrize("track", ["single", "multi"])
@pytest.mark.parametrize("policy", [LAS, LASGate])
def test_the_gate_learns_a_planted_rule(policy, track):
    # This scheduler always says to exit, so only the gate can tell the hard tasks.
    traces = with_replies(five_role_traces(400, domain="code"), SCHEDULER, lambda *_: [EXIT], tokens=10)
    _, _, outcomes = run(policy(), traces, track)
    assert outcomes.saving > 0.8 * possible_saving(outcomes.forest)
    assert outcomes.loss.mean() <= 0.03


def test_shuffled_labels_teach_the_gate_nothing():
    _, scores, outcomes = run(LASGate(), five_role_traces(900, domain="code", shuffled=True), "multi")
    examples = scores.forest.examples(action("exit:verifier"))
    assert roc_auc_score(examples.reward, scores.scores[examples.options]) == pytest.approx(0.5, abs=0.1)
    assert outcomes.loss.mean() <= 0.03


def test_the_gate_spares_scheduler_calls():
    traces = with_replies(five_role_traces(200, domain="code"), SCHEDULER, reads_the_tests)
    gated, ungated = (run(policy, traces, "multi")[2] for policy in (LAS(), LASScheduler()))
    assert 0 < gated.consults.sum() < ungated.consults.sum()


@pytest.mark.parametrize(
    ("state", "decision"),
    [
        (State(None), "fail"),
        (State(Envelope(0.85, True)), "exit"),
        (State(Envelope(0.84, True)), "verify"),
        (State(Envelope(0.99)), "verify"),
        (State(Envelope(0.55, False)), "verify"),
        (State(Envelope(0.54, False)), "reroute"),
        (State(Envelope(0.0, False, "syntax"), budget=0), "repair"),
        (State(Envelope(0.9, True), budget=0), "exit"),
        (State(Envelope(0.7, False), deadline=0), "fail"),
    ],
)
def test_rule_router(state, decision):
    assert route(state) == decision


def test_the_rules_exit_only_after_passed_tests():
    operating, _, outcomes = run(LASRules(), five_role_traces(600, domain="code"), "multi")
    assert outcomes.saving > 0.1
    assert outcomes.loss.sum() == 0
    assert operating.note is None


def test_the_rules_say_when_the_gate_is_never_confident():
    wrong = [replace(it, paths=tuple(replace(path, reward=0) for path in it.paths)) for it in five_role_traces(20)]
    assert "an exit needs 0.85" in run(LASRules(), wrong, "multi")[0].note


@pytest.mark.parametrize(
    ("settings", "track", "stop"),
    [
        ({}, "multi", None),
        ({"budget": 200}, "multi", "exit:agent#2"),
        ({"budget": 200}, "abort", "abort:agent#2"),
        ({"deadline": 2.5}, "multi", "exit:agent#3"),
    ],
)
def test_a_spent_budget_or_deadline_stops_the_task(settings, track, stop):
    trace = chain(4, [100] * 4)
    forest = Forest.grow([replace(trace, calls=tuple(replace(it, latency=1.0) for it in trace.calls))], track)
    policy = LASRules(**settings).fit(forest)
    scored = Scored.of(policy, forest, {})
    assert taken(scored.replay(policy.calibrate(scored, 0.05).thresholds)) == [stop]


def test_bad_limits_are_refused():
    forest = Forest.grow([chain(2, [1, 1])], "multi")
    with pytest.raises(InputError, match="budget"):
        LASRules(budget="2k").fit(forest)
    with pytest.raises(UnavailableError, match="latency"):
        LASRules(deadline=1).fit(forest)


def test_a_log_without_answers_is_left_alone():
    trace = chain(3, [1, 1, 1])
    forest = Forest.grow([replace(trace, calls=tuple(Call(it.step, "text", 1, 1) for it in trace.calls))], "multi")
    assert np.isneginf(Scored.of(LAS().fit(forest), forest, {}).scores).all()


def test_an_exit_may_follow_a_jump():
    steps = "draft_1", "draft_2", "reflection", "verifier", "reflection", "verifier"
    paths = (
        Path((0, 1, 2, 3), 1),
        Path((0, 4, 5), 1, ("draft_2",), "refinement"),
        Path((0, 4), 1, ("draft_2",), "refinement", "verifier"),
    )
    trace = replace(chain(1, [1]), calls=tuple(call(step, "1") for step in steps), paths=paths)
    traces = with_replies([trace], SCHEDULER, lambda it, _: [EXIT if it.taken else "refinement"])
    forest = Forest.grow(traces, "multi")
    outcomes = Scored.of(LAS().fit(forest), forest, {}).replay(dict.fromkeys(forest.actions, 0.0))
    assert (outcomes.result("path").tolist(), outcomes.cost.tolist()) == ([2], [220])
