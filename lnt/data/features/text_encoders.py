"""The ways in which a column of text becomes features."""

from collections import defaultdict
from functools import cached_property
from itertools import count
from typing import Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import PositiveFloat, model_validator
from scipy import sparse

from lnt.data.features import embeddings, ngrams
from lnt.data.features.encoders import ColumnEncoder
from lnt.data.features.matrices import Matrix, piled
from lnt.data.features.model_size import MOST_TERMS

_COUNTED_TEXTS, _CENTRED_TEXTS = 40_000, 20_000
_EMBEDDING_LENGTH = 2.0


class TfIdf(ColumnEncoder):
    """Logarithmic counts of n-grams times their inverse document frequency, scaled to unit length."""

    reads = ("text",)
    encoding: Literal["tf_idf"] = "tf_idf"
    analyzer: ngrams.Analyzer
    terms: list[str]
    idf: list[PositiveFloat]

    @model_validator(mode="after")
    def _weighs_each_term(self) -> Self:
        if len(self.idf) != len(self.terms):
            raise ValueError(f"there are {len(self.idf)} weights for {len(self.terms)} terms")
        return self

    @classmethod
    def fit(cls, column: pl.Series, analyzer: ngrams.Analyzer) -> Self:
        sample = column.gather_every(len(column) // _COUNTED_TEXTS + 1).to_list()
        if analyzer == "words":
            analyzer = ngrams.word_analyzer(sample)
        places: dict[str, int] = defaultdict(count().__next__)
        texts = np.zeros(0, np.int64)
        for tally in ngrams.tallies(sample, analyzer, lambda terms: [places[term] for term in terms]):
            texts, earlier = np.bincount(tally.places, minlength=len(places)), texts
            texts[: len(earlier)] += earlier
        counted = pl.DataFrame({"term": pl.Series(list(places), dtype=pl.String), "texts": texts})
        # A term seen in one text alone says nothing of any other, unless there are hardly any texts.
        common = counted.filter(pl.col("texts") >= (2 if len(sample) >= 50 else 1))
        kept = common.sort(["texts", "term"], descending=[True, False]).head(MOST_TERMS)
        idf = np.log((1 + len(sample)) / (1 + kept["texts"].to_numpy())) + 1
        return cls(column=column.name, analyzer=analyzer, terms=kept["term"].to_list(), idf=idf.round(4).tolist())

    @property
    def width(self) -> int:
        return len(self.terms)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {term: place for place, term in enumerate(self.terms)}

    @cached_property
    def _idf(self) -> NDArray[np.float32]:
        return np.array(self.idf, np.float32)

    def encode(self, column: pl.Series) -> Matrix:
        places = self._places
        found = ngrams.tallies(column.to_list(), self.analyzer, lambda terms: [places[t] for t in terms if t in places])
        return piled(map(self._weigh, found), len(column))

    def _weigh(self, tally: ngrams.Tally) -> sparse.csr_array:
        weights = (1 + np.log(tally.counts, dtype=np.float32)) * self._idf[tally.places]
        ends = np.searchsorted(tally.rows, np.arange(tally.texts + 1)).astype(np.int32)
        weights /= np.sqrt(np.bincount(tally.rows, weights**2)).astype(np.float32)[tally.rows]
        return sparse.csr_array((weights, tally.places, ends), (tally.texts, self.width))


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
