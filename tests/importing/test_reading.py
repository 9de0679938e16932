import json

import pytest
from click.testing import CliRunner

from skipbench.cli import main
from skipbench.errors import InputError
from skipbench.importing.importer import import_log
from skipbench.recording.journal import sole_writer
from skipbench.traces.model import ToolUse
from skipbench.traces.store import MAX_CALLS, read_traces
from support.logs import chat, steps


def test_a_chat_needs_no_options(log, tmp_path):
    result = CliRunner().invoke(main, ["import", str(log(chat())), "-o", str(tmp_path / "out.jsonl.gz")])
    assert (result.exit_code, result.stdout) == (0, "")
    assert "only aborts" in result.stderr
    [trace] = read_traces(tmp_path / "out.jsonl.gz")
    assert (trace.setting, trace.task_id, trace.task) == ("log/imported/unknown", "7", "Book it.\n[image_url]")
    assert [call.step for call in trace.calls] == ["assistant", "assistant#2", "assistant#3"]
    assert trace.calls[0].tools == (ToolUse("find", "{}", "flight 1"), ToolUse("price", "{}", "$5"))
    assert trace.calls[1].tools == (ToolUse("user", result="Yes."),)
    assert [(path.calls, path.reward) for path in trace.paths] == [((0, 1, 2), 1)]
    assert (trace.planned, trace.domain) == (1, "text")


def test_estimates_count_the_resent_history_and_reported_counts_stay(log):
    calls = import_log(log(chat())).traces[0].calls
    opening = (4 + 3) + (4 + 5)
    assert [(call.prompt_tokens, call.completion_tokens, call.estimated) for call in calls] == [
        (opening, 4, True),
        (opening + (4 + 4) + (4 + 1) + (4 + 2), 2, True),
        (90, 3, False),
    ]


@pytest.mark.parametrize(
    ("reads", "expected"),
    [("history", [6, 11, 16, 21, 26]), ("round", [6, 6, 16, 16, 16]), ("question", [6, 6, 6, 6, 6])],
)
def test_what_a_call_reads(log, reads, expected):
    line = steps(reward=1) | {"steps": [{"agent": "a", "text": "word", "round": at // 2} for at in range(5)]}
    assert [call.prompt_tokens for call in import_log(log(line), reads=reads).traces[0].calls] == expected


def test_one_usage_serves_one_call_only_and_zero_is_no_count(log):
    usage = {"input_tokens": 500, "output_tokens": 50}
    lines = [
        steps("a", task_id=1, reward=1, usage=usage),
        steps("a", "b", task_id=2, reward=1, usage=usage),
        steps("a", "b", task_id=3, reward=1, usage=[usage, {"prompt_tokens": 0, "completion_tokens": 0}]),
    ]
    counts = [[(c.prompt_tokens, c.estimated) for c in trace.calls] for trace in import_log(log(*lines)).traces]
    assert counts == [[(500, False)], [(6, True), (11, True)], [(500, False), (11, True)]]


def test_a_response_beside_the_messages_is_the_last_call(log):
    choice = {"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "length"}
    response = {"model": "m", "choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 1}}
    [trace] = import_log(
        log({"messages": [{"role": "user", "content": "?"}], "response": response, "reward": 0})
    ).traces
    assert (trace.model, trace.calls[0].text, trace.calls[0].prompt_tokens) == ("m", "Hi", 9)
    assert trace.calls[0].truncated


def test_fields_are_named_by_dotted_path(log):
    line = {
        "meta": {"Key": "k", "scores": [0.5]},
        "source": "web",
        "run": {"turns": [{"who": "A", "say": {"it": "x"}}]},
    }
    fields = {"task_id": "meta.key", "reward": "meta.scores.0", "steps": "run.turns", "agent": "who", "text": "say.it"}
    [trace] = import_log(log(line), fields=fields | {"workflow": ""}).traces
    assert (trace.task_id, trace.workflow, trace.full.reward) == ("k", "imported", 0.5)
    assert (trace.calls[0].step, trace.calls[0].text) == ("A", "x")


def test_a_user_among_steps_is_no_call_and_names_stay_unique(log):
    line = steps("a", "b", "c", "d", "e", agents=["x", "user", "x#2", "x_1", "3"], reward=1)
    calls = import_log(log(line)).traces[0].calls
    assert [call.step for call in calls] == ["x", "x#2", "x#3", "agent"]
    assert calls[0].tools == (ToolUse("user", result="b"),)


def test_trials_are_rollouts_and_models_and_sources_are_settings(log):
    lines = [chat(trial=0), chat(trial=1), chat(model="big"), chat(source="team-4")]
    assert [trace.key for trace in import_log(log(*lines)).traces] == [
        ("log/imported/unknown", "7", 0),
        ("log/imported/unknown", "7", 1),
        ("log/imported/big", "7", 0),
        ("log/team-4/unknown", "7", 0),
    ]


def test_a_repeated_id_is_a_rollout_only_on_request(log):
    path = log(chat(team=2), chat(team=4))
    with pytest.raises(InputError, match=r"log.jsonl:2: task 7 .* also at .*log.jsonl:1.*--field workflow"):
        import_log(path)
    assert [trace.workflow for trace in import_log(path, fields={"workflow": "team"}).traces] == ["2", "4"]
    assert [trace.rollout for trace in import_log(path, number_rollouts=True).traces] == [0, 1]


def test_without_ids_equal_questions_are_one_task(log):
    lines = [steps("a", task_id=None, question=question, reward=1) for question in ("p", "q", "p")]
    first, other, again = import_log(log(*lines)).traces
    assert (first.task_id == again.task_id != other.task_id) and again.rollout == 1


def test_runs_with_no_steps_or_outcome_are_counted_and_not_scored(log):
    imported = import_log(log(steps("a", success="TRUE"), steps(task_id=2, success=False), steps("a", task_id=3)))
    assert [trace.full.reward for trace in imported.traces] == [1]
    assert "1 left out for having no steps\n  1 left out for having no known outcome" in str(imported)


def test_a_file_as_people_save_it(log):
    path = log(chat())
    clean = import_log(path).traces
    path.write_text("\ufeff\r\n" + json.dumps({key.upper(): value for key, value in chat().items()}) + "\r\n\r\n")
    assert import_log(path).traces == clean


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ({"turns": [], "meta": {"n": 1}}, "`--field steps=PATH`. The line has: turns, meta, meta.n"),
        ({"steps": [{"agent": "a", "said": ""}]}, "step 1: no field `text`"),
        (steps("a", reward=7), "from 0 to 1, not 7"),
        (steps("a", trial=-1), "rollout must be a whole number"),
        ({"steps": [{"text": "", "failed_tests": 0}]}, "must quote the tests that failed"),
        ([1], "must be a JSON object"),
        ({"messages": [{"role": "assistant"}, {"role": "env"}]}, "message 2: the role is 'env'"),
        ({"format": 1, "calls": [], "paths": []}, "a trace already"),
        (steps(*"a" * (MAX_CALLS + 1)), "at most 2,000 calls"),
        (steps("4", benchmark="gsm8k", gold="four"), "is not a number"),
    ],
)
def test_a_bad_line_is_named_and_the_output_stays(log, tmp_path, line, cause):
    output = tmp_path / "out.jsonl"
    output.write_text("earlier")
    result = CliRunner().invoke(main, ["import", str(log(chat(), line)), "-o", str(output)])
    assert (result.exit_code, output.read_text()) == (2, "earlier")
    assert "log.jsonl:2: " in result.stderr and cause in result.stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, r"log.jsonl:1: nothing to import.*--field reward=PATH`. The line has: task_id, question, steps, won"),
        ({"fields": {"reward": "won", "gold": "answer"}}, r"log.jsonl:1: no field `answer`.*The line has"),
        ({"fields": {"model": "llm"}}, r"log.jsonl:1: no field `llm`"),
        ({"fields": {"rewrad": "won"}}, "not a field that can be named"),
        ({"answering": ["judge"]}, "no agent is named 'judge'; the agents are: solver"),
        ({"reads": "all"}, "reads must be one of"),
    ],
)
def test_settings_that_do_not_fit_the_log(log, settings, cause):
    with pytest.raises(InputError, match=cause):
        import_log(log(steps("a", won=True)), **settings)


def test_the_log_is_never_overwritten(log, tmp_path):
    path = log(chat())
    before = path.read_bytes()
    (tmp_path / "link.jsonl").symlink_to(path)
    for output in (path, tmp_path / "link.jsonl"):
        with pytest.raises(InputError, match="would overwrite the log"):
            import_log(path, output)
    assert path.read_bytes() == before


def test_a_reply_of_zero_is_not_empty(log):
    assert import_log(log(steps(0, gold=0))).traces[0].full.reward == 1


def test_only_the_models_langchain_messages_are_calls(log):
    messages = [{"type": kind, "content": kind} for kind in ("human", "ai", "tool", "ai")]
    [trace] = import_log(log({"messages": messages, "reward": 1})).traces
    assert (trace.task, [call.text for call in trace.calls]) == ("human", ["ai", "ai"])


def test_a_file_that_is_being_recorded_is_not_overwritten(log, tmp_path):
    with sole_writer(tmp_path / "out.jsonl"), pytest.raises(InputError, match="another skipbench process"):
        import_log(log(chat()), tmp_path / "out.jsonl")
