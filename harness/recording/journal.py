"""Append-only files that survive `kill -9`, and the lock that keeps a second writer out."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import msgspec
from filelock import FileLock, Timeout

from skipbench.atomic import is_stream
from skipbench.errors import InfrastructureError, InputError, TaskFailedError
from skipbench.jsonl import MAX_LINE_CHARS, read_jsonl

T = TypeVar("T")


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}.{suffix}")


@contextmanager
def sole_writer(path: Path) -> Iterator[None]:
    """Hold `path` against other skipbench processes. The lock dies with its process."""
    if is_stream(path):
        yield
        return
    file = beside(path.resolve(), "lock")
    lock = FileLock(file, blocking=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{path}: another skipbench process is writing this file") from None
    except OSError as error:
        raise InfrastructureError(f"cannot write {path}: {error.strerror}") from error
    try:
        yield
    finally:
        # Only while it is held: filelock then refuses a writer that had opened the file just before.
        with suppress(OSError):
            file.unlink()
        lock.release()


def append(path: Path, line: bytes) -> None:
    if len(line) > MAX_LINE_CHARS:
        raise TaskFailedError(f"{path}: a line of {len(line):,} bytes could not be read back, so it is not stored")
    try:
        with path.open("ab", buffering=0) as file:
            end = file.tell()
            try:
                while line:
                    line = line[file.write(line) :]
            except OSError:
                # Once the disk has room again, another row would bury the torn one in the middle of the file.
                file.truncate(end)
                raise
    except OSError as error:
        raise InfrastructureError(f"cannot write {path}: {error.strerror}") from error


def read(path: Path, decode: Callable[[str], T], opening: bytes) -> list[T]:
    """The rows of a journal, which stays as it is.

    A last line that was cut short is left out, but only if it starts with `opening` as ours do: any other damage is
    an error.
    """
    if not path.exists():
        return []
    tail = _unfinished_line(path)
    torn = tail.decode(errors="surrogateescape").strip() if _is_torn(tail, opening) else None
    lines = read_jsonl(path, lambda line: [] if line == torn else [decode(line)])
    return [row for _, rows in lines for row in rows]


def recover(path: Path, decode: Callable[[str], T], opening: bytes) -> list[T]:
    """`read`, and leave the journal ready for `append`."""
    rows = read(path, decode, opening)
    if path.exists() and (tail := _unfinished_line(path)):
        try:
            with path.open("ab", buffering=0) as file:
                if _is_torn(tail, opening):
                    file.truncate(file.tell() - len(tail))
                else:
                    file.write(b"\n")
        except OSError as error:
            raise InfrastructureError(f"cannot write {path}: {error.strerror}") from error
    return rows


def _is_torn(tail: bytes, opening: bytes) -> bool:
    return bool(tail) and opening.startswith(tail[: len(opening)]) and not _is_json(tail)


def _unfinished_line(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - MAX_LINE_CHARS))
            return file.read().rpartition(b"\n")[2]
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _is_json(text: bytes) -> bool:
    try:
        msgspec.json.decode(text, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return False
    return True
