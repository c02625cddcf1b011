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


def test_a_suspended_child_is_replaced_and_a_cancelled_one_is_ended(tmp_path):
    with Service(tmp_path, lease_seconds=1) as service:
        id = service.start_training(ENDLESS)
        (worker,) = (process for process in service.process.children() if "lnt.worker.local" in process.cmdline())
        (suspended,) = worker.children()
        suspended.suspend()
        eventually(lambda: (record := service.record(id))["attempts"] == 2 and record["progress"] > 0)
        (successor,) = worker.children()
        assert not is_running(suspended)
        service.post(f"/experiments/{id}/cancel")
        eventually(lambda: not is_running(successor))
        assert service.record(id)["progress"] < 1
        assert service.metrics(service.submit(QUICK))["status"] == "succeeded"
