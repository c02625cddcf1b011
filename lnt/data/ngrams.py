"""Counting word and character n-grams.

This is plain Python, since each Polars query has a fixed cost that would swamp a prediction for one row.
"""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from unicodedata import normalize

import numpy as np
import polars as pl
import regex  # type: ignore[import-untyped]
from scipy import sparse

# In the standard library's `re`, a word would break at every combining mark, such as a vowel of Hindi.
_WORDS_AND_MARKS = regex.compile(r"\w+|[^\w\s]")
_UNSPACED = regex.compile(r"\S{1,40}")


@dataclass(frozen=True)
class Occurrences:
    """Which terms occur in which texts."""

    terms: list[str]
    counts: sparse.csr_array
    """Shape (texts, terms)."""


def _tally(texts: Iterable[Iterable[str]]) -> Occurrences:
    """From the terms of each text."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    found, ends = array("q"), [0]
    for terms in texts:
        found.extend(map(numbers.__getitem__, terms))
        ends.append(len(found))
    counts = sparse.csr_array((np.ones(len(found), np.float32), found, ends), (len(ends) - 1, len(numbers)))
    counts.sum_duplicates()
    return Occurrences(list(numbers), counts)


def _tokens(texts: pl.Series, token: "regex.Pattern[str]") -> Iterator[list[str]]:
    return (token.findall(normalize("NFKC", text or "").lower()) for text in texts.to_list())


def words(texts: pl.Series) -> Occurrences:
    """Words and punctuation marks, alone and in pairs. The first also pairs with the start of the text."""
    return _tally([*tokens, *map(" ".join, pairwise(["", *tokens]))] for tokens in _tokens(texts, _WORDS_AND_MARKS))


def letters(texts: pl.Series) -> Occurrences:
    """Runs of two to four characters within a word that is padded by spaces. Each distinct word is cut up once."""
    whole = _tally(_tokens(texts, _UNSPACED))
    pieces = _tally(_runs(f" {word} ") for word in whole.terms)
    return Occurrences(pieces.terms, whole.counts @ pieces.counts)


def _runs(word: str) -> list[str]:
    return [word[start : start + size] for size in (2, 3, 4) for start in range(len(word) - size + 1)]


ANALYZERS: dict[str, Callable[[pl.Series], Occurrences]] = {"words": words, "letters": letters}
