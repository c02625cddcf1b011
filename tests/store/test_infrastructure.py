"""Servers that are silent, read-only, pooled or set up in unusual ways."""

import fcntl
import os
import socket
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import psycopg
import pytest
from sqlalchemy import make_url

from lnt.errors import InputError, MissingFileError, UnavailableError
from lnt.spec.distill import DistillExperiment
from lnt.spec.listing import ExperimentQuery
from lnt.store import deadlines, experiments, jobs
from lnt.store.database import Database
from lnt.store.files import Files
from lnt.store.scratch import remove_abandoned, scratch_folder
from tests.servers import POSTGRES_URL, PrivatePgBouncer, postgres_database, set_read_only, unique_name
from tests.support import opened_store

S3_CALLS = {
    "write": lambda files: files.write({"a": b"1", "b": b"2"}),
    "shared write": lambda files: files.write_shared("a", b"1", "draft"),
    "read": lambda files: files.read("a"),
    "stream": lambda files: files.stream("a"),
    "remove": lambda files: files.remove("a"),
    "list": lambda files: files.under("a"),
    "probe": lambda files: files.probe(),
}


def test_every_call_to_a_silent_s3_server_ends(monkeypatch):
    monkeypatch.setattr(deadlines, "S3_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{silent.getsockname()[1]}")
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
            monkeypatch.setenv(name, "test")
        for call in S3_CALLS.values():
            with pytest.raises(UnavailableError, match="storage is not answering"):
                call(Files("s3://lnt/silent"))


def test_a_call_to_a_silent_postgres_ends_and_the_next_one_works(postgres_url, monkeypatch):
    with closing(Database(postgres_url)) as database:
        database.read().close()
        with monkeypatch.context() as patch:
            patch.setattr(deadlines, "STATEMENT_SECONDS", 0.1)
            with database.write(slow=True) as connection:
                connection.exec_driver_sql("SELECT pg_sleep(0.4)")
            with pytest.raises(UnavailableError, match="no answer within"), database.write() as connection:
                connection.exec_driver_sql("SELECT pg_sleep(60)")
        with database.read() as connection:
            assert connection.exec_driver_sql("SELECT 1").scalar() == 1


def test_a_read_only_postgres_is_an_outage_for_writes_alone(tmp_path, postgres_url):
    with opened_store(home=tmp_path, database_url=postgres_url) as store:
        id = experiments.add(store, DistillExperiment()).id
        set_read_only(postgres_url, True)
        with pytest.raises(UnavailableError, match="read-only"):
            jobs.claim(store.database, 60)
        assert experiments.get(store, id).status == "queued"
        set_read_only(postgres_url, False)
        assert list(jobs.claim(store.database, 60).specs) == [id]


def test_two_processes_share_a_pooled_connection_and_leave_no_setting_on_it(tmp_path, postgres_url):
    with PrivatePgBouncer(postgres_url) as pooler:
        settings = {"home": tmp_path, "database_url": pooler.url}
        with opened_store(**settings) as first, opened_store(**settings) as second:
            # psycopg prepares a statement when it runs it for the sixth time.
            for store in [first, second] * 7:
                id = experiments.add(store, DistillExperiment()).id
                assert list(jobs.claim(store.database, 60).specs) == [id]
        with psycopg.connect(pooler.url) as other:
            assert other.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)


def test_a_role_that_may_not_create_tables_is_told_what_to_grant(tmp_path):
    role = unique_name()
    with psycopg.connect(POSTGRES_URL, autocommit=True) as server, postgres_database() as url:
        with psycopg.connect(url) as database:
            database.execute("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
        server.execute(f"CREATE ROLE {role} LOGIN PASSWORD 'test'")
        as_role = make_url(url).set(username=role, password="test").render_as_string(hide_password=False)
        try:
            with pytest.raises(UnavailableError, match="GRANT"), opened_store(home=tmp_path, database_url=as_role):
                pass
        finally:
            server.execute(f"DROP ROLE {role}")


def test_sql_ascii_holds_any_text_and_a_narrower_encoding_is_refused(tmp_path):
    encoding = "TEMPLATE template0 LOCALE 'C' ENCODING "
    with postgres_database(encoding + "'SQL_ASCII'") as url, opened_store(home=tmp_path, database_url=url) as store:
        experiments.add(store, DistillExperiment(name="Größe 大小"))
        assert [item.name for item in experiments.page(store, ExperimentQuery(search="大")).items] == ["Größe 大小"]
    with postgres_database(encoding + "'LATIN1'") as url, pytest.raises(InputError, match="encoding is LATIN1"):
        Database(url).read()


def test_an_old_sqlite_is_refused_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(InputError, match=r"needs 3\.35 or later"):
        Database(tmp_path / "lnt.db")


def test_a_download_outlives_the_deletion_of_its_file(tmp_path, s3_url):
    content = os.urandom(3_000_000)
    for files in map(Files, (str(tmp_path), s3_url)):
        files.write({"model": content})
        _, chunks = files.stream("model")
        files.remove("model")
        assert b"".join(chunks) == content


def test_a_file_that_is_deleted_while_it_is_open_on_s3_is_missing_and_no_outage(s3_url):
    def read_too_late():
        with files.open("model") as file:
            files.remove("model")
            zipfile.ZipFile(file)

    (files := Files(s3_url)).write({"model": bytes(100)})
    with pytest.raises(MissingFileError):
        read_too_late()


def test_where_the_system_has_a_full_flush_it_is_used(tmp_path, monkeypatch):
    flushed = set()
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, call: flushed.add((os.fstat(descriptor).st_ino, call)))
    Files(str(tmp_path)).write({"a": b"1"})
    assert ((tmp_path / "a").stat().st_ino, 51) in flushed
    with closing(Database(tmp_path / "lnt.db")) as database, database.read() as connection:
        assert connection.exec_driver_sql("PRAGMA fullfsync").scalar() == 1


def test_a_killed_process_s_scratch_folder_is_removed_and_a_living_one_s_is_kept(tmp_path):
    killed = (
        "import os, runpy, sys\n"
        "with runpy.run_path(sys.argv[1])['scratch_folder'](sys.argv[2]) as folder:\n"
        "    (folder / 'upload').touch()\n"
        "    os.kill(os.getpid(), 9)"
    )
    subprocess.run([sys.executable, "-c", killed, remove_abandoned.__code__.co_filename, tmp_path])
    with scratch_folder(tmp_path) as mine:
        (mine / "upload").touch()
        assert len(list(tmp_path.glob("*/upload"))) == 2
        remove_abandoned(tmp_path)
        assert list(tmp_path.iterdir()) == [mine]
