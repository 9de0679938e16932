"""Between LangChain's objects and plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, message_to_dict, messages_from_dict
from langchain_core.outputs import ChatGeneration, LLMResult

from skipbench.digest import digest
from skipbench.tokens import estimate_prompt_tokens, estimate_tokens

_BOOKKEEPING = ("callbacks", "tags", "metadata", "run_name", "run_id")
# Providers name these differently.
_ENDINGS = ("finish_reason", "stop_reason", "stopReason", "done_reason")
_AT_THE_LIMIT = ("length", "max_tokens", "max_output_tokens")


@dataclass(frozen=True)
class Reply:
    """What a trace keeps of one model call."""

    model: str
    text: str
    calls_tools: bool
    prompt_tokens: int
    completion_tokens: int
    estimated: bool
    finish_reason: str | None


def as_data(value: Any) -> Any:
    """A copy as JSON data, with the `repr` of whatever JSON cannot hold."""
    try:
        return msgspec.json.decode(msgspec.json.encode(value, enc_hook=repr))
    except (TypeError, RecursionError):
        return repr(value)


def model_name(model: BaseChatModel) -> str:
    names = (getattr(model, field, None) for field in ("model_name", "model", "model_id"))
    return next((name for name in names if isinstance(name, str) and name), type(model).__name__)


def model_hash(model: BaseChatModel) -> str:
    """Of the settings that can change a reply. Hashed, because a request's extra body may hold a key."""
    settings = {name: value for name, value in model._identifying_params.items() if name != "stream"}
    return digest(type(model).__name__, msgspec.to_builtins(settings, enc_hook=lambda value: type(value).__name__))


def request_hash(model: BaseChatModel, prompts: Sequence[Sequence[BaseMessage]], options: Mapping[str, Any]) -> str:
    """Without the ids of messages and tool calls, which are drawn at random."""
    said = [[(m.type, m.name, m.content, _tool_calls(m)) for m in messages] for messages in prompts]
    return digest(model_hash(model), as_data([said, {k: v for k, v in options.items() if k not in _BOOKKEEPING}]))


def replies_of(model: BaseChatModel, prompts: Sequence[Sequence[BaseMessage]], result: Any) -> list[Reply]:
    replies = []
    for messages, samples in zip(prompts, result.generations, strict=True):
        message, about = samples[0].message, samples[0].generation_info or {}
        # Every sample carries the usage of the whole request.
        usage = getattr(message, "usage_metadata", None)
        if counted := bool(usage and usage["input_tokens"]):
            tokens = message.usage_metadata["input_tokens"], message.usage_metadata["output_tokens"]
        else:
            generated = sum(estimate_tokens(_spoken(sample.message)) for sample in samples)
            tokens = estimate_prompt_tokens({"content": _spoken(sent)} for sent in messages), generated
        ending = _ending(about | message.response_metadata)
        replies.append(
            Reply(model_name(model), str(message.text), bool(_tool_calls(message)), *tokens, not counted, ending)
        )
    return replies


def dump_result(result: Any) -> Any:
    return as_data([[(message_to_dict(g.message), g.generation_info) for g in row] for row in result.generations])


def load_result(data: Any) -> LLMResult:
    def generation(message: Any, about: Any) -> ChatGeneration:
        return ChatGeneration(message=messages_from_dict([message])[0], generation_info=about)

    return LLMResult(generations=[[generation(*sample) for sample in row] for row in as_data(data)])


def _ending(about: Mapping[str, Any]) -> str | None:
    """Why the reply ended: `length` at the token limit, which keeps a draft from being graded as an answer."""
    reasons = [*map(about.get, _ENDINGS), (about.get("incomplete_details") or {}).get("reason")]
    reason = next((str(reason) for reason in reasons if reason), None)
    return "length" if reason and reason.lower() in _AT_THE_LIMIT else reason


def _tool_calls(message: BaseMessage) -> list[Any]:
    return [(call["name"], call["args"]) for call in getattr(message, "tool_calls", ())]


def _spoken(message: BaseMessage) -> str:
    return str(message.text) + "".join(map(str, _tool_calls(message)))
