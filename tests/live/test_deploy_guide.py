import re
import runpy
import sys

import pytest
from click.testing import CliRunner

from skipbench.cli import main
from skipbench.recording.models import Model
from skipbench.recording.recorder import Plan, record
from support import sums
from support.guides import run_guide
from support.live import SUMS, TASKS, fit_sums
from support.needs import ROOT
from support.server import serve


def steady(prompt):
    marbles = int(re.search(r"has (\d+) marbles", prompt)[1])
    return f"It is {2 * marbles + 1}"


@pytest.fixture
def script(tmp_path, monkeypatch, capsys):
    """Runs a file of the repository, in a folder with a question file, and gives what it printed."""
    rows = "".join(f"{task.text},{task.gold}\n" for task in list(TASKS.values())[:70])
    (tmp_path / "questions.csv").write_text(f"question,answer\n{rows}")
    monkeypatch.chdir(tmp_path)

    def run(file, *arguments):
        monkeypatch.setattr(sys, "argv", [file, *arguments])
        runpy.run_path(str(ROOT / file), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_guide(script, tmp_path):
    with serve(steady) as server:
        _, workflow, own = run_guide("docs/deploy.md", tmp_path, {"http://localhost:8000/v1": server.url})
    assert re.fullmatch(r"41 \[('skip:verifier')?\] \d+ None\n", workflow.stdout)
    assert own.stdout == "41 ['skip:verifier']\n"


def test_the_example_of_an_agent_with_its_own_loop(script):
    with serve(steady) as server:
        example = "examples/own_loop.py", "--model", "toy", "--base-url", server.url
        script(*example, "log", "questions.csv", "runs.jsonl")
        for command in (
            "import runs.jsonl -o t.jsonl",
            "fit t.jsonl --policy consensus --track multi --risk 0.2 -o p.json",
        ):
            assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
        assert script(*example, "ask", "p.json", TASKS["sums/150"].text) == "301 ['exit:verifier']\n"


def test_the_comparison_of_live_and_replayed_saving(script):
    with serve(sums.model) as server:
        traces = record(SUMS, Model("toy", server.url), "t.jsonl", plan=Plan(limit=40)).traces
        fit_sums(traces, "consensus", certified=False).save("p.json")
        server.requests.clear()
        printed = script(
            "perf/live.py",
            "saving",
            "p.json",
            "t.jsonl",
            "--base-url",
            server.url,
            "--benchmark",
            sums.SPEC,
            "--tasks",
            "30",
        )
    asked = "\n".join(request["messages"][0]["content"] for request in server.requests)
    assert not [trace for trace in traces if trace.task in asked]
    low, high = map(float, re.search(r"live minus replay.* (\S+)\.\.(\S+)", printed).groups())
    assert low < 0 < high
    assert "30 tasks" in printed
