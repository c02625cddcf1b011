"""Which workers are alive."""

from sqlalchemy import delete, func, insert, select

from lnt.store.database import Database, Now
from lnt.store.tables import workers


def announce(database: Database, id: str, seconds: float) -> None:
    """Count a worker as alive for this much longer. With 0, it has left."""
    with database.write() as connection:
        connection.execute(delete(workers).where((workers.c.id == id) | (workers.c.alive_until < Now() - 3_600)))
        if seconds:
            connection.execute(insert(workers).values(id=id, alive_until=Now() + seconds))


def alive(database: Database) -> int:
    with database.read() as connection:
        return connection.execute(select(func.count()).where(workers.c.alive_until > Now())).scalar_one()
