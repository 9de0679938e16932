"""Gathering traces by setting, without those on which the policies could not all be judged alike."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files as package_files
from itertools import chain
from pathlib import Path

from skipbench import plugins
from skipbench.contracts.choices import Action, Track, allowed
from skipbench.errors import InputError
from skipbench.hidden.store import States, read_states, states_file
from skipbench.traces.model import Trace
from skipbench.traces.points import is_checked
from skipbench.traces.store import FileName, iter_traces
from skipbench.traces.tree import Fork, forks

Source = FileName | Iterable[FileName] | Iterable[Trace]
"""A trace file, several, or traces themselves."""


@dataclass(frozen=True)
class Recording:
    """The usable traces of one setting, ordered by task and rollout so that no result depends on a file's order."""

    setting: str
    traces: list[Trace]
    files: tuple[str, ...]
    left_out: dict[str, int]
    """How many traces are not in `traces`, by cause."""

    def blame(self, cause: str) -> str:
        """A message about these traces as a whole."""
        dropped = "".join(f"; {count:,} left out for {reason}" for reason, count in self.left_out.items())
        return ": ".join(filter(None, (", ".join(self.files), self.setting, cause + dropped)))


def load_recordings(
    source: Source | None = None, *, with_tasks: bool = False, track: Track = "single"
) -> list[Recording]:
    """One per setting, with any hidden states joined in. Raises `InputError` with file, line and cause.

    By default they are the shipped ones. Of those, the ones with no branch serve the abort `track`, and the rest
    the others.
    """
    items = shipped_files() if source is None else [source] if isinstance(source, str | os.PathLike) else list(source)
    if not items:
        raise InputError("there are no traces to compare")
    groups: dict[str, list[Trace]] = {}
    files: dict[str, dict[str, None]] = {}
    states_of = cache(_states_beside)
    for file, trace in _with_files(items):
        states = states_of(file)
        groups.setdefault(trace.setting, []).append(states.attach(trace) if states else trace)
        files.setdefault(trace.setting, {})[file] = None
    if source is None:
        branched = {name for name, traces in groups.items() if any(len(trace.paths) > 1 for trace in traces)}
        groups = {name: traces for name, traces in groups.items() if (name in branched) == (track != "abort")}
        if not groups:
            raise InputError(f"no installed recording was made for the {track} track; name a trace file")
    recordings = []
    for setting, traces in groups.items():
        kept, left_out = _complete(sorted(traces, key=lambda trace: (trace.task_id, trace.rollout)))
        if with_tasks:
            from skipbench.traces import withhold

            kept = withhold.with_tasks(kept)
        recordings.append(Recording(setting, kept, tuple(filter(None, files[setting])), left_out))
    return recordings


def shipped_files() -> list[FileName]:
    """The `*.jsonl.gz` files of every package with a `skipbench.recordings` entry point."""
    folders = [package_files(plugins.load("recordings", name)) for name in sorted(plugins.installed("recordings"))]
    found = [file for folder in folders for file in sorted(map(str, folder.iterdir())) if file.endswith(".jsonl.gz")]
    if not found:
        raise InputError("no recording is installed; name a trace file")
    return [*found]


def _states_beside(file: str) -> States | None:
    return read_states(path) if file and (path := states_file(Path(file))).exists() else None


def _with_files(items: Sequence[FileName | Trace]) -> Iterator[tuple[str, Trace]]:
    given = [item for item in items if isinstance(item, Trace)]
    for (_, task, rollout), count in Counter(trace.key for trace in given).most_common(1):
        if count > 1:
            raise InputError(f"duplicate trace: task {task}, rollout {rollout}")
    opened = [""]

    def opening() -> Iterator[FileName]:
        for item in items:
            if not isinstance(item, Trace):
                opened.append(str(item))
                yield item

    # One reader for all files, as it checks them against each other.
    return ((opened[-1], trace) for trace in chain(given, iter_traces(opening())))


def _complete(traces: list[Trace]) -> tuple[list[Trace], dict[str, int]]:
    graded = [(trace, forks(trace)) for trace in traces if not trace.failed]
    left_out = Counter({"a failed call or grade": len(traces) - len(graded)})
    shapes = {id(shape): shape for _, shape in graded}
    offered: dict[tuple[tuple[Action, ...], str], set[Action]] = {}
    for fork in chain.from_iterable(shapes.values()):
        offered.setdefault((fork.taken, fork.step), set()).update(action for action, _ in fork.options)
    gaps = {
        key: [
            (fork, action)
            for fork in shape
            for action in sorted(offered[fork.taken, fork.step].difference(action for action, _ in fork.options))
        ]
        for key, shape in shapes.items()
    }
    kept = []
    for trace, shape in graded:
        missing = [action for fork, action in gaps[id(shape)] if trace.planned is None and _due(trace, fork, action)]
        if missing:
            left_out[f"no branch for {missing[0]}"] += 1
        else:
            kept.append(trace)
    return kept, dict(+left_out)


def _due(trace: Trace, fork: Fork, action: Action) -> bool:
    """Nothing is planned that the task's risk tier forbids, and an exit only once there is an answer to return."""
    calls = [trace.calls[index] for index in fork.prefix]
    if not allowed(action, track="multi", tier=trace.tier, taken=fork.taken, checked=is_checked(calls)):
        return False
    return action.kind != "exit" or any(call.answer is not None or call.answer_from for call in calls)
