import os
import signal
import sys

import pytest

from lnt.running import load_experiment
from lnt.store import experiments, workers
from tests.support import A_SECOND, ENDLESS, LOAN_RULES, QUICK, Service, eventually, is_running, loans, opened_store


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory maps")
def test_the_api_never_imports_torch(service):
    data = {"dataset": service.upload(loans(100, labeled=50))}
    id = service.submit(QUICK | {"data": data, "rules": LOAN_RULES})
    service.metrics(id)
    service.post(f"/experiments/{id}/predict", json=data | {"explain": True}).raise_for_status()
    service.post("/rules/check", json={"data": data, "rules": LOAN_RULES}).raise_for_status()
    for path in (f"/experiments/{id}/compare/{id}", f"/experiments/{id}/plots", f"/ui/experiments/{id}"):
        service.get(path).raise_for_status()
    assert not any("libtorch" in region.path for region in service.process.memory_maps())


def test_the_service_listens_on_loopback_alone(service):
    assert {socket.laddr.ip for socket in service.process.net_connections()} == {"127.0.0.1"}


def test_kill_9_and_ctrl_c_lose_no_run_and_leave_no_process_behind(tmp_path, undisturbed_metrics):
    with opened_store(home=tmp_path) as store:
        id = experiments.add(store, load_experiment(A_SECOND)[0]).id
    # The service alone is killed, and then every process. The run still finishes once.
    for victims in (slice(1), slice(None)):
        with Service(tmp_path, lease_seconds=2) as service:
            service.trainer().suspend()  # Or it might finish first.
            family = service.family
            for process in family[victims]:
                process.kill()
        eventually(lambda family=family: not any(map(is_running, family)))
    with Service(tmp_path, lease_seconds=2) as service:
        assert service.metrics(id) == undisturbed_metrics
        assert service.record(id)["attempts"] == 3
        assert len(list(tmp_path.rglob("seed-*.zip"))) == 1

        # A dead worker is replaced, and Ctrl-C hands its job back.
        id = service.start_training(ENDLESS)
        service.worker.kill()
        service.upload(loans(10))
        eventually(lambda: (record := service.record(id))["attempts"] == 2 and record["progress"] > 0)
        family = service.family
        os.killpg(service.process.pid, signal.SIGINT)
        eventually(lambda: not any(map(is_running, family)))
    with opened_store(home=tmp_path) as store:
        assert experiments.get(store, id).status == "queued"
        assert not workers.count_alive(store.database)
