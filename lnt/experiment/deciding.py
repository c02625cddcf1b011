"""Applying a user's decision to an experiment's predictions. It needs no model, so it can be done after training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import OUTER_FOLDS
from lnt.errors import InputError
from lnt.evaluation.decisions import resolved
from lnt.evaluation.precision_recall import fit_threshold, precision_recall
from lnt.evaluation.predictions import Predictions, PredictorName
from lnt.evaluation.thresholds import deciding_log_probs
from lnt.experiment.scoring import HeldOut, score_fields
from lnt.spec.decision import Decision
from lnt.spec.metrics import Figures, Metrics, PrecisionRecall
from lnt.tasks.classification import Classification

F = TypeVar("F", bound=Figures)

_DECIDING: tuple[PredictorName, ...] = ("model", "baseline")
_MOST_CURVES = 3
_FEW_POSITIVES = 10


def tuning_rows(held_out: HeldOut) -> Predictions | None:
    """The model's validation and out-of-fold predictions over all seeds, if any. They never include a test row."""
    folds = list(held_out.evaluated.values()) if held_out.evaluated_on == "out_of_fold" else []
    in_folds = np.concatenate([seed.rows for seed in folds]) if folds else np.empty(0, np.int64)
    parts = folds + [seed.only(~np.isin(seed.rows, in_folds)) for seed in held_out.validation.values()]
    return Predictions.concatenate([replace(part, outputs={"model": part.model}) for part in parts]) if parts else None


def decide(held_out: HeldOut, decision: Decision) -> tuple[HeldOut, Decision]:
    """The predictions under the decision, and the decision with the threshold that was fitted for the model."""
    decision = resolved(decision, held_out.classes, held_out.multi_label)
    if decision.needs_labels:
        return _with_fitted_threshold(held_out, decision)
    return _changed(held_out, partial(_decided, held_out.task(), decision)), decision


def _decided(task: Classification, decision: Decision, predictions: Predictions) -> Predictions:
    names = filter(predictions.outputs.__contains__, _DECIDING)
    changed = {name: task.decided(name, predictions.outputs[name], decision) for name in names}
    return replace(predictions, outputs={**predictions.outputs, **changed})


def _changed(held_out: HeldOut, change: Callable[[Predictions], Predictions]) -> HeldOut:
    evaluated, validation = (
        {seed: change(one) for seed, one in part.items()} for part in (held_out.evaluated, held_out.validation)
    )
    unlabeled = held_out.unlabeled and change(held_out.unlabeled)
    return replace(held_out, evaluated=evaluated, validation=validation, unlabeled=unlabeled)


def _with_fitted_threshold(held_out: HeldOut, decision: Decision) -> tuple[HeldOut, Decision]:
    """`decide` for a least precision or recall."""
    if (tuning := tuning_rows(held_out)) is None:
        raise InputError("a least precision or recall is fitted on labeled rows, and there are none", ("decision",))
    code, task = tuning.classes.index(str(decision.positive_class)), held_out.task()

    def fit(rows: Predictions) -> tuple[float, str | None]:
        rows, positive = _as_deciding(held_out, rows).against_rest(code)
        assert rows.model.log_probs is not None
        return fit_threshold(decision, rows.model.log_probs, rows.labels, positive, held_out.class_shares)

    threshold, warning = fit(tuning)
    decided = _changed(held_out, lambda one: _flagged(task, one, code, [threshold]))
    if held_out.evaluated_on == "out_of_fold":
        # Each row gets a threshold that was fitted without its group, or else the figures would be too good.
        groups = np.unique(tuning.groups)
        fold_of = np.random.default_rng(0).permutation(len(groups)) % OUTER_FOLDS

        def folds(rows: Predictions) -> NDArray[np.int64]:
            return fold_of[np.searchsorted(groups, rows.groups)]

        by_fold = [fit(tuning.only(folds(tuning) != fold))[0] for fold in range(min(OUTER_FOLDS, len(groups)))]
        evaluated = {seed: _flagged(task, one, code, by_fold, folds(one)) for seed, one in held_out.evaluated.items()}
        decided = replace(decided, evaluated=evaluated)
    warnings = [*filter(None, [warning, _few_positives_warning(*tuning.against_rest(code))]), *held_out.warnings]
    fitted = Decision(positive_class=decision.positive_class, threshold=threshold)
    return replace(decided, warnings=warnings), fitted


def _as_deciding(held_out: HeldOut, predictions: Predictions) -> Predictions:
    """The model gives a class where its probability here reaches the threshold, even under hard rules."""
    if not held_out.hard_formulas:
        return predictions
    log_probs = deciding_log_probs(predictions.model, held_out.hard_formulas, held_out.classes)
    return predictions.with_output("model", replace(predictions.model, log_probs=log_probs))


def _flagged(
    task: Classification,
    predictions: Predictions,
    code: int,
    thresholds: Sequence[float],
    folds: NDArray[np.int64] | None = None,
) -> Predictions:
    """The model flags the rows that reach their fold's threshold, and the baseline flags as many rows of each fold.

    If each had a threshold of its own, fitted on a few positive rows, the luck of those two fits would decide the
    verdict. With equally many flags, the one that finds more positive rows wins.
    """
    folds = np.zeros(len(predictions.rows), np.int64) if folds is None else folds
    of_model, of_baseline = np.array(thresholds, np.float32)[folds], np.full(len(folds), np.inf, np.float32)
    predictions = predictions.with_output("model", task.flagged("model", predictions.model, code, of_model))
    binary, positive = predictions.against_rest(code)
    baseline = binary.outputs["baseline"].log_probs
    assert baseline is not None
    for fold, count in zip(*np.unique(folds[binary.model.predicted == positive], return_counts=True), strict=True):
        of_baseline[folds == fold] = np.sort(np.exp(baseline)[positive, folds == fold])[-count]
    flagged = task.flagged("baseline", predictions.outputs["baseline"], code, of_baseline)
    return predictions.with_output("baseline", flagged)


def _few_positives_warning(tuning: Predictions, code: int) -> str | None:
    if not 0 < (count := len(np.unique(tuning.rows[tuning.labels == code]))) < _FEW_POSITIVES:
        return None
    return (
        f"The threshold was fitted on only {count} of the rows of the class {tuning.classes[code]!r}, so precision and "
        "recall on new rows may be far from the goal. Label more rows of that class, or give data.validation."
    )


def curves(held_out: HeldOut, decision: Decision | None = None) -> list[PrecisionRecall]:
    """The precision-recall curves of the decision's class and of the rarest ones. `held_out` has no decision yet."""
    if (tuning := tuning_rows(held_out)) is None:
        return []
    if decision:
        tuning = _decided(held_out.task(), decision, tuning)
    views = list(map(_as_deciding(held_out, tuning).against_rest, range(len(tuning.classes))))
    sizes = [np.count_nonzero(binary.labels == positive) for binary, positive in views]
    flagged = decision.by_class if decision else {}
    codes = sorted(np.flatnonzero(sizes).tolist(), key=lambda c: (tuning.classes[c] not in flagged, sizes[c], -c))
    # Each of several labels has a threshold to set. With one label a row, the last class follows from the others.
    shown = codes if held_out.multi_label else codes[: min(_MOST_CURVES, len(sizes) - 1)]
    return [precision_recall(*views[code], held_out.class_shares) for code in shown]


def rescored(metrics: Metrics, held_out: HeldOut, decision: Decision | None) -> Metrics:
    """The metrics document under a decision, or under the default one. `held_out` has no decision yet.

    Figures that need more than the predictions of the model and the baseline stay as they were trained.
    """
    assert metrics.metric is not None
    decided, fitted = decide(held_out, decision) if decision else (held_out, None)
    if not held_out.evaluated:
        return metrics.model_copy(update={"decision": fitted})
    fields: dict[str, Any] = score_fields(held_out.task(metrics.metric), decided)
    fields |= {name: metrics[name] for name in Figures.model_fields if fields[name] is None}
    fields |= {name: _completed(fields[name], metrics[name]) for name in ("validation", "without_repeats")}
    fields["seeds"] = list(map(_completed, fields["seeds"], metrics.seeds or []))
    fields["intervals"] = (metrics.intervals or {}) | fields["intervals"]
    return metrics.model_copy(update=fields | {"decision": fitted, "precision_recall": curves(held_out, fitted)})


def _completed(new: F | None, old: F | None) -> F | None:
    return new and old and old.model_copy(update=new.model_dump(exclude_none=True))
