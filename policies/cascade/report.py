"""The cascade's study as paragraphs and tables."""

from collections.abc import Iterator

from skipbench.policies.cascade.study import ROUND_LIMIT, SOURCE_ONLY, TARGETS, Findings, Result
from skipbench.report.text import Line, percent

_Results = dict[tuple[str, str, float], Result]
SOURCES_SHOWN = 8


def report(findings: Findings) -> Iterator[str | list[Line]]:
    results = {(result.scorer, result.design, result.target): result for result in findings.results}
    scorers = list(dict.fromkeys(result.scorer for result in findings.results))
    states = f"Hidden states: {findings.states}." if findings.states else "No hidden states are used."
    yield (
        f"Means over {findings.splits} splits, by the paper's protocol: cross-fitted scores, and tasks split 20/20/60 "
        f"to calibrate, validate and test. {percent(findings.success_rate)} of the episodes succeed. {states}"
    )
    yield list(_aucs(findings))
    yield list(_savings(results, scorers))
    yield (
        "Clopper-Pearson gates and the margin rule, which is no guarantee. met: splits that reach the target; saving: "
        "of generated tokens; +prompt: of all tokens; 1 gate: the best single gate's saving; abst.: splits with no "
        f"abort. {' '.join(_controls(findings))}"
    )
    yield list(_variants(findings, results, scorers[0]))
    yield (
        f"With the {scorers[0]} scorer. conformal: such gates, under the margin rule. paper's: its certified rule, "
        "which is not strict, as it picks among many budgets and counts rollouts as independent; validation holds "
        f"{findings.validation_successes:.0f} successes on average. strict: the leaderboard's certificate, on its "
        "first split and in its cost. more tasks: about the least to record before the target can be certified."
    )


def _aucs(findings: Findings) -> Iterator[Line]:
    yield "AUC before", "running", "succeed", *findings.rounds[0].auc
    for round_ in findings.rounds:
        aucs = ["-" if auc is None else f"{auc:.3f}" for auc in round_.auc.values()]
        yield round_.before, f"{round_.running:,}", f"{round_.successes:,}", *aucs


def _savings(results: _Results, scorers: list[str]) -> Iterator[Line]:
    yield "target", "recall", "sd", "met", "saving", "sd", "+prompt", "1 gate", "abst."
    for scorer in scorers:
        yield [f"-- {scorer} --"]
        for target in TARGETS:
            row, single = results[scorer, "cascade", target], results.get((scorer, "single gate", target))
            recall = percent(row.recall), f"{100 * row.recall_sd:.1f}", f"{row.target_met:.0%}"
            saving = percent(row.saving), f"{100 * row.saving_sd:.1f}", percent(row.total_saving)
            yield f"{target:.2f}", *recall, *saving, percent(single.saving if single else None), f"{row.abstained:.0%}"


def _controls(findings: Findings) -> Iterator[str]:
    if len(findings.sources) > 1:
        mix = [f"{source}: {tasks:,}" for source, tasks in findings.sources.items()]
        shown = ", ".join(mix[:SOURCES_SHOWN]) + ", ..." * (len(mix) > SOURCES_SHOWN)
        yield f'The control "{SOURCE_ONLY}" knows only the group of a task ({shown}).'
    yield f'The control "{ROUND_LIMIT}" gives up all that still run after one round, chosen by the same rule.'


def _variants(findings: Findings, results: _Results, scorer: str) -> Iterator[Line]:
    yield "target", "recall", "saving", "abst.", "more tasks"
    lacking = {ceiling.target: ceiling.more_tasks for ceiling in findings.ceilings}
    for design, heading in (("conformal", "conformal"), ("certified", "paper's certificate")):
        yield [f"-- {heading} --"]
        for target in TARGETS:
            row, more = results[scorer, design, target], lacking[target] if design == "certified" else 0
            yield f"{target:.2f}", percent(row.recall), percent(row.saving), f"{row.abstained:.0%}", _more(more)
    yield ["-- strict certificate --"]
    for strict in findings.strict:
        more_tasks = "unknown" if not (strict.certified or strict.more_tasks) else _more(strict.more_tasks)
        figures = percent(strict.recall), percent(strict.saving), "no" if strict.certified else "yes"
        yield f"{strict.target:.2f}", *figures, more_tasks


def _more(tasks: int | None) -> str:
    return f"{tasks:,}" if tasks else ""
