import asyncio
import resource
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from lnt.errors import UnavailableError
from lnt.spec.distill import DistillExperiment
from lnt.store import experiments
from lnt.store.database import RESERVE_BYTES
from lnt.store.files import Files
from lnt_service.api.health import HealthCheck
from tests.servers import filled, small_disk
from tests.support import QUICK, Service, eventually, loans, running_workers, with_queue_limit


@pytest.fixture(scope="module")
def service_on_small_disk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outages")
    # The log is a file of its own, because pytest's is already past the limits that are set here.
    with (
        small_disk(folder / "disk", 20) as disk,
        running_workers(1, folder / "log", home=disk) as workers,
        Service(disk, workers=0, log=folder / "log") as service,
    ):
        service.workers = workers
        yield service


@pytest.fixture
def service(service_on_small_disk):
    """Each test finds it empty."""
    yield service_on_small_disk
    for item in service_on_small_disk.get("/experiments").json()["items"]:
        service_on_small_disk.delete(f"/experiments/{item['id']}").raise_for_status()


def limit_files(processes, size):
    """To a process, a limit on the size of its files is a full disk: its writes fail part of the way through."""
    for process in processes:
        process.rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


@pytest.mark.skipif(sys.platform != "linux", reason="sets the limits of another process")
def test_a_full_disk_gives_503_and_damages_nothing(service):
    large_model = QUICK | {"hyperparameters": {"teacher": "fixed", "epochs": 1, "hidden_dim": 512}}
    earlier = service.metrics(first := service.submit(QUICK))
    limit_files([*service.family, *service.workers], 1 << 19)

    upload = service.post("/datasets", files={"file": ("big.csv", loans(40_000).write_csv().encode())})
    assert (upload.status_code, "disk is full" in upload.text) == (503, True)
    blocked = service.submit(large_model)
    eventually(lambda: (record := service.record(blocked))["attempts"] and record["status"] == "queued")
    limit_files(service.pool("general"), 1 << 12)
    submission = service.post("/experiments", json=QUICK)
    assert (submission.status_code, "disk is full" in submission.text) == (503, True)

    limit_files([*service.family, *service.workers], resource.RLIM_INFINITY)
    assert service.metrics(blocked)["status"] == "succeeded"
    assert service.metrics(first) == earlier
    assert [item["id"] for item in service.get("/experiments").json()["items"]] == [blocked, first]
    stored = [path.name for path in (service.home / "files").rglob("*") if path.is_file()]
    assert sorted(stored) == ["marks.parquet"] * 2 + ["seed-0.zip"] * 2
    with closing(sqlite3.connect(service.home / "lnt.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_job_waits_for_room_and_deleting_makes_room_on_a_disk_with_none(service):
    wide = QUICK | {"hyperparameters": {"teacher": "fixed", "epochs": 1, "hidden_dim": 850}}
    disk = service.home
    service.metrics(first := service.submit(wide))
    assert len(service.get(f"/experiments/{first}/model").content) > 2_500_000
    with filled(disk, bytes_left=1_500_000):
        blocked = service.submit(wide)
        eventually(lambda: (record := service.record(blocked))["attempts"] and record["status"] == "queued")
        with filled(disk):
            eventually(lambda: service.get("/health").status_code == 503)
            assert service.post("/experiments", json=QUICK).status_code == 503
            assert service.delete(f"/experiments/{first}").status_code == 204
        assert service.metrics(blocked)["status"] == "succeeded"
    assert service.record(blocked)["attempts"] == 2
    assert "lnt_failed_attempts_total 0.0" in service.get("/metrics").text
    assert (disk / "lnt.db-reserve").stat().st_size == RESERVE_BYTES


def test_health_fails_when_the_queue_is_full_or_files_cannot_be_written(store, tmp_path):
    def health(store):
        return asyncio.run(HealthCheck(store).result())

    assert health(store).workers == 0
    experiments.add(store, DistillExperiment())
    with pytest.raises(UnavailableError, match="the queue is full"):
        health(with_queue_limit(store, 1))
    (tmp_path / "a file").touch()
    with pytest.raises(UnavailableError, match="files cannot be written"):
        health(replace(store, files=Files(str(tmp_path / "a file"))))
