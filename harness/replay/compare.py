"""Ranking policies on recorded traces."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from skipbench.errors import InputError
from skipbench.replay import hindsight
from skipbench.replay.cases import Case
from skipbench.replay.entrants import Entrant, Policies, entrants
from skipbench.replay.forest import Forest
from skipbench.replay.judging import Judge
from skipbench.replay.metrics import task_mean
from skipbench.replay.protocol import Protocol
from skipbench.replay.recordings import Recording, Source, load_recordings
from skipbench.replay.repeats import mean, mean_row
from skipbench.replay.results import Comparison, Hindsight, Row, Setting
from skipbench.replay.split import Split, TooFewTasksError, split
from skipbench.replay.studies import run_studies
from skipbench.replay.threads import one_blas_thread
from skipbench.traces.model import Trace

__all__ = ["Comparison", "Protocol", "Row", "compare"]


@one_blas_thread()
def compare(
    traces: Source | None = None,
    policies: Policies | None = None,
    protocol: Protocol | None = None,
    *,
    with_tasks: bool = False,
    with_cases: bool = False,
    progress: Callable[[str], None] = lambda work: None,
) -> Comparison:
    """Replay `policies` on `traces`: by default every installed policy, on the shipped recordings for the track.

        compare("traces.jsonl", ["fixed", "lw2s"], Protocol(track="multi")).row("lw2s+certified").saving

    `with_tasks` joins withheld task text back from the benchmarks, and `progress` is told what is being replayed.
    `with_cases` keeps the degraded traces and their decisions, for a report.
    Raises `InputError` for a bad file, a mistyped policy, or if no setting has enough tasks. A policy that fails gets a
    row that says so.
    """
    protocol = protocol or Protocol()
    field = entrants(policies, protocol.track)
    result = Comparison([], [], protocol)
    unmatched: list[dict[str, str]] = []
    for recording in load_recordings(traces, with_tasks=with_tasks, track=protocol.track):
        forest = Forest.grow(recording.traces, protocol.track, protocol.cost)
        if traces is None and not forest.actions:
            continue
        sizes, options = (len(forest.task_ids), len(forest.traces)), tuple(map(str, forest.actions))
        setting = Setting(recording.setting, recording.files, *sizes, recording.left_out, options)
        result.settings.append(setting)
        cases = result.cases.setdefault(recording.setting, {}) if with_cases else None
        try:
            rows, missing = _judge(recording, forest, field, protocol, setting, cases, progress)
        except TooFewTasksError as error:
            setting.unavailable = recording.blame(str(error))
            continue
        result.results += _ranked(rows)
        unmatched.append(missing)
    if not result.settings:
        raise InputError(f"no installed recording has anything to leave out on the {protocol.track} track")
    if not unmatched:
        raise InputError("\n".join(setting.unavailable or "" for setting in result.settings))
    for name, message in unmatched[0].items():
        if all(name in missing for missing in unmatched):
            raise InputError(message)
    return result


def _judge(
    recording: Recording,
    forest: Forest,
    field: Sequence[Entrant],
    protocol: Protocol,
    setting: Setting,
    cases: dict[str, list[Case]] | None,
    progress: Callable[[str], None],
) -> tuple[list[Row], dict[str, str]]:
    """The rows, and the family members that were not found. `cases` and the rest of `setting` are filled in."""
    rows: dict[str, list[Row]] = defaultdict(list)
    bounds: dict[str, list[Hindsight]] = defaultdict(list)
    sizes, accuracies = [], []

    def announced(seed: int) -> Iterator[Entrant]:
        for entrant in field:
            progress(f"{entrant.name}, seed {seed}, {setting.setting}")
            yield entrant

    if not forest.traces:
        raise TooFewTasksError("no task is left to judge on")
    for seed in range(protocol.seed, protocol.seed + protocol.repeats):
        parts = Split(forest, forest, forest) if protocol.all_tasks else split(forest, seed)
        judge = Judge(recording, parts, protocol, seed, cases if seed == protocol.seed else None)
        for row in judge.rows(announced(seed)):
            rows[row.policy].append(row)
        for bound in hindsight.bounds(parts.test):
            bounds[bound.name].append(bound)
        sizes.append({name: len(part.task_ids) for name, part in parts._asdict().items()})
        accuracies.append(task_mean(parts.test, parts.test.roots["reward"]))
    setting.split = {} if protocol.all_tasks else {**mean(sizes)}
    setting.full_accuracy, setting.hindsight = mean(accuracies), [mean(same) for same in bounds.values()]
    setting.steps, setting.rerun_loss = hindsight.step_values(forest), hindsight.rerun_loss(forest)
    setting.tasks_withheld = any(trace.task is None for trace in forest.traces)
    setting.estimated_tokens = any(map(_has_estimates, forest.traces))
    setting.studies = {} if protocol.all_tasks else run_studies(field, forest, protocol.seed, progress)
    merged = [mean_row(same, protocol.repeats) if protocol.repeats > 1 else same[0] for same in rows.values()]
    return merged, judge.unmatched


def _has_estimates(trace: Trace) -> bool:
    return any(call.estimated for call in trace.calls) or any(consult.estimated for consult in trace.consults)


def _ranked(rows: list[Row]) -> list[Row]:
    """Certified rows by saving, then the others by saving, then the unavailable. Equal savings share a rank."""
    savings = sorted((row.saving or 0 for row in rows if row.rank is not None and row.certified), reverse=True)
    for row in rows:
        row.rank = savings.index(row.saving or 0) + 1 if row.rank is not None and row.certified else None
    return sorted(rows, key=lambda row: (bool(row.unavailable), row.rank is None, -(row.saving or 0), row.policy))
