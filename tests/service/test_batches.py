import gzip
import io

import polars as pl
import pytest

import lnt
from lnt.client import UnsuccessfulError
from lnt.errors import ConflictError, NotFoundError
from tests.servers import unique_name
from tests.support import ENDLESS, LOAN_RULES, QUICK, eventually, loans

NEW = loans(300, seed=3).drop("label").with_columns(loan_id=pl.format("L{}", pl.int_range(300)), note=pl.lit("=1+1"))


@pytest.fixture(scope="module")
def client(service):
    with lnt.Client(str(service.base_url)) as client:
        yield client


@pytest.fixture(scope="module")
def trained(client):
    table = loans(200, labeled=40).with_columns(loan_id=pl.format("T{}", pl.int_range(200)))
    client.wait(id := client.submit(QUICK | {"data": {"dataset": table}, "rules": LOAN_RULES}))
    return id


def downloaded(client, id, **options):
    client.download_batch(id, file := io.BytesIO(), **options)
    return pl.read_csv(file.getvalue())


def files_of(service, id):
    return sorted(path.name for path in (service.home / "files/batches" / id).rglob("*") if path.is_file())


def test_a_batch_gives_the_answers_of_the_route_and_keeps_only_those(service, client, trained, tmp_path):
    (path := tmp_path / "new.csv.gz").write_bytes(gzip.compress(NEW.write_csv(separator=";").encode()))
    tables = service.get("/datasets").json()
    batch = client.wait_for_batch(id := client.submit_batch(trained, path, keep=["note"]))
    assert (batch.rows, batch.progress, batch.file_name, batch.warnings) == (300, 1, "new.csv.gz", [])
    answers, expected = downloaded(client, id), client.predict(trained, NEW)
    assert answers.columns[:4] == ["row", "note", "loan_id", "label"]
    assert answers.select("row", "note", "loan_id").row(-1) == (300, "'=1+1", "L299")
    assert answers["probabilities.default"].to_list() == [each["probabilities"]["default"] for each in expected]
    assert service.get("/datasets").json() == tables
    eventually(lambda: files_of(service, id) == ["predictions.csv"])
    assert next(client.batches()) == batch
    client.delete_batch(id)
    assert files_of(service, id) == []
    with pytest.raises(NotFoundError):
        client.batch(id)


def test_a_waiting_batch_keeps_its_model_and_can_be_cancelled(service, client, trained):
    client.publish(name := unique_name(), trained)
    blocker = service.start_training(ENDLESS)
    kept, cancelled = client.submit_batch(name, client.upload(NEW)), client.submit_batch(name, NEW)
    with pytest.raises(ConflictError, match="'queued'; wait"):
        downloaded(client, kept)
    assert client.cancel_batch(cancelled).status == "cancelled"
    assert files_of(service, cancelled) == []
    client.delete_model(name)
    client.cancel(blocker)
    assert client.wait_for_batch(kept).model == f"{name}@1"
    assert downloaded(client, kept)["label"].to_list() == [each["label"] for each in client.predict(trained, NEW)]
    assert client.batch(cancelled).started_at is None


def test_a_batch_reports_broken_columns_and_bad_cells(client, trained):
    batch = client.wait_for_batch(client.submit_batch(trained, NEW.with_columns(debt=pl.lit(None, pl.Float64))))
    assert batch.broken_columns == ["debt"]
    assert "'debt' is missing in 300 of 300 rows" in batch.warnings[0]
    with pytest.raises(lnt.InputError, match=r"'debt' is missing .* allow_broken=True"):
        downloaded(client, batch.id)
    with pytest.warns(lnt.InputWarning, match="'debt' is missing"):
        assert downloaded(client, batch.id, allow_broken=True).height == 300
    with pytest.raises(UnsuccessfulError, match="row 1: column 'debt' must hold numbers"):
        client.wait_for_batch(client.submit_batch(trained, NEW.with_columns(debt=pl.lit("much"))))


def test_the_service_runs_no_query_and_opens_no_path(service, client, trained, tmp_path):
    NEW.write_csv(path := tmp_path / "secret.csv")
    assert service.post("/batches", data={"model": trained, "dataset": str(path)}).status_code == 422
    assert service.post("/batches", data={"model": trained, "file": str(path)}).status_code == 422
    for name in ("rows.sql", str(path)):
        sent = service.post("/batches", data={"model": trained}, files={"file": (name, b"SELECT 1 FROM loans")})
        assert client.batch(sent.json()["id"], wait=60).status == "failed"
