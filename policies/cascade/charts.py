"""The cascade's study as curves."""

from skipbench.contracts.charts import Chart, Curve
from skipbench.policies.cascade.study import TARGETS, Findings

_TARGETS = [100 * target for target in TARGETS]
_PERCENT = 0, 100
_TARGET_LABEL = "Recall target (%)"
_SAVING_LABEL = "Generated tokens saved (%)"
_DESIGNS = {
    "cascade": "cascade",
    "single gate": "best single gate",
    "conformal": "conformal gates",
    "certified": "paper's certificate",
}


def charts(findings: Findings) -> list[Chart]:
    scorers = list(dict.fromkeys(result.scorer for result in findings.results))
    bands = f"Means over {findings.splits} splits; a band is one standard deviation."

    def curve(name: str, scorer: str, design: str, figure: str) -> Curve:
        rows = [row for row in findings.results if (row.scorer, row.design) == (scorer, design)]
        means, spread = ([100 * getattr(row, field) for row in rows] for field in (figure, f"{figure}_sd"))
        return Curve(name, [100 * row.target for row in rows], means, spread)

    rounds = list(range(1, len(findings.rounds) + 1))
    aucs = [Curve(name, rounds, [one.auc[name] for one in findings.rounds]) for name in findings.rounds[0].auc]
    savings, recalls = ([curve(name, name, "cascade", figure) for name in scorers] for figure in ("saving", "recall"))
    designs = [curve(name, scorers[0], design, "saving") for design, name in _DESIGNS.items()]
    chance = Curve("chance", rounds, [0.5] * len(rounds), reference=True)
    target = Curve("target", _TARGETS, _TARGETS, reference=True)
    return [
        Chart("How early failure shows", "Round", "AUC", [*aucs, chance], "Among the episodes that still run."),
        Chart("Saving by scorer", _TARGET_LABEL, _SAVING_LABEL, savings, bands, _PERCENT),
        Chart("Recall reached", _TARGET_LABEL, "Successes kept (%)", [*recalls, target], bands, _PERCENT),
        Chart(f"Saving by design, {scorers[0]} scorer", _TARGET_LABEL, _SAVING_LABEL, designs, bands, _PERCENT),
    ]
