"""Fitting some trials in one stack: train the selectors, then train new predictors on the selected columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.splits import Rows, Trial
from lnt.errors import DivergedError
from lnt.evaluation.predictions import Output, Outputs
from lnt.methods.feature_selection.model import PerRowModel
from lnt.methods.feature_selection.preparation import SelectionSetup
from lnt.methods.feature_selection.refitting import Entry, Refitting
from lnt.methods.feature_selection.selecting import Heed, Outcome, Selecting
from lnt.methods.feature_selection.selectors import Selectors
from lnt.methods.feature_selection.teacher import Teacher
from lnt.methods.interface import FinalFit, Fit
from lnt.models.network import NetworkModel
from lnt.spec.metrics import Epoch
from lnt.training.stack import Layer

STAGES = 3
"""Selecting, refitting, and fitting on all columns."""
_SELECTED_SHARE = 0.1


@dataclass(frozen=True)
class Selection:
    """What one selector selects on a sample of rows."""

    probabilities: NDArray[np.float32]
    selected: NDArray[np.bool_]
    met: NDArray[np.bool_]
    """Whether each rule is met, in shape (rules, rows), or (rules, 1) with one selection for all."""

    @classmethod
    def of(cls, setup: SelectionSetup, selector: list[Layer]) -> Self:
        alone, family = Selectors(setup.family, [selector], setup.features.device), setup.family
        logits = alone.logits(setup.features.batch(setup.sample[None]) if alone.per_row else alone.nothing)
        selection = family.selection(logits)[0].bool().cpu().numpy()
        probabilities = family.probabilities(logits)[0].mean(dim=1).cpu().numpy()
        return cls(probabilities, selection.mean(axis=1) >= _SELECTED_SHARE, setup.knowledge.met(selection))


@dataclass(frozen=True, kw_only=True)
class SelectionFit(FinalFit):
    selection: Selection
    baseline_selection: Selection
    heeded: Heed
    violated: NDArray[np.bool_]
    """Whether the model breaks a trend, for each pair of rows that it was not trained on."""


def fit_together(
    setup: SelectionSetup, trials: Sequence[Trial], teacher: Teacher | None, after_epoch: Callable[[Epoch | None], None]
) -> Iterator[Fit[SelectionFit]]:
    """`after_epoch` gets a point for the curves, but none while the predictor on all columns trains."""
    arms = 1 + setup.guided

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

    selecting = Selecting(setup, trials, teacher)
    selecting.train(record)
    outcomes = selecting.outcomes()
    entries = [
        entry
        for trial, outcome in zip(trials, outcomes, strict=True)
        for entry in [Entry(trial, outcome.selector, guided=True), Entry(trial, outcome.baseline)][-arms:]
    ]
    selected, whole = Refitting(setup, entries), Refitting(setup, [Entry(trial, None) for trial in trials])
    selected.train(lambda loss, accuracy: record(loss, accuracy=accuracy))
    whole.train(lambda loss, _: record(loss, shown=False))

    def predict(at: int, rows: Rows) -> Outputs:
        return {
            "model": Output.likeliest(selected.log_probs(at * arms, rows).numpy()),
            "baseline": Output.likeliest(selected.log_probs((at + 1) * arms - 1, rows).numpy()),
            "all_columns": Output.likeliest(whole.log_probs(at, rows).numpy()),
        }

    for at, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True)):
        final = _final(setup, outcome, selected, at * arms) if trial.is_final else None
        yield Fit(trial, partial(predict, at), final)


def _final(setup: SelectionSetup, outcome: Outcome, refitted: Refitting, entry: int) -> SelectionFit:
    selection, unseen = Selection.of(setup, outcome.selector), setup.pairs.unseen
    return SelectionFit(
        model=_model(setup, outcome.selector, refitted, entry),
        chosen={
            **setup.settings.chosen(),
            **({"k": setup.family.size} if setup.family.size else {}),
            "rules_heeded": outcome.heeded,
            "selected": list(compress(setup.data.schema.features, selection.selected)),
        },
        selection=selection,
        baseline_selection=Selection.of(setup, outcome.baseline),
        heeded=outcome.heeded,
        violated=unseen.violated(refitted.log_probs(entry, unseen.rows.ravel())[None])[0],
    )


def _model(setup: SelectionSetup, selector: list[Layer], refitted: Refitting, entry: int) -> NetworkModel:
    classes, featurizer = setup.data.schema.classes.names, setup.featurizer
    if setup.settings.given.per_row:
        layers = refitted.layers(entry, np.arange(featurizer.width))
        return PerRowModel(classes, featurizer, layers, setup.family, selector)
    alone = Selectors(setup.family, [selector], setup.features.device)
    chosen = alone.gates(alone.nothing, 1).ravel().bool().cpu().numpy()
    layers = refitted.layers(entry, np.flatnonzero(chosen[featurizer.source_columns]))
    return NetworkModel(classes, featurizer.only(set(compress(featurizer.types, chosen))), layers)
