"""Everything else that is known about a row."""

from collections.abc import Iterator, Mapping
from typing import Any

from skipbench.replay.results import Row
from skipbench.report.text import count, paragraph, percent, span

MAX_ITEMS = 8


def details_of(row: Row, width: int) -> list[str]:
    return paragraph(row.policy, width) + [line for text in facts(row) for line in paragraph(text, width, "  ", "  ")]


def facts(row: Row) -> list[str]:
    texts = [
        *filter(None, [row.note]),
        f"improved: {count(row.improved)} tasks; loss: {percent(row.loss)} of all tasks, "
        f"{percent(row.loss_of_solved)} of solved ones",
        f"change in accuracy: {span(row.accuracy_change_interval)} points",
    ]
    if row.mcnemar_p is not None:
        texts[-1] += f"; McNemar p {row.mcnemar_p:.3g}, after Holm {row.holm_p:.3g}"
    if row.saving_sd is not None:
        texts.append(f"standard deviation of the saving over {row.splits} splits: {100 * row.saving_sd:.1f} points")
    if (test := row.certificate) and test.candidates:
        texts.append(
            f"certificate: {test.passed} of {len(test.candidates)} candidates passed; loss {count(test.loss)} in "
            f"{test.tasks:,} tasks, {test.method} p {test.p_value:.3g}"
        )
        if test.passed > 1:
            texts.append(f"deployed: {test.candidates[test.passed - 1]}")
    return [*texts, *_described("paths", row.paths), *_described("diagnostics", row.diagnostics)]


def _described(name: str, figures: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for the plain values of `figures`, and one for each mapping within it."""
    plain = [f"{key}={_shown(value)}" for key, value in figures.items() if not isinstance(value, Mapping | None)]
    if plain:
        yield f"{name}: {', '.join(plain)}"
    for key, value in figures.items():
        if isinstance(value, Mapping):
            yield from _described(f"{name}.{key}", value)


def _shown(value: Any) -> str:
    if isinstance(value, list) and len(value) > MAX_ITEMS:
        return f"{len(value):,} items (listed by --json)"
    if isinstance(value, list):
        return f"[{', '.join(map(_shown, value))}]"
    if isinstance(value, float):
        return count(value) if abs(value) >= 100 else f"{value:.3g}"
    return "-" if value is None else str(value)
