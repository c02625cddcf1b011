import asyncio
import math
from multiprocessing.reduction import ForkingPickler

import numpy as np
import polars as pl
import pytest
from anyio.to_thread import current_default_thread_limiter

from lnt.data.table import Table
from lnt.errors import InputError
from lnt.spec.experiment import EXPERIMENT
from lnt.store import datasets
from lnt_service.submission import submit
from tests.support import opened_store


class Here:
    """Does a sidecar's work in this process, and notes how many threads were taken at each call."""

    def __init__(self):
        self.threads = []

    async def hurry(self, function, *arguments):
        self.threads.append(current_default_thread_limiter().borrowed_tokens)
        return function(*arguments)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with opened_store(home=tmp_path_factory.mktemp("submission"), job_seconds=math.inf) as store:
        yield store


def submitted(store, sidecar, spec):
    return asyncio.run(submit(store, sidecar, EXPERIMENT.validate_python(spec), None, None))


def test_a_submission_holds_no_thread_while_it_is_checked_and_other_seeds_need_no_check(store):
    sidecar = Here()
    for seed in (0, 1):
        submitted(store, sidecar, {"rules": [{"when": "x1 > 0.8125", "then": 1}], "seeds": [seed]})
    assert sidecar.threads == [0]


def test_more_seeds_are_checked_again_as_they_may_pass_the_limit_on_weights(store):
    table = Table.from_frame(
        pl.DataFrame({f"x{at}": np.sin(np.arange(20)) for at in range(1_000)} | {"label": [0, 1] * 10})
    )
    data = {"dataset": datasets.add(store, "wide", "wide.csv", table.profile).id}
    spec = {"kind": "logic_layer", "data": data, "rules": [], "hyperparameters": {"hidden_dim": 2_048}}
    submitted(store, Here(), spec | {"seeds": [0]})
    with pytest.raises(InputError, match="weights"):
        submitted(store, Here(), spec | {"seeds": list(range(100))})


def test_a_store_with_no_limit_on_time_can_be_sent_to_a_sidecar(store):
    assert ForkingPickler.loads(ForkingPickler.dumps(store)).settings.job_seconds == math.inf
