"""A sweep's validation scores as arrays with one axis for each setting, for its plots."""

import json
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.report.formatting import brief
from lnt.report.plot import NoPlotError
from lnt.spec.metric_info import METRIC_INFO
from lnt.spec.sweeps import SweepRecord

_MOST_NAMES = 12


@dataclass(frozen=True)
class Axis:
    """One setting that the sweep varies, with its distinct values. Numbers are sorted."""

    path: str
    values: list[Any]

    @property
    def numeric(self) -> bool:
        return all(type(value) in (int, float) and abs(value) < 1e100 for value in self.values)

    @property
    def title(self) -> str:
        return self.path.removeprefix("hyperparameters.")

    @cached_property
    def labels(self) -> list[str]:
        """A label for each value. Values whose labels would be equal, such as two lists of rules, are numbered."""
        labels = [f"{value:.6g}" if self.numeric else brief(value) or "null" for value in self.values]
        counts = Counter(labels)
        return [f"{label} #{at}" if counts[label] > 1 else label for at, label in enumerate(labels, start=1)]


class Grid:
    """A sweep's points as arrays with an axis for each path that varies."""

    def __init__(self, sweep: SweepRecord) -> None:
        axes = [
            Axis(path, list({_key(value): value for value in values}.values())) for path, values in sweep.grid.items()
        ]
        self.axes = [Axis(a.path, sorted(a.values)) if a.numeric else a for a in axes if len(a.values) > 1]
        places = [{_key(value): at for at, value in enumerate(axis.values)} for axis in self.axes]
        self.model, self.baseline, self.failed = np.full((3, *map(len, places)), np.nan)[..., None]
        self._metrics = {row.metric for row in sweep.results}
        self.metric = METRIC_INFO[min(self._metrics, default="accuracy")]
        self.title = f"Validation {self.metric.title}"
        for row in sweep.results:
            cell = tuple(index[_key(row.values[axis.path])] for axis, index in zip(self.axes, places, strict=True))
            self.failed[cell] = row.status == "failed"
            if row.validation:
                self.model[cell], self.baseline[cell] = row.validation.model_score, row.validation.baseline_score

    def best(self, scores: NDArray[np.float64], *kept: Axis) -> NDArray[np.float64]:
        """The best score over all other settings, with the axes `kept` in that order, or NaN if there is none."""
        moved = np.moveaxis(scores, [self.axes.index(axis) for axis in kept], range(len(kept)))
        return (np.fmin if self.metric.is_loss else np.fmax).reduce(moved, axis=tuple(range(len(kept), moved.ndim)))

    def by_influence(self) -> list[Axis]:
        if np.isnan(self.model).all():
            raise NoPlotError("no point of the sweep has a validation score")
        if len(self._metrics) > 1:
            raise NoPlotError("the points have different metrics, so their scores cannot share a plot")
        spreads = {axis.path: np.nanstd(self.best(self.model, axis)) for axis in self.axes}
        return sorted(self.axes, key=lambda axis: -spreads[axis.path])

    def shown(self, axis: Axis) -> list[int]:
        """The indices of the values to plot: all of a numeric setting, and only the best few of any other."""
        ranked = np.argsort(-self.metric.sign * self.best(self.model, axis), kind="stable")
        return sorted(ranked[: None if axis.numeric else _MOST_NAMES].tolist())

    def caption(self, opening: str, *kept: Axis) -> str:
        if others := [axis.title for axis in self.axes if axis not in kept]:
            opening += f" Each is the best over {', '.join(others)}."
        for axis in kept:
            if len(self.shown(axis)) < len(axis.values):
                opening += f" Only the best {_MOST_NAMES} of {len(axis.values):,} values of {axis.title} are shown."
        return opening

    def alt(self, *kept: Axis) -> str:
        scores = self.best(self.model, *kept)
        best = np.unravel_index(np.nanargmax(self.metric.sign * scores), scores.shape)
        where = " and ".join(f"{axis.title} is {axis.labels[at]}" for axis, at in zip(kept, best, strict=True))
        worst = self.metric.format(np.nanmax(scores) if self.metric.is_loss else np.nanmin(scores))
        return f"{self.title} runs from {worst} to {self.metric.format(scores[best])}, where {where}."


def _key(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
