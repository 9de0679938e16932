"""Keeping Python's cycle collector out of the way of long jobs."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

# With Python's default, the collector takes a fifth to a third of a recording's CPU time.
OBJECTS_PER_COLLECTION = 20_000


@contextmanager
def rare_collections() -> Iterator[None]:
    before = gc.get_threshold()
    # A threshold of 0 turns the collector off.
    gc.set_threshold(before[0] and max(before[0], OBJECTS_PER_COLLECTION))
    try:
        yield
    finally:
        gc.set_threshold(*before)
