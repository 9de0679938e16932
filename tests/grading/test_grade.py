import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from skipbench.cli import main
from skipbench.cores import core_count
from skipbench.errors import InputError
from skipbench.grading import grade, grade_file, grade_rows
from support.needs import shared

GOOD = {"benchmark": "gsm8k", "gold": "7", "response": "#### 7"}
PICKY = """
import time
from skipbench.benchmarks.code_benchmark import CodeBenchmark
from skipbench.errors import InputError

class Picky(CodeBenchmark):
    def tasks(self): return []
    def extract(self, response, task):
        if response == "bad":
            time.sleep(0.5)
            raise InputError("refused")
        return response
"""
PLUGIN = """
from pathlib import Path
from skipbench.contracts.benchmark import Benchmark

class Logged(Benchmark):
    def tasks(self): return []
    def extract(self, response, task): return response
    def judge(self, answer, task): return answer in (task.gold, *task.tests)
    def prepare(self): self.log(f"prepare {self.sandbox}")
    def close(self): self.log("close")
    def log(self, event):
        with Path(__file__).with_suffix(".log").open("a") as file:
            print(event, file=file)
"""


def saved(folder, *rows):
    path = folder / "replies.jsonl"
    path.write_text("".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows))
    return path


def run(path, *options):
    return CliRunner().invoke(main, ["grade", str(path), *options])


def test_rows_come_back_in_order_with_their_own_fields(tmp_path):
    rows = [GOOD | {"id": number, "response": f"#### {number % 10}"} for number in range(300)]
    result = run(saved(tmp_path, *rows))
    printed = [json.loads(line) for line in result.stdout.splitlines()]
    assert [row["id"] for row in printed] == list(range(300))
    assert printed[7] == rows[7] | {"reward": 1, "answer": "7", "outcome": "correct"}
    assert result.stderr == "300 graded, 270 wrong, 30 correct\n"


@pytest.mark.parametrize(
    ("row", "outcome"),
    [
        (GOOD | {"gold": 7}, "correct"),
        (GOOD | {"gold": 7.0}, "correct"),
        (GOOD | {"gold": 0, "response": "0"}, "correct"),
        (GOOD | {"gold": "3 + 4\n#### 7"}, "correct"),
        (GOOD | {"benchmark": " GSM8K", "tests": [], "choices": None}, "correct"),
        (GOOD | {"response": None}, "no_answer"),
        (GOOD | {"finish_reason": "length"}, "truncated"),
        (GOOD | {"finish_reason": "length", "response": "#### 7\nAlso"}, "correct"),
        ({"benchmark": "math500", "gold": 1e-7, "response": r"\boxed{0.0000001}"}, "correct"),
        ({"benchmark": "math", "gold": r"So $\boxed{7}$.", "response": "7"}, "correct"),
        ({"benchmark": "mmlu", "gold": 0, "response": "A"}, "correct"),
        ({"benchmark": "mmlu", "gold": "b", "response": "B"}, "correct"),
        ({"benchmark": "mmlu", "gold": "E", "choices": [1, 2, 3, 4, 5], "response": "E"}, "correct"),
    ],
)
def test_accepted_forms(row, outcome):
    assert grade_rows([row])[0].outcome == outcome


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", "Expected `object`"),
        ({"benchmark": "gsm8k", "gold": "7"}, "`response`"),
        ({"response": "7", "gold": "7"}, "either `benchmark` and `gold`"),
        (GOOD | {"gold": " "}, "either `benchmark` and `gold`"),
        (GOOD | {"gold": True}, "$.gold"),
        (GOOD | {"gold": "many"}, "not a number"),
        (GOOD | {"gold": "many", "response": ""}, "not a number"),
        (GOOD | {"benchmark": "gsm9k"}, "not among the installed"),
        (GOOD | {"benchmark": "other.py:Name"}, "not a Python file"),
        (GOOD | {"benchmark": "mbpp"}, "needs `tests`"),
        ({"benchmark": "mmlu", "gold": 4, "response": "?"}, "neither one of the letters"),
    ],
)
def test_a_bad_row_is_named_before_any_output(tmp_path, row, cause):
    result = run(saved(tmp_path, GOOD, "", row))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "replies.jsonl:3: " in result.stderr
    assert cause in result.stderr


def test_one_reply():
    result = grade(r"\boxed{\tfrac12}", benchmark="math", gold=0.5)
    assert (result.reward, result.outcome, result.answer) == (1, "correct", "0.5")
    with pytest.raises(InputError, match="sandboxes"):
        grade("7", benchmark="gsm8k", gold=7, sandbox="none")


def test_a_benchmark_is_prepared_only_for_tests_and_always_closed(tmp_path):
    (tmp_path / "plugin.py").write_text(PLUGIN)
    row = {"benchmark": f"{tmp_path}/plugin.py:Logged", "response": "x"}
    assert grade_rows([row | {"gold": "x"}])[0].reward == 1
    assert grade_rows([row | {"tests": "x"}] * 3, sandbox="bubblewrap")[2].reward == 1
    with pytest.raises(InputError, match="row 2"):
        grade_rows([row | {"tests": "x"}, {}])
    assert (tmp_path / "plugin.log").read_text().splitlines() == ["close", "prepare bubblewrap", "close", "close"]


def test_rows_with_tests_find_the_code_benchmark():
    row = {"response": "def twice(x):\n    return 2 * x", "setup": "n = 2"}
    rows = [row | {"tests": ["assert twice(n) == 4"]}, row | {"benchmark": "other", "tests": "assert twice(n) == 5"}]
    outcomes = [result.outcome for result in grade_rows([*rows, GOOD], sandbox="unsandboxed")]
    assert outcomes == ["correct", "wrong", "correct"]


def test_the_command_imports_nothing_heavy(tmp_path):
    path = saved(tmp_path, GOOD, GOOD | {"benchmark": "math"}, {"benchmark": "mmlu", "gold": "A", "response": "A"})
    command = [sys.executable, "-X", "importtime", "-m", "skipbench", "grade", path]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"sympy", "numpy", "datasets", "docker"}


def test_the_grading_cases():
    rows = grade_file(shared("cases/grading.jsonl"))
    assert len(rows) == 120
    assert [row["why"] for row in rows if row["reward"] != row["correct"]] == []


@pytest.mark.parametrize(
    ("name", "lost", "gained"),
    [("gsm8k_openai", 0, 0), ("math_qwen", 0, 0), ("gsm8k_routellm", 5, 63), ("mmlu_dylan", 10, 1)],
)
def test_disagreements_with_the_publishers_labels(name, lost, gained):
    """docs/grading.md gives the reasons for those that remain."""
    verdicts = [(row["label"], row["reward"]) for row in grade_file(shared(f"data/outputs/{name}.jsonl.gz"))]
    assert (verdicts.count((True, 0)), verdicts.count((False, 1))) == (lost, gained)


def test_a_bad_row_does_not_wait_for_the_programs_queued_behind_it(tmp_path):
    plugin, marks = tmp_path / "picky.py", tmp_path / "marks"
    plugin.write_text(PICKY)
    marks.mkdir()
    slow = f"import os, time\ndef f():\n  open(f'{marks}/{{os.getpid()}}', 'w')\n  time.sleep(9)"
    rows = [
        {"benchmark": f"{plugin}:Picky", "response": code, "tests": "assert f()"} for code in ["bad", *[slow] * 200]
    ]
    with pytest.raises(InputError, match="row 1: refused"):
        grade_rows(rows, sandbox="unsandboxed")
    assert len(list(marks.iterdir())) <= core_count()
