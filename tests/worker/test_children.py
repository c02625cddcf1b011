import sys

import psutil

from lnt.spec.distill import DistillExperiment
from lnt.store import experiments
from tests.support import QUICK, eventually, is_running, launch, opened_store, stop

WORKER_THAT_CANNOT_FORK = """
import lnt_worker.attempt, lnt_service.cli
lnt_worker.attempt.CAN_FORK = False
lnt_service.cli.main()
"""


def test_without_fork_a_job_goes_to_a_child_that_was_started_ahead_with_one_blas_thread(tmp_path):
    def children():
        return [child for child in worker.children() if is_running(child) and "spawn_main" in str(child.cmdline())]

    with opened_store(home=tmp_path) as store:
        worker = launch([sys.executable, "-c", WORKER_THAT_CANNOT_FORK, "worker"], home=tmp_path)
        try:
            (ready,) = eventually(children)
            assert ready.environ()["OPENBLAS_NUM_THREADS"] == ready.environ()["VECLIB_MAXIMUM_THREADS"] == "1"
            id = experiments.add(store, DistillExperiment(**QUICK | {"rules": []})).id
            eventually(lambda: experiments.get(store, id).status == "succeeded" and not is_running(ready))
            (following,) = eventually(children)
        finally:
            assert stop(worker) == 0
    assert psutil.wait_procs([following], 60)[1] == []
