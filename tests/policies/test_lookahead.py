import json
import random
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from skipbench.contracts.policy import BLOCKED
from skipbench.policies.lookahead import Lookahead
from skipbench.policies.lookahead.forecast import Forecast, Moves
from skipbench.policies.lookahead.induction import PRICES, break_even, greedy, induce
from skipbench.replay.compare import Protocol, compare
from skipbench.replay.fitted import Fitted
from skipbench.replay.fitting import fit_policy
from skipbench.replay.forest import Forest
from skipbench.replay.split import split
from skipbench.saving import dump_policy, load_policy
from skipbench.traces.model import FORMAT, Call, Path, Trace
from support.generate import five_role_traces
from support.policy_runs import action, call, point, taken


def trace(number, calls, paths, rollout=0):
    return Trace(FORMAT, f"task/{number}", rollout, "bench", "flow", "model", None, tuple(calls), tuple(paths))


def log(number, calls, rewards, rollout=0):
    """An exit before every call but the first. `rewards` has the reward after each call."""
    exits = [Path(tuple(range(at)), rewards[at - 1], exit_before=calls[at].step) for at in range(1, len(calls))]
    return trace(number, calls, [Path(tuple(range(len(calls))), rewards[-1]), *exits], rollout)


def two_skips(n, first, second):
    """Tasks that look alike and cost 100. `first` and `second` are each skip's saving and its share of losses."""
    traces = []
    for number, luck in enumerate(np.random.default_rng(0).permutation(n) / n):
        calls = [
            Call("solver", f"{number:b}", 100 - first[0] - second[0], 0, {"answer": "1"}),
            call("verifier", "1", first[0]),
            call("summarizer", "1", second[0]),
        ]
        skips = [
            Path((0, 2), float(luck >= first[1]), ("verifier",)),
            Path((0, 1), float(luck >= second[1]), ("summarizer",)),
        ]
        traces.append(trace(number, calls, [Path((0, 1, 2), 1.0), *skips]))
    return traces


def certified(traces, track, **settings):
    train, calibration, test = split(Forest.grow(traces, track))
    fitted = fit_policy(Lookahead(**settings), train, calibration)
    return fitted, fitted.replay(test)


def replays(policy, train, forest):
    for candidate in policy.candidates(train, 0.05, 300):
        yield Fitted(candidate.policy, candidate.thresholds, train.mean_savings).replay(forest)


def test_stopping_vector():
    moves = Moves(Forest.grow(two_skips(2000, (25, 0.04), (18, 0.005)), "single"))
    first = moves.groups == 0
    exact = Forecast(np.ones((len(first), 1)), np.where(first, 0.04, 0.005), np.where(first, 0.25, 0.18))
    _, gains = induce(moves, exact)
    now, later = (dict(zip(PRICES, row, strict=True)) for row in gains[:2])
    assert [later[1], later[4]] == pytest.approx([0.175, 0.16])
    assert [now[1], now[2], now[4]] == pytest.approx([0.21 - 0.175, 0, 0.09 - 0.16], abs=1e-3)
    assert greedy(exact)[0, PRICES == 4] > 0, "fall-through would not have waited"


def test_a_score_is_the_price_at_which_an_option_stops_paying():
    gains, band = (0.3 - 0.1 * PRICES)[None], PRICES.tolist().index(2)
    scores = [break_even(gains, band + step, np.zeros(1))[0] for step in (-1, 0, 1)]
    assert scores == pytest.approx([2, 3, BLOCKED])


def test_waiting_beats_fall_through():
    """A cheap second opinion shows which tasks need the costly judge. Before it, a fifth of exits lose."""
    rng, traces = random.Random(0), []
    for number in range(900):
        hard = rng.random() < 0.2
        calls = [call("solver", "1", rng.randint(8, 12)), call("peer", "2" if hard else "1", 5), call("judge", "3", 85)]
        calls = [msgspec.structs.replace(one, answer_from="solver") for one in calls[:2]] + calls[2:]
        traces.append(log(number, calls, [1.0 - hard, 1.0 - hard, 1.0]))
    train, _, test = split(Forest.grow(traces, "multi"))
    policy, best = Lookahead().fit(train), {}
    for plan in policy.plans_:
        policy.plans_ = [plan]
        safe = [outcomes for outcomes in replays(policy, train, test) if outcomes.loss.mean() <= 0.01]
        best[plan["name"]] = max((outcomes.saving for outcomes in safe), default=0)
    assert best["induction"] > 0.62 > 0.2 > best["fixed paths"]

    band = PRICES.tolist().index(2)
    policy.fit(train).band_ = band
    waits = Fitted(policy, dict.fromkeys(train.actions, 3), {}).replay(test)
    policy.plans_ = [plan for plan in policy.plans_ if plan["name"] == "fall-through"]
    hurries = Fitted(policy, dict.fromkeys(train.actions, 3), {}).replay(test)
    assert set(taken(waits)) == {"exit:judge", None}
    assert waits.saving - 3 * waits.loss.mean() > hurries.saving - 3 * hurries.loss.mean() + 0.2


def test_a_safe_skip_is_given_up_for_a_larger_one_as_the_price_falls():
    forest = Forest.grow(two_skips(400, (10, 0), (40, 0.1)), "single")
    paths = [set(taken(outcomes)) for outcomes in replays(Lookahead(signals=False).fit(forest), forest, forest)]
    assert {"skip:verifier"} in paths
    assert paths[-1] == {"skip:summarizer"}


@pytest.mark.parametrize("domain", ["math", "code", "choice"])
def test_recovers_the_planted_rule(domain):
    fitted, outcomes = certified(five_role_traces(600, domain=domain), "multi")
    hard = np.array([trace.calls[0].signals["logprob"] < -1 for trace in outcomes.forest.traces])
    assert fitted.certified
    assert outcomes.loss.mean() <= 0.05
    assert np.mean(np.array(taken(outcomes))[~hard] == "exit:executor_2") > 0.95
    assert outcomes.saving > 0.7


def test_recovers_a_rule_that_shows_only_in_the_words():
    rng, traces = random.Random(0), []
    for number in range(900):
        hard = rng.random() < 0.3
        text = f"{'Unsure' if hard else 'Surely'}, {rng.randrange(10**6)}."
        traces.append(log(number, [Call("a", text, 10, 0, {"answer": "1"}), call("b", "2", 90)], [1.0 - hard, 1.0]))
    _, outcomes = certified(traces, "multi")
    assert outcomes.saving > 0.55
    assert outcomes.loss.mean() <= 0.05


def test_shuffled_labels_earn_no_more_than_looking_at_nothing():
    traces, protocol = five_role_traces(800, shuffled=True), Protocol("multi", repeats=4)
    result = compare(traces, ["lookahead", "lookahead:signals=false"], protocol)
    seeing, blind = result.row("lookahead"), result.row("lookahead:signals=false")
    assert seeing.saving == pytest.approx(blind.saving, abs=0.04)
    assert seeing.loss <= 0.05


def test_mixes_fixed_paths_when_one_is_too_risky_and_the_other_too_timid():
    traces = two_skips(3000, (50, 0.1), (10, 0))
    _, outcomes = certified(traces, "single", signals=False)
    assert set(taken(outcomes)) == {"skip:verifier", "skip:summarizer"}
    assert 0.18 < outcomes.saving < 0.3
    assert outcomes.loss.mean() <= 0.05


def test_candidates_rise_in_small_steps_to_the_boldest_fixed_path():
    forest = Forest.grow(five_role_traces(400, shuffled=True), "multi")
    results = list(replays(Lookahead(signals=False).fit(forest), forest, forest))
    savings, losses = (np.array(of) for of in zip(*((one.saving, one.loss.mean()) for one in results), strict=True))
    assert (np.diff(savings) > 0).all()
    assert losses[0] == 0
    assert np.diff(losses)[losses[:-1] < 0.05].max() < 0.02
    assert savings[-1] == pytest.approx(max(row.saving for row in every_fixed_path(forest)), abs=0.01)


def every_fixed_path(forest):
    return compare(forest.traces, ["fixed"], Protocol("multi", all_tasks=True)).results


@pytest.mark.parametrize("withheld", [False, True])
def test_a_saved_policy_decides_alone_as_it_does_in_a_batch(withheld):
    traces = [msgspec.structs.replace(one, task=None) if withheld else one for one in five_role_traces(400)]
    fitted, outcomes = certified(traces, "multi")
    loaded = replace(fitted, policy=load_policy(json.loads(json.dumps(dump_policy(fitted.policy)))))
    assert fitted.certified
    assert loaded.digest() == fitted.digest()
    for option, _, points in outcomes.forest.batches:
        alone = [loaded.policy.score([one], option)[0] for one in points[:10]]
        assert alone == fitted.policy.score(points, option)[:10].tolist()


def test_nothing_depends_on_the_calibration_tasks_but_where_the_test_stops():
    train, calibration, test = split(Forest.grow(five_role_traces(500), "multi"))
    size = min(len(calibration.traces), len(test.traces))
    one, other = (
        fit_policy(Lookahead(), train, part.select(np.arange(len(part.traces)) < size)) for part in (calibration, test)
    )
    assert one.certificate.candidates == other.certificate.candidates


def repair_loops(n, rollouts):
    """Loops of 2 to 6 calls with partial credit. One that repeats its first answer never gets anywhere."""
    rng, traces = random.Random(0), []
    for number in range(n):
        stuck = rng.random() < 0.5
        for rollout in range(rollouts):
            length = 6 if stuck else rng.randint(2, 5)
            calls = [call(f"try#{at}", "0" if stuck else str(at)) for at in range(length)]
            traces.append(log(number, calls, [0 if stuck else (at + 1) / length for at in range(length)], rollout))
    return traces


@pytest.mark.parametrize("track", ["multi", "abort"])
def test_loops_of_varying_length_with_rollouts_and_partial_credit(track):
    fitted, outcomes = certified(repair_loops(600, rollouts=2), track)
    assert fitted.certified
    assert outcomes.saving > 0.38
    assert outcomes.loss.mean() <= 0.05


def test_an_option_that_training_never_offered_is_blocked():
    policy = Lookahead().fit(Forest.grow(five_role_traces(30), "multi"))
    unknown = point([call("solver", "1")], "critic", "exit:critic")
    assert policy.score([unknown], action("exit:critic")).tolist() == [BLOCKED]


@pytest.mark.parametrize(("traces", "why"), [(five_role_traces(100), "calibration"), (repair_loops(300, 1), "saved")])
def test_abstains_with_too_few_tasks_or_nothing_to_choose(traces, why):
    fitted, outcomes = certified(traces, "single")
    assert why in fitted.note
    assert outcomes.saving == 0
