"""Dividing a sweep's experiments, which are the points of its grid, into jobs.

The experiments of one job share their rows, features and baselines, and train together, so large jobs save work.
But a large job also needs more memory, loses more work in a crash, and keeps other experiments waiting for longer.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from lnt.methods.distillation.cost_estimate import CostEstimate, estimate_cost
from lnt.spec.data import Profile
from lnt.spec.distill import DistillExperiment
from lnt.spec.experiment import Experiment

JOB_SECONDS = 10.0
LONGEST_JOB_SECONDS = 60.0
POINTS_PER_BASELINE = 6
"""If points are slow, a job may run past JOB_SECONDS, so that this many points share the cost of one baseline."""
JOB_BYTES = 500 << 20
JOB_POINTS = 200


def plan(specs: Sequence[Experiment], profiles: Mapping[str, Profile], workers: int) -> list[list[int]]:
    """The experiments of each job, as positions in `specs`. The longest job comes first."""
    estimates = [_estimate(spec, profiles, position) for position, spec in enumerate(specs)]
    order = sorted(range(len(specs)), key=lambda position: (estimates[position].data_key, estimates[position].stack))
    # Cut the total estimated time into equal shares, so that each worker gets the same number of shares.
    total, workers = sum(each.seconds for each in estimates), max(workers, 1)
    job_seconds = min(max(JOB_SECONDS, POINTS_PER_BASELINE * total / len(specs)), LONGEST_JOB_SECONDS)
    share = total / (workers * math.ceil(total / (workers * job_seconds)))
    pieces: dict[tuple[str, int], list[int]] = defaultdict(list)
    elapsed = 0.0
    for position in order:
        point = estimates[position]
        pieces[point.data_key, int((elapsed + point.seconds / 2) / share)].append(position)
        elapsed += point.seconds
    jobs = [job for piece in pieces.values() for job in _within_memory(piece, estimates)]
    return sorted(jobs, key=lambda job: -sum(estimates[position].seconds for position in job))


def _estimate(spec: Experiment, profiles: Mapping[str, Profile], position: int) -> CostEstimate:
    if isinstance(spec, DistillExperiment):
        return estimate_cost(spec, profiles)
    # The other kinds share no work, so each point is a job.
    return CostEstimate(data_key=f"{position:09}", stack="", seconds=JOB_SECONDS, bytes=0)


def _within_memory(members: list[int], estimates: Sequence[CostEstimate]) -> list[list[int]]:
    """Split a job into parts of about equal length, so that each stays within JOB_BYTES and JOB_POINTS."""
    largest = max(1, *(estimates[position].bytes for position in members))
    parts = math.ceil(len(members) / min(max(JOB_BYTES // largest, 1), JOB_POINTS))
    return [members[part * len(members) // parts : (part + 1) * len(members) // parts] for part in range(parts)]
