"""Slices: named conditions whose rows are scored apart, so that a gain overall cannot hide a loss for one group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.experiment_data import ExperimentData
from lnt.data.schema import Schema
from lnt.errors import InputError, located
from lnt.evaluation.metrics import mean_of, paired_gain, slice_scores
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.verdict import verdict
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler, truth_values
from lnt.rules.mistakes import check_formula
from lnt.rules.parsing import parse
from lnt.spec.metric_info import Metric, MetricInfo
from lnt.spec.metrics import SliceFigures

_FEWEST_ROWS = 10
_SLICES_NAMED = 3

Members = Mapping[str, NDArray[np.bool_]]
"""For each slice, by name: whether each row of the experiment belongs to it."""


@dataclass(frozen=True)
class Slices:
    conditions: dict[str, pl.Expr]
    columns: list[str]
    warnings: list[str]

    def members(self, data: ExperimentData) -> Members:
        """A row for which a condition is unknown, because a cell is empty, is not in the slice."""
        truth = truth_values(list(self.conditions.values()), data.with_columns(self.columns))
        return dict(zip(self.conditions, truth > 0, strict=True))


def compile_slices(slices: Mapping[str, str], schema: Schema) -> Slices:
    """Raises an InputError that names the first slice that does not fit the data."""
    compiler, conditions, warnings = ColumnCompiler(schema), {}, []
    for name, condition in slices.items():
        with located("slices", name, subject=f"slice {name!r}"):
            check_formula(condition, schema.types)
            if any(isinstance(node, syntax.Name) and schema.is_label(node.name) for node in parse(condition).walk()):
                raise InputError("it reads the label column; the metrics already cover each class")
            conditions[name] = compiler.expect(parse(condition), "condition")
        warnings += [f"Slice {name!r}: {warning}" for warning in dict.fromkeys(compiler.warnings)]
        compiler.warnings.clear()
    return Slices(conditions, compiler.columns, warnings)


def slice_figures(metric: Metric, seeds: Sequence[Predictions], members: Members) -> list[SliceFigures]:
    """The scores of each slice, from the predictions that give the verdict."""
    return [_figures(metric, name, [seed.only(rows[seed.rows]) for seed in seeds]) for name, rows in members.items()]


def _figures(metric: Metric, name: str, seeds: Sequence[Predictions]) -> SliceFigures:
    counts = [len(seed.rows) for seed in seeds] or [0]
    unscored = SliceFigures(name=name, rows=round(np.mean(counts)))
    if min(counts) < _FEWEST_ROWS:
        return unscored
    model, baseline = ([slice_scores(metric, seed, predictor) for seed in seeds] for predictor in ("model", "baseline"))
    if not all(seed.is_defined for seed in model):
        return unscored
    interval = paired_gain(metric, list(zip(model, baseline, strict=True)))
    return SliceFigures(
        name=name,
        rows=unscored.rows,
        model_score=mean_of(metric, model),
        baseline_score=mean_of(metric, baseline),
        outcome=verdict(metric, interval).outcome,
        **vars(interval),
    )


def hurt_slices(metric: MetricInfo, slices: Sequence[SliceFigures]) -> list[str]:
    """Sentences for the verdict's summary about the slices that the rules clearly hurt, the worst first."""
    hurt = sorted((one for one in slices if one.outcome == "hurt"), key=lambda one: one.gain or 0)
    sentences = []
    for one in hurt[:_SLICES_NAMED]:
        change = metric.describe_gain(**one.model_dump(include={"gain", "low", "high"}), against="there")
        sentences.append(f"The rules hurt the slice {one.name!r}: {change}.")
    if others := hurt[_SLICES_NAMED:]:
        sentences.append(f"They also hurt {', '.join(repr(one.name) for one in others)}.")
    return sentences
