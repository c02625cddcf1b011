import pytest

from lnt.errors import NotFoundError, QueueFullError
from lnt.spec.metrics import Figures, Metrics
from lnt.spec.sweeps import SweepRequest
from lnt.store import experiments, jobs, sweeps
from lnt.store.jobs import Completion
from lnt_service.variants import submit_sweep
from tests.support import QUICK, with_queue_limit

THREE_JOBS = SweepRequest(base=QUICK, grid={"seeds": [[0], [1], [2]]})


def finish_next_job(store, on_validation, on_test):
    claim = jobs.claim(store.database, 60)
    metrics = Metrics(status="succeeded", model_accuracy=on_test, validation=Figures(model_score=on_validation))
    ending = Completion(documents={"metrics": metrics.model_dump_json()})
    jobs.finish(store.database, claim, dict.fromkeys(claim.specs, ending))


def test_test_accuracy_does_not_even_break_a_tie(store):
    id = submit_sweep(store, THREE_JOBS).id
    for on_validation, on_test in [(0.8, 0.6), (0.8, 0.9), (0.85, 0.1)]:
        finish_next_job(store, on_validation, on_test)
    assert [row.model_accuracy for row in sweeps.get(store, id).results] == [0.1, 0.6, 0.9]
    assert [row.rank for row in sweeps.get(store, id, limit=2).results] == [1, 2]


def test_a_long_table_has_each_point_once_in_the_order_of_the_grid(store):
    epochs = list(range(1, 203))
    id = submit_sweep(store, SweepRequest(base=QUICK, grid={"hyperparameters.epochs": epochs})).id
    assert [row.values["hyperparameters.epochs"] for row in sweeps.get(store, id).results] == epochs


def test_progress_counts_ended_points_whole_and_cancelling_keeps_their_results(store):
    id = submit_sweep(store, THREE_JOBS).id
    assert sweeps.get(store, id).status == "queued"
    finish_next_job(store, 0.8, 0.7)
    running = jobs.claim(store.database, 60)
    jobs.renew(store.database, running, 60, progress=0.5, histories={})
    assert (sweeps.get(store, id).status, sweeps.get(store, id).progress) == ("running", 0.5)
    assert sweeps.cancel(store, id).status == "cancelled"
    assert [row.status for row in sweeps.get(store, id).results] == ["succeeded", "cancelled", "cancelled"]
    assert not jobs.renew(store.database, running, 60, progress=0.6, histories={})
    assert jobs.claim(store.database, 60) is None


def test_two_sweeps_take_turns_and_a_deleted_one_leaves_the_queue(store):
    first, second = (submit_sweep(store, THREE_JOBS).id for _ in range(2))

    def next_sweep():
        claim = jobs.claim(store.database, 60)
        return claim and experiments.get(store, next(iter(claim.specs))).sweep

    assert [next_sweep() for _ in range(3)] == [first, second, first]
    sweeps.remove(store, second)
    assert [next_sweep() for _ in range(2)] == [first, None]
    with pytest.raises(NotFoundError):
        sweeps.get(store, second)


def test_a_full_queue_takes_no_part_of_a_sweep_but_still_knows_a_repeat(store):
    store = with_queue_limit(store, 5)
    id = submit_sweep(store, THREE_JOBS, "key").id
    with pytest.raises(QueueFullError):
        submit_sweep(store, THREE_JOBS)
    assert submit_sweep(store, THREE_JOBS, "key").id == id
    assert [(sweep.id, sweep.points) for sweep in sweeps.page(store, 10, None).items] == [(id, 3)]


def test_each_metric_has_its_own_ranks_and_the_lowest_loss_is_first(store):
    request = SweepRequest(base=QUICK, grid={"seeds": [[0], [1]], "metric": ["log_loss", "roc_auc"]})
    id = submit_sweep(store, request).id
    for score in (0.6, 0.7):
        finish_next_job(store, score, score)
    ranks = [(row.rank, row.metric, row.validation.model_score) for row in sweeps.get(store, id).results]
    assert sorted(ranks) == [(1, "log_loss", 0.6), (1, "roc_auc", 0.7), (2, "log_loss", 0.7), (2, "roc_auc", 0.6)]
