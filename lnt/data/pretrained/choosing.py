"""Choosing the default encoder by the language of the training texts."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from lnt.data.pretrained.sources import EncoderUnavailableError, folder_with, listed_encoders, unavailable_on_error

if TYPE_CHECKING:
    from tokenizers import Tokenizer

_SAMPLE_TEXTS, _SAMPLE_CHARACTERS = 300, 300
_WORD = r"[\p{L}\p{M}]+"
_SHORTEST_WORD_BYTES = 5
"""Shorter words are one or two tokens in any language."""
_KNOWN_TOKEN_BYTES, _CERTAIN_TOKEN_BYTES = 3.5, 4.5
"""The mean size of a token is 3.7 to 10 bytes in a language that the encoder was trained on, and mostly less in others.

Between these two values the language may only share many words with it, as French does with English.
"""
_CLEARLY_LONGER = 1.25


def best_encoder(columns: Sequence[pl.Series]) -> str | None:
    """The listed encoder that knows the language of most columns, or None if none knows any.

    Among those that know as many, the first wins unless a later one has clearly longer tokens.
    """
    samples, best, best_sizes = [_words(column) for column in columns], None, np.zeros(len(columns))
    for name in listed_encoders():
        if (best_sizes >= _CERTAIN_TOKEN_BYTES).all():
            break
        most = np.sum(best_sizes >= _KNOWN_TOKEN_BYTES)
        try:
            sizes = np.array([_token_bytes(_tokenizer(name), words) for words in samples])
        except EncoderUnavailableError:
            if most < len(columns):
                raise
            continue
        known = np.sum(sizes >= _KNOWN_TOKEN_BYTES)
        if known > most or (known == most > 0 and sizes.sum() > _CLEARLY_LONGER * best_sizes.sum()):
            best, best_sizes = name, sizes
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


def _token_bytes(tokenizer: "Tokenizer", words: list[str]) -> float:
    """The mean size of a token. Words of a foreign language are cut into short pieces, or have unknown letters."""
    encoding = tokenizer.encode(" ".join(words), add_special_tokens=False)
    special = tokenizer.get_added_tokens_decoder()
    known = (token for id, token in zip(encoding.ids, encoding.tokens, strict=True) if id not in special)
    # These marks tell whether a token starts a word or continues one, and are not part of the text.
    size = sum(len(token.lstrip("#▁Ġ").encode()) for token in known)
    return size / max(len(encoding), 1)


@lru_cache(maxsize=4)
def _tokenizer(name: str) -> "Tokenizer":
    """Only the tokenizer is downloaded, since the encoder may turn out to be of no use."""
    from tokenizers import Tokenizer

    with unavailable_on_error(name):
        tokenizer = Tokenizer.from_file(str(folder_with(name, ["tokenizer.json"]) / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer
