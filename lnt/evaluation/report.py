"""Assembling the metrics document."""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.figures import Predictions, calibration, class_figures, figures, mean_figures
from lnt.evaluation.intervals import accuracy_intervals
from lnt.evaluation.verdict import verdict
from lnt.spec.metrics import Figures, Metrics, RuleFigures, SeedFigures, Verdict


def metrics_document(
    evaluated: Mapping[int, Predictions],
    evaluated_on: Literal["test", "out_of_fold"],
    validation: Sequence[Predictions],
    classes: Sequence[str],
    rules: list[RuleFigures],
    warnings: list[str],
    repeated: NDArray[np.bool_] | None = None,
) -> Metrics:
    """`evaluated` holds each seed's predictions on rows that took no part in training or choosing.

    `repeated` marks any of them that are copies of rows that did.
    """
    seeds = [SeedFigures(seed=seed, **vars(figures(seen))) for seed, seen in evaluated.items()]
    per_class, confusion = class_figures(list(evaluated.values()), classes)
    metrics = Metrics(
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
    if repeated is not None:
        discount(metrics, list(evaluated.values()), repeated)
    return metrics


def discount(
    metrics: Metrics,
    seeds: Sequence[Predictions],
    repeated: NDArray[np.bool_],
    measure: Callable[[Predictions], Figures] = figures,
) -> None:
    """The flat figures stay those of the whole test table, so that predicting on it reproduces them."""
    said = f"{repeated.sum():,} of {len(repeated):,} test rows are copies of a labeled row, or share its group"
    if repeated.all():
        said += ", so the figures are flattered and nothing can be judged. Leave data.test out, or give new rows."
        metrics.verdict = Verdict(outcome="inconclusive", gain=0, low=-1, high=1, summary=said)
    else:
        fresh = [seen.only(~repeated) for seen in seeds]
        honest = metrics.without_repeats = mean_figures([measure(seen) for seen in fresh])
        said += (
            f", which flatters the figures. On the others, which alone give the verdict, "
            f"accuracy is {honest.model_accuracy:.1%} rather than {metrics.model_accuracy:.1%}."
        )
        metrics.verdict = verdict(fresh)
        metrics.verdict.summary += f" {said}"
    metrics.warnings.insert(0, said)
