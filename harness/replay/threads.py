"""Keeping linear algebra on one thread.

Policies multiply many small matrices. More threads then mostly wait for each other, on a busy machine for many times
the length of the work, and their number changes the last bits of a sum.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Also a decorator. The caller's own limits are restored afterwards."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


@cache
def _libraries() -> Any:
    # Only libraries that are loaded by now are found, and scipy brings a BLAS beside numpy's.
    import_module("scipy.linalg")
    return ThreadpoolController()
