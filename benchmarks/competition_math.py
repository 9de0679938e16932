"""MATH: competition problems (Hendrycks et al., 2021), and its subset MATH-500 (Lightman et al., 2023)."""

import re
from collections.abc import Iterator

from skipbench.benchmarks.datasets import Row, choose, load_rows, local_folder
from skipbench.benchmarks.parsers.boxes import boxes, final_box
from skipbench.benchmarks.parsers.equivalence import equivalent
from skipbench.benchmarks.parsers.latex import normalise
from skipbench.benchmarks.parsers.math_reply import final_formula, stated_formula
from skipbench.benchmarks.parsers.restating import asked_for
from skipbench.benchmarks.parsers.statements import completed
from skipbench.benchmarks.parsers.workers import LimitError
from skipbench.contracts.benchmark import Benchmark, Grade, Task
from skipbench.errors import InputError
from skipbench.reasoning import without_reasoning

SUBJECTS = (
    "algebra",
    "counting_and_probability",
    "geometry",
    "intermediate_algebra",
    "number_theory",
    "prealgebra",
    "precalculus",
)
_ALSO_RIGHT = re.compile(r"also (?:an )?accept|could also")


class MATH(Benchmark):
    """Splits: `test` (the default) and `train`. A subset is one of `SUBJECTS`.

    The gold is what the reference solution boxes last. A problem whose box is empty is left out.
    """

    domain = "math"
    version = "2"
    instruction = r"End with the final answer in \boxed{}."

    def tasks(self) -> Iterator[Task]:
        split = choose("split", self.split, ("test", "train"), "math") or "test"
        subject = choose("subset", self.subset, SUBJECTS, "math")
        # The Hub has a configuration for each subject; a local file holds them all.
        rows = [
            row
            for config in (SUBJECTS[:1] if local_folder() else SUBJECTS)
            for row in load_rows(
                repository="EleutherAI/hendrycks_math",
                revision="21a5633873b6a120296cce3e2df9d5550074f4a3",
                config=config,
                splits=[split],
                local_name=f"math_{split}",
                columns=("problem", "solution", "type"),
            )
        ]
        for index, row in enumerate(rows):
            if _is_about(row, "type", subject):
                gold, reference = _gold_and_reference(row["problem"], row["solution"])
                if gold:
                    yield Task(f"math/{split}/{index}", row["problem"], gold=gold, reference=reference)

    def extract(self, response: str, task: Task) -> str | None:
        return normalise(final_formula(without_reasoning(response)) or "") or None

    def extract_cut_off(self, response: str, task: Task) -> str | None:
        return normalise(stated_formula(completed(without_reasoning(response))) or "") or None

    def judge(self, answer: str, task: Task) -> bool | Grade:
        if not task.gold:
            raise InputError("the task has no gold")
        golds = [_boxed(task.gold) or task.gold, *_alternatives(task)]
        if answer in asked_for(task.text) and answer not in map(normalise, golds):
            return Grade(0.0, "wrong", reason="it repeats the question")
        try:
            return any(equivalent(gold, answer) for gold in golds)
        except LimitError as error:
            return Grade(0.0, "timeout", reason=str(error))


class MATH500(MATH):
    """One split, `test`. A subset is one of `SUBJECTS`."""

    def tasks(self) -> Iterator[Task]:
        choose("split", self.split, ("test",), "math500")
        subject = choose("subset", self.subset, SUBJECTS, "math500")
        rows = load_rows(
            repository="HuggingFaceH4/MATH-500",
            revision="6e4ed1a2a79af7d8630a6b768ec859cb5af4d3be",
            config=None,
            splits=["test"],
            local_name="math500",
            columns=("problem", "solution", "answer", "subject"),
        )
        for index, row in enumerate(rows):
            if _is_about(row, "subject", subject):
                yield Task(f"math500/{index}", row["problem"], gold=str(row["answer"]), reference=row["solution"])


def _gold_and_reference(problem: str, solution: str) -> tuple[str, str]:
    """A few solutions box the items of a list one by one, paragraphs apart. The reference then sums them up."""
    last, every = _boxed(solution), ", ".join(dict.fromkeys(box.content for box in boxes(solution)))
    if re.search("separated by commas|all possible values", problem) and "," not in last and every != last:
        return every, f"{solution}\n\nThe answer is $\\boxed{{{every}}}$."
    return last, solution


def _alternatives(task: Task) -> list[str]:
    """Every box of a solution that offers several answers, of which any one will do."""
    solution = task.reference or ""
    found = boxes(solution)
    offered = len(found) > 1 and ("not both" in task.text or _ALSO_RIGHT.search(solution, found[0].end))
    return [box.content for box in found] if offered else []


def _boxed(solution: str) -> str:
    box = final_box(solution)
    return box.content if box else ""


def _is_about(row: Row, column: str, subject: str | None) -> bool:
    return subject in (None, re.sub(r"\s+", "_", row[column].lower().replace("&", "and")))
