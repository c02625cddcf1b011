from lnt.spec.distill import DistillExperiment
from lnt.store import experiments, jobs
from lnt_worker.lease_reaper import LeaseReaper
from tests.support import eventually


def test_with_no_worker_alive_only_an_expired_job_is_queued_again(store):
    abandoned, leased = (experiments.add(store, DistillExperiment()).id for _ in range(2))
    jobs.claim(store.database, 0)
    jobs.claim(store.database, 60)
    with LeaseReaper(store.database, interval_seconds=0.02):
        eventually(lambda: experiments.progress(store, abandoned).status == "queued")
    assert experiments.progress(store, leased).status == "running"
