"""Choosing the default encoder by the language of the training texts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import polars as pl

from lnt.data.pretrained.sources import folder_with, listed_encoders, unavailable_on_error

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 300, 300
_WORD = r"[\p{L}\p{M}]+"
_SHORTEST_WORD_BYTES = 5
"""Shorter words are one or two tokens in any language."""
_FEWEST_BYTES_IN_A_TOKEN = 3.5
"""Languages that an encoder was trained on reach 3.7 to 10, and others stay between 0.5 and 3.3."""


def best_encoder(columns: Sequence[pl.Series]) -> str | None:
    """The first listed encoder among those that know the language of most columns, or None if none knows any."""
    samples, best, most = [_words(column) for column in columns], None, 0
    for name in listed_encoders():
        if most == len(columns):
            break
        if (known := sum(_knows(_tokenizer(name), words) for words in samples)) > most:
            best, most = name, known
    return best


def _words(column: pl.Series) -> list[str]:
    texts = column.drop_nulls()
    sample = texts.gather_every(len(texts) // _SAMPLE_TEXTS + 1).str.head(_SAMPLE_CHARACTERS)
    return [
        word
        for words in sample.str.extract_all(_WORD).to_list()
        for word in words
        if len(word.encode()) >= _SHORTEST_WORD_BYTES
    ]


def _knows(tokenizer: "Tokenizer", words: list[str]) -> bool:
    """A tokenizer cuts the words of a foreign language into short pieces, or has no token for their letters."""
    encoding = tokenizer.encode(" ".join(words), add_special_tokens=False)
    special = tokenizer.get_added_tokens_decoder()
    known = (token for id, token in zip(encoding.ids, encoding.tokens, strict=True) if id not in special)
    # These marks tell whether a token starts a word or continues one, and are not part of the text.
    size = sum(len(token.lstrip("#▁Ġ").encode()) for token in known)
    return size >= _FEWEST_BYTES_IN_A_TOKEN * max(len(encoding), 1)


@lru_cache(maxsize=2)
def _tokenizer(name: str) -> "Tokenizer":
    """Only the tokenizer is downloaded, since the encoder may turn out to be of no use."""
    from tokenizers import Tokenizer

    with unavailable_on_error(name):
        tokenizer = Tokenizer.from_file(str(folder_with(name, ["tokenizer.json"]) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
