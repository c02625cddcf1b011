"""The decision boundaries of the model, the baseline and the rules, for data with two numeric features."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from contourpy import ContourGenerator, contour_generator
from numpy.typing import NDArray
from pydantic_core import to_json

from lnt.data.experiment_data import ExperimentData
from lnt.data.schema import Schema
from lnt.data.splits import Rows
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.predictions import PredictorName
from lnt.rules.columns.binding import bind_rules
from lnt.rules.columns.firings import ABSTAINS
from lnt.spec.plot_data import DecisionRegions, Extent, Line, Plane, RuleLine
from lnt.spec.rules import ConditionalRule, Rule

Classifier = Callable[[pl.DataFrame], NDArray[np.float32]]
"""Gives probabilities in shape (rows, classes)."""

_SIDE = 64
_GRID = np.meshgrid(*[np.linspace(0, 1, _SIDE)] * 2)
_MOST_POINTS, _MOST_LINES = 300, 6
_FAR = 1e30


class _Traced(NamedTuple):
    favoured: NDArray[np.int64]
    lines: list[RuleLine]
    elsewhere: int


def is_planar(schema: Schema) -> bool:
    return [schema.types[name] for name in schema.features] == ["number", "number"] and not schema.space.multi_label


class PlaneTracer:
    """What all experiments on the same rows share: the extents, the labeled points, and the lines of each rule set."""

    def __init__(self, data: ExperimentData, labeled: Rows) -> None:
        self._schema, self._labeled_rows = data.schema, len(labeled)
        self._x, self._y = extents = [_extent(data.frame[name][data.non_test_rows]) for name in data.schema.features]
        self._grid = pl.DataFrame(
            {
                axis.column: axis.low + (axis.high - axis.low) * at.ravel()
                for axis, at in zip(extents, _GRID, strict=True)
            }
        )
        shown = np.random.default_rng(0).permutation(labeled)[:_MOST_POINTS]
        points = np.column_stack(
            [(data.frame[axis.column][shown].to_numpy() - axis.low) / (axis.high - axis.low) for axis in extents]
        )
        inside = ((points >= 0) & (points <= 1)).all(axis=1)
        labels, names = data.labels[shown], data.schema.classes.names
        self._labeled = {names[code]: _line(points[inside & (labels == code)]) for code in np.unique(labels[inside])}
        self._traced: dict[bytes, _Traced] = {}

    def plane(
        self,
        baseline: Classifier,
        model: Classifier,
        decision_rules: Mapping[PredictorName, Any],
        rules: Sequence[Rule],
        temperature: float = 1,
    ) -> Plane:
        """The first few `rules` that cross the plane get a line."""
        if (key := to_json([rules, temperature])) not in self._traced:
            self._traced[key] = self._trace(rules, temperature)
        traced, names = self._traced[key], self._schema.classes.names

        def territory(name: PredictorName, classifier: Classifier) -> DecisionRegions:
            weighted = decision_rules.get(name, DecisionRule()).weighted(classifier(self._grid).T)
            return _territory(weighted.T, traced.favoured, names)

        return Plane(
            x=self._x,
            y=self._y,
            labeled=self._labeled,
            labeled_rows=self._labeled_rows,
            baseline=territory("baseline", baseline),
            model=territory("model", model),
            rules=traced.lines,
            rules_elsewhere=traced.elsewhere,
        )

    def _trace(self, rules: Sequence[Rule], temperature: float) -> _Traced:
        schema = self._schema
        here = [rule for rule in rules if _reads_the_plane(rule, schema)]
        firings = bind_rules(here, schema).apply(self._grid)
        holds = (firings.truth == 1).mean(axis=1)
        crossing = [rule for rule, share in zip(here, holds, strict=True) if 0 < share < 1]
        favoured = firings.favoured_classes(firings.evidence(temperature))
        return _Traced(favoured, _rule_lines(crossing[:_MOST_LINES], schema, self._grid), len(rules) - len(here))


def _reads_the_plane(rule: Rule, schema: Schema) -> bool:
    try:
        bound = bind_rules([rule], schema)
        return not bound.guesses and set(bound.columns) <= set(schema.features)
    except InputError:  # In a logic layer, a condition may refer to the label.
        return False


def _extent(column: pl.Series) -> Extent:
    """The range of a column, without outliers that would squeeze the other values into a corner."""
    values = column.drop_nulls().clip(-_FAR, _FAR).to_numpy() if column.count() else np.zeros(1)
    first, last = np.quantile(values, [0.02, 0.98], method="nearest")
    near = values[np.abs(values - (first + last) / 2) <= 1.5 * (last - first)] if first < last else values
    margin = 0.03 * np.ptp(near) or max(abs(near[0]) / 10, 1)
    return Extent(column=column.name, low=near.min() - margin, high=near.max() + margin)


def _territory(
    probabilities: NDArray[np.float32], favoured: NDArray[np.int64], names: Sequence[str]
) -> DecisionRegions:
    """The area of each class, traced from its margin over the runner-up, which gives outlines finer than the grid."""
    scores = np.log(probabilities.T.clip(min=1e-30), order="C")
    said, best = scores.argmax(axis=0), scores.max(axis=0)
    runner_up = np.where(np.arange(len(scores))[:, None] == said, -np.inf, scores).max(axis=0)
    leads = scores - np.where(scores == best, runner_up, best)
    behind = np.where(favoured == ABSTAINS, 0, -leads[favoured, np.arange(len(said))])
    # Where the rules stop firing or change class there is no margin, so the outline runs midway between grid points.
    disputed = np.where(favoured == ABSTAINS, -1, behind.clip(-1, 1))
    return DecisionRegions(
        areas={names[code]: _area(leads[code]) for code in np.unique(said)}, disputed=_area(disputed)
    )


def _rule_lines(rules: Sequence[Rule], schema: Schema, grid: pl.DataFrame) -> list[RuleLine]:
    # A soft rule knows how far each point is from its threshold, which makes a slanted line straight.
    soft = [rule.model_copy(update={"soft": True}) if isinstance(rule, ConditionalRule) else rule for rule in rules]
    margins = bind_rules(soft, schema).apply(grid).margins.values()
    return [
        RuleLine(rule=str(rule.name), lines=[_line(line) for line in _tracer(margin.clip(-_FAR, _FAR)).lines(0)])
        for rule, margin in zip(rules, margins, strict=True)
    ]


def _area(heights: NDArray[np.floating]) -> list[Line]:
    """The outlines of where the heights are above 0."""
    shapes = zip(*_tracer(heights).filled(0, np.inf), strict=True)
    return [_line(outline) for points, starts in shapes for outline in np.split(points, starts[1:-1])]


def _tracer(heights: NDArray[np.floating]) -> ContourGenerator:
    return contour_generator(_GRID[0], _GRID[1], heights.reshape(_SIDE, _SIDE))


def _line(points: Any) -> Line:
    return np.round(points, 3).tolist()
