"""How similar two rows are, judged by their texts or by their other columns. No label is used here."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from lnt.data.features.featurizer import Featurizer
from lnt.data.features.matrices import Matrix
from lnt.data.features.text_encoders import TfIdf

Dense = NDArray[np.float32]

_LANDMARKS, _GRAPH_ROWS = 500, 4_000
"""The most rows that a kernel compares others with, and the most texts among which neighbours are sought."""
_TOPICS, _ITERATIONS = 128, 2
"""Those of the latent semantic analysis."""
_NEIGHBOURS, _SMOOTHING_ROUNDS = 12, 3
_LINEAR, _GAUSSIAN = 0.4, 0.8
_NGRAMS, _EMBEDDING, _SMOOTHED = 5.0, 4.0, 3.0
"""The prior variance that each kernel adds to a logit."""


class Kernel(ABC):
    """A kernel as explicit features, by the Nyström method. It is exact between a landmark and any other row.

    The landmarks are the first rows of the sample, which are its labeled ones.
    """

    def __init__(self, sample: Matrix, labeled: int) -> None:
        self._landmarks = sample[: np.clip(labeled, 1, _LANDMARKS)]
        values, vectors = np.linalg.eigh(self._similarities(self._landmarks)[0].astype(np.float64))
        kept = values > 1e-4 * max(values[-1], 1)
        self._whitening = (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)

    @abstractmethod
    def _similarities(self, rows: Matrix) -> tuple[Dense, Dense | float]: ...

    def features(self, rows: Matrix) -> tuple[Dense, Dense | float]:
        """Features whose inner products are the kernel, and each row's similarity to each class's name, or 0."""
        to_landmarks, to_names = self._similarities(rows)
        return to_landmarks @ self._whitening, to_names


class TableKernel(Kernel):
    """The sum of a linear and a Gaussian kernel."""

    def __init__(self, sample: Matrix, labeled: int) -> None:
        self._mean = np.asarray(sample.mean(axis=0))
        self._variance = total_variance(sample)
        super().__init__(sample, labeled)

    def _similarities(self, rows: Matrix) -> tuple[Dense, float]:
        products = _centred_products(rows, self._landmarks, self._mean) / self._variance
        here, there = (_squared_distances(part, self._mean) / self._variance for part in (rows, self._landmarks))
        similarities = _LINEAR * products + _GAUSSIAN * np.exp(products - (here[:, None] + there) / 2)
        return similarities.astype(np.float32), 0.0


class TextKernel(Kernel):
    """The sum of linear kernels on n-grams, on embeddings, and on embeddings averaged over nearby texts.

    The averaging lets a label reach the other texts of its cluster.
    """

    def __init__(self, sample: Matrix, labeled: int, featurizer: Featurizer, descriptions: Sequence[str]) -> None:
        encoders = featurizer.encoders
        self._is_ngram = np.repeat([isinstance(e, TfIdf) for e in encoders], [e.width for e in encoders])
        graph = sample[-_GRAPH_ROWS:]
        ngrams = graph[:, self._is_ngram]
        self._mean, self._variance = np.asarray(ngrams.mean(axis=0)), total_variance(ngrams)
        self._topics = _principal_axes(ngrams, self._mean) if self._is_ngram.all() else None
        self._graph = self._averaged = self._split(graph)[1]
        neighbours = self._neighbours(self._graph)
        for _ in range(_SMOOTHING_ROUNDS - 1):
            self._averaged = neighbours @ self._averaged
        names = [e.encode(pl.Series(descriptions)) for e in encoders if descriptions and not isinstance(e, TfIdf)]
        self._names = _unit(np.hstack(names) - np.hstack(names).mean(axis=0)) if names else None
        super().__init__(sample, labeled)

    def _split(self, rows: Matrix) -> tuple[Matrix, Dense]:
        """The n-grams and the embeddings. With no pretrained encoder, latent semantic analysis gives the latter."""
        if self._topics is not None:
            return rows, _unit(rows @ self._topics - self._mean @ self._topics)
        return rows[:, self._is_ngram], _unit(dense(rows[:, ~self._is_ngram]))

    def _neighbours(self, embeddings: Dense) -> sparse.csr_array:
        """A matrix that averages over each row's nearest rows of the graph."""
        count = min(_NEIGHBOURS, len(self._graph) // 10 + 1)
        nearest = np.argpartition(embeddings @ self._graph.T, -count, axis=1)[:, -count:].ravel()
        parts = np.full(len(nearest), 1 / count, np.float32), nearest, np.arange(0, len(nearest) + 1, count)
        return sparse.csr_array(parts, (len(embeddings), len(self._graph)))

    @cached_property
    def _landmark_views(self) -> tuple[Matrix, Dense, Dense]:
        return self._views(self._landmarks)

    def _views(self, rows: Matrix) -> tuple[Matrix, Dense, Dense]:
        ngrams, embeddings = self._split(rows)
        return ngrams, embeddings, _unit(self._neighbours(embeddings) @ self._averaged - self._averaged.mean(axis=0))

    def _similarities(self, rows: Matrix) -> tuple[Dense, Dense | float]:
        (ngrams, embeddings, smoothed), landmarks = self._views(rows), self._landmark_views
        similarities = (
            _NGRAMS / self._variance * _centred_products(ngrams, landmarks[0], self._mean)
            + _EMBEDDING * embeddings @ landmarks[1].T
            + _SMOOTHED * smoothed @ landmarks[2].T
        )
        return similarities, 0.0 if self._names is None else (embeddings + smoothed) @ self._names.T


def dense(matrix: Matrix) -> Dense:
    return matrix.toarray() if isinstance(matrix, sparse.sparray) else matrix


def total_variance(rows: Matrix) -> float:
    """The mean squared distance of a row from the mean row. It is never 0."""
    return max(float(_squared_distances(rows, np.asarray(rows.mean(axis=0))).mean()), 1e-3)


def _squared_distances(rows: Matrix, point: Dense) -> Dense:
    return (rows * rows).sum(axis=1) - 2 * (rows @ point) + point @ point


def _centred_products(rows: Matrix, others: Matrix, mean: Dense) -> Dense:
    """The inner products after subtracting the mean, without making sparse rows dense."""
    return dense(rows @ others.T) - (rows @ mean)[:, None] - others @ mean + mean @ mean


def _principal_axes(rows: Matrix, mean: Dense) -> Dense:
    """Shape (features, topics), by subspace iteration."""
    scores = np.random.default_rng(0).standard_normal((rows.shape[0], _TOPICS), np.float32)
    for _ in range(_ITERATIONS):
        scores = np.linalg.qr(scores - scores.mean(axis=0))[0]
        scores = rows @ (axes := rows.T @ scores) - mean @ axes
    return axes


def _unit(vectors: Dense) -> Dense:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
