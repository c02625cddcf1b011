"""A quick first opinion on each row, from kernel ridge regression on the labels.

It has a closed form, and so do its leave-one-out predictions, so asking it for every fold costs little.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax

from lnt.data.features.matrices import Matrix
from lnt.rules.columns.firings import Floats

_RIDGE = 0.7
_SHARPNESS = 1.5


@dataclass(frozen=True)
class Kernel:
    """Inner products of features that are centred on the unlabeled rows."""

    among: Floats
    """Shape (labeled, labeled)."""
    across: Floats
    """Shape (labeled, unlabeled)."""

    @classmethod
    def of(cls, labeled: Matrix, unlabeled: Matrix, unit: bool) -> Self:
        """With `unit`, it is scaled so that a typical row has length 1."""
        among, across = (_dense(labeled @ other.T) for other in (labeled, unlabeled))
        centre, offsets = np.asarray(unlabeled.mean(axis=0), np.float64), across.mean(axis=1, keepdims=True)
        among = among - offsets - offsets.T + centre @ centre
        across = across - offsets - unlabeled @ centre + centre @ centre
        scale = max(among.diagonal().mean(), 1e-9) if unit else 1.0
        return cls(among / scale, across / scale)

    def __add__(self, other: "Kernel") -> "Kernel":
        return Kernel(self.among + other.among, self.across + other.across)

    def keeping(self, labeled: NDArray[np.bool_]) -> "Kernel":
        return Kernel(self.among[np.ix_(labeled, labeled)], self.across[labeled])


def _dense(product: Matrix) -> Floats:
    return np.asarray(product.toarray() if isinstance(product, sparse.sparray) else product, np.float64)


@dataclass(frozen=True)
class Opinion:
    """Scores of shape (rows, classes). Those of the unlabeled rows have a mean of 0."""

    labeled: Floats
    """Each from a fit without that row."""
    unlabeled: Floats

    @classmethod
    def of(cls, kernel: Kernel, one_hot: Floats) -> Self:
        targets = one_hot - one_hot.mean(axis=0)
        inverse = np.linalg.inv(kernel.among + _RIDGE * np.eye(len(targets)))
        weights = inverse @ targets
        return cls(targets - weights / inverse.diagonal()[:, None], kernel.across.T @ weights)

    def beliefs(self, shares: Floats) -> Floats:
        """Rough probabilities for the unlabeled rows."""
        return softmax(_SHARPNESS * self.unlabeled / (self.unlabeled.std() or 1) + np.log(shares), axis=1)
