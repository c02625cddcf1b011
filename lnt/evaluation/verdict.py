"""Did the rules help? A paired interval that covers the luck of both the rows and the seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from lnt.evaluation.figures import Predictions
from lnt.spec.metrics import Outcome, Verdict

SMALLEST_GAIN = 0.005


@dataclass(frozen=True)
class Interval:
    gain: float
    low: float
    high: float


def paired_interval(differences: Sequence[NDArray[np.int64]], groups: Sequence[NDArray[np.int64]]) -> Interval:
    """A 95% interval for the mean difference, from each seed's differences (1, 0 or -1) and their rows' groups.

    A group of rows is one observation however many seeds saw it. The variance is clustered both ways, by group and
    by seed (Cameron, Gelbach and Miller), with Welch's degrees of freedom.
    """
    seeds, pooled = len(differences), np.concatenate(differences)
    gain = float(pooled.mean())
    _, member, sizes = np.unique(np.concatenate(groups), return_inverse=True, return_counts=True)
    seed = np.repeat(np.arange(seeds), [len(own) for own in differences])

    def clustered(by: NDArray[np.int64]) -> float:
        return float((np.bincount(by, pooled - gain) ** 2).sum()) / len(pooled) ** 2

    # One imagined win and one loss keep a handful of lucky rows from looking certain (Bonett and Price).
    # Each is as large as a group's win or loss typically is, which for a group of many rows is far under its size.
    sums = np.bincount(member, pooled)
    typical = (sums[sums != 0] ** 2).mean() if sums.any() else sizes.mean() ** 2
    by_rows = clustered(member) + 2 * typical / len(pooled) ** 2
    # The noise of one seed on one group is in both sums, and must count once.
    cells = np.unique(member * seeds + seed, return_inverse=True)[1]
    by_seeds = max(clustered(seed) * seeds / max(seeds - 1, 1) - clustered(cells), 0.0)
    variance = by_rows + by_seeds
    freedom = variance**2 / (by_rows**2 / max(len(sizes) - 1, 1) + by_seeds**2 / max(seeds - 1, 1))
    reach = float(stdtrit(freedom, 0.975) * np.sqrt(variance))
    return Interval(gain, max(gain - reach, -1.0), min(gain + reach, 1.0))


def verdict(seeds: Sequence[Predictions]) -> Verdict:
    differences = [
        (seed.model.argmax(axis=0) == seed.labels).astype(np.int64) - (seed.baseline.argmax(axis=0) == seed.labels)
        for seed in seeds
    ]
    interval = paired_interval(differences, [seed.groups for seed in seeds])
    outcome: Outcome = "inconclusive"
    if interval.low > 0 and interval.gain >= SMALLEST_GAIN:
        outcome = "helped"
    elif interval.high < 0 and interval.gain <= -SMALLEST_GAIN:
        outcome = "hurt"
    return Verdict(outcome=outcome, summary=_summary(outcome, interval), **vars(interval))


def _summary(outcome: Outcome, interval: Interval) -> str:
    opening = "There is no clear effect" if outcome == "inconclusive" else f"The rules {outcome}"
    gain, low, high = (f"{100 * value:+.1f}" for value in vars(interval).values())
    return f"{opening}: accuracy changed by {gain} points against no rules (95% interval {low} to {high})."
