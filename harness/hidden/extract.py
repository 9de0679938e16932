"""`extract_states`: the hidden states of a recording, whichever back end made it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from skipbench import plugins
from skipbench.contracts.benchmark import Benchmark
from skipbench.contracts.workflow import Step, Workflow
from skipbench.errors import InputError
from skipbench.hidden.reader import Reader
from skipbench.hidden.store import States, read_states, state_key, states_file, write_states
from skipbench.recording.journal import sole_writer
from skipbench.recording.pool import run_to_end
from skipbench.recording.rerun import ChangedWorkflowError, rerun
from skipbench.tasks import with_benchmarks
from skipbench.terminal import note
from skipbench.traces.model import Trace
from skipbench.traces.store import FileName, read_traces
from skipbench.traces.withhold import restore

ROUNDS = 6
DEFAULT_DEPTH_SHARE = 0.6
SAVE_EVERY_SECONDS = 30


@dataclass(frozen=True)
class Origin:
    """What a recording was made with, where its traces cannot name it."""

    model: str | None = None
    """A name or folder for transformers, if the server knew the model by another."""
    workflow: str | Workflow | None = None
    benchmark: str | Benchmark | None = None
    dtype: str = "auto"


def extract_states(
    traces: FileName, layer: int | None = None, *, rounds: int = ROUNDS, origin: Origin = Origin()
) -> States:
    """Store, beside `traces`, the state after each of the first `rounds` calls of every full run that goes on.

    What is stored already is kept, so the same call resumes. `layer` is by default that of the stored states, or the
    one at 0.6 of the model's depth. Raises `InputError` if the workflow no longer makes the recorded prompts.
    """
    path = states_file(Path(traces))
    chosen = None if layer is None else (layer,)
    return fill(path, read_traces(traces), rounds, origin, chosen, lambda depth: (round(DEFAULT_DEPTH_SHARE * depth),))


def fill(
    path: Path,
    traces: Sequence[Trace],
    rounds: int,
    origin: Origin,
    layers: tuple[int, ...] | None,
    default_layers: Callable[[int], tuple[int, ...]],
) -> States:
    """Add to the file `path` what it lacks. `default_layers` is given the model's depth."""
    model = origin.model or _model_of(traces)
    reader = cache(lambda: Reader(model, origin.dtype))
    with sole_writer(path):
        stored = read_states(path) if path.exists() else None
        if stored and ((origin.model or stored.model), layers or stored.layers) != (stored.model, stored.layers):
            raise InputError(f"{path} holds layer {stored.layers[0]} of {stored.model}; remove it to store another")
        model = stored.model if stored else model
        missing = _missing(traces, rounds, origin, stored)
        states = stored or States(model, layers or default_layers(reader().depth))
        if missing:
            _read_into(path, states, reader(), missing)
    return states


def gated_calls(trace: Trace, rounds: int) -> Sequence[int]:
    """The calls that a decision follows, so never the last."""
    return () if trace.failed else trace.full.calls[:-1][:rounds]


def _read_into(path: Path, states: States, reader: Reader, missing: dict[int, tuple[Step, str]]) -> None:
    if not all(0 <= layer <= reader.depth for layer in states.layers):
        raise InputError(f"{states.model} has the layers 0 to {reader.depth}")
    texts = {key: reader.tokens(step, reply) for key, (step, reply) in missing.items()}
    saved = time.monotonic()
    try:
        for done, (key, row) in enumerate(reader.read(texts, states.layers), 1):
            states.rows[key] = row
            if time.monotonic() - saved > SAVE_EVERY_SECONDS:
                write_states(path, states)
                saved = time.monotonic()
                note(f"reading {done:,}/{len(texts):,} calls")
    finally:
        write_states(path, states)


def _missing(
    traces: Sequence[Trace], rounds: int, origin: Origin, stored: States | None
) -> dict[int, tuple[Step, str]]:
    """The prompt and reply of each call with no stored state, by its key."""
    held = stored.rows if stored else {}

    def wanted(trace: Trace) -> dict[int, int]:
        keys = {state_key(trace, trace.calls[index]): index for index in gated_calls(trace, rounds)}
        return {key: index for key, index in keys.items() if key not in held}

    async def regain() -> dict[int, tuple[Step, str]]:
        missing: dict[int, tuple[Step, str]] = {}
        for benchmark, pairs in with_benchmarks(lacking, benchmark=origin.benchmark):
            for trace, task in pairs:
                try:
                    asked = await rerun(trace, _workflow_of(trace, origin), benchmark, task)
                except ChangedWorkflowError as error:
                    raise InputError(f"task {trace.task_id} was recorded {error}, so its prompts are lost") from None
                calls = restore(trace, task.text).calls
                missing |= {key: (asked[index], calls[index].text) for key, index in wanted(trace).items()}
        return missing

    lacking = [trace for trace in traces if wanted(trace)]
    if any(call.prompt_hash is None for trace in lacking for call in trace.calls):
        raise InputError("these traces were not made by `skipbench record`, so their prompts cannot be regained")
    return run_to_end(regain())


def _workflow_of(trace: Trace, origin: Origin) -> Workflow:
    # A name from a file is only ever looked up: it must not be able to import one.
    if origin.workflow is None and trace.workflow not in plugins.installed("workflows"):
        raise InputError(f"the workflow {trace.workflow} is not installed; name it with `--workflow file.py:name`")
    workflow = origin.workflow or trace.workflow
    loaded = plugins.load("workflows", workflow) if isinstance(workflow, str) else workflow
    if not isinstance(loaded, Workflow):
        raise InputError(f"{workflow} is not a workflow")
    return loaded


def _model_of(traces: Sequence[Trace]) -> str:
    """The main model, which also reads the steps that another served."""
    models = {trace.main_model for trace in traces}
    if len(models) > 1:
        raise InputError(f"the traces are of {len(models)} models; give each a file, or name one with `--model`")
    return models.pop()
