"""The whole recipe for some trials: select, refit, and predict the rows that judge them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.experiment_data import Rows
from lnt.data.trials import Trial
from lnt.errors import DivergedError
from lnt.evaluation.figures import Predictions
from lnt.methods.feature_selection.model import PerRowModel
from lnt.methods.feature_selection.recipe import Problem
from lnt.methods.feature_selection.refitting import Entry, Refitting
from lnt.methods.feature_selection.selecting import Outcome, Selecting
from lnt.methods.feature_selection.selectors import Selectors
from lnt.methods.feature_selection.teacher import Teacher
from lnt.models.classifier import Model
from lnt.spec.metrics import Epoch
from lnt.training.stack import Layer

STAGES = 3
"""Selecting, refitting, and fitting on all columns."""


@dataclass(frozen=True)
class Fit:
    trial: Trial
    judged: Predictions
    validation: Predictions
    outcome: Outcome
    model: Model
    violated: NDArray[np.bool_]
    """For each of the pairs that were not taught."""


def fit(
    problem: Problem, trials: Sequence[Trial], teacher: Teacher | None, after_epoch: Callable[[Epoch | None], None]
) -> list[Fit]:
    """`after_epoch` gets a point for the curves, but none while the predictor on all columns trains."""
    arms = 1 + problem.guided

    def record(loss: Tensor, weight: float | None = None, accuracy: Tensor | None = None, shown: bool = True) -> None:
        if not loss.isfinite().all():
            raise DivergedError("the loss is no longer a finite number; lower learning_rate")
        point = Epoch(
            epoch=0,
            distill_weight=weight,
            supervised_loss=loss[:: len(loss) // len(trials)].mean().item(),
            distill_loss=None,
            model_accuracy=None if accuracy is None else accuracy[::arms].mean().item(),
            baseline_accuracy=None if accuracy is None else accuracy[arms - 1 :: arms].mean().item(),
        )
        after_epoch(point if shown else None)

    selecting = Selecting(problem, trials, teacher)
    selecting.train(record)
    outcomes = selecting.outcomes()
    entries = [
        entry
        for trial, outcome in zip(trials, outcomes, strict=True)
        for entry in [Entry(trial, outcome.selector, guided=True), Entry(trial, outcome.baseline)][-arms:]
    ]
    selected, whole = Refitting(problem, entries), Refitting(problem, [Entry(trial, None) for trial in trials])
    selected.train(lambda loss, accuracy: record(loss, accuracy=accuracy))
    whole.train(lambda loss, _: record(loss, shown=False))

    def predictions(rows: list[Rows]) -> list[Predictions]:
        found = selected.log_probs([own for own in rows for _ in range(arms)])
        sides = zip(rows, found[::arms], found[arms - 1 :: arms], whole.log_probs(rows), strict=True)
        labels, groups = problem.data.labels, problem.data.groups
        return [
            Predictions(labels[own], groups[own], model.numpy(), baseline.numpy(), all_columns=everything.numpy())
            for own, model, baseline, everything in sides
        ]

    judged = predictions([trial.judged_on for trial in trials])
    validation = predictions([trial.validation for trial in trials])
    unseen = problem.pairs.unseen
    nudged = selected.log_probs([unseen.rows.ravel()] * len(entries))
    return [
        Fit(
            trial=trial,
            judged=judged[at],
            validation=validation[at],
            outcome=outcomes[at],
            model=_model(problem, outcomes[at].selector, selected, at * arms),
            violated=unseen.violated(nudged[at * arms][None])[0],
        )
        for at, trial in enumerate(trials)
    ]


def _model(problem: Problem, selector: list[Layer], refitted: Refitting, entry: int) -> Model:
    classes, featurizer = problem.data.schema.classes.names, problem.featurizer
    if problem.recipe.given.per_row:
        layers = refitted.layers(entry, np.arange(featurizer.width))
        return PerRowModel(classes, featurizer, layers, problem.family, selector)
    alone = Selectors(problem.family, [selector], problem.features.device)
    chosen = alone.gates(alone.nothing, 1).ravel().bool().cpu().numpy()
    layers = refitted.layers(entry, np.flatnonzero(chosen[featurizer.source_columns]))
    return Model(classes, featurizer.only(set(compress(featurizer.types, chosen))), layers)
