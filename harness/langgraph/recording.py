"""Recording a graph: the full run of each task, then a branch per skip."""

from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.errors import InputError, SkipbenchError, TaskFailedError
from skipbench.langgraph.hooks import refusing_strays
from skipbench.langgraph.runs import GraphRun, Subject
from skipbench.langgraph.tape import DeadEndError, Head, ModelReplies, Tape, UnsupportedError
from skipbench.recording.branches import graded_paths
from skipbench.recording.journal import beside, sole_writer
from skipbench.recording.marking import Marker
from skipbench.recording.output import Output
from skipbench.recording.pool import run_to_end, widen_threads, work_through
from skipbench.recording.recorder import Plan, Recorded, pending_keys, trace_of
from skipbench.recording.resume import check_same_making
from skipbench.run import Progress
from skipbench.tasks import open_benchmark, tasks_by_id
from skipbench.terminal import note
from skipbench.traces import model as form


def record_graph(subject: Subject, benchmark: str | Benchmark, path: Path, plan: Plan, concurrency: int) -> Recorded:
    if concurrency < 1:
        raise InputError("concurrency must be at least 1")
    name, opened = open_benchmark(benchmark, split=plan.split, subset=plan.subset)

    async def run() -> Recorded:
        widen_threads(concurrency)
        with sole_writer(path), closing(opened), refusing_strays() as strays:
            return await _Recording(subject, name, opened, path, strays).run(plan, concurrency)

    return run_to_end(run())


class _Recording:
    def __init__(self, subject: Subject, name: str, benchmark: Benchmark, path: Path, strays: list[InputError]) -> None:
        self.subject, self.benchmark, self.strays = subject, benchmark, strays
        self.tasks, self.output = tasks_by_id(name, benchmark), Output(path)
        self.replies = ModelReplies(beside(path, "calls"))
        self.dead_ends: Counter[str] = Counter()
        sampling = {"model settings": subject.settings, "read_only": list(subject.read_only)}
        recipe = form.Recipe(subject.prompts, sampling, benchmark.version, benchmark.split, benchmark.subset)
        self.blank = form.Trace(
            form.FORMAT, "", 0, name, subject.name, subject.model, None, (), (), benchmark.domain, recipe=recipe
        )

    async def run(self, plan: Plan, workers: int) -> Recorded:
        output = self.output
        check_same_making(output.path, list(output.traces.values()), self.blank, self.tasks)
        pending = pending_keys(output, self.blank.setting, self.tasks, plan)
        if pending:
            self.benchmark.prepare()
        try:
            failures = await work_through(
                "recording", pending, self._add, workers=workers, tokens=lambda: self.replies.tokens
            )
        finally:
            output.rewrite()
        if not failures:
            self.replies.discard(output.traces.values())
        for cause, count in self.dead_ends.most_common():
            note(f"{count:,} branches score 0 and save nothing: {cause}")
        if failures:
            note(f"{len(failures):,} tasks failed and are not scored; record again to retry them. First: {failures[0]}")
        traces = [output.traces[key] for key in sorted(output.traces)]
        if len(failures) < len(pending) and not any(call.model for trace in traces for call in trace.calls):
            output.path.unlink()
            raise UnsupportedError("this graph cannot be recorded: it calls no LangChain chat model")
        ran = {form.base_name(call.step) for trace in traces for call in trace.calls}
        if ran and (idle := set(self.subject.shape.skippable) - ran):
            note(f"the skippable node {min(idle)} ran in none of the tasks, so nothing is known about skipping it")
        return Recorded(traces, self.replies.tokens, failures)

    async def _add(self, key: tuple[str, str, int]) -> None:
        task, rollout = self.tasks[key[1]], key[2]
        try:
            marker = Marker(self.benchmark, task)
            calls, paths = await graded_paths([(end, None) for end in await self._ends(task, rollout, marker)], marker)
        except Exception as error:
            if self.strays or (isinstance(error, SkipbenchError) and not isinstance(error, TaskFailedError)):
                raise (self.strays[0] if self.strays else error) from None
            # A server may echo a key in its message, so the trace gets only the error's type.
            failed = (form.Path((), None, outcome="error"),)
            self.output.add(trace_of(self.blank, task, rollout=rollout, paths=failed, error=type(error).__name__))
            raise TaskFailedError(f"{task.id}: {type(error).__name__}: {error}") from error
        if self.strays:
            raise self.strays[0]
        self.output.add(trace_of(self.blank, task, rollout=rollout, calls=calls, paths=paths, planned=len(paths)))

    async def _ends(self, task: Task, rollout: int, marker: Marker) -> list[Progress]:
        tape = Tape((task.id, rollout), self.subject.read_only, self.replies)
        full = GraphRun(self.subject, Head(tape, on_branch=False, strict=True), marker)
        ends = [await full.start(task, forkable=True)]
        for chance in full.chances:
            branch = full.branch(chance)
            try:
                ends.append(await branch.resume())
            except DeadEndError as error:
                self.dead_ends[f"after a skip of {form.base_name(chance.action.step)} {error}"] += 1
                ends.append(_charged_in_full(await branch.progress(), ends[0]))
        return ends


def _charged_in_full(stopped: Progress, full: Progress) -> Progress:
    """Leaving the task out would hide just the skips that change what the graph does. So it counts, at its worst."""
    owed = [
        max(sum(getattr(call, part) for call in full.calls) - sum(getattr(call, part) for call in stopped.calls), 0)
        for part in ("prompt_tokens", "completion_tokens")
    ]
    rest = form.Call("(not run)", "", owed[0], owed[1], estimated=True)
    return replace(stopped, calls=(*stopped.calls, rest))
