from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lnt.errors import QueueFullError
from lnt.spec.distill import DistillExperiment
from lnt.spec.listing import ExperimentQuery
from lnt.store import experiments, jobs
from lnt.store.enqueue import Idempotency
from lnt.store.jobs import Completion
from tests.support import with_queue_limit

EXPIRED = -1


def queue(store):
    return experiments.add(store, DistillExperiment()).id


def succeed(store, claim, accuracy=0.5):
    jobs.finish(store.database, claim, dict.fromkeys(claim.specs, Completion(columns={"model_accuracy": accuracy})))
    return jobs.succeeded_members(store.database, claim)


def test_racing_workers_claim_each_job_once(store):
    queued = [queue(store) for _ in range(20)]
    with ThreadPoolExecutor(8) as threads:
        claims = list(threads.map(lambda _: jobs.claim(store.database, 60), range(40)))
    assert sorted(id for claim in claims if claim for id in claim.specs) == sorted(queued)


def test_a_worker_that_lost_its_lease_changes_nothing(store):
    id = queue(store)
    stale = jobs.claim(store.database, EXPIRED)
    assert jobs.requeue_expired(store.database) == 1
    fresh = jobs.claim(store.database, 60)
    assert not jobs.renew(store.database, stale, 60, 0.5, {})
    assert succeed(store, stale, 0.1) == set()
    assert succeed(store, fresh, 0.9) == {id}
    assert succeed(store, fresh, 0.2) == {id}
    assert succeed(store, stale, 0.1) == set()
    assert experiments.get(store, id).model_accuracy == 0.9


def test_a_renewed_lease_does_not_expire(store):
    queue(store)
    assert jobs.renew(store.database, jobs.claim(store.database, EXPIRED), 60, 0.5, {})
    assert jobs.requeue_expired(store.database) == 0


def test_three_failures_end_a_job_but_handing_it_back_is_free(store):
    id = queue(store)
    for failure in [None] * 4 + ["it crashed"] * 3:
        assert experiments.get(store, id).status == "queued"
        jobs.release(store.database, jobs.claim(store.database, 60), failure)
    record = experiments.get(store, id)
    assert (record.status, record.error) == ("failed", "gave up after 3 attempts; in the last, it crashed")


def test_a_cancelled_experiment_stays_cancelled(store):
    running, waiting = queue(store), queue(store)
    claim = jobs.claim(store.database, 60)
    assert [experiments.cancel(store, id).status for id in (running, waiting)] == ["cancelled"] * 2
    assert succeed(store, claim) == set()
    assert jobs.claim(store.database, 60) is None


def test_cancelling_while_workers_finish_leaves_each_experiment_one_ending(store):
    ids = [queue(store) for _ in range(12)]
    claims = [jobs.claim(store.database, 60) for _ in ids]
    with ThreadPoolExecutor(2) as threads:
        for id, claim in zip(ids, claims, strict=True):
            finished, cancelled = threads.submit(succeed, store, claim), threads.submit(experiments.cancel, store, id)
            told = cancelled.result().status
            assert finished.result() == ({id} if told == "succeeded" else set())
            assert experiments.get(store, id).status == told


def test_an_error_that_quotes_a_nul_is_stored(store):
    id = queue(store)
    jobs.finish(store.database, jobs.claim(store.database, 60), {id: Completion(error="no class a\0b")})
    assert experiments.get(store, id).error == "no class a\ufffdb"


def test_a_single_run_goes_before_the_rest_of_a_sweep(store):
    with store.database.write() as connection:
        sweep = [
            experiments.insert_experiment(connection, jobs.add(connection, rank), DistillExperiment())
            for rank in (1, 2, 3)
        ]
    first = jobs.claim(store.database, 60)
    single = queue(store)
    claims = [first, *(jobs.claim(store.database, 60) for _ in range(3))]
    assert [id for claim in claims for id in claim.specs] == [sweep[0], single, sweep[1], sweep[2]]


def test_a_dead_workers_job_goes_before_those_that_came_after_it(store):
    with store.database.write() as connection:
        interrupted = experiments.insert_experiment(connection, jobs.add(connection, rank=7), DistillExperiment())
    jobs.claim(store.database, EXPIRED)
    queue(store)
    jobs.requeue_expired(store.database)
    assert list(jobs.claim(store.database, 60).specs) == [interrupted]


def test_racing_submissions_do_not_pass_the_bound_on_the_queue(store):
    def submit(_):
        with suppress(QueueFullError):
            return queue(with_queue_limit(store, 5))

    with ThreadPoolExecutor(8) as threads:
        assert len(list(filter(None, threads.map(submit, range(24))))) == 5
    jobs.claim(store.database, 60)
    assert submit(None)


def test_a_repeated_request_is_answered_although_the_queue_is_full(store):
    request = (with_queue_limit(store, 1), DistillExperiment(), None, Idempotency("key", "digest"))
    assert experiments.add(*request) == experiments.add(*request)


@pytest.mark.parametrize(
    ("sort", "order"),
    [("-model_accuracy", [1, 2, 0, 3, 5, 4]), ("model_accuracy", [3, 0, 2, 1, 4, 5]), ("created_at", range(6))],
)
@pytest.mark.parametrize("limit", [1, 4, 5])
def test_pages_hold_each_experiment_once_with_nulls_last(store, sort, order, limit):
    ids = [queue(store) for _ in range(6)]
    for accuracy in (0.5, 0.9, 0.5, 0.1):
        succeed(store, jobs.claim(store.database, 60), accuracy)
    pages = [experiments.page(store, ExperimentQuery(sort=sort, limit=limit))]
    while pages[-1].next:
        pages.append(experiments.page(store, ExperimentQuery(sort=sort, limit=limit, cursor=pages[-1].next)))
    assert [item.id for page in pages for item in page.items] == [ids[index] for index in order]


def test_a_worker_does_not_requeue_the_job_that_it_is_running(store):
    queue(store)
    claim = jobs.claim(store.database, EXPIRED)
    assert jobs.requeue_expired(store.database, except_job=claim.job) == 0
    assert jobs.renew(store.database, claim, 60, 0.5, {})


def test_a_job_waits_for_a_worker_that_has_its_gpu_and_holds_up_no_other(store):
    devices = ("cuda:1", "cuda", "auto", "cpu")
    ids = [experiments.add(store, DistillExperiment(hyperparameters={"device": device})).id for device in devices]
    assert jobs.count_queued(store.database, 10) == 2
    for gpus, expected in enumerate([ids[2:], [ids[1]], [ids[0]]]):
        claims = iter(lambda gpus=gpus: jobs.claim(store.database, 60, gpus), None)
        assert [id for claim in claims for id in claim.specs] == expected
