"""What a comparison finds. Shares are fractions, a task counts once, and an unknown figure is None."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from skipbench.contracts.choices import Track
from skipbench.contracts.policy import Study
from skipbench.replay.cases import Case
from skipbench.replay.certificate import Certificate
from skipbench.replay.protocol import Protocol

Interval = tuple[float, float]


class Row(Struct):
    """One policy on the test tasks of one setting. Over repeats every figure is a mean."""

    setting: str
    policy: str
    track: Track
    tasks: float | None = None
    accuracy: float | None = None
    full_accuracy: float | None = None
    degradations: float | None = None
    """Tasks with a lower reward than the full run's. With rollouts, a task counts by the share of its that are."""
    saving: float | None = None
    """Net of the policy's own model calls."""
    coverage: float | None = None
    certified: bool | float = False
    """Over repeats, the share of splits."""
    rank: int | None = None
    """By saving, among the rows that keep the promise on every split."""
    adapted: bool = False
    degradation_bound: float | None = None
    """Wilson's 95% upper bound on the share of tasks degraded."""
    improved: float | None = None
    loss: float | None = None
    """The mean reward lost, with nothing offset by gains: the figure that a certificate bounds."""
    loss_of_solved: float | None = None
    """`loss` as a share of what the full workflow solved. On the abort track, one minus recall."""
    latency: float | None = None
    """Seconds a task, summed over calls."""
    full_latency: float | None = None
    saving_interval: Interval | None = None
    accuracy_change_interval: Interval | None = None
    behind_leader_interval: Interval | None = None
    """The saving of the split's best certified row minus this one's."""
    mcnemar_p: float | None = None
    """Against the full workflow, where each task has one outcome of 0 or 1."""
    holm_p: float | None = None
    saving_sd: float | None = None
    """Between splits."""
    splits: int = 1
    note: str | None = None
    paths: dict[str, Any] = {}
    diagnostics: dict[str, Any] = {}
    certificate: Certificate | None = None
    """Not given over repeats."""
    unavailable: str | None = None


class Step(Struct):
    """What a step of the full run costs and earns, over all tasks."""

    step: str
    share: float
    fixes: float | None
    spoils: float | None
    measured_by: str | None
    """`skip`: against the path without it. `exit`: the answer after it against the one before, if it gives one."""


class Hindsight(Struct):
    """A bound that needs knowledge that no policy has."""

    name: str
    accuracy: float
    degradations: float
    saving: float
    coverage: float


class Setting(Struct):
    setting: str
    files: tuple[str, ...]
    tasks: int
    traces: int
    left_out: dict[str, int]
    """Traces on which no policy is judged, by cause."""
    options: tuple[str, ...] = ()
    """What the traces offer to leave out on this track. With none, every policy runs every step."""
    split: dict[str, float] = {}
    full_accuracy: float | None = None
    """On the test tasks, as are the `hindsight` bounds."""
    hindsight: list[Hindsight] = []
    steps: list[Step] = []
    tasks_withheld: bool = False
    estimated_tokens: bool = False
    rerun_loss: float | None = None
    """What a second full run loses against the first by sampling alone, where tasks have several rollouts."""
    unavailable: str | None = None
    studies: dict[str, Study] = {}
    """By policy. In JSON, each is its figures."""


class Comparison(Struct):
    results: list[Row]
    settings: list[Setting]
    protocol: Protocol
    cases: dict[str, dict[str, list[Case]]] = {}
    """By setting and row, the degraded test traces of the first split, if they were asked for. Not in the JSON."""

    @property
    def skippable(self) -> set[str]:
        """The settings that offer something to leave out on this track."""
        return {setting.setting for setting in self.settings if setting.options}

    def row(self, policy: str, setting: str | None = None) -> Row:
        """The one row of that name. Raises `KeyError` if there is none, or one in each of several settings."""
        found = [row for row in self.results if row.policy == policy and setting in (None, row.setting)]
        if len(found) != 1:
            raise KeyError(f"{len(found)} rows are named {policy!r}")
        return found[0]

    def to_json(self) -> bytes:
        """What `--json` prints. Only what is unavailable has the key `unavailable`."""
        data = msgspec.to_builtins(replace(self, cases={}))
        del data["cases"]
        for item in (*data["results"], *data["settings"]):
            if item["unavailable"] is None:
                del item["unavailable"]
        for setting in data["settings"]:
            setting["studies"] = {name: study["figures"] for name, study in setting["studies"].items()}
        return msgspec.json.format(msgspec.json.encode(data))
