"""Counting the processor cores that lnt may use."""

import os


def usable_cores() -> int:
    """Unlike `os.cpu_count`, this respects `taskset` and a container's set of cores."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
