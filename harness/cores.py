"""How many cores this process may use, and how many threads keep them busy."""

import os


def core_count() -> int:
    """Heeds CPU affinity, as set by `taskset` or a batch scheduler, where the system has it."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def grader_threads() -> int:
    """They only wait for other processes, so with two a core none of those goes idle."""
    return 2 * core_count()
