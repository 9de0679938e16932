import csv
import io

import pytest
from click.testing import CliRunner
from markdown_it import MarkdownIt
from markupsafe import Markup
from msgspec.structs import replace

from skipbench.cli import main
from skipbench.jsonl import write_jsonl
from skipbench.replay.compare import compare
from skipbench.report import export
from skipbench.report.export import as_csv, as_latex, as_markdown
from support.generate import five_role_traces
from support.toy_policies import Confidence

TRACES = five_role_traces(240)
NAMES = ["=1+1", "+a", "-a", "@a", "\t=a", 'a,"b"', "a|b\\|c", "*a* _b_ `c` [d](e) <i>f &amp; ~~g~~ $h$", "x\ny_z"]


@pytest.fixture(scope="module")
def awkward():
    return [compare([replace(trace, benchmark="=b|_") for trace in TRACES], dict.fromkeys(NAMES, Confidence()))]


def run(*arguments):
    return CliRunner().invoke(main, ["compare", *map(str, arguments)], catch_exceptions=False)


def test_each_format_has_every_policy_and_setting_with_intervals(tmp_path):
    traces = [*TRACES, *(replace(trace, model="short", paths=trace.paths[:2]) for trace in TRACES[:40])]
    write_jsonl(tmp_path / "t.jsonl", traces)
    exports = [f"--export={tmp_path}/new/table.{ending}" for ending in ("md", "CSV", "tex")]
    assert run(tmp_path / "t.jsonl", "--policy=fixed", *exports).exit_code == 0
    row = compare(traces, ["fixed"]).row("fixed:skip:summarizer")
    cell = "{:.1f} [{:.1f}, {:.1f}]".format(*(100 * x for x in (row.saving, *row.saving_interval)))
    harm = f"0/{row.tasks} ({row.degradation_bound:.1%})"
    assert f"| {row.policy} | **{cell}** | {harm} | n/a | n/a |" in (tmp_path / "new/table.md").read_text()
    latex = rf"{row.policy} & \textbf{{{cell}}} & {harm[:-2]}\%) & n/a & n/a \\"
    assert latex in (tmp_path / "new/table.tex").read_text()
    lines = {line["policy"]: line for line in csv.DictReader((tmp_path / "new/table.CSV").read_text().splitlines())}
    figures = [lines[row.policy][f"{row.setting} {name}"] for name in ("saving", "saving_low", "saving_high")]
    assert list(map(float, figures)) == [row.saving, *row.saving_interval]
    assert len(lines) == 4 and lines[row.policy]["planted-math/five-role/short saving"] == ""


def test_markdown_names_render_as_they_are(awkward):
    page = MarkdownIt().enable(["table", "strikethrough"]).render(as_markdown(awkward))
    cells = {Markup(line[4:-5]).unescape() for line in page.splitlines() if line.startswith(("<td>", "<th>"))}
    assert cells >= {" ".join(name.split()) for name in NAMES}
    assert ">=b|_/five-role/generated: saving<" in page


def test_no_csv_cell_is_a_formula(awkward):
    head, *lines = csv.reader(io.StringIO(as_csv(awkward)))
    assert {len(line) for line in lines} == {len(head)} and head[3].startswith("'=b")
    assert {line[1] for line in lines} >= {"'=1+1", "'+a", "'-a", "'@a", "'=a", 'a,"b"'}


def test_latex_names_are_escaped():
    text = as_latex([compare(TRACES[:30], {r"[a] \input{x} 5% & $#_^~<|> --": Confidence()})])
    assert (
        r"{[}a{]} \textbackslash{}input\{x\} 5\% \& \$\#\_\textasciicircum{}\textasciitilde{}"
        r"\textless{}\textbar{}\textgreater{} -{}- & "
    ) in text


def test_latex_tables_are_cut_to_the_page_and_lose_no_result(monkeypatch):
    monkeypatch.setattr(export, "PAGE_POLICIES", 3)
    traces = [replace(trace, model=model) for model in "ab" for trace in TRACES[:30]]
    traces += [replace(trace, model="short", paths=trace.paths[:2]) for trace in TRACES[:30]]
    comparison = compare(traces, ["fixed"])
    text = as_latex([comparison])
    tables = text.split(r"\begin{table*}")[1:]
    assert [(table.count("Worse"), table.count("\nfixed:")) for table in tables] == [(2, 3), (2, 1), (1, 1)]
    assert text.count(r"\%)") == len(comparison.results) == 9


@pytest.mark.parametrize("option", ["--html", "--export"])
def test_a_wrong_ending_is_refused_before_any_work_and_overwrites_nothing(tmp_path, option):
    (tmp_path / "t.jsonl").write_text("precious")
    result = run("missing.jsonl", option, tmp_path / "t.jsonl")
    assert (result.exit_code, (tmp_path / "t.jsonl").read_text()) == (2, "precious")
    assert "t.jsonl: the name must end in" in result.stderr


def test_the_results_are_printed_even_if_a_file_cannot_be_written(tmp_path):
    write_jsonl(tmp_path / "t.jsonl", TRACES[:30])
    result = run(tmp_path / "t.jsonl", "--policy=full", "--export", tmp_path / "t.jsonl" / "table.md")
    assert result.exit_code == 4 and "cannot write" in result.stderr and "full" in result.stdout


def test_json_is_for_one_track():
    result = run("--json", "--track=single", "--track=multi")
    assert result.exit_code == 2 and "one track" in result.stderr
