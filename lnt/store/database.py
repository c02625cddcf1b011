"""Connections, transactions and the database's clock, on SQLite and on Postgres."""

import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from zlib import crc32

from sqlalchemy import URL, Connection, Double, create_engine, event, exc, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from lnt.errors import InputError, UnavailableError

IDLE_TRANSACTION_SECONDS = 10
"""Postgres ends a transaction that is idle for this long. Otherwise a frozen process would keep its locks for ever."""

# These detect an unreachable server within seconds. TCP's defaults would wait for a quarter of an hour.
_POSTGRES_OPTIONS = {"connect_timeout": "5", "tcp_user_timeout": "10000", "keepalives_idle": "10"}


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, which is the only clock that all machines share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_in_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _now_in_postgres(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)"


class Database:
    """Safe to share between threads. A process that forks must not use it in the child.

    Any call raises an UnavailableError if the database is unreachable or its disk is full. A write that raised
    one may still have committed.
    """

    def __init__(self, location: str | Path) -> None:
        url = URL.create("sqlite", database=str(location)) if isinstance(location, Path) else _parse(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = create_engine(url, pool_size=10, max_overflow=30, pool_pre_ping=not self.is_sqlite)
        event.listen(self.engine, "connect", _configure_sqlite if self.is_sqlite else _configure_postgres)
        event.listen(self.engine, "handle_error", _explain_outage)

    def read(self) -> Connection:
        """A connection outside any transaction, where each statement sees the latest commit."""
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits if the block ends without an error. Keep it short."""
        with self.engine.begin() as connection:
            # Take SQLite's write lock now. A transaction that asks for it after reading fails instead of waiting.
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection that sees the database as it was when it was opened, and blocks no writer."""
        if not self.is_sqlite:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                yield connection
            return
        with tempfile.TemporaryDirectory() as folder:
            with self.read() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (f"{folder}/copy.db",))
            with closing(Database(Path(folder, "copy.db"))) as copy, copy.read() as connection:
                yield connection

    def close(self) -> None:
        self.engine.dispose()


def advisory_lock(connection: Connection, name: str) -> None:
    """Lock this name until the transaction ends. SQLite needs no such lock, as it allows only one writer at a time."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SELECT pg_advisory_xact_lock(%s)", (crc32(f"lnt {name}".encode()),))


def _parse(location: str) -> URL:
    # The URL is never echoed, as it may hold a password.
    unusable = InputError("LNT_DATABASE_URL: write postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///PATH")
    try:
        url = make_url(location)
    except (exc.ArgumentError, ValueError):
        raise unusable from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRES_OPTIONS, **url.query})
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise unusable


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None
    # WAL mode is avoided, because before SQLite 3.51.3 it can lose a commit when several processes write.
    for pragma in ("busy_timeout = 30000", "foreign_keys = ON", "journal_mode = TRUNCATE"):
        connection.execute(f"PRAGMA {pragma}")


def _configure_postgres(connection: Any, _: Any) -> None:
    connection.autocommit = True
    connection.execute(f"SET idle_in_transaction_session_timeout = '{IDLE_TRANSACTION_SECONDS}s'")


def _explain_outage(context: ExceptionContext) -> None:
    # SQLite reports a damaged file as a plain DatabaseError.
    outage = context.is_disconnect or type(context.sqlalchemy_exception) in (exc.OperationalError, exc.DatabaseError)
    if not outage or context.is_pre_ping:
        return
    cause = context.original_exception
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "53100"):
        raise UnavailableError("the database cannot write, as its disk is full or failing", str(cause))
    raise UnavailableError("the database is not answering", str(cause))
