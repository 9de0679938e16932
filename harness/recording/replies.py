"""Paying for each model call once, across branches and across restarts."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

import msgspec

from skipbench.backends.routing import current_task
from skipbench.contracts.backend import Backend, Completion, Request
from skipbench.digest import digest
from skipbench.jsonl import encode_line
from skipbench.recording import journal
from skipbench.recording.models import Models
from skipbench.traces.model import Trace


class _Entry(msgspec.Struct):
    key: str
    completion: Completion
    owner: tuple[str, int] | None = None
    """The task and rollout."""


class Replies:
    """Model replies, each written to a journal beside the trace file the moment it arrives."""

    def __init__(self, models: Models, traces: Path, suffix: str = "calls") -> None:
        self.models = models
        self._path = journal.beside(traces, suffix)
        entries = journal.recover(self._path, msgspec.json.Decoder(_Entry).decode, b'{"key":')
        self._kept = {entry.key: entry.completion for entry in entries}
        self._owners = {entry.owner for entry in entries if entry.owner}
        self._identity = digest(models.name, models.identity())

    async def get(self, backend: Backend, request: Request, task_id: str, rollout: int, asker: str) -> Completion:
        """`asker` names the step or question, so that equal prompts from different agents stay apart."""
        key = digest(self._identity, (task_id, rollout, asker), request)
        if key in self._kept:
            return self._kept.pop(key)
        current_task.set(task_id)
        completion = await self.models.complete(backend, request, key)
        journal.append(self._path, encode_line(_Entry(key, completion, (task_id, rollout))))
        # Lets a cancellation land here, with the reply safe, and other tasks go on if the back end never waits.
        await asyncio.sleep(0)
        return completion

    def discard(self, traces: Iterable[Trace]) -> None:
        """Remove the journal, unless an earlier run with a higher limit left replies that `traces` lack."""
        if self._owners <= {(trace.task_id, trace.rollout) for trace in traces if not trace.failed}:
            self._path.unlink(missing_ok=True)
