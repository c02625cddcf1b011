"""Spans of tagged words, and F1 over them, as the conlleval script counts them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lnt.evaluation.summary_statistics import counted
from lnt.evaluation.tag_schemes import split_tags
from lnt.spec.metrics import ClassFigures

Codes = NDArray[np.int64]


@dataclass(frozen=True)
class SpanCounts:
    """The numbers of correct, predicted and true spans, each in shape (types, sentences)."""

    right: Codes
    said: Codes
    true: Codes

    @property
    def f1(self) -> float | None:
        total = self.said.sum() + self.true.sum()
        return float(2 * self.right.sum() / total) if total else None

    @property
    def shares_of_f1(self) -> NDArray[np.float64]:
        """A score for each sentence, whose mean is F1 and whose spread is that of F1 (the delta method)."""
        f1, sizes = self.f1 or 0.0, (self.said + self.true).sum(axis=0)
        shares: NDArray[np.float64] = f1 + (2 * self.right.sum(axis=0) - f1 * sizes) / (sizes.mean() or 1)
        return shares


class Tagset:
    """Reads BIO, IOB, BIOES, BMES and BILOU alike. A word with a plain tag, such as `NN`, is a span of its own."""

    def __init__(self, tags: Sequence[str]) -> None:
        marks, types = zip(*split_tags(tags), strict=True)
        self.types = sorted({type for mark, type in zip(marks, types, strict=True) if mark != "O"})
        self._type = np.array([-1 if m == "O" else self.types.index(t) for m, t in zip(marks, types, strict=True)])
        self._opens, self._closes = (np.isin(marks, list(letters)) for letters in ("BSU", "ELSU"))

    def _spans(self, tags: Codes, sentences: Codes) -> tuple[Codes, Codes]:
        """At the first word of each span, its type and the position of its last word. Elsewhere both are -1."""
        types = self._type[tags]
        boundary = (np.diff(types) != 0) | (np.diff(sentences) != 0) | self._opens[tags[1:]] | self._closes[tags[:-1]]
        firsts, lasts = np.r_[True, boundary] & (types >= 0), np.r_[boundary, True] & (types >= 0)
        ends = np.full(len(tags), -1)
        ends[firsts] = np.flatnonzero(lasts)
        return np.where(firsts, types, -1), ends

    def count(self, true: Codes, said: Codes, sentences: Codes) -> SpanCounts:
        """All three have an entry for each word. The words of a sentence stand together."""
        (true_types, true_ends), (said_types, said_ends) = self._spans(true, sentences), self._spans(said, sentences)
        right = np.where((true_types == said_types) & (true_ends == said_ends), true_types, -1)
        numbers, sentence_of_word = np.unique(sentences, return_inverse=True)
        shape = len(self.types), len(numbers)

        def per_sentence(types: Codes) -> Codes:
            return np.bincount(
                (types * shape[1] + sentence_of_word)[types >= 0], minlength=shape[0] * shape[1]
            ).reshape(shape)

        return SpanCounts(per_sentence(right), per_sentence(said_types), per_sentence(true_types))

    def figures(self, seeds: Sequence[SpanCounts]) -> list[ClassFigures]:
        """For each type of span, pooled over seeds."""
        totals = np.sum([[counts.sum(axis=1) for counts in vars(seed).values()] for seed in seeds], axis=0)
        return counted(self.types, totals, len(seeds))
