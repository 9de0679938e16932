"""The trace file that a recording grows."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from skipbench.errors import InputError, TaskFailedError
from skipbench.jsonl import encode_line, is_gzip, read_jsonl, write_jsonl
from skipbench.recording import journal
from skipbench.traces.model import Trace
from skipbench.traces.store import decode_trace

Key = tuple[str, str, int]


class Output:
    """Finished traces are appended at once. Gzip cannot be appended to safely, so it gets a plain journal."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._journal = _journal_of(path)
        self.traces = stored_traces(path, journal.recover)
        # Other commands read only the file itself, and this run may yet be refused.
        if self._journal != path and self._journal.exists():
            self.rewrite()

    def add(self, trace: Trace) -> None:
        line = encode_line(trace)
        try:
            decode_trace(line)
        except (msgspec.DecodeError, InputError) as error:
            raise TaskFailedError(f"its trace could not be read back, so it is not stored: {error}") from None
        journal.append(self._journal, line)
        self.traces[trace.key] = trace

    def rewrite(self) -> None:
        """Replace the file with `traces`, in an order that does not depend on which finished first."""
        if self.traces or self.path.exists():
            write_jsonl(self.path, (self.traces[key] for key in sorted(self.traces)))
        if self._journal != self.path:
            self._journal.unlink(missing_ok=True)


def stored_traces(path: Path, read: Callable[..., list[Trace]] = journal.read) -> dict[Key, Trace]:
    """What the file and its journal hold, if they exist."""
    packed = [trace for _, trace in read_jsonl(path, decode_trace)] if is_gzip(path) and path.exists() else []
    appended = read(_journal_of(path), decode_trace, b'{"format":1,"task_id":')
    # A kill between packing the journal and removing it leaves a trace in both, which is no duplicate.
    return _by_key(path, packed) | _by_key(_journal_of(path), appended)


def _journal_of(path: Path) -> Path:
    return journal.beside(path, "journal") if is_gzip(path) else path


def _by_key(path: Path, traces: list[Trace]) -> dict[Key, Trace]:
    found: dict[Key, Trace] = {}
    for trace in traces:
        if found.setdefault(trace.key, trace) is not trace:
            raise InputError(f"{path}: task {trace.task_id}, rollout {trace.rollout} is in it twice; remove one")
    return found
