import io

import pytest

from lnt.errors import QueueFullError
from lnt.spec.batches import BatchOrder
from lnt.spec.reading import NO_OPTIONS
from lnt.store import batches, jobs
from lnt.store.backup import back_up, restore
from lnt.store.files import batch_input_paths, batch_output_path
from lnt.store.jobs import Completion
from tests.support import opened_store, with_queue_limit

ORDER = BatchOrder(file_name="rows.csv", dataset=None, options=NO_OPTIONS, explain=False, keep=[])


def add(store):
    return batches.add(store, ORDER, b"model", io.BytesIO(b"rows"), model="loans@1", seed=0).id


def finish(store, claim, rows):
    (id,) = claim.specs
    store.files.write_from(batch_output_path(id, claim.attempt), io.BytesIO(b"%d" % rows))
    jobs.finish(store.database, claim, {id: Completion(columns={"result": f'{{"rows": {rows}}}'})})


def test_a_batch_that_runs_twice_commits_once(store):
    id = add(store)
    stale = jobs.claim(store.database, lease_seconds=-1)
    assert jobs.renew(store.database, stale, -1, 0.5, {})
    assert (batches.get(store, id).status, batches.get(store, id).progress) == ("running", 0.5)
    assert jobs.requeue_expired(store.database) == 1
    current = jobs.claim(store.database, 60)
    assert BatchOrder.model_validate_json(current.specs[id]) == ORDER
    finish(store, current, rows=2)
    finish(store, stale, rows=1)
    assert batches.get(store, id).rows == 2
    assert store.files.read(batches.output_path(store, id)) == b"2"


def test_a_running_batch_loses_its_lease_when_cancelled_and_fails_after_three_attempts(store):
    cancelled, failing = add(store), add(store)
    with pytest.raises(QueueFullError):
        add(with_queue_limit(store, 2))
    claim = jobs.claim(store.database, 60)
    batches.cancel(store, cancelled)
    assert not jobs.renew(store.database, claim, 60, 0.5, {})
    finish(store, claim, rows=1)
    assert batches.get(store, cancelled).status == "cancelled"
    for _ in range(jobs.MAX_FAILURES):
        jobs.release(store.database, jobs.claim(store.database, 60), "it crashed")
    assert "it crashed" in batches.get(store, failing).error


def test_a_backup_holds_finished_and_waiting_batches(store, tmp_path):
    finished, waiting = add(store), add(store)
    finish(store, jobs.claim(store.database, 60), rows=7)
    back_up(store, tmp_path / "backup.zip")
    with opened_store(home=tmp_path / "other") as other:
        restore(other, tmp_path / "backup.zip")
        assert other.files.read(batches.output_path(other, finished)) == b"7"
        assert list(jobs.claim(other.database, 60).specs) == [waiting]
        assert list(map(other.files.read, batch_input_paths(waiting))) == [b"rows", b"model"]
