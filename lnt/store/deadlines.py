"""How long lnt waits for its stores, before it reports an outage."""

S3_SECONDS = 10
"""For each request, or for the next bytes of a download."""
STATEMENT_SECONDS = 20
"""For each statement on Postgres, other than those of migrations and backups."""
IDLE_TRANSACTION_SECONDS = 10
"""Postgres ends a transaction that is idle for this long. Otherwise a frozen process would keep its locks for ever."""

_SLOWEST_BYTES_PER_SECOND = 128 << 10


def transfer_seconds(size: int) -> float:
    """The extra time that is allowed for sending this many bytes."""
    return size / _SLOWEST_BYTES_PER_SECOND
