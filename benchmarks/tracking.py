"""Creating a run, reading a long history and reading a sorted page, beside MLflow's tracking server."""

import json
import random
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import httpx

from benchmarks.harness import options
from benchmarks.side_by_side import in_turns, mlflow_server
from lnt.spec.distill import DistillExperiment
from lnt.store import experiments, jobs
from lnt.store.jobs import Completion
from tests.servers import postgres_database
from tests.support import QUICK, Service, opened_store

FIGURES = ("model_accuracy", "baseline_accuracy", "gain")
POINTS = 10_000
PAGE = 100
WARM_UP = 3
MLFLOW = "/api/2.0/mlflow"
OUR_PAGE = f"/experiments?sort=-model_accuracy&limit={PAGE}"


def figures(runs: int) -> list[dict[str, float]]:
    chance = random.Random(0)
    return [{name: chance.random() for name in FIGURES} for _ in range(runs)]


def curve() -> list[float]:
    return [1 / (step + 3) for step in range(POINTS)]


@contextmanager
def filled_lnt(database_url: str, runs: int) -> Iterator[tuple[int, str]]:
    """A service's port, and its run with the long history. A point has six figures, where MLflow's has one."""
    columns = ("distill_weight", "supervised_loss", "distill_loss", "model_accuracy", "baseline_accuracy")
    history = [{"epoch": step, **dict.fromkeys(columns, value)} for step, value in enumerate(curve())]
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        with opened_store(home=home, database_url=database_url) as store:
            with store.database.write() as connection:
                job = jobs.add(connection)
                ids = [
                    experiments.insert_experiment(connection, job, DistillExperiment(name=f"run {n}"))
                    for n in range(runs)
                ]
            endings = {id: Completion(columns=own) for id, own in zip(ids, figures(runs), strict=True)}
            endings[ids[0]].documents["history"] = json.dumps(history)
            jobs.finish(store.database, jobs.claim(store.database, 60), endings)
        with Service(home, workers=0, database_url=database_url, log=home / "log") as service:
            yield service.base_url.port, ids[0]


@contextmanager
def filled_mlflow(python: str, database_url: str, runs: int) -> Iterator[tuple[int, str]]:
    """The same for MLflow, with one process as lnt has, and none of its background jobs."""
    command = ["server", "--backend-store-uri", database_url.replace("postgresql:", "postgresql+psycopg2:")]
    with (
        mlflow_server(python, *command, "--workers", "1", MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false") as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}{MLFLOW}", trust_env=False, timeout=120) as client,
    ):

        def log(run: str, points: list[tuple[str, float, int]]) -> None:
            metrics = [{"key": key, "value": value, "step": step, "timestamp": step} for key, value, step in points]
            client.post("/runs/log-batch", json={"run_id": run, "metrics": metrics}).raise_for_status()

        for number, own in enumerate(figures(runs)):
            created = client.post("/runs/create", json={"experiment_id": "0", "run_name": f"run {number}"})
            log(run := created.json()["run"]["info"]["run_id"], [(key, value, 0) for key, value in own.items()])
        points = [("loss", value, step) for step, value in enumerate(curve())]
        for start in range(0, POINTS, 1_000):
            log(run, points[start : start + 1_000])
        yield port, run


def fetch(connection: HTTPConnection, path: str, body: object = None) -> bytes:
    """Through the lightest client there is, since its time counts on both sides."""
    content = None if body is None else json.dumps(body).encode()
    connection.request("POST" if content else "GET", path, content, {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = response.read()
    assert response.status in (200, 202), answer
    return answer


def milliseconds(count: int, *requests: tuple[Any, ...], items: int | None = None) -> list[float]:
    """The median time of each request, given as its port, path and body. Each answer must list `items` things."""
    actions: list[Callable[[], bytes]] = [
        partial(fetch, HTTPConnection("127.0.0.1", port), *request) for port, *request in requests
    ]
    for action in actions if items else ():
        assert [len(part) for part in json.loads(action()).values() if isinstance(part, list)] == [items]
    return [1e3 * time for time in in_turns(*([action] * (count + WARM_UP) for action in actions), warm_up=WARM_UP)]


def compare(new_database: Callable[[], str], python: str, runs: int) -> None:
    with (
        filled_lnt(new_database(), runs) as (ours, our_run),
        filled_lnt(new_database(), 10 * runs) as (larger, _),
        filled_mlflow(python, new_database(), runs) as (theirs, their_run),
    ):
        search = {"experiment_ids": ["0"], "order_by": ["metrics.model_accuracy DESC"], "max_results": PAGE}
        their_history = f"{MLFLOW}/metrics/get-history?run_id={their_run}&metric_key=loss&max_results={POINTS}"
        small, large = milliseconds(200, (ours, OUR_PAGE), (larger, OUR_PAGE), items=PAGE)
        results = {
            f"a sorted page of {PAGE}": milliseconds(
                25, (ours, OUR_PAGE), (theirs, f"{MLFLOW}/runs/search", search), items=PAGE
            ),
            f"a history of {POINTS:,} points": milliseconds(
                15, (ours, f"/experiments/{our_run}/history"), (theirs, their_history), items=POINTS
            ),
            "creating a run": milliseconds(
                200, (ours, "/experiments", QUICK), (theirs, f"{MLFLOW}/runs/create", {"experiment_id": "0"})
            ),
        }
    for name, (lnt, mlflow) in results.items():
        print(f"  {name}: lnt {lnt:.2f} ms, MLflow {mlflow:.2f} ms, {mlflow / lnt:.1f}x")
    print(
        f"  the page at {10 * runs:,} runs: {large:.2f} ms against {small:.2f} ms, {large / small:.2f} times the cost"
    )


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--runs", type=int, default=2_000)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    given = parser.parse_args()
    with ExitStack() as kept:
        kinds = {
            "sqlite": lambda: f"sqlite:///{kept.enter_context(tempfile.TemporaryDirectory())}/runs.db",
            "postgres": lambda: kept.enter_context(postgres_database()),
        }
        for kind in given.databases:
            print(f"{kind}, {given.runs:,} runs")
            compare(kinds[kind], given.peers, given.runs)


if __name__ == "__main__":
    main()
