from contextlib import closing

from rq import Queue, Worker

import lnt
from lnt.store.files import Files
from lnt_service.stored_models import find_model
from lnt_worker.rq_dispatch import open_queue
from tests.servers import PrivatePostgres, PrivateRedis, redis_queue
from tests.support import (
    A_SECOND,
    ENDLESS,
    LOAN_RULES,
    QUICK,
    Service,
    eventually,
    loans,
    opened_store,
    run_lnt,
    running_workers,
    stop,
)


def test_rq_workers_that_share_no_folder_train_from_s3_and_hand_a_job_back_on_sigterm(tmp_path, postgres_url, s3_url):
    frame = loans(200, labeled=40)
    with redis_queue() as redis:
        settings = redis | {"database_url": postgres_url, "storage_url": s3_url}
        queue = open_queue(redis["redis_url"], redis["queue_name"])
        with closing(queue.connection), Service(tmp_path / "api", workers=0, **settings) as service:
            spec = QUICK | {"rules": LOAN_RULES}
            id = service.submit(spec | {"data": {"dataset": service.upload(frame)}})
            eventually(lambda: queue.count == 1)
            with running_workers(2, home=tmp_path / "workers", **settings) as workers:
                assert service.metrics(id) == lnt.run(spec | {"data": {"dataset": frame}}).metrics.model_dump()
                eventually(lambda: Worker.count(queue=queue) == 2 == service.get("/health").json()["workers"])

                endless = service.start_training(ENDLESS)
                assert stop(next(worker for worker in workers if worker.children())) == 0
                eventually(lambda: (record := service.record(endless))["attempts"] == 2 and record["progress"] > 0)
                assert "lnt_failed_attempts_total 0.0" in service.get("/metrics").text
            assert service.record(endless)["status"] == "queued"
            assert (Worker.count(queue=queue), service.get("/health").json()["workers"]) == (0, 0)
            model = service.get(f"/experiments/{id}/model").content
            assert model == Files(s3_url).read(f"experiments/{id}/1/seed-0.zip")
    assert list(tmp_path.iterdir()) == []
    assert run_lnt("backup", tmp_path / "backup.zip", **settings).returncode == 0
    assert run_lnt("restore", tmp_path / "backup.zip", home=tmp_path / "laptop").returncode == 0
    with opened_store(home=tmp_path / "laptop") as restored:
        assert b"".join(find_model(restored, id, seed=0).stream(restored)[1]) == model


def test_a_worker_outlasts_postgres_does_without_redis_and_runs_nothing_that_an_rq_job_names(
    tmp_path, undisturbed_metrics
):
    with PrivatePostgres() as postgres, PrivateRedis() as redis, redis.client() as client:
        settings = {"home": tmp_path, "database_url": postgres.url, "redis_url": redis.url, "lease_seconds": 1}
        postgres.stop()
        with running_workers(1, log := tmp_path / "log", **settings) as (worker,):
            eventually(lambda: "the database is not answering" in log.read_text())
            postgres.start()
            eventually(lambda: Worker.count(client))

            redis.stop()
            with Service(workers=0, **settings) as service:
                id = service.submit(A_SECOND)
                eventually(worker.children)

                # A lost database gives 503, and the running job carries on.
                postgres.stop()
                for response in (service.get("/health"), service.post("/experiments", json=QUICK)):
                    assert response.status_code == 503
                    assert response.json()["detail"].startswith("the database is not answering;")
                eventually(lambda: list(tmp_path.rglob("seed-0.zip")))
                postgres.start()
                assert service.metrics(id) == undisturbed_metrics
                assert [item["id"] for item in service.get("/experiments").json()["items"]] == [id]
                assert service.record(id)["attempts"] == 1
            redis.start()
            eventually(lambda: Worker.count(client))

            rq_job = Queue("lnt", client, serializer="json").enqueue("os.mkdir", str(tmp_path / "from Redis"))
            eventually(lambda: not client.exists(rq_job.key))
    assert not (tmp_path / "from Redis").exists()
