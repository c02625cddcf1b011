"""Noticing from training rows alone that a run has collapsed, and starting again."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

from lnt.methods.solver_layer.fitting import Run, sample

_POOR_FIT = 0.8
_GOOD_FIT = 0.98
_EASY_TO_GUESS, _LEAST_SKILL = 0.2, 0.3


@dataclass(frozen=True)
class Health:
    accuracy: float
    collapsed: bool


def health(run: Run) -> Health:
    """A run has collapsed if it gets few rows right, or if it gets some wrong and never reads one of the values."""
    learner = run.learner
    rows = sample(learner.theory, run.training)
    answers = learner.answer(learner.logits(rows))
    accuracy = answers.right(rows).float().mean().item()
    # A long row is seldom all right, so judge by the accuracy for one symbol that would explain the figure.
    fit = accuracy ** (1 / learner.theory.symbol_count)
    unread = any(
        len(torch.cat([answers.symbols[variable.name].flatten() for variable in group]).unique()) < group[0].size
        for group in learner.perception.groups
    )
    # That says nothing where few labels are possible, such as a parity, which guessing gets right half of the time.
    labels = torch.cat([rows[name].reshape(len(answers.solved), -1) for name in answers.outputs], dim=1)
    guessing = labels.unique(dim=0, return_counts=True)[1].max().item() / len(labels)
    by_chance = guessing >= _EASY_TO_GUESS and accuracy < guessing + _LEAST_SKILL * (1 - guessing)
    return Health(accuracy, collapsed=by_chance or fit < (_GOOD_FIT if unread else _POOR_FIT))


def sound_start(start: Callable[[], Run], restarts: int, progress: Callable[[float], None]) -> tuple[Run, int]:
    """The first run that is sound after its trial steps, or else the most accurate, and the restarts that it took."""
    best: tuple[Run, Health] | None = None
    for restart in range(restarts + 1):
        run = start()
        run.advance(progress, run.schedule.trial_steps)
        found = health(run)
        if not found.collapsed:
            return run, restart
        if best is None or found.accuracy > best[1].accuracy:
            best = run, found
    assert best
    return best[0], restarts
