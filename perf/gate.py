"""The gate's error rates by simulation, and the time of `skipbench check` as a whole command.

python perf/gate.py rates
python perf/gate.py time [TRACES]      # by default, 1,000 generated tasks
"""

import argparse
import sys
import tempfile
from pathlib import Path

from timing import SKIPBENCH, timed

from skipbench.jsonl import write_jsonl

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.gate_runs import simulate
from support.generate import five_role_traces

CASES = [(0, 0.005), (0, 0.02), (0, 0.05), (0, 0.1), (0, 0.3), (-0.05, 0.05), (-0.05, 0.1), (-0.05, 0.3)]


def rates(tasks: int, runs: int) -> None:
    print("change  differing    pass    fail  inconclusive")
    for change, differing in CASES:
        shares = simulate(change, differing, runs, tasks)
        print(
            f"{100 * change:6.0f}{differing:11.1%}" + "".join(f"{share:8.1%}" for share in shares.values()), flush=True
        )


def measure(*arguments: str) -> None:
    run = timed(*SKIPBENCH, *arguments, exit_codes=(0, 1, 3))
    shown = " ".join(Path(argument).name for argument in (arguments[0], *arguments[2:]))
    print(f"{shown:66}{run.wall:6.1f} s{run.cpu:6.1f} s CPU", flush=True)


def times(traces: str | None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        new, old, snapshot = (str(Path(folder, name)) for name in ("new.json", "old.json", "snapshot.jsonl"))
        if traces is None:
            traces = str(Path(folder, "traces.jsonl"))
            write_jsonl(Path(traces), five_role_traces(1_000, domain="code"))
        measure("fit", traces, "--policy", "lw2s", "-o", new)
        measure("fit", traces, "--policy", "visible-tests", "-o", old)
        measure("check", traces, "--policy", new, "--against", old)
        measure("check", traces, "--policy", "lw2s", "--against", "visible-tests")
        measure("check", traces, "--policy", "lw2s+certified", "--against", "lw2s")
        measure("check", traces, "--policy", "lw2s", "--snapshot", snapshot, "--update")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["rates", "time"])
    parser.add_argument("traces", nargs="?")
    parser.add_argument("--tasks", type=int, default=300, help="for rates")
    parser.add_argument("--runs", type=int, default=10_000, help="for rates")
    args = parser.parse_args()
    rates(args.tasks, args.runs) if args.what == "rates" else times(args.traces)
