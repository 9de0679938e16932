import click

from skipbench.cli import options


@click.command("withhold")
@options.traces
@options.output
def command(traces: str, output: str) -> None:
    """Copy a recording without its benchmark's text.

    `compare --with-tasks` joins the text back. Hidden states are copied too.
    """
    from skipbench.recording.publish import withhold

    withhold(traces, output)
