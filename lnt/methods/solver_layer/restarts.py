"""Detecting from the training rows that a run has collapsed to a poor optimum, and restarting it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from lnt.methods.solver_layer.training_run import TrainingRun, sample

_POOR_FIT = 0.8
_GOOD_FIT = 0.98
_EASY_TO_GUESS, _LEAST_SKILL = 0.2, 0.3


@dataclass(frozen=True)
class FitCheck:
    accuracy: float
    collapsed: bool


def check_fit(run: TrainingRun) -> FitCheck:
    """A run has collapsed if it gets few rows right, or if it gets some wrong and never reads one of the values."""
    learner = run.learner
    rows = sample(learner.theory, run.training)
    answers = learner.answer(learner.logits(rows))
    accuracy = answers.right(rows).float().mean().item()
    # A row of many symbols is seldom all right, so the test uses the accuracy per symbol that this implies.
    fit = accuracy ** (1 / learner.theory.symbol_count)
    unread = any(
        len(torch.cat([answers.symbols[variable.name].flatten() for variable in group]).unique()) < group[0].size
        for group in learner.perception.groups
    )
    # That test fails where few labels are possible, such as a parity, which guessing gets right half of the time.
    labels = torch.cat([rows[name].reshape(len(answers.solved), -1) for name in answers.outputs], dim=1)
    guessing = labels.unique(dim=0, return_counts=True)[1].max().item() / len(labels)
    by_chance = guessing >= _EASY_TO_GUESS and accuracy < guessing + _LEAST_SKILL * (1 - guessing)
    return FitCheck(accuracy, collapsed=by_chance or fit < (_GOOD_FIT if unread else _POOR_FIT))


def start_with_restarts(
    start: Callable[[], TrainingRun], restarts: int, progress: Callable[[float], None]
) -> tuple[TrainingRun, int]:
    """The first run that has not collapsed after its probe steps, or else the most accurate, and the restart count."""
    best: tuple[TrainingRun, FitCheck] | None = None
    for restart in range(restarts + 1):
        run = start()
        run.advance(progress, run.schedule.probe_steps)
        found = check_fit(run)
        if not found.collapsed:
            return run, restart
        if best is None or found.accuracy > best[1].accuracy:
            best = run, found
    assert best
    return best[0], restarts
