"""Dividing a sweep's points into jobs.

The members of a job share rows, features, baselines and a stack, so large jobs save work. But a job is
also what a worker holds in memory, what a crash repeats, and what a single run may have to wait for.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from lnt.methods.distillation.footprint import Footprint, footprint
from lnt.spec.data import Profile
from lnt.spec.distill import DistillExperiment
from lnt.spec.experiment import Experiment

JOB_SECONDS = 10.0
LONGEST_JOB_SECONDS = 60.0
POINTS_TO_A_BASELINE = 6
"""Where points are slow, jobs grow past their usual length, until this many share the cost of a baseline."""
JOB_BYTES = 500 << 20
JOB_POINTS = 200


def plan(specs: Sequence[Experiment], profiles: Mapping[str, Profile], workers: int) -> list[list[int]]:
    """The members of each job, as positions in `specs`. The longest job comes first."""
    prints = [_footprint(spec, profiles, at) for at, spec in enumerate(specs)]
    order = sorted(range(len(specs)), key=lambda at: (prints[at].data_key, prints[at].stack))
    # All the work, laid end to end, is cut into equal shares, and each worker gets the same number of them.
    total, workers = sum(own.seconds for own in prints), max(workers, 1)
    length = min(max(JOB_SECONDS, POINTS_TO_A_BASELINE * total / len(specs)), LONGEST_JOB_SECONDS)
    share = total / (workers * math.ceil(total / (workers * length)))
    pieces: dict[tuple[str, int], list[int]] = defaultdict(list)
    elapsed = 0.0
    for at in order:
        pieces[prints[at].data_key, int((elapsed + prints[at].seconds / 2) / share)].append(at)
        elapsed += prints[at].seconds
    jobs = [job for piece in pieces.values() for job in _within_memory(piece, prints)]
    return sorted(jobs, key=lambda job: -sum(prints[at].seconds for at in job))


def _footprint(spec: Experiment, profiles: Mapping[str, Profile], position: int) -> Footprint:
    if isinstance(spec, DistillExperiment):
        return footprint(spec, profiles)
    # The other kinds share no work, so each point is a job.
    return Footprint(data_key=f"{position:09}", stack="", seconds=JOB_SECONDS, bytes=0)


def _within_memory(members: list[int], prints: Sequence[Footprint]) -> list[list[int]]:
    """The members in runs of about equal length, of which each fits a worker."""
    largest = max(1, *(prints[at].bytes for at in members))
    runs = math.ceil(len(members) / min(max(JOB_BYTES // largest, 1), JOB_POINTS))
    return [members[run * len(members) // runs : (run + 1) * len(members) // runs] for run in range(runs)]
