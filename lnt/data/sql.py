"""Reading a table from a SQL query. Only the commands and the library do this: the service opens no address."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from types import NoneType
from typing import Any
from urllib.parse import quote

import polars as pl
from sqlalchemy import URL, Connection, NullPool, create_engine, exc, make_url

from lnt.data.files.frames import as_frame
from lnt.data.files.raw_parts import rows_in_part
from lnt.data.files.sizes import check_size
from lnt.errors import InputError

_EXAMPLES = "postgresql://USER@HOST/DATABASE or sqlite:///PATH"
_NATIVE_TYPES = (set[type](), {int}, {date}, {datetime})
_AT_SIGN_AFTER_PASSWORD = re.compile(r"[^:]*://[^:/]*:[^@]*@.*@")
_FIRST_ROWS = 100
"""The first part is short, and each part shows how many rows will fit in the next."""


def read_sql(query: str, url: str | None = None) -> pl.DataFrame:
    """The rows that a query gives. `url` names the database, as SQLAlchemy does, and defaults to LNT_SQL_URL."""
    frames, rows = [], 0
    for frame in query_parts(query, url):
        frames.append(frame)
        check_size(rows := rows + frame.height, frame.width)
    return pl.concat(frames, how="vertical_relaxed")


def query_parts(query: str, url: str | None = None) -> Iterator[pl.DataFrame]:
    """The rows, a part at a time. The query runs once, in a transaction that is never committed."""
    with _connection(url) as connection:
        # With `no_parameters`, a `%` or a `:` in the query is not taken for a placeholder.
        result = connection.execution_options(stream_results=True, no_parameters=True).exec_driver_sql(query)
        if not result.returns_rows:
            raise InputError("the SQL gives no table; write one SELECT statement")
        names = list(result.keys())
        if repeated := [name for name in names if names.count(name) > 1]:
            raise InputError(f"the query has two columns named {repeated[0]!r}; rename one with AS")
        if not (rows := result.fetchmany(_FIRST_ROWS)):
            raise InputError("the query gives no rows")
        while rows:
            yield (frame := as_frame(dict(zip(names, map(_column, zip(*rows, strict=True)), strict=True))))
            rows = result.fetchmany(rows_in_part(frame.width, frame.estimated_size() / len(rows)))


def _column(values: Sequence[Any]) -> Any:
    kinds = set(map(type, values)) - {NoneType}
    if kinds in _NATIVE_TYPES:
        return pl.Series(values)
    if kinds == {Decimal}:
        # As text, 1.234 could be taken for over a thousand. A long whole number may be an id, which must stay exact.
        if all(value is None or (value.is_finite() and value == value.to_integral_value()) for value in values):
            return [value if value is None else int(value) for value in values]
        return [value if value is None else float(value) for value in values]
    if kinds & {list, dict, bytes, memoryview}:
        return [None if value is None else _as_text(value) for value in values]
    return values


def _as_text(value: Any) -> str:
    """An array is joined as a file's lists are. Binary cells are written in hexadecimal."""
    if isinstance(value, list):
        return "|".join(map(str, value))
    return value.hex() if isinstance(value, bytes | memoryview) else str(value)


@contextmanager
def _connection(address: str | None) -> Iterator[Connection]:
    url = _parse(address or os.environ.get("LNT_SQL_URL"))
    try:
        engine = create_engine(url, poolclass=NullPool)
    except (exc.ArgumentError, ImportError, TypeError, ValueError):
        raise InputError(f"cannot use a {url.drivername!r} database; install its driver, or check its URL") from None
    if url.get_backend_name() == "postgresql":
        engine = engine.execution_options(postgresql_readonly=True)
    try:
        with engine.connect() as connection:
            yield connection
    except exc.SQLAlchemyError as error:
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        raise InputError(f"the database answered: {_without_password(cause, url)}") from None


def _parse(address: str | None) -> URL:
    """No error quotes the URL, since it may hold a password."""
    if not address:
        raise InputError(f"a query needs a database; set LNT_SQL_URL (--sql-url) to {_EXAMPLES}")
    try:
        url = make_url(address)
    except (exc.ArgumentError, ValueError):
        raise InputError(f"the database's URL cannot be read; write {_EXAMPLES}") from None
    # The rest of a password with an unescaped `@` would be taken for the host, and be quoted in the driver's error.
    if _AT_SIGN_AFTER_PASSWORD.match(address):
        raise InputError("the database's URL has two '@'; in a password, write '@' as %40")
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query={"connect_timeout": "10", **url.query})
    if url.get_backend_name() == "sqlite" and url.database:
        is_uri = "uri" in url.query and url.database.startswith("file:")
        url = url if is_uri else url.set(database=f"file:{quote(url.database)}")
        # In this mode, a query cannot change the file, and a wrong path does not create one.
        return url.update_query_dict({"mode": "ro", "uri": "true"})
    return url


def _without_password(text: str, url: URL) -> str:
    for password in filter(None, [url.password, *url.normalized_query.get("password", ())]):
        text = text.replace(password, "***")
    return text
