"""The judge's loop: take programs from the host, try each on a new candidate, clear up, and report."""

from __future__ import annotations

import os
import signal
import socket
import time
from typing import Any

from .candidate import EXIT_TOO_MUCH_OUTPUT
from .clock import Clock
from .judge import Trial
from .link import CRASHED, receive, send
from .residue import Residue
from .supervisor import END_CANDIDATE, NEW_CANDIDATE, NEW_JUDGE, Settings

# After this long the rest of a batch goes back to the host, which may have an idle runner for it.
BATCH_SECONDS = 0.05


def serve(requests: int, results: int, channel: int, settings: Settings) -> None:
    """Judge programs until the host hangs up, or the tests of one may have changed this process."""
    supervisor = socket.socket(fileno=channel)
    residue = Residue(isolated=settings.isolated)
    while True:
        programs = receive(requests)
        deadline = time.monotonic() + BATCH_SECONDS
        verdicts = []
        for program in programs:
            verdict, changed_state = _judge(program, supervisor, settings)
            verdicts.append(verdict)
            reusable = residue.clear()
            if changed_state or not reusable or time.monotonic() > deadline:
                break
        send(results, {"results": verdicts, "reusable": reusable})
        if changed_state:
            supervisor.send(NEW_JUDGE)
            return


def _judge(program: dict[str, Any], supervisor: socket.socket, settings: Settings) -> tuple[list[Any], bool]:
    """The checks with the time used, and whether the tests may have changed this process."""
    supervisor.send(NEW_CANDIDATE)
    pid, (descriptor,), _, _ = socket.recv_fds(supervisor, 16, 1)
    clock = Clock(None if settings.isolated else int(pid), program["seconds"], settings.memory_bytes)
    trial = Trial(descriptor, clock)
    checks = trial.run(program)
    if _end_candidate(supervisor, settings) == EXIT_TOO_MUCH_OUTPUT:
        checks = [("raised", "It printed too much.") if check == CRASHED else check for check in checks]
    os.close(descriptor)
    return [checks, clock.spent], trial.changed_state


def _end_candidate(supervisor: socket.socket, settings: Settings) -> int:
    """Its exit code, once it and everything that it started are gone."""
    while True:
        if settings.isolated:
            _signal_all(signal.SIGKILL)
        supervisor.send(END_CANDIDATE)
        exit_code = int(supervisor.recv(16))
        if not (settings.isolated and _signal_all(0)):
            return exit_code
        time.sleep(0.001)


def _signal_all(number: int) -> bool:
    """Signal all of this process namespace but process 1 and the caller, in one step that no fork can outrun."""
    try:
        os.kill(-1, number)
    except ProcessLookupError:
        return False
    return True
