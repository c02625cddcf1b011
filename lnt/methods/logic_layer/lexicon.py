"""The tagger's vocabularies, which map words and their spelling features to embedding indices."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, Field

from lnt.methods.logic_layer.word_vectors import WordVectors
from lnt.rules.columns.terms import LOOKALIKES

Aspect = Literal["value", "lower", "shape", "first_3", "last_1", "last_2", "last_3"]

UNKNOWN = 0
MOST_ENTRIES = 50_000
_MANY_WORDS = 50_000
"""Among more words than this, an entry that occurs once is left out. It would slow each step, and teach little."""
_ASPECTS: dict[Aspect, Callable[[pl.Series], pl.Series]] = {
    "value": lambda cells: cells,
    "lower": lambda words: words.str.to_lowercase().str.replace_all(r"\d", "0"),
    "shape": lambda words: (
        words.str.replace_all(r"\p{Lu}+", "A").str.replace_all(r"[\p{Ll}\p{Lo}]+", "a").str.replace_all(r"\d+", "0")
    ),
    "first_3": lambda words: words.str.to_lowercase().str.head(3),
    "last_1": lambda words: words.str.to_lowercase().str.tail(1),
    "last_2": lambda words: words.str.to_lowercase().str.tail(2),
    "last_3": lambda words: words.str.to_lowercase().str.tail(3),
}


class Vocabulary(BaseModel):
    """The known values of one feature, which is an `aspect` of a column, such as a word's last two letters."""

    column: str
    aspect: Aspect
    entries: list[str]

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {entry: place for place, entry in enumerate(self.entries)}

    def encode(self, frame: pl.DataFrame, offset: int) -> NDArray[np.int32]:
        ids = _aspect(frame[self.column], self.aspect).replace_strict(
            self._ids, default=UNKNOWN - offset, return_dtype=pl.Int32
        )
        return ids.to_numpy() + offset


class Lexicon(BaseModel):
    """Spelling features, and any pretrained `vectors`, help with words that training never saw."""

    listings: list[Vocabulary] = Field(min_length=1)
    vectors: WordVectors | None = None
    unites_lookalikes: bool = False
    """Whether a curly apostrophe is read as a straight one, for example. Older models tell them apart."""

    @classmethod
    def fit(cls, frame: pl.DataFrame, columns: Sequence[str], words: str, encoder: str | None) -> Self:
        read: list[tuple[str, Aspect]] = [(words, aspect) for aspect in _ASPECTS if aspect != "value"]
        read += [(name, "value") for name in columns if name != words]
        frame = _without_lookalikes(frame, words)
        return cls(
            listings=[
                Vocabulary(column=name, aspect=aspect, entries=_most_frequent(_aspect(frame[name], aspect)))
                for name, aspect in read
            ],
            vectors=WordVectors.fit(frame[words], encoder) if encoder else None,
            unites_lookalikes=True,
        )

    @property
    def words(self) -> str:
        """The name of the column that holds the words."""
        return self.listings[0].column

    @property
    def columns(self) -> set[str]:
        return {listing.column for listing in self.listings}

    @property
    def width(self) -> int:
        return 1 + sum(len(listing.entries) for listing in self.listings)

    def normalized(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The frame with its words spelled as the vocabularies and the vectors expect them."""
        return _without_lookalikes(frame, self.words) if self.unites_lookalikes else frame

    def encode(self, frame: pl.DataFrame) -> NDArray[np.int32]:
        """Shape (words, listings)."""
        offsets = np.cumsum([1, *(len(listing.entries) for listing in self.listings[:-1])]).tolist()
        ids = [listing.encode(frame, offset) for listing, offset in zip(self.listings, offsets, strict=True)]
        return np.stack(ids, axis=1)


def _without_lookalikes(frame: pl.DataFrame, words: str) -> pl.DataFrame:
    return frame.with_columns(frame[words].cast(pl.String).str.replace_many(LOOKALIKES))


def _aspect(column: pl.Series, aspect: Aspect) -> pl.Series:
    return _ASPECTS[aspect](column.cast(pl.String).fill_null(""))


def _most_frequent(values: pl.Series) -> list[str]:
    counts = values.alias("entry").value_counts().sort(["count", "entry"], descending=[True, False])
    return counts.filter(pl.col("count") > int(len(values) > _MANY_WORDS))["entry"].head(MOST_ENTRIES).to_list()
