"""A queue on Postgres and RQ with one worker and with two, what workers cost those servers, and cancelling."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from statistics import median

import psutil

from benchmarks.harness import options, seconds
from lnt.store.tables import UNFINISHED
from tests.servers import PrivatePostgres, PrivateRedis
from tests.support import ENDLESS, Service, eventually, is_running, running_workers

TOY = {"rules": "multi_good", "hyperparameters": {"teacher": "fixed"}}
WATCH_SECONDS = 20


def cpu_seconds(server: psutil.Process) -> float:
    """Of a server with its children, living and dead."""
    return sum(sum(process.cpu_times()[:4]) for process in (server, *server.children(recursive=True)))


@contextmanager
def cost(servers: dict[str, psutil.Process], what: str, units: float) -> Iterator[None]:
    before = {name: cpu_seconds(server) for name, server in servers.items()}
    yield
    used = (f"{name} {1e3 * (cpu_seconds(server) - before[name]) / units:.1f}" for name, server in servers.items())
    print(f"CPU ms {what}: {', '.join(used)}")


def drain(service: Service, jobs: int) -> float:
    """Seconds from the first job's start to the last one's end."""
    for _ in range(jobs):
        service.submit(TOY)
    while any(service.get("/experiments", params={"status": s, "limit": 1}).json()["items"] for s in UNFINISHED):
        time.sleep(1)
    done = service.get("/experiments", params={"limit": jobs}).json()["items"]
    assert {item["status"] for item in done} == {"succeeded"}
    moments = [datetime.fromisoformat(item[field]) for item in done for field in ("started_at", "finished_at")]
    return (max(moments) - min(moments)).total_seconds()


@contextmanager
def warm_workers(service: Service, count: int, **settings: object) -> Iterator[list[psutil.Popen]]:
    with running_workers(count, **settings) as workers:
        eventually(lambda: service.get("/health").json()["workers"] == count)
        drain(service, count)
        yield workers


def cancel(service: Service, worker: psutil.Process, id: str) -> None:
    (child,) = worker.children()
    service.post(f"/experiments/{id}/cancel").raise_for_status()
    eventually(lambda: not is_running(child))


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--jobs", type=int, default=40)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, PrivatePostgres() as postgres, PrivateRedis() as redis:
        settings = {"home": Path(home), "database_url": postgres.url, "redis_url": redis.url, "log": Path(home, "log")}
        servers = {"Postgres": postgres.process, "Redis": redis.process}
        with Service(workers=0, **settings) as service:
            times: dict[int, list[float]] = {1: [], 2: []}
            for count in [1, 2] * given.rounds:
                with warm_workers(service, count, **settings):
                    times[count].append(drain(service, given.jobs))
            one, two = median(times[1]), median(times[2])
            print(f"{given.jobs} jobs: one worker {one:.2f} s, two {two:.2f} s, {one / two:.2f}x")

            with warm_workers(service, 1, **settings) as (worker,):
                with cost(servers, "for a toy job, from submission to result", given.jobs):
                    drain(service, given.jobs)
                with cost(servers, "for a second of an idle worker", WATCH_SECONDS):
                    time.sleep(WATCH_SECONDS)
                id = service.start_training(ENDLESS | {"seeds": list(range(100))})
                with cost(servers, "for a second of a long job", WATCH_SECONDS):
                    time.sleep(WATCH_SECONDS)
                print(f"a cancelled job's process ended after {seconds(lambda: cancel(service, worker, id)):.2f} s")


if __name__ == "__main__":
    main()
