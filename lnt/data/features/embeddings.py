"""Sentence embeddings of many texts, computed on several cores and cached on disk by the hash of each text."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import numpy as np
from numpy.typing import NDArray

from lnt.cores import usable_cores
from lnt.data.pretrained.sentence_encoder import SentenceEncoder
from lnt.data.pretrained.sources import load_encoder

_AT_ONCE = 256
_FEW_TEXTS = 8
"""So few texts are embedded sooner than the cache is written or a thread is started."""
_MOST_CACHED = 1_000_000
"""The most vectors that the cache holds. The oldest are removed first."""


def embed(
    encoder: SentenceEncoder | str, texts: Sequence[str], progress: Callable[[float], None] = lambda done: None
) -> NDArray[np.float32]:
    """A vector of length 1 for each text, in shape (texts, width). `encoder` may be a name in LNT_ENCODERS."""
    encoder = load_encoder(encoder) if isinstance(encoder, str) else encoder
    vectors = np.empty((len(texts), encoder.width), np.float32)
    if len(texts) <= _FEW_TEXTS:
        for row, text in enumerate(texts):
            vectors[row] = encoder.embed(text)
        return vectors
    # Another version of the runtime may round differently, and a cached vector must equal a fresh one.
    source = f"{encoder.digest}\n{encoder.runtime_version}"
    with closing(_open_cache()) as cache, _thread_pool() as threads:
        for start in range(0, len(texts), _AT_ONCE):
            part = texts[start : start + _AT_ONCE]
            keys = [hashlib.sha256(f"{source}\n{text}".encode()).digest() for text in part]
            found = _look_up(cache, keys)
            missing = {key: text for key, text in zip(keys, part, strict=True) if key not in found}
            computed = dict(zip(missing, threads.map(encoder.embed, missing.values()), strict=True))
            _store(cache, computed)
            found |= computed
            vectors[start : start + len(part)] = [found[key] for key in keys]
            progress((start + len(part)) / len(texts))
    return vectors


@contextmanager
def _thread_pool() -> Iterator[ThreadPoolExecutor]:
    """A thread for each core that this process may use. They end with the call, so the process can fork afterwards."""
    limit = os.environ.get("OMP_NUM_THREADS", "")
    threads = ThreadPoolExecutor((int(limit) if limit.isdecimal() else 0) or usable_cores())
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)


def _open_cache() -> sqlite3.Connection:
    """The cache only saves time, so a read-only home, a full disk or a damaged file must not stop a prediction."""
    from lnt.settings import Settings  # It is slow to import, and most models have no encoder.

    try:
        home = Settings().home.expanduser()
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        cache = sqlite3.connect(home / "embeddings.db", timeout=60)
    except (OSError, sqlite3.Error):
        cache = sqlite3.connect(":memory:")
    with suppress(sqlite3.Error):
        cache.execute("CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB NOT NULL)")
    return cache


def _look_up(cache: sqlite3.Connection, keys: list[bytes]) -> dict[bytes, NDArray[np.float32]]:
    with suppress(sqlite3.Error):
        rows = cache.execute(f"SELECT key, vector FROM vectors WHERE key IN ({','.join('?' * len(keys))})", keys)
        return {key: np.frombuffer(vector, "<f4") for key, vector in rows}
    return {}


def _store(cache: sqlite3.Connection, vectors: dict[bytes, NDArray[np.float32]]) -> None:
    if not vectors:
        return
    rows = [(key, vector.astype("<f4").tobytes()) for key, vector in vectors.items()]
    with suppress(sqlite3.Error), cache:
        cache.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", rows)
        cache.execute("DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [_MOST_CACHED])
