import json
from pathlib import Path

import pytest
from msgspec.structs import replace

from skipbench import Questions, Task, check_benchmark, read_traces, regrade
from skipbench.benchmarks.exact import Exact
from skipbench.errors import InputError
from skipbench.jsonl import write_jsonl

CLEAN = 'question,answer\nWhat is 1 + 2?,3\n"Say, é\nplease","$1,200"\n'


def tasks(folder, content, grader="gsm8k", name="q.csv", **columns):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return list(Questions(folder / name, grader, columns=columns).tasks())


def sums(numbers, header="question,answer"):
    return "\n".join([header, *(f"What is {n} + 1?,{n + 1}" for n in numbers)])


@pytest.fixture
def record(cli, server):
    def run(file, *options, code=0):
        return cli("record", file, "--model", "m", "--base-url", server.url, "-o", "t.jsonl", *options, code=code)

    return run


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("q.CSV", '\n Question , ANSWER ,\n\n,,\nWhat is 1 + 2? , 3,\n"Say, é\nplease", "$1,200"'),
        ("q.csv", 'gold;problem\n3;What is 1 + 2?\n"$1,200";"Say, é\nplease"\n'),
        ("q.csv", CLEAN + CLEAN),
        ("q.csv", CLEAN.replace("é", "e\u0301")),
        ("q.tsv", 'question\tanswer\nWhat is 1 + 2?\t3\n"Say, é\nplease"\t$1,200\n'),
        ("q.jsonl", '{"Question":"What is 1 + 2?","answer":3}\n\n{"question":"Say, é\\nplease","answer":"$1,200"}'),
    ],
)
def test_a_file_gives_the_same_tasks_however_it_was_saved(tmp_path, name, content):
    clean = tasks(tmp_path, CLEAN)
    assert [(task.text, task.gold) for task in clean] == [("What is 1 + 2?", "3"), ("Say, é\nplease", "$1,200")]
    assert tasks(tmp_path, content, name=name) == clean


@pytest.mark.parametrize(
    ("content", "grader", "message"),
    [
        ("question,answer\nHow many, in all?,3", "gsm8k", "q.csv:2: the row has 3 cells"),
        ('question,answer\n"a\nb",1\nc,many', "gsm8k", "q.csv:4: the gold 'many' is not a number"),
        ('question,answer\n"a,1\nb,2', "gsm8k", "q.csv:2: not valid CSV"),
        ("question,answer\na,1\nb,", "exact", "q.csv:3: the column answer is empty"),
        ("Frage,answer\na,1", "exact", "among: Frage, answer. Name it with --column question=NAME"),
        ("prompt,input,answer\na,b,1", "exact", "could be in prompt or input"),
        ("question,answer,answer\na,1,2", "exact", "q.csv:1: two columns have the same name"),
        ("question,answer\na,1\na,2", "exact", "q.csv:3: line 2 has the same id or question"),
        ("id,question,answer\n7,a,1\n7,b,1", "exact", "q.csv:3: line 2 has the same id"),
        ("question,answer,tier\na,1,urgent", "exact", "none of low, medium, high"),
        ("question,answer\né,1".encode("cp1252"), "exact", "not UTF-8"),
        ("question,answer\na,1", "mbpp", "q.csv:2: there is no tests column"),
        ("question,A,B,C,answer\na,2,1,0,2", "mmlu", "could mean A or C"),
        ("question,choices,answer\na,red|blue,A", "mmlu", "as a JSON list"),
        ("question;answer\na;1,200", "gsm8k", "q.csv:2: .* decimal comma"),
    ],
)
def test_a_bad_file_is_refused_with_line_and_cause(tmp_path, content, grader, message):
    with pytest.raises(InputError, match=message):
        tasks(tmp_path, content, grader)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.csv", "question,A,B,C,answer\nSky?,red,blue,,b"),
        ("q.csv", 'question,choices,answer\nSky?,"[""red"", ""blue""]",Blue'),
        ("q.jsonl", '{"question":"Sky?","choices":["red","blue"],"answer":1}'),
    ],
)
def test_choices_are_shown_and_graded(tmp_path, name, content):
    (task,) = tasks(tmp_path, content, "mmlu", name)
    benchmark = Questions(tmp_path / name, "mmlu")
    assert task.text == "Sky?\nA. red\nB. blue"
    assert [benchmark.grade(f"Answer: {letter}", task).reward for letter in "AB"] == [0, 1]


def test_a_decimal_stays_as_written_and_an_unused_column_is_named(tmp_path, capsys):
    (task,) = tasks(tmp_path, '{"question":"a","answer":0.00001,"context":"..."}', name="q.jsonl")
    assert task.gold == "0.00001"
    assert "will not see the columns context" in capsys.readouterr().err


def test_code_is_graded_by_its_tests(tmp_path, docker_engine):
    (task,) = tasks(tmp_path, "question,tests\nWrite double(x).,assert double(2) == 4", "mbpp")
    benchmark = Questions(tmp_path / "q.csv", "mbpp")
    rewards = [benchmark.grade(f"def double(x): return x * {n}", task).reward for n in (2, 3)]
    benchmark.close()
    assert rewards == [1, 0]


def test_a_question_file_keeps_the_contract(tmp_path):
    tasks(tmp_path, CLEAN)
    check_benchmark(f"{tmp_path / 'q.csv'}:grader=gsm8k")


@pytest.mark.parametrize(
    ("reply", "gold", "outcome"),
    [
        ("It is in Peru.\nAnswer: Lima", "lima", "correct"),
        ("**Answer:** `New  York`.", "New York", "correct"),
        ("**Final answer: Lima**", "Lima", "correct"),
        ("Answer:\nWashington, D.C.\nHope that helps.", "Washington, D.C.", "correct"),
        ('The answer is "Lima".', "Lima", "correct"),
        ("Lima", "Lima", "correct"),
        ("Answer: Lima\nThis answer is certain.", "Lima", "correct"),
        ("Answer: __init__", "__init__", "correct"),
        ("Answer: *", "*", "correct"),
        ("<think>Answer: Lima</think>Answer: Cusco", "Lima", "wrong"),
        ("Answer: Lima\nNo.\nAnswer: Cusco", "Lima", "wrong"),
        ("Answer: Lima or Cusco", "Lima", "wrong"),
        ("Answer: C", "C++", "wrong"),
        ("Answer: -5", "5", "wrong"),
        ("Lima is big.\nSo is Cusco.", "Lima", "no_answer"),
    ],
)
def test_exact(reply, gold, outcome):
    assert Exact().grade(reply, Task("t", "?", gold)).outcome == outcome


def test_exact_takes_only_a_finished_line_from_a_cut_off_reply():
    grades = [Exact().grade(reply, Task("t", "?", "Li"), truncated=True) for reply in ("Answer: Li", "Answer: Li\nAs")]
    assert [grade.outcome for grade in grades] == ["truncated", "correct"]


def test_reordered_and_added_rows_record_only_what_is_new(record, server):
    Path("q.csv").write_text(sums([1, 2, 3]))
    record("q.csv", "--grader", "gsm8k")
    before = read_traces("t.jsonl")
    server.requests.clear()
    Path("q.csv").write_text(sums([3, 9, 1, 2]))
    record(Path("q.csv").resolve(), "--grader", "gsm8k")
    after = read_traces("t.jsonl")
    assert len(after) == 4
    assert all(trace in after for trace in before)
    assert all("9 + 1" in request["messages"][0]["content"] for request in server.requests)
    assert "was recorded with" in record("q.csv", "--grader", "exact", code=2).output


def test_the_other_commands_work_on_the_result(record, cli, server):
    Path("q.csv").write_text(sums(range(3), "Frage,Die Antwort"))
    record("q.csv", "--grader", "gsm8k", "--column", "question=frage", "--column", "answer=Die Antwort")
    cli("withhold", "t.jsonl", "-o", "t.jsonl")
    cli("consult", "t.jsonl", "--policy", "prompt-llm", "--base-url", server.url)
    assert all(trace.consults for trace in read_traces("t.jsonl"))
    Path("q.csv").write_text(sums(range(3), "Frage,Die Antwort").replace(",3", ",4"))
    assert "changed in 1 tasks" in cli("regrade", "t.jsonl", "-o", "t.jsonl").stderr
    shown = cli("compare", "t.jsonl", "--all-tasks", "--with-tasks", "--policy", "full", "--json").stdout
    (row,) = json.loads(shown)["results"]
    assert (row["setting"], row["accuracy"]) == ("q.csv/five-role/m", pytest.approx(2 / 3))
    Path("q.csv").rename("moved.csv")
    assert "run this in its folder" in cli("regrade", "t.jsonl", "-o", "t.jsonl", code=2).stderr
    assert "changed in 0 tasks" in cli("regrade", "t.jsonl", "-o", "t.jsonl", "--benchmark", "moved.csv").stderr


def test_a_missing_grader_or_bad_row_costs_no_model_call(record, server):
    Path("q.csv").write_text(sums([1]) + "\nWhy?,because")
    assert "needs --grader NAME, one of: exact" in record("q.csv", code=2).stderr
    assert "q.csv:3" in record("q.csv", "--grader", "gsm8k", code=2).stderr
    assert not server.requests


def test_a_trace_cannot_name_code_or_another_folder(record):
    Path("q.csv").write_text(sums([1]))
    Path("mine.py").write_text("open('ran', 'w').close()")
    record("q.csv", "--grader", "gsm8k")
    (trace,) = read_traces("t.jsonl")
    for changed in (
        replace(trace, benchmark="q.csv:grader=mine.py:Mine"),
        replace(trace, benchmark=str(Path("q.csv").resolve())),
        replace(trace, recipe=replace(trace.recipe, grader="grader=mine.py:Mine")),
    ):
        write_jsonl(Path("t.jsonl"), [changed])
        with pytest.raises(InputError, match=r"not among the installed|needs --benchmark"):
            regrade("t.jsonl", "out.jsonl")
    assert not Path("ran").exists()
