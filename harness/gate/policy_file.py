"""The file that `fit` writes. People commit it, so it holds no text of tasks or replies.

Fields may be added, with a default; none may change its meaning.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from skipbench.atomic import replacing
from skipbench.contracts.benchmark import Task
from skipbench.contracts.choices import Action, Track
from skipbench.contracts.policy import Policy
from skipbench.digest import digest
from skipbench.errors import InputError
from skipbench.replay.certificate import Certificate
from skipbench.replay.fitted import Fitted
from skipbench.saving import dump_policy, load_policy
from skipbench.traces.model import Domain, Recipe, Trace
from skipbench.traces.store import FileName

FORMAT = 1
MAX_BYTES = 256 * 2**20

Code = str | type[Policy] | Sequence[str | type[Policy]]
"""Classes of policies that are not installed, each as itself or as `file.py:Name`."""


class Offer(Struct, frozen=True):
    """The options that the traces hold before `step`, once the actions `taken` have been."""

    taken: tuple[Action, ...]
    step: str
    options: tuple[Action, ...]


class Prompts(Struct, frozen=True):
    """What the recorded workflow asks when it is fed the probes."""

    tasks: tuple[Task, ...]
    """Made up, one for each probe."""
    hashes: tuple[tuple[str, str], ...]
    """Each step with the hash of its prompt, in order and without repeats."""
    wording: str | None
    """A hash of the text in the workflow's code, where the probes do not draw out all of its prompts."""


class Origin(Struct, frozen=True):
    """What a policy was fitted for and on. Its certificate holds for nothing else."""

    track: Track
    risk: float
    seed: int
    benchmark: str
    workflow: str
    model: str
    domain: Domain
    sources: tuple[str, ...]
    recipe: Recipe | None
    tasks_withheld: bool
    step_models: tuple[str, ...]
    """The models that single calls name."""
    offers: tuple[Offer, ...]
    jumps: dict[str, tuple[str, ...]]
    """The steps that each jump has passed over."""
    train: dict[str, str | None]
    """The hash of each task's text, by its id."""
    calibration: dict[str, str | None]
    probes: tuple[Trace, ...]
    """A few traces with made-up text. Played again, they show a change of prompts or of the policy's code."""
    probe_scores: tuple[float | None, ...] | None = None
    """None if the policy cannot score the probes."""
    prompts: Prompts | None = None
    """None if the recorded workflow was not at hand, or is not a skipbench workflow."""
    reads_states: bool = False
    """The policy needs hidden states."""

    @property
    def setting(self) -> str:
        return f"{self.benchmark}/{self.workflow}/{self.model}"


class _File(Struct):
    format: int
    name: str
    certificate: Certificate | None
    note: str | None
    thresholds: list[tuple[Action, float]]
    savings: list[tuple[Action, float]]
    origin: Origin
    policy: dict[str, Any]


@dataclass(frozen=True)
class SavedPolicy:
    """A fitted policy with all that it takes to judge or deploy it elsewhere."""

    name: str
    fitted: Fitted
    origin: Origin

    def save(self, file: FileName) -> None:
        """Write it as JSON, a field to a line. Equal policies give equal bytes."""
        fitted = self.fitted
        limits = sorted(fitted.thresholds.items()), sorted(fitted.savings.items())
        stored = _File(
            FORMAT, self.name, fitted.certificate, fitted.note, *limits, self.origin, dump_policy(fitted.policy)
        )
        data = msgspec.json.decode(msgspec.json.encode(stored))
        data["checksum"] = digest(data)
        lines = (b'"%s": %s' % (key.encode(), msgspec.json.encode(value)) for key, value in data.items())
        with replacing(Path(file)) as out:
            out.write(b"{\n" + b",\n".join(lines) + b"\n}\n")

    @classmethod
    def load(cls, file: FileName, code: Code = ()) -> "SavedPolicy":
        """Raises `InputError` naming the file. It is only data, so a policy that is not installed needs `code`."""
        try:
            stored = _read(Path(file))
            policy = load_policy(stored.policy, _class_among(code, stored.policy.get("class_name")))
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        fitted = Fitted(policy, dict(stored.thresholds), dict(stored.savings), stored.certificate, stored.note)
        return cls(stored.name, fitted, stored.origin)


def text_hash(trace: Trace) -> str | None:
    return trace.task_hash or (None if trace.task is None else digest(trace.task))


def _read(path: Path) -> _File:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"a saved policy may take at most {MAX_BYTES // 2**20} MB")
        data = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=dict[str, Any])
        if "origin" not in data and data.get("format") in (None, FORMAT):
            raise InputError("not a policy that `skipbench fit` saved")
        if data.get("format") != FORMAT:
            raise InputError(f"unknown format version {data.get('format')!r:.40}; this release reads version {FORMAT}")
        if data.pop("checksum", None) != digest(data):
            raise InputError("it was changed after it was saved, which voids its certificate; fit it again")
        return msgspec.convert(data, _File)
    except OSError as error:
        raise InputError(error.strerror) from None
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"not a policy that `skipbench fit` saved: {error!s:.200}") from None


def _class_among(code: Code, name: object) -> str | type[Policy] | None:
    for item in [code] if isinstance(code, str | type) else code:
        if name == (item.rpartition(":")[2] if isinstance(item, str) else item.__name__):
            return item
    return None
