"""Telling a SQL query from the path of a table's file, wherever either may be given."""

import os
import re
from pathlib import Path

from lnt.errors import InputError
from lnt.spec.files import read_bytes

_QUERY = re.compile(r"\s*(select|with)\s.*\bfrom\b", re.IGNORECASE | re.DOTALL)
_FILE_NAME = re.compile(r"[^*=<>\n]*\.(csv|tsv|txt|jsonl?|ndjson|xls[xm]?|parquet|conll|npz|gz|zip|sql)", re.IGNORECASE)


def is_query(source: object) -> bool:
    """Whether this is the text of a query. A file such as `select few from many.csv` is not."""
    return isinstance(source, str) and bool(_QUERY.match(source)) and not _FILE_NAME.fullmatch(source)


def query_in(source: object, folder: Path = Path()) -> str | None:
    """The query that `source` is, or that it names with a path that ends in `.sql`."""
    if is_query(source):
        return str(source)
    if not isinstance(source, str | os.PathLike) or (path := Path(folder, source)).suffix.lower() != ".sql":
        return None
    try:
        return read_bytes(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"cannot read {str(path)!r}: {error}; save it as UTF-8 text") from None
