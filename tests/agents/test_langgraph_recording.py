import asyncio
import json
import operator
from typing import Annotated, TypedDict

import pytest
from langchain_core.language_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import ToolNode, ToolRuntime, create_react_agent
from langgraph.types import Command, Send
from pydantic import BaseModel

from skipbench.errors import InputError
from skipbench.langgraph import Agent
from skipbench.langgraph.runs import GraphRun
from skipbench.langgraph.tape import Head, ModelReplies, Tape
from skipbench.recording.marking import Marker
from skipbench.traces.store import read_traces
from support.graphs import State, chat, marbles_graph, script
from support.live import TASKS
from support.server import Raw, tool_call
from support.sums import Sums


class Pair(Sums):
    """The solver is wrong at first on task 4, and right on task 5."""

    def tasks(self):
        return [TASKS["sums/4"], TASKS["sums/5"]]


def paths(trace):
    return {"+".join(p.skipped): (" ".join(trace.calls[i].step for i in p.calls), p.reward) for p in trace.paths}


def test_a_graph_with_a_loop_and_tools(server, out):
    graph, seen = marbles_graph(server)
    recorded = Agent(graph, ["critic"], read_only=["add", "file"]).record(Pair(), out)
    hard, easy = read_traces(out)
    assert paths(hard) == {
        "": ("solver tools solver#2 critic solver#3 critic#2 writer", 1),
        "critic": ("solver tools solver#2 writer", 0),
        "critic#2": ("solver tools solver#2 critic solver#3 writer", 1),
    }
    assert paths(easy) == {
        "": ("solver tools solver#2 critic writer", 1),
        "critic": ("solver tools solver#2 writer", 1),
    }
    assert easy.setting == "pair/LangGraph/toy"
    assert [(use.name, use.arguments, use.result) for use in easy.calls[1].tools] == [
        ("add", {"a": 5, "b": 6}, "Sum: 11")
    ]
    # Nothing before a skip ran again, and no request was sent twice.
    assert (sorted(seen.added), len(seen.solver)) == ([4, 5], 5)
    calls = [call for trace in (hard, easy) for call in trace.calls if call.model]
    assert len({json.dumps(request) for request in server.requests}) == len(server.requests) == len(calls)
    assert recorded.tokens == sum(call.prompt_tokens + call.completion_tokens for call in calls)
    assert not any(call.estimated for call in calls)


def test_a_branch_with_no_skip_equals_the_original_and_costs_nothing(server):
    graph, seen = marbles_graph(server)
    subject, task = Agent(graph, ["critic", "tools"])._subject, TASKS["sums/4"]

    async def never(calls, action):
        return False

    async def run():
        full = GraphRun(subject, Head(Tape((task.id, 0), (), ModelReplies()), False, True), Marker(Sums(), task))
        end, paid = await full.start(task, forkable=True), len(server.requests)
        for chance in full.chances:
            branch = full.branch(chance, never)
            assert await branch.resume() == end
            assert [message.text for message in branch.state["messages"]] == [m.text for m in full.state["messages"]]
        assert (len(full.chances), len(server.requests)) == (3, paid)
        return full.state

    state = asyncio.run(run())
    assert (seen.added, seen.filed, len(set(seen.left))) == ([4], ["So 9"], 1)
    assert [m.text for m in state["messages"]][-3:] == ["It is 9", "Fine.", "So 9"]


def test_a_tool_that_may_write_never_runs_on_a_branch(server, out, capsys):
    graph, seen = marbles_graph(server)
    hard, easy = Agent(graph, ["critic"]).record(Pair(), out).traces
    assert sorted(seen.filed) == ["So 11", "So 9"]
    assert (paths(easy)["critic"][1], paths(hard)["critic#2"][1]) == (1, 1)
    assert paths(hard)["critic"] == ("solver tools solver#2 writer (not run)", 0)
    costs = [sum(hard.calls[i].prompt_tokens + hard.calls[i].completion_tokens for i in p.calls) for p in hard.paths]
    assert costs[1] >= costs[0]
    assert "tool file, which is not in `read_only`" in capsys.readouterr().err


def test_a_tool_node_replays_under_the_new_call_id_and_cannot_swallow_a_stop(server, out):
    llm, saved = chat(server), []

    @tool
    def save(text: str) -> str:
        """Save it."""
        saved.append(text)
        return "It is 11"

    def model(prompt):
        if prompt.endswith("Plan."):
            return "A plan."
        return tool_call("save", text="plan" if "4 marbles" in prompt and "A plan." in prompt else "plain")

    def finish(state):
        assert state["messages"][-1].tool_call_id == state["messages"][-2].tool_calls[0]["id"]

    server.script, builder = model, StateGraph(State)
    steps = [
        ("plan", lambda state: {"messages": llm.invoke([*state["messages"], ("user", "Plan.")])}),
        ("act", lambda state: {"messages": llm.invoke(state["messages"])}),
        ("tools", ToolNode([save], handle_tool_errors=True)),
        finish,
    ]
    differs, same = (
        Agent(builder.add_sequence(steps).add_edge(START, "plan").compile(), ["plan"]).record(Pair(), out).traces
    )
    assert sorted(saved) == ["plain", "plan"]
    assert (paths(differs)["plan"], paths(same)["plan"]) == (("act (not run)", 0), ("act tools", 1))


def test_an_interrupted_recording_pays_for_nothing_twice(server, out):
    graph, _ = marbles_graph(server)
    agent = Agent(graph, ["critic"], read_only=["add", "file"])
    server.script = lambda prompt: Raw({"error": "secret"}, 500) if prompt.endswith("Conclude.") else script(prompt)
    assert len(agent.record(Pair(), out).failures) == 2
    assert "secret" not in out.read_text()
    server.script = script
    server.requests.clear()
    assert not agent.record(Pair(), out).failures
    assert {request["messages"][-1]["content"] for request in server.requests} == {"Conclude."}
    assert agent.record(Pair(), out).tokens == 0
    with pytest.raises(InputError, match="was recorded with prompts"):
        Agent(marbles_graph(server, "Find a fault.")[0], ["critic"], read_only=["add", "file"]).record(Pair(), out)


def test_a_lower_limit_keeps_the_replies_of_an_interrupted_recording(server, out):
    agent = Agent(marbles_graph(server)[0], ["critic"], read_only=["add", "file"])
    server.script = lambda prompt: Raw({}, 500) if prompt.endswith("Conclude.") else script(prompt)
    agent.record(Pair(), out)
    server.script = script
    server.requests.clear()
    out.unlink()
    assert len(agent.record(Pair(), out, limit=1).traces) == 1
    assert len(agent.record(Pair(), out).traces) == 2
    assert {request["messages"][-1]["content"] for request in server.requests} == {"Conclude."}
    assert list(out.parent.glob("*calls*")) == []


def one_node(node):
    return Agent(StateGraph(MessagesState).add_node("solve", node).add_edge(START, "solve").compile(), ["solve"])


@pytest.mark.parametrize(("models", "failures"), [(["down"], 2), (["down", "toy"], 0)])
def test_a_node_that_hides_a_dead_server_gets_no_score_unless_it_falls_back(server, out, models, failures):
    server.script = lambda prompt: Raw({}, 500) if prompt == "down" else "It is 11"

    def solve(state):
        for name in models:
            try:
                return {"messages": chat(server, name).invoke(name)}
            except Exception:
                continue
        return {"messages": AIMessage("Sorry.")}

    assert len(one_node(solve).record(Pair(), out).failures) == failures


@pytest.mark.parametrize(
    "about",
    [
        {"finish_reason": "MAX_TOKENS"},
        {"stop_reason": "max_tokens"},
        {"done_reason": "length"},
        {"incomplete_details": {"reason": "max_output_tokens"}},
    ],
)
def test_a_cut_off_reply_is_not_graded_whatever_its_provider_calls_that(out, about):
    llm = FakeMessagesListChatModel(responses=[AIMessage("It may be 11", response_metadata=about)])
    _, trace = one_node(lambda state: {"messages": llm.invoke("Solve.")}).record(Pair(), out).traces
    assert (trace.full.reward, trace.full.outcome) == (0, "truncated")


class Notes(TypedDict):
    question: str
    drafts: Annotated[list, operator.add]
    answer: str
    plan: str


class Answer(BaseModel):
    number: int


def test_own_state_parallel_nodes_structured_output_and_a_skip_that_breaks_the_graph(server, out, capsys):
    llm = chat(server)
    server.script = lambda prompt: '{"number": 11}'

    def draft(state):
        return {"drafts": [llm.with_structured_output(Answer).invoke(state["plan"]).number]}

    builder = StateGraph(Notes)
    builder.add_node("hint", lambda state: {"question": llm.invoke("Hint?").text})
    builder.add_node("plan", lambda state: {"plan": llm.invoke("Plan?").text})
    builder.add_node("left", draft).add_node("right", draft).add_node(
        "pick", lambda s: {"answer": str(max(s["drafts"]))}
    )
    builder.add_edge(START, "hint").add_edge("hint", "plan").add_edge("plan", "left").add_edge("plan", "right")
    graph = builder.add_edge(["left", "right"], "pick").compile()
    _, trace = Agent(graph, ["hint", "plan"], input="question", output="answer").record(Pair(), out).traces
    assert paths(trace) == {
        "": ("hint plan left right", 1),
        "hint": ("plan left right", 1),
        "plan": ("hint (not run)", 0),
    }
    assert ([call.joined for call in trace.calls[:4]], len(server.requests)) == ([False, False, False, True], 8)
    assert "after a skip of plan the graph raises KeyError" in capsys.readouterr().err


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_a_prebuilt_agent_as_a_node_and_prompts_that_change_out_of_sight_of_the_nodes(server, out):
    @tool
    def add(a: int, b: int) -> str:
        """Add two numbers."""
        return f"Sum: {a + b}"

    def agent(system="Be brief.", ask="Conclude."):
        chain = ChatPromptTemplate([("placeholder", "{messages}"), ("user", ask)]) | chat(server)
        steps = [
            ("solver", create_react_agent(chat(server), [add], prompt=system)),
            ("writer", chain | (lambda m: {"messages": m})),
        ]
        return Agent(StateGraph(MessagesState).add_sequence(steps).add_edge(START, "solver").compile(), ["writer"])

    _, trace = agent().record(Pair(), out).traces
    assert (trace.model, paths(trace)) == ("toy", {"": ("solver writer", 1), "writer": ("solver", 1)})
    assert ([use.name for use in trace.calls[0].tools], len(server.requests)) == (["add"], 6)
    assert agent().record(Pair(), out).tokens == 0
    for changed in (agent(system="Be thorough."), agent(ask="Now conclude.")):
        with pytest.raises(InputError, match="was recorded with prompts"):
            changed.record(Pair(), out)


class Modelled(BaseModel):
    messages: Annotated[list, add_messages]
    found: Annotated[list, operator.add] = []


@pytest.mark.filterwarnings("ignore:Pydantic serializer")
def test_pydantic_state_commands_sends_and_a_tool_that_calls_a_model(server, out):
    llm = chat(server)
    server.script = lambda prompt: tool_call("look") if prompt == "Act." else "It is 11"

    @tool
    def look(runtime: ToolRuntime) -> Command:
        """Look it up."""
        return Command(update={"messages": [ToolMessage(llm.invoke("Look.").text, tool_call_id=runtime.tool_call_id)]})

    builder = StateGraph(Modelled).add_sequence(
        [
            ("plan", lambda state: {"messages": llm.invoke("Plan.")}),
            ("act", lambda state: {"messages": llm.invoke("Act.")}),
            ("tools", ToolNode([look])),
            ("spread", lambda state: Command(goto=[Send("work", "One."), Send("work", "Two.")])),
        ]
    )
    builder.add_node("work", lambda prompt: {"found": [llm.invoke(prompt).text]}).add_edge(START, "plan")
    recorded = Agent(builder.compile(), ["plan"], read_only=["look"], output=lambda s: s["found"][0]).record(
        Pair(), out
    )
    assert not recorded.failures
    assert paths(recorded.traces[1]) == {"": ("plan act tools work work#2", 1), "plan": ("act tools work work#2", 1)}
    assert len(server.requests) == 10
    assert all(call.completion_tokens for call in recorded.traces[1].calls)
