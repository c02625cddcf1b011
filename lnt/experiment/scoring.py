"""From an experiment's predictions to its metrics document."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.figures import mean_figures
from lnt.evaluation.intervals import accuracy_intervals
from lnt.evaluation.metrics import mean_score
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.verdict import verdict
from lnt.methods.interface import Details, Evaluation, Method
from lnt.spec.metrics import Figures, Measure, Metrics, SeedFigures, Verdict


def metrics_document(method: Method[Any], evaluation: Evaluation[Any], details: Details) -> Metrics:
    def figures(seeds: Iterable[Predictions]) -> list[Figures]:
        return [Figures(**method.task.figures(seed), **method.figures(seed)) for seed in seeds]

    data, metric, evaluated = method.data, method.task.metric, list(evaluation.evaluated.values())
    by_seed = figures(evaluated)
    # The flat figures are those of the whole test table, so that predicting on it reproduces them. The verdict leaves
    # out the test rows that repeat a labeled row.
    fresh, leak = evaluated, None
    if data.repeated is not None:
        fresh = [] if data.repeated.all() else [seed.only(~data.repeated) for seed in evaluated]
        leak = _leak_warning(metric, data.repeated, evaluated, fresh)
    return Metrics(
        **vars(mean_figures(by_seed)),
        **method.task.tables(evaluated),
        **details.fields,
        status="succeeded",
        evaluated_on="test" if len(data.first_split.test) else "out_of_fold",
        verdict=_verdict(metric, fresh, leak) if "baseline" in evaluated[0].outputs else None,
        intervals=accuracy_intervals(evaluated),
        validation=mean_figures(figures(evaluation.validation.values())) if evaluation.validation else None,
        without_repeats=mean_figures(figures(fresh)) if leak and fresh else None,
        seeds=[SeedFigures(seed=seed, **vars(one)) for seed, one in zip(evaluation.evaluated, by_seed, strict=True)],
        warnings=[*([leak] if leak else []), *data.warnings, *details.warnings],
    )


def _leak_warning(
    metric: Measure, repeated: NDArray[np.bool_], evaluated: Sequence[Predictions], fresh: Sequence[Predictions]
) -> str:
    opening = f"{repeated.sum():,} of {len(repeated):,} test rows are copies of a labeled row, or share its group"
    if not fresh:
        return (
            f"{opening}, so the figures are flattered and nothing can be judged. Leave data.test out, or give new rows."
        )
    return (
        f"{opening}, which flatters the figures. On the others, which alone give the verdict, "
        f"{metric} is {mean_score(metric, fresh):.1%} rather than {mean_score(metric, evaluated):.1%}."
    )


def _verdict(metric: Measure, fresh: Sequence[Predictions], leak: str | None) -> Verdict:
    if not fresh:
        return Verdict(outcome="inconclusive", measure=metric, gain=0, low=-1, high=1, summary=leak)
    found = verdict(metric, fresh)
    if leak:
        found.summary += f" {leak}"
    return found
