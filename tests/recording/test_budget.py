import re
import threading
import time

import pytest
from click.testing import CliRunner

from skipbench.cli import main
from skipbench.contracts.workflow import Step, workflow
from skipbench.errors import InputError
from skipbench.recording.budget import Budget, BudgetSpentError
from skipbench.recording.models import Model, Sampling
from skipbench.recording.projection import project
from skipbench.recording.recorder import Plan, record
from skipbench.traces.store import read_traces
from support import sums
from support.recordings import ADDERS, timeless
from support.server import Raw, completion

CONSULTS = ("automix", "prompt-llm", "las")


@pytest.fixture
def bills(server):
    """The prompt and generated tokens of each reply, from a server that charges nearly the most that it can."""
    sent = []

    def script(prompt):
        reply = completion(sums.model(prompt), prompt_tokens=len(prompt))
        reply["usage"]["completion_tokens"] = 1
        sent.append((len(prompt), 1))
        return Raw(reply)

    server.script = script
    return sent


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("options", "weights", "limit"),
    [(("--budget-tokens", 9000), (1, 1), 9000), (("--budget-cost", 0.02, "--prices", 2, 10), (2e-6, 1e-5), 0.02)],
)
def test_runs_within_a_budget_add_up_to_an_unbroken_one(record_cli, bills, output, tmp_path, options, weights, limit):
    tasks = ("--limit", 8, "--consult", "prompt-llm")
    record_cli(*tasks, to=tmp_path / "unbroken.jsonl")
    unbroken, codes = len(bills), []
    while 0 not in codes and len(codes) < 30:
        before = len(bills)
        codes.append(record_cli(*tasks, *options).exit_code)
        spent = sum(weights[0] * prompt + weights[1] * generated for prompt, generated in bills[before:])
        assert (limit / 2 if codes[-1] else 0) < spent <= limit
        assert read_traces(output)
    assert set(codes[:-1]) == {3}
    assert timeless(output) == timeless(tmp_path / "unbroken.jsonl")
    assert len(bills) == 2 * unbroken


def test_requests_in_flight_are_reserved_for(server, output):
    @workflow("wide")
    async def wide(run, task):
        await run.parallel(*(Step(f"agent_{n}", task.text) for n in range(30)))

    def costly(prompt):
        time.sleep(0.02)
        return Raw(completion("word " * 511, prompt_tokens=88))

    server.script = costly
    with pytest.raises(BudgetSpentError, match="after 7 calls"):
        record(sums.SPEC, Model("toy", server.url), output, workflow=wide, budget=Budget(tokens=5000))
    assert len(server.requests) == len(output.with_suffix(".jsonl.calls").read_text().splitlines()) == 7


def test_an_ample_budget_leaves_tasks_side_by_side(record_cli, server):
    together = threading.Barrier(4, timeout=60)

    def script(prompt):
        if len(server.requests) > 12 and "which method" in prompt:
            together.wait()
        return sums.model(prompt)

    server.script = script
    assert record_cli("--limit", 5, "--budget-tokens", 10**6, "--backend", "openai:retries=0").exit_code == 0


def test_a_workflow_that_catches_errors_gets_no_score_from_a_spent_budget(server, output):
    @workflow("careless")
    async def careless(run, task):
        try:
            run.answer(await run.step("only", task.text))
        except Exception:
            run.answer("0")

    with pytest.raises(BudgetSpentError):
        record(sums.SPEC, Model("toy", server.url), output, workflow=careless, budget=Budget(tokens=10))
    assert (output.exists(), server.requests) == (False, [])


def test_a_smaller_run_keeps_the_replies_of_a_stopped_one(record_cli, server, tmp_path):
    record_cli("--limit", 4, to=tmp_path / "unbroken.jsonl")
    unbroken = len(server.requests)
    assert record_cli("--limit", 4, "--budget-tokens", 3000).exit_code == 3
    assert record_cli("--limit", 1).exit_code == record_cli("--limit", 4).exit_code == 0
    assert len(server.requests) == 2 * unbroken


def test_consult_keeps_to_a_budget(record_cli, server, bills, output):
    record_cli("--limit", 5)
    bills.clear()
    arguments = ["consult", str(output), "--base-url", server.url, "--policy", "prompt-llm", "--budget-tokens", "4000"]
    assert CliRunner().invoke(main, arguments).exit_code == 3
    assert 0 < sum(map(sum, bills)) <= 4000


@pytest.mark.parametrize(
    "options", [("--budget-cost", 5), ("--budget-tokens", 0), ("--budget-cost", "nan"), ("--prices", -1, 1)]
)
def test_a_budget_that_could_limit_nothing_is_refused(record_cli, server, options):
    assert (record_cli(*options).exit_code, server.requests) == (2, [])


@pytest.mark.parametrize("flow", ["five-role", "debate-refine", "las"])
def test_the_bound_holds_and_is_met_by_a_model_that_never_stops(server, output, flow):
    def rambling(prompt):
        text = f"{sums.model(prompt)} {len(server.requests)}".rjust(4 * 30, ".")
        return Raw(completion(text) | {"usage": None})

    server.script = rambling
    same = {"workflow": flow, "plan": Plan(limit=2, rollouts=2), "sampling": Sampling(max_tokens=30)}
    bound = project(sums.SPEC, Model("toy", server.url), output, **same)
    assert (bound.traces, bound.basis, server.requests, files(output.parent)) == (4, 0, [], {})
    assert record(sums.SPEC, Model("toy", server.url), output, concurrency=1, **same).usage == bound.total


def test_finished_traces_are_the_basis_and_nothing_is_touched(record_cli, server, tmp_path):
    file, plan = tmp_path / "traces.jsonl", Plan(limit=20, consult=CONSULTS)
    record_cli("--limit", 10, *(f"--consult={name}" for name in CONSULTS))
    file.write_bytes(file.read_bytes() + b'{"format":1,"task_id":"sums/torn')
    before, asked = files(tmp_path), len(server.requests)
    projected = project(sums.SPEC, Model("toy", server.url), file, plan=plan)
    assert (projected.traces, projected.basis, files(tmp_path), len(server.requests)) == (10, 10, before, asked)
    assert projected.total.calls == asked
    used = record(sums.SPEC, Model("toy", server.url), file, plan=plan).usage
    assert projected.total.tokens == pytest.approx(used.tokens, rel=0.05)


def test_consults_that_finished_traces_lack_are_projected(record_cli, server, output):
    record_cli("--limit", 3)
    same = {"plan": Plan(limit=3, consult=CONSULTS)}
    projected = project(sums.SPEC, Model("toy", server.url), output, **same)
    used = record(sums.SPEC, Model("toy", server.url), output, **same).usage
    assert (projected.workflow.calls, projected.consults.calls) == (0, used.calls)


def test_a_dry_run_prints_the_cost_and_needs_no_sandbox(server, output):
    arguments = sums.arguments(server, output, "--dry-run", "--prices", 2, 10, "--consult", "las", "--sandbox", "none")
    shown = CliRunner().invoke(main, ["record", ADDERS, *arguments[2:]], catch_exceptions=False).stdout
    traces, _, prompt, generated, cost = map(float, re.findall(r"\d[\d.]*\d", shown.replace(",", ""))[:5])
    assert (traces, cost) == (20, pytest.approx((2 * prompt + 10 * generated) / 1e6, abs=1e-4))
    assert "upper bound" in shown


def test_a_dry_run_runs_no_tool_and_no_endless_loop(server, output):
    ran = []

    @workflow("paying")
    async def paying(run, task):
        await run.tool("pay", ran.append, 1)

    @workflow("endless")
    async def endless(run, task):
        while True:
            await run.step("again", task.text)

    for flow in (paying, endless):
        with pytest.raises(InputError, match="record a few tasks"):
            project(sums.SPEC, Model("toy", server.url), output, workflow=flow)
    assert ran == []


@pytest.mark.parametrize("backend", ["openai:omit=stop", "vllm"])
def test_a_dry_run_needs_no_address_key_or_extra(record_cli, output, monkeypatch, backend):
    def dry_run(*more):
        arguments = ["record", sums.SPEC, "--model", "toy", "-o", str(output), "--limit", "3", "--backend", backend]
        return CliRunner().invoke(main, [*arguments, "--step-model", "verifier=big", "--dry-run", *more]).output

    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)
    assert "3 traces to record" in dry_run()
    record_cli("--limit", 1, "--backend", "openai:omit=stop", "--step-model", "verifier=big")
    assert "2 traces to record" in dry_run()
    assert "max_tokens 512, not 9" in dry_run("--max-tokens", "9")
