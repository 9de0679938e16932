"""The sentences around a leaderboard."""

from collections.abc import Iterator, Sequence

from skipbench.replay.cost import Cost
from skipbench.replay.protocol import Protocol
from skipbench.replay.results import Comparison, Row, Setting
from skipbench.report.text import count, percent

MAX_NAMES = 6


def about_traces(setting: Setting, protocol: Protocol) -> Iterator[str]:
    rollouts = f" in {setting.traces:,} rollouts" if setting.traces > setting.tasks else ""
    if protocol.all_tasks:
        use = ", all used to test"
    else:
        use = ": {} to train, {} to calibrate, {} to test".format(*map(count, setting.split.values()))
        last = protocol.seed + protocol.repeats - 1
        use += f" (seeds {protocol.seed}-{last})" if protocol.repeats > 1 else f" (seed {last})"
    yield f"{setting.tasks:,} tasks{rollouts}{use}."
    yield f"Track: {protocol.track}. The full workflow scores {percent(setting.full_accuracy)} on the test tasks."
    if not setting.options:
        advice = " `--track multi` also allows exits and jumps." * (protocol.track == "single")
        yield f"These traces offer nothing to leave out on this track, so every policy runs every step.{advice}"
    if protocol.repeats > 1:
        yield f"Figures are means over {protocol.repeats} splits."
    for cause, traces in setting.left_out.items():
        yield f"Left out for every policy: {traces:,} {'trace' if traces == 1 else 'traces'} with {cause}."
    if setting.tasks_withheld:
        yield "The task text is withheld, so policies read the agents' outputs alone; `--with-tasks` joins it back."
    if setting.estimated_tokens:
        yield "~ marks figures that rest on estimated token counts."
    if setting.rerun_loss and protocol.track != "abort":
        yield (
            f"Sampling noise counts as harm: a second full run does worse on {percent(setting.rerun_loss)} of tasks "
            "with nothing skipped."
        )


def about_rows(setting: Setting, rows: Sequence[Row], protocol: Protocol) -> Iterator[str]:
    ranked = [row for row in rows if row.rank is not None]
    if ranked and ranked[0].coverage and setting.full_accuracy and protocol.track != "abort":
        yield (
            f"A risk of {100 * protocol.risk:g}% of all tasks allows losing up to "
            f"{min(protocol.risk / setting.full_accuracy, 1):.0%} of the solved ones here; "
            f"{ranked[0].policy} lost {percent(ranked[0].loss_of_solved)} of them on the test tasks."
        )
    close = [row.policy for row in ranked[1:] if row.behind_leader_interval and row.behind_leader_interval[0] <= 0]
    if close and ranked[0].coverage and protocol.repeats == 1:
        yield f"These tasks do not tell the saving of {ranked[0].policy} from that of {', '.join(close)}."
    notes: dict[str, list[str]] = {}
    for row in rows:
        if note := f"unavailable: {row.unavailable}" if row.unavailable else row.note:
            notes.setdefault(note, []).append(row.policy)
    for note, names in notes.items():
        yield f"{_listed(names)}: {note.rstrip('.')}."


def _listed(names: Sequence[str]) -> str:
    if len(names) <= MAX_NAMES:
        return ", ".join(names)
    return f"{', '.join(names[: MAX_NAMES // 2])} and {len(names) - MAX_NAMES // 2} more"


def legend(comparison: Comparison) -> Iterator[str]:
    protocol, rows = comparison.protocol, [row for row in comparison.results if not row.unavailable]
    yield "fixes, spoils: tasks that score higher, or lower, with the step than without"
    yield "worse, bound: tasks scored below the full workflow; 95% bound on their share"
    yield f"saving, interval: of {unit(protocol.cost)}, net of the policy's own calls; 95%, paired"
    yield "cover: tasks with a step left out" + "; time: a task's calls, summed" * any(row.latency for row in rows)
    if protocol.repeats > 1:
        yield "cert.: splits with a certificate; on the others a +certified row runs every step"
    if any(row.adapted for row in rows):
        yield "*: adapted, not the authors' own implementation or setting"


def promise(protocol: Protocol) -> str:
    risk = f"{100 * protocol.risk:g}%"
    if protocol.track == "abort":
        claim = f"gives up at most {risk} of the episodes that would have succeeded"
    else:
        claim = f"does worse than the full workflow on at most {risk} of tasks like these"
    return (
        f"Certified means: with 95% confidence, the policy {claim}. That does not cover other kinds of task, "
        "another model, prompt or grader, or the count in any one sample. Each certificate holds singly: picking "
        "the best of several rows, fixed paths included, is itself a selection, so test your pick on fresh tasks."
    )


def unit(cost: Cost) -> str:
    named = {Cost(1, 1): "tokens", Cost(0, 1): "generated tokens"}
    return named.get(cost, f"cost at prices {cost.prompt:g} and {cost.completion:g}")
