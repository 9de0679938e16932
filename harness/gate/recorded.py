"""Finding the workflow and the benchmark that a policy's traces were recorded with."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations, islice

from skipbench import plugins
from skipbench.contracts.benchmark import Benchmark
from skipbench.contracts.workflow import Workflow
from skipbench.errors import InputError
from skipbench.gate.policy_file import Origin
from skipbench.recording.calling import workflow_hash
from skipbench.tasks import open_benchmark
from skipbench.traces.model import base_name

MAX_NARROWINGS = 1_024
CHANGED_DECLARATION = "the workflow's version or shortcuts, or the benchmark's instruction, have changed"


def workflow_for(origin: Origin, given: str | Workflow | None) -> Workflow:
    """`given`, or else the workflow of the recording."""
    if given is None and origin.workflow not in plugins.installed("workflows"):
        raise InputError(f"the workflow {origin.workflow} is not installed; pass it as `workflow`")
    found = given if isinstance(given, Workflow) else plugins.load("workflows", given or origin.workflow)
    if not isinstance(found, Workflow):
        raise InputError(f"{given} is not a workflow")
    return found


def benchmark_for(origin: Origin, given: str | Benchmark | None) -> Benchmark:
    """`given`, or else the benchmark of the recording."""
    # A name from a file is only ever looked up: it must not be able to import one.
    if given is None and ":" in origin.benchmark:
        raise InputError(f"the benchmark {origin.benchmark} is not installed; pass it as `benchmark`")
    recipe = origin.recipe
    settings = {"split": recipe.split, "subset": recipe.subset} if recipe else {}
    return open_benchmark(given or origin.benchmark, recipe.grader if recipe else "", **settings)[1]


def as_recorded(workflow: Workflow, benchmark: Benchmark, origin: Origin) -> Workflow | None:
    """`workflow` without the skips that the recording left out, or None if it differs in more than those."""
    wanted = origin.recipe and origin.recipe.prompts
    return next((flow for flow in _narrowings(workflow, origin) if workflow_hash(flow, benchmark) == wanted), None)


def _narrowings(workflow: Workflow, origin: Origin) -> Iterator[Workflow]:
    skipped = {action.step for offer in origin.offers for action in offer.options if action.kind == "skip"}
    skipped |= {base_name(step) for step in skipped}
    unused = [step for step in workflow.skippable if step not in skipped]
    subsets = chain.from_iterable(combinations(unused, size) for size in range(len(unused) + 1))
    for dropped in chain([unused], islice(subsets, MAX_NARROWINGS)):
        yield replace(workflow, skippable=tuple(step for step in workflow.skippable if step not in dropped))
