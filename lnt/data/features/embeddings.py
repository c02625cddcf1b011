"""Sentence embeddings from a pretrained model, cached on disk by the hash of each text."""

import hashlib
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache
from importlib.util import find_spec
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lnt.errors import InputError, LntError
from lnt.settings import Settings

_AT_ONCE = 2_000
_MOST_CACHED = 1_000_000
"""The most vectors that the cache holds. The oldest are removed first."""


def check_encoder(name: str) -> None:
    """Refuse an encoder that the operator has not listed, since naming one can make lnt download it."""
    allowed = [entry.strip() for entry in Settings().encoders.split(",") if entry.strip()]
    if name not in allowed:
        raise InputError(f"the encoder {name!r} is not allowed here; LNT_ENCODERS lists {allowed}")
    if find_spec("sentence_transformers") is None:
        raise InputError("encoders need the extra 'text'; install lnt with it, or leave the encoder out")


def embed(encoder: str, texts: Sequence[str]) -> NDArray[np.float32]:
    """A unit vector for each text. The model is loaded only if some text is not in the cache."""
    check_encoder(encoder)
    keys = {text: hashlib.sha256(f"{encoder}\n{text}".encode()).digest() for text in texts}
    distinct = sorted(keys, key=len)
    with closing(_open_cache()) as cache:
        parts = (distinct[start : start + _AT_ONCE] for start in range(0, len(distinct), _AT_ONCE))
        vectors = dict(chain.from_iterable(_vectors(cache, encoder, {keys[t]: t for t in part}) for part in parts))
    return np.stack([np.frombuffer(vectors[keys[text]], "<f4") for text in texts])


def _open_cache() -> sqlite3.Connection:
    home = Settings().home.expanduser()
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    cache = sqlite3.connect(home / "embeddings.db", timeout=60)
    cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
    return cache


def _vectors(cache: sqlite3.Connection, encoder: str, texts: dict[bytes, str]) -> list[tuple[bytes, bytes]]:
    places = ",".join("?" * len(texts))
    found = dict(cache.execute(f"SELECT key, vector FROM vectors WHERE key IN ({places})", list(texts)))
    new = [key for key in texts if key not in found]
    if not new:
        return list(found.items())
    computed = _model(encoder).encode([texts[key] for key in new], normalize_embeddings=True, show_progress_bar=False)
    rows = [(key, vector.astype("<f4").tobytes()) for key, vector in zip(new, computed, strict=True)]
    with cache:
        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        cache.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_MOST_CACHED])
    return [*found.items(), *rows]


@lru_cache(maxsize=1)
def _model(encoder: str) -> Any:
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(encoder, model_kwargs={"use_safetensors": True})
    except OSError as error:
        raise LntError(f"cannot load the encoder {encoder!r}: {str(error).splitlines()[0]}") from None
