"""Splitting plain sentences into words, much as the Penn Treebank does."""

import polars as pl
import regex  # type: ignore[import-untyped]

from lnt.data.columns.scripts import UNSPACED

_LETTER = rf"[\w--[{UNSPACED}]]"
_APOSTROPHE, _ENDING = r"['\u2019]", r"(?i:s|re|ve|ll|d|m)\b"
_TOKEN = regex.compile(
    "|".join([
        r"(?:https?://|www\.)\S*[\w/]",
        r"[\w.+-]{1,64}@\w[\w-]*(?:\.[\w-]+)+",
        r"(?:[\p{Latin}\p{Cyrillic}]\.){2,}",
        r"(?:Mr|Mrs|Ms|Dr|Prof|St|Jr|Sr|Inc|Corp|Co|Ltd|vs|(?!I)\p{Lu})\.(?=\s|,)",
        r"\d+(?:[.,:/]\d+)+",
        rf"{_LETTER}+?(?=(?i:n{_APOSTROPHE}t)\b)",
        rf"(?i:n{_APOSTROPHE}t)\b|(?<=[\w.]){_APOSTROPHE}{_ENDING}",
        rf"[#@]?{_LETTER}+(?:(?:[-&]|{_APOSTROPHE}(?!{_ENDING})){_LETTER}+)*",
        r"\.{2,}|-{2,}",
        r"(?=\S)\X",
    ]),
    regex.VERSION1,
)  # fmt: skip


def split_words(sentence: str) -> list[str]:
    """Punctuation and endings such as `'s` are words. So is each letter of a script that has no spaces."""
    words: list[str] = _TOKEN.findall(sentence)
    return words


def words_by_line(text: str) -> pl.DataFrame:
    """A row for each `word`, with the number of its `line`."""
    words = pl.Series("word", list(map(split_words, text.split("\n"))), pl.List(pl.String))
    return words.to_frame().with_row_index("line", offset=1).filter(pl.col("word").list.len() > 0).explode("word")
