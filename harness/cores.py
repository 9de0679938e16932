"""How many cores this process may use."""

import os


def core_count() -> int:
    """Heeds CPU affinity, as set by `taskset` or a batch scheduler, where the system has it."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
