"""Connections to Postgres that stop waiting for a silent server, and that also work through a pooler."""

import time
from typing import Any, TypeVar

import psycopg
from psycopg.abc import PQGen

from lnt.errors import InputError
from lnt.store import deadlines

T = TypeVar("T")


class TimedConnection(psycopg.Connection[Any]):
    """TCP's keepalives do not notice a frozen server or a stalled proxy, since the kernel still answers for it."""

    has_deadline = True

    def wait(self, gen: PQGen[T], *args: Any, **kwargs: Any) -> T:
        return super().wait(self._until_deadline(gen) if self.has_deadline else gen, *args, **kwargs)

    def _until_deadline(self, operation: PQGen[T]) -> PQGen[T]:
        """psycopg resumes an operation when its socket is ready, and also several times a second while it is not."""
        last_traffic = time.monotonic()
        try:
            awaited = next(operation)
            while True:
                if ready := (yield awaited):
                    last_traffic = time.monotonic()
                elif time.monotonic() - last_traffic > deadlines.STATEMENT_SECONDS:
                    self.pgconn.finish()
                    raise psycopg.OperationalError(f"no answer within {deadlines.STATEMENT_SECONDS} s")
                awaited = operation.send(ready)
        except StopIteration as end:
            return end.value


def connect(*args: Any, **options: Any) -> TimedConnection:
    options.update(autocommit=True, client_encoding="utf8")
    connection = TimedConnection.connect(*args, **options)
    # SQL_ASCII stores whatever bytes it is given, so it can hold UTF-8 too.
    if (encoding := connection.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
        connection.close()
        raise InputError(
            f"LNT_DATABASE_URL: the database's encoding is {encoding}, which cannot hold all text; "
            "use one made with CREATE DATABASE lnt ENCODING 'UTF8' TEMPLATE template0"
        )
    # A pooler such as PgBouncer announces a made-up process id. It may give each transaction another server
    # connection, which would not have the statements that were prepared on the last one.
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    return connection
