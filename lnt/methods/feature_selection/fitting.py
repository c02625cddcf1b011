"""Fitting some trials in one stack: train the selectors, refine their selections, then train predictors on those."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from lnt.data.splits import Rows, Trial
from lnt.errors import DivergedError
from lnt.evaluation.predictions import Output, Outputs
from lnt.methods.feature_selection.model import PerRowModel
from lnt.methods.feature_selection.obeying import Constraints, Subset
from lnt.methods.feature_selection.predictor_training import PredictorSpec, PredictorTrainer
from lnt.methods.feature_selection.refinement import Refiner
from lnt.methods.feature_selection.selector_training import Guidance, SelectorResult, SelectorTrainer
from lnt.methods.feature_selection.selectors import Selectors, fixed_selector
from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.methods.feature_selection.teacher import Teacher
from lnt.methods.interface import FinalFit, Fit
from lnt.models.network import NetworkModel, from_torch
from lnt.spec.metrics import Epoch
from lnt.training.stack import Layer

PHASES = 3
"""The training runs of a trial: the selector, a predictor on the selected columns, and one on all columns."""
_SELECTED_SHARE = 0.1


@dataclass(frozen=True)
class Selection:
    """A selector, and what it selects on a sample of rows."""

    selector: list[Layer]
    probabilities: NDArray[np.float32]
    selected: NDArray[np.bool_]
    met: NDArray[np.bool_]
    """Whether each rule is satisfied, in shape (rules, rows), or (rules, 1) if all rows share one selection."""

    @classmethod
    def of(cls, setup: SelectionSetup, selector: list[Layer]) -> Self:
        selectors, family = Selectors(setup.family, [selector], setup.features.device), setup.family
        inputs = setup.features.batch(setup.sample[None]) if selectors.per_row else selectors.no_inputs
        logits = selectors.logits(inputs)
        selection = family.selection(logits)[0].bool().cpu().numpy()
        probabilities = family.probabilities(logits)[0].mean(dim=1).cpu().numpy()
        return cls(selector, probabilities, selection.mean(axis=1) >= _SELECTED_SHARE, setup.compiled.met(selection))

    def scores(self) -> NDArray[np.float32]:
        """The logits of the columns' own switches, if all rows share the selection."""
        return self.selector[0].bias[: len(self.selected)].numpy()

    def changed_to(self, setup: SelectionSetup, subset: Subset) -> "Selection":
        """Columns that change get a probability of 0 or 1, and the others keep theirs."""
        probabilities = np.where(subset == self.selected, self.probabilities, subset)
        return replace(Selection.of(setup, fixed_selector(setup.family, subset)), probabilities=probabilities)


class Selections(NamedTuple):
    guidance: Guidance
    model: Selection
    baseline: Selection


@dataclass(frozen=True, kw_only=True)
class SelectionFit(FinalFit):
    selection: Selection
    baseline_selection: Selection
    guidance: Guidance
    violated: NDArray[np.bool_]
    """Whether the model breaks a trend, for each pair of rows that it was not trained on."""


def fit_stack(
    setup: SelectionSetup, trials: Sequence[Trial], teacher: Teacher | None, after_epoch: Callable[[Epoch | None], None]
) -> Iterator[Fit[SelectionFit]]:
    """`after_epoch` gets an entry for the training curves, or None while the predictor on all columns trains."""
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

    trainer = SelectorTrainer(setup, trials, teacher)
    trainer.train(record)
    results = [_refined(setup, *pair, teacher) for pair in zip(trials, trainer.results(), strict=True)]
    specs = []
    for trial, result in zip(trials, results, strict=True):
        for selection, guided in [(result.model, True), (result.baseline, False)][-arms:]:
            subset = None if setup.settings.given.per_row else selection.selected
            specs.append(PredictorSpec(trial, selection.selector, subset, guided))
    selected = PredictorTrainer(setup, specs)
    all_columns = PredictorTrainer(setup, [PredictorSpec(trial, None) for trial in trials])
    selected.train(lambda loss, accuracy: record(loss, accuracy=accuracy))
    all_columns.train(lambda loss, _: record(loss, shown=False))

    def predict(index: int, rows: Rows) -> Outputs:
        return {
            "model": Output.likeliest(selected.log_probs(index * arms, rows).numpy()),
            "baseline": Output.likeliest(selected.log_probs((index + 1) * arms - 1, rows).numpy()),
            "all_columns": Output.likeliest(all_columns.log_probs(index, rows).numpy()),
        }

    for index, (trial, result) in enumerate(zip(trials, results, strict=True)):
        final = _final(setup, result, selected, index * arms) if trial.is_final else None
        yield Fit(trial, partial(predict, index), final)


def _refined(setup: SelectionSetup, trial: Trial, result: SelectorResult, teacher: Teacher | None) -> Selections:
    guided, baseline = Selection.of(setup, result.selector), Selection.of(setup, result.baseline)
    if setup.settings.given.per_row:
        return Selections(result.guidance, guided, baseline)
    weights = setup.compiled.weights * setup.coverage(trial) * setup.settings.given.rule_strength
    refiner = Refiner(setup, trial, baseline.selected, Constraints(setup, None, weights, baseline.scores()))
    plain = refiner.improve(baseline.selected)
    baseline = baseline.changed_to(setup, plain)
    if not teacher:
        return Selections("fully", baseline, baseline)
    # The model starts with all that the baseline found, so that it loses a column only to a rule or to a trial.
    rules = Constraints(setup, teacher.without_groups, weights, guided.scores())
    obedient = rules.nearest(guided.selected | plain)
    subset = refiner.under(rules).refine(obedient, plain)
    guidance: Guidance = "partly" if rules.violation(subset) > rules.violation(obedient) else "fully"
    return Selections(guidance, guided.changed_to(setup, subset), baseline)


def _final(setup: SelectionSetup, result: Selections, trainer: PredictorTrainer, predictor: int) -> SelectionFit:
    selection, held_out = result.model, setup.pairs.held_out
    return SelectionFit(
        model=_model(setup, selection.selector, trainer, predictor),
        chosen={
            **setup.settings.chosen(),
            **({"k": setup.family.size} if setup.family.size else {}),
            "rules_heeded": result.guidance,
            "selected": list(compress(setup.data.schema.features, selection.selected)),
        },
        selection=selection,
        baseline_selection=result.baseline,
        guidance=result.guidance,
        violated=held_out.violated(trainer.log_probs(predictor, held_out.rows.ravel())[None])[0],
    )


def _model(setup: SelectionSetup, selector: list[Layer], trainer: PredictorTrainer, predictor: int) -> NetworkModel:
    classes, featurizer = setup.data.schema.classes.names, setup.featurizer
    if setup.settings.given.per_row:
        layers = trainer.layers(predictor, np.arange(featurizer.width))
        return PerRowModel(classes, featurizer, from_torch(layers), setup.family, from_torch(selector))
    selectors = Selectors(setup.family, [selector], setup.features.device)
    chosen = selectors.gates(selectors.no_inputs, 1).ravel().bool().cpu().numpy()
    layers = trainer.layers(predictor, np.flatnonzero(chosen[featurizer.source_columns]))
    return NetworkModel(classes, featurizer.only(set(compress(featurizer.types, chosen))), from_torch(layers))
