"""Checking a batch of rows against the training rows, one part at a time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import compress, islice
from math import log
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import BaseModel

from lnt.data.categories import respelled
from lnt.data.checks.statistics import (
    RANGE_SYMPTOMS,
    ColumnStatistics,
    Share,
    Symptom,
    TrainingStatistics,
    count_range_symptoms,
    shares_of,
)
from lnt.data.features.encoders import Scaled, floats
from lnt.data.rows import empty_rows, read_rows_and_percent_signs
from lnt.errors import InputError
from lnt.spec.data import ColumnType, Convention

_FAULTS: tuple[Symptom, ...] = ("missing", "unseen", "outside")
"""The model cannot use such a cell. The other symptoms may only show that the batch is another population."""
_LEAST_EXCESS_OF_FAULTS, _LEAST_EXCESS = 0.1, 0.45
_LEAST_LOG_RATIO = 10.0
"""Chance gives so large a log-likelihood ratio about once in 100,000 tests."""
_RARELY = 0.005
_FEW_ROWS = 10
"""Fewer rows than this show no shift, and only a wrong unit makes their column broken."""
_EXAMPLES = 3


class _Finding(NamedTuple):
    column: str
    message: str
    is_broken: bool


class _Counts(BaseModel):
    statistics: TrainingStatistics
    scaled: list[Scaled]
    rows: int
    cells: list[tuple[str, str, int, list[str]]]
    """A column, a symptom, the number of such cells, and some of them."""
    ranges: list[list[int]]


class InputCheck:
    """Compares rows with a model's training rows. Get one from `model.input_check()`.

    Give the same one to `model.checked_predictions` for each part of a long file, and it judges all the parts together.
    Its memory does not grow with the number of rows.
    """

    def __init__(self, statistics: TrainingStatistics, scaled: Sequence[Scaled] = ()) -> None:
        """A file of format 1 or 2 has no statistics. The `scaled` encoders of its numbers allow a few of the checks."""
        self._statistics, self._rows = statistics, 0
        self._scaled = {encoder.column: encoder for encoder in scaled}
        self._counts: dict[str, Counter[str]] = defaultdict(Counter)
        self._examples: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
        self._range_counts = np.zeros((len(RANGE_SYMPTOMS), len(statistics.ranges)), np.int64)

    @property
    def warnings(self) -> list[str]:
        """A sentence for each way in which the rows so far differ from the training rows. Each names its column."""
        return [finding.message for finding in self._findings()]

    @property
    def broken_columns(self) -> list[str]:
        """The columns that are so unlike those of training that the predictions should not be used."""
        return list(dict.fromkeys(finding.column for finding in self._findings() if finding.is_broken))

    def counts(self) -> dict[str, Any]:
        """What it has counted, in a form that JSON can hold. `from_counts` adds up those of several checks."""
        cells = [
            (name, symptom, count, list(self._examples[name, symptom]))
            for name, counts in self._counts.items()
            for symptom, count in counts.items()
        ]
        return _Counts(
            statistics=self._statistics,
            scaled=list(self._scaled.values()),
            rows=self._rows,
            cells=cells,
            ranges=self._range_counts.tolist(),
        ).model_dump()

    @classmethod
    def from_counts(cls, *parts: Mapping[str, Any]) -> Self:
        first, *others = counted = [_Counts.model_validate(part) for part in parts]
        if any((other.statistics, other.scaled) != (first.statistics, first.scaled) for other in others):
            raise InputError("this check holds the rows of another model; give each model a check of its own")
        check = cls(first.statistics, first.scaled)
        for part in counted:
            check._rows += part.rows
            check._range_counts += np.array(part.ranges, np.int64)
            for cells in part.cells:
                check._count(*cells)
        return check

    def read(self, rows: Any, types: Mapping[str, ColumnType], notation: Collection[Convention]) -> pl.DataFrame:
        """Read and count more rows. A category that differs from a known one only in case or spacing becomes that."""
        frame, percent_signs = read_rows_and_percent_signs(rows, types, notation)
        if not (self._statistics.columns or self._scaled):
            return frame
        columns = dict(zip(types, frame.get_columns(), strict=True))
        missing = {name: column.null_count() for name, column in columns.items()}
        # An empty row gets no answer, so it does not count.
        empty = len(empty_rows(rows)) if all(missing.values()) else 0
        self._rows += frame.height - empty
        for name in filter(missing.get, missing):
            self._count(name, "missing", missing[name] - empty)
        self._count_numbers(columns)
        for name, has_sign in percent_signs.items():
            if name in self._statistics.ranges:
                self._count_percentages(columns[name].filter(has_sign), self._statistics.ranges[name].typical)
            elif name in self._scaled and abs(self._scaled[name].mean) > 1:
                self._count_percentages(columns[name].filter(has_sign), abs(self._scaled[name].mean))
        changed = list(self._count_categories(columns))
        return frame.with_columns(changed) if changed else frame

    def _count(self, column: str, symptom: str, cells: int, examples: Collection[str] = ()) -> None:
        if cells > 0:
            self._counts[column][symptom] += cells
            kept = self._examples[column, symptom]
            kept |= dict.fromkeys(islice((each for each in examples if each not in kept), _EXAMPLES - len(kept)))

    def _count_numbers(self, columns: Mapping[str, pl.Series]) -> None:
        if numbers := [floats(columns[name]) for name in self._statistics.ranges]:
            self._range_counts += count_range_symptoms(np.array(numbers), self._statistics.bounds)

    def _count_percentages(self, column: pl.Series, typical: float) -> None:
        """`13.5%` is read as 0.135. That is wrong if 13.5 is the nearer of the two to the training values, by ratio."""
        values = floats(column)
        values = values[values != 0]
        wrong = values[np.abs(values) < typical / 10]
        self._count(column.name, "percent", len(values))
        self._count(
            column.name, "wrong_percent", len(wrong), [f"{100 * each:g}% is read as {each:g}" for each in wrong[:1]]
        )

    def _count_categories(self, columns: Mapping[str, pl.Series]) -> Iterator[pl.Series]:
        """Yield the columns in which some value gets its known spelling."""
        for name, known in self._statistics.categories.items():
            if matches := known.match(columns[name]):
                cells = Counter(columns[name].to_list())
                unseen = {_quoted(value): cells[value] for value, match in matches.items() if match is None}
                read = {f"{_quoted(value)} as {_quoted(to)}": cells[value] for value, to in matches.items() if to}
                self._count(name, "unseen", sum(cells[value] for value, to in matches.items() if not to), unseen)
                self._count(name, "respelled", sum(cells[value] for value, to in matches.items() if to), read)
                if read:
                    yield respelled(columns[name], matches)

    def _findings(self) -> Iterator[_Finding]:
        # In a few rows, only a value outside the range means anything. Most such requests end here.
        telling = self._range_counts[: None if self._rows >= _FEW_ROWS else 1].sum(axis=0)
        if not (self._counts or telling.any()):
            return
        of_ranges = dict(compress(zip(self._statistics.ranges, self._range_counts.T.tolist(), strict=True), telling))
        for name, column in self._statistics.columns.items():
            if name in self._counts or name in of_ranges:
                counts = Counter(self._counts.get(name))
                counts.update(dict(zip(RANGE_SYMPTOMS, of_ranges.get(name, ()), strict=False)))
                for problem, is_broken in self._problems(name, column, counts):
                    yield _Finding(name, f"Column {name!r} {problem}.", is_broken)
        for name, encoder in self._scaled.items():
            for problem in self._problems_without_statistics(encoder, self._counts.get(name, Counter())):
                yield _Finding(name, f"Column {name!r} {problem}.", is_broken=False)

    def _problems_without_statistics(self, encoder: Scaled, counts: Counter[str]) -> Iterator[str]:
        if counts["missing"] and not encoder.marks_missing:
            yield f"is missing {_in_rows(counts['missing'], self._rows)}, against none of the training rows"
        if 2 * counts["wrong_percent"] > counts["percent"]:
            yield (
                f"has a percent sign {_in_rows(counts['percent'], self._rows)}, but its mean in training was "
                f"{encoder.mean:,.6g}; {next(iter(self._examples[encoder.column, 'wrong_percent']))}"
            )

    def _problems(self, name: str, column: ColumnStatistics, counts: Counter[str]) -> Iterator[tuple[str, bool]]:
        if counts["respelled"]:
            where = _in_rows(counts["respelled"], self._rows)
            yield (
                f"differs from training in letter case or spacing {where}; read {self._some(name, 'respelled')}",
                False,
            )
        has_wrong_unit = 2 * counts["wrong_percent"] > counts["percent"]
        if has_wrong_unit and column.range:
            problem = (
                f"has a percent sign {_in_rows(counts['percent'], self._rows)}, but had none in training, where it ran "
                f"{_range_of(column)}; {next(iter(self._examples[name, 'wrong_percent']))}"
            )
            # Where training held shares, a few small percentages may be right.
            yield problem, column.range.typical > 1 or counts["wrong_percent"] >= _FEW_ROWS
        for symptom, share in shares_of({each: counts[each] for each in column.shares}, self._rows).items():
            usual = column.shares[symptom]
            if share.cells and _is_unusual(symptom, share, usual) and not (has_wrong_unit and symptom != "missing"):
                yield self._describe(name, column, symptom, share), _is_broken(column, symptom, share)
                # Values that are outside the range are also low or high, which needs no second warning.
                if symptom == "outside":
                    return

    def _describe(self, name: str, column: ColumnStatistics, symptom: Symptom, share: Share) -> str:
        where = _in_rows(share.cells, self._rows)
        if symptom in ("missing", "zero"):
            usual = _percent(column.shares[symptom])
            return f"is {'0' if symptom == 'zero' else symptom} {where}, against {usual} of the training rows"
        if symptom == "unseen":
            return f"has a value that training did not have {where}: {self._some(name, 'unseen')}"
        if symptom == "outside":
            return f"is far outside its range in training, {_range_of(column)}, {where}"
        assert column.range
        side, bound = ("below", column.range.low) if symptom == "low" else ("above", column.range.high)
        return f"is {side} {_written(bound, column.type)} {where}, which at most 5% of the training rows were"

    def _some(self, name: str, symptom: str) -> str:
        return ", ".join(self._examples[name, symptom])


def _is_unusual(symptom: Symptom, share: Share, usual: Share) -> bool:
    """Whether the batch has far more such cells than training had, and more than chance would give."""
    is_fault = symptom in _FAULTS
    is_far_more = share.value - usual.value >= (_LEAST_EXCESS_OF_FAULTS if is_fault else _LEAST_EXCESS)
    # A few rows can never pass the test of chance, so for them it is enough that such a cell was very rare.
    if is_fault and is_far_more and usual.value * share.among < _RARELY:
        return True
    # In a large batch, a fault matters even if it is in a small share of the rows, or was common already.
    is_far_more |= is_fault and (share.value > 10 * usual.value or 1 - share.value < (1 - usual.value) / 2)
    return is_far_more and _log_likelihood_ratio(share, usual) > _LEAST_LOG_RATIO


def _log_likelihood_ratio(one: Share, other: Share) -> float:
    """How much better two rates explain the counts than one rate does. It is half the statistic of a G-test."""

    def log_likelihood(cells: int, among: int) -> float:
        return sum(count * log(count / among) for count in (cells, among - cells) if count > 0)

    pooled = log_likelihood(one.cells + other.cells, one.among + other.among)
    return log_likelihood(*one) + log_likelihood(*other) - pooled


def _is_broken(column: ColumnStatistics, symptom: Symptom, share: Share) -> bool:
    """Whether a fault has taken half or more of the cells that would have been sound."""
    if symptom not in _FAULTS or (symptom == "outside" and column.range and column.range.grows):
        return False
    return share.among >= _FEW_ROWS and 1 - share.value <= (1 - column.shares[symptom].value) / 2


def _in_rows(cells: int, rows: int) -> str:
    return "in this row" if rows == 1 else f"in {cells:,} of {rows:,} rows"


def _percent(share: Share) -> str:
    return "none" if not share.cells else "under 1%" if share.value < 0.01 else f"{share.value:.0%}"


def _quoted(value: str) -> str:
    return repr(value[:40] + "..." * (len(value) > 40))


def _range_of(column: ColumnStatistics) -> str:
    assert column.range
    return f"from {_written(column.range.least, column.type)} to {_written(column.range.most, column.type)}"


def _written(value: float, type: ColumnType) -> str:
    if type == "date":
        with suppress(OverflowError):
            return (datetime(1970, 1, 1) + timedelta(microseconds=value)).date().isoformat()
    return f"{value:,.10g}"
