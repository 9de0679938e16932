from importlib import import_module

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from skipbench import plugins
from skipbench.jsonl import write_jsonl
from skipbench.replay.results import Row
from support.generate import exits_only, five_role_traces
from support.needs import ROOT, need


@pytest.fixture
def generator(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "docs" / "generate")
    return import_module("leaderboard")


@pytest.fixture
def two_policies(monkeypatch):
    real = plugins.installed
    quick = {name: real("policies")[name] for name in ("fixed", "consensus")}
    monkeypatch.setattr(plugins, "installed", lambda group: quick if group == "policies" else real(group))


def run(generator, *arguments):
    return CliRunner().invoke(generator.main, list(map(str, arguments)), catch_exceptions=False)


def test_the_published_page_and_plot_are_current(generator, benchmark_data):
    need(any((ROOT / "benchmarks" / "recordings").glob("*.jsonl.gz")), "needs a shipped recording")
    result = run(generator, "--check")
    assert result.exit_code == 0, result.stderr


def test_a_page_goes_stale_when_a_recording_is_added(generator, two_policies, tmp_path):
    def with_models(trace, model):
        calls = (replace(call, model="b/Judge-1B") if call.step == "verifier" else call for call in trace.calls)
        return replace(trace, model=model, calls=tuple(calls))

    first, second, unsized = (tmp_path / f"{name}.jsonl" for name in "abc")
    for file, model in ((first, "a/tiny-4.0-350m"), (second, "a/Big2.5-7B-Instruct"), (unsized, "a/b")):
        write_jsonl(file, [with_models(trace, model) for trace in five_role_traces(240)])
    folder = f"--folder={tmp_path}"
    assert [run(generator, first, folder, *more).exit_code for more in (["--check"], [], ["--check"])] == [1, 0, 0]
    page = (tmp_path / "leaderboard.md").read_text()
    assert "a/tiny-4.0-350m (350M parameters); b/Judge-1B (1B parameters) as verifier" in page and "Big" not in page
    stale = run(generator, first, second, folder, "--check")
    assert stale.exit_code == 1 and "(7B parameters)" in stale.stderr
    assert (tmp_path / "leaderboard.md").read_text() == page
    (tmp_path / "leaderboard.svg").write_text((tmp_path / "leaderboard.svg").read_text().replace("saves ", "saves 1"))
    assert "leaderboard.svg is stale" in run(generator, first, folder, "--check").stderr
    assert "size" in run(generator, unsized, folder).stderr


def test_no_claim_is_judged_on_a_track_with_nothing_to_leave_out(generator, monkeypatch, tmp_path):
    real = plugins.installed
    few = {name: real("policies")[name] for name in ("fixed", "lw2s")}
    monkeypatch.setattr(plugins, "installed", lambda group: few if group == "policies" else real(group))
    write_jsonl(tmp_path / "t.jsonl", [exits_only(trace, model="m-1B") for trace in five_role_traces(60)])
    run(generator, tmp_path / "t.jsonl", f"--folder={tmp_path}")
    page = (tmp_path / "leaderboard.md").read_text()
    assert "The multi track" in page and "The single track" not in page and "LW2S saves" not in page


@pytest.mark.parametrize(
    ("new", "same"),
    [
        ("30.0 [-0.1], 3 worse, holds", True),
        ("30.1 [0.0], 3 worse, holds", False),
        ("29.9 [0.0], 4 worse, holds", False),
        ("29.9 [0.0], 3 worse, undecided", False),
        ("29.9 [0.0], 3 worse, holds\nmore", False),
    ],
)
def test_only_the_last_digit_may_differ(generator, new, same):
    assert (not generator.differences("29.9 [0.0], 3 worse, holds", new)) == same


def row(policy, saving, worse=0, change=(0.0, 0.02), tasks=1000):
    interval = (saving - 0.02, saving + 0.02) if saving else (0.0, 0.0)
    figures = {"saving_interval": interval, "accuracy_change_interval": change}
    return Row("s", policy, "single", tasks, 0.5, 0.5, worse, saving, float(bool(saving)), **figures)


@pytest.mark.parametrize(
    ("rows", "claim", "verdict"),
    [
        ([row("lw2s", 0.4)], "LW2S saves as much", "holds"),
        ([row("lw2s", 0.28)], "LW2S saves as much", "undecided"),
        ([row("lw2s", 0.2)], "LW2S saves as much", "does not hold"),
        ([row("lw2s", 0)], "LW2S saves tokens", "does not hold"),
        ([row("lw2s", 0)], "LW2S degrades", None),
        ([row("lw2s", 0.3, 2)], "LW2S degrades", "holds"),
        ([row("lw2s", 0.3, 0, tasks=100)], "LW2S degrades", "undecided"),
        ([row("lw2s", 0.3, 30)], "LW2S degrades", "does not hold"),
        ([row("lw2s", 0.3, change=(-0.05, -0.01))], "LW2S keeps", "does not hold"),
        ([row("lw2s", 0.3), row("routellm-mf", 0.3, 50)], "RouteLLM", "holds"),
        ([row("lw2s", 0.3), row("routellm-mf", 0.3, 50), row("routellm-sw", 0.3, 1)], "RouteLLM", "undecided"),
        ([row("fixed:skip:verifier", 0.3, change=(-0.05, -0.01))], "Always skipping", "holds"),
        ([row("fixed:skip:verifier", 0.3)], "Always skipping", "does not hold"),
        ([row("ast-equality", 0.3, 1)], "Agreement", "holds"),
        ([row("las", -0.1)], "LAS saves tokens", "does not hold"),
        ([row("las", 0.1)], "LAS saves as much", None),
        ([row("las", 0.1, change=(-0.01, 0.01))], "LAS loses", "holds"),
        ([row("las", 0.01, change=(-0.01, 0.01))], "LAS loses", None),
        ([row("las", 0.1), row("las-gate", 0.3, change=(-0.05, -0.01))], "The gate alone", "holds"),
        ([row("las", 0.1), row("las-scheduler", 0.3)], "The scheduler alone", "does not hold"),
    ],
)
def test_verdicts_follow_the_figures(generator, rows, claim, verdict):
    setting = "mbpp", "five-role", {row.policy: row for row in rows}
    claims = [*generator.lw2s_claims(*setting), *generator.las_claims(*setting)]
    assert next((one.verdict for one in claims if one.text.startswith(claim)), None) == verdict


@pytest.mark.parametrize(
    ("verdicts", "always", "somewhere"),
    [
        (["holds", "undecided"], "holds", "holds"),
        (["holds", "does not hold"], "mixed", "holds"),
        (["does not hold", "undecided"], "does not hold", "undecided"),
        (["does not hold"], "does not hold", "does not hold"),
        (["undecided"], "undecided", "undecided"),
    ],
)
def test_the_overall_verdict_follows_what_the_paper_claims(generator, verdicts, always, somewhere):
    for anywhere, expected in ((False, always), (True, somewhere)):
        assert generator.overall([generator.Claim("", "", "", one, anywhere) for one in verdicts]) == expected


def test_pooling_decides_what_no_setting_can_and_leaves_out_a_router_that_one_lacks(generator):
    one = {"lw2s": row("lw2s", 0.3, 0, tasks=200), "graphplanner": row("graphplanner", 0.3, 5, tasks=200)}
    settings = [one | {"automix": row("automix", 0.3, 50, tasks=200)}, one, one]
    assert [claim.verdict for claim in generator.pooled_lw2s_claims([one])] == ["undecided"] * 2
    harm, router = generator.pooled_lw2s_claims(settings)
    assert (harm.verdict, router.verdict) == ("holds", "holds") and "15 of 600" in router.ours
