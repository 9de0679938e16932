import gzip
import os
import shlex
from itertools import islice
from pathlib import Path

import pytest

from skipbench import read_traces
from support.guides import run_code
from support.needs import ROOT, need, shared

SETTINGS = [
    "math500/five-role",
    "gsm8k/five-role",
    "mmlu/five-role",
    "mbpp/five-role",
    "mbpp/debate-refine",
    "mbpp/las",
]
RESULTS = Path("the results")


def run_matrix(models, *options, status=0, **env):
    command = shlex.join([str(ROOT / "examples" / "papers_matrix.sh"), str(RESULTS), *options])
    return run_code("sh", command, Path.cwd(), {"MODELS": models} | env, status)


def recordings():
    return {traces[0].setting: traces for traces in map(read_traces, RESULTS.glob("*.jsonl.gz"))}


def test_six_recordings_and_a_report_and_then_no_request(server, docker_engine, tmp_path):
    # Only GSM8K gets enough tasks to be compared, as fitting every policy takes seconds for each setting.
    for name, tasks in {"gsm8k_test": 30, "math500": 2, "mmlu_test": 2, "mbpp_full": 2}.items():
        with gzip.open(shared(f"data/benchmarks/{name}.jsonl.gz")) as rows:
            Path(f"{name}.jsonl").write_bytes(b"".join(islice(rows, tasks)))
    arguments = "org/toy", "--backend", "openai", "--base-url", server.url, "--limit", "20"
    first = run_matrix(*arguments, SKIPBENCH_DATA=str(tmp_path))

    recorded = recordings()
    sizes = {f"{setting}/org/toy": 20 if "gsm8k" in setting else 2 for setting in SETTINGS}
    assert {setting: len(traces) for setting, traces in recorded.items()} == sizes
    for setting, traces in recorded.items():
        assert len({consult.name for trace in traces for consult in trace.consults}) == 3, setting
        assert (f"{setting}: too few tasks" in first.stderr) == (len(traces) < 20)
    table = (RESULTS / "table.md").read_text(encoding="utf-8")
    assert [table.count(f"| {policy}\\* |") for policy in ("automix", "prompt-llm", "las")] == [2, 2, 2]
    assert "gsm8k" in (RESULTS / "report.html").read_text(encoding="utf-8")

    server.requests.clear()
    assert run_matrix(*arguments, SKIPBENCH_DATA=str(tmp_path)).stdout == first.stdout
    assert server.requests == []


@pytest.mark.parametrize(("written", "code", "commands"), [("trace", 4, 13), ("", 4, 1), ("trace", 3, 1)])
def test_only_failed_tasks_let_the_other_settings_go_on(written, code, commands, tmp_path):
    """`skipbench` is a stand-in, whose first recording ends with `code`."""
    RESULTS.mkdir()
    (RESULTS / "math500-five-role-a.jsonl.gz").write_text(written)
    stand_in = f'skipbench() {{ echo "$1"; [[ $2 != math500 || $6 != a ]] || return {code}; }}'
    Path("stand-in.sh").write_text(stand_in)
    result = run_matrix("a\nb", status=code, BASH_ENV=str(tmp_path / "stand-in.sh"))
    assert result.stdout.split() == [*["record"] * 12, "compare"][:commands]


def test_a_real_model(benchmark_data, docker_engine):
    model, url = "HuggingFaceTB/SmolLM2-135M-Instruct", os.environ.get("SKIPBENCH_TEST_SERVER")
    need(url, f"needs SKIPBENCH_TEST_SERVER, the URL of a server of {model}")
    result = run_matrix(model, "--backend", "openai", "--base-url", url, "--limit", "1", "--max-tokens", "8", status=2)
    recorded = recordings()
    assert set(recorded) == {f"{setting}/{model}" for setting in SETTINGS}, result.stderr
    for (trace,) in recorded.values():
        assert not trace.failed and trace.consults
        assert all(0 < call.completion_tokens <= 8 for call in trace.calls)
        assert any("logprob" in call.signals for call in trace.calls)
    assert result.stderr.count("too few tasks") == len(SETTINGS)
