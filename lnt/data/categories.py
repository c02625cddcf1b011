"""Matching the categories of new rows to those of the training rows."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Self

import polars as pl

from lnt.data.columns import cells
from lnt.data.features.model_size import MOST_LEVELS


class KnownCategories:
    """The values that a column of categories had in training."""

    def __init__(self, values: Iterable[str]) -> None:
        self.values = dict.fromkeys(values).keys()

    @classmethod
    def of(cls, column: pl.Series) -> Self:
        return cls(category_counts(column))

    @cached_property
    def _by_key(self) -> dict[str, str]:
        counts = Counter(map(_key, self.values))
        return {_key(value): value for value in self.values if counts[_key(value)] == 1}

    def match(self, column: pl.Series) -> dict[str, str | None]:
        """For each value that is not known, the one known value that differs only in case or spacing, or else None."""
        return {
            value: self._by_key.get(_key(value))
            for value in cells.distinct(column)
            if value not in self.values and value is not None
        }

    def respell(self, column: pl.Series) -> pl.Series:
        return respelled(column, self.match(column))

    def usual_spellings(self) -> dict[str, str]:
        """The known value for each of its spellings in lower, upper, title or sentence case, with or without spaces."""
        cased = (
            case(value) for value in self.values for case in (str, str.lower, str.upper, str.title, str.capitalize)
        )
        spellings = [each for text in cased for each in (text, "".join(text.split()))]
        matches = self.match(pl.Series(spellings, dtype=pl.String))
        return {spelling: value for spelling, value in matches.items() if value}


def respelled(column: pl.Series, matches: dict[str, str | None]) -> pl.Series:
    known = {value: match for value, match in matches.items() if match is not None}
    return column.replace(known) if known else column


def category_counts(column: pl.Series) -> dict[str, int]:
    """The commonest values, as many as a model keeps."""
    counts = column.drop_nulls().alias("value").value_counts()
    return dict(counts.sort(["count", "value"], descending=[True, False]).head(MOST_LEVELS).iter_rows())


def _key(value: str) -> str:
    return "".join(value.split()).casefold()
