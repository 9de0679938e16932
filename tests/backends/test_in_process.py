"""The in-process back ends' own logic, around a stand-in for their library."""

import asyncio
import threading
from types import SimpleNamespace
from unittest.mock import MagicMock

import pytest

from skipbench.backends import transformers, vllm
from skipbench.contracts.backend import Completion, Request
from skipbench.errors import InfrastructureError, TaskFailedError

REQUEST = Request(({"role": "user", "content": "?"},), 8)


@pytest.fixture(autouse=True)
def no_library(monkeypatch):
    for module in (transformers, vllm):
        monkeypatch.setattr(module, "extra_module", MagicMock())
        monkeypatch.setattr(module, "chat_token_ids", lambda *_: [1])


@pytest.mark.parametrize(("dead", "kind"), [(False, TaskFailedError), (True, InfrastructureError)])
def test_vllm_stops_the_run_only_if_its_engine_died(dead, kind):
    async def generate(*_):
        raise RuntimeError from ValueError("a token is out of range")
        yield

    backend = vllm.VLLMBackend("toy")
    backend._engine = MagicMock(errored=dead, generate=generate, model_config=SimpleNamespace(max_model_len=99))
    with pytest.raises(InfrastructureError, match="ValueError: a token is out of range") as caught:
        asyncio.run(backend.complete(REQUEST))
    assert caught.type is kind


def test_vllm_says_when_it_has_no_device():
    backend = vllm.VLLMBackend("toy")
    backend._vllm.platforms.current_platform.device_type = ""
    with pytest.raises(InfrastructureError, match=r"no GPU.*transformers"):
        asyncio.run(backend.complete(REQUEST))


@pytest.mark.parametrize("leaver", [0, 1])
def test_a_caller_that_gives_up_does_not_strand_its_batch(leaver):
    started, released = threading.Event(), threading.Event()

    def generate(request, prompts):
        started.set()
        released.wait(60)
        return [Completion(("4",), 1, 1)] * len(prompts)

    async def run():
        callers = [asyncio.ensure_future(backend.complete(REQUEST)) for _ in range(3)]
        await asyncio.to_thread(started.wait, 60)
        callers.pop(leaver).cancel()
        released.set()
        return await asyncio.wait_for(asyncio.gather(*callers), 60)

    backend = transformers.TransformersBackend("toy")
    backend._loaded, backend._generate = (None, SimpleNamespace(config=None)), generate
    assert [reply.texts for reply in asyncio.run(run())] == [("4",)] * 2
