"""One row over HTTP beside `mlflow models serve`, and a batch in process beside the same scikit-learn pipeline."""

import io
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

import pandas as pd
import polars as pl

from benchmarks import prediction_peer
from benchmarks.harness import options, run_peer, warm_service
from benchmarks.side_by_side import NO_TELEMETRY, in_turns, mlflow_server
from lnt.models.loading import read_model
from tests.support import Service

WARM_UP = 20


def post(connection: HTTPConnection, path: str, body: bytes) -> None:
    """Through the lightest client there is, since its time counts on both sides."""
    connection.request("POST", path, body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    content = response.read()
    assert response.status == 200, content
    assert len(json.loads(content)["predictions"]) == 1


@contextmanager
def served_pipeline(python: str, table: Path, types: dict[str, str]) -> Iterator[int]:
    """The port of a server of the pipeline."""
    with tempfile.TemporaryDirectory() as folder:
        run_peer(python, Path(prediction_peer.__file__), table, json.dumps(types), model := Path(folder, "model"))
        with mlflow_server(python, "models", "serve", "-m", model, "--env-manager", "local") as port:
            yield port


def compare(service: Service, folder: Path, peers: str, requests: int, batch_rows: int) -> None:
    training, test = folder / "pool.csv", prediction_peer.read_table(folder / "test.csv").drop(columns="label")
    data = {"dataset": service.upload(pl.read_csv(training, infer_schema=False))}
    id = service.submit({"data": data, "seeds": [0], "hyperparameters": {"teacher": "fixed", "epochs": 1}})
    assert service.metrics(id)["status"] == "succeeded"
    model = read_model(io.BytesIO(service.get(f"/experiments/{id}/model").content))
    pipeline = prediction_peer.fitted_pipeline(prediction_peer.read_table(training), model.columns)
    print(f"{folder.name}: {model.featurizer.width:,} features in lnt, {pipeline[-1].n_features_in_:,} in the pipeline")

    rows = test.sample(requests + WARM_UP, replace=True, random_state=0).to_dict("records")
    with served_pipeline(peers, training, model.columns) as port:
        ways = [
            (HTTPConnection("127.0.0.1", service.base_url.port), f"/experiments/{id}/predict", "rows"),
            (HTTPConnection("127.0.0.1", port), "/invocations", "dataframe_records"),
        ]
        # The first prediction starts a process, for longer than the other server keeps an idle connection.
        service.post(f"/experiments/{id}/predict", json={"rows": rows[:1]}).raise_for_status()
        sides = [[partial(post, to, path, json.dumps({key: [row]}).encode()) for row in rows] for to, path, key in ways]
        ours, theirs = in_turns(*sides, warm_up=WARM_UP)
    print(f"  one row: lnt {ours * 1e3:.2f} ms, mlflow models serve {theirs * 1e3:.2f} ms, {theirs / ours:.1f}x")

    # Neither table has that many rows, so both are drawn on, to repeat as little as possible.
    every = pd.concat([test, prediction_peer.read_table(training).drop(columns="label")])
    batch = every.sample(batch_rows, replace=True, random_state=0)
    calls = (
        partial(pipeline.predict_proba, batch),
        partial(model.predict_proba, batch),
        partial(model.predict_proba, pl.DataFrame(batch.to_dict("list"))),
    )
    theirs, *ours_by_frame = in_turns(*([call] * 4 for call in calls), warm_up=1)
    for frame, ours in zip(("pandas", "Polars"), ours_by_frame, strict=True):
        print(f"  {batch_rows:,} rows from {frame}: lnt {ours:.3f} s, pipeline {theirs:.3f} s, {theirs / ours:.1f}x")


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--datasets", nargs="+", default=["census", "trec"], help="folders under data/")
    parser.add_argument("--requests", type=int, default=500)
    parser.add_argument("--rows", type=int, default=100_000)
    given = parser.parse_args()
    os.environ.update(NO_TELEMETRY)
    with warm_service(workers=1) as service:
        for name in given.datasets:
            compare(service, given.shared.absolute() / "data" / name, given.peers, given.requests, given.rows)


if __name__ == "__main__":
    main()
