"""Time every command and its Python call, at the usual size and at ten times that.

    python perf/commands.py [--tasks 1000 --tasks 10000] [--only NAME]... [--hidden-model NAME]

Generated questions are recorded from an instant local server with the five-role workflow, and each job works on what
the last left. A command is a whole process. The calls share one that has run them all on a few tasks, as a notebook's
would have. The two have files of their own, and share the embeddings that the first `compare` command makes.
"""

import asyncio
import os
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr
from io import StringIO
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click
from instant_server import questions, reply, serving
from timing import SKIPBENCH, timed

import skipbench as sb
from skipbench.grading import grade_file
from skipbench.jsonl import write_jsonl
from skipbench.replay.results import Comparison

WARM_UP_TASKS = 100
# Hidden states take a real model's forward pass, so they are read for fewer tasks.
TASKS_PER_HIDDEN = 100
TRACES = "t.jsonl.gz"


class Job(NamedTuple):
    command: str
    call: Callable[[], object] | None = None


def jobs(url: str, hidden_model: str | None) -> dict[str, Job]:
    model, multi = sb.Model("instant", url), sb.Protocol("multi")
    record = f"record questions.jsonl --grader gsm8k --model instant --base-url {url} -o {TRACES}"
    listed = {
        "list": Job("list", sb.list_plugins),
        "grade": Job("grade replies.jsonl", lambda: grade_file("replies.jsonl")),
        "import": Job(
            "import log.jsonl --benchmark gsm8k -o imported.jsonl.gz",
            lambda: sb.import_log("log.jsonl", "imported.jsonl.gz", benchmark="gsm8k"),
        ),
        "record --dry-run": Job(f"{record} --dry-run", lambda: sb.project(_asked(), model, TRACES)),
        "record": Job(record, lambda: sb.record(_asked(), model, TRACES)),
        "record, resuming a finished file": Job(record, lambda: sb.record(_asked(), model, TRACES)),
        "consult": Job(f"consult {TRACES} --base-url {url}", lambda: sb.consult(TRACES, model=model)),
        "regrade": Job(f"regrade {TRACES} -o again.jsonl.gz", lambda: sb.regrade(TRACES, "again.jsonl.gz")),
        "withhold": Job(f"withhold {TRACES} -o public.jsonl.gz", lambda: sb.withhold(TRACES, "public.jsonl.gz")),
        "compare, every policy, embedding first": Job(f"compare {TRACES}"),
        "compare, every policy": Job(f"compare {TRACES}", lambda: sb.compare(TRACES)),
        "compare --html, fixed paths": Job(
            f"compare {TRACES} --track multi --policy fixed --html report.html",
            lambda: _write_page(sb.compare(TRACES, ["fixed"], multi, with_cases=True)),
        ),
        "fit lookahead": Job(
            f"fit {TRACES} --policy lookahead --track multi -o policy.json",
            lambda: sb.fit(TRACES, "lookahead", track="multi").save("policy.json"),
        ),
        "check, refitting both": Job(
            f"check {TRACES} --policy lw2s+certified --against lw2s", lambda: sb.check(TRACES, "lw2s+certified", "lw2s")
        ),
    }
    if hidden_model:
        from skipbench.hidden.extract import Origin, extract_states

        listed[f"hidden, 1 task in {TASKS_PER_HIDDEN}"] = Job(
            f"hidden few.jsonl --model {hidden_model}", lambda: extract_states("few.jsonl", origin=Origin(hidden_model))
        )
    return listed


def _asked() -> sb.Questions:
    return sb.Questions("questions.jsonl", "gsm8k")


def _write_page(comparison: Comparison) -> None:
    from skipbench.report.files import report_files, write_reports

    write_reports(report_files(Path("report.html"), ()), [comparison])


def write_inputs(folder: Path, tasks: int) -> None:
    folder.mkdir(parents=True)
    rows = questions(tasks)
    write_jsonl(folder / "questions.jsonl", rows)
    said = [[reply(f"{row['question']} {step}") for step in range(5)] for row in rows]
    pairs = list(zip(rows, said, strict=True))
    replies = (
        {"benchmark": "gsm8k", "gold": row["answer"], "response": text} for row, texts in pairs for text in texts
    )
    write_jsonl(folder / "replies.jsonl", replies)
    runs = (
        {"question": row["question"], "gold": row["answer"], "steps": [{"agent": "solver", "text": t} for t in texts]}
        for row, texts in pairs
    )
    write_jsonl(folder / "log.jsonl", runs)


def enter(folder: Path, name: str) -> None:
    os.environ["SKIPBENCH_CACHE"] = str(folder.parent / "cache")
    if name.startswith("hidden"):
        write_jsonl(folder / "few.jsonl", sb.read_traces(folder / TRACES)[::TASKS_PER_HIDDEN])


def time_call(folder: Path, name: str, url: str, hidden_model: str | None) -> float:
    enter(folder, name)
    call = jobs(url, hidden_model)[name].call
    assert call
    with chdir(folder), redirect_stderr(StringIO()):
        started = time.perf_counter()
        call()
        return time.perf_counter() - started


def measure(url: str, sizes: tuple[int, ...], only: tuple[str, ...], hidden_model: str | None) -> None:
    chosen = {
        name: job
        for name, job in jobs(url, hidden_model).items()
        if not only or name == "record" or name.startswith(only)
    }
    print("| Job | Tasks | Command, s | Its CPU, s | Its memory, MiB | Python, s |\n|---|--:|--:|--:|--:|--:|")
    with TemporaryDirectory() as root, ProcessPoolExecutor(1, get_context("spawn")) as python:
        for tasks in (WARM_UP_TASKS, *sizes):
            calls, commands = Path(root, str(tasks), "calls"), Path(root, str(tasks), "commands")
            write_inputs(calls, tasks)
            shutil.copytree(calls, commands)
            for name, job in chosen.items():
                seconds = job.call and python.submit(time_call, calls, name, url, hidden_model).result()
                if tasks != WARM_UP_TASKS:
                    enter(commands, name)
                    run = timed(*SKIPBENCH, *job.command.split(), folder=commands, exit_codes=(0, 1, 3))
                    call = f"{seconds:.2f}" if seconds else ""
                    figures = f"{run.wall:.2f} | {run.cpu:.2f} | {run.megabytes:,.0f} | {call}"
                    print(f"| {name} | {tasks:,} | {figures} |", flush=True)


@click.command(help=__doc__)
@click.option("--tasks", multiple=True, default=(1000, 10_000))
@click.option("--only", multiple=True, help="Only `record` and the jobs whose names start with this.")
@click.option("--hidden-model", help="Also time `hidden` with this model. It needs the transformers extra.")
def main(tasks: tuple[int, ...], only: tuple[str, ...], hidden_model: str | None) -> None:
    async def serve_and_measure() -> None:
        async with serving([]) as url:
            await asyncio.to_thread(measure, url, tasks, only, hidden_model)

    asyncio.run(serve_and_measure())


if __name__ == "__main__":
    main()
