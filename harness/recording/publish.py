"""`withhold`: a copy of a recording that can be published."""

from pathlib import Path

from skipbench.hidden.store import copy_states
from skipbench.jsonl import write_jsonl
from skipbench.recording.journal import sole_writer
from skipbench.traces import withhold as withholding
from skipbench.traces.store import FileName, read_traces


def withhold(file: FileName, output: FileName) -> None:
    """Copy the traces in `file` to `output` without their benchmark's text, and any hidden states with them."""
    with sole_writer(Path(output)):
        pairs = [(trace, withholding.withhold(trace)) for trace in read_traces(file)]
        write_jsonl(Path(output), (copy for _, copy in pairs))
        copy_states(Path(file), Path(output), pairs)
