"""Comparisons as one HTML page that needs no other file and no network."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import count as numbers
from itertools import groupby
from typing import Any, NamedTuple

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from skipbench.contracts.charts import Chart
from skipbench.contracts.policy import Study
from skipbench.replay.protocol import Protocol
from skipbench.replay.results import Comparison, Row, Setting
from skipbench.report import remarks
from skipbench.report.case_data import CaseData
from skipbench.report.details import facts
from skipbench.report.export import Grid
from skipbench.report.plots import MAX_STEPS, chart_plot, steps_plot
from skipbench.report.text import count, percent
from skipbench.report.titles import Title, short_titles
from skipbench.report.tradeoff_plot import tradeoff_plot
from skipbench.terminal import printable


class _View(NamedTuple):
    """One setting on one track."""

    id: str
    setting: Setting
    protocol: Protocol
    rows: list[Row]
    notes: list[str]
    legend: list[str]
    cases: dict[int, int] | None
    """How many were kept, by position in `rows`."""

    @property
    def leader(self) -> Row | None:
        return next((row for row in self.rows[:1] if row.rank and row.coverage), None)


def as_html(comparisons: Sequence[Comparison]) -> str:
    """The page for one comparison per track. Degraded tasks are listed for those made `with_cases`."""
    data, views = CaseData(), list[_View]()
    skippable = {name for comparison in comparisons for name in comparison.skippable}
    for comparison in comparisons:
        for setting in comparison.settings:
            # A track with nothing to leave out is shown only where the setting has no other.
            if not setting.unavailable and (setting.options or setting.setting not in skippable):
                views.append(_view(f"view-{len(views)}", comparison, setting, data))
    every = [row for view in views for row in view.rows]
    engine = Environment(autoescape=True, undefined=StrictUndefined, finalize=_shown, trim_blocks=True)
    engine.filters |= {"percent": percent, "count": count, "facts": facts, "parts": _parts}
    script, names = _asset("page.js"), map(str, numbers())
    return engine.from_string(_asset("page.html")).render(
        views=views,
        titles=short_titles(view.setting.setting for view in views),
        whole_title=Title.of,
        grids=[grid for grid in map(Grid.of, comparisons) if len(grid.settings) > 1],
        skipped=dict.fromkeys(one.unavailable for each in comparisons for one in each.settings if one.unavailable),
        remarks=remarks,
        tradeoff_plot=lambda view: Markup(tradeoff_plot(view.rows, view.protocol, name=view.id, beside=every)),
        steps_plot=lambda view: Markup(steps_plot(view.setting.steps, remarks.unit(view.protocol.cost), next(names))),
        chart_plot=lambda chart: Markup(chart_plot(chart, next(names))),
        max_steps=MAX_STEPS,
        data=Markup(data.packed()),
        style=Markup(_asset("page.css")),
        script=Markup(script),
        script_hash=Markup(base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()),
    )


def _view(name: str, comparison: Comparison, setting: Setting, data: CaseData) -> _View:
    every = [row for row in comparison.results if row.setting == setting.setting]
    rows, kept = [row for row in every if not row.unavailable], comparison.cases.get(setting.setting)
    sizes = {}
    for number, row in enumerate(rows):
        if kept and (cases := kept.get(row.policy)):
            data.add(f"{name}-{number}", cases)
            sizes[number] = len(cases)
    notes, legend = remarks.about_rows(setting, every, comparison.protocol), remarks.legend(comparison)
    return _View(name, setting, comparison.protocol, rows, [*notes], [*legend], None if kept is None else sizes)


def _parts(study: Study) -> Iterator[tuple[str, list[Any]]]:
    """Runs of paragraphs, tables or charts, so that neighbouring charts can stand side by side."""

    def kind(part: object) -> str:
        return "text" if isinstance(part, str) else "chart" if isinstance(part, Chart) else "table"

    return ((name, list(parts)) for name, parts in groupby(study.report, kind))


def _shown(value: object) -> object:
    return printable(value) if type(value) is str else value


def _asset(name: str) -> str:
    return (files("skipbench.report") / name).read_text("utf-8")
