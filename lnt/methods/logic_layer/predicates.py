"""Word lists and patterns that a tagger's rules define. Each becomes a column that is true or false on every word."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from unicodedata import normalize

import numpy as np
import polars as pl
from numpy.typing import NDArray

from lnt.data.files.plain_text import split_words
from lnt.data.schema import Schema
from lnt.errors import InputError, unknown
from lnt.rules.columns.patterns import Patterns
from lnt.rules.columns.terms import LOOKALIKES
from lnt.spec.data import SENTENCE, ColumnProfile
from lnt.spec.logic_layer import WordPredicate

_START = "_start"
"""The suffix of a list's second column, which is true only on the first word of a term."""


def predicate_columns(predicates: Mapping[str, WordPredicate]) -> list[str]:
    return [name + suffix for name, one in predicates.items() for suffix in (("", _START) if one.terms else ("",))]


def with_predicates(schema: Schema, predicates: Mapping[str, WordPredicate]) -> Schema:
    """The schema as rules see it. Raises an InputError if a predicate does not fit it."""
    types, patterns = dict(schema.types), Patterns()
    for name in predicate_columns(predicates):
        if name in types or name == schema.label:
            raise InputError(f"the predicate {name!r} has the name of a column or of another predicate; rename it")
        types[name] = "category"
    for predicate in predicates.values():
        if predicate.column not in schema.types:
            raise InputError(unknown("column", str(predicate.column), schema.types))
        if predicate.pattern:
            for pattern in (predicate.pattern, _whole_word(predicate)):
                patterns.search(pl.first(), pattern)
    schema.require(str(predicate.column) for predicate in predicates.values())
    added = {
        name: ColumnProfile(name=name, type="category", missing=0, distinct=2, values={"true": 1, "false": 1})
        for name in predicate_columns(predicates)
    }
    profiles = {role: one.model_copy(update={"columns": one.columns | added}) for role, one in schema.profiles.items()}
    return replace(schema, types=types, profiles=profiles)


def add_predicates(
    frame: pl.DataFrame, sentences: NDArray[np.int64], predicates: Mapping[str, WordPredicate]
) -> pl.DataFrame:
    found = (
        holds
        for predicate in predicates.values()
        for holds in _evaluate(predicate, frame[str(predicate.column)].cast(pl.String).fill_null(""), sentences)
    )
    names = predicate_columns(predicates)
    return frame.hstack([pl.Series(name, holds).cast(pl.String) for name, holds in zip(names, found, strict=True)])


def _whole_word(predicate: WordPredicate) -> str:
    return f"^(?{'-i' if predicate.match_case else 'i'}:{predicate.pattern})$"


def _evaluate(predicate: WordPredicate, words: pl.Series, sentences: NDArray[np.int64]) -> Iterator[NDArray[np.bool_]]:
    if not predicate.terms:
        pattern = _whole_word(predicate)
        yield (words.str.contains(pattern) | words.str.replace_many(LOOKALIKES).str.contains(pattern)).to_numpy()
        return
    # A file may split `Macy's` into two words or leave it as one, so a term is looked for in both forms.
    written = [normalize("NFC", term) for term in predicate.terms]
    terms = pl.Series([" ".join(split(term)) for term in written for split in (str.split, split_words)])
    terms, words = terms.str.replace_many(LOOKALIKES), words.str.replace_many(LOOKALIKES)
    if not predicate.match_case:
        terms, words = terms.str.to_uppercase(), words.str.to_uppercase()
    inside, starts = np.zeros((2, len(words)), bool)
    phrases, sentence = words, pl.Series(SENTENCE, sentences)
    for length in range(1, terms.str.count_matches(" ").to_numpy().max() + 2):
        first = np.flatnonzero(phrases.is_in(terms.implode()).fill_null(False))
        starts[first] = inside[first[:, None] + np.arange(length)] = True
        phrases = (phrases + " " + words.shift(-length)).set(sentence.ne_missing(sentence.shift(-length)), None)
    yield from (inside, starts)
