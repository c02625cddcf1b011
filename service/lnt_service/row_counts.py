"""Counting the rows of a request for predictions without reading them, in order to choose its process.

A count decides only where a request runs, so it need not be exact. That of a faulty request is 0, which gets it
refused soonest.
"""

import io
import re
from contextlib import suppress
from itertools import islice

import polars as pl
from pydantic_core import from_json

from lnt.errors import NotFoundError
from lnt.spec.prediction import CSV, PARQUET
from lnt.store import Store, datasets

_ROWS = re.compile(rb'"rows"\s*:\s*\[')
# A quote within a JSON string has a backslash before it, so braces in the text of a cell seldom match this.
_NEXT_ROW = re.compile(rb'\}\s*,\s*\{(?=\s*["}])')


def count_in_text(body: bytes, media_type: str, at_most: int) -> int | None:
    """This is quick enough for the API's own process. It returns None for a request that needs `look_up`."""
    if media_type == CSV:
        return min(max(body.count(b"\n", 0, -1), body.count(b"\r", 0, -2)), at_most)
    if media_type == PARQUET or not _ROWS.search(body):
        return None
    return 1 + sum(1 for _ in islice(_NEXT_ROW.finditer(body), at_most - 1))


def look_up(store: Store, body: bytes, media_type: str) -> int:
    """The number of rows that a Parquet file's footer or a dataset's record states. This runs in a pool process."""
    with suppress(pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, NotFoundError, ValueError):
        if media_type == PARQUET:
            return pl.scan_parquet(io.BytesIO(body)).select(pl.len()).collect().item()
        match from_json(body):
            case {"dataset": str(id)} if id.isalnum():
                return datasets.summary(store, id).rows
    return 0
