"""The host's end of one runner: sending it its own source, then programs."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cache
from importlib.resources import files

import msgspec

from skipbench.contracts.sandbox import Check, Program, Result, Status

MEMORY_BYTES = 2**30
FOLDER_BYTES = 64 * 2**20
PROCESSES = 64
NOBODY = 65534
# The runner keeps the time limit. This is for a runner that hangs, so it allows for a badly overloaded machine.
WALL_SECONDS_PER_SECOND = 20
WALL_GRACE_SECONDS = 30

ENVIRONMENT = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", "TZ": "UTC"}

# The working folder leaves the import path first: candidates write there. Reads are unbuffered, to take no more than
# the source. A host that died before it could send any is not waited for.
_BOOTSTRAP = """
import sys
sys.path[:] = filter(None, sys.path)
import json, os, select
from importlib.machinery import ModuleSpec
select.select([0], [], [], 300)[0] or sys.exit()
text, size = b"", int.from_bytes(os.read(0, 4), "big")
while len(text) < size:
    text += os.read(0, size - len(text)) or sys.exit()

class Importer:
    sources = json.loads(text)
    def find_spec(self, name, *_):
        return ModuleSpec(name, self, is_package="." not in name) if name in self.sources else None
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        exec(compile(self.sources[module.__name__], module.__name__, "exec"), vars(module))

sys.meta_path.insert(0, Importer())
from _runner.supervisor import main
main(*map(int, sys.argv[1:]))
"""


def python_arguments(lane: int, *, isolated: bool, processes: int = 0) -> list[str]:
    """What follows `python3` to start a runner. `isolated` says that it will be process 1 of a namespace of its own.

    `lane` picks its core, and `processes` is for sandboxes with no such limit of their own.
    """
    return ["-s", "-B", "-c", _BOOTSTRAP, *map(str, (int(isolated), MEMORY_BYTES, FOLDER_BYTES, processes, lane))]


class WorkerLostError(Exception):
    """The runner ended. The message holds what it wrote to standard error."""


class _Reply(msgspec.Struct):
    results: list[tuple[list[tuple[Status, str]], float]]
    reusable: bool


class Worker(ABC):
    """A process that was started with `python_arguments`. It runs one program after another."""

    def __init__(self) -> None:
        self.reusable = True
        self.errors = b""
        self._unsent = _source()

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    @abstractmethod
    def read(self, timeout: float) -> bytes:
        """Some standard output, which may be empty. Raises `EOFError` at its end and `TimeoutError`."""

    @abstractmethod
    def hang_up(self) -> None:
        """Close its standard input, which makes it end, without waiting."""

    @abstractmethod
    def close(self) -> None:
        """End every process and release everything."""

    def run(self, programs: Sequence[Program]) -> list[Result]:
        """The results of the first of `programs`: at least one. Raises `WorkerLostError` or `TimeoutError`."""
        self.reusable = False
        seconds = max(program.seconds for program in programs)
        deadline = time.monotonic() + WALL_GRACE_SECONDS + WALL_SECONDS_PER_SECOND * seconds
        data = b""
        try:
            self.write(self._unsent + _frame([vars(program) for program in programs]))
            self._unsent = b""
            while len(data) < 4 + int.from_bytes(data[:4], "big"):
                data += self.read(max(deadline - time.monotonic(), 0.001))
            reply = msgspec.json.decode(data[4:], type=_Reply)
        except TimeoutError:
            raise
        except (EOFError, OSError, ValueError, msgspec.DecodeError) as error:
            cause = self.errors.decode(errors="replace").strip().rpartition("\n")[2]
            raise WorkerLostError(cause or str(error) or "it ended without a word") from error
        self.reusable = reply.reusable
        return [Result(tuple(Check(*check) for check in checks), spent) for checks, spent in reply.results]


def _frame(message: object) -> bytes:
    # Unlike msgspec, json can write the lone surrogates that a reply may hold.
    body = json.dumps(message).encode()
    return len(body).to_bytes(4, "big") + body


@cache
def _source() -> bytes:
    paths = [path for path in (files("skipbench.sandboxes") / "runner").iterdir() if path.name.endswith(".py")]
    sources = {f"_runner.{path.name.removesuffix('.py')}": path.read_text("utf-8") for path in paths}
    return _frame(sources | {"_runner": ""})
