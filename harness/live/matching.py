"""Whether a workflow is still the one that a policy was certified for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations, islice

from skipbench.contracts.benchmark import Benchmark, Task
from skipbench.contracts.workflow import Workflow
from skipbench.errors import InputError, SkipbenchError
from skipbench.gate.policy_file import Origin
from skipbench.recording.calling import workflow_hash
from skipbench.recording.rerun import ChangedWorkflowError, rerun
from skipbench.tasks import tasks_by_id
from skipbench.traces.model import base_name

MAX_NARROWINGS = 1_024


def as_recorded(workflow: Workflow, benchmark: Benchmark, origin: Origin) -> Workflow | None:
    """`workflow` without the skips that the recording left out, or None if it differs in more than those."""
    wanted = origin.recipe and origin.recipe.prompts
    return next((flow for flow in _narrowings(workflow, origin) if workflow_hash(flow, benchmark) == wanted), None)


async def changed_prompts(workflow: Workflow, benchmark: Benchmark, origin: Origin) -> str | None:
    """How the workflow departs from the saved traces when it is fed their replies."""

    async def departure(tasks: dict[str, Task]) -> str | None:
        try:
            for probe in origin.probes:
                await rerun(probe, workflow, benchmark, tasks[probe.task_id])
        except ChangedWorkflowError as error:
            return f"the policy was certified {error}"
        except Exception as error:
            return f"the workflow fails on the saved traces with {type(error).__name__}: {error}"
        return None

    # Most prompts use only a task's text, and then no data set has to be at hand.
    found = None
    if not origin.tasks_withheld:
        found = await departure({probe.task_id: Task(probe.task_id, probe.task or "") for probe in origin.probes})
        if found is None:
            return None
    try:
        tasks = tasks_by_id(origin.benchmark, benchmark)
        if missing := {probe.task_id for probe in origin.probes} - tasks.keys():
            raise InputError(f"it has no task {min(missing)}")
        return await departure(tasks)
    except SkipbenchError as error:
        return f"{found or 'the prompts cannot be checked'}, and the benchmark's tasks are not at hand: {error}"


def _narrowings(workflow: Workflow, origin: Origin) -> Iterator[Workflow]:
    skipped = {action.step for offer in origin.offers for action in offer.options if action.kind == "skip"}
    skipped |= {base_name(step) for step in skipped}
    unused = [step for step in workflow.skippable if step not in skipped]
    subsets = chain.from_iterable(combinations(unused, size) for size in range(len(unused) + 1))
    for dropped in chain([unused], islice(subsets, MAX_NARROWINGS)):
        yield replace(workflow, skippable=tuple(step for step in workflow.skippable if step not in dropped))
