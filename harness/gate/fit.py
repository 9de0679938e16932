"""`fit`: one policy, fitted and certified on a recording, ready to be saved."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Unpack

import numpy as np
from msgspec.structs import replace

from skipbench.checks.sample import with_replies
from skipbench.contracts.benchmark import Benchmark
from skipbench.contracts.choices import Action
from skipbench.contracts.policy import Policy
from skipbench.contracts.workflow import Workflow
from skipbench.errors import InputError
from skipbench.gate.choosing import Terms, blaming, entrant_of, one_policy, one_recording
from skipbench.gate.policy_file import Offer, Origin, Prompts, SavedPolicy, text_hash
from skipbench.gate.probes import most_varied, probes_like, reads_states, scores_on
from skipbench.gate.prompts import note_prompts
from skipbench.gate.recorded import benchmark_for, workflow_for
from skipbench.recording.pool import run_to_end
from skipbench.replay.fitted import Fitted
from skipbench.replay.fitting import fit_policy
from skipbench.replay.forest import Forest
from skipbench.replay.protocol import Protocol
from skipbench.replay.recordings import Source
from skipbench.replay.split import TooFewTasksError, split
from skipbench.terminal import note
from skipbench.traces.model import Trace
from skipbench.traces.tree import forks


def fit(
    traces: Source,
    policy: str | Policy,
    *,
    all_tasks: bool = False,
    certified: bool = True,
    with_tasks: bool = False,
    workflow: str | Workflow | None = None,
    benchmark: str | Benchmark | None = None,
    **terms: Unpack[Terms],
) -> SavedPolicy:
    """Fit `policy` on the training tasks and certify it on the calibration tasks, as `compare` does.

        fit("traces.jsonl", "lw2s").save("policy.json")

    The test tasks are left for `check`, unless `all_tasks` adds them to the calibration tasks. If no
    certificate can be had the result runs every step. Without `certified` it stands at the method's own operating
    point instead. For use in a `Deployment`, give the recording's `workflow` and `benchmark` unless they are installed.
    Raises `InputError`.
    """
    protocol, entrant = Protocol(**terms), entrant_of(policy)
    recording = one_recording(traces, with_tasks=with_tasks)
    forest = Forest.grow(recording.traces, protocol.track, protocol.cost)
    if not forest.points:
        raise InputError(recording.blame(f"no shortcut is recorded for the {protocol.track} track"))
    try:
        train, calibration, _ = split(forest, protocol.seed)
    except TooFewTasksError:
        raise InputError(recording.blame(f"{len(forest.task_ids)} tasks are too few to fit on; record more")) from None
    if all_tasks:
        calibration = forest.select(~np.isin(forest.task_ids, train.task_ids)[forest.tasks])
    if recording.left_out:
        note(recording.blame("the certificate does not cover tasks like those that were left out"))
    chosen = most_varied(train.traces)
    origin = _origin(forest, train, calibration, protocol, chosen)
    origin = replace(origin, prompts=_prompts(origin, chosen, workflow, benchmark))
    with blaming(entrant.name):
        name, unfitted = one_policy(entrant, train, protocol.seed)
        fitted = fit_policy(unfitted, train, calibration, risk=protocol.risk, certified=certified or entrant.certified)
    return SavedPolicy(name, fitted, _with_scores(origin, fitted, chosen))


def _origin(forest: Forest, train: Forest, calibration: Forest, protocol: Protocol, chosen: Sequence[Trace]) -> Origin:
    first, domain = forest.traces[0], forest.points[0].domain
    return Origin(
        track=protocol.track,
        risk=protocol.risk,
        seed=protocol.seed,
        benchmark=first.benchmark,
        workflow=first.workflow,
        model=first.model,
        domain=domain,
        sources=tuple(sorted({point.source for point in forest.points})),
        recipe=first.recipe,
        tasks_withheld=any(trace.task is None for trace in forest.traces),
        step_models=tuple(sorted({call.model for trace in forest.traces for call in trace.calls if call.model})),
        offers=_offers(forest),
        jumps=_jumps(forest),
        train={trace.task_id: text_hash(trace) for trace in train.traces},
        calibration={trace.task_id: text_hash(trace) for trace in calibration.traces},
        probes=probes_like(chosen, train, domain),
    )


def _prompts(
    origin: Origin, chosen: Sequence[Trace], workflow: str | Workflow | None, benchmark: str | Benchmark | None
) -> Prompts | None:
    """`check` and `Skipper` do without, so a failure is an error only if the user named what to look at."""
    # Imported logs and graphs have no hashes of prompts, and no `Deployment` runs them.
    if not (origin.recipe and any(call.prompt_hash for trace in chosen for call in trace.calls)):
        if workflow or benchmark:
            raise InputError("these traces hold no hashes of prompts, so there is no use for a workflow or benchmark")
        return None
    try:
        with ExitStack() as stack:
            flow, opened = workflow_for(origin, workflow), benchmark_for(origin, benchmark)
            if opened is not benchmark:
                stack.callback(opened.close)
            return run_to_end(note_prompts(flow, opened, origin, chosen))
    except InputError as error:
        if workflow or benchmark:
            raise InputError(f"the workflow's prompts cannot be checked: {error}") from None
        note(
            f"A Deployment of this policy will run every step, as the workflow's prompts cannot be checked: {error}\n"
            "To deploy it, fit it with the --workflow and --benchmark that were recorded."
        )
        return None


def _with_scores(origin: Origin, fitted: Fitted, chosen: Sequence[Trace]) -> Origin:
    if reads_states(chosen, fitted, origin.track):
        return replace(origin, reads_states=True)
    try:
        question = fitted.policy.question
        probes = tuple(with_replies(probe, question) if question else probe for probe in origin.probes)
        return replace(origin, probes=probes, probe_scores=scores_on(probes, fitted, origin.track))
    except Exception as error:
        cause = f"it fails on made-up replies with {type(error).__name__}: {error}"
        note(f"Live use will not notice a change in this policy's code, as {cause}")
        return origin


def _offers(forest: Forest) -> tuple[Offer, ...]:
    offered: dict[tuple[tuple[Action, ...], str], set[Action]] = {}
    for shape in {id(shape): shape for shape in map(forks, forest.traces)}.values():
        for fork in shape:
            offered.setdefault((fork.taken, fork.step), set()).update(action for action, _ in fork.options)
    return tuple(Offer(*place, tuple(sorted(options))) for place, options in sorted(offered.items()))


def _jumps(forest: Forest) -> dict[str, tuple[str, ...]]:
    passed: dict[str, set[str]] = {}
    for trace in forest.traces:
        for action, path in (option for fork in forks(trace) for option in fork.options):
            if action.jump:
                passed.setdefault(action.jump, set()).update(trace.paths[path].skipped)
    return {jump: tuple(sorted(steps)) for jump, steps in sorted(passed.items())}
