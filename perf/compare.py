"""Time and memory of `skipbench compare`, as a whole command.

python perf/compare.py                 # rules and fixed paths on 10,000 and 100,000 generated tasks
python perf/compare.py TRACES          # every installed policy on a recording
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from timing import SKIPBENCH, timed

from skipbench.jsonl import write_jsonl
from skipbench.traces.model import Trace

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.generate import five_role_traces

RULES = ("full", "fixed", "consensus", "numeric-agreement", "visible-tests", "ast-equality")
CHUNK = 1_000


def generated(tasks: int) -> Iterator[Trace]:
    for start in range(0, tasks, CHUNK):
        for trace in five_role_traces(min(CHUNK, tasks - start), seed=start, domain="code"):
            yield replace(trace, task_id=f"{start}/{trace.task_id}")


def measure(name: str, *arguments: str) -> None:
    run = timed(*SKIPBENCH, "compare", *arguments)
    print(f"{name:32}{run.wall:8.1f} s{run.cpu:8.1f} s CPU{run.megabytes:8,.0f} MiB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="*")
    parser.add_argument("--tasks", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--tracks", nargs="+", default=["single", "multi"])
    args = parser.parse_args()
    if args.traces:
        for track in args.tracks:
            measure(f"every policy, {track}", *args.traces, "--track", track)
        return
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "traces.jsonl")
        for tasks in args.tasks:
            write_jsonl(file, generated(tasks))
            for track in args.tracks:
                policies = [f"--policy={name}" for name in RULES]
                measure(f"rules, {tasks:,} tasks, {track}", str(file), "--track", track, *policies)


if __name__ == "__main__":
    main()
