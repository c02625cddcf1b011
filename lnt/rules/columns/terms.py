"""Finding any of a list of terms in a text, as whole words, in a time that hardly depends on the list's length.

Every word in the text and in the terms is wrapped in two marks. A plain search for a marked term then finds only whole
words, while punctuation and scripts without spaces, which get no marks, match anywhere.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

import polars as pl

from lnt.data.columns.scripts import UNSPACED
from lnt.data.schema import Schema
from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler

_NOT_IN_WORDS = f"[{UNSPACED}ー]"
_WORD = rf"[[\p{{L}}\p{{N}}_]--{_NOT_IN_WORDS}][\w--{_NOT_IN_WORDS}]*"
_MARKED_WORD = "\x02${0}\x03"
LOOKALIKES = {"\u2019": "'", "\u2010": "-", "\u2011": "-"}


def compile_terms(terms: Sequence[str], column: str | None, match_case: bool, compiler: ColumnCompiler) -> pl.Expr:
    """Whether the column has any of the terms. With no column given, it is the table's only text column."""
    text = compiler.expect(syntax.Name(column or only_text_column(compiler.schema)), "text")
    return _marked(text, match_case).str.contains_any(_marked_terms(terms, match_case))


def term_spans(cells: pl.Series, terms: Sequence[str], match_case: bool) -> Iterator[list[tuple[int, int]]]:
    """For each cell, the slices of it that hold one of the terms."""
    # Marking changes lengths, so each word, space and sign is marked on its own, to trace a match back to them.
    pieces = cells.cast(pl.String).fill_null("").str.extract_all(rf"(?s){_WORD}|\s+|.")
    marked, wanted = pieces.list.eval(_marked(pl.element(), match_case)), _marked_terms(terms, match_case)
    found = marked.list.join("").str.extract_many(wanted, overlapping=True)
    for written, changed, present in zip(pieces.to_list(), marked.to_list(), found.to_list(), strict=True):
        before, after = ([0, *accumulate(map(len, parts))] for parts in (written, changed))
        matches = (match for term in set(present) for match in re.finditer(re.escape(term), "".join(changed)))
        yield [(before[bisect(after, one.start()) - 1], before[bisect_left(after, one.end())]) for one in matches]


def _marked_terms(terms: Sequence[str], match_case: bool) -> list[str]:
    # Cells are stored with composed accents.
    written = pl.first().str.normalize("NFC").str.strip_chars()
    return pl.DataFrame({"term": terms}).select(_marked(written, match_case)).to_series().to_list()


def only_text_column(schema: Schema) -> str:
    texts = [name for name, type in schema.types.items() if type == "text"]
    if len(texts) > 1 and schema.profiles:
        # An identifier such as `T0042` is read as text too, but nobody seeks terms in it.
        columns = schema.profiles["dataset"].columns
        texts = [name for name in texts if name in schema.features or not columns[name].identifier] or texts
    if len(texts) != 1:
        raise InputError(f"the table has {len(texts)} text columns; give 'column' to say where to look for the terms")
    return texts[0]


def _marked(text: pl.Expr, match_case: bool) -> pl.Expr:
    # Upper case unites more spellings than lower case does, such as "Straße" and "STRASSE".
    if not match_case:
        text = text.str.to_uppercase().str.replace_all("İ", "I", literal=True)
    return text.str.replace_many(LOOKALIKES).str.replace_all(r"\s{2,}|[^\S ]", " ").str.replace_all(_WORD, _MARKED_WORD)
