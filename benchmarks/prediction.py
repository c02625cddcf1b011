"""Predictions over HTTP beside `mlflow models serve`, in process beside scikit-learn, and from the command line."""

import asyncio
import io
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl
import psutil

from benchmarks import prediction_peer
from benchmarks.harness import options, run_peer, warm_service
from benchmarks.side_by_side import NO_TELEMETRY, in_turns, mlflow_server
from lnt.cores import usable_cores
from lnt.models.loading import read_model
from lnt.settings import DEFAULT_ENCODERS
from lnt_worker.thread_limits import thread_limits
from tests.support import Service, clean_environment

WARM_UP, CLIENTS, LABELS, LARGE_ROWS = 20, 16, 200, 100_000
ENCODER = DEFAULT_ENCODERS[0]
CASES = {"table": ("census", None), "text": ("trec", None), "encoder": ("trec", ENCODER)}
"""The folder under data/, and the text encoder."""
TRAIN = "import json, sys, lnt; lnt.run(json.loads(sys.argv[1])).model.save(sys.argv[2])"

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Endpoint:
    port: int
    path: str
    key: str
    """The field of a request that holds its rows."""

    def body(self, rows: Rows) -> bytes:
        return json.dumps({self.key: rows}, separators=(",", ":")).encode()

    def cpu_seconds(self) -> float:
        """Of the process that listens on the port, and all that it started."""
        listening = (each for each in psutil.net_connections() if each.status == psutil.CONN_LISTEN)
        process = psutil.Process(next(each.pid for each in listening if each.laddr.port == self.port))
        while (parent := process.parent()) and parent.pid != os.getpid():
            process = parent
        return sum(sum(each.cpu_times()[:2]) for each in (process, *process.children(recursive=True)))


def post(connection: HTTPConnection, path: str, body: bytes) -> bytes:
    """Through a light client, since its time counts on both sides."""
    connection.request("POST", path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    content = response.read()
    assert response.status == 200, content
    assert b'"predictions"' in content[:100]
    return content


def median_seconds(endpoints: list[Endpoint], rows: Rows) -> list[float]:
    """For one row."""
    with ExitStack() as stack:
        sides = []
        for endpoint in endpoints:
            connection = stack.enter_context(closing(HTTPConnection("127.0.0.1", endpoint.port)))
            sides.append([partial(post, connection, endpoint.path, endpoint.body([row])) for row in rows])
        return in_turns(*sides, warm_up=WARM_UP)


def under_load(endpoint: Endpoint, rows: Rows, seconds: float) -> tuple[float, float]:
    """The requests a second that many clients get, each sending one row at a time, and the CPU seconds of each."""
    head = f"POST {endpoint.path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n".encode()
    bodies = (endpoint.body([row]) for row in rows)
    requests = cycle([b"%sContent-Length: %d\r\n\r\n%s" % (head, len(body), body) for body in bodies])

    async def client(until: float) -> int:
        (reader, writer), answers = await asyncio.open_connection("127.0.0.1", endpoint.port), 0
        with closing(writer):
            while time.perf_counter() < until:
                writer.write(next(requests))
                headers = await reader.readuntil(b"\r\n\r\n")
                content = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", headers)[0]))
                assert headers.startswith(b"HTTP/1.1 200"), content
                answers += 1
        return answers

    async def clients() -> int:
        until = time.perf_counter() + seconds
        return sum(await asyncio.gather(*(client(until) for _ in range(CLIENTS))))

    def one_round() -> tuple[float, float]:
        cpu, start = endpoint.cpu_seconds(), time.perf_counter()
        answers = asyncio.run(clients())
        return answers / (time.perf_counter() - start), (endpoint.cpu_seconds() - cpu) / answers

    # The rate rises until each of the server's processes has started and loaded the model.
    rounds = [one_round(), one_round()]
    while rounds[-1][0] > 1.1 * rounds[-2][0]:
        rounds.append(one_round())
    return max(rounds)


@contextmanager
def large_client(endpoint: Endpoint, rows: Rows) -> Iterator[None]:
    """Send these rows again and again."""
    body, stop = endpoint.body(rows), threading.Event()

    def send() -> None:
        while not stop.is_set():
            post(connection, endpoint.path, body)

    with closing(HTTPConnection("127.0.0.1", endpoint.port)) as connection:
        post(connection, endpoint.path, body)
        (thread := threading.Thread(target=send)).start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def seconds_beside_large_client(endpoint: Endpoint, rows: Rows, large: Rows, seconds: float) -> tuple[float, float]:
    """The median time of one row alone, and beside the large client.

    A request is sent every 10 ms at most. Otherwise the many quick ones between two large requests would hide the rest.
    """

    def median() -> float:
        times, until = [], time.perf_counter() + seconds
        with closing(HTTPConnection("127.0.0.1", endpoint.port)) as connection:
            for body in cycle([endpoint.body([row]) for row in rows]):
                if (start := time.perf_counter()) > until:
                    break
                post(connection, endpoint.path, body)
                taken = time.perf_counter() - start
                # A slow answer also stands for the requests that would have been sent while it was awaited.
                times += [taken - skipped / 100 for skipped in range(int(taken * 100) + 1)]
                time.sleep(0.01)
        return float(pd.Series(times).median())

    alone = median()
    with large_client(endpoint, large):
        return alone, median()


def with_few_labels(folder: Path) -> pl.DataFrame:
    table = pl.read_csv(folder / "pool.csv", infer_schema=False)
    return table.with_columns(pl.when(pl.int_range(pl.len()) < LABELS).then("label"))


def trained(service: Service, folder: Path, encoder: str | None, with_rules: bool) -> str:
    """An experiment with default settings."""
    rules = json.loads((folder / "rules.json").read_text()) if with_rules else []
    data = {"dataset": service.upload(with_few_labels(folder)), "encoder": encoder}
    id = service.submit({"data": data, "rules": rules, "seeds": [0]})
    assert service.get(f"/experiments/{id}/metrics", params={"wait": 600}, timeout=610).json()["status"] == "succeeded"
    return id


def shape_of(model: Any) -> dict[str, Any]:
    """What the peer's pipeline has to copy."""
    encoders = [each.encoder for each in model.featurizer.encoders if hasattr(each, "encoder")]
    hidden = [len(layer.bias) for layer in model.layers[:-1]]
    return {"types": dict(model.columns), "hidden": hidden, "encoder": next(iter(encoders), None)}


@contextmanager
def served_pipeline(python: str, table: Path, shape: dict[str, Any]) -> Iterator[list[Endpoint]]:
    """Two servers of the pipeline: one with MLflow's defaults, and one with a process of one thread for each core."""
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        print(f", {run_peer(python, Path(prediction_peer.__file__), table, json.dumps(shape), model):,} in the peer")
        serve = partial(mlflow_server, python, "models", "serve", "-m", model, "--env-manager", "local")
        with serve() as plain, serve("--workers", usable_cores(), **thread_limits(1)) as on_all_cores:
            yield [Endpoint(port, "/invocations", "dataframe_records") for port in (plain, on_all_cores)]


def compare_servers(ours: dict[str, Endpoint], peers: list[Endpoint], rows: Rows, seconds: float) -> None:
    """MLflow's figure is always that of its better server."""
    endpoints = [*ours.values(), *peers]
    # Loading a model can take longer than the other servers keep an idle connection, so this comes first.
    rates, cpu = zip(*(under_load(endpoint, rows, seconds) for endpoint in endpoints), strict=True)
    times = median_seconds(endpoints, rows)
    their_time, their_rate, their_cpu = min(times[len(ours) :]), max(rates[len(ours) :]), min(cpu[len(ours) :])
    for at, way in enumerate(ours):
        print(
            f"  {way}: one row {times[at] * 1e3:.2f} ms and {their_time * 1e3:.2f} ({their_time / times[at]:.1f}x); "
            f"{CLIENTS} clients {rates[at]:,.0f} a second and {their_rate:,.0f} ({rates[at] / their_rate:.1f}x); "
            f"CPU for each {cpu[at] * 1e3:.2f} ms and {their_cpu * 1e3:.2f} ({their_cpu / cpu[at]:.1f}x)"
        )


def compare_batches(model: Any, training: Path, batch: pd.DataFrame) -> None:
    pipeline = prediction_peer.fitted_pipeline(prediction_peer.read_table(training), **shape_of(model))
    calls = (
        partial(pipeline.predict_proba, batch),
        partial(model.predict_proba, batch),
        partial(model.predict_proba, pl.DataFrame(batch.to_dict("list"))),
    )
    theirs, *ours_by_frame = in_turns(*([call] * 3 for call in calls), warm_up=1)
    for frame, ours in zip(("pandas", "Polars"), ours_by_frame, strict=True):
        print(f"  {len(batch):,} rows from {frame}, in process: {ours:.3f} s and {theirs:.3f} ({theirs / ours:.1f}x)")


def compare_commands(released: str, folder: Path) -> None:
    """Each version predicts with a model that it trained itself, with default settings."""
    spec = {"data": {"dataset": "training.csv"}, "seeds": [0]}
    with tempfile.TemporaryDirectory() as scratch:
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, cwd=scratch, env=clean_environment())
        pl.read_csv(folder / "test.csv").head(10).drop("label").write_csv(Path(scratch, "rows.csv"))
        with_few_labels(folder).head(1_000).write_csv(Path(scratch, "training.csv"))
        sides = []
        for version, python in enumerate((sys.executable, released)):
            run([python, "-c", TRAIN, json.dumps(spec), f"{version}.zip"], stderr=subprocess.DEVNULL)
            sides.append([partial(run, [Path(python).with_name("lnt"), "predict", f"{version}.zip", "rows.csv"])] * 8)
        ours, theirs = in_turns(*sides, warm_up=1)
    print(f"  lnt predict on ten rows: {ours:.2f} s, and {theirs:.2f} in the earlier version ({theirs / ours:.1f}x)")


def compare(service: Service, case: str, given: Any) -> None:
    name, encoder = CASES[case]
    folder = given.shared.absolute() / "data" / name
    id, with_rules = (trained(service, folder, encoder, with_rules) for with_rules in (False, True))
    service.put(f"/models/{case}", json={"experiment": id}).raise_for_status()
    model = read_model(io.BytesIO(service.get(f"/experiments/{id}/model").content))
    assert shape_of(model)["encoder"] == encoder
    print(f"{name}, {encoder or 'no encoder'}: {model.featurizer.width:,} features in lnt", end="")

    training, test = folder / "pool.csv", prediction_peer.read_table(folder / "test.csv").drop(columns="label")
    rows = test.sample(given.requests + WARM_UP, replace=True, random_state=0).to_dict("records")
    # Neither table has that many rows, so both are drawn on, to repeat as little as possible.
    every = pd.concat([test, prediction_peer.read_table(training).drop(columns="label")])
    batch = every.sample(LARGE_ROWS, replace=True, random_state=0)
    by_id = Endpoint(service.base_url.port, f"/experiments/{id}/predict", "rows")
    ours = {
        "by id": by_id,
        "by name": replace(by_id, path=f"/models/{case}/predict"),
        "with rules, which the peer lacks": replace(by_id, path=f"/experiments/{with_rules}/predict"),
    }
    with served_pipeline(given.peers, training, shape_of(model)) as peers:
        compare_servers(ours, peers, rows, given.seconds)
        # The peer would take many minutes to embed so many rows.
        for side, endpoint in ({"lnt": by_id} | ({} if encoder else {"mlflow": peers[1]})).items():
            alone, beside = seconds_beside_large_client(endpoint, rows, batch.to_dict("records"), given.seconds)
            print(
                f"  {side}, one row beside {LARGE_ROWS:,}: {beside * 1e3:.2f} ms, {beside / alone:.1f} times its usual"
            )
    if not encoder:
        compare_batches(model, training, batch)
        if given.released:
            compare_commands(given.released, folder)


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--released", help="the Python of an environment that holds an earlier version of lnt")
    parser.add_argument("--requests", type=int, default=500, help="for the median of one row")
    parser.add_argument("--seconds", type=float, default=3, help="of each load")
    given = parser.parse_args()
    os.environ.update(NO_TELEMETRY)
    print("Each figure is lnt's and then the peer's.")
    with tempfile.NamedTemporaryFile() as log, warm_service(1, encoders=ENCODER, log=Path(log.name)) as service:
        for case in given.cases:
            compare(service, case, given)


if __name__ == "__main__":
    main()
