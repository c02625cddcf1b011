"""The `Method` that runs feature selection."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from lnt.data.splits import Trial
from lnt.data.table import Table
from lnt.methods.feature_selection.checking import check
from lnt.methods.feature_selection.fitting import PHASES, SelectionFit, fit_stack
from lnt.methods.feature_selection.reporting import details
from lnt.methods.feature_selection.setup import SelectionSetup
from lnt.methods.feature_selection.teacher import ENTRIES, ENTRIES_PER_ROW, Teacher
from lnt.methods.interface import Details, Evaluation, Fit, FoldPolicy, Method, Progress
from lnt.spec.feature_selection import FeatureSelectionExperiment
from lnt.spec.metrics import Epoch
from lnt.tasks.classification import Classification

_CELLS_AT_ONCE = 1 << 19


class FeatureSelection(Method[SelectionFit]):
    # A selector has seen every label of its trial, so validation figures need a trial that holds some out.
    fold_policy = FoldPolicy(for_validation="one")

    def __init__(self, specs: Sequence[FeatureSelectionExperiment], tables: Mapping[str, Table]) -> None:
        (spec,) = specs
        checked = check(spec, {reference: table.profile for reference, table in tables.items()})
        self._setup = setup = SelectionSetup(spec, checked, tables)
        self.data, self.task = setup.data, Classification(checked.schema.classes.names, spec.metric)
        compiled, per_row = setup.compiled, spec.hyperparameters.per_row
        applies = setup.applies[:, self.data.non_test_rows]
        self._contradictions = checked.checker.contradictions(applies, per_row) if checked.checker else []
        self._teacher = None
        if setup.guided and (compiled.clauses or compiled.budgets):
            entries = ENTRIES_PER_ROW if per_row else ENTRIES
            self._teacher = Teacher(compiled, setup.family.groups, checked.size, entries)

    def fit(
        self, trials: Sequence[Trial], histories: Sequence[list[Epoch]], progress: Progress
    ) -> Iterator[Fit[SelectionFit]]:
        setup, settings, (history,) = self._setup, self._setup.settings, histories
        hidden = settings.given.hidden_dim
        at_once = max(_CELLS_AT_ONCE // (max(setup.features.width, hidden) * max(settings.batch_size, hidden)), 1)
        starts, epochs = range(0, len(trials), at_once), 0

        def after_epoch(is_first_stack: bool, point: Epoch | None) -> None:
            nonlocal epochs
            epochs += 1
            if is_first_stack and point:
                history.append(point | {"epoch": len(history) + 1})
            progress(epochs / (len(starts) * PHASES * settings.epochs))

        for start in starts:
            stacked = trials[start : start + at_once]
            yield from fit_stack(setup, stacked, self._teacher, partial(after_epoch, start == 0))

    def describe(self, experiment: int, evaluation: Evaluation[SelectionFit]) -> Details:
        approximated = sorted({clause.rule for clause in self._teacher.approximated}) if self._teacher else []
        return details(self._setup, evaluation.finals, self._contradictions, approximated)
