"""LAS's scheduler: the question that it is asked, and the option that its reply stands for."""

import re

from skipbench.contracts.backend import Request
from skipbench.contracts.choices import Action, Point
from skipbench.contracts.policy import Question
from skipbench.policies.guards import validated
from skipbench.policies.las.signals import agreement, answered, output, specification, tokens_spent
from skipbench.policies.memo import per_point
from skipbench.traces.model import Call
from skipbench.traces.points import is_validator

MAX_SHOWN = 1200
"""Characters from the end of the answer: about 400 tokens."""

_ACTION = re.compile(r"""(?:action\W{1,8}|\A\W{0,8})(early[ _-]exit|test|verification|refinement|continue)\b""")


def routes(point: Point) -> dict[str, Action]:
    """The open option that each of the scheduler's actions stands for. Any other action means `continue`."""
    if answered(point) is None or not all(map(_is_jump, point.taken)):
        return {}
    found: dict[str, Action] = {}
    for action in point.options:
        if action.kind == "exit":
            found["early_exit"] = action
        elif point.taken:
            continue
        elif action.kind == "jump":
            found[action.jump] = action
        elif action.kind == "skip" and (is_validator(action.step) or validated(point)):
            found.setdefault("early_exit", action)
            if is_validator(action.step):
                found.setdefault("test", action)
    return found


@per_point
def chosen(point: Point) -> Action | None:
    """The option that the stored reply asks for. None for `continue`, a malformed reply or a closed option."""
    reply = point.consults.get(SCHEDULER.name)
    named = _ACTION.search(reply.texts[0].lower()) if reply and reply.texts else None
    return routes(point).get(re.sub("[ -]", "_", named[1])) if named else None


open_routes = per_point(routes)


def request(point: Point) -> Request | None:
    """The compact state. Its text reads no options, so one reply serves every track."""
    current = answered(point)
    if current is None or not routes(point):
        return None
    jumps = ", ".join(f'"{name}"' for name in _jumps(point, current))
    # A small model ignores the state unless it gives a verdict before the action.
    prompt = (
        f"Task:\n{point.task}\n\n"
        f"Answer from {current.step}:\n{output(current, point.domain)[-MAX_SHOWN:]}\n\n"
        f"{_state(point, current)}\n\n"
        'Did the answer pass? Reply in JSON: {"passed": true, "action": "early_exit"} or '
        '{"passed": false, "action": "continue"}.'
    ) + (jumps and f" If unsure, the action may be {jumps}.")
    return Request(({"role": "user", "content": prompt},), max_tokens=24, stop=("}",))


def _is_jump(action: Action) -> bool:
    return action.kind == "jump" or is_validator(action.step)


def _jumps(point: Point, current: Call) -> list[str]:
    """The jumps that still lead forward."""
    if point.taken or validated(point):
        return []
    testable = ["test"] if current.visible_tests is not None else []
    return testable if is_validator(point.step) else ["refinement", "verification", *testable]


def _state(point: Point, current: Call) -> str:
    facts = []
    if current.visible_tests is not None:
        error = current.signals.get("error")
        failure = f"failed ({error!s:.20} error)" if error else "failed"
        facts.append(f"Tests: {'passed' if current.visible_tests == 1 else failure}.")
    facts.append(f"Checks passed: {specification(current, point.domain):.0%}.")
    if len(point.candidates) > 1:
        facts.append(f"Agreement: {agreement(point, current):.0%}.")
    return " ".join([*facts, f"Tokens spent: {tokens_spent(point.calls)}."])


SCHEDULER = Question("las", "1", request, limit=4)
