from itertools import chain

import polars as pl
import pytest

from lnt.data.loading import table_from_frame
from lnt.spec.experiment import EXPERIMENT
from lnt_service.job_planning import plan


def point(seeds=10, data=None, **hyperparameters):
    given = {
        "seeds": list(range(seeds)),
        "data": data or {},
        "hyperparameters": {"teacher": "fixed", **hyperparameters},
    }
    return EXPERIMENT.validate_python(given)


def strengths(count, **shared):
    return [point(rule_strength=strength / 10, **shared) for strength in range(count)]


@pytest.mark.parametrize(("workers", "sizes"), [(0, [30]), (1, [30]), (2, [15, 15]), (3, [10, 10, 10])])
def test_a_small_grid_makes_one_job_for_each_worker(workers, sizes):
    assert [len(job) for job in plan(strengths(30), {}, workers)] == sizes


def test_points_that_stack_stay_together_whatever_the_order_of_the_grid():
    points = [point(rule_strength=strength, learning_rate=rate) for strength in (1, 2, 3) for rate in (0.1, 0.01)]
    assert sorted(plan(points, {}, 2)) == [[0, 2, 4], [1, 3, 5]]


def test_three_studies_keep_two_workers_equally_busy():
    points = [one for labeled in (8, 16, 32) for one in strengths(4, data={"labeled": labeled})]
    jobs = plan(points, {}, 2)
    assert [len(job) for job in jobs] == [4, 4, 2, 2]
    assert all(len({points[at].data.labeled for at in job}) == 1 for job in jobs)


def test_a_larger_grid_makes_more_jobs_and_not_larger_ones():
    small, large = (plan(strengths(count), {}, 2) for count in (500, 2_000))
    assert sorted(chain(*large)) == list(range(2_000))
    assert max(map(len, large)) <= 1.2 * max(map(len, small)) < 100


def test_wide_models_share_a_job_only_as_far_as_memory_allows():
    texts = [f"note {row} says that {row * 7} is {row % 13} or so" for row in range(400)]
    table = table_from_frame(pl.DataFrame({"text": texts, "label": ["a", "b"] * 200}))
    data = {"dataset": "notes", "types": {"text": "text"}}
    narrow, wide = (strengths(8, seeds=1, epochs=1, hidden_dim=units, data=data) for units in (4, 256))
    assert len(plan(narrow, {"notes": table.profile}, 1)) == 1
    assert len(plan(wide, {"notes": table.profile}, 1)) == 8


def test_slow_points_still_share_a_baseline_and_very_slow_ones_go_alone():
    assert {len(job) for job in plan(strengths(24, epochs=4_000), {}, 2)} == {6}
    assert {len(job) for job in plan(strengths(24, epochs=10_000, seeds=100), {}, 2)} == {1}
