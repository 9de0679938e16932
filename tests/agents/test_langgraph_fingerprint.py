from typing import Annotated

import pytest
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode

from skipbench.langgraph.fingerprint import fingerprint


def in_a_closure(text):
    return lambda state: {"messages": text}


def in_a_base_class(text):
    class Base:
        @staticmethod
        def prompt():
            return text

    class Node(Base):
        def __call__(self, state):
            return {"messages": self.prompt()}

    return Node()


def in_a_tool_argument(text):
    @tool
    def look(query: Annotated[str, text]) -> str:
        """Look it up."""
        return query

    return ToolNode([look])


def wording(node):
    return fingerprint(StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile()).wording


@pytest.mark.parametrize("make", [in_a_closure, in_a_base_class, in_a_tool_argument])
@pytest.mark.parametrize(("old", "new"), [("Check it.", "Redo it."), ("请检查答案", "请重新作答")])
def test_a_changed_prompt_shows(make, old, new):
    assert wording(make(old)) == wording(make(old)) != wording(make(new))


def test_an_address_does_not():
    assert wording(in_a_closure("http://localhost:1/v1")) == wording(in_a_closure("http://localhost:2/v1"))
