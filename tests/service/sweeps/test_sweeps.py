import csv
import io
import json

import pytest

import lnt
from tests.support import A_SECOND, ENDLESS, QUICK, eventually

STRENGTH = "hyperparameters.rule_strength"
GRID = {"rules": ["multi_bad", "multi_good"], STRENGTH: [0.5, 4], "data.labeled": [8, 32]}


def start(service, grid, base=QUICK, **options):
    response = service.post("/sweeps", json={"base": base, "grid": grid}, **options)
    assert response.status_code == 202, response.text
    assert response.headers["location"] == f"/sweeps/{response.json()['id']}"
    return response.json()["id"]


def read(service, id, wait=0):
    return service.get(f"/sweeps/{id}", params={"wait": wait}).json()


@pytest.fixture(scope="module")
def finished(service):
    return read(service, start(service, GRID), wait=100)


def test_each_point_is_an_experiment_with_the_figures_that_it_would_get_alone(service, finished):
    assert (finished["status"], finished["progress"], finished["counts"]["succeeded"]) == ("succeeded", 1, 8)
    assert len({json.dumps(row["values"]) for row in finished["results"]}) == 8
    for row in finished["results"]:
        rules, strength, labeled = row["values"].values()
        hyperparameters = QUICK["hyperparameters"] | {"rule_strength": strength}
        alone = lnt.run(QUICK | {"rules": rules, "data": {"labeled": labeled}, "hyperparameters": hyperparameters})
        assert row["model_entropy"] == pytest.approx(alone.metrics.model_entropy, abs=1e-4)
        assert row["model_accuracy"] == service.metrics(row["experiment"])["model_accuracy"]
        assert service.record(row["experiment"])["sweep"] == finished["id"]


def test_the_ranking_follows_validation_rows_and_not_test_rows(service):
    grid = {"seeds": [[seed] for seed in range(6)]}
    rows = read(service, start(service, grid, QUICK | {"data": {"validation": 16, "test": 16}}), wait=100)["results"]
    on_validation = [row["validation"]["model_accuracy"] for row in rows]
    on_test = [row["model_accuracy"] for row in rows]
    assert [row["rank"] for row in rows] == [1, 2, 3, 4, 5, 6]
    assert on_validation == sorted(on_validation, reverse=True)
    assert on_test != sorted(on_test, reverse=True)


def test_the_csv_is_the_same_table(service, finished):
    lines = list(csv.DictReader(io.StringIO(service.get(f"/sweeps/{finished['id']}/results.csv").text)))
    assert [(line["experiment"], line["rules"], float(line["validation.model_accuracy"])) for line in lines] == [
        (row["experiment"], row["values"]["rules"], row["validation"]["model_accuracy"]) for row in finished["results"]
    ]


def test_text_in_the_csv_cannot_run_as_a_formula(service):
    id = start(service, {"name": ["=1+1", " @x", 'a,"b"\nc'], "rules.0.bias": [-0.5]})
    lines = list(csv.DictReader(io.StringIO(service.get(f"/sweeps/{id}/results.csv?wait=100").text)))
    assert [line["name"] for line in lines] == ["'=1+1", "' @x", 'a,"b"\nc']
    assert {line["rules.0.bias"] for line in lines} == {"-0.5"}


def test_a_diverging_point_fails_alone(service):
    sweep = read(service, start(service, {"hyperparameters.learning_rate": [1e30, 0.01]}), wait=100)
    good, bad = sweep["results"]
    assert (sweep["status"], good["rank"], bad["rank"], bad["model_accuracy"]) == ("succeeded", 1, None, None)
    assert "diverged" in bad["error"]
    assert read(service, start(service, {"hyperparameters.learning_rate": [1e30]}), wait=100)["status"] == "failed"


@pytest.mark.parametrize(
    ("grid", "place", "message"),
    [
        ({"hyperparameters.rule_strenght": [1]}, "hyperparameters.rule_strenght", f"did you mean '{STRENGTH}'"),
        ({"hyperparams.epochs": [1]}, "hyperparams.epochs", "did you mean 'hyperparameters.epochs'"),
        ({"data.labelled": [8]}, "data.labelled", "did you mean 'data.labeled'"),
        ({STRENGTH: [1, -1]}, STRENGTH, "rule_strength = -1"),
        ({"rules": ["multi_good", "multi_god"]}, "rules", "did you mean 'multi_good'"),
        ({"rules": [[], [{"when": "x3 > 0", "then": 1}]]}, "rules", "no column 'x3'"),
        ({"rules.x1_hihg.weight": [1]}, "rules.x1_hihg.weight", "did you mean 'x1_high'"),
        ({"rules.x1_high.weight": [1, -1]}, "rules.x1_high.weight", "rule 'x1_high', weight"),
        ({"rules": [[{"when": "x1 > 0", "then": 1}] * 500], "name": ["a"] * 5_000}, "grid", "with this many rules"),
        ({STRENGTH: []}, STRENGTH, "at least 1"),
        ({f"path{axis}": list(range(100)) for axis in range(9)}, "grid", "the limit is 5,000"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_is_queued(service, grid, place, message):
    def newest():
        return [one["id"] for route in ("/experiments", "/sweeps") for one in service.get(route).json()["items"][:1]]

    before = newest()
    response = service.post("/sweeps", json={"base": QUICK, "grid": grid})
    (problem,) = response.json()["detail"]
    assert (response.status_code, problem["loc"][-1]) == (422, place)
    assert message in problem["msg"]
    assert newest() == before


def test_a_repeated_key_gives_the_first_sweep(service):
    key = {"Idempotency-Key": "sweep-once"}
    assert start(service, {STRENGTH: [1]}, headers=key) == start(service, {STRENGTH: [1]}, headers=key)
    assert service.post("/sweeps", json={"base": QUICK, "grid": {STRENGTH: [2]}}, headers=key).status_code == 409


def test_cancelling_stops_running_and_queued_points_and_frees_the_worker(service):
    id = start(service, {"hyperparameters.epochs": [10_000, 9_999]}, ENDLESS)
    eventually(lambda: read(service, id)["progress"] > 0)
    assert (read(service, id)["status"], read(service, id)["finished_at"]) == ("running", None)
    assert service.post(f"/sweeps/{id}/cancel").json() == {"id": id, "status": "cancelled"}
    assert [row["status"] for row in read(service, id)["results"]] == ["cancelled"] * 2
    assert service.metrics(service.submit(QUICK))["status"] == "succeeded"


def test_cancelling_a_sweep_that_has_ended_changes_nothing(service, finished):
    assert service.post(f"/sweeps/{finished['id']}/cancel").json()["status"] == "succeeded"
    assert read(service, finished["id"]) == finished


def test_one_point_can_be_cancelled_and_a_single_run_overtakes_the_rest(service):
    blocker = service.submit(ENDLESS)
    id = start(service, {STRENGTH: [1, 2]})
    single = service.submit(QUICK)
    dropped, kept = (row["experiment"] for row in read(service, id)["results"])
    for experiment in (dropped, blocker):
        service.post(f"/experiments/{experiment}/cancel")
    sweep = read(service, id, wait=100)
    assert [(row["experiment"], row["status"]) for row in sweep["results"]] == [
        (kept, "succeeded"),
        (dropped, "cancelled"),
    ]
    assert sweep["status"] == "succeeded"
    assert service.record(single)["started_at"] < service.record(kept)["started_at"]


def test_deleting_a_sweep_removes_its_experiments_and_their_files(service):
    id = start(service, {STRENGTH: [1]})
    (row,) = read(service, id, wait=100)["results"]
    folder = service.home / "files/experiments" / row["experiment"]
    assert folder.exists()
    assert service.get("/sweeps?limit=1").json()["items"][0]["id"] == id
    assert service.delete(f"/sweeps/{id}").status_code == 204
    assert [service.get(path).status_code for path in (f"/sweeps/{id}", f"/experiments/{row['experiment']}")] == [
        404
    ] * 2
    assert not folder.exists()


def test_a_sweep_survives_the_death_of_the_process_that_trains_it(service):
    id = start(service, {STRENGTH: [1, 2, 3]}, A_SECOND)
    eventually(lambda: read(service, id)["status"] == "running")
    service.trainer().kill()
    sweep = read(service, id, wait=100)
    assert sweep["counts"]["succeeded"] == 3
    assert service.record(sweep["results"][0]["experiment"])["attempts"] > 1
