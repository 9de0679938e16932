"""What one task's runs have asked of models and tools, so that no branch asks again."""

import threading
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.jsonl import encode_line
from skipbench.langgraph.messages import Reply
from skipbench.recording import journal
from skipbench.traces.model import ToolUse, Trace


class UnsupportedError(InputError):
    """The graph does something that would make its figures wrong."""


class DeadEndError(InputError):
    """A branch needs a new call of a tool that may write, or the graph fails without the skipped node."""


Owner = tuple[str, int]
"""A task and its rollout."""


class _Entry(msgspec.Struct):
    key: str
    result: Any
    owner: Owner


class ModelReplies:
    """Replies by key. With `path`, each is written there as it arrives, and outlasts a restart."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        entries = journal.recover(path, msgspec.json.Decoder(_Entry).decode, b'{"key":') if path else []
        self.recovered = {entry.key: entry.result for entry in entries}
        self._owners = {entry.owner for entry in entries}
        self.tokens = 0
        """Paid for since this was made."""

    def charge(self, tokens: int) -> None:
        with self._lock:
            self.tokens += tokens

    def keep(self, key: str, result: Any, owner: Owner) -> None:
        if self._path:
            with self._lock:
                journal.append(self._path, encode_line(_Entry(key, result, owner)))

    def discard(self, traces: Iterable[Trace]) -> None:
        """Remove the file, unless an earlier run with a higher limit left replies that `traces` lack."""
        if self._path and self._owners <= {(trace.task_id, trace.rollout) for trace in traces if not trace.failed}:
            self._path.unlink(missing_ok=True)


@dataclass
class Usage:
    """What a node, or a tool within it, has used."""

    replies: list[Reply] = field(default_factory=list)
    tools: list[ToolUse] = field(default_factory=list)
    requests: list[str] = field(default_factory=list)


@dataclass
class Tape:
    """Shared by the runs of one task, which follow one another."""

    owner: Owner
    read_only: Collection[str]
    replies: ModelReplies
    results: dict[str, Any] = field(default_factory=dict)


@dataclass
class Head:
    """One run's place on the tape."""

    tape: Tape
    on_branch: bool
    strict: bool
    """Stop at what cannot be seen. A user's live task is never stopped."""
    asked: Counter[str] = field(default_factory=Counter)
    stopped: InputError | None = None
    """Kept here because a node's own handlers may swallow the exception."""
    outside_fault: bool = False
    """A model or a tool has raised."""
    unanswered: dict[str | None, Exception] = field(default_factory=dict)
    """By node, the error of a model call that no later one there has made up for."""
    lock: threading.Lock = field(default_factory=threading.Lock)

    def stop(self, error: InputError) -> NoReturn:
        self.stopped = self.stopped or error
        raise self.stopped

    def refuse(self, cause: str) -> None:
        if self.strict:
            self.stop(UnsupportedError(f"this graph cannot be recorded: {cause}"))

    def key(self, request: str) -> str:
        """A request that one run makes twice is two calls."""
        if self.stopped:
            raise self.stopped
        with self.lock:
            self.asked[request] += 1
            return digest(self.tape.owner, request, self.asked[request])
