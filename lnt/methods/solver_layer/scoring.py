"""The metrics document and the curves of a solver-layer experiment."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

import numpy as np
import torch
from numpy.typing import NDArray

from lnt.evaluation.figures import Predictions, class_figures, mean_figures, share
from lnt.evaluation.intervals import accuracy_intervals
from lnt.evaluation.report import discount
from lnt.evaluation.verdict import verdict
from lnt.methods.solver_layer.checking import symbols_name
from lnt.methods.solver_layer.fitting import Point
from lnt.methods.solver_layer.layer import Tensors
from lnt.methods.solver_layer.learners import Learner
from lnt.methods.solver_layer.model import NO_SOLUTION, classes_of
from lnt.rules.columns.firings import ABSTAINS
from lnt.rules.theories.theory import Theory
from lnt.spec.metrics import Epoch, Figures, Metrics, SeedFigures


@dataclass(frozen=True)
class Score:
    """How one seed's model and baseline did on some rows."""

    figures: Figures
    predictions: Predictions


def score(model: Learner, baseline: Learner | None, arrays: Tensors, groups: NDArray[np.int64]) -> Score:
    """`groups` numbers the rows, so that copies, and rows that several seeds saw, count once."""
    theory = model.theory
    answers = [learner.answer(learner.logits(arrays)) for learner in (model, baseline) if learner]
    right = [own.right(arrays).numpy() for own in answers]
    read = [
        (answers[0].symbols[variable.name] == arrays[name]).flatten()
        for variable in theory.inputs
        if (name := symbols_name(theory, variable)) in arrays
    ]
    figures = Figures(
        model_accuracy=share(right[0]),
        baseline_accuracy=share(right[1]) if baseline else None,
        symbol_accuracy=share(torch.cat(read).numpy()) if read else None,
    )
    if count := len(classes_of(theory)):
        (output,) = theory.outputs
        labels = arrays[output.name].numpy() - output.low
        said = [np.where(own.solved.numpy(), own.outputs[output.name].numpy() - output.low, count) for own in answers]
    else:
        # Outputs that are not classes are just right or wrong.
        labels, said, count = np.ones(len(groups), np.int64), [own.astype(np.int64) for own in right], 1
    certain = np.where(np.eye(count + 1), np.float32(0), np.float32(-np.inf))
    guided, plain = certain[:, said[0]], certain[:, said[-1]]
    return Score(figures, Predictions(labels, groups, guided, plain, guided, np.full(len(groups), ABSTAINS)))


def metrics_document(
    theory: Theory,
    scores: dict[int, Score],
    evaluated_on: Literal["test", "out_of_fold"],
    validation: Sequence[Score],
    warnings: list[str],
    repeated: NDArray[np.bool_],
) -> Metrics:
    seeds = [SeedFigures(seed=seed, **vars(own.figures)) for seed, own in scores.items()]
    predictions = [own.predictions for own in scores.values()]
    metrics = Metrics(
        **vars(mean_figures(seeds)),
        status="succeeded",
        evaluated_on=evaluated_on,
        validation=mean_figures([own.figures for own in validation]) if validation else None,
        seeds=seeds,
        warnings=warnings,
    )
    metrics.intervals = {
        name: own for name, own in accuracy_intervals(predictions).items() if metrics[name] is not None
    }
    metrics.verdict = verdict(predictions)
    if repeated.any():
        discount(metrics, predictions, repeated, _model_accuracy)
    if metrics.baseline_accuracy is None:
        metrics.verdict = None
    if names := classes_of(theory):
        unsolved = any(own.model[-1].max() == 0 for own in predictions)
        metrics.classes, metrics.confusion = class_figures(predictions, [*names, NO_SOLUTION] if unsolved else names)
    return metrics


def _model_accuracy(seen: Predictions) -> Figures:
    return Figures(model_accuracy=share(seen.model.argmax(axis=0) == seen.labels))


def history(models: Sequence[Sequence[Point]], baselines: Sequence[Sequence[Point]]) -> list[Epoch]:
    """Each epoch's mean over the seeds that have reached it."""

    def mean(curves: Sequence[Sequence[Point]], epoch: int, field: str) -> float | None:
        values = [getattr(curve[epoch], field) for curve in curves if epoch < len(curve)]
        return fmean(values) if values and None not in values else None

    return [
        Epoch(
            epoch=epoch + 1,
            distill_weight=None,
            supervised_loss=fmean(curve[epoch].loss for curve in models if epoch < len(curve)),
            distill_loss=None,
            training_accuracy=mean(models, epoch, "training_accuracy"),
            model_accuracy=mean(models, epoch, "validation_accuracy"),
            baseline_accuracy=mean(baselines, epoch, "validation_accuracy"),
        )
        for epoch in range(max(map(len, models), default=0))
    ]
