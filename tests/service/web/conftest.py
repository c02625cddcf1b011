import pytest

from lnt.store import tokens
from tests.support import Service, opened_store


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A service that asks for tokens, and has no worker."""
    home = tmp_path_factory.mktemp("guarded")
    with opened_store(home=home) as store:
        secrets = {name: tokens.create(store.database, name) for name in ("editor", "leaver")}
        secrets["viewer"] = tokens.create(store.database, "viewer", "viewer")
        with Service(home, workers=0) as running:
            running.tokens, running.database = secrets, store.database
            yield running
