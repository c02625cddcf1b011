"""Workers' heartbeats, which show how many workers are alive and how many GPUs they have."""

import socket

from sqlalchemy import delete, func, insert, select, update

from lnt.errors import InputError
from lnt.store.database import Database, Now
from lnt.store.tables import workers


def heartbeat(database: Database, id: str, seconds: float, gpus: int = 0) -> None:
    """Mark a worker on this machine as alive for this many seconds. A worker that is stopping passes 0."""
    with database.write() as connection:
        if connection.execute(update(workers).where(workers.c.id == id).values(alive_until=Now() + seconds)).rowcount:
            return
        long_gone = select(workers.c.id).where(workers.c.alive_until < Now() - 3_600)
        connection.execute(delete(workers).where(workers.c.id.in_(long_gone.with_for_update(skip_locked=True))))
        row = {"id": id, "host": socket.gethostname(), "alive_until": Now() + seconds, "gpus": gpus}
        connection.execute(insert(workers).values(row))


def count_alive(database: Database, *, on_this_machine: bool = False) -> int:
    query = select(func.count()).where(workers.c.alive_until > Now())
    if on_this_machine:
        query = query.where(workers.c.host == socket.gethostname())
    with database.read() as connection:
        return connection.execute(query).scalar_one()


def gpus_needed(device: str) -> int:
    """How many GPUs a worker must have for this device to be one of its own."""
    kind, _, index = device.partition(":")
    return int(index or 0) + 1 if kind == "cuda" else 0


def require_device(database: Database, device: str) -> None:
    """Refuse a GPU that no living worker can use. While no worker is alive, any may still come."""
    if not (needed := gpus_needed(device)):
        return
    with database.read() as connection:
        gpus = connection.scalar(select(func.max(workers.c.gpus)).where(workers.c.alive_until > Now()))
    if gpus is not None and gpus < needed:
        raise InputError(
            f"device {device!r} was asked for, but the workers can use {gpus} CUDA devices; "
            "use 'cpu' or 'auto', or check their NVIDIA driver and their build of torch",
            ("hyperparameters", "device"),
        )
