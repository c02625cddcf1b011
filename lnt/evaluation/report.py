"""Assembling the metrics document."""

from collections.abc import Mapping, Sequence
from typing import Literal

from lnt.evaluation.figures import Predictions, calibration, class_figures, figures, mean_figures
from lnt.evaluation.intervals import accuracy_intervals
from lnt.evaluation.verdict import verdict
from lnt.spec.metrics import Metrics, RuleFigures, SeedFigures


def metrics_document(
    evaluated: Mapping[int, Predictions],
    evaluated_on: Literal["test", "out_of_fold"],
    validation: Sequence[Predictions],
    classes: Sequence[str],
    rules: list[RuleFigures],
    warnings: list[str],
) -> Metrics:
    """`evaluated` holds each seed's predictions on rows that took no part in training or choosing."""
    seeds = [SeedFigures(seed=seed, **vars(figures(seen))) for seed, seen in evaluated.items()]
    per_class, confusion = class_figures(list(evaluated.values()), classes)
    return Metrics(
        **vars(mean_figures(seeds)),
        status="succeeded",
        evaluated_on=evaluated_on,
        verdict=verdict(list(evaluated.values())),
        intervals=accuracy_intervals(list(evaluated.values())),
        validation=mean_figures([figures(seen) for seen in validation]),
        rules=rules,
        classes=per_class,
        confusion=confusion,
        seeds=seeds,
        calibration=calibration(list(evaluated.values())),
        warnings=warnings,
    )
