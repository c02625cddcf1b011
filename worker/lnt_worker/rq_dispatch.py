"""Waking workers through Redis and RQ.

Each RQ job is only a wake-up that tells a worker to claim the next job from the database. So a lost wake-up delays a
job by a second or so, and an extra one costs a single query.
"""

import logging
import threading
from typing import Self

from redis import Redis, RedisError
from redis.backoff import NoBackoff
from redis.retry import Retry
from rq import Queue
from rq.serializers import JSONSerializer

from lnt.errors import InputError, UnavailableError
from lnt.store import jobs
from lnt.store.database import Database

MAX_WAKE_UPS = 256
REDIS_SECONDS = 3
"""How long Redis may take to answer."""

_WAKE_UP = Queue.prepare_data("run_next_job", timeout=-1, result_ttl=0, failure_ttl=60)
_CHECK_SECONDS = 2

log = logging.getLogger(__name__)


def open_queue(redis_url: str, name: str) -> Queue:
    try:
        redis = Redis.from_url(
            redis_url, socket_timeout=REDIS_SECONDS, socket_connect_timeout=REDIS_SECONDS, retry=Retry(NoBackoff(), 0)
        )
    except ValueError:
        raise InputError("LNT_REDIS_URL: write redis://HOST:PORT/NUMBER, or rediss:// for TLS") from None
    return Queue(name, connection=redis, serializer=JSONSerializer)


def send_wake_ups(queue: Queue, database: Database) -> None:
    """Add wake-ups until Redis holds one for each queued job that any worker can take, up to MAX_WAKE_UPS."""
    pending = queue.count
    if pending < MAX_WAKE_UPS and (missing := jobs.count_queued(database, MAX_WAKE_UPS) - pending) > 0:
        queue.enqueue_many([_WAKE_UP] * missing)


class RqDispatcher:
    """Sends the API's wake-ups from a background thread, so that no request waits for Redis or fails with it."""

    def __init__(self, queue: Queue, database: Database) -> None:
        self._queue = queue
        self._database = database
        self._woken = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._dispatch, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self.wake()
        self._thread.join()
        self._queue.connection.close()

    def wake(self) -> None:
        self._woken.set()

    def _dispatch(self) -> None:
        while not self._closing.is_set():
            try:
                send_wake_ups(self._queue, self._database)
            except (RedisError, UnavailableError) as error:
                log.warning("workers cannot be woken through Redis", extra={"cause": str(error)})
                self._closing.wait(_CHECK_SECONDS)
            self._woken.wait(_CHECK_SECONDS)
            self._woken.clear()
