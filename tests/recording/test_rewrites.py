"""Regrading, withholding and consulting: changes to a recording that keep its model text."""

import os
from importlib.metadata import EntryPoint

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from skipbench import plugins
from skipbench.cli import main
from skipbench.contracts.workflow import workflow
from skipbench.errors import InputError
from skipbench.hidden.store import States, read_states, state_key, states_file, write_states
from skipbench.jsonl import write_jsonl
from skipbench.recording.models import Model
from skipbench.recording.recorder import Plan, record
from skipbench.recording.regrade import regrade
from skipbench.traces.model import Call, Path, Trace
from skipbench.traces.store import read_traces
from skipbench.traces.withhold import QUOTE_CHARS, restore, with_tasks, withhold
from support import sums
from support.server import Raw

TASK = next(iter(sums.Sums().tasks())).text


def cli(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_regrading_changes_rewards_and_no_text(record_cli, server, output, tmp_path):
    record_cli("--limit", 4)
    old, requests = read_traces(output), len(server.requests)
    assert regrade(output, tmp_path / "same.jsonl", benchmark=sums.Sums()).traces == old
    result = regrade(output, output, benchmark=sums.Lenient())
    assert result.changed == [trace.task_id for trace in old if any(path.reward == 0 for path in trace.paths)] != []
    new = read_traces(output)
    assert {(path.reward, trace.recipe.grader) for trace in new for path in trace.paths} == {(1, "2")}
    assert [trace.calls for trace in new] == [trace.calls for trace in old]
    assert len(server.requests) == requests


@given(st.lists(st.sampled_from([TASK, TASK[3:], TASK[:20], "⟦", "⟧", "⟦1:5⟧", "⟦⟧", " so "])).map("".join))
def test_withholding_hides_quotations_and_restores_exactly(text):
    trace = Trace(1, "t", 0, "b", "w", "m", TASK, (Call("a", text, 1, 1, {"answer": text}),), (Path((0,), 1),))
    hidden = withhold(trace)
    assert hidden.task is None
    assert TASK[3 : 3 + QUOTE_CHARS] not in repr(hidden)
    assert restore(hidden, TASK).calls == trace.calls


def test_a_withheld_recording_grows_withheld(record_cli, server, output):
    server.script = lambda prompt: prompt.split("\n")[1] + sums.model(prompt)
    record_cli("--limit", 1)
    assert cli("withhold", output, "-o", output).exit_code == 0
    assert record_cli("--limit", 2).exit_code == 0
    assert len(read_traces(output)) == 2
    assert "marbles" not in output.read_text()


def test_joining_text_back_checks_its_hash(benchmark_data):
    trace = Trace(1, "gsm8k/test/0", 0, "gsm8k", "w", "m", "Some other text", (), (Path((), 1),))
    with pytest.raises(InputError, match="not the one that was recorded"):
        with_tasks([withhold(trace)])


def test_consults_are_the_same_at_recording_time_and_later(record_cli, server, output, tmp_path):
    policies = ("automix", "prompt-llm", "las")
    record_cli("--limit", 3, *(f"--consult={name}" for name in policies), to=tmp_path / "at-once.jsonl")
    record_cli("--limit", 3)
    later = ("consult", output, "--base-url", server.url)
    server.requests.clear()
    server.script = lambda prompt: Raw({}, 401) if len(server.requests) > 8 else sums.model(prompt)
    assert cli(*later, "--concurrency", 1).exit_code == 4
    server.script = sums.model
    assert cli(*later).exit_code == cli(*later).exit_code == 0

    def replies(file):
        return [[(c.name, c.prefix, c.step, c.texts) for c in trace.consults] for trace in read_traces(file)]

    assert replies(output) == replies(tmp_path / "at-once.jsonl")
    distinct = sum(len({consult.prompt_hash for consult in trace.consults}) for trace in read_traces(output))
    assert len(server.requests) == distinct + 1 > 9


def test_consulting_for_a_policy_that_asks_nothing_is_refused(output, server):
    write_jsonl(output, [Trace(1, "t", 0, "b", "w", "m", TASK, (), (Path((), 1),))])
    assert "asks the model nothing" in cli("consult", output, "--policy", "full", "--base-url", server.url).stderr


def test_a_short_line_of_the_task_is_withheld_too():
    task, reply = "Double it.\nassert twice(2) == 4", "def twice(x): ...\nassert twice(2) == 4\n"
    trace = Trace(1, "t", 0, "b", "w", "m", task, (Call("a", reply, 1, 1),), (Path((0,), 1),))
    assert withhold(trace).calls[0].text == "def twice(x): ...\n⟦11:31⟧\n"
    assert restore(withhold(trace), task).calls == trace.calls


def test_hidden_states_follow_a_regraded_copy(record_cli, output, tmp_path):
    record_cli("--limit", 2)
    keys = {state_key(trace, call) for trace in read_traces(output) for call in trace.calls}
    write_states(states_file(output), States("m", (1,), dict.fromkeys(keys, np.ones((1, 4), np.float16))))
    regrade(output, tmp_path / "copy.jsonl", benchmark=sums.Lenient())
    assert set(read_states(states_file(tmp_path / "copy.jsonl")).rows) == keys


def test_a_path_that_ended_with_no_answer_gains_none_by_regrading(server, output):
    @workflow("silent")
    async def silent(run, task):
        await run.step("draft", task.text)

    record(sums.SPEC, Model("toy", server.url), output, workflow=silent, plan=Plan(limit=1))
    assert regrade(output, output, benchmark=sums.Lenient()).traces[0].full.outcome == "no_answer"


def test_regrading_keeps_rewards_that_it_cannot_trace_to_a_reply(output):
    write_jsonl(output, [Trace(1, "sums/0", 0, "sums", "w", "m", TASK, (Call("a", "1", 1, 1),), (Path((0,), 1),))])
    with pytest.raises(InputError, match="which replies are answers"):
        regrade(output, output, benchmark=sums.Sums())
    assert read_traces(output)[0].full.reward == 1


@pytest.fixture
def joined(server, output, tmp_path, monkeypatch):
    """Records a question file per (name, question, options), all with one task id, and joins the traces."""
    monkeypatch.chdir(tmp_path)
    server.script = lambda prompt: "Answer: 1"

    def join(*recordings):
        for number, (name, question, *options) in enumerate(recordings):
            (tmp_path / name).write_text(f"id,question,answer\n7,{question},1")
            cli("record", name, *options, "--base-url", server.url, "-o", f"{number}.jsonl")
        write_jsonl(output, read_traces(*(f"{number}.jsonl" for number in range(len(recordings)))))

    return join


def test_regrading_a_joined_file_keeps_each_settings_grader(joined, output):
    joined(*(("q.csv", "One?", "--grader", name, "--model", name) for name in ("exact", "gsm8k")))
    before = read_traces(output)
    assert regrade(output, output).traces == before


def test_consulting_a_joined_file_gives_each_trace_its_own_task(joined, server, output):
    joined(*((f"{word}.csv", word, "--grader", "exact", "--model", "m") for word in ("One", "Unity")))
    cli("withhold", output, "-o", output)
    assert cli("consult", output, "--policy", "prompt-llm", "--base-url", server.url).exit_code == 0
    assert [trace.task for trace in with_tasks(read_traces(output))] == ["One", "Unity"]


def test_a_broken_policy_does_not_stop_consults_for_the_others(record_cli, server, output, monkeypatch):
    record_cli("--limit", 1)
    real = plugins.installed
    policies = {"broken": EntryPoint("broken", "no_such_module:X", ""), "prompt-llm": real("policies")["prompt-llm"]}
    monkeypatch.setattr(plugins, "installed", lambda group: policies if group == "policies" else real(group))
    assert "broken failed to load" in cli("consult", output, "--base-url", server.url).stderr
    assert read_traces(output)[0].consults


def test_a_pipe_as_output_is_written_to_and_stays_a_pipe(output, tmp_path):
    write_jsonl(output, [Trace(1, "t", 0, "b", "w", "m", TASK, (), (Path((), 1),))])
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        cli("withhold", output, "-o", pipe)
        assert (pipe.is_fifo(), b'"task":null' in reader.read()) == (True, True)
