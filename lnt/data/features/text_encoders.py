"""Encoders that turn a column of text into features: TF-IDF of n-grams, or sentence embeddings."""

from abc import abstractmethod
from collections import defaultdict
from functools import cached_property
from itertools import count
from typing import Literal, Self

import numpy as np
import polars as pl
import scipy  # Its submodules load on first use, and a model of a plain table needs none.
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, SerializationInfo, ValidationInfo, field_serializer, model_validator

from lnt.data.features import embeddings, ngrams
from lnt.data.features.encoders import ColumnEncoder
from lnt.data.features.matrices import Matrix, stack_rows
from lnt.data.features.model_size import MOST_TERMS
from lnt.data.pretrained.sentence_encoder import SentenceEncoder, shared_encoder
from lnt.data.pretrained.sources import load_encoder

_VOCABULARY_SAMPLE, _CENTRING_SAMPLE = 40_000, 20_000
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
        sample = column.gather_every(len(column) // _VOCABULARY_SAMPLE + 1).to_list()
        if analyzer == "words":
            analyzer = ngrams.word_analyzer(sample)
        indices: dict[str, int] = defaultdict(count().__next__)
        texts = np.zeros(0, np.int64)
        for counts in ngrams.count_terms(sample, analyzer, lambda terms: [indices[term] for term in terms]):
            texts, earlier = np.bincount(counts.indices, minlength=len(indices)), texts
            texts[: len(earlier)] += earlier
        counted = pl.DataFrame({"term": pl.Series(list(indices), dtype=pl.String), "texts": texts})
        # A term that occurs in only one text cannot generalise, so it is dropped unless there are very few texts.
        common = counted.filter(pl.col("texts") >= (2 if len(sample) >= 50 else 1))
        kept = common.sort(["texts", "term"], descending=[True, False]).head(MOST_TERMS)
        idf = np.log((1 + len(sample)) / (1 + kept["texts"].to_numpy())) + 1
        return cls(column=column.name, analyzer=analyzer, terms=kept["term"].to_list(), idf=idf.round(4).tolist())

    @property
    def width(self) -> int:
        return len(self.terms)

    @cached_property
    def indices(self) -> dict[str, int]:
        return {term: index for index, term in enumerate(self.terms)}

    @cached_property
    def _idf(self) -> NDArray[np.float32]:
        return np.array(self.idf, np.float32)

    def encode(self, column: pl.Series) -> Matrix:
        indices = self.indices
        found = ngrams.count_terms(
            column.to_list(), self.analyzer, lambda terms: [indices[t] for t in terms if t in indices]
        )
        return stack_rows(map(self._weigh, found), len(column))

    def _weigh(self, counts: ngrams.TermCounts) -> "scipy.sparse.csr_array":
        weights = (1 + np.log(counts.counts, dtype=np.float32)) * self._idf[counts.indices]
        ends = np.searchsorted(counts.rows, np.arange(counts.texts + 1)).astype(np.int32)
        weights /= np.sqrt(np.bincount(counts.rows, weights**2)).astype(np.float32)[counts.rows]
        return scipy.sparse.csr_array((weights, counts.indices, ends), (counts.texts, self.width))


class CentredEmbedding(ColumnEncoder):
    """A pretrained model's vector for the text, centred and scaled. A missing cell counts as the empty text."""

    reads = ("text",)
    encoder: str
    mean: list[float]
    scale: float

    @abstractmethod
    def pretrained(self) -> SentenceEncoder: ...

    @property
    def width(self) -> int:
        return len(self.mean)

    @cached_property
    def _mean(self) -> NDArray[np.float32]:
        return np.array(self.mean, np.float32)

    def encode(self, column: pl.Series) -> Matrix:
        vectors = embeddings.embed(self.pretrained(), column.fill_null("").to_list())
        return (vectors - self._mean) * np.float32(self.scale)

    def token_features(self, text: str) -> tuple[list[ngrams.Span], NDArray[np.float32]]:
        """Where each token stands in the text, and its part of the text's features, in shape (tokens, width)."""
        spans, vectors = self.pretrained().embed_tokens(text)
        return spans, (vectors - self._mean / np.float32(max(len(spans), 1))) * np.float32(self.scale)


class Embedding(CentredEmbedding):
    """Its encoder travels in the model file, beside the manifest.

    The context of pydantic's validation and serialization maps the digest of each such encoder to its bytes.
    """

    encoding: Literal["packed_embedding"] = "packed_embedding"
    digest: str = Field(pattern="^[0-9a-f]{64}$")
    _pretrained: SentenceEncoder | None = None

    @classmethod
    def fit(cls, column: pl.Series, encoder: str) -> Self:
        pretrained = load_encoder(encoder)
        vectors = embeddings.embed(pretrained, column.head(_CENTRING_SAMPLE).fill_null("").to_list())
        scale = _EMBEDDING_LENGTH / max(np.sqrt(vectors.var(axis=0).sum()), 1e-3)
        fields = {"column": column.name, "encoder": encoder, "mean": vectors.mean(axis=0).tolist(), "scale": scale}
        return cls.model_validate(
            fields | {"digest": pretrained.digest}, context={pretrained.digest: pretrained.packed}
        )

    @model_validator(mode="after")
    def _take_encoder(self, info: ValidationInfo) -> Self:
        if self._pretrained is None:
            pretrained = shared_encoder((info.context or {}).get(self.digest, b""))
            if pretrained.digest != self.digest:
                raise ValueError("its text encoder is missing or was changed")
            if pretrained.width != self.width:
                raise ValueError(f"its text encoder gives {pretrained.width} numbers where {self.width} belong")
            self._pretrained = pretrained
        return self

    @field_serializer("digest")
    def _give_encoder(self, digest: str, info: SerializationInfo) -> str:
        if info.context is not None:
            info.context[digest] = self.pretrained().packed
        return digest

    def pretrained(self) -> SentenceEncoder:
        assert self._pretrained
        return self._pretrained


class NamedEmbedding(CentredEmbedding):
    """What version 0.1.0 stored. The file holds only the encoder's name."""

    encoding: Literal["embedding"] = "embedding"

    def pretrained(self) -> SentenceEncoder:
        return load_encoder(self.encoder, original=True)
