import os
import signal
import sys

import pytest

import lnt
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


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has the fork server")
def test_pool_processes_are_forked_before_any_library_has_started_a_thread(service):
    (server,) = service.pool("fork server")
    assert server.num_threads() == 1
    assert not [region.path for region in server.memory_maps() if "numpy" in region.path or "polars" in region.path]
    assert {process.ppid() for process in service.pool("general")} == {server.pid}


def test_the_service_listens_on_loopback_alone(service):
    assert {socket.laddr.ip for socket in service.process.net_connections()} == {"127.0.0.1"}


def label(service, project, row):
    service.put(f"/projects/{project}/labels", json={"labels": [{"row": row, "label": "repaid"}]}).raise_for_status()


def test_kill_9_and_ctrl_c_lose_no_run_or_label_and_leave_no_process_behind(tmp_path, undisturbed_metrics):
    with Service(tmp_path, lease_seconds=2) as service:
        # Without their fork server, the pools start new processes the slower way.
        for process in (killed := service.pool("fork server", "general")):
            process.kill()
        eventually(lambda: not any(map(is_running, killed)))
        project = service.post("/projects", json={"data": {"dataset": service.upload(loans(30, 10))}}).json()["id"]
        label(service, project, 16)  # The first label starts a process, which takes longer than a lease.
        id = service.submit(A_SECOND)
        (trainer := service.trainer()).suspend()  # Or it might finish first.

        # A dead worker is replaced.
        service.worker.kill()
        trainer.kill()
        eventually(lambda: service.record(id)["attempts"] == 2)
        service.trainer().suspend()

        family = service.family
        label(service, project, 17)
        service.process.kill()
    eventually(lambda: not any(map(is_running, family)))
    assert (17, "repaid") in [(one.row, one.label) for one in lnt.Project(project, tmp_path).labels()]

    with Service(tmp_path, lease_seconds=2) as service:
        assert service.metrics(id) == undisturbed_metrics
        assert service.record(id)["attempts"] == 3
        assert len(list(tmp_path.rglob("seed-*.zip"))) == 1

        # Ctrl-C hands the job back.
        id = service.start_training(ENDLESS)
        family = service.family
        os.killpg(service.process.pid, signal.SIGINT)
        eventually(lambda: not any(map(is_running, family)))
    with opened_store(home=tmp_path) as store:
        assert experiments.get(store, id).status == "queued"
        assert not workers.count_alive(store.database)
