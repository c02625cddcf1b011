"""Counting word and character n-grams, a whole column at a time."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse


@dataclass(frozen=True)
class Occurrences:
    """Which terms occur in which texts."""

    terms: pl.Series
    counts: sparse.csr_array
    """Shape (texts, terms)."""


def _tally(owners: int, pairs: pl.DataFrame) -> Occurrences:
    """From a frame with one (`owner`, `term`) row for each occurrence."""
    pairs = pairs.drop_nulls()
    terms = pairs["term"].unique(maintain_order=True)
    cells = (pairs["owner"].to_numpy(), positions(pairs["term"], terms).to_numpy())
    return Occurrences(terms, sparse.csr_array((np.ones(len(pairs), np.float32), cells), (owners, len(terms))))


def positions(values: pl.Series, vocabulary: pl.Series) -> pl.Series:
    """Where each value stands in the vocabulary, or null."""
    index = vocabulary.alias("term").to_frame().with_row_index()
    return values.alias("term").to_frame().join(index, on="term", how="left", maintain_order="left")["index"]


def _tokens(texts: pl.Series, pattern: str) -> pl.DataFrame:
    lists = texts.fill_null("").str.normalize("NFKC").str.to_lowercase().str.extract_all(pattern)
    return lists.alias("term").to_frame().with_row_index("owner").explode("term")


def words(texts: pl.Series) -> Occurrences:
    """Words and punctuation marks, alone and in pairs. The first also pairs with the start of the text."""
    tokens = _tokens(texts, r"\w+|[^\w\s]")
    term, owner = pl.col("term"), pl.col("owner")
    before = pl.when(owner.shift() == owner).then(term.shift()).otherwise(pl.lit(""))
    return _tally(len(texts), pl.concat([tokens, tokens.select(owner, term=before + " " + term)]))


def letters(texts: pl.Series) -> Occurrences:
    """Runs of two to four characters within a word that is padded by spaces."""
    # Each distinct word is cut up once. Long runs are split first, as slicing them takes quadratic time.
    whole = _tally(len(texts), _tokens(texts, r"\S{1,40}"))
    padded = (" " + whole.terms + " ").alias("word").to_frame().with_row_index("owner")
    word = pl.col("word")
    runs = [
        padded.with_columns(start=pl.int_ranges(word.str.len_chars().cast(pl.Int64) - size + 1))
        .explode("start")
        .drop_nulls()
        .select("owner", term=word.str.slice(pl.col("start"), size))
        for size in (2, 3, 4)
    ]
    pieces = _tally(len(padded), pl.concat(runs))
    return Occurrences(pieces.terms, whole.counts @ pieces.counts)


ANALYZERS: dict[str, Callable[[pl.Series], Occurrences]] = {"words": words, "letters": letters}
