"""95% confidence intervals for a share or a gain. They cover the sampling error of both the rows and the seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy  # Its submodules load on first use, and loading a model needs none.
from numpy.typing import NDArray

from lnt.evaluation.predictions import Predictions, compared
from lnt.rules.columns.firings import Floats
from lnt.spec.metrics import Bounds


@dataclass(frozen=True)
class Interval:
    gain: float
    low: float
    high: float


class Clusters:
    """The rows that several seeds were evaluated on. A group of rows is one observation however many seeds saw it."""

    def __init__(self, groups: Sequence[NDArray[np.int64]]) -> None:
        _, self.group, self.sizes = np.unique(np.concatenate(groups), return_inverse=True, return_counts=True)
        self._seeds = len(groups)
        self._seed = np.repeat(np.arange(self._seeds), list(map(len, groups)))
        self.cell = np.unique(self.group * self._seeds + self._seed, return_inverse=True)[1]
        """A number for each pair of a group and a seed."""

    def variance(self, errors: Floats, added_variance: float = 0.0) -> tuple[float, float]:
        """The variance of the sum of the rows' errors, and how many standard errors make 95%.

        It is clustered both ways, by group and by seed (Cameron, Gelbach and Miller), with Welch's degrees of freedom.
        """

        def clustered(by: NDArray[np.int64]) -> float:
            return float((np.bincount(by, errors) ** 2).sum())

        others = max(self._seeds - 1, 1)
        by_rows = clustered(self.group) + added_variance
        # The noise of one seed on one group is in both sums, and must count once.
        by_seeds = max(clustered(self._seed) * self._seeds / others - clustered(self.cell), 0.0)
        variance = by_rows + by_seeds
        uncertainty = by_rows**2 / max(len(self.sizes) - 1, 1) + by_seeds**2 / others
        return variance, float(scipy.special.stdtrit(variance**2 / uncertainty if uncertainty else np.inf, 0.975))


def paired_interval(
    differences: Sequence[NDArray[Any]], groups: Sequence[NDArray[np.int64]], step: float = 0.0, bound: float = 1.0
) -> Interval:
    """A 95% interval for the mean difference, from each seed's differences and their rows' groups.

    `step` is a difference that one row could have, even if none has it. The interval stays within `bound` of 0.
    """
    # Seeds may be evaluated on folds of different sizes, yet each must weigh the same, as it does in the flat figures.
    usual = np.mean(list(map(len, differences)))
    clusters, pooled = Clusters(groups), np.concatenate([seed * (usual / len(seed)) for seed in differences])
    gain = float(pooled.mean())
    # Adding one pseudo-win and one pseudo-loss keeps a few lucky rows from looking certain (Bonett and Price).
    # Each is as large as a group's win or loss typically is, which for a group of many rows is far under its size.
    sums = np.bincount(clusters.group, pooled)
    typical = (sums[sums != 0] ** 2).mean() if sums.any() else clusters.sizes.mean() ** 2
    typical = max(typical, (step * (clusters.cell.max() + 1) / len(clusters.sizes)) ** 2)
    variance, errors = clusters.variance((pooled - gain) / len(pooled), added_variance=2 * typical / len(pooled) ** 2)
    reach = errors * float(np.sqrt(variance))
    return Interval(gain, max(gain - reach, -bound), min(gain + reach, bound))


def share_interval(right: float, total: float) -> Bounds:
    """Jeffreys's 95% interval for a share of independent rows."""
    low, high = scipy.special.betaincinv(right + 0.5, total - right + 0.5, [0.025, 0.975])
    return Bounds(low=low if right else 0.0, high=high if right < total else 1.0)


def accuracy_intervals(seeds: Sequence[Predictions]) -> dict[str, Bounds]:
    """An interval for the accuracy of each predictor that does not abstain on every row, by the figure's name."""
    clusters, intervals = Clusters([seed.groups for seed in seeds]), {}
    labels = np.concatenate([seed.labels for seed in seeds], axis=-1)
    for name in seeds[0].outputs:
        answered, right = compared(np.concatenate([seed.outputs[name].predicted for seed in seeds], axis=-1), labels)
        if answered.any():
            intervals[f"{name}_accuracy"] = _clustered_share(clusters, right, answered)
    return intervals


def _clustered_share(clusters: Clusters, right: NDArray[np.bool_], counted: NDArray[np.bool_]) -> Bounds:
    """The interval for as many independent rows as would have the same variance (Korn and Graubard)."""
    share, rows = float(right[counted].mean()), np.count_nonzero(counted)
    groups, cells = (len(np.flatnonzero(np.bincount(by[counted]))) for by in (clusters.group, clusters.cell))
    variance, errors = clusters.variance(counted * (right - share) / rows)
    if not variance:
        return share_interval(share * groups, groups)
    worth = min(share * (1 - share) / variance, groups * rows / cells) * (scipy.special.ndtri(0.975) / errors) ** 2
    return share_interval(share * worth, worth)
