"""Counting word and character n-grams.

This is plain Python, since the fixed cost of a Polars query would dominate the time of a prediction for one row.
"""

from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Literal, Self
from unicodedata import normalize

import numpy as np
import regex  # type: ignore[import-untyped]
from numpy.typing import NDArray

from lnt.data.columns.scripts import UNSPACED

Analyzer = Literal["words", "unspaced_words", "letters"]
"""`unspaced_words` is `words`, except that each letter of a script without spaces, such as Chinese, is a word."""
Span = tuple[int, int]
"""Where a part of a text starts and ends, in characters."""
Lookup = Callable[[list[str]], list[int]]
"""Maps terms to their indices in a vocabulary. It may leave out terms that are not in it."""

# In the standard library's `re`, a word would break at every combining mark, such as a vowel of Hindi.
_TOKENS = {
    "words": regex.compile(r"\w+|[^\w\s]"),
    "unspaced_words": regex.compile(rf"[{UNSPACED}]\p{{M}}*|[^\W{UNSPACED}]+|[^\w\s]"),
}
_UNSPACED_RUN = regex.compile(f"[{UNSPACED}]{{3}}")
_LEAST_UNSPACED_SHARE = 0.02
_LONGEST_WORD = 40
_TERMS_AT_ONCE = 200_000


@dataclass(frozen=True)
class TermCounts:
    """How often each term occurs in each text of a chunk, sorted by text and then by the term's index."""

    texts: int
    rows: NDArray[np.int64]
    indices: NDArray[np.int32]
    counts: NDArray[np.int64]

    @classmethod
    def of(cls, found: "array[int]", lengths: list[int]) -> Self:
        keys, counts = np.unique(np.repeat(np.arange(len(lengths)) << 32, lengths) | found, return_counts=True)
        return cls(len(lengths), keys >> 32, keys.astype(np.int32), counts)


def word_analyzer(texts: Sequence[str | None]) -> Analyzer:
    """The way to split these texts into words. A stray quotation or emoticon in another script does not change it."""
    unspaced = sum(1 for text in texts if text and not text.isascii() and _UNSPACED_RUN.search(text))
    return "unspaced_words" if unspaced > _LEAST_UNSPACED_SHARE * sum(map(bool, texts)) else "words"


def count_terms(texts: Iterable[str | None], analyzer: Analyzer, lookup: Lookup) -> Iterator[TermCounts]:
    """The counts of the texts' n-grams, in chunks of bounded size. There is always at least one chunk."""
    read = _letters if analyzer == "letters" else partial(_words, _TOKENS[analyzer].findall)
    found, lengths = array("i"), list[int]()
    for indices in read((normalised(text or "") for text in texts), lookup):
        if len(found) > _TERMS_AT_ONCE:
            yield TermCounts.of(found, lengths)
            found, lengths = array("i"), []
        found += indices
        lengths.append(len(indices))
    yield TermCounts.of(found, lengths)


def normalised(text: str) -> str:
    return normalize("NFKC", text).lower()


def token_spans(text: str, analyzer: Analyzer) -> list[Span]:
    return [found.span() for found in _TOKENS[analyzer].finditer(text)]


def occurrences(text: str, analyzer: Analyzer) -> Iterator[tuple[str, Span]]:
    """Each n-gram that `count_terms` counts in a normalised text, and where it stands."""
    if analyzer == "letters":
        for word in regex.finditer(rf"\S{{1,{_LONGEST_WORD}}}", text):
            padded, before = f" {word[0]} ", word.start() - 1
            for start, end in _letter_runs(len(padded)):
                yield padded[start:end], (before + max(start, 1), before + min(end, len(padded) - 1))
        return
    for (start_before, end_before), (start, end) in pairwise([(0, 0), *token_spans(text, analyzer)]):
        yield text[start:end], (start, end)
        yield f"{text[start_before:end_before]} {text[start:end]}", (start_before, end)


@cache
def _letter_runs(length: int) -> list[Span]:
    return [(start, start + size) for size in (2, 3, 4) for start in range(length - size + 1)]


def _words(tokenize: Callable[[str], list[str]], texts: Iterable[str], lookup: Lookup) -> Iterator["array[int]"]:
    """Unigrams and bigrams of words and punctuation marks. The first token also pairs with the start of the text."""
    for tokens in map(tokenize, texts):
        yield array("i", lookup([*tokens, *map(" ".join, pairwise(["", *tokens]))]))


def _letters(texts: Iterable[str], lookup: Lookup) -> Iterator["array[int]"]:
    """Character n-grams of length 2 to 4 within each word, padded by spaces. They are cached for each distinct word."""

    @cache
    def indices(word: str) -> bytes:
        if len(word) > _LONGEST_WORD:
            return b"".join(indices(word[at : at + _LONGEST_WORD]) for at in range(0, len(word), _LONGEST_WORD))
        padded = f" {word} "
        return array("i", lookup([padded[start:end] for start, end in _letter_runs(len(padded))])).tobytes()

    return (array("i", b"".join(map(indices, text.split()))) for text in texts)
