"""Dividing the features of a text among its words."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import polars as pl
import scipy  # Its submodules load on first use, and a model of a plain table needs none.
from numpy.typing import NDArray

from lnt.data.features import ngrams
from lnt.data.features.featurizer import Encoder
from lnt.data.features.matrices import Matrix
from lnt.data.features.text_encoders import CentredEmbedding, TfIdf


class WordsOfText:
    """The words and punctuation marks of one text. In a script without spaces, each letter is a word."""

    def __init__(self, text: str) -> None:
        self._text, self._spans = text, ngrams.token_spans(text, "unspaced_words")
        self.words = [text[start:end] for start, end in self._spans]
        self._word_at = np.full(len(text), -1)
        for word, (start, end) in enumerate(self._spans):
            self._word_at[start:end] = word

    def features(self, encoder: Encoder) -> Matrix:
        """Shape (words, features). The words' features add up to those of the text."""
        if isinstance(encoder, TfIdf):
            return self._ngram_features(encoder)
        assert isinstance(encoder, CentredEmbedding)
        spans, vectors = encoder.token_features(self._text)
        return _membership(self._word_at, spans, len(self.words)) @ vectors

    def _ngram_features(self, encoder: TfIdf) -> Matrix:
        """An n-gram's feature is divided equally among its occurrences, and then among the words of each."""
        # Normalising can change the length of a word, so each word and each gap between words is done alone.
        edges = [0, *(edge for span in self._spans for edge in span), len(self._text)]
        pieces = [ngrams.normalised(self._text[start:end]) for start, end in pairwise(edges)]
        owners = [position // 2 if position % 2 else -1 for position in range(len(pieces))]
        word_at = np.repeat(owners, list(map(len, pieces)))
        found = [each for each in ngrams.occurrences("".join(pieces), encoder.analyzer) if each[0] in encoder.indices]
        terms = np.array([encoder.indices[term] for term, _ in found], np.int64)
        whole = scipy.sparse.csr_array(encoder.encode(pl.Series([self._text]))).toarray()[0]
        values = whole[terms] / np.bincount(terms)[terms].astype(np.float32)
        by_occurrence = scipy.sparse.csr_array((values, terms, np.arange(len(terms) + 1)), (len(terms), encoder.width))
        return _membership(word_at, [span for _, span in found], len(self.words)) @ by_occurrence


def _membership(word_at: NDArray[np.int64], spans: Sequence[ngrams.Span], words: int) -> "scipy.sparse.csr_array":
    """Shape (words, spans). A span belongs in equal shares to the words that it touches."""
    owners = word_at.tolist()
    touched = [sorted(set(owners[start:end]) - {-1}) for start, end in spans]
    shares = np.array([1 / len(each) for each in touched for _ in each], np.float32)
    indices = np.array([word for each in touched for word in each], np.int64)
    return scipy.sparse.csc_array((shares, indices, [0, *accumulate(map(len, touched))]), (words, len(spans))).tocsr()
