"""`project`: what a recording would spend, worked out with no call and no write."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass
from dataclasses import replace as with_fields
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from skipbench.contracts.backend import Backend, Completion, Request
from skipbench.contracts.benchmark import Benchmark, Grade, Task
from skipbench.contracts.policy import Question
from skipbench.contracts.workflow import Step, Workflow
from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.recording.branches import Pass, record_paths
from skipbench.recording.budget import Usage
from skipbench.recording.calling import marked
from skipbench.recording.consults import questions_of, with_consults
from skipbench.recording.marking import Marker
from skipbench.recording.models import Model, Models, Sampling
from skipbench.recording.output import stored_traces
from skipbench.recording.pool import run_to_end
from skipbench.recording.recorder import Plan, blank_trace, missing_keys, trace_of
from skipbench.recording.resume import check_resumable
from skipbench.recording.subject import Subject
from skipbench.run import Run
from skipbench.tasks import tasks_by_id
from skipbench.tokens import CHARS_PER_TOKEN, estimate_prompt_tokens
from skipbench.traces.model import Call, Consult, Signals, ToolUse, Trace
from skipbench.traces.store import MAX_CALLS, FileName
from skipbench.traces.withhold import restore

REHEARSED_TASKS = 100

_RECORD_SOME = "so its cost has no bound that is known beforehand; record a few tasks with --limit, then project again"


@dataclass(frozen=True)
class Projection:
    traces: int
    """How many are still to be recorded."""
    workflow: Usage
    consults: Usage
    basis: int
    """The finished traces whose mean it takes. With none, the figures are an upper bound."""

    @property
    def total(self) -> Usage:
        return self.workflow + self.consults

    def describe(self, prices: tuple[float, float] | None = None) -> str:
        lines = [f"{self.traces:,} traces to record: {self.total.describe(prices)}."]
        if self.consults.calls:
            lines.append(f"Of that, consults: {self.consults.describe(prices)}.")
        if self.traces and self.basis:
            lines.append(f"Projected from the mean of the {self.basis:,} finished traces in the file.")
        elif self.traces:
            lines.append(
                "An upper bound: every reply runs to its token limit, no two agree and every test fails, "
                f"at {CHARS_PER_TOKEN} characters a token. Record a few tasks with --limit for a closer figure."
            )
        return "\n".join(lines)


def project(
    benchmark: str | Benchmark,
    model: Model,
    output: FileName,
    *,
    workflow: str | Workflow | None = None,
    plan: Plan = Plan(),  # noqa: B008
    sampling: Sampling = Sampling(),  # noqa: B008
) -> Projection:
    """What `record` would spend with the same arguments.

    It refuses what `record` would refuse to resume, except for a back end's settings: none is opened, so no address,
    key or extra is needed.
    """
    name, opened, flow = Subject(benchmark, workflow, plan.split, plan.subset, None, plan.never_skip).open()

    async def run() -> Projection:
        with closing(opened):
            tasks, held = tasks_by_id(name, opened), stored_traces(Path(output))
            models = _unopened(model, sampling, held.values())
            blank = blank_trace(name, opened, flow, models)
            await check_resumable(Path(output), list(held.values()), blank, flow, opened, tasks)
            finished = [restore(trace, tasks[trace.task_id].text) for trace in held.values() if not trace.failed]
            pending = [tasks[task_id] for _, task_id, _ in missing_keys(held, blank.setting, tasks, plan)]
            sample = finished or [await _rehearsal(blank, flow, opened, t, sampling) for t in pending[:REHEARSED_TASKS]]
            scale = len(pending) / max(len(sample), 1)
            stored, lacking = await _consults(sample, questions_of(plan.consult))
            consults = (stored + lacking) * scale + (lacking if finished else Usage())
            calls = _usage(call for trace in sample for call in _paid_calls(trace))
            return Projection(len(pending), calls * scale, consults, len(finished))

    return run_to_end(run())


class _Unopened(Backend):
    """Stands for a back end whose `settings` are taken on trust."""

    def __init__(self, model: Model, settings: dict[str, Any]) -> None:
        super().__init__(model.backend.model if isinstance(model.backend, Backend) else model.name)
        self._settings = settings

    async def complete(self, request: Request) -> Completion:
        return _longest_reply(request, self.model)

    def identity(self) -> dict[str, Any]:
        return self._settings


def _unopened(model: Model, sampling: Sampling, held: Iterable[Trace]) -> Models:
    """Models with the back ends' settings that `held` was recorded with."""
    recorded = next((trace.recipe.sampling for trace in held if trace.recipe), {})
    settings = {name: value for name, value in recorded.items() if name not in ("model", *vars(sampling))}
    others = {step: Model(other.name, backend=_Unopened(other, {})) for step, other in sampling.step_models.items()}
    return Models(Model(model.name, backend=_Unopened(model, settings)), with_fields(sampling, step_models=others), 1)


async def _rehearsal(blank: Trace, workflow: Workflow, benchmark: Benchmark, task: Task, sampling: Sampling) -> Trace:
    """The trace of a model that is as costly as can be."""
    marker, made = _Unconvinced(benchmark, task), 0

    async def caller(step: Step) -> Call:
        nonlocal made
        if (made := made + 1) > MAX_CALLS:
            raise InputError(f"{workflow.name} goes on for over {MAX_CALLS:,} calls, {_RECORD_SOME}")
        reply = _longest_reply(sampling.request(step), step.name)
        call = Call(step.name, reply.texts[0], reply.prompt_tokens, reply.completion_tokens)
        return await marked(replace(call, signals={"logprob": -10.0}) if sampling.logprobs else call, step, marker)

    calls, paths = await record_paths(workflow, benchmark, task, caller, marker, _WithoutTools)
    return trace_of(blank, task, calls=calls, paths=paths)


async def _consults(traces: Sequence[Trace], questions: Sequence[Question]) -> tuple[Usage, Usage]:
    """What the stored replies to `questions` cost, and the most that the missing ones will."""

    async def ask(request: Request, name: str) -> Completion:
        return _longest_reply(request, name)

    stored, lacking, names = Usage(), Usage(), {question.name for question in questions}
    for trace in traces if questions else ():
        filled = await with_consults(trace, questions, ask)
        paid = {consult.prompt_hash: consult for consult in filled.consults if consult.name in names}.values()
        stored += _usage(consult for consult in paid if consult in trace.consults)
        lacking += _usage(consult for consult in paid if consult not in trace.consults)
    return stored, lacking


class _Unconvinced(Marker):
    """Finds another answer in each reply, and a fault in all of them, without starting a grader."""

    async def signals(self, text: str, *, truncated: bool) -> Signals:
        failed = {"visible_tests": 0.0, "error": "semantic", "feedback": ""} if self._task.visible_tests else {}
        return {"answer": text if self._benchmark.domain in ("code", "text") else text[:8], **failed}

    async def grade(self, reply: Call | str | None, calls: Sequence[Call]) -> Grade:
        return Grade(0.0, "wrong")


class _WithoutTools(Pass):
    async def tool(self, run: Run, use: ToolUse, invoke: Callable[[], Awaitable[Any]], *, writes: bool) -> Any:
        raise InputError(f"the workflow runs the tool {use.name}, {_RECORD_SOME}")


def _longest_reply(request: Request, asker: str) -> Completion:
    length = request.max_tokens * CHARS_PER_TOKEN
    texts = (digest(asker, request).ljust(length, "x")[:length],) * request.samples
    return Completion(texts, estimate_prompt_tokens(request.messages), request.max_tokens * request.samples)


def _paid_calls(trace: Trace) -> Iterable[Call]:
    """A reply that several branches share is stored once for each thing that followed it, and paid for once."""
    return {(call.step, call.prompt_hash, call.text): call for call in trace.calls}.values()


def _usage(replies: Iterable[Call | Consult]) -> Usage:
    return sum((Usage(1, reply.prompt_tokens, reply.completion_tokens) for reply in replies), Usage())
