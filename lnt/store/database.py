"""Connections, transactions and the database's clock, on SQLite and on Postgres."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from sqlalchemy import URL, Connection, Double, create_engine, event, exc, make_url
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from lnt.errors import DiskFullError, InputError, UnavailableError
from lnt.store import deadlines
from lnt.store.scratch import scratch_folder

RESERVE_BYTES = 2 << 20
_OLDEST_SQLITE = (3, 35)  # The first with RETURNING.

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

    Any call raises an UnavailableError if the database is unreachable, silent, read-only or full. A write that
    raised one may still have committed.
    """

    def __init__(self, location: str | Path) -> None:
        url = URL.create("sqlite", database=str(location)) if isinstance(location, Path) else _parse(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.engine = create_engine(url, pool_size=10, max_overflow=30, pool_pre_ping=not self.is_sqlite)
        if self.is_sqlite:
            _require_recent_sqlite()
            event.listen(self.engine, "connect", _configure_sqlite)
        else:
            event.listen(self.engine, "do_connect", _connect_to_postgres)
        event.listen(self.engine, "handle_error", _explain_outage)

    def read(self) -> Connection:
        """A connection outside any transaction, where each statement sees the latest commit."""
        return self.engine.connect()

    @contextmanager
    def write(self, *, slow: bool = False) -> Iterator[Connection]:
        """A transaction that commits if the block ends without an error. Keep it short.

        A `slow` one, such as a migration, may take as long as it needs.
        """
        # Take SQLite's write lock now. A transaction that asks for it after reading fails instead of waiting.
        with self._transaction("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN", slow) as connection:
            yield connection

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """A connection that sees the database as it was when it was opened, and blocks no writer."""
        if not self.is_sqlite:
            with self._transaction("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", slow=True) as connection:
                connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
                yield connection
            return
        with scratch_folder() as folder:
            with self.read() as connection:
                connection.exec_driver_sql("VACUUM INTO ?", (str(folder / "copy.db"),))
            with closing(Database(folder / "copy.db")) as copy, copy.read() as connection:
                yield connection

    @contextmanager
    def _transaction(self, begin: str, slow: bool) -> Iterator[Connection]:
        if not self.is_sqlite:
            # The setting is local to the transaction, because behind a pooler other programs share the session.
            begin += f"; SET LOCAL idle_in_transaction_session_timeout = '{deadlines.IDLE_TRANSACTION_SECONDS}s'"
        with self.engine.begin() as connection:
            connection.exec_driver_sql(begin)
            with nullcontext() if self.is_sqlite or not slow else _without_deadline(connection):
                yield connection

    def keep_reserve(self) -> None:
        """Set disk space aside for SQLite, which cannot even delete a row without room for its journal."""
        if self.is_sqlite:
            with suppress(OSError), self._reserve.open("ab") as file:
                # A file system that compresses would need no room for zeros.
                file.write(os.urandom(max(RESERVE_BYTES - file.tell(), 0)))

    def release_reserve(self) -> None:
        if self.is_sqlite:
            with suppress(OSError):
                self._reserve.unlink()

    @property
    def _reserve(self) -> Path:
        return Path(f"{self.engine.url.database}-reserve")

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


def _require_recent_sqlite() -> None:
    import sqlite3  # A service on Postgres runs even on a Python that was built without it.

    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise InputError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and lnt needs {'.'.join(map(str, _OLDEST_SQLITE))} or "
            "later; use a Python with a newer one, such as conda-forge's, or set LNT_DATABASE_URL to a Postgres"
        )


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None
    # WAL mode is avoided, because before SQLite 3.51.3 it can lose a commit when several processes write.
    # On macOS a commit survives a power cut only with `fullfsync`, which other systems ignore.
    for pragma in ("busy_timeout = 30000", "foreign_keys = ON", "journal_mode = TRUNCATE", "fullfsync = ON"):
        connection.execute(f"PRAGMA {pragma}")


def _connect_to_postgres(_: Any, __: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
    from lnt.store import postgres  # A service on SQLite starts sooner without psycopg.

    return postgres.connect(*arguments, **options)


@contextmanager
def _without_deadline(connection: Connection) -> Iterator[None]:
    timed: Any = connection.connection.driver_connection
    timed.has_deadline = False
    try:
        yield
    finally:
        timed.has_deadline = True


def _explain_outage(context: ExceptionContext) -> None:
    cause = context.original_exception
    # SQLAlchemy also counts Ctrl-C and SystemExit as lost connections.
    if context.is_pre_ping or not isinstance(cause, Exception):
        return
    code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None) or ""
    if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "53100"):
        raise DiskFullError("the database cannot write, as its disk is full or failing", str(cause))
    if code == "25006" or code.startswith("SQLITE_READONLY"):
        # After a failover, only a new connection can reach the server that now takes writes.
        context.is_disconnect = code == "25006"
        raise UnavailableError("the database is read-only", str(cause))
    if code in ("42501", "3F000"):
        raise UnavailableError(
            "lnt's database role lacks a privilege; it must own lnt's tables, and be allowed to create them "
            "(GRANT USAGE, CREATE ON SCHEMA public TO the role)",
            str(cause).partition("\n")[0],
        )
    # SQLite reports a damaged file as a plain DatabaseError.
    if context.is_disconnect or type(context.sqlalchemy_exception) in (exc.OperationalError, exc.DatabaseError):
        raise UnavailableError("the database is not answering", str(cause))
