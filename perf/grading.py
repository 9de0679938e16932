"""Time `skipbench grade` against Math-Verify: whole commands, the same replies, every core, no result cache.

    python perf/grading.py DATA [--peer-python PATH] [--limit N]

DATA holds `traces/dylan_math.jsonl.gz` and `outputs/gsm8k_*.jsonl.gz`. The peer needs `pip install math-verify`.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any

import click
from timing import SKIPBENCH, Run, timed

from skipbench.jsonl import read_jsonl, write_jsonl

TARGET = 5.0


def math_replies(data: Path) -> Iterator[dict[str, Any]]:
    for _, trace in read_jsonl(data / "traces/dylan_math.jsonl.gz", json.loads):
        for step in trace["steps"]:
            yield {"benchmark": "math", "gold": trace["gold"], "response": step["text"]}


def gsm8k_replies(data: Path) -> Iterator[dict[str, Any]]:
    for path in sorted(data.glob("outputs/gsm8k_*.jsonl.gz")):
        for _, row in read_jsonl(path, json.loads):
            yield {key: row[key] for key in ("benchmark", "gold", "response")}


def rewards(run: Run) -> list[float]:
    return [json.loads(line)["reward"] for line in run.output.splitlines()]


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--peer-python", default=sys.executable, help="An interpreter that has Math-Verify.")
@click.option("--limit", type=int, help="Take a seeded sample of this many replies of each kind.")
def main(data: Path, peer_python: str, limit: int | None) -> None:
    print("| Replies | Count | skipbench, s (CPU) | Math-Verify, s (CPU) | Ratio (CPU) | Target | Same verdict |")
    print("|---|---|---|---|---|---|---|")
    for name, rows in (("MATH", list(math_replies(data))), ("GSM8K", list(gsm8k_replies(data)))):
        if limit and limit < len(rows):
            rows = Random(0).sample(rows, limit)
        with TemporaryDirectory() as folder:
            path = Path(folder, "responses.jsonl")
            write_jsonl(path, rows)
            ours = timed(*SKIPBENCH, "grade", path)
            peer = timed(peer_python, Path(__file__).with_name("math_verify_peer.py"), path)
        agreed = sum(one == other for one, other in zip(rewards(ours), rewards(peer), strict=True))
        ratio = peer.wall / ours.wall
        print(
            f"| {name} | {len(rows):,} | {ours.wall:.2f} ({ours.cpu:.2f}) | {peer.wall:.2f} ({peer.cpu:.2f}) "
            f"| {ratio:.1f}x ({peer.cpu / ours.cpu:.1f}x) | {TARGET:g}x, {'met' if ratio >= TARGET else 'missed'} "
            f"| {agreed / len(rows):.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
