import asyncio
import math
import threading
import time
from email.utils import formatdate

import pytest

from skipbench.backends.openai import OpenAIBackend
from skipbench.contracts.backend import Request
from skipbench.traces.store import read_traces
from support import sums
from support.server import Raw, completion, serve

AT_ONCE = {"retry-after-ms": "1"}


def failing(times, fault):
    faults = [fault] * times
    return lambda prompt: faults.pop() if faults else sums.model(prompt)


def ask(server, **request):
    async def run():
        backend = OpenAIBackend("toy", server.url)
        try:
            return await backend.complete(Request(({"role": "user", "content": "A question"},), 8, **request))
        finally:
            await backend.close()

    return asyncio.run(run())


@pytest.mark.parametrize("fault", [Raw({}, 429, AT_ONCE), Raw({}, 500, AT_ONCE), Raw(b'{"choi'), Raw({"choices": []})])
def test_a_passing_fault_is_retried(record_cli, server, output, fault):
    server.script = failing(2, fault)
    assert record_cli("--limit", 1).exit_code == 0
    assert not read_traces(output)[0].failed


@pytest.mark.parametrize(
    "fault", [Raw({"error": {"message": "maximum context length"}}, 400), Raw({}, 500, AT_ONCE), Raw(b"<html>")]
)
def test_a_lasting_fault_is_never_scored_and_is_retried_on_resume(record_cli, server, output, fault):
    server.script = lambda prompt: fault if "final one" in prompt else sums.model(prompt)
    result = record_cli("--limit", 2)
    assert result.exit_code == 4
    assert "2 tasks failed" in result.stderr
    assert [[path.reward for path in trace.paths] for trace in read_traces(output)] == [[None], [None]]
    server.script, paid = sums.model, [r for r in server.requests if "final one" not in str(r)]
    server.requests.clear()
    assert record_cli("--limit", 2).exit_code == 0
    assert [trace.failed for trace in read_traces(output)] == [False, False]
    assert not any(request in paid for request in server.requests)


@pytest.mark.parametrize(
    "form", [lambda: "1", lambda: formatdate(time.time() + 2, usegmt=True)], ids=["seconds", "date"]
)
def test_retry_after_is_waited_out(server, form):
    arrivals = []

    def script(prompt):
        arrivals.append(time.monotonic())
        return "4" if arrivals[1:] else Raw({}, 429, {"retry-after": form()})

    server.script = script
    assert ask(server).texts == ("4",)
    assert arrivals[1] - arrivals[0] >= 1


@pytest.mark.parametrize(
    "fault",
    [
        Raw({"error": {"type": "insufficient_quota"}}, 429, AT_ONCE),
        Raw({}, 429, {"Retry-After": "86400"}),
        Raw({}, 429, {"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
        Raw({}, 402),
        Raw({}, 429, {"x-should-retry": "false"}),
    ],
)
def test_a_spent_quota_stops_the_run_at_once(record_cli, server, output, fault):
    server.script = lambda prompt: fault
    assert (record_cli("--concurrency", 1).exit_code, len(server.requests), output.exists()) == (4, 1, False)


def test_a_retry_goes_to_the_next_server(record_cli, server):
    with serve(lambda prompt: Raw({}, 503, AT_ONCE)) as down:
        assert record_cli("--limit", 6, "--base-url", down.url, "--backend", "openai:retries=1").exit_code == 0
    assert down.requests


def test_a_proxy_is_used_and_secrets_in_the_address_are_not_shown(record_cli, server, monkeypatch):
    with serve(lambda prompt: Raw({}, 401)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.setenv("no_proxy", "")
        server.url = server.url.replace("//", "//me:secret@") + "?key=secret"
        result = record_cli("--limit", 1)
    assert (result.exit_code, server.requests, proxy.keys) == (4, [], {"Basic bWU6c2VjcmV0"})
    assert "secret" not in result.stderr


def test_a_server_that_never_answers_times_out(record_cli, server):
    released = threading.Event()
    server.script = lambda prompt: released.wait(30) and "late"
    result = record_cli("--limit", 1, "--backend", "openai:timeout=0.2,retries=0")
    released.set()
    assert result.exit_code == 4
    assert "timed out" in result.stderr


def test_a_dead_server_stops_the_run(record_cli, server, output):
    server.shutdown()
    server.server_close()
    result = record_cli("--backend", "openai:retries=0")
    assert result.exit_code == 4
    assert server.url in result.stderr
    assert not output.exists()


def test_a_fault_in_every_request_stops_the_run_early(record_cli, server):
    server.script = lambda prompt: Raw({"error": {"message": "unsupported parameter"}}, 400)
    result = record_cli("--concurrency", 2)
    assert (result.exit_code, len(server.requests) < 30) == (4, True)
    assert "unsupported parameter" in result.stderr


@pytest.mark.parametrize("status", [400, 401])
def test_the_key_is_sent_but_never_shown_or_stored(record_cli, server, tmp_path, monkeypatch, status):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    server.script = failing(1, Raw({"error": {"message": "bad key sk-very-secret"}}, status))
    result = record_cli("--limit", 2)
    assert (result.exit_code, server.keys) == (4, {"Bearer sk-very-secret"})
    assert "very-secret" not in result.output + "".join(path.read_text() for path in tmp_path.iterdir())


def test_missing_usage_is_estimated_and_marked(server):
    server.script = lambda prompt: Raw(completion(None) | {"usage": None})
    reply = ask(server)
    assert (reply.texts, reply.estimated) == (("",), True)
    assert min(reply.prompt_tokens, reply.completion_tokens) > 0


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_reasoning_is_kept_apart_from_the_answer(server, field):
    server.script = lambda prompt: Raw({"choices": [{"message": {field: "hm", "content": "4"}}]})
    assert ask(server).texts == ("<think>hm</think>4",)


def test_a_server_that_ignores_n_is_asked_again_and_each_prompt_is_counted(server):
    server.script = lambda prompt: Raw(completion("yes", prompt_tokens=10))
    reply = ask(server, samples=3)
    assert (reply.texts, reply.prompt_tokens) == (("yes",) * 3, 30)


def test_a_cut_off_draft_is_not_graded(record_cli, server, output):
    server.script = lambda prompt: Raw(completion(sums.model(prompt), finish_reason="length"))
    assert "12 of 12 replies were cut off" in record_cli("--limit", 1).stderr
    assert {(path.outcome, path.reward) for path in read_traces(output)[0].paths} == {("truncated", 0)}


def test_rejected_parameters_can_be_left_out_or_renamed(record_cli, server):
    record_cli("--limit", 1, "--backend", "openai:omit=temperature,stop,limit_as=max_completion_tokens")
    assert {name for request in server.requests for name in request} == {"model", "messages", "max_completion_tokens"}


@pytest.mark.parametrize("opening", [1, 64], ids=["tasks that start alike", "others"])
def test_several_servers_share_the_tasks_but_not_one_task(record_cli, server, monkeypatch, opening):
    monkeypatch.setattr("skipbench.backends.routing.OPENING_CHARS", opening)
    with serve(sums.model) as second:
        record_cli("--limit", 12, "--base-url", second.url)
    tasks = [{request["messages"][0]["content"].split("?")[0] for request in s.requests} for s in (server, second)]
    assert all(tasks)
    assert sum(map(len, tasks)) == 12


def test_a_refusal_is_kept_as_the_reply(server):
    server.script = lambda prompt: Raw({"choices": [{"message": {"content": None, "refusal": "I cannot."}}]})
    assert ask(server).texts == ("I cannot.",)


def test_placeholder_logprobs_are_left_out_and_tokens_that_read_alike_add_up(server):
    top = [{"token": text, "logprob": math.log(share)} for text, share in (("Yes", 0.7), ("No", 0.2), ("Yes", 0.01))]
    tokens = [{"token": "Yes", "logprob": -0.5, "top_logprobs": top}, {"token": "!", "logprob": -9999.0}]
    server.script = lambda prompt: Raw({"choices": [{"message": {"content": "Yes!"}, "logprobs": {"content": tokens}}]})
    reply = ask(server, logprobs=True, top_first_tokens=3)
    assert (reply.logprob, reply.first_token) == (-0.5, pytest.approx({"Yes": math.log(0.71), "No": math.log(0.2)}))


def test_a_model_for_a_step_that_never_runs_is_pointed_out(record_cli):
    assert "no step named verfier ran" in record_cli("--limit", 1, "--step-model", "verfier=big").stderr
