"""The models and wording of a graph, found without running it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from skipbench.digest import digest
from skipbench.langgraph.messages import model_hash, model_name
from skipbench.wording import Wording


@dataclass(frozen=True)
class Fingerprint:
    model: str
    """The models' names."""
    settings: str
    wording: str


def fingerprint(graph: Any, *more: Any) -> Fingerprint:
    """`more` are further values that shape the prompts."""
    wording = _GraphWording(graph, *more)
    models = {model_hash(item): model_name(item) for item in wording.reached if isinstance(item, BaseChatModel)}
    names = "+".join(sorted(set(models.values()))) or "unnamed"
    return Fingerprint(names, digest(sorted(models)), wording.digest())


class _GraphWording(Wording):
    def words(self, item: Any) -> Iterator[str]:
        if isinstance(item, BaseTool):
            yield digest(
                item.name, item.description, {name: about.get("description") for name, about in item.args.items()}
            )
        elif isinstance(item, Pregel) and (builder := getattr(item, "builder", None)):
            ends = [(start, one.ends) for start, branches in builder.branches.items() for one in branches.values()]
            yield digest(sorted(builder.nodes), sorted(builder.edges), sorted(builder.waiting_edges), repr(ends))
        else:
            yield from super().words(item)

    def parts(self, item: Any) -> list[Any]:
        if isinstance(item, Pregel) and (builder := getattr(item, "builder", None)):
            routers = [branch.path for branches in builder.branches.values() for branch in branches.values()]
            return [*(node.runnable for node in builder.nodes.values()), *routers]
        if isinstance(item, BaseMessage):
            return [item.content]
        if isinstance(item, BaseTool):
            return [getattr(item, "func", None), getattr(item, "coroutine", None)]
        if isinstance(item, BaseChatModel):
            return []
        if isinstance(item, Runnable) or type(item).__module__.startswith("langchain_core.prompts"):
            return super().parts(item) or list(vars(item).values())
        return super().parts(item)
