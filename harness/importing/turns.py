"""Reading chat messages or a plain step list as model calls. Nothing else in a line is looked at."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from skipbench.errors import InputError
from skipbench.importing.fields import Fields, Object, as_count, as_list, as_object, as_text
from skipbench.tokens import TOKENS_PER_MESSAGE, estimate_tokens
from skipbench.traces.model import ToolUse

_ROLES = {
    "assistant": "assistant",
    "ai": "assistant",
    "user": "user",
    "human": "user",
    "system": "system",
    "developer": "system",
    "tool": "tool",
    "function": "tool",
}
_MEDIA = ("image_url", "image", "input_image", "input_audio", "audio", "file", "input_file")


@dataclass
class Turn:
    """One model call, with what came back before the next. Sizes are estimated tokens."""

    agent: str
    text: str
    round: str | None
    prompt_tokens: int | None
    completion_tokens: int | None
    finish_reason: str | None
    model: str | None
    failed_tests: str | None
    written: int
    """The size of the reply, with its tool calls and reasoning."""
    added: int
    """What the reply and all that came back add to the history."""
    calls_tools: bool = False
    tools: list[ToolUse] = field(default_factory=list)


@dataclass
class Transcript:
    opening: list[tuple[str, str]] = field(default_factory=list)
    """The role and text of each message before the first call."""
    turns: list[Turn] = field(default_factory=list)


def message_size(text: str) -> int:
    return TOKENS_PER_MESSAGE + estimate_tokens(text)


def read_transcript(entries: list[Any], fields: Fields) -> Transcript:
    """Every entry is a call, except those of the system, the user and tools."""
    objects = [as_object(entry, f"step {number}") for number, entry in enumerate(entries, 1)]
    is_chat = any(_ROLES.get(_role(entry)) == "assistant" for entry in objects)
    reader = _Reader(fields)
    for number, entry in enumerate(objects, 1):
        try:
            reader.read(entry, is_chat=is_chat)
        except InputError as error:
            raise InputError(f"{'message' if is_chat else 'step'} {number}: {error}") from None
    return reader.transcript


class _Reader:
    def __init__(self, fields: Fields) -> None:
        self.transcript = Transcript()
        self._fields = fields
        self._waiting: dict[str, deque[int]] = {}
        """By call id, where the latest turn's `tools` still lack a result."""

    def read(self, entry: Object, *, is_chat: bool) -> None:
        role = _ROLES.get(_role(entry) or (self._fields.label(entry, "agent") or "").lower())
        if role is None and is_chat and "agent" not in self._fields.named:
            raise InputError(
                f"the role is {_role(entry)!r:.60}, not one of {', '.join(_ROLES)}; "
                "if other roles are agents, use `--field agent=role`"
            )
        if role in (None, "assistant"):
            self._call(entry, text_required=not is_chat)
            return
        text = _content(self._fields.get(entry, "text"))
        if not self.transcript.turns:
            self.transcript.opening.append((role, text))
        elif role == "tool":
            self._result(as_text(entry.get("name")) or role, text, as_text(entry.get("tool_call_id")))
        else:
            self._result(role, text)

    def _call(self, entry: Object, *, text_required: bool) -> None:
        fields, requests = self._fields, _tool_calls(entry)
        text = _content(fields.get(entry, "text", required=text_required and not requests))
        text = text or as_text(entry.get("refusal"))
        sent = text + "".join(f"{use.name}{use.arguments}" for _, use in requests)
        failed_tests = fields.get(entry, "failed_tests")
        if isinstance(failed_tests, int | float):
            raise InputError(
                f"`failed_tests` must quote the tests that failed, not be {as_text(failed_tests):.60}; "
                "leave it unread with `--field failed_tests=`"
            )
        turn = Turn(
            agent=fields.label(entry, "agent") or "",
            text=text,
            round=fields.label(entry, "round"),
            prompt_tokens=as_count(fields.get(entry, "prompt_tokens"), "prompt_tokens"),
            completion_tokens=as_count(fields.get(entry, "completion_tokens"), "completion_tokens"),
            finish_reason=(fields.label(entry, "finish_reason") or "").lower() or None,
            model=fields.label(entry, "step_model"),
            failed_tests=None if failed_tests is None else _lines(failed_tests),
            written=estimate_tokens(sent + as_text(entry.get("reasoning_content") or entry.get("reasoning"))),
            added=message_size(sent),
            calls_tools=bool(requests),
            tools=[use for _, use in requests],
        )
        self.transcript.turns.append(turn)
        self._waiting = {}
        for at, (call_id, _) in enumerate(requests):
            self._waiting.setdefault(call_id, deque()).append(at)
        if observation := as_text(fields.get(entry, "observation")):
            self._result("observation", observation)

    def _result(self, name: str, text: str, call_id: str | None = None) -> None:
        turn = self.transcript.turns[-1]
        turn.added += message_size(text)
        if call_id is not None and (places := self._waiting.get(call_id)):
            at = places.popleft()
            turn.tools[at] = replace(turn.tools[at], result=text)
        else:
            turn.tools.append(ToolUse(name, result=text))


def _role(entry: Object) -> str:
    """LangChain's messages have it in `type`."""
    role, kind = (as_text(entry.get(key)).strip().lower() for key in ("role", "type"))
    return role or (kind if kind in _ROLES else "")


def _tool_calls(entry: Object) -> list[tuple[str, ToolUse]]:
    older = [entry["function_call"]] if entry.get("function_call") else []
    requests = []
    for item in as_list(entry.get("tool_calls"), "`tool_calls`") or older:
        request = as_object(item, "a tool call")
        function = as_object(request.get("function") or request, "a tool call's `function`")
        use = ToolUse(as_text(function.get("name")) or "tool", as_text(function.get("arguments", function.get("args"))))
        requests.append((as_text(request.get("id")), use))
    return requests


def _content(value: Any) -> str:
    return "\n".join(map(_part, value)) if isinstance(value, list) else as_text(value)


def _part(part: Any) -> str:
    if isinstance(part, dict):
        # Encoded media would count as hundreds of thousands of tokens.
        if part.get("type") in _MEDIA:
            return f"[{part['type']}]"
        part = next((part[key] for key in ("text", "refusal") if key in part), part)
    return as_text(part)


def _lines(value: Any) -> str:
    return "\n".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
