"""Connections, transactions and the database's clock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zlib import crc32

from sqlalchemy import URL, Connection, Double, create_engine, event, func, select
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement


class Now(FunctionElement[float]):
    """Seconds since 1970 by the database's clock, the only one that all machines share."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _now_in_sqlite(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _now_in_postgres(*_: Any, **__: Any) -> str:
    return "CAST(EXTRACT(EPOCH FROM clock_timestamp()) AS DOUBLE PRECISION)"


class Database:
    """Safe to share between threads. A process that forks must not use it in the child."""

    def __init__(self, location: str | Path) -> None:
        url = URL.create("sqlite", database=str(location)) if isinstance(location, Path) else location
        self.engine = create_engine(url, pool_size=10, max_overflow=40)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits if the block ends without an error. Keep it short."""
        with self.engine.begin() as connection:
            if self.is_sqlite:
                # A transaction that first reads cannot wait for the write lock later; it fails at once.
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def close(self) -> None:
        self.engine.dispose()


def take_turns(connection: Connection, topic: str) -> None:
    """Wait for any other write transaction that named this topic to end. On SQLite, all writers take turns."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(crc32(f"lnt {topic}".encode()))))


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None
    # Not WAL: before SQLite 3.51.3 it can lose a commit when several processes write.
    for pragma in ("busy_timeout = 30000", "foreign_keys = ON", "journal_mode = TRUNCATE"):
        connection.execute(f"PRAGMA {pragma}")
