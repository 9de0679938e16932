import json
import sys
from types import SimpleNamespace

import pytest

from skipbench.benchmarks.competition_math import MATH, MATH500, SUBJECTS
from skipbench.benchmarks.gsm8k import GSM8K
from skipbench.benchmarks.mmlu import MMLU
from skipbench.errors import InfrastructureError, InputError

SPLITS = [
    (GSM8K, "test", 1319),
    (GSM8K, "train", 7473),
    (MATH, "test", 5000),
    (MATH, "train", 7498),
    (MATH500, "test", 500),
    (MMLU, "test", 14042),
    (MMLU, "validation", 1531),
    (MMLU, "dev", 285),
]


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """Stands in for the `datasets` package, with the `load_dataset` that it is given."""
    monkeypatch.delenv("SKIPBENCH_DATA", raising=False)
    config = SimpleNamespace(HF_DATASETS_CACHE=tmp_path)
    return lambda load: monkeypatch.setitem(sys.modules, "datasets", SimpleNamespace(load_dataset=load, config=config))


@pytest.mark.parametrize(("benchmark_type", "split", "count"), SPLITS)
def test_every_gold_and_reference_grades_as_correct(benchmark_type, split, count, benchmark_data):
    benchmark = benchmark_type(split=split)
    tasks = list(benchmark.tasks())
    assert len({task.id for task in tasks}) == count
    replies = [(task, reply) for task in tasks for reply in (rf"\boxed{{{task.gold}}}", task.reference)]
    assert [task.id for task, reply in replies if not benchmark.grade(reply, task).reward] == []


@pytest.mark.parametrize(
    ("benchmark", "first"),
    [(MMLU(subset="Anatomy"), "mmlu/test/100"), (MATH(subset="counting_and_probability"), "math/test/1187")],
)
def test_a_subset_keeps_its_ids(benchmark, first, benchmark_data):
    assert next(iter(benchmark.tasks())).id == first


def test_a_list_that_is_boxed_item_by_item_is_the_gold(benchmark_data):
    task = next(task for task in MATH().tasks() if task.id == "math/test/2656")
    assert len(task.gold.split(",")) == 2


def test_an_answer_that_the_solution_also_accepts_counts(benchmark_data):
    task = next(task for task in MATH().tasks() if task.id == "math/test/333")
    assert [MATH().judge(answer, task) for answer in (task.gold, f"-{task.gold}", "0")] == [True, True, False]


def test_either_focus_counts_where_one_is_asked_for(benchmark_data):
    task = next(task for task in MATH().tasks() if task.id == "math/test/2716")
    first, second = task.gold.split("), ")
    assert [MATH().judge(answer, task) for answer in (first + ")", second, "(1,1)")] == [True, True, False]


@pytest.mark.parametrize(
    "benchmark", [GSM8K(split="dev"), MATH(subset="art"), MATH500(split="train"), MMLU(subset="x")]
)
def test_an_unknown_split_or_subset_lists_the_known_ones(benchmark, benchmark_data):
    with pytest.raises(InputError, match=r"has no (split|subset) .*; it has: \w"):
        list(benchmark.tasks())


def test_local_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SKIPBENCH_DATA", str(tmp_path))
    monkeypatch.setitem(sys.modules, "datasets", None)
    with pytest.raises(InputError, match=r"neither gsm8k_test\.jsonl\.gz nor"):
        list(GSM8K().tasks())
    path = tmp_path / "gsm8k_test.jsonl"
    path.write_text(json.dumps({"question": "How cold?", "answer": "#### -1,200"}) + "\n")
    assert [(task.id, task.gold) for task in GSM8K().tasks()] == [("gsm8k/test/0", "-1,200")]
    path.write_text(path.read_text() + '{"question": "And now?"}\n')
    with pytest.raises(InputError, match=r"gsm8k_test\.jsonl:2: the column 'answer' is missing"):
        list(GSM8K().tasks())


def test_the_hubs_subjects_are_joined_at_a_pinned_revision(hub):
    def load(repository, config, *, split, revision):
        assert (repository, split, len(revision)) == ("EleutherAI/hendrycks_math", "train", 40)
        rows = [{"problem": config, "solution": r"\boxed{1}", "type": config}]
        return SimpleNamespace(to_list=lambda: rows, cache_files=[])

    hub(load)
    assert [task.text for task in MATH(split="train").tasks()] == list(SUBJECTS)
    assert [task.id for task in MATH(split="train", subset="geometry").tasks()] == ["math/train/2"]


def test_an_unreachable_hub_points_to_local_files(hub):
    def load(*arguments, **options):
        raise ConnectionError("no route")

    hub(load)
    with pytest.raises(InfrastructureError, match=r"(?s)no route.*SKIPBENCH_DATA"):
        list(GSM8K().tasks())
