"""Pretrained word vectors for a tagger, from the first layer of a sentence encoder."""

from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.features.text_encoders import Embedding
from lnt.data.pretrained.sentence_encoder import SentenceEncoder
from lnt.data.pretrained.sources import load_encoder

_LENGTH = 2.0
_SAMPLE_WORDS = 20_000


class WordVectors(Embedding):
    """The encoder's further layers are not run, since they take far longer and their outputs tag no better."""

    @classmethod
    def fit(cls, column: pl.Series, encoder: str) -> Self:
        pretrained = load_encoder(encoder)
        vectors, indices = _distinct_vectors(pretrained, column.head(_SAMPLE_WORDS))
        sample = vectors[indices]
        scale = _LENGTH / max(np.sqrt(sample.var(axis=0).sum()), 1e-3)
        fields = {"column": column.name, "encoder": encoder, "mean": sample.mean(axis=0).tolist(), "scale": scale}
        return cls.model_validate(
            fields | {"digest": pretrained.digest}, context={pretrained.digest: pretrained.packed}
        )

    def look_up(self, words: pl.Series) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
        """A vector for each distinct word, and each word's index among those."""
        vectors, indices = _distinct_vectors(self.pretrained(), words)
        return (vectors - self._mean) * np.float32(self.scale), indices


def _distinct_vectors(encoder: SentenceEncoder, words: pl.Series) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    words = words.cast(pl.String).fill_null("")
    indices = words.rank("dense").cast(pl.Int64).to_numpy() - 1
    return np.stack([encoder.word_vector(word) for word in words.unique().sort()]), indices
