"""Finding any of a list of terms in a text, as whole words, in a time that hardly depends on the list's length.

Every word in the text and in the terms is wrapped in two marks. A plain search for a marked term then finds only whole
words, while punctuation and scripts without spaces, which get no marks, match anywhere.
"""

from collections.abc import Sequence

import polars as pl

from lnt.data.columns.scripts import UNSPACED
from lnt.data.schema import Schema
from lnt.errors import InputError
from lnt.rules import syntax
from lnt.rules.columns.expressions import ColumnCompiler

_NOT_IN_WORDS = f"[{UNSPACED}ー]"
_WORD = rf"[[\p{{L}}\p{{N}}_]--{_NOT_IN_WORDS}][\w--{_NOT_IN_WORDS}]*"
_MARKED_WORD = "\x02${0}\x03"
_LOOKALIKES = {"\u2019": "'", "\u2010": "-", "\u2011": "-"}


def compile_terms(terms: Sequence[str], column: str | None, match_case: bool, compiler: ColumnCompiler) -> pl.Expr:
    """Whether the column has any of the terms. With no column given, it is the table's only text column."""
    text = compiler.expect(syntax.Name(column or _only_text_column(compiler.schema)), "text")
    # Cells are stored with composed accents.
    written = pl.first().str.normalize("NFC").str.strip_chars()
    marked = pl.DataFrame({"term": terms}).select(_marked(written, match_case)).to_series()
    return _marked(text, match_case).str.contains_any(marked.to_list())


def _only_text_column(schema: Schema) -> str:
    texts = [name for name, type in schema.types.items() if type == "text"]
    if len(texts) != 1:
        raise InputError(f"the table has {len(texts)} text columns; give 'column' to say where to look for the terms")
    return texts[0]


def _marked(text: pl.Expr, match_case: bool) -> pl.Expr:
    # Upper case unites more spellings than lower case does, such as "Straße" and "STRASSE".
    if not match_case:
        text = text.str.to_uppercase().str.replace_all("İ", "I", literal=True)
    return (
        text.str.replace_many(_LOOKALIKES).str.replace_all(r"\s{2,}|[^\S ]", " ").str.replace_all(_WORD, _MARKED_WORD)
    )
