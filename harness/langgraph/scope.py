"""Watching a node's calls of models and tools, and answering them from the tape where it can."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.types import Command

from skipbench.digest import digest
from skipbench.langgraph.hooks import Slot, watching
from skipbench.langgraph.messages import as_data, dump_result, load_result, replies_of, request_hash
from skipbench.langgraph.tape import DeadEndError, Head, Usage
from skipbench.traces.model import ToolUse


@dataclass
class Scope:
    """Watches the code of `node`, or with None the graph's edges."""

    head: Head
    node: str | None
    usage: Usage
    in_tool: bool = False

    def model(self, model: BaseChatModel, prompts: Any, options: dict[str, Any]) -> AbstractContextManager[Slot]:
        self._refuse_on_edge("a model")
        return self._model(model, prompts, digest(self.node, request_hash(model, prompts, options)))

    def tool(self, tool: BaseTool, arguments: Any, options: dict[str, Any]) -> AbstractContextManager[Slot]:
        self._refuse_on_edge("a tool")
        return self._tool(tool, arguments, options.get("tool_call_id"))

    def request(self) -> None:
        if not self.in_tool:
            self.head.refuse(
                f"{f'the node {self.node}' if self.node else 'an edge'} makes an HTTP request outside a LangChain "
                "chat model or tool, so its tokens and writes cannot be seen; use a chat model, or put it in a tool"
            )

    @contextmanager
    def _model(self, model: BaseChatModel, prompts: Any, request: str) -> Iterator[Slot]:
        tape, key = self.head.tape, self.head.key(request)
        kept = tape.results.get(key) or tape.replies.recovered.pop(key, None)
        slot = Slot(load_result(kept), filled=True) if kept else Slot()
        try:
            with watching(None), self._outside():
                yield slot
        except Exception as error:
            self.head.unanswered[self.node] = error
            raise
        self.head.unanswered.pop(self.node, None)
        replies = replies_of(model, prompts, slot.result)
        tape.results[key] = kept or dump_result(slot.result)
        if not kept:
            tape.replies.charge(sum(reply.prompt_tokens + reply.completion_tokens for reply in replies))
            tape.replies.keep(key, tape.results[key], tape.owner)
        self.usage.replies += replies
        self.usage.requests.append(request)

    @contextmanager
    def _tool(self, tool: BaseTool, arguments: Any, call_id: str | None) -> Iterator[Slot]:
        head, request = self.head, digest(tool.name, as_data(arguments), call_id is None)
        key, slot, inner = head.key(request), Slot(), Usage()
        if head.on_branch and key not in head.tape.results and tool.name not in head.tape.read_only:
            head.stop(DeadEndError(f"it needs a new call of the tool {tool.name}, which is not in `read_only`"))
        self.usage.requests.append(request)
        try:
            if key in head.tape.results:
                kept, inner = head.tape.results[key]
                if isinstance(kept, Exception):
                    raise kept
                yield (slot := Slot(_answering(_copied(kept), call_id), filled=True))
            else:
                with watching(Scope(head, self.node, inner, in_tool=True)), self._keeping_errors(key, inner):
                    yield slot
                head.tape.results[key] = _copied(slot.result), inner
        finally:
            shown = {k: v for k, v in arguments.items() if k in tool.args} if isinstance(arguments, dict) else arguments
            content = slot.result.content if isinstance(slot.result, ToolMessage) else slot.result
            self.usage.tools += [*inner.tools, ToolUse(tool.name, as_data(shown), as_data(content))]
            # A replayed tool costs what its model calls did.
            self.usage.replies += inner.replies

    @contextmanager
    def _keeping_errors(self, key: str, inner: Usage) -> Iterator[None]:
        try:
            with self._outside():
                yield
        except Exception as error:
            if not self.head.stopped:
                self.head.tape.results[key] = error, inner
            raise

    @contextmanager
    def _outside(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self.head.outside_fault = True
            raise

    def _refuse_on_edge(self, what: str) -> None:
        if self.node is None:
            self.head.refuse(f"a conditional edge calls {what}; make the call in a node")


def _copied(result: Any) -> Any:
    try:
        return deepcopy(result)
    except TypeError:
        return result


def _answering(result: Any, call_id: str | None) -> Any:
    """A tool's recorded `result`, as the reply to another call."""
    update = result.update if isinstance(result, Command) else result
    for value in update.values() if isinstance(update, dict) else [update]:
        for message in value if isinstance(value, list) else [value]:
            if isinstance(message, ToolMessage) and call_id:
                message.tool_call_id = call_id
    return result
