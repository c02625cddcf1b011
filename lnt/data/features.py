"""Turning typed columns into a matrix. A fitted featurizer is plain JSON."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, model_validator
from scipy import sparse

from lnt.data import embeddings, ngrams
from lnt.spec.data import ColumnType

Matrix: TypeAlias = NDArray[np.float32] | sparse.csr_array
"""Shape (rows, features)."""

FARTHEST = 8.0
DAY = 86_400e6
"""In microseconds."""
_CASES = (str.lower, str.title, str.upper)
_DENSE_LEVELS = 64
_EMBEDDING_LENGTH = 2.0
_MOST_LEVELS = 2_000
_MOST_TERMS = 20_000
_TEXTS_AT_ONCE = 20_000


class _Encoder(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    reads: ClassVar[tuple[ColumnType, ...]]
    column: str


class Scaled(_Encoder):
    """Standard scores, bounded so that one wild cell cannot swamp a row. A missing cell counts as the mean."""

    reads = ("number", "date")
    encoding: Literal["scaled"] = "scaled"
    mean: float
    deviation: float
    marks_missing: bool

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        values = floats(column.drop_nulls())
        mean = deviation = 0.0
        # Rounding gives a constant such as 0.1 a deviation of 1e-17, against which any other value looks wild.
        if len(values) and values.min() < values.max():
            # Scaling by a power of two is exact, and keeps the squares within what a float can hold.
            power = np.frexp(np.abs(values).max())[1]
            scaled = np.ldexp(values, -power)
            mean, deviation = np.ldexp([scaled.mean(), scaled.std()], power)
        return cls(column=column.name, mean=mean, deviation=deviation, marks_missing=column.has_nulls())

    @property
    def width(self) -> int:
        return 1 + self.marks_missing

    def encode(self, column: pl.Series) -> Matrix:
        return self.scores(floats(column))

    def scores(self, values: NDArray[np.float64]) -> Matrix:
        missing = np.isnan(values)
        scores = ((values - self.mean) / (self.deviation or np.inf)).clip(-FARTHEST, FARTHEST)
        scores[missing] = 0
        return np.array([scores, missing][: self.width], np.float32).T


def floats(column: pl.Series) -> NDArray[np.float64]:
    """Numbers as they are and dates as instants, with NaN where a cell is missing."""
    return column.cast(pl.Float64).to_numpy()


class Steps(_Encoder):
    """Whether a number passes each of its deciles, so that a linear model can bend. A missing cell passes none."""

    reads = ("number",)
    encoding: Literal["steps"] = "steps"
    thresholds: list[float]

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        values = floats(column.drop_nulls())
        if len(distinct := np.unique(values)) <= 2:
            return cls(column=column.name, thresholds=[])
        # Where most cells hold one value, such as 0, the deciles of the distinct values still tell the rest apart.
        shares = np.arange(1, 10) / 10
        deciles = np.unique(np.quantile(values, shares, method="lower"))
        if len(deciles) < 5:
            deciles = np.union1d(deciles, np.quantile(distinct, shares, method="lower"))
        return cls(column=column.name, thresholds=deciles[deciles < distinct[-1]].tolist())

    @property
    def width(self) -> int:
        return len(self.thresholds)

    def encode(self, column: pl.Series) -> Matrix:
        return (floats(column)[:, None] > np.array(self.thresholds)).astype(np.float32) - np.float32(0.5)


class Folded(_Encoder):
    """A number's distance from its mean, so that a U-shaped effect is as easy to find as a straight one."""

    reads = ("number",)
    encoding: Literal["folded"] = "folded"
    centre: float
    distance: Scaled

    @classmethod
    def fit(cls, column: pl.Series, centre: float) -> Self:
        return cls(column=column.name, centre=centre, distance=Scaled.fit((column.drop_nulls() - centre).abs()))

    @property
    def width(self) -> int:
        return self.distance.width

    def encode(self, column: pl.Series) -> Matrix:
        return self.distance.scores(np.abs(floats(column) - self.centre))


class Cycles(_Encoder):
    """Where a date falls in the year, the week and the day, each as a point on a circle."""

    reads = ("date",)
    encoding: Literal["cycles"] = "cycles"
    days: list[PositiveFloat]

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        timed = (column != column.dt.truncate("1d")).any()
        return cls(column=column.name, days=[365.2425, 7.0, 1.0][: 2 + timed])

    @property
    def width(self) -> int:
        return 2 * len(self.days)

    def encode(self, column: pl.Series) -> Matrix:
        angles = 2 * np.pi * floats(column)[:, None] / (DAY * np.array(self.days))
        return np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)])).astype(np.float32)


class OneHot(_Encoder):
    """A feature for each value, with the empty string for a missing cell. An unseen value sets none."""

    reads = ("category",)
    encoding: Literal["one_hot"] = "one_hot"
    levels: list[str]

    @classmethod
    def fit(cls, column: pl.Series) -> Self:
        counts = column.fill_null("").alias("level").value_counts()
        common = counts.sort(["count", "level"], descending=[True, False]).head(_MOST_LEVELS)
        return cls(column=column.name, levels=common["level"].to_list())

    @property
    def width(self) -> int:
        return len(self.levels)

    @cached_property
    def places(self) -> dict[str, int]:
        """The feature of each spelling. Where a file had `True` or `TRUE`, JSON and data frames have `true`."""
        exact = {level: place for place, level in enumerate(self.levels)}
        truths = {case(level): exact[level] for level in exact if level.lower() in ("true", "false") for case in _CASES}
        return truths | exact

    @cached_property
    def _lookup(self) -> tuple[pl.Enum, NDArray[np.int32]]:
        return pl.Enum(list(self.places)), np.array(list(self.places.values()), np.int32)

    def encode(self, column: pl.Series) -> Matrix:
        spellings, places = self._lookup
        filled = column.fill_null("") if column.has_nulls() else column
        codes = floats(filled.cast(spellings, strict=False).to_physical())
        rows = np.flatnonzero(codes >= 0)
        cells = (rows, places[codes[rows].astype(np.intp)])
        if self.width > _DENSE_LEVELS:
            return sparse.csr_array((np.ones(len(rows), np.float32), cells), (len(column), self.width))
        matrix = np.zeros((len(column), self.width), np.float32)
        matrix[cells] = 1
        return matrix


class TfIdf(_Encoder):
    """Logarithmic counts of n-grams times their inverse document frequency, scaled to unit length."""

    reads = ("text",)
    encoding: Literal["tf_idf"] = "tf_idf"
    analyzer: Literal["words", "letters"]
    terms: list[str]
    idf: list[PositiveFloat]

    @model_validator(mode="after")
    def _weighs_each_term(self) -> Self:
        if len(self.idf) != len(self.terms):
            raise ValueError(f"there are {len(self.idf)} weights for {len(self.terms)} terms")
        return self

    @classmethod
    def fit(cls, column: pl.Series, analyzer: Literal["words", "letters"]) -> Self:
        sample = column.gather_every(len(column) // (2 * _TEXTS_AT_ONCE) + 1)
        found = ngrams.ANALYZERS[analyzer](sample)
        counted = pl.DataFrame(
            {"term": found.terms, "texts": found.counts.count_nonzero(axis=0)}, schema_overrides={"term": pl.String}
        )
        # A term seen in one text alone says nothing of any other, unless there are hardly any texts.
        common = counted.filter(pl.col("texts") >= (2 if len(sample) >= 50 else 1))
        kept = common.sort(["texts", "term"], descending=[True, False]).head(_MOST_TERMS)
        idf = np.log((1 + len(sample)) / (1 + kept["texts"].to_numpy())) + 1
        return cls(column=column.name, analyzer=analyzer, terms=kept["term"].to_list(), idf=idf.round(4).tolist())

    @property
    def width(self) -> int:
        return len(self.terms)

    @cached_property
    def _vocabulary(self) -> tuple[dict[str, int], NDArray[np.float32]]:
        return {term: place for place, term in enumerate(self.terms)}, np.array(self.idf, np.float32)

    def encode(self, column: pl.Series) -> Matrix:
        starts = range(0, max(len(column), 1), _TEXTS_AT_ONCE)
        parts = [self._weigh(column.slice(start, _TEXTS_AT_ONCE)) for start in starts]
        return sparse.vstack(parts, "csr") if len(parts) > 1 else parts[0]

    def _weigh(self, texts: pl.Series) -> sparse.csr_array:
        places, idf = self._vocabulary
        found = ngrams.ANALYZERS[self.analyzer](texts)
        columns = np.array([places.get(term, -1) for term in found.terms], np.int32)[found.counts.indices]
        known = np.flatnonzero(columns >= 0)
        columns, ends = columns[known], np.searchsorted(known, found.counts.indptr).astype(np.int32)
        weights = (1 + np.log(found.counts.data[known])) * idf[columns]
        rows = np.repeat(np.arange(len(texts)), np.diff(ends))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        return sparse.csr_array((weights, columns, ends), (len(texts), self.width))


class Embedding(_Encoder):
    """A pretrained model's vector for the text, centred and scaled. A missing cell counts as the empty text."""

    reads = ("text",)
    encoding: Literal["embedding"] = "embedding"
    encoder: str
    mean: list[float]
    scale: float

    @classmethod
    def fit(cls, column: pl.Series, encoder: str) -> Self:
        vectors = embeddings.embed(encoder, column.head(_TEXTS_AT_ONCE).fill_null("").to_list())
        scale = _EMBEDDING_LENGTH / max(np.sqrt(vectors.var(axis=0).sum()), 1e-3)
        return cls(column=column.name, encoder=encoder, mean=vectors.mean(axis=0).tolist(), scale=scale)

    @property
    def width(self) -> int:
        return len(self.mean)

    def encode(self, column: pl.Series) -> Matrix:
        if column.is_empty():
            return np.empty((0, self.width), np.float32)
        vectors = embeddings.embed(self.encoder, column.fill_null("").to_list())
        return (vectors - np.array(self.mean, np.float32)) * np.float32(self.scale)


Encoder = Annotated[Scaled | Steps | Folded | Cycles | OneHot | TfIdf | Embedding, Field(discriminator="encoding")]


@dataclass(frozen=True)
class View:
    """One way to turn a table into features."""

    words: bool = True
    letters: bool = True
    steps: bool = False
    encoder: str | None = None
    folded: bool = False

    def fit(self, column: pl.Series, type: ColumnType) -> Iterator[Encoder]:
        if type in ("number", "date"):
            yield (scaled := Scaled.fit(column))
            if type == "number" and self.folded and column.drop_nulls().n_unique() > 2:
                yield Folded.fit(column, scaled.mean)
        if type == "number" and self.steps:
            yield Steps.fit(column)
        if type == "date":
            yield Cycles.fit(column)
        if type == "category":
            yield OneHot.fit(column)
        if type == "text" and self.words:
            yield TfIdf.fit(column, "words")
        if type == "text" and self.letters:
            yield TfIdf.fit(column, "letters")
        if type == "text" and self.encoder:
            yield Embedding.fit(column, self.encoder)


class Featurizer(BaseModel):
    types: dict[str, ColumnType]
    """The columns that it reads."""
    encoders: list[Encoder]

    @model_validator(mode="after")
    def _encoders_fit_their_columns(self) -> Self:
        for encoder in self.encoders:
            if self.types.get(encoder.column) not in encoder.reads:
                raise ValueError(f"{encoder.encoding!r} needs {encoder.column!r} to be a {encoder.reads[0]} column")
        return self

    @classmethod
    def fit(cls, frame: pl.DataFrame, types: dict[str, ColumnType], view: View | None = None) -> Self:
        view = view or View()
        return cls(types=types, encoders=[encoder for name in types for encoder in view.fit(frame[name], types[name])])

    @property
    def width(self) -> int:
        return sum(encoder.width for encoder in self.encoders)

    @property
    def owners(self) -> NDArray[np.int64]:
        """For each feature, the position in `types` of the column that it comes from."""
        positions = {name: position for position, name in enumerate(self.types)}
        return np.repeat([positions[own.column] for own in self.encoders], [own.width for own in self.encoders])

    def only(self, columns: Collection[str]) -> Self:
        types = {name: type for name, type in self.types.items() if name in columns}
        return type(self)(types=types, encoders=[own for own in self.encoders if own.column in types])

    def encode(self, frame: pl.DataFrame) -> Matrix:
        """Sparse if any column is text or has many categories, and dense otherwise."""
        blocks = [encoder.encode(frame[encoder.column]) for encoder in self.encoders]
        if any(sparse.issparse(block) for block in blocks):
            return sparse.hstack(
                [block if sparse.issparse(block) else sparse.csr_array(block) for block in blocks], "csr", np.float32
            )
        return np.ascontiguousarray(np.hstack(blocks))
