"""One table of policies by settings, as Markdown, CSV or LaTeX."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from skipbench.replay.results import Comparison, Row
from skipbench.report.remarks import unit
from skipbench.report.text import count, one_line, percent
from skipbench.report.titles import short_titles

# What a page of LaTeX's `article` class holds at a size that can still be read.
PAGE_SETTINGS = 2
PAGE_POLICIES = 42

_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", '"': "{''}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
_CSV_FIGURES = (
    *("saving", "saving_low", "saving_high", "accuracy", "accuracy_change_low", "accuracy_change_high"),
    *("degradations", "degradation_bound", "tasks", "certified", "estimated_tokens"),
)


class Grid(NamedTuple):
    """One track's rows."""

    track: str
    settings: list[str]
    rows: dict[str, list[Row | None]]
    """By policy, a row for each setting; None where it has no result there."""
    adapted: set[str]
    estimated: set[str]
    """The settings whose token counts are estimates."""
    caption: str

    @classmethod
    def of(cls, comparison: Comparison) -> "Grid":
        """Beside other settings, one with nothing to leave out on the track gets no column."""
        compared = [setting for setting in comparison.settings if not setting.unavailable]
        settings = [setting.setting for setting in [one for one in compared if one.options] or compared]
        results = (row for row in comparison.results if row.setting in settings and not row.unavailable)
        found = {(row.policy, row.setting): row for row in results}
        rows = {policy: [found.get((policy, name)) for name in settings] for policy, _ in found}
        adapted = {row.policy for row in found.values() if row.adapted}
        estimated = {setting.setting for setting in comparison.settings if setting.estimated_tokens}
        protocol = comparison.protocol
        caption = (
            f"Track: {protocol.track}. Saving of {unit(protocol.cost)} in percent, with its 95% interval; then the "
            f"test tasks degraded, with the 95% upper bound on their share. Bold: certified at risk "
            f"{100 * protocol.risk:g}%."
        )
        caption += f" Means over {protocol.repeats} splits." * (protocol.repeats > 1)
        caption += " *: adapted." * bool(adapted) + " ~: estimated token counts." * bool(estimated)
        return cls(protocol.track, settings, rows, adapted, estimated, caption)

    def pages(self) -> Iterator["Grid"]:
        """Parts that each fit on a page, without the policies that have no result in them."""
        for left in range(0, len(self.settings), PAGE_SETTINGS):
            columns = slice(left, left + PAGE_SETTINGS)
            rows = [(policy, row[columns]) for policy, row in self.rows.items() if any(row[columns])]
            for top in range(0, len(rows), PAGE_POLICIES):
                yield self._replace(settings=self.settings[columns], rows=dict(rows[top : top + PAGE_POLICIES]))

    def label(self, policy: str) -> str:
        return policy + "*" * (policy in self.adapted)

    def saving(self, row: Row) -> str:
        return "~" * (row.setting in self.estimated) + with_interval(row.saving, row.saving_interval)

    @staticmethod
    def harm(row: Row) -> str:
        return f"{count(row.degradations)}/{count(row.tasks)} ({percent(row.degradation_bound)})"


def with_interval(share: float | None, interval: tuple[float, float] | None) -> str:
    """In percent, without the sign."""
    return "{:z.1f} [{:z.1f}, {:z.1f}]".format(*(100 * value for value in (share or 0, *(interval or (0, 0)))))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", one_line(text))


def as_markdown(comparisons: Sequence[Comparison]) -> str:
    def lines(grid: Grid) -> Iterator[list[str]]:
        yield ["Policy", *(f"{markdown_text(name)}: {what}" for name in grid.settings for what in ("saving", "worse"))]
        yield ["---", *["--:"] * 2 * len(grid.settings)]
        yield from _body(grid, markdown_text, lambda figures: figures.replace("~", r"\~"), "**{}**")

    return "\n".join(
        "".join(f"| {' | '.join(line)} |\n" for line in lines(grid)) + f"\n{markdown_text(grid.caption)}\n"
        for grid in map(Grid.of, comparisons)
    )


def as_latex(comparisons: Sequence[Comparison]) -> str:
    def text(value: str) -> str:
        return re.sub("-(?=-)", "-{}", one_line(value).translate(_LATEX))

    titles = short_titles(setting.setting for comparison in comparisons for setting in comparison.settings)

    def figures(value: str) -> str:
        return value.replace("%", r"\%").replace("-", "$-$").replace("~", r"$\sim$")

    def lines(grid: Grid) -> Iterator[str]:
        yield from (r"\begin{table*}[tp]", r"\centering\footnotesize")
        yield rf"\caption{{{text(grid.caption)}}}\smallskip"
        # Shrunk if it is wider than the text, and never enlarged.
        yield r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
        yield from (rf"\begin{{tabular}}{{@{{}}l{'rr' * len(grid.settings)}@{{}}}}", r"\toprule")
        for at in range(3):
            # Benchmark, workflow and model each get a line, or the columns would not fit on a page.
            names = (text(titles[name][at]) for name in grid.settings)
            yield "".join(rf" & \multicolumn{{2}}{{c}}{{{name}}}" for name in names) + r" \\"
        yield from ("Policy" + " & Saving & Worse" * len(grid.settings) + r" \\", r"\midrule")
        yield from (" & ".join(line) + r" \\" for line in _body(grid, text, figures, r"\textbf{{{}}}"))
        yield from (r"\bottomrule", r"\end{tabular}}", r"\end{table*}")

    tables = (line for comparison in comparisons for page in Grid.of(comparison).pages() for line in lines(page))
    return "\n".join([r"% Needs \usepackage{booktabs,graphicx} and \usepackage[T1]{fontenc}.", *tables, ""])


def as_csv(comparisons: Sequence[Comparison]) -> str:
    """A column per setting and figure. Shares are fractions."""

    def text(value: str) -> str:
        # A spreadsheet would run a cell that starts like a formula.
        return re.sub("^(?=[=+@-])", "'", one_line(value))

    def figures(grid: Grid, row: Row | None) -> list[float | None]:
        if not (row and row.saving_interval and row.accuracy_change_interval):
            return [None] * len(_CSV_FIGURES)
        gains = row.saving, *row.saving_interval, row.accuracy, *row.accuracy_change_interval
        harm = row.degradations, row.degradation_bound, row.tasks
        return [*gains, *harm, row.certified + 0, int(row.setting in grid.estimated)]

    grids, file = list(map(Grid.of, comparisons)), io.StringIO()
    settings = dict.fromkeys(name for grid in grids for name in grid.settings)
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(["track", "policy", "adapted", *(text(f"{name} {f}") for name in settings for f in _CSV_FIGURES)])
    for grid in grids:
        for policy, rows in grid.rows.items():
            by_setting = dict(zip(grid.settings, rows, strict=True))
            cells = (cell for name in settings for cell in figures(grid, by_setting.get(name)))
            writer.writerow([grid.track, text(policy), int(policy in grid.adapted), *cells])
    return file.getvalue()


def _body(grid: Grid, text: Callable[[str], str], figures: Callable[[str], str], bold: str) -> Iterator[list[str]]:
    for policy, rows in grid.rows.items():
        line = [text(grid.label(policy))]
        for row in rows:
            style = bold if row and row.rank is not None else "{}"
            line += [style.format(figures(grid.saving(row))), figures(grid.harm(row))] if row else ["n/a"] * 2
        yield line
