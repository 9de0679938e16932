import random

import pytest

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.errors import InputError
from skipbench.importing.importer import import_log
from skipbench.replay.forest import Forest
from support.logs import chat, steps, tool_call

CHOICES = ["w", "x", "y", "z"]


class Words(Benchmark):
    def tasks(self):
        return [Task("words/1", "Say yes.", gold="yes")]

    def extract(self, response, task):
        return response or None

    def judge(self, answer, task):
        return answer == task.gold


def debate(letters, agents, **fields):
    texts = [f"Answer: {letter}" if letter != "-" else "Pass." for letter in letters]
    return steps(*texts, agents=[f"agent_{agent}" for agent in agents], choices=CHOICES, gold="A") | fields


def rewards(trace):
    return {path.exit_before: path.reward for path in trace.paths}


def test_exits_start_at_the_first_answer_and_nothing_is_skipped(log):
    line = steps("Add them.", "The answer is 5", "Check again.", "The answer is 4", gold=4)
    [trace] = import_log(log(line)).traces
    assert rewards(trace) == {None: 1, "solver#3": 0, "solver#4": 0}
    assert [call.signals["answer"] for call in trace.calls] == [None, "5", None, "4"]
    assert (trace.domain, trace.planned) == ("math", 3)
    assert not any(path.skipped for path in trace.paths)


def test_one_grader_marks_the_full_path_and_the_exits(log):
    path = log(steps("The answer is 5", "The answer is 5", gold="4", success=True))
    imported = import_log(path)
    assert rewards(imported.traces[0]) == {None: 0, "solver#2": 0}
    assert "differs from the log's in 1 of 1 runs (100.0%): 0 higher, 1 lower" in str(imported)
    assert rewards(import_log(path, grade=False).traces[0]) == {None: 1}


def test_a_guessed_grader_gives_way_to_a_log_that_it_keeps_contradicting(log):
    agents = ["solver", "critic"]
    path = log(
        *(steps("The answer is 4", "Score: 9", agents=agents, gold=4, success=True, task_id=n) for n in range(10))
    )
    imported = import_log(path)
    assert rewards(imported.traces[0]) == {None: 1} and "is not used" in str(imported)
    assert rewards(import_log(path, benchmark="gsm8k").traces[0]) == {None: 0, "critic": 1}
    [trace, *_] = import_log(path, answering=["Solver"]).traces
    assert rewards(trace) == {None: 1, "critic": 1} and trace.calls[1].signals == {}


def test_the_vote_is_of_each_agents_latest_answer_and_a_tie_goes_to_the_latest(log):
    [trace] = import_log(log(debate("ABBA-CC", "0120120")), answer="vote").traces
    assert [call.answer_from for call in trace.calls] == [
        *("agent", "agent#2", "agent#3"),
        *("agent#3", "agent#3"),  # A again from agent 0; then agent 1 gives nothing, so its B stands.
        *("agent#6", "agent#7"),  # A, B and C tie; then C leads.
    ]
    assert trace.full.answer_from == "agent#7"


@pytest.mark.parametrize(
    ("gold", "reply", "grader"), [("B", "Answer: B", "mmlu"), (r"2\sqrt{2}", r"$\sqrt{8}$", "math")]
)
def test_a_gold_alone_finds_a_grader(log, gold, reply, grader):
    [summary] = import_log(log(steps(reply, gold=gold))).settings.values()
    assert (summary.grader, summary.traces[0].full.reward) == (grader, 1)


def test_a_gold_in_words_is_left_to_the_log(log):
    imported = import_log(log(steps("It is Paris.", "Paris it is.", gold="Paris", success=True)))
    assert rewards(imported.traces[0]) == {None: 1} and "no built-in grader" in str(imported)


def test_a_benchmark_supplies_the_gold_by_id(log):
    [trace] = import_log(log(steps("no", "yes", task_id=1, question=None)), benchmark=Words()).traces
    assert (trace.benchmark, trace.task, rewards(trace)) == ("words", "Say yes.", {None: 1, "solver#2": 0})
    with pytest.raises(InputError, match=r"log.jsonl:1: .* no task '2' \(its ids look like words/1\)"):
        import_log(log(steps("no", task_id=2)), benchmark=Words())


def test_a_log_cannot_name_a_file_to_import(log, tmp_path):
    (tmp_path / "plugin.py").write_text("raise SystemExit")
    [summary] = import_log(log(steps("4", gold=4, benchmark=f"{tmp_path}/plugin.py:x"))).settings.values()
    assert summary.grader == "gsm8k"


def test_a_tool_call_is_not_an_answer(log):
    messages = [{"role": "assistant", "content": "I add 2", "tool_calls": [tool_call("a", "add")]}]
    [trace] = import_log(log({"messages": [*messages, {"role": "assistant", "content": "4"}], "gold": 4})).traces
    assert rewards(trace) == {None: 1}


def test_code_is_graded_in_the_sandbox_and_only_visible_tests_are_signals(log, docker_engine):
    programs = ["def f(x):\n    return 0", "def f(x):\n    return 2", "def f(x):\n    return 2 * x"]
    line = steps(*programs, tests="def check(g):\n    assert g(3) == 6", entry_point="f")
    line["visible_tests"] = ["assert f(1) == 2", "assert f(0) < 3"]
    line["steps"][2]["failed_tests"] = ["assert f(0) < 3 # timed out"]
    imported = import_log(log(line, line | {"task_id": "broken", "tests": "assert ("}), sandbox="docker")
    [trace] = imported.traces
    assert rewards(trace) == {None: 1, "solver#2": 0, "solver#3": 0}
    assert [call.visible_tests for call in trace.calls] == [0.5, 1, 0.5]
    assert trace.domain == "code" and "1 left out for a gold or tests" in str(imported)


def points(path, track, **settings):
    return list(Forest.grow(import_log(path, **settings).traces, track).points)


@pytest.mark.parametrize("reads", ["history", "round"])
def test_a_point_does_not_depend_on_later_steps_the_gold_or_the_outcome(log, reads):
    draw = random.Random(0)
    for _ in range(20):
        line = debate(draw.choices("ABC-", k=7), draw.choices("0123", k=7), success=True)
        for at, step in enumerate(line["steps"]):
            step["round"] = at // 3
        kept = draw.randrange(1, 7)
        other = line | {"gold": "B", "success": False, "usage": {"prompt_tokens": 999}, "info": {"answer": "B"}}
        other["steps"] = [*line["steps"][:kept], {"agent": "agent_9", "text": "Answer: D", "round": 7}]
        for track in ("multi", "abort"):
            short = points(log(other), track, answer="vote", reads=reads)
            assert short == points(log(line), track, answer="vote", reads=reads)[: len(short)]
        assert len(short) >= kept


def test_nothing_beside_the_messages_is_written(log, tmp_path):
    line = chat(info={"task": "SECRET"}, task="SECRET", question="SECRET", gold={"actions": "SECRET"})
    line["messages"][2]["reward"] = line["messages"][3]["label"] = "SECRET"
    import_log(log(line, steps("a", question={"gold": "SECRET"}, gold="SECRET", reward=1)), tmp_path / "out.jsonl")
    assert "SECRET" not in (tmp_path / "out.jsonl").read_text()


def test_a_program_with_no_tests_keeps_the_logs_reward(log, docker_engine):
    line = steps("def f(x):\n    return 0", gold="def f(x):\n    return x", reward=0)
    traces = import_log(log(line, line | {"task_id": "tested", "tests": "assert f(1) == 1"}), sandbox="docker").traces
    assert [(trace.full.reward, trace.full.outcome) for trace in traces] == [(0, None), (0, "wrong")]
