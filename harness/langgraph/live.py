"""A saved policy in charge of the graph that it was recorded on."""

import asyncio
import threading
import uuid
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from langchain_core.runnables import RunnableConfig

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.choices import Action
from skipbench.gate.policy_file import Code, SavedPolicy
from skipbench.gate.recorded import benchmark_for
from skipbench.langgraph.runs import GraphRun, Subject
from skipbench.langgraph.tape import DeadEndError, Head, ModelReplies, Tape
from skipbench.live.auditing import Audit, can_grade, loss_of
from skipbench.live.control import Control
from skipbench.live.decider import Decider
from skipbench.live.deployment import Result
from skipbench.live.monitor import log
from skipbench.live.skipper import Ask
from skipbench.recording.marking import Marker
from skipbench.recording.pool import widen_threads
from skipbench.run import Progress
from skipbench.traces.model import Call
from skipbench.traces.store import FileName

CONCURRENCY = 64
"""The tasks that `invoke` has threads for, as each node that is not async holds one."""


@dataclass(frozen=True)
class GraphResult(Result):
    state: Any = None
    """What the graph returned."""


class LiveGraph(Control):
    """Made by `Agent.deploy`. Threads and coroutines may share it."""

    def __init__(
        self,
        subject: Subject,
        policy: FileName | SavedPolicy,
        benchmark: str | Benchmark | None,
        ask: Ask | None,
        audit: float,
        state: FileName | None,
        code: Code,
    ) -> None:
        super().__init__(policy, audit, state, code)
        origin, recipe = self.origin, self.origin.recipe
        self.benchmark, self._subject, self._ask = benchmark_for(origin, benchmark), subject, ask
        self.benchmark.prepare()
        self.expect("workflow", origin.workflow, subject.name)
        self.expect("model", origin.model, subject.model)
        if recipe is None or recipe.prompts != subject.prompts:
            self.switch_off(
                "the graph's nodes, edges, prompts or tools are not those that the policy was certified for"
            )
        elif recipe.sampling.get("model settings") != subject.settings:
            self.switch_off("the models' settings are not those that the policy was certified for")
        else:
            self.expect("grader", (origin.domain, recipe.grader), (self.benchmark.domain, self.benchmark.version))
        if origin.track == "abort":
            self.switch_off("a graph can skip nodes, but not abort")
        if self.saved.fitted.policy.question and ask is None:
            self.switch_off("the policy consults the model, and `ask` was not given")

    def invoke(self, task: str | Task, config: RunnableConfig | None = None) -> GraphResult:
        return asyncio.run_coroutine_threadsafe(self.ainvoke(task, config), _background_loop()).result()

    async def ainvoke(self, task: str | Task, config: RunnableConfig | None = None) -> GraphResult:
        """Raises what the graph raises, but nothing because of the policy or an audit."""
        task = Task(uuid.uuid4().hex, task) if isinstance(task, str) else task
        marker, decider = Marker(self.benchmark, task), self.decider(task.text, task.tier, task.source)
        paid, ticket, audit = ModelReplies(), self.draw_ticket(), None
        head = Head(Tape((task.id, 0), self._subject.read_only, paid), on_branch=False, strict=False)
        decide = partial(self._skips, decider, paid)
        run = GraphRun(self._subject, head, marker, decide if ticket is None else None)
        try:
            end = await run.start(task, config, forkable=ticket is not None)
            tokens = paid.tokens
            self._expect_models(end.calls)
            if ticket is not None:
                loss = await self._loss(run, decide, task, end, marker)
                audit = Audit(decider.actions, loss, paid.tokens - tokens)
        finally:
            if ticket is not None:
                self.report(ticket, audit.loss if audit else None)
        text = end.answer.text if isinstance(end.answer, Call) else end.answer
        answer = None if text is None else await marker.answer(end.answer)
        return GraphResult(text, answer, end.taken, end.calls, tokens, decider.off, audit, run.state)

    async def _skips(self, decider: Decider, paid: ModelReplies, calls: tuple[Call, ...], action: Action) -> bool:
        self._expect_models(calls)
        decider.off, reply = decider.off or self.off, None
        if (request := decider.question(calls, action.step, (action,))) and self._ask:
            with decider.failing_safe():
                reply = await asyncio.to_thread(self._ask, request)
                paid.charge(reply.prompt_tokens + reply.completion_tokens)
        return decider.decide(reply) is not None

    async def _loss(self, run: GraphRun, decide: Any, task: Task, full: Progress, marker: Marker) -> float | None:
        try:
            for chance in run.chances:
                if await decide(chance.calls, chance.action):
                    short = await run.branch(chance).resume()
                    return await loss_of(short, full, marker, self, graded=can_grade(self.benchmark, task))
        except DeadEndError:
            return 1.0
        except Exception:
            log.warning("An audit failed and is not counted", exc_info=True)
            return None
        return 0.0

    def _expect_models(self, calls: tuple[Call, ...]) -> None:
        """A model that is made while a node runs shows only in its calls."""
        certified = set("+".join((self.origin.model, *self.origin.step_models)).split("+"))
        if others := {name for call in calls if call.model for name in call.model.split("+")} - certified:
            self.switch_off(f"the graph calls the model {min(others)}, which the policy was not certified for")


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    """One for the process: a model's async client stops working when the loop that it first ran on is closed."""
    loop = asyncio.new_event_loop()
    loop.call_soon(widen_threads, CONCURRENCY)
    threading.Thread(target=loop.run_forever, name="skipbench", daemon=True).start()
    return loop
