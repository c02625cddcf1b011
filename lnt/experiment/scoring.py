"""From an experiment's predictions to the figures of its metrics document."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import COPIES
from lnt.evaluation.audits.estimation import rows_needed
from lnt.evaluation.intervals import accuracy_intervals
from lnt.evaluation.metrics import mean_of, mean_score, paired_gain, score_interval, scores
from lnt.evaluation.predictions import Predictions
from lnt.evaluation.slices import Members, hurt_slices, slice_figures
from lnt.evaluation.summary_statistics import FigureValues, mean_figures
from lnt.evaluation.verdict import never_predicted, verdict
from lnt.methods.interface import BySeed
from lnt.report.formatting import plural
from lnt.spec.metric_info import METRIC_INFO, Metric, measure_of, metric_infos
from lnt.spec.metrics import Bounds, Figures, Score, SeedFigures, Verdict
from lnt.tasks.classification import Classification
from lnt.tasks.multi_label import MultiLabel
from lnt.tasks.task import Task

_NO_LABELS = "Too few labeled rows can evaluate the model, so it is not scored. Label more, or give a test table."


@dataclass(frozen=True, kw_only=True)
class HeldOut:
    """All that an experiment's scores are derived from."""

    evaluated: BySeed
    """The predictions for the test rows, or else for the rows of the outer folds."""
    evaluated_on: Literal["test", "out_of_fold"]
    validation: BySeed
    repeated: NDArray[np.bool_] | None
    """Which test rows are copies of a labeled row, or share a group with one."""
    repeated_because: str = COPIES
    classes: Sequence[str] = ()
    multi_label: bool = False
    hard_formulas: Sequence[str] = ()
    """The rules between classes that the model's answers obey."""
    class_shares: Sequence[float] | None = None
    """The classes' shares among the rows that the model will meet, if the labeled rows do not show them."""
    slices: Members = field(default_factory=dict)
    warnings: Sequence[str] = ()
    """The warnings that do not depend on the scores."""
    unlabeled: Predictions | None = None
    """What the first seed's model and baseline say of unlabeled rows of the training table. Audits draw from it."""

    def task(self, metric: Metric = "macro_f1") -> Classification:
        """For an experiment that gives classes to the rows of a table."""
        if self.multi_label:
            return MultiLabel(self.classes, metric, self.hard_formulas)
        return Classification(self.classes, metric)


def score_fields(
    task: Task, held_out: HeldOut, more_figures: Callable[[Predictions], FigureValues] = lambda _: {}
) -> dict[str, Any]:
    """The fields of the metrics document that come from the predictions."""

    def figures(seeds: Iterable[Predictions]) -> list[Figures]:
        return [Figures(**task.figures(seed), **more_figures(seed)) for seed in seeds]

    evaluated, repeated = list(held_out.evaluated.values()), held_out.repeated
    if not evaluated:
        return {"metric": task.metric, "warnings": [_NO_LABELS, *held_out.warnings]}
    by_seed = figures(evaluated)
    # The flat figures are those of the whole test table, so that predicting on it reproduces them. The verdict leaves
    # out the test rows that repeat a labeled row.
    fresh, leak = evaluated, None
    if repeated is not None:
        fresh = [] if repeated.all() else [seed.only(~repeated) for seed in evaluated]
        leak = _leak_warning(task.metric, repeated, held_out.repeated_because, evaluated, fresh)
    missed, missed_warning = never_predicted(task.predicted_classes, evaluated)
    slices = slice_figures(task.metric, fresh, held_out.slices)
    hurt = hurt_slices(metric_infos(held_out.multi_label)[task.metric], slices)
    notes = [note for note in (*hurt, leak, missed_warning) if note]
    return {
        **vars(mean_figures(by_seed)),
        **task.tables(evaluated),
        "metric": task.metric,
        "scores": {metric: _score(metric, evaluated) for metric in task.reported_metrics},
        "verdict": _verdict(task.metric, fresh, held_out, notes) if "baseline" in evaluated[0].outputs else None,
        "never_predicted": missed,
        "slices": slices or None,
        "intervals": _intervals(task.metric, evaluated),
        "validation": mean_figures(figures(held_out.validation.values())) if held_out.validation else None,
        "without_repeats": mean_figures(figures(fresh)) if leak and fresh else None,
        "seeds": [SeedFigures(seed=seed, **vars(one)) for seed, one in zip(held_out.evaluated, by_seed, strict=True)],
        "evaluated_on": held_out.evaluated_on,
        "warnings": [*filter(None, [leak]), *held_out.warnings, *filter(None, [_class_mix_warning(held_out)])],
    }


def _class_mix_warning(held_out: HeldOut) -> str | None:
    if held_out.evaluated_on == "test" or not (shares := held_out.class_shares):
        return None
    labels = np.concatenate([seed.labels for seed in held_out.evaluated.values()])
    found = np.bincount(labels, minlength=len(shares)) / len(labels)
    code = int(np.argmax(found - shares))
    return (
        f"Class {held_out.classes[code]!r} is {found[code]:.0%} of the evaluation rows, against {shares[code]:.0%} of "
        "the rows that the model will meet. Recall and balanced accuracy do not depend on that, but precision, F1, "
        "accuracy and log loss do. To measure those, give a test table of randomly picked rows."
    )


def _intervals(metric: Metric, seeds: Sequence[Predictions]) -> dict[str, Bounds]:
    intervals = accuracy_intervals(seeds)
    for name in seeds[0].outputs:
        if name not in ("model", "baseline"):
            continue
        if metric == "accuracy":
            intervals[f"{name}_score"] = intervals[f"{name}_accuracy"]
            continue
        found = [scores(metric, seed, name) for seed in seeds]
        if all(seed.is_defined for seed in found):
            intervals[f"{name}_score"] = score_interval(metric, found)
    return intervals


def _score(metric: Metric, seeds: Sequence[Predictions]) -> Score:
    model = [scores(metric, seed) for seed in seeds]
    if not all(seed.is_defined for seed in model):
        return Score()
    if "baseline" not in seeds[0].outputs:
        return Score(model=mean_of(metric, model))
    baseline = [scores(metric, seed, "baseline") for seed in seeds]
    interval = paired_gain(metric, list(zip(model, baseline, strict=True)))
    return Score(model=mean_of(metric, model), baseline=mean_of(metric, baseline), **vars(interval))


def _leak_warning(
    metric: Metric,
    repeated: NDArray[np.bool_],
    reason: str,
    evaluated: Sequence[Predictions],
    fresh: Sequence[Predictions],
) -> str:
    opening = f"{repeated.sum():,} of {len(repeated):,} test rows {reason}"
    if not fresh:
        return f"{opening}, so the figures are too good and there is no verdict. Leave data.test out, or give new rows."
    info = metric_infos(evaluated[0].multi_label)[metric]
    on_others, on_all = (info.format(mean_score(metric, seeds)) for seeds in (fresh, evaluated))
    return (
        f"{opening}, which flatters the figures. On the others, which alone give the verdict, "
        f"{info.title} is {on_others} rather than {on_all}."
    )


def _verdict(metric: Metric, fresh: Sequence[Predictions], held_out: HeldOut, notes: Sequence[str]) -> Verdict:
    pairs = [(scores(metric, seed), scores(metric, seed, "baseline")) for seed in fresh]
    if pairs and all(model.is_defined for model, _ in pairs):
        found = verdict(metric, paired_gain(metric, pairs), multi_label=held_out.multi_label)
    else:
        reason = (
            f"There is no clear effect: {METRIC_INFO[metric].title} needs evaluation rows of more than one class."
            if fresh
            else ""
        )
        found = Verdict(outcome="inconclusive", measure=measure_of(metric), gain=0, low=-1, high=1, summary=reason)
    if found.outcome == "inconclusive" and held_out.unlabeled and metric != "span_f1":
        # The gain is known only to lie in a wide interval, so the audit is sized for half of it.
        found.audit_rows = rows_needed(metric, held_out.unlabeled, found.gain / 2)
    if found.audit_rows:
        notes = [f"An audit of about {plural(found.audit_rows, 'row')} is likely to show any real gain.", *notes]
    found.summary = " ".join([found.summary, *notes]).strip()
    return found
