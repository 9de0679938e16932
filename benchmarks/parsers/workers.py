"""The processes that sympy runs in, so that a power tower costs a worker and never the caller.

They are plain subprocesses: unlike `multiprocessing`, these need no `__main__` guard and are safe beside threads.
"""

import atexit
import json
import os
import selectors
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Literal

from skipbench.cores import core_count
from skipbench.errors import InfrastructureError

# CPU time and not wall time, so that a busy machine changes no verdict.
MAX_CPU_SECONDS = 5.0
MAX_MEMORY_BYTES = 2**30
IDLE_SECONDS = 60
STALLED_SECONDS = 300

_VERDICTS = {b"1\n": True, b"0\n": False}

Question = Literal["equal", "proportional", "positively proportional"]


class LimitError(Exception):
    """A comparison needed more time or memory than a worker may use."""


def ask(question: Question, gold: str, answer: str) -> bool:
    """Put `question` about two LaTeX expressions to sympy. False if either is not an expression."""
    return _pool.ask(json.dumps([question, gold, answer, MAX_CPU_SECONDS]).encode() + b"\n")


class _Worker:
    def __init__(self) -> None:
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.symbolic", str(os.getpid())],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path)), "PYTHONWARNINGS": "ignore"},
                start_new_session=True,
            )
        except OSError as error:
            raise InfrastructureError(f"cannot start a grading worker: {error}") from error

    def reply(self, request: bytes) -> bytes:
        """One line, or nothing if the worker has ended."""
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(request)
        with selectors.PollSelector() as selector:
            selector.register(self._process.stdout, selectors.EVENT_READ)
            if not selector.select(STALLED_SECONDS):
                raise InfrastructureError(f"a grading worker got no processor time for {STALLED_SECONDS} s")
        return self._process.stdout.read(4096)

    def ending(self) -> tuple[int, bytes]:
        """The exit status and error output of a worker that has failed."""
        _, output = self._process.communicate()
        return self._process.returncode, output

    def kill(self) -> None:
        with self._process:
            self._process.kill()


class _Pool:
    """At most one worker a core, each started when first needed and shared by all threads."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._idle: list[_Worker] = []
        self._slots = threading.Semaphore(core_count())

    def ask(self, request: bytes) -> bool:
        with self._slots:
            # A worker may have retired, or been killed from outside. A fresh one gets a second try.
            for take in (self._take, _Worker):
                worker, reply = take(), b""
                try:
                    reply = worker.reply(request)
                    if reply in _VERDICTS:
                        self._idle.append(worker)
                        return _VERDICTS[reply]
                    status, output = worker.ending()
                finally:
                    if reply not in _VERDICTS:
                        worker.kill()
                if status == -signal.SIGPROF:
                    raise LimitError(f"comparing took more than {MAX_CPU_SECONDS:g} s of processor time")
                if reply == b"memory\n" or status in (-signal.SIGSEGV, -signal.SIGABRT):
                    raise LimitError(f"comparing took more than {MAX_MEMORY_BYTES // 2**20} MiB of memory")
        message = output.decode(errors="replace").strip()[-500:]
        raise InfrastructureError(f"a grading worker ended with status {status}: {message}")

    def close(self) -> None:
        while self._idle:
            self._idle.pop().kill()

    def _take(self) -> _Worker:
        try:
            return self._idle.pop()
        except IndexError:
            return _Worker()


_pool = _Pool()
atexit.register(_pool.close)
os.register_at_fork(after_in_child=_pool.reset)
