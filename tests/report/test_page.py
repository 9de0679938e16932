import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from skipbench.cli import main
from skipbench.contracts.charts import Chart, Curve
from skipbench.contracts.policy import Study
from skipbench.jsonl import write_jsonl
from skipbench.replay.compare import Protocol, compare
from skipbench.report import case_data
from skipbench.report.export import as_markdown
from skipbench.report.leaderboard import render
from skipbench.report.page import as_html
from support.browser import chromium, opened
from support.generate import exits_only, five_role_traces
from support.guides import blocks
from support.toy_policies import Confidence

TRACES = five_role_traces(240)
MARKUP = "</script><img src=x onerror=alert(1)><!-- {{ 7*7 }} &amp; $\\frac{$ 漢"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """Two settings on two tracks, and the rows of the first view."""
    folder = tmp_path_factory.mktemp("report")
    write_jsonl(folder / "t.jsonl", [*TRACES, *five_role_traces(60, domain="code")])
    command = ["compare", str(folder / "t.jsonl"), "--policy=fixed", "--policy=consensus", "--policy=automix"]
    result = CliRunner().invoke(main, [*command, "--track=single", "--track=multi", f"--html={folder}/r.html"])
    assert result.exit_code == 0 and "Track: multi" in result.stdout
    rows = json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)["results"]
    return folder / "r.html", [row for row in rows if "math" in row["setting"] and "unavailable" not in row]


def saved(folder, *comparisons):
    (folder / "r.html").write_text(as_html(comparisons), "utf-8")
    return folder / "r.html"


def test_the_leaderboard_has_the_json_s_figures_and_sorts(browser, report):
    file, rows = report
    with opened(browser, file) as page:
        page.locator("nav a[href='#view-0']").click()
        view = page.locator("#view-0")
        view.wait_for()
        names = view.locator(".board summary")
        assert names.all_inner_texts() == [row["policy"] for row in rows]
        for row, text in zip(rows, view.locator(".board tbody tr").all_inner_texts(), strict=True):
            assert "{:.1%} [{:.1f}, {:.1f}]".format(row["saving"], *(100 * x for x in row["saving_interval"])) in text
        by_saving = [row["policy"] for row in sorted(rows, key=lambda row: row["saving"])]
        for expected in (by_saving[::-1], by_saving):
            view.get_by_role("button", name="Saving").click()
            assert names.all_inner_texts() == expected
        for _ in range(2):
            view.get_by_role("button", name="Rank").click()
            assert view.locator(".board tbody td:first-child").all_inner_texts()[-1] == ""
        assert "skipbench consult" in view.inner_text()


def test_the_plot_puts_each_row_on_its_side_of_the_risk_limit(browser, report):
    file, rows = report
    with opened(browser, file) as page:
        page.locator("nav a[href='#view-0']").click()
        limit = page.locator("article:visible svg text", has_text="risk limit 5%").bounding_box()["x"]
        boxes = [page.locator(f"#view-0-mark-{at}").bounding_box() for at in range(len(rows))]
        assert [box["x"] > limit for box in boxes] == [row["loss"] > 0.05 for row in rows]
        heights = sorted(
            zip((row["saving"] for row in rows), (box["y"] + box["height"] / 2 for box in boxes), strict=True)
        )
        assert [y for _, y in heights] == sorted((y for _, y in heights), reverse=True)
        # A reference to a clip path or a marker of another plot would break whenever that one is hidden.
        assert page.evaluate(
            """() => [...document.querySelectorAll("svg defs [id]")].every(
                (one) => document.getElementById(one.id).ownerSVGElement === one.ownerSVGElement)"""
        )


def test_each_setting_and_track_has_a_view_that_fits_a_phone(browser, report):
    with opened(browser, report[0]) as page:
        page.set_viewport_size({"width": 390, "height": 800})
        titles = set()
        for link in page.locator("nav a").all():
            link.click()
            titles.add(page.locator(f"{link.get_attribute('href')}:visible h1").inner_text())
            assert page.locator("article:visible").count() == 1
            assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert len(titles) == 5 and "planted-code, five-role: multi track\ngenerated" in titles


def test_many_settings_open_on_an_overview_that_fits_a_laptop(browser, tmp_path):
    model = "a-publisher/a-model-4.0-350m+verifier=another/Other-2-0425-1B-Instruct"
    traces = [replace(trace, benchmark=f"set-{at}", model=model) for at in range(6) for trace in TRACES[:60]]
    with opened(browser, saved(tmp_path, compare(traces, ["fixed"], Protocol(all_tasks=True)))) as page:
        assert page.locator("article:visible h1").inner_text() == "All settings"
        assert page.locator(".leaders tbody tr", has_text="fixed:skip:").count() == 6
        assert "a-model-4.0-350m+verifier=Other-2" in page.locator(".grid thead").inner_text()
        assert page.locator("#overview .scroll").evaluate_all("all => all.every(x => x.scrollWidth <= x.clientWidth)")


def test_a_track_with_nothing_to_leave_out_says_so_or_gives_way_to_one_that_has():
    traces = [*TRACES[:60], *(exits_only(trace, model="exits") for trace in TRACES[:60])]
    single, multi = (compare(traces, ["consensus"], Protocol(track)) for track in ("single", "multi"))
    assert (
        render(single, width=200).count("offer nothing to leave out") == as_html([single]).count("offer nothing") == 1
    )
    page = as_html([single, multi])
    assert page.count('<article id="view-') == 3 and "offer nothing" not in page
    assert "exits" not in as_markdown([single]) and "exits" in as_markdown([multi])


def test_a_policy_keeps_its_symbol_and_a_costly_one_does_not_flatten_the_plot(browser, tmp_path):
    both, alone = (compare(TRACES, names, Protocol()) for names in (["consensus", "fixed"], ["fixed"]))
    costly = both.results.index(both.row("consensus"))
    both.results[costly] = replace(both.results[costly], saving=-3.0, saving_interval=(-3.1, -2.9))
    with opened(browser, saved(tmp_path, both, alone)) as page:
        looks = {page.locator(f"#view-{at}-mark-0 use").get_attribute("style") for at in (0, 1)}
        assert both.results[0].policy == alone.results[0].policy and len(looks) == 1
        top, bottom = (page.locator(f"#view-0-mark-{at}").bounding_box()["y"] for at in (0, costly))
        zero = page.locator("#view-0 .tradeoff [id^=ytick] text").get_by_text("0", exact=True).bounding_box()["y"]
        assert 0 < bottom - zero < (zero - top) / 2
        assert ["compressed" in page.locator(f"#view-{at} .tradeoff").text_content() for at in (0, 1)] == [True, False]


def test_a_degraded_task_shows_both_paths_and_the_decisions(browser, report):
    with opened(browser, report[0]) as page:
        page.locator("nav a[href='#view-2']").click()
        view = page.locator("#view-2")
        link = view.locator("tr", has_text="fixed:skip:executor_2+exit:verifier").locator(".link")
        link.click()
        view.locator(".acted", has_text="Skip executor_2").wait_for()
        assert view.locator(".task option").count() == int(link.inner_text())
        full, chosen = (side.locator("b").all_inner_texts() for side in view.locator(".side").all())
        assert view.locator(".shared b").all_inner_texts() == ["planner", "executor_1"]
        assert full == ["Full run", "executor_2", "verifier", "summarizer"]
        assert chosen == ["Chosen path", "Decision: Skip executor_2", "Decision: Exit before verifier"]
        assert "exit:verifier scores 1, which reaches its threshold of 0.5." in view.locator(".case").inner_text()
        view.get_by_role("button", name="Next").click()
        trace = next(trace for trace in TRACES if trace.task_id == view.locator(".task").input_value())
        view.locator(".case", has_text=trace.task).wait_for()
        assert view.locator(".side pre").all_inner_texts() == [trace.calls[at].text for at in trace.full.calls[2:]]


class Studious(Confidence):
    def study(self, forest, seed):
        chart = Chart(MARKUP[-12:], "$x$", "y", [Curve("_$a$<b>", [1, 2, 3], [1, None, 2], [0.1] * 3)], MARKUP)
        return Study({}, [chart, MARKUP, [["name", "figure"], ["-- group --"], [MARKUP, "1"]]])


def test_text_stays_text_everywhere(browser, tmp_path):
    def marked_up(trace):
        calls = (replace(c, text=MARKUP + "\x1b", step=c.step.replace("executor_1", "$a$<b>\0")) for c in trace.calls)
        return replace(trace, model=MARKUP, task=MARKUP, task_id=MARKUP + trace.task_id, calls=tuple(calls))

    traces = [marked_up(trace) for trace in five_role_traces(60, shuffled=True)]
    comparison = compare(traces, {MARKUP: Studious()}, Protocol("abort"), with_cases=True)
    assert "the study of" in render(comparison)
    with opened(browser, saved(tmp_path, comparison)) as page:
        page.locator(".link").first.click()
        page.locator(".acted", has_text="Give up before").wait_for()
        assert set(page.locator(".case pre").all_inner_texts()) == {MARKUP, MARKUP + "\\x1b"}
        for place in ("h1", ".board summary", ".task option", ".study p", ".study figcaption", ".study tbody"):
            assert MARKUP in page.locator(place).first.text_content()
        labels = page.locator("svg text").all_text_contents()
        assert {"$a$<b>\\x00", "$x$", "_$a$<b>", MARKUP[-12:].strip(), "Successes given up (%)"} <= set(labels)
        assert page.locator("img, svg b").count() == 0 and page.locator("script").count() == 2


def test_long_texts_are_cut_in_the_middle_and_say_so(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(case_data, "MAX_TOTAL_CHARS", 30_000)
    traces = [replace(trace, task=f"start {trace.task_id} {'x' * 50_000} end") for trace in TRACES]
    with opened(browser, saved(tmp_path, compare(traces, ["fixed:skip:verifier"], with_cases=True))) as page:
        page.locator(".link").click()
        text = page.locator(".case pre").first.inner_text()
        assert re.fullmatch(r"start \S+ x+\n\[… [\d,]+ characters left out …]\nx+ end", text)
        assert len(text) * page.locator(".task option").count() < 32_000


def test_a_page_does_not_grow_with_the_tasks_that_it_does_not_show(browser, tmp_path):
    comparison = compare(five_role_traces(2000), ["fixed"], Protocol("multi"), with_cases=True)
    file = saved(tmp_path, comparison)
    assert file.stat().st_size < 300_000
    with opened(browser, file) as page:
        page.locator(".link").first.click()
        page.locator(".acted").first.wait_for()
        assert page.locator(".task option").count() > 150 and page.locator(".card").count() < 20


@pytest.mark.parametrize("protocol", [Protocol(repeats=2), Protocol(all_tasks=True)])
def test_a_page_with_nothing_to_plot_or_show_says_so(protocol):
    comparisons = [compare(TRACES[:30], [policy], protocol, with_cases=True) for policy in ("full", "automix")]
    page = as_html(comparisons)
    assert page.count("No policy is certified") == page.count("No policy scored below") == 2
    assert page == as_html(comparisons)


def test_the_manual_s_python_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_jsonl(tmp_path / "traces.jsonl", TRACES[:60])
    for block in blocks("docs/report.md", "python"):
        exec(block.code, {})
    assert "Degraded tasks" in Path("report.html").read_text("utf-8")
