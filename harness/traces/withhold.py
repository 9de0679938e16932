"""Taking a benchmark's text out of traces so that they can be published, and putting it back."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from msgspec.structs import replace

from skipbench.digest import digest
from skipbench.tasks import with_benchmarks
from skipbench.traces.model import Trace

# Models quote their task. A run of this many characters is a quotation, and shorter ones are common words.
QUOTE_CHARS = 48
# A whole line of the task, such as a test, is a quotation from this length on.
LINE_CHARS = 16

_OPEN, _CLOSE = "\u27e6", "\u27e7"
_MARK = re.compile(rf"{_OPEN}(?:(\d{{1,9}}):(\d{{1,9}}))?{_CLOSE}")
_SHORT_LINE = re.compile(rf"^\S.{{{LINE_CHARS - 2},{QUOTE_CHARS - 2}}}\S(?=\s?$)", re.MULTILINE)


def withhold(trace: Trace) -> Trace:
    """`trace` without its task, and with each quotation of it replaced by the place where it stands in the task."""
    task = trace.task
    if task is None:
        return trace
    hidden = _rewritten(trace, cache(_Quotable(task).without_quotes))
    return replace(hidden, task=None, task_hash=digest(task))


def restore(trace: Trace, task: str) -> Trace:
    """The inverse of `withhold`."""
    if trace.task is not None:
        return trace

    def quoted(mark: re.Match[str]) -> str:
        return task[int(mark[1]) : int(mark[2])] if mark[1] else _OPEN

    return replace(_rewritten(trace, lambda text: _MARK.sub(quoted, text)), task=task)


def with_tasks(traces: Iterable[Trace]) -> list[Trace]:
    """`traces` in order, with any withheld text joined back from the benchmark by id and checked against its hash."""
    traces = list(traces)
    withheld = with_benchmarks(trace for trace in traces if trace.task is None)
    texts = {trace.key: task.text for _, pairs in withheld for trace, task in pairs}
    return [restore(trace, texts[trace.key]) if trace.task is None else trace for trace in traces]


class _Quotable:
    """The pieces of one task that count as quotations."""

    def __init__(self, task: str) -> None:
        self._task = task
        self._starts: dict[int, dict[str, int]] = {}
        """Where each piece first starts, by its length."""
        spans = [(at, at + QUOTE_CHARS) for at in range(len(task) - QUOTE_CHARS + 1)]
        spans += [line.span() for line in _SHORT_LINE.finditer(task)]
        for start, end in spans:
            self._starts.setdefault(end - start, {}).setdefault(task[start:end], start)
        self._openings = {task[start : start + LINE_CHARS] for start, _ in spans}

    def without_quotes(self, text: str) -> str:
        task, openings = self._task, self._openings
        pieces, done = [], 0
        for at in [at for at in range(len(text) - LINE_CHARS + 1) if text[at : at + LINE_CHARS] in openings]:
            if at >= done and (start := self._start_of(text, at)) is not None:
                pieces.append(_escaped(text[done:at]))
                done, end = at, start
                while end < len(task) and done < len(text) and task[end] == text[done]:
                    end, done = end + 1, done + 1
                pieces.append(f"{_OPEN}{start}:{end}{_CLOSE}")
        return "".join([*pieces, _escaped(text[done:])])

    def _start_of(self, text: str, at: int) -> int | None:
        found = (starts.get(text[at : at + size]) for size, starts in self._starts.items())
        return next((start for start in found if start is not None), None)


def _escaped(text: str) -> str:
    """An empty mark stands for the bracket itself, so that restoring is exact."""
    return text.replace(_OPEN, _OPEN + _CLOSE)


def _rewritten(trace: Trace, change: Callable[[str], str]) -> Trace:
    def deep(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: deep(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(deep, value))
        return change(value) if isinstance(value, str) else value

    calls = [
        replace(
            call,
            text=change(call.text),
            signals=deep(call.signals),
            tools=tuple(replace(use, arguments=deep(use.arguments), result=deep(use.result)) for use in call.tools),
        )
        for call in trace.calls
    ]
    paths = [replace(path, response=deep(path.response)) for path in trace.paths]
    consults = [replace(consult, texts=deep(consult.texts)) for consult in trace.consults]
    return replace(trace, calls=tuple(calls), paths=tuple(paths), consults=tuple(consults), error=deep(trace.error))
