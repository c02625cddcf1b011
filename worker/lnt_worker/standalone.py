"""`lnt worker`: an RQ worker while Redis answers, and one that asks the database for work while it does not."""

import logging
import signal
import time
from contextlib import suppress

from redis import RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import DequeueTimeout
from rq.job import Job
from rq.worker import WorkerStatus

from lnt.settings import Settings
from lnt.store.migrations import migrate
from lnt_worker.runner import IDLE_SECONDS, Worker
from lnt_worker.tickets import REDIS_SECONDS, open_queue, top_up

_RECONNECT_SECONDS = 3

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    """Run jobs until SIGTERM or SIGINT, and then hand the current one back."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    queue = open_queue(settings.redis_url, settings.queue_name) if settings.redis_url else None
    with Worker(settings, lambda: bool(signals)) as worker:
        # A worker may well be started before its database.
        worker.insist(lambda: migrate(worker.store.database))
        while not worker.stopping():
            if queue is not None:
                _take_tickets(worker, queue)
            _poll(worker, _RECONNECT_SECONDS)


def _take_tickets(worker: Worker, queue: Queue) -> None:
    """Returns when Redis fails or has forgotten this worker, or when it is time to stop."""
    try:
        TicketWorker(worker, queue).work(logging_level="WARNING")
    except RedisError as error:
        log.warning("Redis is not answering, so the database is polled", extra={"cause": str(error)})


def _poll(worker: Worker, seconds: float) -> None:
    until = time.monotonic() + seconds
    while time.monotonic() < until and not worker.stopping():
        if not worker.take_turn():
            time.sleep(IDLE_SECONDS)


class TicketWorker(SimpleWorker):
    """RQ's loop and registry round a Worker, which does its own forking, timing and retrying."""

    connection_timeout = REDIS_SECONDS

    def __init__(self, worker: Worker, queue: Queue) -> None:
        super().__init__([queue], connection=queue.connection, serializer="json")
        self._worker = worker
        self._queue = queue

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        """Unlike RQ's own, it keeps up the worker's rounds, and does not sit out an outage of Redis."""
        with suppress(RedisError):
            self.set_state(WorkerStatus.IDLE)
            while not self._worker.stopping() and self.connection.hexists(self.key, "birth"):
                self.heartbeat()
                self._worker.make_rounds()
                with self._worker.tolerating_outage():
                    top_up(self._queue, self._worker.store.database)
                with suppress(DequeueTimeout):
                    return Queue.dequeue_any(self.queues, 1, connection=self.connection, serializer=self.serializer)
        return None

    def execute_job(self, job: Job, queue: Queue) -> None:
        """What the ticket holds is never read, so nothing that is written to Redis can run code here."""
        with self.connection.pipeline() as pipeline:
            self.set_state(WorkerStatus.BUSY, pipeline)
            pipeline.lrem(queue.intermediate_queue_key, 1, job.id)
            pipeline.delete(job.key)
            pipeline.execute()
        self._worker.take_turn()

    def subscribe(self) -> None:
        """RQ would listen for commands in a thread, and a process that forks should have none."""

    def _install_signal_handlers(self) -> None:
        """RQ's own would wait for the job to end, rather than hand it back."""
