"""The process that `lnt worker` runs. It waits for work on Redis, and polls the database if Redis is not available."""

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
from lnt_worker.rq_dispatch import REDIS_SECONDS, open_queue, send_wake_ups
from lnt_worker.worker import IDLE_SECONDS, Worker

_RECONNECT_SECONDS = 3

log = logging.getLogger(__name__)


def work(settings: Settings) -> None:
    """Run jobs until SIGTERM or SIGINT, and then requeue the current one."""
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda received, _: signals.append(received))
    queue = open_queue(settings.redis_url, settings.queue_name) if settings.redis_url else None
    with Worker(settings, lambda: bool(signals)) as worker:
        # A worker may be started before its database is up.
        worker.retry_through_outage(lambda: migrate(worker.store.database))
        while not worker.stopping():
            if queue is not None:
                _work_from_redis(worker, queue)
            _poll(worker, _RECONNECT_SECONDS)


def _work_from_redis(worker: Worker, queue: Queue) -> None:
    """Returns when Redis fails or loses this worker's registration, or when it is time to stop."""
    try:
        RqWorker(worker, queue).work(logging_level="WARNING")
    except RedisError as error:
        log.warning("Redis is not answering, so the database is polled", extra={"cause": str(error)})


def _poll(worker: Worker, seconds: float) -> None:
    until = time.monotonic() + seconds
    while time.monotonic() < until and not worker.stopping():
        if not worker.run_next_job():
            time.sleep(IDLE_SECONDS)


class RqWorker(SimpleWorker):
    """Wraps a Worker in RQ's loop and worker registry. The Worker does the forking, time limits and retries itself."""

    connection_timeout = REDIS_SECONDS

    def __init__(self, worker: Worker, queue: Queue) -> None:
        super().__init__([queue], connection=queue.connection, serializer="json")
        self._worker = worker
        self._queue = queue

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        """Unlike RQ's version, this keeps up the database heartbeat, and returns at once if Redis fails."""
        with suppress(RedisError):
            self.set_state(WorkerStatus.IDLE)
            while not self._worker.stopping() and self.connection.hexists(self.key, "birth"):
                self.heartbeat()
                self._worker.heartbeat()
                # A job that needs a GPU gets no wake-up, since a worker without one might take that time after time.
                if self._worker.gpus and self._worker.run_next_job():
                    continue
                with self._worker.tolerating_outage():
                    send_wake_ups(self._queue, self._worker.store.database)
                with suppress(DequeueTimeout):
                    return Queue.dequeue_any(self.queues, 1, connection=self.connection, serializer=self.serializer)
        return None

    def execute_job(self, job: Job, queue: Queue) -> None:
        """The RQ job is only a wake-up. Its content is ignored, so nothing written to Redis can run code here."""
        with self.connection.pipeline() as pipeline:
            self.set_state(WorkerStatus.BUSY, pipeline)
            pipeline.lrem(queue.intermediate_queue_key, 1, job.id)
            pipeline.delete(job.key)
            pipeline.execute()
        self._worker.run_next_job()

    def subscribe(self) -> None:
        """Disabled, because RQ would listen for commands in a thread, and a process that forks must have no threads."""

    def _install_signal_handlers(self) -> None:
        """Disabled, because RQ's handlers would wait for the current job to end instead of requeuing it."""
