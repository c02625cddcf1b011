import math
from multiprocessing.reduction import ForkingPickler

import numpy as np
import polars as pl
import pytest

from lnt.data.loading import table_from_frame
from lnt.errors import InputError
from lnt.spec.experiment import EXPERIMENT
from lnt.store import datasets
from lnt_service.submission import submit
from tests.support import opened_store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with opened_store(home=tmp_path_factory.mktemp("submission"), job_seconds=math.inf) as store:
        yield store


def submitted(store, spec):
    return submit(store, EXPERIMENT.validate_python(spec), None, None)


def test_more_seeds_are_checked_again_as_they_may_pass_the_limit_on_weights(store):
    table = table_from_frame(
        pl.DataFrame({f"x{at}": np.sin(np.arange(20)) for at in range(1_000)} | {"label": [0, 1] * 10})
    )
    data = {"dataset": datasets.add(store, "wide", "wide.csv", table.profile, {}).id}
    spec = {"kind": "logic_layer", "data": data, "rules": [], "hyperparameters": {"hidden_dim": 2_048}}
    submitted(store, spec | {"seeds": [0]})
    with pytest.raises(InputError, match="weights"):
        submitted(store, spec | {"seeds": list(range(100))})


def test_a_store_with_no_limit_on_time_can_be_sent_to_another_process(store):
    assert ForkingPickler.loads(ForkingPickler.dumps(store)).settings.job_seconds == math.inf
