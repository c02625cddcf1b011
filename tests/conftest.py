import pytest
from hypothesis import settings

from tests.support import Service

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    """One service with one worker, for the tests that leave it in good order."""
    with Service(tmp_path_factory.mktemp("home")) as running:
        yield running
