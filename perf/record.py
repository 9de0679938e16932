"""Time `skipbench record` against inspect_ai: whole commands, an instant local server, the same five calls a task.

    python perf/record.py [--peer-python PATH] [--tasks 1000 --tasks 10000]

The peer needs `pip install inspect_ai openai`. Both sides grade by the last number and store every call. The server
checks that they sent the same prompts. Memory is the peak resident size.
"""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from instant_server import questions, serving
from record_workload import CONCURRENCY, MAX_TOKENS, STEPS
from timing import SKIPBENCH, timed

from skipbench.jsonl import write_jsonl

TARGET = 3.0
HERE = Path(__file__).resolve().parent


async def compare(tasks: int, peer_python: str) -> None:
    ours = [*SKIPBENCH, "record", "questions.jsonl", "--grader", "gsm8k", "-o", "t.jsonl.gz", "--model", "instant"]
    ours += ["--workflow", f"{HERE}/record_workflow.py:five_calls", "--concurrency", str(CONCURRENCY)]
    ours += ["--max-tokens", str(MAX_TOKENS), "--base-url"]
    peer = [peer_python, f"{HERE}/record_inspect_peer.py", "questions.jsonl"]
    runs, prompts = [], []
    for name, command in (("skipbench", ours), ("inspect_ai", peer)):
        sent: list[int] = []
        with TemporaryDirectory() as folder:
            write_jsonl(Path(folder, "questions.jsonl"), questions(tasks))
            async with serving(sent) as url:
                runs.append(run := await asyncio.to_thread(timed, *command, url, folder=folder))
        prompts.append(sorted(sent))
        print(f"{name}, {tasks:,} tasks: {tasks / run.wall:.1f} a second, {run.cpu:.1f} CPU s, {run.megabytes:.0f} MB")
    if prompts[0] != prompts[1] or len(prompts[0]) != tasks * len(STEPS):
        raise click.ClickException("the two sides did not make the same calls")
    print(
        f"{runs[1].wall / runs[0].wall:.1f}x the tasks a second (target {TARGET:g}x), {runs[1].cpu / runs[0].cpu:.1f}x "
        f"by CPU time, in {runs[0].megabytes / runs[1].megabytes:.0%} of the memory (target 100%)"
    )


@click.command()
@click.option("--peer-python", default=sys.executable)
@click.option("--tasks", multiple=True, default=(1000, 10_000))
def main(peer_python: str, tasks: tuple[int, ...]) -> None:
    for size in tasks:
        asyncio.run(compare(size, peer_python))


if __name__ == "__main__":
    main()
