"""Real jobs on Postgres and RQ while their processes and servers are killed, paused, emptied and filled.

Jobs go in batches, beside which a team labels, publishes and predicts. Each batch meets one fault in a worker or its
child, and then one in the API, Redis, Postgres or the file storage. After it, deletes race against other requests.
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
from typing import Any, Literal

import httpx
import psutil
import psycopg
import pytest

import lnt
from lnt.store import cleanup, deadlines
from lnt.store.backup import back_up, restore
from lnt.store.jobs import count_queued
from lnt.store.tables import UNFINISHED
from tests.races import race_deletes
from tests.servers import PrivatePostgres, PrivateRedis, PrivateS3, filled, set_read_only, small_disk
from tests.support import LNT, Service, eventually, launch, opened_store, stop
from tests.team_work import TeamWork

Storage = Literal["folder", "small disk", "S3"]

# The database itself keeps the record, so that no commit can escape it.
AUDIT = """
CREATE TABLE endings (experiment text);
CREATE TABLE claims (job integer, attempt integer, at double precision);
CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO endings VALUES (NEW.id); RETURN NULL; END';
CREATE FUNCTION note_claim() RETURNS trigger LANGUAGE plpgsql
    AS 'BEGIN INSERT INTO claims VALUES (NEW.id, NEW.attempt, EXTRACT(EPOCH FROM clock_timestamp())); RETURN NULL; END';
CREATE TRIGGER ending AFTER UPDATE OF status ON experiments FOR EACH ROW
    WHEN (NEW.status NOT IN ('queued', 'running')) EXECUTE FUNCTION note_ending();
CREATE TRIGGER ending AFTER UPDATE OF status ON batches FOR EACH ROW
    WHEN (NEW.status NOT IN ('queued', 'running')) EXECUTE FUNCTION note_ending();
CREATE TRIGGER claim AFTER UPDATE ON jobs FOR EACH ROW WHEN (NEW.attempt > OLD.attempt) EXECUTE FUNCTION note_claim();
"""


@dataclass
class Outcome:
    faults: Counter[str] = field(default_factory=Counter)
    jobs: int = 0
    retries: int = 0
    takeovers: list[float] = field(default_factory=list)
    """Seconds from the death of a worker until its job was running again, without those of a server's outage."""
    violations: list[str] = field(default_factory=list)


class Cluster(ExitStack):
    """An API, workers and servers of their own. As under Compose, whatever is killed is started again."""

    def __init__(self, workers: int, storage: Storage, **settings: Any) -> None:
        super().__init__()
        self._size, self._storage, self._settings = workers, storage, settings
        self.violations: list[str] = []
        self._logs: dict[psutil.Popen, Path] = {}
        self.deaths: list[tuple[int, int, float]] = []
        """The job and the attempt that each killed worker held, and when."""
        self.outages: list[tuple[float, float]] = []

    def __enter__(self) -> "Cluster":
        self.home = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.postgres, self.redis = self.enter_context(PrivatePostgres()), self.enter_context(PrivateRedis())
        self._settings |= {"home": self.home, "database_url": self.postgres.url, "redis_url": self.redis.url}
        environment = self.enter_context(pytest.MonkeyPatch.context())
        if self._storage == "S3":
            self.s3 = self.enter_context(PrivateS3())
            self.s3.point_clients_here(environment)
            self._settings["storage_url"] = "s3://lnt/faults"
        elif self._storage == "small disk":
            self.enter_context(small_disk(self.home / "files", megabytes=100))
        (self.home / "temporary").mkdir()
        environment.setenv("TMPDIR", str(self.home / "temporary"))
        self.store = self.enter_context(opened_store(**self._settings))
        for _ in range(self._size):
            self._start_worker()
        self.api = self.enter_context(Service(workers=0, log=self.home / "api.log", **self._settings))
        with psycopg.connect(self.postgres.url) as database:
            database.execute(AUDIT)
        eventually(lambda: self.request("GET", "/health").json()["workers"] == self._size)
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

    def freeze_postgres(self, seconds: float) -> None:
        with self.postgres.frozen():
            self._outage(deadlines.STATEMENT_SECONDS + seconds)

    def make_postgres_read_only(self, seconds: float) -> None:
        set_read_only(self.postgres.url, True)
        self._outage(seconds)
        set_read_only(self.postgres.url, False)

    def fill_disk(self, seconds: float) -> None:
        with filled(self.home / "files"):
            self._outage(seconds)

    def stall_s3(self, seconds: float) -> None:
        with self.s3.frozen():
            self._outage(2 * deadlines.S3_SECONDS + seconds)

    def restart_s3(self, seconds: float) -> None:
        self.s3.stop()
        self._outage(seconds)
        self.s3.start()
        self.s3.wait_for_writes()

    def _outage(self, seconds: float) -> None:
        """Wait for at least this long, during which `/health` must fail."""
        end = time.monotonic() + seconds
        time.sleep(0.5)
        if (status := self.api.get("/health").status_code) != 503:
            self.violations.append(f"/health gave {status} during an outage")
        time.sleep(max(end - time.monotonic(), 0))

    def server_faults(self) -> list[Callable[[float], None]]:
        """Faults that last as long as lnt's deadlines come only with S3, which the quick tests leave out."""
        faults = [self.kill_api, self.pause_api, self.flush_redis, self.restart_redis, self.restart_postgres]
        slow = [self.stall_s3, self.restart_s3, self.freeze_postgres]
        of_storage = {"folder": [], "small disk": [self.fill_disk], "S3": slow}[self._storage]
        return [*faults, self.make_postgres_read_only, *of_storage]

    def remove_leftovers_now(self) -> None:
        with psycopg.connect(self.postgres.url) as database:
            database.execute("UPDATE pending_removals SET due_at = 0")
        cleanup.remove_due(self.store)

    def errors_in_logs(self) -> list[str]:
        lines = (line for log in self.home.glob("*.log") for line in log.read_text().splitlines())
        errors = (line for line in lines if '"status": 500' in line or "Traceback" in line)
        # RQ logs a traceback when Redis goes away, and the worker then carries on without it.
        return [line[-600:] for line in errors if "redis.exceptions.ConnectionError" not in line]

    def request(self, method: str, path: str, also: int = 0, **arguments: Any) -> httpx.Response:
        """As a patient client: it repeats a request that met an outage, and accepts no other error but `also`."""

        def answered() -> httpx.Response | None:
            with suppress(httpx.TransportError):
                response = self.api.request(method, path, **arguments)
                if response.status_code != 503:
                    return response if response.status_code == also else response.raise_for_status()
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


def run(jobs: int, batch: int, seed: int, workers: int, lease_seconds: float, storage: Storage = "folder") -> Outcome:
    chance, outcome, ids, undisturbed = random.Random(seed), Outcome(), {}, {}
    with Cluster(workers, storage, lease_seconds=lease_seconds) as it, ThreadPoolExecutor(2) as clients:
        team = TeamWork(it.request)
        worker_faults = _shuffled_forever(
            [it.kill_child, it.pause_child, it.kill_worker, it.terminate_worker, it.pause_worker], chance
        )
        server_faults = _shuffled_forever(it.server_faults(), chance)
        for first, inner, outer in zip(range(0, jobs, batch), worker_faults, server_faults, strict=False):
            numbers = range(first, min(first + batch, jobs))
            done, teams_round = clients.submit(_submit_and_wait, it, numbers), clients.submit(team.one_round)
            victim = eventually(lambda done=done: it.busy_worker() or done.done())
            if victim is not True:
                inner(victim)
                started = time.time()
                outer(chance.uniform(0, lease_seconds / 2))
                it.outages.append((started, time.time()))
                outcome.faults.update([inner.__name__, outer.__name__])
            undisturbed |= {number: _undisturbed(json.dumps(_spec(number))) for number in numbers}
            ids |= done.result()
            teams_round.result()
            it.resume_workers()
            eventually(lambda: not it.busy_worker())
            if storage != "folder":
                outcome.violations += race_deletes(it.api, seed + first)
        outcome.violations += team.losses()
        eventually(lambda: not count_queued(it.store.database, 1) and not it.busy_worker())
        _audit(it, ids, undisturbed, outcome)
        outcome.violations += _unlike_its_backup(it)
        outcome.violations += _left_after_deleting_everything(it, wait=storage != "folder")
        outcome.violations += it.violations + it.errors_in_logs()
    return outcome


def _audit(cluster: Cluster, ids: dict[int, str], undisturbed: dict[int, Any], outcome: Outcome) -> None:
    for number, id in ids.items():
        metrics = cluster.request("GET", f"/experiments/{id}/metrics").json()
        if metrics != undisturbed[number]:
            outcome.violations.append(f"job {number} differs from an undisturbed run: {metrics['error']}")
        elif not cluster.api.get(f"/experiments/{id}/model").is_success:
            outcome.violations.append(f"job {number} has no model")
    with psycopg.connect(cluster.postgres.url) as database:
        rows = database.execute("SELECT id, idempotency_key FROM experiments UNION SELECT id, NULL FROM batches")
        keys = dict(rows.fetchall())
        endings = Counter(id for (id,) in database.execute("SELECT experiment FROM endings"))
        claims = {(job, attempt): at for job, attempt, at in database.execute("SELECT * FROM claims")}
    if {id for id, key in keys.items() if key and key.isdecimal()} != set(ids.values()):
        outcome.violations.append("the stored experiments are not the accepted ones")
    outcome.violations += [f"{id} ended {endings[id]} times" for id in {*keys, *endings} if endings[id] != 1]
    outcome.jobs = len({job for job, _ in claims})
    outcome.retries = len(claims) - outcome.jobs
    for job, held, died in cluster.deaths:
        if resumed := claims.get((job, held + 1)):
            away = sum(max(min(end, resumed) - max(start, died), 0) for start, end in cluster.outages)
            outcome.takeovers.append(resumed - died - away)


def _unlike_its_backup(cluster: Cluster) -> list[str]:
    """Once leftovers have been removed, the storage must hold exactly the files that a backup restores."""
    cluster.remove_leftovers_now()
    back_up(cluster.store, cluster.home / "backup.zip")
    with opened_store(home=cluster.home / "restored") as restored:
        restore(restored, cluster.home / "backup.zip")
        differing = set(restored.files.under("")) ^ set(cluster.store.files.under(""))
    return [f"{path} is stored or backed up, but not both" for path in differing]


def _left_after_deleting_everything(cluster: Cluster, wait: bool) -> list[str]:
    """Without `wait`, the removals that the service would make within a minute or so are brought forward."""
    for kind in ("batches", "models", "sweeps", "experiments", "projects", "datasets"):
        while items := cluster.request("GET", f"/{kind}").json()["items"]:
            for item in items:
                cluster.request("DELETE", f"/{kind}/{item.get('id') or item['name']}")
    with psycopg.connect(cluster.postgres.url, autocommit=True) as database:
        if not wait:
            cluster.remove_leftovers_now()
        eventually(lambda: not database.execute("SELECT * FROM pending_removals").fetchone(), seconds=180)
        left = [f"the row of job {id}" for (id,) in database.execute("SELECT id FROM jobs")]
    left += cluster.store.files.under("")
    left += [str(path) for path in (cluster.home / "temporary").rglob("*") if path.is_file()]
    return [f"{what} is left after deleting everything" for what in left]
