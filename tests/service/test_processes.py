import os
import re
import signal
import sys
from pathlib import Path

import pytest

from lnt.running import load_experiment
from lnt.store import experiments, workers
from tests.support import A_SECOND, ENDLESS, QUICK, Service, eventually, is_running, loans, opened_store


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's memory maps")
def test_the_api_stays_small_and_free_of_heavy_libraries(service, request):
    data = {"dataset": service.upload(loans(300_000, labeled=50))}
    id = service.start_training(ENDLESS | {"data": data, "rules": [{"when": "matches(home, 'o')", "then": "repaid"}]})
    request.addfinalizer(lambda: service.delete(f"/experiments/{id}"))
    selection = {"kind": "feature_selection", "data": data, "rules": [{"formula": "selected(debt)"}]}
    service.delete(f"/experiments/{service.submit(selection)}")
    assert service.get("/health").json() == {"status": "ok", "workers": 1}
    assert service.process.memory_info().rss < 200e6
    assert not any(re.search("libtorch|libz3|scipy/|polars", region.path) for region in service.process.memory_maps())


@pytest.mark.skipif(sys.platform != "linux", reason="reads the process's peak memory")
def test_large_predictions_patterns_and_sweeps_never_make_the_api_large(service):
    unrolling = {"when": r"matches(home, '(\w{100}){100}')", "then": "repaid"}
    spec = {"data": {"dataset": service.upload(loans(50))}, "rules": [unrolling]}
    assert service.post("/experiments", json=spec).status_code == 422
    rules = [{"when": f"x1 > {at}", "then": 1} for at in range(200)]
    grid = {"hyperparameters.rule_strength": [*range(500), -1]}
    assert "rule_strength = -1" in service.post("/sweeps", json={"base": {"rules": rules}, "grid": grid}).text
    service.metrics(id := service.submit(QUICK))
    rows = [{"x1": row / 1e5, "x2": 0.5, "note": "n" * 250} for row in range(100_000)]
    answer = service.post(f"/experiments/{id}/predict", json={"rows": rows})
    assert len(answer.json()["predictions"]) == len(rows)
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{service.process.pid}/status").read_text())
    assert int(peak[1]) * 1024 < 200e6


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
        assert not workers.alive(store.database)
