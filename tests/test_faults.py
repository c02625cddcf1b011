from tests.faults import run


def test_every_job_ends_once_with_its_undisturbed_metrics_through_every_kind_of_fault():
    outcome = run(jobs=6, batch=1, seed=0, workers=2, lease_seconds=2)
    assert outcome.violations == []
    assert len(outcome.faults) == 11
    assert outcome.retries > 0
