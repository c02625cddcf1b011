"""Applying a user's decision to an experiment's predictions. It needs no model, so it can be done after training."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from lnt.data.splits import OUTER_FOLDS
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule, DecisionRules, flag, resolved, with_decisions
from lnt.evaluation.precision_recall import fit_threshold, precision_recall
from lnt.evaluation.predictions import Predictions
from lnt.experiment.scoring import HeldOut, score_fields
from lnt.spec.decision import Decision
from lnt.spec.metrics import Figures, Metrics, PrecisionRecall
from lnt.tasks.classification import Classification

F = TypeVar("F", bound=Figures)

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
    decision = resolved(decision, held_out.classes)
    if decision.needs_labels:
        return _with_fitted_threshold(held_out, decision)
    rule = DecisionRule(decision=decision, classes=list(held_out.classes))
    rules: DecisionRules = {"model": rule, "baseline": rule}
    return _changed(held_out, lambda one: replace(one, outputs=with_decisions(one.outputs, rules))), decision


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
    code = tuning.classes.index(str(decision.positive_class))

    def fit(rows: Predictions) -> tuple[float, str | None]:
        assert rows.model.log_probs is not None
        return fit_threshold(decision, rows.model.log_probs, rows.labels, code, held_out.class_shares)

    threshold, warning = fit(tuning)
    decided = _changed(held_out, lambda one: _flagged(one, code, [threshold]))
    if held_out.evaluated_on == "out_of_fold":
        # Each row gets a threshold that was fitted without its group, or else the figures would be too good.
        groups = np.unique(tuning.groups)

        def folds(rows: Predictions) -> NDArray[np.int64]:
            return np.searchsorted(groups, rows.groups) % OUTER_FOLDS

        by_fold = [fit(tuning.only(folds(tuning) != fold))[0] for fold in range(min(OUTER_FOLDS, len(groups)))]
        evaluated = {seed: _flagged(one, code, by_fold, folds(one)) for seed, one in held_out.evaluated.items()}
        decided = replace(decided, evaluated=evaluated)
    warnings = [*filter(None, [warning, _few_positives_warning(tuning, code)]), *held_out.warnings]
    fitted = Decision(positive_class=decision.positive_class, threshold=threshold)
    return replace(decided, warnings=warnings), fitted


def _flagged(
    predictions: Predictions, code: int, thresholds: Sequence[float], folds: NDArray[np.int64] | None = None
) -> Predictions:
    """The model flags the rows that reach their fold's threshold, and the baseline flags as many rows of each fold.

    If each had a threshold of its own, fitted on a few positive rows, the luck of those two fits would decide the
    verdict. With equally many flags, the one that finds more positive rows wins.
    """
    folds = np.zeros(len(predictions.rows), np.int64) if folds is None else folds
    model, baseline = predictions.model, predictions.outputs["baseline"]
    assert model.log_probs is not None
    assert baseline.log_probs is not None
    by_model, by_baseline = np.exp(model.log_probs), np.exp(baseline.log_probs)
    flags = by_model[code] >= np.array(thresholds, np.float32)[folds]
    baseline_flags = np.zeros_like(flags)
    for fold, count in zip(*np.unique(folds[flags], return_counts=True), strict=True):
        probabilities = by_baseline[code, folds == fold]
        baseline_flags[folds == fold] = probabilities >= np.sort(probabilities)[-count]
    predictions = predictions.with_output("model", replace(model, predicted=flag(by_model, code, flags)))
    return predictions.with_output("baseline", replace(baseline, predicted=flag(by_baseline, code, baseline_flags)))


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
        rule = DecisionRule().with_decision(decision, tuning.classes)[0]
        tuning = tuning.with_output("model", rule.apply(tuning.model))
    sizes = np.bincount(tuning.labels[tuning.labels >= 0], minlength=len(tuning.classes))
    flagged = decision and decision.positive_class
    codes = sorted(np.flatnonzero(sizes).tolist(), key=lambda c: (tuning.classes[c] != flagged, sizes[c], -c))
    shown = codes[: min(_MOST_CURVES, len(sizes) - 1)]
    return [precision_recall(tuning, code, held_out.class_shares) for code in shown]


def rescored(metrics: Metrics, held_out: HeldOut, decision: Decision | None) -> Metrics:
    """The metrics document under a decision, or under the default one. `held_out` has no decision yet.

    Figures that need more than the predictions of the model and the baseline stay as they were trained.
    """
    assert metrics.metric is not None
    decided, fitted = decide(held_out, decision) if decision else (held_out, None)
    if not held_out.evaluated:
        return metrics.model_copy(update={"decision": fitted})
    task = Classification(next(iter(held_out.evaluated.values())).classes, metrics.metric)
    fields: dict[str, Any] = score_fields(task, decided)
    fields |= {name: metrics[name] for name in Figures.model_fields if fields[name] is None}
    fields |= {name: _completed(fields[name], metrics[name]) for name in ("validation", "without_repeats")}
    fields["seeds"] = list(map(_completed, fields["seeds"], metrics.seeds or []))
    fields["intervals"] = (metrics.intervals or {}) | fields["intervals"]
    return metrics.model_copy(update=fields | {"decision": fitted, "precision_recall": curves(held_out, fitted)})


def _completed(new: F | None, old: F | None) -> F | None:
    return new and old and old.model_copy(update=new.model_dump(exclude_none=True))
