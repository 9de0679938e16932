"""Time `skipbench grade` on MBPP candidates in Docker against evalplus and against a container per candidate.

    python perf/sandbox.py [--candidates 2000] [--peer-python PYTHON]

The peer's interpreter needs evalplus, numpy and psutil. Every figure is a whole command, start-up included, on all the
cores that this process may use. Nothing caches results.
"""

import argparse
import ast
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from timing import SKIPBENCH, timed

from skipbench.benchmarks.mbpp import MBPP
from skipbench.cores import core_count
from skipbench.jsonl import write_jsonl
from skipbench.sandboxes.docker import DEFAULT_IMAGE

CORES = core_count()
# Its reference solution alone takes seconds, which would hide the cost of the graders.
SLOW_TASK = "mbpp/123"

# What `evalplus.evaluate` does with each sample, without loading its data set or running its reference solutions.
EVALPLUS = """
import ast, json, sys
from concurrent.futures import ProcessPoolExecutor
from evalplus.eval import PASS, untrusted_check

def passes(row):
    inputs, expected = ast.literal_eval(row["calls"])
    limits = [0.0] * len(inputs)
    return untrusted_check("mbpp", row["response"], inputs, row["function"], expected, 0, limits, True)[0] == PASS

with ProcessPoolExecutor(int(sys.argv[2])) as pool, open(sys.argv[1]) as lines:
    print(sum(pool.map(passes, map(json.loads, lines))))
"""


def problems() -> Iterator[dict[str, Any]]:
    """The tasks that evalplus can express: each test compares one call on literals with a literal."""
    for task in MBPP().tasks():
        tests: list[Any] = [ast.parse(test).body[0] for test in task.tests]
        try:
            inputs = [[ast.literal_eval(argument) for argument in node.test.left.args] for node in tests]
            expected = [ast.literal_eval(node.test.comparators[0]) for node in tests]
        except ValueError:
            continue
        if task.id != SLOW_TASK:
            function = tests[0].test.left.func.id
            yield {
                "response": task.reference,
                "tests": task.tests,
                "function": function,
                "calls": repr((inputs, expected)),
            }


def candidates(count: int) -> list[dict[str, Any]]:
    """The reference solutions in turn, each with a function of its own so that no two are the same program."""
    return [
        row | {"response": f"{row['response']}\n\ndef variant():\n    return {number}\n"}
        for number, row in enumerate(islice(cycle(problems()), count))
    ]


def container_each(rows: list[dict[str, Any]]) -> tuple[float, int]:
    image = os.environ.get("SKIPBENCH_IMAGE") or DEFAULT_IMAGE
    command = ["docker", "run", "--rm", "--network", "none", "--read-only", "--cap-drop", "ALL", image, "python3", "-c"]

    def passes(row: dict[str, Any]) -> bool:
        script = "\n".join([row["response"], *row["tests"]])
        return subprocess.run([*command, script], capture_output=True).returncode == 0

    began = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        passed = sum(pool.map(passes, rows))
    return time.perf_counter() - began, passed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--candidates", type=int, default=2000)
    parser.add_argument("--sample", type=int, default=40, help="how many candidates get a container each")
    parser.add_argument("--repeats", type=int, default=3, help="alternating runs, of which the median counts")
    parser.add_argument("--peer-python", default=sys.executable)
    options = parser.parse_args()
    rows = candidates(options.candidates)
    ours, peer = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "candidates.jsonl")
        write_jsonl(path, rows)
        for _ in range(options.repeats):
            ours.append(timed(*SKIPBENCH, "grade", path, "--sandbox", "docker"))
            peer.append(timed(options.peer_python, "-c", EVALPLUS, path, str(CORES)))
    passed = sum(json.loads(line)["outcome"] == "correct" for line in ours[-1].output.splitlines())
    sample = rows[:: max(len(rows) // options.sample, 1)]
    sample_seconds, sample_passed = container_each(sample)
    own, evalplus = (statistics.median(run.wall for run in runs) for runs in (ours, peer))
    each, peer_passed = sample_seconds * len(rows) / len(sample), int(peer[-1].output)
    print(f"{len(rows):,} candidates on {CORES} cores, median of {options.repeats}")
    print(f"skipbench in Docker     {own:7.2f} s  {passed:,} passed")
    print(f"evalplus, no container  {evalplus:7.2f} s  {peer_passed:,} passed  {evalplus / own:.1f}x (target 2x)")
    print(
        f"a container each        {each:7.2f} s  {sample_passed} of {len(sample)} passed  {each / own:.0f}x"
        f" (target 50x), extrapolated from those {len(sample)}"
    )


if __name__ == "__main__":
    main()
