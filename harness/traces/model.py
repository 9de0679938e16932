"""The form of a trace. Fields may be added, with a default; none may change its meaning."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

FORMAT = 1

Domain = Literal["math", "code", "choice", "text"]
Outcome = Literal["correct", "wrong", "no_answer", "truncated", "timeout", "error"]
Signals = dict[str, Any]
"""What is known about a reply without the gold. The built-in keys:

- `answer`: the parsed answer, None if there is none; absent for a step that is not meant to answer.
- `visible_tests`: the share of visible tests passed. `feedback`: how they failed. `error`: `syntax`, `runtime` or
  `semantic`.
- `logprob`: the mean log-probability of the reply's tokens.
"""

# Sums of counts stay exact as floats below this.
Count = Annotated[int, Meta(ge=0, le=10**12)]
Seconds = Annotated[float, Meta(ge=0)]
Name = Annotated[str, Meta(min_length=1)]


class ToolUse(Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    arguments: Any = None
    result: Any = None


class State(Struct, frozen=True, gc=False):
    """The residual stream of `model` after `layer` blocks, at the last token of a reply."""

    model: str
    layer: int
    vector: bytes
    """Little-endian float16."""


class Call(Struct, frozen=True, omit_defaults=True, gc=False):
    """One model call."""

    step: Name
    text: str
    prompt_tokens: Count
    completion_tokens: Count
    signals: Signals = {}
    finish_reason: str | None = None
    latency: Seconds | None = None
    estimated: bool = False
    """The token counts are estimates, not the server's."""
    model: str | None = None
    """Set where it differs from the trace's."""
    answer_from: str | None = None
    """The step whose reply is the workflow's answer so far, once this call is done."""
    tools: tuple[ToolUse, ...] = ()
    """The tools that ran between this call and the next."""
    joined: bool = False
    """Ran side by side with the call before it, so no decision lies between the two."""
    prompt_hash: str | None = None
    state: State | None = None
    """Joined in from the file that `skipbench hidden` writes beside the traces."""

    @property
    def answer(self) -> str | None:
        answer = self.signals.get("answer")
        return None if answer is None else str(answer)

    @property
    def visible_tests(self) -> float | None:
        return self.signals.get("visible_tests")

    @property
    def truncated(self) -> bool:
        return self.finish_reason == "length"


def base_name(step: str) -> str:
    """`step` without the number of its repeat: `critic` for `critic#2`."""
    return step.partition("#")[0]


def answering_call(calls: Sequence[Call], named: str | None) -> Call | None:
    """The call that holds the answer: that of the step `named`, or with no name the latest that has one."""
    return next((call for call in reversed(calls) if (call.step == named if named else call.answer is not None)), None)


class Path(Struct, frozen=True, omit_defaults=True, gc=False):
    """One way through the workflow. With neither `skipped` nor `exit_before` it is the full run."""

    calls: tuple[Count, ...]
    reward: Annotated[float, Meta(ge=0, le=1)] | None
    """None where a call or the grader failed. Such a trace is left out for every policy."""
    skipped: tuple[Name, ...] = ()
    jump: str | None = None
    """The name of the jump that passed over `skipped`."""
    exit_before: Name | None = None
    answer_from: str | None = None
    """The step whose reply was graded."""
    response: str | None = None
    """The graded text, where the workflow put it together itself."""
    outcome: Outcome | None = None

    @property
    def is_full(self) -> bool:
        return not self.skipped and self.exit_before is None


class Consult(Struct, frozen=True, omit_defaults=True, gc=False):
    """A model's reply to a policy's question at the point after the calls `prefix` and before `step`."""

    name: str
    version: str
    prefix: tuple[Count, ...]
    step: str
    texts: tuple[str, ...]
    """One per sample."""
    prompt_tokens: Count
    completion_tokens: Count
    prompt_hash: str
    """Equal where one reply serves several points. A path pays for it once."""
    latency: Seconds | None = None
    estimated: bool = False
    first_token: dict[str, float] = {}
    """Log-probabilities of the likeliest first tokens, where asked for and given."""


class Recipe(Struct, frozen=True, omit_defaults=True, gc=False):
    """How a trace was made. Traces of one setting must agree on `prompts` and `sampling`."""

    prompts: str
    """A hash of the workflow's version and shortcuts and of the benchmark's instruction."""
    sampling: dict[str, Any]
    grader: str
    split: str | None = None
    subset: str | None = None


class Trace(Struct, frozen=True, omit_defaults=True, gc=False):
    """One rollout of one task, with all its branches."""

    format: int
    task_id: Name
    rollout: Count
    benchmark: Name
    workflow: Name
    model: Name
    task: str | None
    calls: tuple[Call, ...]
    paths: tuple[Path, ...]
    domain: Domain | None = None
    source: str | None = None
    """The group to calibrate on apart; the benchmark if None."""
    tier: str | None = None
    """The risk tier, `low` if None."""
    planned: Count | None = None
    """How many paths were planned. If None, whatever other traces of the setting offer at the same points."""
    consults: tuple[Consult, ...] = ()
    task_hash: str | None = None
    recipe: Recipe | None = None
    error: str | None = None
    """Why the task could not be finished."""
    gold_hash: str | None = None
    """Of what the task was graded against, so that a corrected gold is noticed."""

    @property
    def setting(self) -> str:
        return f"{self.benchmark}/{self.workflow}/{self.model}"

    @property
    def main_model(self) -> str:
        """`model` without those that serve single steps."""
        return str(self.recipe.sampling.get("model", self.model)) if self.recipe else self.model

    @property
    def key(self) -> tuple[str, str, int]:
        return self.setting, self.task_id, self.rollout

    @property
    def failed(self) -> bool:
        """A planned path has no reward, so no policy is judged on this trace."""
        return len(self.paths) < (self.planned or 1) or any(path.reward is None for path in self.paths)

    @property
    def full(self) -> Path:
        return next(path for path in self.paths if path.is_full)
