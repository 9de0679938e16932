"""Storing a model's replies to the questions that policies ask at decision points."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from skipbench import plugins
from skipbench.contracts.backend import Completion, Request
from skipbench.contracts.policy import Question
from skipbench.digest import digest
from skipbench.errors import InputError, TaskFailedError
from skipbench.recording.budget import Budget
from skipbench.recording.journal import sole_writer
from skipbench.recording.marking import Once
from skipbench.recording.models import Model, Models, Sampling
from skipbench.recording.output import Key, Output
from skipbench.recording.pool import run_to_end, work_through
from skipbench.recording.replies import Replies
from skipbench.terminal import note
from skipbench.traces.model import Consult, Trace
from skipbench.traces.points import point_at
from skipbench.traces.store import FileName, read_traces
from skipbench.traces.tree import forks
from skipbench.traces.withhold import restore, with_tasks, withhold


def consult(
    file: FileName,
    policies: Sequence[str] = (),
    model: Model | None = None,
    *,
    concurrency: int = 64,
    budget: Budget | None = None,
) -> list[TaskFailedError]:
    """Add to `file` the replies that `policies` need (by default, every installed one), and return what failed.

    The questions go to the model that made the traces; a `model` with an empty name says only how to reach it.
    """
    path, reach = Path(file), model or Model("")
    questions = questions_of(policies) if policies else _installed_questions()

    async def run() -> list[TaskFailedError]:
        async with AsyncExitStack() as stack:
            stack.enter_context(sole_writer(path))
            output = Output(path)
            traces = with_tasks(output.traces.values() or read_traces(path))
            models = Models(
                Model(_model_of(path, traces, reach), reach.base_url, reach.backend), Sampling(), concurrency, budget
            )
            stack.push_async_callback(models.close)
            replies = Replies(models, path, "consults")
            try:
                texts = {trace.key: trace.task or "" for trace in traces}
                failures = await fill_consults(output, questions, replies, texts, concurrency)
            finally:
                output.rewrite()
            if not failures:
                replies.discard(output.traces.values())
            return failures

    return run_to_end(run())


def questions_of(policies: Sequence[str]) -> list[Question]:
    asking = {spec: plugins.create("policies", spec).question for spec in policies}
    if silent := [spec for spec, question in asking.items() if question is None]:
        raise InputError(f"policy {silent[0]} asks the model nothing")
    return list({question.name: question for question in asking.values()}.values())


async def fill_consults(
    output: Output, questions: Sequence[Question], replies: Replies, texts: Mapping[Key, str], workers: int
) -> list[TaskFailedError]:
    """Bring every trace of `output` up to date with `questions`. `texts` has each trace's task."""

    async def fill(trace: Trace) -> None:
        async def ask(request: Request, name: str) -> Completion:
            return await replies.get(replies.models.main, request, trace.task_id, trace.rollout, name)

        filled = await with_consults(restore(trace, texts[trace.key]), questions, ask)
        output.traces[trace.key] = withhold(filled) if trace.task is None else filled

    traces = [trace for trace in output.traces.values() if questions and not trace.failed]
    return await work_through("consulting", traces, fill, workers=workers, tokens=lambda: replies.models.tokens)


def consult_of(question: Question, prefix: tuple[int, ...], step: str, asked: str, reply: Completion) -> Consult:
    """`asked` is the hash of the request."""
    return Consult(
        question.name,
        question.version,
        prefix,
        step,
        reply.texts,
        reply.prompt_tokens,
        reply.completion_tokens,
        asked,
        reply.latency,
        reply.estimated,
        reply.first_token,
    )


async def with_consults(
    trace: Trace, questions: Sequence[Question], ask: Callable[[Request, str], Awaitable[Completion]]
) -> Trace:
    """`trace` with the replies that it lacks. `ask` is given a request and the name of its question."""
    stored = {(consult.name, consult.prefix, consult.step): consult for consult in trace.consults}
    once = Once()
    for fork in forks(trace):
        point = point_at(trace, fork)
        for question in questions if fork.options else ():
            place, request = (question.name, fork.prefix, fork.step), question.request(point)
            if request is None or (place in stored and stored[place].version == question.version):
                continue
            asked = digest(question.name, request)
            reply = await once(asked, partial(ask, request, question.name))
            stored[place] = consult_of(question, fork.prefix, fork.step, asked, reply)
    return replace(trace, consults=tuple(stored[place] for place in sorted(stored)))


def _installed_questions() -> list[Question]:
    asking = []
    for name in sorted(plugins.installed("policies")):
        try:
            asking += [name] if getattr(plugins.load("policies", name), "question", None) else []
        except InputError as error:
            note(f"passed over: {error}")
    return questions_of(asking)


def _model_of(path: Path, traces: Sequence[Trace], reach: Model) -> str:
    names = {trace.main_model for trace in traces}
    if len(names | {reach.name} - {""}) > 1:
        raise InputError(f"{path}: questions must go to the one model that made the traces: {', '.join(sorted(names))}")
    return names.pop()
