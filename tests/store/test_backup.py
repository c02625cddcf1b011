import shutil
import zipfile
from dataclasses import replace

import pytest
from sqlalchemy import insert, select

import lnt_migrations
from lnt.errors import ConflictError, InputError, LntError
from lnt.models.archive import Archive
from lnt.spec.distill import DistillExperiment
from lnt.spec.listing import ExperimentQuery
from lnt.store import experiments, jobs, migrations, tables, tokens
from lnt.store.backup import back_up, restore
from lnt.store.files import Files, dataset_path, encoder_path, model_path, predictions_path
from lnt.store.jobs import Completion
from lnt.store.model_files import store_encoders_apart
from tests.support import opened_store


@pytest.fixture
def other(tmp_path):
    with opened_store(home=tmp_path / "other") as store:
        yield store


@pytest.fixture
def path(tmp_path):
    return tmp_path / "backup.zip"


def finished(store):
    id = experiments.add(store, DistillExperiment(name="näme\n", seeds=[0, 7])).id
    store.files.write(dict.fromkeys([model_path(id, 1, 0), model_path(id, 1, 7), predictions_path(id, 1)], id.encode()))
    jobs.finish(store.database, jobs.claim(store.database, 60), {id: Completion(columns={"model_accuracy": 0.1 + 0.2})})
    return id


def contents(store):
    with store.database.read() as connection:
        rows = {name: set(connection.execute(select(table))) for name, table in tables.metadata.tables.items()}
    return rows, {file: store.files.read(file) for file in store.files.under("")}


@pytest.mark.parametrize("direction", [1, -1], ids=["from", "into"])
def test_a_restored_store_has_every_row_and_file_and_goes_on_working(store, other, path, direction):
    source, target = (store, other)[::direction]
    finished(source)
    waiting = experiments.add(source, DistillExperiment()).id
    tokens.create(source.database, "nightly")
    back_up(source, path)
    restore(target, path)
    assert contents(target) == contents(source)
    later = experiments.add(target, DistillExperiment()).id
    assert [id for _ in range(2) for id in jobs.claim(target.database, 60).specs] == [waiting, later]
    assert path.stat().st_mode & 0o077 == 0


def test_what_is_deleted_during_a_backup_does_not_come_back_without_its_files(store, other, path):
    kept, doomed = finished(store), finished(store)

    class DeletingFiles(Files):
        def read(self, file):
            if self.under(f"experiments/{doomed}"):
                experiments.remove(store, doomed)
            return super().read(file)

    back_up(replace(store, files=DeletingFiles(store.files.url)), path)
    restore(other, path)
    assert [item.id for item in experiments.page(other, ExperimentQuery()).items] == [kept]


def test_a_restore_never_overwrites(other, path):
    back_up(other, path)
    finished(other)
    before = contents(other)
    with pytest.raises(ConflictError, match="restore into a new one"):
        restore(other, path)
    assert contents(other) == before


NEXT_MIGRATION = """
from alembic import op
revision, down_revision = "next", {head!r}
def upgrade():
    op.execute("UPDATE experiments SET name = 'migrated'")
"""


@pytest.fixture
def next_version(tmp_path, monkeypatch):
    """Called, it makes this a version of lnt that has one more migration."""
    scripts = shutil.copytree(lnt_migrations.__path__[0], tmp_path / "migrations")
    (scripts / "versions/next.py").write_text(NEXT_MIGRATION.format(head=migrations.revisions()[0]))
    return lambda: monkeypatch.setattr(migrations, "SCRIPTS", str(scripts))


def test_an_older_versions_backup_is_migrated_as_it_is_restored(own_store, other, path, next_version):
    id = finished(other)
    back_up(other, path)
    next_version()
    migrations.migrate(own_store.database)
    restore(own_store, path)
    assert experiments.get(own_store, id).name == "migrated"
    assert experiments.get(own_store, finished(own_store)).status == "succeeded"


def test_a_newer_versions_backup_and_database_are_refused(own_store, other, path, next_version, monkeypatch):
    next_version()
    migrations.migrate(own_store.database)
    back_up(own_store, path)
    monkeypatch.undo()
    with pytest.raises(ConflictError, match="a newer lnt wrote this backup"):
        restore(other, path)
    with pytest.raises(LntError, match="a newer lnt wrote this database"):
        migrations.migrate(own_store.database)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-100])


def add_a_stray_file(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("files/datasets/../../stray", "")


def change_the_last_file(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("files/datasets/large", bytes(9 << 20))
        archive.writestr("files/datasets/last", "as it was written")
    path.write_bytes(path.read_bytes().replace(b"as it was written", b"AS IT WAS WRITTEN"))


@pytest.mark.parametrize("damage", [cut_short, add_a_stray_file, change_the_last_file])
def test_a_damaged_backup_restores_nothing(tmp_path, other, path, damage):
    with opened_store(home=tmp_path) as source:
        finished(source)
        back_up(source, path)
    damage(path)
    before = contents(other)
    with pytest.raises(InputError, match="damaged"):
        restore(other, path)
    assert contents(other) == before


@pytest.fixture(params=["dataset", "model", "predictions"])
def required_file(store, request):
    id = finished(store)
    row = {"id": "d", "name": "d", "created_at": 0, "rows": 1, "column_count": 1, "profile": "{}"}
    with store.database.write() as connection:
        connection.execute(insert(tables.datasets), row)
    store.files.write({dataset_path("d"): b"cells"})
    return {"dataset": dataset_path("d"), "model": model_path(id, 1, 7), "predictions": predictions_path(id, 1)}[
        request.param
    ]


def test_a_backup_that_would_lack_a_file_fails_and_keeps_the_earlier_backup(store, path, required_file):
    back_up(store, path)
    earlier = path.read_bytes()
    store.files.remove(required_file)
    with pytest.raises(ConflictError, match=f"lacks 1 of the files .*{required_file}"):
        back_up(store, path)
    assert path.read_bytes() == earlier


def test_a_backup_that_lacks_a_file_restores_nothing(store, other, path, required_file):
    back_up(store, path)
    partial = path.with_name("partial.zip")
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(partial, "w") as archive:
        for name in set(whole.namelist()) - {f"files/{required_file}"}:
            archive.writestr(name, whole.read(name))
    before = contents(other)
    with pytest.raises(InputError, match=f"incomplete.*{required_file}"):
        restore(other, partial)
    assert contents(other) == before


def test_files_without_their_database_are_no_backup(store, other, path):
    finished(store)
    with pytest.raises(ConflictError, match="the database is empty"):
        back_up(replace(other, files=store.files), path)
    assert not path.exists()


def test_a_backup_that_would_lack_a_model_s_encoder_fails(store, path):
    model, digest = model_path(finished(store), 1, 7), "0" * 64
    store.files.write({model: store_encoders_apart(store.files, Archive(b"{}", {}, {digest: b"weights"}), model)})
    back_up(store, path)
    store.files.remove(encoder_path(digest))
    with pytest.raises(ConflictError, match=f"lacks 1 of the files .*{encoder_path(digest)} for {model}"):
        back_up(store, path)
