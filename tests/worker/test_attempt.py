import pytest

from tests.support import ENDLESS, QUICK, Service, eventually, is_running


@pytest.mark.parametrize(
    ("limit", "reason"),
    [({"job_seconds": 0.5}, "time limit of 0.5 s"), ({"job_memory": "50MiB"}, "memory limit of 50.0 MiB")],
    ids=["time", "memory"],
)
def test_a_job_past_a_limit_fails_once_with_the_reason(tmp_path, limit, reason):
    with Service(tmp_path, **limit) as service:
        id = service.submit(ENDLESS)
        assert service.metrics(id)["status"] == "failed"
        record = service.record(id)
    assert reason in record["error"]
    assert record["attempts"] == 1


def test_cancelling_ends_the_process_that_trains(service):
    id = service.start_training(ENDLESS | {"seeds": list(range(100))})
    (worker,) = (process for process in service.process.children() if "lnt.worker.local" in process.cmdline())
    (child,) = worker.children()
    service.post(f"/experiments/{id}/cancel")
    eventually(lambda: not is_running(child), seconds=20)
    assert service.metrics(service.submit(QUICK))["status"] == "succeeded"
