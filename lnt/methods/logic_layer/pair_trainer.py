"""Training an experiment's networks: each trial's model and baseline, the ablations, and those that choose rho."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from lnt.data.classes import UNLABELED
from lnt.data.sentences import first_sentences
from lnt.data.splits import OUTER_FOLDS, Rows, Trial, held_out_folds
from lnt.evaluation.predictions import Outputs
from lnt.methods.logic_layer.encoded_frame import EncodedFrame
from lnt.methods.logic_layer.learner import UNLABELED_PER_LABELED, Learner, PseudoLabels, TrainingSettings
from lnt.methods.logic_layer.lifts import lifts
from lnt.methods.logic_layer.rho_search import HeldOutLogits, choose_rho
from lnt.methods.logic_layer.setup import ENOUGH_HELD_OUT, LogicSetup
from lnt.rules.columns.firings import Floats
from lnt.spec.logic_layer import HARD_RHO
from lnt.spec.metrics import Epoch

_FIRST_RHO: dict[str | float, float] = {"auto": 2.0, "learned": 2.0, "hard": HARD_RHO}
_CURVE_ROWS = 2_000
_NEVER_BROKEN_IN = 100
"""A rule on neighbouring tags becomes hard if the labels keep it wherever it fires, in at least this many places."""


@dataclass(frozen=True)
class Pair:
    trial: Trial
    baseline: Learner
    model: Learner

    def predict(self, encoded: EncodedFrame, rows: Rows) -> Outputs:
        examples = encoded.examples(rows)
        return {"model": self.model.output(examples), "baseline": self.baseline.output(examples)}


class PairTrainer:
    """Trains a model beside its baseline. After each epoch, `advance` gets the number of steps in it."""

    def __init__(self, setup: LogicSetup, advance: Callable[[int], None]) -> None:
        self._setup, self._advance = setup, advance
        rules = setup.checked.rules
        self._weights = np.array([rule.weight for rule in rules])
        self._given = np.array([_FIRST_RHO.get(rule.rho, rule.rho) for rule in rules])
        self._decoded = np.isin(np.arange(len(rules)), list(setup.checked.compiled.plan.transitions))
        # The network trains without the decoder, so a decoded rule's rho cannot be learned with it.
        learned = np.array([rule.rho == "learned" for rule in rules], bool)
        self._auto = np.array([rule.rho == "auto" for rule in rules], bool) | (learned & self._decoded)
        self._starts: dict[bytes, Floats] = {}
        self._chosen: dict[bytes, Floats] = {}

    def steps(self, trials: Sequence[Trial]) -> int:
        """The number of training steps that `pair` takes for all of the trials."""
        tuning = {_key(trial): self._tuning_trials(trial) for trial in trials if self._free_rules(trial).any()}
        runs = [*trials] * (2 if len(self._given) else 1) + [*chain.from_iterable(tuning.values())]
        return sum(map(self._steps, runs))

    def ablation_steps(self, trials: Sequence[Trial]) -> NDArray[np.int64]:
        """For each rule, the number of training steps that `without` takes for all of the trials."""
        steps = np.zeros(len(self._given), np.int64)
        for trial in trials:
            active = self._active_rules(trial)
            steps[active] += self._steps(trial) if active.sum() > 1 else 0
        return steps

    def pair(self, trial: Trial, history: list[Epoch] | None = None) -> Pair:
        baseline = self._learner(trial)
        model = self._learner(trial, self._rho(trial)) if len(self._given) else baseline
        pair = Pair(trial, baseline, model)
        for epoch in range(1, baseline.settings.epochs + 1):
            losses = [self._epoch(learner) for learner in dict.fromkeys([baseline, model])]
            if history is not None:
                history.append(self._history_entry(pair, epoch, losses[-1]))
        return pair

    def without(self, pair: Pair, rule: int) -> Learner:
        """The pair's model, trained again without the rule. The other rules start from the same rho as before."""
        active = self._active_rules(pair.trial)
        if not active[rule]:
            return pair.model
        if active.sum() == 1:
            return pair.baseline
        rho = self._rho(pair.trial)
        rho[rule] = 0.0
        return self._trained(self._learner(pair.trial, rho))

    def _learner(self, trial: Trial, rho: Sequence[float] = ()) -> Learner:
        """An untrained learner. For self-training, another with the same rules is first trained to tag sentences."""
        if not self.self_trains(trial):
            return Learner(self._setup, trial, rho)
        data, teacher = self._setup.data, self._trained(Learner(self._setup, trial, rho))
        needed = teacher.settings.epochs * UNLABELED_PER_LABELED * len(self._setup.encoded.examples(trial.labeled))
        rows, labels = first_sentences(trial.unlabeled, data.units, needed), np.full_like(data.labels, UNLABELED)
        labels[rows] = teacher.classes(self._setup.encoded.examples(rows))
        return Learner(self._setup, trial, rho, PseudoLabels(rows, labels))

    def self_trains(self, trial: Trial) -> bool:
        """Half of the training steps then go to unlabeled sentences, so there must be enough of those."""
        return self._setup.is_tagging and len(trial.unlabeled) >= len(trial.labeled)

    def _steps(self, trial: Trial) -> int:
        settings = TrainingSettings.of(self._setup, trial)
        steps = settings.epochs * self._setup.encoded.examples(trial.labeled).batches(settings.batch_size)
        return 3 * steps if self.self_trains(trial) else steps

    def _trained(self, learner: Learner) -> Learner:
        for _ in range(learner.settings.epochs):
            self._epoch(learner)
        return learner

    def _epoch(self, learner: Learner) -> float:
        loss = learner.epoch()
        self._advance(learner.steps_per_epoch)
        return loss

    def _history_entry(self, pair: Pair, epoch: int, loss: float) -> Epoch:
        data = self._setup.data
        rows = pair.trial.validation if pair.trial.fold is None else pair.trial.held_out
        rows = rows[np.isin(data.units[rows], data.units[rows[:_CURVE_ROWS]])]
        examples = self._setup.encoded.examples(rows)
        model, baseline = (
            float((learner.classes(examples) == data.labels[rows]).mean()) for learner in (pair.model, pair.baseline)
        )
        return Epoch(
            epoch=epoch,
            distill_weight=None,
            supervised_loss=loss,
            distill_loss=None,
            model_accuracy=model,
            baseline_accuracy=baseline,
        )

    def _start(self, trial: Trial) -> Floats:
        """Each rho before any training. An automatic one is 0 if the labels refute its rule."""
        if self._auto.any() and _key(trial) not in self._starts:
            known = np.concatenate([trial.labeled, trial.validation])
            refuted = self._auto & lifts(self._setup, known).worse_than_chance()
            counts = self._setup.encoded.count(self._setup.encoded.examples(known), self._setup.data.labels[known])
            hard = self._auto & self._decoded & (counts.broken == 0) & (counts.fired >= _NEVER_BROKEN_IN)
            self._starts[_key(trial)] = np.where(hard, HARD_RHO, self._given * ~refuted)
        return self._starts.get(_key(trial), self._given)

    def _active_rules(self, trial: Trial) -> NDArray[np.bool_]:
        return self._weights * self._start(trial) > 0

    def _free_rules(self, trial: Trial) -> NDArray[np.bool_]:
        """The rules whose rho is left to the search."""
        return self._auto & (self._start(trial) > 0) & (self._start(trial) < HARD_RHO)

    def _rho(self, trial: Trial) -> list[float]:
        """The rho that each rule starts training with. Seeds that have the same labels share one search."""
        start = self._start(trial)
        if (free := self._free_rules(trial)).any() and _key(trial) not in self._chosen:
            held_out = [self._held_out_logits(inner) for inner in self._tuning_trials(trial)]
            self._chosen[_key(trial)] = choose_rho(self._setup, held_out, start, free)
        rho: list[float] = (self._weights * self._chosen.get(_key(trial), start)).tolist()
        return rho

    def _tuning_trials(self, trial: Trial) -> list[Trial]:
        """The trials on whose validation rows rho is chosen: this one, and inner folds if it has few such rows."""
        data, trial = self._setup.data, replace(trial, seed=0, unlabeled=trial.unlabeled[:0])
        tuning = [trial] if len(trial.validation) else []
        if len(trial.validation) < min(len(trial.labeled), ENOUGH_HELD_OUT) and np.ptp(data.groups[trial.labeled]):
            folds = held_out_folds(data, trial.labeled, OUTER_FOLDS, np.random.default_rng(0))
            count = self._setup.fold_policy.fold_count([fold.held_out for fold in folds], for_validation=True)
            tuning += [
                replace(trial, labeled=fold.training(trial.labeled), validation=fold.held_out) for fold in folds[:count]
            ]
        return tuning

    def _held_out_logits(self, inner: Trial) -> HeldOutLogits:
        examples = self._setup.encoded.examples(inner.validation)
        return examples, self._trained(Learner(self._setup, inner)).logits(examples)


def _key(trial: Trial) -> bytes:
    return trial.labeled.tobytes()
