"""The toy task: two classes in the plane, separated by a curve that no linear rule can follow exactly."""

import numpy as np
from numpy.typing import NDArray

EXTENT = 2.0


def true_labels(points: NDArray[np.float64]) -> NDArray[np.int64]:
    x1, x2 = points.T
    score: NDArray[np.float64] = 1.1 * x1 - 0.55 * x2 + 0.35 * np.sin(2.6 * x2) - 0.12 * x1**2
    return (score > 0).astype(np.int64)


def draw(count: int, positive_share: float, random: np.random.Generator) -> NDArray[np.float64]:
    """Uniform points in random order, with class 1 at the given share and both classes present."""
    positives = int(np.clip(round(count * positive_share), 1, count - 1)) if count > 1 else count
    # Each class fills nearly half of the square, so this many candidates always hold enough of both.
    candidates = random.uniform(-EXTENT, EXTENT, (3 * count + 200, 2))
    labels = true_labels(candidates)
    chosen = [candidates[labels == 1][:positives], candidates[labels == 0][: count - positives]]
    return random.permutation(np.concatenate(chosen))


def grid(side: int = 21) -> NDArray[np.float64]:
    """Evenly spaced points that cover the square."""
    axis = np.linspace(-EXTENT, EXTENT, side)
    return np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
