"""Find out which steps of a multi-agent LLM workflow can be skipped."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from skipbench.checks.benchmark import check_benchmark as check_benchmark
    from skipbench.checks.faults import ConformanceError as ConformanceError
    from skipbench.checks.policy import check_policy as check_policy
    from skipbench.contracts.benchmark import Benchmark as Benchmark
    from skipbench.contracts.benchmark import Grade as Grade
    from skipbench.contracts.benchmark import PathBenchmark as PathBenchmark
    from skipbench.contracts.benchmark import Task as Task
    from skipbench.contracts.choices import Action as Action
    from skipbench.contracts.choices import Point as Point
    from skipbench.contracts.policy import Policy as Policy
    from skipbench.contracts.workflow import Jump as Jump
    from skipbench.contracts.workflow import Step as Step
    from skipbench.contracts.workflow import workflow as workflow
    from skipbench.gate.check import check as check
    from skipbench.gate.check import check_snapshot as check_snapshot
    from skipbench.gate.fit import fit as fit
    from skipbench.gate.policy_file import SavedPolicy as SavedPolicy
    from skipbench.grading import grade as grade
    from skipbench.importing.importer import import_log as import_log
    from skipbench.listing import list_plugins as list_plugins
    from skipbench.live.deployment import Deployment as Deployment
    from skipbench.live.skipper import Skipper as Skipper
    from skipbench.questions.benchmark import Questions as Questions
    from skipbench.recording.budget import Budget as Budget
    from skipbench.recording.budget import BudgetSpentError as BudgetSpentError
    from skipbench.recording.consults import consult as consult
    from skipbench.recording.models import Model as Model
    from skipbench.recording.models import Sampling as Sampling
    from skipbench.recording.projection import project as project
    from skipbench.recording.publish import withhold as withhold
    from skipbench.recording.recorder import Plan as Plan
    from skipbench.recording.recorder import record as record
    from skipbench.recording.regrade import regrade as regrade
    from skipbench.replay.compare import compare as compare
    from skipbench.replay.protocol import Protocol as Protocol
    from skipbench.run import Run as Run
    from skipbench.traces.dataset import to_dataset as to_dataset
    from skipbench.traces.store import read_traces as read_traces

METRIC = str(Path(__file__).with_name("skip_metric.py"))
"""The path to give `evaluate.load`."""

# The same names as above, each imported on first use so that importing the package takes no time.
_EXPORTS = {
    "checks.benchmark": ("check_benchmark",),
    "checks.faults": ("ConformanceError",),
    "checks.policy": ("check_policy",),
    "contracts.benchmark": ("Benchmark", "Grade", "PathBenchmark", "Task"),
    "contracts.choices": ("Action", "Point"),
    "contracts.policy": ("Policy",),
    "contracts.workflow": ("Jump", "Step", "workflow"),
    "gate.check": ("check", "check_snapshot"),
    "gate.fit": ("fit",),
    "gate.policy_file": ("SavedPolicy",),
    "grading": ("grade",),
    "importing.importer": ("import_log",),
    "listing": ("list_plugins",),
    "live.deployment": ("Deployment",),
    "live.skipper": ("Skipper",),
    "questions.benchmark": ("Questions",),
    "recording.budget": ("Budget", "BudgetSpentError"),
    "recording.consults": ("consult",),
    "recording.models": ("Model", "Sampling"),
    "recording.projection": ("project",),
    "recording.publish": ("withhold",),
    "recording.recorder": ("Plan", "record"),
    "recording.regrade": ("regrade",),
    "replay.compare": ("compare",),
    "replay.protocol": ("Protocol",),
    "run": ("Run",),
    "traces.dataset": ("to_dataset",),
    "traces.store": ("read_traces",),
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:
    __all__ = ["METRIC", *_MODULES]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
