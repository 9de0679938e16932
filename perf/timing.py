"""Timing a whole command."""

import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import NamedTuple

SKIPBENCH = (sys.executable, "-Pm", "skipbench")

# A process inherits its parent's peak memory, so a small one starts the command.
_RUNNER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Run(NamedTuple):
    wall: float
    cpu: float
    """With that of the children that it waited for."""
    megabytes: float
    """The peak resident size."""
    output: bytes


def timed(*command: str | Path, folder: str | Path | None = None, exit_codes: Collection[int] = (0,)) -> Run:
    with NamedTemporaryFile("r") as report:
        runner = [sys.executable, "-ISc", _RUNNER, report.name]
        finished = subprocess.run([*runner, *command], cwd=folder, capture_output=True)
        if finished.returncode not in exit_codes:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{finished.stderr.decode()}")
        wall, cpu, peak = map(float, report.read().split())
    return Run(wall, cpu, peak / (2**20 if sys.platform == "darwin" else 2**10), finished.stdout)
