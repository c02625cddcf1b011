"""What each version of lnt has stored still opens, and gives the answers that it gave then."""

import gzip
import io
import json
from contextlib import ExitStack
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from lnt import methods
from lnt.errors import ConflictError
from lnt.experiment.predictions_file import read_scores
from lnt.experiment.runner import run_experiments
from lnt.models.archive import Archive, Manifest
from lnt.models.classifier import TableClassifier
from lnt.models.loading import KINDS, read_model
from lnt.spec.audits import AuditRequest
from lnt.spec.experiment import EXPERIMENT
from lnt.store import datasets, experiments, jobs, tables
from lnt.store.backup import restore
from lnt.store.dataset_files import read_tables
from lnt.store.files import predictions_path
from lnt_service import audits
from tests.formats.write import CURRENT, TOKEN
from tests.servers import postgres_database
from tests.support import Service, opened_store

FOLDERS = sorted(Path(__file__).parent.glob("schema-*"))


def stored_files(folder):
    with ZipFile(folder / "backup.zip") as backup:
        return {name: backup.read(name) for name in backup.namelist() if name.startswith("files/")}


@pytest.fixture(scope="module", params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture(scope="module")
def recorded(folder):
    return json.loads((folder / "answers.json").read_text())


@pytest.fixture(scope="module", params=["its own home", "its backup on Postgres"])
def settings(request, folder, tmp_path_factory):
    home = tmp_path_factory.mktemp("old")
    with ExitStack() as stack:
        if request.param == "its own home":
            settings = {"home": home}
            (home / "lnt.db").write_bytes(gzip.decompress((folder / "lnt.db.gz").read_bytes()))
            with ZipFile(folder / "backup.zip") as backup:
                backup.extractall(home, list(stored_files(folder)))
        else:
            settings = {"home": home, "database_url": stack.enter_context(postgres_database())}
            with opened_store(**settings) as store:
                restore(store, folder / "backup.zip")
        yield settings


@pytest.fixture(scope="module")
def api(settings):
    with Service(workers=0, **settings) as service:
        service.headers["Authorization"] = f"Bearer {TOKEN}"
        yield service


@pytest.fixture(scope="module")
def store(settings):
    with opened_store(**settings) as store:
        yield store


def assert_holds(answer, then, place=""):
    """Today's answer may have more fields, and other rounding."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert key in answer, f"{place} has lost {key}"
            assert_holds(answer[key], value, f"{place} {key}")
    elif isinstance(then, list):
        assert len(answer) == len(then), place
        for index, pair in enumerate(zip(answer, then, strict=True)):
            assert_holds(*pair, f"{place} {index}")
    else:
        assert answer == (pytest.approx(then, abs=1e-5) if isinstance(then, float) else then), place


def test_todays_format_is_recorded_with_every_kind_of_model_and_experiment():
    assert CURRENT in FOLDERS, "the format has changed; record it with `python -m tests.formats.write`"
    models = [content for name, content in stored_files(CURRENT).items() if name.endswith(".zip")]
    assert {Archive.read(io.BytesIO(content)).manifest(Manifest).kind for content in models} == set(KINDS)
    listed = json.loads((CURRENT / "answers.json").read_text())["answers"]["/experiments?sort=-model_accuracy"]
    assert {item["kind"] for item in listed["items"]} == set(methods.KINDS)


def test_the_migrations_bring_it_to_todays_schema(store):
    with store.database.read() as connection:
        differences = compare_metadata(MigrationContext.configure(connection), tables.metadata)
    assert differences == [], "a recorded schema was changed in place; add a migration instead"


def test_the_first_versions_tables_keep_one_label_a_row_so_that_a_rerun_asks_nothing(api, folder):
    ids = [item["id"] for item in api.get("/experiments").json()["items"]]
    specs = [api.get(f"/experiments/{id}").json()["spec"]["data"] for id in ids]
    assert any(data.get("multi_label") is False for data in specs) == folder.name.startswith("schema-0001")


def test_lists_records_metrics_curves_and_rule_sets_read_as_they_did(api, recorded):
    for path, then in recorded["answers"].items():
        assert_holds(api.get(path).raise_for_status().json(), then, path)


def test_its_experiments_name_the_metric_that_judged_them(api, folder, recorded):
    requested = "accuracy" if folder.name.startswith("schema-0001") else "macro_f1"
    for id in recorded["predictions"]:
        record, metrics = api.get(f"/experiments/{id}").json(), api.get(f"/experiments/{id}/metrics").json()
        assert (record["spec"]["metric"], record["metric"]) == (requested, metrics["metric"])
        assert record["model_score"] - record["baseline_score"] == pytest.approx(metrics["verdict"]["gain"])


def test_its_results_still_make_pages(api, recorded):
    for id in recorded["predictions"]:
        assert 'id="verdict"' in api.get(f"/ui/experiments/{id}").raise_for_status().text


def test_its_token_keeps_its_role(api):
    assert api.get("/experiments", headers={"Authorization": "Bearer another"}).status_code == 401
    assert api.post("/experiments", json={}).status_code == 403


def test_its_models_predict_as_they_did(api, recorded):
    for id, then in recorded["predictions"].items():
        model = read_model(io.BytesIO(api.get(f"/experiments/{id}/model").content))
        assert_holds(model.predictions(then["rows"]), then["predictions"], id)
        for answer in model.predictions(then["rows"], explain=True) if isinstance(model, TableClassifier) else []:
            own = answer["probabilities"].pop(answer.get("explained_class", answer["label"]))
            others = [1 - own] if "labels" in answer else [*answer["probabilities"].values()]
            assert answer["score"] == pytest.approx(np.log(own / np.array(others)).mean(), abs=1e-3)


def test_its_published_models_and_batches_give_their_answers(api, recorded):
    for version in recorded["answers"].get("/models", {"items": []})["items"]:
        then = recorded["predictions"][version["experiment"]]
        answer = api.post(f"/models/{version['name']}/predict", json={"rows": then["rows"]}).json()
        assert_holds(answer["predictions"], then["predictions"])
    for path, batch in recorded["answers"].items():
        if path.startswith("/batches/"):
            assert len(api.get(f"{path}/predictions.csv").text.splitlines()) == 1 + batch["rows"]


def test_its_experiments_can_be_compared_and_run_again(store, recorded):
    for id in recorded["predictions"]:
        record = experiments.get(store, id)
        metrics = json.loads(experiments.metrics_json(store, id)[1])
        seeds = read_scores(store.files.read(predictions_path(id, 1)), "span_f1" if metrics["spans"] else "accuracy")
        right = np.concatenate([seed.values for seed in seeds.values()])
        assert right.mean() == pytest.approx(metrics["model_f1" if metrics["spans"] else "model_accuracy"])
        profiles = datasets.profiles(store, record.spec.data.references)
        assert {id: table.profile for id, table in read_tables(store.files, profiles).items()} == profiles
        methods.check(record.spec, profiles)


def test_an_audit_of_a_run_from_before_audits_asks_for_a_rerun(store, folder, recorded):
    id = next(iter(recorded["predictions"]))
    if folder.name < "schema-0003":
        with pytest.raises(ConflictError, match="rerun it"):
            audits.create(store, id, AuditRequest(), None)
    else:
        assert audits.create(store, id, AuditRequest(count=2, metric="log_loss"), None).count == 2


def test_its_queued_job_trains(store, recorded):
    claim = jobs.claim(store.database, 60)
    (result,) = run_experiments([EXPERIMENT.validate_json(claim.specs[recorded["queued"]])], {})
    assert result.metrics.status == "succeeded"
