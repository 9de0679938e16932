import random
from importlib.metadata import EntryPoint

import pytest
from msgspec.structs import replace
from pytest import approx
from threadpoolctl import threadpool_info, threadpool_limits

from skipbench import plugins
from skipbench.contracts.policy import UnavailableError
from skipbench.errors import InputError
from skipbench.replay.compare import Protocol, compare
from skipbench.replay.cost import Cost
from skipbench.replay.fitting import fit_policy
from skipbench.replay.forest import Forest
from skipbench.replay.split import split
from support.generate import exits_only, five_role_traces
from support.needs import shared
from support.routers import with_replies
from support.toy_policies import Asker, Confidence, Memoriser

ALL_TASKS = Protocol("multi", all_tasks=True)
PATHS = "full", "fixed:skip:verifier", "fixed:skip:summarizer", "fixed:exit:verifier", "fixed:exit:executor_2"
PILOT = {
    "mbpp": [(0.329, 0, 0), (0.330, 0.003, 0.314), (0.332, 0, 0.312), (0.329, 0.004, 0.567), (0.321, 0.020, 0.739)],
    "gsm8k": [(0.24, 0, 0), (0.27, 0.03, 0.384), (0.21, 0.04, 0.313), (0.22, 0.07, 0.613), (0.26, 0.02, 0.769)],
    "mmlu": [(0.35, 0, 0), (0.34, 0.02, 0.184), (0.32, 0.04, 0.182), (0.34, 0.09, 0.360), (0.36, 0.01, 0.578)],
}
TRACES = five_role_traces(300)


def names(result):
    return {row.policy for row in result.results}


def install(monkeypatch, **targets):
    entries = {name: EntryPoint(name, target, "") for name, target in targets.items()}
    real = plugins.installed
    monkeypatch.setattr(plugins, "installed", lambda group: entries if group == "policies" else real(group))


@pytest.mark.parametrize("benchmark", PILOT)
def test_the_pilot_figures_are_reproduced(benchmark):
    result = compare(shared(f"data/pilot/{benchmark}_granite.jsonl.gz"), ["full", "fixed"], ALL_TASKS)
    assert names(result) == set(PATHS)
    for row, expected in zip(map(result.row, PATHS), PILOT[benchmark], strict=True):
        assert (row.accuracy, row.degradations / row.tasks, row.saving) == approx(expected, abs=5e-4)


def test_tasks_keep_their_set_as_the_recording_grows_and_rollouts_stay_together():
    small, large = split(Forest.grow(TRACES[:100])), split(Forest.grow(five_role_traces(1000, rollouts=2)))
    assert all(set(part.task_ids) < set(whole.task_ids) for part, whole in zip(small, large, strict=True))
    assert [len(part.task_ids) / 1000 for part in large] == approx([0.4, 0.3, 0.3], abs=0.04)
    assert sum(len(part.task_ids) for part in large) == 1000
    assert split(Forest.grow(TRACES), 1).test.task_ids != split(Forest.grow(TRACES)).test.task_ids


def test_the_order_of_the_traces_changes_nothing():
    policies = ["fixed", Memoriser(), Confidence()]
    assert compare(random.Random(0).sample(TRACES, len(TRACES)), policies) == compare(TRACES, policies)


def test_fixed_has_a_row_for_each_recorded_path_of_the_track():
    skips = {f"fixed:skip:{step}" for step in ("planner", "executor_2", "verifier", "summarizer")}
    assert names(compare(TRACES, ["fixed"])) == skips
    result = compare(TRACES[:5], ["fixed"], ALL_TASKS)
    assert len(result.results) == len(TRACES[0].paths) - 1
    assert all(row.coverage == 1 for row in result.results)
    assert result.row("fixed:skip:planner+exit:executor_2").paths["steps"] == 1
    assert result.row("fixed:exit:executor_2").paths["steps"] == 2


@pytest.mark.parametrize("name", ["fixed:skip:verifier", "fixed:skip:planner+exit:executor_2", "lw2s+certified"])
def test_one_row_can_be_named(name):
    assert names(compare(TRACES[:40], [name], Protocol("multi"))) == {name}


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("lw2", "not among the installed policies"),
        ("lw2s:gaurds=false", "its settings are: guards"),
        ("lw2s:guards=maybe", "true or false"),
        ("lookahead:signals=no", "signals must be true or false"),
        ("lw2s:guards", "not of the form"),
        ("fixed:exit:verifier", "no 'exit:verifier' on the single track; it has: skip:planner"),
        ("nowhere.py:Policy", "nowhere.py"),
        (f"{__file__}:Misspelt", "Misspelt"),
    ],
)
def test_a_mistyped_policy_is_a_usage_error(spec, message):
    with pytest.raises(InputError, match=message):
        compare(TRACES[:40], ["full", spec])


def test_certified_rows_are_ranked_by_saving_and_the_others_follow():
    rows = compare(TRACES, ["full", "fixed", "consensus", Confidence()]).results
    ranked = [row for row in rows if row.certified]
    assert rows[: len(ranked)] == ranked and ranked[0].rank == 1 and ranked[-1].policy == "full"
    assert [row.saving for row in ranked] == sorted((row.saving for row in ranked), reverse=True)
    assert {row.policy for row in rows if row.rank is None} == {"fixed:skip:planner", "fixed:skip:verifier"}
    for row in rows:
        assert row.saving_interval[0] <= row.saving <= row.saving_interval[1]
        assert row.accuracy_change_interval[0] <= row.accuracy - row.full_accuracy <= row.accuracy_change_interval[1]
    assert rows[-1].mcnemar_p < rows[-1].holm_p < 0.001


def test_failing_policies_leave_the_rest_standing(tmp_path):
    class Raises(Confidence):
        def fit(self, train):
            raise KeyError("oops")

    class Declines(Confidence):
        def fit(self, train):
            raise UnavailableError("needs hidden states")

    class NaN(Confidence):
        def score(self, points, action):
            return [float("nan")] * len(points)

    class BadGrid(Confidence):
        def grid(self, train):
            return 1 / 0

        def diagnose(self, outcomes, scored):
            return {"odd": object()}

    (tmp_path / "broken.py").write_text("import no_such_module")
    result = compare(TRACES, [Raises(), Declines(), NaN(), BadGrid(), f"{tmp_path}/broken.py:P", "consensus"])
    reasons = {row.policy.rpartition("/")[2]: row.unavailable for row in result.results if row.unavailable}
    assert reasons.keys() == {"Raises", "Declines", "NaN", "BadGrid+certified", "broken.py:P"}
    assert (reasons["Raises"], reasons["Declines"]) == ("failed with KeyError: 'oops'", "needs hidden states")
    assert "error" in result.row("BadGrid").diagnostics
    assert result.row("consensus").saving == compare(TRACES, ["consensus"]).results[0].saving


def test_by_default_every_installed_policy_that_suits_the_track_and_the_split_is_run(monkeypatch):
    toys = "support.toy_policies"
    install(monkeypatch, any=f"{toys}:Confidence", learner=f"{toys}:Memoriser", broken="no_such_module:Policy")
    assert names(compare(TRACES)) == {"any", "any+certified", "learner", "learner+certified", "broken"}
    assert names(compare(TRACES, protocol=Protocol("abort"))) == {"any", "any+certified", "broken"}
    assert names(compare(TRACES, protocol=ALL_TASKS)) == {"any", "broken"}
    assert "all tasks" in compare(TRACES, ["learner"], ALL_TASKS).results[0].unavailable
    assert "abort track" in compare(TRACES, ["learner"], Protocol("abort")).results[0].unavailable


def test_consults_are_charged_and_missing_ones_name_the_command():
    assert "skipbench consult FILE --policy Asker --base-url URL" in compare(TRACES, [Asker()]).results[0].unavailable
    result = compare(with_replies(TRACES, Asker.question, lambda point, rng: ["yes"], tokens=5000), [Asker()])
    assert result.row("Asker").saving < -1 and result.row("Asker").paths["consult_share"] > 0.5
    assert result.row("Asker+certified").saving == 0


def test_one_fit_serves_both_rows_and_sees_no_test_task():
    fits = []

    class Counting(Confidence):
        folds = 3

        def __init__(self, seed=0):
            self.seed = seed

        def fit(self, train):
            fits.append((self.seed, set(train.task_ids)))
            return self

    compare(TRACES, [Counting()], Protocol(seed=7))
    train = set(split(Forest.grow(TRACES), 7).train.task_ids)
    assert fits[0] == (7, train) and len(fits) == 4 and all(seed == 7 and seen < train for seed, seen in fits[1:])
    compare(TRACES, [Counting(seed=3)], Protocol(seed=7))
    assert fits[-1][0] == 3


def test_repeats_give_the_means_of_their_splits():
    def row(**terms):
        return compare(TRACES[:190], ["consensus"], Protocol(**terms)).results[0]

    splits, mean = [row(seed=seed) for seed in range(2, 8)], row(seed=2, repeats=6)
    for figure in ("tasks", "accuracy", "saving", "coverage", "certified"):
        assert getattr(mean, figure) == approx(sum(getattr(one, figure) for one in splits) / 6)
    assert 0 < mean.certified < 1 and mean.rank is None and mean.saving_sd > 0


def test_a_policy_that_fails_on_one_split_gets_no_mean():
    class Flaky(Confidence):
        def __init__(self, seed=0):
            self.seed = seed

        def fit(self, train):
            self.scale_ = 1 / (self.seed - 1)
            return self

    rows = compare(TRACES[:40], [Flaky()], Protocol(repeats=3)).results
    assert len(rows) == 2 and all(row.unavailable and row.saving is None for row in rows)


def test_identical_rollouts_change_no_figure():
    doubled = TRACES + [replace(trace, rollout=1) for trace in TRACES]
    once, twice = (compare(traces, ["fixed:skip:verifier"]).results[0] for traces in (TRACES, doubled))
    for figure in ("tasks", "degradations", "degradation_bound", "saving", "saving_interval"):
        assert getattr(twice, figure) == approx(getattr(once, figure))


def test_noise_between_rollouts_is_reported():
    def rollout(trace, number, reward):
        return replace(trace, rollout=number, paths=tuple(replace(path, reward=reward) for path in trace.paths))

    traces = [rollout(TRACES[0], number, reward) for number, reward in enumerate((1, 0, 1))]
    assert compare(traces, ["full"], ALL_TASKS).settings[0].rerun_loss == approx(2 / 6)


def test_costs_can_be_generated_tokens():
    trace = TRACES[0]
    generated = [trace.calls[index].completion_tokens for index in trace.full.calls]
    (row,) = compare([trace], ["fixed:skip:summarizer"], Protocol(cost=Cost(0, 1), all_tasks=True)).results
    assert row.saving == approx(generated[-1] / sum(generated))


def test_failed_and_incomplete_traces_are_left_out_and_counted():
    def without(trace, keep):
        return replace(trace, paths=tuple(filter(keep, trace.paths)))

    traces = TRACES[:10]
    traces[0] = replace(traces[0], paths=(replace(traces[0].full, reward=None),))
    traces[1] = without(traces[1], lambda path: path.skipped != ("verifier",))
    traces[2] = replace(traces[2], planned=99)
    # These are whole: one may not be cut short, one planned fewer paths, and one never has an answer to exit with.
    traces[5] = replace(traces[5], paths=(traces[5].full,), tier="high")
    traces[3] = replace(traces[3], paths=traces[3].paths[:2], planned=2)
    silent = tuple(replace(call, signals={}) for call in traces[4].calls)
    traces[4] = without(replace(traces[4], calls=silent), lambda path: not path.exit_before)
    result = compare(traces, ["full", "fixed"], ALL_TASKS)
    assert result.settings[0].left_out == {"a failed call or grade": 2, "no branch for skip:verifier": 1}
    assert {row.tasks for row in result.results} == {7}


def test_each_step_is_credited_and_hindsight_bounds_every_lossless_policy():
    result = compare(TRACES, ["consensus", "fixed"], ALL_TASKS)
    setting, hard = result.settings[0], result.row("fixed:skip:verifier").degradations
    steps = {step.step: (step.fixes, step.spoils) for step in setting.steps}
    assert (steps["verifier"], steps["summarizer"], steps["executor_1"]) == ((hard, 0), (0, 0), (None, None))
    assert sum(step.share for step in setting.steps) == approx(1)
    best, equal = setting.hindsight
    assert best.degradations == 0 and all(best.saving > row.saving for row in result.results if not row.degradations)
    assert (equal.name, equal.saving) == ("verifier = summarizer", result.row("fixed:skip:summarizer").saving)


def test_a_step_that_only_feeds_later_ones_is_not_measured_by_exits():
    def with_sources(trace):
        def named(path):
            return replace(path, answer_from=trace.calls[path.calls[-1]].step.replace("executor_2", "executor_1"))

        return replace(trace, paths=tuple(map(named, exits_only(trace).paths)))

    result = compare(list(map(with_sources, TRACES)), ["fixed"], Protocol("multi", all_tasks=True))
    steps = {step.step: (step.fixes, step.measured_by) for step in result.settings[0].steps}
    hard = result.row("fixed:exit:verifier").degradations
    assert (steps["executor_2"], steps["verifier"], steps["summarizer"]) == ((None, None), (hard, "exit"), (0, "exit"))


def test_settings_are_judged_apart_and_a_small_one_stops_no_other():
    code, choice = five_role_traces(50, domain="code"), five_role_traces(5, domain="choice")
    result = compare(TRACES + code + choice, ["consensus"])
    assert result.row("consensus", code[0].setting) == compare(code, ["consensus"]).results[0]
    assert [bool(setting.unavailable) for setting in result.settings] == [False, False, True]


@pytest.mark.parametrize("track", ["single", "multi", "abort"])
def test_traces_that_offer_no_choice_still_give_a_table(track):
    bare = [replace(trace, tier="high") for trace in TRACES[:40]]
    result = compare(bare, ["full", "fixed", Confidence()], Protocol(track))
    assert {row.policy for row in result.results if row.unavailable} == {"fixed"}
    assert {row.saving for row in result.results if not row.unavailable} == {0}


def test_policies_get_one_blas_thread_and_the_caller_keeps_its_own():
    def threads():
        return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

    class Counter(Confidence):
        def score(self, points, action):
            seen.update(threads())
            return super().score(points, action)

    seen = set()
    with threadpool_limits(2, "blas"):
        before = threads()
        compare(TRACES[:40], [Counter()])
        fit_policy(Counter(), *split(Forest.grow(TRACES[:40]))[:2])
        assert threads() == before
    assert seen == ({1} if before else set())
