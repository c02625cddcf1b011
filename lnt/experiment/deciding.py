"""Applying a user's decision to an experiment's predictions. It needs no model, so it can be done after training."""

from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from lnt.data.splits import OUTER_FOLDS
from lnt.errors import InputError
from lnt.evaluation.decisions import DecisionRule
from lnt.evaluation.precision_recall import precision_recall
from lnt.evaluation.predictions import Output, Predictions, PredictorName
from lnt.experiment.scoring import HeldOut, score_fields
from lnt.spec.decision import Decision
from lnt.spec.metrics import Figures, Metrics, PrecisionRecall
from lnt.tasks.classification import Classification

F = TypeVar("F", bound=Figures)

_DECIDING: tuple[PredictorName, ...] = ("model", "baseline")
_MOST_CURVES = 3


def _has_tuning_rows(held_out: HeldOut) -> bool:
    """A model that was trained with no labels has none."""
    return bool(held_out.validation or (held_out.evaluated and held_out.evaluated_on == "out_of_fold"))


def tuning_rows(held_out: HeldOut) -> Predictions:
    """The validation and out-of-fold predictions of all seeds. They never include a test row."""
    are_folds = held_out.evaluated_on == "out_of_fold"
    folds = [seed.only(np.full(len(seed.rows), are_folds)) for seed in held_out.evaluated.values()]
    in_folds = np.concatenate([seed.rows for seed in folds])
    parts = folds + [seed.only(~np.isin(seed.rows, in_folds)) for seed in held_out.validation.values()]
    return Predictions.concatenate([replace(part, outputs={n: part.outputs[n] for n in _DECIDING}) for part in parts])


@dataclass(frozen=True)
class _Fitter:
    """Turns a decision into a rule for one predictor, by fitting its threshold if it needs one."""

    decision: Decision
    tuning: Predictions
    predictor: PredictorName

    def rule(self, tuning: Predictions) -> tuple[DecisionRule, str | None]:
        log_probs = tuning.outputs[self.predictor].log_probs
        assert log_probs is not None
        return DecisionRule().with_decision(self.decision, tuning.classes, (log_probs, tuning.labels))

    def out_of_fold(self, seeds: list[Predictions]) -> list[Output]:
        """Each row gets a threshold that was fitted without its group, or else the figures would be flattered."""
        groups = np.unique(self.tuning.groups)
        folds = np.searchsorted(groups, self.tuning.groups) % OUTER_FOLDS
        rules = [self.rule(self.tuning.only(folds != fold))[0] for fold in range(min(OUTER_FOLDS, len(groups)))]
        outputs = []
        for seed in seeds:
            output, fold = seed.outputs[self.predictor], np.searchsorted(groups, seed.groups) % OUTER_FOLDS
            outputs.append(replace(output, predicted=np.choose(fold, [rule.apply(output).predicted for rule in rules])))
        return outputs


def decide(held_out: HeldOut, decision: Decision) -> tuple[HeldOut, Decision]:
    """The predictions under the decision, and the decision with the threshold that was fitted for the model."""
    if decision.needs_labels and not _has_tuning_rows(held_out):
        raise InputError("a least precision or recall is fitted on labeled rows, and there are none", ("decision",))
    if not _has_tuning_rows(held_out):
        rule = DecisionRule().with_decision(decision, list(held_out.classes))[0]
        decided = {
            seed: replace(one, outputs={**one.outputs, **{name: rule.apply(one.outputs[name]) for name in _DECIDING}})
            for seed, one in held_out.evaluated.items()
        }
        return replace(held_out, evaluated=decided), rule.decision or decision
    tuning, evaluated, validation = tuning_rows(held_out), held_out.evaluated, held_out.validation
    fitters = {name: _Fitter(decision, tuning, name) for name in _DECIDING}
    fitted = {name: fitter.rule(tuning) for name, fitter in fitters.items()}
    for name, (rule, _) in fitted.items():
        if decision.needs_labels and held_out.evaluated_on == "out_of_fold":
            outputs = fitters[name].out_of_fold(list(evaluated.values()))
        else:
            outputs = [rule.apply(seed.outputs[name]) for seed in evaluated.values()]
        evaluated = {
            seed: old.with_output(name, new) for (seed, old), new in zip(evaluated.items(), outputs, strict=True)
        }
        validation = {seed: old.with_output(name, rule.apply(old.outputs[name])) for seed, old in validation.items()}
    rule, warning = fitted["model"]
    assert rule.decision is not None
    warnings = [warning, *held_out.warnings] if warning else held_out.warnings
    return replace(held_out, evaluated=evaluated, validation=validation, warnings=warnings), rule.decision


def curves(held_out: HeldOut, decision: Decision | None = None) -> list[PrecisionRecall]:
    """The precision-recall curves of the decision's class and of the rarest ones. `held_out` has no decision yet."""
    if not _has_tuning_rows(held_out):
        return []
    tuning = tuning_rows(held_out)
    if decision:
        rule = DecisionRule().with_decision(decision, tuning.classes)[0]
        tuning = tuning.with_output("model", rule.apply(tuning.model))
    sizes = np.bincount(tuning.labels[tuning.labels >= 0], minlength=len(tuning.classes))
    flagged = decision and decision.positive_class
    codes = sorted(np.flatnonzero(sizes).tolist(), key=lambda c: (tuning.classes[c] != flagged, sizes[c], -c))
    return [precision_recall(tuning, code) for code in codes[: min(_MOST_CURVES, len(sizes) - 1)]]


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
