"""Which experiments can be audited, and on which rows two of them can be compared."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lnt.data.classes import UNLABELED, Classes
from lnt.data.splits import Rows
from lnt.data.table import Table
from lnt.errors import ConflictError, InputError
from lnt.evaluation.metrics import LEAST_LOG_PROB
from lnt.evaluation.predictions import Output, Outputs, Predictions
from lnt.experiment.deciding import decide
from lnt.experiment.scoring import HeldOut
from lnt.report.formatting import some_names
from lnt.spec.data import TableData, TaggingData, ToyData
from lnt.spec.experiment import Experiment
from lnt.spec.metric_info import RequestedMetric


def require_auditable(spec: Experiment) -> TableData:
    """The experiment's data. Raises an InputError unless a person can give its rows a class."""
    if isinstance(spec.data, ToyData):
        raise InputError("the toy task knows every label, so it needs no audit; raise data.test for a surer verdict")
    if isinstance(spec.data, TaggingData) or not isinstance(spec.data, TableData):
        raise InputError("an audit asks for a class for each row of a table, so a tagger or a solver layer takes none")
    return spec.data


def hidden_columns(data: TableData, table: Table) -> set[str]:
    """The columns that are about labels. With `data.labeled`, they even hold the answers of unlabeled rows."""
    return {*map(table.profile.label, data.label_sources), *filter(None, [data.chosen])}


@dataclass(frozen=True)
class AuditedRun:
    """What an audit needs of an experiment."""

    metric: RequestedMetric
    table: Table
    label: str
    hidden: set[str]
    unlabeled: Predictions
    """Under the experiment's present decision."""

    @classmethod
    def of(cls, spec: Experiment, table: Table | None, held_out: HeldOut | None) -> Self:
        """`held_out` is under the default decision, and is None if the experiment kept no probabilities."""
        data = require_auditable(spec)
        if table is None:
            raise InputError("an audit asks for one class for each row, and this experiment predicts something else")
        label = table.profile.label(data.label)
        if held_out and spec.decision:
            held_out = decide(held_out, spec.decision)[0]
        if held_out and held_out.unlabeled:
            return cls(spec.metric, table, label, hidden_columns(data, table), held_out.unlabeled)
        # No earlier lnt ran an experiment with several labels a row.
        if data.multi_label or (label in table.frame and not table.frame[label].has_nulls() and not data.labeled):
            raise InputError("every row of the training table has a label, so there is none for an audit to ask for")
        raise ConflictError("an earlier lnt ran this experiment and kept no predictions for unlabeled rows; rerun it")

    def with_class_names(self, current_name: Callable[[str], str]) -> Self:
        """A project may have renamed a class since the run."""
        classes = [current_name(name) for name in self.unlabeled.classes]
        return replace(self, unlabeled=replace(self.unlabeled, classes=classes))

    def hidden_beside(self, other: Self | None) -> set[str]:
        """The columns that an audit must not show. The other experiment may read its labels from further ones."""
        return self.hidden | (other.hidden if other else set())

    def against(self, other: Self) -> Predictions:
        """Both models' predictions for the rows that neither had a label for. The other's stand as the baseline's."""
        if self.label.casefold() != other.label.casefold():
            raise InputError(f"one experiment predicts {self.label!r} and the other {other.label!r}")
        mine, theirs = self.unlabeled, other.unlabeled
        if mine.multi_label != theirs.multi_label:
            raise InputError("one experiment gives a row one label, and the other gives it several")
        rows, in_mine, in_theirs = np.intersect1d(mine.rows, theirs.rows, return_indices=True)
        if not len(rows):
            raise InputError("no row is unlabeled in both experiments")
        if not self._has_same_rows(other, rows):
            raise InputError("the experiments ran on different tables; the same rows must be in the same order in both")
        classes = Classes([*mine.classes, *theirs.classes])
        if len(classes) > max(len(mine.classes), len(theirs.classes)):
            names = " against ".join(some_names(list(each.classes)) for each in (mine, theirs))
            raise InputError(f"the experiments have different classes: {names}")
        mine, theirs = mine.only(in_mine), theirs.only(in_theirs)
        outputs: Outputs = {"model": _aligned(mine, classes), "baseline": _aligned(theirs, classes)}
        unknown = np.full_like(outputs["model"].predicted, UNLABELED)
        return replace(mine, classes=classes.names, labels=unknown, outputs=outputs)

    def _has_same_rows(self, other: Self, rows: Rows) -> bool:
        """Cells are compared, since a table may have been uploaded again with more labels, columns or rows."""
        hidden = self.hidden_beside(other)
        shared = [name for name in self.table.frame.columns if name in other.table.frame and name not in hidden]
        return bool(shared) and self.table.has_same_cells(other.table, rows, shared)


def _aligned(predictions: Predictions, classes: Classes) -> Output:
    """The model's output in terms of these classes. One that it does not know gets almost no probability."""
    codes, output = np.array([classes.index(name) for name in predictions.classes]), predictions.model
    log_probs = np.full((len(classes), len(predictions.rows)), LEAST_LOG_PROB, np.float32)
    if predictions.multi_label:
        predicted, log_probs = np.zeros(log_probs.shape, np.int64), np.stack([np.zeros_like(log_probs), log_probs])
        predicted[codes], log_probs[:, codes] = output.predicted, output.log_probs
        return Output(predicted, log_probs)
    log_probs[codes] = output.log_probs
    return Output(codes[output.predicted], log_probs)
