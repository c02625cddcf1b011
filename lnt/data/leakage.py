"""Finding the columns that give a label away.

Which column is the label is not known at upload, yet a request is checked against profiles alone. So the columns that
are likely to be the label are compared with all the others, on a sample of the rows that they label. Any other is
looked at when an experiment trains on it.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt import limits
from lnt.data.classes import UNLABELED, Classes, labels_in
from lnt.data.columns import bulk, cells
from lnt.spec.data import AsLabel, ColumnProfile, Giveaway

_SAMPLE = 1_000
_PAIRS = 2_500
"""Of a possible label and another column. A wider table, or one with a `label`, has only the likeliest looked at."""
_FEWEST_LABELS = 3
_FEW_VALUES = 3
_SUSPECT, _CLEAR, _CERTAIN = math.log(1e3), math.log(1e6), math.log(1e12)
"""How unlikely a match must be by chance, in nats. With two even classes, that takes about 15, 25 and 50 labels."""
_PAST_HONEST = math.log(1e-3) / math.log(0.95)
"""The number of labels, all of which an honest feature that is right 95% of the time gets right once in 1,000 draws."""
_SLIPS = 0.03
"""A column predicts nearly all labels if it makes this share of the errors that chance would."""
_COMMON_WORDS = Classes(["0", "1", "-1", "true", "false", "yes", "no", "y", "n"])
_MISSING = np.finfo(float).max


def likely_labels(columns: Mapping[str, ColumnProfile]) -> list[str]:
    names = list(columns)
    ends = names[0], names[-1]
    candidates = [own for own in columns.values() if own.values and own.distinct <= limits.CLASSES]
    candidates.sort(key=lambda own: (own.name.casefold() != "label", own.name not in ends, -own.missing))
    most = _FEWEST_LABELS if "label" in columns else max(_PAIRS // len(columns), _FEWEST_LABELS)
    return [own.name for own in candidates[:most]]


def as_labels(
    names: Iterable[str], frame: pl.DataFrame, written: Mapping[str, pl.Series], columns: Mapping[str, ColumnProfile]
) -> dict[str, AsLabel]:
    """`written` has the user's own spelling of any column that was in a notation."""
    order = np.random.default_rng(0).permutation(frame.height)
    table, found = _Table(frame, {**frame.to_dict(), **written}, columns, {}), {}
    for label in names:
        column = labels_in(table.written[label], columns[label].type)
        is_labeled = column.is_not_null().to_numpy()[order]
        labeled, unlabeled = order[is_labeled], order[~is_labeled]
        sample = _Sample.of(table, column, labeled[:_SAMPLE], unlabeled[:_SAMPLE])
        found[label] = AsLabel(
            giveaways={name: giveaway for name, giveaway in sample.giveaways() if name != label},
            few_values=_few_values(table, sample, labeled) if len(unlabeled) else {},
        )
    return found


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


@dataclass(frozen=True)
class _Sample:
    table: _Table
    label: str
    classes: Classes
    rows: NDArray[np.int64]
    labels: NDArray[np.int64]
    labeled: NDArray[np.float64]
    """The codes of labeled rows."""
    unlabeled: NDArray[np.float64]

    @classmethod
    def of(cls, table: _Table, column: pl.Series, labeled: NDArray[np.int64], unlabeled: NDArray[np.int64]) -> Self:
        classes = Classes(cells.parse(column[labeled], "category").unique(maintain_order=True))
        labels = classes.encode(column[labeled])
        return cls(table, column.name, classes, labeled, labels, table.codes(labeled), table.codes(unlabeled))

    def giveaways(self) -> Iterator[tuple[str, Giveaway]]:
        rows, counts, names = len(self.labels), np.bincount(self.labels), list(self.table.columns)
        order = self.labeled.argsort(axis=1)
        ranked, labels = np.take_along_axis(self.labeled, order, axis=1), self.labels[order]
        # Of each two rows that are neighbours by a column: whether they share its value, and differ in label.
        ties, changes = ranked[:, 1:] == ranked[:, :-1], labels[:, 1:] != labels[:, :-1]
        distinct, conflicts = rows - ties.sum(axis=1), ties & changes
        slips = _SLIPS * (rows - (counts**2).sum() / rows)
        # By ranges of its values, or by each of a few. One slip among equal values makes two conflicts.
        range_errors = changes.sum(axis=1) - (len(counts) - 1)
        value_errors = np.where(distinct < rows / 5, conflicts.sum(axis=1), rows)
        nearly = (range_errors < 1 + slips) | (value_errors <= max(slips, 2))
        exactly = ((range_errors == 0) & ~conflicts.any(axis=1)) | (value_errors == 0)
        surprise = _surprise(counts)
        predicts = (nearly & (surprise >= _CERTAIN)) | (exactly & (surprise - math.log(len(names)) >= _CLEAR))
        filled, nonzero = self.labeled != _MISSING, self.labeled != 0
        recodes = ~(conflicts & (ranked[:, 1:] != _MISSING)).any(axis=1)
        recodes &= distinct - ~filled.all(axis=1) == len(counts)
        empties, zeros, followers = self._splits(filled), self._splits(nonzero), self._followers(~conflicts.any(axis=1))
        for at in np.flatnonzero(followers | recodes | empties | zeros | predicts):
            found = None
            if followers[at]:
                found = Giveaway(how="is filled in only on rows that have a label", certain=True)
            elif empties[at]:
                found = self._weighed(names[at], "is empty for some classes and no others", filled[at])
            elif recodes[at]:
                found = self._weighed(names[at], "has one value for each class", self.labels[filled[at]])
            elif zeros[at]:
                # Among several classes, an honest trait may belong to one alone, as feathers do to birds.
                found = self._weighed(names[at], "is 0 for some classes and no others", nonzero[at], len(counts) > 2)
            if found or predicts[at]:
                yield names[at], found or Giveaway(how="alone tells nearly every label", certain=False)

    def _splits(self, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The columns that mark all rows of some classes, and none of the others."""
        by_class = (marked[:, self.labels == label] for label in range(len(self.classes)))
        whole = np.all([own.all(axis=1) | ~own.any(axis=1) for own in by_class], axis=0)
        return whole & marked.any(axis=1) & ~marked.all(axis=1)

    def _weighed(self, name: str, how: str, parts: NDArray[Any], may_be_honest: bool = False) -> Giveaway | None:
        """The column sorts rows into the same `parts` as the label does. Could that be chance, or an honest feature?"""
        if (surprise := _surprise(np.bincount(parts))) < _SUSPECT / 2:
            return None
        among_all, akin = surprise - math.log(len(self.labeled)), self._is_akin(name)
        if among_all < _SUSPECT and not akin:
            return None
        is_past_honest = not may_be_honest and len(parts) >= _PAST_HONEST and among_all >= _CERTAIN
        return Giveaway(how=how, certain=is_past_honest or (akin and among_all >= _SUSPECT))

    def _followers(self, tells_the_label: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The columns that are empty on unlabeled rows, or that hold one placeholder there and tell the label."""
        if not self.unlabeled.size:
            return np.zeros(len(self.labeled), bool)
        usual, rows, others = self.unlabeled[:, :1], self.labeled.shape[1], self.unlabeled.shape[1]
        alike = (self.unlabeled == usual).all(axis=1) & (tells_the_label | (usual[:, 0] == _MISSING))
        surprise = (self.labeled != usual).sum(axis=1) * math.log1p(others / rows) - math.log(len(self.labeled))
        return alike & (surprise >= _SUSPECT * 1.5)

    def _is_akin(self, name: str) -> bool:
        """Whether the column is named after the label, or spells the classes as it does."""
        spelled = self.classes.encode(self.table.written[name][self.rows])
        uncommon = any(own not in _COMMON_WORDS for own in self.classes.names)
        alike = (spelled == self.labels) | (spelled == UNLABELED)
        return _words(self.label) <= _words(name) or (uncommon and bool(alike.all()))


def _words(name: str) -> set[str]:
    return {word.casefold() for word in re.findall(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+|\d+", name)} or {name}


def _surprise(counts: NDArray[np.int64]) -> float:
    """The logarithm of the number of ways to deal rows into parts of these sizes."""
    return math.lgamma(counts.sum() + 1) - sum(math.lgamma(count + 1) for count in counts)


def _few_values(table: _Table, sample: _Sample, labeled: NDArray[np.int64]) -> dict[str, int]:
    """The columns that would put the labeled rows into very few groups, though they have more values elsewhere."""
    ranked = np.sort(sample.labeled, axis=1)
    groups = 1 + ((ranked[:, 1:] != ranked[:, :-1]) | (ranked[:, 1:] == _MISSING)).sum(axis=1)
    few = {}
    for column, count in zip(table.columns.values(), groups, strict=True):
        if count < min(_FEW_VALUES, column.distinct + column.missing) and column.name != sample.label:
            own = table.frame[column.name][labeled]
            few[column.name] = own.drop_nulls().n_unique() + own.null_count()
    return few
