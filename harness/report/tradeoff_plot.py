"""The main plot: what each policy saves against what it breaks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Bbox

from skipbench.replay.entrants import CERTIFIED
from skipbench.replay.protocol import Protocol
from skipbench.replay.results import Row
from skipbench.report.drawing import COLOURS, GREEN, GREY, INK, MARKERS, RED, canvas, label, svg, wrapped
from skipbench.report.remarks import unit
from skipbench.stats.bounds import wilson_upper

MAX_FAMILIES = 22
"""In the legend."""
MAX_NAMED = 9
CROWD = 16
"""A family with more rows is drawn small, or it would hide the others."""
MAX_DEPTH = 0.25
"""The height of the part below zero, against that of the part above."""
_PLACES = ((7, 6, "left"), (-7, 6, "right"), (7, -13, "left"), (-7, -13, "right"), (0, 8, "center"), (0, -15, "center"))


class Mark(NamedTuple):
    """A row in the plot's terms: percentages, each with its 95% interval."""

    number: int
    row: Row
    harm: float
    harm_interval: tuple[float, float]
    saving: float
    saving_interval: tuple[float, float]

    @property
    def family(self) -> str:
        return _family(self.row)


def _family(row: Row) -> str:
    """A policy's rows and settings share a symbol. One from a file is named `file.py:Class`."""
    return row.policy.removesuffix(CERTIFIED).rpartition(".py:")[2].partition(":")[0]


def marks(rows: Sequence[Row]) -> list[Mark]:
    """Those that do not lie at the origin. Harm is what the risk limits: reward lost, or on `abort` successes lost."""
    found = []
    for number, row in enumerate(rows):
        if row.saving_interval and row.tasks and (row.coverage or row.saving):
            trials = row.tasks * ((row.full_accuracy or 0) if row.track == "abort" else 1)
            harm = (row.loss_of_solved if row.track == "abort" else row.loss) or 0
            rest, high = wilson_upper([(1 - harm) * max(trials, 1), harm * max(trials, 1)], trials).tolist()
            least, most = row.saving_interval
            harms, savings = (100 - 100 * rest, 100 * high), (100 * least, 100 * most)
            found.append(Mark(number, row, 100 * harm, harms, 100 * (row.saving or 0), savings))
    return found


def tradeoff_plot(
    rows: Sequence[Row],
    protocol: Protocol,
    *,
    name: str,
    beside: Sequence[Row] = (),
    title: str = "",
    description: str | None = None,
) -> str:
    """As SVG. The symbol of `rows[N]` has the id `name-mark-N`, and its intervals `name-bars-N`.

    Plots that are each given the others' rows as `beside` have the same symbol for a policy.
    """
    shown = marks(rows)
    symbols, sizes = _symbols([*rows, *beside]), Counter(mark.family for mark in shown)
    with canvas(name, 10, 5.4) as figure:
        axes = figure.subplots()
        for mark in reversed(shown):
            _draw(axes, mark, symbols[mark.family], name, faint=sizes[mark.family] > CROWD)
        _frame(axes, shown, protocol)
        axes.set_title(wrapped(title, 100))
        keys = {
            "full workflow": axes.plot(0, 0, "*", color=INK, markersize=11, clip_on=False, zorder=2.5)[0],
            "filled: certified": Line2D([], [], color=INK, marker="o", linestyle=""),
            "open: not certified": Line2D([], [], color=INK, marker="o", linestyle="", markerfacecolor="white"),
            "": Line2D([], [], linestyle=""),
        }
        listed = [(key, Line2D([], [], linestyle="", **symbols[key])) for key in sorted(sizes)[:MAX_FAMILIES]]
        names, handles = zip(*keys.items(), *listed, strict=True)
        figure.legend(handles, map(label, names), loc="outside right upper", labelspacing=0.4, handletextpad=0.3)
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        _name_best(axes, shown, symbols)
        return svg(figure, description)


def _symbols(rows: Sequence[Row]) -> dict[str, dict[str, Any]]:
    """The family with the most members, as that of the fixed paths, is grey: a backdrop to the others."""
    members = Counter({row.policy.removesuffix(CERTIFIED): _family(row) for row in rows}.values())
    symbols = {
        family: {"color": COLOURS[at % len(COLOURS)], "marker": MARKERS[at % len(MARKERS)]}
        for at, family in enumerate(sorted(members))
    }
    return symbols | {family: {"color": GREY, "marker": "o"} for family, size in members.most_common(1) if size > 2}


def _draw(axes: Axes, mark: Mark, symbol: dict[str, Any], name: str, *, faint: bool) -> None:
    certified, gap = mark.row.rank is not None, float("nan")
    xs, ys = [*mark.harm_interval, gap, mark.harm, mark.harm], [mark.saving, mark.saving, gap, *mark.saving_interval]
    alpha = 0.08 if faint else 0.3
    axes.plot(xs, ys, color=symbol["color"], linewidth=1, alpha=alpha, gid=f"{name}-bars-{mark.number}")
    look = {"markerfacecolor": symbol["color"] if certified else "white", **symbol}
    look |= {"markersize": 6.5, "markeredgewidth": 1.3, "zorder": 3 + certified}
    look |= {"markersize": 4, "markeredgewidth": 0.9, "zorder": 2.8} if faint else {}
    axes.plot(mark.harm, mark.saving, gid=f"{name}-mark-{mark.number}", **look)


def _frame(axes: Axes, shown: Sequence[Mark], protocol: Protocol) -> None:
    risk = 100 * protocol.risk
    right = 1.04 * max([1.4 * risk, *(mark.harm_interval[1] for mark in shown)])
    axes.set_xlim(-0.02 * right, right)
    squeezed = _scale_savings(axes, [0, 5, *(end for mark in shown for end in mark.saving_interval)])
    axes.axvspan(-right, risk, color=GREEN, alpha=0.05, linewidth=0)
    axes.axvline(risk, color=RED, linewidth=1, linestyle=(0, (5, 3)))
    axes.axhline(0, color=GREY, linewidth=0.8)
    top = risk, axes.get_ylim()[1]
    axes.annotate(f"risk limit {risk:g}%", top, (5, -2), textcoords="offset points", va="top", color=RED)
    all_or_nothing = all(
        abs(mark.harm - 100 * (mark.row.degradations or 0) / (mark.row.tasks or 1)) < 0.1 for mark in shown
    )
    harm = "Successes given up" if protocol.track == "abort" else "Tasks degraded" if all_or_nothing else "Reward lost"
    saving = f"Net saving of {unit(protocol.cost)} (%)" + ", compressed below zero" * squeezed
    axes.set(xlabel=f"{harm} (%)", ylabel=saving)
    axes.grid()


def _scale_savings(axes: Axes, ends: Sequence[float]) -> bool:
    """Whether losses were compressed. One policy whose own calls cost much would otherwise flatten all the rest."""
    low, high = min(ends), max(ends)
    squeeze = max(-low / (MAX_DEPTH * high), 1)
    margin = 0.06 * (high - low / squeeze)
    if squeeze > 1:
        there, back = (lambda y: np.maximum(y, y / squeeze)), (lambda y: np.minimum(y, y * squeeze))
        axes.set_yscale("function", functions=(there, back))
        below, above = (MaxNLocator(bins, steps=[1, 2, 5, 10]) for bins in (3, 8))
        axes.set_yticks(np.union1d(below.tick_values(low, 0), above.tick_values(0, 1.12 * high)))
        axes.axhspan(2 * low - margin * squeeze, 0, color=GREY, alpha=0.08, linewidth=0)
    axes.set_ylim(low - margin * squeeze, high + 2 * margin)
    return squeeze > 1


def _name_best(axes: Axes, shown: Sequence[Mark], symbols: dict[str, dict[str, Any]]) -> None:
    """Name the leader and the rows that no other beats on both counts, where a name covers nothing."""
    unbeaten: list[Mark] = []
    for mark in sorted(shown, key=lambda mark: (-mark.saving, mark.harm)):
        if mark.saving > 0 and (not unbeaten or mark.harm < unbeaten[-1].harm):
            unbeaten.append(mark)
    leader = [mark for mark in shown if mark.row.rank == 1][:1]
    spots = [axes.transData.transform((mark.harm, mark.saving)) for mark in shown]
    used = [Bbox([spot, spot]).padded(4) for spot in spots] + [text.get_window_extent() for text in axes.texts]
    for mark in [*leader, *(mark for mark in unbeaten if mark not in leader)][:MAX_NAMED]:
        look = {"color": symbols[mark.family]["color"], "fontsize": 8.5, "weight": "bold" if mark in leader else None}
        look["bbox"] = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.5}
        for across, up, side in _PLACES:
            at = mark.harm, mark.saving
            text = axes.annotate(label(mark.row.policy), at, (across, up), textcoords="offset points", ha=side, **look)
            box = text.get_window_extent()
            if not box.count_overlaps(used) and axes.bbox.containsx(box.x0) and axes.bbox.containsx(box.x1):
                used.append(box)
                break
            text.remove()
