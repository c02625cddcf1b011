from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lnt.settings import Settings
from lnt.spec.distill import DistillExperiment
from lnt.spec.listing import ExperimentQuery
from lnt.store import Store, experiments, jobs
from lnt.store.jobs import Ending
from lnt.store.migrations import migrate
from lnt.store.tables import metadata

EXPIRED = -1


@pytest.fixture
def store(tmp_path):
    store = Store.open(Settings(home=tmp_path, database_url=None, storage_url=None))
    migrate(store.database)
    yield store
    store.database.close()


def queue(store):
    return experiments.add(store, DistillExperiment()).id


def succeed(store, claim, accuracy=0.5):
    return jobs.finish(store.database, claim, dict.fromkeys(claim.specs, Ending(figures={"model_accuracy": accuracy})))


def test_the_migrations_match_the_schema(store):
    with store.database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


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
    assert succeed(store, fresh, 0.2) == set()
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
