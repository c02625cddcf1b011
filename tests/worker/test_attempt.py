import pytest

from lnt.spec.distill import DistillExperiment
from lnt.store import experiments
from tests.support import ENDLESS, QUICK, eventually, is_running, opened_store, running_workers


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"job_seconds": 0.5}, "time limit of 0.5 s"), ({"job_memory": "50MiB"}, "memory limit of 50.0 MiB")],
    ids=["time", "memory"],
)
def test_a_job_past_a_limit_fails_once_with_the_reason(tmp_path, limit, reason):
    with opened_store(home=tmp_path) as store, running_workers(1, home=tmp_path, **limit):
        id = experiments.add(store, DistillExperiment(**ENDLESS | {"rules": []})).id
        eventually(lambda: experiments.get(store, id).finished_at)
        record = experiments.get(store, id)
    assert (record.status, record.attempts) == ("failed", 1)
    assert reason in record.error


def test_cancelling_ends_the_process_that_trains(service):
    id = service.start_training(ENDLESS | {"seeds": list(range(100))})
    child = service.trainer()
    service.post(f"/experiments/{id}/cancel")
    eventually(lambda: not is_running(child), seconds=20)
    assert service.metrics(service.submit(QUICK))["status"] == "succeeded"
