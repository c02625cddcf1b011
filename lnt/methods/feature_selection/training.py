"""From feature-selection requests to results."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from lnt.data.experiment_data import ExperimentData
from lnt.data.table import Table
from lnt.data.trials import Trial, fold_trials, trials_of
from lnt.errors import LntError
from lnt.methods.feature_selection.checking import check
from lnt.methods.feature_selection.fitting import STAGES, fit
from lnt.methods.feature_selection.recipe import Problem
from lnt.methods.feature_selection.reporting import result
from lnt.methods.feature_selection.teacher import ENTRIES, ENTRIES_PER_ROW, Teacher
from lnt.methods.interface import Result, Watcher, one_by_one
from lnt.spec.feature_selection import FeatureSelectionExperiment
from lnt.spec.metrics import Epoch
from lnt.training.devices import lean_cpu

_CELLS_AT_ONCE = 1 << 19


def train(
    specs: Sequence[FeatureSelectionExperiment], tables: Mapping[str, Table], watch: Watcher
) -> list[Result | LntError]:
    return one_by_one(_run, specs, tables, watch)


def _run(
    spec: FeatureSelectionExperiment, tables: Mapping[str, Table], history: list[Epoch], report: Callable[[float], None]
) -> Result:
    checked = check(spec, {reference: table.profile for reference, table in tables.items()})
    problem, per_row = Problem.prepare(spec, checked, tables), spec.hyperparameters.per_row
    knowledge, recipe = problem.knowledge, problem.recipe
    applies = problem.applies[:, problem.data.open_rows]
    clashes = checked.referee.contradictions(applies, per_row) if checked.referee else []
    teacher = None
    if problem.guided and (knowledge.clauses or knowledge.budgets):
        teacher = Teacher(knowledge, problem.family.groups, checked.size, ENTRIES_PER_ROW if per_row else ENTRIES)

    trials = _trials(problem.data)
    hidden = recipe.given.hidden_dim
    at_once = max(_CELLS_AT_ONCE // (max(problem.features.width, hidden) * max(recipe.batch_size, hidden)), 1)
    starts, epochs = range(0, len(trials), at_once), 0

    def after_epoch(shown: bool, point: Epoch | None) -> None:
        nonlocal epochs
        epochs += 1
        if shown and point:
            history.append(point | {"epoch": len(history) + 1})
        report(epochs / (len(starts) * STAGES * recipe.epochs))

    with lean_cpu():
        fits = [
            own
            for start in starts
            for own in fit(problem, trials[start : start + at_once], teacher, partial(after_epoch, start == 0))
        ]
        approximated = sorted({clause.rule for clause in teacher.approximated}) if teacher else []
        return result(spec, problem, fits, history, clashes, approximated)


def _trials(data: ExperimentData) -> list[Trial]:
    """Those whose models the user gets come first.

    A selection has seen every label of its trial, so validation figures need a trial that holds some out.
    """
    trials = trials_of(data)
    for seed, split in data.splits.items():
        if len(split.test) and not len(split.validation):
            held_out = fold_trials(data, seed)
            trials.append(held_out[seed % len(held_out)])
    return sorted(trials, key=lambda trial: trial.fold is not None)
