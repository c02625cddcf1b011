import pytest

from lnt.store.tables import metadata
from tests.servers import postgres_database
from tests.support import opened_store


@pytest.fixture(scope="session")
def shared_postgres_url():
    with postgres_database() as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """An empty store of each kind. Emptying the tables of Postgres costs far less than making them."""
    settings = {"database_url": request.getfixturevalue("shared_postgres_url")} if request.param == "postgres" else {}
    with opened_store(home=tmp_path, **settings) as store:
        if settings:
            with store.database.write() as connection:
                for table in reversed(metadata.sorted_tables):
                    connection.execute(table.delete())
                connection.exec_driver_sql("SELECT setval(oid, 1, false) FROM pg_class WHERE relkind = 'S'")
        yield store


@pytest.fixture
def own_store(database_url, tmp_path):
    """For a test that leaves the schema changed."""
    with opened_store(home=tmp_path, database_url=database_url) as store:
        yield store
