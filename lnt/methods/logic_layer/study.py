"""Training the networks that an experiment needs: each trial's pair, and those that choose rho."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lnt.data.folds import apart_from, folds
from lnt.data.task import Rows
from lnt.data.trials import OUTER_FOLDS, Trial
from lnt.methods.logic_layer.choosing import Answers, choose_rho
from lnt.methods.logic_layer.fitting import Learner, Recipe
from lnt.methods.logic_layer.problem import ENOUGH_HELD_OUT, Problem
from lnt.rules.firings import Floats
from lnt.spec.metrics import Epoch

_FIRST_RHO = 2.0
_WATCHED_ROWS = 2_000


@dataclass(frozen=True)
class Pair:
    trial: Trial
    baseline: Learner
    model: Learner


def held_out(trial: Trial) -> Rows:
    """The rows that a trial does not train on, but that are no test rows."""
    return trial.validation if trial.fold is None else trial.judged_on


class Study:
    """`advance` is told of each epoch, by the number of rows in it."""

    def __init__(self, problem: Problem, advance: Callable[[int], None]) -> None:
        self._problem, self._advance = problem, advance
        rules = problem.checked.rules
        self._weights = np.array([rule.weight for rule in rules])
        self._start = np.array([_FIRST_RHO if isinstance(rule.rho, str) else rule.rho for rule in rules])
        self._auto = np.array([rule.rho == "auto" for rule in rules], bool)
        self._chosen: dict[bytes, Floats] = {}

    def work(self, trials: Sequence[Trial], ablated: Sequence[Trial]) -> int:
        """What `advance` will add up to, for a pair on each of the trials and every rule left out of the others."""
        choosers = {_key(trial): self._choosers(trial) for trial in trials if self._auto.any()}
        rules = len(self._start)
        runs = [*trials] * (2 if rules else 1) + [*ablated] * (rules if rules > 1 else 0)
        runs += [chooser for own in choosers.values() for chooser in own]
        return sum(len(run.labeled) * Recipe.of(self._problem, run).epochs for run in runs)

    def pair(self, trial: Trial, history: list[Epoch] | None = None) -> Pair:
        baseline = Learner(self._problem, trial)
        model = Learner(self._problem, trial, self._rho(trial)) if len(self._start) else baseline
        pair = Pair(trial, baseline, model)
        for epoch in range(1, baseline.recipe.epochs + 1):
            losses = [self._epoch(learner, trial) for learner in dict.fromkeys([baseline, model])]
            if history is not None:
                history.append(self._point(pair, epoch, losses[-1]))
        return pair

    def without(self, pair: Pair, rule: int) -> Learner:
        if len(self._start) == 1:
            return pair.baseline
        rho = self._rho(pair.trial)
        rho[rule] = 0.0
        return self._trained(Learner(self._problem, pair.trial, rho), pair.trial)

    def _trained(self, learner: Learner, trial: Trial) -> Learner:
        for _ in range(learner.recipe.epochs):
            self._epoch(learner, trial)
        return learner

    def _epoch(self, learner: Learner, trial: Trial) -> float:
        loss = learner.epoch()
        self._advance(len(trial.labeled))
        return loss

    def _point(self, pair: Pair, epoch: int, loss: float) -> Epoch:
        task, units, rows = self._problem.task, self._problem.units, held_out(pair.trial)
        rows = rows[np.isin(units[rows], units[rows[:_WATCHED_ROWS]])]
        examples = self._problem.stage.examples(rows)
        model, baseline = (
            float((learner.logits(examples).argmax(dim=1).cpu().numpy() == task.labels[rows]).mean())
            for learner in (pair.model, pair.baseline)
        )
        return Epoch(
            epoch=epoch,
            distill_weight=None,
            supervised_loss=loss,
            distill_loss=None,
            model_accuracy=model,
            baseline_accuracy=baseline,
        )

    def _rho(self, trial: Trial) -> list[float]:
        """What each rule starts with. Seeds that have the same labels share one choice."""
        if self._auto.any() and _key(trial) not in self._chosen:
            answers = [self._answers(chooser) for chooser in self._choosers(trial)]
            refuted = self._auto & self._problem.unreliable_rules(np.concatenate([trial.labeled, trial.validation]))
            self._chosen[_key(trial)] = choose_rho(
                self._problem, answers, self._start * ~refuted, self._auto & ~refuted
            )
        rho: list[float] = (self._weights * self._chosen.get(_key(trial), self._start)).tolist()
        return rho

    def _choosers(self, trial: Trial) -> list[Trial]:
        """Trials whose validation rows choose rho: its own, and folds of its labels where those have more to tell."""
        task, trial = self._problem.task, replace(trial, seed=0)
        choosers = [trial] if len(trial.validation) else []
        if len(trial.validation) < min(len(trial.labeled), ENOUGH_HELD_OUT) and np.ptp(task.groups[trial.labeled]):
            parts = folds(task, trial.labeled, OUTER_FOLDS, np.random.default_rng(0))
            choosers += [
                replace(trial, labeled=apart_from(task, trial.labeled, part), validation=part)
                for part in parts[: self._problem.folds_to_steer_by(parts)]
            ]
        return choosers

    def _answers(self, chooser: Trial) -> Answers:
        examples = self._problem.stage.examples(chooser.validation)
        return Answers(examples, self._trained(Learner(self._problem, chooser), chooser).logits(examples))


def _key(trial: Trial) -> bytes:
    return trial.labeled.tobytes()
