import fcntl
import gzip
import json
import random
import signal
import subprocess
import threading
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

import pytest

from skipbench.contracts.workflow import workflow
from skipbench.errors import InputError
from skipbench.recording.journal import sole_writer
from skipbench.recording.models import Model
from skipbench.recording.recorder import Plan, record
from skipbench.recording.regrade import regrade
from skipbench.traces.store import read_traces
from skipbench.workflows import five_role
from support import sums
from support.recordings import timeless


@pytest.mark.parametrize("name", ["traces.jsonl", "traces.jsonl.gz"])
def test_raising_the_limit_pays_only_for_the_new_tasks(record_cli, server, tmp_path, name):
    record_cli("--limit", 6, to=tmp_path / "at-once.jsonl")
    at_once = len(server.requests)
    for limit in (3, 6, 6, 2):
        assert record_cli("--limit", limit, to=tmp_path / name).exit_code == 0
    assert len(server.requests) == 2 * at_once
    assert timeless(tmp_path / name) == timeless(tmp_path / "at-once.jsonl")
    assert {path.name for path in tmp_path.iterdir()} == {name, "at-once.jsonl"}


def interrupt(server, command, *, after, how):
    """Run `command` and send it a signal while the server holds its `after`-th request."""
    reached, target = threading.Event(), len(server.requests) + after

    def script(prompt):
        if len(server.requests) >= target:
            reached.set()
        return sums.model(prompt)

    server.script = script
    # Tests started in the background inherit an ignored SIGINT.
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        assert reached.wait(120)
        process.send_signal(how)
        errors = process.communicate(timeout=60)[1]
    return process.returncode, errors


@pytest.mark.parametrize("name", ["traces.jsonl", "traces.jsonl.gz"])
def test_killed_runs_add_up_to_an_unbroken_one(record_cli, server, tmp_path, name):
    kills, in_flight = 4, 3
    options = ("--limit", 20, "--concurrency", in_flight)
    record_cli(*options, to=tmp_path / "unbroken.jsonl")
    unbroken, moments = len(server.requests), random.Random(name)
    for _ in range(kills):
        command = sums.command(server, tmp_path / name, *options)
        interrupt(server, command, after=moments.randint(20, 50), how=signal.SIGKILL)
    assert record_cli(*options, to=tmp_path / name).exit_code == 0
    assert timeless(tmp_path / name) == timeless(tmp_path / "unbroken.jsonl")
    assert len(server.requests) - 2 * unbroken <= kills * in_flight


def test_ctrl_c_leaves_a_readable_file(record_cli, server, tmp_path):
    file = tmp_path / "traces.jsonl.gz"
    code, errors = interrupt(server, sums.command(server, file, "--concurrency", 2), after=60, how=signal.SIGINT)
    assert code == 130
    assert "Traceback" not in errors
    assert 0 < len(read_traces(file)) < 200


@pytest.mark.parametrize("kept", [3, 200, -2, -1])
def test_a_torn_last_line_is_recorded_again(record_cli, output, kept):
    record_cli("--limit", 2)
    whole = timeless(output)
    first, second = output.read_bytes().splitlines(keepends=True)
    output.write_bytes(first + second[:kept])
    assert record_cli("--limit", 2).exit_code == 0
    assert timeless(output) == whole


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (("--model", "other"), "model 'toy', not 'other'"),
        (("--temperature", 0.5), "temperature 0.0, not 0.5"),
        (("--max-tokens", 9), "max_tokens 512, not 9"),
        (("--workflow", "las"), "workflow 'five-role', not 'las'"),
        (("--split", "train"), "split"),
        (("--never-skip", "planner"), "prompts"),
        (("--backend", 'openai:extra={"top_p":0.5}'), "extra"),
    ],
)
def test_another_setting_is_refused(record_cli, output, options, named):
    record_cli("--limit", 1)
    before = output.read_bytes()
    result = record_cli("--limit", 2, *options)
    assert (result.exit_code, output.read_bytes()) == (2, before)
    assert named in result.stderr


def test_an_edited_prompt_is_refused_though_no_version_was_raised(record_cli, monkeypatch):
    record_cli("--limit", 1)
    monkeypatch.setattr(five_role, "PLAN", "Make a plan.")
    assert "another prompt for the step planner" in record_cli("--limit", 2).stderr


@pytest.mark.parametrize("content", ["my notes", "my notes\n", json.dumps({"question": "?"})])
def test_a_file_of_something_else_is_left_alone(record_cli, output, content):
    output.write_text(content)
    result = record_cli("--limit", 1)
    assert (result.exit_code, output.read_text()) == (2, content)
    assert f"{output}:1" in result.stderr


def test_a_second_writer_is_refused(server, output):
    with sole_writer(output):
        result = subprocess.run(sums.command(server, output), capture_output=True, text=True)
    assert (result.returncode, server.requests) == (2, [])
    assert "another skipbench process" in result.stderr


def test_a_task_held_twice_is_refused_and_neither_copy_is_dropped(record_cli, output):
    record_cli("--limit", 1)
    output.write_text(twice := output.read_text() * 2)
    assert "twice" in record_cli("--limit", 2).stderr
    assert output.read_text() == twice


def test_a_lock_that_is_removed_under_a_second_writer_never_admits_two(output, monkeypatch):
    def overtaken(*arguments):
        monkeypatch.undo()
        first.close()
        third.enter_context(sole_writer(output))
        fcntl.flock(*arguments)

    with ExitStack() as first, ExitStack() as third:
        first.enter_context(sole_writer(output))
        monkeypatch.setattr(fcntl, "flock", overtaken)
        with pytest.raises(InputError, match="another skipbench process"), sole_writer(output):
            pass
    assert list(output.parent.iterdir()) == []


@pytest.mark.parametrize("change", [{"gold": "-1"}, {"tier": "high"}])
def test_a_corrected_task_must_be_regraded_also_after_a_kill(server, tmp_path, monkeypatch, change):
    def resume():
        return record(sums.Sums(), Model("toy", server.url), file, plan=Plan(limit=2)).traces

    file = tmp_path / "traces.jsonl.gz"
    before, tasks = resume(), [replace(task, **change) for task in sums.Sums().tasks()]
    file.with_suffix(".gz.journal").write_bytes(gzip.decompress(file.read_bytes()))
    file.unlink()
    monkeypatch.setattr(sums.Sums, "tasks", lambda self: tasks)
    with pytest.raises(InputError, match=r"2 recorded tasks have changed.*skipbench regrade"):
        resume()
    assert read_traces(file) == before
    regrade(file, file, benchmark=sums.Sums())
    assert all(trace.tier == "high" or not any(path.reward for path in trace.paths) for trace in resume())


def test_a_tool_after_a_skipped_last_step_does_not_break_resuming(server, output):
    @workflow("tidy", skippable=["check"])
    async def tidy(run, task):
        draft = await run.step("draft", task.text)
        await run.step("check", task.text)
        run.answer((await run.tool("words", str.split, draft.text))[-1])

    for limit in (1, 2):
        recorded = record(sums.SPEC, Model("toy", server.url), output, workflow=tidy, plan=Plan(limit=limit))
    assert len(recorded.traces) == 2


def test_a_trace_that_could_not_be_read_back_fails_only_its_task(record_cli, output, monkeypatch):
    monkeypatch.setattr("skipbench.traces.store.MAX_CALLS", 5)
    result = record_cli("--limit", 1)
    assert (result.exit_code, "at most 5 calls" in result.stderr) == (4, True)
    assert read_traces(output)[0].failed
