"""Pages of the manual, followed from top to bottom. All run in this process, as most of a command's time is imports."""

import io
import json
import re
import shlex
import shutil
from contextlib import redirect_stdout
from importlib.resources import files
from pathlib import Path

import pytest
from click.testing import CliRunner

from skipbench import read_traces
from skipbench.cli import main
from skipbench.jsonl import write_jsonl
from support.generate import five_role_traces
from support.guides import blocks
from support.logs import steps
from support.manual import commands, is_left_out

LOCAL = "http://localhost:8000/v1"


def follow(page, replace=None):
    """Run the page's code, with `replace` applied to it. Gives all that it printed, and its Python's variables."""
    names = {}
    with redirect_stdout(io.StringIO()) as printed:
        for block in blocks(page, "sh", "console", "python"):
            if block.file:
                Path(block.file).write_text(block.code, encoding="utf-8")
            elif block.language == "python":
                exec(replaced(block.code, replace), names)
            elif block.language == "sh":
                print(*(run(words, replace) for words in commands(block.code) if not is_left_out(words)), sep="")
            else:
                check_transcript(block.code, replace)
    return printed.getvalue(), names


def replaced(code, replace):
    for old, new in (replace or {}).items():
        code = code.replace(old, new)
    assert not re.search(r"https?://(?!127\.0\.0\.1:)", code), f"a server that is not the test's: {code}"
    return code


def run(words, replace):
    line = replaced(shlex.join(words), replace)
    assert words[0] == "skipbench", f"run `{line}` in a test of its own, and add it to LEFT_OUT"
    result = CliRunner().invoke(main, shlex.split(line)[1:], catch_exceptions=False)
    assert result.exit_code == 0, f"{line}\n{result.output}"
    return result.stdout + result.stderr


def check_transcript(transcript, replace):
    """Each command must print what is shown below it. `cat` makes the file that it shows."""
    for entry in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]:
        line, _, shown = entry.partition("\n")
        (words,) = commands(line)
        if words[0] == "cat":
            Path(words[1]).write_text(shown, encoding="utf-8")
        else:
            assert run(words, replace) == shown


def has_row(printed, policy):
    return re.search(rf"^{re.escape(policy)}\*?\s+[\d.]+%", printed, re.MULTILINE)


@pytest.fixture
def traces():
    write_jsonl(Path("traces.jsonl"), five_role_traces(30))


def test_readme(server, benchmark_data):
    printed, _ = follow("README.md", {LOCAL: server.url, "--limit 1000": "--limit 20"})
    assert len(read_traces("traces.jsonl.gz")) == 20
    assert has_row(printed, "lookahead") and "lookahead" in Path("report.html").read_text(encoding="utf-8")
    assert "lookahead" in Path("policy.json").read_text(encoding="utf-8")


def test_record(server, benchmark_data):
    model = "Qwen/Qwen2.5-7B-Instruct"
    fewer = {"--limit 50": "--limit 20", "limit=50": "limit=21", "--limit 1000": "--limit 22"}
    printed, names = follow("docs/record.md", {LOCAL: server.url, "NAME": model} | fewer)
    assert has_row(printed, "lw2s") and len(names["recorded"].traces) == 21
    recorded, regraded, public = (read_traces(f"{name}.jsonl.gz") for name in ("gsm8k", "regraded", "public"))
    assert len(recorded) == len(public) == 22 and regraded == recorded
    assert all(trace.consults for trace in recorded) and not any(trace.task for trace in public)


def test_compare(traces):
    printed, _ = follow("docs/compare.md")
    assert has_row(printed, "fixed:exit:verifier") and has_row(printed, "lw2s+certified")
    assert re.search(r'"splits": ?20', printed)


def test_certificates(traces):
    _, names = follow("docs/certificates.md")
    assert not names["fitted"].certified


def test_report(traces):
    printed, _ = follow("docs/report.md")
    assert "| consensus |" in printed and "Degraded tasks" in Path("report.html").read_text(encoding="utf-8")
    assert all("lookahead" in Path(f"table.{ending}").read_text(encoding="utf-8") for ending in ("md", "csv", "tex"))


@pytest.mark.parametrize(
    ("page", "row"),
    [("docs/methods/lw2s.md", "lw2s:guards=false"), ("docs/methods/lookahead.md", "lookahead:signals=false")],
)
def test_method(page, row, traces):
    assert has_row(follow(page)[0], row)


def test_cascade():
    shipped = files("skipbench.benchmarks.recordings")
    episodes = read_traces(shipped / "textcraft.jsonl.gz")
    goals = sorted({episode.task_id for episode in episodes})[::5]
    write_jsonl(Path("traces.jsonl.gz"), [one for one in episodes if one.task_id in goals and one.rollout < 2])
    shutil.copy(shipped / "textcraft.jsonl.gz.safetensors", "traces.jsonl.gz.safetensors")
    assert has_row(follow("docs/methods/cascade.md")[0], "cascade")


def test_grading():
    _, names = follow("docs/grading.md")
    assert [row["outcome"] for row in names["grade_file"]("replies.jsonl")] == ["correct"]


def test_sandbox(docker_engine):
    printed, names = follow("docs/sandbox.md")
    assert f"  # {printed}" in blocks("docs/sandbox.md", "python")[-1].code
    benchmark = names["Doubling"]()
    (task,) = benchmark.tasks()
    try:
        assert [benchmark.grade(f"def double(x): return {n} * x", task).reward for n in (2, 3)] == [1, 0]
    finally:
        benchmark.close()


def test_import():
    runs = [steps("5", "4", task_id=n, gold=4 + n % 2, reward=1 - n % 2, info={"score": 1 - n % 2}) for n in range(20)]
    Path("runs.jsonl").write_text("\n".join(map(json.dumps, runs)))
    printed, names = follow("docs/import.md")
    assert has_row(printed, "full") and len(names["imported"].traces) == 20


def test_the_sample_log_needs_no_options():
    Path("runs.jsonl").write_text(blocks("docs/import.md", "json")[0].code)
    result = CliRunner().invoke(main, ["import", "runs.jsonl", "-o", "traces.jsonl"])
    assert [trace.full.reward for trace in read_traces("traces.jsonl")] == [1, 1], result.output


def test_the_sample_trace_is_valid():
    Path("traces.jsonl").write_text(json.dumps(json.loads(blocks("docs/trace-format.md", "json")[0].code)))
    (trace,) = read_traces("traces.jsonl")
    assert [path.reward for path in trace.paths] == [1, 0, 1]
