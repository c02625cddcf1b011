import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from sqlalchemy import func, select, text

import lnt
from lnt.data.loading import table_from_frame
from lnt.errors import NotFoundError, UnavailableError
from lnt.projects.operations import Operations
from lnt.spec.distill import DistillExperiment
from lnt.spec.projects import RunRequest
from lnt.spec.sweeps import SweepRequest
from lnt.store import audits, cleanup, datasets, experiments, jobs, sweeps, tables
from lnt.store.backup import back_up, restore
from lnt.store.files import Files, dataset_path, encoder_path, flush, model_path, predictions_path
from lnt.store.jobs import Completion
from lnt.store.statistics import read_statistics
from tests.support import eventually, loans, opened_store

SPEC = DistillExperiment(seeds=[0])
PROFILE = table_from_frame(loans(5)).profile


@pytest.fixture(autouse=True)
def no_delay(monkeypatch):
    monkeypatch.setattr(cleanup, "DELAY_SECONDS", -1)


def upload(store, id):
    datasets.add(store, id, "loans.csv", PROFILE, {dataset_path(id): b"cells"})


def add_sweep(store):
    points = [sweeps.Point({"seeds": [0]}, SPEC, None)] * 2
    return sweeps.add(store, SweepRequest(base={}, grid={"seeds": [[0], [1]]}), points, [[0, 1]]).id


def write_models(store, claim):
    for id in claim.specs:
        store.files.write({model_path(id, claim.attempt, 0): b"model", predictions_path(id, claim.attempt): b"rows"})


def train(store):
    write_models(store, claim := jobs.claim(store.database, 60))
    jobs.finish(store.database, claim, dict.fromkeys(claim.specs, Completion()))
    return list(claim.specs)


def count(store, table):
    with store.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def with_action(store, method, action):
    """The store, with an action that follows each call of one method of its files."""

    def followed(*arguments):
        result = getattr(Files, method)(*arguments)
        action()
        return result

    return replace(store, files=type("WatchedFiles", (Files,), {method: followed})(store.files.url))


def test_an_upload_that_ends_before_its_row_is_removed_and_no_other_file(store):
    upload(store, "kept")
    store.files.write({dataset_path("of another database"): b"cells"})
    with pytest.raises(ZeroDivisionError):
        upload(with_action(store, "write", lambda: 1 / 0), "interrupted")
    cleanup.remove_due(store)
    assert store.files.under("") == [dataset_path("kept"), dataset_path("of another database")]
    assert count(store, tables.pending_removals) == 0


def test_an_upload_whose_files_were_given_up_gets_no_row(store):
    with pytest.raises(UnavailableError, match="took too long"):
        upload(with_action(store, "write", lambda: cleanup.remove_due(store)), "slow")
    assert count(store, tables.datasets) == 0


def test_files_that_are_not_due_stay(store, monkeypatch):
    monkeypatch.setattr(cleanup, "DELAY_SECONDS", 60)
    upload(with_action(store, "write", lambda: cleanup.remove_due(store)), "kept")
    assert store.files.under("") == [dataset_path("kept")]


def test_deleting_everything_during_an_outage_leaves_no_file_and_no_job(store, tmp_path):
    upload(store, "loans")
    sweep, single = add_sweep(store), experiments.add(store, SPEC).id
    train(store), train(store)
    store.files.write({encoder_path("shared"): b"weights"})
    (tmp_path / "down").symlink_to("down")
    down = replace(store, files=Files(str(tmp_path / "down")))
    sweeps.remove(down, sweep)
    datasets.remove(down, "loans")
    cleanup.remove_due(store)
    assert store.files.under("") == [encoder_path("shared"), predictions_path(single, 1), model_path(single, 1, 0)]
    experiments.remove(store, single)
    assert (store.files.under(""), count(store, tables.jobs)) == ([], 0)


def test_encoders_stay_while_the_storage_holds_the_models_of_another_database(store):
    store.files.write({encoder_path("shared"): b"weights", model_path("foreign", 1, 0): b"model"})
    experiments.remove(store, experiments.add(store, SPEC).id)
    assert store.files.under("encoders") == [encoder_path("shared")]


@pytest.mark.parametrize("ending", [experiments.cancel, experiments.remove, None])
def test_a_dead_worker_s_files_are_removed(store, ending):
    id = experiments.add(store, SPEC).id
    claim = jobs.claim(store.database, -1)
    if ending:
        ending(store, id)
    write_models(store, claim)
    if jobs.requeue_expired(store.database):
        train(store)
    cleanup.remove_due(store)
    assert store.files.under("") == ([] if ending else [predictions_path(id, 2), model_path(id, 2, 0)])


def test_the_count_of_failed_attempts_outlives_their_job(store):
    id = experiments.add(store, SPEC).id
    for _ in range(2):
        jobs.release(store.database, jobs.claim(store.database, 60), "it crashed")
    experiments.remove(store, id)
    assert read_statistics(store.database).failed_attempts == 2


def test_a_cancel_that_waited_for_a_delete_finds_no_experiment(tmp_path, postgres_url):
    waiting = text("SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_catalog")
    with opened_store(home=tmp_path, database_url=postgres_url) as store, ThreadPoolExecutor(1) as thread:
        add_sweep(store)
        id, _ = jobs.claim(store.database, 60).specs
        with store.database.write() as deleting, store.database.read() as watching:
            deleting.execute(select(tables.jobs).with_for_update())
            deleting.execute(tables.experiments.delete().where(tables.experiments.c.id == id))
            cancelled = thread.submit(experiments.cancel, store, id)
            eventually(lambda: watching.scalar(waiting))
        assert isinstance(cancelled.exception(), NotFoundError)


def test_a_restore_brings_back_no_orphan_and_no_sweep_that_was_deleted_during_the_backup(store, tmp_path):
    upload(store, "kept")
    sweep = add_sweep(store)
    train(store)
    store.files.write({dataset_path("orphan"): b"cells"})

    def delete_the_sweep():
        with suppress(NotFoundError):
            sweeps.remove(store, sweep)
            upload(store, "late")

    back_up(with_action(store, "read", delete_the_sweep), tmp_path / "backup.zip")
    with opened_store(home=tmp_path / "other") as other:
        restore(other, tmp_path / "backup.zip")
        assert other.files.under("") == [dataset_path("kept"), dataset_path("late")]
        assert [count(other, table) for table in (tables.datasets, tables.sweeps, tables.jobs)] == [2, 0, 0]


def test_an_older_backup_forgets_the_sweep_whose_points_it_lists_as_deleted(store, tmp_path):
    add_sweep(store)
    points = train(store)
    back_up(store, tmp_path / "new.zip")
    with zipfile.ZipFile(tmp_path / "new.zip") as new, zipfile.ZipFile(tmp_path / "old.zip", "w") as old:
        for name in set(new.namelist()) - {"manifest.json"}:
            old.writestr(name, new.read(name))
        manifest = json.loads(new.read("manifest.json")) | {"deleted_experiments": points}
        old.writestr("manifest.json", json.dumps(manifest))
    with opened_store(home=tmp_path / "other") as other:
        restore(other, tmp_path / "old.zip")
        assert (other.files.under(""), count(other, tables.sweeps)) == ([], 0)


def test_what_is_restored_just_after_its_deletion_keeps_its_files(store, tmp_path):
    upload(store, "loans")
    back_up(store, tmp_path / "backup.zip")
    datasets.remove(store, "loans")
    restore(store, tmp_path / "backup.zip")
    cleanup.remove_due(store)
    assert store.files.under("") == [dataset_path("loans")]


@pytest.mark.parametrize("stuck", [dataset_path("a"), "encoders"])
def test_a_path_that_cannot_be_removed_holds_up_no_other_and_is_tried_again(store, stuck, monkeypatch):
    class StuckFiles(Files):
        def remove(self, path):
            if path == stuck:
                raise UnavailableError("files cannot be removed", path)
            super().remove(path)

    paths = [dataset_path(id) for id in "abc"]
    store.files.write(dict.fromkeys([*paths, encoder_path("shared")], b"content"))
    with store.database.write() as connection:
        cleanup.schedule(connection, paths)
    monkeypatch.setattr(cleanup, "_AT_ONCE", 2)
    monkeypatch.setattr(cleanup, "DELAY_SECONDS", 60)
    with pytest.raises(UnavailableError, match=stuck):
        cleanup.remove_due(replace(store, files=StuckFiles(store.files.url)))
    (left,) = store.files.under("")
    assert left.startswith(stuck)
    cleanup.remove_pending(store)
    assert (store.files.under(""), count(store, tables.pending_removals)) == ([], 0)


@pytest.mark.parametrize("repeated", [False, True])
def test_an_interrupted_restore_leaves_only_the_files_that_were_there_before(store, tmp_path, repeated):
    with opened_store(home=tmp_path / "source") as source:
        upload(source, "new"), upload(source, "there")
        source.files.write({encoder_path("shared"): b"weights"})
        back_up(source, tmp_path / "backup.zip")
        whole = source.files.under("")
    store.files.write({dataset_path("there"): b"cells"})
    with pytest.raises(ZeroDivisionError):
        restore(
            with_action(store, "write", lambda: 1 / (len(store.files.under("datasets")) - 2)), tmp_path / "backup.zip"
        )
    assert store.files.under("") == whole
    if repeated:
        restore(store, tmp_path / "backup.zip")
        assert count(store, tables.pending_removals) == 0
    cleanup.remove_pending(store)
    assert store.files.under("") == (whole if repeated else [dataset_path("there")])


def test_a_project_s_snapshot_goes_with_the_last_sweep_that_uses_it(store):
    project = lnt.Project.create({"data": {"dataset": loans(30)}}, store)
    run = Operations(store, project.id, "ann").submit(RunRequest()).id
    spec = experiments.get(store, run).spec
    sweep = sweeps.add(store, SweepRequest(base={}, grid={"seeds": [[0]]}), [sweeps.Point({}, spec, None)], [[0]]).id
    experiments.remove(store, run)
    assert dataset_path(spec.data.dataset) in store.files.under("")
    sweeps.remove(store, sweep)
    assert dataset_path(spec.data.dataset) not in store.files.under("")
    assert count(store, tables.datasets) == 1


def test_an_audit_whose_folder_goes_while_it_is_written_finds_no_experiment(store, monkeypatch):
    add_sweep(store)
    deleted, other = train(store)

    def flush_after_the_delete(*arguments, **options):
        monkeypatch.undo()
        experiments.remove(store, deleted)
        flush(*arguments, **options)

    monkeypatch.setattr("lnt.store.files.flush", flush_after_the_delete)
    with pytest.raises(NotFoundError, match="no experiment"):
        audits.add(store, deleted, None, False, b"sample", [], None)
    store.files.write({f"experiments/{other}/audits": b"a file where the folder belongs"})
    with pytest.raises(UnavailableError, match="files cannot be written"):
        audits.add(store, other, None, False, b"sample", [], None)
