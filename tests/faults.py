"""Real training jobs on Postgres and RQ while their processes and servers are killed, paused and emptied.

Jobs go in batches. Each batch meets one fault in a worker or its child, and then one in the API, Redis or Postgres.
"""

import json
import random
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import psutil
import psycopg

import lnt
from lnt.store.tables import UNFINISHED
from tests.servers import PrivatePostgres, PrivateRedis
from tests.support import LNT, Service, eventually, launch, stop

# The database itself keeps the record, so that no commit can escape it.
AUDIT = """
CREATE TABLE endings (experiment text);
CREATE TABLE claims (job integer, attempt integer, at double precision);
CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO endings VALUES (NEW.id); RETURN NULL; END';
CREATE FUNCTION note_claim() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO claims VALUES (NEW.id, NEW.attempt, EXTRACT(EPOCH FROM clock_timestamp())); RETURN NULL; END';
CREATE TRIGGER ending AFTER UPDATE ON experiments FOR EACH ROW
    WHEN (NEW.status NOT IN ('queued', 'running')) EXECUTE FUNCTION note_ending();
CREATE TRIGGER claim AFTER UPDATE ON jobs FOR EACH ROW WHEN (NEW.attempt > OLD.attempt) EXECUTE FUNCTION note_claim();
"""


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    retries: int = 0
    takeovers: list[float] = field(default_factory=list)
    """Seconds from the death of a worker until its job was running again."""
    violations: list[str] = field(default_factory=list)


class Cluster(ExitStack):
    """An API, workers and servers of their own. As under Compose, whatever is killed is started again."""

    def __init__(self, workers: int, **settings: Any) -> None:
        super().__init__()
        self._size, self._settings = workers, settings
        self._logs: dict[psutil.Popen, Path] = {}
        self.deaths: list[tuple[int, int, float]] = []
        """The job and the attempt that each killed worker held, and when."""

    def __enter__(self) -> "Cluster":
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.postgres, self.redis = self.enter_context(PrivatePostgres()), self.enter_context(PrivateRedis())
        self._settings |= {"home": self.home, "database_url": self.postgres.url, "redis_url": self.redis.url}
        for _ in range(self._size):
            self._start_worker()
        self.api = self.enter_context(Service(workers=0, log=self.home / "api.log", **self._settings))
        with psycopg.connect(self.postgres.url) as database:
            database.execute(AUDIT)
        eventually(lambda: self.api.get("/health").json()["workers"] == self._size)
        return self

    def _start_worker(self) -> None:
        log = self.home / f"worker-{len(self._logs)}.log"
        self._logs[worker := launch([LNT, "worker"], log, **self._settings)] = log
        self.callback(stop, worker)

    def busy_worker(self) -> psutil.Popen | None:
        return next((worker for worker in self._logs if worker.poll() is None and worker.children()), None)

    def kill_child(self, worker: psutil.Popen) -> None:
        _signal_children(worker, signal.SIGKILL)

    def pause_child(self, worker: psutil.Popen) -> None:
        _signal_children(worker, signal.SIGSTOP)

    def kill_worker(self, worker: psutil.Popen) -> None:
        worker.kill()
        lines = self._logs[worker].read_text().splitlines()
        held = json.loads(next(line for line in reversed(lines) if '"job started"' in line))
        self.deaths.append((held["job"], held["attempt"], time.time()))
        self._start_worker()

    def terminate_worker(self, worker: psutil.Popen) -> None:
        worker.terminate()
        self._start_worker()

    def pause_worker(self, worker: psutil.Popen) -> None:
        """Until the batch is done, so it wakes with a result that another has already committed."""
        worker.suspend()

    def resume_workers(self) -> None:
        for worker in self._logs:
            if worker.poll() is None:
                worker.resume()

    def kill_api(self, _: float) -> None:
        self.api.process.kill()
        self.api.process.wait()
        self.api.process = self.api.launch()

    def pause_api(self, seconds: float) -> None:
        self.api.process.suspend()
        time.sleep(seconds)
        self.api.process.resume()

    def flush_redis(self, _: float) -> None:
        with self.redis.client() as client:
            client.flushall()

    def restart_redis(self, seconds: float) -> None:
        self.redis.restart(seconds)

    def restart_postgres(self, seconds: float) -> None:
        self.postgres.restart(seconds)

    def request(self, method: str, path: str, **arguments: Any) -> httpx.Response:
        """As a patient client: it repeats a request that met an outage, and accepts no other error."""

        def answered() -> httpx.Response | None:
            with suppress(httpx.TransportError):
                response = self.api.request(method, path, **arguments)
                return None if response.status_code == 503 else response.raise_for_status()
            return None

        return eventually(answered, seconds=120)


def _signal_children(worker: psutil.Popen, number: int) -> None:
    for child in worker.children():
        with suppress(psutil.NoSuchProcess):
            child.send_signal(number)


def _shuffled_forever(faults: list[Callable[[Any], None]], chance: random.Random) -> Iterator[Callable[[Any], None]]:
    while True:
        yield from chance.sample(faults, len(faults))


def _spec(number: int) -> dict[str, Any]:
    """Neighbours differ, so that a result which went to the wrong one would show."""
    rules = ("multi_good", "multi_mixed", "single_bad")[number % 3]
    return {"rules": rules, "seeds": [number // 10], "hyperparameters": {"teacher": "fixed"}}


@cache
def _undisturbed(spec: str) -> dict[str, Any]:
    return lnt.run(json.loads(spec)).metrics.model_dump()


def _submit_and_wait(cluster: Cluster, numbers: range) -> dict[int, str]:
    ids = {}
    for number in numbers:
        keyed = {"Idempotency-Key": str(number)}
        ids[number] = cluster.request("POST", "/experiments", json=_spec(number), headers=keyed).json()["id"]
        time.sleep(0.1)
    for id in ids.values():
        status = cluster.request("GET", f"/experiments/{id}/metrics", params={"wait": 100}).json()["status"]
        assert status not in UNFINISHED, f"experiment {id} is stuck"
    return ids


def run(jobs: int, batch: int, seed: int, workers: int, lease_seconds: float) -> Outcome:
    chance, outcome, ids, undisturbed = random.Random(seed), Outcome(), {}, {}
    with Cluster(workers, lease_seconds=lease_seconds) as it, ThreadPoolExecutor(1) as client:
        worker_faults = _shuffled_forever(
            [it.kill_child, it.pause_child, it.kill_worker, it.terminate_worker, it.pause_worker], chance
        )
        server_faults = _shuffled_forever(
            [it.kill_api, it.pause_api, it.flush_redis, it.restart_redis, it.restart_postgres], chance
        )
        for first, inner, outer in zip(range(0, jobs, batch), worker_faults, server_faults, strict=False):
            numbers = range(first, min(first + batch, jobs))
            done = client.submit(_submit_and_wait, it, numbers)
            victim = eventually(lambda done=done: it.busy_worker() or done.done())
            if victim is not True:
                inner(victim)
                outer(chance.uniform(0, lease_seconds / 2))
                outcome.faults.update([inner.__name__, outer.__name__])
            undisturbed |= {number: _undisturbed(json.dumps(_spec(number))) for number in numbers}
            ids |= done.result()
            it.resume_workers()
            eventually(lambda: not it.busy_worker())
        _audit(it, ids, undisturbed, outcome)
    return outcome


def _audit(cluster: Cluster, ids: dict[int, str], undisturbed: dict[int, Any], outcome: Outcome) -> None:
    for number, id in ids.items():
        metrics = cluster.request("GET", f"/experiments/{id}/metrics").json()
        if metrics != undisturbed[number]:
            outcome.violations.append(f"job {number} differs from an undisturbed run: {metrics['error']}")
        elif not cluster.api.get(f"/experiments/{id}/model").is_success:
            outcome.violations.append(f"job {number} has no model")
    with psycopg.connect(cluster.postgres.url) as database:
        stored = Counter(id for (id,) in database.execute("SELECT id FROM experiments"))
        endings = Counter(id for (id,) in database.execute("SELECT experiment FROM endings"))
        claims = {(job, attempt): at for job, attempt, at in database.execute("SELECT * FROM claims")}
    if not Counter(ids.values()) == stored == endings:
        outcome.violations.append(f"{len(ids)} accepted, {stored.total()} stored, {endings.total()} endings")
    outcome.retries = len(claims) - len(ids)
    outcome.takeovers = [claims[job, held + 1] - at for job, held, at in cluster.deaths if (job, held + 1) in claims]
