"""The settings and fixtures of all tests. `conftest.py` loads this file in the processes that run tests."""

import gc
import os
import sys
from contextlib import closing

import pytest
import torch
from hypothesis import settings

import lnt
from lnt_worker.thread_limits import thread_limits
from tests import support
from tests.encoders import TinyEncoder
from tests.forking import CommandForker
from tests.servers import PrivateS3, postgres_database, unique_name
from tests.support import A_SECOND, Service, clean_environment, opened_store

# No test downloads an encoder, and only those that list one use one.
os.environ.update(LNT_ENCODERS="none", HF_HUB_OFFLINE="1", ORT_DISABLE_TELEMETRY="1")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
# Both cores are busy, and threads that wait for each other there only spin.
torch.set_num_threads(1)
# As in the `lnt` command: torch's million lasting objects are not worth searching for garbage time and again.
gc.set_threshold(50_000)


@pytest.fixture(scope="session", autouse=True)
def fork_commands():
    with closing(CommandForker(clean_environment() | thread_limits(1))) as forker:
        support.forker = forker if sys.platform == "linux" else None
        yield


@pytest.fixture(scope="session")
def shared_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("home"), may_fork=False) as running:
        yield running


@pytest.fixture(scope="module")
def service(shared_service):
    """A service with one idle worker. It holds whatever other files have stored, so look only at your own things."""
    yield shared_service
    shared_service.cancel_unfinished()


@pytest.fixture(scope="session")
def undisturbed_metrics():
    """Of `A_SECOND`."""
    return lnt.run(A_SECOND).metrics.model_dump()


@pytest.fixture
def postgres_url():
    with postgres_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path):
    """A new database of each kind."""
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else f"sqlite:///{tmp_path}/lnt.db"


@pytest.fixture
def store(database_url, tmp_path):
    with opened_store(home=tmp_path, database_url=database_url) as store:
        yield store


@pytest.fixture(scope="session")
def s3_server():
    with PrivateS3() as server:
        yield server


@pytest.fixture
def s3_url(s3_server, monkeypatch):
    """A new prefix in a bucket, with the keys for it in the environment."""
    s3_server.point_clients_here(monkeypatch)
    return f"s3://lnt/{unique_name()}"


@pytest.fixture
def tiny_encoder(tmp_path, monkeypatch):
    """The only listed encoder, with an empty cache of embeddings."""
    encoder = TinyEncoder(tmp_path / "english")
    monkeypatch.setenv("LNT_ENCODERS", encoder.name)
    monkeypatch.setenv("LNT_HOME", str(tmp_path / "home"))
    return encoder
