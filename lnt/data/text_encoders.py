"""The ways in which a column of text becomes features."""

from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import PositiveFloat, model_validator
from scipy import sparse

from lnt.data import embeddings, ngrams
from lnt.data.encoders import ColumnEncoder
from lnt.data.matrices import Matrix

_MOST_TERMS = 20_000
_COUNTED_TEXTS, _CENTRED_TEXTS = 40_000, 20_000
_EMBEDDING_LENGTH = 2.0


class TfIdf(ColumnEncoder):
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
        sample = column.gather_every(len(column) // _COUNTED_TEXTS + 1)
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
        places, idf = self._vocabulary
        found = ngrams.ANALYZERS[self.analyzer](column)
        columns = np.array([places.get(term, -1) for term in found.terms], np.int32)[found.counts.indices]
        known = np.flatnonzero(columns >= 0)
        columns, ends = columns[known], np.searchsorted(known, found.counts.indptr).astype(np.int32)
        weights = (1 + np.log(found.counts.data[known])) * idf[columns]
        rows = np.repeat(np.arange(len(column)), np.diff(ends))
        weights /= np.sqrt(np.bincount(rows, weights**2))[rows]
        return sparse.csr_array((weights, columns, ends), (len(column), self.width))


class Embedding(ColumnEncoder):
    """A pretrained model's vector for the text, centred and scaled. A missing cell counts as the empty text."""

    reads = ("text",)
    encoding: Literal["embedding"] = "embedding"
    encoder: str
    mean: list[float]
    scale: float

    @classmethod
    def fit(cls, column: pl.Series, encoder: str) -> Self:
        vectors = embeddings.embed(encoder, column.head(_CENTRED_TEXTS).fill_null("").to_list())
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
