"""A sandbox: a program goes in, and a result per test comes out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, Self

from skipbench import plugins
from skipbench.errors import InfrastructureError, SkipbenchError
from skipbench.terminal import note

Status = Literal["passed", "failed", "raised", "syntax", "timeout", "invalid", "not_run"]
"""`failed`: an assertion was false. `raised`: an exception, an exit or a crash. `syntax`: the code does not compile.
`invalid`: the tests are at fault; they do not compile, or assert nothing about the code."""


@dataclass(frozen=True)
class Program:
    """Untrusted `code`, then `setup`, then each of `tests`: one assertion or a whole script."""

    code: str
    tests: tuple[str, ...]
    setup: str = ""
    seconds: int = 10
    """The time for all of it: CPU time and sleep, but not waiting for a free core."""
    stop_at_failure: bool = False


@dataclass(frozen=True)
class Check:
    """How one test went."""

    status: Status
    detail: str = ""
    """One sentence on what went wrong. It is the same on every run and does not quote the test."""


@dataclass(frozen=True)
class Result:
    checks: tuple[Check, ...]
    """One per test, in order. A program without tests gets one that is `invalid`."""
    seconds: float = 0.0
    """The time used, measured like `Program.seconds`."""

    @property
    def failure(self) -> Check | None:
        """The first check that did not pass."""
        return next((check for check in self.checks if check.status != "passed"), None)


class Sandbox(ABC):
    """Implement `start`, `run` and `close`. The constructor takes no arguments and does no work."""

    isolation: ClassVar[int] = 0
    """How well it protects the host. The highest that works is the default; 0 is used only when asked for by name."""

    @abstractmethod
    def start(self) -> None:
        """Get ready and pass a known-good program, or raise `InfrastructureError` with what is missing."""

    @abstractmethod
    def run(self, program: Program) -> Result:
        """Nothing that a program does may raise or affect another's result.

        It is called from more threads at once than there are cores, and limits how many programs run.
        """

    @abstractmethod
    def close(self) -> None:
        """Release everything. Harmless if repeated."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_sandbox(name: str | None = None) -> Sandbox:
    """The sandbox `name`, started; for None, the best isolated one that works. The caller closes it."""
    if name is not None:
        return _started(plugins.create("sandboxes", name))
    kinds: dict[str, type[Sandbox]] = {}
    faults = []
    for installed in sorted(plugins.installed("sandboxes")):
        try:
            kinds[installed] = plugins.load("sandboxes", installed)
        except SkipbenchError as error:
            faults.append(str(error))
    for installed, kind in sorted(kinds.items(), key=lambda item: -item[1].isolation):
        if kind.isolation <= 0:
            faults.append(f"{installed}: gives the code all your rights, so it takes `--sandbox {installed}`")
            continue
        try:
            sandbox = _started(kind())
        except InfrastructureError as error:
            faults.append(f"{installed}: {error}")
            continue
        if faults:
            # Sandboxes differ in their Python and its packages, and so may their verdicts.
            note("\n  ".join([f"Using the sandbox {installed}, because of:", *faults]))
        return sandbox
    raise InfrastructureError("\n  ".join(["model-written code needs a sandbox, and none works here:", *faults]))


def _started(sandbox: Sandbox) -> Sandbox:
    try:
        sandbox.start()
    except BaseException:
        sandbox.close()
        raise
    return sandbox
