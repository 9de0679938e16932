"""A saved policy in charge of the workflow function that it was recorded on."""

import asyncio
import uuid
from dataclasses import dataclass
from typing import Self

import msgspec

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.choices import Action
from skipbench.contracts.workflow import Workflow
from skipbench.gate.policy_file import Code, Origin, SavedPolicy
from skipbench.gate.prompts import changed_prompts
from skipbench.gate.recorded import CHANGED_DECLARATION, as_recorded, benchmark_for, workflow_for
from skipbench.live.auditing import Audit, can_grade, loss_of
from skipbench.live.control import AUDIT_SHARE, Control
from skipbench.live.driver import Calls, PolicyDriver
from skipbench.live.monitor import log
from skipbench.recording.branches import Pass
from skipbench.recording.marking import Marker, Once
from skipbench.recording.models import Model, Models, Sampling
from skipbench.run import Progress, Run
from skipbench.traces.model import Call
from skipbench.traces.store import FileName


@dataclass(frozen=True)
class Result:
    text: str | None
    """The reply that the workflow ended on. None after an abort."""
    answer: str | None
    """What the benchmark reads in it."""
    actions: tuple[Action, ...]
    calls: tuple[Call, ...]
    tokens: int
    """Prompt and completion tokens, with the policy's consults."""
    off: str | None
    """Why the policy was not, or no longer, in charge."""
    audit: Audit | None = None


class Deployment(Control):
    """Use it in `async with`, on one event loop. `workflow`, `benchmark` and `sampling` default to the recording's.

    `audit` is the share of tasks that run in full to feed the monitor, and `state` is a file for the monitor.
    """

    def __init__(
        self,
        policy: FileName | SavedPolicy,
        model: Model,
        *,
        workflow: str | Workflow | None = None,
        benchmark: str | Benchmark | None = None,
        sampling: Sampling | None = None,
        audit: float = AUDIT_SHARE,
        state: FileName | None = None,
        code: Code = (),
        concurrency: int = 64,
    ) -> None:
        super().__init__(policy, audit, state, code)
        origin, recipe = self.origin, self.origin.recipe
        self.benchmark, self.workflow = benchmark_for(origin, benchmark), workflow_for(origin, workflow)
        self._models = Models(model, sampling or _recorded_sampling(origin), concurrency)
        self._once = Once()
        self.expect("workflow", origin.workflow, self.workflow.name)
        self.expect("model", origin.model, self._models.name)
        if recipe is None:
            self.switch_off("its traces do not say with what prompts they were made; use `Skipper` for imported logs")
            return
        self.expect("sampling", recipe.sampling, msgspec.json.decode(msgspec.json.encode(self._models.identity())))
        self.expect("grader", (origin.domain, recipe.grader), (self.benchmark.domain, self.benchmark.version))
        if recorded := as_recorded(self.workflow, self.benchmark, origin):
            self.workflow = recorded
        else:
            self.switch_off(CHANGED_DECLARATION)

    async def __aenter__(self) -> Self:
        await self._once("start", self._start)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._models.close()
        self.benchmark.close()

    async def run(self, task: str | Task) -> Result:
        """Raises what the workflow or its model raises, but nothing because of the policy or an audit."""
        await asyncio.shield(self._once("start", self._start))
        task = Task(uuid.uuid4().hex, task) if isinstance(task, str) else task
        marker = Marker(self.benchmark, task)
        calls, decider = Calls(self._models, marker, task.id), self.decider(task.text, task.tier, task.source)
        ticket = self.draw_ticket() if self.origin.track != "abort" or can_grade(self.benchmark, task) else None
        source, audit = Pass(calls.step), None
        try:
            driver = PolicyDriver(decider, calls, source) if ticket is None else source
            end = await Run(self.workflow, self.benchmark, driver).execute(task)
            tokens = calls.tokens
            if ticket is not None:
                shadow = PolicyDriver(decider, calls, Pass(calls.step, full=source))
                loss = await self._loss(shadow, task, end, marker)
                audit = Audit(decider.actions, loss, calls.tokens - tokens)
        finally:
            if ticket is not None:
                self.report(ticket, audit.loss if audit else None)
        text = end.answer.text if isinstance(end.answer, Call) else end.answer
        answer = None if text is None else await marker.answer(end.answer)
        return Result(text, answer, end.taken, end.calls, tokens, decider.off, audit)

    async def _start(self) -> None:
        await asyncio.to_thread(self.benchmark.prepare)
        if not self.off:
            self.switch_off(await changed_prompts(self.workflow, self.benchmark, self.origin))

    async def _loss(self, shadow: PolicyDriver, task: Task, full: Progress, marker: Marker) -> float | None:
        try:
            short = await Run(self.workflow, self.benchmark, shadow).execute(task)
            if not shadow.would_write:
                return await loss_of(short, full, marker, self, graded=can_grade(self.benchmark, task))
        except Exception:
            if not shadow.would_write:
                log.warning("An audit failed and is not counted", exc_info=True)
                return None
        return 1.0


def _recorded_sampling(origin: Origin) -> Sampling:
    recorded = origin.recipe.sampling if origin.recipe else {}
    return Sampling(**{name: value for name, value in recorded.items() if name in vars(Sampling())})
