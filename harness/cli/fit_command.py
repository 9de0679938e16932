import sys
from contextlib import redirect_stdout
from typing import Any

import click

from skipbench.cli import gate_options


@click.command("fit")
@gate_options.traces
@click.option("--policy", required=True, metavar="NAME[:KEY=VALUE,...]", help="A name or FILE.py:Class.")
@click.option("-o", "--output", required=True, type=click.Path(dir_okay=False), help="The JSON file to write.")
@gate_options.terms
@click.option("--all-tasks", is_flag=True, help="Calibrate on the test tasks too; `check` then needs fresh ones.")
@click.option("--uncertified", is_flag=True, help="Keep the method's own operating point, which promises nothing.")
@click.option("--workflow", metavar="FILE.py:NAME", help="To deploy it: the recording's workflow, if not installed.")
@click.option("--benchmark", metavar="FILE.py:NAME", help="To deploy it: the recording's benchmark, if not installed.")
@click.option("--json", "as_json", is_flag=True, help="Print the certificate as JSON.")
def command(
    traces: tuple[str, ...], policy: str, output: str, uncertified: bool, as_json: bool, **options: Any
) -> None:
    """Fit and certify a policy, and save it for `check` or for live use.

    If no certificate can be had, the saved policy runs every step.
    """
    from skipbench.gate.fit import fit
    from skipbench.gate.render import describe_fit, fit_as_json

    gate_options.refuse_overwriting(output, traces)
    with redirect_stdout(sys.stderr):
        saved = fit(traces, policy, certified=not uncertified, **options)
    saved.save(output)
    gate_options.show(fit_as_json(saved) if as_json else describe_fit(saved))
