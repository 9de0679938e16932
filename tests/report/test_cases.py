import json

import pytest
from msgspec.structs import replace

from skipbench.policies.cascade import Cascade
from skipbench.policies.cascade import study as cascade_study
from skipbench.policies.cascade.charts import charts
from skipbench.replay.compare import Protocol, compare
from skipbench.replay.cost import Cost
from skipbench.replay.forest import Forest
from skipbench.report.plots import chart_plot
from skipbench.report.remarks import unit
from skipbench.report.tradeoff_plot import marks
from support.episodes import episodes
from support.generate import five_role_traces
from support.toy_policies import Confidence

TRACES = five_role_traces(120, shuffled=True)


@pytest.mark.parametrize("track", ["single", "multi", "abort"])
def test_cases_are_the_degraded_tasks_and_their_decisions_follow_the_scores(track):
    comparison = compare(TRACES, ["fixed", Confidence()], Protocol(track), with_cases=True)
    (cases,) = comparison.cases.values()
    assert {row.policy: row.degradations for row in comparison.results} == {name: len(x) for name, x in cases.items()}
    assert any(cases.values())
    for case in (case for same in cases.values() for case in same):
        calls = [case.trace.calls[index] for index in case.path.calls]
        assert case.path.reward < case.trace.full.reward
        assert case.cost == sum(call.prompt_tokens + call.completion_tokens for call in calls)
        taken = [decision.taken for decision in case.decisions if decision.taken]
        assert tuple(action.step for action in taken if action.kind == "skip") == case.path.skipped
        assert next((action.step for action in taken if action.kind == "exit"), None) == case.path.exit_before
        for point, offers, action, _ in case.decisions:
            assert list(point.calls) == calls[: len(point.calls)]
            assert action in ([offer.action for offer in offers if offer.score >= offer.threshold] or [None])


def test_cases_are_those_of_the_first_split_and_leave_the_json_alone():
    def run(**options):
        return compare(TRACES, ["fixed"], Protocol(seed=3, repeats=options.pop("repeats", 1)), **options)

    assert run(repeats=2, with_cases=True).cases == run(with_cases=True).cases
    assert run(with_cases=True).to_json() == run().to_json() and "cases" not in json.loads(run().to_json())


def test_a_case_s_cost_is_called_tokens_only_where_it_counts_them():
    units = [unit(Cost(*prices)) for prices in ((1, 1), (0, 1), (0, 3))]
    assert units == ["tokens", "generated tokens", "cost at prices 0 and 3"]


def test_the_plot_shows_the_harm_that_the_risk_limits():
    row = compare(TRACES, ["fixed:skip:verifier"]).results[0]
    (mark,) = marks([row])
    assert (mark.harm, mark.harm_interval[1]) == pytest.approx((100 * row.loss, 100 * row.degradation_bound))
    assert 0 < mark.harm_interval[0] < mark.harm
    assert marks([replace(row, track="abort")])[0].harm == pytest.approx(100 * row.loss_of_solved)


def test_the_cascade_s_curves_are_its_findings(monkeypatch):
    monkeypatch.setattr(cascade_study, "SPLITS", 2)
    findings = cascade_study.run_study(Cascade(), Forest.grow(episodes(40), "abort"), 0, "probe")
    aucs, savings, *_ = found = charts(findings)
    assert aucs.curves[0].y == [one.auc["probe"] for one in findings.rounds]
    cascade = [row for row in findings.results if (row.scorer, row.design) == ("probe", "cascade")]
    assert savings.curves[0].y == [100 * row.saving for row in cascade]
    assert all(chart.title in chart_plot(chart, "name") for chart in found)
