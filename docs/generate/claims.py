"""The papers' claims, each judged by a rule on our figures. No verdict is written by hand."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from skipbench.replay.results import Interval, Row
from skipbench.report.export import with_interval
from skipbench.report.text import count, percent
from skipbench.stats.bounds import wilson_upper

HOLDS, FAILS, UNDECIDED, MIXED = "holds", "does not hold", "undecided", "mixed"

# By benchmark. LW2S used Qwen2.5-7B; of its two slices of MBPP, the lower saving is the one to reach.
LW2S_SAVING = {
    "mbpp": (0.285, "28.5% and 31.2% on MBPP"),
    "mmlu": (0.086, "8.6% on MMLU"),
    **dict.fromkeys(("math", "math500"), (0.251, "25.1% on MATH")),
}
LW2S_DEBATE_SAVING = {"mbpp": (0.1665, "16.65% on MBPP with debate-refine")}
LW2S_DEGRADED = 0.01
LAS_SAVING = {"mbpp": (0.634, "63.4% on MBPP"), "gsm8k": (0.509, "50.9% on GSM8K")}
LAS_ACCURACY_LOSS = 0.014
ROUTERS = {
    "RouteLLM": ("routellm-mf", "routellm-sw", "routellm-bert"),
    "GraphPlanner": ("graphplanner",),
    "AutoMix": ("automix",),
    "Prompt-LLM": ("prompt-llm",),
}

Rows = Mapping[str, Row]
"""One setting's available rows on one track, by policy."""


class Claim(NamedTuple):
    text: str
    published: str
    ours: str
    verdict: str
    somewhere: bool = False
    """The paper says that this happens, not that it always does."""


def overall(claims: Sequence[Claim]) -> str:
    """One claim's verdict from those of its settings."""
    verdicts = {claim.verdict for claim in claims}
    if claims[0].somewhere:
        return HOLDS if HOLDS in verdicts else FAILS if verdicts == {FAILS} else UNDECIDED
    decided = verdicts - {UNDECIDED}
    return MIXED if len(decided) > 1 else next(iter(decided), UNDECIDED)


def at_least(interval: Interval | None, limit: float) -> str:
    """The verdict on a claim that a figure with this interval reaches `limit`."""
    assert interval
    return HOLDS if interval[0] >= limit else FAILS if interval[1] < limit else UNDECIDED


def above(one: Interval | None, other: Interval | None) -> str:
    """The verdict on a claim that the first figure is the larger."""
    assert one and other
    return HOLDS if one[0] > other[1] else FAILS if one[1] <= other[0] else UNDECIDED


def degraded_share(row: Row) -> Interval:
    assert row.tasks and row.degradations is not None
    rest, high = wilson_upper([row.tasks - row.degradations, row.degradations], row.tasks).tolist()
    return 1 - rest, high


def lw2s_claims(benchmark: str, workflow: str, rows: Rows) -> Iterator[Claim]:
    """On the single track, which is the paper's."""
    savings = {"five-role": LW2S_SAVING, "debate-refine": LW2S_DEBATE_SAVING}.get(workflow, {})
    if row := rows.get("lw2s"):
        yield from _saving_claims("LW2S", row, savings.get(benchmark), "8.6% to 31.2%")
        if row.coverage:
            yield _harm_claim(row)
            yield Claim("LW2S keeps accuracy", "never lower", _change(row), at_least(row.accuracy_change_interval, 0))
            yield from _router_claims(row, rows)
    fixed = rows.get("fixed:skip:verifier")
    if fixed and (benchmark, workflow) == ("mbpp", "five-role"):
        verdict = above((0, 0), fixed.accuracy_change_interval)
        yield Claim("Always skipping the verifier costs accuracy", "-2.0 points", _change(fixed), verdict)
    if fixed and row and workflow == "debate-refine":
        ours = f"{_saving(fixed)} against {_saving(row)}"
        verdict = above(fixed.saving_interval, row.saving_interval)
        yield Claim("Always skipping the verifier saves more than LW2S", "27.42% against 16.65%", ours, verdict)
    name, published = ("ast-equality", "2 of 94 selected") if benchmark == "mbpp" else ("consensus", "some, on MMLU")
    if (rule := rows.get(name)) and rule.coverage:
        verdict = HOLDS if rule.degradations else UNDECIDED
        ours = f"`{name}`: {_worse(rule)}"
        yield Claim("Agreement does not make a skip safe", published, ours, verdict, somewhere=True)


def pooled_lw2s_claims(settings: Sequence[Rows]) -> Iterator[Claim]:
    """The claims about degraded tasks, on the sums over settings that share no task. One alone is too small for 1%."""

    def summed(policy: str) -> Row:
        rows = [setting[policy] for setting in settings]
        tasks, worse = sum(row.tasks or 0 for row in rows), sum(row.degradations or 0 for row in rows)
        coverage = sum((row.coverage or 0) * (row.tasks or 0) for row in rows) / tasks
        return Row("", policy, "single", tasks, degradations=worse, coverage=coverage)

    rows = {policy: summed(policy) for policy in settings[0] if all(policy in setting for setting in settings)}
    if (row := rows.get("lw2s")) and row.coverage:
        yield _harm_claim(row)
        yield from _router_claims(row, rows)


def _harm_claim(row: Row) -> Claim:
    low, high = degraded_share(row)
    ours = f"{_worse(row)}, at most {percent(high)}"
    return Claim("LW2S degrades at most 1 task in 100", "0 or 1 of 100", ours, at_least((-high, -low), -LW2S_DEGRADED))


def _router_claims(lw2s: Row, rows: Rows) -> Iterator[Claim]:
    for router, names in ROUTERS.items():
        if variants := [rows[name] for name in names if name in rows]:
            # The variant that is kindest to the router.
            row = min(variants, key=lambda row: row.degradations or 0)
            harm = _worse(row) if row.coverage else "leaves out no step"
            ours = f"`{row.policy}`: {harm}; `lw2s`: {count(lw2s.degradations)}"
            verdict = above(degraded_share(row), degraded_share(lw2s)) if row.coverage else FAILS
            text = f"{router} degrades more tasks than LW2S"
            yield Claim(text, "in at least one setting", ours, verdict, somewhere=True)


def las_claims(benchmark: str, workflow: str, rows: Rows) -> Iterator[Claim]:
    """On the multi track, as LAS exits and jumps."""
    row, gate, scheduler = map(rows.get, ("las", "las-gate", "las-scheduler"))
    if row is None:
        return
    # A saving depends on how many calls there are to leave out, so only the paper's own workflow must match it.
    yield from _saving_claims("LAS", row, LAS_SAVING.get(benchmark) if workflow == "las" else None, "37.4% to 63.4%")
    # Accuracy is easy to keep where nothing is saved.
    if above(row.saving_interval, (0, 0)) != HOLDS:
        return
    verdict = at_least(row.accuracy_change_interval, -LAS_ACCURACY_LOSS)
    yield Claim("LAS loses at most 1.4 points of accuracy", "-0.5 to -1.4 points", _change(row), verdict)
    if gate:
        verdict = above(row.accuracy_change_interval, gate.accuracy_change_interval)
        yield Claim(
            "The gate alone is less accurate than LAS", "yes", f"{_change(gate)} against {_change(row)}", verdict
        )
    if scheduler:
        verdict = above(row.saving_interval, scheduler.saving_interval)
        ours = f"{_saving(scheduler)} against {_saving(row)}"
        yield Claim("The scheduler alone saves less than LAS", "yes", ours, verdict)


def _saving_claims(method: str, row: Row, target: tuple[float, str] | None, overall: str) -> Iterator[Claim]:
    ours = _saving(row) if row.coverage else "it leaves out no step"
    yield Claim(f"{method} saves tokens", overall, ours, above(row.saving_interval, (0, 0)))
    if target:
        yield Claim(f"{method} saves as much as published", target[1], ours, at_least(row.saving_interval, target[0]))


def _saving(row: Row) -> str:
    return with_interval(row.saving, row.saving_interval).replace(" [", "% [")


def _change(row: Row) -> str:
    change = (row.accuracy or 0) - (row.full_accuracy or 0)
    return f"{with_interval(change, row.accuracy_change_interval)} points"


def _worse(row: Row) -> str:
    return f"{count(row.degradations)} of {count(row.tasks)} degraded"
