"""Shapley values of a function of a sum of vectors, such as a network after its first linear layer."""

from collections.abc import Callable
from functools import lru_cache
from math import comb
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]

_MOST_EVALUATIONS = 16_384


def shapley_values(score: Callable[[Floats], Floats], start: Floats, parts: Floats, orders: int) -> Floats:
    """Divide score(start + all parts) - score(start) among the parts. The result has shape (rows, parts).

    `start` has shape (rows, width) and `parts` (rows, parts, width). `score` maps (rows, points, width) to
    (rows, points). A part's value is what it adds to the score, as a mean over the orders in which the parts can
    be added. All orders count if that costs little more than `orders` of them. Otherwise that many are sampled.
    """
    count = parts.shape[1]
    orders = min(orders, max(_MOST_EVALUATIONS // max(count, 1), 2))
    if count < 2 or count <= np.log2(2 * orders * count):
        subsets, weights = _all_subsets(count)
        return score(start[:, None] + subsets @ parts) @ weights
    sampled, inverses = _sampled_orders(count, orders)
    points = (start[:, None, None] + parts[:, sampled].cumsum(axis=2)).reshape(len(parts), -1, parts.shape[2])
    scores = score(points).astype(float).reshape(-1, *sampled.shape)
    gains = np.diff(scores, axis=2, prepend=score(start[:, None])[:, None].repeat(len(sampled), axis=1))
    values: Floats = np.take_along_axis(gains, inverses[None], axis=2).mean(axis=1)
    return values


@lru_cache
def _all_subsets(count: int) -> tuple[Floats, Floats]:
    """Which parts are in each subset, and the weight of that subset's score in each part's value."""
    has = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
    others = has.sum(axis=1, keepdims=True) - has
    by_size = np.array([1 / (count * comb(count - 1, size)) for size in range(count)])
    return has.astype(np.float32), np.where(has, 1, -1) * by_size[others]


@lru_cache(maxsize=64)
def _sampled_orders(count: int, orders: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Orders, and each part's position in them. They are the same on every call, so that an answer can be repeated.

    Each order comes with its reverse, which makes the values exact where parts interact only in pairs.
    """
    forward = np.random.default_rng(0).permuted(np.tile(np.arange(count), (orders // 2, 1)), axis=1)
    both = np.vstack([forward, forward[:, ::-1]])
    return both, both.argsort(axis=1)
