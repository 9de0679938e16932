"""What LAS reads from a prefix without any training."""

from collections.abc import Sequence

from skipbench.contracts.choices import Point
from skipbench.policies.answers import jaccard, well_formed
from skipbench.traces.model import Call, Domain


def answered(point: Point) -> Call | None:
    """The call whose answer an exit would return, unless that call gave none that parses."""
    call = point.current
    return None if call is None or ("answer" in call.signals and not call.answer) else call


def agreement(point: Point, current: Call) -> float:
    """The mean token overlap of the current answer with each other candidate; 0 if there is none."""
    overlaps = [jaccard(current.answer, call.answer) for call in point.candidates if call.step != current.step]
    return sum(overlaps) / max(len(overlaps), 1)


def specification(current: Call, domain: Domain) -> float:
    """The share of scripted checks that an answer passes. A missing test result is not a pass."""
    if domain != "code":
        return float(well_formed(current, domain))
    program = current.answer or ""
    # The function's name is in the task, which may be withheld; a test that does not find it says so.
    missing = "def " not in program or "NameError" in str(current.signals.get("feedback"))
    defined = bool(current.visible_tests) or not missing
    return (bool(program) + well_formed(current, domain) + defined + (current.visible_tests == 1)) / 4


def tokens_spent(calls: Sequence[Call]) -> int:
    return sum(call.prompt_tokens + call.completion_tokens for call in calls)


def output(current: Call, domain: Domain) -> str:
    """What the judge and the scheduler read: the program itself, or else the reply with its working."""
    return (current.answer if domain == "code" else None) or current.text
