"""Detecting label leakage: columns that copy the label, or are derived from it.

The label column is not known at upload, yet a request is checked against profiles alone. So each likely label column is
compared with all the others, on a sample of its labeled rows. Any other is checked when an experiment trains on it.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.classes import UNLABELED, Classes, labels_in
from lnt.data.columns import bulk, cells
from lnt.data.splits import Rows
from lnt.spec.data import ColumnProfile, LabelChecks, Leak

_SAMPLE = 1_000
_PAIRS = 2_500
"""The most pairs of a candidate label and another column to compare. This limits the candidates in a wide table."""
_FEWEST_CANDIDATES = 3
_FEW_VALUES = 3
_SUSPECT, _CLEAR, _CERTAIN = math.log(1e3), math.log(1e6), math.log(1e12)
"""Thresholds on -log P(match by chance). With two balanced classes, they take about 15, 25 and 50 labels."""
_TOO_MANY_TO_BE_RIGHT = math.log(1e-3) / math.log(0.95)
"""A legitimate feature with 95% accuracy gets this many labels all right only once in 1,000 samples."""
_ERROR_SHARE = 0.03
"""A column predicts nearly all labels if it makes this share of the errors that chance would."""
_COMMON_WORDS = Classes(["0", "1", "-1", "true", "false", "yes", "no", "y", "n"])
_MISSING = np.finfo(float).max


def likely_labels(columns: Mapping[str, ColumnProfile]) -> list[str]:
    names = list(columns)
    ends = names[0], names[-1]
    candidates = [column for column in columns.values() if column.values and column.distinct <= limits.CLASSES]
    candidates.sort(key=lambda column: (column.name.casefold() != "label", column.name not in ends, -column.missing))
    most = _FEWEST_CANDIDATES if "label" in columns else max(_PAIRS // len(columns), _FEWEST_CANDIDATES)
    return [column.name for column in candidates[:most]]


def check_as_labels(
    names: Iterable[str], frame: pl.DataFrame, written: Mapping[str, pl.Series], columns: Mapping[str, ColumnProfile]
) -> dict[str, LabelChecks]:
    """Check each of `names` as the label. `written` has the original text of converted columns, such as `1,5`."""
    labels = {name: labels_in(written.get(name, frame[name]), columns[name].type) for name in names}
    return dict(zip(labels, check_classes(labels.values(), frame, written, columns), strict=True))


def check_classes(
    labels: Iterable[pl.Series],
    frame: pl.DataFrame,
    written: Mapping[str, pl.Series],
    columns: Mapping[str, ColumnProfile],
) -> Iterator[LabelChecks]:
    """The checks for each series of labels, which need not be a column of the table."""
    order = np.random.default_rng(0).permutation(frame.height)
    table = _Table(frame, {**frame.to_dict(), **written}, columns, {})
    for column in labels:
        is_labeled = column.is_not_null().to_numpy()[order]
        labeled, unlabeled = order[is_labeled], order[~is_labeled]
        sample = _Sample(table, column, labeled[:_SAMPLE], unlabeled[:_SAMPLE])
        yield LabelChecks(
            giveaways={name: leak for name, leak in sample.leaks() if name != column.name},
            few_values=_few_values(table, sample, labeled) if len(unlabeled) else {},
        )


@dataclass(frozen=True)
class _Table:
    frame: pl.DataFrame
    written: Mapping[str, pl.Series]
    columns: Mapping[str, ColumnProfile]
    _taken: dict[bytes, NDArray[np.float64]]

    def codes(self, rows: NDArray[np.int64]) -> NDArray[np.float64]:
        """Shape (columns, rows). Equal cells get equal codes, and numbers keep their order."""
        if (key := rows.tobytes()) not in self._taken:
            taken = self.frame[rows]
            typed = (
                taken[name].cast(pl.Float64, strict=False) if column.type == "number" else taken[name]
                for name, column in self.columns.items()
            )
            self._taken[key] = np.stack([codes.to_numpy() for codes in bulk.each(_coded, typed)])
        return self._taken[key]


def _coded(column: pl.Series) -> pl.Series:
    codes = column.str.to_lowercase().hash().set(column.is_null(), None) if column.dtype == pl.String else column
    return codes.cast(pl.Float64).fill_nan(None).fill_null(_MISSING)


class _Sample:
    """Some labeled and unlabeled rows, with `column` taken as the label. Cells are held as `_Table.codes`."""

    def __init__(self, table: _Table, column: pl.Series, labeled: Rows, unlabeled: Rows) -> None:
        self.table, self.label, self.rows = table, column.name, labeled
        self.classes = Classes(cells.parse(column[labeled], "category").unique(maintain_order=True))
        self.labels = self.classes.encode(column[labeled])
        self.labeled, self.unlabeled = table.codes(labeled), table.codes(unlabeled)

    def leaks(self) -> Iterator[tuple[str, Leak]]:
        rows, counts, names = len(self.labels), np.bincount(self.labels), list(self.table.columns)
        order = self.labeled.argsort(axis=1)
        ranked, labels = np.take_along_axis(self.labeled, order, axis=1), self.labels[order]
        # For each pair of neighbours in a column's sorted order: whether they share its value, and differ in label.
        ties, changes = ranked[:, 1:] == ranked[:, :-1], labels[:, 1:] != labels[:, :-1]
        distinct, conflicts = rows - ties.sum(axis=1), ties & changes
        allowed_errors = _ERROR_SHARE * (rows - (counts**2).sum() / rows)
        # The errors of predicting by ranges of values, or by a few distinct ones. There, one error makes two conflicts.
        range_errors = changes.sum(axis=1) - (len(counts) - 1)
        value_errors = np.where(distinct < rows / 5, conflicts.sum(axis=1), rows)
        nearly = (range_errors < 1 + allowed_errors) | (value_errors <= max(allowed_errors, 2))
        exactly = ((range_errors == 0) & ~conflicts.any(axis=1)) | (value_errors == 0)
        surprise = _surprise(counts)
        predicts = (nearly & (surprise >= _CERTAIN)) | (exactly & (surprise - math.log(len(names)) >= _CLEAR))
        filled, nonzero = self.labeled != _MISSING, self.labeled != 0
        recodes = ~(conflicts & (ranked[:, 1:] != _MISSING)).any(axis=1)
        recodes &= distinct - ~filled.all(axis=1) == len(counts)
        empties, zeros = self._separates_classes(filled), self._separates_classes(nonzero)
        tracks_labeling = self._tracks_labeling(~conflicts.any(axis=1))
        for index in np.flatnonzero(tracks_labeling | recodes | empties | zeros | predicts):
            name, found = names[index], None
            if tracks_labeling[index]:
                found = Leak(how="is filled in only on rows that have a label", certain=True)
            elif empties[index]:
                found = self._leak_unless_chance(name, "is empty for some classes and no others", filled[index])
            elif recodes[index]:
                found = self._leak_unless_chance(name, "has one value for each class", self.labels[filled[index]])
            elif zeros[index]:
                # With several classes, a legitimate feature may belong to one alone, as feathers do to birds.
                found = self._leak_unless_chance(
                    name, "is 0 for some classes and no others", nonzero[index], len(counts) > 2
                )
            if found or predicts[index]:
                yield name, found or Leak(how="alone predicts nearly every label", certain=False)

    def _separates_classes(self, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The columns that mark all rows of some classes, and none of the others."""
        by_class = (marked[:, self.labels == label] for label in range(len(self.classes)))
        whole = np.all([marks.all(axis=1) | ~marks.any(axis=1) for marks in by_class], axis=0)
        return whole & marked.any(axis=1) & ~marked.all(axis=1)

    def _leak_unless_chance(
        self, name: str, how: str, parts: NDArray[Any], may_be_legitimate: bool = False
    ) -> Leak | None:
        """A column divides rows into the same `parts` as the label. It is a leak unless chance can explain that."""
        if (surprise := _surprise(np.bincount(parts))) < _SUSPECT / 2:
            return None
        among_all, resembles = surprise - math.log(len(self.labeled)), self._resembles_label(name)
        if among_all < _SUSPECT and not resembles:
            return None
        is_too_exact = not may_be_legitimate and len(parts) >= _TOO_MANY_TO_BE_RIGHT and among_all >= _CERTAIN
        return Leak(how=how, certain=is_too_exact or (resembles and among_all >= _SUSPECT))

    def _tracks_labeling(self, predicts_label: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The columns that are empty on unlabeled rows, or that hold one placeholder there and predict the label."""
        if not self.unlabeled.size:
            return np.zeros(len(self.labeled), bool)
        usual, rows, others = self.unlabeled[:, :1], self.labeled.shape[1], self.unlabeled.shape[1]
        alike = (self.unlabeled == usual).all(axis=1) & (predicts_label | (usual[:, 0] == _MISSING))
        surprise = (self.labeled != usual).sum(axis=1) * math.log1p(others / rows) - math.log(len(self.labeled))
        return alike & (surprise >= _SUSPECT * 1.5)

    def _resembles_label(self, name: str) -> bool:
        """Whether the column is named after the label, or holds the same class names."""
        as_classes = self.classes.encode(self.table.written[name][self.rows])
        uncommon = any(class_name not in _COMMON_WORDS for class_name in self.classes.names)
        alike = (as_classes == self.labels) | (as_classes == UNLABELED)
        return _words(self.label) <= _words(name) or (uncommon and bool(alike.all()))


def _words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+|\d+", name)} or {name}


def _surprise(counts: NDArray[np.int64]) -> float:
    """The log of the multinomial coefficient: the number of ways to divide rows into parts of these sizes."""
    return math.lgamma(counts.sum() + 1) - sum(math.lgamma(count + 1) for count in counts)


def _few_values(table: _Table, sample: _Sample, labeled: NDArray[np.int64]) -> dict[str, int]:
    """The columns that would put the labeled rows into very few groups, though they have more values elsewhere."""
    ranked = np.sort(sample.labeled, axis=1)
    groups = 1 + ((ranked[:, 1:] != ranked[:, :-1]) | (ranked[:, 1:] == _MISSING)).sum(axis=1)
    few = {}
    for column, count in zip(table.columns.values(), groups, strict=True):
        if count < min(_FEW_VALUES, column.distinct + column.missing) and column.name != sample.label:
            values = table.frame[column.name][labeled]
            few[column.name] = values.drop_nulls().n_unique() + values.null_count()
    return few
