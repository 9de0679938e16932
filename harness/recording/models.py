"""The models of a run: which one serves a step, and with what sampling."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from skipbench import plugins
from skipbench.contracts.backend import Backend, Completion, Request
from skipbench.contracts.workflow import Step
from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.recording.budget import Budget, Meter
from skipbench.traces.model import base_name


@dataclass(frozen=True)
class Model:
    """A model and the way to reach it."""

    name: str
    base_url: str | Sequence[str] = ()
    """One or more OpenAI-compatible servers that all serve it."""
    backend: str | Backend = "openai"
    """`NAME` or `NAME:key=value,...`, or an instance."""

    def connect(self) -> Backend:
        if isinstance(self.backend, Backend):
            return self.backend
        address = {"base_url": self.base_url} if self.base_url else {}
        backend: Backend = plugins.create("backends", self.backend, model=self.name, **address)
        return backend


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    max_tokens: int = 512
    logprobs: bool = False
    seed: int | None = None
    """If set, each request gets a seed of its own derived from it. Not every server takes one."""
    step_models: Mapping[str, Model] = field(default_factory=dict)
    """Steps that another model serves."""

    def request(self, step: Step) -> Request:
        limit = min(step.max_tokens or self.max_tokens, self.max_tokens)
        return Request(step.messages, limit, self.temperature, stop=step.stop, logprobs=self.logprobs)


class Models:
    """The open back ends of a run, behind one budget and one limit on requests in flight."""

    def __init__(self, model: Model, sampling: Sampling, concurrency: int, budget: Budget | None = None) -> None:
        if concurrency < 1:
            raise InputError("concurrency must be at least 1")
        self.sampling = sampling
        self.main = model.connect()
        self._by_step = {step: other.connect() for step, other in sorted(sampling.step_models.items())}
        self._slots = asyncio.Semaphore(concurrency)
        self.meter = Meter(budget or Budget())

    @property
    def tokens(self) -> int:
        """Prompt and completion tokens paid for so far."""
        return self.meter.spent.tokens

    @property
    def name(self) -> str:
        return self.main.model + "".join(f"+{step}={backend.model}" for step, backend in self._by_step.items())

    def identity(self) -> dict[str, Any]:
        """Everything besides the prompts that can change a reply."""
        own = {name: value for name, value in vars(self.sampling).items() if name != "step_models"}
        others = {f"{step}.{k}": v for step, backend in self._by_step.items() for k, v in backend.identity().items()}
        return {"model": self.main.model} | own | self.main.identity() | others

    def serving(self, step: str) -> Backend:
        return self._by_step.get(base_name(step), self.main)

    async def complete(self, backend: Backend, request: Request, key: str) -> Completion:
        """`key` tells this sample from every other of the same prompt."""
        if self.sampling.seed is not None:
            request = msgspec.structs.replace(request, seed=int(digest(self.sampling.seed, key), 16) % 2**31)
        async with self._slots:
            return await self.meter.pay(request, partial(_timed, backend))

    async def close(self) -> None:
        for backend in (self.main, *self._by_step.values()):
            await backend.close()


async def _timed(backend: Backend, request: Request) -> Completion:
    started = time.perf_counter()
    completion = await backend.complete(request)
    latency = time.perf_counter() - started if completion.latency is None else completion.latency
    return msgspec.structs.replace(completion, latency=round(latency, 3))
