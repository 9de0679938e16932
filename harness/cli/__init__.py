"""The command line. Each command lives in the module of its name and imports its work only when it runs."""

import sys
from importlib import import_module
from typing import Any

import click

from skipbench.collector import rare_collections
from skipbench.errors import SkipbenchError

COMMANDS = ("compare", "record", "consult", "hidden", "regrade", "withhold", "grade", "import", "fit", "check", "list")
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"skipbench.cli.{cmd_name}_command").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with rare_collections():
                return super().invoke(ctx)
        except SkipbenchError as error:
            from skipbench.terminal import note

            note(f"error: {error}")
            sys.exit(error.exit_code)
        except KeyboardInterrupt:
            sys.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="skipbench")
def main() -> None:
    """Find out which steps of a multi-agent LLM workflow can be skipped."""
