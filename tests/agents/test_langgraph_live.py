import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from skipbench.gate.fit import fit
from skipbench.gate.sides import EVERY_STEP, results_in
from skipbench.langgraph import Agent
from skipbench.replay.forest import Forest
from support.graphs import marbles_graph, script
from support.guides import run_guide
from support.live import SUMS, TASKS
from support.server import serve, tool_call


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    with serve(script) as server:
        agent = Agent(marbles_graph(server)[0], ["critic"], read_only=["add", "file"])
        return agent.record(SUMS, tmp_path_factory.mktemp("graph") / "t.jsonl", limit=20).traces


@pytest.mark.parametrize("policy", ["fixed:skip:critic", "fixed:skip:critic#2"])
def test_live_decisions_costs_and_rewards_are_those_of_replay(server, traces, policy):
    saved = fit(traces, policy, certified=False)
    live = Agent(marbles_graph(server)[0], ["critic"]).deploy(saved, benchmark=SUMS, audit=0)
    rows = results_in(saved.fitted.replay(Forest.grow(traces[:8])))
    assert {row.decision for row in rows} != {EVERY_STEP}
    for row in rows:
        result = live.invoke(TASKS[row.task_id].text)
        assert ("".join(map(str, result.actions)) or EVERY_STEP, result.tokens, result.off) == (
            row.decision,
            row.cost,
            None,
        )
        assert (result.answer == TASKS[row.task_id].gold, result.state["messages"][-1].text) == (
            row.reward,
            result.text,
        )


def test_an_audit_serves_the_full_run_and_writes_once(server, traces):
    graph, seen = marbles_graph(server)
    live = Agent(graph, ["critic"]).deploy(fit(traces, "fixed:skip:critic", certified=False), benchmark=SUMS, audit=1)
    results = [live.invoke(TASKS[task].text) for task in ("sums/4", "sums/5")]
    assert [(result.answer, result.audit.loss) for result in results] == [("9", 1), ("11", 0)]
    assert (seen.filed, live.monitor.audits) == (["So 9", "So 11"], 2)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"model": "other"}, "not 'other'"),
        ({"temperature": 1}, "settings"),
        ({"criticise": "Now: Criticise that."}, "prompts"),
    ],
)
def test_a_changed_graph_runs_every_node(server, traces, caplog, change, reason):
    agent = Agent(marbles_graph(server, **change)[0], ["critic"])
    result = agent.deploy(fit(traces, "fixed:skip:critic", certified=False), benchmark=SUMS).invoke(TASKS["sums/4"])
    assert (result.actions, result.answer) == ((), "9")
    assert reason in result.off
    assert reason in caplog.text


def test_the_callers_threads_do_not_queue(traces):
    # More than an event loop has threads for by default.
    together = threading.Barrier(40, timeout=60)
    builder = StateGraph(MessagesState).add_node("wait", lambda state: {"messages": AIMessage(str(together.wait()))})
    agent = Agent(builder.add_edge(START, "wait").compile(), ["wait"])
    live = agent.deploy(fit(traces, "full"), benchmark=SUMS)
    with ThreadPoolExecutor(together.parties) as pool:
        assert len({result.text for result in pool.map(live.invoke, "?" * together.parties)}) == together.parties


def test_the_guide(tmp_path):
    def model(prompt):
        total = re.search(r"^\d+$", prompt, re.MULTILINE)
        marbles = int(re.search(r"has (\d+) marbles", prompt)[1])
        return f"It is {total[0]}" if total else tool_call("add", a=marbles, b=marbles + 1)

    rows = "".join(f"{task.text},{task.gold}\n" for task in list(TASKS.values())[:70])
    (tmp_path / "questions.csv").write_text(f"question,answer\n{rows}")
    with serve(model) as server:
        _, fitted, live = run_guide("docs/langgraph.md", tmp_path, {"http://localhost:8000/v1": server.url})
    assert "Certified" in fitted.stdout
    assert re.fullmatch(r"It is 41 \[('skip:review')?\] \d+ None\n", live.stdout)
