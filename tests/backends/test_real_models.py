"""Each back end against a real, small model."""

import asyncio
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import msgspec
import pytest

import skipbench
from skipbench import plugins
from skipbench.contracts.backend import Completion, Request
from skipbench.errors import TaskFailedError
from skipbench.recording.models import Model, Sampling
from skipbench.recording.recorder import Plan, record
from support import sums
from support.needs import need

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITAL = "What is the capital of France? Answer in one sentence."


def asking(text, **settings):
    return Request(({"role": "user", "content": text},), **{"max_tokens": 24} | settings)


REQUESTS = [
    asking(CAPITAL, logprobs=True, top_first_tokens=3),
    asking("Write a long story about a lighthouse, its keeper and a storm.", logprobs=True, top_first_tokens=3),
    asking(CAPITAL, stop=("Paris",)),
    asking("Name an animal.", max_tokens=8, temperature=1.0, samples=4),
]

IN_PROCESS = """
import asyncio, sys, msgspec
from skipbench.backends.vllm import VLLMBackend
from skipbench.contracts.backend import Request

async def main(model, requests, output):
    backend = VLLMBackend(model, enforce_eager=True, max_model_len=512, dtype="bfloat16")
    replies = await asyncio.gather(*map(backend.complete, msgspec.json.decode(requests, type=list[Request])))
    await backend.close()
    open(output, "wb").write(msgspec.json.encode(replies))

if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
"""


def server_url():
    need(os.environ.get("SKIPBENCH_TEST_SERVER"), f"needs SKIPBENCH_TEST_SERVER, the URL of a server of {MODEL}")
    return os.environ["SKIPBENCH_TEST_SERVER"]


def complete_all(name, requests, **settings):
    async def run():
        backend = plugins.create("backends", name, model=MODEL, **settings)
        try:
            return await asyncio.gather(*map(backend.complete, requests))
        finally:
            await backend.close()

    return asyncio.run(run())


def assert_conforms(replies):
    whole, cut_off, stopped, sampled = replies
    assert "Paris" in whole.texts[0]
    assert (whole.finish_reason, cut_off.finish_reason, stopped.finish_reason) == ("stop", "length", "stop")
    assert whole.completion_tokens < cut_off.completion_tokens == 24
    assert 20 < whole.prompt_tokens == stopped.prompt_tokens < cut_off.prompt_tokens
    assert whole.texts[0].startswith(stopped.texts[0] + "Paris")
    assert -2 < whole.logprob < 0
    assert len(whole.first_token) == 3
    assert whole.texts[0].startswith(max(whole.first_token, key=whole.first_token.get))
    assert len(sampled.texts) == 4
    assert len(set(sampled.texts)) > 1
    assert 4 <= sampled.completion_tokens <= 32
    assert not any(reply.estimated for reply in replies)


def test_a_real_server():
    assert_conforms(complete_all("openai", REQUESTS, base_url=server_url()))
    with pytest.raises(TaskFailedError, match=r"context|length"):
        complete_all("openai", [asking("word " * 9000)], base_url=server_url())


def test_a_recording_from_a_real_server(tmp_path):
    model, sampling = Model(MODEL, server_url()), Sampling(max_tokens=16)
    recorded = record(sums.Sums(), model, tmp_path / "t.jsonl.gz", plan=Plan(limit=2), sampling=sampling)
    assert [len(trace.paths) for trace in recorded.traces] == [12, 12]
    assert all(call.text and call.latency for trace in recorded.traces for call in trace.calls)


def test_transformers():
    need(find_spec("torch") and find_spec("transformers"), "needs the transformers extra")
    batched = complete_all("transformers", REQUESTS, dtype="float32")
    assert_conforms(batched)
    (alone,) = complete_all("transformers", REQUESTS[:1], dtype="float32")
    assert (alone.texts, alone.logprob) == (batched[0].texts, pytest.approx(batched[0].logprob, abs=1e-3))
    with pytest.raises(TaskFailedError, match="too little room"):
        complete_all("transformers", [asking("word " * 9000)])


def test_vllm_in_process(tmp_path):
    python = os.environ.get("SKIPBENCH_TEST_VLLM_PYTHON") or (find_spec("vllm") and sys.executable)
    need(python, "needs vLLM, here or in the interpreter that SKIPBENCH_TEST_VLLM_PYTHON names")
    (tmp_path / "skipbench").symlink_to(Path(skipbench.__file__).parent)
    (tmp_path / "main.py").write_text(IN_PROCESS)
    arguments = MODEL, msgspec.json.encode(REQUESTS), tmp_path / "replies.json"
    result = subprocess.run([python, tmp_path / "main.py", *arguments], capture_output=True, text=True, timeout=600)
    assert result.returncode == 0 and "Exception ignored" not in result.stderr, result.stderr
    assert "INFO" not in result.stdout
    assert_conforms(msgspec.json.decode((tmp_path / "replies.json").read_bytes(), type=list[Completion]))
