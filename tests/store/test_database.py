import subprocess
import sys

import pytest
from sqlalchemy import MetaData, func, insert, select, update
from sqlalchemy.schema import CreateIndex, CreateTable

from lnt.errors import InputError, UnavailableError
from lnt.spec.distill import DistillExperiment
from lnt.store import experiments, jobs, tables
from lnt.store.database import Database
from lnt.store.migrations import drop_schema
from tests.support import eventually, free_port, opened_store

MIGRATE_ON_CUE = """
import sys
from lnt.store.database import Database
from lnt.store.migrations import migrate
database = Database(sys.argv[1])
input("ready\\n")
migrate(database)
"""


def described(connection):
    """Alembic's own comparison overlooks the condition of a partial index."""
    found = MetaData()
    found.reflect(connection, only=lambda name, _: name != "alembic_version")
    statements = [CreateTable(table) for table in found.tables.values()]
    statements += [CreateIndex(index) for table in found.tables.values() for index in table.indexes]
    texts = [str(statement.compile(connection)).strip().splitlines() for statement in statements]
    return {lines[0]: {line.strip(", \t") for line in lines} for lines in texts}


def test_the_migrations_match_the_schema(store):
    with store.database.write() as connection:
        migrated = described(connection)
        drop_schema(connection)
        tables.metadata.create_all(connection)
        assert described(connection) == migrated
        connection.rollback()


@pytest.mark.parametrize(
    "drift",
    [
        ["ALTER TABLE tokens ADD COLUMN note TEXT"],
        [
            "DROP INDEX ix_experiments_gain",
            "CREATE INDEX ix_experiments_gain ON experiments (gain, number, folded_name) WHERE gain > 0",
        ],
    ],
    ids=["a column", "an index's condition"],
)
def test_that_comparison_notices_a_difference(store, drift):
    with store.database.write() as connection:
        before = described(connection)
        for statement in drift:
            connection.exec_driver_sql(statement)
        assert described(connection) != before
        connection.rollback()


def test_several_processes_can_migrate_at_once(database_url):
    command = [sys.executable, "-c", MIGRATE_ON_CUE, database_url]
    processes = [subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) for _ in range(2)]
    assert [process.stdout.readline() for process in processes] == [b"ready\n"] * 2
    for process in processes:
        process.stdin.write(b"\n")
    for process in processes:
        process.communicate(timeout=60)
    assert [process.returncode for process in processes] == [0, 0]


def test_a_write_that_fails_half_way_leaves_nothing(store):
    def add_and_fail():
        with store.database.write() as connection:
            jobs.add(connection)
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        add_and_fail()
    assert jobs.count_queued(store.database, 10) == 0


def test_a_snapshot_sees_one_moment_and_holds_up_no_writer(store):
    count = select(func.count()).select_from(tables.jobs)
    with store.database.snapshot() as snapshot:
        assert snapshot.scalar(count) == 0
        with store.database.write() as connection:
            connection.execute(insert(tables.jobs).values(status="queued"))
        assert snapshot.scalar(count) == 0


def test_a_worker_frozen_in_a_transaction_loses_its_job_all_the_same(tmp_path, postgres_url, monkeypatch):
    def freeze_until_requeued(store):
        with store.database.write() as connection:
            connection.execute(update(tables.jobs).values(lease_expires_at=1e12))
            eventually(lambda: jobs.requeue_expired(store.database))

    monkeypatch.setattr("lnt.store.deadlines.IDLE_TRANSACTION_SECONDS", 1)
    with opened_store(home=tmp_path, database_url=postgres_url) as store:
        id = experiments.add(store, DistillExperiment()).id
        jobs.claim(store.database, -1)
        with pytest.raises(UnavailableError):
            freeze_until_requeued(store)
        assert experiments.get(store, id).status == "queued"


def test_a_database_that_is_away_is_explained_without_its_password():
    with pytest.raises(UnavailableError, match=r"not answering.*refused") as caught:
        Database(f"postgres://lnt:hunter2@127.0.0.1:{free_port()}/lnt").read()
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("url", ["lnt.db", "mysql://lnt@127.0.0.1/lnt", "sqlite://", "postgresql://127.0.0.1:port/lnt"])
def test_a_url_that_cannot_work_is_refused(url):
    with pytest.raises(InputError, match="LNT_DATABASE_URL"):
        Database(url)
