"""Regenerate docs/leaderboard.md and the README's plot from the shipped recordings, or check that they are current."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click
from claims import FAILS, HOLDS, UNDECIDED, Claim, Rows, above, las_claims, lw2s_claims, overall, pooled_lw2s_claims
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from skipbench import plugins
from skipbench.atomic import replacing
from skipbench.contracts.choices import Track
from skipbench.errors import InputError, SkipbenchError
from skipbench.replay.compare import Comparison, Protocol, Row, compare
from skipbench.replay.entrants import entrants
from skipbench.replay.recordings import shipped_files
from skipbench.replay.results import Setting
from skipbench.report.export import markdown_text, with_interval
from skipbench.report.status import status_line
from skipbench.report.text import count, percent
from skipbench.report.titles import Title, short_titles
from skipbench.report.tradeoff_plot import tradeoff_plot
from skipbench.terminal import note
from skipbench.traces.store import FileName, iter_traces

HERE = Path(__file__).resolve().parent
PAGE, PLOT = "leaderboard.md", "leaderboard.svg"
TRACKS: tuple[Track, ...] = ("single", "multi")
PAPERS = (("LW2S", lw2s_claims, TRACKS[0]), ("LAS", las_claims, TRACKS[1]))
PLOTTED: Track = "multi"
PLOTTED_SETTING = "mbpp/five-role/ibm-granite/granite-4.0-350m"
_SIZE = re.compile(r"(?<![\w.])(\d+(?:\.\d+)?)([mb])\b", re.IGNORECASE)
_DECIMAL = re.compile(r"(-?\d+\.\d+)")


@dataclass(frozen=True)
class Entry:
    """One setting's results."""

    setting: Setting
    name: Title
    models: list[str]
    rows: dict[Track, Rows]
    """For the tracks on which the workflow has something to leave out."""
    missing: list[str]
    """The policies with no result on some track."""

    @property
    def title(self) -> str:
        return ", ".join(self.name)

    @property
    def skip_branches(self) -> list[str]:
        return [option.removeprefix("skip:") for option in self.setting.options if option.startswith("skip:")]

    def best(self, track: Track, *, fixed: bool) -> Row | None:
        """The certified row that saves most, among the fixed paths or among the policies that read the task."""
        rows = (row for row in self.rows[track].values() if row.rank and row.coverage)
        return next((row for row in rows if row.policy.startswith("fixed:") == fixed), None)

    def winner(self, track: Track) -> str:
        fixed, adaptive = self.best(track, fixed=True), self.best(track, fixed=False)
        if not (fixed and adaptive):
            return "fixed" if fixed else "adaptive" if adaptive else "neither"
        verdict = above(adaptive.saving_interval, fixed.saving_interval)
        return {HOLDS: "adaptive", FAILS: "fixed", UNDECIDED: "too close to call"}[verdict]


def _claims(entries: Sequence[Entry]) -> dict[str, dict[Title, list[Claim]]]:
    """By paper and setting, where there are any."""
    papers = {
        paper: {entry.name: list(judge(*entry.name[:2], entry.rows.get(track, {}))) for entry in entries}
        for paper, judge, track in PAPERS
    }
    # One setting per benchmark, so that no task counts twice.
    pool = {entry.name.benchmark: entry.rows.get("single") for entry in entries if entry.name.workflow == "five-role"}
    if len(pooled := list(filter(None, pool.values()))) > 1:
        name = Title("pooled", "five-role", f"{len(pooled)} benchmarks")
        papers["LW2S"][name] = list(pooled_lw2s_claims(pooled))
    return {paper: {name: found for name, found in claims.items() if found} for paper, claims in papers.items()}


def _by_text(claims: dict[Title, list[Claim]]) -> dict[str, dict[Title, Claim]]:
    table: dict[str, dict[Title, Claim]] = {}
    for name, found in claims.items():
        for claim in found:
            table.setdefault(claim.text, {})[name] = claim
    return table


def generate(files: Sequence[FileName]) -> dict[str, str]:
    """The text of each generated file, by name."""
    models, branched = _survey(files)
    comparisons = {track: _compare(branched, track) for track in TRACKS}
    settings = [setting for setting in comparisons[PLOTTED].settings if not setting.unavailable]
    titles = short_titles(setting.setting for setting in settings)
    entries = [_entry(one, titles[one.setting], models[one.setting], comparisons) for one in settings]
    shown = max(entries, key=lambda entry: (entry.setting.setting == PLOTTED_SETTING, entry.setting.tasks))
    engine = Environment(loader=FileSystemLoader(HERE), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    engine.filters |= {"text": markdown_text, "percent": percent, "count": count, "interval": with_interval}
    engine.filters |= {"by_text": _by_text, "overall": overall}
    page = engine.get_template(f"{PAGE}.jinja").render(
        entries=entries, shown=shown, plot=PLOT, plotted=PLOTTED, claims=_claims(entries)
    )
    rows = list(shown.rows[PLOTTED].values())
    figures = "; ".join(f"{row.policy} saves {percent(row.saving)}, {count(row.degradations)} worse" for row in rows)
    title = f"{shown.title}: {count(rows[0].tasks)} test tasks, {PLOTTED} track, 95% intervals"
    plot = tradeoff_plot(
        rows, comparisons[PLOTTED].protocol, name="plot", title=title, description=f"{title}. {figures}"
    )
    return {PAGE: page.rstrip() + "\n", PLOT: plot}


def _survey(files: Sequence[FileName]) -> tuple[dict[str, list[str]], list[FileName]]:
    """Each setting's models with their sizes, and the files that record something to skip."""
    steps: dict[str, dict[str, dict[str, None]]] = {}
    branched: dict[FileName, None] = {}
    for file in files:
        for trace in iter_traces([file]):
            if len(trace.paths) > 1:
                branched[file] = None
                models = steps.setdefault(trace.setting, {trace.main_model: {}})
                for call in trace.calls:
                    if call.model:
                        models.setdefault(call.model, {})[call.step] = None
    return {name: [_described(*item) for item in models.items()] for name, models in steps.items()}, list(branched)


def _described(model: str, steps: dict[str, None]) -> str:
    size = _SIZE.search(model)
    if not size:
        raise InputError(f"the page states each model's size, and the name {model!r} gives none")
    return f"{model} ({size[1]}{size[2].upper()} parameters)" + f" as {', '.join(steps)}" * bool(steps)


def _compare(files: Sequence[FileName], track: Track) -> Comparison:
    """With this package's policies alone, so that the page does not depend on what else is installed."""
    own = {name for name, entry in plugins.installed("policies").items() if entry.module.startswith("skipbench.")}
    names = [entrant.name for entrant in entrants(None, track) if entrant.name in own]
    with status_line() as show:
        comparison = compare(files, names, Protocol(track), with_tasks=True, progress=show)
    for row in comparison.results:
        if row.unavailable and row.setting in comparison.skippable:
            note(f"no result for {row.policy} on {row.setting}, {track} track: {row.unavailable}")
    return comparison


def _entry(setting: Setting, name: Title, models: list[str], comparisons: dict[Track, Comparison]) -> Entry:
    rows = {
        track: [row for row in comparison.results if row.setting == setting.setting]
        for track, comparison in comparisons.items()
        if setting.setting in comparison.skippable
    }
    missing = sorted({row.policy for same in rows.values() for row in same if row.unavailable})
    available = {track: {row.policy: row for row in same if not row.unavailable} for track, same in rows.items()}
    return Entry(setting, name, models, {**available}, missing)


def differences(old: str, new: str) -> list[str]:
    """The lines that differ by more than one in the last digit of a decimal, which another machine's sums may."""

    def same(one: str, other: str) -> bool:
        ones, others = _DECIMAL.split(one), _DECIMAL.split(other)
        return ones[::2] == others[::2] and all(
            abs(float(a) - float(b)) < 1.5 * 10 ** -len(a.partition(".")[2])
            for a, b in zip(ones[1::2], others[1::2], strict=True)
        )

    # The last pair tells of lines that only one of them has.
    pairs = zip([*old.splitlines(), "(end)"], [*new.splitlines(), "(end)"], strict=False)
    return [f"- {one}\n+ {other}" for one, other in pairs if not same(one, other)]


def _content(name: str, text: str) -> str:
    """The geometry of a plot depends on fonts and on matplotlib's release, so its description stands for it."""
    return "".join(re.findall("<dc:description>(.*?)</", text, re.DOTALL)).replace("; ", "\n") if name == PLOT else text


@click.command(help=__doc__)
@click.argument("traces", nargs=-1)
@click.option("--check", is_flag=True, help="Write nothing, and exit with 1 if a file is stale.")
@click.option("--folder", type=click.Path(path_type=Path), default=HERE.parent, help="Where the files are.")
def main(traces: tuple[str, ...], check: bool, folder: Path) -> None:
    try:
        generated = generate(traces or shipped_files())
    except SkipbenchError as error:
        note(f"error: {error}")
        sys.exit(error.exit_code)
    stale = False
    for name, text in generated.items():
        path = folder / name
        if check:
            old = path.read_text("utf-8") if path.exists() else ""
            if changes := differences(_content(name, old), _content(name, text)):
                note("\n".join([f"{path} is stale; run `python docs/generate/leaderboard.py`", *changes[:10]]))
                stale = True
        else:
            with replacing(path) as file:
                file.write(text.encode())
    sys.exit(int(stale))


if __name__ == "__main__":
    main()
