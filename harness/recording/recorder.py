"""`record`: a workflow on a benchmark, with every branch, into one resumable trace file."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from skipbench.contracts.backend import Backend, Completion, Request
from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.workflow import Workflow
from skipbench.digest import digest
from skipbench.errors import TaskFailedError
from skipbench.recording.branches import Caller, Paths, record_task
from skipbench.recording.budget import Budget, Usage
from skipbench.recording.calling import reply_to, workflow_hash
from skipbench.recording.consults import fill_consults, questions_of
from skipbench.recording.journal import sole_writer
from skipbench.recording.models import Model, Models, Sampling
from skipbench.recording.output import Key, Output
from skipbench.recording.pool import run_to_end, widen_threads, work_through
from skipbench.recording.ray_cluster import cluster_at
from skipbench.recording.ray_worker import versions
from skipbench.recording.replies import Replies
from skipbench.recording.resume import check_resumable
from skipbench.recording.subject import Subject
from skipbench.tasks import gold_hash, tasks_by_id
from skipbench.terminal import note
from skipbench.traces import model as form
from skipbench.traces.store import FileName
from skipbench.traces.withhold import withhold

_Work = Callable[[Task, Caller], Awaitable[Paths]]


@dataclass(frozen=True)
class Plan:
    """Which tasks and branches to record."""

    split: str | None = None
    subset: str | None = None
    limit: int | None = None
    """The size of a seeded sample. A larger sample holds every smaller one."""
    seed: int = 0
    rollouts: int = 1
    never_skip: Sequence[str] = ()
    """Skippable steps whose branches are not worth their time."""
    consult: Sequence[str] = ()
    """Policies whose questions are answered too."""


@dataclass(frozen=True)
class Recorded:
    traces: list[form.Trace]
    """All that the file now holds."""
    tokens: int
    """Paid for in this run."""
    failures: list[TaskFailedError]
    """Never scored. The same call tries them again."""
    usage: Usage | None = None
    """`tokens` by kind, and the number of calls."""


def record(
    benchmark: str | Benchmark,
    model: Model,
    output: FileName,
    *,
    workflow: str | Workflow | None = None,
    plan: Plan = Plan(),
    sampling: Sampling = Sampling(),  # noqa: B008
    concurrency: int = 64,
    sandbox: str | None = None,
    budget: Budget | None = None,
    ray: str | None = None,
) -> Recorded:
    """Record into `output`, or carry on from what it holds. `ray` is the address of a cluster to share the work.

    Raises `InputError` if it holds something else, `InfrastructureError` if a server, sandbox or disk fails, and
    `BudgetSpentError` if `budget` runs out.
    """
    subject = Subject(benchmark, workflow, plan.split, plan.subset, sandbox, plan.never_skip)
    name, opened, flow = subject.open()

    async def run() -> Recorded:
        async with AsyncExitStack() as stack:

            async def start_work() -> _Work:
                if ray is None:
                    opened.prepare()
                    return partial(record_task, flow, opened)
                cluster = cluster_at(ray, subject, versions(opened, flow), concurrency)
                return (await stack.enter_async_context(cluster)).record_task

            stack.enter_context(sole_writer(Path(output)))
            stack.callback(opened.close)
            models = Models(model, sampling, concurrency, budget)
            stack.push_async_callback(models.close)
            widen_threads(concurrency)
            return await _Recording(name, opened, flow, models, Path(output)).run(plan, start_work, concurrency)

    return run_to_end(run())


class _Recording:
    def __init__(self, name: str, benchmark: Benchmark, workflow: Workflow, models: Models, path: Path) -> None:
        self.benchmark, self.workflow, self.models = benchmark, workflow, models
        self.tasks = tasks_by_id(name, benchmark)
        self.output = Output(path)
        self.replies = Replies(models, path)
        self.withholds = any(trace.task is None for trace in self.output.traces.values())
        self.blank = blank_trace(name, benchmark, workflow, models)

    async def run(self, plan: Plan, start_work: Callable[[], Awaitable[_Work]], workers: int) -> Recorded:
        output, questions = self.output, questions_of(plan.consult)
        held = list(output.traces.values())
        await check_resumable(output.path, held, self.blank, self.workflow, self.benchmark, self.tasks)
        pending = pending_keys(output, self.blank.setting, self.tasks, plan)
        failures = []
        try:
            if pending:
                add = partial(self._add, await start_work())
                failures += await work_through(
                    "recording", pending, add, workers=workers, tokens=lambda: self.models.tokens
                )
            texts = {key: self.tasks[trace.task_id].text for key, trace in output.traces.items()}
            failures += await fill_consults(output, questions, self.replies, texts, workers)
        finally:
            output.rewrite()
        traces = [output.traces[key] for key in sorted(output.traces)]
        if not failures:
            self.replies.discard(traces)
        ran = {form.base_name(call.step) for trace in traces for call in trace.calls}
        if ran and (idle := self.models.sampling.step_models.keys() - ran):
            note(f"no step named {min(idle)} ran, so its model served nothing; the steps are: {', '.join(sorted(ran))}")
        return Recorded(traces, self.models.tokens, failures, self.models.meter.spent)

    async def _add(self, work: _Work, key: Key) -> None:
        _, task_id, rollout = key
        task = self.tasks[task_id]

        async def complete(backend: Backend, request: Request, step: str) -> Completion:
            return await self.replies.get(backend, request, task_id, rollout, step)

        try:
            async with self.models.meter.task():
                calls, paths = await work(task, partial(reply_to, models=self.models, complete=complete))
            self._store(task, rollout=rollout, calls=calls, paths=paths, planned=len(paths))
        except TaskFailedError as error:
            self._store(task, rollout=rollout, paths=(form.Path((), None, outcome="error"),), error=str(error))
            raise TaskFailedError(f"{task_id}: {error}") from error

    def _store(self, task: Task, **fields: object) -> None:
        trace = trace_of(self.blank, task, **fields)
        self.output.add(withhold(trace) if self.withholds else trace)


def missing_keys(traces: Mapping[Key, form.Trace], setting: str, task_ids: Iterable[str], plan: Plan) -> list[Key]:
    """What `plan` wants and `traces` lack, or hold only as a failure."""
    sample = sorted(task_ids, key=lambda task_id: digest("sample", plan.seed, task_id))[: plan.limit]
    wanted = [(setting, task_id, rollout) for task_id in sample for rollout in range(plan.rollouts)]
    return [key for key in wanted if key not in traces or traces[key].failed]


def pending_keys(output: Output, setting: str, task_ids: Iterable[str], plan: Plan) -> list[Key]:
    """`missing_keys`, with the failed traces among them taken out of `output`, to be tried again."""
    pending = missing_keys(output.traces, setting, task_ids, plan)
    if [output.traces.pop(key) for key in pending if key in output.traces]:
        output.rewrite()
    return pending


def blank_trace(name: str, benchmark: Benchmark, workflow: Workflow, models: Models) -> form.Trace:
    """What all traces of a recording share."""
    prompts = workflow_hash(workflow, benchmark)
    recipe = form.Recipe(prompts, models.identity(), benchmark.version, benchmark.split, benchmark.subset)
    return form.Trace(
        form.FORMAT, "", 0, name, workflow.name, models.name, None, (), (), benchmark.domain, recipe=recipe
    )


def trace_of(blank: form.Trace, task: Task, **fields: object) -> form.Trace:
    about = {"task": task.text, "task_hash": digest(task.text), "tier": task.tier, "source": task.source}
    return msgspec.structs.replace(blank, task_id=task.id, gold_hash=gold_hash(task), **about, **fields)
